"""95% intervals for weighted rows, of which those of one group may be alike."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

import scipy

_Z = 1.959963984540054


class Row(NamedTuple):
    value: float
    weight: float
    group: Hashable


class Interval(NamedTuple):
    value: float
    low: float
    high: float


def weighted_share(rows: Sequence[Row]) -> Interval:
    """Wilson's interval, for values of 0 and 1."""
    share, size = _mean(rows), _effective_size(rows)
    centre = (share + _Z**2 / 2 / size) / (1 + _Z**2 / size)
    half = _Z * math.sqrt(share * (1 - share) / size + _Z**2 / 4 / size**2) / (1 + _Z**2 / size)
    return Interval(share, centre - half if share > 0 else 0, centre + half if share < 1 else 1)


def paired_difference(rows: Sequence[Row]) -> Interval:
    """Bonett and Price's interval, for values of -1, 0 and 1. It has a width where all are 0."""
    size = _effective_size(rows)
    up, down = (
        (size * _mean([row._replace(value=row.value == side) for row in rows]) + 1) / (size + 2)
        for side in (1, -1)
    )
    half, mean = _Z * math.sqrt((up + down - (up - down) ** 2) / (size + 2)), _mean(rows)
    low, high = max(-1, up - down - half), min(1, up - down + half)
    return Interval(mean, min(low, mean), max(high, mean))


def paired_interval(
    differences: Sequence[float], weights: Sequence[float], groups: Sequence[Hashable]
) -> tuple[float, float] | None:
    """Student's interval, for any differences from -1 to 1. None with fewer than two groups.

    As in Agresti and Min's interval, the variance has one more group that changed all the way, so
    that a few equal differences prove nothing.
    """
    rows = [Row(*one) for one in zip(differences, weights, groups, strict=True)]
    if len(set(groups)) < 2:
        return None
    size = _kish(_by_group((row.group, row.weight) for row in rows))
    error = math.sqrt(_mean_variance(rows) + 1 / size**2)
    half = float(scipy.special.stdtrit(max(1.0, size - 1), 0.975)) * error
    return max(-1, _mean(rows) - half), min(1, _mean(rows) + half)


def weighted_mean(rows: Sequence[Row]) -> Interval | None:
    """Student's interval. None for a single group, and where nothing shows a spread."""
    if (groups := len({row.group for row in rows})) < 2 or len({row.value for row in rows}) < 2:
        return None
    mean = _mean(rows)
    half = float(scipy.special.stdtrit(groups - 1, 0.975)) * math.sqrt(_mean_variance(rows))
    return Interval(mean, mean - half, mean + half)


def _mean(rows: Sequence[Row]) -> float:
    return sum(row.value * row.weight for row in rows) / sum(row.weight for row in rows)


def _by_group(amounts: Iterable[tuple[Hashable, float]]) -> list[float]:
    sums: defaultdict[Hashable, float] = defaultdict(float)
    for group, amount in amounts:
        sums[group] += amount
    return list(sums.values())


def _mean_variance(rows: Sequence[Row]) -> float:
    mean, total = _mean(rows), sum(row.weight for row in rows)
    gaps = _by_group((row.group, row.weight * (row.value - mean)) for row in rows)
    return sum(gap**2 for gap in gaps) * len(gaps) / (len(gaps) - 1) / total**2


def _kish(weights: Sequence[float]) -> float:
    return sum(weights) ** 2 / sum(weight**2 for weight in weights)


def _effective_size(rows: Sequence[Row]) -> float:
    """The number of independent, equally weighted rows that would tell as much."""
    weights = _by_group((row.group, row.weight) for row in rows)
    least, most = _kish(weights), _kish([row.weight for row in rows])
    if len(weights) < 2 or len({row.value for row in rows}) < 2:
        # Nothing shows how alike a group's rows are, so each group counts once.
        return least
    mean = _mean(rows)
    spread = _mean([row._replace(value=(row.value - mean) ** 2) for row in rows])
    size = min(most, spread / max(_mean_variance(rows), 1e-12))
    # Korn and Graubard's allowance for a variance that rests on few groups.
    return max(least, size * (_Z / float(scipy.special.stdtrit(len(weights) - 1, 0.975))) ** 2)
