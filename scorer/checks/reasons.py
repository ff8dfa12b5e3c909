"""Wording shared by the checks' reasons, and the fragments that the dashboard marks."""

from collections.abc import Iterable
from typing import Any

from shadowscore.scorer.sensitive import find_sensitive

Span = tuple[int, int]

_LISTED = 5
_MARKED = 50
_QUOTED_LENGTH = 160


def listed(items: Iterable[str], separator: str = ", ") -> str:
    """The first few distinct items, and how many more there are."""
    distinct = list(dict.fromkeys(items))
    more = len(distinct) - _LISTED
    return separator.join(distinct[:_LISTED]) + (f" and {more} more" if more > 0 else "")


def shortened(text: str) -> str:
    """One line of bounded length. Half a secret would slip past redaction, so none is cut."""
    if len(text) > _QUOTED_LENGTH:
        cut = text.rfind(" ", _QUOTED_LENGTH // 2, _QUOTED_LENGTH)
        text = fragments(text, [(0, cut if cut > 0 else _QUOTED_LENGTH)])[0] + "…"
    return " ".join(text.split())


def located(text: str, spans: Iterable[Span]) -> dict[str, Any]:
    """A result's details for words so short that the answer may hold them rightly too."""
    marked = list(spans)[:_MARKED]
    return {"fragments": fragments(text, marked), "spans": [list(one) for one in marked]}


def fragments(text: str, spans: Iterable[Span]) -> list[str]:
    """The text of the first spans, widened to whole sensitive values so redaction knows them."""
    marked = list(spans)[:_MARKED]
    sensitive = find_sensitive(text) if marked else []
    found = []
    for start, end in marked:
        touched = [item for item in sensitive if item.start < end and start < item.end]
        if touched:
            start = min(start, touched[0].start - touched[0].lead)
            end = max(end, touched[-1].end + (text[touched[-1].end :][:1] == "@"))
        found.append(text[start:end])
    return list(dict.fromkeys(found))
