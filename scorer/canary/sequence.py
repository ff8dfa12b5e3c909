"""An interval that holds however often it is looked at: a normal-mixture confidence sequence."""

import math
from dataclasses import dataclass

from shadowscore.scorer.canary.report import CanaryVerdict

FEWEST_USERS = 10
# The boundary is tightest for differences of about this many standard deviations of one result,
# which is 5 points at a pass rate of 90%.
_TUNED_FOR = 0.15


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
        from scipy.special import ndtr, stdtrit

        error = self.error / math.sqrt(growth)
        if not error:
            return 0
        information = max((_TUNED_FOR * self.spread / error) ** 2, 0.25)
        z = math.sqrt((1 + 1 / information) * math.log((1 + information) / alpha**2))
        # With few users the standard error is itself uncertain.
        return error * -float(stdtrit(max(1.0, self.users * growth - 1), float(ndtr(-z))))

    def verdict(self, alpha: float, margin: float, growth: float = 1) -> CanaryVerdict:
        half = self.half_width(alpha, growth)
        return verdict_of(self.difference - half, self.difference + half, margin)

    def growth_needed(self, alpha: float, margin: float) -> float | None:
        """How many times the results it takes to decide, if the difference stays as it is."""
        steps = (1.05**power for power in range(1, 300))
        return next((one for one in steps if self.verdict(alpha, margin, one) != "undecided"), None)


def verdict_of(low: float, high: float, margin: float) -> CanaryVerdict:
    if high < 0:
        return "worse"
    if low > 0:
        return "better"
    return "no_worse" if low > -margin else "undecided"
