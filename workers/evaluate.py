"""The job: claim traces, fetch them in bulk, run the checks, then the judges."""

import asyncio
import contextlib
import secrets
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import timedelta

import structlog
from sqlalchemy import Connection

from shadowscore.integrations.ports import Source
from shadowscore.integrations.reader.cases import read_case
from shadowscore.integrations.reader.settings import Fields
from shadowscore.integrations.spans import Trace
from shadowscore.ledger import budget, commit, instruments, results, traces, work
from shadowscore.ledger.commit import Step
from shadowscore.ledger.database import Ledger, LedgerError
from shadowscore.ledger.traces import Hold, State, TraceRecord
from shadowscore.ledger.work import MOST_FAILURES, Postponement
from shadowscore.scorer.errors import ServiceError
from shadowscore.scorer.hashing import uniform
from shadowscore.scorer.judge_model import JudgeUnavailableError
from shadowscore.scorer.panel import Panel
from shadowscore.scorer.result import Result, Status
from shadowscore.scorer.segments import segments_of
from shadowscore.scorer.times import Clock, utc_now
from shadowscore.workers.judging import Judging
from shadowscore.workers.loops import Batcher, Leases
from shadowscore.workers.metering import JudgePausedError, MeteredModel
from shadowscore.workers.readiness import not_ready
from shadowscore.workers.recording import Outlets, Progress, Recorder
from shadowscore.workers.settings import SourceSettings
from shadowscore.workers.thinning import update_judging_chance

log = structlog.get_logger()

JOB_SIZE = 100
"""As many ids as fit safely in one request to Langfuse."""
_TRY_AGAIN_AFTER = timedelta(seconds=10)
_CHANCE_LASTS_S = 10


@dataclass(frozen=True)
class Plan:
    """What to do with each trace."""

    source_name: str
    timing: SourceSettings
    panel: Panel
    fields: Fields | None = None
    segments: Sequence[str] = ()
    bucket_width: timedelta = timedelta(hours=1)
    outlets: Outlets = field(default_factory=Outlets)
    slots: int = 64


