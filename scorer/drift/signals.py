"""The two tests that each window faces: 2σ at once, and evidence accumulated over windows."""

import math
from dataclasses import dataclass
from datetime import datetime, timedelta

from shadowscore.scorer.drift.baseline import Baseline
from shadowscore.scorer.drift.memory import CusumState
from shadowscore.scorer.drift.settings import DriftSettings
from shadowscore.scorer.drift.windows import Window
from shadowscore.scorer.tally import ALL_TRAFFIC, Segment

_TWO_SIGMA = 0.02275
_ALL_SEGMENTS_TOGETHER = 0.002
# A CUSUM crosses h at most once in e^h windows, and in simulation some 3 times more rarely.
_SLACK = math.log(3)
_FULL_WINDOW = 5


@dataclass(frozen=True, slots=True)
class Signal:
    since: datetime
    segments: tuple[Segment, ...]
    """Those that passed the test, of which all traffic may be one."""


def threshold(settings: DriftSettings, subjects: int, per_window: float = math.inf) -> float:
    """For all traffic. Half of each subject's false alarms go to it, and half to its segments."""
    chances = 2 * subjects * (timedelta(days=30) / settings.window)
    # Chance has few opportunities where most windows are empty or nearly so.
    chances *= min(1, per_window / _FULL_WINDOW)
    return max(3, math.log(chances / settings.false_alarms_per_month) - _SLACK)


def two_sigma(results: Window, baseline: Baseline) -> tuple[Segment, ...]:
    """What fell by 2σ. Segments share one small allowance, so that their number adds no noise."""
    allowance = _ALL_SEGMENTS_TOGETHER / max(1, len(results) - 1)
    return tuple(
        segment
        for segment, tally in results.items()
        if (level := baseline.level(segment))
        and (tally.mean or 0) <= level.mean - 2 * level.sigma(tally.effective_count)
        and level.tail(tally) <= (_TWO_SIGMA if segment == ALL_TRAFFIC else allowance)
    )


def accumulate(
    cusum: CusumState, start: datetime, window: Window, baseline: Baseline, limit: float
) -> Signal | None:
    """Add the window to each segment's CUSUMs, and say which have crossed their threshold."""
    for_segments = limit + math.log(max(1, len(baseline.levels) - 1, len(window) - 1))
    crossed: dict[Segment, tuple[float, datetime]] = {}
    for segment, tally in window.items():
        level = baseline.level(segment)
        if level is None or not level.can_fall:
            continue
        by_value = cusum.sums.setdefault(segment[0], {})
        evidence = level.evidence(tally)
        before = by_value.pop(segment[1], None) or [(0, start)] * len(evidence)
        sums = [
            (max(0, total + more) if more else 0, since if total else start)
            for (total, since), more in zip(before, evidence, strict=True)
        ]
        total, since = max(sums)
        if total:
            by_value[segment[1]] = sums
        if (excess := total - (limit if segment == ALL_TRAFFIC else for_segments)) >= 0:
            crossed[segment] = (excess, since)
    return Signal(max(crossed.values())[1], tuple(crossed)) if crossed else None


def forget_before(cusum: CusumState, earliest: datetime) -> None:
    """Segments come and go, and evidence older than the baseline is no longer against it."""
    cusum.sums = {
        key: {
            value: [(total if since >= earliest else 0, since) for total, since in sums]
            for value, sums in by_value.items()
            if any(total and since >= earliest for total, since in sums)
        }
        for key, by_value in cusum.sums.items()
    }
