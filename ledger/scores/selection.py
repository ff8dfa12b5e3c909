"""The traces, sessions or spans that a list is asked for, as conditions on their rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from sqlalchemy import ColumnElement, Text, cast

from shadowscore.ledger.feedback import comparison
from shadowscore.ledger.queue import funnel
from shadowscore.ledger.queue.funnel import Stage
from shadowscore.ledger.queue.traces import in_segment
from shadowscore.ledger.review import filters
from shadowscore.ledger.review.filters import LabelFilter
from shadowscore.ledger.schema.pipeline import traces
from shadowscore.scorer.result import Flag
from shadowscore.scorer.tally import ALL_TRAFFIC, Segment


@dataclass(frozen=True, slots=True)
class Selection:
    start: datetime
    end: datetime
    segment: Segment = ALL_TRAFFIC
    flag: Flag | Literal["", "any", "none"] = ""
    label: LabelFilter | Literal[""] = ""
    stage: Stage | Literal["", "drawn"] = ""
    """Of the funnel, or `drawn` for the audit's random draws."""
    feedback: str = ""
    """A feedback score that they got. The range then holds for when it was given."""
    disliked: bool = True

    def during(self, time: ColumnElement[Any]) -> list[ColumnElement[bool]]:
        # These two have times of their own, by which their figures count.
        if self.feedback or self.stage == "drawn":
            return []
        return [time >= self.start, time < self.end]

    def conditions(self) -> Iterator[ColumnElement[bool]]:
        """On `traces`, and without the range."""
        rows, times = traces.c, (self.start, self.end)
        if self.segment != ALL_TRAFFIC:
            yield in_segment(self.segment)
        if self.flag in ("any", "none"):
            yield rows.priority > 0 if self.flag == "any" else rows.priority == 0
        elif self.flag:
            yield cast(rows.flags, Text).contains(f'"{self.flag}:', autoescape=True)
        if self.label:
            yield filters.labelled(rows.key, self.label)
        if self.stage == "drawn":
            yield filters.drawn(rows.key, *times)
        elif self.stage:
            yield funnel.at_stage(self.stage)
        if self.feedback:
            yield rows.key.in_(comparison.keys_rated(self.feedback, *times, disliked=self.disliked))
