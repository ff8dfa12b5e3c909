"""The alerts, and from one alert to its cause."""

from datetime import timedelta
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Form, HTTPException, Query, Request, Response
from fastapi.responses import RedirectResponse
from sqlalchemy import Connection

from shadowscore.dashboards import cookies, links
from shadowscore.dashboards.charts import Chart
from shadowscore.dashboards.pages.score import series_of
from shadowscore.dashboards.rendering import page
from shadowscore.dashboards.site import Site, ThisSite
from shadowscore.dashboards.timelines import marks, timeline
from shadowscore.ledger.alerts import alerts
from shadowscore.ledger.scores import rollups
from shadowscore.ledger.sql import database_now
from shadowscore.scorer.alerts import ACCEPTABLE, Alert
from shadowscore.scorer.drift.absence import applied_share
from shadowscore.scorer.incidents import grouped
from shadowscore.scorer.tally import ALL_TRAFFIC, Tally
from shadowscore.scorer.times import floor_time

router = APIRouter()
_PAGE, _MOST_SEGMENTS = 100, 12
_SNOOZES = {"snooze": timedelta(hours=4), "unsnooze": timedelta()}
_DEEDS = {"accept": alerts.accept, "resolve": alerts.resolve, "undo": alerts.undo}


@router.get("/alerts")
def listed(
    request: Request, site: ThisSite, offset: Annotated[int, Query(ge=0, le=10**9)] = 0
) -> Response:
    with site.ledger.reading() as db:
        found = alerts.listed(db, limit=_PAGE + 1, offset=offset)
        still_open = [] if offset else alerts.listed(db, only_open=True)
        shown = {alert.id: alert for alert in [*still_open, *found[:_PAGE]]}
        whole = alerts.members(db, {alert.incident or alert.id for alert in shown.values()})
        snoozes = alerts.snoozes(db, database_now(db))
    incidents = grouped((shown | {alert.id: alert for alert in whole}).values())
    return page(
        request,
        "alerts",
        still_open=[one for one in incidents if not (one.resolved_at or offset)],
        ended=[one for one in incidents if one.resolved_at],
        snoozes=snoozes,
        next_offset=offset + _PAGE if len(found) > _PAGE else None,
    )


@router.get("/alerts/{alert_id}")
def one(request: Request, site: ThisSite, alert_id: str) -> Response:
    with site.ledger.reading() as db:
        if (alert := alerts.get(db, alert_id)) is None:
            raise HTTPException(404, "There is no such alert.")
        evidence = _evidence(db, site, alert) if alert.until else {"chart": None}
        acts = alerts.acts(db, [alert.id])[alert.id]
        incident = alerts.incident_of(db, alert)
        in_force = alerts.snoozes(db, database_now(db))
    scope = alerts.snooze_scope(alert)
    return page(
        request,
        "alert",
        alert=alert,
        acts=acts,
        acceptable=alert.kind in ACCEPTABLE,
        incident=incident,
        snooze=next((one for one in in_force if alerts.snooze_scope(one.alert) == scope), None),
        **evidence,
    )


def _evidence(db: Connection, site: Site, alert: Alert) -> dict[str, Any]:
    assert alert.name is not None
    assert alert.until is not None
    series, _ = series_of(db, alert.name, alert.instrument)
    key, window = (series.name, series.instrument), site.drift.window
    end = min(site.clock(), (alert.resolved_at or alert.until) + 6 * window)
    end = max(end, alert.until)
    start = alert.since - max(24 * window, 2 * (alert.until - alert.since))
    keys = site.drift.segments
    # A floor's incident begins at any time, and the rollups only at whole buckets.
    since = floor_time(alert.since, rollups.bucket_width(window))
    before = rollups.by_segment(db, key, since - site.drift.baseline, since, keys)
    during = rollups.by_segment(db, key, since, alert.until, keys)
    if alert.kind == "not_applicable":
        before, during = (
            {one: applied_share(tally) for one, tally in own.items()} for own in (before, during)
        )
    compared = [
        (one, before.get(one, Tally()), tally) for one, tally in during.items() if tally.count
    ]
    compared.sort(key=lambda row: (row[0] != alert.segment, row[2].mean))
    segment_chart = None
    if alert.segment != ALL_TRAFFIC:
        usual = before.get(alert.segment, Tally()).mean
        segment_chart = Chart(
            timeline(db, series, start, end, alert.segment, window), usual, site.floors
        )
    return {
        "chart": Chart(timeline(db, series, start, end, ALL_TRAFFIC, window), floors=site.floors),
        "segment_chart": segment_chart,
        "marks": marks(db, start, end),
        "compared": compared[:_MOST_SEGMENTS],
    }


@router.post("/alerts/{alert_id}")
def act(
    request: Request,
    site: ThisSite,
    alert_id: str,
    deed: Annotated[
        Literal["acknowledge", "accept", "undo", "resolve", "snooze", "unsnooze"], Form()
    ],
    name: Annotated[str, Form()] = "",
    note: Annotated[str, Form()] = "",
) -> Response:
    response = RedirectResponse(links.alert(alert_id), 303)
    person = cookies.acting_user(request, response, name)
    with site.ledger.writing() as db:
        if deed in _SNOOZES:
            alerts.snooze(db, alert_id, person, _SNOOZES[deed], note)
        else:
            _DEEDS.get(deed, alerts.acknowledge)(db, alert_id, person, note)
    return response
