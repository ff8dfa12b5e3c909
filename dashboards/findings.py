"""Where in a case its results point: the words quoted or doubted, the calls and turns at fault.

A session's turns count from 1. Turn 0 is a trace or a span, and what a session has outside its
turns. A place within a turn is named by the heading under which a criterion's judge saw it.
"""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import count
from typing import Any, NamedTuple

from shadowscore.dashboards.highlights import Kind, Mark
from shadowscore.scorer.case import Case, Passage
from shadowscore.scorer.checks.reasons import Span
from shadowscore.scorer.judges import material
from shadowscore.scorer.result import ADVISORY, Result
from shadowscore.scorer.sessions import turn_of_call

INSTRUCTIONS = material.turn_heading("system")

_SECTION = re.compile(r"(?:turn (\d{1,6}), )?(tool call \d+|.*)", re.DOTALL)
_BORROWED = re.compile(r"turn-(\d{1,6}):(.*)", re.DOTALL)
_OF_A_CALL = re.compile(r"(?:call |tool:.*:)(\d+)", re.DOTALL)
_CLAIM_KEYS = {"claim": str, "verdict": str, "quote": str, "passage_id": str, "quoted": bool}


class Claim(NamedTuple):
    """One of the statements into which the support judge split an answer."""

    given: Mapping[str, Any]
    anchors: list[str]


class Findings:
    def __init__(self, case: Case, results: Sequence[Result]) -> None:
        self._case, self._numbers = case, count(1)
        self.marks: defaultdict[tuple[int, str], list[Mark]] = defaultdict(list)
        """By turn and heading."""
        self.offences: defaultdict[tuple[int, int], list[Mark]] = defaultdict(list)
        """One for each score that a call fails, by its turn and its position there."""
        self.failures: defaultdict[int, list[str]] = defaultdict(list)
        """The scores that each turn fails."""
        self.claims: list[Claim] = []
        self.anchors: defaultdict[str, list[str]] = defaultdict(list)
        """Those of each score's marks."""
        for result in results:
            self._add(result)

    def _mark(self, result: Result, words: str, kind: Kind, spans: Sequence[Span] = ()) -> Mark:
        mark = Mark(words, kind, result.name, f"place-{next(self._numbers)}", spans)
        self.anchors[result.name].append(mark.anchor)
        return mark

    def _add(self, result: Result) -> None:
        turn = named_turn(result, self._case) or 0
        if quote := verified_quote(result):
            place = _SECTION.match(str(result.details.get("section")))
            assert place is not None
            self.marks[int(place[1] or 0), place[2]].append(self._mark(result, quote, "quoted"))
        if result.role == "judge":
            for claim in filter(_is_a_claim, _listed(result, "claims")):
                self._add_claim(result, claim, turn)
        if result.passed is not False:
            return
        kind = _kind_of(result)
        spans = [(one[0], one[1]) for one in _listed(result, "spans") if _is_a_span(one)]
        for words in _listed(result, "fragments"):
            self.marks[turn, "answer"].append(self._mark(result, str(words), kind, spans))
        if result.role == "judge" and isinstance(words := result.details.get("evidence"), str):
            # What a rubric's judge cites for a grade. It is marked if the answer really holds it.
            self.marks[turn, "answer"].append(self._mark(result, words, "quoted"))
        for call in self._calls(result, turn):
            self.offences[call].append(self._mark(result, "", kind))
        for number in failed_turns(result, self._case):
            self.failures[number].append(result.name)

    def _add_claim(self, result: Result, claim: Mapping[str, Any], turn: int) -> None:
        anchors = []
        if claim["verdict"] != "supported":
            doubt = self._mark(result, claim["claim"], "doubted")
            self.marks[turn, "answer"].append(doubt)
            anchors.append(doubt.anchor)
        cited = claim["passage_id"]
        if self._case.turns and (borrowed := _BORROWED.fullmatch(cited)):
            turn, cited = int(borrowed[1]), borrowed[2]
        # Only the claim links to its evidence: the result would list every passage.
        quote = Mark(claim["quote"], "quoted", result.name, f"place-{next(self._numbers)}")
        self.marks[turn, _cited(cited)].append(quote)
        if cited == material.INSTRUCTIONS_ID:
            self.marks[0, INSTRUCTIONS].append(quote)
        elif (call := _OF_A_CALL.fullmatch(cited)) and not self._is_a_passage(turn, cited):
            self.marks[turn, f"tool call {call[1]}"].append(quote)
        self.claims.append(Claim(claim, [*anchors, quote.anchor]))

    def _is_a_passage(self, turn: int, cited: str) -> bool:
        cases = self._case.turns[turn - 1 : turn] if turn else [self._case]
        return any(one.id == cited for case in cases for one in case.evidence)

    def _calls(self, result: Result, turn: int) -> list[tuple[int, int]]:
        positions = [one for one in _listed(result, "calls") if type(one) is int]
        # A check that is run on each turn counts that turn's calls, and the others the session's.
        if not (turn and positions) or turn_of_call(self._case, min(positions)) != turn:
            return [(turn, position) for position in positions]
        every = [
            (number, position)
            for number, one in enumerate(self._case.turns, 1)
            for position in range(len(one.tool_calls))
        ]
        return [call for position, call in enumerate(every) if position in positions]

    def in_passage(self, turn: int, passage: Passage) -> list[Mark]:
        ((heading, _),) = material.passage_sections([passage])
        return [*self.marks[turn, heading], *self.marks[turn, _cited(passage.id)]]

    def in_call(self, turn: int, position: int) -> list[Mark]:
        """Calls from before a session's first trace are kept with it, and belong to no turn."""
        turns = (0, 1) if turn == 1 else (turn,)
        return [mark for one in turns for mark in self.marks[one, f"tool call {position + 1}"]]


def _kind_of(result: Result) -> Kind:
    return (
        "suspected"
        if result.role in ADVISORY
        else "doubted"
        if result.role == "judge"
        else "failed"
    )


def _is_a_span(one: Any) -> bool:
    return isinstance(one, list) and [type(at) for at in one] == [int, int] and 0 <= one[0] < one[1]


def verified_quote(result: Result) -> str | None:
    """A criterion's quote, if it was found in what the judge was shown."""
    quote = result.details.get("quote")
    return quote if isinstance(quote, str) and result.details.get("quoted") is True else None


def named_turn(result: Result, case: Case) -> int | None:
    turn = result.details.get("turn")
    return turn if _is_a_turn(turn, case) else None


def failed_turns(result: Result, case: Case) -> list[int]:
    """A pass can name its weakest turn, which is no failure."""
    named: list[Any] = [result.details.get("turn"), *_listed(result, "failed_turns")]
    return sorted({one for one in named if result.passed is False and _is_a_turn(one, case)})


def _is_a_turn(number: Any, case: Case) -> bool:
    return type(number) is int and 0 < number <= len(case.turns)


def _cited(passage_id: str) -> str:
    return f"cited as {passage_id}"


def _is_a_claim(claim: Any) -> bool:
    return isinstance(claim, dict) and all(
        isinstance(claim.get(key), kind) for key, kind in _CLAIM_KEYS.items()
    )


def _listed(result: Result, key: str) -> list[Any]:
    """A user's evaluator may put anything in its details."""
    found = result.details.get(key)
    return found if isinstance(found, list) else []
