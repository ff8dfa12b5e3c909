"""How our scores relate to feedback, on the traces, sessions and spans that have both."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, Select, Subquery, case, func, select, union_all

from shadowscore.ledger.feedback import series
from shadowscore.ledger.queue.traces import TraceRecord
from shadowscore.ledger.schema.feedback import feedback
from shadowscore.ledger.schema.pipeline import results, traces, unit_traces
from shadowscore.ledger.scores import instruments
from shadowscore.ledger.scores.instruments import Series
from shadowscore.scorer.feedback import FeedbackSeries
from shadowscore.scorer.verdict import UNFLAGGED_BY_UNIT

_rows = feedback.c


@dataclass(slots=True)
class Group:
    """Our results on what was disliked, or on the rest."""

    failed: int = 0
    passed: int = 0
    count: int = 0
    """Those with a value, whether or not it passes or fails."""
    total: float = 0

    @property
    def decided(self) -> int:
        return self.failed + self.passed

    @property
    def mean(self) -> float | None:
        return self.total / self.count if self.count else None


@dataclass(frozen=True, slots=True)
class Crosstab:
    series: Series
    disliked: Group = field(default_factory=Group)
    rest: Group = field(default_factory=Group)


@dataclass(frozen=True, slots=True)
class Comparison:
    feedback: FeedbackSeries
    rated: int
    """Traces and sessions with a score that is known to be a dislike or not."""
    disliked: int
    crosstabs: list[Crosstab]
    missed: list[TraceRecord]
    """The latest of the disliked ones that we passed."""
    missed_count: int


def compare(db: Connection, start: datetime, end: datetime, *, limit: int) -> list[Comparison]:
    """For the feedback given in the range. Counts are not weighted: feedback is no sample."""
    ours = {
        (one.name, one.instrument): one
        for one in instruments.all_series(db)
        if one.current and one.name not in UNFLAGGED_BY_UNIT.values()
    }
    found = []
    for name, meaning in series.watched(db).items():
        scores = _given(name, start, end)
        whole = func.count(scores.c.whole_id.distinct())
        rated, disliked = db.execute(select(whole, whole.filter(scores.c.disliked))).one()
        opinions = _opinions(scores)
        missed = select(traces).join(opinions, opinions.c.key == traces.c.key)
        missed = missed.where(opinions.c.disliked == 1, traces.c.passed, traces.c.unit != "span")
        count = db.scalar(select(func.count()).select_from(missed.subquery())) or 0
        latest = missed.order_by(traces.c.timestamp.desc(), traces.c.key).limit(limit)
        records = [TraceRecord.of(row) for row in db.execute(latest)]
        crosstabs = _crosstabs(db, opinions, ours)
        found.append(Comparison(meaning, rated, disliked, crosstabs, records, count))
    return found


def keys_rated(name: str, start: datetime, end: datetime, *, disliked: bool) -> Select[Any]:
    """The traces, sessions and spans in one row of the tables."""
    opinions = _opinions(_given(name, start, end))
    return select(opinions.c.key).where(opinions.c.disliked == int(disliked))


def _given(name: str, start: datetime, end: datetime) -> Subquery:
    given = select(feedback).where(_rows.name == name, _rows.disliked.is_not(None))
    return given.where(_rows.timestamp >= start, _rows.timestamp < end).subquery()


def _opinions(scores: Subquery) -> Subquery:
    """By row of `traces`: 1 if any score on it, on one of its spans or on a turn is a dislike."""
    own = select(traces.c.key, scores.c.disliked).select_from(scores)
    on_spans = own.where(scores.c.span_id.is_not(None))
    turns = select(unit_traces.c.unit_key, scores.c.disliked).select_from(scores)
    turns = turns.join(unit_traces, unit_traces.c.trace_id == scores.c.trace_id)
    sessions = turns.join(traces, traces.c.key == unit_traces.c.unit_key)
    every = union_all(
        own.join(traces, traces.c.trace_id == scores.c.whole_id),
        on_spans.join(traces, traces.c.trace_id == scores.c.unit_id),
        sessions.where(traces.c.unit == "session"),
    ).subquery()
    worst = func.max(case((every.c.disliked, 1), else_=0)).label("disliked")
    return select(every.c.key, worst).group_by(every.c.key).subquery()


def _crosstabs(
    db: Connection, opinions: Subquery, ours: dict[tuple[str, str], Series]
) -> list[Crosstab]:
    cell = (results.c.name, results.c.instrument, opinions.c.disliked)
    query = select(
        *cell,
        func.count().filter(~results.c.passed),
        func.count().filter(results.c.passed),
        func.count(),
        func.sum(results.c.value),
    )
    query = query.join(opinions, opinions.c.key == results.c.trace_key).group_by(*cell)
    groups: dict[tuple[str, str], dict[str, Group]] = {}
    for name, instrument, disliked, *sums in db.execute(query.where(results.c.value.is_not(None))):
        groups.setdefault((name, instrument), {})["disliked" if disliked else "rest"] = Group(*sums)
    crosstabs = [Crosstab(ours[key], **groups[key]) for key in groups.keys() & ours.keys()]
    return sorted(crosstabs, key=lambda one: (one.series.role != "trace", one.series.name))
