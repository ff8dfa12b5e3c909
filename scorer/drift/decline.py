"""A slow decline: a moving baseline follows it down, so the best level so far is kept too."""

import math
from collections.abc import Iterable

from shadowscore.scorer.drift.baseline import Baseline
from shadowscore.scorer.drift.causes import Cause
from shadowscore.scorer.drift.history import established_after
from shadowscore.scorer.drift.level import BaselineLevel
from shadowscore.scorer.drift.settings import DriftSettings
from shadowscore.scorer.drift.weekends import Weekend
from shadowscore.scorer.drift.windows import Window
from shadowscore.scorer.tally import ALL_TRAFFIC, Segment

# In standard errors. The best of many weeks was partly luck, and segments are many.
_CLEAR, _CLEAR_IN_A_SEGMENT, _LIKELY = 4.5, 5, 2
# As Cohen's h: from a pass rate of 90%, about 4 and 5 points.
_SMALLEST, _LARGEST_CREEP = 0.12, 0.16


def is_better(baseline: Baseline, best: Baseline | None, settings: DriftSettings) -> bool:
    """Whether it is firmly established, and surely at least as good as the best so far."""
    if baseline.fit.end - baseline.fit.start < established_after(settings):
        return False
    return best is None or _at_least(baseline.overall) > _at_least(best.overall)


def fallen(segments: Iterable[Segment], week: Baseline, best: Baseline) -> tuple[Segment, ...]:
    """Those that have been clearly under their best level for that week."""
    return tuple(
        segment
        for segment in segments
        if _gap(segment, week, best) >= (_CLEAR if segment == ALL_TRAFFIC else _CLEAR_IN_A_SEGMENT)
        and week.mean(segment) <= best.levels[segment].mean_after(_SMALLEST)
    )


def has_begun(baseline: Baseline, best: Baseline) -> bool:
    """Whether the moving baseline is probably sliding away from the best level."""
    return _gap(ALL_TRAFFIC, baseline, best) >= _LIKELY


def has_crept(cause: Cause, results: Window, baseline: Baseline, took: float) -> bool:
    """Whether a drop in all traffic is small, and took a seventh of a baseline or more to show."""
    is_small = (results[ALL_TRAFFIC].mean or 0) > baseline.overall.mean_after(_LARGEST_CREEP)
    return cause == Cause() and is_small and took >= 1 / 7


def is_inflated(best: Baseline, weekend: Weekend) -> bool:
    """Whether weekends are so much better that, counted as ordinary days, they have raised it."""
    return weekend.offset(ALL_TRAFFIC)[0] > best.overall.mean - best.overall.mean_after(_SMALLEST)


def _gap(segment: Segment, week: Baseline, best: Baseline) -> float:
    then, now = best.levels.get(segment), week.levels.get(segment)
    if then is None or now is None or not then.can_fall:
        return 0
    variance = (then.variance * then.count + now.variance * now.count) / (then.count + now.count)
    doubt = sum(one.noise.persistence / one.count for one in (then, now))
    return (then.mean - now.mean) / math.sqrt(variance * doubt)


def _at_least(level: BaselineLevel) -> float:
    return level.mean - 2 * math.sqrt(level.variance * level.noise.persistence / level.count)
