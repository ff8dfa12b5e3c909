"""The summary's figures. Values have their own sign, also where lower is better."""

from datetime import datetime
from typing import Any, Literal

from pydantic import Field

from shadowscore.scorer.alerts import Severity, shown_segment
from shadowscore.scorer.case import Record
from shadowscore.scorer.evaluator import Scale
from shadowscore.scorer.review.report import AuditReport
from shadowscore.scorer.tally import Segment
from shadowscore.scorer.units import Unit

Trend = Literal["worse", "better", "no_clear_change", "changed", "too_few", "no_data", "classes"]


class ClassShare(Record):
    label: str
    share: float
    count: int


class Level(Record):
    mean: float | None = None
    count: int = 0
    users: int = 0
    """A result without a user counts under its session, or else alone."""
    counted_as: int = 0
    """The users that the interval rests on: more than `users` where an id is always busy."""
    undecided: int = 0
    classes: tuple[ClassShare, ...] = ()


class ScoreChange(Record):
    name: str
    instrument: str
    scale: Scale = Field(exclude=True)
    lower_is_better: bool
    verdict: Trend
    this_week: Level
    last_week: Level
    """Under the same instrument."""
    difference: float | None = None
    low: float | None = None
    high: float | None = None
    notes: tuple[str, ...] = ()


class WorstSegment(Record):
    segment: Segment
    name: str
    """The score in which it is furthest behind."""
    scale: Scale = Field(exclude=True)
    inside: Level
    others: Level
    difference: float
    low: float
    high: float


class Incident(Record):
    id: str
    alerts: tuple[str, ...]
    severity: Severity
    summary: str
    raised_at: datetime
    resolved_at: datetime | None
    """None if it was open at the end of the week."""


class ReviewLoad(Record):
    arrived: int
    reviewed: int
    arrived_last_week: int
    reviewed_last_week: int
    waiting_now: int


class ModelSpend(Record):
    model: str
    usd: float
    calls: int
    unpriced_calls: int
    usd_last_week: float
    calls_last_week: int
    unpriced_calls_last_week: int


class Summary(Record):
    since: datetime
    until: datetime
    data_until: datetime | None
    """The end of the ledger's last hour with a result, even if that is after the week."""
    scores: tuple[ScoreChange, ...]
    incidents: tuple[Incident, ...]
    incidents_last_week: int
    worst_segments: tuple[WorstSegment, ...]
    segments_compared: int
    audit: dict[Unit, AuditReport]
    review: ReviewLoad
    spend: tuple[ModelSpend, ...]

    def to_json(self) -> dict[str, Any]:
        """The public form, for `--json` and webhooks."""
        found = self.model_dump(mode="json")
        for row, one in zip(found["worst_segments"], self.worst_segments, strict=True):
            row["segment"] = shown_segment(one.segment)
        return found
