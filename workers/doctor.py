"""What `doctor` tests. Every test runs, whatever the others found."""

import asyncio
from collections import Counter
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from contextlib import ExitStack, suppress
from datetime import timedelta

from shadowscore.ledger import ownership
from shadowscore.ledger.alerts import bands, notices
from shadowscore.ledger.offline import calibrations
from shadowscore.scorer.case import Case, Message
from shadowscore.scorer.decisions.material import material_of
from shadowscore.scorer.decisions.model import DecisionRequest, NoAnswer, Question
from shadowscore.scorer.errors import InputError, ServiceError, ShadowscoreError
from shadowscore.scorer.judge_model import JudgeRequest
from shadowscore.scorer.judges import replies
from shadowscore.scorer.sampling import Sampling, SamplingDecision, TraceHead
from shadowscore.scorer.times import EPOCH, utc_now
from shadowscore.scorer.wording import counted
from shadowscore.workers import costs, sensitivity
from shadowscore.workers.forecast import Forecast, forecast
from shadowscore.workers.ingest import preview
from shadowscore.workers.ingest.listing import bad_rows_text
from shadowscore.workers.ingest.minimums import average_day, estimated_volumes
from shadowscore.workers.monitor.floor_reach import FloorReach
from shadowscore.workers.monitor.floor_settings import described
from shadowscore.workers.traffic import Traffic
from shadowscore.workers.wiring import Wiring

_DAY = timedelta(days=1)
_MOST_LISTED, _EXAMPLES, _MOST_NAMED = 2000, 10, 5


