"""Failure rates corrected for the judge's errors, from labels drawn at random within strata.

Intervals are 95%, from Jeffreys draws per stratum: Wald intervals collapse when a stratum holds
few bad traces, which is the usual case. They describe the traffic that the traces came from, so
labelling every trace does not shrink them to a point.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Draws = NDArray[np.float64]

_DRAWS = 20_000
_Z = 1.959964
_MOST_UNLABELLED = 0.1
"""The share of traffic in strata without labels beyond which the rate is unknown."""


@dataclass(frozen=True, slots=True)
class Stratum:
    """Traces to which the judge gave the same verdict, and a random draw of them, labelled."""

    size: float
    """How many traces it holds, labelled or not; a sum of weights if they are a sample."""
    bad: Sequence[bool] = ()
    """For each labelled trace, whether humans found it bad."""
    probabilities: Sequence[float] | None = None
    """Each labelled trace's chance of being drawn. None when all had the same."""


@dataclass(frozen=True, slots=True)
class Estimate:
    estimate: float
    low: float
    high: float


def bad_share(stratum: Stratum, *, seed: int = 0) -> Estimate | None:
    """The share of one stratum, such as the unflagged traces, that is bad. None without labels."""
    return failure_rate([stratum], seed=seed)


def failure_rate(
    strata: Sequence[Stratum], *, sample_size: float | None = None, seed: int = 0
) -> Estimate | None:
    """The share of all traces that humans would find bad, or None when the labels cannot tell.

    Give `sample_size` when the sizes were themselves counted on a sample of that many traces.
    A small stratum without labels may be all good or all bad, and widens the interval by that.
    """
    strata = [stratum for stratum in strata if stratum.size > 0]
    shares = _shares(strata)
    labelled = np.array([len(stratum.bad) > 0 for stratum in strata], dtype=bool)
    if not labelled.any() or shares[~labelled].sum() > _MOST_UNLABELLED:
        return None
    points = np.array([_observed(stratum)[0] for stratum in strata])
    drawn_shares, rates = _simulate(strata, sample_size, seed)
    known = (drawn_shares * rates)[:, labelled].sum(axis=1)
    unknown = drawn_shares[:, ~labelled].sum(axis=1)
    point = np.average(points[labelled], weights=shares[labelled])
    return _around(float(point), known, known + unknown)


def recall(
    flagged: Stratum, unflagged: Stratum, *, sample_size: float | None = None, seed: int = 0
) -> Estimate | None:
    """The share of bad traces that were flagged. None until both have labels and one is bad."""
    strata = [flagged, unflagged]
    if any(stratum.size > 0 and not len(stratum.bad) for stratum in strata):
        return None
    caught, missed = (stratum.size * _observed(stratum)[0] for stratum in strata)
    if not caught + missed:
        return None
    shares, rates = _simulate(strata, sample_size, seed)
    bad = shares * rates
    drawn = bad[:, 0] / bad.sum(axis=1)
    return _around(caught / (caught + missed), drawn, drawn)


def labels_needed(
    strata: Sequence[Stratum], margin: float, *, sample_size: float | None = None
) -> int | None:
    """About how many more labels, drawn as these were, bring the failure rate within ±margin.

    None when no number will, because too few traces were sampled to know the strata's sizes.
    """
    of_sample, per_label = _variances(strata, sample_size)
    if (allowed := (margin / _Z) ** 2 - of_sample) <= 0:
        return None
    have = sum(len(stratum.bad) for stratum in strata if stratum.size > 0)
    return max(0, math.ceil(per_label / allowed) - have)


def margin_with(
    strata: Sequence[Stratum], labels: int, *, sample_size: float | None = None
) -> float:
    """About what precision that many labels in all would give, drawn as these were."""
    of_sample, per_label = _variances(strata, sample_size)
    return float(_Z * math.sqrt(of_sample + per_label / labels))


def _variances(strata: Sequence[Stratum], sample_size: float | None) -> tuple[float, float]:
    """Of the failure rate: the part that no label lessens, and the part that labels divide."""
    strata = [stratum for stratum in strata if stratum.size > 0]
    if not strata:
        return 0, 0.25
    shares = _shares(strata)
    points, counts = np.array([_observed(stratum) for stratum in strata]).T
    # The Jeffreys mean, since a stratum in which nothing bad was seen yet still has variance.
    rates = (points * counts + 0.5) / (counts + 1)
    between = float(shares @ (rates - shares @ rates) ** 2)
    spreads = rates * (1 - rates)
    have = sum(len(stratum.bad) for stratum in strata)
    per_label = have * (shares**2 @ (spreads / counts)) if counts.all() else shares @ spreads
    return between / sample_size if sample_size else 0, float(per_label)


def _shares(strata: Sequence[Stratum]) -> Draws:
    sizes = np.array([stratum.size for stratum in strata], dtype=float)
    return np.asarray(sizes / (sizes.sum() or 1))


def _observed(stratum: Stratum) -> tuple[float, float]:
    """The weighted bad share, and the number of equally weighted labels that it is worth."""
    bad = np.asarray(stratum.bad, dtype=float)
    if not bad.size:
        return 0, 0
    if stratum.probabilities is None:
        return float(bad.mean()), bad.size
    weights = 1 / np.asarray(stratum.probabilities, dtype=float)
    share = float(np.average(bad, weights=weights))
    weights /= weights.sum()
    worth = 1 / float(weights @ weights)
    if 0 < share < 1:
        # Kish's count above is too hopeful when the heavily weighted traces are the bad ones.
        worth = min(worth, share * (1 - share) / float(weights**2 @ (bad - share) ** 2))
    return share, worth


def _simulate(
    strata: Sequence[Stratum], sample_size: float | None, seed: int
) -> tuple[Draws, Draws]:
    """Plausible shares of traffic and bad shares: a row per draw, a column per stratum."""
    random = np.random.default_rng(seed)
    shape = (_DRAWS, len(strata))
    points, counts = np.array([_observed(stratum) for stratum in strata]).T
    rates = random.beta(points * counts + 0.5, (1 - points) * counts + 0.5, shape)
    if not sample_size:
        return np.broadcast_to(_shares(strata), shape), rates
    return random.dirichlet(_shares(strata) * sample_size + 0.5, _DRAWS), rates


def _around(point: float, lowest: Draws, highest: Draws) -> Estimate:
    low, high = float(np.quantile(lowest, 0.025)), float(np.quantile(highest, 0.975))
    return Estimate(point, min(low, point), min(max(high, point), 1))
