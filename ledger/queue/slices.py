"""What has been listed: counts per slice of time, with the sampling policy that applied."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from datetime import datetime, timedelta
from itertools import pairwise

from sqlalchemy import ColumnElement, Connection, delete, func, insert, select

from shadowscore.ledger import state
from shadowscore.ledger.schema.pipeline import policies, slices
from shadowscore.ledger.scores import events
from shadowscore.ledger.sql import serialise, upsert
from shadowscore.scorer.sampling import Policy
from shadowscore.scorer.times import iso

_CURSORS = "cursors"
_POLICY = "sampling"
_REPLACED = "replaced_policies"


@dataclass(slots=True)
class Slice:
    source: str
    start: datetime
    end: datetime
    seen: int
    filtered: int
    policy: str
    listed_at: datetime
    final: bool
    """False until it has been listed again for late arrivals."""


def register_policy(db: Connection, sampling: Policy) -> None:
    row = {"id": sampling.id, "sampling": sampling.model_dump(mode="json")}
    db.execute(upsert(db, policies).on_conflict_do_nothing(), row)
    is_new = state.get(db, _POLICY) not in (None, sampling.id)
    if is_new and (changes := sampling.changes_from(policy(db))):
        events.record(db, "sampling", f"sampling changed: {'; '.join(changes)}")
    state.put(db, _POLICY, sampling.id)


def has_policy(db: Connection) -> bool:
    return state.get(db, _POLICY) is not None


def policy(db: Connection, policy_id: str | None = None) -> Policy:
    """The one with that id, or else the latest."""
    chosen = policies.c.id == (policy_id or state.get(db, _POLICY))
    return Policy.model_validate(db.scalar(select(policies.c.sampling).where(chosen)) or {})


def replace(db: Connection, listed: Sequence[Slice]) -> None:
    """Store one listing's slices in place of the earlier ones that it covered."""
    if not listed:
        return
    serialise(db, "slices")
    covered = _touching(listed[0].source, listed[0].start, listed[-1].end)
    newest = max(listed, key=lambda one: one.listed_at).policy
    remember_policies(db, [one for one in _where(db, covered) if one.policy != newest])
    db.execute(delete(slices).where(covered))
    db.execute(insert(slices), [asdict(one) for one in listed])


def remember_policies(db: Connection, listed: Sequence[Slice]) -> None:
    """Of slices that are not kept, since their policies have given each trace a chance."""
    if listed:
        serialise(db, "slices")
        remembered = [[listed[0].source, iso(a), iso(b), used] for a, b, used in _spans(listed)]
        state.put(db, _REPLACED, [*(state.get(db, _REPLACED) or []), *remembered])


def _spans(listed: Iterable[Slice]) -> list[tuple[datetime, datetime, str]]:
    """Neighbouring slices of one policy, joined."""
    spans: list[tuple[datetime, datetime, str]] = []
    for one in listed:
        goes_on = spans and spans[-1][1:] == (one.start, one.policy)
        spans.append((spans.pop()[0] if goes_on else one.start, one.end, one.policy))
    return spans


def policies_applied(
    db: Connection, source: str, start: datetime, end: datetime
) -> list[tuple[datetime, datetime, Policy]]:
    """Every policy under which a part of the range has ever been listed, with that part."""
    spans = _spans(touching(db, source, start, end))
    spans += [
        (datetime.fromisoformat(low), datetime.fromisoformat(high), used)
        for name, low, high, used in state.get(db, _REPLACED) or ()
        if name == source
    ]
    known = {used: policy(db, used) for used in {used for _, _, used in spans}}
    return [(low, high, known[used]) for low, high, used in spans if low < end and high > start]


def _touching(source: str, start: datetime, end: datetime) -> ColumnElement[bool]:
    return (slices.c.source == source) & (slices.c.start < end) & (slices.c.end > start)


def _where(db: Connection, condition: ColumnElement[bool]) -> list[Slice]:
    rows = db.execute(select(slices).where(condition).order_by(slices.c.start))
    return [Slice(*row) for row in rows]


def touching(db: Connection, source: str, start: datetime, end: datetime) -> list[Slice]:
    return _where(db, _touching(source, start, end))


def awaiting_late_arrivals(db: Connection, source: str) -> list[Slice]:
    return _where(db, (slices.c.source == source) & ~slices.c.final)


def counts(
    db: Connection, start: datetime | None = None, end: datetime | None = None
) -> tuple[int, int]:
    """Traces seen, and how many of them were filtered out. No slice crosses a full hour."""
    query = select(func.sum(slices.c.seen), func.sum(slices.c.filtered))
    if start is not None and end is not None:
        query = query.where(slices.c.start >= start, slices.c.start < end)
    seen, filtered = db.execute(query).one()
    return int(seen or 0), int(filtered or 0)


def last_traffic(db: Connection) -> datetime | None:
    """The end of the latest slice in which a trace passed the filters."""
    found: datetime | None = db.scalar(
        select(func.max(slices.c.end)).where(slices.c.seen > slices.c.filtered)
    )
    return found


def longest_quiet(db: Connection, start: datetime, end: datetime) -> timedelta:
    """The longest gap in the range between two slices with traffic."""
    busy = select(slices.c.start, slices.c.end).where(slices.c.seen > slices.c.filtered)
    rows = db.execute(busy.where(slices.c.end > start, slices.c.end <= end).order_by("start"))
    return max((after.start - one.end for one, after in pairwise(rows)), default=timedelta())


def listed_range(db: Connection) -> tuple[datetime, datetime] | None:
    start, end = db.execute(select(func.min(slices.c.start), func.max(slices.c.end))).one()
    return None if start is None else (start, end)


def cursor(db: Connection, source: str) -> datetime | None:
    """How far live polling has come. Backfills do not move it."""
    stored = (state.get(db, _CURSORS) or {}).get(source)
    return datetime.fromisoformat(stored) if stored else None


def move_cursor(db: Connection, source: str, until: datetime) -> None:
    state.put(db, _CURSORS, (state.get(db, _CURSORS) or {}) | {source: until.isoformat()})
