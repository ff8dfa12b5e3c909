"""The rates that `min_per_day` gives each hour. They follow from counts of traffic alone."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from datetime import date, datetime, timedelta
from statistics import fmean

from shadowscore.integrations.connector import SourceSettings
from shadowscore.integrations.ports import Source
from shadowscore.ledger.database import Ledger
from shadowscore.ledger.queue import volumes
from shadowscore.scorer.sampling import Policy, TraceHead, Volumes
from shadowscore.scorer.times import EPOCH, floor_time

_HOUR, _DAY = timedelta(hours=1), timedelta(days=1)


def estimated_volumes(
    policy: Policy, heads: Sequence[TraceHead], to_a_day: float | None
) -> dict[date, Volumes]:
    """By UTC day. With `to_a_day`, the heads are that many times too few for one day."""
    if not policy.has_minimum:
        return {}
    counts = Counter((None if to_a_day else h.start.date(), policy.group_of(h)) for h in heads)
    return {
        day: tuple(
            counts[None, group] * to_a_day if to_a_day else counts[day, group]
            for group in range(len(policy.groups))
        )
        for day in {head.start.date() for head in heads}
    }


def average_day(days: Iterable[Volumes]) -> Volumes:
    return tuple(map(fmean, zip(*days, strict=True)))


class TrafficCounter:
    """Counts a source's traces by hour and rule, listing each past hour once."""

    def __init__(self, source: Source, policy: Policy, timing: SourceSettings) -> None:
        self._source, self._policy, self._timing = source, policy, timing
        self._settled = EPOCH
        self._hours: dict[datetime, Counter[int | None]] = {}

    def refresh(self, now: datetime) -> None:
        """Drop the counts that may have grown since. A file can gain rows of any time."""
        oldest = now - _DAY - _HOUR
        self._hours = {t: one for t, one in self._hours.items() if oldest <= t < self._settled}
        if self._timing.is_service:
            self._settled = floor_time(now - self._timing.settle, _HOUR)

    async def day_of(self, hour: datetime, now: datetime) -> Volumes:
        """The traffic of the hour's UTC day, or of the last 24 hours while that day lasts."""
        start = floor_time(hour, _DAY)
        end = start + _DAY
        if start <= now < end:
            # The present hour has only begun, so it comes on top.
            end = max(floor_time(now, _HOUR), hour) + _HOUR
            start = end - _HOUR - _DAY
        hours = [start + n * _HOUR for n in range((end - start) // _HOUR)]
        if missing := [one for one in hours if one not in self._hours]:
            await self._count(missing[0], missing[-1] + _HOUR)
        total = sum((self._hours[one] for one in hours), Counter[int | None]())
        return tuple(total[group] for group in range(len(self._policy.groups)))

    async def _count(self, start: datetime, end: datetime) -> None:
        found = {start + n * _HOUR: Counter[int | None]() for n in range((end - start) // _HOUR)}
        async for page in self._source.started(start, end):
            for head in page:
                if start <= head.start < end:
                    found[floor_time(head.start, _HOUR)][self._policy.group_of(head)] += 1
        self._hours |= found


class HourlyPolicies:
    """For one listing: each policy with the rates that it has, or had, in an hour."""

    def __init__(
        self, ledger: Ledger, counter: TrafficCounter, policy: Policy, now: datetime, *, store: bool
    ) -> None:
        self._ledger, self._counter, self._policy = ledger, counter, policy
        self._now, self._store = now, store
        self._raised: dict[tuple[str, datetime], Policy] = {}
        self.volumes: dict[datetime, Volumes] = {}
        """Under the present policy, of the hours that had traces."""

    async def prepare(self, times: Iterable[datetime], earlier: Iterable[Policy]) -> None:
        others = {one.id: one for one in earlier if one.has_minimum}
        if not (others or self._policy.has_minimum):
            return
        hours = {floor_time(one, _HOUR) for one in times}
        if self._policy.has_minimum and (new := hours - self.volumes.keys()):
            self.volumes |= await self._fixed(new)
            self._raised |= {(self._policy.id, t): self._policy.at(self.volumes[t]) for t in new}
        for key, policy in others.items():
            if new := {hour for hour in hours if (key, hour) not in self._raised}:
                known = await self._ledger.read(volumes.of_hours, policy, new)
                self._raised |= {(key, hour): policy.at(known.get(hour)) for hour in new}

    async def _fixed(self, hours: Collection[datetime]) -> dict[datetime, Volumes]:
        known = await self._ledger.read(volumes.of_hours, self._policy, hours)
        new = {t: await self._counter.day_of(t, self._now) for t in sorted(hours) if t not in known}
        if new and self._store:
            new = await self._ledger.write(volumes.fix, self._policy, new)
        return known | new

    def at(self, policy: Policy, moment: datetime) -> Policy:
        return self._raised[policy.id, floor_time(moment, _HOUR)] if policy.has_minimum else policy
