"""Spreading a budget that binds over the day, so that the judged traces stay a fair sample."""

from datetime import datetime, timedelta

from sqlalchemy import Connection

from shadowscore.ledger import budget, traces, work
from shadowscore.ledger.budget import DAY, Limits
from shadowscore.ledger.sql import database_now
from shadowscore.ledger.traces import Hold
from shadowscore.scorer.times import floor_time

_HOUR = timedelta(hours=1)
# Added to both hours' counts, so that a quiet hour does not swing the forecast.
_STEADYING_COUNT = 20


def update_judging_chance(
    db: Connection, limits: Limits, judges: int, now: datetime | None = None
) -> float:
    """What is left of the budget, as a share of what the rest of the day is expected to need."""
    now = now or database_now(db)
    affordable = _affordable_traces(db, limits, judges, floor_time(now, DAY))
    holds = work.holds(db)
    backlog = sum(holds.get(hold, (0,))[0] for hold in (Hold.JUDGE, Hold.BUDGET))
    expected = _expected_traces(db, now)
    spare = max(0.0, affordable - backlog)
    chance = 1.0 if spare >= expected else spare / expected
    budget.note_judging_chance(db, chance)
    return chance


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


def _expected_traces(db: Connection, now: datetime) -> float:
    """The rest of yesterday, scaled by the last hour; without a yesterday, that hour's rate."""

    def arrived(start: datetime, end: datetime) -> int:
        return traces.count_between(db, start, end, only_live=True)

    midnight = floor_time(now, DAY) + DAY
    last_hour, same_hour_yesterday = (
        arrived(now - _HOUR, now),
        arrived(now - _HOUR - DAY, now - DAY),
    )
    if not same_hour_yesterday:
        return last_hour * ((midnight - now) / _HOUR)
    growth = (last_hour + _STEADYING_COUNT) / (same_hour_yesterday + _STEADYING_COUNT)
    return arrived(now - DAY, midnight - DAY) * growth
