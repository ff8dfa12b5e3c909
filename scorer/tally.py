"""Sums over results that can be added together: what rollups store and detectors read."""

from dataclasses import dataclass, fields
from typing import Self

from shadowscore.scorer.result import Result, Status

Segment = tuple[str, str]
"""A key and one of its values, such as ("metadata.plan", "pro")."""

ALL_TRAFFIC: Segment = ("", "")


@dataclass(slots=True)
class Tally:
    """One score in one stretch of time and one segment.

    Each result weighs 1 / its chance of being evaluated, so that means describe all traffic even
    when sampling rates differ or the budget thins the judge.
    """

    count: int = 0
    """Results with a value."""
    failed: int = 0
    weight: float = 0
    weight_squared: float = 0
    total: float = 0
    """Sum of weight * value."""
    total_squared: float = 0
    """Sum of weight * value ** 2."""
    uncertain: int = 0
    not_applicable: int = 0
    missing_input: int = 0
    too_large: int = 0
    invalid: int = 0
    error: int = 0
    skipped: int = 0
    probed: int = 0
    flipped: int = 0

    @classmethod
    def of(cls, result: Result, weight: float = 1) -> Self:
        tally = cls(probed=int(result.flipped is not None), flipped=int(bool(result.flipped)))
        if result.value is not None:
            tally.observe(result.value, weight, failed=result.passed is False)
        elif result.status is Status.SCORED:
            tally.uncertain = 1
        else:
            setattr(tally, result.status.value, 1)
        return tally

    def observe(self, value: float, weight: float = 1, *, failed: bool = False) -> None:
        self.count += 1
        self.failed += failed
        self.weight += weight
        self.weight_squared += weight * weight
        self.total += weight * value
        self.total_squared += weight * value * value

    def add(self, other: "Tally") -> None:
        for name in TALLY_FIELDS:
            if amount := getattr(other, name):
                setattr(self, name, getattr(self, name) + amount)

    @property
    def mean(self) -> float | None:
        return self.total / self.weight if self.count else None

    @property
    def variance(self) -> float | None:
        """Of single values, not of the mean."""
        mean = self.mean
        return None if mean is None else max(0, self.total_squared / self.weight - mean * mean)

    @property
    def effective_count(self) -> float:
        """The number of equally weighted results that would give the same precision (Kish)."""
        return self.weight**2 / self.weight_squared if self.count else 0

    @property
    def undecided(self) -> int:
        """Results that should have had a value and have none. Budget skips are not among them."""
        return self.uncertain + self.missing_input + self.too_large + self.invalid + self.error


TALLY_FIELDS = tuple(field.name for field in fields(Tally))
