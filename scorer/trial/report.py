"""What a trial found. `--json` prints it, and the ledger stores the latest: add only defaults."""

from datetime import datetime
from typing import Literal, Self

from shadowscore.scorer.case import Record

Finding = Literal["better", "worse", "no_clear_difference", "too_few"]


class Estimate(Record):
    """Weighted by each case's chance, with a 95% interval. The counts are not weighted."""

    value: float
    low: float | None
    high: float | None
    of: int
    count: int | None = None


class Paired(Record):
    """Both judges on the same cases. The difference is the candidate's minus the current one's."""

    current: Estimate
    candidate: Estimate
    difference: Estimate


class Errors(Paired):
    finding: Finding


class AgainstLabels(Record):
    on: str
    """The score's own name, or `overall` where nobody labelled the score itself."""
    n: int
    """Labelled cases that both judges decided."""
    not_random: int
    undecided_current: int
    undecided_candidate: int
    misses: Errors | None = None
    """Of the cases that people failed, those that the judge passed."""
    false_flags: Errors | None = None
    """Of the cases that people passed, those that the judge failed."""
    wrong_class: Errors | None = None
    too_few: bool


class OwnErrors(Record):
    """A new score against people's labels, with no judge to compare it with."""

    on: str
    n: int
    """Labelled cases that it decided."""
    not_random: int
    misses: Estimate | None = None
    false_flags: Estimate | None = None


class JudgeUsage(Record):
    instrument: str
    model: str | None
    undecided: int
    paid: int
    """The verdicts behind the next figures. One that was reused is not among them."""
    cost_usd: float | None
    """For one case, and for all the scores of its evaluator."""
    latency_s: float | None
    latency_p95_s: float | None


class Disagreement(Record):
    id: str
    current: str
    candidate: str
    human: str | None = None
    current_reason: str = ""
    candidate_reason: str = ""


class ScoreTrial(Record):
    name: str
    cases: int
    """Stored cases of the range."""
    untried: int
    """Those with no result from the candidate yet."""
    compared: int
    """Those that both judges decided."""
    people: int
    current: JudgeUsage | None
    """None for a score that is new."""
    candidate: JudgeUsage
    agreement: Estimate | None = None
    pass_rate: Paired | None = None
    mean: Paired | None = None
    """For grades and probabilities."""
    own_pass_rate: Estimate | None = None
    """The candidate's, over all that it decided."""
    labels: AgainstLabels | None = None
    random_labels: AgainstLabels | None = None
    """The audit's draws alone, where `labels` has others too."""
    own_labels: OwnErrors | None = None
    """In place of those two, for a score that is new."""
    differing: int
    differences: tuple[Disagreement, ...]
    trust: str | None = None
    """How far the candidate is trusted after the switch."""
    baseline: bool | None = None
    """Whether its series has enough history to alert in its first live window."""


class TrialReport(Record):
    file: str
    at: datetime
    since: datetime
    until: datetime
    scores: tuple[ScoreTrial, ...]
    unfinished: tuple[str, ...] = ()

    def without_reasons(self, most: int = 50) -> Self:
        """Reasons quote users' text, which a stored report would keep past its retention."""
        blank = {"current_reason": "", "candidate_reason": ""}

        def brief(score: ScoreTrial) -> ScoreTrial:
            kept = tuple(one.model_copy(update=blank) for one in score.differences[:most])
            return score.model_copy(update={"differences": kept})

        return self.model_copy(update={"scores": tuple(map(brief, self.scores)), "unfinished": ()})
