"""The alerts, and from one alert to its cause."""

from datetime import timedelta
from typing import Annotated, Literal

from fastapi import APIRouter, Form, HTTPException, Query, Request, Response
from fastapi.responses import RedirectResponse

from shadowscore.dashboards import cookies, links
from shadowscore.dashboards.alert_evidence import evidence_for
from shadowscore.dashboards.rendering import page
from shadowscore.dashboards.site import ThisSite
from shadowscore.ledger.alerts import alerts
from shadowscore.ledger.sql import database_now
from shadowscore.scorer.alerts import ACCEPTABLE
from shadowscore.scorer.incidents import grouped

router = APIRouter()
_PAGE = 100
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
        evidence = evidence_for(db, site, alert) if alert.is_about_traffic else None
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
        evidence=evidence,
    )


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
