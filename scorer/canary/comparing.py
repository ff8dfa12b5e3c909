"""From two arms' results to a verdict for each score."""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime

import numpy as np

from shadowscore.scorer.canary.estimating import Sample
from shadowscore.scorer.canary.report import (
    ArmResult,
    Arms,
    CanaryReport,
    Look,
    Period,
    ScoreComparison,
    Unmatched,
    Usage,
)
from shadowscore.scorer.canary.sequence import FEWEST_USERS, verdict_of
from shadowscore.scorer.errors import InputError
from shadowscore.scorer.evaluator import Scale
from shadowscore.scorer.tally import Segment, Tally

_ALPHA = 0.05
# An arm counts as running this many of its usual gaps before its first trace and after its last.
_GAPS = 10
_BRIEF_OVERLAP, _MOST_UNMATCHED = 30, 3
# A watcher looks again after this many more results, or this share more.
_LOOK_EVERY, _LOOK_GROWTH = 10, 0.01


class NothingToCompareError(InputError):
    """Waiting may help."""


@dataclass(slots=True)
class ScoreResults:
    name: str
    instrument: str
    scale: Scale
    results: list[ArmResult] = field(default_factory=list)


def compare(arms: Arms, scores: Sequence[ScoreResults]) -> CanaryReport:
    """The scores share the 5% chance of a false winner."""
    for is_new in (False, True):
        if not any(one.is_new == is_new for score in scores for one in score.results):
            key, value = arms.segment(is_new)
            raise NothingToCompareError(f"No result has {key} {value!r}.")
    period = _period([(one.at, one.is_new) for score in scores for one in score.results])
    used = [score for score in scores if any(one.value is not None for one in score.results)]
    if not used:
        raise NothingToCompareError("No result of these two has a value.")
    _check_margin(arms, used)
    tested = sum(len({r.is_new for r in one.results if r.value is not None}) == 2 for one in used)
    found = [_compared(one, period, arms.margin, _ALPHA / max(1, tested)) for one in used]
    return CanaryReport(arms=arms, period=period, scores=tuple(found))


def _check_margin(arms: Arms, scores: Sequence[ScoreResults]) -> None:
    """A margin of 3 that was meant as points would pass anything."""
    for one in scores:
        if (one.scale.low, one.scale.high) == (0, 1) and arms.margin >= 1:
            raise InputError(
                f"{one.name} lies between 0 and 1, so a margin of {arms.margin:g} would allow any "
                f"drop. For {arms.margin:g} points, give {arms.margin / 100:g}."
            )


def _period(traffic: Sequence[tuple[datetime, bool]]) -> Period:
    old, new = ([at for at, is_new in traffic if is_new == arm] for arm in (False, True))
    whole = Period(start=min(*old, *new), end=max(*old, *new), is_shared=False)
    starts, ends = [], []
    for times in (old, new):
        slack = (max(times) - min(times)) / max(_GAPS, len(set(times))) * _GAPS
        starts.append(min(times) - slack)
        ends.append(max(times) + slack)
    first, last = max(min(old), min(new)), min(max(old), max(new))
    shared = [sum(first <= at <= last for at in times) for times in (old, new)]
    # A rolling deployment overlaps for a moment, which is too little to go on.
    is_brief = (
        min(shared) < _BRIEF_OVERLAP and 2 * shared[0] < len(old) and 2 * shared[1] < len(new)
    )
    if first > last or is_brief:
        return whole
    return Period(start=max(whole.start, *starts), end=min(whole.end, *ends), is_shared=True)


def _compared(score: ScoreResults, period: Period, margin: float, alpha: float) -> ScoreComparison:
    within = [one for one in score.results if period.start <= one.at <= period.end]
    results = sorted((one for one in within if one.value is not None), key=lambda one: one.at)
    unscored = [sum(r.value is None and r.is_new == arm for r in within) for arm in (False, True)]
    found = ScoreComparison(
        name=score.name,
        instrument=score.instrument,
        scale=score.scale,
        n_old=sum(not one.is_new for one in results),
        n_new=sum(one.is_new for one in results),
        unscored_old=unscored[0],
        unscored_new=unscored[1],
        unmatched=_unmatched(results),
    )
    sample = Sample(results, score.scale, same_time=period.is_shared) if results else None
    if not (sample and (estimate := sample.estimate(len(results)))):
        return found
    counts, users = sample.counts()
    figures: dict[str, object] = {
        "n_old": counts[0],
        "n_new": counts[1],
        "users_old": users[0],
        "users_new": users[1],
        "mean_old": estimate.old,
        "mean_new": estimate.new,
        "difference": estimate.difference,
        "heaviest_user": sample.heaviest_user(),
        "left_out": sum(one.value is not None for one in score.results) - sum(counts),
    }
    looks = tuple(_looks(sample, [one.at for one in results], margin, alpha))
    last = looks[-1] if estimate.users >= FEWEST_USERS else None
    if last:
        figures |= {"low": last.low, "high": last.high, "verdict": last.verdict, "looks": looks}
    if last and last.verdict != "undecided":
        figures["decided_at"] = next(one.at for one in looks if one.verdict == last.verdict)
    elif growth := estimate.growth_needed(alpha, margin):
        growth = max(growth, FEWEST_USERS / estimate.users)
        figures["more_needed"] = _rounded((growth - 1) * counts[1])
    return found.model_copy(update=figures)


def _unmatched(results: Sequence[ArmResult]) -> tuple[Unmatched, ...]:
    in_old = {one.stratum for one in results if not one.is_new}
    alone: defaultdict[tuple[Segment, ...], Tally] = defaultdict(Tally)
    for one in results:
        if in_old and one.stratum not in in_old:
            alone[one.stratum].observe(one.value or 0, one.weight)
    largest = sorted(alone.items(), key=lambda item: -item[1].count)[:_MOST_UNMATCHED]
    return tuple(
        Unmatched(stratum=key, count=own.count, mean=own.mean or 0) for key, own in largest
    )


def _looks(
    sample: Sample, times: Sequence[datetime], margin: float, alpha: float
) -> Iterator[Look]:
    count, width = 0, sample.possible_difference
    while count < len(times):
        count += max(_LOOK_EVERY, int(count * _LOOK_GROWTH))
        # Results of one instant are seen together, in whatever order they were given.
        count = bisect_right(times, times[min(count, len(times)) - 1])
        if (found := sample.estimate(count)) and found.users >= FEWEST_USERS:
            half = found.half_width(alpha)
            low, high = found.difference - half, found.difference + half
            low, high = (max(low, -width), min(high, width)) if width else (low, high)
            yield Look(times[count - 1], found.difference, low, high, verdict_of(low, high, margin))


def _rounded(count: float) -> int:
    """Up, to two digits."""
    unit = 10 ** max(0, math.floor(math.log10(max(1, count))) - 1)
    return int(math.ceil(count / unit) * unit)


def usage_of(traces: Sequence[tuple[float, float | None, float | None]]) -> Usage:
    """From each trace's weight, cost and latency."""
    costs = [(cost, weight) for weight, cost, _ in traces if cost is not None]
    waits = [(latency, weight) for weight, _, latency in traces if latency is not None]
    found: dict[str, float] = {"n_cost": len(costs), "n_latency": len(waits)}
    if costs:
        values, weights = np.array(costs).T
        found["mean_cost_usd"] = np.average(values, weights=weights)
    if waits:
        values, weights = np.array(sorted(waits)).T
        reached = np.searchsorted(np.cumsum(weights) / weights.sum(), [0.5, 0.95])
        found["median_latency_s"], found["p95_latency_s"] = values[reached]
    return Usage.model_validate(found)
