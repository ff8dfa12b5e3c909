"""A slow decline: a moving baseline follows it down, so the best level so far is kept too."""

import math

from shadowscore.scorer.drift.baseline import Baseline
from shadowscore.scorer.drift.level import BaselineLevel
from shadowscore.scorer.drift.settings import DriftSettings
from shadowscore.scorer.drift.windows import Window
from shadowscore.scorer.tally import ALL_TRAFFIC, Segment

# In standard errors. The best of many weeks was partly luck, and segments are many.
_CLEAR, _CLEAR_IN_A_SEGMENT, _LIKELY = 4.5, 5, 2.5
# As Cohen's h: from a pass rate of 90%, about 4 and 10 points.
_SMALLEST, _LARGEST_SLIDE = 0.12, 0.28


def is_better(baseline: Baseline, best: Baseline | None, settings: DriftSettings) -> bool:
    """Whether it is firmly established, and surely at least as good as the best so far."""
    if baseline.fit.end - baseline.fit.start < settings.baseline * 3 / 7:
        return False
    return best is None or _at_least(baseline.overall) > _at_least(best.overall)


def fallen(results: Window, week: Baseline, best: Baseline) -> tuple[Segment, ...]:
    """Those segments of `results` that have been clearly under their best level for that week."""
    return tuple(
        segment
        for segment in results
        if _gap(segment, week, best) >= (_CLEAR if segment == ALL_TRAFFIC else _CLEAR_IN_A_SEGMENT)
        and week.mean(segment) <= best.levels[segment].mean_after(_SMALLEST)
    )


def explains(segment: Segment, results: Window, before: Baseline, best: Baseline) -> bool:
    """Whether a modest drop goes on from days that were already under the best level."""
    if _gap(segment, before, best) < _LIKELY:
        return False
    return (results[segment].mean or 0) > before.levels[segment].mean_after(_LARGEST_SLIDE)


def _gap(segment: Segment, week: Baseline, best: Baseline) -> float:
    then, now = best.levels.get(segment), week.levels.get(segment)
    if then is None or now is None or not then.can_fall:
        return 0
    variance = (then.variance * then.count + now.variance * now.count) / (then.count + now.count)
    doubt = sum(one.noise.persistence / one.count for one in (then, now))
    return (then.mean - now.mean) / math.sqrt(variance * doubt)


def _at_least(level: BaselineLevel) -> float:
    return level.mean - 2 * math.sqrt(level.variance * level.noise.persistence / level.count)
