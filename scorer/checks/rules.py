"""Reads English sentences as saying what must, may or must not be done, and in what order."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from shadowscore.scorer.checks import rule_words as english
from shadowscore.scorer.checks.rule_words import Force, stems

_LONGEST = 600
_NO_WORDS: frozenset[str] = frozenset()
# "Do not restart until it is inspected" requires the inspection.
_OF_THE_CONDITION = {
    Force.FORBIDDEN: Force.REQUIRED,
    Force.AVOIDED: Force.EXPECTED,
    Force.DISCOURAGED: Force.ADVISED,
}
_SOFTENED = {
    Force.FORBIDDEN: Force.DISCOURAGED,
    Force.AVOIDED: Force.DISCOURAGED,
    Force.REQUIRED: Force.ADVISED,
    Force.EXPECTED: Force.ADVISED,
    Force.NONE: Force.ADVISED,
    Force.PERMITTED: Force.ADVISED,
}


class Statement(NamedTuple):
    """Each part is a set of word stems."""

    force: Force
    act: frozenset[str]
    """What the force applies to."""
    first: frozenset[str] = _NO_WORDS
    second: frozenset[str] = _NO_WORDS
    """`first` comes before `second`."""
    occasion: str = ""
    """The leading word of what the act is tied to: `restart` in "before restarting the pump"."""
    scope: frozenset[str] = _NO_WORDS
    """When it applies."""
    exception: frozenset[str] = _NO_WORDS

    @property
    def words(self) -> frozenset[str]:
        return self.act | self.first | self.second | self.scope


def statements(sentence: str) -> Iterator[Statement]:
    # Anything longer is a table or run-on text, in which nearness means nothing.
    if len(sentence) > _LONGEST:
        return
    text = english.plain(sentence)
    if sequence := _sequence(text):
        yield sequence
    previous = _NO_WORDS
    for clause in _clauses(text):
        statement = _statement(clause)
        # In "an inspection helps, but it is not required", the second act is the first.
        statement = statement if statement.act else statement._replace(act=previous)
        previous = statement.act
        if statement.act:
            yield statement


def _clauses(text: str) -> Iterator[str]:
    for part in re.split(english.CLAUSE_BREAK, text):
        pieces = re.split(r"( and |, (?=(?:you|it|they|do|never) ))", part)
        clause = pieces[0]
        for joint, piece in zip(pieces[1::2], pieces[2::2], strict=True):
            if _force(piece)[0] is not Force.NONE and _force(clause)[0] is not Force.NONE:
                yield clause
                clause = piece
            else:
                clause += joint + piece
        yield clause


def _sequence(text: str) -> Statement | None:
    """As in "restart the pump and inspect it afterwards"."""
    has_clue = any(clue in text for clue in english.SEQUENCE_CLUES)
    for pattern in english.SEQUENCES if has_clue else ():
        if (found := re.fullmatch(pattern, text)) and not re.search(english.NEGATIVE, text):
            first, second = stems(found["first"]), stems(found["second"])
            return Statement(Force.NONE, frozenset(first), frozenset(first), frozenset(second))
    return None


def _statement(clause: str) -> Statement:
    clause, softened = re.subn(english.SOFTENER, " ", clause)
    only = "only" in clause and bool(re.search(r"\bonly\b", clause))
    main, link, other = _split(clause, english.LINK)
    main, word, scope = _split(main, english.SCOPE)
    if other and not word:
        other, word, scope = _split(other, english.SCOPE)
    force, main = _force(main)
    if force is Force.NONE and link:
        force = _force(other)[0] if link in ("before", "after") and not main.strip() else force
    if force is Force.NONE and _is_command(main):
        force = Force.REQUIRED if link in ("before", "until") else Force.EXPECTED
    if only and not link and word in ("if", "when") and force in english.ALLOWING:
        link, other, scope = "after", scope, ""
    elif force is Force.PERMITTED and not link and main.startswith("only "):
        # "Only electricians may service it" requires an electrician.
        force = Force.REQUIRED
    statement = _tied(force, stems(main), link, stems(_force(other)[1]), only=only)
    if softened:
        statement = statement._replace(force=_SOFTENED.get(statement.force, statement.force))
    if not scope:
        return statement
    words = frozenset(stems(scope))
    return (
        statement._replace(exception=words) if word == "except" else statement._replace(scope=words)
    )


def _tied(force: Force, main: list[str], link: str, other: list[str], *, only: bool) -> Statement:
    """Put the force on the thing that is really demanded."""
    act, rest = frozenset(main), frozenset(other)
    if not link or not other:
        return Statement(force, act)
    condition = Statement(Force.REQUIRED, rest, rest, act, main[0] if main else "")
    if link == "after":
        if only and force not in _OF_THE_CONDITION:
            return condition
        if force in _OF_THE_CONDITION or force is Force.WAIVED:
            return Statement(force, act, scope=rest | {"after"})
        return Statement(force, act, rest, act, other[0])
    if force in _OF_THE_CONDITION:
        return condition._replace(force=_OF_THE_CONDITION[force])
    if link == "without":
        waived = force in english.ALLOWING
        return Statement(Force.WAIVED, rest, scope=act) if waived else Statement(force, act)
    if link == "unless":
        return Statement(force, act, exception=rest)
    if link == "until":
        return Statement(force, act, scope=rest)
    return Statement(force, act, act, rest, other[0])


def _split(clause: str, pattern: str) -> tuple[str, str, str]:
    """The main part, the linking word, and the part that it leads, wherever that stands."""
    found = re.search(pattern, clause)
    if not found:
        return clause, "", ""
    head, tail = clause[: found.start()], clause[found.end() :]
    if not stems(head) and _force(head)[0] is Force.NONE:
        # "Before restarting, inspect it", with or without its comma.
        turn = re.search(",", tail) or re.search(english.MAIN_CLAUSE, tail)
        if turn:
            return head + tail[turn.start() :], found[1], tail[: turn.start()]
    elif (
        _force(head)[0] is Force.NONE
        and (turn := re.search(english.PREDICATE, tail))
        and not _is_command(head)
    ):
        # "Restarting before an inspection is forbidden."
        return head + tail[turn.start() :], found[1], tail[: turn.start()]
    return head, found[1], tail


@lru_cache(maxsize=16)
def _force(text: str) -> tuple[Force, str]:
    """The force, and the text without the words that gave it."""
    found: set[Force] = set()

    def take(cue: re.Match[str]) -> str:
        found.add(Force[cue.lastgroup or ""])
        return " "

    rest = re.sub(english.CUES, take, text)
    if not found:
        return Force.NONE, text
    force = min(found)
    if (force is Force.ADVISED and re.search(english.NEGATIVE, rest)) or (
        force is Force.ADVISED and Force.AVOIDED in found
    ):
        force = Force.DISCOURAGED
    elif re.search(english.NEGATIVE, rest):
        force = english.negated(force, text)
    if re.search(english.OMISSION, rest):
        force = english.OF_OMITTING.get(force, force)
    return force, rest


def _is_command(text: str) -> bool:
    found = re.match(english.COMMAND, text)
    return bool(found and stems(found[1]))
