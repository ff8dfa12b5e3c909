"""Builds each part from the settings and the environment, when it is first needed."""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from shadowscore.integrations.connector import AnyConnector, ConnectorContext
from shadowscore.integrations.phoenix.connector import phoenix_access
from shadowscore.integrations.registry import CONNECTORS
from shadowscore.scorer.errors import InputError
from shadowscore.scorer.sampling import Policy
from shadowscore.scorer.suite import EvaluatorSuite
from shadowscore.scorer.times import utc_now
from shadowscore.workers import console
from shadowscore.workers.environment import DEFAULT_DATABASE_URL, read_environment
from shadowscore.workers.policy import policy_of
from shadowscore.workers.settings import Settings, load_settings

# Each part imports its own libraries, so that a command pays only for those that it uses.
if TYPE_CHECKING:
    from shadowscore.dashboards.access import Access
    from shadowscore.dashboards.site import Site
    from shadowscore.integrations.channels.channel import Channel
    from shadowscore.integrations.channels.heartbeat import Heartbeat
    from shadowscore.integrations.feedback import FeedbackFeed
    from shadowscore.integrations.openai.client import JudgeClient
    from shadowscore.integrations.openai.decision_client import DecisionClient
    from shadowscore.integrations.openai.settings import ModelSettings
    from shadowscore.integrations.phoenix.api import PhoenixApi
    from shadowscore.integrations.ports import Destination, ReviewQueue, Source
    from shadowscore.ledger.database import Ledger
    from shadowscore.ledger.queue.budget import Limits
    from shadowscore.scorer.gate.upgrade import Upgrade
    from shadowscore.scorer.publications import ScoreSheet
    from shadowscore.workers.feedback.sync import FeedbackSync
    from shadowscore.workers.ingest.poll import Poller
    from shadowscore.workers.loops import Leases
    from shadowscore.workers.monitor.duties import MonitorDuties
    from shadowscore.workers.monitor.floor_settings import WatchedScore
    from shadowscore.workers.monitor.monitor import Monitor
    from shadowscore.workers.offline.offline import OfflineEvaluator
    from shadowscore.workers.publish import Publisher
    from shadowscore.workers.review.label_sync import LabelSync
    from shadowscore.workers.scoring.evaluate import Evaluation
    from shadowscore.workers.scoring.metering import MeteredDecisionModel, MeteredModel
    from shadowscore.workers.scoring.plan import Plan
    from shadowscore.workers.scoring.redis_queue import RedisQueue


