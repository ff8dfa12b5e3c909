"""Human labels and adjudications. They are only ever added; a trace's verdict is derived."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, replace
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, delete, exists, insert, select

from shadowscore.ledger.queue import traces
from shadowscore.ledger.queue.traces import TraceRecord, TraceState
from shadowscore.ledger.review import exposures, human_scores, review, verdicts
from shadowscore.ledger.schema import pipeline
from shadowscore.ledger.schema.review import labels, reviews
from shadowscore.ledger.scores import instruments
from shadowscore.ledger.sql import chunks, database_now, serialise
from shadowscore.scorer.errors import InputError
from shadowscore.scorer.evaluator import Scale
from shadowscore.scorer.review.answers import (
    OVERALL,
    OVERALL_SCALE,
    Answer,
    label_name,
    read_answer,
)
from shadowscore.scorer.review.labels import (
    Label,
    Origin,
    checked,
    counting,
    latest,
    repeats,
    retraction,
    still_given,
    typed_by,
    verdicts_of,
    withdrawal,
)
from shadowscore.scorer.times import EPOCH

_TYPED_HERE = ("desk", "command")


def scales(db: Connection) -> dict[str, Scale]:
    """What can be labelled, by name."""
    series = sorted(instruments.all_series(db), key=lambda one: one.current)
    evaluated = {
        one.name: OVERALL_SCALE if one.scale.probability else one.scale
        for one in series
        if one.role not in ("trace", "feedback")
    }
    return evaluated | {OVERALL: OVERALL_SCALE}


def read(known: Mapping[str, Scale], name: str, given: str) -> tuple[str, Answer]:
    """A typed answer, checked against the `scales`."""
    name = label_name(name)
    if name not in known:
        raise InputError(f"No score is named {name!r}. Use one of {', '.join(sorted(known))}.")
    return name, read_answer(name, given, known[name])


def add(
    db: Connection,
    trace_key: int,
    reviewer: str,
    answers: Mapping[str, str],
    *,
    origin: Origin,
    blind: bool,
    comment: str | None = None,
    correction: str | None = None,
    cleared: Collection[str] = (),
    simulated: bool = False,
) -> list[Label]:
    """One reviewer's answers as typed, such as {"overall": "fail", "rubric.clarity": "2"}.

    Blank answers are left out, and the reviewer's labels on the `cleared` scores are retracted.
    Without a `correction` an earlier one stays, and an empty one removes it. Gives the new rows.
    """
    known = scales(db)
    given = dict(read(known, name, text) for name, text in answers.items() if text.strip())
    if not given:
        raise InputError("No label was given. Label the trace as pass, fail or uncertain.")
    _check_units(db, trace_key, list(given))
    if correction and correction.strip():
        _check_correctable(db, trace_key, given)
    serialise(db, "review")
    own = typed_by(reviewer, still_given(of_traces(db, [trace_key])[trace_key]))
    own = [one for one in own if not one.adjudication]
    earlier = {one.name: one for one in own}
    blind = blind and not exposures.has_seen(db, [exposures.person(reviewer)], trace_key)
    new = [retraction(one, origin) for one in own if one.name in cleared]
    for name, answer in given.items():
        label = Label(trace_key, name, reviewer, answer, origin, blind, comment, simulated)
        old = earlier.get(name)
        if old and old.answer == answer:
            # Only the comment can be new, and the answer is as blind as it was when first given.
            label = replace(label, blind=old.blind)
        if name == OVERALL:
            kept = old.correction if old and correction is None else correction
            label = replace(label, correction=kept)
        new.append(label)
    return append(db, new)


def _check_correctable(db: Connection, trace_key: int, names: Collection[str]) -> None:
    case = traces.stored_cases(db, [trace_key]).get(trace_key)
    if OVERALL not in names or case is None or case.unit != "trace":
        raise InputError(
            "A corrected output goes with the overall label of a trace whose text is still stored."
        )


def _check_units(db: Connection, trace_key: int, names: Sequence[str]) -> None:
    """A label on another unit than its score's could never be compared with it."""
    series = instruments.all_series(db)
    for record in traces.by_keys(db, [trace_key]).values():
        for name in names:
            units = sorted({one.unit for one in series if one.name == name})
            if units and record.unit not in units and name != OVERALL:
                raise InputError(
                    f"{name} is a score of {units[0]}s, and this is a {record.unit}. Label the "
                    f"{units[0]} instead; `shadowscore why` on a trace names its session and spans."
                )


def store(db: Connection, new: Sequence[Label]) -> int:
    """Gives the number of labels that were new or changed."""
    return len(append(db, new))


