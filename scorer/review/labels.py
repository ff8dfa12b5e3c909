"""A person's label, and the verdicts that follow from all the labels of a trace."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from shadowscore.scorer.errors import InputError
from shadowscore.scorer.review.answers import OVERALL, Answer, Standing, implied_overall, settle
from shadowscore.scorer.storable import storable_text

Origin = str
"""desk, command, file, demo, or the kind of source in which the label was made."""

LONGEST_NAME = 200
LONGEST_COMMENT = 10_000


@dataclass(frozen=True, slots=True)
class Label:
    trace_key: int
    name: str
    """OVERALL, or the score that it is about."""
    reviewer: str
    answer: Answer
    origin: Origin
    blind: bool
    """Whether the judge's verdict and other people's labels were hidden from the reviewer."""
    comment: str | None = None
    simulated: bool = False
    adjudication: bool = False
    external_id: str | None = None
    at: datetime | None = None
    """When it was stored; None until then."""
    key: int = 0
    span_id: str | None = None
    """Set when it is on a span below the root, and so not plainly about the trace."""
    withdrawn: bool = False
    """It is no label, but records that one was retracted, or deleted where it was made."""
    retracts: int | None = None
    """The key of the row that it takes back, which may itself be a retraction."""
    correction: str | None = None
    """The answer that the application should have given. It goes with the OVERALL label."""

    @property
    def reviewer_id(self) -> str:
        return reviewer_id(self.reviewer)

    def is_by(self, reviewer: str) -> bool:
        return self.reviewer_id == reviewer_id(reviewer)


@dataclass(frozen=True, slots=True)
class HumanVerdict:
    """What people together say about one score of one trace, or about the trace as a whole."""

    name: str
    standing: Standing
    answer: Answer
    """Empty while it is `disputed` or `unsure`."""
    blind: bool
    simulated: bool


def reviewer_id(name: str) -> str:
    """The same for every way of typing a name: its letter case, accents' encoding and spacing."""
    return " ".join(unicodedata.normalize("NFD", _storable(name)).casefold().split())


def checked(label: Label) -> Label:
    """The label as it will be stored."""
    reviewer, comment = _storable(label.reviewer), _storable(label.comment or "")
    if not 0 < len(reviewer) <= LONGEST_NAME:
        raise InputError(f"A label needs a reviewer's name of 1 to {LONGEST_NAME} characters.")
    correction = _storable(label.correction or "") or None
    for what, text in (("comment", comment), ("corrected output", correction or "")):
        if len(text) > LONGEST_COMMENT:
            raise InputError(f"A {what} may have {LONGEST_COMMENT:,} characters. Shorten it.")
    answer = replace(label.answer, label=label.answer.label and _storable(label.answer.label))
    label = replace(label, name=_storable(label.name), reviewer=reviewer, answer=answer)
    return replace(label, comment=comment or None, correction=correction)


def _storable(text: str) -> str:
    # Text that the database had to alter would look like an edit each time that it is read again.
    return storable_text(text, surrogate="?", nul="").strip()


def edits(label: Label, earlier: Label) -> bool:
    """Whether the label takes the place of the other."""
    same = (label.name, label.adjudication) == (earlier.name, earlier.adjudication)
    by_same = label.adjudication or label.reviewer_id == earlier.reviewer_id
    return same and by_same and (not label.key or earlier.key < label.key)


def repeats(label: Label, history: Sequence[Label]) -> bool:
    """Whether the label only says again what was last recorded of it."""
    if label.retracts:
        return label.retracts in _retracted(history)
    if label.external_id is None:
        earlier = [one for one in still_given(history) if edits(label, one)]
    else:
        source = (label.origin, label.external_id)
        earlier = [one for one in history if (one.origin, one.external_id) == source]
    return bool(earlier) and _content(earlier[-1]) == _content(label)


def _content(label: Label) -> tuple[object, ...]:
    said = (label.answer, label.comment, label.correction)
    return label.name, label.span_id, label.withdrawn, label.reviewer_id, *said


def withdrawal(label: Label) -> Label:
    empty = replace(label, comment=None, correction=None, key=0, at=None)
    return replace(empty, withdrawn=True, answer=Answer(label="deleted"))


