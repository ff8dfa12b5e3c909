"""An eval run, as its results file and the ledger hold it. Add only optional fields."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import Any, Literal

from pydantic import Field

from shadowscore.scorer.calibration.trust import Trust
from shadowscore.scorer.case import Case, Record
from shadowscore.scorer.evaluator import Scale
from shadowscore.scorer.gate.draw import Draw
from shadowscore.scorer.gate.experiment import Experiment
from shadowscore.scorer.hashing import digest
from shadowscore.scorer.result import ANSWERED_BY_A_MODEL, Result
from shadowscore.scorer.suite import lineage_of
from shadowscore.scorer.tally import Tally
from shadowscore.scorer.verdict import deciding
from shadowscore.scorer.wording import counted, percent, share

FORMAT = 1
PASSED = "passed"
"""The metric of the cases' overall verdicts."""


class RunItem(Record):
    id: str
    group: str | None = None
    case: Case | None = None
    """With the model's answer. None once its user's text is erased."""
    error: str | None = None
    """What the model function raised."""
    latency_s: float | None = None
    cost_usd: float | None = None
    judge_latency_s: float | None = None
    judge_cost_usd: float | None = None
    passed: bool | None = None
    flags: tuple[str, ...] = ()
    scores: dict[str, Result] = {}  # noqa: RUF012
    weight: float = Field(default=1, gt=0)
    """How many traces of all traffic it stands for."""
    recorded: "RunItem | None" = None
    """For a case drawn from a trace: what production answered, and its scores."""
    borrowed: bool = False
    """The function reported no tool calls, so the recorded turn's stand in for them."""

    def result(self, name: str) -> Result | None:
        if name != PASSED:
            return self.scores.get(name)
        return None if self.passed is None else Result.ok() if self.passed else Result.failed("")


class Score(Record):
    instrument: str
    role: str
    scale: Scale
    spec: dict[str, Any]
    """With the judge's rubric hash, prompt version and seed."""
    trust: Trust | None = None
    """For a judge."""

    @property
    def applies(self) -> bool:
        """Whether it can say that a row got worse. A class cannot, and a row has no spans."""
        return self.scale.ordered and self.spec.get("on") != "span"


class Metric(Record):
    mean: float | None
    scored: int
    failed: int
    not_applicable: int
    unscored: int
    low: float | None = None
    high: float | None = None
    """For `passed`: the rate if every undecided case failed, and if none did. `mean` is `high`."""
    classes: dict[str, int] | None = None
    """For a classifier, which has no mean: how many cases are in each class, most first."""

    @property
    def text(self) -> str:
        """The share that passed, or the classes' counts."""
        if self.classes:
            return ", ".join(f"{label} {count:,}" for label, count in self.classes.items())
        return share(self.scored - self.failed, self.scored)

    @property
    def bounded_text(self) -> str:
        """The same for verdicts, where an undecided case could have failed but not passed."""
        if not self.unscored:
            return self.text
        passed, whole = self.scored - self.failed, self.scored + self.unscored
        bounds = f"{percent(passed / whole)} to {percent(1 - self.failed / whole)}"
        return f"{bounds} ({passed:,} of {whole:,}; {self.unscored:,} undecided)"


class PairedChange(Record):
    """One score in points of 100, on the cases that have it on both sides."""

    name: str
    verdict: Literal["better", "worse", "undecided"] = "undecided"
    paired: int = 0
    groups: int = 0
    before: float | None = None
    after: float | None = None
    change: float | None = None
    low: float | None = None
    high: float | None = None
    improved: int = 0
    worsened: int = 0
    only_before: int = 0
    only_after: int = 0
    newly_failing: int = 0
    """Those of `only_after` that fail, and to which the score did not apply before."""

    @property
    def cells(self) -> list[str]:
        """Before, after, change, interval, pairs, and how many went up and down."""
        return [
            *("-" if one is None else f"{one:.1f}" for one in (self.before, self.after)),
            "-" if self.change is None else f"{self.change:+.1f}",
            "-" if self.low is None else f"{self.low:+.1f} to {self.high:+.1f}",
            f"{self.paired:,}"
            + (f" in {counted(self.groups, 'group')}" if self.groups < self.paired else ""),
            f"{self.improved:,}, {self.worsened:,}",
        ]


