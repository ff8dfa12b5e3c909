"""A model behind the shared budget, per-minute limits and pauses."""

import asyncio
import contextlib
import random
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import ClassVar, Generic, Protocol, TypeVar, cast

import structlog
from sqlalchemy import Connection

from shadowscore.ledger.database import Ledger
from shadowscore.ledger.queue import budget
from shadowscore.ledger.queue.budget import Account, Ceiling, Grant, Limits, Refusal, Settlement
from shadowscore.scorer.case import Message
from shadowscore.scorer.decisions.model import DecisionCall, DecisionRequest
from shadowscore.scorer.judge_model import (
    JudgeCall,
    JudgeRequest,
    JudgeUnavailableError,
    UnclearRefusalError,
)
from shadowscore.scorer.judges import replies
from shadowscore.workers.loops import Batcher

log = structlog.get_logger()

_MOST_TRIES = {"throttled": 12, "down": 4}
_LONGEST_WAIT_IN_PLACE_S = 90
_FIRST_BACKOFF_S = 0.5
_TRY_AGAIN_AFTER = timedelta(seconds=30)

Request = TypeVar("Request")
Call = TypeVar("Call", bound=JudgeCall)
Call_co = TypeVar("Call_co", bound=JudgeCall, covariant=True)


class JudgePausedError(JudgeUnavailableError):
    """The call was not even tried."""


class BudgetKeptError(JudgePausedError):
    """The rest of the budget is for live traffic, whose judging goes on."""


class PricedModel(Protocol[Request, Call_co]):
    async def ask(self, request: Request) -> Call_co: ...

    def limited(self, request: Request) -> Request:
        """The request with a limit on its reply."""
        ...

    def ceiling(self, request: Request) -> tuple[int, float | None]:
        """The most tokens and dollars that the request can use."""
        ...


