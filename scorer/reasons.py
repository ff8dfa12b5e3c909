"""The commonest reasons behind an alert."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from datetime import datetime
from typing import NamedTuple

from shadowscore.scorer.alerts import Alert, Reason, one_line
from shadowscore.scorer.tally import ALL_TRAFFIC, Segment

_MOST = 3
_PARTICULARS = re.compile(r'"[^"]*"|“[^”]*”|`[^`]*`|(?<!\w)[$€£]?\d(?:[\d.,:]*\d)?%?')
_SEVERAL = re.compile(r"…(?:,? …)+")


def commonest(found: Iterable[Reason]) -> tuple[Reason, ...]:
    """Reasons that differ only in figures and quotations count as one, with an example."""
    alike: defaultdict[str, list[Reason]] = defaultdict(list)
    for one in found:
        if text := one_line(one.text):
            alike[_SEVERAL.sub("…", _PARTICULARS.sub("…", text))].append(one)
    merged = []
    for same in alike.values():
        example, count = max(same, key=lambda one: one.count), sum(one.count for one in same)
        text = one_line(example.text)
        text += " (or similar)" if any(one_line(one.text) != text for one in same) else ""
        merged.append(Reason(text=text, count=count, trace_id=example.trace_id))
    return tuple(sorted(merged, key=lambda one: (-one.count, one.text))[:_MOST])


def usual_level(alert: Alert) -> float:
    """A result that says neither pass nor fail counts against its score when it is below this."""
    return next((one for one in (alert.floor, alert.baseline) if one is not None), 1)


class PastReason(NamedTuple):
    """Of one row in a score history."""

    at: datetime
    value: float
    passed: bool | None
    segments: Collection[Segment]
    text: str


def in_history(alert: Alert, rows: Iterable[PastReason]) -> tuple[Reason, ...]:
    """`rows` are those of the alert's score."""
    level = 1 if alert.kind == "review_load" else usual_level(alert)
    return commonest(
        Reason(text=row.text, count=1)
        for row in rows
        if alert.since <= row.at < (alert.until or alert.since)
        and alert.segment in (ALL_TRAFFIC, *row.segments)
        and (row.value < level if row.passed is None else not row.passed)
    )
