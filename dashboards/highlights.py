"""Finding a judge's quotes in the text that they come from."""

import re
from collections.abc import Iterable
from itertools import groupby

_LONGEST_QUOTE = 2000


def pieces(text: str, quotes: Iterable[str]) -> list[tuple[str, bool]]:
    """The text, cut into what is quoted and what is not. Case and punctuation may differ."""
    marked = bytearray(len(text))
    for quote in quotes:
        words = re.findall(r"\w+", quote[:_LONGEST_QUOTE])
        if words and (found := re.search(r"\W+".join(map(re.escape, words)), text, re.IGNORECASE)):
            marked[found.start() : found.end()] = b"\1" * len(found[0])
    if not any(marked):
        return [(text, False)]
    cut, position = [], 0
    for is_marked, run in groupby(marked):
        length = len(bytes(run))
        cut.append((text[position : position + length], bool(is_marked)))
        position += length
    return cut
