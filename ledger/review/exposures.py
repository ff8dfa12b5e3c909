"""Who has been shown a case's verdicts or other people's labels, and so cannot label it blind."""

from collections.abc import Collection

from sqlalchemy import Connection, func, select

from shadowscore.ledger.schema.pipeline import traces
from shadowscore.ledger.schema.review import exposures
from shadowscore.ledger.sql import chunks, upsert
from shadowscore.scorer.hashing import digest
from shadowscore.scorer.review.labels import reviewer_id

Viewer = str
"""A person, or a browser whose user may not have given a name yet."""

_rows = exposures.c


def person(name: str) -> Viewer:
    return digest("person", reviewer_id(name))


def browser(token: str) -> Viewer:
    return digest("browser", token)


def add(db: Connection, viewers: Collection[Viewer], trace_keys: Collection[int]) -> None:
    # In one order, so that two pages that show the same cases cannot deadlock.
    rows = [
        {"trace_key": key, "viewer": viewer}
        for key in sorted(trace_keys)
        for viewer in sorted(viewers)
    ]
    if rows:
        db.execute(upsert(db, exposures).on_conflict_do_nothing(), rows)


def unrecorded(db: Connection, viewers: Collection[Viewer], trace_ids: Collection[str]) -> set[int]:
    """The keys of the cases for which `add` has something to write."""
    theirs = (_rows.trace_key == traces.c.key, _rows.viewer.in_(viewers))
    recorded = select(func.count()).where(*theirs).scalar_subquery()
    query = select(traces.c.key).where(recorded < len(viewers))
    return {
        key
        for some in chunks(list(trace_ids))
        for key in db.scalars(query.where(traces.c.trace_id.in_(some)))
    }


def has_seen(db: Connection, viewers: Collection[Viewer], trace_key: int) -> bool:
    seen = select(exposures).where(_rows.trace_key == trace_key, _rows.viewer.in_(viewers))
    return bool(db.scalar(select(seen.exists())))


def hand_on(db: Connection, earlier: Collection[Viewer], viewer: Viewer) -> None:
    """A new name does not make its bearer forget."""
    add(db, [viewer], set(db.scalars(select(_rows.trace_key).where(_rows.viewer.in_(earlier)))))