class Doctor:
    def __init__(self, wiring: Wiring) -> None:
        self._wiring = wiring
        self._traffic: Traffic | None = None
        self._forecasts: list[Forecast] = []
        self._unlisted_sessions = 0
        self.kinds: list[preview.TraceKind] = []
        self._left_out: list[str] = []
        self._passed: list[TraceHead] = []
        self._chances: list[float] = []
        self._days = 1.0
        """How many days the traces that were listed stand for."""

    async def settings(self) -> str:
        return "evaluators: " + ", ".join(one.name for one in self._wiring.suite.instruments)

    async def ledger(self) -> str:
        with self._wiring.ledger.writing() as db:
            ownership.claim(db, self._wiring.source_name)
            if unwatched := notices.unwatched(db):
                raise InputError(" ".join(unwatched.values()))
            ledger = self._wiring.ledger
            return ledger.moved_warning or ledger.location

    async def redis(self) -> str:
        if queue := self._wiring.queue:
            return await asyncio.to_thread(queue.check)
        return "not set, so work runs in process"

    async def source(self) -> str:
        wiring, now = self._wiring, utc_now()
        described, is_file = await wiring.source.connect(), not wiring.settings.source.is_service
        heads: list[TraceHead] = []
        async for page in wiring.source.started(EPOCH if is_file else now - _DAY, now):
            heads += page
            if len(heads) >= _MOST_LISTED and not is_file:
                break
        if unread := bad_rows_text(wiring):
            described += f"; {unread.rstrip('.')}"
        if not heads:
            return f"{described}; no traces" + ("" if is_file else " in the last 24 hours")
        is_cut = len(heads) >= _MOST_LISTED and not is_file
        scale = _DAY / (now - min(head.start for head in heads)) if is_cut else 1
        volumes = estimated_volumes(wiring.policy, heads, None if is_file else scale)
        policies = {day: wiring.policy.at(one) for day, one in volumes.items()}

        def decide(head: TraceHead) -> SamplingDecision:
            return policies.get(head.start.date(), wiring.policy).decide(head)

        decided = [(head, decide(head)) for head in heads]
        passed = [head for head, decision in decided if decision.fate != "filtered"]
        sampled = scale * sum(decision.probability for _, decision in decided)
        if not passed:
            reason = Counter(one.filter_reason for _, one in decided).most_common(1)[0][0]
            return f"{described}; the filters leave out all {len(heads):,} traces seen: {reason}"
        # A file source keeps only the traces that are sampled.
        chosen = [head for head, one in decided if one.fate == "sampled"] if is_file else passed
        chosen = chosen or [head for head in passed if wiring.policy.reaches(head.id)]
        wanted = [*preview.at_random(chosen, _EXAMPLES), *preview.of_each_name(chosen)]
        cases = await costs.example_cases(wiring, list({one.id: one for one in wanted}.values()))
        listed = {head.id for head in heads if head.session_id}
        self._unlisted_sessions = sum(bool(c.session_id) and c.id not in listed for c in cases)
        self._traffic = Traffic.of_all(
            heads, wiring.policy, scale, keeps_all=not is_file, decide=decide
        )
        self.kinds, self._left_out = preview.kinds_of(cases), preview.names_left_out(passed, cases)
        self._passed = passed
        self._chances = [one.probability for _, one in decided if one.fate != "filtered"]
        times = [head.start for head in heads]
        self._days = max(1, (max(times) - min(times)) / _DAY) if is_file else 1 / scale
        minimums = wiring.policy.minimums_text(average_day(volumes.values()))
        per = "" if is_file else " a day"
        found = f"about {scale * len(heads):,.0f} traces{per}, {sampled:,.0f} of them sampled"
        warnings = _unused_rules(wiring.policy, passed)
        if not cases and is_file:
            warnings.append(
                "Warning: by chance none of them is in the sample. For a small file, set "
                "rate = 1 under [sampling]"
            )
        return "\n".join([f"{described}; {found}", *minimums, *warnings])

    async def reading(self) -> str:
        cases = [case for kind in self.kinds for case in kind.cases]
        if not cases:
            return "no trace to try"
        found = (
            f"{field} in {sum(bool(getattr(case, field)) for case in cases)}"
            for field in ("question", "answer", "evidence", "tool_calls")
        )
        said = [f"of {counted(len(cases), 'trace')}: {', '.join(found)}"]
        said += [
            f"{kind.name} ({len(kind.cases)}): {', '.join(kind.problems)}"
            for kind in self.kinds
            if kind.problems
        ]
        if self._left_out:
            more = len(self._left_out) - _MOST_NAMED
            names = ", ".join(self._left_out[:_MOST_NAMED])
            said.append(f"not previewed: {names}" + (f" and {more} more" if more > 0 else ""))
        return "; ".join(said)

    async def evaluators(self) -> str:
        if self._traffic is None:
            return "no trace to try"
        wiring, per = self._wiring, " a day" if self._wiring.settings.source.is_service else ""
        self._forecasts = await forecast(wiring, self._traffic, with_checks=True)
        said = costs.shares(self._forecasts, per)
        said += costs.steering(wiring, self._forecasts) + costs.requests(self._forecasts, per)
        if "session" in wiring.suite.units and self._unlisted_sessions:
            said.append(
                f"Warning: {counted(self._unlisted_sessions, 'trace')} of those read had a session "
                "id that a listing does not show, as it is on a child span or mapped by [fields]. "
                "They belong to no session until the id is set where the trace begins"
            )
        return "\n".join(said)

    async def drift(self) -> str:
        if not self._forecasts:
            return "no trace to try"
        settings, learning = self._wiring.settings, None
        tallies: sensitivity.Tallies = {}
        # A ledger's fault is another test's.
        with suppress(ShadowscoreError), self._wiring.ledger.reading() as db:
            tallies = sensitivity.latest_tallies(db, settings.drift)
            learning = bands.learning_note(db, settings.drift)
        usual = sensitivity.for_settings(settings.drift, self._forecasts)
        forecast_days = 1 if settings.source.is_service else self._days
        traces = list(zip(self._passed, self._chances, strict=True))
        said = [
            "below, a drop shows within a time if it would page by then in about 4 cases of 5",
            *sensitivity.of_scores(usual, self._forecasts, tallies, forecast_days),
            *sensitivity.advice(usual, settings.sampling, traces, self._days),
        ]
        return "\n".join([*said, *filter(None, [learning])])

    async def phoenix(self) -> str:
        phoenix = self._wiring.phoenix
        return await phoenix.check() if phoenix else "not set, so no eval spans are sent"

    async def judge(self) -> str:
        wiring = self._wiring
        if wiring.settings.judge is None:
            return "not set" if wiring.suite.decisions else "not set, so the checks run alone"
        schema = replies.record(ready=replies.one_of("yes"))
        ask = Message(role="user", content=f"Say that you are ready. {replies.described(schema)}")
        call = await wiring.judge_client.ask(JudgeRequest((ask,), "ready", schema))
        if call.problem:
            raise ServiceError(f"{wiring.judge_client.address} gave no usable reply: {call.cause}")
        costs.warn_of_self_judging(wiring, (c.model for one in self.kinds for c in one.cases))
        cost = costs.judging_cost(wiring, self._forecasts)
        model = call.served_model or call.requested_model
        detail = f"{model} answered in {call.latency_s:.1f} s; a day costs {cost}"
        return ". ".join([detail, *self._trust(), *await costs.shutdown_warnings(wiring)])

    async def decision_model(self) -> str:
        wiring = self._wiring
        asked = {one.name: one.evaluator.asked for one in wiring.suite.decisions}
        # With the user's own questions, so that a server's limits on them show here.
        questions = asked or {"greets": Question("predicate", "The answer is a greeting.")}
        example = Case(id="doctor", question="Hello?", answer="Hello.")
        call = await wiring.decision_client.ask(DecisionRequest(material_of(example), questions))
        causes = {k: one.cause for k, one in call.answers.items() if isinstance(one, NoAnswer)}
        if call.problem or len(causes) == len(questions):
            cause = call.cause or next(iter(causes.values()))
            raise ServiceError(f"{wiring.decision_client.address} gave no usable reply: {cause}")
        model = call.served_model or call.requested_model
        said = [f"{model} answered {counted(len(questions), 'question')} in {call.latency_s:.1f} s"]
        said[0] += f"; a day costs {costs.deciding_cost(wiring, self._forecasts)}" * bool(asked)
        said += [f"Warning: `{name}`: {cause}" for name, cause in causes.items()]
        said += [] if asked else ['Warning: no evaluator has kind = "decision"']
        return ". ".join(said)

    def _trust(self) -> list[str]:
        """Of the scores that have been calibrated. A ledger's fault is another test's."""
        with suppress(ShadowscoreError), self._wiring.ledger.reading() as db:
            return [
                f"{name} is {trust.text}"
                for one in self._wiring.suite.judges
                for name in one.scales
                if (trust := calibrations.trust(db, name, one.id, one.spec)).calibrated_at
            ]
        return []

    async def review(self) -> str:
        from shadowscore.workers.review.diagnosis import examine_review

        return await examine_review(self._wiring)

    async def feedback(self) -> str:
        from shadowscore.workers.feedback.diagnosis import examine_feedback

        return await examine_feedback(self._wiring)

    async def channels(self) -> str:
        settings, _ = self._wiring.settings.alerts, self._wiring.heartbeat
        if not self._wiring.channels:
            return "none set, so alerts show only in `shadowscore alerts` and the dashboard"
        names = ", ".join(channel.name for channel in settings.channels)
        return f"{names}; `shadowscore alerts test` sends a message to each"

    async def floors(self) -> str:
        floors, scores = self._wiring.settings.alerts.floors, self._wiring.floor_scores
        cases = [case for kind in self.kinds for case in kind.cases]
        reach = FloorReach(self._wiring.suite, self._passed, cases)

        def lines() -> list[str | None]:
            with ExitStack() as stack:
                db = None
                # A ledger's fault is another test's.
                with suppress(ShadowscoreError):
                    db = stack.enter_context(self._wiring.ledger.reading())
                return [
                    line
                    for floor in floors
                    for line in (described(floor, scores[floor.score]), reach.warning(db, floor))
                ]

        return "\n".join(filter(None, await asyncio.to_thread(lines)))

    async def examine(self) -> AsyncGenerator[tuple[str, str, ShadowscoreError | None], None]:
        """Each test's name, what it found, and the error if it failed."""
        tests: tuple[Callable[[], Awaitable[str]], ...] = (
            *(self.settings, self.ledger, self.redis, self.source, self.reading),
            *(self.evaluators, self.drift, self.phoenix, self.judge),
            *((self.decision_model,) if self._wiring.settings.decision_model else ()),
            *((self.floors,) if self._wiring.settings.alerts.floors else ()),
            *(self.channels, self.review, self.feedback),
        )
        async with self._wiring.connected():
            for test in tests:
                try:
                    yield test.__name__, await test(), None
                except ShadowscoreError as error:
                    yield test.__name__, str(error), error


def _unused_rules(sampling: Sampling, heads: Sequence[TraceHead]) -> list[str]:
    """A mistyped name would otherwise leave its traffic at the usual rate, in silence."""
    used = {sampling.group_of(head) for head in heads}
    return [
        f"Warning: {sampling.group_name(at)} sets the rate of none of the "
        f"{counted(len(heads), 'trace')} seen. Check its spelling, and the rules above it"
        for at in range(len(sampling.rules))
        if at not in used
    ]
