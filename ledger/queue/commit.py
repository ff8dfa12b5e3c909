"""Storing what evaluation found: results, rollups and outbox rows in one transaction."""

import json
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from sqlalchemy import Connection, bindparam, insert, select, update

from shadowscore.ledger.alerts import failures
from shadowscore.ledger.queue import budget, outbox, raising, sessions, traces
from shadowscore.ledger.queue.sessions import Member
from shadowscore.ledger.queue.traces import TraceRecord, TraceState
from shadowscore.ledger.review import review
from shadowscore.ledger.schema import pipeline as tables
from shadowscore.ledger.scores import corrections, counts, instruments, results, rollups
from shadowscore.ledger.sql import database_now, upsert
from shadowscore.scorer.chances import Chances
from shadowscore.scorer.result import ASK_A_MODEL, Result
from shadowscore.scorer.sampling import Policy
from shadowscore.scorer.tally import Segment, Tally
from shadowscore.scorer.times import floor_time
from shadowscore.scorer.verdict import Verdict

_DAY = timedelta(days=1)
_Segments = Mapping[int, tuple[Segment, ...]]
_USUAL = Policy()


class _Held(NamedTuple):
    """What a trace's row holds when a commit begins."""

    key: int
    lease: str | None
    steps: int
    segments: str | None
    counts: str | None
    probability: float
    reach: float | None
    steered: float | None
    share: float | None

    @property
    def chances(self) -> Chances:
        return Chances(self.probability, self.reach or 0, self.steered or 0, self.share or 1)


_HELD = _Held._fields


@dataclass(frozen=True, slots=True)
class Judgement:
    instrument: str
    judge: str
    input_key: str | None
    """Set when an identical case may reuse the verdict."""
    calls_json: str


@dataclass(slots=True)
class Step:
    """One stage of one trace: its checks, or one judge's verdict."""

    trace: TraceRecord
    number: int
    """Counts the trace's steps, so that repeating a commit of unknown fate adds nothing."""
    results: list[Result]
    verdict: Verdict
    last: bool
    case_json: str | None = None
    reading: str = ""
    judgement: Judgement | None = None
    undeclared: list[Result] = field(default_factory=list)
    outgoing: list[outbox.OutboxMessage] = field(default_factory=list)
    dropped: list[tuple[str, str]] = field(default_factory=list)
    """The name and instrument of each stored result that no longer holds."""
    superseded: list[str] = field(default_factory=list)
    """The names of published scores that its messages replace."""
    only_adds: bool = False
    """Rescoring: the trace's own verdict and work stay as they are."""
    segments: tuple[Segment, ...] | None = None
    """The trace's as of this step, since a classifier's verdict adds one. None: the record's."""
    members: Sequence[Member] = ()
    """The turns of a session that have been read."""
    spans: Sequence[traces.NewSpan] = ()
    """Those of the trace's spans that are to be evaluated by themselves."""
    only_counts: bool = False
    """Store no text and no rows. `results` then has all the trace's, earlier steps' included."""


def commit(
    db: Connection, steps: Sequence[Step], bucket_width: timedelta, policy: Policy = _USUAL
) -> list[bool]:
    """Store the steps of traces that are still ours. Says for each step whether it is stored."""
    rows = tables.traces.c
    query = select(*rows[_HELD]).where(rows.key.in_({step.trace.key for step in steps}))
    held = {row[0]: _Held(*row) for row in db.execute(query.order_by(rows.key).with_for_update())}
    ours = [held[step.trace.key].lease == step.trace.lease for step in steps]
    fresh = [
        step
        for step, is_ours in zip(steps, ours, strict=True)
        if is_ours and step.number > held[step.trace.key].steps
    ]
    if fresh:
        _settle_chances(db, fresh, held, policy)
        _store(db, fresh, held, bucket_width, policy.rate_by_instrument)
    return ours


def _settle_chances(
    db: Connection, steps: Sequence[Step], held: Mapping[int, _Held], policy: Policy
) -> None:
    """A listing or a dislike may have raised them since the claim, and a flag in these steps."""
    stored = {key: row.chances for key, row in held.items()}
    settled = dict(stored)
    for step in steps:
        if step.trace.chances != settled[step.trace.key]:
            settled[step.trace.key] |= step.trace.chances
    for step in steps:
        step.trace.chances = settled[step.trace.key]
    raised = {key: new for key, new in settled.items() if new != stored[key] and held[key].steps}
    before = traces.by_keys(db, raised)
    raising.after_flags(db, [(before[key], new) for key, new in raised.items()], policy)


