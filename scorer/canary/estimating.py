"""The difference between two arms at the same mix of traffic and times, with its error."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from datetime import timedelta

import numpy as np
from numpy.typing import NDArray

from shadowscore.scorer.canary.report import ArmResult
from shadowscore.scorer.canary.sequence import Estimate
from shadowscore.scorer.drift.windows import Floats, ratio
from shadowscore.scorer.evaluator import Scale

Integers = NDArray[np.intp]

# A block of time ends once it is this long, and each arm has this many results in it.
_SHORTEST_BLOCK, _BLOCK_RESULTS = timedelta(hours=1), 50
# An id with this share and this many of each arm's results is an account that people share.
_ACCOUNT_SHARE, _ACCOUNT_RESULTS = 0.05, 50


class Sample:
    """One score's results that have a value, in the order of time."""

    def __init__(self, results: Sequence[ArmResult], scale: Scale, *, same_time: bool) -> None:
        self._arm = np.array([one.is_new for one in results], dtype=np.intp)
        self._value = np.array([one.value for one in results], dtype=float)
        self._weight = np.array([one.weight for one in results], dtype=float)
        self._stratum = _numbered(one.stratum for one in results)
        self._cell = _blocks(results) if same_time else self._stratum
        self._user = _users(results)
        low = self._value.min() if scale.low is None else scale.low
        is_bounded = scale.low is not None and scale.high is not None
        self._width = float((self._value.max() if scale.high is None else scale.high) - low)

        self.possible_difference = self._width if is_bounded else None

    def counts(self) -> tuple[tuple[int, int], tuple[int, int]]:
        """The results that are compared, and their users: each for the old arm, then the new."""
        is_used = self._shares(len(self._arm)) > 0
        old, new = (self._user[is_used & (self._arm == arm)] for arm in (0, 1))
        return (len(old), len(new)), (len(np.unique(old)), len(np.unique(new)))

    def heaviest_user(self) -> float:
        shares = self._shares(len(self._arm))
        return max(float(_sums(self._user, shares * (self._arm == arm)).max()) for arm in (0, 1))

    def estimate(self, count: int) -> Estimate | None:
        """From the first `count` results. None until both arms have some in the same segment."""
        shares = self._shares(count)
        if not shares.any():
            return None
        arm, value, stratum = self._arm[:count], self._value[:count], self._stratum[:count]
        # Equal values must give equal means, whatever the rounding of the shares.
        origin, value = value[0], value - value[0]
        means = np.bincount(arm, shares * value, 2)
        residuals = value - means[arm]
        levels = ratio(_sums(stratum, shares * residuals), _sums(stratum, shares))
        residuals -= levels[stratum]
        parts = [
            _variance(self._user[:count][own], shares[own], residuals[own])
            for own in (arm == 0, arm == 1)
        ]
        variances, users = np.array(parts).T
        # An arm that has been lucky so far looks steadier than it is, so it borrows the other's
        # variance, and is allowed one more user who differs as much as the scale permits.
        pooled = variances @ users**2 / users.sum() / users
        variance = max(variances.sum(), pooled.sum()) + ((self._width / users) ** 2).sum()
        strata = np.count_nonzero(_sums(stratum, shares))
        variance *= users.sum() / max(1, users.sum() - strata + 1)
        spread = np.sqrt(shares @ residuals**2 / 2)
        old, new = (float(origin + mean) for mean in means)
        return Estimate(old, new, float(np.sqrt(variance)), float(spread), float(users.min()))

    def _shares(self, count: int) -> Floats:
        """Each result's part in its arm's mean. A cell counts as far as both arms are in it."""
        arm, weight, cell = self._arm[:count], self._weight[:count], self._cell[:count]
        old, new = (_sums(cell, weight * (arm == one)) for one in (0, 1))
        overlap = ratio(old * new, old + new)
        own = np.where(arm, new[cell], old[cell])
        return ratio(weight * overlap[cell], own * overlap.sum())


def _variance(user: Integers, shares: Floats, residuals: Floats) -> tuple[float, float]:
    """Of one arm's mean, by leaving out one user at a time; and how many users it is worth."""
    own = _sums(user, shares)
    moved = _sums(user, shares * residuals) / np.maximum(1 - own, 0.01)
    return float(moved @ moved), float(1 / (own @ own))


def _sums(groups: Integers, values: Floats) -> Floats:
    return np.bincount(groups, values).astype(float)


def _numbered(keys: Iterable[Hashable]) -> Integers:
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys], dtype=np.intp)


def _blocks(results: Sequence[ArmResult]) -> Integers:
    """Cells of one segment and one stretch of time.

    A rollout changes the arms' shares as it goes, so a bad hour would otherwise count against
    whichever arm had more of it.
    """
    open_now: dict[Hashable, tuple[int, list[int]]] = {}
    earlier: dict[int, int] = {}
    firsts = []
    for position, one in enumerate(results):
        first, counts = open_now.setdefault(one.stratum, (position, [0, 0]))
        is_full = min(counts) >= _BLOCK_RESULTS and one.at - results[first].at >= _SHORTEST_BLOCK
        if is_full and one.at > results[position - 1].at:
            earlier[position] = first
            first, counts = open_now[one.stratum] = (position, [0, 0])
        counts[one.is_new] += 1
        firsts.append(first)
    last = {
        first: earlier.get(first, first)
        for first, counts in open_now.values()
        if min(counts) < _BLOCK_RESULTS
    }
    return _numbered(last.get(first, first) for first in firsts)


def _users(results: Sequence[ArmResult]) -> Integers:
    """A shared account counts by its sessions, or else its traces, as in `scorer/people.py`.

    It must be busy in both arms. One that has a single arm may be the whole difference.
    """
    arms = Counter(one.is_new for one in results)
    own = Counter((one.user_id, one.is_new) for one in results)
    least = [max(_ACCOUNT_RESULTS, _ACCOUNT_SHARE * arms[arm]) for arm in (False, True)]

    def key(position: int, one: ArmResult) -> Hashable:
        is_account = own[one.user_id, False] >= least[0] and own[one.user_id, True] >= least[1]
        if one.user_id and not is_account:
            return "user", one.user_id
        return ("session", one.session_id) if one.session_id else position

    return _numbered(key(position, one) for position, one in enumerate(results))
