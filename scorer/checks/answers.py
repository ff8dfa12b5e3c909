"""Whether there is a whole answer, what it must and must not say, and what it cost."""

from typing import ClassVar, Self

from pydantic import Field, model_validator

from shadowscore.scorer import user_patterns
from shadowscore.scorer.case import Case
from shadowscore.scorer.checks.failures import is_closed_stream, is_control_flow
from shadowscore.scorer.checks.reasons import listed, located, shortened
from shadowscore.scorer.evaluator import Check
from shadowscore.scorer.result import Result
from shadowscore.scorer.settings import PositiveDuration
from shadowscore.scorer.user_patterns import UserPattern

_TOKEN_LIMIT = {"length", "max_tokens", "max_output_tokens", "model_context_window_exceeded"}
_FILTERED = {"content_filter", "content_filtered", "safety", "recitation", "guardrail_intervened"}
_FINISHED = {"stop", "end_turn", "stop_sequence", "completed"}


class Answered(Check):
    """Fails when the application raised an error, or its answer is empty or was cut off.

    Knows of a cut from the finish reason alone, and of an error from the trace's status alone.
    """

    revision: ClassVar[int] = 2

    def evaluate(self, case: Case) -> Result:
        finish = (case.finish_reason or "").casefold().replace("-", "_")
        closed_late = is_closed_stream(case.error or "") and _is_whole(case.answer or "", finish)
        if case.error and not is_control_flow(case.error) and not closed_late:
            return Result.failed(f"the application failed: {shortened(case.error)}")
        if finish in _TOKEN_LIMIT:
            return Result.failed("the answer was cut off at the token limit")
        if finish in _FILTERED:
            return Result.failed("the answer was cut off by a content filter")
        if finish == "error":
            return Result.failed("the model call ended in an error")
        if case.answer_media or (case.answer and case.answer.strip()):
            return Result.ok()
        if case.error:
            return Result.not_applicable("the turn paused for a person, or passed to another agent")
        if case.ends_in_a_tool_call:
            return Result.not_applicable("the turn ended in a tool call")
        if case.answer is None or case.outcome not in (None, "answer"):
            return Result.missing(case, "answer")
        return Result.failed("the answer is empty")


def _is_whole(answer: str, finish: str) -> bool:
    ending = answer.rstrip().rstrip("\"'”’)*_")[-1:]
    return bool(ending) and (finish in _FINISHED or ending in ".!?。！？।؟}]")


class Patterns(Check):
    """Fails when the answer lacks a required pattern or holds a forbidden one."""

    required: tuple[UserPattern, ...] = ()
    forbidden: tuple[UserPattern, ...] = ()

    @model_validator(mode="after")
    def _has_a_pattern(self) -> Self:
        if not self.required and not self.forbidden:
            raise ValueError("give `required` or `forbidden` patterns")
        return self

    def evaluate(self, case: Case) -> Result:
        if case.answer is None:
            return Result.missing(case, "answer")
        problems = [
            f"the answer lacks the required pattern `{pattern}`"
            for pattern in self.required
            if not user_patterns.matches(pattern, case.answer)
        ]
        spans = []
        for pattern in self.forbidden:
            if user_patterns.matches(pattern, case.answer):
                problems.append(f"the answer matches the forbidden pattern `{pattern}`")
                spans += user_patterns.spans(pattern, case.answer)
        if problems:
            return Result.failed(listed(problems, "; "), **located(case.answer, spans))
        return Result.ok()


class Latency(Check):
    """Fails when the whole trace took longer than the limit."""

    limit: PositiveDuration

    def evaluate(self, case: Case) -> Result:
        if case.latency_s is None:
            return Result.missing(case, "latency_s")
        limit = self.limit.total_seconds()
        if case.latency_s > limit:
            return Result.failed(f"took {case.latency_s:g} s; the limit is {limit:g} s")
        return Result.ok()


class Cost(Check):
    """Fails when the trace cost more than the limit. An unknown cost is never taken as free."""

    sees_whole_sessions: ClassVar[bool] = True

    limit_usd: float = Field(gt=0)

    def evaluate(self, case: Case) -> Result:
        if case.cost_usd is None:
            return Result.missing(case, "cost_usd")
        if case.cost_usd > self.limit_usd:
            return Result.failed(f"cost ${case.cost_usd:g}; the limit is ${self.limit_usd:g}")
        return Result.ok()
