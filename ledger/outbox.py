"""Writes to outside systems. One counts as done only when it has been read back."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Literal

from sqlalchemy import ColumnElement, Connection, func, select, update

from shadowscore.ledger import state
from shadowscore.ledger.schema.pipeline import outbox
from shadowscore.ledger.sql import database_now, upsert

State = Literal["pending", "sent", "confirmed", "failed", "withdrawn"]
UNPUBLISHED: tuple[State, ...] = ("pending", "sent", "failed")
MOST_SENDS = 4
_LONGEST_WAIT = timedelta(hours=1)

# Destinations. Their names are stored.
SCORES = "scores"
"""Scores and labels, to the source that the trace came from."""
EVAL_SPANS = "eval_spans"
REVIEW_QUEUE = "review_queue"
_CONTENTS = {SCORES: "score write", EVAL_SPANS: "eval trace", REVIEW_QUEUE: "review item"}


@dataclass(frozen=True, slots=True)
class Parcel:
    destination: str
    id: str
    """Derived from the content's identity: adding the same id again does nothing."""
    payload: str
    """A record's JSON. It is dropped once confirmed."""
    trace_key: int | None = None


@dataclass(frozen=True, slots=True)
class Delivery:
    destination: str
    state: State
    sent_at: datetime | None
    error: str | None


@dataclass(frozen=True, slots=True)
class Outage:
    reason: str
    since: datetime


def described(destination: str, count: int) -> str:
    """The start of a sentence, such as "2 eval traces are"."""
    what = _CONTENTS.get(destination, "message")
    where = (
        "" if destination in _CONTENTS else f" to {destination.partition(':')[2] or destination}"
    )
    return f"1 {what}{where} is" if count == 1 else f"{count:,} {what}s{where} are"


def add(db: Connection, parcels: Sequence[Parcel]) -> None:
    if not parcels:
        return
    now = database_now(db)
    new = {"state": "pending", "sends": 0, "created_at": now, "due_at": now}
    rows = [
        {"destination": p.destination, "id": p.id, "payload": p.payload, "trace_key": p.trace_key}
        | new
        for p in parcels
    ]
    db.execute(upsert(db, outbox).on_conflict_do_nothing(), rows)


def due(
    db: Connection, destination: str, stage: State, limit: int, most_bytes: int = 8_000_000
) -> dict[str, str]:
    """Payloads by id, oldest first: those to send (`pending`) or to read back (`sent`)."""
    now = database_now(db)
    # A due time from the far future was written before the clock was set back.
    is_due = ~outbox.c.due_at.between(now + timedelta(milliseconds=2), now + _LONGEST_WAIT)
    sizes = select(outbox.c.key, func.length(outbox.c.payload)).where(_in(destination, stage))
    keys, total = [], 0
    for key, size in db.execute(
        sizes.where(is_due).order_by(outbox.c.due_at, outbox.c.key).limit(limit)
    ).all():
        if total < most_bytes:
            keys.append(key)
        total += size
    query = select(outbox.c.id, outbox.c.payload).where(outbox.c.key.in_(keys))
    return {row.id: row.payload for row in db.execute(query.order_by(outbox.c.key))} if keys else {}


def _in(destination: str, *stages: State) -> ColumnElement[bool]:
    return outbox.c.state.in_(stages) & (outbox.c.destination == destination)


def count(db: Connection, destination: str, stage: State, at_most: int) -> int:
    some = select(outbox.c.key).where(_in(destination, stage)).limit(at_most).subquery()
    return db.scalar(select(func.count()).select_from(some)) or 0


def _change(
    db: Connection,
    destination: str,
    ids: Collection[str],
    *conditions: ColumnElement[bool],
    **values: Any,
) -> None:
    if ids:
        chosen = (outbox.c.destination == destination) & outbox.c.id.in_(ids)
        # Erasure may have settled a parcel while it was on its way.
        unsettled = outbox.c.payload.is_not(None)
        db.execute(update(outbox).where(chosen, unsettled, *conditions).values(**values))


