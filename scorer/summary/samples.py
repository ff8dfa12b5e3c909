"""A score's results summed by user, since one user's many turns are not independent evidence."""

import math
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

import scipy

from shadowscore.scorer.evaluator import Scale
from shadowscore.scorer.tally import TALLY_FIELDS, Segment, Tally

Sums = tuple[float, float]
"""One user's weight, and weighted total."""

_TRUSTED_USERS = 3


class Interval(NamedTuple):
    estimate: float
    low: float
    high: float


@dataclass(slots=True)
class Sample:
    tally: Tally = field(default_factory=Tally)
    by_user: Counter[Sums] = field(default_factory=Counter)
    """How many users had these sums. Most share theirs with many, which keeps it small.

    An id that is always busy stands here for several users.
    """
    ids: int = 0

    @property
    def users(self) -> int:
        return self.by_user.total()

    def interval(self, scale: Scale, alpha: float) -> Interval:
        """Of the mean, which must exist. It includes the mean without any one user."""
        mean, low, high = self._usual_interval(scale, alpha)
        whole = self.tally
        without_one = [
            (whole.total - total) / (whole.weight - weight)
            for weight, total in (self.by_user if self.users > 1 else ())
        ]
        return Interval(mean, min([low, *without_one]), max([high, *without_one]))

    def _usual_interval(self, scale: Scale, alpha: float) -> Interval:
        """Wilson's for a rate, and else Student's."""
        mean, spread = self.tally.total / self.tally.weight, self.tally.variance or 0
        size, z = self._effective_size(mean, spread), float(scipy.special.ndtri(1 - alpha / 2))
        if scale.kind != "numeric":
            centre = (mean + z * z / 2 / size) / (1 + z * z / size)
            root = math.sqrt(max(0, mean * (1 - mean)) / size + z * z / 4 / size**2)
            half = z * root / (1 + z * z / size)
            return Interval(mean, centre - half, centre + half)
        freedom = max(1, min(size, self.users) - 1)
        half = float(scipy.special.stdtrit(freedom, 1 - alpha / 2)) * math.sqrt(
            spread / max(1, size - 1)
        )
        if _is_constant(mean, spread):
            # Equal grades so far do not show that no other grade occurs.
            half = (width(scale) or 0) * z * z / (size + z * z)
        return Interval(mean, mean - half, mean + half)

    def _effective_size(self, mean: float, spread: float) -> float:
        """Between one result a user and all of them, by a jackknife that leaves out each user."""
        whole, users = self.tally.weight, self.by_user.items()
        least = whole**2 / sum(count * weight**2 for (weight, _), count in users)
        if self.users < 2 or _is_constant(mean, spread):
            return least
        variance = sum(
            count * ((total - mean * weight) / (whole - weight)) ** 2
            for (weight, total), count in users
        )
        most = self.tally.effective_count
        size = min(most, spread / variance if variance else most)
        # The few users who weigh most may all have had a lucky week, which the jackknife cannot
        # see. So the fewer they are, the less their further results add.
        trust = least / (least + _TRUSTED_USERS)
        return 1 / (trust / size + (1 - trust) / least) if size > least else least


@dataclass(slots=True)
class SegmentSample:
    inside: Sample = field(default_factory=Sample)
    removed: Counter[Sums] = field(default_factory=Counter)
    """What leaving the segment out takes from all traffic's `by_user`, or adds where negative."""
    ids_only_inside: int = 0


@dataclass(slots=True)
class Week:
    """One series in one week."""

    whole: Sample = field(default_factory=Sample)
    segments: dict[Segment, SegmentSample] = field(default_factory=dict)
    classes: dict[str, Tally] = field(default_factory=dict)

    def outside(self, segment: Segment) -> Sample:
        whole, part = self.whole, self.segments[segment]
        sums = (getattr(whole.tally, n) - getattr(part.inside.tally, n) for n in TALLY_FIELDS)
        return Sample(Tally(*sums), whole.by_user - part.removed, whole.ids - part.ids_only_inside)

    def add_user(self, *groups: "list[Observation]") -> None:
        """All of one id's results, in groups that each count as a user."""
        for group in groups:
            self._add_group(group)
        places = {
            one.segments
            for group in groups
            for one in group
            if one.value is not None and one.weight
        }
        self.whole.ids += bool(places)
        for segment in {segment for place in places for segment in place}:
            self.segments[segment].inside.ids += 1
            self.segments[segment].ids_only_inside += all(segment in place for place in places)

    def _add_group(self, results: "list[Observation]") -> None:
        weight = total = 0.0
        parts: dict[Segment, Sums] = {}
        for one in results:
            if one.undecided:
                self.whole.tally.uncertain += 1
            if one.value is None or not one.weight:
                continue
            self.whole.tally.observe(one.value, one.weight)
            weight, total = weight + one.weight, total + one.weight * one.value
            if one.label is not None:
                self.classes.setdefault(one.label, Tally()).observe(1, one.weight)
            for segment in one.segments:
                if segment not in self.segments:
                    self.segments[segment] = SegmentSample()
                self.segments[segment].inside.tally.observe(one.value, one.weight)
                before = parts.get(segment, (0, 0))
                parts[segment] = (before[0] + one.weight, before[1] + one.weight * one.value)
        if weight:
            self.whole.by_user[weight, total] += 1
        for segment, own in parts.items():
            part = self.segments[segment]
            part.inside.by_user[own] += 1
            part.removed[weight, total] += 1
            if own[0] < weight:
                part.removed[weight - own[0], total - own[1]] -= 1


class Observation(NamedTuple):
    value: float | None
    weight: float = 1
    undecided: bool = False
    label: str | None = None
    """A classifier's class."""
    segments: tuple[Segment, ...] = ()


def difference(new: Sample, old: Sample, scale: Scale, alpha: float = 0.05) -> Interval:
    """Newcombe's way of joining two intervals. A user in both only makes it too wide."""
    first, second = new.interval(scale, alpha), old.interval(scale, alpha)
    change = first.estimate - second.estimate
    below = math.hypot(first.estimate - first.low, second.high - second.estimate)
    above = math.hypot(first.high - first.estimate, second.estimate - second.low)
    if _is_constant(first.estimate, change**2):
        # Rounding must not read as a change in a score that never varies.
        change = 0
    return Interval(change, change - below, change + above)


def width(scale: Scale) -> float | None:
    return None if scale.low is None or scale.high is None else abs(scale.high - scale.low)


def _is_constant(mean: float, spread: float) -> bool:
    return spread <= 1e-12 * mean * mean
