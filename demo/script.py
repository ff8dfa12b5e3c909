"""The demo: the real pipeline, with generated traffic as its source and a ledger of its own."""

import asyncio
import shutil
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

from sqlalchemy import Connection

from shadowscore.demo import extras, paging, settings
from shadowscore.demo.thumbs import DemoThumbs
from shadowscore.demo.traffic import NEW_RELEASE, OLD_RELEASE, DemoTraffic
from shadowscore.demo.view import DemoFindings, DemoView
from shadowscore.integrations.langfuse.connector import langfuse_access
from shadowscore.integrations.phoenix.server import LocalPhoenix
from shadowscore.ledger import canary
from shadowscore.ledger.alerts import alerts
from shadowscore.ledger.feedback import comparison
from shadowscore.ledger.review import audit
from shadowscore.scorer.alerts import destination
from shadowscore.scorer.canary.questions import arms_of
from shadowscore.scorer.errors import InputError, ServiceError
from shadowscore.scorer.times import floor_time, utc_now
from shadowscore.workers import console, once, service, serving
from shadowscore.workers.environment import read_environment
from shadowscore.workers.feedback.sync import FeedbackSync
from shadowscore.workers.ingest.listing import backfill, show_cost
from shadowscore.workers.settings import parse_settings
from shadowscore.workers.tasks import running as in_background
from shadowscore.workers.wiring import Wiring

FOLDER = Path(".shadowscore-demo")
_RECENT = timedelta(hours=2)
"""What is checked whole, and what a judge gets."""
_KEPT_FROM_THE_USER = ("OPENAI_", "AZURE_OPENAI_", "LANGFUSE_")


@dataclass(frozen=True, slots=True)
class DemoOptions:
    serve: bool
    phoenix: bool
    judge: str | None
    langfuse: bool
    port: int


def run(options: DemoOptions, view: DemoView) -> None:
    env = {k: v for k, v in read_environment().items() if k.startswith(_KEPT_FROM_THE_USER)}
    if options.langfuse:
        langfuse_access(env)
    for last_runs in (".shadowscore", "phoenix"):
        shutil.rmtree(FOLDER / last_runs, ignore_errors=True)
    try:
        FOLDER.mkdir(exist_ok=True)
        (FOLDER / "shadowscore.toml").write_text(settings.PRESENT, encoding="utf-8")
    except OSError as error:
        raise InputError(f"Cannot write in {FOLDER}: {error.strerror}.") from None
    env["SHADOWSCORE_DATABASE_URL"] = f"sqlite:///{FOLDER}/.shadowscore/ledger.db"
    with ExitStack() as stack:
        dashboard = phoenix = None
        if options.serve:
            listening = serving.listen("127.0.0.1", options.port, env, or_any_port=True)
            dashboard = stack.enter_context(listening)
            phoenix = _start_phoenix(stack) if options.phoenix else None
        if phoenix:
            env["PHOENIX_COLLECTOR_ENDPOINT"] = phoenix.url
        demo = _Demo(options, view, env, dashboard, phoenix)
        service.start(demo.wiring(settings.PRESENT), demo.play, endless=options.serve)


def _start_phoenix(stack: ExitStack) -> LocalPhoenix | None:
    phoenix = LocalPhoenix(FOLDER / "phoenix", low_priority=True)
    try:
        phoenix.start()
    except InputError as error:
        console.note(f"Going on without Phoenix. {error}")
        return None
    stack.callback(phoenix.stop)
    return phoenix


