"""Results that leave only their counts: no text, and one short value on their trace's row.

That is enough to take them out of the rollups again, and to group them by user or version.
"""

from collections.abc import Container, Iterable, Iterator
from datetime import datetime

from pydantic_core import from_json, to_json
from sqlalchemy import ColumnElement, Connection, or_, select

from shadowscore.ledger.queue.traces import TraceRecord, TraceState
from shadowscore.ledger.schema.pipeline import traces
from shadowscore.scorer.result import RETRIABLE, Result

Counted = tuple[Result, float]
"""With its chance."""

_KEPT = ("role", "status", "value", "passed", "label", "flipped")
_A_PASS = ["check", "scored", 1, True, None, None]


def packed(found: Iterable[Counted]) -> str:
    entries = []
    for result, chance in found:
        kept = [getattr(result, name) for name in _KEPT]
        kept = [] if kept == _A_PASS else kept
        while kept and kept[-1] is None:
            kept.pop()
        entries.append([result.name, result.instrument, chance, *kept])
    return to_json(entries).decode()


def unpacked(counts: str | None) -> list[Counted]:
    found = []
    for name, instrument, chance, *kept in from_json(counts) if counts else ():
        fields = dict(zip(_KEPT, kept or _A_PASS, strict=False))
        found.append((Result(name=name, instrument=instrument, **fields), chance))
    return found


def hold(series: tuple[str, str]) -> ColumnElement[bool]:
    """The traces with such a result of a score, by name and instrument."""
    return traces.c.counts.contains(to_json(series).decode().removesuffix("]"), autoescape=True)


def retriable(
    db: Connection, instruments: Container[str], *conditions: ColumnElement[bool]
) -> list[int]:
    """The keys of the counted traces on which one of these failed to give a result."""
    may_have = or_(*(traces.c.counts.contains(f'"{status}"') for status in RETRIABLE))
    query = select(traces.c.key, traces.c.counts).filter_by(state=TraceState.COUNTED)
    return [
        key
        for key, found in db.execute(query.where(may_have, *conditions))
        if any(one.can_be_retried and one.instrument in instruments for one, _ in unpacked(found))
    ]


def stream(
    db: Connection, since: datetime, until: datetime
) -> Iterator[tuple[TraceRecord, Result, float]]:
    query = select(traces).where(traces.c.counts.is_not(None)).order_by(traces.c.key)
    query = query.where(traces.c.timestamp >= since, traces.c.timestamp < until)
    for row in db.execute(query.execution_options(yield_per=1000)):
        record = TraceRecord.of(row)
        yield from ((record, *one) for one in unpacked(record.counts))
