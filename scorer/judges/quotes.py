"""Is a quote really in its passage? Case, spacing, punctuation and Unicode form do not count."""

import re
import unicodedata

# Scripts without spaces match character by character.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30fa\u30fc\u3400-\u9fff"
_TOKEN = re.compile(
    rf"[{_UNSPACED}]|(?:(?<![\w.])[-−](?=\d))?\d+(?:[.,]\d+)*|[^\W\d_{_UNSPACED}]+"
    r"|[<>≤≥%$€£\u0300-\u036f\u0900-\u0dff\u2600-\u27bf\U0001f000-\U0001faff]"
)
_GAP = re.compile(r"\[?(?:\.\.\.|…)\]?")
# Shorter pieces around a gap could be stitched into a sentence that the passage does not say.
_FEWEST_AROUND_A_GAP = 3


def _tokens(text: str) -> list[str]:
    plain = unicodedata.normalize("NFKC", text.replace("\\n", " ")).casefold().replace("−", "-")
    return _TOKEN.findall(plain)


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
