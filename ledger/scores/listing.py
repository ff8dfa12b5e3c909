"""One page of the traces behind a figure, with their count and the count of those not kept."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Select, and_, false, func, or_, select, true

from shadowscore.ledger.feedback import scores as feedback_scores
from shadowscore.ledger.feedback import series as feedback_series
from shadowscore.ledger.feedback.scores import ImportedScore
from shadowscore.ledger.queue import traces
from shadowscore.ledger.queue.traces import TraceRecord, TraceState
from shadowscore.ledger.schema import pipeline as tables
from shadowscore.ledger.schema.feedback import feedback
from shadowscore.ledger.scores import counts, results
from shadowscore.ledger.scores.outcome_filter import Outcome, OutcomeFilter, ResultColumns
from shadowscore.ledger.scores.selection import Selection
from shadowscore.scorer.result import Result
from shadowscore.scorer.units import Unit

_traces, _results = tables.traces.c, tables.results.c

InstrumentSpans = Mapping[str, Sequence[tuple[datetime, datetime]] | None]
"""By instrument, the stretches of time in which its results count. None is always."""


class Paging(NamedTuple):
    limit: int
    offset: int = 0

    def of(self, query: Select[Any]) -> Select[Any]:
        return query.limit(self.limit).offset(self.offset)


class ListedRow(NamedTuple):
    trace: TraceRecord | None
    """None for feedback on something that was never sampled."""
    result: Result | None = None
    feedback: ImportedScore | None = None


@dataclass(frozen=True, slots=True)
class Listing:
    rows: list[ListedRow]
    listed: int
    """On all pages."""
    only_counted: int = 0
    pruned: int = 0
    rated: int = 0
    """For feedback, the traces and sessions that the scores are on."""

    @property
    def total(self) -> int:
        return self.listed + self.only_counted + self.pruned


def of_traces(
    db: Connection, chosen: Selection, units: Sequence[Unit], outcome: Outcome, paging: Paging
) -> Listing:
    """The latest first. `outcome` is that of their verdicts."""
    verdicts: dict[Outcome, ColumnElement[bool]] = {
        "failed": ~_traces.passed,
        "passed": _traces.passed,
        "unscored": _traces.passed.is_(None) & _traces.finished_at.is_not(None),
    }
    where = [*chosen.during(_traces.timestamp), *chosen.conditions()]
    where += [_traces.unit.in_(units), verdicts.get(outcome, true())]
    is_counted = _traces.state == TraceState.COUNTED
    total, counted = db.execute(
        select(func.count(), func.count().filter(is_counted)).where(*where)
    ).one()
    query = select(tables.traces).where(*where, ~is_counted)
    found = db.execute(paging.of(query.order_by(_traces.timestamp.desc(), _traces.key)))
    return Listing([ListedRow(TraceRecord.of(row)) for row in found], total - counted, counted)


def of_score(
    db: Connection,
    chosen: Selection,
    name: str,
    instruments: InstrumentSpans,
    wanted: OutcomeFilter,
    paging: Paging,
) -> Listing:
    """The lowest value first, then the latest. Results without a value come last."""
    columns = ResultColumns(_results.status, _results.value, _results.label, _results.passed)
    in_series = (
        (_results.instrument == one) & _within(_results.timestamp, spans)
        for one, spans in instruments.items()
    )
    query = select(tables.results).where(_results.name == name, or_(false(), *in_series))
    query = query.where(*chosen.during(_results.timestamp))
    if of_trace := list(chosen.conditions()):
        query = query.join(tables.traces, _traces.key == _results.trace_key).where(*of_trace)
    query = _narrowed(db, query, name, columns, wanted)
    order = (_results.value.nulls_last(), _results.timestamp.desc(), _results.trace_key)
    found = db.execute(paging.of(query.order_by(*order))).all()
    records = traces.by_keys(db, [row.trace_key for row in found])
    rows = [ListedRow(records[row.trace_key], results.from_row(row)) for row in found]
    listed = db.execute(query.with_only_columns(func.count(_results.trace_key))).scalar_one()
    # The tables that set our scores against feedback count only the stored results.
    if chosen.feedback:
        return Listing(rows, listed)
    return Listing(rows, listed, *_not_stored(db, chosen, name, instruments, wanted))


def of_feedback(
    db: Connection, chosen: Selection, name: str, wanted: OutcomeFilter, paging: Paging
) -> Listing:
    """The disliked first, then by value, then the latest."""
    meaning = next((one for one in feedback_series.stored(db).values() if one.name == name), None)
    if meaning is None:
        return Listing([], 0)
    scores = feedback.c
    query = select(feedback).where(scores.name == meaning.score, *chosen.during(scores.timestamp))
    if of_trace := list(chosen.conditions()):
        query = query.where(scores.whole_id.in_(select(_traces.trace_id).where(*of_trace)))
    query = _narrowed(db, query, name, feedback_scores.as_results(meaning), wanted)
    ordered = query.order_by(*feedback_scores.worst_first(meaning))
    found = [ImportedScore.of(row, meaning) for row in db.execute(paging.of(ordered))]
    on = traces.where(db, _traces.trace_id.in_([one.whole_id for one in found]))
    records = {one.trace_id: one for one in on}
    sizes = query.with_only_columns(func.count(scores.id), func.count(scores.whole_id.distinct()))
    listed, rated = db.execute(sizes).one()
    rows = [ListedRow(records.get(one.whole_id), feedback=one) for one in found]
    return Listing(rows, listed, rated=rated)


def _within(
    time: ColumnElement[Any], spans: Sequence[tuple[datetime, datetime]] | None
) -> ColumnElement[bool]:
    return true() if spans is None else or_(*(and_(time >= a, time < b) for a, b in spans))


def _narrowed(
    db: Connection, query: Select[Any], name: str, columns: ResultColumns, wanted: OutcomeFilter
) -> Select[Any]:
    query = query.where(*wanted.conditions(name, columns))
    if wanted.value is None:
        return query
    values = query.with_only_columns(columns.value, maintain_column_froms=True).distinct()
    found = db.scalars(values.where(columns.value.is_not(None)))
    in_bin = [one for one in found if wanted.in_bin(one)]
    return query.where(columns.value.between(min(in_bin), max(in_bin)) if in_bin else false())


def _not_stored(
    db: Connection,
    chosen: Selection,
    name: str,
    instruments: InstrumentSpans,
    wanted: OutcomeFilter,
) -> tuple[int, int]:
    """How many results were only counted from the start, and how many were pruned later."""
    found: Counter[bool] = Counter()
    for instrument, spans in instruments.items():
        query = select(_traces.counts, func.count(), func.count(_traces.finished_at))
        query = query.where(counts.hold((name, instrument)), _within(_traces.timestamp, spans))
        query = query.where(*chosen.during(_traces.timestamp), *chosen.conditions())
        for packed, number, pruned in db.execute(query.group_by(_traces.counts)):
            for result, _ in counts.unpacked(packed):
                if (result.name, result.instrument) == (name, instrument) and wanted.holds(result):
                    found.update({False: number - pruned, True: pruned})
    return found[False], found[True]
