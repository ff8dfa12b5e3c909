"""A calibration. The ledger stores these, so add only optional fields."""

from datetime import datetime
from typing import Literal, Self

from shadowscore.scorer.case import Record
from shadowscore.scorer.statistics.intervals import Rate

NEVER_TRUSTED = "a decision model never decides a case"


class FailureRate(Record):
    judge: float | None
    """The share that the judge failed, of the rows on which it gave a verdict."""
    estimate: float | None = None
    low: float | None = None
    high: float | None = None


class Look(Record):
    """An item that a person should look at."""

    id: str
    reasons: tuple[Literal["disagreement", "order_flip", "uncertain"], ...]
    human: str | None
    judge: str | None
    judge_reason: str = ""


class OverlapBaseline(Record):
    """Word overlap on the rows that have evidence, beside the judge on the same rows."""

    n: int
    auroc: float | None
    judge_auroc: float | None


class AtThreshold(Record):
    threshold: float
    false_flags: Rate
    """The good answers that score below it."""
    caught: Rate
    """The bad answers that do."""


class Ranking(Record):
    good: int
    bad: int
    auroc: float | None
    allowed_false_flags: float
    suggested: AtThreshold | None
    """The highest threshold that flags no more than that share of the good answers."""
    configured: AtThreshold | None


class LabelOrigins(Record):
    """How the labelled items came by their labels. An item may be both blind and random."""

    source: Literal["file", "ledger"]
    of: int
    blind: int | None = None
    random: int | None = None
    neither: int | None = None
    simulated: int | None = None
    """A file does not tell these four, and its labels are taken as they are."""


class Part(Record):
    """The main figures on some of the items."""

    n: int
    agreement: float | None
    kappa: float | None
    pearson: float | None
    kappa_interval: tuple[float, float] | None
    pearson_interval: tuple[float, float] | None
    bad_accepted: Rate
    good_rejected: Rate


class HeldBack(Record):
    share: float
    held: Part
    shown: Part


class FigureChange(Record):
    n: int
    before: float
    after: float
    change: float
    low: float | None
    high: float | None

    @classmethod
    def of(cls, n: int, before: float, after: float, interval: tuple[float, float] | None) -> Self:
        low, high = interval or (None, None)
        return cls(n=n, before=before, after=after, change=after - before, low=low, high=high)


class Change(Record):
    """On the labelled items that have a verdict in both runs."""

    n: int
    mended: int
    broken: int
    right: FigureChange | None
    """The share on the same side of pass and fail as people, or in the same class."""
    bad_accepted: FigureChange | None
    good_rejected: FigureChange | None
    kappa: FigureChange | None
    pearson: FigureChange | None


class SinceLast(Record):
    at: datetime
    instrument: str | None
    lost: int
    """Items that had a verdict then, and have none now."""
    gained: int
    overall: Change
    held_back: Change | None


class CalibrationReport(Record):
    version: Literal[1] = 1
    name: str | None
    slice: dict[str, str]
    """Empty for all rows."""
    instrument: str | None = None
    graded: bool
    classifies: bool = False
    """Then no label is bad, and the figures that rest on that are empty."""
    rows: int
    n: int
    unscored: int
    agreement: float | None
    kappa: float | None
    pearson: float | None
    spearman: float | None
    kendall: float | None
    kappa_interval: tuple[float, float] | None
    pearson_interval: tuple[float, float] | None
    rater_alpha: float | None
    rater_alpha_interval_scale: float | None
    """Grades taken as distances, where `rater_alpha` takes them as ranks."""
    confusion: dict[str, dict[str, int]]
    """By the people's label, then the judge's."""
    bad_accepted: Rate
    good_rejected: Rate
    flipped: Rate
    failure_rate: FailureRate
    overlap: OverlapBaseline | None
    ranking: Ranking | None = None
    """For a decision, and for any score with --false-flags."""
    trusted: bool
    shortfalls: tuple[str, ...]
    """Why it is not trusted."""
    labels: LabelOrigins | None = None
    """None for a slice, and where an earlier release stored the report."""
    weak_slices: tuple[str, ...] = ()
    """Where it does not agree well enough with people."""
    review: tuple[Look, ...]
    """The worst first."""
    split: tuple[str, ...]
    """Ids on which raters differ. Those without a majority are in no other figure."""
    held_back: HeldBack | None = None
    since_last: SinceLast | None = None

    def without_corrected_rate(self) -> Self:
        """For labels that are no random draw from the rows."""
        return self.model_copy(update={"failure_rate": FailureRate(judge=self.failure_rate.judge)})
