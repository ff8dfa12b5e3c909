"""How one metric changed from a baseline to a run, case by case."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from statistics import fmean

from shadowscore.scorer.evaluator import Scale
from shadowscore.scorer.gate.run import PASSED, Run, RunItem, Score, metrics_of
from shadowscore.scorer.gate.settings import GateSettings
from shadowscore.scorer.result import ADVISORY, Status
from shadowscore.scorer.statistics.intervals import mean_interval
from shadowscore.scorer.tally import LARGEST_VALUE
from shadowscore.scorer.verdict import deciding

_ROUNDING = 1e-9

_Pair = tuple[RunItem, float, float]
"""A case with its points before and after."""


class _NoPoints(Enum):
    NOT_APPLICABLE = auto()
    UNDECIDED = auto()
    MODEL_FAILED = auto()
    NO_PASS_MARK = auto()


@dataclass(frozen=True, slots=True)
class MetricChange:
    """One metric in points of 100, on the cases that can be compared."""

    name: str
    decides: bool
    paired: int
    before: float | None
    after: float | None
    change: float | None
    low: float | None
    high: float | None
    unscored: int
    """Could not be scored now, or were scored before and are not now."""
    of: int
    problem: str | None
    worse: tuple[str, ...]
    before_bounds: tuple[float, float] | None = None
    after_bounds: tuple[float, float] | None = None
    """For `passed` in a run with undecided cases: if they all failed, and if they all passed."""
    newly_applying: int = 0
    """Cases among `paired` to which the score did not apply in the baseline."""

    @property
    def levels(self) -> list[str]:
        """Before and after, for a table."""
        sides = ((self.before, self.before_bounds), (self.after, self.after_bounds))
        return [
            f"{both[0]:.1f} to {both[1]:.1f}" if both else "-" if one is None else f"{one:.1f}"
            for one, both in sides
        ]

    @property
    def verdict(self) -> str:
        if not self.decides:
            return "not deciding"
        return self.problem or ("ok" if self.of else "ok: applies to no case")


@dataclass(slots=True)
class _Cases:
    """Sorts the cases of one metric by what can be said of them."""

    name: str
    score: Score | None
    errors_count: bool
    """Where `passed` decides, a failed model function already counts against that."""
    scored: list[float] = field(default_factory=list)
    pairs: list[_Pair] = field(default_factory=list)
    newly_applying: list[_Pair] = field(default_factory=list)
    unscored: int = 0
    uncompared: int = 0
    """They fail, and the baseline has no verdict on them."""
    unmarked: int = 0

    def add(self, earlier: RunItem | None, item: RunItem) -> None:
        name, scale = self.name, self.score.scale if self.score else Scale()
        new, old = (
            points_of(item, name, scale),
            points_of(earlier, name, scale) if earlier else None,
        )
        if isinstance(new, float):
            self.scored.append(new)
        else:
            self._add_without_points(new, earlier if isinstance(old, float) else None)
        if isinstance(old, float) and isinstance(new, float):
            self.pairs.append((item, old, new))
        elif old is _NoPoints.NOT_APPLICABLE and isinstance(new, float):
            self.newly_applying.append((item, 100 if _failed(item, name) else new, new))
        elif earlier and _NoPoints.UNDECIDED in (old, new):
            alike = on_common_evaluators(earlier, item) if name == PASSED else None
            self.pairs += [alike] if alike else []
            self.uncompared += _failed(item, name) and not (alike and alike[2] == 0)

    def _add_without_points(self, why: _NoPoints, scored_before: RunItem | None) -> None:
        if why is _NoPoints.NO_PASS_MARK and not scored_before:
            self.unmarked += 1
        elif why is _NoPoints.MODEL_FAILED:
            self.unscored += bool(scored_before) or self.errors_count
        elif why is _NoPoints.NOT_APPLICABLE:
            # Not doing what a check had failed is a mend. Giving a judge nothing is abstaining.
            is_judged = self.score is not None and self.score.role in ("judge", "decision")
            is_mended = _failed(scored_before, self.name) and not is_judged
            self.unscored += bool(scored_before) and not is_mended
        else:
            self.unscored += 1


def change_of(
    run: Run, before: Mapping[str, RunItem], name: str, key: Sequence[str], settings: GateSettings
) -> MetricChange:
    """`key` names the metrics that decide."""
    found = _Cases(name, run.scores.get(name), errors_count=PASSED not in key)
    for item in run.items:
        found.add(before.get(item.id), item)
    scored, unscored, uncompared = found.scored, found.unscored, found.uncompared
    # Cases that newly apply can show a drop, and must not water one down.
    choices = (found.pairs, found.pairs + found.newly_applying)
    pairs = min(filter(None, choices), key=_mean_change, default=found.pairs)
    change = _mean_change(pairs) if pairs else None
    groups = [item.group or (item.id,) for item, _, _ in pairs]
    interval = mean_interval([new - old for _, old, new in pairs], groups)
    # On a few cases it can be wider than any change of a score out of 100.
    low, high = (max(-100, interval[0]), min(100, interval[1])) if interval else (None, None)
    total, problem = len(scored) + unscored, None
    allowed = settings.max_unscored * total + _ROUNDING
    limit = f"{settings.max_unscored:.0%} are allowed"
    if change is not None and -change > settings.max_drop + _ROUNDING:
        problem = f"fell {-change:.1f} points; {settings.max_drop:g} are allowed"
    elif unscored > allowed:
        problem = f"{unscored:,} of {total:,} unscored; {limit}"
    elif unscored + uncompared > allowed:
        problem = f"{uncompared:,} of {total:,} fail where the baseline has no verdict; {limit}"
    elif found.unmarked and name in settings.metrics:
        problem = "it has neither bounds nor a pass mark; give it a `threshold`"
    elif name == PASSED and not total and not _can_decide(run):
        problem = "no evaluator decides a case"
    bounds = [_bounds(items) if name == PASSED else None for items in (before.values(), run.items)]
    level = bounds[1][1] if bounds[1] else fmean(scored) if scored else None
    return MetricChange(
        name=name,
        decides=name in key,
        paired=len(pairs),
        before=fmean(old for _, old, _ in pairs) if pairs else None,
        after=fmean(new for _, _, new in pairs) if pairs else level,
        change=change,
        low=low,
        high=high,
        unscored=unscored,
        of=total,
        problem=problem if name in key else None,
        worse=tuple(i.id for i, old, new in sorted(pairs, key=lambda p: p[2] - p[1]) if new < old),
        before_bounds=bounds[0],
        after_bounds=bounds[1],
        newly_applying=len(pairs) - len(found.pairs),
    )


def _mean_change(pairs: Sequence[_Pair]) -> float:
    return fmean(new - old for _, old, new in pairs)


def _can_decide(run: Run) -> bool:
    return any(score.applies and score.role not in ADVISORY for score in run.scores.values())


def _bounds(items: Iterable[RunItem]) -> tuple[float, float] | None:
    found = metrics_of(tuple(items)).get(PASSED)
    if found is None or found.low is None or found.high is None or not found.unscored:
        return None
    return 100 * found.low, 100 * found.high


def _failed(item: RunItem | None, name: str) -> bool:
    result = item.result(name) if item else None
    return result is not None and result.passed is False


def is_newly_failing(old: RunItem, new: RunItem, name: str, scale: Scale) -> bool:
    """As when a candidate makes an unapproved write where there was no write before."""
    is_new = points_of(old, name, scale) is _NoPoints.NOT_APPLICABLE
    return is_new and isinstance(points_of(new, name, scale), float) and _failed(new, name)


def points_of(item: RunItem, name: str, scale: Scale) -> float | _NoPoints:
    """A score without bounds counts by whether it passed."""
    result = item.result(name)
    if result is None or result.value is None:
        if item.error:
            return _NoPoints.MODEL_FAILED
        if result is None:
            return _NoPoints.UNDECIDED if _is_open(item, name) else _NoPoints.NOT_APPLICABLE
        applies = result.status is not Status.NOT_APPLICABLE
        return _NoPoints.UNDECIDED if applies else _NoPoints.NOT_APPLICABLE
    if scale.low is None or scale.high is None or not 0 < scale.high - scale.low < LARGEST_VALUE:
        return _NoPoints.NO_PASS_MARK if result.passed is None else 100.0 * result.passed
    return 100.0 * (result.value - scale.low) / (scale.high - scale.low)


def _is_open(item: RunItem, name: str) -> bool:
    """An evaluator that fails gives one result under its own name, and none for its parts."""
    return any(
        not one.decided and (name in (PASSED, one.name) or name.startswith(f"{one.name}."))
        for one in deciding(item.scores.values())
    )


def on_common_evaluators(old: RunItem, new: RunItem) -> _Pair | None:
    """Both verdicts by the evaluators that are undecided in neither run.

    An undecided case could have failed but not passed, so leaving it out would enlarge a drop.
    """
    points = []
    for item in (old, new):
        common = [
            one
            for one in deciding(item.scores.values())
            if not (_is_open(old, one.name) or _is_open(new, one.name))
        ]
        if not common:
            return None
        points.append(0.0 if any(one.passed is False for one in common) else 100.0)
    return new, points[0], points[1]
