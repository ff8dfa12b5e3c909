"""The audit: every finished trace's chance of being drawn, and what the labelled draws show."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

from sqlalchemy import ColumnElement, Connection, func, insert, select

from shadowscore.ledger.queue.traces import TraceRecord
from shadowscore.ledger.schema.pipeline import rollups, traces
from shadowscore.ledger.schema.review import (
    audit_chances,
    audit_changes,
    audit_hours,
    human_verdicts,
    review_items,
)
from shadowscore.ledger.scores import instruments, outcomes
from shadowscore.ledger.sql import upsert
from shadowscore.scorer.review.answers import OVERALL
from shadowscore.scorer.times import END_OF_TIME, EPOCH, floor_time
from shadowscore.scorer.units import Unit

if TYPE_CHECKING:
    from shadowscore.scorer.review.report import AuditReport

_HOUR = timedelta(hours=1)
_SUMS = ("inside", "weight", "weight_squared", "outside")
_chances = audit_chances.c


@dataclass(frozen=True, slots=True)
class Chance:
    trace_key: int
    timestamp: datetime
    flagged: bool
    weight: float
    """How many traces of the traffic it stands for; 0 when it is outside the audit."""
    chance: float
    """Of being drawn, once sampled and judged."""
    drawn: bool
    unit: Unit = "trace"


@dataclass(frozen=True, slots=True)
class AuditBoost:
    day: datetime
    kind: str
    text: str


def audited(db: Connection) -> int:
    """How many traces have been drawn."""
    drawn = review_items.join(traces, traces.c.key == review_items.c.trace_key)
    query = select(func.count()).select_from(drawn)
    return db.scalar(query.where(review_items.c.audit, traces.c.unit == "trace")) or 0


def report(
    db: Connection,
    since: datetime | None = None,
    until: datetime | None = None,
    *,
    margin: float = 0.02,
    unit: Unit = "trace",
) -> "AuditReport":
    """The estimates for the whole hours that cover the range. `margin` is the wanted precision."""
    from shadowscore.scorer.review.report import Draw, Population, build_report

    start = floor_time(since or EPOCH, _HOUR)
    end = floor_time((until or END_OF_TIME) + _HOUR - timedelta.resolution, _HOUR)
    in_range, hours = _between(start, end), audit_hours.c
    sums = select(hours.flagged, *(func.sum(hours[name]) for name in _SUMS)).group_by(hours.flagged)
    strata = db.execute(sums.where(hours.unit == unit, hours.hour >= start, hours.hour < end)).all()
    populations = {
        flagged: Population(int(inside), weight, squared)
        for flagged, inside, weight, squared, _ in strata
        if inside
    }
    human = human_verdicts.c
    overall = (human.trace_key == _chances.trace_key) & (human.name == OVERALL)
    draws = (
        select(_chances.flagged, _chances.chance / _chances.weight)
        .add_columns(human.standing, human.passed, human.blind, human.simulated)
        .select_from(audit_chances.outerjoin(human_verdicts, overall))
        .where(*in_range, _chances.drawn, _chances.unit == unit)
        .order_by(_chances.trace_key)
    )
    outside = sum(int(row[-1]) for row in strata)
    found = build_report(populations, [Draw(*row) for row in db.execute(draws)], outside, margin)
    return replace(
        found,
        undecided=outcomes.verdicts(db, start, end, unit=unit).uncertain,
        earlier_instruments=tuple(dict.fromkeys(_earlier_instruments(db, start, end, unit))),
    )


def _earlier_instruments(
    db: Connection, start: datetime, end: datetime, unit: Unit
) -> Iterator[str]:
    """One that an upgrade replaced is still the same judge."""
    every = [one for one in instruments.all_series(db) if one.unit == unit]
    every = [one for one in every if one.role not in ("trace", "feedback")]
    on_trial = instruments.on_trial(db)
    for one in (one for one in every if not one.current and one.instrument not in on_trial):
        now = (new.instrument for new in every if new.current and new.name == one.name)
        if any(one.instrument in instruments.earlier_ids(db, new) for new in now):
            continue
        own = select(rollups).filter_by(name=one.name, instrument=one.instrument, segment_key="")
        if db.scalar(select(own.where(rollups.c.bucket >= start, rollups.c.bucket < end).exists())):
            model = (instruments.spec_of(db, one.instrument) or {}).get("model")
            by = f"{model}, " if model else ""
            yield f"{one.name.partition('.')[0]} ({by}instrument {one.instrument})"


def missed(
    db: Connection, since: datetime, until: datetime, limit: int, unit: Unit = "trace"
) -> list[TraceRecord]:
    """Unflagged draws that people found bad, latest first."""
    bad = select(human_verdicts.c.trace_key).filter_by(name=OVERALL, passed=False)
    keys = select(_chances.trace_key).where(_chances.trace_key.in_(bad), *_between(since, until))
    keys = keys.where(_chances.unit == unit)
    query = select(traces).where(traces.c.key.in_(keys.where(_chances.drawn, ~_chances.flagged)))
    return [
        TraceRecord.of(row)
        for row in db.execute(query.order_by(traces.c.timestamp.desc()).limit(limit))
    ]


def _between(start: datetime | None, end: datetime | None) -> list[ColumnElement[bool]]:
    after = [] if start is None else [_chances.timestamp >= start]
    return after + ([] if end is None else [_chances.timestamp < end])


def add_chances(db: Connection, rows: Sequence[Chance]) -> None:
    db.execute(insert(audit_chances), [asdict(chance) for chance in rows])
    sums: defaultdict[tuple[Unit, datetime, bool], dict[str, float]] = defaultdict(
        lambda: dict.fromkeys(_SUMS, 0)
    )
    for chance in rows:
        hour = sums[chance.unit, floor_time(chance.timestamp, _HOUR), chance.flagged]
        hour["inside" if chance.weight else "outside"] += 1
        hour["weight"] += chance.weight
        hour["weight_squared"] += chance.weight**2
    statement = upsert(db, audit_hours)
    added = {name: audit_hours.c[name] + statement.excluded[name] for name in _SUMS}
    db.execute(
        statement.on_conflict_do_update(index_elements=audit_hours.primary_key, set_=added),
        [
            {"unit": unit, "hour": hour, "flagged": flagged, **sums[unit, hour, flagged]}
            for unit, hour, flagged in sorted(sums)
        ],
    )


def note_change(db: Connection, change: AuditBoost) -> None:
    """A reason to draw more from that day on. A day keeps the first of each kind."""
    db.execute(upsert(db, audit_changes).on_conflict_do_nothing(), asdict(change))


def changes(db: Connection, first_day: datetime, last_day: datetime) -> list[AuditBoost]:
    query = select(audit_changes).where(audit_changes.c.day.between(first_day, last_day))
    order = (audit_changes.c.day, audit_changes.c.kind)
    return [AuditBoost(*row) for row in db.execute(query.order_by(*order))]


def units(db: Connection) -> list[Unit]:
    """Each has an audit of its own. Traces come first."""
    others = select(audit_hours.c.unit).where(audit_hours.c.unit != "trace").distinct()
    return ["trace", *sorted(db.scalars(others))]
