"""JMESPath assertions on what a tool returned, and on the state that the trace left."""

from typing import ClassVar

from shadowscore.scorer.case import Case
from shadowscore.scorer.checks.calls import CallRule
from shadowscore.scorer.evaluator import Check
from shadowscore.scorer.expressions import Expression, call_data, case_data, holds
from shadowscore.scorer.result import Result


class ToolResult(CallRule):
    """Fails when `expect` is false for a call of the tool. Believes what the tool returned."""

    revision: ClassVar[int] = 2

    tool: str
    expect: Expression
    """Over `name`, `arguments`, `result`, `error` and the case's `metadata`."""

    def evaluate(self, case: Case) -> Result:
        calls = self._judged(case, [self.tool])
        if not calls:
            return Result.not_applicable(f"{self.tool} was not called")
        return self._result(
            case,
            {
                at: f"`{self.expect}` is false for {call.name}"
                for at, call in calls.items()
                if not holds(self.expect, {**call_data(call), "metadata": case.metadata}, "expect")
            },
        )


class State(Check):
    """Fails when `expect` is false for the case. Sees only the state that the trace recorded."""

    revision: ClassVar[int] = 2
    sees_whole_sessions: ClassVar[bool] = True

    expect: Expression
    when: Expression | None = None
    """Which cases the assertion is about."""

    def evaluate(self, case: Case) -> Result:
        data = case_data(case)
        if self.when and not holds(self.when, data, "when"):
            return Result.not_applicable(f"`{self.when}` is false")
        is_true = holds(self.expect, data, "expect")
        return Result.ok() if is_true else Result.failed(f"`{self.expect}` is false")
