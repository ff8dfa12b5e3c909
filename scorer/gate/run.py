"""An eval run, as its results file and the ledger hold it. Add only optional fields."""

from collections import defaultdict
from datetime import datetime
from typing import Any, Literal

from shadowscore.scorer.calibration.trust import Trust
from shadowscore.scorer.case import Case, Record
from shadowscore.scorer.evaluator import Scale
from shadowscore.scorer.hashing import digest
from shadowscore.scorer.result import Result
from shadowscore.scorer.tally import Tally

FORMAT = 1
PASSED = "passed"
"""The metric of the cases' overall verdicts."""


class Item(Record):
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


class Metric(Record):
    mean: float | None
    scored: int
    failed: int
    not_applicable: int
    unscored: int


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
    items: tuple[Item, ...] = ()

    @property
    def footing(self) -> str:
        """Equal for runs that can be compared."""
        return digest(self.eval_set_hash, sorted({s.instrument for s in self.scores.values()}))


def metrics_of(items: tuple[Item, ...]) -> dict[str, Metric]:
    tallies: defaultdict[str, Tally] = defaultdict(Tally)
    for item in items:
        for name in (PASSED, *item.scores):
            result = item.result(name)
            tallies[name].add(Tally.of(result) if result else Tally(uncertain=1))
    return {
        name: Metric(
            mean=tally.mean,
            scored=tally.count,
            failed=tally.failed,
            not_applicable=tally.not_applicable,
            unscored=tally.undecided + tally.skipped,
        )
        for name, tally in tallies.items()
    }
