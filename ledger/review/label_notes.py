"""Sentences on the labels that count for nothing, for `status` and `why`."""

from sqlalchemy import Connection, select

from shadowscore.ledger.review import labels
from shadowscore.ledger.schema.review import human_verdicts, review_items
from shadowscore.scorer.review.labels import adjudications, is_by_a_party, latest, still_given

_MOST_NAMED = 5
_REMEDY = "Say what the field means under [review.fields]; `shadowscore doctor` checks it."


def unmapped(db: Connection) -> list[str]:
    """Only where a trace still waits, since a team's other annotations need no mapping."""
    items, names = review_items.c, human_verdicts.c.name
    waiting = select(items.trace_key).where(items.reviewers == 0, items.arrived_at.is_not(None))
    query = select(names).distinct().where(human_verdicts.c.trace_key.in_(waiting))
    found = db.scalars(query.order_by(names).limit(_MOST_NAMED)).all()
    if not found:
        return []
    fields = ", ".join(map(repr, found))
    return [f"Traces that wait for review have labels that count for nothing: {fields}. {_REMEDY}"]


def of_trace(db: Connection, trace_key: int) -> list[str]:
    history = labels.of_traces(db, [trace_key])[trace_key]
    if not history:
        return []
    known, counting = labels.scales(db), latest(history)
    last = {(one.origin, one.external_id): one for one in history if one.external_id}
    notes = []
    for one in still_given(history):
        label = f"The label {one.name!r} by {one.reviewer}"
        if one.span_id and one not in counting and one in last.values():
            notes.append(f"{label} is about the span {one.span_id}, and not about the trace.")
        elif one in counting and one.name not in known:
            notes.append(f"{label} counts for nothing. {_REMEDY}")
    notes += [
        f"{one.reviewer} adjudicated {one.name!r} as a party to the dispute."
        for one in adjudications(history).values()
        if is_by_a_party(one, history)
    ]
    return notes + [
        f"The label {one.name!r} by {one.reviewer} was deleted in {one.origin.title()}, "
        "and does not count."
        for one in last.values()
        if one.withdrawn
    ]
