"""Tallies per score, segment and bucket of time. Detectors and charts read these, never results."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Double, func, select, type_coerce

from shadowscore.ledger import state
from shadowscore.ledger.schema.pipeline import rollups, segment_values
from shadowscore.ledger.sql import upsert
from shadowscore.scorer.feedback import FEEDBACK_PREFIX
from shadowscore.scorer.result import Result
from shadowscore.scorer.tally import ALL_TRAFFIC, TALLY_FIELDS, Segment, Tally
from shadowscore.scorer.verdict import UNFLAGGED_BY_UNIT

MOST_VALUES_A_DAY = 50
"""Per segment key, so that segmenting by a user id cannot swell the table."""
OTHER = "(other)"
_DISTRIBUTION = "(value)"
"""Not a real segment key: its values are bins of the score, or a classifier's classes."""
_PINNED = "pinned_segments"


class Cell(NamedTuple):
    name: str
    instrument: str
    segment: Segment
    bucket: datetime


def bucket_width(window: timedelta) -> timedelta:
    return min(window, timedelta(hours=1))


def count_result(
    cells: defaultdict[Cell, Tally],
    result: Result,
    probability: float,
    bucket: datetime,
    segments: Iterable[Segment],
    times: int = 1,
) -> None:
    tally = Tally.of(result, 1 / probability if probability else 0)
    if times > 1:
        tally = Tally(**{name: times * getattr(tally, name) for name in TALLY_FIELDS})
    bins = [] if result.value is None else [(_DISTRIBUTION, value_bin(result.value))]
    if result.value is None and result.decided and result.label:
        bins = [(_DISTRIBUTION, result.label)]
    for segment in (ALL_TRAFFIC, *segments, *bins):
        cells[Cell(result.name, result.instrument, segment, bucket)].add(tally)


def value_bin(value: float) -> str:
    return f"{round(value, 1) + 0:g}" if abs(value) <= 10 else f"{value:.1g}"


def add(db: Connection, cells: Mapping[Cell, Tally]) -> None:
    if not cells:
        return
    statement = upsert(db, rollups)
    sums = {name: rollups.c[name] + statement.excluded[name] for name in TALLY_FIELDS}
    # In one order, so that two workers cannot deadlock.
    rows = [
        {
            "name": cell.name,
            "instrument": cell.instrument,
            "segment_key": cell.segment[0],
            "segment_value": cell.segment[1],
            "bucket": cell.bucket,
            **{name: getattr(cells[cell], name) for name in TALLY_FIELDS},
        }
        for cell in sorted(cells)
    ]
    db.execute(statement.on_conflict_do_update(index_elements=rollups.primary_key, set_=sums), rows)


def pin(db: Connection, segments: Iterable[Segment]) -> None:
    """These are admitted beyond the cap, since a floor depends on them."""
    state.put(db, _PINNED, sorted(set(segments) - {ALL_TRAFFIC}) or None)


def admit(db: Connection, day: datetime, wanted: Sequence[Segment]) -> set[Segment]:
    """The segments that have their own rollups on that day: the first to come, up to the cap."""
    query = select(segment_values.c.segment_key, segment_values.c.segment_value)
    values: defaultdict[str, set[str]] = defaultdict(set)
    for key, value in db.execute(query.where(segment_values.c.day == day)):
        values[key].add(value)
    new, has_unknown = [], any(value not in values[key] for key, value in wanted)
    pinned = (state.get(db, _PINNED) or []) if has_unknown else []
    for key, value in wanted:
        has_room = len(values[key]) < MOST_VALUES_A_DAY or [key, value] in pinned
        if value not in values[key] and has_room:
            values[key].add(value)
            new.append((key, value))
    if new:
        rows = [{"day": day, "segment_key": k, "segment_value": v} for k, v in sorted(new)]
        db.execute(upsert(db, segment_values).on_conflict_do_nothing(), rows)
    return {(key, value) for key in values for value in values[key]}


def segments_seen(db: Connection, start: datetime, end: datetime) -> dict[Segment, datetime]:
    """Each segment with traffic on those days, and the first day on which it ever had any."""
    day = segment_values.c.day
    query = (
        select(segment_values.c.segment_key, segment_values.c.segment_value, func.min(day))
        .where(day < end)
        .group_by(segment_values.c.segment_key, segment_values.c.segment_value)
        .having(func.max(day) > start - timedelta(days=1))
    )
    return {(key, value): first for key, value, first in db.execute(query)}