def record_send(
    db: Connection,
    destination: str,
    ids: Collection[str],
    refused: Mapping[str, str],
    confirm_after: timedelta,
) -> None:
    now = database_now(db)
    sent = {"sent_at": now, "due_at": now + confirm_after, "sends": outbox.c.sends + 1}
    _change(db, destination, ids, state="sent", **sent)
    for parcel_id, reason in refused.items():
        _change(db, destination, [parcel_id], state="failed", error=reason)


def record_read_back(
    db: Connection,
    destination: str,
    ids: Collection[str],
    found: Collection[str],
    look_again_after: timedelta,
    resend_after: timedelta,
) -> None:
    """What stays unreadable is sent again, and after several tries reported as dropped."""
    now = database_now(db)
    _change(db, destination, found, state="confirmed", payload=None, error=None)
    missing = set(ids) - set(found)
    _change(db, destination, missing, due_at=now + look_again_after)
    overdue = ~outbox.c.sent_at.between(now - resend_after, now + _LONGEST_WAIT)
    vanished = "it was accepted but could not be read back"
    _change(db, destination, missing, overdue, state="pending", due_at=now, error=vanished)
    spent = outbox.c.sends >= MOST_SENDS
    dropped = f"it was accepted {MOST_SENDS} times but never stored"
    _change(db, destination, missing, overdue, spent, state="failed", error=dropped)


def retry_failed(db: Connection) -> int:
    again = {"state": "pending", "sends": 0, "due_at": database_now(db)}
    return db.execute(update(outbox).where(outbox.c.state == "failed").values(**again)).rowcount


def withdraw(db: Connection, trace_keys: Collection[int], why: str) -> None:
    """Give up the traces' unpublished writes, whose payloads hold their text."""
    theirs = update(outbox).where(outbox.c.trace_key.in_(trace_keys), outbox.c.payload.is_not(None))
    db.execute(theirs.values(state="withdrawn", payload=None, error=why))


def unpublished(
    db: Connection, created_until: datetime | None = None
) -> dict[str, dict[State, int]]:
    """Counts by destination and state."""
    columns = (outbox.c.destination, outbox.c.state)
    query = select(*columns, func.count()).where(outbox.c.state.in_(UNPUBLISHED))
    if created_until is not None:
        query = query.where(outbox.c.created_at <= created_until)
    counts: dict[str, dict[State, int]] = {}
    for destination, stage, number in db.execute(query.group_by(*columns)):
        counts.setdefault(destination, {})[stage] = number
    return counts


def deliveries(db: Connection, trace_key: int) -> list[Delivery]:
    columns = (outbox.c.destination, outbox.c.state, outbox.c.sent_at, outbox.c.error)
    query = select(*columns).where(outbox.c.trace_key == trace_key).order_by(outbox.c.key)
    return [Delivery(*row) for row in db.execute(query)]


def outage(db: Connection, destination: str) -> Outage | None:
    """Why the destination could not be reached at the last try."""
    noted = state.get(db, f"outage:{destination}")
    return Outage(noted["reason"], datetime.fromisoformat(noted["since"])) if noted else None


def note_outage(db: Connection, destination: str, reason: str | None) -> None:
    earlier = outage(db, destination)
    since = earlier.since if earlier else database_now(db)
    noted = {"reason": reason, "since": since.isoformat()} if reason else None
    state.put(db, f"outage:{destination}", noted)


def outages(db: Connection) -> dict[str, tuple[Outage, str]]:
    """The destinations that are down and have writes waiting, each with a sentence."""
    found = {}
    for destination, states in unpublished(db).items():
        waiting = states.get("pending", 0) + states.get("sent", 0)
        if waiting and (down := outage(db, destination)):
            text = f"{described(destination, waiting)} unpublished. {down.reason}"
            found[destination] = (down, text)
    return found
