"""An alert is one trouble from start to end; a message tells a channel what changed in some."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from pydantic import Field

from shadowscore.scorer.case import Record
from shadowscore.scorer.tally import ALL_TRAFFIC, Segment
from shadowscore.scorer.wording import counted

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

_TITLES: dict[AlertKind, str] = {
    "floor": "{} is under its floor",
    "score_drop": "{} got worse",
    "mix_shift": "{} moved with the mix of traffic",
    "review_load": "More is flagged for review",
    "review_backlog": "Reviews are falling behind",
    "unscored": "Verdicts are missing from {}",
    "not_applicable": "{} stopped applying",
    "silence": "Nothing is getting through",
    "budget": "A budget is holding evaluation back",
    "thinned": "The workers cannot keep up",
    "judge_drift": "The model behind {} needs a look",
}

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


class Reason(Record):
    text: str
    count: int
    trace_id: str | None = None
    """The trace that `text` is taken from, by which erasure finds it."""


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
    undone_by: str | None = None
    """Who took the accept back."""
    incident: str | None = None
    """Equal for alerts that share a page. The ledger keeps it beside the stored alert."""
    reasons: tuple[Reason, ...] = ()
    changes: tuple[str, ...] = ()
    """To evaluators, models and sampling, around `since`."""

    @property
    def is_about_traffic(self) -> bool:
        """The others are about the service itself."""
        return self.until is not None

    @property
    def found_at(self) -> datetime:
        """When it reached its severity."""
        return self.escalated_at or self.raised_at

    @property
    def title(self) -> str:
        title = _TITLES[self.kind].format(self.name or "a score")
        if self.name and self.kind in ("silence", "budget"):
            title += f" ({self.name})"
        where = shown_segment(ALL_TRAFFIC if self.kind == "mix_shift" else self.segment)
        return title + "".join(f' in {key} "{one_line(value)}"' for key, value in where.items())

    @property
    def explanation(self) -> list[str]:
        """Lines to follow the summary."""
        lines = [f"Changed around then: {'; '.join(self.changes)}."] if self.changes else []
        if self.reasons:
            lines += ["Commonest reasons:"]
            lines += [f"- {one.text} ({counted(one.count, 'time')})" for one in self.reasons]
        if self.worst:
            lines += ["Examples:"]
            lines += [f"- {t.link or t.trace_id} {t.reason}".rstrip() for t in self.worst]
        return lines

    def to_json(self) -> dict[str, Any]:
        """The public form, for `--json` and webhooks."""
        return self.model_dump(mode="json") | {
            "segment": shown_segment(self.segment),
            "appeared": [shown_segment(segment) for segment in self.appeared],
        }


class Notice(Record):
    change: AlertChange
    alert: Alert


class IncidentNews(Record):
    """What a message's notices mean for one incident, and so for its page."""

    id: str
    change: AlertChange
    others: tuple[str, ...] = ()
    """The summaries of its open alerts that have no notice in the message."""
    absorbed: tuple[str, ...] = ()
    """Incidents of warnings that turned out to be part of this one, and end with this news."""


@dataclass(frozen=True, slots=True)
class Report:
    """One incident's part of a message, in words."""

    news: IncidentNews
    notices: tuple[Notice, ...]
    """The one that explains most comes first."""
    dashboard: str | None = None

    @property
    def url(self) -> str | None:
        return self.dashboard and f"{self.dashboard}/alerts/{self.notices[0].alert.id}"

    @property
    def headline(self) -> str:
        lead, change = self.notices[0].alert, self.news.change
        state = {"raised": lead.severity, "escalated": "critical"}.get(change, change)
        more = len(self.notices) - 1 + len(self.news.others)
        return f"[{state}] {lead.title}" + (f", with {counted(more, 'other alert')}" * bool(more))

    @property
    def text(self) -> str:
        lead, *rest = (notice.alert for notice in self.notices)
        lines = [
            _line(lead),
            *filter(None, [self.url]),
            *(() if lead.resolved_at else lead.explanation),
        ]
        if also := [*map(_line, rest), *self.news.others]:
            lines += ["In the same incident:", *(f"- {line}" for line in also)]
        return "\n".join(lines)


def _line(alert: Alert) -> str:
    ending = f"{alert.resolution} It was: " if alert.resolution else ""
    return f"{ending}{alert.summary} (alert {alert.id})"


class AlertMessage(Record):
    """One outbox message: a critical incident's news, or all the warnings of one window.

    Title and body are plain text, and hold text from traces.
    """

    version: Literal[1] = 1
    id: str
    notices: tuple[Notice, ...]
    incidents: tuple[IncidentNews, ...] = ()
    dashboard: str | None = Field(None, exclude=True)
    """Its address, which a channel adds as it sends."""

    @property
    def reports(self) -> list[Report]:
        """In a message that an earlier release left in the outbox, each alert stands alone."""
        alone = (IncidentNews(id=one.alert.id, change=one.change) for one in self.notices)
        return [
            Report(
                news,
                tuple(n for n in self.notices if (n.alert.incident or n.alert.id) == news.id),
                self.dashboard,
            )
            for news in self.incidents or alone
        ]

    @property
    def severity(self) -> Severity:
        critical = any(notice.alert.severity == "critical" for notice in self.notices)
        return "critical" if critical else "warning"

    @property
    def title(self) -> str:
        if len(reports := self.reports) == 1:
            return f"shadowscore {reports[0].headline}"
        return f"shadowscore: news of {len(self.notices)} warnings"

    @property
    def body(self) -> str:
        if len(reports := self.reports) == 1:
            return reports[0].text
        return "\n\n".join(f"{report.headline}\n{report.text}" for report in reports)


def destination(channel: str) -> str:
    """The outbox destination of a channel's messages."""
    return f"alerts:{channel}"
