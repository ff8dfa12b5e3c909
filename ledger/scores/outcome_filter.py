"""Which of a score's results a figure counts: the cases of `Tally.of`, as conditions."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from sqlalchemy import ColumnElement, func, true

from shadowscore.ledger.scores.rollups import value_bin
from shadowscore.scorer.result import UNCERTAIN, Result, Status
from shadowscore.scorer.tally import LARGEST_VALUE, Tally
from shadowscore.scorer.verdict import PASSED_BY_UNIT

Outcome = Literal[
    "any",
    "scored",
    "failed",
    "passed",
    "unscored",
    "uncertain",
    "not_applicable",
    "missing_input",
    "too_large",
    "invalid",
    "error",
    "skipped",
]


class ResultColumns(NamedTuple):
    status: ColumnElement[Any]
    value: ColumnElement[Any]
    label: ColumnElement[Any]
    passed: ColumnElement[Any]


@dataclass(frozen=True, slots=True)
class OutcomeFilter:
    outcome: Outcome = "any"
    value: float | None = None
    """A bin of the score's distribution."""
    category: str = ""

    def holds(self, result: Result) -> bool:
        """For the results that are only counted, and so have no row to query."""
        tally = Tally.of(result)
        is_met = {
            "any": True,
            "scored": tally.count or (tally.uncertain and result.name in PASSED_BY_UNIT.values()),
            "passed": tally.count and result.passed,
            "unscored": tally.undecided,
        }.get(self.outcome, getattr(tally, self.outcome, None))
        in_bin = self.value is None or (result.value is not None and self.in_bin(result.value))
        return bool(is_met) and in_bin and self.category in ("", result.label)

    def in_bin(self, value: float) -> bool:
        return float(value_bin(value)) == self.value

    def conditions(self, name: str, columns: ResultColumns) -> Iterator[ColumnElement[bool]]:
        """All but the bin, since the databases do not round as Python does."""
        status, value, label, passed = columns
        has_value, is_huge = func.abs(value) <= LARGEST_VALUE, func.abs(value) > LARGEST_VALUE
        has_only_label = value.is_(None) & (status == Status.SCORED)
        is_uncertain = has_only_label & (func.coalesce(label, UNCERTAIN) == UNCERTAIN)
        # A chart of verdicts counts the undecided ones too.
        is_class = has_only_label & (true() if name in PASSED_BY_UNIT.values() else ~is_uncertain)
        is_error = is_huge | (status == Status.ERROR)
        is_unread = status.in_([Status.MISSING_INPUT, Status.TOO_LARGE, Status.INVALID])
        yield {
            "any": true(),
            "scored": has_value | is_class,
            "failed": has_value & ~passed,
            "passed": has_value & passed,
            "unscored": is_uncertain | is_error | is_unread,
            "uncertain": is_uncertain,
            "error": is_error,
        }.get(self.outcome, status == self.outcome)
        if self.category:
            yield label == self.category
