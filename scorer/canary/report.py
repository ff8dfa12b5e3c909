"""What a comparison of two versions is asked, and what it answers."""

from datetime import datetime
from typing import Any, Literal, NamedTuple

from shadowscore.scorer.calibration.trust import Trust
from shadowscore.scorer.case import Record
from shadowscore.scorer.evaluator import Scale
from shadowscore.scorer.tally import Segment

CanaryVerdict = Literal["better", "worse", "no_worse", "undecided"]
DEFAULT_MARGIN = 0.03


class Arms(Record):
    """The two values of one segment key that are compared."""

    by: str
    old: str
    new: str
    mix: tuple[str, ...] = ()
    """The keys within whose values the arms are compared, so that their mix does not count."""
    margin: float = DEFAULT_MARGIN
    scores: tuple[str, ...] = ()
    """Empty for all."""

    def segment(self, is_new: bool) -> Segment:
        return self.by, self.new if is_new else self.old


class ArmResult(NamedTuple):
    at: datetime
    is_new: bool
    value: float | None
    """None where there should have been a verdict, and is none."""
    weight: float = 1
    user_id: str | None = None
    session_id: str | None = None
    stratum: tuple[Segment, ...] = ()


class Example(Record):
    trace_id: str
    value: float
    reason: str
    link: str | None = None


class Usage(Record):
    """One arm's cost and latency, each with the traces that have one."""

    mean_cost_usd: float | None = None
    n_cost: int = 0
    median_latency_s: float | None = None
    p95_latency_s: float | None = None
    n_latency: int = 0


class Look(NamedTuple):
    """What a watcher saw at one time."""

    at: datetime
    difference: float
    low: float
    high: float
    verdict: CanaryVerdict


class Period(Record):
    start: datetime
    end: datetime
    is_shared: bool
    """Whether both arms ran in it. Otherwise one came after the other."""


class Unmatched(Record):
    """Traffic of the new arm with which the old one has nothing to compare."""

    stratum: tuple[Segment, ...]
    count: int
    mean: float


class ScoreComparison(Record):
    name: str
    instrument: str = ""
    scale: Scale = Scale()
    verdict: CanaryVerdict = "undecided"
    difference: float | None = None
    """New minus old, where higher is better."""
    low: float | None = None
    high: float | None = None
    n_old: int = 0
    n_new: int = 0
    decided_at: datetime | None = None
    mean_old: float | None = None
    mean_new: float | None = None
    """Both at the same mix of traffic."""
    users_old: int = 0
    users_new: int = 0
    """The users, sessions or single traces that count as independent."""
    unscored_old: int = 0
    unscored_new: int = 0
    left_out: int = 0
    """Results from a time or a segment that had only one arm."""
    unmatched: tuple[Unmatched, ...] = ()
    heaviest_user: float = 0
    """The largest share that one user has of an arm."""
    more_needed: int | None = None
    """In the new arm, with the old one growing in step, if the difference stays as it is."""
    trust: Trust | None = None
    worst: tuple[Example, ...] = ()
    looks: tuple[Look, ...] = ()


class CanaryReport(Record):
    arms: Arms
    period: Period
    scores: tuple[ScoreComparison, ...]
    usage: tuple[Usage, Usage] = (Usage(), Usage())
    """Old, then new."""

    @property
    def is_worse(self) -> bool:
        return any(one.verdict == "worse" for one in self.scores)

    @property
    def is_decided(self) -> bool:
        return self.is_worse or all(one.verdict != "undecided" for one in self.scores)

    def to_json(self) -> list[dict[str, Any]]:
        """A row for each score."""
        shared = {
            "margin": self.arms.margin,
            "before_after": not self.period.is_shared,
            "since": self.period.start,
            "until": self.period.end,
            "usage_old": self.usage[0].model_dump(),
            "usage_new": self.usage[1].model_dump(),
        }
        return [
            one.model_dump(mode="json", exclude={"looks", "scale", "trust"})
            | {"trust": one.trust and one.trust.standing}
            | shared
            for one in self.scores
        ]
