"""Follows a mean against its floor, hour by hour, with one observation for each person."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from shadowscore.scorer.alerts import Alert, Notice
from shadowscore.scorer.drift.replay import likely_scale
from shadowscore.scorer.drift.settings import DriftSettings
from shadowscore.scorer.evaluator import Scale
from shadowscore.scorer.floors import incidents
from shadowscore.scorer.floors.evidence import Evidence, Observation, Stretch
from shadowscore.scorer.floors.settings import Floor
from shadowscore.scorer.hashing import digest
from shadowscore.scorer.people import Reading, Regulars, independent_groups
from shadowscore.scorer.times import floor_time
from shadowscore.scorer.units import Unit

HOUR, _DAY = timedelta(hours=1), timedelta(days=1)
# The drift detectors leave about this much of `false_alarms_per_month` unused.
_SHARE_OF_BUDGET = 0.1
_FALSE_RECOVERIES_A_MONTH = 1
_WEIGHT_REMEMBERED_FOR, _PEOPLE_REMEMBERED = 200, 1000
_HOURS_REMEMBERED = 168


@dataclass(slots=True)
class FloorIncident:
    alert: Alert
    under: Stretch
    is_live: bool
    """Whether live traffic has shown it, and not only a backfill."""
    recovery: Evidence


@dataclass(slots=True)
class FloorState:
    """What a watch carries from hour to hour. The ledger stores it: add only defaults."""

    evidence: Evidence = field(default_factory=Evidence)
    incident: FloorIncident | None = None
    heaviest: float = 1
    """The largest weight that a result may have. One with it counts as a whole observation."""
    lighter_since: int = 0
    extremes: tuple[float, float] | None = None
    day: datetime | None = None
    short_hours: dict[str, int] = field(default_factory=dict)
    """By a hash of the person: in how many hours of `day` they were under the floor."""
    regulars: Regulars = field(default_factory=Regulars)


def alarm_budget(settings: DriftSettings, floors: Sequence[Floor]) -> float:
    """False alarms in 30 days for each floor on a mean."""
    sharing = sum(not floor.allows_no_failure for floor in floors)
    return settings.false_alarms_per_month * _SHARE_OF_BUDGET / max(1, sharing)


class FloorWatch:
    """`state` is changed in place."""

    def __init__(
        self, floor: Floor, scale: Scale, budget: float, state: FloorState, unit: Unit = "trace"
    ) -> None:
        self._floor, self._scale, self._budget, self._unit = floor, scale, budget, unit
        self.state = state

    def see(self, readings: Sequence[Reading]) -> list[Notice]:
        """Take in the readings of one hour, in the order of time. Each hour comes once.

        `updated` says that live traffic shows what a backfill had found.
        """
        state, level, notices = self.state, self._floor.at_least, []
        scale = self._widened(readings)
        above, below = self._reach(scale)
        self._note_weights(readings)
        last = readings[0].at
        for person, seen in _observations(readings, state.regulars):
            last = max(last, seen.end)
            # A person weighs no more than one result can, however many turns they had.
            shortfall = (level * seen.weight - seen.total) / max(state.heaviest, seen.weight)
            power = 1 / (1 + self._earlier_short_hours(person, seen.start, shortfall > 0))
            incident = state.incident
            if incident is None or (seen.live and not incident.is_live):
                under = state.evidence.add(seen, max(-1, shortfall / above), self._budget, power)
                if under:
                    state.evidence = Evidence(seen.start)
                # People may be under the floor on average while their traces are not.
                if under and under.mean < level:
                    notices.append(self._raise(under, seen, last, scale))
                    continue
            if incident:
                incident.under.add(seen)
                excess = max(-1, -shortfall / below)
                if incident.recovery.add(seen, excess, _FALSE_RECOVERIES_A_MONTH, power):
                    notices.append(self._resolve(incident, last))
        if state.incident:
            self._measure(state.incident, last, scale)
        return notices

    def _raise(self, under: Stretch, seen: Observation, last: datetime, scale: Scale) -> Notice:
        if incident := self.state.incident:
            incident.is_live = True
            incident.under.add(seen)
            return Notice(change="updated", alert=incident.alert)
        alert = incidents.opened(self._floor, f"{last.isoformat()} {under}", last, under.since)
        recovery = Evidence(seen.start - HOUR)
        incident = self.state.incident = FloorIncident(alert, replace(under), seen.live, recovery)
        self._measure(incident, last, scale)
        return Notice(change="raised", alert=incident.alert)

    def _measure(self, incident: FloorIncident, last: datetime, scale: Scale) -> None:
        # While it recovers, the figures stay those of the trouble.
        is_recovering = incident.under.mean >= self._floor.at_least or incident.recovery.is_building
        if not is_recovering:
            under, unit = incident.under, self._unit
            incident.alert = incidents.with_level(incident.alert, under, last, scale, unit)

    def _resolve(self, incident: FloorIncident, at: datetime) -> Notice:
        self.state.incident, self.state.evidence = None, Evidence(at)
        ended = {"resolved_at": at, "resolution": "It is clearly above its floor again."}
        return Notice(change="resolved", alert=incident.alert.model_copy(update=ended))

    def _widened(self, readings: Sequence[Reading]) -> Scale:
        """A score that declares no bounds gets the usual ones that hold its values, if any do."""
        if self._scale.low is not None and self._scale.high is not None:
            return self._scale
        values = [self._floor.at_least, *(self.state.extremes or ()), *(r.value for r in readings)]
        self.state.extremes = (min(values), max(values))
        likely = likely_scale(*self.state.extremes, binary=False)
        return self._scale if self._floor.misfit(likely) else likely

    def _reach(self, scale: Scale) -> tuple[float, float]:
        """How far a value can be above the floor, and how far below it."""
        level = self._floor.at_least
        if scale.low is not None and scale.high is not None:
            return scale.high - level, level - scale.low
        farthest = max(abs(one - level) for one in self.state.extremes or ()) or 1
        return farthest, farthest

    def _note_weights(self, readings: Sequence[Reading]) -> None:
        """Steered results come more often than the heavy ones, and must not pass for the whole."""
        state, heaviest = self.state, max(one.weight for one in readings)
        state.lighter_since += len(readings)
        if heaviest >= state.heaviest or state.lighter_since >= _WEIGHT_REMEMBERED_FOR:
            state.heaviest, state.lighter_since = heaviest, 0

    def _earlier_short_hours(self, person: str | None, at: datetime, is_short: bool) -> int:
        state = self.state
        if person is None or not (is_short or state.short_hours):
            return 0
        if (day := floor_time(at, _DAY)) != state.day:
            state.day, state.short_hours = day, {}
        key = digest(person, length=12)
        earlier = state.short_hours.get(key, 0)
        if is_short and (earlier or len(state.short_hours) < _PEOPLE_REMEMBERED):
            state.short_hours[key] = earlier + 1
        return earlier


def by_hour(readings: Sequence[Reading]) -> dict[datetime, list[Reading]]:
    hours: dict[datetime, list[Reading]] = {}
    for one in sorted(readings, key=lambda one: one.at):
        hours.setdefault(floor_time(one.at, HOUR), []).append(one)
    return hours


def _observations(
    readings: Sequence[Reading], regulars: Regulars
) -> list[tuple[str | None, Observation]]:
    """In the order of their first turns, which cannot depend on how those went."""
    groups, weights = independent_groups(readings, regulars)
    regulars.note(weights, sum(one.weight for one in readings), _HOURS_REMEMBERED)
    found = []
    for person, own in sorted(groups, key=lambda group: group[1][0].at):
        weight, total = sum(r.weight for r in own), sum(r.weight * r.value for r in own)
        seen = Observation(own[0].at, own[-1].at, len(own), weight, total, own[-1].live)
        found.append((person, seen))
    return found
