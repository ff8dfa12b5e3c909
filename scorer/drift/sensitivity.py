"""The smallest drop of a pass rate that some volume of results can show."""

import math
from dataclasses import dataclass
from datetime import timedelta

from shadowscore.scorer.drift import signals
from shadowscore.scorer.drift.history import ENOUGH_RESULTS, MOST_STRETCH
from shadowscore.scorer.drift.level import BaselineLevel, Noise
from shadowscore.scorer.drift.settings import DriftSettings
from shadowscore.scorer.evaluator import Scale
from shadowscore.scorer.tally import Tally

USUAL_LEVEL = 0.9
_DAY = timedelta(days=1)
_FOUR_IN_FIVE = 1.0
"""In standard deviations: 0.84, and a little for the baseline's own error, set by simulation."""


@dataclass(frozen=True, slots=True)
class Sensitivity:
    """A drop is shown when it pages in about four runs of five, once the baseline is full."""

    settings: DriftSettings
    subjects: int
    """How many share the false-alarm budget."""
    level: float = USUAL_LEVEL
    segments: int = 1
    """For a drop within one segment, how many segments there are."""

    def smallest_drop(self, per_day: float, within: timedelta) -> int | None:
        """In points. None if even a fall to nothing would not be shown."""
        drops = range(1, math.floor(100 * self.level + 1e-9) + 1)
        return next((one for one in drops if self._shows(one, per_day, within)), None)

    def results_needed(self, points: int, within: timedelta) -> int | None:
        """A day, as a round number."""
        round_numbers = (
            first * 10**power
            for power in range(6)
            for first in (10, 12, 15, 20, 25, 30, 40, 50, 60, 80)
        )
        return next((one for one in round_numbers if self._shows(points, one, within)), None)

    def _shows(self, points: int, per_day: float, within: timedelta) -> bool:
        count, dropped = per_day * (within / _DAY), self.level - points / 100
        if count < 1 or dropped < -1e-9:
            return False
        # A segment is held to the threshold of all traffic, which is rarely thin itself.
        per_window = per_day * (self.settings.window / _DAY) if self.segments == 1 else math.inf
        limit = signals.threshold(self.settings, self.subjects, per_window)
        limit += math.log(self.segments)
        baseline = self._baseline(per_day)
        # The log likelihood ratios of one pass and of one failure, for each size of drop tested.
        tests = zip(*(baseline.evidence(_tally(1, value)) for value in (1, 0)), strict=True)
        spread = math.sqrt(count * max(0, dropped * (1 - dropped)))
        failures = count * (1 - dropped) - _FOUR_IN_FIVE * spread
        return any(failures * bad + (count - failures) * good >= limit for good, bad in tests)

    def _baseline(self, per_day: float) -> BaselineLevel:
        usual = per_day * (self.settings.baseline / _DAY)
        count = usual * min(MOST_STRETCH, math.ceil(ENOUGH_RESULTS / usual))
        return BaselineLevel.of(_tally(count, self.level), 1, Scale(), Noise())


def _tally(count: float, mean: float) -> Tally:
    passes = count * mean
    return Tally(math.ceil(count), math.ceil(count - passes), count, count, passes, passes)
