"""How a judge's agreement with people changed between two calibrations on the same items."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from statistics import fmean
from typing import Any

import numpy as np

from shadowscore.scorer.calibration.held_back import is_held_back
from shadowscore.scorer.calibration.ratings import PassRule, Rated, Side
from shadowscore.scorer.calibration.report import Change, FigureChange, SinceLast
from shadowscore.scorer.statistics import agreement
from shadowscore.scorer.statistics.agreement import Numbers
from shadowscore.scorer.statistics.intervals import resampled_interval
from shadowscore.scorer.statistics.weighted import paired_interval


@dataclass(frozen=True, slots=True)
class PastCalibration:
    at: datetime
    instrument: str | None
    verdicts: Mapping[str, Side | None]
    """By a hash of each labelled item."""


@dataclass(frozen=True, slots=True)
class _Pair:
    group: Hashable
    human: Side
    before: Side
    after: Side


def since_last(
    rows: Mapping[str, Rated], last: PastCalibration, rule: PassRule, hold_back: float
) -> SinceLast:
    """Both runs are measured against today's labels, so only the judge's verdicts differ."""
    parts: dict[bool, list[_Pair]] = {False: [], True: []}
    lost = gained = 0
    for key, row in rows.items():
        if key not in last.verdicts or not (human := rule.human(row)):
            continue
        before, after = last.verdicts[key], rule.judge(row.judge)
        if before and after:
            pair = _Pair(row.group or (key,), human, before, after)
            parts[is_held_back(row, hold_back)].append(pair)
        else:
            lost, gained = lost + bool(before), gained + bool(after)
    return SinceLast(
        at=last.at,
        instrument=last.instrument,
        lost=lost,
        gained=gained,
        overall=_change(parts[False] + parts[True], rule),
        held_back=_change(parts[True], rule) if hold_back else None,
    )


def _change(pairs: Sequence[_Pair], rule: PassRule) -> Change:
    def is_right(human: Side, judge: Side) -> bool:
        if None in (human.bad, judge.bad):
            return human.category == judge.category
        return human.bad == judge.bad

    rights = [(is_right(p.human, p.before), is_right(p.human, p.after)) for p in pairs]
    bad, good = ([p for p in pairs if p.human.bad is side] for side in (True, False))
    return Change(
        n=len(pairs),
        mended=rights.count((False, True)),
        broken=rights.count((True, False)),
        right=_share(pairs, is_right),
        bad_accepted=_share(bad, lambda _, judge: not judge.bad),
        good_rejected=_share(good, lambda _, judge: bool(judge.bad)),
        kappa=None if rule.graded else _figure(pairs, "category"),
        pearson=_figure(pairs, "number") if rule.graded else None,
    )


def _share(pairs: Sequence[_Pair], counts: Callable[[Side, Side], bool]) -> FigureChange | None:
    if not pairs:
        return None
    before = [counts(pair.human, pair.before) for pair in pairs]
    after = [counts(pair.human, pair.after) for pair in pairs]
    differences = [new - old for old, new in zip(before, after, strict=True)]
    interval = paired_interval(differences, [1] * len(pairs), [pair.group for pair in pairs])
    return FigureChange.of(len(pairs), fmean(before), fmean(after), interval)


def _figure(pairs: Sequence[_Pair], by: str) -> FigureChange | None:
    """Kappa of the categories, or Pearson's of the numbers. Both runs are resampled together."""
    rated: list[tuple[Any, ...]] = [
        (getattr(p.human, by), getattr(p.before, by), getattr(p.after, by), p.group) for p in pairs
    ]
    if not (rated := [one for one in rated if None not in one]):
        return None
    humans, earlier, later, groups = zip(*rated, strict=True)
    rows_of = agreement.moments if by == "number" else agreement.label_counts
    figure = agreement.pearson if by == "number" else agreement.kappa
    old, new = rows_of(humans, earlier), rows_of(humans, later)
    before, after = (agreement.known(figure(rows.sum(axis=0))) for rows in (old, new))
    if before is None or after is None:
        return None

    def difference(sums: Numbers) -> Numbers:
        return figure(sums[..., old.shape[1] :]) - figure(sums[..., : old.shape[1]])

    interval = resampled_interval(np.hstack([old, new]), groups, difference)
    return FigureChange.of(len(rated), before, after, interval)
