"""An alert is one incident from start to end; a message tells a channel what changed in some."""

from datetime import datetime
from typing import Any, Literal

from shadowscore.scorer.case import Record
from shadowscore.scorer.tally import ALL_TRAFFIC, Segment

AlertKind = Literal[
    "floor",
    "score_drop",
    "mix_shift",
    "review_load",
    "review_backlog",
    "unscored",
    "not_applicable",
    "silence",
    "budget",
    "thinned",
    "judge_drift",
]
Severity = Literal["warning", "critical"]
AlertChange = Literal["raised", "escalated", "updated", "resolved"]

ACCEPTABLE: tuple[AlertKind, ...] = (
    "score_drop",
    "mix_shift",
    "review_load",
    "unscored",
    "not_applicable",
    "judge_drift",
)
"""The kinds that a person can close by accepting the change. The others end with their cause."""

MOST_WORST, _LONGEST_REASON = 3, 200


def one_line(reason: str) -> str:
    return " ".join(reason.split())[:_LONGEST_REASON]


def shown_segment(segment: Segment) -> dict[str, str]:
    """`{}` for all traffic, else `{"plan": "pro"}`."""
    return {} if segment == ALL_TRAFFIC else {segment[0].removeprefix("metadata."): segment[1]}


class WorstTrace(Record):
    trace_id: str
    value: float | None
    reason: str
    link: str | None = None


class Alert(Record):
    """The ledger and the outbox store these, so add only optional fields."""

    id: str
    kind: AlertKind
    severity: Severity
    """The highest that it has reached."""
    name: str | None = None
    """The score, or for `judge_drift` the judge."""
    instrument: str | None = None
    segment: Segment = ALL_TRAFFIC
    """The segment that explains it."""
    summary: str
    """Plain text. Segment values in it come from traces."""
    raised_at: datetime
    """For what is found window by window, the end of the window."""
    escalated_at: datetime | None = None
    since: datetime
    """When the trouble probably began."""
    until: datetime | None = None
    """The end of the last window that `value` covers."""
    baseline: float | None = None
    floor: float | None = None
    """The `at_least` of the floor that raised it."""
    value: float | None = None
    count: int | None = None
    """The results behind `value`, or the failures of a floor that allows none."""
    appeared: tuple[Segment, ...] = ()
    """Releases, models and prompt versions first seen around `since`, in which the drop lies."""
    gradual: bool = False
    """A slow decline. Its `baseline` is the best level that the score has held."""
    worst: tuple[WorstTrace, ...] = ()
    resolved_at: datetime | None = None
    resolution: str | None = None
    acknowledged_by: str | None = None
    accepted_by: str | None = None
    resolved_by: str | None = None
    snoozed_until: datetime | None = None

    def to_json(self) -> dict[str, Any]:
        """The public form, for `--json` and webhooks."""
        return self.model_dump(mode="json") | {
            "segment": shown_segment(self.segment),
            "appeared": [shown_segment(segment) for segment in self.appeared],
        }


class Notice(Record):
    change: AlertChange
    alert: Alert

    @property
    def headline(self) -> str:
        state = {"raised": self.alert.severity, "escalated": "critical"}.get(
            self.change, self.change
        )
        return f"[{state}] {self.alert.kind}" + (f": {self.alert.name}" if self.alert.name else "")

    @property
    def text(self) -> str:
        alert = self.alert
        if self.change == "resolved":
            return f"{alert.resolution} It was: {alert.summary} (alert {alert.id})"
        traces = (f"- {t.link or t.trace_id} {t.reason}".rstrip() for t in alert.worst)
        return "\n".join([f"{alert.summary} (alert {alert.id})", *traces])


class AlertMessage(Record):
    """One outbox message: a critical incident's news, or all the warnings of one window.

    Title and body are plain text, and hold text from traces.
    """

    version: Literal[1] = 1
    id: str
    notices: tuple[Notice, ...]

    @property
    def severity(self) -> Severity:
        critical = any(notice.alert.severity == "critical" for notice in self.notices)
        return "critical" if critical else "warning"

    @property
    def title(self) -> str:
        if len(self.notices) == 1:
            return f"shadowscore {self.notices[0].headline}"
        return f"shadowscore: news of {len(self.notices)} warnings"

    @property
    def body(self) -> str:
        if len(self.notices) == 1:
            return self.notices[0].text
        return "\n\n".join(f"{notice.headline}\n{notice.text}" for notice in self.notices)


def destination(channel: str) -> str:
    """The outbox destination of a channel's messages."""
    return f"alerts:{channel}"
