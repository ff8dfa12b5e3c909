"""Reading the imported scores."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from datetime import datetime
from enum import StrEnum
from typing import Any, Self

from sqlalchemy import (
    BigInteger,
    Boolean,
    ColumnElement,
    Connection,
    Double,
    Row,
    Text,
    case,
    cast,
    func,
    null,
    select,
)

from shadowscore.ledger.feedback import series
from shadowscore.ledger.schema.feedback import feedback
from shadowscore.ledger.scores.outcome_filter import ResultColumns
from shadowscore.scorer.feedback import FEEDBACK_PREFIX, FeedbackScore, FeedbackSeries
from shadowscore.scorer.result import Result, Status
from shadowscore.scorer.units import session_unit_id

_rows = feedback.c
_FIELDS = [field.name for field in fields(FeedbackScore)]


class ScoreState(StrEnum):
    FOLLOWED = "followed"
    EXPIRED = "expired"
    """The source lost it with its trace, as by retention. Nobody took it back, so it counts."""
    ERASED = "erased"
    """Its category was removed here, and must not be imported again."""


@dataclass(frozen=True, slots=True)
class ImportedScore:
    score: FeedbackScore
    timestamp: datetime
    disliked: bool | None
    state: ScoreState
    result: Result
    """As its series counts it."""

    @classmethod
    def of(cls, row: Row[Any], meaning: FeedbackSeries) -> Self:
        score = score_of(row)
        result = meaning.result(score, row.disliked)
        return cls(score, row.timestamp, row.disliked, ScoreState(row.state), result)

    @property
    def whole_id(self) -> str:
        """The ledger's id of its trace or session."""
        return self.score.trace_id or self.score.unit_id

    @property
    def text(self) -> str:
        if self.result.status is not Status.SCORED:
            return f"not counted: {self.result.reason}"
        said = self.score.label or f"{self.score.value:g}"
        return f"{said}, disliked" if self.disliked else said


def score_of(row: Row[Any]) -> FeedbackScore:
    stored: dict[str, Any] = {name: getattr(row, name) for name in _FIELDS}
    stored["status"] = Status(row.status)
    return FeedbackScore(**stored)


def _between(start: datetime, end: datetime) -> ColumnElement[bool]:
    return (_rows.timestamp >= start) & (_rows.timestamp < end)


def _of_series(name: str) -> ColumnElement[bool]:
    return _rows.name == name.removeprefix(FEEDBACK_PREFIX)


def stream(db: Connection, start: datetime, end: datetime) -> Iterator[ImportedScore]:
    meanings = series.stored(db)
    query = select(feedback).where(_between(start, end)).order_by(_rows.timestamp, _rows.id)
    for row in db.execute(query.execution_options(yield_per=1000)):
        yield ImportedScore.of(row, meanings[row.name])


def on(db: Connection, whole_id: str) -> list[ImportedScore]:
    """Those on a trace and its spans, or on a session."""
    meanings = series.stored(db)
    query = select(feedback).where(_rows.whole_id.in_([whole_id, session_unit_id(whole_id)]))
    rows = db.execute(query.order_by(_rows.name, _rows.timestamp, _rows.id))
    return [ImportedScore.of(row, meanings[row.name]) for row in rows]


def worst(
    db: Connection, name: str, start: datetime, end: datetime, *, limit: int
) -> list[ImportedScore]:
    """Of the series `name`."""
    meaning = next((one for one in series.stored(db).values() if one.name == name), None)
    if meaning is None:
        return []
    query = select(feedback).where(_of_series(name), _between(start, end))
    rows = db.execute(query.order_by(*worst_first(meaning)).limit(limit))
    return [ImportedScore.of(row, meaning) for row in rows]


def worst_first(meaning: FeedbackSeries) -> list[ColumnElement[Any]]:
    """The disliked first, then by value, then the latest."""
    by_value = _rows.value.desc() if meaning.rule.lower_is_better else _rows.value.asc()
    disliked_first = _rows.disliked.desc().nulls_last()
    return [disliked_first, by_value.nulls_last(), _rows.timestamp.desc(), _rows.id]


def as_results(meaning: FeedbackSeries) -> ResultColumns:
    """What `FeedbackSeries.result` makes of each row."""
    if meaning.kind == "classes":
        # A number among categories is a class of its own, under its shortest spelling.
        whole = cast(cast(_rows.value, BigInteger), Text)
        is_whole = (_rows.value == func.floor(_rows.value)) & (func.abs(_rows.value) < 1e6)
        number = case((is_whole, whole), else_=cast(_rows.value, Text))
        label = func.coalesce(_rows.label, case((_rows.value.is_not(None), number)))
        return ResultColumns(_rows.status, cast(null(), Double), label, cast(null(), Boolean))
    value: ColumnElement[Any] = case((_rows.disliked, 0.0), (~_rows.disliked, 1.0))
    if meaning.kind == "numeric":
        value = -_rows.value if meaning.scale.negated else _rows.value
    is_unreadable = (_rows.status == Status.SCORED) & value.is_(None)
    status = case((is_unreadable, Status.INVALID.value), else_=_rows.status)
    return ResultColumns(status, value, _rows.label, ~_rows.disliked)


def disliked(db: Connection, name: str, since: datetime) -> list[ImportedScore]:
    """Of the series `name`."""
    meaning = next((one for one in series.stored(db).values() if one.name == name), None)
    query = select(feedback).where(_of_series(name), _rows.timestamp >= since, _rows.disliked)
    return [ImportedScore.of(row, meaning) for row in db.execute(query)] if meaning else []


def categories(db: Connection, name: str, start: datetime, end: datetime) -> dict[str, int]:
    """How often each category of the series was given, the commonest first."""
    query = select(_rows.label, func.count()).where(_of_series(name), _between(start, end))
    query = query.where(_rows.label.is_not(None)).group_by(_rows.label)
    return {row[0]: row[1] for row in db.execute(query.order_by(func.count().desc(), _rows.label))}


def has_live(db: Connection, name: str, start: datetime, end: datetime) -> bool:
    """Whether the series got a score in the range that no backfill brought."""
    query = select(_rows.id).where(_of_series(name), _between(start, end), _rows.live)
    return name.startswith(FEEDBACK_PREFIX) and db.scalar(query.limit(1)) is not None


def _followed(source: str, start: datetime, end: datetime) -> ColumnElement[bool]:
    listed = (_rows.listed_at >= start) & (_rows.listed_at < end)
    return (_rows.source == source) & listed & (_rows.state != ScoreState.EXPIRED)


def listed_between(
    db: Connection, source: str, start: datetime, end: datetime
) -> list[FeedbackScore]:
    """Those that a listing of the range should bring, unless they have been deleted."""
    query = select(feedback).where(_followed(source, start, end))
    return [score_of(row) for row in db.execute(query.where(_rows.name.in_(series.watched(db))))]


def reach(db: Connection, source: str, start: datetime, end: datetime, most: int) -> datetime:
    """How far back from `end` a listing can go, and bring about `most` of the known scores."""
    query = select(_rows.listed_at).where(_followed(source, start, end))
    query = query.where(_rows.name.in_(series.watched(db))).order_by(_rows.listed_at.desc())
    found: datetime | None = db.scalar(query.offset(most).limit(1))
    return found or start
