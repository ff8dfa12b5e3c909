"""A baseline level, and how surprising a window is against it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import scipy

from shadowscore.scorer.evaluator import Scale
from shadowscore.scorer.tally import Tally

DROP_SIZES = (0.14, 0.28, 0.5, 0.8, 1.3)
"""As Cohen's h. From a pass rate of 90% they are about 5, 10, 19, 33 and 58 points."""

# A drop is looked for only if it is this many standard errors of the baseline itself.
_SMALLEST_DROP = 5
# The baseline is taken to be this many standard errors worse than it was measured.
_BENEFIT_OF_DOUBT = 0.6
# A score that has never failed is held to this rate, or any failure would be overwhelming evidence.
_LOWEST_FAILURE_RATE = 0.005
_UNDECLARED_RANGE_SD = 6
_ALMOST_ONE = 1 - 1e-6


@dataclass(frozen=True, slots=True)
class Noise:
    """How much more window means vary than sampling alone would make them."""

    correlation: float = 0
    """Between two results of one window."""
    doubt: float = 0
    """The standard error of `correlation`."""
    persistence: float = 1
    """By how much slow swings, such as a daily one, widen a sum over many windows."""


@dataclass(frozen=True)
class BaselineLevel:
    mean: float
    variance: float
    count: float
    """The number of independent results that would fix the mean as well."""
    low: float
    high: float
    noise: Noise

    @classmethod
    def of(cls, tally: Tally, windows: int, scale: Scale, noise: Noise) -> Self:
        mean, variance, count = tally.mean or 0, tally.variance or 0, tally.effective_count
        reach = _UNDECLARED_RANGE_SD * math.sqrt(variance) or abs(mean) or 1
        low = mean - reach if scale.low is None else min(scale.low, mean)
        high = mean + reach if scale.high is None else max(scale.high, mean)
        # Half a bad result is imagined, so that a constant baseline still has some spread.
        step = (mean - low) * (0.25 if scale.kind == "numeric" else 1)
        share = 0.5 / (count + 0.5)
        variance = (1 - share) * (variance + share * step**2)
        independent = count / (1 + noise.correlation * max(0, count / windows - 1))
        return cls(mean - share * step, variance, independent, low, high, noise)

    @property
    def can_fall(self) -> bool:
        return self.variance > 0 and self.low < self.mean < self.high

    def sigma(self, count: float) -> float:
        """Of a window's mean: sampling error, window-to-window variation, the baseline's error."""
        within = (1 + self.noise.correlation * (count - 1)) / count
        return math.sqrt(self.variance * (within + 1 / self.count))

    def tail(self, window: Tally) -> float:
        """The chance of a mean this low: exact for pass/fail, and allowing for skew otherwise."""
        mean = window.mean
        if mean is None or not self.can_fall or mean >= self.mean:
            return 1
        sigma, width = self.sigma(window.effective_count), self.high - self.low
        trials = (self.high - self.mean) * (self.mean - self.low) / sigma**2
        failures = trials * min(1, (self.high - mean) / width)
        usual = (self.high - self.mean) / width
        binomial = scipy.special.betainc(failures, trials - failures + 1, usual)
        normal = math.erfc((self.mean - mean) / sigma / math.sqrt(2)) / 2
        return max(float(binomial), normal)

    @cached_property
    def _coin(self) -> tuple[float, float, float]:
        """The two-valued score with this mean and variance that is likeliest to show a false drop.

        It takes the lowest value or one just above the mean (Bennett's bound), which lets graded
        scores use the evidence of pass/fail ones. Gives its upper value, width and failure rate.
        """
        gap = self.mean - self.low
        width = gap + self.variance / gap
        error = math.sqrt(self.variance / self.count) / width
        rate = self.variance / gap / width + _BENEFIT_OF_DOUBT * error
        return self.low + width, width, min(max(rate, _LOWEST_FAILURE_RATE), _ALMOST_ONE)

    def failures_in(self, results: Tally) -> float:
        """For a graded score, the failures of that two-valued one which would give this mean."""
        top, width, _ = self._coin
        return (top - (results.mean or 0)) / width * results.effective_count

    def mean_after(self, size: float) -> float:
        """The mean after a drop of that size, as in DROP_SIZES."""
        _, width, rate = self._coin
        return self.mean - width * (_raised(rate, size) - rate)

    @cached_property
    def _tests(self) -> list[tuple[float, float]]:
        return [
            self._test(_raised(self._coin[2], size))
            if size * math.sqrt(self.count / self.noise.persistence) >= _SMALLEST_DROP
            else (0, 0)
            for size in DROP_SIZES
        ]

    def _test(self, dropped: float) -> tuple[float, float]:
        rate = self._coin[2]
        dropped = min(max(dropped, rate), _ALMOST_ONE)
        per_result = math.log((1 - rate) / (1 - dropped))
        return math.log(dropped / rate) + per_result, per_result

    def _evidence(self, window: Tally, tests: Sequence[tuple[float, float]]) -> list[float]:
        top, width, _ = self._coin
        count, noise = window.effective_count, self.noise
        rate = min(1, (top - window.total / window.weight) / width)
        shared = (noise.correlation + noise.doubt / 2) * (count - 1)
        # A bad hour multiplies the failure rate, so it mimics large drops more than σ suggests.
        return [
            count * (rate * slope - offset) / noise.persistence / (1 + shared * _skew(slope))
            for slope, offset in tests
        ]

    def evidence(self, window: Tally) -> list[float]:
        """The log likelihood ratio of each of DROP_SIZES against no drop."""
        *smaller, outage = self._evidence(window, self._tests)
        # Slow swings can pass for any drop but the largest.
        return [*smaller, outage * self.noise.persistence]

    def evidence_for(self, mean: float, window: Tally) -> float:
        """The log likelihood ratio of a drop to that mean against no drop."""
        top, width, _ = self._coin
        return self._evidence(window, [self._test((top - mean) / width)])[0]

    def surprise(self, results: Tally) -> float:
        """The log likelihood ratio of the drop that fits best, for comparing explanations."""
        if results.mean is None or not self.can_fall:
            return 0
        top, width, _ = self._coin
        rate = min(1, (top - results.mean) / width)
        slope, offset = self._test(rate)
        count = 1 / (1 / results.effective_count + 1 / self.count)
        return count * (rate * slope - offset)


def _raised(rate: float, size: float) -> float:
    return math.sin(min(math.pi / 2, math.asin(math.sqrt(rate)) + size / 2)) ** 2


def _skew(slope: float) -> float:
    return min(3, math.exp(slope / 2))