class _Demo:
    def __init__(
        self,
        options: DemoOptions,
        view: DemoView,
        env: dict[str, str],
        dashboard: serving.Dashboard | None,
        phoenix: LocalPhoenix | None,
    ) -> None:
        self._options, self._env, self._dashboard, self._phoenix = options, env, dashboard, phoenix
        self._view = view
        self._traffic = DemoTraffic(floor_time(utc_now(), timedelta(hours=1)))
        self._pager = paging.Pager()

    def wiring(self, text: str) -> Wiring:
        wiring = Wiring(own := parse_settings(text), self._env)
        wiring.source, thumbs = self._traffic, DemoThumbs(self._traffic)
        wiring.channels = {destination(self._pager.name): self._pager}
        wiring.feedback = FeedbackSync(
            wiring.ledger, wiring.source_name, own.feedback, own.drift.window, thumbs
        )
        return wiring

    async def play(self, wiring: Wiring) -> None:
        traffic, dashboard = self._traffic, self._dashboard
        async with self.wiring(settings.PAST).running() as past:
            await self._score(past, traffic.start)
            await service.import_feedback(past, (None, None))
            await past.duties.watch(backfill=True)
        await wiring.ledger.write(extras.simulate_reviewers, traffic)
        self._view.findings(wiring, await wiring.ledger.read(self._findings), dashboard)
        console.note("Now tool_approval checks all traffic, and must never fail.")
        await self._score(wiring, traffic.end - _RECENT)
        await wiring.duties.watch(backfill=True)
        self._view.paged(await paging.page_on_a_write(wiring, traffic, self._pager), dashboard)
        pages = [lambda stop: dashboard.serve(wiring, stop)] if dashboard else []
        async with in_background([], *pages):
            await self._extras()
            if dashboard:
                console.note(f"The dashboard is at {dashboard.url}. Press Ctrl-C to stop.")
                await self._fill_phoenix(wiring)
                await asyncio.Event().wait()
        console.note(f"To look around: cd {FOLDER} && shadowscore serve")

    async def _score(self, wiring: Wiring, since: datetime, *, again: bool = False) -> None:
        await service.prepare(wiring, tell_of_no_judge=False)
        listing = await backfill(wiring, since, self._traffic.end)
        await show_cost(wiring, listing)
        if again:
            await service.read_again(wiring, listing)
        for unfinished in await once.evaluate_all(wiring):
            if unfinished.is_outage:
                raise ServiceError(unfinished.text)
            console.note(unfinished.text)

    async def _extras(self) -> None:
        judge = settings.judge(self._options.judge)
        if judge:
            text = settings.PRESENT.replace('spans = "flagged"', 'spans = "all"') + judge
            async with self.wiring(text).running() as judging:
                await self._score(judging, self._traffic.end - _RECENT, again=True)
                self._view.judged(extras.judged(judging))
        else:
            console.note("No judge is set, so the checks ran alone. Add one with --judge MODEL.")
        no_phoenix = {k: v for k, v in self._env.items() if not k.startswith("PHOENIX_")}
        offline = parse_settings(settings.CHECKS + settings.GATE)
        await extras.gate_the_release(lambda: Wiring(offline, no_phoenix))
        if self._options.langfuse:
            own_ledger = {
                "SHADOWSCORE_DATABASE_URL": f"sqlite:///{FOLDER}/.shadowscore/langfuse.db"
            }
            await extras.through_langfuse(self._traffic, judge, no_phoenix | own_ledger, self._view)

    def _findings(self, db: Connection) -> DemoFindings:
        listed = alerts.listed(db)
        found = [alerts.known(db, one.id) for one in listed if one.resolved_at is None]
        found.sort(key=lambda alert: (alert.severity != "critical", alert.raised_at))
        arms = arms_of("release", OLD_RELEASE, NEW_RELEASE, (), 0.03, ["figures"])
        [thumbs] = comparison.compare(db, self._traffic.start, self._traffic.end, limit=1)
        ended = len(listed) - len(found)
        return DemoFindings(found, ended, canary.compare(db, arms), thumbs, audit.report(db))

    async def _fill_phoenix(self, wiring: Wiring) -> None:
        if self._phoenix is None or wiring.phoenix is None:
            return
        console.note("Phoenix is starting; its links work once the eval spans are in.")
        try:
            while not await asyncio.to_thread(self._phoenix.ready):  # noqa: ASYNC110
                await asyncio.sleep(1)
        except ServiceError as error:
            console.note(error)
            return
        for unfinished in await once.publish_all(wiring):
            console.note(unfinished.text)
        link = wiring.phoenix.project_link(wiring.settings.phoenix.project)
        console.note(f"The eval spans are in Phoenix: {link}")
