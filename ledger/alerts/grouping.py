"""Putting stored alerts into incidents."""

from collections.abc import Collection
from dataclasses import replace
from datetime import datetime, timedelta

from sqlalchemy import Connection, select, update

from shadowscore.ledger.alerts.alerts import LOCK, acts, members, with_acts
from shadowscore.ledger.schema.alerts import alerts
from shadowscore.ledger.sql import chunks, serialise
from shadowscore.scorer.alerts import Alert
from shadowscore.scorer.hashing import digest
from shadowscore.scorer.incidents import Incident, grouped, incident_for


def assign(db: Connection, window: timedelta, now: datetime) -> None:
    """Place the new alerts, and place again those that are about to page."""
    serialise(db, LOCK)
    may_page = alerts.c.untold_news & alerts.c.resolved_at.is_(None)
    may_page &= alerts.c.told.is_distinct_from("critical")
    query = select(alerts).where(alerts.c.incident.is_(None) | may_page)
    rows = {row.id: row for row in db.execute(query)}
    due = []
    for alert in with_acts(db, [Alert.model_validate_json(row.body) for row in rows.values()]):
        incident = rows[alert.id].incident
        if incident is None or (alert.severity == "critical" and not alert.resolved_at):
            due.append(alert.model_copy(update={"incident": incident}))
    if not due:
        return
    placed = _joinable(db, min(alert.raised_at for alert in due))
    paged: dict[str, datetime] = {}
    for some in chunks(list(placed)):
        query = select(alerts).where(alerts.c.id.in_(some), alerts.c.paged_at.is_not(None))
        paged |= {row.id: row.paged_at for row in db.execute(query)}
    answered = {
        alert_id: min(times)
        for alert_id, done in acts(db, placed).items()
        if (times := [one.at for one in done if one.act in ("acknowledge", "snooze")])
    }

    def dated(incident: Incident, unpaged: datetime | None) -> Incident:
        ids = [one.id for one in incident.members]
        return replace(
            incident,
            answered_at=min((answered[one] for one in ids if one in answered), default=None),
            paged_at=min((paged[one] for one in ids if one in paged), default=unpaged),
        )

    for alert in sorted(due, key=lambda one: (one.found_at, one.id)):
        # What a backfill found may become news much later, and its page is then a fresh one.
        live = now if rows[alert.id].untold_news else None
        incidents = [dated(one, live) for one in grouped(placed.values())]
        chosen = incident_for(alert, incidents, window, live or alert.found_at)
        placed[alert.id] = alert.model_copy(update={"incident": chosen})
        if chosen != alert.incident:
            _move(db, [alert.id], chosen)


def release_warnings(db: Connection, incident: Incident) -> bool:
    """Once a person has accepted what paged, the warnings left must not keep the page open."""
    left = [one for one in incident.members if one.resolved_at is None]
    is_accepted = any(one.accepted_by for one in incident.criticals)
    if not (left and is_accepted) or any(one.severity == "critical" for one in left):
        return False
    _move(db, [one.id for one in left], digest(incident.id, "warnings", length=8))
    return True


def _move(db: Connection, alert_ids: Collection[str], incident: str) -> None:
    db.execute(update(alerts).where(alerts.c.id.in_(alert_ids)).values(incident=incident))


def _joinable(db: Connection, since: datetime) -> dict[str, Alert]:
    """The members of open incidents, and of past ones that nobody has heard of or closed."""
    is_recent = alerts.c.resolved_at.is_(None) | (alerts.c.resolved_at >= since)
    ids = set(db.scalars(select(alerts.c.incident).where(is_recent, alerts.c.incident != "")))
    heard: set[str] = set()
    for some in chunks(list(ids)):
        query = select(alerts.c.incident).where(alerts.c.incident.in_(some))
        heard.update(db.scalars(query.where(alerts.c.told.is_not(None))))
    return {
        alert.id: alert
        for one in grouped(members(db, ids))
        if one.resolved_at is None
        or not (one.id in heard or any(a.resolved_by or a.accepted_by for a in one.members))
        for alert in one.members
    }
