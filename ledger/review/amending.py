"""Changing one's own labels. Each change is a further row, so the history stays whole."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from sqlalchemy import Connection, func, select

from shadowscore.ledger.queue import traces
from shadowscore.ledger.queue.traces import TraceRecord
from shadowscore.ledger.review import labels
from shadowscore.ledger.schema.review import reviews
from shadowscore.ledger.sql import serialise
from shadowscore.scorer.errors import InputError
from shadowscore.scorer.review.labels import (
    Label,
    Origin,
    counting,
    retraction,
    reviewer_id,
    still_given,
    typed_by,
)


@dataclass(frozen=True, slots=True)
class Review:
    trace: TraceRecord
    labels: list[Label]
    """One person's labels and adjudications that count now."""


def undo(
    db: Connection, trace_key: int, reviewer: str, keys: Collection[int], *, origin: Origin
) -> list[Label]:
    """Retract the rows that one save added, so that whatever they replaced counts again."""
    history = _history(db, trace_key)
    rows = [one for one in typed_by(reviewer, history) if one.key in keys]
    if len(rows) < len(set(keys)):
        raise InputError("Only your own labels can be undone.")
    return labels.append(db, [retraction(one, origin) for one in rows])


def retract(
    db: Connection, trace_key: int, reviewer: str, name: str | None = None, *, origin: Origin
) -> list[Label]:
    """Take back all that the reviewer has said of a case, or of one of its scores."""
    own = typed_by(reviewer, still_given(_history(db, trace_key)))
    return labels.append(db, [retraction(one, origin) for one in own if name in (None, one.name)])


def rename(db: Connection, old: str, new: str) -> None:
    """Move the desk's labels to another name. Where that name has answered, its answer stays."""
    if reviewer_id(old) == reviewer_id(new):
        return
    serialise(db, "review")
    keys = db.scalars(select(reviews.c.trace_key).filter_by(reviewer_id=reviewer_id(old))).all()
    rows = []
    for history in labels.of_traces(db, keys).values():
        now = counting(history)
        taken = {(one.name, one.adjudication) for one in now if one.is_by(new)}
        moved = [one for one in typed_by(old, still_given(history)) if one.origin == "desk"]
        rows += [retraction(one, "desk") for one in moved]
        rows += [
            replace(one, reviewer=new, key=0)
            for one in moved
            if one in now and (one.name, one.adjudication) not in taken
        ]
    labels.append(db, rows)


def recent(db: Connection, reviewer: str, limit: int, offset: int = 0) -> list[Review]:
    """The latest first."""
    query = select(reviews.c.trace_key).filter_by(reviewer_id=reviewer_id(reviewer))
    keys = db.scalars(query.order_by(reviews.c.last_label.desc()).limit(limit).offset(offset)).all()
    records, history = traces.by_keys(db, keys), labels.of_traces(db, keys)
    return [
        Review(records[key], [one for one in counting(history[key]) if one.is_by(reviewer)])
        for key in keys
    ]


def count(db: Connection, reviewer: str) -> int:
    """How many cases the reviewer has labelled."""
    query = select(func.count()).select_from(reviews).filter_by(reviewer_id=reviewer_id(reviewer))
    return db.scalar(query) or 0


def _history(db: Connection, trace_key: int) -> list[Label]:
    serialise(db, "review")
    return labels.of_traces(db, [trace_key])[trace_key]
