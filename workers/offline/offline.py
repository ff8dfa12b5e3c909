"""Evaluating cases that come from a file or a function, with the suite that watches production."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Container, Iterable, Sequence
from typing import TypeVar, cast

from shadowscore.scorer.case import Case
from shadowscore.scorer.decisions.model import DecisionModel
from shadowscore.scorer.decisions.run import Decisions, free_result, run_decisions
from shadowscore.scorer.evaluator import Decision, Evaluator, Judge
from shadowscore.scorer.judge_model import JudgeModel, JudgeUnavailableError
from shadowscore.scorer.result import Result, Status
from shadowscore.scorer.suite import EvaluatorSuite, Findings, Instrument, reused, run_judge
from shadowscore.workers.loops import Batcher
from shadowscore.workers.scoring.reuse import RecentVerdicts, reuse_key

Item = TypeVar("Item")
Answer = TypeVar("Answer")

_REMEMBERED = 5000


class OfflineEvaluator:
    """A verdict that cannot be had is an unscored result, and `outage` keeps the cause."""

    def __init__(
        self,
        suite: EvaluatorSuite,
        model: JudgeModel | None,
        slots: int,
        decision_model: DecisionModel | None = None,
        decision_slots: int = 1,
    ) -> None:
        self.suite, self._model, self._decision_model = suite, model, decision_model
        self._decision_slots = asyncio.Semaphore(decision_slots)
        self._slots = asyncio.Semaphore(slots)
        self._recent = RecentVerdicts(_REMEMBERED)
        self._batches = Batcher(self._check_all, gap_s=0)
        self.outage: JudgeUnavailableError | None = None

    async def evaluate(self, case: Case) -> tuple[Case, Findings]:
        """By every evaluator, and with the case as it may be stored."""
        return await self._evaluate(case, self.suite)

    async def evaluate_rest(self, case: Case, known: Sequence[Result]) -> tuple[Case, Findings]:
        """By the evaluators that have no result among `known`, which are taken as they are."""
        rest = self.suite.ids - {one.instrument for one in known}
        redacted, found = await self._evaluate(case, self.suite.only("trace", sorted(rest)))
        found.results.extend(one for one in known if one.instrument in self.suite.ids)
        return redacted, found

    async def evaluate_unit(self, case: Case) -> tuple[Case, Findings]:
        """By those that take this trace, session or span."""
        span = (case.name or "") if case.unit == "span" else None
        return await self._evaluate(case, self.suite.on(case.unit, span))

    async def _evaluate(self, case: Case, part: EvaluatorSuite) -> tuple[Case, Findings]:
        redacted, results = await self._check(case, self.suite.ids - part.ids)
        findings = Findings(results)
        asked = [self.decide(part.decisions, redacted)] if part.decisions else []
        for found in await asyncio.gather(*asked, *(self.judge(j, redacted) for j in part.judges)):
            findings.results.extend(found.results)
            findings.calls.update(found.calls)
        return redacted, findings

    async def _check(self, case: Case, skip: Container[str] = ()) -> tuple[Case, list[Result]]:
        if any(check.evaluator.takes_batches() for check in self.suite.checks):
            return await self._batches.submit((case, skip))
        return await asyncio.to_thread(self.suite.check, case, skip)

    async def _check_all(
        self, wanted: Sequence[tuple[Case, Container[str]]]
    ) -> list[tuple[Case, list[Result]]]:
        return await asyncio.to_thread(self.suite.check_all, wanted)

    async def run(self, instrument: Instrument[Evaluator], case: Case) -> list[Result]:
        """One of the suite's checks alone."""
        others = {check.id for check in self.suite.checks} - {instrument.id}
        _, results = await self._check(case, others)
        return results

    async def ask(self, instrument: Instrument[Evaluator], case: Case) -> list[Result]:
        """One judge or one decision, about a case that is already redacted."""
        if isinstance(instrument.evaluator, Decision):
            return (await self.decide([cast("Instrument[Decision]", instrument)], case)).results
        return (await self.judge(cast("Instrument[Judge]", instrument), case)).results

    async def decide(self, decisions: Decisions, case: Case) -> Findings:
        """Of a case that is already redacted."""
        assert self._decision_model is not None
        async with self._decision_slots:
            try:
                found = (await run_decisions(decisions, case, self._decision_model)).values()
            except JudgeUnavailableError as error:
                unasked = self._unasked(error)
                each = (one.stamp(free_result(one, case) or unasked) for one in decisions)
                return Findings([result for results in each for result in results])
        calls = {name: made for one in found for name, made in one.calls.items()}
        return Findings([result for one in found for result in one.results], calls)

    async def judge(self, judge: Instrument[Judge], case: Case) -> Findings:
        """Of a case that is already redacted."""
        key = reuse_key(judge, case)
        if paid := await self._recent.find(key):
            return reused(judge, *paid)
        with self._recent.asking(key) as keep:
            found = await self._ask_judge(judge, case)
            keep(case.id, found.results)
        return found

    async def _ask_judge(self, judge: Instrument[Judge], case: Case) -> Findings:
        assert self._model is not None
        async with self._slots:
            try:
                return await run_judge(judge, case, self._model)
            except JudgeUnavailableError as error:
                return Findings(judge.stamp(self._unasked(error)))

    def _unasked(self, error: JudgeUnavailableError) -> Result:
        self.outage = self.outage or error
        status = Status.SKIPPED if error.outage == "budget" else Status.ERROR
        return Result(status=status, reason=str(error))


async def in_order(
    items: Iterable[Item], work: Callable[[Item], Awaitable[Answer]], at_once: int
) -> AsyncIterator[Answer]:
    """Works on several items at once, and holds no more than those."""
    started: deque[asyncio.Future[Answer]] = deque()
    try:
        for item in items:
            started.append(asyncio.ensure_future(work(item)))
            if len(started) >= at_once:
                yield await started.popleft()
        while started:
            yield await started.popleft()
    finally:
        for task in started:
            task.cancel()
        await asyncio.gather(*started, return_exceptions=True)
