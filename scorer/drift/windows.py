"""Windows of one score's results, and sums over them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np
from numpy.typing import NDArray

from shadowscore.scorer.tally import ALL_TRAFFIC, Segment, Tally

Window = Mapping[Segment, Tally]
"""One score's results in one window. It has ALL_TRAFFIC, and no tally in it is empty."""

Floats = NDArray[np.float64]

FEWEST_RESULTS = 20
COUNT, WEIGHT, WEIGHT_SQUARED, TOTAL, TOTAL_SQUARED = range(5)


def summed(windows: Iterable[Window]) -> dict[Segment, Tally]:
    sums: defaultdict[Segment, Tally] = defaultdict(Tally)
    for window in windows:
        for segment, tally in window.items():
            add_sums(sums[segment], tally)
    return dict(sums)


def without(window: Window, segment: Segment) -> Window:
    """The rest of the traffic. Other keys' segments overlap the one left out, so they go too."""
    rest = Tally()
    add_sums(rest, window[ALL_TRAFFIC])
    add_sums(rest, window.get(segment, Tally()), -1)
    siblings = {one: window[one] for one in window if one[0] == segment[0] and one != segment}
    return {ALL_TRAFFIC: rest, **siblings} if rest.count > 0 else {}


def add_sums(sums: Tally, other: Tally, sign: int = 1) -> None:
    """Only those that means and variances need."""
    sums.count += sign * other.count
    sums.weight += sign * other.weight
    sums.weight_squared += sign * other.weight_squared
    sums.total += sign * other.total
    sums.total_squared += sign * other.total_squared


def sums_of(tally: Tally) -> tuple[float, ...]:
    return tally.count, tally.weight, tally.weight_squared, tally.total, tally.total_squared


def tally_of(sums: Sequence[float]) -> Tally:
    return Tally(round(sums[COUNT]), 0, *sums[WEIGHT : TOTAL_SQUARED + 1])  # type: ignore[arg-type]


@dataclass(frozen=True, slots=True)
class Grid:
    """Many windows as one array, for fitting."""

    starts: Sequence[datetime]
    segments: Sequence[Segment]
    """The first is ALL_TRAFFIC."""
    sums: Floats
    """By kind of sum, window and segment."""

    @property
    def seconds(self) -> Floats:
        return np.array([start.timestamp() for start in self.starts])


class Grids:
    """Turns each window into numbers once, however many grids it is part of."""

    def __init__(self, windows: Mapping[datetime, Window]) -> None:
        self._windows = windows
        self._numbers: dict[Segment, int] = {ALL_TRAFFIC: 0}
        self._rows: dict[datetime, Floats] = {}

    def of(self, starts: Sequence[datetime]) -> Grid:
        rows = [self._rows[one] if one in self._rows else self._row(one) for one in starts]
        cells = np.concatenate(rows)
        numbers, columns = np.unique(cells[:, 0].astype(int), return_inverse=True)
        sums = np.zeros((5, len(starts), len(numbers)))
        sums[:, np.repeat(range(len(rows)), [len(row) for row in rows]), columns] = cells[:, 1:].T
        segments = list(self._numbers)
        return Grid(starts, [segments[number] for number in numbers], sums)

    def _row(self, start: datetime) -> Floats:
        numbers, window = self._numbers, self._windows[start]
        cells = [(numbers.setdefault(one, len(numbers)), *sums_of(window[one])) for one in window]
        self._rows[start] = np.array(cells, dtype=float)
        return self._rows[start]


def ratio(above: Floats, below: Floats) -> Floats:
    """0 where there is nothing to divide by."""
    return np.divide(above, below, out=np.zeros(np.broadcast(above, below).shape), where=below > 0)


def means(sums: Floats) -> Floats:
    return ratio(sums[TOTAL], sums[WEIGHT])


def variances(sums: Floats) -> Floats:
    return np.maximum(0, ratio(sums[TOTAL_SQUARED], sums[WEIGHT]) - means(sums) ** 2)


def effective_counts(sums: Floats) -> Floats:
    return ratio(sums[WEIGHT] ** 2, sums[WEIGHT_SQUARED])
