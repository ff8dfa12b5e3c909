"""A judge against people, overall and per slice."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from shadowscore.scorer.calibration.held_back import is_held_back
from shadowscore.scorer.calibration.ratings import PassRule, Rated, Rating, Side, shown
from shadowscore.scorer.calibration.report import (
    CalibrationReport,
    FailureRate,
    HeldBack,
    Look,
    OverlapBaseline,
    Part,
)
from shadowscore.scorer.calibration.settings import CalibrationSettings
from shadowscore.scorer.result import UNCERTAIN
from shadowscore.scorer.statistics import agreement
from shadowscore.scorer.statistics.corrected import Stratum, failure_rate
from shadowscore.scorer.statistics.intervals import rate, resampled_interval
from shadowscore.scorer.wording import counted

MOST_SLICES = 200
_LONGEST_REASON = 300


@dataclass(frozen=True, slots=True)
class _Item:
    row: Rated
    group: object
    human: Side | None
    judge: Side | None
    reordered: Side | None
    is_held_back: bool


@dataclass(frozen=True, slots=True)
class _Pair:
    row: Rated
    group: object
    human: Side
    judge: Side


def calibrate(
    name: str | None,
    rows: Sequence[Rated],
    settings: CalibrationSettings,
    *,
    bad: Rating | None = None,
    pass_at: float | None = None,
    classifies: bool = False,
) -> list[CalibrationReport]:
    """The report on all rows, then one per slice."""
    pass_rule = PassRule(rows, bad, pass_at, classifies=classifies)
    items = [
        _Item(
            row,
            row.group or n,
            pass_rule.human(row),
            pass_rule.judge(row.judge),
            pass_rule.judge(row.reordered),
            is_held_back(row, settings.hold_back),
        )
        for n, row in enumerate(rows)
    ]
    slices: defaultdict[tuple[str, str], list[_Item]] = defaultdict(list)
    for item in items:
        for key in item.row.slices.items():
            slices[key].append(item)
    parts = [
        _report(name, {column: value}, slices[column, value], pass_rule, settings)
        for column, value in sorted(slices)
    ]
    weak = tuple(
        ", ".join(f"{column}={value}" for column, value in part.slice.items())
        for part in parts
        if _is_weak(part, settings)
    )
    whole = _report(name, {}, items, pass_rule, settings)
    if settings.hold_back:
        whole = _with_held_back(whole, items, pass_rule, settings)
    return [whole.model_copy(update={"weak_slices": weak}), *parts]


def _with_held_back(
    whole: CalibrationReport,
    items: Sequence[_Item],
    pass_rule: PassRule,
    settings: CalibrationSettings,
) -> CalibrationReport:
    """A rubric that fits only the items that were shown must not be trusted."""
    held, others = (
        _report(whole.name, {}, [i for i in items if i.is_held_back is side], pass_rule, settings)
        for side in (True, False)
    )
    shortfalls = whole.shortfalls
    if whole.trusted and _is_weak(held, settings):
        name, value = ("pearson", held.pearson) if held.graded else ("kappa", held.kappa)
        needed = settings.min_pearson if held.graded else settings.min_kappa
        figure = "undefined" if value is None else f"{value:.3f}"
        shortfalls = (
            f"{name} is {figure} on {held.n:,} held-back items, and {needed:g} is needed",
        )
    found = HeldBack(
        share=settings.hold_back,
        held=Part.model_validate(held, from_attributes=True),
        shown=Part.model_validate(others, from_attributes=True),
    )
    update = {"held_back": found, "shortfalls": shortfalls, "trusted": not shortfalls}
    return whole.model_copy(update=update)


def _is_weak(part: CalibrationReport, settings: CalibrationSettings) -> bool:
    """A slice in which judge and people pass everything has no kappa, and shows no weakness."""
    figure = part.pearson if part.graded else part.kappa
    needed = settings.min_pearson if part.graded else settings.min_kappa
    is_poor = part.agreement != 1 if figure is None else figure < needed
    return part.n >= settings.min_slice_items and is_poor


def _report(
    name: str | None,
    where: dict[str, str],
    items: Sequence[_Item],
    pass_rule: PassRule,
    settings: CalibrationSettings,
) -> CalibrationReport:
    pairs = [_Pair(i.row, i.group, i.human, i.judge) for i in items if i.human and i.judge]
    bad, good = ([pair for pair in pairs if pair.human.bad is side] for side in (True, False))
    probed = [(i, _differ(i.judge, i.reordered)) for i in items if i.judge and i.reordered]
    figures = _agreement(pairs, pass_rule) | _correlation(pairs)
    labelled = sum(item.human is not None for item in items)
    shortfalls = tuple(_shortfalls(figures, len(pairs), len(bad), labelled, pass_rule, settings))
    raters: list[Any] = [pass_rule.raters(item.row) for item in items]
    named = [item for item in items if not item.is_held_back]
    return CalibrationReport(
        name=name,
        slice=where,
        graded=pass_rule.graded,
        classifies=pass_rule.classifies,
        rows=len(items),
        n=len(pairs),
        unscored=sum(item.judge is None for item in items),
        **figures,
        rater_alpha=agreement.rater_alpha(raters, "ordinal" if pass_rule.graded else "nominal"),
        rater_alpha_interval_scale=(
            agreement.rater_alpha(raters, "interval") if pass_rule.graded else None
        ),
        bad_accepted=rate([not pair.judge.bad for pair in bad], [pair.group for pair in bad]),
        good_rejected=rate([bool(pair.judge.bad) for pair in good], [pair.group for pair in good]),
        flipped=rate([flip for _, flip in probed], [item.group for item, _ in probed]),
        failure_rate=_failure_rate(items),
        overlap=_overlap(pairs),
        trusted=not shortfalls,
        shortfalls=shortfalls,
        review=tuple(_looks(named, pass_rule)),
        split=tuple(item.row.id for item in named if pass_rule.is_split(item.row)),
    )


def _agreement(pairs: Sequence[_Pair], pass_rule: PassRule) -> dict[str, Any]:
    if not pairs or not pass_rule.same_scale:
        return {"agreement": None, "kappa": None, "kappa_interval": None, "confusion": {}}
    humans: list[Any] = [pair.human.category for pair in pairs]
    judged: list[Any] = [pair.judge.category for pair in pairs]
    counts, labels = Counter(zip(humans, judged, strict=True)), sorted({*humans, *judged})
    if pass_rule.graded:
        rows, kappa = agreement.moments(humans, judged), agreement.weighted_kappa
    else:
        rows, kappa = agreement.label_counts(humans, judged), agreement.kappa
    interval = resampled_interval(rows, [pair.group for pair in pairs], kappa)
    return {
        "agreement": sum(counts[label, label] for label in labels) / len(pairs),
        "kappa": agreement.known(kappa(rows.sum(axis=0))),
        # Resampling cannot show the errors that a small sample happens to lack.
        "kappa_interval": None if interval and math.isclose(*interval, abs_tol=1e-9) else interval,
        "confusion": {shown(h): {shown(j): counts[h, j] for j in labels} for h in labels},
    }


def _correlation(pairs: Sequence[_Pair]) -> dict[str, Any]:
    numbers = [
        (pair.human.number, pair.judge.number, pair.group)
        for pair in pairs
        if pair.human.number is not None and pair.judge.number is not None
    ]
    humans, judged, groups = zip(*numbers, strict=True) if numbers else ((), (), ())
    pearson, spearman, kendall = agreement.correlations(humans, judged)
    interval = None
    if pearson is not None:
        interval = resampled_interval(agreement.moments(humans, judged), groups, agreement.pearson)
    found = {"pearson": pearson, "spearman": spearman, "kendall": kendall}
    return found | {"pearson_interval": interval}


def _shortfalls(
    figures: dict[str, Any],
    pairs: int,
    bad: int,
    labelled: int,
    pass_rule: PassRule,
    settings: CalibrationSettings,
) -> Iterator[str]:
    if pairs < settings.min_items:
        yield f"{pairs:,} labelled items, and {settings.min_items:,} are needed"
    if bad < settings.min_bad and not pass_rule.classifies:
        yield f"{counted(bad, 'bad example')}, and {settings.min_bad:,} are needed"
    name = "pearson" if pass_rule.graded else "kappa"
    needed = settings.min_pearson if pass_rule.graded else settings.min_kappa
    if figures[name] is None or figures[name] < needed:
        value = "undefined" if figures[name] is None else f"{figures[name]:.3f}"
        yield f"{name} is {value}, and {needed:g} is needed"
    if labelled - pairs > settings.max_unscored * labelled:
        yield f"no verdict on {labelled - pairs:,} of {labelled:,} labelled items"


def _failure_rate(items: Sequence[_Item]) -> FailureRate:
    verdicts: defaultdict[bool | None, list[_Item]] = defaultdict(list)
    for item in items:
        verdicts[item.judge.bad if item.judge else None].append(item)
    strata = [
        Stratum(len(some), [i.human.bad for i in some if i.human and i.human.bad is not None])
        for some in verdicts.values()
    ]
    judged = len(verdicts[True]) + len(verdicts[False])
    corrected = failure_rate(strata, sample_size=len(items))
    share = len(verdicts[True]) / judged if judged else None
    return FailureRate(judge=share, **(asdict(corrected) if corrected else {}))


def _overlap(pairs: Sequence[_Pair]) -> OverlapBaseline | None:
    found = [
        (pair.row.overlap, pair.judge.number, not pair.human.bad)
        for pair in pairs
        if None not in (pair.row.overlap, pair.judge.number, pair.human.bad)
    ]
    if not found:
        return None
    overlaps, judged, good = zip(*found, strict=True)
    return OverlapBaseline(
        n=len(found),
        auroc=agreement.auroc(overlaps, good),
        judge_auroc=agreement.auroc(judged, good),
    )


def _differ(one: Side, other: Side) -> bool:
    return one.category != other.category


def _looks(items: Sequence[_Item], pass_rule: PassRule) -> Iterator[Look]:
    def gravity(item: _Item) -> tuple[bool, float]:
        if not (item.human and item.judge):
            return False, 0
        gap = abs((item.human.number or 0) - (item.judge.number or 0))
        return bool(item.human.bad and not item.judge.bad), gap if pass_rule.same_scale else 0

    for item in sorted(items, key=gravity, reverse=True):
        human, judge, row = item.human, item.judge, item.row
        found: dict[Any, object] = {
            "disagreement": human and judge and _disagree(human, judge, pass_rule),
            "order_flip": (judge and item.reordered and _differ(judge, item.reordered))
            or (row.reordered is not None and (row.reordered == UNCERTAIN) != (judge is None)),
            "uncertain": row.judge == UNCERTAIN,
        }
        if reasons := tuple(reason for reason in found if found[reason]):
            yield Look(
                id=row.id,
                reasons=reasons,
                human=human and shown((human.number or 0) if pass_rule.graded else human.category),
                judge=None if row.judge is None else shown(row.judge),
                judge_reason=row.reason[:_LONGEST_REASON],
            )


def _disagree(human: Side, judge: Side, pass_rule: PassRule) -> bool:
    return _differ(human, judge) if pass_rule.same_scale else human.bad != judge.bad
