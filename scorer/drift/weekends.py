"""Finding the part of the week in which a score always differs, and taking that difference out."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property

import numpy as np

from shadowscore.scorer.drift.windows import (
    TOTAL,
    TOTAL_SQUARED,
    WEIGHT,
    WEIGHT_SQUARED,
    Floats,
    Grid,
    Window,
    effective_counts,
    means,
    ratio,
    sums_of,
    tally_of,
    variances,
)
from shadowscore.scorer.tally import ALL_TRAFFIC, Segment

LEARNT_FROM = timedelta(weeks=5)
_WEEK, _DAY = 168, 24
# In hours from Thursday 00:00 UTC, as 1970 began on a Thursday.
_SATURDAY_AND_SUNDAY = (48, 48)
_LENGTHS = np.arange(24, 73)
# In standard errors. More is asked of what was picked from many: other days, or a segment.
_CLEAR, _CLEAR_AMONG_MANY, _SAME = 2.5, 4, 2.5
_BETTER_BY = 12
"""In squared standard errors, for other hours than Saturday and Sunday in UTC."""
_MOST_SPREAD = 10


@dataclass(frozen=True)
class Weekend:
    """The ledger stores it: add only defaults."""

    first_hour: int
    hours: int
    offsets: list[tuple[Segment, float, float]]
    """How much higher the mean is then, and how many times larger the variance. Segments that
    are not listed go with all traffic."""

    @cached_property
    def _by_segment(self) -> dict[Segment, tuple[float, float]]:
        return {segment: (shift, spread) for segment, shift, spread in self.offsets}

    def offset(self, segment: Segment) -> tuple[float, float]:
        return self._by_segment.get(segment) or self._by_segment[ALL_TRAFFIC]

    def covers(self, start: datetime) -> bool:
        return (start.timestamp() / 3600 - self.first_hour) % _WEEK < self.hours

    def taken_out_of(self, window: Window) -> Window:
        sums = np.array([sums_of(tally) for tally in window.values()], dtype=float).T
        shifted = _as_on_weekdays(sums, *np.array([self.offset(one) for one in window]).T)
        return dict(zip(window, map(tally_of, shifted.T.tolist()), strict=True))

    def taken_out_of_all(self, grid: Grid) -> Grid:
        covered = np.array([self.covers(start) for start in grid.starts])
        offsets, sums = np.array([self.offset(one) for one in grid.segments]).T, grid.sums.copy()
        sums[:, covered] = _as_on_weekdays(sums[:, covered], *offsets)
        return Grid(grid.starts, grid.segments, sums)


def _as_on_weekdays(sums: Floats, shift: Floats, spread: Floats) -> Floats:
    """Results that scatter more tell less, so they count as fewer."""
    mean, shifted = means(sums) - shift, sums.copy()
    shifted[TOTAL] = sums[WEIGHT] * mean
    shifted[TOTAL_SQUARED] = sums[WEIGHT] * (mean**2 + variances(sums) / spread)
    shifted[WEIGHT_SQUARED] *= spread
    return shifted


def find_weekend(grid: Grid) -> Weekend | None:
    """It takes two weekends that agree, so that one bad Saturday does not become normal."""
    hours = grid.seconds // 3600
    if hours[-1] - hours[0] < _WEEK + _DAY:
        return None
    usual = _measured(grid, hours, *_SATURDAY_AND_SUNDAY)
    other = _measured(grid, hours, *_likeliest_days(grid, hours))
    if other.clearness[0] ** 2 > usual.clearness[0] ** 2 + _BETTER_BY:
        return other.weekend(grid, _CLEAR_AMONG_MANY) or usual.weekend(grid, _CLEAR)
    return usual.weekend(grid, _CLEAR)


@dataclass(frozen=True, slots=True)
class _Offsets:
    """By segment."""

    first_hour: int
    hours: int
    shift: Floats
    error: Floats
    spread: Floats

    @property
    def clearness(self) -> Floats:
        return np.abs(ratio(self.shift, self.error))

    def weekend(self, grid: Grid, clear: float) -> Weekend | None:
        overall = (self.shift[0], self.spread[0]) if self.clearness[0] >= clear else (0, 1)
        differs = np.abs(ratio(self.shift - overall[0], self.error)) >= _CLEAR_AMONG_MANY
        own = [
            (at, self.shift[at], self.spread[at]) for at in np.flatnonzero(differs).tolist() if at
        ]
        if not (own or overall[0]):
            return None
        offsets = [(grid.segments[at], float(a), float(b)) for at, a, b in [(0, *overall), *own]]
        return Weekend(self.first_hour, self.hours, offsets)


def _measured(grid: Grid, hours: Floats, first_hour: int, length: int) -> _Offsets:
    """Each weekend is held against the weekdays on both sides, so that a trend cancels out."""
    since = hours - first_hour
    is_weekend = since % _WEEK < length
    weeks = (since + (_WEEK - length) / 2) // _WEEK
    weekdays, weekends = (grid.sums[:, part].sum(axis=1) for part in (~is_weekend, is_weekend))
    shifts, precisions = [], []
    for week in np.unique(weeks[is_weekend]):
        around = (weeks == week) & ~is_weekend
        # One that is not over may be the start of a lasting drop.
        if around.any() and since[-1] >= week * _WEEK + length + _DAY:
            own = grid.sums[:, (weeks == week) & is_weekend].sum(axis=1)
            level, count = _typical_day(grid.sums[:, around], (since[around] - length) // _DAY)
            own_count = effective_counts(own)
            shifts.append(means(own) - level)
            doubt = variances(weekends) * count + variances(weekdays) * own_count
            precisions.append(ratio(count * own_count, doubt))
    spread = np.clip(ratio(variances(weekends), variances(weekdays)), 1, _MOST_SPREAD)
    if not shifts:
        return _Offsets(first_hour, length, spread * 0, spread * 0, spread)
    return _Offsets(first_hour, length, *_agreed(np.array(shifts), np.array(precisions)), spread)


def _typical_day(sums: Floats, days: Floats) -> tuple[Floats, Floats]:
    """The mean and count of the days near the median one, which leaves an outage out."""
    daily = np.stack([sums[:, days == day].sum(axis=1) for day in np.unique(days)], axis=1)
    error = np.sqrt(ratio(variances(daily.sum(axis=1)), effective_counts(daily)))
    is_near = np.abs(means(daily) - _median(means(daily), daily[WEIGHT])) <= 2 * _SAME * error
    near = (daily * is_near).sum(axis=1)
    return means(near), effective_counts(near)


def _agreed(shifts: Floats, precisions: Floats) -> tuple[Floats, Floats]:
    """The mean shift and its error. No weekend counts as much larger than the middle one."""
    sign = np.where((shifts * precisions).sum(axis=0) < 0, -1, 1)
    sizes, errors = shifts * sign, np.sqrt(ratio(np.ones(1), precisions))
    middle = _median(sizes, precisions > 0)
    is_repeated = ((sizes > errors / 2) & (precisions > 0)).sum(axis=0) >= 2
    capped = np.minimum(sizes, middle + _SAME * errors)
    precision = precisions.sum(axis=0) * is_repeated
    return sign * ratio((capped * precisions).sum(axis=0), precision), np.sqrt(
        ratio(np.ones(1), precision)
    )


def _median(values: Floats, weights: np.ndarray) -> Floats:
    """Of each column, and the lower one of two."""
    order = np.argsort(values, axis=0)
    below = np.cumsum(np.take_along_axis(weights, order, axis=0), axis=0)
    middle = np.take_along_axis(order, np.argmax(below * 2 >= below[-1], axis=0)[None], axis=0)
    found: Floats = np.take_along_axis(values, middle, axis=0)[0]
    return found


def _likeliest_days(grid: Grid, hours: Floats) -> tuple[int, int]:
    """Weekends fall on other hours in other time zones, and on other days in some countries."""
    overall = grid.sums[:, :, 0]
    counts, weeks = effective_counts(overall), ((hours - hours[0]) // _WEEK).astype(int)
    excess = means(overall)
    for group in (weeks, (hours % _DAY).astype(int)):
        totals, weights = (
            np.bincount(group, one).astype(float) for one in (excess * counts, counts)
        )
        excess = excess - ratio(totals, weights)[group]
    # Clipped, so that one outage does not pass for the weekend.
    sizes = np.abs(excess) * np.sqrt(counts)
    excess *= np.minimum(1, ratio(np.quantile(sizes, [0.9]), sizes))
    of_week, firsts = (hours % _WEEK).astype(int), np.arange(_WEEK)[:, None]

    def in_blocks(values: Floats) -> Floats:
        running = np.cumsum([0, *np.tile(np.bincount(of_week, values, _WEEK), 2)])
        found: Floats = running[firsts + _LENGTHS] - running[firsts]
        return found

    inside = in_blocks(counts)
    gap = in_blocks(excess * counts) - inside * (excess @ counts) / counts.sum()
    first, length = divmod(
        int(np.argmax(ratio(gap**2, inside * (counts.sum() - inside)))), len(_LENGTHS)
    )
    return first, int(_LENGTHS[length])
