"""Each model's daily budget, per-minute limits and pauses, shared by all workers. Days are UTC."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from sqlalchemy import Connection, Table, select

from shadowscore.ledger import state
from shadowscore.ledger.schema.pipeline import decision_spend, spend
from shadowscore.ledger.sql import database_now, serialise, upsert
from shadowscore.scorer.case import Record
from shadowscore.scorer.judge_model import Outage
from shadowscore.scorer.times import floor_time

DAY = timedelta(days=1)
LONGEST_PAUSE = timedelta(hours=1)
# Calls are granted this far ahead, so that a fast rate does not need a transaction for each.
_LOOK_AHEAD_S = 0.25


@dataclass(frozen=True, slots=True)
class Account:
    """A model with a budget, a pace and a pause of its own."""

    key: str
    """As its table in the settings is named."""
    table: Table
    own_pause: bool = False
    own_pace: bool = False
    """For a model on trial, which shares the budget and must not hold up the live one."""

    @property
    def pause_key(self) -> str:
        return f"{self.key}_trial_pause" if self.own_pause else f"{self.key}_pause"

    @property
    def pace_key(self) -> str:
        return f"{self.key}_trial_pace" if self.own_pace else f"{self.key}_pace"

    @property
    def name(self) -> str:
        return self.key.replace("_", " ")


JUDGE, DECISION_MODEL = Account("judge", spend), Account("decision_model", decision_spend)
ACCOUNTS = (JUDGE, DECISION_MODEL)


class Limits(Record):
    daily_usd: float | None = None
    daily_calls: int | None = None
    requests_per_minute: float | None = None
    tokens_per_minute: float | None = None


class Pause(Record):
    """It stays stored after `until`, when calls are tried again, until one is answered."""

    outage: Outage
    reason: str
    since: datetime
    until: datetime

    def in_force(self, now: datetime) -> bool:
        # One from the far future was written before the clock was set back.
        return now < self.until <= now + LONGEST_PAUSE


@dataclass(slots=True)
class Spend:
    day: datetime
    calls: int = 0
    unpriced_calls: int = 0
    """Their cost is unknown, and is not in `usd`."""
    usd: float = 0
    reserved_usd: float = 0
    """The most that calls under way can cost. A killed worker's share stays until midnight."""
    traces: int = 0


@dataclass(frozen=True, slots=True)
class Ceiling:
    """The most that one call can use."""

    tokens: int
    usd: float | None
    leaves: float = 0
    """The share of the day's budget that it must leave for live traffic."""


@dataclass(frozen=True, slots=True)
class Grant:
    day: datetime
    ceiling: Ceiling
    delay_s: float


@dataclass(frozen=True, slots=True)
class Refusal:
    outage: Outage | None
    """None when only a per-minute limit is in the way."""
    reason: str
    wait_s: float
    is_kept: bool = False
    """The budget is not spent, but kept for live traffic."""


@dataclass(frozen=True, slots=True)
class Settlement:
    grant: Grant
    answered: bool
    billed: bool
    usd: float | None = None
    tokens: int | None = None


