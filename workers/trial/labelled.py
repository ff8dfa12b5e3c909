"""Asking the candidate about labelled cases. They come first, since they tell the most."""

import asyncio
from collections.abc import Collection

from sqlalchemy import Connection

from shadowscore.ledger.offline import trials
from shadowscore.ledger.queue import traces
from shadowscore.ledger.queue.traces import TraceRecord
from shadowscore.ledger.review import verdicts
from shadowscore.ledger.scores import instruments, results
from shadowscore.ledger.sql import chunks
from shadowscore.scorer.case import Case
from shadowscore.scorer.decisions.run import run_decisions
from shadowscore.scorer.evaluator import Judge
from shadowscore.scorer.hashing import uniform
from shadowscore.scorer.judge_model import JudgeUnavailableError
from shadowscore.scorer.result import Status
from shadowscore.scorer.review.answers import OVERALL
from shadowscore.scorer.suite import EvaluatorSuite, Instrument, reused, run_judge
from shadowscore.workers.scoring.budget_sampling import kept_from_decisions, share_for_live
from shadowscore.workers.scoring.dispatch import DRAIN_S
from shadowscore.workers.scoring.plan import Plan
from shadowscore.workers.scoring.reuse import RecentVerdicts, is_reusable, reuse_key
from shadowscore.workers.trial.candidate import TrialWiring

_BATCH = 200
_Due = tuple[TraceRecord, Case, EvaluatorSuite]


class LabelledJudging:
    def __init__(self, wiring: TrialWiring, plan: Plan, changed: Collection[str]) -> None:
        self._wiring, self._ledger, self._plan, self._changed = wiring, wiring.ledger, plan, changed
        self._model = wiring.suite_model
        self._slots = asyncio.Semaphore(wiring.slots)
        self._decision_slots = asyncio.Semaphore(wiring.decision_slots)
        self._recent = RecentVerdicts(_BATCH)
        self._stopping = False
        self._kept_for_live = self._kept_for_live_decisions = 0.0
        self.outage: JudgeUnavailableError | None = None

    async def run(self) -> None:
        """In random order, so that a budget that runs out leaves a fair part of them."""
        keys = await self._ledger.read(trials.labelled_keys, self._plan.source_name)
        for some in chunks(sorted(keys, key=lambda key: uniform("trial", str(key))), _BATCH):
            due = await self._ledger.read(self._due, some)
            jobs = [self._judge(*one[:2], judge) for one in due for judge in one[2].judges]
            jobs += [self._decide(*one) for one in due if one[2].decisions]
            tasks = [asyncio.create_task(job) for job in jobs]
            try:
                await asyncio.shield(asyncio.gather(*tasks))
            except BaseException:
                # The calls under way are paid for, so their verdicts are stored.
                self._stopping = True
                await asyncio.wait(tasks, timeout=DRAIN_S)
                raise

    def _due(self, db: Connection, keys: Collection[int]) -> list[_Due]:
        wiring, suite = self._wiring, self._plan.suite
        self._note_live_shares(db)
        # A case that other field mappings made is not what the candidate would be shown.
        reading = None if wiring.settings.fields == wiring.live.fields else suite.reading
        cases = traces.stored_cases(db, keys, reading=reading)
        stored, apart = results.of_traces(db, cases), trials.results_of(db, cases)
        watched = {one.name for one in instruments.all_series(db) if one.current}
        scales = {name: scale for one in suite.instruments for name, scale in one.scales.items()}
        new = {name for name, scale in scales.items() if scale.ordered} - watched
        labelled, due = verdicts.of_traces(db, cases), []
        for key, record in traces.by_keys(db, cases).items():
            # The current judge gave no verdict there, so there would be nothing to compare.
            if any(one.status is Status.SKIPPED for one in stored[key]):
                continue
            done = {one.instrument for one in (*stored[key], *apart[key])}
            names, on = {one.name for one in stored[key]}, labelled.get(key, {}).keys()
            # A new score has no judge to be compared with, so it needs a label that fits it.
            names |= new if OVERALL in on else new & on
            lacking = [
                one.id
                for one in self._plan.suite_for(record).instruments
                if one.id in self._changed and one.id not in done and names & one.scales.keys()
            ]
            if lacking:
                case = suite.redaction.case(cases[key])
                due.append((record, case, suite.only(record.unit, lacking)))
        return sorted(due, key=lambda one: uniform("trial", str(one[0].key)))

    def _note_live_shares(self, db: Connection) -> None:
        suite, is_service = self._plan.suite, self._plan.timing.is_service
        self._kept_for_live_decisions = kept_from_decisions(db)
        if model := self._model:
            self._kept_for_live = share_for_live(
                db, model.limits, len(suite.judges), is_service=is_service, is_watching=False
            )

    async def _judge(self, record: TraceRecord, case: Case, judge: Instrument[Judge]) -> None:
        key = reuse_key(judge, case)
        async with self._slots:
            known = await self._ledger.read(results.paid_before, [key]) if key else {}
            if paid := known.get(key or "") or await self._recent.find(key):
                same = reused(judge, *paid).results
                return await self._ledger.write(trials.store_verdict, record.key, case, None, same)
            if self._stopping:
                return None
            with self._recent.asking(key) as keep:
                try:
                    model = self._wiring.judge_model.leaving(self._kept_for_live)
                    found = (await run_judge(judge, case, model)).results
                except JudgeUnavailableError as error:
                    self.outage = self.outage or error
                    return None
                shared = key if is_reusable(found) else None
                await self._ledger.write(trials.store_verdict, record.key, case, shared, found)
                keep(record.trace_id, found)
        return None

    async def _decide(self, record: TraceRecord, case: Case, suite: EvaluatorSuite) -> None:
        async with self._decision_slots:
            if self._stopping:
                return
            try:
                model = self._wiring.decision_model.leaving(self._kept_for_live_decisions)
                found = await run_decisions(suite.decisions, case, model)
            except JudgeUnavailableError as error:
                self.outage = self.outage or error
                return
            for one in found.values():
                await self._ledger.write(trials.store_verdict, record.key, case, None, one.results)
