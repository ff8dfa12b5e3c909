"""Disagreements between reviewers, and the adjudications that settle them."""

from dataclasses import dataclass, replace

from sqlalchemy import Connection, func, select

from shadowscore.ledger.queue import traces
from shadowscore.ledger.queue.traces import TraceRecord
from shadowscore.ledger.review import labels, verdicts
from shadowscore.ledger.schema.review import human_verdicts
from shadowscore.ledger.sql import serialise
from shadowscore.scorer.errors import InputError
from shadowscore.scorer.result import UNCERTAIN
from shadowscore.scorer.review.labels import (
    Label,
    Origin,
    adjudications,
    behind,
    latest,
)

_IS_OPEN = human_verdicts.c.standing == "disputed"


class UnconfirmedError(InputError):
    """The adjudication may be made, but only by someone who knows what it overrules."""


@dataclass(frozen=True, slots=True)
class Dispute:
    trace: TraceRecord
    name: str
    labels: list[Label]
    """The latest of each reviewer. For OVERALL, also those from which theirs was inferred."""
    decision: Label | None = None


def waiting(db: Connection) -> list[Dispute]:
    """Those that no adjudication has decided, oldest trace first."""
    columns = (human_verdicts.c.trace_key, human_verdicts.c.name)
    rows = db.execute(select(*columns).where(_IS_OPEN).order_by(*columns)).all()
    keys = {key for key, _ in rows}
    records, history = traces.by_keys(db, keys), labels.of_traces(db, keys)
    return [Dispute(records[key], name, behind(name, latest(history[key]))) for key, name in rows]


def count_waiting(db: Connection) -> int:
    return db.scalar(select(func.count()).select_from(human_verdicts).where(_IS_OPEN)) or 0


def about(db: Connection, trace: TraceRecord, name: str) -> Dispute:
    """Whether or not it has been decided."""
    if name not in verdicts.of_traces(db, [trace.key])[trace.key]:
        raise InputError(f"Nobody has labelled this {trace.unit}'s {name[:60]}. Label it instead.")
    history = labels.of_traces(db, [trace.key])[trace.key]
    return Dispute(trace, name, behind(name, latest(history)), adjudications(history).get(name))


def adjudicate(
    db: Connection,
    trace: TraceRecord,
    name: str,
    given: str,
    *,
    reviewer: str,
    origin: Origin,
    comment: str | None = None,
    replaces: int | None = None,
) -> list[Label]:
    """Decide a label. The reviewers' own labels stay as they were given.

    `replaces` is the key of the adjudication that the reviewer has seen and means to overrule.
    """
    name, answer = labels.read(labels.scales(db), name, given)
    if answer.label == UNCERTAIN:
        raise InputError("An adjudication must decide; uncertain leaves the dispute as it is.")
    serialise(db, "review")
    dispute = about(db, trace, name)
    if earlier := dispute.decision:
        if earlier.is_by(reviewer) and (earlier.answer, earlier.comment) == (answer, comment):
            return []
        if earlier.key != replaces:
            raise UnconfirmedError(
                f"{earlier.reviewer} has already adjudicated {name} as {earlier.answer.text}."
            )
    decision = Label(trace.key, name, reviewer, answer, origin, False, comment)
    return labels.append(db, [replace(decision, adjudication=True)])
