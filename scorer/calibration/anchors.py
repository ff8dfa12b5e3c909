"""A fixed set of labelled cases. If the judge's scores on them move, the judge has changed."""

from collections.abc import Mapping, Sequence
from itertools import chain, zip_longest

import scipy

from shadowscore.scorer.case import Case, Record
from shadowscore.scorer.evaluator import Scale
from shadowscore.scorer.hashing import uniform
from shadowscore.scorer.result import Result

_CHANCE = 0.05
# Judges repeat some 90% of their verdicts or more, even at temperature 0.
_USUAL_CHANGE = 0.1


class Anchor(Record):
    case: Case
    values: dict[str, float]
    """By score name, as judged at calibration."""
    bad: bool


def value_of(result: Result, scale: Scale | None) -> float | None:
    """A class is known by its position. Chance still moves as many cases up as down."""
    if scale and not scale.ordered and result.label in scale.labels:
        return scale.labels.index(result.label)
    return result.value


def choose(candidates: Sequence[Anchor], size: int) -> list[Anchor]:
    """As many bad as good, where there are enough."""
    ordered = sorted(candidates, key=lambda one: uniform("anchors", one.case.id))
    sides = ([one for one in ordered if one.bad is side] for side in (True, False))
    return list(filter(None, chain.from_iterable(zip_longest(*sides))))[:size]


def movement(anchors: Sequence[Anchor], now: Sequence[Mapping[str, float]]) -> str | None:
    """What moved by more than chance: in one direction, or in too many cases."""
    names = sorted({name for anchor in anchors for name in anchor.values})
    for name in names:
        judged = [
            (a.values[name], n.get(name))
            for a, n in zip(anchors, now, strict=True)
            if name in a.values
        ]
        up = sum(value is not None and value > old for old, value in judged)
        down = sum(value is not None and value < old for old, value in judged)
        changed = sum(value != old for old, value in judged)
        chances = [
            scipy.stats.binomtest(changed, len(judged), _USUAL_CHANGE, "greater").pvalue * 10
        ]
        chances += [scipy.stats.binomtest(up, up + down).pvalue] if up + down else []
        if min(chances) < _CHANCE / len(names):
            return (
                f"{name} changed on {changed} of {len(judged)} fixed cases "
                f"({up} up, {down} down, {changed - up - down} without a verdict)"
            )
    return None
