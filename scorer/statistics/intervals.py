"""95% intervals. Rows of one group are related, so groups are resampled whole."""

from collections.abc import Callable, Hashable, Sequence

import numpy as np
import scipy

from shadowscore.scorer.case import Record
from shadowscore.scorer.statistics.agreement import Numbers

_DRAWS = 1000
_Z = 1.959963984540054


class Rate(Record):
    count: int
    of: int
    low: float | None = None
    high: float | None = None


def rate(events: Sequence[bool], groups: Sequence[Hashable]) -> Rate:
    low, high = share_interval(events, groups) or (None, None)
    return Rate(count=sum(events), of=len(events), low=low, high=high)


def share_interval(
    values: Sequence[float], groups: Sequence[Hashable]
) -> tuple[float, float] | None:
    """Wilson's interval for a mean in [0, 1], widened by as much as resampling groups shows."""
    if not values:
        return None
    size, share = float(len(values)), float(np.mean(values))
    sums = _by_group(np.column_stack([values, np.ones(len(values))]), groups)
    if len(sums) < size:
        if len(sums) > 1 and 0 < share < 1:
            drawn = _resampled(sums)
            variance = np.var(drawn[:, 0] / drawn[:, 1]) * len(sums) / (len(sums) - 1)
            size = max(len(sums), min(size, share * (1 - share) / max(variance, 1e-12)))
        else:
            # Nothing shows how alike a group's rows are, so each group counts once.
            size = len(sums)
    centre = (share + _Z**2 / 2 / size) / (1 + _Z**2 / size)
    half = _Z * (share * (1 - share) / size + _Z**2 / 4 / size**2) ** 0.5 / (1 + _Z**2 / size)
    return (centre - half if share > 0 else 0), (centre + half if share < 1 else 1)


def resampled_interval(
    rows: Numbers, groups: Sequence[Hashable], statistic: Callable[[Numbers], Numbers]
) -> tuple[float, float] | None:
    """For a statistic of the rows' column sums."""
    sums = _by_group(rows, groups)
    if len(sums) < 2:
        return None
    figures = statistic(_resampled(sums))
    figures = figures[np.isfinite(figures)]
    if len(figures) < _DRAWS / 2:
        return None
    low, high = np.quantile(figures, [0.025, 0.975])
    return float(low), float(high)


def mean_interval(
    values: Sequence[float], groups: Sequence[Hashable]
) -> tuple[float, float] | None:
    """Student's interval with the groups as units, as for paired differences."""
    sums = _by_group(np.column_stack([values, np.ones(len(values))]), groups)
    if len(sums) < 2:
        return None
    mean = float(np.mean(values))
    squares = ((sums[:, 0] - mean * sums[:, 1]) ** 2).sum() * len(sums) / (len(sums) - 1)
    half = float(scipy.special.stdtrit(len(sums) - 1, 0.975) * np.sqrt(squares) / len(values))
    return mean - half, mean + half


def _by_group(rows: Numbers, groups: Sequence[Hashable]) -> Numbers:
    codes = {group: code for code, group in enumerate(dict.fromkeys(groups))}
    sums = np.zeros((len(codes), rows.shape[1]))
    np.add.at(sums, np.array([codes[group] for group in groups], int), rows)
    return sums


def _resampled(sums: Numbers) -> Numbers:
    """Equal groups are drawn together, so that a million labels cost little more than a few."""
    kinds, counts = np.unique(sums, axis=0, return_counts=True)
    dice = np.random.default_rng(0)
    return np.array(
        [dice.multinomial(len(sums), counts / len(sums)) @ kinds for _ in range(_DRAWS)]
    )
