"""One subject's windows, and the baselines that can be made of them."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from functools import cached_property

from shadowscore.scorer.drift import weekends
from shadowscore.scorer.drift.baseline import Baseline, fitted
from shadowscore.scorer.drift.discounting import Discounted
from shadowscore.scorer.drift.memory import DetectorState
from shadowscore.scorer.drift.settings import DriftSettings
from shadowscore.scorer.drift.weekends import Weekend
from shadowscore.scorer.drift.windows import FEWEST_RESULTS, Grids, Window, summed, without
from shadowscore.scorer.evaluator import Scale
from shadowscore.scorer.tally import ALL_TRAFFIC, Segment, Tally
from shadowscore.scorer.times import floor_time

_LEARNING_WINDOWS = 12
# Thin traffic gets a longer baseline: up to this many times as long, to reach this many results.
MOST_STRETCH, ENOUGH_RESULTS = 4, 600
_DAY = timedelta(days=1)


def earliest_needed(
    memory: DetectorState, settings: DriftSettings, until: datetime
) -> datetime | None:
    """From when a History must reach for this memory. None means from the first result."""
    if memory.seen_until is None:
        return None
    start = min([memory.seen_until, *(one.alert.since for one in memory.incidents)])
    start -= settings.baseline * 1.25 * (MOST_STRETCH if memory.is_thin else 1)
    for began, ended in reversed(memory.left_out):
        if ended > start:
            start -= ended - began
    if floor_time(until, _DAY) != memory.weekend_day:
        start = min(start, memory.seen_until - weekends.LEARNT_FROM - _DAY)
    return floor_time(start, settings.window)


class History:
    """What it gives has the weekend's difference taken out, except for `windows` and `measured`."""

    def __init__(
        self,
        windows: Mapping[datetime, Window],
        scale: Scale,
        settings: DriftSettings,
        discounted: Mapping[datetime, Discounted] | None = None,
    ) -> None:
        self.windows, self.scale, self._settings = windows, scale, settings
        self.discounted = {t: one for t, one in (discounted or {}).items() if t in windows}
        self.starts = sorted(windows)
        self._grids = Grids(windows)
        self._weekend: Weekend | None = None
        self._on_weekdays: dict[datetime, Window] = {}
        self._fitted: dict[tuple[datetime, ...], Baseline] = {}
        self._rests: dict[Segment, History] = {}

    @cached_property
    def by_person(self) -> "History":
        """The same windows, with each person counted once."""
        if not self.discounted:
            return self
        windows = {start: one.window for start, one in self.discounted.items()}
        return History({**self.windows, **windows}, self.scale, self._settings)

    def use(self, weekend: Weekend | None) -> None:
        for view in {self, self.by_person}:
            if weekend is not view._weekend:
                view._weekend, view._on_weekdays, view._fitted = weekend, {}, {}

    def find_weekend(self, until: datetime) -> Weekend | None:
        starts = self.between(until - weekends.LEARNT_FROM, until)
        fits = starts and self._settings.window <= _DAY
        return weekends.find_weekend(self._grids.of(starts)) if fits else None

    def between(self, start: datetime, end: datetime) -> Sequence[datetime]:
        return self.starts[bisect_left(self.starts, start) : bisect_left(self.starts, end)]

    def window(self, start: datetime) -> Window:
        if not (self._weekend and self._weekend.covers(start)):
            return self.windows[start]
        if start not in self._on_weekdays:
            self._on_weekdays[start] = self._weekend.taken_out_of(self.windows[start])
        return self._on_weekdays[start]

    def offset(self, start: datetime, segment: Segment) -> float:
        """How much higher than on weekdays the mean usually is then."""
        weekend = self._weekend
        return weekend.offset(segment)[0] if weekend and weekend.covers(start) else 0

    def summed(self, start: datetime, end: datetime) -> dict[Segment, Tally]:
        return summed(map(self.window, self.between(start, end)))

    def measured(self, start: datetime, end: datetime, segment: Segment) -> tuple[Tally, float]:
        """A segment's results as they were, and how much of their mean is owed to the weekend."""
        starts = [one for one in self.between(start, end) if segment in self.windows[one]]
        found = summed({segment: self.windows[one][segment]} for one in starts)[segment]
        owed = sum(self.offset(one, segment) * self.windows[one][segment].weight for one in starts)
        return found, owed / found.weight

    def without(self, segment: Segment) -> "History":
        if segment not in self._rests:
            rests = {start: without(window, segment) for start, window in self.windows.items()}
            kept = {start: rest for start, rest in rests.items() if rest}
            discounted = {
                start: Discounted(rest, [u for u in one.heavy_users if segment not in u.segments])
                for start, one in self.discounted.items()
                if (rest := without(one.window, segment))
            }
            self._rests[segment] = History(kept, self.scale, self._settings, discounted)
        self._rests[segment].use(self._weekend)
        return self._rests[segment]

    def usable(
        self, start: datetime, end: datetime, memory: DetectorState, as_of: datetime | None = None
    ) -> Sequence[datetime]:
        """The windows outside past incidents, and after the last change accepted before `as_of`."""
        starts = self.between(max(start, memory.accepted_since(as_of)), end)
        for began, ended in memory.left_out:
            starts = [*starts[: bisect_left(starts, began)], *starts[bisect_left(starts, ended) :]]
        return starts

    def baseline(
        self, until: datetime, memory: DetectorState, as_of: datetime | None = None
    ) -> Baseline | None:
        """None while it is being learnt. It lags, so that a drop is not taken as normal."""
        length, fewest = self._settings.baseline, windows_to_learn(self._settings)
        for stretch in range(1, MOST_STRETCH + 1):
            start = until - length * stretch * 8 / 7
            for began, ended in reversed(memory.left_out):
                if ended > start and began < until:
                    start -= ended - began
            starts = self.usable(floor_time(start, fit_step(self._settings)), until, memory, as_of)
            if not memory.is_thin or self._count(starts) >= ENOUGH_RESULTS:
                break
        if len(starts) < fewest:
            return None
        lag = min(length * stretch / 7, (until - starts[0]) / 4)
        end = floor_time(until - lag, fit_step(self._settings))
        found = self.fit(starts[: max(fewest, bisect_left(starts, end))])
        is_enough = found.sums[ALL_TRAFFIC].count >= results_to_learn(self._settings)
        return found if is_enough else None

    def fit(self, starts: Sequence[datetime]) -> Baseline:
        if (key := tuple(starts)) not in self._fitted:
            grid = self._grids.of(starts)
            grid = self._weekend.taken_out_of_all(grid) if self._weekend else grid
            found = Baseline(fitted(grid, established_after(self._settings)), self.scale)
            self._fitted = dict([*self._fitted.items()][-3:]) | {key: found}
        return self._fitted[key]

    def is_thin(self, until: datetime) -> bool:
        """Whether a baseline of the usual length that ends then has few results."""
        return self._count(self.between(until - self._settings.baseline, until)) < ENOUGH_RESULTS

    def _count(self, starts: Sequence[datetime]) -> int:
        return sum(self.windows[start][ALL_TRAFFIC].count for start in starts)


def windows_to_learn(settings: DriftSettings) -> int:
    return min(_LEARNING_WINDOWS, settings.baseline // settings.window // 2)


def results_to_learn(settings: DriftSettings) -> int:
    return min(FEWEST_RESULTS, settings.baseline // settings.window // 2)


def established_after(settings: DriftSettings) -> timedelta:
    """How long a level must have held before anything is held to it."""
    return settings.baseline * 3 / 7


def fit_step(settings: DriftSettings) -> timedelta:
    """Baselines move in steps, so that one fit serves several windows."""
    return settings.window * max(1, settings.baseline // settings.window // 28)