def first_bucket(db: Connection, segment: Segment, day: datetime) -> datetime | None:
    """When on that day the segment first had a scored trace."""
    query = select(rollups.c.bucket).filter_by(instrument="")
    query = query.where(rollups.c.name.in_(UNFLAGGED_BY_UNIT.values()))
    query = query.filter_by(segment_key=segment[0], segment_value=segment[1])
    on_day = query.where(_between(day, day + timedelta(days=1)))
    found: datetime | None = db.scalar(on_day.order_by(rollups.c.bucket).limit(1))
    return found


def time_range(db: Connection) -> tuple[datetime, datetime] | None:
    """The starts of the first and the last bucket."""
    buckets = select(rollups.c.bucket).where(rollups.c.segment_key == "").limit(1)
    first = db.scalar(buckets.order_by(rollups.c.bucket))
    last = db.scalar(buckets.order_by(rollups.c.bucket.desc()))
    return (first, last) if first and last else None


def last_evaluated(db: Connection, before: datetime) -> datetime | None:
    """The start of the last bucket with a result of ours. Feedback may go on without any."""
    query = select(rollups.c.bucket).where(rollups.c.segment_key == "", rollups.c.bucket <= before)
    query = query.where(~rollups.c.name.startswith(FEEDBACK_PREFIX))
    found: datetime | None = db.scalar(query.order_by(rollups.c.bucket.desc()).limit(1))
    return found


@cache
def _sums() -> list[ColumnElement[Any]]:
    return [func.sum(rollups.c[name]) for name in TALLY_FIELDS]


def _between(start: datetime, end: datetime) -> ColumnElement[bool]:
    return (rollups.c.bucket >= start) & (rollups.c.bucket < end)


def windows(
    db: Connection,
    start: datetime,
    end: datetime,
    width: timedelta,
    *,
    segment_keys: Collection[str] = ("",),
    segment_value: str | None = None,
    series: tuple[str, str] | None = None,
) -> dict[Cell, Tally]:
    """Tallies in windows of `width`, aligned to 1970. The segment key "" is all traffic."""
    seconds = type_coerce(rollups.c.bucket, Double)
    index = func.floor(seconds / width.total_seconds()).label("window_index")
    keys = (rollups.c.name, rollups.c.instrument, rollups.c.segment_key, rollups.c.segment_value)
    query = select(*keys, index, *_sums()).group_by(*keys, index)
    query = query.where(rollups.c.segment_key.in_(segment_keys), _between(start, end))
    if segment_value is not None:
        query = query.where(rollups.c.segment_value == segment_value)
    if series is not None:
        query = query.where(rollups.c.name == series[0], rollups.c.instrument == series[1])
    found = {}
    for name, instrument, key, value, position, *sums in db.execute(query).all():
        bucket = datetime.fromtimestamp(position * width.total_seconds(), UTC)
        found[Cell(name, instrument, (key, value), bucket)] = Tally(*sums)
    return found


def by_segment(
    db: Connection, series: tuple[str, str], start: datetime, end: datetime, keys: Collection[str]
) -> dict[Segment, Tally]:
    """One series summed over the whole range, for each value of the segment keys."""
    segment = (rollups.c.segment_key, rollups.c.segment_value)
    query = select(*segment, *_sums()).group_by(*segment).where(_between(start, end))
    query = query.where(rollups.c.name == series[0], rollups.c.instrument == series[1])
    rows = db.execute(query.where(rollups.c.segment_key.in_(keys)))
    return {(key, value): Tally(*sums) for key, value, *sums in rows}


def by_series(db: Connection, start: datetime, end: datetime) -> dict[tuple[str, str], Tally]:
    """All traffic summed over the whole range, for each name and instrument."""
    series = (rollups.c.name, rollups.c.instrument)
    query = select(*series, *_sums()).group_by(*series).where(_between(start, end))
    rows = db.execute(query.where(rollups.c.segment_key == ""))
    return {(name, instrument): Tally(*sums) for name, instrument, *sums in rows}


def distribution(
    db: Connection, series: tuple[str, str], start: datetime, end: datetime
) -> dict[float, int]:
    """How many results of all traffic had each value, to one decimal, lowest first."""
    found: Counter[float] = Counter()
    # Ten has two bins: "10" for the values up to it, and "1e+01" for those above.
    for (_, value), tally in by_segment(db, series, start, end, [_DISTRIBUTION]).items():
        found[float(value)] += tally.count
    return dict(sorted(found.items()))


def classes(
    db: Connection, series: tuple[str, str], start: datetime, end: datetime
) -> dict[str, Tally]:
    """A classifier's results of all traffic by class, the commonest first."""
    found = by_segment(db, series, start, end, [_DISTRIBUTION])
    ordered = sorted(found.items(), key=lambda item: (-item[1].weight, item[0]))
    return {label: tally for (_, label), tally in ordered}
