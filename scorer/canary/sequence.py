"""An interval that holds however often it is looked at: a normal-mixture confidence sequence."""

import math
from dataclasses import dataclass

import scipy

from shadowscore.scorer.canary.report import CanaryVerdict

FEWEST_USERS = 10
# A boundary is tightest for one size of difference, in standard deviations of a single result.
# Most of the error goes to one for 5 points at a pass rate of 90%, and the rest to one for a
# version that is plainly broken.
_SIZES_AND_SHARES = ((0.15, 0.9), (1.0, 0.1))
_LEAST_INFORMATION = 0.25


@dataclass(frozen=True, slots=True)
class Estimate:
    old: float
    new: float
    error: float
    """The standard error of their difference."""
    spread: float
    """The standard deviation of single results."""
    users: float
    """In the arm that has fewer, and fewer still where some outweigh the rest."""

    @property
    def difference(self) -> float:
        return self.new - self.old

    def half_width(self, alpha: float, growth: float = 1) -> float:
        """`growth` asks what it would be with that many times the results."""
        error = self.error / math.sqrt(growth)
        if not error:
            return 0
        z = min(
            _boundary((size * self.spread / error) ** 2, alpha * share)
            for size, share in _SIZES_AND_SHARES
        )
        # With few users the standard error is itself uncertain.
        freedom = max(1.0, self.users * growth - 1)
        return error * -float(scipy.special.stdtrit(freedom, float(scipy.special.ndtr(-z))))

    def verdict(self, alpha: float, margin: float, growth: float = 1) -> CanaryVerdict:
        half = self.half_width(alpha, growth)
        return verdict_of(self.difference - half, self.difference + half, margin)

    def growth_needed(self, alpha: float, margin: float) -> float | None:
        """How many times the results it takes to decide, if the difference stays as it is."""
        steps = (1.05**power for power in range(1, 300))
        return next((one for one in steps if self.verdict(alpha, margin, one) != "undecided"), None)


def _boundary(information: float, alpha: float) -> float:
    """In standard errors (Robbins, 1970)."""
    information = max(information, _LEAST_INFORMATION)
    return math.sqrt((1 + 1 / information) * math.log((1 + information) / alpha**2))


def verdict_of(low: float, high: float, margin: float) -> CanaryVerdict:
    if high < 0:
        return "worse"
    if low > 0:
        return "better"
    return "no_worse" if low > -margin else "undecided"
