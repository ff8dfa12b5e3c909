"""The form in which a reviewer labels one case, at the desk or on the case's own page."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Connection

from shadowscore.dashboards import questions
from shadowscore.dashboards.questions import Question
from shadowscore.dashboards.site import Site
from shadowscore.ledger.queue import traces
from shadowscore.ledger.queue.traces import TraceRecord
from shadowscore.ledger.review import labels
from shadowscore.scorer.case import Case
from shadowscore.scorer.review.answers import OVERALL
from shadowscore.scorer.review.labels import Label, counting, latest, typed_by

_LONGEST_TITLE = 80
_MOST_DIGITS = 17


@dataclass(frozen=True, slots=True)
class LabelForm:
    trace: TraceRecord
    title: str
    questions: dict[str, Question]
    given: dict[str, Label]
    """The reviewer's standing answers, by score."""
    filled: dict[str, Label]
    """Those, or else the last that were taken back, so that an undo loses nothing typed."""

    @property
    def overall(self) -> Label | None:
        return self.filled.get(OVERALL)

    def is_chosen(self, name: str, choice: str) -> bool:
        return name in self.filled and self.filled[name].answer.text == choice


@dataclass(frozen=True, slots=True)
class Receipt:
    """What the reviewer's last act did. It holds nobody else's label and no verdict."""

    trace: TraceRecord
    title: str
    labels: list[Label]
    """The reviewer's own that count now."""
    saved: list[Label]
    """The rows that the act added, and that an undo would retract."""


def of_case(
    db: Connection, site: Site, trace: TraceRecord, case: Case | None, person: str
) -> LabelForm | None:
    """None when there is no text to judge by."""
    if case is None or (case.unit == "session" and not case.turns):
        return None
    own = typed_by(person, labels.of_traces(db, [trace.key])[trace.key])
    given = {one.name: one for one in latest(own)}
    answers = [one for one in own if not (one.withdrawn or one.adjudication)]
    last = {one.name: one for one in answers if one.at == answers[-1].at}
    asked = questions.of_unit(db, trace.unit, site.rubrics)
    return LabelForm(trace, title(trace, case), asked, given, given or last)


def receipt(db: Connection, trace_id: str, person: str, saved: str) -> Receipt | None:
    if not (trace_id and person and (trace := traces.find(db, trace_id))):
        return None
    history = labels.of_traces(db, [trace.key])[trace.key]
    if not (own := typed_by(person, history)):
        return None
    retracted, keys = {one.retracts for one in own}, read_keys(saved)
    return Receipt(
        trace,
        title(trace, traces.stored_cases(db, [trace.key]).get(trace.key)),
        [one for one in counting(history) if one.is_by(person)],
        [one for one in own if one.key in keys and one.key not in retracted],
    )


def title(trace: TraceRecord, case: Case | None) -> str:
    """What a person knows a case by: the start of its first question."""
    asked = case and (case.turns[0] if case.turns else case).question
    text = " ".join((asked or trace.own_id).split())
    return text if len(text) <= _LONGEST_TITLE else text[: _LONGEST_TITLE - 1] + "…"


def read_keys(text: str) -> list[int]:
    return [int(key) for key in text.split(".") if key.isdecimal() and len(key) <= _MOST_DIGITS]


def keys_text(keys: Sequence[int]) -> str:
    """As a query's value."""
    return ".".join(map(str, keys))
