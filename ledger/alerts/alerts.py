"""Alerts as people see them, and the acts by which they answer. Acts are only ever added."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from sqlalchemy import ColumnElement, Connection, exists, insert, select

from shadowscore.ledger.alerts import failures
from shadowscore.ledger.feedback import scores as feedback
from shadowscore.ledger.schema.alerts import alert_acts, alerts
from shadowscore.ledger.scores import results
from shadowscore.ledger.sql import chunks, database_now, serialise
from shadowscore.scorer.alerts import ACCEPTABLE, MOST_WORST, Alert, AlertKind, WorstTrace, one_line
from shadowscore.scorer.errors import InputError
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
    """Unlike `listed`, with the reasons of its worst traces."""
    body = db.scalar(select(alerts.c.body).where(alerts.c.id == alert_id))
    if body is None:
        return None
    (alert,) = with_acts(db, [Alert.model_validate_json(body)])
    return alert.model_copy(update={"worst": worst_traces(db, alert)})


def worst_traces(db: Connection, alert: Alert) -> tuple[WorstTrace, ...]:
    if alert.floor == 1:
        return failures.first(db, alert)
    if alert.name is None or alert.instrument is None or alert.until is None:
        return ()
    if imported := feedback.worst(db, alert.name, alert.since, alert.until, limit=MOST_WORST):
        return tuple(
            WorstTrace(trace_id=one.whole_id, value=one.score.value, reason=one.text, link=None)
            for one in imported
            if one.disliked is not False and one.result.decided
        )
    found = results.worst(
        db,
        (alert.name, alert.instrument),
        alert.since,
        alert.until,
        segment=alert.segment,
        limit=MOST_WORST,
        undecided=alert.kind == "unscored",
    )
    return tuple(
        WorstTrace(
            trace_id=trace.trace_id,
            value=result.value,
            reason=one_line(result.reason),
            link=trace.link,
        )
        for trace, result in found
        if result.passed is not True or result.value != 1
    )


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


def snoozes(db: Connection, now: datetime) -> dict[tuple[AlertKind, str | None], datetime]:
    """A snooze covers every alert of one kind on one score, and the latest one counts."""
    query = (
        select(alerts.c.kind, alerts.c.name, alert_acts.c.until)
        .join(alerts, alerts.c.id == alert_acts.c.alert_id)
        .where(alert_acts.c.act == "snooze")
        .order_by(alert_acts.c.key)
    )
    latest = {(kind, name): until for kind, name, until in db.execute(query)}
    return {subject: until for subject, until in latest.items() if until > now}


def with_acts(db: Connection, stored: Sequence[Alert]) -> list[Alert]:
    done, snoozed = acts(db, [alert.id for alert in stored]), snoozes(db, database_now(db))
    shown = []
    for alert in stored:
        update: dict[str, object] = {}
        if alert.resolved_at is None:
            update["snoozed_until"] = snoozed.get((alert.kind, alert.name))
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
        shown.append(alert.model_copy(update=update))
    return shown


def acknowledge(db: Connection, alert_id: str, person: str, note: str | None = None) -> Alert:
    """Someone is on it: no more updates are sent, only an escalation and the resolution."""
    return _record(db, _open(db, alert_id), "acknowledge", person, note)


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


def resolve(db: Connection, alert_id: str, person: str, note: str | None = None) -> Alert:
    """Close the alert and change no baseline. If its cause goes on, a new one is raised."""
    # A failure must not join an incident while it is being closed, or nobody would hear of it.
    serialise(db, LOCK)
    return _record(db, _open(db, alert_id), "resolve", person, note)


def snooze(
    db: Connection, alert_id: str, person: str, duration: timedelta, note: str | None = None
) -> Alert:
    """Hold back messages about alerts of this kind on this score. A duration of 0 ends that."""
    if not timedelta() <= duration <= LONGEST_SNOOZE:
        raise InputError(f"An alert can be snoozed for up to {LONGEST_SNOOZE.days} days.")
    return _record(db, known(db, alert_id), "snooze", person, note, database_now(db) + duration)


def known(db: Connection, alert_id: str) -> Alert:
    if alert := get(db, alert_id.strip()):
        return alert
    raise InputError(f"There is no alert {alert_id[:40]!r}. `shadowscore alerts` lists the ids.")


def _open(db: Connection, alert_id: str) -> Alert:
    alert = known(db, alert_id)
    if alert.resolved_at is not None:
        raise InputError(f"Alert {alert.id} ended at {iso(alert.resolved_at)}. {alert.resolution}")
    return alert


def _record(
    db: Connection,
    alert: Alert,
    act: ActName,
    person: str,
    note: str | None,
    until: datetime | None = None,
) -> Alert:
    person = person.strip()
    if not 0 < len(person) <= _LONGEST_NAME:
        raise InputError(f"Give your name, in up to {_LONGEST_NAME} characters.")
    if note and len(note) > _LONGEST_NOTE:
        raise InputError(f"A note can have up to {_LONGEST_NOTE:,} characters.")
    row = {"alert_id": alert.id, "act": act, "person": person, "until": until, "note": note or None}
    db.execute(insert(alert_acts).values(at=database_now(db), **row))
    return known(db, alert.id)