def _store(
    db: Connection,
    steps: Sequence[Step],
    held: Mapping[int, _Held],
    width: timedelta,
    rates: Mapping[str, float],
) -> None:
    now = database_now(db)
    latest = {step.trace.key: step for step in steps}
    before = {key: traces.segments_from(held[key].segments) for key in latest}
    segments = _admitted(db, list(latest.values()), before)
    _store_cases(db, [step for step in steps if step.case_json is not None], now)
    moved = {key: new for key, new in segments.items() if new != before[key] and held[key].steps}
    counted = {key: counts.unpacked(held[key].counts) for key in latest if held[key].counts}
    _correct(db, steps, moved, counted)
    _store_judgements(db, steps)
    instruments.note_undeclared_scores(db, ((r, s.trace.unit) for s in steps for r in s.undeclared))
    instruments.note_served_models(db, (r for step in steps for r in step.results))
    # A step that only counts is replaced by the next, which repeats its results.
    standing = [step for step in steps if not step.only_counts or latest[step.trace.key] is step]
    _store_results(db, standing, segments, width, rates, counted)
    _note_failures(db, standing, segments, moved)
    _store_members(db, steps)
    outbox.add(db, [outgoing_message for step in steps for outgoing_message in step.outgoing])
    own = update(tables.traces).where(tables.traces.c.key == bindparam("trace_key"))
    advanced = [step for step in latest.values() if not step.only_adds]
    for only_counts, progress in ((True, _counted), (False, _progress)):
        alike = (step for step in advanced if step.only_counts is only_counts)
        if rows := [progress(step, segments[step.trace.key], now) for step in alike]:
            db.execute(own, rows)
    if rows := [{"trace_key": key, "steps": s.number} for key, s in latest.items() if s.only_adds]:
        db.execute(own, rows)
    ended = [step.trace.key for step in advanced if step.last and step.trace.unit == "session"]
    # A turn may have been listed while the ones before it were judged.
    if resumed := sessions.with_unread_turns(db, ended):
        again = own.values(due_at=now, open_since=now, rounds=tables.traces.c.rounds + 1)
        db.execute(again, [{"trace_key": key} for key in resumed])
    review.follow_verdicts(db, [step.trace.key for step in steps if _changes_verdict(step)], now)
    budget.count_judged(db, now, sum(step.last and _was_judged(step) for step in steps))


def _admitted(db: Connection, steps: Sequence[Step], before: _Segments) -> _Segments:
    """Each trace's segments, where values beyond the day's cap are pooled."""
    found = {step.trace.key: before[step.trace.key] for step in steps}
    by_day: defaultdict[datetime, dict[int, tuple[Segment, ...]]] = defaultdict(dict)
    for step in steps:
        wanted = step.trace.segments if step.segments is None else step.segments
        if not step.only_adds and (step.case_json or wanted != found[step.trace.key]):
            by_day[floor_time(step.trace.timestamp, _DAY)][step.trace.key] = wanted
    for day, of_day in sorted(by_day.items()):
        admitted = rollups.admit(db, day, [one for wanted in of_day.values() for one in wanted])
        for key, wanted in of_day.items():
            capped = (one if one in admitted else (one[0], rollups.OTHER) for one in wanted)
            found[key] = tuple(dict.fromkeys(capped))
    return found


def _correct(
    db: Connection, steps: Sequence[Step], moved: _Segments, counted: Collection[int]
) -> None:
    dropped: dict[int, list[tuple[str, str]]] = {}
    for step in steps:
        key = step.trace.key
        if step.superseded:
            corrections.supersede_scores(db, key, step.superseded)
        if step.dropped or key in moved or key in counted:
            dropped.setdefault(key, []).extend(step.dropped)
    changes = {
        key: corrections.Correction(gone, moved.get(key), drops_counts=True)
        for key, gone in dropped.items()
    }
    corrections.correct(db, changes)


def _note_failures(
    db: Connection, steps: Sequence[Step], segments: _Segments, moved: _Segments
) -> None:
    """A class that comes after a failure may bring the trace into a floor's segment."""
    watched = [step for step in steps if not step.only_adds]
    earlier = results.of_traces(db, moved)
    found = (
        (step.trace, result, segments[step.trace.key])
        for step in watched
        for result in (*step.results, *earlier.get(step.trace.key, ()))
    )
    failures.note_results(db, found)


def _store_members(db: Connection, steps: Sequence[Step]) -> None:
    members = [member for step in steps for member in step.members]
    for trace, spans in ((step.trace, step.spans) for step in steps if step.spans):
        keys = traces.add_spans(db, trace, spans)
        members += [Member(key, trace.trace_id, trace.user_id) for key in keys]
    sessions.add_members(db, members)


