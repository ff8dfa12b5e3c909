"""Cutting a text into the pieces that results point at, and those between them."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Literal, NamedTuple

from shadowscore.scorer.checks.reasons import Span
from shadowscore.scorer.judges.quotes import quote_spans, token_spans

Kind = Literal["quoted", "doubted", "failed", "suspected"]
"""Quoted by a judge, doubted by a judge, failed by an exact check, or flagged by a heuristic."""

_LONGEST_QUOTE, _MOST_PLACES = 2000, 50


@dataclass(frozen=True, slots=True, eq=False)
class Mark:
    """Words that one result points at."""

    words: str
    kind: Kind
    score: str = ""
    anchor: str = ""
    """For a link to the place."""
    spans: Sequence[Span] = ()
    """Where a check found them, if it said."""


class Piece(NamedTuple):
    text: str
    marks: tuple[Mark, ...] = ()
    anchors: tuple[str, ...] = ()


Pieces = list[Piece]
"""A text, in order."""


def pieces(text: str, marks: Iterable[Mark]) -> Pieces:
    return pieces_across([text], marks)[0]


def pieces_across(texts: Sequence[str], marks: Iterable[Mark]) -> list[Pieces]:
    """For texts that the judge read as one, so that a quote can run from one into the next."""
    whole = "\n".join(texts)
    found = [(span, mark) for mark in marks for span in _places(mark, whole)]
    starts = accumulate((len(text) + 1 for text in texts), initial=0)
    return [_cut(whole, at, at + len(text), found) for text, at in zip(texts, starts, strict=False)]


def has_mark(*texts: Pieces) -> bool:
    return any(piece.marks for text in texts for piece in text)


def _places(mark: Mark, text: str) -> list[Span]:
    words = mark.words[:_LONGEST_QUOTE]
    if mark.kind in ("quoted", "doubted"):
        return quote_spans(words, text)
    # Redaction moves the text, and older results and users' checks give no positions.
    exact = [(start, end) for start, end in mark.spans if text[start:end] == mark.words]
    return exact or _occurrences(words, text)[:_MOST_PLACES] or quote_spans(words, text)


def _occurrences(words: str, text: str) -> list[Span]:
    """Whole words and numbers if there are any, since "$15" is not meant where "$150" stands."""
    every = [one.span() for one in re.finditer(re.escape(words), text)] if words.strip() else []
    inside = {at for _, start, end in token_spans(text) for at in range(start + 1, end)}
    return [span for span in every if inside.isdisjoint(span)] or every


def _cut(text: str, start: int, end: int, found: Sequence[tuple[Span, Mark]]) -> Pieces:
    edges = sorted({at for span, _ in found for at in span if start < at < end})
    return [
        Piece(
            text[left:right],
            tuple(mark for (first, last), mark in found if first <= left < right <= last),
        )
        for left, right in pairwise([start, *edges, end])
    ]
