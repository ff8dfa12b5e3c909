"""Tool arguments and structured answers against a JSON Schema."""

import json
import re
from typing import NoReturn

from pydantic import Field

from shadowscore.scorer.case import Case
from shadowscore.scorer.checks.calls import CallRule, named
from shadowscore.scorer.checks.json_schema import JsonSchema, violation
from shadowscore.scorer.evaluator import Check
from shadowscore.scorer.evidence import decoded
from shadowscore.scorer.result import Result


class ToolArguments(CallRule):
    """Fails when a call's arguments break its tool's schema. Valid values can still be wrong."""

    schemas: dict[str, JsonSchema] = Field(min_length=1)
    """By tool name or glob."""

    def evaluate(self, case: Case) -> Result:
        calls = self._judged(case, self.schemas)
        if not calls:
            return Result.not_applicable("no tool with a schema was called")
        return self._result(
            case,
            {
                at: f"{call.name} was called with bad arguments at {problem}"
                for at, call in calls.items()
                for glob, schema in self.schemas.items()
                if named(call.name, [glob])
                and (problem := violation(schema, decoded(call.arguments)))
            },
        )


class OutputSchema(Check):
    """Fails when the answer is not JSON that fits the schema. `format` is not tested."""

    # Pydantic keeps the name `schema` for itself.
    json_schema: JsonSchema = Field(alias="schema")
    allow_fence: bool = False
    """Accept JSON inside a Markdown code fence."""

    def evaluate(self, case: Case) -> Result:
        if case.answer is None:
            return Result.missing(case, "answer")
        text = case.answer.strip()
        if self.allow_fence and (fenced := re.fullmatch(r"(?s)```\w*+(.*)```", text)):
            text = fenced[1]
        try:
            value = json.loads(text, parse_constant=_refuse)
        except ValueError as error:
            return Result.failed(f"the answer is not JSON: {error}")
        problem = violation(self.json_schema, value)
        return (
            Result.failed(f"the answer breaks the schema at {problem}") if problem else Result.ok()
        )


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not a JSON value")
