"""Turning what evaluators found into steps to commit, with what is to be published."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from shadowscore.ledger.offline.trials import TrialVerdict
from shadowscore.ledger.queue import outbox, published
from shadowscore.ledger.queue.commit import Judgement, Step
from shadowscore.ledger.queue.sessions import Member
from shadowscore.ledger.queue.traces import NewSpan, TraceRecord
from shadowscore.ledger.scores.results import calls_json
from shadowscore.scorer.case import Case
from shadowscore.scorer.evaluator import Judge
from shadowscore.scorer.hashing import digest
from shadowscore.scorer.judge_model import JudgeCall
from shadowscore.scorer.publications import ScoreSheet
from shadowscore.scorer.result import Result
from shadowscore.scorer.segments import CLASS_PREFIX, class_segments
from shadowscore.scorer.suite import EvaluatorSuite, Findings, Instrument
from shadowscore.scorer.times import Clock
from shadowscore.scorer.verdict import Verdict, summary_results, verdict_of
from shadowscore.workers.scoring.eval_traces import eval_message
from shadowscore.workers.scoring.plan import Plan, Range


@dataclass(slots=True)
class ClaimedTrace:
    """A claimed trace and all that is known of it so far."""

    record: TraceRecord
    suite: EvaluatorSuite
    """The evaluators that take it."""
    started_at: datetime
    case: Case | None = None
    stored: list[Result] = field(default_factory=list)
    """Under every instrument, earlier ones included."""
    calls: dict[str, list[JudgeCall]] = field(default_factory=dict)
    """By instrument."""
    fresh_case: bool = False
    outdated_case: Case | None = None
    """The stored case, when it was read or redacted in another way than the suite's."""
    dropped: list[tuple[str, str]] = field(default_factory=list)
    """Stored results that the next step removes."""
    unread_turns: list[str] = field(default_factory=list)
    """A session's turns that have been listed, and that its stored case lacks."""
    members: list[Member] = field(default_factory=list)
    spans: list[NewSpan] = field(default_factory=list)
    """These two go into the next step. A span stays until an evaluator's rate takes it."""
    has_rows: bool = False
    """Whether its results are stored whole, and not only counted."""
    is_for_review: bool = False
    listed: Range | None = None
    """The time that has been listed, for a trace that is yet to be placed in it."""
    from_trial: list[TrialVerdict] = field(default_factory=list)
    is_partial: bool = False
    """Whether `suite` lacks evaluators that have a say in its verdict."""

    @property
    def is_unwanted(self) -> bool:
        record = self.record
        is_for_evaluators = record.is_listed and not self.is_for_review
        return record.unit != "trace" and is_for_evaluators and not self.suite.instruments

    def drop(self, is_outdated: Callable[[Result], object]) -> None:
        """An evaluator's results go together."""
        gone = {result.instrument for result in self.stored if is_outdated(result)}
        self.dropped += [
            (one.name, one.instrument) for one in self.stored if one.instrument in gone
        ]
        self.stored = [result for result in self.stored if result.instrument not in gone]
        self.calls = {key: made for key, made in self.calls.items() if key not in gone}

    def has(self, instrument: str) -> bool:
        return any(result.instrument == instrument for result in self.stored)