class Evaluation:
    """Runs jobs, any number at once. All state is in the ledger, so a job can die at any point."""

    def __init__(
        self,
        ledger: Ledger,
        leases: Leases,
        source: Source,
        plan: Plan,
        model: MeteredModel | None = None,
        clock: Clock = utc_now,
    ) -> None:
        self._ledger, self._leases, self._source, self._plan = ledger, leases, source, plan
        self._model, self._clock = model, clock
        self._recorder = Recorder(plan.panel, plan.outlets, clock)
        self._commits = Batcher(self._commit, gap_s=0.04)
        self._judging = model and Judging(
            ledger, model, plan.slots, self._recorder, self._commits.submit
        )
        self._one_suspect_at_a_time = asyncio.Lock()
        self._answers_at_failure: dict[int, int] = {}
        self._chance = (float("-inf"), 1.0)
        self._unchecked = 0

    async def register(self) -> None:
        """Tell the ledger which instruments and limits are in use from now on."""
        await self._ledger.write(instruments.register, self._plan.panel)
        await self._ledger.write(budget.note_limits, self._model.limits if self._model else None)

    @property
    def has_room(self) -> bool:
        """Whether to start another job: enough to keep the slots fed, and not to hoard work."""
        queued = self._judging.queued if self._judging else 0
        return self._unchecked + queued < max(2 * JOB_SIZE, self._plan.slots)

    def stop(self) -> None:
        """Start no more judge calls. Jobs end once the calls under way are committed."""
        if self._judging:
            self._judging.stopping = True

    async def process(self, trace_ids: Sequence[str]) -> None:
        lease, owner = f"job:{secrets.token_hex(8)}", self._leases.owner
        claimed: list[Progress] = []
        self._leases.held.add(lease)
        try:
            self._unchecked += len(trace_ids)
            try:
                claimed = await self._ledger.write(self._claim, trace_ids, lease)
                checked = await self._check_all(claimed)
            finally:
                self._unchecked -= len(trace_ids)
            await self._judge_all(checked)
        finally:
            self._leases.held.discard(lease)
            keys = [trace.record.key for trace in claimed]
            # If this fails, the lease runs out by itself.
            with contextlib.suppress(LedgerError):
                await self._ledger.write(work.let_go, keys, lease, owner)

    def _claim(self, db: Connection, trace_ids: Sequence[str], lease: str) -> list[Progress]:
        records = work.claim(db, self._plan.source_name, trace_ids, lease, self._leases.owner)
        begun = [record.key for record in records if record.steps]
        cases = traces.stored_cases(db, begun, reading=self._plan.panel.reading)
        stored = results.of_traces(db, begun, trace_level=True)
        calls = results.judge_calls(db, begun) if begun else {}
        now = self._clock()
        return [
            Progress(r, now, cases.get(r.key), stored.get(r.key, []), calls.get(r.key, {}))
            for r in records
        ]

    async def _check_all(self, claimed: Sequence[Progress]) -> list[Progress]:
        """Commit the checks of the traces that are ready, and give those back."""
        postponed = [
            _parked(trace.record, f"its worker died {MOST_FAILURES} times while checking it")
            for trace in claimed
            if trace.record.failures >= MOST_FAILURES
        ]
        alive = [trace for trace in claimed if trace.record.failures < MOST_FAILURES]
        ready = await self._fetch(alive, postponed)
        chance = await self._judging_chance()
        usual = [pair for pair in ready if not self._is_suspect(pair[0])]
        steps = await asyncio.to_thread(lambda: [self._check(*pair, chance) for pair in usual])
        outcomes = await asyncio.gather(*map(self._submit, steps), return_exceptions=True)
        suspects = [pair for pair in ready if self._is_suspect(pair[0])]
        suspects.sort(key=lambda pair: pair[0].record.failures)
        outcomes += [await self._check_suspect(*pair, chance) for pair in suspects]
        checked = []
        for (trace, _), outcome in zip([*usual, *suspects], outcomes, strict=True):
            if isinstance(outcome, BaseException):
                postponed.append(_after_fault(trace.record, outcome))
            elif outcome:
                checked.append(trace)
        if postponed:
            await self._ledger.write(work.postpone, postponed)
        return checked

    async def _fetch(
        self, claimed: Sequence[Progress], postponed: list[Postponement]
    ) -> list[tuple[Progress, Trace | None]]:
        ready: list[tuple[Progress, Trace | None]] = [(t, None) for t in claimed if t.case]
        unread = [trace for trace in claimed if trace.case is None]
        # A trace that has failed before is fetched alone, so that it takes no others with it.
        groups = [[trace] for trace in unread if trace.record.failures]
        groups.append([trace for trace in unread if not trace.record.failures])
        for group in filter(None, groups):
            records = [trace.record for trace in group]
            since = min(record.timestamp for record in records) - self._plan.timing.longest_trace
            try:
                found = await self._source.fetch([r.trace_id for r in records], since=since)
            except ServiceError as error:
                postponed += [
                    Postponement(r, str(error), Hold.SOURCE, _TRY_AGAIN_AFTER) for r in records
                ]
                log.warning(str(error), waiting=len(records))
                continue
            except Exception as error:
                postponed += [_after_fault(record, error) for record in records]
                continue
            now = self._clock()
            for trace in group:
                fetched = found.get(trace.record.trace_id)
                if reason := not_ready(trace.record, fetched, self._plan.timing, now):
                    postponed.append(reason)
                else:
                    ready.append((trace, fetched))
        return ready

    def _is_suspect(self, trace: Progress) -> bool:
        checks = self._plan.panel.checks
        has_checks_left = trace.case is None or not all(trace.has(check.id) for check in checks)
        return trace.record.suspect and has_checks_left

    async def _check_suspect(
        self, trace: Progress, fetched: Trace | None, chance: float
    ) -> bool | BaseException:
        """Check a dead worker's trace alone and counted, so that only the guilty one is parked."""
        async with self._one_suspect_at_a_time:
            await self._ledger.write(work.count_failure, trace.record.key)
            step = await asyncio.to_thread(self._check, trace, fetched, chance)
            if not isinstance(step, Step):
                return step or True
            try:
                return (await self._commit([step]))[0]
            except Exception as error:
                return error

    def _check(
        self, trace: Progress, fetched: Trace | None, chance: float
    ) -> Step | Exception | None:
        """None when there is nothing new to commit before the judges."""
        try:
            if fetched is not None:
                trace.case, trace.fresh_case = read_case(fetched, self._plan.fields), True
            assert trace.case is not None
            done = {result.instrument for result in trace.stored}
            trace.case, found = self._plan.panel.check(trace.case, skip=done)
            if fetched is not None:
                self._describe(trace, fetched)
            found += self._thin(trace, chance)
            judges_left = any(not trace.has(judge.id) for judge in self._plan.panel.judges)
            if judges_left and not (found or trace.fresh_case):
                return None
            return self._recorder.step(trace, found)
        except Exception as error:
            return error

    def _describe(self, trace: Progress, fetched: Trace) -> None:
        record, case = trace.record, trace.case
        assert case is not None
        record.name, record.user_id = case.name, case.user_id
        record.link = self._source.link(record.trace_id) or record.link
        record.root_span_id = next((span.id for span in fetched.spans if span.is_root), None)
        if not record.steps:
            record.segments = segments_of(case, self._plan.segments)

    def _thin(self, trace: Progress, chance: float) -> list[Result]:
        """Skip the judges at random when the budget binds. A backfill waits for budget instead."""
        record, judges = trace.record, self._plan.panel.judges
        if record.finished_at:
            record.judge_chance = None
        if record.steps or not record.live or chance >= 1:
            return []
        record.judge_chance = chance
        if uniform("budget", record.trace_id) < chance:
            return []
        reason = f"over budget: the daily budget lets {chance:.1%} of sampled traces be judged"
        skipped = Result(status=Status.SKIPPED, reason=reason)
        return [result for judge in judges for result in judge.stamp(skipped)]

    async def _judging_chance(self) -> float:
        if self._model and time.monotonic() > self._chance[0] + _CHANCE_LASTS_S:
            judges = len(self._plan.panel.judges)
            chance = await self._ledger.write(update_judging_chance, self._model.limits, judges)
            self._chance = (time.monotonic(), chance)
        return self._chance[1]

    async def _submit(self, step: Step | Exception | None) -> bool:
        if isinstance(step, Exception):
            raise step
        return step is None or await self._commits.submit(step)

    async def _commit(self, steps: Sequence[Step]) -> list[bool]:
        """Outlasts a ledger outage, so that a verdict in hand is not bought again."""
        while True:
            try:
                return await self._ledger.write(commit.commit, steps, self._plan.bucket_width)
            except LedgerError as error:
                log.warning(str(error), uncommitted=len(steps))
                await asyncio.sleep(2)

    async def _judge_all(self, checked: Sequence[Progress]) -> None:
        judges = self._plan.panel.judges
        wanted = [(t, judge) for t in checked for judge in judges if not t.has(judge.id)]
        if not (wanted and self._judging):
            return
        errors = await self._judging.run(wanted)
        faults = {t.record.key: (t, e) for (t, _), e in zip(wanted, errors, strict=True) if e}
        for trace in checked:
            if trace.record.key not in faults:
                self._answers_at_failure.pop(trace.record.key, None)
        if faults:
            postponed = [self._after_judge_fault(t.record, e) for t, e in faults.values()]
            await self._ledger.write(work.postpone, postponed)

    def _after_judge_fault(self, record: TraceRecord, error: BaseException) -> Postponement:
        if not isinstance(error, JudgeUnavailableError):
            return _after_fault(record, error)
        assert self._model is not None
        # An outage is no trace's fault. Failing again while others are answered is.
        if error.outage == "down" and not isinstance(error, JudgePausedError):
            answers = self._model.answers
            record.failures += answers > self._answers_at_failure.get(record.key, answers)
            self._answers_at_failure[record.key] = answers
            if record.failures >= MOST_FAILURES:
                return _parked(record, str(error))
        hold = Hold.BUDGET if error.outage == "budget" else Hold.JUDGE
        return Postponement(record, str(error), hold, _TRY_AGAIN_AFTER)


def _after_fault(record: TraceRecord, error: BaseException) -> Postponement:
    if isinstance(error, LedgerError):
        return Postponement(record, str(error), Hold.RETRY, _TRY_AGAIN_AFTER)
    record.failures += 1
    note = f"{type(error).__name__}: {error}"
    if record.failures >= MOST_FAILURES:
        log.error("a trace keeps failing", trace=record.trace_id, exc_info=error)
        return _parked(record, note)
    return Postponement(record, note, Hold.RETRY, timedelta(seconds=record.failures))


def _parked(record: TraceRecord, note: str) -> Postponement:
    return Postponement(record, note, end=State.FAILED)
