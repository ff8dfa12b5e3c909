"""A series' single results, with whose they are. The rollups cannot tell people apart."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from functools import lru_cache
from itertools import groupby
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, func, select

from shadowscore.ledger.feedback import series as feedback_series
from shadowscore.ledger.feedback.scores import score_of
from shadowscore.ledger.queue.traces import in_segment, segments_from
from shadowscore.ledger.schema.feedback import feedback
from shadowscore.ledger.schema.pipeline import results, traces
from shadowscore.ledger.scores import counts
from shadowscore.ledger.scores.instruments import Series
from shadowscore.scorer.drift.discounting import Part
from shadowscore.scorer.people import Reading, person_of
from shadowscore.scorer.result import UNCERTAIN, Result
from shadowscore.scorer.tally import ALL_TRAFFIC, LARGEST_VALUE, Segment, Tally
from shadowscore.scorer.times import floor_time
from shadowscore.scorer.verdict import PASSED_BY_UNIT

_WHOSE = traces.c["user_id", "session_id", "trace_id", "live", "segments"]
_Found = tuple[Row[Any], Result, float]
"""A row with a timestamp and the columns of _WHOSE, its result, and that result's chance."""


def between(
    db: Connection, series: Series, segment: Segment, start: datetime, end: datetime
) -> list[Reading]:
    within = [] if segment == ALL_TRAFFIC else [in_segment(segment)]
    is_verdict, found = series.name in PASSED_BY_UNIT.values(), []
    for row, result, chance in in_order(db, series, start, end, within):
        # As on the chart, an undecided trace has not failed.
        value = 1 if is_verdict and result.label == UNCERTAIN else result.value
        if value is not None and abs(value) <= LARGEST_VALUE and chance:
            person = _person(row, series)
            found.append(
                Reading(row.timestamp, value, 1 / chance, person, row.live, row.session_id)
            )
    return found


def parts(
    db: Connection, series: Series, start: datetime, end: datetime, width: timedelta
) -> Iterator[tuple[datetime, list[Part]]]:
    """Window by window, the results that have a user or a session."""
    has_person = traces.c.user_id.is_not(None) | traces.c.session_id.is_not(None)
    found = in_order(db, series, start, end, [has_person])
    for window, own in groupby(found, key=lambda one: floor_time(one[0].timestamp, width)):
        sums: defaultdict[tuple[str | None, str | None, str | None], Tally] = defaultdict(Tally)
        for row, result, chance in own:
            tally = sums[_person(row, series), person_of(None, row.session_id), row.segments]
            if result.value is not None and abs(result.value) <= LARGEST_VALUE and chance:
                tally.observe(result.value, 1 / chance)
            elif chance:
                tally.add(Tally.of(result, 1 / chance))
        yield window, [Part(a, b, segments_from(c), tally) for (a, b, c), tally in sums.items()]


def _person(row: Row[Any], series: Series) -> str | None:
    # Several ratings of one trace are one person's, even where nothing else says whose.
    alone = row.trace_id if series.role == "feedback" else None
    return person_of(row.user_id, row.session_id or alone)


def in_order(
    db: Connection,
    series: Series,
    start: datetime,
    end: datetime,
    conditions: list[ColumnElement[bool]],
) -> Iterator[_Found]:
    """`conditions` are on `traces`. Feedback ignores them, as most of it has no row there."""
    if series.role == "feedback":
        return _of_feedback(db, series, start, end)
    kinds = (kind(db, series, start, end, conditions) for kind in (_stored, _counted))
    return heapq.merge(*kinds, key=lambda one: one[0].timestamp)


def _stored(
    db: Connection,
    series: Series,
    start: datetime,
    end: datetime,
    conditions: list[ColumnElement[bool]],
) -> Iterator[_Found]:
    query = select(*results.c["timestamp", "status", "value", "label", "probability"], *_WHOSE)
    query = query.join(traces, traces.c.key == results.c.trace_key).where(*conditions)
    query = query.where(results.c.name == series.name, results.c.instrument == series.instrument)
    query = query.where(results.c.timestamp >= start, results.c.timestamp < end)
    query = query.order_by(results.c.timestamp, results.c.trace_key)
    for row in db.execute(query.execution_options(yield_per=1000)):
        yield row, _result(row.status, row.value, row.label), row.probability


@lru_cache(maxsize=256)
def _result(status: str, value: float | None, label: str | None) -> Result:
    return Result.model_validate({"status": status, "value": value, "label": label})


def _counted(
    db: Connection,
    series: Series,
    start: datetime,
    end: datetime,
    conditions: list[ColumnElement[bool]],
) -> Iterator[_Found]:
    key = (series.name, series.instrument)
    query = select(*traces.c["timestamp", "counts"], *_WHOSE).where(counts.hold(key), *conditions)
    query = query.where(traces.c.timestamp >= start, traces.c.timestamp < end)
    query = query.order_by(traces.c.timestamp, traces.c.key)

    # Most rows hold the same text: a pass.
    @lru_cache(maxsize=256)
    def own(packed: str) -> list[counts.Counted]:
        return [one for one in counts.unpacked(packed) if (one[0].name, one[0].instrument) == key]

    for row in db.execute(query.execution_options(yield_per=1000)):
        yield from ((row, result, chance) for result, chance in own(row.counts))


def _of_feedback(
    db: Connection, series: Series, start: datetime, end: datetime
) -> Iterator[_Found]:
    for meaning in (one for one in feedback_series.stored(db).values() if one.name == series.name):
        own = (traces.c.trace_id == feedback.c.whole_id) & (traces.c.source == feedback.c.source)
        rest = (column for column in feedback.c if column.name != "session_id")
        session = func.coalesce(feedback.c.session_id, traces.c.session_id).label("session_id")
        query = select(*rest, session, traces.c.user_id, *traces.c["segments", "probability"])
        query = query.outerjoin(traces, own).where(feedback.c.name == meaning.score)
        query = query.where(feedback.c.timestamp >= start, feedback.c.timestamp < end)
        rows: Iterable[Any] = db.execute(query.order_by(feedback.c.timestamp, feedback.c.id))
        for row in rows:
            yield row, meaning.result(score_of(row), row.disliked), 1
