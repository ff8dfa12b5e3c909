"""Rows of a score history: `timestamp`, `name` and `value`, as ours and Langfuse's exports have."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from shadowscore.integrations.files.row import Row, column_key
from shadowscore.integrations.files.values import (
    AmbiguousError,
    as_json,
    as_list,
    as_name,
    as_number,
    as_text,
    as_time,
    is_blank,
)
from shadowscore.scorer.floors.replay import PastResult
from shadowscore.scorer.people import Reading, person_of
from shadowscore.scorer.result import UNCERTAIN, Status
from shadowscore.scorer.review.answers import passes
from shadowscore.scorer.tally import Segment
from shadowscore.scorer.units import span_unit_id

COLUMNS = ("timestamp", "name", "value")
_LARGEST = 1e100
_UNDECIDED = set(Status) - {Status.NOT_APPLICABLE, Status.SKIPPED}


@dataclass(frozen=True, slots=True)
class PastScore:
    timestamp: datetime
    name: str
    instrument: str
    value: float
    weight: float
    segments: tuple[Segment, ...]
    user_id: str | None = None
    session_id: str | None = None

    @property
    def reading(self) -> Reading:
        person = person_of(self.user_id, self.session_id)
        return Reading(self.timestamp, self.value, self.weight, person, session=self.session_id)


def past_score(
    row: Row, segment_columns: Sequence[str], *, if_blank: float | None = None
) -> PastScore | None:
    """None for a row without a score, which is not a zero. Raises ValueError."""
    timestamp, name = as_time(row.get("timestamp")), as_name(row.get("name"))
    has_value = any(column_key(key) in ("value", "stringvalue") for key in row.data)
    if timestamp is None or not name or not (has_value or row.get("status")):
        lacking = "timestamp" if timestamp is None else "value" if name else "name"
        raise ValueError(f"it has no `{lacking}`")
    if (value := _value(row)) is None and (value := if_blank) is None:
        return None
    if abs(value) > _LARGEST:
        raise ValueError("its value is larger than 1e100, the limit")
    chance = as_number(row.get("probability"))
    return PastScore(
        timestamp,
        name,
        as_text(_cell(row, "instrument")) or "",
        value,
        1 / chance if chance and 1e-9 <= chance <= 1 else 1,
        segments_in(row, segment_columns),
        as_name(_cell(row, "user_id")),
        as_name(_cell(row, "session_id")),
    )


def not_applicable(row: Row) -> tuple[str, str, datetime] | None:
    """The name, instrument and time of a row that says that its score did not apply."""
    timestamp, name = as_time(row.get("timestamp")), as_name(row.get("name"))
    if not (timestamp and name and as_name(row.get("status")) == Status.NOT_APPLICABLE):
        return None
    return name, as_text(_cell(row, "instrument")) or "", timestamp


def is_undecided(row: Row) -> bool:
    """Whether a row without a score says that it should have had one."""
    return as_name(row.get("status")) in _UNDECIDED


def is_on_trial(row: Row) -> bool:
    """Whether `export` marked the row as from an instrument that was never watched."""
    return str(row.get("on_trial")).strip().lower() == "true"


def cost_and_latency(row: Row) -> tuple[float | None, float | None]:
    return as_number(_cell(row, "cost_usd")), as_number(_cell(row, "latency_s"))


def segments_in(row: Row, columns: Sequence[str]) -> tuple[Segment, ...]:
    return tuple((column, one) for column in columns for one in _values(row, column))


def past_result(row: Row, score: PastScore) -> PastResult:
    """What floors need of a row besides its score."""
    said = row.get("passed")
    trace_id = as_name(row.get("trace_id"))
    span_id = as_name(row.get("id")) if row.get("unit") == "span" else None
    return PastResult(
        score.reading,
        passed=None if is_blank(said) else passes(str(said)),
        trace_id=span_unit_id(trace_id, span_id) if trace_id and span_id else trace_id,
        reason=as_text(row.get("reason") or row.get("comment")) or "",
    )


def _value(row: Row) -> float | None:
    cell, kind = row.get("value"), (as_text(row.get("data_type")) or "").upper()
    if kind in ("TEXT", "CORRECTION"):
        return None
    # Langfuse writes 0 as the value of a category that no score config gives a number.
    label = as_text(row.get("string_value")) or cell if kind == "CATEGORICAL" else cell
    if is_blank(label) or str(label).strip().lower() == UNCERTAIN:
        return None
    if isinstance(label, str | bool) and (passed := passes(str(label))) is not None:
        return float(passed)
    try:
        return as_number(cell)
    except AmbiguousError:
        raise
    except ValueError:
        if kind == "CATEGORICAL":
            return None
        raise


def _cell(row: Row, column: str) -> Any:
    """A column, or a key of the `segments` or `metadata` column."""
    bare = column.removeprefix("metadata.")
    nested = [as_json(row.get(name)) for name in ("segments", "metadata")]
    # `name` is the score's here, so a trace's name can only be among the nested keys.
    holders = [Row(0, one) for one in nested if isinstance(one, dict)]
    holders += [] if bare == "name" else [row]
    cells = (one.get(name) for one in holders for name in (bare, f"metadata.{bare}"))
    return next((cell for cell in cells if cell not in (None, "")), None)


def _values(row: Row, column: str) -> list[str]:
    cell = _cell(row, column)
    cells = as_list(cell) or [] if column in ("tag", "tags") or isinstance(cell, list) else [cell]
    return list(dict.fromkeys(text[:200] for one in cells if (text := as_name(one))))