class Run(Record):
    format: Literal[1] = 1
    eval_run_id: str
    name: str
    """The model function, or `recorded` for the set's own answers."""
    eval_set: str
    eval_set_hash: str
    size: int
    release: bool = False
    """Whether quarantined rows were let in."""
    started_at: datetime
    finished_at: datetime | None = None
    shadowscore_version: str
    judge: str | None = None
    seed: int | None = None
    served_models: tuple[str, ...] = ()
    answering_models: tuple[str, ...] = ()
    scores: dict[str, Score]
    metrics: dict[str, Metric] = {}  # noqa: RUF012
    draw: Draw | None = None
    """For cases that were drawn from traces."""
    against_recorded: tuple[PairedChange, ...] = ()
    items: tuple[RunItem, ...] = ()
    experiment: Experiment | None = None

    @property
    def instruments(self) -> set[str]:
        return {score.instrument for score in self.scores.values()}

    @property
    def idle_note(self) -> str | None:
        """Names the scores that no case had, which a table leaves out and a gate lets pass."""
        idle = [
            f"`{name}`"
            for name, one in self.metrics.items()
            if name != PASSED and not (one.scored or one.unscored)
        ]
        return f"Applied to no case: {', '.join(idle)}." if idle else None

    @property
    def comparison_key(self) -> str:
        """Equal for runs that can be compared."""
        return digest(self.eval_set_hash, sorted(self.instruments))


def set_hash(cases: Sequence[Case]) -> str:
    """Of what is asked and expected, in any order. Recorded answers are not the set's."""
    asked = {"id", "question", "history", "reference", "expected", "allowed"}

    def given(case: Case) -> list[str]:
        # Passages that tool calls returned belong to the answer.
        return [] if case.tool_calls else [passage.text for passage in case.evidence]

    rows = (digest(case.model_dump(mode="json", include=asked), given(case)) for case in cases)
    return digest(sorted(rows), length=16)


def differing_scores(run: Run, other: Run) -> list[str]:
    """Those whose instruments differ by more than an upgrade of our reader and checks."""

    def lineages(one: Run) -> set[tuple[str, str, object]]:
        # A judge cannot be run again for free, so its own revision must be the same too.
        return {
            (
                name,
                lineage_of(name, s.spec),
                s.role in ANSWERED_BY_A_MODEL and s.spec.get("revision"),
            )
            for name, s in one.scores.items()
            if s.spec
        }

    return sorted({name for name, _, _ in lineages(run) ^ lineages(other)})


def metrics_of(items: tuple[RunItem, ...]) -> dict[str, Metric]:
    tallies: defaultdict[str, Tally] = defaultdict(Tally)
    classes: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for item in items:
        for name in (PASSED, *item.scores):
            result = item.result(name)
            if result:
                tallies[name].add(Tally.of(result))
                if result.decided and result.value is None:
                    classes[name][str(result.label)] += 1
            elif deciding(item.scores.values()):
                tallies[name].add(Tally(uncertain=1, uncertain_weight=1))
            else:
                tallies[name].add(Tally(not_applicable=1))
    metrics = {
        name: Metric(
            mean=None if name in classes else tally.mean,
            classes=dict(classes[name].most_common()) if name in classes else None,
            scored=tally.count,
            failed=tally.failed,
            not_applicable=tally.not_applicable,
            unscored=tally.undecided + tally.skipped,
        )
        for name, tally in tallies.items()
    }
    if bounds := tallies[PASSED].bounds:
        mean = bounds[1] if tallies[PASSED].count else None
        update = {"mean": mean, "low": bounds[0], "high": bounds[1]}
        metrics[PASSED] = metrics[PASSED].model_copy(update=update)
    return metrics