class Recorder:
    def __init__(self, plan: Plan, clock: Clock) -> None:
        self._plan, self._clock = plan, clock
        self._sinks, self._rescoring = plan.sinks, plan.rescoring

    def steer(self, trace: ClaimedTrace, found: Sequence[Result]) -> bool:
        """Says whether these results have made more evaluators due."""
        if self._rescoring or not self._plan.sampling.flagged_rate:
            return False
        self._plan.steer(trace.record, found)
        before, trace.suite = trace.suite, self._plan.suite_for(trace.record)
        return trace.suite is not before

    def judged(
        self, trace: ClaimedTrace, judge: Instrument[Judge], found: Findings, input_key: str | None
    ) -> Step:
        calls = trace.calls[judge.id] = found.calls.get(judge.name, [])
        step = self.step(trace, found.results)
        if calls and not step.only_counts:
            # Prompts are kept only until the eval span that shows them has been written.
            with_messages = bool(self._sinks.eval_link) and not step.last
            stored_calls = calls_json(calls, with_messages=with_messages)
            step.judgement = Judgement(judge.id, judge.name, input_key, stored_calls)
        return step

    def decided(self, trace: ClaimedTrace, found: Mapping[str, Findings]) -> Step:
        """By instrument. Their one call is kept only until the eval span has been written."""
        made = [(key, *named) for key, one in found.items() for named in one.calls.items()]
        trace.calls |= {key: calls for key, _, calls in made}
        step = self.step(trace, [result for one in found.values() for result in one.results])
        if made and self._sinks.eval_link and not (step.only_counts or step.last):
            key, name, calls = made[0]
            step.judgement = Judgement(key, name, None, calls_json(calls, with_messages=True))
        return step

    def step(self, trace: ClaimedTrace, new: Sequence[Result]) -> Step:
        step = self._next_step(trace, new)
        # Another thread commits it, while the trace's next step may already change the record.
        step.trace = replace(trace.record)
        return step

    def _next_step(self, trace: ClaimedTrace, new: Sequence[Result]) -> Step:
        assert trace.case is not None
        record = trace.record
        trace.stored += new
        self.steer(trace, new)
        current = [result for result in trace.stored if result.instrument in trace.suite.ids]
        verdict = verdict_of(current)
        record.steps += 1
        record.redo = None
        last = trace.suite.ids <= {result.instrument for result in current}
        step = Step(record, record.steps, list(new), verdict, last, only_adds=self._rescoring)
        scales = trace.suite.scales
        step.undeclared = [result for result in new if result.name not in scales]
        if not self._rescoring:
            self._add_parts(trace, step, current)
        if not trace.has_rows:
            step.results, trace.dropped = list(trace.stored), []
            trace.has_rows = bool(record.probability or verdict.flags or trace.is_for_review)
            if not trace.has_rows:
                step.only_counts = True
                return step
        is_resumed = trace.fresh_case and record.unit == "session"
        if trace.fresh_case:
            trace.fresh_case = False
            step.case_json = trace.case.model_dump_json(exclude_defaults=True)
            step.reading = trace.suite.reading
        if last and record.probability and not trace.is_partial:
            step.results += self._summaries(trace, current, verdict)
        step.dropped, trace.dropped = trace.dropped, []
        if not self._rescoring:
            lacking = published.lacking(record, current) if self._sinks.scores else []
            is_news = is_resumed or bool(lacking)
            is_news |= any(r.provenance and r.provenance.calls for r in new)
            step.outgoing = self._eval_messages(trace, current, verdict, is_news=is_news, last=last)
            step.superseded = [one.name for one in lacking if one.name in (record.published or {})]
            step.outgoing += self._score_messages(trace, lacking, step.number)
        return step

    def _add_parts(self, trace: ClaimedTrace, step: Step, current: Sequence[Result]) -> None:
        """Its segments, and the turns and spans that were found in it."""
        own = (one for one in trace.record.segments if not one[0].startswith(CLASS_PREFIX))
        step.segments = (*own, *class_segments(current, self._plan.segments))
        step.members, trace.members = trace.members, []
        if trace.spans:
            step.spans = self._plan.spans_due(trace.record, trace.spans)
            trace.spans = [span for span in trace.spans if span not in step.spans]

    def _summaries(
        self, trace: ClaimedTrace, current: Sequence[Result], verdict: Verdict
    ) -> list[Result]:
        """Those that are new or have changed. Rescoring leaves the watched ones alone."""
        record, policy = trace.record, self._plan.sampling
        rate = policy.verdict_rates.get(trace.suite.id)
        is_whole = record.chances.takes(rate, policy.draw(record.drawn_id))
        summaries = summary_results(
            verdict, current, trace.suite.id, record.unit, is_whole=is_whole
        )
        if not self._rescoring:
            wanted = {(one.name, one.instrument): one for one in summaries}
            trace.drop(lambda one: wanted.get((one.name, one.instrument), one) != one)
        stored = {(result.name, result.instrument) for result in trace.stored}
        return [one for one in summaries if (one.name, one.instrument) not in stored]

    def _eval_messages(
        self,
        trace: ClaimedTrace,
        current: Sequence[Result],
        verdict: Verdict,
        *,
        is_news: bool,
        last: bool,
    ) -> list[outbox.OutboxMessage]:
        record, link_to = trace.record, self._sinks.eval_link
        if (
            link_to is None
            or not trace.suite.instruments
            or (self._sinks.only_flagged_spans and not verdict.flags)
        ):
            return []
        again = [record.rounds] if record.rounds else []
        own = digest(record.source, record.trace_id, trace.suite.id, *again)
        if record.eval_id is None or (record.finished_at and is_news):
            record.eval_id = own
        record.eval_link = link_to(record.eval_id)
        if not last or (record.finished_at and record.eval_id != own):
            return []
        assert trace.case is not None
        calls = {one.name: trace.calls.get(one.id, []) for one in trace.suite.instruments}
        message = eval_message(
            record.eval_id,
            trace.case,
            current,
            calls,
            started_at=trace.started_at,
            finished_at=self._clock(),
            trace_key=record.key,
            source_link=record.link,
        )
        return [message]

    def _score_messages(
        self, trace: ClaimedTrace, scored: Sequence[Result], number: int
    ) -> list[outbox.OutboxMessage]:
        record = trace.record
        there = record.published = dict(record.published or {})
        if not scored:
            return []
        assert trace.case is not None
        scales = trace.suite.scales
        replaces = {r.name: there[r.name].partition(" ")[0] for r in scored if r.name in there}
        sheet = ScoreSheet(
            **record.address,
            root_span_id=record.root_span_id,
            timestamp=record.published_at or record.timestamp,
            environment=trace.case.environment,
            results=tuple(scored),
            scales={one.name: scales[one.name] for one in scored if one.name in scales},
            eval_link=record.eval_link,
            replaces=replaces,
        )
        there |= {one.name: f"{sheet.published_as(one)} {published.says(one)}" for one in scored}
        payload = sheet.model_dump_json(exclude_defaults=True)
        return [outbox.OutboxMessage(outbox.SCORES, f"{record.key}.{number}", payload, record.key)]
