"""Which tools the agent called, in what order, and how the calls went."""

from collections import defaultdict
from typing import ClassVar, Literal

from pydantic import Field

from shadowscore.scorer.case import Case, ToolCall
from shadowscore.scorer.checks.calls import (
    CallRule,
    calls_to,
    error_of,
    judged_calls,
    named,
    of_this_turn,
    succeeded,
)
from shadowscore.scorer.checks.reasons import listed, shortened
from shadowscore.scorer.checks.retries import Retries
from shadowscore.scorer.evaluator import Check
from shadowscore.scorer.evidence import as_text, decoded
from shadowscore.scorer.result import Result

_MOST_RETRIES = 50


class ToolAllowlist(CallRule):
    """Fails when the agent called a tool that it was not allowed to call.

    Sees names only: arguments, order and side effects need other checks.
    """

    allowed: frozenset[str] | None = None
    """Names or globs. A case's own list wins."""

    def evaluate(self, case: Case) -> Result:
        allowed = self.allowed if case.allowed is None else case.allowed
        if allowed is None:
            return Result.not_applicable("no allowlist is set")
        calls = self._judged(case).items()
        forbidden = {at: call.name for at, call in calls if not named(call.name, allowed)}
        reason = f"called {listed(forbidden.values())}, which is not allowed"
        return self._result(case, dict.fromkeys(forbidden, reason))


class ToolOrder(CallRule):
    """Fails when a tool was called before every tool listed ahead of it had succeeded.

    Stopping early passes, and the calls need not be about the same thing.
    """

    revision: ClassVar[int] = 2

    order: tuple[str, ...] = Field(min_length=2)

    def evaluate(self, case: Case) -> Result:
        if not (judged := self._judged(case, self.order[1:])):
            return Result.not_applicable(f"{listed(self.order[1:], ' or ')} was not called")
        done: set[str] = set()
        problems: dict[int, str] = {}
        for at, call in calls_to(case, self.order).items():
            step = next(step for step in self.order if named(call.name, [step]))
            ahead = self.order[: self.order.index(step)]
            if at in judged and (waiting := [one for one in ahead if one not in done]):
                problems[at] = f"called {call.name} before {listed(waiting)} had succeeded"
            if succeeded(call):
                done.add(step)
        return self._result(case, problems)


class ToolErrors(Check):
    """Fails when a call of this turn ended in an error that the agent did not recover from.

    Does not read the answer, so an honest report of the error fails too.
    """

    revision: ClassVar[int] = 2
    sees_whole_sessions: ClassVar[bool] = True

    recovery: Literal["same_tool", "any_tool", "none"] = "same_tool"
    """Whose later success makes up for an error. `same_tool` must be about the same thing."""
    ignore: frozenset[str] = frozenset()

    def evaluate(self, case: Case) -> Result:
        calls = [
            item for item in of_this_turn(case).items() if not named(item[1].name, self.ignore)
        ]
        if not calls:
            return Result.not_applicable(f"no tool was called in this {_stretch(case)}")
        worked: dict[str, list[ToolCall]] = {}
        problems, recovered, retries = {}, 0, Retries(case)
        for at, call in reversed(calls):
            if succeeded(call):
                worked.setdefault(call.name, []).append(call)
            elif (error := error_of(call)) is None:
                continue
            elif self._recovered(call, error, worked, retries):
                recovered += 1
            else:
                problems[at] = f"{call.name} failed: {shortened(error)}"
        if recovered and not problems:
            return Result.ok(f"recovered from {recovered} of {len(calls)} calls that failed")
        return judged_calls(dict(sorted(problems.items())))

    def _recovered(
        self, call: ToolCall, error: str, later: dict[str, list[ToolCall]], retries: Retries
    ) -> bool:
        """`later` holds each tool's later successes, the nearest last."""
        if self.recovery != "same_tool":
            return self.recovery == "any_tool" and bool(later)
        others = later.get(call.name, [])
        return any(other.arguments == call.arguments for other in others) or any(
            retries.is_retry(call, error, other) for other in others[-_MOST_RETRIES:]
        )


class ToolLoops(Check):
    """Fails when the agent kept making one call and getting nowhere, or made too many calls.

    A poll whose result changes in the end is no loop. Reworded arguments are different calls.
    """

    revision: ClassVar[int] = 2
    sees_whole_sessions: ClassVar[bool] = True

    max_repeats: int = Field(3, ge=1)
    """How often a call may be made, in one user turn, with the same arguments and result."""
    max_calls: int | None = Field(None, ge=0)
    ignore: frozenset[str] = frozenset()

    def evaluate(self, case: Case) -> Result:
        calls = [
            item for item in of_this_turn(case).items() if not named(item[1].name, self.ignore)
        ]
        if not calls:
            return Result.not_applicable(f"no tool was called in this {_stretch(case)}")
        if self.max_calls is not None and len(calls) > self.max_calls:
            reason = f"made {len(calls)} tool calls; the limit is {self.max_calls}"
            return Result.failed(reason, calls=[at for at, _ in calls[self.max_calls :]])
        repeats = defaultdict(list)
        for at, call in calls:
            # Calls that were recorded by name alone may all have been different.
            if call.arguments or call.result is not None or call.error:
                repeats[call.name, as_text(decoded(call.arguments)), call.user_turn].append(at)
        if not repeats:
            return Result.not_applicable("the calls were recorded without arguments or results")
        problems: dict[int, str] = {}
        for (name, _, _), positions in repeats.items():
            last = case.tool_calls[positions[-1]]
            stuck = [at for at in positions if _same_result(case.tool_calls[at], last)]
            if len(stuck) > self.max_repeats:
                reason = f"called {name} {len(stuck)} times with the same arguments and result"
                problems |= dict.fromkeys(stuck, reason)
        return judged_calls(problems)


def _same_result(call: ToolCall, other: ToolCall) -> bool:
    return (call.result, call.error) == (other.result, other.error)


def _stretch(case: Case) -> str:
    return "session" if case.unit == "session" else "turn"
