"""Whether a run may ship, against the last green one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean

from shadowscore.scorer.calibration.trust import Trust
from shadowscore.scorer.errors import InputError
from shadowscore.scorer.evaluator import Scale
from shadowscore.scorer.gate.run import PASSED, Item, Run
from shadowscore.scorer.gate.settings import GateSettings
from shadowscore.scorer.judges.registry import judges_itself
from shadowscore.scorer.result import Status
from shadowscore.scorer.statistics.intervals import mean_interval

_ROUNDING = 1e-9


@dataclass(frozen=True, slots=True)
class Change:
    """One metric in points of 100, on the cases that both runs scored."""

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


@dataclass(frozen=True, slots=True)
class Decision:
    run: Run
    baseline: Run | None
    changes: Sequence[Change]

    @property
    def passed(self) -> bool:
        return not any(change.problem for change in self.changes)


def key_metrics(run: Run, settings: GateSettings) -> list[str]:
    if unknown := [name for name in settings.metrics if name not in (PASSED, *run.scores)]:
        raise InputError(f"The run has no score {unknown[0]!r}. It has: {', '.join(run.scores)}.")
    deciding = [name for name, score in run.scores.items() if score.role != "heuristic"]
    return list(settings.metrics) or [PASSED, *deciding]


def with_trust_of(run: Run, baseline: Run | None) -> Run:
    """A CI runner has no ledger, so there the baseline carries the judge's calibration."""
    scores = dict(run.scores)
    for name, known in baseline.scores.items() if baseline else ():
        own = scores.get(name)
        is_same = own is not None and own.instrument == known.instrument
        if own and is_same and own.trust and own.trust.calibrated_at is None:
            scores[name] = own.model_copy(update={"trust": known.trust})
    return run.model_copy(update={"scores": scores})


def objections(run: Run, settings: GateSettings) -> Iterator[tuple[str, str]]:
    """Why the judge's word should not decide, each with the flag that overrides it."""
    key = key_metrics(run, settings)
    judged = [
        name
        for name, score in run.scores.items()
        if score.role == "judge" and (name in key or PASSED in key)
    ]
    for name in judged:
        trust = (run.scores[name].trust or Trust()).given(run.served_models)
        if trust.standing != "trusted":
            yield f"The judge's {name} is {trust.text}", "untrusted"
    own = [model for model in run.answering_models if judges_itself(run.judge or "", model)]
    if judged and own:
        yield f"{run.judge} would judge its own answers", "self-judging"


def decide(run: Run, baseline: Run | None, settings: GateSettings) -> Decision:
    for one in filter(None, (run, baseline)):
        if one.finished_at is None:
            raise InputError(f"Run {one.eval_run_id} is unfinished. Go on with `eval --resume`.")
    if baseline:
        _require_same_footing(run, baseline)
    key = key_metrics(run, settings)
    before = {item.id: item for item in baseline.items} if baseline else {}
    changes = [_change(run, before, name, name in key, settings) for name in (PASSED, *run.scores)]
    return Decision(run, baseline, [one for one in changes if one.of or one.problem])


def _require_same_footing(run: Run, baseline: Run) -> None:
    advice = "Gate the version that is in production with --new-baseline."
    if run.eval_set_hash != baseline.eval_set_hash:
        raise InputError(f"The run and its baseline used different eval sets. {advice}")
    now, then = ({n: s.instrument for n, s in one.scores.items()} for one in (run, baseline))
    if run.footing != baseline.footing:
        changed = sorted({name for name, _ in now.items() ^ then.items()})
        raise InputError(f"The instruments differ for {', '.join(changed)}. {advice}")


def _change(
    run: Run, before: dict[str, Item], name: str, decides: bool, settings: GateSettings
) -> Change:
    scale = run.scores[name].scale if name in run.scores else Scale()
    pairs, unscored, scored = [], 0, []
    for item in run.items:
        new, old = _points(item, name, scale), _points(before.get(item.id), name, scale)
        if new is not None:
            scored.append(new)
            pairs += [] if old is None else [(item, old, new)]
        elif old is not None or _was_tried(item, name):
            unscored += 1
    differences = [new - old for _, old, new in pairs]
    change = fmean(differences) if pairs else None
    groups = [item.group or (item.id,) for item, _, _ in pairs]
    low, high = mean_interval(differences, groups) or (None, None)
    total, problem = len(scored) + unscored, None
    if decides and change is not None and -change > settings.max_drop + _ROUNDING:
        problem = f"fell {-change:.1f} points; {settings.max_drop:g} are allowed"
    elif decides and (unscored > settings.max_unscored * total + _ROUNDING or not total):
        problem = f"{unscored:,} of {total:,} unscored; {settings.max_unscored:.0%} are allowed"
    return Change(
        name=name,
        decides=decides,
        paired=len(pairs),
        before=fmean(old for _, old, _ in pairs) if pairs else None,
        after=fmean(new for _, _, new in pairs) if pairs else fmean(scored) if scored else None,
        change=change,
        low=low,
        high=high,
        unscored=unscored,
        of=total,
        problem=problem if total or name in settings.metrics else None,
        worse=tuple(i.id for i, old, new in sorted(pairs, key=lambda p: p[2] - p[1]) if new < old),
    )


def _was_tried(item: Item, name: str) -> bool:
    result = item.result(name)
    if name == PASSED:
        return True
    # A failed model function counts against `passed`, and against the scores that it had before.
    return result is not None and result.status is not Status.NOT_APPLICABLE and not item.error


def _points(item: Item | None, name: str, scale: Scale) -> float | None:
    """A score without bounds counts by whether it passed."""
    result = item.result(name) if item else None
    if result is None or result.value is None:
        return None
    if scale.low is None or scale.high is None:
        return None if result.passed is None else 100.0 * result.passed
    return 100 * (result.value - scale.low) / (scale.high - scale.low)