def _changes_verdict(step: Step) -> bool:
    trace = step.trace
    # The audit routes the usual sample's traces when they first finish, and never sees the others.
    is_routed = trace.finished_at is not None or not trace.probability
    is_final = step.last and is_routed and not (step.only_adds or step.only_counts)
    if trace.finished_at is None:
        return is_final and bool(step.verdict.flags)
    return is_final and step.verdict != Verdict(trace.passed, trace.flags)


def _was_judged(step: Step) -> bool:
    if step.trace.finished_at:
        return step.judgement is not None and step.results[0].role in ASK_A_MODEL
    judged = any(r.role in ASK_A_MODEL and r.status != "skipped" for r in step.results)
    return judged and step.trace.asks_judge


def _store_cases(db: Connection, steps: Sequence[Step], now: datetime) -> None:
    if not steps:
        return
    statement = upsert(db, tables.cases)
    again = {name: statement.excluded[name] for name in ("reading", "body", "overlong")}
    db.execute(
        statement.on_conflict_do_update(index_elements=["trace_key"], set_=again),
        [
            {"trace_key": s.trace.key, "stored_at": now, "reading": s.reading, "body": s.case_json}
            | {"overlong": s.trace.unit == "session" and _has_no_turns(s.case_json)}
            for s in steps
        ],
    )


def _has_no_turns(case_json: str | None) -> bool:
    return not json.loads(case_json or "{}").get("turns")


def _store_judgements(db: Connection, steps: Sequence[Step]) -> None:
    rows = [
        {
            "trace_key": step.trace.key,
            "instrument": step.judgement.instrument,
            "judge": step.judgement.judge,
            "input_key": step.judgement.input_key,
            "calls": step.judgement.calls_json,
        }
        for step in steps
        if step.judgement
    ]
    if rows:
        db.execute(insert(tables.judgements), rows)


def _store_results(
    db: Connection,
    steps: Sequence[Step],
    segments: _Segments,
    bucket_width: timedelta,
    rates: Mapping[str, float],
    counted: Mapping[int, list[counts.Counted]],
) -> None:
    rows = []
    cells: defaultdict[rollups.Cell, Tally] = defaultdict(Tally)
    alike: Counter[tuple[str, datetime, tuple[Segment, ...]]] = Counter()
    for step in steps:
        # Rescoring sees only the usual sample, whatever the evaluator's rate.
        trace = replace(step.trace, reach=None) if step.only_adds else step.trace
        bucket = floor_time(trace.timestamp, bucket_width)
        had = {one.instrument: chance for one, chance in counted.get(trace.key, ())}
        found = [
            (r, max(trace.chance_of(r, rates), had.get(r.instrument, 0))) for r in step.results
        ]
        trace.counts = counts.packed(found) if step.only_counts else None
        if trace.counts:
            alike[trace.counts, bucket, segments[trace.key]] += 1
            continue
        for result, chance in found:
            rollups.count_result(cells, result, chance, bucket, segments[trace.key])
            rows.append(results.to_row(trace, result, chance))
    for (packed, bucket, of_trace), times in alike.items():
        for result, chance in counts.unpacked(packed):
            rollups.count_result(cells, result, chance, bucket, of_trace, times)
    if rows:
        db.execute(insert(tables.results), rows)
    rollups.add(db, cells)


def _counted(step: Step, segments: Sequence[Segment], now: datetime) -> dict[str, Any]:
    trace = step.trace
    return {
        "trace_key": trace.key,
        "steps": step.number,
        "state": TraceState.COUNTED if step.last else TraceState.JUDGING,
        "note": None,
        "due_at": None if step.last else now,
        "lease": None if step.last else trace.lease,
        "suspect": False,
        "failures": 0,
        "redo": None,
        "user_id": trace.user_id,
        "segments": json.dumps(segments),
        "judge_chance": trace.judge_chance,
        "decision_chance": trace.decision_chance,
        "timestamp": trace.timestamp,
        "asks_judge": trace.asks_judge,
        "counts": trace.counts,
    }


def _progress(step: Step, segments: Sequence[Segment], now: datetime) -> dict[str, Any]:
    trace = step.trace
    # A finished trace keeps its verdict until the new one is whole.
    is_between = trace.finished_at and not step.last
    verdict = Verdict(trace.passed, trace.flags) if is_between else step.verdict
    finished_at = trace.finished_at or (now if step.last else None)
    return _counted(step, segments, now) | {
        "state": TraceState.SCORED if finished_at else TraceState.JUDGING,
        "name": trace.name,
        "root_span_id": trace.root_span_id,
        "link": trace.link,
        "passed": verdict.passed,
        "flags": verdict.flags,
        "priority": verdict.priority,
        "eval_id": trace.eval_id,
        "eval_link": trace.eval_link,
        "finished_at": finished_at,
        "published": trace.published,
        "published_at": trace.published_at,
        "session_id": trace.session_id,
        **traces.chance_columns(trace.chances),
    }
