"""Removing users' text and old detail. Values, segments, labels and rollups stay."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta

from sqlalchemy import Connection, bindparam, delete, exists, select, update

from shadowscore.ledger import erasures, state
from shadowscore.ledger.alerts import quotes
from shadowscore.ledger.feedback import erasure as feedback
from shadowscore.ledger.offline import runs
from shadowscore.ledger.queue import outbox
from shadowscore.ledger.queue.traces import TraceState
from shadowscore.ledger.schema.offline import anchors, trial_verdicts
from shadowscore.ledger.schema.pipeline import cases, judgements, results, traces, unit_traces
from shadowscore.ledger.schema.review import exposures, labels
from shadowscore.ledger.scores import counts
from shadowscore.ledger.scores.results import from_row
from shadowscore.ledger.sql import chunks, database_now
from shadowscore.scorer.times import EPOCH
from shadowscore.scorer.units import Unit

REMOVED = runs.REMOVED
_BATCH = 500
_PRUNED_UNTIL = "results_pruned_until"


def expire(db: Connection, age: timedelta) -> bool:
    """One batch of the text stored longer ago than `age`. Says whether there may be more."""
    feedback.expire(db, database_now(db) - age, REMOVED)
    old = select(cases.c.trace_key).where(cases.c.stored_at < database_now(db) - age)
    idle = old.join(traces, traces.c.key == cases.c.trace_key).where(traces.c.due_at.is_(None))
    keys = db.scalars(idle.limit(_BATCH)).all()
    if keys:
        _expire(db, keys)
    return len(keys) == _BATCH


def prune(db: Connection, age: timedelta) -> bool:
    """Cut one batch of older results down to their counts. Says whether there may be more.

    The counts stay on the trace's row, so that a later change of its chance still finds them.
    """
    rows = traces.c
    done = datetime.fromisoformat(state.get(db, _PRUNED_UNTIL) or EPOCH.isoformat())
    old = (rows.finished_at > done, rows.finished_at < database_now(db) - age)
    times = db.scalars(
        select(rows.finished_at).where(*old).order_by(rows.finished_at).limit(_BATCH)
    )
    if (last := max(times, default=None)) is None:
        return False
    # Calibration needs the labelled ones whole, and a session may resume.
    is_needed = exists().where(labels.c.trace_key == rows.key) | (rows.unit == "session")
    batch = select(rows.key).where(rows.finished_at > done, rows.finished_at <= last, ~is_needed)
    batch = batch.where(rows.due_at.is_(None), rows.counts.is_(None)).order_by(rows.key)
    for keys in chunks(db.scalars(batch.with_for_update()).all()):
        _expire(db, keys)
        found = defaultdict(list)
        for row in db.execute(
            delete(results).where(results.c.trace_key.in_(keys)).returning(results)
        ):
            found[row.trace_key].append((from_row(row), row.probability))
        if packed := [{"own": key, "counts": counts.packed(own)} for key, own in found.items()]:
            db.execute(update(traces).where(rows.key == bindparam("own")), packed)
    state.put(db, _PRUNED_UNTIL, last.isoformat())
    return True


def _expire(db: Connection, keys: Sequence[int]) -> None:
    _remove_text(db, keys, "retention removed its text first")
    # The first release's rows do not say what was published, so only the outbox knows.
    known = select(traces.c.key).where(traces.c.key.in_(keys), traces.c.published.is_not(None))
    outbox.forget_delivered(db, db.scalars(known).all())


def erase_user(db: Connection, user_id: str) -> Counter[Unit]:
    """Remove the text of one user's traces, spans and sessions, and say how many there were."""
    feedback.erase_user(db, user_id, REMOVED)
    took_part = traces.c.key.in_(select(unit_traces.c.unit_key).filter_by(user_id=user_id))
    theirs = select(traces.c.key, traces.c.unit, traces.c.session_id).order_by(traces.c.key)
    theirs = theirs.where((traces.c.user_id == user_id) | took_part)
    rows = db.execute(theirs.with_for_update()).all()
    erasures.note(db, user_id, {row.session_id for row in rows if row.session_id})
    for some in chunks([row.key for row in rows]):
        chosen = update(traces).where(traces.c.key.in_(some))
        # Without its lease, a worker that holds the text cannot store any of it again.
        db.execute(chosen.values(user_id=None, due_at=None, hold=None, lease=None, note=None))
        unfinished = chosen.where(traces.c.finished_at.is_(None))
        db.execute(unfinished.values(state=TraceState.EXCLUDED, note="its user's text was erased"))
        db.execute(update(labels).where(labels.c.trace_key.in_(some)).values(comment=None))
        _remove_text(db, some, "its user's text was erased first")
    db.execute(update(unit_traces).filter_by(user_id=user_id).values(user_id=None))
    db.execute(delete(anchors).where(anchors.c.user_id == user_id))
    runs.erase_user(db, user_id)
    return Counter(row.unit for row in rows)


def _remove_text(db: Connection, keys: Sequence[int], why: str) -> None:
    db.execute(delete(cases).where(cases.c.trace_key.in_(keys)))
    db.execute(update(labels).where(labels.c.trace_key.in_(keys)).values(correction=None))
    db.execute(delete(exposures).where(exposures.c.trace_key.in_(keys)))
    db.execute(delete(judgements).where(judgements.c.trace_key.in_(keys)))
    db.execute(delete(trial_verdicts).where(trial_verdicts.c.trace_key.in_(keys)))
    # Reasons and details quote the case.
    quoting = update(results).where(results.c.trace_key.in_(keys), results.c.role != "trace")
    db.execute(quoting.values(reason=REMOVED, details=None))
    outbox.withdraw(db, keys, why)
    runs.remove_copies(db, keys)
    quotes.remove_by_key(db, keys, REMOVED)
