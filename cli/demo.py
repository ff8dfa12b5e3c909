"""The demo: the real pipeline, with generated traffic as its source and a ledger of its own."""

import asyncio
import shutil
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

from shadowscore.cli import demo_extras, once, options, output, running, serving
from shadowscore.cli.environment import langfuse_access, read_environment
from shadowscore.cli.listing import backfill, show_cost
from shadowscore.cli.pipeline import Pipeline
from shadowscore.cli.results import show_audit
from shadowscore.cli.settings import parse_settings
from shadowscore.cli.status import show_status
from shadowscore.cli.wiring import Wiring
from shadowscore.integrations.demo import traffic as generated
from shadowscore.integrations.demo.traffic import DemoTraffic
from shadowscore.integrations.phoenix.server import LocalPhoenix
from shadowscore.ledger import alerts, audit
from shadowscore.scorer.errors import InputError, ServiceError
from shadowscore.scorer.times import floor_time, utc_now
from shadowscore.scorer.wording import counted
from shadowscore.workers.service import running as in_background

FOLDER = Path(".shadowscore-demo")
_JUDGED = timedelta(hours=2)
_KEPT_FROM_THE_USER = ("OPENAI_", "AZURE_OPENAI_", "LANGFUSE_")
_SETTINGS = f"""\
[source]
kind = "file"
path = "generated"

[phoenix]
spans = "flagged"

[gate]
metrics = ["passed", "figures", "obligations"]

{generated.SETTINGS}"""


@dataclass(frozen=True, slots=True)
class Wishes:
    serve: bool
    phoenix: bool
    judge: str | None
    langfuse: bool
    port: int
    as_json: bool


def run(wishes: Wishes) -> None:
    env = {k: v for k, v in read_environment().items() if k.startswith(_KEPT_FROM_THE_USER)}
    if wishes.langfuse:
        langfuse_access(env)
    for last_runs in (".shadowscore", "phoenix"):
        shutil.rmtree(FOLDER / last_runs, ignore_errors=True)
    try:
        FOLDER.mkdir(exist_ok=True)
        (FOLDER / "shadowscore.toml").write_text(_SETTINGS, encoding="utf-8")
    except OSError as error:
        raise InputError(f"Cannot write in {FOLDER}: {error.strerror}.") from None
    env["SHADOWSCORE_DATABASE_URL"] = f"sqlite:///{FOLDER}/.shadowscore/ledger.db"
    with ExitStack() as stack:
        dashboard = phoenix = None
        if wishes.serve:
            listening = serving.listen(options.DEFAULT_HOST, wishes.port, env, or_any_port=True)
            dashboard = stack.enter_context(listening)
            phoenix = _start_phoenix(stack) if wishes.phoenix else None
        if phoenix:
            env["PHOENIX_COLLECTOR_ENDPOINT"] = phoenix.url
        demo = _Demo(wishes, env, dashboard, phoenix)
        running.start(demo.wiring(_SETTINGS), demo.play, endless=wishes.serve)


def _start_phoenix(stack: ExitStack) -> LocalPhoenix | None:
    phoenix = LocalPhoenix(FOLDER / "phoenix", low_priority=True)
    try:
        phoenix.start()
    except InputError as error:
        output.note(f"Going on without Phoenix. {error}")
        return None
    stack.callback(phoenix.stop)
    return phoenix


