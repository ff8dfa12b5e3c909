"""Human labels and adjudications. They are only ever added; a trace's verdict is derived."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, insert, select

from shadowscore.ledger import human_scores, instruments, review, traces, verdicts
from shadowscore.ledger.schema.review import human_verdicts, labels
from shadowscore.ledger.sql import chunks, database_now, serialise
from shadowscore.ledger.traces import TraceRecord
from shadowscore.scorer.errors import InputError
from shadowscore.scorer.evaluator import Scale
from shadowscore.scorer.result import UNCERTAIN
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
    behind,
    checked,
    edits,
    latest,
    repeats,
    verdicts_of,
)


@dataclass(frozen=True, slots=True)
class Dispute:
    trace: TraceRecord
    name: str
    labels: list[Label]
    """The latest of each reviewer. For OVERALL, also those from which theirs was inferred."""


def scales(db: Connection) -> dict[str, Scale]:
    """What can be labelled, by name."""
    series = sorted(instruments.all_series(db), key=lambda one: one.current)
    return {one.name: one.scale for one in series if one.role != "trace"} | {OVERALL: OVERALL_SCALE}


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
    simulated: bool = False,
) -> int:
    """One reviewer's answers as typed, such as {"overall": "fail", "rubric.clarity": "2"}.

    Blank answers are left out. Returns how many were new or changed.
    """
    known = scales(db)
    given = [read(known, name, text) for name, text in answers.items() if text.strip()]
    if not given:
        raise InputError("No label was given. Label the trace as pass, fail or uncertain.")
    new = [
        Label(trace_key, name, reviewer, answer, origin, blind, comment, simulated)
        for name, answer in given
    ]
    return store(db, new)


def adjudicate(
    db: Connection,
    trace_key: int,
    name: str,
    given: str,
    *,
    reviewer: str,
    origin: Origin,
    comment: str | None = None,
    simulated: bool = False,
) -> None:
    """Decide a label for good. The reviewers' own labels stay as they were given."""
    name, answer = read(scales(db), name, given)
    if answer.label == UNCERTAIN:
        raise InputError("An adjudication must decide; uncertain leaves the dispute as it is.")
    if name not in verdicts.of_traces(db, [trace_key])[trace_key]:
        raise InputError(f"Nobody has labelled this trace's {name}, so label it instead.")
    decision = Label(trace_key, name, reviewer, answer, origin, False, comment, simulated)
    store(db, [replace(decision, adjudication=True)])


def store(db: Connection, new: Sequence[Label]) -> int:
    """Add the labels that say something new, and everything that follows. Returns their number."""
    serialise(db, "review")
    new = [checked(label) for label in new]
    keys = {label.trace_key for label in new}
    records, history = traces.by_keys(db, keys), of_traces(db, keys)
    if keys - records.keys():
        raise InputError("That trace is not in the ledger, so it cannot be labelled.")
    now, added = database_now(db), []
    for label in new:
        if not repeats(label, history[label.trace_key]):
            key = db.execute(insert(labels).returning(labels.c.key), _row(label, now)).scalar_one()
            added.append(replace(label, at=now, key=key))
            history[label.trace_key].append(added[-1])
    known, cases = scales(db), traces.stored_cases(db, {label.trace_key for label in added})
    for key in dict.fromkeys(label.trace_key for label in added):
        verdicts.replace(db, key, verdicts_of(history[key]))
        # A team's own annotation, such as a topic, is kept but reviews nothing.
        if reviewers := {one.reviewer for one in latest(history[key]) if one.name in known}:
            review.note_labels(db, records[key], len(reviewers), now)
    for label in added:
        if not label.simulated:
            earlier = [one.key for one in history[label.trace_key] if edits(label, one)]
            case = cases.get(label.trace_key)
            human_scores.publish(
                db,
                records[label.trace_key],
                label,
                earlier,
                known,
                case.environment if case else None,
            )
    return len(added)


def of_traces(db: Connection, keys: Collection[int]) -> dict[int, list[Label]]:
    """Oldest first, with edits and adjudications."""
    found: dict[int, list[Label]] = {key: [] for key in keys}
    for some in chunks(list(keys)):
        for label in _where(db, labels.c.trace_key.in_(some)):
            found[label.trace_key].append(label)
    return found


def every(db: Connection) -> list[Label]:
    return _where(db)


def disputes(db: Connection, limit: int | None = None) -> list[Dispute]:
    """Disagreements that no adjudication has decided, oldest trace first."""
    columns = (human_verdicts.c.trace_key, human_verdicts.c.name)
    query = select(*columns).where(human_verdicts.c.standing == "disputed")
    rows = db.execute(query.order_by(*columns).limit(limit)).all()
    keys = {key for key, _ in rows}
    records, history = traces.by_keys(db, keys), of_traces(db, keys)
    return [Dispute(records[key], name, behind(name, latest(history[key]))) for key, name in rows]


def _where(db: Connection, *conditions: ColumnElement[bool]) -> list[Label]:
    rows = db.execute(select(labels).where(*conditions).order_by(labels.c.key))
    return [_label(row) for row in rows]


def _label(row: Row[Any]) -> Label:
    columns = row._asdict()
    answer = Answer(*(columns.pop(name) for name in ("value", "label", "passed")))
    return Label(answer=answer, **columns)


def _row(label: Label, now: datetime) -> dict[str, Any]:
    row = asdict(label) | asdict(label.answer) | {"at": now}
    del row["key"], row["answer"]
    return row
