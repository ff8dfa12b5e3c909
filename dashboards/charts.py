"""Where each part of a chart goes, in percent of its plot, so that text keeps its size."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import groupby

from shadowscore.dashboards.timelines import Timeline
from shadowscore.scorer.drift.subject import Band
from shadowscore.scorer.floors.settings import Floor
from shadowscore.scorer.tally import LARGEST_VALUE
from shadowscore.scorer.times import floor_time

# The bars that show each point's count take the plot's lowest part.
_LINE_HEIGHT, _BAR_HEIGHT = 80, 12
_TICK_HOURS = (0.25, 0.5, 1, 2, 3, 6, 12, 24, 48, 96, 168, 336, 720)


@dataclass(frozen=True, slots=True)
class Column:
    point: Band
    left: float
    width: float
    x: float
    y: float
    is_low: bool


class Chart:
    """`level` is a baseline to draw where the points have none of their own."""

    def __init__(
        self, timeline: Timeline, level: float | None = None, floors: Sequence[Floor] = ()
    ) -> None:
        self.timeline, self.level = timeline, level
        points, scale = timeline.points, timeline.series.scale
        values = [v for one in points for v in (one.mean, one.baseline, level) if v is not None]
        own = (
            one
            for one in floors
            if (one.score, one.segment) == (timeline.series.name, timeline.segment)
        )
        # On a graded score, allowing no failure says nothing about the mean.
        drawn = (one for one in own if not (one.allows_no_failure and scale.kind == "numeric"))
        self.floors = sorted(one.at_least for one in drawn)
        values += self.floors
        # One thin window's wide band should not flatten the rest.
        lowest = -math.inf if scale.low is None else scale.low
        lows = sorted(max(one.low, lowest) for one in points if one.low is not None)
        low, high = min([*values, *lows[len(lows) // 4 :][:1]], default=0), max(values, default=1)
        width = 0 if scale.low is None or scale.high is None else scale.high - scale.low
        least = width / 10 if 0 < width < LARGEST_VALUE else abs(high) / 10 or 1
        # Ticks that floats cannot tell apart would give the plot no height.
        least = max(least, abs(high) / 1e9, 1 / LARGEST_VALUE)
        self._tick = round_step(max(high - low, least) / 3)
        self._top = math.ceil(high / self._tick - 1e-9) * self._tick
        self._bottom = math.floor(min(low, high - least) / self._tick + 1e-9) * self._tick
        if scale.low is not None and self._bottom < scale.low <= low:
            self._bottom, self._top = scale.low, max(self._top, scale.low + self._tick)
        self.columns = [self._column(one) for one in points]

    def x(self, at: datetime) -> float:
        share = (at - self.timeline.start) / (self.timeline.end - self.timeline.start)
        return round(100 * min(1, max(0, share)), 2)

    def y(self, value: float) -> float:
        share = (self._top - value) / (self._top - self._bottom)
        return round(_LINE_HEIGHT * min(1, max(0, share)), 2)

    def _column(self, point: Band) -> Column:
        left, right = self.x(point.start), self.x(point.end)
        is_low = point.low is not None and point.mean < point.low
        middle = round((left + right) / 2, 2)
        return Column(point, left, round(right - left, 2), middle, self.y(point.mean), is_low)

    def _unbroken(self) -> Iterator[list[Column]]:
        """An empty window leaves a gap in the line: it is not a zero."""
        run: list[Column] = []
        for column in self.columns:
            if run and run[-1].point.end != column.point.start:
                yield run
                run = []
            run.append(column)
        yield from [run] if run else []

    def _banded(self) -> Iterator[list[Column]]:
        for run in self._unbroken():
            for has_band, some in groupby(run, key=lambda one: one.point.baseline is not None):
                yield from [list(some)] if has_band else []

    @property
    def line(self) -> str:
        """A point without neighbours is drawn as a level, across the time that it covers."""
        return "".join(
            svg_path([(one.x, one.y) for one in run])
            if len(run) > 1
            else f"M{run[0].left} {run[0].y}h{run[0].width}"
            for run in self._unbroken()
        )

    @property
    def baseline(self) -> str:
        if self.level is not None:
            return f"M0 {self.y(self.level)}H100"
        return "".join(
            svg_path([(one.x, self.y(one.point.baseline or 0)) for one in run])
            for run in self._banded()
        )

    @property
    def band(self) -> str:
        return "".join(
            svg_path(
                [(one.x, self.y(one.point.high or 0)) for one in run]
                + [(one.x, self.y(one.point.low or 0)) for one in reversed(run)]
            )
            + "Z"
            for run in self._banded()
        )

    @property
    def most(self) -> int:
        return max((one.point.count for one in self.columns), default=1)

    @property
    def bars(self) -> str:
        each = _BAR_HEIGHT / self.most
        return "".join(
            f"M{one.left} 100v{-one.point.count * each:.1f}h{one.width - _gap(one):.2f}V100Z"
            for one in self.columns
        )

    @property
    def y_ticks(self) -> list[tuple[float, str]]:
        steps = round((self._top - self._bottom) / self._tick)
        values = [self._top - self._tick * number for number in range(steps + 1)]
        scale = self.timeline.series.scale
        values = [v if abs(v) > self._tick / 1e6 else 0 for v in values]
        if scale.kind != "numeric":
            return [(self.y(v), f"{v * 100:.4g}%") for v in values]
        return [(self.y(v), f"{0 - v if scale.negated else v:.4g}") for v in values]

    @property
    def x_ticks(self) -> list[tuple[float, str]]:
        start, end = self.timeline.start, self.timeline.end
        steps = [timedelta(hours=hours) for hours in _TICK_HOURS]
        step = next((one for one in steps if (end - start) / one <= 5), (end - start) / 4)
        ticks = [floor_time(start, step) + step * number for number in range(1, 7)]
        return [(self.x(at), _tick_text(at, step)) for at in ticks if 3 < self.x(at) < 95]


def _gap(column: Column) -> float:
    """Between bars. Beside a wide one, a wide gap would read as time without results."""
    return min(column.width / 5, 1)


def _tick_text(at: datetime, step: timedelta) -> str:
    if step > timedelta(hours=_TICK_HOURS[-1]):
        return f"{at:%b %Y}"
    return f"{at:%H:%M}" if at.hour or at.minute else f"{at.day} {at:%b}"


def svg_path(corners: Sequence[tuple[float, float]]) -> str:
    return "M" + "L".join(f"{x} {y}" for x, y in corners)


def round_step(rough: float) -> float:
    unit = 10.0 ** math.floor(math.log10(rough))
    return next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough * 0.999)
