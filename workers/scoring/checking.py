"""A claimed trace's first stage: read it, drop what no longer holds, and run the checks."""

from collections import defaultdict
from collections.abc import Callable, Container, Mapping, Sequence
from typing import TypeVar, TypeVarTuple

from shadowscore.integrations.reader.cases import head_of
from shadowscore.ledger.offline.trials import case_hash
from shadowscore.ledger.queue.commit import Step
from shadowscore.ledger.queue.sessions import Member
from shadowscore.ledger.queue.traces import Redo, TraceRecord
from shadowscore.scorer.case import Case
from shadowscore.scorer.evaluator import Judge
from shadowscore.scorer.hashing import uniform
from shadowscore.scorer.result import Result, Status
from shadowscore.scorer.segments import segments_of
from shadowscore.scorer.suite import EvaluatorSuite, Instrument, input_key, reused
from shadowscore.workers.scoring.fetching import Fetched
from shadowscore.workers.scoring.plan import Plan
from shadowscore.workers.scoring.recording import ClaimedTrace, Recorder
from shadowscore.workers.scoring.reuse import is_reusable
from shadowscore.workers.scoring.units import read_unit

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")
_Checked = tuple[Case, list[Result]]
_Wanted = tuple[Case, set[str]]

_ONLY_REDACTED = Result(
    status=Status.MISSING_INPUT,
    reason="the source no longer has the trace, and the ledger has only its redacted text",
)


class Checking:
    def __init__(
        self, plan: Plan, recorder: Recorder, link: Callable[[TraceRecord], str | None]
    ) -> None:
        self._plan, self._recorder, self._link = plan, recorder, link

    def has_checks_left(self, trace: ClaimedTrace) -> bool:
        return trace.case is None or not all(trace.has(check.id) for check in trace.suite.checks)

    def needs_source(self, trace: ClaimedTrace) -> bool:
        """Checks must see the text as it was, or a leak that was redacted would pass."""
        if trace.case is None or (trace.record.redo and not self._plan.rescoring):
            return True
        return self.has_checks_left(trace) and trace.suite.redaction.has_hidden(trace.case)

    def steps(
        self, ready: Sequence[tuple[ClaimedTrace, Fetched | None]], chance: float
    ) -> list[Step | Exception | None]:
        """None where there is nothing new to commit before the judges. A fault is one trace's."""
        cases = [_or_fault(self._to_check, *pair) for pair in ready]
        readable = {at: case for at, case in enumerate(cases) if isinstance(case, Case)}
        checked = self._check_in_stages([trace for trace, _ in ready], readable)
        faults = {at: case for at, case in enumerate(cases) if isinstance(case, Exception)}
        outcomes = (faults.get(at) or checked.get(at) for at in range(len(ready)))
        return [
            one if isinstance(one, Exception) else _or_fault(self._step, *pair, one, chance)
            for pair, one in zip(ready, outcomes, strict=True)
        ]

    def _check_in_stages(
        self, traces: Sequence[ClaimedTrace], cases: Mapping[int, Case]
    ) -> dict[int, _Checked | Exception]:
        """A check's flag may make more checks due, which see the same unredacted case."""
        checked: dict[int, _Checked | Exception] = {}
        found: dict[int, list[Result]] = {at: [] for at in cases}
        due = list(cases)
        while due:
            wanted: defaultdict[EvaluatorSuite, dict[int, _Wanted]] = defaultdict(dict)
            for at in due:
                done = {result.instrument for result in (*traces[at].stored, *found[at])}
                wanted[traces[at].suite][at] = (cases[at], done)
            due = []
            for at, one in (pair for both in wanted.items() for pair in _check(*both).items()):
                checked[at] = one
                if not isinstance(one, Exception):
                    found[at] += one[1]
                    checked[at] = (one[0], found[at])
                    due += [at] if self._recorder.steer(traces[at], one[1]) else []
        return checked

    def _to_check(self, trace: ClaimedTrace, fetched: Fetched | None) -> Case | None:
        """The case as the checks must see it. Drops the results that no longer hold."""
        if trace.record.redo is Redo.RETRY and not self._plan.rescoring:
            trace.drop(lambda one: one.instrument in trace.suite.ids and one.can_be_retried)
        before = trace.case
        trace.members = [Member(trace.record.key, turn) for turn in trace.unread_turns]
        if fetched is None:
            is_usable = before and not trace.suite.redaction.has_hidden(before)
            return before if is_usable and self.has_checks_left(trace) else None
        if trace.record.redo is Redo.PLACE:
            self._plan.place(trace.record, list(map(head_of, fetched.traces)), trace.listed)
            trace.suite = self._plan.suite_for(trace.record)
        read = read_unit(trace, fetched, self._plan)
        # Other settings may redact less, and their text must not take the stored one's place.
        if not self._plan.rescoring:
            trace.fresh_case = before is None or _differs(before, trace.suite.redaction.case(read))
        if trace.fresh_case and before is not None:
            self._drop_outdated(trace, before, trace.suite.redaction.case(read))
        if trace.fresh_case and trace.record.unit == "session":
            _move_on(trace, fetched)
        return read

    def _step(
        self, trace: ClaimedTrace, fetched: Fetched | None, checked: _Checked | None, chance: float
    ) -> Step | None:
        if checked:
            case, found = checked
        else:
            left = (check for check in trace.suite.checks if not trace.has(check.id))
            found = [result for check in left for result in check.stamp(_ONLY_REDACTED)]
        if checked and fetched is not None:
            trace.case = case
            found += self._inherited(trace, case)
            if trace.fresh_case:
                self._describe(trace, case, fetched)
        left_out = self._left_out(trace)
        found += [result for results in left_out.values() for result in results]
        found += self._sample_for_budget(trace, chance, left_out)
        found += _from_trial(trace, {one.instrument for one in found})
        is_redone = trace.record.redo and not self._plan.rescoring
        judges_left = not all(map(trace.has, trace.suite.ids - {one.instrument for one in found}))
        if judges_left and not (found or trace.fresh_case or is_redone):
            return None
        return self._recorder.step(trace, found)

    def _left_out(self, trace: ClaimedTrace) -> dict[str, list[Result]]:
        """By judge. Such a result is free, so it waits for no judge and is never thinned."""
        assert trace.case is not None
        found = {judge.id: (judge, judge.left_out(trace.case)) for judge in trace.suite.judges}
        if self._plan.suite.judges:
            trace.record.asks_judge = any(result is None for _, result in found.values())
        return {
            key: judge.stamp(result)
            for key, (judge, result) in found.items()
            if result and not trace.has(key)
        }

    def _inherited(self, trace: ClaimedTrace, case: Case) -> list[Result]:
        """The first release's verdicts on a case that reads the same.

        Their input keys differ where there are instructions. Tool calls were not shown at all.
        """
        found: list[Result] = []
        before = trace.outdated_case
        for judge in trace.suite.judges if before and not case.tool_calls else ():
            earlier = [result for result in trace.stored if result.instrument == judge.method]
            is_usable = earlier and all(one.status is Status.SCORED for one in earlier)
            if before and is_usable and not trace.has(judge.id) and _asks_same(judge, before, case):
                found += reused(judge, trace.record.trace_id, earlier).results
        return found

    def _drop_outdated(self, trace: ClaimedTrace, before: Case, now: Case) -> None:
        """A span came late. A verdict stands if its judge would be asked the same."""
        standing = {one.id for one in trace.suite.judges if _asks_same(one, before, now)}
        trace.drop(lambda result: result.instrument in trace.suite.ids - standing)

    def _describe(self, trace: ClaimedTrace, case: Case, fetched: Fetched) -> None:
        record = trace.record
        record.name, record.user_id = case.name, case.user_id
        record.link = self._link(record) or record.link
        record.session_id = record.session_id or case.session_id
        if record.unit == "trace":
            spans = fetched.traces[0].spans
            record.root_span_id = next((span.id for span in spans if span.is_root), None)
        record.segments = segments_of(case, self._plan.segments)

    def _sample_for_budget(
        self, trace: ClaimedTrace, chance: float, settled: Container[str]
    ) -> list[Result]:
        """Skip the judges at random when the budget binds. A backfill waits for budget instead.

        A trace keeps its first draw, since the judged traces' weights stand for the skipped ones.
        """
        record = trace.record
        # Steering may yet bring the judges to a trace outside the usual sample.
        may_be_judged = record.asks_judge or self._plan.sampling.flagged_rate
        if not record.steps and record.live and may_be_judged and chance < 1:
            record.judge_chance = chance
        if record.judge_chance is None or uniform("budget", record.trace_id) < record.judge_chance:
            return []
        share = f"{record.judge_chance:.1%}"
        reason = f"over budget: the daily budget lets {share} of sampled traces be judged"
        skipped = Result(status=Status.SKIPPED, reason=reason)
        left = (judge for judge in trace.suite.judges if not trace.has(judge.id))
        return [one for judge in left if judge.id not in settled for one in judge.stamp(skipped)]


