"""Checking what a comparison is asked against what there is."""

import math
from collections.abc import Collection, Sequence

from shadowscore.scorer.canary.comparing import NothingToCompareError
from shadowscore.scorer.canary.report import Arms, ScoreComparison
from shadowscore.scorer.errors import InputError
from shadowscore.scorer.tally import Segment

_MOST_LISTED = 12


def arms_of(
    by: str, old: str, new: str, mix: Sequence[str], margin: float, scores: Sequence[str]
) -> Arms:
    by, old, new = by.strip(), old.strip(), new.strip()
    if old == new:
        raise InputError(f"The old and the new {by} are both {old!r}. Give two different values.")
    if not (math.isfinite(margin) and margin >= 0):
        raise InputError("The margin must be 0 or more. 0.03 is 3 points of a pass rate.")
    keys = tuple(dict.fromkeys(key.strip() for key in mix if key.strip()))
    if by in keys:
        raise InputError(f"The arms differ in {by}, so they cannot be compared within its values.")
    return Arms(by=by, old=old, new=new, mix=keys, margin=margin, scores=tuple(scores))


def check_values(arms: Arms, known: Collection[Segment]) -> None:
    values = sorted(value for key, value in known if key == arms.by)
    for value in (arms.old, arms.new):
        if value not in values:
            there = f" There are: {_listed(values)}." if values else ""
            raise NothingToCompareError(f"No score has {arms.by} {value!r}.{there}")


def check_scores(arms: Arms, known: Collection[str]) -> None:
    for name in arms.scores:
        if name not in known:
            raise InputError(f"There is no score {name!r}. There are: {_listed(sorted(known))}.")


def is_poor(value: float, passed: bool | None, score: ScoreComparison) -> bool:
    """Whether a result is worth showing among an arm's worst."""
    return passed is False or (
        passed is None and value < max(score.mean_old or 0, score.mean_new or 0)
    )


def _listed(names: Sequence[str]) -> str:
    return ", ".join(names[:_MOST_LISTED]) + (" and more" if len(names) > _MOST_LISTED else "")
