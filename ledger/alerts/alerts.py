"""Alerts as people see them, and the acts by which they answer. Acts are only ever added."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from sqlalchemy import ColumnElement, Connection, exists, insert, select

from shadowscore.ledger.alerts import failures
from shadowscore.ledger.alerts.explaining import explained
from shadowscore.ledger.schema.alerts import alert_acts, alerts
from shadowscore.ledger.sql import chunks, database_now, serialise
from shadowscore.scorer.alerts import ACCEPTABLE, Alert, AlertKind
from shadowscore.scorer.errors import InputError
from shadowscore.scorer.incidents import Incident
from shadowscore.scorer.tally import Segment
from shadowscore.scorer.times import iso

LONGEST_SNOOZE = timedelta(days=30)
LOCK = "alerts"
_LONGEST_NAME, _LONGEST_NOTE = 200, 2000

ActName = Literal["acknowledge", "accept", "resolve", "snooze", "undo"]

_CLOSED_BY_HAND = exists().where(
    alert_acts.c.alert_id == alerts.c.id, alert_acts.c.act.in_(["accept", "resolve"])
)


@dataclass(frozen=True, slots=True)
class Act:
    act: ActName
    person: str
    at: datetime
    until: datetime | None
    note: str | None


@dataclass(frozen=True, slots=True)
class Snooze:
    alert: Alert
    """It covers this one, and every other of the same kind, score and segment."""
    person: str
    until: datetime


def listed(
    db: Connection,
    *,
    only_open: bool = False,
    since: datetime | None = None,
    until: datetime | None = None,
    kind: AlertKind | None = None,
    name: str | None = None,
    limit: int | None = None,
    offset: int = 0,
) -> list[Alert]:
    """Newest first. `since` and `until` keep the alerts that were open at some time between."""
    conditions: list[ColumnElement[bool]] = []
    if only_open:
        conditions += [alerts.c.resolved_at.is_(None), ~_CLOSED_BY_HAND]
    if since is not None:
        conditions.append(alerts.c.resolved_at.is_(None) | (alerts.c.resolved_at >= since))
    if until is not None:
        conditions.append(alerts.c.raised_at < until)
    if kind is not None:
        conditions.append(alerts.c.kind == kind)
    if name is not None:
        conditions.append(alerts.c.name == name)
    query = select(alerts.c.body).where(*conditions).limit(limit).offset(offset)
    bodies = db.scalars(query.order_by(alerts.c.raised_at.desc(), alerts.c.id))
    return with_acts(db, [Alert.model_validate_json(body) for body in bodies])


def get(db: Connection, alert_id: str) -> Alert | None:
    """Unlike `listed`, with its worst traces, its reasons and what changed."""
    body = db.scalar(select(alerts.c.body).where(alerts.c.id == alert_id))
    if body is None:
        return None
    (alert,) = with_acts(db, [Alert.model_validate_json(body)])
    return explained(db, alert)


def members(db: Connection, incident_ids: Collection[str]) -> list[Alert]:
    """Of those incidents, open or not."""
    found: list[str] = []
    for some in chunks(list(incident_ids)):
        query = select(alerts.c.body).where(alerts.c.incident.in_(some))
        found += db.scalars(query.order_by(alerts.c.raised_at, alerts.c.id)).all()
    return with_acts(db, [Alert.model_validate_json(body) for body in found])


def incident_of(db: Connection, alert: Alert) -> Incident:
    key = alert.incident or alert.id
    return Incident(key, tuple(members(db, [key])) or (alert,))


def notes_of_trace(db: Connection, trace_id: str) -> Iterator[str]:
    """For `why`."""
    for alert_id, is_first in failures.incidents_of(db, trace_id):
        alert = known(db, alert_id)
        state = f"ended at {iso(alert.resolved_at)}" if alert.resolved_at else "is open"
        did = "raised" if is_first else "joined"
        yield f"Its failure of {alert.name} {did} the floor alert {alert.id}, which {state}."


def acts(db: Connection, alert_ids: Collection[str]) -> dict[str, list[Act]]:
    """Oldest first."""
    found: dict[str, list[Act]] = defaultdict(list)
    for some in chunks(list(alert_ids)):
        query = select(alert_acts).where(alert_acts.c.alert_id.in_(some))
        for row in db.execute(query.order_by(alert_acts.c.key)):
            found[row.alert_id].append(Act(row.act, row.person, row.at, row.until, row.note))
    return found


def undone(db: Connection) -> set[str]:
    """The ids of the accepted alerts whose accept was undone."""
    return set(db.scalars(select(alert_acts.c.alert_id).where(alert_acts.c.act == "undo")))


def snoozes(db: Connection, now: datetime) -> list[Snooze]:
    """Those in force. Of several on one kind, score and segment, the latest counts."""
    query = (
        select(alerts.c.body, *alert_acts.c["person", "at", "until"])
        .join(alerts, alerts.c.id == alert_acts.c.alert_id)
        .where(alert_acts.c.act == "snooze", alert_acts.c.at >= now - LONGEST_SNOOZE)
        .order_by(alert_acts.c.key)
    )
    latest = {}
    for row in db.execute(query):
        alert = Alert.model_validate_json(row.body)
        # One of no length ends the others at once, even if the caller's clock is behind.
        in_force = row.until > max(now, row.at)
        latest[snooze_scope(alert)] = Snooze(alert, row.person, row.until) if in_force else None
    return [one for one in latest.values() if one]


def snooze_scope(alert: Alert) -> tuple[AlertKind, str | None, Segment]:
    return alert.kind, alert.name, alert.segment


def with_acts(db: Connection, stored: Sequence[Alert]) -> list[Alert]:
    """And with their incidents."""
    ids = [alert.id for alert in stored]
    done, incidents = acts(db, ids), dict[str, str | None]()
    snoozed = {snooze_scope(one.alert): one.until for one in snoozes(db, database_now(db))}
    for some in chunks(ids):
        query = select(alerts.c.id, alerts.c.incident).where(alerts.c.id.in_(some))
        incidents |= {row.id: row.incident for row in db.execute(query)}
    shown = []
    for alert in stored:
        update: dict[str, object] = {"incident": incidents.get(alert.id) or alert.id}
        update["snoozed_until"] = None if alert.resolved_at else snoozed.get(snooze_scope(alert))
        for act in done[alert.id]:
            if act.act == "acknowledge":
                update["acknowledged_by"] = act.person
            elif act.act == "accept":
                resolution = f"{act.person} accepted it as the new normal."
                update |= {"accepted_by": act.person, "resolution": resolution}
                update["resolved_at"] = act.at
            elif act.act == "resolve":
                update |= {"resolved_by": act.person, "resolution": f"{act.person} resolved it."}
                update["resolved_at"] = act.at
            elif act.act == "undo":
                resolution = f"{update['resolution']} {act.person} undid that."
                update |= {"undone_by": act.person, "resolution": resolution}
        shown.append(alert.model_copy(update=update))
    return shown


def acknowledge(db: Connection, alert_id: str, person: str, note: str | None = None) -> Alert:
    """Someone is on the incident. Only new alerts, an escalation and the end are still sent."""
    return _record_on_incident(db, alert_id, "acknowledge", person, note)


def accept(db: Connection, alert_id: str, person: str, note: str | None = None) -> Alert:
    """Close the alert, and make the level since its start the baseline."""
    alert = _open(db, alert_id)
    if alert.kind == "floor":
        raise InputError(
            "A floor's level is its `at_least` in the settings. Change that, or close the alert "
            f"with `shadowscore alerts resolve {alert.id}`."
        )
    if alert.kind not in ACCEPTABLE:
        raise InputError(
            f"A {alert.kind} alert has no level to accept: it ends when its cause does. "
            "Acknowledge or snooze it."
        )
    return _record(db, alert, "accept", person, note)


def undo(db: Connection, alert_id: str, person: str, note: str | None = None) -> Alert:
    """Take an accept back. The alert stays closed, and the old baseline returns."""
    alert = known(db, alert_id)
    if alert.accepted_by is None:
        raise InputError(f"Alert {alert.id} was not accepted, and only an accept can be undone.")
    if alert.undone_by:
        raise InputError(f"{alert.undone_by} has already undone the accept of alert {alert.id}.")
    return _record(db, alert, "undo", person, note)


def resolve(db: Connection, alert_id: str, person: str, note: str | None = None) -> Alert:
    """Close the incident and change no baseline. If its cause goes on, a new one is raised."""
    return _record_on_incident(db, alert_id, "resolve", person, note)


def snooze(
    db: Connection, alert_id: str, person: str, duration: timedelta, note: str | None = None
) -> Alert:
    """Hold back messages of this kind on this score and segment. A duration of 0 ends that."""
    if not timedelta() <= duration <= LONGEST_SNOOZE:
        raise InputError(f"An alert can be snoozed for up to {LONGEST_SNOOZE.days} days.")
    return _record(db, known(db, alert_id), "snooze", person, note, duration)


def known(db: Connection, alert_id: str) -> Alert:
    if alert := get(db, alert_id.strip()):
        return alert
    raise InputError(f"There is no alert {alert_id[:40]!r}. `shadowscore alerts` lists the ids.")


def _open(db: Connection, alert_id: str) -> Alert:
    alert = known(db, alert_id)
    if alert.resolved_at is not None:
        raise InputError(f"Alert {alert.id} ended at {iso(alert.resolved_at)}. {alert.resolution}")
    return alert


def _record_on_incident(
    db: Connection, alert_id: str, act: ActName, person: str, note: str | None
) -> Alert:
    # Nothing must join an incident while it is being closed, or nobody would hear of it.
    serialise(db, LOCK)
    alert = known(db, alert_id)
    still_open = [one for one in incident_of(db, alert).members if one.resolved_at is None]
    for member in still_open or [_open(db, alert.id)]:
        _record(db, member, act, person, note)
    return known(db, alert.id)


def _record(
    db: Connection,
    alert: Alert,
    act: ActName,
    person: str,
    note: str | None,
    duration: timedelta | None = None,
) -> Alert:
    person = person.strip()
    if not 0 < len(person) <= _LONGEST_NAME:
        raise InputError(f"Give your name, in up to {_LONGEST_NAME} characters.")
    if note and len(note) > _LONGEST_NOTE:
        raise InputError(f"A note can have up to {_LONGEST_NOTE:,} characters.")
    now = database_now(db)
    until = None if duration is None else now + duration
    row = {"alert_id": alert.id, "act": act, "person": person, "until": until, "note": note or None}
    db.execute(insert(alert_acts).values(at=now, **row))
    return known(db, alert.id)
