"""Is quality all right?"""

from datetime import datetime, timedelta
from typing import NamedTuple

from fastapi import APIRouter, Request, Response
from sqlalchemy import Connection

from shadowscore.dashboards.charts import Chart
from shadowscore.dashboards.rendering import page
from shadowscore.dashboards.site import Site, ThisSite
from shadowscore.dashboards.timelines import marks, timeline
from shadowscore.dashboards.view import ThisView, View
from shadowscore.ledger.alerts import alerts, bands, notices
from shadowscore.ledger.queue import budget, slices, traces
from shadowscore.ledger.queue.funnel import funnel
from shadowscore.ledger.review import audit, review
from shadowscore.ledger.scores import instruments, outcomes, rollups
from shadowscore.scorer.alerts import Alert
from shadowscore.scorer.incidents import grouped
from shadowscore.scorer.tally import Segment, Tally
from shadowscore.scorer.times import floor_time
from shadowscore.scorer.units import UNITS
from shadowscore.scorer.verdict import PASSED_BY_UNIT, UNFLAGGED_BY_UNIT
from shadowscore.scorer.wording import counted

router = APIRouter()
_MOST_ALERTS, _MOST_WAITING = 50, 10_000
_HOUR = timedelta(hours=1)
_QUIET_SPELL = 3 * _HOUR
"""A small sample of thin traffic often has no trace for this long."""


@router.get("/")
def overview(request: Request, site: ThisSite, view: ThisView) -> Response:
    now = site.clock()
    with site.ledger.reading() as db:
        open_alerts = alerts.listed(db, only_open=True, limit=_MOST_ALERTS)
        open_alerts.sort(key=_urgency)
        alerting = _badges(open_alerts, view)
        members = alerts.members(db, {alert.incident or alert.id for alert in open_alerts})
        incidents = grouped({alert.id: alert for alert in [*open_alerts, *members]}.values())
        every = instruments.all_series(db)
        lines = [
            timeline(db, series, view.start, view.end, view.segment, site.drift.window)
            for series in every
            if series.current and series.name not in PASSED_BY_UNIT.values()
        ]
        lines.sort(key=lambda one: (one.series.name not in alerting, one.series.role == "trace"))
        totals = {one.series.name: one.total for one in lines}
        watched = {one.name for one in every if one.current}
        units = [unit for unit in UNITS if PASSED_BY_UNIT[unit] in watched] or [UNITS[0]]
        listed, oldest = slices.listed_range(db), traces.oldest_pending(db)
        return page(
            request,
            "overview",
            view=view,
            segments=segment_choices(db, site, view),
            incidents=incidents,
            alerting=alerting,
            stale=_staleness(db, site, now),
            charts=[Chart(one, floors=site.floors) for one in lines if one.total.count],
            without_values=[one for one in lines if not one.total.count],
            marks=marks(db, view.start, view.end),
            verdicts={
                unit: outcomes.verdicts(db, view.start, view.end, view.segment, unit)
                for unit in units
            },
            notices=notices.texts(db),
            learning_note=bands.learning_note(db, site.drift),
            flagged={unit: totals.get(UNFLAGGED_BY_UNIT[unit], Tally()) for unit in units},
            audits={unit: audit.report(db, view.start, view.end, unit=unit) for unit in units},
            waiting=review.count_unreviewed(db, _MOST_WAITING),
            most_waiting=_MOST_WAITING,
            limits=budget.current_limits(db),
            spent=budget.spent_on(db, floor_time(now, budget.DAY)),
            decision_limits=budget.current_limits(db, budget.DECISION_MODEL),
            decision_spent=budget.spent_on(db, floor_time(now, budget.DAY), budget.DECISION_MODEL),
            decision_pause=budget.unmended_pause(db, now, budget.DECISION_MODEL),
            funnels={unit: funnel(db, view.start, view.end, unit, view.segment) for unit in units},
            listed_until=listed and min(listed[1], now),
            lag_minutes=oldest and max(0, round((now - oldest).total_seconds() / 60)),
        )


class Staleness(NamedTuple):
    since: datetime
    age: str


def _staleness(db: Connection, site: Site, now: datetime) -> Staleness | None:
    """Without fresh results, the lack of alerts says nothing. A stopped service raises none."""
    if (bucket := rollups.last_evaluated(db, now)) is None:
        return None
    since = bucket + rollups.bucket_width(site.drift.window)
    if (age := now - since) <= max(_QUIET_SPELL, site.drift.silence, site.drift.window):
        return None
    in_words = counted(age.days, "day") if age.days > 1 else counted(age // _HOUR, "hour")
    return Staleness(since, in_words)


def _badges(open_alerts: list[Alert], view: View) -> dict[str | None, Alert]:
    """By score, its most urgent alert that can concern the traces in view."""
    key, value = view.segment
    concerning = [
        one
        for one in open_alerts
        if one.since < view.end and (one.segment[0] != key or one.segment[1] == value)
    ]
    # An alert on the very segment comes before one that only overlaps it.
    concerning.sort(key=lambda one: bool(key) and one.segment != view.segment)
    return {one.name: one for one in reversed(concerning)}


def _urgency(alert: Alert) -> tuple[bool, bool]:
    return alert.severity != "critical", alert.kind != "score_drop"


def segment_choices(db: Connection, site: Site, view: View) -> list[Segment]:
    seen = rollups.segments_seen(db, view.start, view.end)
    return sorted({view.segment, *(one for one in seen if one[0] in site.drift.counted_segments)})