def reserve(
    db: Connection, limits: Limits, wanted: Sequence[Ceiling], account: Account = JUDGE
) -> list[Grant | Refusal]:
    """Charge each call's worst case before it is made, so that the budget cannot be passed."""
    serialise(db, "budget")
    now = database_now(db)
    paused = pause(db, account)
    if paused and paused.in_force(now):
        wait_s = (paused.until - now).total_seconds()
        return [Refusal(paused.outage, paused.reason, wait_s)] * len(wanted)
    used = spent_on(db, floor_time(now, DAY), account)
    added = Spend(used.day)
    pace = _Pace(db, limits, now, account)
    answers: list[Grant | Refusal] = []
    for ceiling in wanted:
        usd = ceiling.usd or 0
        if ceiling.leaves and _exceeded(spare := _less(limits, ceiling.leaves), used, usd, account):
            # Calls under way usually cost far less than was reserved, so that waiting may do.
            is_final = _exceeded(spare, replace(used, reserved_usd=0), usd, account)
            kept = f"{ceiling.leaves:.0%} of today's budget is kept for live traffic"
            answers.append(Refusal("budget", kept, 0 if is_final else 1, is_kept=True))
        elif reason := _exceeded(limits, used, usd, account):
            answers.append(Refusal("budget", reason, (used.day + DAY - now).total_seconds()))
        elif (delay_s := pace.delay_s) > _LOOK_AHEAD_S:
            answers.append(Refusal(None, "per-minute limit", delay_s - _LOOK_AHEAD_S / 2))
        else:
            answers.append(Grant(used.day, ceiling, delay_s))
            pace.take(ceiling.tokens)
            for total in (used, added):
                total.calls += 1
                total.reserved_usd += usd
    if added.calls:
        _add(db, added, account.table)
        pace.save()
    return answers


def _less(limits: Limits, share: float) -> Limits:
    usd, calls = limits.daily_usd, limits.daily_calls
    return Limits(
        daily_usd=usd and usd * (1 - share), daily_calls=calls and int(calls * (1 - share))
    )


def _exceeded(limits: Limits, used: Spend, usd: float, account: Account) -> str | None:
    if limits.daily_calls is not None and used.calls >= limits.daily_calls:
        calls = f"{limits.daily_calls} {account.name} calls"
        return f"over budget: today's {calls} (daily_calls) are used"
    if limits.daily_usd is not None and used.usd + used.reserved_usd + usd > limits.daily_usd:
        key = (
            "daily_budget_usd" if account.key == JUDGE.key else f"[{account.key}] daily_budget_usd"
        )
        return (
            f"over budget: ${used.usd + used.reserved_usd:.4f} of today's ${limits.daily_usd:g} "
            f"({key}) is used, and the next call may cost ${usd:.4f}"
        )
    return None


def settle(
    db: Connection, limits: Limits, settlements: Sequence[Settlement], account: Account = JUDGE
) -> None:
    """Replace reservations by what the calls cost. A cost that is unknown stays at its ceiling."""
    serialise(db, "budget")
    now = database_now(db)
    pace = _Pace(db, limits, now, account)
    days: dict[datetime, Spend] = {}
    for one in settlements:
        change, ceiling = days.setdefault(one.grant.day, Spend(one.grant.day)), one.grant.ceiling
        change.reserved_usd -= ceiling.usd or 0
        usd = ceiling.usd if one.usd is None else one.usd
        if not one.billed:
            change.calls -= 1
        elif usd is None:
            change.unpriced_calls += 1
        else:
            change.usd += usd
        if one.tokens is not None:
            pace.give_back(ceiling.tokens - one.tokens)
    for day in sorted(days):
        _add(db, days[day], account.table)
    pace.save()
    paused = pause(db, account)
    if paused and not paused.in_force(now) and any(one.answered for one in settlements):
        state.put(db, account.pause_key, None)


class _Pace:
    """Spaces calls evenly, since a count per minute would allow two minutes' worth in a moment."""

    def __init__(self, db: Connection, limits: Limits, now: datetime, account: Account) -> None:
        self._db, self._now, self._key = db, now.timestamp(), account.pace_key
        self._per_request_s = 60 / limits.requests_per_minute if limits.requests_per_minute else 0
        self._per_token_s = 60 / limits.tokens_per_minute if limits.tokens_per_minute else 0
        self._limited = bool(self._per_request_s or self._per_token_s)
        stored = (state.get(db, self._key) if self._limited else None) or [0, 0]
        latest = self._now + LONGEST_PAUSE.total_seconds()
        self._next_request, self._next_token = (at if at < latest else 0 for at in stored)

    @property
    def delay_s(self) -> float:
        return float(max(self._next_request, self._next_token, self._now) - self._now)

    def take(self, tokens: int) -> None:
        start = self._now + self.delay_s
        self._next_request = start + self._per_request_s
        self._next_token = start + tokens * self._per_token_s

    def give_back(self, tokens: int) -> None:
        self._next_token -= tokens * self._per_token_s

    def save(self) -> None:
        if self._limited:
            state.put(self._db, self._key, [self._next_request, self._next_token])


