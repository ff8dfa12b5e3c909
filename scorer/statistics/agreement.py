"""How well two sets of ratings agree. A figure that does not exist is None."""

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Literal

import numpy as np
import scipy  # Its parts load at first use, and scipy.stats takes a second and 60 MB.
from numpy.typing import ArrayLike, NDArray

Numbers = NDArray[np.float64]
MeasurementLevel = Literal["nominal", "ordinal", "interval"]
_TINY = 1e-12


def correlations(
    first: Sequence[float], second: Sequence[float]
) -> tuple[float | None, float | None, float | None]:
    """Pearson, Spearman and Kendall's tau-b."""
    if len(set(first)) < 2 or len(set(second)) < 2:
        return None, None, None
    return (
        known(pearson(moments(first, second).sum(axis=0))),
        known(scipy.stats.spearmanr(first, second).statistic),
        known(scipy.stats.kendalltau(first, second).statistic),
    )


def moments(first: ArrayLike, second: ArrayLike) -> Numbers:
    """Per pair: 1, x, y, x², y², xy. Their sums can be resampled without the pairs."""
    x, y = np.asarray(first, float), np.asarray(second, float)
    origin = x.mean() if len(x) else 0
    x, y = x - origin, y - origin
    return np.column_stack([np.ones_like(x), x, y, x * x, y * y, x * y])


def pearson(sums: Numbers) -> Numbers:
    n, x, y, xx, yy, xy = sums.T
    spread = np.sqrt(np.maximum(0, (n * xx - x * x) * (n * yy - y * y)))
    return np.clip(_ratio(n * xy - x * y, spread), -1, 1)


def weighted_kappa(sums: Numbers) -> Numbers:
    """Cohen's kappa with quadratic weights, from summed `moments`."""
    n, x, y, xx, yy, xy = sums.T
    return 1 - _ratio(n * (xx + yy - 2 * xy), n * (xx + yy) - 2 * x * y)


def label_counts(first: Sequence[Hashable], second: Sequence[Hashable]) -> Numbers:
    """Per pair: whether they agree, then which label each gave."""
    codes = {label: code for code, label in enumerate(dict.fromkeys([*first, *second]))}
    a, b = (np.array([codes[label] for label in side], int) for side in (first, second))
    columns = np.eye(len(codes))
    return np.column_stack([a == b, columns[a], columns[b]])


def kappa(sums: Numbers) -> Numbers:
    """Cohen's kappa, from summed `label_counts`."""
    first, second = np.split(sums[..., 1:], 2, axis=-1)
    n, by_chance = first.sum(axis=-1), (first * second).sum(axis=-1)
    return _ratio(n * sums[..., 0] - by_chance, n * n - by_chance)


def label_kappa(first: Sequence[Hashable], second: Sequence[Hashable]) -> float | None:
    return known(kappa(label_counts(first, second).sum(axis=0)))


def rater_alpha(
    ratings: Sequence[Sequence[float]] | Sequence[Sequence[str]], level: MeasurementLevel
) -> float | None:
    """Krippendorff's alpha over each item's ratings: 1 - observed / expected disagreement.

    Both are mean distances between two ratings, of one item and of any items. An item with a
    single rating has no pair, and is left out of both.
    """
    items = [item for item in ratings if len(item) > 1]
    values, codes = np.unique([value for item in items for value in item], return_inverse=True)
    if len(values) < 2:
        return None
    # The ordinal distance counts the ratings between two values: the difference of their midranks.
    pooled = values[codes] if level == "interval" else scipy.stats.rankdata(codes)
    by_item = np.split(pooled, np.cumsum([len(item) for item in items])[:-1])
    observed = sum(len(item) * _mean_distance(item, level) for item in by_item) / len(pooled)
    return known(1 - observed / np.float64(_mean_distance(pooled, level)))


def _mean_distance(ratings: Numbers, level: MeasurementLevel) -> float:
    """Over all pairs: the share that differ if nominal, and else the squared difference."""
    if level != "nominal":
        return float(2 * ratings.var(ddof=1))
    alike = sum(count * (count - 1) for count in Counter(ratings).values())
    return 1 - alike / (len(ratings) * (len(ratings) - 1))


def auroc(scores: Sequence[float], good: Sequence[bool]) -> float | None:
    """The chance that a good answer scores above a bad one."""
    is_good = np.asarray(good, bool)
    goods, bads = int(is_good.sum()), int((~is_good).sum())
    if not goods or not bads:
        return None
    return float(
        (scipy.stats.rankdata(scores)[is_good].sum() - goods * (goods + 1) / 2) / goods / bads
    )


def known(figure: ArrayLike) -> float | None:
    value = float(np.asarray(figure))
    return value if np.isfinite(value) else None


def _ratio(top: Numbers, bottom: Numbers) -> Numbers:
    return np.where(bottom > _TINY, top / np.maximum(bottom, _TINY), np.nan)
