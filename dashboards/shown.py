"""A case as the pages show it, with what its results point at marked."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from shadowscore.dashboards.findings import INSTRUCTIONS, Claim, Findings
from shadowscore.dashboards.highlights import Kind, Mark, Pieces, has_mark, pieces, pieces_across
from shadowscore.scorer.case import Case, Passage, ToolCall
from shadowscore.scorer.checks.calls import of_this_turn
from shadowscore.scorer.evidence import decoded, unescaped
from shadowscore.scorer.judges import material
from shadowscore.scorer.judges.transcript import RETURNED, passages_of, remark_heading, remarks_of
from shadowscore.scorer.result import Result


@dataclass(frozen=True, slots=True)
class ShownCall:
    call: ToolCall
    number: int
    """In its turn and from 1, as the judge counted."""
    name: Pieces
    parts: dict[str, Pieces]
    """Its arguments, and its error and result where it has them."""
    offences: list[Mark]
    said: Pieces | None
    """What the assistant said as it made the call."""
    is_earlier: bool
    """Made before the turn's question was asked."""

    @property
    def is_marked(self) -> bool:
        return bool(self.offences) or has_mark(self.name, *self.parts.values())


@dataclass(frozen=True, slots=True)
class ShownMessage:
    role: str
    text: Pieces
    calls: list[ShownCall] = field(default_factory=list)
    """Those that it led to."""
    is_repeated: bool = False
    """The user says the same again, and the record does not tell which of the two led to them."""


@dataclass(frozen=True, slots=True)
class ShownTurn:
    case: Case
    number: int
    instructions: list[Pieces]
    earlier: list[ShownMessage]
    question: Pieces
    calls: list[ShownCall]
    passages: list[tuple[Passage, Pieces]]
    said: Pieces | None
    """What the assistant said between its last call and its answer."""
    answer: Pieces
    facts: dict[str, Pieces]
    failures: list[str]

    @property
    def given_history(self) -> str | None:
        """Which turns of its session it was given, having come without them."""
        origin = self.case.origins.get("history", "")
        return origin if "before it in its session" in origin else None


@dataclass(frozen=True, slots=True)
class ShownCase:
    case: Case
    turns: list[ShownTurn]
    """One for a trace or a span, and none for a session that was too long to fetch."""
    claims: list[Claim]
    anchors: Mapping[str, list[str]]
    """By score."""
    places: Mapping[str, str]
    """For each anchor that is on the page, what to call its place."""
    kinds: set[Kind]
    """Those that are marked in some text, for the key."""

    def links(self, anchors: Iterable[str]) -> dict[str, str]:
        """The first anchor in each place, by the place's name and in the order of the page."""
        wanted, found = set(anchors), dict[str, str]()
        for anchor, place in self.places.items():
            if anchor in wanted:
                found.setdefault(place, anchor)
        return found


class _Anchors:
    """Gives each mark an anchor in the first text that holds its words."""

    def __init__(self) -> None:
        self.places: dict[str, str] = {}
        self.kinds: set[Kind] = set()

    def put(self, text: Pieces | None, place: str) -> None:
        for at, piece in enumerate(text or ()):
            self.kinds.update(mark.kind for mark in piece.marks)
            new = {one.anchor: place for one in piece.marks if one.anchor not in self.places}
            if text and new:
                self.places |= new
                text[at] = piece._replace(anchors=tuple(new))

    def put_in_calls(self, calls: Sequence[ShownCall], where: str) -> None:
        for one in calls:
            place = f"tool call {one.number}{where}"
            self.put(one.said, f"the message before {place}")
            self.places |= {mark.anchor: place for mark in one.offences}
            for text in (one.name, *one.parts.values()):
                self.put(text, place)

    def put_in_turn(self, turn: ShownTurn) -> None:
        where = f" of turn {turn.number}" if turn.number else ""
        for text in turn.instructions:
            self.put(text, "the instructions")
        for message in turn.earlier:
            self.put(message.text, "an earlier message")
            self.put_in_calls(message.calls, "")
        self.put(turn.question, f"the question{where}")
        self.put_in_calls(turn.calls, where)
        self.put(turn.said, f"the message before the answer{where}")
        self.put(turn.answer, f"the answer{where}")
        for title, text in turn.facts.items():
            self.put(text, f"“{title}”{where}")
        for passage, text in turn.passages:
            self.put(text, f"the passage “{passage.id}”{where}")


