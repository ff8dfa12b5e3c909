"""How many traces have reached each stage."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from sqlalchemy import ColumnElement, Connection, func, literal_column, select, text, type_coerce

from shadowscore.ledger.queue import outbox, slices
from shadowscore.ledger.queue.traces import IS_SAMPLED, TraceState, in_segment
from shadowscore.ledger.schema.pipeline import slices as listed
from shadowscore.ledger.schema.pipeline import traces
from shadowscore.ledger.scores import rollups
from shadowscore.scorer.tally import ALL_TRAFFIC, Segment, Tally
from shadowscore.scorer.times import END_OF_TIME, EPOCH
from shadowscore.scorer.units import Unit
from shadowscore.scorer.verdict import UNFLAGGED_BY_UNIT

_ENDED = {TraceState.SCORED, TraceState.COUNTED}
_PENDING = (TraceState.WAITING, TraceState.JUDGING)

Stage = Literal["sampled", "pending", "incomplete", "excluded", "failed", "scored", "flagged"]


@dataclass(frozen=True, slots=True)
class Funnel:
    seen: int
    filtered: int
    sampled: int
    pending: int
    scored: int
    incomplete: int
    excluded: int
    failed: int
    flagged: int
    unpublished: int
    """Writes of any time that have not been read back, those given up on included."""


def outside_sample(db: Connection, unit: Unit = "trace") -> dict[str, int]:
    """Of the units that were let in only for evaluators with a higher rate, by stage."""
    # Indexes answer for the many that are only counted, without reading their rows.
    all_counted = select(func.count()).where(traces.c.state == TraceState.COUNTED)
    of_others = all_counted.where(traces.c.unit != literal_column("'trace'"))
    if unit == "trace":
        counted = db.execute(all_counted).scalar_one() - db.execute(of_others).scalar_one()
    else:
        counted = db.execute(of_others.where(traces.c.unit == unit)).scalar_one()
    others = traces.c.state.in_(set(TraceState) - _ENDED)
    is_flagged = (traces.c.state == TraceState.SCORED) & (traces.c.priority > 0)
    outside = select(func.count()).where(traces.c.probability == 0, traces.c.reach > 0)
    outside = outside.where(traces.c.unit == unit)
    waits = others & traces.c.due_at.is_not(None)
    return {
        "counted": counted,
        "flagged_outside": db.scalar(outside.where(is_flagged)) or 0,
        "pending_outside": db.scalar(outside.where(waits)) or 0,
        "failed_outside": db.scalar(outside.where(traces.c.state == TraceState.FAILED)) or 0,
    }


def at_stage(stage: Stage) -> ColumnElement[bool]:
    """The rows that `funnel` counts there."""
    state = traces.c.state
    stages = {
        "sampled": state != TraceState.COUNTED,
        "pending": state.in_(_PENDING),
        "flagged": traces.c.priority > 0,
    }
    return IS_SAMPLED & stages.get(stage, state == stage)


def first_traffic(db: Connection) -> datetime | None:
    """When the first trace was seen, whether it was sampled or not."""
    seen = db.scalar(select(func.min(listed.c.start)).where(listed.c.seen > 0))
    sampled = db.scalar(select(func.min(traces.c.timestamp)))
    return min(filter(None, (seen, sampled)), default=None)


def funnel(
    db: Connection,
    start: datetime = EPOCH,
    end: datetime = END_OF_TIME,
    unit: Unit = "trace",
    segment: Segment = ALL_TRAFFIC,
) -> Funnel:
    """Of all time, or of whole hours. Finished traces are counted from the rollups, in no time.

    `seen` and `filtered` count traces, whatever the unit and the segment. A trace has no segment
    until it has been read.
    """
    series = (UNFLAGGED_BY_UNIT[unit], "")
    finished = rollups.by_segment(db, series, start, end, segment[:1]).get(segment, Tally())
    # The added zero keeps the planner off the time index, which would walk every finished trace.
    time = type_coerce(traces.c.timestamp + func.abs(0), traces.c.timestamp.type)
    is_counted, is_flagged = traces.c.finished_at.is_not(None), traces.c.priority > 0
    query = select(traces.c.state, is_counted, is_flagged, func.count())
    query = query.where(traces.c.state.in_(set(TraceState) - _ENDED), time >= start, time < end)
    query = query.where(traces.c.unit == unit, traces.c.probability > 0)
    if segment != ALL_TRAFFIC:
        query = query.where(in_segment(segment))
    groups = db.execute(query.group_by(traces.c.state, text("2"), text("3"))).all()

    def count(*states: TraceState) -> int:
        return sum(number for state, _, _, number in groups if state in states)

    scored = finished.count - sum(number for _, counted, _, number in groups if counted)
    seen, filtered = slices.counts(db, start, end)
    return Funnel(
        seen=seen,
        filtered=filtered,
        sampled=scored + count(*TraceState),
        pending=count(*_PENDING),
        scored=scored,
        incomplete=count(TraceState.INCOMPLETE),
        excluded=count(TraceState.EXCLUDED),
        failed=count(TraceState.FAILED),
        flagged=finished.failed
        + sum(n for _, counted, flagged, n in groups if flagged and not counted),
        unpublished=sum(sum(counts.values()) for counts in outbox.unpublished(db).values()),
    )
