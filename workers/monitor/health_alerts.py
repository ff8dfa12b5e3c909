"""Alerts about the service itself. Each is open for as long as its condition holds."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import Connection

from shadowscore.ledger.alerts import alert_news, alerts, notices
from shadowscore.ledger.queue import budget, outbox, slices, thinning, traces, work
from shadowscore.ledger.queue.traces import Hold
from shadowscore.ledger.review import review
from shadowscore.ledger.scores import events, instruments, rollups
from shadowscore.scorer.alerts import Alert, AlertKind, Severity
from shadowscore.scorer.drift.settings import DriftSettings
from shadowscore.scorer.drift.wording import time_text
from shadowscore.scorer.hashing import digest
from shadowscore.scorer.tally import ALL_TRAFFIC, Tally
from shadowscore.scorer.times import EPOCH, floor_time
from shadowscore.scorer.wording import counted

_BRIEF_OUTAGE = timedelta(minutes=10)
_SMALL_BACKLOG = _MANY_FAILURES = 20
_OpenAlerts = dict[tuple[AlertKind, str | None], Alert]


@dataclass(frozen=True, slots=True)
class _Problem:
    kind: AlertKind
    name: str | None
    severity: Severity
    since: datetime
    summary: str


def watch_health(
    db: Connection, settings: DriftSettings, polled_source: str | None, now: datetime
) -> None:
    """`polled_source` is None where no traffic is expected, as with a file."""
    open_now = _open_problems(db)
    found = [*_paused(db, now), *_never_scored(db, now), *_over_budget(db, now)]
    found += _decision_model(db, now)
    found += _backlog(db, settings, now, ("review_backlog", None) in open_now)
    found += [*_unpublished(db, now), *_unevaluated(db, settings, now)]
    if thinned := thinning.current(db):
        found.append(_Problem("thinned", None, "warning", thinned.since, thinned.text))
    for name, text in notices.unwatched(db).items():
        found.append(_Problem("silence", name, "warning", now, text))
    found += _silence(db, settings, polled_source, now) if polled_source else []
    _update(db, open_now, found, now)
    _judge_changes(db, settings, now)


def watch_judge_pause(db: Connection, now: datetime) -> None:
    models = [account.key for account in budget.ACCOUNTS]
    open_now = {key: alert for key, alert in _open_problems(db).items() if key[1] in models}
    _update(db, open_now, [*_paused(db, now), *_decision_model(db, now)], now)


def _open_problems(db: Connection) -> _OpenAlerts:
    return {
        (alert.kind, alert.name): alert
        for alert in alert_news.unresolved(db)
        if alert.until is None and alert.kind != "judge_drift"
    }


def _update(
    db: Connection, open_now: _OpenAlerts, found: Iterable[_Problem], now: datetime
) -> None:
    for problem in found:
        known = open_now.pop((problem.kind, problem.name), None)
        if known and known.resolved_by:
            alert_news.save(db, known, news=True)
            known = None
        alert = known or Alert(
            id=digest(problem.kind, problem.name, now.isoformat(), length=8),
            kind=problem.kind,
            name=problem.name,
            severity=problem.severity,
            summary=problem.summary,
            raised_at=now,
            since=problem.since,
        )
        escalates = (alert.severity, problem.severity) == ("warning", "critical")
        update: dict[str, object] = {"summary": problem.summary}
        update |= {"severity": "critical", "escalated_at": now} if escalates else {}
        alert_news.save(db, alert.model_copy(update=update), news=not known or escalates)
    for alert in open_now.values():
        ended = {} if alert.resolved_at else {"resolved_at": now, "resolution": "It has ended."}
        alert_news.save(db, alert.model_copy(update=ended), news=True)


def _paused(db: Connection, now: datetime) -> Iterator[_Problem]:
    limits, pause, holds = budget.current_limits(db), budget.pause(db), work.holds(db)
    if limits is None:
        return
    if pause and Hold.JUDGE in holds and pause.outage != "budget":
        needs_a_person = pause.outage in ("key", "quota", "setup")
        if needs_a_person or now - pause.since > _BRIEF_OUTAGE:
            kind: AlertKind = "budget" if pause.outage == "quota" else "unscored"
            text = f"Judging is paused, and {holds[Hold.JUDGE][0]:,} traces wait. {pause.reason}"
            yield _Problem(kind, "judge", "critical", pause.since, text)


def _decision_model(db: Connection, now: datetime) -> Iterator[_Problem]:
    account = budget.DECISION_MODEL
    if budget.current_limits(db, account) is None:
        return
    pause, chance = budget.unmended_pause(db, now, account), budget.judging_chance(db, account)
    needs_a_person = pause and pause.outage in ("key", "quota", "setup")
    is_long = pause and pause.outage != "budget" and pause.until - pause.since > _BRIEF_OUTAGE
    if pause and (needs_a_person or is_long):
        kind: AlertKind = "budget" if pause.outage == "quota" else "unscored"
        text = f"The decision model is paused. {pause.reason}"
        yield _Problem(kind, account.key, "critical", pause.since, text)
    elif (is_spent := pause and pause.outage == "budget") or chance < 1:
        spent = budget.spent_on(db, floor_time(now, budget.DAY), account)
        effect = "it is spent" if is_spent else f"{chance:.0%} of its traces are evaluated"
        text = (
            f"The decision model's daily budget binds: {effect}. Today: {spent.calls:,} calls, "
            f"${spent.usd:,.2f}."
        )
        yield _Problem("budget", account.key, "warning", now, text)


def _never_scored(db: Connection, now: datetime) -> Iterator[_Problem]:
    """An evaluator that fails from its first trace never gets the baseline that detectors need."""
    series = {one.instrument: one for one in instruments.all_series(db) if one.current}
    since = now - timedelta(days=1)
    last_day = rollups.by_series(db, since, now)
    for one in (one for one in series.values() if one.role != "feedback"):
        key = (one.name, one.instrument)
        day = last_day.get(key, Tally())
        failed = day.invalid + day.error + day.too_large
        if (
            day.count
            or failed < _MANY_FAILURES
            or not traces.count_between(db, since, now, only_live=True)
        ):
            continue
        # With earlier results, the detector of unscored shares has a baseline, and tells of it.
        if not rollups.by_segment(db, key, EPOCH, now, [""])[ALL_TRAFFIC].count:
            name = one.name.partition(".")[0]
            text = (
                f"{name} has failed on {failed:,} traces in the last day, and has never given a "
                "score. `shadowscore why TRACE_ID` gives the cause."
            )
            yield _Problem("unscored", name, "critical", now, text)


def _over_budget(db: Connection, now: datetime) -> Iterator[_Problem]:
    if budget.current_limits(db) is None:
        return
    chance, waiting = budget.judging_chance(db), work.holds(db).get(Hold.BUDGET, (0, None))[0]
    if chance < 1 or waiting:
        spent = budget.spent_on(db, floor_time(now, budget.DAY))
        effect = (
            f"{waiting:,} traces wait for tomorrow's"
            if waiting
            else f"{chance:.0%} of sampled traces are judged"
        )
        text = (
            f"The judge's daily budget binds: {effect}. Today: {spent.calls:,} calls, "
            f"${spent.usd:,.2f}. The checks go on."
        )
        yield _Problem("budget", None, "warning", now, text)


def _backlog(
    db: Connection, settings: DriftSettings, now: datetime, is_open: bool
) -> Iterator[_Problem]:
    day = review.backlog(db, now - timedelta(days=1), now)
    # An open alert ends only once reviewers keep up, so that it does not come and go.
    chance = 0 if is_open else 2 * math.sqrt(day.arrivals + day.reviewed)
    grows = day.open >= _SMALL_BACKLOG and day.arrivals - day.reviewed > chance
    if day.oldest and (grows or now - day.oldest > settings.backlog_age):
        text = (
            f"{day.open:,} items from live traffic wait for review, the oldest since "
            f"{time_text(day.oldest)}. In the last day {day.arrivals:,} arrived "
            f"and {day.reviewed:,} were reviewed."
        )
        yield _Problem("review_backlog", None, "warning", day.oldest, text)


def _silence(
    db: Connection, settings: DriftSettings, source: str, now: datetime
) -> Iterator[_Problem]:
    polled, last = slices.cursor(db, source), slices.last_traffic(db)
    if polled is None:
        return
    if now - polled > settings.silence:
        text = f"No traces have been listed since {time_text(polled)}. Check the poller's log."
        yield _Problem("silence", None, "critical", polled, text)
    elif last and polled - last > settings.silence:
        # Nights and weekends that were quiet before are no news.
        usual = slices.longest_quiet(db, last - settings.baseline, last)
        if polled - last > usual * 1.5:
            severity: Severity = "critical" if polled - last > usual * 3 else "warning"
            text = f"The source has had no traces since {time_text(last)}."
            yield _Problem("silence", None, severity, last, text)


def _unevaluated(db: Connection, settings: DriftSettings, now: datetime) -> Iterator[_Problem]:
    count, since = work.untouched(db)
    if since and now - since > settings.silence:
        text = (
            f"No worker has taken up {counted(count, 'trace')}, the first found at "
            f"{time_text(since)}. Check that the workers and Redis run, and add workers if they do."
        )
        yield _Problem("silence", "workers", "critical", since, text)


def _unpublished(db: Connection, now: datetime) -> Iterator[_Problem]:
    """Only a warning, since nothing is lost and the detectors read the ledger."""
    for destination, (outage, text) in outbox.outages(db).items():
        if now - outage.since > _BRIEF_OUTAGE:
            yield _Problem("silence", destination, "warning", outage.since, text)


def _judge_changes(db: Connection, settings: DriftSettings, now: datetime) -> None:
    """These stay open until a person accepts them, or calibrates the judge again."""
    for kind in ("served_model", "anchors"):
        for event in events.listed(db, since=now - settings.baseline, kind=kind):
            alert_id = digest("judge_drift", event.key, length=8)
            if alerts.get(db, alert_id) is None:
                alert = Alert(
                    id=alert_id,
                    kind="judge_drift",
                    severity="warning",
                    name=event.name,
                    instrument=event.instrument,
                    summary=f"{event.text}. A change in its scores may be the judge's, not yours.",
                    raised_at=now,
                    since=event.at,
                )
                alert_news.save(db, alert, news=True)
    for alert in alert_news.unresolved(db):
        if alert.kind == "judge_drift" and alert.resolved_at:
            alert_news.save(db, alert, news=True)
