"""Labels on their way to the trace's source, as scores named `human.<name>`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from sqlalchemy import Connection, delete

from shadowscore.ledger.queue import outbox
from shadowscore.ledger.queue.traces import TraceRecord
from shadowscore.ledger.schema import pipeline as tables
from shadowscore.scorer.evaluator import Scale
from shadowscore.scorer.hashing import digest
from shadowscore.scorer.publications import ScoreSheet
from shadowscore.scorer.result import UNCERTAIN, Result, Status
from shadowscore.scorer.review.answers import HUMAN_PREFIX, Answer, label_scale
from shadowscore.scorer.review.labels import Label, counting, edits, still_given

_TAKE_SCORES = ("langfuse", "phoenix")
_TAKEN_BACK = "the label was taken back"


def follow(
    db: Connection,
    trace: TraceRecord,
    before: Sequence[Label],
    history: Sequence[Label],
    scales: Mapping[str, Scale],
    environment: str | None,
) -> None:
    """Bring the source from the labels that counted `before` to those that count now."""
    now, given = counting(history), still_given(history)
    ended = [
        replace(one, withdrawn=True)
        for one in before
        if one not in given or not any(_share_a_score(one, other) for other in now)
    ]
    # In this order, so that a label which counts again replaces the word that it was taken back.
    for label in (*ended, *(one for one in now if one not in before)):
        if not label.simulated:
            edited = [one.key for one in history if _share_a_score(label, one)]
            _publish(db, trace, label, edited, scales, environment)


def _share_a_score(label: Label, other: Label) -> bool:
    return edits(replace(label, key=0), other) and not other.withdrawn


def _publish(
    db: Connection,
    trace: TraceRecord,
    label: Label,
    edited: Sequence[int],
    scales: Mapping[str, Scale],
    environment: str | None,
) -> None:
    """`edited` has the keys of the labels that share its score."""
    source = trace.source.partition(":")[0]
    if source not in _TAKE_SCORES or source == label.origin or label.name not in scales:
        return
    own = _parcel_id(label.key, withdrawn=label.withdrawn)
    # An earlier answer that is sent again later would overwrite this one.
    ids = {_parcel_id(key, withdrawn=gone) for key in edited for gone in (False, True)} - {own}
    rows = tables.outbox.c
    stale = delete(tables.outbox).where(rows.destination == outbox.SCORES, rows.id.in_(ids))
    sends = db.scalars(stale.returning(rows.sends)).all()
    scale = label_scale(scales[label.name])
    if label.withdrawn and scale.kind == "numeric":
        # A number cannot say uncertain. Once it may have been sent, its comment has to say so.
        if len(edited) == 1 and list(sends) == [0]:
            return
        label = replace(label, comment=f"{_TAKEN_BACK}, so this grade does not count")
    elif label.withdrawn:
        label = replace(label, answer=Answer(label=UNCERTAIN), comment=_TAKEN_BACK)
    result = _result(label, scale)
    if result is None:
        return
    sheet = ScoreSheet(
        **trace.address,
        root_span_id=trace.root_span_id,
        timestamp=trace.published_at or trace.timestamp,
        environment=environment,
        results=(result,),
        scales={result.name: scale},
    )
    payload = sheet.model_dump_json(exclude_defaults=True)
    outbox.add(db, [outbox.OutboxMessage(outbox.SCORES, own, payload, trace.key)])


def _parcel_id(label_key: int, *, withdrawn: bool) -> str:
    return f"label.{label_key}" + (".withdrawn" if withdrawn else "")


def _result(label: Label, scale: Scale) -> Result | None:
    """None for an answer that the score's type cannot hold, such as `pass` on a scale of 1 to 5."""
    answer = label.answer
    if answer.value is None and (scale.kind == "numeric" or answer.label != UNCERTAIN):
        return None
    by = f"{'adjudicated' if label.adjudication else 'labelled'} by {label.reviewer}"
    return Result(
        status=Status.SCORED,
        value=answer.value,
        label=answer.label,
        passed=answer.passed,
        reason=f"{by}: {label.comment}" if label.comment else by,
        name=HUMAN_PREFIX + label.name,
        # Published ids derive from it: each reviewer gets a score, and an edit replaces it.
        instrument=digest("human", None if label.adjudication else label.reviewer, length=12),
    )