def append(db: Connection, new: Sequence[Label]) -> list[Label]:
    """Add the rows that say something new, and everything that follows. Gives those rows."""
    serialise(db, "review")
    new = [checked(label) for label in new]
    keys = {label.trace_key for label in new}
    records, history = traces.by_keys(db, keys), of_traces(db, keys)
    if keys - records.keys():
        raise InputError("That trace is not in the ledger, so it cannot be labelled.")
    before = {key: counting(history[key]) for key in keys}
    now, added, erased = database_now(db), [], _erased(db, records)
    for label in new:
        earlier = history[label.trace_key]
        # The copy in another tool or in a sheet outlives an erasure, and must not undo it.
        if label.trace_key in erased and label.origin not in _TYPED_HERE:
            label, earlier = _uncommented(label), list(map(_uncommented, earlier))
        if not repeats(label, earlier):
            label = replace(label, reviewer=_spelling(label, earlier), at=label.at or now)
            key = db.execute(insert(labels).returning(labels.c.key), _row(label)).scalar_one()
            added.append(replace(label, key=key))
            history[label.trace_key].append(added[-1])
    changed = sorted({one.trace_key for one in added})
    known, cases = scales(db), traces.stored_cases(db, changed)
    for key in changed:
        verdicts.replace(db, key, verdicts_of(history[key]))
        _note_reviewers(db, key, history[key])
        # A team's own annotation, such as a topic, is kept but reviews nothing.
        reviewers = {one.reviewer_id for one in latest(history[key]) if one.name in known}
        review.note_labels(db, records[key], len(reviewers), now)
        environment = cases[key].environment if key in cases else None
        human_scores.follow(db, records[key], before[key], history[key], known, environment)
    return added


def _spelling(label: Label, history: Sequence[Label]) -> str:
    """The name as it was last written on this case, since the source's score id derives from it."""
    own = [one.reviewer for one in history if one.reviewer_id == label.reviewer_id]
    return own[-1] if own else label.reviewer


def _note_reviewers(db: Connection, trace_key: int, history: Sequence[Label]) -> None:
    db.execute(delete(reviews).filter_by(trace_key=trace_key))
    last = {one.reviewer_id: one.key for one in still_given(history)}
    for who, key in last.items():
        db.execute(insert(reviews).values(trace_key=trace_key, reviewer_id=who, last_label=key))


def withdraw(db: Connection, deleted: Sequence[Label]) -> int:
    """Record that labels were deleted in the tool that they came from."""
    return store(db, [withdrawal(label) for label in deleted])


def imported(
    db: Connection,
    origin: Origin,
    *,
    since: datetime = EPOCH,
    trace_keys: Collection[int] | None = None,
) -> dict[str, Label]:
    """By the tool's own id: its labels as last stored, if that was since then, and not deleted."""
    among = [] if trace_keys is None else [labels.c.trace_key.in_(trace_keys)]
    rows = _where(db, labels.c.origin == origin, labels.c.at >= since, *among)
    last = {one.external_id: one for one in rows if one.external_id}
    return {external_id: one for external_id, one in last.items() if not one.withdrawn}


def _erased(db: Connection, records: Mapping[int, TraceRecord]) -> set[int]:
    """Erasure leaves an ended trace without user or text, as retention does an anonymous one."""
    known = pipeline.traces.c
    has_ended = known.finished_at.is_not(None) | (known.state == TraceState.EXCLUDED)
    has_text = exists().where(pipeline.cases.c.trace_key == known.key)
    query = select(known.key).where(has_ended, known.user_id.is_(None), ~has_text)
    return {
        key
        for some in chunks(list(records))
        for key in db.scalars(query.where(known.key.in_(some)))
    }


def _uncommented(label: Label) -> Label:
    return replace(label, comment=None, correction=None)


def of_traces(
    db: Connection, keys: Collection[int], name: str | None = None
) -> dict[int, list[Label]]:
    """Oldest first, with edits, retractions and adjudications. `counting` gives what stands.

    With `name`, only the rows that bear on that score. Another tool's label can move between them.
    """
    about = [(labels.c.name == name) | labels.c.external_id.is_not(None)] if name else []
    found: dict[int, list[Label]] = {key: [] for key in keys}
    for some in chunks(list(keys)):
        for label in _where(db, labels.c.trace_key.in_(some), *about):
            found[label.trace_key].append(label)
    return found


def every(db: Connection) -> list[Label]:
    return _where(db)


def _where(db: Connection, *conditions: ColumnElement[bool]) -> list[Label]:
    rows = db.execute(select(labels).where(*conditions).order_by(labels.c.key))
    return [_label(row) for row in rows]


def _label(row: Row[Any]) -> Label:
    columns = row._asdict()
    answer = Answer(*(columns.pop(name) for name in ("value", "label", "passed")))
    return Label(answer=answer, **columns)


def _row(label: Label) -> dict[str, Any]:
    row = asdict(label) | asdict(label.answer)
    del row["key"], row["answer"]
    return row