class _Demo:
    def __init__(
        self,
        wishes: Wishes,
        env: dict[str, str],
        dashboard: serving.Dashboard | None,
        phoenix: LocalPhoenix | None,
    ) -> None:
        self._wishes, self._env, self._dashboard, self._phoenix = wishes, env, dashboard, phoenix
        self._traffic = DemoTraffic(floor_time(utc_now(), timedelta(hours=1)))

    def wiring(self, settings: str) -> Wiring:
        wiring = Wiring(parse_settings(settings), self._env)
        wiring.source = self._traffic
        return wiring

    async def play(self, pipeline: Pipeline) -> None:
        judged_from = self._traffic.end - _JUDGED if self._wishes.judge else None
        await self._score(pipeline, None, judged_from)
        await pipeline.ledger.write(demo_extras.simulate_reviewers, self._traffic)
        self._show_findings(pipeline)
        dashboard = self._dashboard
        pages = [lambda stop: dashboard.serve(pipeline.wiring, stop)] if dashboard else []
        async with in_background([], *pages):
            await self._extras(judged_from)
            if dashboard:
                output.note(f"The dashboard is at {dashboard.url}. Press Ctrl-C to stop.")
                await self._fill_phoenix(pipeline)
                await asyncio.Event().wait()
        output.note(f"To look around: cd {FOLDER} && shadowscore serve")

    async def _score(
        self, pipeline: Pipeline, since: datetime | None, until: datetime | None
    ) -> None:
        await running.prepare(pipeline, tell_of_no_judge=False)
        listing = await backfill(pipeline, since, until)
        await show_cost(pipeline, listing, listing.sampled)
        for leftover in await once.evaluate_all(pipeline):
            if leftover.is_outage:
                raise ServiceError(leftover.text)
            output.note(leftover.text)
        await pipeline.watch(backfill=True)

    async def _extras(self, judged_from: datetime | None) -> None:
        judge = demo_extras.judge_settings(self._wishes.judge)
        if judge:
            settings = _SETTINGS.replace('spans = "flagged"', 'spans = "all"') + judge
            async with Pipeline(self.wiring(settings)).connected() as judging:
                await self._score(judging, judged_from, None)
                demo_extras.show_judged(judging)
        else:
            output.note("No judge is set, so the checks ran alone. Add one with --judge MODEL.")
        no_phoenix = {k: v for k, v in self._env.items() if not k.startswith("PHOENIX_")}
        await demo_extras.gate_the_release(lambda: Wiring(parse_settings(_SETTINGS), no_phoenix))
        if self._wishes.langfuse:
            own_ledger = {
                "SHADOWSCORE_DATABASE_URL": f"sqlite:///{FOLDER}/.shadowscore/langfuse.db"
            }
            await demo_extras.through_langfuse(self._traffic, judge, no_phoenix | own_ledger)

    def _show_findings(self, pipeline: Pipeline) -> None:
        with pipeline.ledger.reading() as db:
            listed = alerts.listed(db)
            found = [alerts.known(db, one.id) for one in listed if one.resolved_at is None]
            unapproved = demo_extras.failures_of(db, "tool_approval", self._traffic)
            report = audit.report(db)
        found.sort(key=lambda alert: (alert.severity != "critical", alert.raised_at))
        if self._wishes.as_json:
            for alert in found:
                output.emit(alert.to_json())
            return
        dashboard = self._dashboard
        show_status(pipeline.ledger, as_json=False, with_waiting=False)
        for alert in found:
            output.say(f"\n{alert.severity.upper()} {alert.kind}: {alert.summary}")
            if dashboard:
                output.say(f"  {dashboard.alert_url(alert.id)}")
            for worst in alert.worst[:1]:
                output.say(f"  For example {worst.trace_id}: {worst.reason}")
        output.say(f"\n{counted(len(listed) - len(found), 'other alert')} came and went.")
        output.say(f"\nUnapproved writes: {len(unapproved):,} traces failed tool_approval.")
        for trace, result in unapproved[:1]:
            where = dashboard.trace_url(trace.trace_id) if dashboard else trace.trace_id
            output.say(f"  For example {where}: {result.reason}")
        output.say("\nThe audit, with a simulated reviewer:")
        show_audit(report)
        output.say()

    async def _fill_phoenix(self, pipeline: Pipeline) -> None:
        if self._phoenix is None or pipeline.wiring.phoenix is None:
            return
        output.note("Phoenix is starting; its links work once the eval spans are in.")
        try:
            while not await asyncio.to_thread(self._phoenix.ready):  # noqa: ASYNC110
                await asyncio.sleep(1)
        except ServiceError as error:
            output.note(error)
            return
        for leftover in await once.publish_all(pipeline):
            output.note(leftover.text)
        link = pipeline.wiring.phoenix.project_link(pipeline.settings.phoenix.project)
        output.note(f"The eval spans are in Phoenix: {link}")
