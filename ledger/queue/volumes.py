"""The daily traffic from which each hour's rates follow, where a rule has `min_per_day`."""

from collections.abc import Collection, Mapping
from datetime import datetime, timedelta

from sqlalchemy import Connection

from shadowscore.ledger import state
from shadowscore.ledger.sql import serialise
from shadowscore.scorer.sampling import Policy, Volumes
from shadowscore.scorer.times import floor_time, iso

_HOUR = timedelta(hours=1)


def _key(policy: Policy, part: object) -> str:
    return f"volumes:{policy.grouping}:{part}"


def of_hours(
    db: Connection, policy: Policy, hours: Collection[datetime]
) -> dict[datetime, Volumes]:
    """Of those that have been fixed."""
    days = {day: state.get(db, _key(policy, day)) or {} for day in {one.date() for one in hours}}
    return {hour: tuple(found) for hour in hours if (found := days[hour.date()].get(iso(hour)))}


def fix(
    db: Connection, policy: Policy, counted: Mapping[datetime, Volumes]
) -> dict[datetime, Volumes]:
    """An hour keeps its first count, so that every later listing draws the same traces."""
    serialise(db, "volumes")
    for day in {hour.date() for hour in counted}:
        new = {iso(hour): list(one) for hour, one in counted.items() if hour.date() == day}
        state.put(db, _key(policy, day), new | (state.get(db, _key(policy, day)) or {}))
    last = _key(policy, "latest")
    state.put(db, last, max(iso(max(counted)), state.get(db, last) or ""))
    return of_hours(db, policy, counted)


def at(db: Connection, policy: Policy, moment: datetime) -> Volumes | None:
    hour = floor_time(moment, _HOUR)
    return of_hours(db, policy, [hour]).get(hour) if policy.has_minimum else None


def latest(db: Connection, policy: Policy) -> Volumes | None:
    hour = state.get(db, _key(policy, "latest"))
    return at(db, policy, datetime.fromisoformat(hour)) if hour else None