def _add(db: Connection, change: Spend, table: Table) -> None:
    statement = upsert(db, table)
    amounts = [name for name in table.c.keys() if name != "day"]  # noqa: SIM118
    sums = {name: table.c[name] + statement.excluded[name] for name in amounts}
    row = {"day": change.day, **{name: getattr(change, name) for name in amounts}}
    db.execute(statement.on_conflict_do_update(index_elements=["day"], set_=sums), row)


def count_judged(db: Connection, now: datetime, traces: int, account: Account = JUDGE) -> None:
    if traces:
        _add(db, Spend(floor_time(now, DAY), traces=traces), account.table)


def spent_on(db: Connection, day: datetime, account: Account = JUDGE) -> Spend:
    row = db.execute(select(account.table).where(account.table.c.day == day)).first()
    return Spend(*row) if row else Spend(day)


def pause(db: Connection, account: Account = JUDGE) -> Pause | None:
    stored = state.get(db, account.pause_key)
    return None if stored is None else Pause.model_validate(stored)


def start_pause(
    db: Connection, outage: Outage, reason: str, wait: timedelta, account: Account = JUDGE
) -> bool:
    """Stop every worker's calls for a while, and say whether the cause is a new one.

    A pause in force is only ever made longer.
    """
    serialise(db, "budget")
    now, earlier = database_now(db), pause(db, account)
    until = now + min(wait, LONGEST_PAUSE)
    if earlier and earlier.in_force(now) and earlier.until >= until:
        return False
    since = earlier.since if earlier else now
    new = Pause(outage=outage, reason=reason, since=since, until=until)
    state.put(db, account.pause_key, new.model_dump(mode="json"))
    return earlier is None or earlier.outage != outage


def lift_pause(db: Connection, account: Account = JUDGE) -> None:
    """Allow a try now, unless the provider itself asked us to wait."""
    serialise(db, "budget")
    earlier = pause(db, account)
    if earlier and earlier.outage != "throttled":
        lifted = earlier.model_copy(update={"until": database_now(db)})
        state.put(db, account.pause_key, lifted.model_dump(mode="json"))


def lift_pauses(db: Connection) -> None:
    for account in ACCOUNTS:
        lift_pause(db, account)


def unmended_pause(db: Connection, now: datetime, account: Account) -> Pause | None:
    """The pause to tell people of: no call has been answered since, nor the budget renewed."""
    found = pause(db, account)
    if found is None or found.outage != "budget":
        return found
    return found if found.until >= floor_time(now, DAY) else None


def note_limits(db: Connection, limits: Limits | None, account: Account = JUDGE) -> None:
    """For the monitor and the dashboard. None means that the model is not in use."""
    state.put(db, f"{account.key}_limits", limits and limits.model_dump())
    if limits is None:
        state.put(db, account.pause_key, None)
        state.put(db, f"{account.key}_chance", None)


def current_limits(db: Connection, account: Account = JUDGE) -> Limits | None:
    stored = state.get(db, f"{account.key}_limits")
    return None if stored is None else Limits.model_validate(stored)


def note_judging_chance(db: Connection, chance: float, account: Account = JUDGE) -> None:
    state.put(db, f"{account.key}_chance", chance)


def judging_chance(db: Connection, account: Account = JUDGE) -> float:
    """The share of sampled traces that the budget lets through to the model at present."""
    stored: float | None = state.get(db, f"{account.key}_chance")
    return 1 if stored is None else stored
