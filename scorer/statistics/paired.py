"""The mean of paired differences, where pairs have weights and come in related groups."""

from collections import defaultdict
from collections.abc import Hashable, Sequence

from scipy.special import stdtrit


def paired_interval(
    differences: Sequence[float], weights: Sequence[float], groups: Sequence[Hashable]
) -> tuple[float, float] | None:
    """At 95%, for differences from -1 to 1. None with fewer than two groups.

    It is Student's, with the groups as units. As in Agresti and Min's interval, the variance has
    one more group that changed all the way, so that a few equal differences prove nothing.
    """
    whole = sum(weights)
    sums: defaultdict[Hashable, float] = defaultdict(float)
    shares: defaultdict[Hashable, float] = defaultdict(float)
    for difference, weight, group in zip(differences, weights, groups, strict=True):
        sums[group] += difference * weight / whole
        shares[group] += weight / whole
    if (count := len(sums)) < 2:
        return None
    mean, effective = sum(sums.values()), 1 / sum(share**2 for share in shares.values())
    spread = sum((sums[group] - mean * shares[group]) ** 2 for group in sums)
    variance = spread * count / (count - 1) + 1 / effective**2
    half = float(stdtrit(max(1, effective - 1), 0.975)) * variance**0.5
    return max(-1, mean - half), min(1, mean + half)
