"""Users' text in alert messages that have not been delivered. Alerts themselves store none."""

from collections.abc import Collection, Sequence

from sqlalchemy import Connection, select, update

from shadowscore.ledger.queue.outbox import UNPUBLISHED
from shadowscore.ledger.schema.pipeline import outbox, traces
from shadowscore.scorer.alerts import AlertMessage, Notice, destination


def remove_by_key(db: Connection, trace_keys: Sequence[int], removed: str) -> None:
    ids = db.scalars(select(traces.c.trace_id).where(traces.c.key.in_(trace_keys)))
    remove(db, set(ids), removed)


def remove(db: Connection, trace_ids: Collection[str], removed: str) -> None:
    """The message is still sent, since a page must not be lost with its quote."""
    waiting = select(outbox.c.key, outbox.c.payload).where(outbox.c.state.in_(UNPUBLISHED))
    waiting = waiting.where(outbox.c.destination.startswith(destination("")))
    for key, payload in db.execute(waiting.with_for_update()).all():
        message = AlertMessage.model_validate_json(payload)
        notices = tuple(_without(notice, trace_ids, removed) for notice in message.notices)
        if notices != message.notices:
            rest = message.model_copy(update={"notices": notices}).model_dump_json()
            db.execute(update(outbox).filter_by(key=key).values(payload=rest))


def _without(notice: Notice, trace_ids: Collection[str], removed: str) -> Notice:
    worst = tuple(
        one.model_copy(update={"reason": removed}) if one.trace_id in trace_ids else one
        for one in notice.alert.worst
    )
    reasons = tuple(
        one.model_copy(update={"text": removed}) if one.trace_id in trace_ids else one
        for one in notice.alert.reasons
    )
    alert = notice.alert.model_copy(update={"worst": worst, "reasons": reasons})
    return notice.model_copy(update={"alert": alert})