class Wiring:
    """Use the parts that talk to a network inside `async with wiring.connected()`."""

    def __init__(self, settings: Settings, env: Mapping[str, str]) -> None:
        self.settings, self.env = settings, env
        self.source_name = settings.source.name
        self._open = AsyncExitStack()

    @classmethod
    def load(cls, config: Path | None = None) -> Self:
        return cls(load_settings(config), read_environment())

    @asynccontextmanager
    async def connected(self) -> AsyncIterator[Self]:
        from shadowscore.workers.logs import configure_logs

        configure_logs(self.env)
        async with self._open:
            yield self

    @asynccontextmanager
    async def running(self) -> AsyncIterator[Self]:
        """For work on the source's traces: connected, and with this process's leases kept."""
        from shadowscore.ledger import ownership

        # A heartbeat without its address should stop a run before it has cost anything.
        _ = self.heartbeat
        with self.ledger:
            await self.ledger.write(ownership.claim, self.source_name)
            async with self.connected(), self.leases.renewed():
                yield self

    @asynccontextmanager
    async def offline(self, *, with_judge: bool = False) -> AsyncIterator["OfflineEvaluator"]:
        """For files and eval sets. A model's outage is raised on leaving, after the results."""
        from shadowscore.workers.offline.offline import OfflineEvaluator

        model = None
        async with self.connected():
            if with_judge or self.suite.judges or self.suite.decisions:
                from shadowscore.ledger.queue.budget import lift_pauses

                self._open.enter_context(self.ledger)
                model = self.judge_model if with_judge else self.suite_model
                await self.ledger.write(lift_pauses)
            deciding = (self.suite_decision_model, self.decision_slots)
            offline = OfflineEvaluator(self.suite, model, self.slots, *deciding)
            yield offline
        if offline.outage:
            raise offline.outage

    @cached_property
    def ledger(self) -> "Ledger":
        from shadowscore.ledger.database import Ledger

        ledger = Ledger(self.env.get("SHADOWSCORE_DATABASE_URL", DEFAULT_DATABASE_URL))
        if warning := ledger.moved_warning:
            console.note(warning)
        return ledger

    @cached_property
    def suite(self) -> EvaluatorSuite:
        return self.settings.suite()

    @cached_property
    def policy(self) -> Policy:
        return policy_of(self.settings.sampling, self.suite)

    @cached_property
    def judge_client(self) -> "JudgeClient":
        from shadowscore.integrations.openai.client import JudgeClient

        if self.settings.judge is None:
            raise InputError("No judge is set. Add a [judge] table with a model and a budget.")
        client = JudgeClient(self.settings.judge, self.env)
        self._open.push_async_callback(client.close)
        return client

    @cached_property
    def judge_model(self) -> "MeteredModel":
        """Keeps to the budget and limits that all workers share. An error when no judge is set."""
        from shadowscore.workers.scoring.metering import MeteredModel

        client = self.judge_client
        model = MeteredModel(self.ledger, client, limits_of(self.settings.judge))
        self._open.push_async_callback(model.close)
        return model

    @property
    def suite_model(self) -> "MeteredModel | None":
        """The model for the suite's judges, or None when it has none."""
        return self.judge_model if self.suite.judges else None

    @cached_property
    def decision_client(self) -> "DecisionClient":
        from shadowscore.integrations.openai.decision_client import DecisionClient

        if self.settings.decision_model is None:
            raise InputError("Add a [decision_model] table with a model and a budget.")
        client = DecisionClient(self.settings.decision_model, self.env)
        self._open.push_async_callback(client.close)
        return client

    @cached_property
    def decision_model(self) -> "MeteredDecisionModel":
        """As `judge_model`, on an account of its own."""
        from shadowscore.workers.scoring.metering import MeteredDecisionModel

        client = self.decision_client
        model = MeteredDecisionModel(self.ledger, client, limits_of(self.settings.decision_model))
        self._open.push_async_callback(model.close)
        return model

    @property
    def suite_decision_model(self) -> "MeteredDecisionModel | None":
        """The model for the suite's decisions, or None when it has none."""
        return self.decision_model if self.suite.decisions else None

    @property
    def decision_slots(self) -> int:
        return self.settings.decision_model.concurrency if self.settings.decision_model else 1

    @property
    def judge_models(self) -> list[str]:
        """The names of the models in use. A judge may name its own."""
        if (judge := self.settings.judge) is None:
            return []
        named: set[str | None] = set()
        for one in self.suite.judges:
            assertions = getattr(one.evaluator, "assertions", {}).values()
            named |= {assertion.model for assertion in assertions} or {None}
        return sorted({model or judge.model for model in named})

    @property
    def slots(self) -> int:
        return self.settings.judge.concurrency if self.settings.judge else 1

    @cached_property
    def phoenix(self) -> "PhoenixApi | None":
        if (access := phoenix_access(self.env)) is None:
            return None
        from shadowscore.integrations.phoenix.api import PhoenixApi

        api = PhoenixApi(*access)
        self._open.push_async_callback(api.close)
        return api

    @cached_property
    def span_publishers(self) -> "list[Publisher]":
        """One, or none without Phoenix."""
        if self.phoenix is None:
            return []
        from shadowscore.integrations.phoenix.evals import PhoenixEvals
        from shadowscore.ledger.queue.outbox import EVAL_SPANS
        from shadowscore.workers.publish import Publisher

        spans = PhoenixEvals(self.phoenix, self.settings.phoenix.project)
        return [Publisher(self.ledger, EVAL_SPANS, spans, spans.most_unconfirmed)]

    @cached_property
    def connector(self) -> AnyConnector:
        async def claim_project(project_id: str, name: str) -> None:
            from shadowscore.ledger import ownership

            await self.ledger.write(ownership.claim, self.source_name, project_id, name)

        settings = self.settings
        context = ConnectorContext(
            env=self.env,
            sampling=self.policy,
            has_mapped_answer=settings.fields.finds_the_answer,
            phoenix=lambda: self.phoenix,
            claim_project=claim_project,
            note=console.note,
            cleanup=self._open,
            samples_sessions="session" in self.suite.units,
            reviews_dislikes=settings.feedback.reviews_any,
        )
        return CONNECTORS[settings.source.kind](settings.source, context)

    @cached_property
    def source(self) -> "Source":
        source = self.connector.source()
        self._open.push_async_callback(source.close)
        return source

    @cached_property
    def score_sink(self) -> "Destination[ScoreSheet] | None":
        return self.connector.score_sink()

    @cached_property
    def review_queue(self) -> "ReviewQueue | None":
        from shadowscore.scorer.review import answers

        judged = {name: scale for one in self.suite.judges for name, scale in one.scales.items()}
        # Under the judge's own name, Langfuse would average people's labels into its scores.
        fields = {
            answers.HUMAN_PREFIX + name: answers.label_scale(scale)
            for name, scale in ({answers.OVERALL: answers.OVERALL_SCALE} | judged).items()
        }
        return self.connector.review_queue(self.settings.review.queue, fields)

    @cached_property
    def leases(self) -> "Leases":
        from shadowscore.workers.loops import Leases

        return Leases(self.ledger)

    @cached_property
    def poller(self) -> "Poller":
        from shadowscore.workers.ingest.poll import Poller

        settings = self.settings
        return Poller(
            self.ledger,
            self.source,
            self.source_name,
            self.policy,
            settings.source,
            settings.sessions,
        )

    @cached_property
    def evaluation(self) -> "Evaluation":
        return self.new_evaluation()

    def new_evaluation(self, *, rescoring: bool = False) -> "Evaluation":
        return self.evaluation_of(self.plan(rescoring=rescoring))

    def evaluation_of(self, plan: "Plan") -> "Evaluation":
        from shadowscore.workers.scoring.evaluate import Evaluation

        models = (self.suite_model, self.suite_decision_model)
        return Evaluation(self.ledger, self.leases, self.source, plan, *models)

    def plan(self, *, rescoring: bool) -> "Plan":
        from shadowscore.ledger.scores.rollups import bucket_width
        from shadowscore.workers.scoring.plan import Plan, Sinks

        settings = self.settings
        return Plan(
            source_name=self.source_name,
            timing=settings.source,
            suite=self.suite,
            fields=settings.fields,
            segments=settings.drift.counted_segments,
            bucket_width=bucket_width(settings.drift.window),
            sinks=Sinks(
                scores=self.score_sink is not None,
                eval_link=self.phoenix.link if self.phoenix else None,
                only_flagged_spans=settings.phoenix.spans == "flagged",
            ),
            slots=self.slots,
            decision_slots=self.decision_slots,
            rescoring=rescoring,
            sampling=self.policy,
            sessions=settings.sessions,
        )

    @cached_property
    def queue(self) -> "RedisQueue | None":
        if "SHADOWSCORE_REDIS_URL" not in self.env:
            return None
        from shadowscore.workers.scoring.redis_queue import RedisQueue

        return RedisQueue(self.env["SHADOWSCORE_REDIS_URL"], self.ledger)

    @cached_property
    def channels(self) -> "dict[str, Channel]":
        from shadowscore.integrations.channels.delivery import destinations

        return destinations(self.settings.alerts, self.env)

    @cached_property
    def heartbeat(self) -> "Heartbeat":
        from shadowscore.integrations.channels.heartbeat import Heartbeat

        return Heartbeat(self.settings.alerts, self.env)

    @cached_property
    def publishers(self) -> "list[Publisher]":
        from shadowscore.ledger.queue import outbox
        from shadowscore.workers.publish import Publisher

        named: dict[str, Destination[Any] | None] = {
            outbox.SCORES: self.score_sink,
            outbox.REVIEW_QUEUE: self.review_queue,
            **self.channels,
        }
        others = (Publisher(self.ledger, name, one) for name, one in named.items() if one)
        return [*self.span_publishers, *others]

    @cached_property
    def labels(self) -> "LabelSync":
        from shadowscore.workers.review import label_sync
        from shadowscore.workers.review.importing import LabelImporter

        review, ledger = self.settings.review, self.ledger
        meanings = (review.fields, self.settings.feedback.scores)
        feeds: list[label_sync.LabelFeed] = []
        if queue := self.review_queue:
            importer = LabelImporter(self.source_name, self.settings.source.kind, *meanings)
            feeds.append(
                label_sync.QueueLabels(ledger, queue, self.source, importer, review.sync_lookback)
            )
        if self.phoenix:
            feeds.append(
                label_sync.PhoenixLabels(
                    ledger,
                    self.phoenix,
                    LabelImporter(self.source_name, "phoenix", *meanings),
                    review.sync_lookback,
                    eval_project=self.settings.phoenix.project,
                    source_project=self.connector.phoenix_project,
                )
            )
        return label_sync.LabelSync(feeds, review.sync_every)

    def feedback_feed(self, names: Sequence[str]) -> "FeedbackFeed":
        if (feed := self.connector.feedback(names)) is None:
            kind = self.settings.source.kind
            raise InputError(f"A source of the kind {kind} has no scores. Remove [feedback].")
        return feed

    @cached_property
    def feedback(self) -> "FeedbackSync":
        from shadowscore.workers.feedback.sync import FeedbackSync

        table, window = self.settings.feedback, self.settings.drift.window
        feed = self.feedback_feed(table.scores) if table.scores else None
        return FeedbackSync(self.ledger, self.source_name, table, window, feed)

    @cached_property
    def monitor(self) -> "Monitor":
        from shadowscore.workers.monitor.monitor import Monitor

        polled = self.source_name if self.settings.source.is_service else None
        return Monitor(
            self.ledger,
            self.settings.drift,
            list(self.channels),
            polled,
            self.settings.alerts.floors,
            {name: score.lowest_chance for name, score in self.floor_scores.items()},
            self.settings.source.late,
        )

    @cached_property
    def floor_scores(self) -> "dict[str, WatchedScore]":
        """By name. An error when a floor does not fit the other settings."""
        from shadowscore.workers.monitor.floor_settings import scores_of_floors

        return scores_of_floors(self.settings, self.suite) if self.settings.alerts.floors else {}

    @cached_property
    def duties(self) -> "MonitorDuties":
        from shadowscore.workers.monitor.duties import MonitorDuties
        from shadowscore.workers.review.reviewing import Reviewing

        settings = self.settings
        queued_source = self.source_name if self.review_queue else None
        return MonitorDuties(
            self.ledger,
            self.monitor,
            Reviewing(self.ledger, settings.review, settings.audit, queued_source),
            self.labels,
            self.feedback,
            self.heartbeat,
            settings.retention.text,
            self.judge_models,
            shutdown_dates=lambda: self.judge_client.shutdown_dates(),
            check_anchors=self._check_anchors,
            results_kept_for=settings.retention.results,
        )

    async def _check_anchors(self) -> None:
        if self.suite.judges:
            from shadowscore.workers.offline.anchors import rejudge_if_due

            every = self.settings.calibration.anchor_every
            await rejudge_if_due(self.ledger, self.suite, self.judge_model, every, utc_now())

    def upgrade(self) -> "Upgrade":
        from shadowscore.integrations.reader import plain
        from shadowscore.scorer.gate.upgrade import Upgrade

        return Upgrade(self.suite, lambda text: plain.typed("answer", text))

    def site(self, access: "Access") -> "Site":
        from shadowscore.dashboards.site import Site
        from shadowscore.scorer.judges.rubric import RubricJudge
        from shadowscore.workers.review.agreement import current_agreement

        settings, judges = self.settings, {one.name: one.evaluator for one in self.suite.judges}
        rubrics = {name: one.rubric for name, one in judges.items() if isinstance(one, RubricJudge)}
        return Site(
            self.ledger,
            access,
            settings.drift,
            settings.review,
            settings.gate,
            rubrics,
            upgrade=self.upgrade,
            floors=settings.alerts.floors,
            agreement=lambda name, instrument: current_agreement(self, name, instrument),
        )


def limits_of(table: "ModelSettings | None") -> "Limits":
    from shadowscore.ledger.queue.budget import Limits

    assert table is not None
    return Limits(
        daily_usd=table.daily_budget_usd,
        daily_calls=table.daily_calls,
        requests_per_minute=table.requests_per_minute,
        tokens_per_minute=table.tokens_per_minute,
    )
