"""One process's calls to the decision model: one for each trace, with all its questions."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence

from shadowscore.ledger.database import Ledger
from shadowscore.ledger.queue.commit import Step
from shadowscore.scorer.decisions.run import Decisions, free_result, run_decisions
from shadowscore.scorer.hashing import uniform
from shadowscore.scorer.judge_model import JudgeUnavailableError
from shadowscore.scorer.result import Result, Status
from shadowscore.scorer.suite import Findings
from shadowscore.workers.scoring.budget_sampling import kept_from_decisions, plan_decisions
from shadowscore.workers.scoring.metering import MeteredDecisionModel
from shadowscore.workers.scoring.recording import ClaimedTrace, Recorder

_PLAN_LASTS_S = 10


class Deciding:
    def __init__(
        self,
        ledger: Ledger,
        model: MeteredDecisionModel,
        slots: int,
        recorder: Recorder,
        commit: Callable[[Step], Awaitable[bool]],
    ) -> None:
        self._ledger, self.model = ledger, model
        self._recorder, self._commit = recorder, commit
        self._slots = asyncio.Semaphore(slots)
        # So that the usual sample never waits behind more than one round of the rest.
        self._slots_outside = asyncio.Semaphore(slots)
        self._planned_at, self._chance, self._kept_for_live = float("-inf"), 1.0, 0.0
        self.stopping = False

    async def run(self, traces: Sequence[ClaimedTrace]) -> list[BaseException | None]:
        """Get and commit each trace's answers. Says for each what went wrong, if anything."""
        if traces and time.monotonic() > self._planned_at + _PLAN_LASTS_S:
            self._planned_at = time.monotonic()
            if self.model.account.own_pause:
                self._kept_for_live = await self._ledger.read(kept_from_decisions)
            else:
                planned = await self._ledger.write(plan_decisions, self.model.limits)
                self._chance, self._kept_for_live = planned
        return await asyncio.gather(*map(self._in_turn, traces), return_exceptions=True)

    async def _in_turn(self, trace: ClaimedTrace) -> None:
        if trace.record.probability:
            return await self._decide(trace)
        async with self._slots_outside:
            return await self._decide(trace)

    async def _decide(self, trace: ClaimedTrace) -> None:
        # The slot is held until the commit, so a kill repeats no more calls than there are slots.
        async with self._slots:
            if not self.stopping:
                due = [one for one in trace.suite.decisions if not trace.has(one.id)]
                await self._commit(self._recorder.decided(trace, await self._ask(trace, due)))

    async def _ask(self, trace: ClaimedTrace, due: Decisions) -> dict[str, Findings]:
        """A backfill waits for budget. Live traffic is skipped, as its backlog would only grow."""
        record, case = trace.record, trace.case
        assert case is not None
        is_first = not any(one.role == "decision" for one in trace.stored)
        if record.is_urgent and is_first and self._chance < 1:
            record.decision_chance = self._chance
        chance = record.decision_chance
        if chance is not None and uniform("decision-budget", record.trace_id) >= chance:
            reason = f"over budget: the decision model's lets {chance:.1%} of traces be asked about"
        else:
            try:
                model = self.model.leaving(0 if record.is_urgent else self._kept_for_live)
                return await run_decisions(due, case, model)
            except JudgeUnavailableError as error:
                if error.outage != "budget" or not record.is_urgent:
                    raise
                reason = str(error)
        skipped = Result(status=Status.SKIPPED, reason=reason)
        return {one.id: Findings(one.stamp(free_result(one, case) or skipped)) for one in due}