def shown_case(case: Case, results: Sequence[Result] = ()) -> ShownCase:
    """Without results nothing is marked, as blind review needs."""
    found, anchors = Findings(case, results), _Anchors()
    numbered = list(enumerate(case.turns, 1)) if case.unit == "session" else [(0, case)]
    turns = [_turn(one, number, found) for number, one in numbered]
    for turn in turns:
        anchors.put_in_turn(turn)
    return ShownCase(case, turns, found.claims, dict(found.anchors), anchors.places, anchors.kinds)


def _turn(turn: Case, number: int, found: Findings) -> ShownTurn:
    def marked(text: str | None, heading: str, within: int = number) -> Pieces:
        return pieces(text or "", found.marks[within, heading])

    earlier = [
        ShownMessage(one.role, marked(one.content, material.turn_heading(one.role), 0))
        for one in turn.history
        if one.role != "system"
    ]
    said = {at: marked(text, remark_heading(at)) for at, text in remarks_of(turn).items()}
    current, calls = of_this_turn(turn), []
    for at, call in enumerate(turn.tool_calls):
        name, parts = _call_texts(call, found.in_call(number, at))
        offences = found.offences[number, at]
        calls.append(
            ShownCall(call, at + 1, name, parts, offences, said.get(at), at not in current)
        )
    passages = [(one, pieces(one.text, found.in_passage(number, one))) for one in turn.evidence]
    if number or len(current) < len(calls):
        # A whole conversation is long enough with each tool's result shown once, at its call.
        own = passages_of(turn)
        passages = [(one, text) for one, text in passages if one in own or has_mark(text)]
    calls = _without_earlier(calls, turn, earlier)
    facts = {
        "Returned": marked(turn.returned, RETURNED),
        "Outcome": marked(turn.outcome, "outcome"),
        "Reference": marked(turn.reference, "approved reference answer", 0),
        "Error": marked(turn.error, "the application's error"),
    }
    return ShownTurn(
        case=turn,
        number=number,
        instructions=[
            marked(m.content, INSTRUCTIONS, 0) for m in turn.history if m.role == "system"
        ],
        earlier=earlier,
        question=marked(turn.question, "question"),
        calls=calls,
        passages=passages,
        said=said.get(None),
        answer=marked(turn.answer, "answer"),
        facts={title: text for title, text in facts.items() if text[0].text},
        failures=found.failures[number],
    )


def _without_earlier(
    calls: Sequence[ShownCall], turn: Case, earlier: list[ShownMessage]
) -> list[ShownCall]:
    """Hands each call of an earlier turn to the message that led to it, and gives the rest."""
    said = [
        one.content if one.role == "user" else None for one in turn.history if one.role != "system"
    ]
    place, rest = 0, []
    for one in calls:
        asked = one.call.user_turn
        if one.is_earlier and asked and asked in said[place:]:
            place = said.index(asked, place)
            earlier[place].calls.append(one)
            earlier[place] = replace(earlier[place], is_repeated=asked in said[place + 1 :])
        else:
            rest.append(one)
    return rest


def _call_texts(call: ToolCall, marks: Sequence[Mark]) -> tuple[Pieces, dict[str, Pieces]]:
    """In the order and with the titles that a judge saw, or its quote could not be found."""
    texts = {"tool": call.name, "arguments": _indented(decoded(call.arguments))}
    if call.error:
        texts["error"] = call.error
    if call.result is not None:
        texts["result"] = unescaped(_indented(call.result))
    marked = pieces_across([part for pair in texts.items() for part in pair], marks)
    parts = dict(zip(texts, marked[1::2], strict=True))
    return parts.pop("tool"), parts


def _indented(value: Any) -> str:
    if isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False, indent=1, sort_keys=True)
