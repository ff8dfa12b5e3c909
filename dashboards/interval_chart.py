"""Where a narrowing interval goes in its chart, in percent of the plot."""

import math
from datetime import datetime

from shadowscore.dashboards.charts import round_step, svg_path
from shadowscore.scorer.canary.report import ScoreComparison
from shadowscore.scorer.canary.wording import change_text

# The first looks are so wide that they would flatten the rest, so they are cut off.
_TIMES_THE_LAST = 3


class IntervalChart:
    def __init__(self, score: ScoreComparison, margin: float) -> None:
        self._score, last = score, score.looks[-1]
        self.start, self.end = score.looks[0].at, last.at
        reach = (last.high - last.low) / 2 * _TIMES_THE_LAST
        low, high = min(last.difference - reach, -margin), max(last.difference + reach, 0)
        if score.scale.low is not None and score.scale.high is not None:
            widest = score.scale.high - score.scale.low or 1
            low, high = max(low, -widest), min(high, widest)
        self._tick = round_step((high - low or 1) / 4)
        self._steps = range(int(low // self._tick), max(1, math.ceil(high / self._tick)) + 1)

    def x(self, at: datetime) -> float:
        return (
            round(100 * ((at - self.start) / (self.end - self.start)), 2)
            if self.end > self.start
            else 100
        )

    def y(self, value: float) -> float:
        share = (self._steps[-1] - value / self._tick) / (len(self._steps) - 1)
        return round(100 * min(1, max(0, share)), 2)

    def _corners(self, figure: str) -> list[tuple[float, float]]:
        corners = [(self.x(one.at), self.y(getattr(one, figure))) for one in self._score.looks]
        return [(0, corners[0][1]), *corners]

    @property
    def band(self) -> str:
        return svg_path([*self._corners("high"), *reversed(self._corners("low"))]) + "Z"

    @property
    def line(self) -> str:
        return svg_path(self._corners("difference"))

    @property
    def y_ticks(self) -> list[tuple[float, str]]:
        values = (step * self._tick for step in self._steps)
        return [
            (self.y(one), change_text(one, self._score.scale) if one else "0") for one in values
        ]
