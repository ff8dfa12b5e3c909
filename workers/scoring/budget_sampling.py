"""Spreading a budget that binds over the day, so that the judged traces stay a fair sample."""

from collections import defaultdict
from datetime import datetime, timedelta

from sqlalchemy import Connection

from shadowscore.ledger.queue import budget, traces, work
from shadowscore.ledger.queue.budget import DAY, Limits
from shadowscore.ledger.scores import instruments, rollups
from shadowscore.ledger.sql import database_now
from shadowscore.scorer.times import floor_time

_HOUR = timedelta(hours=1)
# Added to both hours' counts, so that a quiet hour does not swing the forecast.
_STEADYING_COUNT = 20
_MARGIN = 1.25
# Kept whatever the forecast says, and handed to backfills over the day's last hours.
_LEAST_KEPT, _HANDED_OVER = 0.5, timedelta(hours=6)


def update_judging_chance(
    db: Connection, limits: Limits, judges: int, now: datetime | None = None
) -> float:
    """What is left of the budget, as a share of what the rest of the day is expected to need."""
    now = now or database_now(db)
    affordable = _affordable_traces(db, limits, judges, floor_time(now, DAY))
    backlog = work.urgent_backlog(db)
    expected = _expected_traces(db, now)
    spare = max(0.0, affordable - backlog)
    chance = 1.0 if spare >= expected else spare / expected
    budget.note_judging_chance(db, chance)
    return chance


def share_for_live(
    db: Connection,
    limits: Limits,
    judges: int,
    *,
    is_service: bool,
    is_watching: bool,
    now: datetime | None = None,
) -> float:
    """The share of the day's budget that a backfill must leave unspent.

    A service's backfilled traces show how much traffic there is. A file's do not.
    """
    now = now or database_now(db)
    day = floor_time(now, DAY)
    expected = _expected_traces(db, now, only_live=not is_service) * _MARGIN
    expected += work.urgent_backlog(db)
    affordable = _affordable_traces(db, limits, judges, day)
    # Until a verdict has been paid for, a budget in dollars pays for an unknown number.
    needed = _LEAST_KEPT if affordable == float("inf") else expected / max(affordable, 1)
    needed = min(needed, 1) * _share_left(db, limits, day) if expected else 0
    has_live = (is_watching and is_service) or traces.count_between(
        db, now - DAY, now, only_live=True
    )
    if not has_live:
        # Nobody may ever poll, and a first look at the past should not come away empty.
        return min(needed, _LEAST_KEPT)
    return max(needed, _LEAST_KEPT * min(1, (day + DAY - now) / _HANDED_OVER))


def plan_decisions(
    db: Connection, limits: Limits, now: datetime | None = None
) -> tuple[float, float]:
    """A live trace's chance of the decision model, and the share that a backfill must leave."""
    now, account = now or database_now(db), budget.DECISION_MODEL
    day = floor_time(now, DAY)
    today, yesterday = (budget.spent_on(db, one, account) for one in (day, day - DAY))
    affordable = [float("inf")]
    if limits.daily_calls is not None:
        affordable.append(limits.daily_calls - today.calls)
    if limits.daily_usd is not None and (usd := today.usd + yesterday.usd):
        affordable.append((limits.daily_usd - today.usd) / usd * (today.calls + yesterday.calls))
    kept = kept_from_decisions(db, now)
    expected, left = _expected_decisions(db, now) if kept else 0, max(0, min(affordable))
    chance = 1.0 if left >= expected else left / expected
    budget.note_judging_chance(db, chance, account)
    return chance, kept


def kept_from_decisions(db: Connection, now: datetime | None = None) -> float:
    """The share of the decision model's budget that work which can wait must leave."""
    now = now or database_now(db)
    is_live = traces.count_between(db, now - _HOUR, now, only_live=True, only_sampled=True)
    return _LEAST_KEPT if is_live else 0


def _expected_decisions(db: Connection, now: datetime) -> float:
    """The rest of yesterday, or else the rate so far. Skipped traces count, as they show demand."""
    midnight, start = floor_time(now, DAY) + DAY, floor_time(now - DAY, _HOUR)
    asked: defaultdict[tuple[str, datetime], int] = defaultdict(int)
    for one in instruments.all_series(db):
        if one.current and one.role == "decision":
            hours = rollups.windows(db, start, now, _HOUR, series=(one.name, one.instrument))
            for cell, tally in hours.items():
                place = (one.unit, cell.bucket)
                asked[place] = max(asked[place], tally.count + tally.undecided + tally.skipped)
    first = min((hour for _, hour in asked), default=now)
    if first == start:
        return sum(count for (_, hour), count in asked.items() if hour < midnight - DAY)
    return sum(asked.values()) * ((midnight - now) / max(now - first, _HOUR / 60))


def _share_left(db: Connection, limits: Limits, day: datetime) -> float:
    spent = budget.spent_on(db, day)
    pairs = ((spent.usd, limits.daily_usd), (spent.calls, limits.daily_calls))
    return max(0, 1 - max((used / limit for used, limit in pairs if limit), default=0))


def _affordable_traces(db: Connection, limits: Limits, judges: int, day: datetime) -> float:
    today, yesterday = budget.spent_on(db, day), budget.spent_on(db, day - DAY)
    judged = today.traces + yesterday.traces
    affordable = [float("inf")]
    if limits.daily_calls is not None:
        calls = today.calls + yesterday.calls
        calls_each = min(calls / judged, 3 * judges) if judged and calls else judges
        affordable.append((limits.daily_calls - today.calls) / calls_each)
    if limits.daily_usd is not None and judged and (usd := today.usd + yesterday.usd):
        affordable.append((limits.daily_usd - today.usd) / (usd / judged))
    return min(affordable)


def _expected_traces(db: Connection, now: datetime, *, only_live: bool = True) -> float:
    """The rest of yesterday, scaled by the last hour; without a yesterday, that hour's rate."""

    def arrived(start: datetime, end: datetime) -> int:
        return traces.count_between(db, start, end, only_live=only_live, only_judged=True)

    midnight = floor_time(now, DAY) + DAY
    last_hour, same_hour_yesterday = (
        arrived(now - _HOUR, now),
        arrived(now - _HOUR - DAY, now - DAY),
    )
    if not same_hour_yesterday:
        at_this_rate = last_hour * ((midnight - now) / _HOUR)
        return at_this_rate if only_live else max(at_this_rate, arrived(now - DAY, midnight - DAY))
    growth = (last_hour + _STEADYING_COUNT) / (same_hour_yesterday + _STEADYING_COUNT)
    return arrived(now - DAY, midnight - DAY) * growth
