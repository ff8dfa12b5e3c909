"""The settings of a job."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from shadowscore.integrations.connector import SourceSettings
from shadowscore.integrations.reader.settings import Fields
from shadowscore.ledger.queue.traces import NewSpan, TraceRecord
from shadowscore.scorer.chances import Chances
from shadowscore.scorer.result import Result
from shadowscore.scorer.sampling import Policy, TraceHead
from shadowscore.scorer.sessions import SessionSettings
from shadowscore.scorer.suite import EvaluatorSuite
from shadowscore.scorer.times import EPOCH

Range = tuple[datetime, datetime]


@dataclass(frozen=True, slots=True)
class Sinks:
    """Where results go besides the ledger."""

    scores: bool = False
    eval_link: Callable[[str], str] | None = None
    """Gives an eval trace's page. Set when eval spans are sent."""
    only_flagged_spans: bool = False


@dataclass(frozen=True)
class Plan:
    """What to do with each trace."""

    source_name: str
    timing: SourceSettings
    suite: EvaluatorSuite
    fields: Fields | None = None
    segments: Sequence[str] = ()
    bucket_width: timedelta = timedelta(hours=1)
    sinks: Sinks = field(default_factory=Sinks)
    slots: int = 64
    decision_slots: int = 64
    rescoring: bool = False
    """Add the missing series to finished traces, and change and publish nothing else."""
    left_alone: frozenset[str] = frozenset()
    """Instruments whose missing results a rescoring does not add."""
    sampling: Policy = field(default_factory=Policy)
    sessions: SessionSettings = field(default_factory=SessionSettings)

    def suite_for(self, record: TraceRecord) -> EvaluatorSuite:
        """The evaluators that take its unit, and within whose rates it lies."""
        suite = self.suite.on(record.unit, record.name if record.unit == "span" else None)
        if not self.sampling.rates:
            return suite if record.probability else self.suite.only(record.unit, [])
        chances, draw = record.chances, self.sampling.draw(record.drawn_id)
        due = [one.id for one in suite.instruments if chances.takes(one.target.rate, draw)]
        return self.suite.only(record.unit, due)

    def steer(self, record: TraceRecord, found: Iterable[Result]) -> None:
        if self.sampling.flagged_rate and record.unit != "span" and not self.rescoring:
            record.chances = self.sampling.steered(record.chances, record.drawn_id, found)

    def place(self, record: TraceRecord, heads: Sequence[TraceHead], listed: Range | None) -> None:
        """Give a disliked trace its time and its chance, unless no listing would have taken it."""
        policy = self.sampling.of_sessions if record.unit == "session" else self.sampling
        at = heads[-1].start if heads and heads[-1].start != EPOCH else record.timestamp
        decided = [one for one in map(policy.decide, heads) if one.fate != "filtered"]
        if decided and listed and listed[0] <= at < listed[1] and not record.is_listed:
            steered = Chances().steered_to(policy.flagged_rate or 0, policy.draw(record.drawn_id))
            if steered.usual:
                usual = max(one.probability for one in decided)
                record.chances, record.timestamp = steered | Chances(usual, policy.reach), at
                record.finished_at = None

    def spans_due(self, record: TraceRecord, spans: Iterable[NewSpan]) -> list[NewSpan]:
        draw = self.sampling.draw(record.drawn_id)
        return [
            span
            for span in spans
            if any(
                span.chances(record.chances).takes(one.target.rate, draw)
                for one in self.suite.on("span", span.name).instruments
            )
        ]
