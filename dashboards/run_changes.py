"""What a run's page compares the run with, and which cases got worse."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from sqlalchemy import Connection

from shadowscore.dashboards.site import Site
from shadowscore.ledger.offline import runs
from shadowscore.scorer.errors import InputError
from shadowscore.scorer.evaluator import Scale
from shadowscore.scorer.gate import paired
from shadowscore.scorer.gate.changes import MetricChange
from shadowscore.scorer.gate.decision import GateDecision, GateRecord, decide
from shadowscore.scorer.gate.run import PASSED, PairedChange, Run, RunItem

Basis = Literal["gate", "preview", "recorded", "chosen", "unfinished"]
"""The gate's own decision, what today's gate would decide, production's answers, or another run."""


class WorseCase(NamedTuple):
    item: RunItem
    scores: list[str]


@dataclass(frozen=True, slots=True)
class RunChanges:
    basis: Basis
    baseline: Run | None = None
    changes: Sequence[MetricChange] | Sequence[PairedChange] = ()
    notes: Sequence[str] = ()
    before: Mapping[str, RunItem] = field(default_factory=dict)
    """By case id."""
    worse: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The cases' ids by score. The scores that fail the gate come first."""

    def worse_cases(self, run: Run, score: str = "") -> list[WorseCase]:
        """In one score, or else in any."""
        items, found = {item.id: item for item in run.items}, dict[str, list[str]]()
        for name, ids in self.worse.items():
            for case_id in ids if score in ("", name) else ():
                found.setdefault(case_id, []).append(name)
        return [WorseCase(items[one], names) for one, names in found.items() if one in items]


def changes_of(
    db: Connection, site: Site, run: Run, gate: GateRecord | None, chosen: Run | None
) -> RunChanges:
    if run.finished_at is None:
        return RunChanges("unfinished")
    if chosen:
        return _against_run(run, chosen)
    if gate and (gate.baseline or not run.draw):
        return _decided("gate", gate)
    if run.draw:
        pairs = [(item.recorded, item) for item in run.items if item.recorded]
        notes = [run.draw.text(run.size), *paired.fairness_notes(run)]
        return _paired("recorded", run, pairs, run.against_recorded, notes)
    known = tuple(name for name in site.gate.metrics if name in (PASSED, *run.scores))
    settings = site.gate.model_copy(update={"metrics": known})
    try:
        decision = decide(run, runs.last_green(db, run), settings, site.upgrade)
    except InputError as error:
        decision = replace(decide(run, None, settings), notes=[str(error)])
    return _decided("preview", decision)


def _against_run(run: Run, other: Run) -> RunChanges:
    """The figures of `shadowscore compare OTHER RUN`."""
    if other.finished_at is None:
        raise InputError(f"Run {other.eval_run_id} is unfinished, so it cannot be compared.")
    pairs = paired.common_cases(other, run)
    changes, notes = paired.compare_scores(other, run, pairs)
    notes = notes if pairs else ["The two runs have no case in common."]
    return replace(_paired("chosen", run, pairs, changes, notes), baseline=other)


def _paired(
    basis: Basis,
    run: Run,
    pairs: Sequence[paired.ItemPair],
    changes: Sequence[PairedChange],
    notes: Sequence[str],
) -> RunChanges:
    scales = {name: score.scale for name, score in run.scores.items()} | {PASSED: Scale()}
    worse = {one.name: paired.worse_cases(pairs, one.name, scales[one.name]) for one in changes}
    return RunChanges(basis, None, changes, notes, _by_id(one for one, _ in pairs), worse)


def _decided(basis: Basis, decision: GateDecision | GateRecord) -> RunChanges:
    baseline, changes = decision.baseline, decision.changes
    worse = {one.name: one.worse for one in sorted(changes, key=lambda one: not one.problem)}
    before = _by_id(baseline.items if baseline else ())
    return RunChanges(basis, baseline, changes, decision.notes, before, worse)


def _by_id(items: Iterable[RunItem]) -> dict[str, RunItem]:
    return {item.id: item for item in items}