class Metered(ABC, Generic[Request, Call]):
    """Retries passing faults. What it gives up on raises JudgeUnavailableError, and can wait."""

    account: Account
    _paused: ClassVar[str]

    def __init__(
        self,
        ledger: Ledger,
        model: PricedModel[Request, Call],
        limits: Limits,
        account: Account | None = None,
    ) -> None:
        self.account = account or self.account
        self._ledger, self._model, self.limits = ledger, model, limits
        self._accounts = Batcher(self._book, gap_s=0.015)
        self._unsettled = 0
        self.answers = 0
        """How many calls were answered, which tells a bad case from a dead judge."""

    @abstractmethod
    def _without_the_case(self, request: Request) -> Request: ...

    def leaving(self, share: float) -> "_Sparing[Request, Call]":
        """For work that can wait: its calls leave that share of the day's budget unspent."""
        return _Sparing(self, share)

    async def ask(self, request: Request, leaves: float = 0) -> Call:
        with contextlib.suppress(UnclearRefusalError):
            return await self._ask(request, leaves)
        # The case is to blame only if the server answers without it, and then refuses it again.
        await self._ask(self._without_the_case(request), leaves, any_refusal_pauses=True)
        try:
            return await self._ask(request, leaves)
        except UnclearRefusalError as error:
            return cast("Call", error.call)

    async def _ask(
        self, request: Request, leaves: float, *, any_refusal_pauses: bool = False
    ) -> Call:
        request = self._model.limited(request)
        ceiling = Ceiling(*self._model.ceiling(request), leaves)
        answers_before, tries = self.answers, 0
        while True:
            grant = await self._reserve(ceiling)
            try:
                return await self._call(request, grant)
            except JudgeUnavailableError as error:
                if isinstance(error, UnclearRefusalError) and not any_refusal_pauses:
                    raise
                tries += 1
                await self._back_off(error, tries, others_answered=self.answers > answers_before)

    async def close(self) -> None:
        await self._accounts.flushed()

    async def _reserve(self, ceiling: Ceiling) -> Grant:
        while True:
            answer = await self._accounts.submit(ceiling)
            if isinstance(answer, Grant):
                return answer
            assert answer is not None
            if answer.is_kept and not (answer.wait_s and self._unsettled):
                raise BudgetKeptError(answer.reason, "budget")
            if answer.outage == "budget" and self._unsettled:
                # Calls under way usually cost far less than was reserved for them.
                await asyncio.sleep(0.1)
            elif answer.outage is None or _is_brief(answer):
                await asyncio.sleep(min(answer.wait_s, 5))
            else:
                # One case that no day's budget could pay for is no reason to stop the others.
                if answer.outage == "budget" and not self._beyond_any_day(ceiling):
                    await self._ledger.write(self._pause_for_budget, answer.reason)
                raise JudgePausedError(answer.reason, answer.outage, retry_after=answer.wait_s)

    def _pause_for_budget(self, db: Connection, reason: str) -> None:
        # Not until midnight: other workers' reservations may be given back before then.
        if budget.start_pause(db, "budget", reason, _TRY_AGAIN_AFTER, self.account):
            log.warning(f"{self._paused_text}: {reason}.")

    @property
    def _paused_text(self) -> str:
        return "The trial is paused" if self.account.own_pause else self._paused

    def _beyond_any_day(self, ceiling: Ceiling) -> bool:
        return self.limits.daily_usd is not None and (ceiling.usd or 0) > self.limits.daily_usd

    async def _call(self, request: Request, grant: Grant) -> Call:
        # A call that is cancelled may be billed all the same.
        settlement = Settlement(grant, answered=False, billed=True)
        try:
            if grant.delay_s:
                await asyncio.sleep(grant.delay_s)
            call = await self._model.ask(request)
        except JudgeUnavailableError as error:
            used = None if error.maybe_billed else 0
            settlement = Settlement(grant, answered=False, billed=error.maybe_billed, tokens=used)
            raise
        else:
            self.answers += 1
            tokens = call.input_tokens and call.input_tokens + (call.output_tokens or 0)
            # A refused request used none, and a long one would hold back all that follow it.
            if tokens is None and call.problem and call.cost_usd == 0:
                tokens = 0
            settlement = Settlement(grant, True, billed=True, usd=call.cost_usd, tokens=tokens)
            return call
        finally:
            # A settlement that is lost leaves its reservation spent, which errs on the safe side.
            self._accounts.submit(settlement).add_done_callback(lambda done: done.exception())

    async def _back_off(
        self, error: JudgeUnavailableError, tries: int, *, others_answered: bool
    ) -> None:
        """Slow every worker, or raise when it is time to give up for now."""
        backoff_s = min(_FIRST_BACKOFF_S * 2 ** (tries - 1), 20) * random.uniform(1, 1.25)
        wait_s = backoff_s if error.retry_after is None else error.retry_after
        giving_up = tries >= _MOST_TRIES.get(error.outage, 1) or wait_s > _LONGEST_WAIT_IN_PLACE_S
        # While other calls are answered, a 5xx is this case's trouble and no reason to stop them.
        if error.outage == "down" and others_answered and error.retry_after is None:
            if giving_up:
                raise error
            await asyncio.sleep(wait_s)
            return
        if giving_up:
            wait = max(_TRY_AGAIN_AFTER, timedelta(seconds=error.retry_after or 0))
            if await self._ledger.write(
                budget.start_pause, error.outage, str(error), wait, self.account
            ):
                log.warning(f"{self._paused_text}. {error}")
            raise error
        wait = timedelta(seconds=wait_s)
        await self._ledger.write(budget.start_pause, "throttled", str(error), wait, self.account)

    async def _book(self, entries: Sequence[Ceiling | Settlement]) -> list[Grant | Refusal | None]:
        settlements = [entry for entry in entries if isinstance(entry, Settlement)]
        wanted = [entry for entry in entries if isinstance(entry, Ceiling)]

        def book(db: Connection) -> list[Grant | Refusal]:
            if settlements:
                budget.settle(db, self.limits, settlements, self.account)
            return budget.reserve(db, self.limits, wanted, self.account) if wanted else []

        try:
            answers = await self._ledger.write(book)
        finally:
            self._unsettled -= len(settlements)
        self._unsettled += sum(isinstance(answer, Grant) for answer in answers)
        in_order = iter(answers)
        return [next(in_order) if isinstance(entry, Ceiling) else None for entry in entries]


@dataclass(frozen=True, slots=True)
class _Sparing(Generic[Request, Call]):
    model: Metered[Request, Call]
    leaves: float

    async def ask(self, request: Request) -> Call:
        return await self.model.ask(request, self.leaves)


class MeteredModel(Metered[JudgeRequest, JudgeCall]):
    account, _paused = budget.JUDGE, "Judging is paused"

    def _without_the_case(self, request: JudgeRequest) -> JudgeRequest:
        instructions = (message for message in request.messages if message.role == "system")
        schema = replies.record(ready=replies.one_of("yes"))
        ask = Message(role="user", content=f"Say that you are ready. {replies.described(schema)}")
        return JudgeRequest((*instructions, ask), "ready", schema, "probe", request.model)


class MeteredDecisionModel(Metered[DecisionRequest, DecisionCall]):
    account, _paused = budget.DECISION_MODEL, "The decision model is paused"

    def _without_the_case(self, request: DecisionRequest) -> DecisionRequest:
        return replace(request, material="Hello.")


def _is_brief(refusal: Refusal) -> bool:
    return refusal.outage == "throttled" and refusal.wait_s <= _LONGEST_WAIT_IN_PLACE_S
