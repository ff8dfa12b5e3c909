"""How many traces have reached each stage."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection, func, select

from shadowscore.ledger import outbox, slices
from shadowscore.ledger.schema.pipeline import traces
from shadowscore.ledger.traces import State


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


def funnel(db: Connection, start: datetime | None = None, end: datetime | None = None) -> Funnel:
    """Of all time, or of the traces in a range."""
    query = select(traces.c.state, traces.c.priority, func.count())
    if start is not None and end is not None:
        query = query.where(traces.c.timestamp >= start, traces.c.timestamp < end)
    groups = db.execute(query.group_by(traces.c.state, traces.c.priority)).all()

    def count(*states: State) -> int:
        return sum(number for state, _, number in groups if state in states)

    seen, filtered = slices.counts(db, start, end)
    return Funnel(
        seen=seen,
        filtered=filtered,
        sampled=count(*State),
        pending=count(State.WAITING, State.JUDGING),
        scored=count(State.SCORED),
        incomplete=count(State.INCOMPLETE),
        excluded=count(State.EXCLUDED),
        failed=count(State.FAILED),
        flagged=sum(number for _, priority, number in groups if priority),
        unpublished=sum(sum(counts.values()) for counts in outbox.unpublished(db).values()),
    )
