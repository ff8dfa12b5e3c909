"""What the tool checks share: naming tools, and reading a call's result."""

import re
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from typing import ClassVar

from shadowscore.scorer.case import Case, ToolCall
from shadowscore.scorer.checks.failures import failure_in, is_control_flow
from shadowscore.scorer.checks.reasons import listed
from shadowscore.scorer.evaluator import Check
from shadowscore.scorer.evidence import hands_off
from shadowscore.scorer.result import Result

_FAULT = r"(?i)error|exception|fail|time|invalid|unknown|unavailable|refused|denied|\bnot?\b|n't"


def named(name: str, globs: Iterable[str]) -> bool:
    return any(name == glob or fnmatchcase(name, glob) for glob in globs)


def calls_to(case: Case, globs: Iterable[str]) -> dict[int, ToolCall]:
    """By position."""
    return {at: call for at, call in enumerate(case.tool_calls) if named(call.name, globs)}


def of_this_turn(case: Case) -> dict[int, ToolCall]:
    """By position. A case that holds a whole conversation has earlier turns' calls too."""
    if case.unit == "session":
        return dict(enumerate(case.tool_calls))
    earlier = {one.content for one in case.history if one.role == "user"} - {case.question}
    return {
        at: call
        for at, call in enumerate(case.tool_calls)
        if not call.earlier_turn and call.user_turn not in earlier
    }


def error_of(call: ToolCall) -> str | None:
    """None for a call that was only interrupted, as for one that succeeded."""
    reported = _reported(call)
    return None if reported is None or _is_signal(call, reported) else reported


def was_interrupted(call: ToolCall) -> bool:
    """It stopped to wait for a person, was refused by one, or passed control to another agent."""
    reported = _reported(call)
    return reported is not None and _is_signal(call, reported)


def succeeded(call: ToolCall) -> bool:
    return _reported(call) is None or (hands_off(call.name) and was_interrupted(call))


def _reported(call: ToolCall) -> str | None:
    return call.error or failure_in(call.result, call.name)


def _is_signal(call: ToolCall, error: str) -> bool:
    # A handoff can really fail, as when its agent does not exist.
    return is_control_flow(error) or (hands_off(call.name) and not re.search(_FAULT, error))


def judged_calls(problems: Mapping[int, str]) -> Result:
    """Fails if any call, given by its position, has a problem."""
    if problems:
        return Result.failed(listed(problems.values(), "; "), calls=sorted(problems))
    return Result.ok()


class CallRule(Check):
    """A rule that no call may break, in whichever turn of a row's conversation it was made."""

    sees_whole_sessions: ClassVar[bool] = True

    earlier_turns: bool = True
    """A row cannot tell whether its earlier turns have rows of their own. If so, turn this off."""

    def _judged(self, case: Case, globs: Iterable[str] = ("*",)) -> dict[int, ToolCall]:
        calls = calls_to(case, globs)
        if self.earlier_turns:
            return calls
        return {at: call for at, call in of_this_turn(case).items() if at in calls}

    def _result(self, case: Case, problems: Mapping[int, str]) -> Result:
        found = judged_calls(problems)
        if not problems or problems.keys() & of_this_turn(case).keys():
            return found
        advice = " (if that turn has its own row, set earlier_turns = false)"
        reason = f"{found.reason}, in an earlier turn{advice if case.session_id else ''}"
        return found.model_copy(update={"reason": reason})
