"""Whether a run may ship, against the last green one."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from shadowscore.scorer.calibration.trust import Trust, same_judges
from shadowscore.scorer.case import Record
from shadowscore.scorer.errors import InputError
from shadowscore.scorer.gate.changes import MetricChange, change_of
from shadowscore.scorer.gate.run import PASSED, Run, RunItem, differing_scores
from shadowscore.scorer.gate.settings import GateSettings
from shadowscore.scorer.gate.upgrade import Upgrade, is_upgrade
from shadowscore.scorer.judges.registry import judges_itself
from shadowscore.scorer.result import ADVISORY
from shadowscore.scorer.wording import counted, share


@dataclass(frozen=True, slots=True)
class GateDecision:
    run: Run
    baseline: Run | None
    changes: Sequence[MetricChange]
    notes: Sequence[str] = ()
    """What was done to an earlier release's baseline, how classes changed, what never applied."""

    @property
    def passed(self) -> bool:
        return not any(change.problem for change in self.changes)


class GateRecord(Record):
    """A decision as it was made. The ledger stores these, so add only optional fields."""

    version: Literal[1] = 1
    baseline: Run | None
    """Stored without its items."""
    changes: tuple[MetricChange, ...]
    notes: tuple[str, ...] = ()
    overridden: tuple[str, ...] = ()
    """The objections that an --allow flag overruled."""


def key_metrics(run: Run, settings: GateSettings) -> list[str]:
    if unknown := [name for name in settings.metrics if name not in (PASSED, *run.scores)]:
        raise InputError(f"The run has no score {unknown[0]!r}. It has: {', '.join(run.scores)}.")
    usable = {name: score for name, score in run.scores.items() if score.applies}
    if idle := [name for name in settings.metrics if name != PASSED and name not in usable]:
        raise InputError(
            f"{idle[0]!r} classifies, or evaluates spans, so it cannot decide. "
            "Take it out of `metrics` under [gate]."
        )
    deciding = [name for name, score in usable.items() if score.role not in ADVISORY]
    return list(settings.metrics) or [PASSED, *deciding]


def with_trust_of(run: Run, baseline: Run | None) -> Run:
    """A CI runner has no ledger, so there the baseline carries the judge's calibration."""
    scores = dict(run.scores)
    for name, known in baseline.scores.items() if baseline else ():
        own = scores.get(name)
        is_same = own is not None and known.instrument in same_judges(
            name, own.instrument, own.spec
        )
        if own and is_same and own.trust and own.trust.calibrated_at is None:
            scores[name] = own.model_copy(update={"trust": known.trust})
    return run.model_copy(update={"scores": scores})


def objections(run: Run, settings: GateSettings) -> Iterator[tuple[str, str]]:
    """Why the judge's word should not decide, each with the flag that overrides it."""
    key = key_metrics(run, settings)
    judged = [
        name
        for name, score in run.scores.items()
        if score.role == "judge" and score.applies and (name in key or PASSED in key)
    ]
    for name in judged:
        trust = (run.scores[name].trust or Trust()).given(run.served_models)
        if trust.standing != "trusted":
            yield f"The judge's {name} is {trust.text}", "untrusted"
    own = [model for model in run.answering_models if judges_itself(run.judge or "", model)]
    if judged and own:
        yield f"{run.judge} would judge its own answers", "self-judging"


def decide(
    run: Run,
    baseline: Run | None,
    settings: GateSettings,
    upgrade: Callable[[], Upgrade] | None = None,
) -> GateDecision:
    """`upgrade` is called only for a baseline that needs it, as it loads the evaluators."""
    for one in filter(None, (run, baseline)):
        if one.finished_at is None:
            raise InputError(f"Run {one.eval_run_id} is unfinished. Go on with `eval --resume`.")
    notes: list[str] = []
    if baseline and upgrade and is_upgrade(baseline, run):
        baseline, notes = upgrade().applied(baseline, run)
    if baseline:
        _require_comparable(run, baseline)
    key = key_metrics(run, settings)
    before = {item.id: item for item in baseline.items} if baseline else {}
    names = [name for name, score in run.scores.items() if score.applies]
    changes = [change_of(run, before, name, key, settings) for name in (PASSED, *names)]
    shown = [one for one in changes if one.of or one.name in (PASSED, *settings.metrics)]
    notes += [
        f"{one.name} applies to {counted(one.newly_applying, 'case')} to which it did not before. "
        "Its figure for before counts them as good, and so differs from the baseline's own."
        for one in shown
        if one.newly_applying
    ]
    notes += filter(None, [*_reclassified(run, before), run.idle_note])
    return GateDecision(run, baseline, shown, notes)


def _reclassified(run: Run, before: Mapping[str, RunItem]) -> Iterator[str]:
    for name in (name for name, score in run.scores.items() if not score.scale.ordered):
        both = ((before[i.id].result(name), i.result(name)) for i in run.items if i.id in before)
        moved = [a.label != b.label for a, b in both if a and b and a.decided and b.decided]
        if moved:
            yield f"`{name}` decides nothing; its class changed in {share(sum(moved), len(moved))}."


def _require_comparable(run: Run, baseline: Run) -> None:
    advice = "Gate the version that is in production with --new-baseline."
    if run.eval_set_hash != baseline.eval_set_hash:
        raise InputError(f"The run and its baseline used different eval sets. {advice}")
    now, then = ({n: s.instrument for n, s in one.scores.items()} for one in (run, baseline))
    if run.comparison_key != baseline.comparison_key:
        changed = differing_scores(run, baseline) or sorted(
            {name for name, _ in now.items() ^ then.items()}
        )
        raise InputError(f"The instruments differ for {', '.join(changed)}. {advice}")