def _from_trial(trace: ClaimedTrace, settled: Container[str]) -> list[Result]:
    """The verdicts that a trial has paid for, if the case is still the same."""
    assert trace.case is not None
    return [
        result
        for one in trace.from_trial
        if one.instrument in trace.suite.ids and one.instrument not in settled
        if trace.record.redo is not Redo.RETRY or is_reusable(one.results)
        if not trace.has(one.instrument) and one.case_hash == case_hash(trace.case)
        for result in one.results
    ]


def _move_on(trace: ClaimedTrace, fetched: Fetched) -> None:
    """A session counts at the time of its last turn, so that a watched window gets its news."""
    record = trace.record
    if fetched.last_turn_at is None or fetched.last_turn_at == record.timestamp:
        return
    summaries = ("", trace.suite.id)
    trace.drop(lambda result: result.instrument in (*trace.suite.ids, *summaries))
    # Langfuse keeps two scores of one id if their days differ.
    record.published_at = record.published_at or (record.timestamp if record.steps else None)
    record.timestamp = fetched.last_turn_at
    # Even an unchanged value has a new reason.
    record.published = {
        name: one.partition(" ")[0] for name, one in (record.published or {}).items()
    }


def _check(suite: EvaluatorSuite, wanted: dict[int, _Wanted]) -> dict[int, _Checked | Exception]:
    together = _or_fault(suite.check_all, list(wanted.values()))
    if isinstance(together, Exception):
        return {at: _or_fault(suite.check, *pair) for at, pair in wanted.items()}
    return dict(zip(wanted, together, strict=True))


def _or_fault(function: Callable[[*Arguments], T], *arguments: *Arguments) -> T | Exception:
    try:
        return function(*arguments)
    except Exception as error:
        return error


def _asks_same(judge: Instrument[Judge], one: Case, other: Case) -> bool:
    key = input_key(judge, one)
    return key is not None and key == input_key(judge, other)


def _differs(stored: Case, read: Case) -> bool:
    return stored != read and stored != Case.model_validate_json(read.model_dump_json())
