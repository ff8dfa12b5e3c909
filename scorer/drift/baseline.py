"""What is normal for one score, over all traffic and in each segment."""

import math
from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np

from shadowscore.scorer.drift.level import BaselineLevel, Noise
from shadowscore.scorer.drift.settings import VERSION_KEYS
from shadowscore.scorer.drift.windows import (
    COUNT,
    FEWEST_RESULTS,
    WEIGHT,
    Floats,
    Grid,
    effective_counts,
    means,
    ratio,
    tally_of,
    variances,
)
from shadowscore.scorer.evaluator import Scale
from shadowscore.scorer.tally import ALL_TRAFFIC, Segment

_MOST_PERSISTENCE, _MOST_UNSHOWN = 8, 0.04
# In standard errors, for the clearest of all the places where a level might have changed.
_CLEAR_STEP = 4.5


@dataclass(frozen=True, slots=True)
class Fit:
    """All that a baseline is made of. The ledger stores it: add only defaults."""

    start: datetime
    end: datetime
    noise: Noise
    segments: list[tuple[Segment, list[float], int, float]]
    """Each with its sums, the windows that it was in, and its share of the traffic."""


class Baseline:
    def __init__(self, fit: Fit, scale: Scale) -> None:
        self.fit = fit
        self.sums = {segment: tally_of(sums) for segment, sums, _, _ in fit.segments}
        self.shares = {segment: share for segment, _, _, share in fit.segments}
        self.levels = {
            segment: BaselineLevel.of(self.sums[segment], windows, scale, fit.noise)
            for segment, _, windows, _ in fit.segments
        }
        self.overall = self.levels[ALL_TRAFFIC]

    def level(self, segment: Segment) -> BaselineLevel | None:
        """A new release, model or prompt is held to the level of all traffic. Others are learnt."""
        return self.levels.get(segment, self.overall if segment[0] in VERSION_KEYS else None)

    def mean(self, segment: Segment) -> float:
        """As measured, for showing."""
        return self.sums[segment if segment in self.levels else ALL_TRAFFIC].mean or 0


def fitted(grid: Grid, established_after: timedelta) -> Fit:
    """A level that rose, and has held for that long, is the baseline without what came before."""
    steps, clearness = _clearest_steps(grid.sums)
    overall = grid.sums[:, :, 0]
    # A rise is no noise: taken as such, it would hide even an outage for a week.
    noise = _noise(overall, steps[0] if clearness[0] >= _CLEAR_STEP else 0)
    rose = clearness >= _CLEAR_STEP * _widening(noise, overall)
    if clearness[0] >= _CLEAR_STEP and not rose[0]:
        noise = _noise(overall, 0)
    firsts, kept = np.zeros_like(steps), grid.sums
    if rose.any():
        held = _has_held(grid, steps, established_after)
        firsts = np.maximum(steps * (rose & held), steps[0] * (rose & held)[0])
        # Until a rise has held, it may be a good spell, from which a return is no drop.
        is_early = rose[0] and not held[0] and steps[0] * 2 >= len(grid.starts)
        positions = np.arange(len(grid.starts))[:, None]
        kept = kept * ((positions >= firsts) & (positions < (steps[0] if is_early else np.inf)))
    sums, weights = kept.sum(axis=1), grid.sums[WEIGHT, firsts[0] :].sum(axis=0)
    columns = (
        sums.T.tolist(),
        (kept[COUNT] > 0).sum(axis=0).tolist(),
        (weights / weights[0]).tolist(),
    )
    segments = [
        one
        for one in zip(grid.segments, *columns, strict=True)
        if one[1][COUNT] >= FEWEST_RESULTS or one[0] == ALL_TRAFFIC
    ]
    return Fit(grid.starts[firsts[0]], grid.starts[-1], noise, segments)


def _clearest_steps(sums: Floats) -> tuple[np.ndarray, Floats]:
    """For each segment: the first window of another level, and its rise in standard errors."""
    whole = sums.sum(axis=1, keepdims=True)
    before = np.cumsum(sums, axis=1) - sums
    after = whole - before
    counts = effective_counts(before), effective_counts(after)
    precision = ratio(counts[0] * counts[1], (counts[0] + counts[1]) * variances(whole))
    precision *= np.minimum(before[COUNT], after[COUNT]) >= FEWEST_RESULTS
    rises = (means(after) - means(before)) * np.sqrt(precision)
    steps = np.argmax(np.abs(rises), axis=0)
    return steps, rises[steps, np.arange(len(steps))]


def _has_held(grid: Grid, steps: np.ndarray, duration: timedelta) -> np.ndarray:
    """Whether the new level has lasted, and was still there in the last third of that time."""
    ages = grid.seconds[-1] - grid.seconds
    is_new = np.arange(len(ages))[:, None] >= steps
    old, new = ((grid.sums * part).sum(axis=1) for part in (~is_new, is_new))
    latest = grid.sums[:, ages <= duration.total_seconds() / 3].sum(axis=1)
    error = np.sqrt(ratio(variances(old), effective_counts(latest)))
    still = means(latest) - means(old) >= np.maximum(3 * error, (means(new) - means(old)) * 2 / 3)
    held: np.ndarray = (ages[steps] >= duration.total_seconds()) & still
    return held


def _widening(noise: Noise, overall: Floats) -> float:
    """How many times larger the noise makes the error of a mean over many windows."""
    shared = noise.correlation * max(0, effective_counts(overall).mean() - 1)
    return math.sqrt(noise.persistence * (1 + shared))


def _noise(windows: Floats, step: int) -> Noise:
    """Around one level before the window `step`, and another from it on."""
    levels = np.stack([windows[:, :step].sum(axis=1), windows[:, step:].sum(axis=1)], axis=1)
    number, counts = windows.shape[1], effective_counts(windows)
    variance = float(np.average(variances(levels), weights=levels[WEIGHT]))
    if variance < 1e-12 * (1 + means(levels)[1] ** 2) or number < 3:
        return Noise()
    usual = np.where(np.arange(number) < step, *means(levels))
    residuals = (means(windows) - usual) * np.sqrt(counts / variance)
    squares, freedom = float(residuals @ residuals), number - 1
    if squares < 1e-9:
        return Noise()
    lagged = float(residuals[1:] @ residuals[:-1]) / squares
    persistence = 1.0
    if lagged > 3 / math.sqrt(number):
        persistence = min(_MOST_PERSISTENCE, (1 + lagged) / max(1e-6, 1 - lagged))
    pairs = (float(counts.sum()) - number) * freedom / number
    if pairs < 1:
        return Noise(persistence=persistence)
    doubt = math.sqrt(2 / freedom) * max(squares, freedom) / pairs
    correlation = max(0, (squares - freedom) / pairs)
    # Thin windows say little of it, and a wild guess would hide whatever a busy window shows.
    is_shown = squares > freedom + 3 * math.sqrt(2 * freedom)
    most = 1 if is_shown else _MOST_UNSHOWN
    return Noise(min(most, correlation), min(most, doubt), persistence)
