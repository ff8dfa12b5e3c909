"""What explains a drop: one segment, traffic moving between segments, or neither."""

import math
from collections.abc import Collection
from dataclasses import dataclass

from shadowscore.scorer.drift.baseline import Baseline, Window
from shadowscore.scorer.tally import ALL_TRAFFIC, Segment

# As a log likelihood ratio: a segment must explain the results 7 times better than all traffic.
_BETTER_BY = 2
_CHANCE_SIGMAS = 2.5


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
    now, before, overall = results[ALL_TRAFFIC], baseline.sums[ALL_TRAFFIC], baseline.overall
    effects, doubt = {}, 0.0
    for segment, level in baseline.levels.items():
        if segment[0] == key:
            share = results[segment].weight / now.weight if segment in results else 0
            growth = share - baseline.sums[segment].weight / before.weight
            effects[segment] = (growth * (level.mean - overall.mean), growth)
            doubt += growth**2 * level.variance / level.count
    drop = overall.mean - (now.mean or 0)
    explained = -sum(effect for effect, _ in effects.values())
    chance = _CHANCE_SIGMAS * math.sqrt(overall.sigma(now.effective_count) ** 2 + doubt)
    if drop <= 0 or explained < max(drop / 2, 2 * math.sqrt(doubt)) or drop - explained > chance:
        return None
    grown = [segment for segment in effects if effects[segment][1] > 0]
    return min(grown, key=lambda segment: effects[segment], default=None)