def retraction(label: Label, origin: Origin) -> Label:
    return replace(withdrawal(label), retracts=label.key, origin=origin)


def typed_by(reviewer: str, history: Iterable[Label]) -> list[Label]:
    """The rows that the reviewer can retract here. Another tool's are deleted in that tool."""
    return [one for one in history if one.external_id is None and one.is_by(reviewer)]


def _retracted(history: Sequence[Label]) -> set[int]:
    keys: set[int] = set()
    # From the end, since a retraction that was itself retracted takes nothing back.
    for one in reversed(history):
        if one.retracts and one.key not in keys:
            keys.add(one.retracts)
    return keys


def still_given(history: Sequence[Label]) -> list[Label]:
    """Without those that were retracted, deleted, or found to be about another score or span."""
    given: list[Label] = []
    retracted = _retracted(history)
    for new in history:
        if new.external_id is not None:
            given = [old for old in given if not _ends(new, old)]
        if not new.withdrawn and new.key not in retracted:
            given.append(new)
    return given


def _ends(new: Label, old: Label) -> bool:
    is_moved = (new.name, new.span_id) != (old.name, old.span_id)
    is_same = (new.origin, new.external_id) == (old.origin, old.external_id)
    return is_same and (new.withdrawn or is_moved)


def latest(history: Sequence[Label]) -> list[Label]:
    """Each reviewer's standing label per name, without adjudications."""
    given = [one for one in still_given(history) if not one.adjudication]
    on_trace = {one.name for one in given if one.span_id is None}
    # In Phoenix people label whichever span they have open, so there a span's label can stand in.
    standing = {
        (one.name, one.reviewer_id): one
        for one in given
        if one.span_id is None or (one.origin == "phoenix" and one.name not in on_trace)
    }
    return list(standing.values())


def adjudications(history: Sequence[Label]) -> dict[str, Label]:
    """The standing one for each name."""
    return {one.name: one for one in still_given(history) if one.adjudication}


def counting(history: Sequence[Label]) -> list[Label]:
    """The standing labels, and then the standing adjudications."""
    return [*latest(history), *adjudications(history).values()]


def verdicts_of(history: Sequence[Label]) -> list[HumanVerdict]:
    current = latest(history)
    decided = {name: one.answer for name, one in adjudications(history).items()}
    by_name: defaultdict[str, list[Label]] = defaultdict(list, {name: [] for name in decided})
    for label in (*current, *_implied(current, decided)):
        by_name[label.name].append(label)
    return [
        HumanVerdict(
            name,
            *settle([one.answer for one in given], decided.get(name)),
            blind=bool(given) and all(one.blind for one in given),
            simulated=any(one.simulated for one in given),
        )
        for name, given in by_name.items()
    ]


def _implied(current: Sequence[Label], decided: Mapping[str, Answer]) -> list[Label]:
    """An overall label for each reviewer who labelled single scores only."""
    implied = []
    explicit = {label.reviewer_id for label in current if label.name == OVERALL}
    for reviewer in sorted({label.reviewer_id for label in current} - explicit):
        own = [label for label in current if label.reviewer_id == reviewer]
        if answer := implied_overall([decided.get(one.name, one.answer) for one in own]):
            implied.append(replace(own[-1], name=OVERALL, answer=answer))
    return implied


def behind(name: str, current: Sequence[Label]) -> list[Label]:
    """The standing labels on which a verdict rests."""
    explicit = {label.reviewer_id for label in current if label.name == name}
    return [
        label
        for label in current
        if label.name == name or (name == OVERALL and label.reviewer_id not in explicit)
    ]


def is_party(reviewer: str, disputed: Sequence[Label]) -> bool:
    """Whether the reviewer gave one of the labels, and someone else another."""
    return {one.is_by(reviewer) for one in disputed} == {True, False}


def is_by_a_party(decision: Label, history: Sequence[Label]) -> bool:
    """As things stood when the adjudication was made."""
    then = latest([one for one in history if one.key < decision.key])
    return is_party(decision.reviewer, behind(decision.name, then))
