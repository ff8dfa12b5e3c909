"""Storing alerts as they change, and turning the changes into messages."""

from collections.abc import Collection, Iterable
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import Connection, Row, select, update

from shadowscore.ledger.alerts import grouping
from shadowscore.ledger.alerts.alerts import members, snooze_scope, snoozes, with_acts
from shadowscore.ledger.alerts.explaining import explained
from shadowscore.ledger.queue import outbox
from shadowscore.ledger.schema.alerts import alerts
from shadowscore.ledger.sql import upsert
from shadowscore.scorer.alerts import (
    Alert,
    AlertChange,
    AlertKind,
    AlertMessage,
    IncidentNews,
    Notice,
    Report,
)
from shadowscore.scorer.hashing import digest
from shadowscore.scorer.incidents import Incident, grouped

_ENDED = "ended"


def save(db: Connection, alert: Alert, *, news: bool) -> None:
    """`news` is for the channels. Without it the alert only shows in lists and pages."""
    changing = {"resolved_at": alert.resolved_at, "body": alert.model_dump_json()}
    fixed = {"id": alert.id, "kind": alert.kind, "name": alert.name, "raised_at": alert.raised_at}
    statement = upsert(db, alerts).values(**fixed, **changing, untold_news=news, messages=0)
    again = changing | ({"untold_news": True} if news else {})
    db.execute(statement.on_conflict_do_update(index_elements=[alerts.c.id], set_=again))


def unresolved(db: Connection) -> list[Alert]:
    """Those that the monitor has not closed. One that a person closed says so."""
    bodies = db.scalars(select(alerts.c.body).where(alerts.c.resolved_at.is_(None)))
    return with_acts(db, [Alert.model_validate_json(body) for body in bodies])


def told(db: Connection, alert_ids: Collection[str]) -> set[str]:
    """Those of which the channels have heard."""
    query = select(alerts.c.id).where(alerts.c.id.in_(alert_ids), alerts.c.told.is_not(None))
    return set(db.scalars(query))


def tell(
    db: Connection,
    destinations: Collection[str],
    now: datetime,
    kind: AlertKind | None = None,
    window: timedelta = timedelta(hours=1),
) -> None:
    """Put the news in the outbox: a message per critical incident, and one for all warnings."""
    grouping.assign(db, window, now)
    untold = select(alerts.c.incident).where(alerts.c.untold_news, alerts.c.incident.is_not(None))
    ids = set(db.scalars(untold.where(alerts.c.kind == kind) if kind else untold))
    reports: list[tuple[Report, int]] = []
    for incident in grouped(members(db, ids)):
        if grouping.release_warnings(db, incident):
            (incident,) = grouped(members(db, [incident.id]))
        query = select(alerts).where(alerts.c.incident == incident.id)
        rows = {row.id: row for row in db.execute(query)}
        if report := _report(db, incident, rows, now):
            reports.append((report, sum(row.messages for row in rows.values())))
    outgoing = [
        outbox.OutboxMessage(destination, message.id, message.model_dump_json())
        for message in _messages(reports)
        for destination in destinations
    ]
    outbox.add(db, outgoing)


def _report(
    db: Connection, incident: Incident, rows: dict[str, Row[Any]], now: datetime
) -> Report | None:
    """Notes what it gives as told."""
    heard = {row.told for row in rows.values() if row.told and row.told_incident == incident.id}
    notices = []
    for alert, change in _changes(db, incident, rows, now):
        done: dict[str, object] = {"untold_news": False}
        if change:
            # Some receivers page for every critical alert that is raised.
            is_paged = "critical" in heard and alert.severity == "critical"
            said = "updated" if is_paged and change != "resolved" else change
            notices.append(Notice(change=said, alert=explained(db, alert)))
            done |= {"told": _ENDED if alert.resolved_at else alert.severity}
            done |= {"told_incident": incident.id, "messages": rows[alert.id].messages + 1}
            if alert.severity == "critical":
                done["paged_at"] = rows[alert.id].paged_at or now
        db.execute(update(alerts).where(alerts.c.id == alert.id).values(done))
    if not notices:
        return None
    overall: AlertChange = "updated" if heard else "raised"
    if incident.resolved_at:
        overall = "resolved"
    elif heard == {"warning"} and notices[0].alert.severity == "critical":
        overall = "escalated"
    noticed = {notice.alert.id for notice in notices}
    others = (one for one in incident.ranked if one.id not in noticed and not one.resolved_at)
    left = {rows[alert_id].told_incident for alert_id in noticed} - {None, incident.id}
    news = IncidentNews(
        id=incident.id,
        change=overall,
        others=tuple(f"{one.summary} (alert {one.id})" for one in others),
        absorbed=tuple(sorted(one for one in left if not _has_more_to_tell(db, one))),
    )
    return Report(news, tuple(notices))


def _changes(
    db: Connection, incident: Incident, rows: dict[str, Row[Any]], now: datetime
) -> Iterable[tuple[Alert, AlertChange | None]]:
    """The members whose news is due. A member's end waits for that of the incident."""
    snoozed = {snooze_scope(one.alert) for one in snoozes(db, now)}
    is_acknowledged = any(one.acknowledged_by for one in incident.members)
    for alert in incident.ranked:
        row = rows[alert.id]
        # A resolution is never snoozed: a pager would stay open.
        if incident.resolved_at:
            yield alert, None if row.told in (None, _ENDED) else "resolved"
        elif alert.resolved_at or not row.untold_news or snooze_scope(alert) in snoozed:
            continue
        elif row.told != alert.severity:
            yield alert, "escalated" if row.told else "raised"
        else:
            yield alert, None if is_acknowledged else "updated"


def _has_more_to_tell(db: Connection, incident_id: str) -> bool:
    query = select(alerts.c.id).where(alerts.c.incident == incident_id, alerts.c.told != _ENDED)
    return db.scalar(query.limit(1)) is not None


def _messages(reports: list[tuple[Report, int]]) -> Iterable[AlertMessage]:
    """Each report comes with the number of notices that its alerts have had before."""
    warnings = [one for one in reports if one[0].notices[0].alert.severity == "warning"]
    groups = [[one] for one in reports if one not in warnings] + [warnings]
    for group in filter(None, groups):
        yield AlertMessage(
            id=digest([(r.news.id, [n.alert.id for n in r.notices], sent) for r, sent in group]),
            notices=tuple(notice for report, _ in group for notice in report.notices),
            incidents=tuple(report.news for report, _ in group),
        )
