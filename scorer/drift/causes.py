"""What explains a drop: a segment, traffic moving between segments, a new version, one user."""

import math
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import datetime

from shadowscore.scorer.drift.baseline import Baseline
from shadowscore.scorer.drift.discounting import HeavyUser
from shadowscore.scorer.drift.history import History
from shadowscore.scorer.drift.level import BaselineLevel
from shadowscore.scorer.drift.settings import VERSION_KEYS, DriftSettings
from shadowscore.scorer.drift.windows import Window, without
from shadowscore.scorer.tally import ALL_TRAFFIC, Segment, Tally

# As a log likelihood ratio: a segment must explain the results 7 times better than all traffic.
_BETTER_BY = 2
_CHANCE_SIGMAS = 2.5
_MOST_NAMED = 5
# Segments that were picked for being low differ from the rest by chance too.
_CLEARLY, _GAP_SIGMAS = 0.001, 4


@dataclass(frozen=True, slots=True)
class Cause:
    segment: Segment = ALL_TRAFFIC
    """The one that fell or, in a mix shift, the weak one that grew."""
    is_mix_shift: bool = False


def cause_of(results: Window, baseline: Baseline, fallen: Collection[Segment]) -> Cause:
    """`results` are those since the drop began, and `fallen` the segments that raised it."""
    for key in sorted({key for key, _ in results} - {key for key, _ in fallen} - {""}):
        if grown := _moved_to(results, baseline, key):
            return Cause(grown, is_mix_shift=True)
    surprises = {
        segment: level.surprise(tally) - (0 if segment == ALL_TRAFFIC else _BETTER_BY)
        for segment, tally in results.items()
        if (level := baseline.level(segment))
        and (segment == ALL_TRAFFIC or tally.count < results[ALL_TRAFFIC].count)
    }
    return Cause(max(surprises, key=lambda segment: surprises[segment]))


def _moved_to(results: Window, baseline: Baseline, key: str) -> Segment | None:
    """The weak segment that grew, if this key's segments at their usual levels give the drop."""
    now, overall = results[ALL_TRAFFIC], baseline.overall
    effects, doubt = {}, 0.0
    for segment, level in baseline.levels.items():
        if segment[0] == key:
            share = results[segment].weight / now.weight if segment in results else 0
            growth = share - baseline.shares[segment]
            effects[segment] = (growth * (level.mean - overall.mean), growth)
            doubt += growth**2 * level.variance / level.count
    drop = overall.mean - (now.mean or 0)
    explained = -sum(effect for effect, _ in effects.values())
    chance = _CHANCE_SIGMAS * math.sqrt(overall.sigma(now.effective_count) ** 2 + doubt)
    if drop <= 0 or explained < max(drop / 2, 2 * math.sqrt(doubt)) or drop - explained > chance:
        return None
    grown = [segment for segment in effects if effects[segment][1] > 0]
    return min(grown, key=lambda segment: effects[segment], default=None)


def fallen_together(results: Window, baseline: Baseline) -> tuple[Segment, ...]:
    """A few values of one key that have clearly fallen, while its other values clearly have not."""
    for key in sorted({key for key, _ in results} - {""}):
        levels = {one: level for one in results if one[0] == key and (level := baseline.level(one))}
        fallen = [one for one, level in levels.items() if level.tail(results[one]) < _CLEARLY]
        rest = [one for one in levels if one not in fallen]
        if rest and 1 < len(fallen) <= _MOST_NAMED:
            (low, low_error), (high, high_error) = (
                _drop(some, results, levels) for some in (fallen, rest)
            )
            if high < low / 4 and low - high > _GAP_SIGMAS * math.hypot(low_error, high_error):
                return tuple(sorted(fallen, key=lambda one: results[one].mean or 0))
    return ()


def _drop(
    segments: Collection[Segment], results: Window, levels: Mapping[Segment, BaselineLevel]
) -> tuple[float, float]:
    """Of those segments together, and its standard error if they had fallen as all traffic did."""
    weight = sum(results[one].weight for one in segments)
    drop = sum(levels[one].mean * results[one].weight - results[one].total for one in segments)
    count = sum(results[one].effective_count for one in segments)
    return drop / weight, math.sqrt((results[ALL_TRAFFIC].variance or 0) / count)


def newcomers(
    history: History, baseline: Baseline, since: datetime, until: datetime, settings: DriftSettings
) -> tuple[Segment, ...]:
    """The releases, models and prompts first seen around `since` in which the drop lies."""
    slack = max(settings.baseline / 14, settings.window)
    known = history.between(since - settings.baseline, since - slack)
    before = {segment for start in known for segment in history.windows[start]}
    around = history.between(since - slack, min(until, since + slack))
    new = (one for start in around for one in history.windows[start] if one not in before)
    versions = dict.fromkeys(one for one in new if known and one[0] in VERSION_KEYS)
    results = history.summed(since, until) if versions else {}
    return tuple(one for one in versions if _holds_the_drop(one, results, baseline))[:_MOST_NAMED]


def _holds_the_drop(segment: Segment, results: Window, baseline: Baseline) -> bool:
    """Whether it is below the usual level, and the rest of the traffic is clearly less so."""
    if segment not in results:
        return False
    level, rest = baseline.overall, without(results, segment).get(ALL_TRAFFIC)
    drop = level.mean - (results[segment].mean or 0)
    if rest is None:
        return drop > 0
    others = level.mean - (rest.mean or 0)
    is_clear = drop > 2 * level.sigma(results[segment].effective_count)
    return is_clear and others < drop / 2


@dataclass(frozen=True, slots=True)
class UserShare:
    """What one person had of some results."""

    person: str
    tally: Tally
    counted: Tally
    """The same, as the detector counts them."""

    def explains(self, results: Tally, usual: float, *, as_counted: bool = False) -> bool:
        """Whether at least half of the shortfall from the usual level is theirs."""
        own = self.counted if as_counted else self.tally
        shortfall = usual * results.weight - results.total
        return 0 < shortfall <= 2 * (usual * own.weight - own.total)


def heaviest_user(
    history: History, segment: Segment, since: datetime, until: datetime, usual: float
) -> UserShare | None:
    """Of those with unusually many results in that time, the one who pulled the mean down most."""
    people: defaultdict[str, list[HeavyUser]] = defaultdict(list)
    for start in history.between(since, until):
        for one in history.discounted[start].heavy_users if start in history.discounted else ():
            if segment in (ALL_TRAFFIC, *one.segments):
                people[one.person].append(one)
    shares = [UserShare(person, _sum(own), _sum(own, True)) for person, own in people.items()]
    return max(shares, key=lambda one: usual * one.tally.weight - one.tally.total, default=None)


def _sum(windows: list[HeavyUser], as_counted: bool = False) -> Tally:
    shares = [(one, one.share_counted if as_counted else 1) for one in windows]
    return Tally(
        count=sum(one.count for one in windows),
        weight=sum(one.weight * share for one, share in shares),
        total=sum(one.total * share for one, share in shares),
    )
