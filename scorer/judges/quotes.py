"""Is a quote really in its passage? Case, spacing, punctuation and Unicode form do not count."""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache

# Scripts without spaces match character by character.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30fa\u30fc\u3400-\u9fff"
_TOKEN = re.compile(
    rf"[{_UNSPACED}]|(?:(?<![\w.])[-−](?=\d))?\d+(?:[.,]\d+)*|[^\W\d_{_UNSPACED}]+"
    r"|[<>≤≥%$€£\u0300-\u036f\u0900-\u0dff\u2600-\u27bf\U0001f000-\U0001faff]"
)
_GAP = re.compile(r"\[?(?:\.\.\.|…)\]?")
# Shorter pieces around a gap could be stitched into a sentence that the passage does not say.
_FEWEST_AROUND_A_GAP = 3
_LONGEST_CLUSTER = 8


def _tokens(text: str) -> list[str]:
    return _TOKEN.findall(_plain(text.replace("\\n", " ")))


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold().replace("−", "-")


def is_quoted(quote: str, passage: str) -> bool:
    if _verbatim(quote, passage):
        return True
    pieces = [tokens for piece in _GAP.split(quote) if (tokens := _tokens(piece))]
    if not pieces or (len(pieces) > 1 and min(map(len, pieces)) < _FEWEST_AROUND_A_GAP):
        return False
    text, position = f" {' '.join(_tokens(passage))} ", 0
    for piece in map(" ".join, pieces):
        if (position := text.find(f" {piece} ", position)) < 0:
            return False
        position += len(piece)
    return True


def _verbatim(quote: str, passage: str) -> bool:
    """The usual case, and far quicker. "5 Nm" is not a quote from "45 Nm"."""
    start = passage.find(quote)
    around = passage[max(start - 1, 0) : start] + passage[start + len(quote) :][:1]
    return start >= 0 and not around.strip() and any(map(str.isalnum, quote))


def quote_spans(quote: str, passage: str) -> list[tuple[int, int]]:
    """Where a quote stands, by the same reading that verifies it. A gap parts it into several."""
    tokens = token_spans(passage) if quote.strip() else []
    words = [word for word, _, _ in tokens]

    def find(wanted: list[str], start: int) -> int | None:
        starts = (at for at in range(start, len(words)) if words[at] == wanted[0])
        return next((at for at in starts if words[at : at + len(wanted)] == wanted), None)

    # The dots may be the passage's own.
    for parts in ([quote], _GAP.split(quote)):
        spans, position = [], 0
        for wanted in filter(None, map(_tokens, parts)):
            if (at := find(wanted, position)) is None:
                break
            position = at + len(wanted)
            spans.append((tokens[at][1], tokens[position - 1][2]))
        else:
            if spans:
                return spans
    start = passage.find(quote)
    return [(start, start + len(quote))] if _verbatim(quote, passage) else []


@lru_cache(maxsize=8)
def token_spans(text: str) -> list[tuple[str, int, int]]:
    """Each word, number or sign in its plain form, with its start and end in the text."""
    text = text.replace("\\n", "  ")
    if text.isascii():
        return [(one[0], *one.span()) for one in _TOKEN.finditer(text.lower())]
    forms = [(_plain(text[start:end]), start, end) for start, end in _clusters(text)]
    origins = [(start, end) for form, start, end in forms for _ in form]
    found = _TOKEN.finditer("".join(form for form, _, _ in forms))
    return [(one[0], origins[one.start()][0], origins[one.end() - 1][1]) for one in found]


def _clusters(text: str) -> Iterator[tuple[int, int]]:
    """Characters that are normalised together, such as a letter and its accent."""
    start = 0
    for at, character in enumerate(text[1:], 1):
        last = text[start:at][-_LONGEST_CLUSTER:]
        if character.isascii() or not (
            unicodedata.combining(character)
            or _plain(last + character) != _plain(last) + _plain(character)
        ):
            yield start, at
            start = at
    yield start, len(text)
