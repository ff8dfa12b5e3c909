"""Taking a job's traces, with all that the ledger knows of them."""

from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import Connection

from shadowscore.ledger.offline import trials
from shadowscore.ledger.queue import published, sessions, slices, traces, work
from shadowscore.ledger.queue.traces import Redo
from shadowscore.ledger.review import review
from shadowscore.ledger.scores import counts, results
from shadowscore.scorer.result import Result
from shadowscore.workers.scoring.plan import Plan
from shadowscore.workers.scoring.recording import ClaimedTrace


def claim(
    db: Connection, plan: Plan, trace_ids: Sequence[str], lease: str, owner: str, now: datetime
) -> list[ClaimedTrace]:
    take = work.borrow if plan.rescoring else work.claim
    records = take(db, plan.source_name, trace_ids, lease, owner)
    begun = {record.key for record in records if record.steps and not record.counts}
    cases = traces.stored_cases(db, begun, reading=plan.suite.reading)
    stored = results.of_traces(db, begun, trace_level=True)
    calls = results.judge_calls(db, begun) if begun else {}
    published.fill_in(db, records, stored)
    outdated = traces.stored_cases(db, begun - cases.keys())
    turns = sessions.members(db, [one.key for one in records if one.unit == "session"])
    for_review = review.among(db, [one.key for one in records if not one.probability])
    listed = slices.listed_range(db) if any(one.redo is Redo.PLACE for one in records) else None
    tried = trials.verdicts_of(db, begun)
    claimed = []
    for one in records:
        # Rescoring can always wait, and leaves live traffic its budget.
        one.live = one.live and not plan.rescoring
        unread = [turn for turn, is_read in turns.get(one.key, {}).items() if not is_read]
        if one.steps and unread:
            one.redo = one.redo or Redo.READ
        trace = ClaimedTrace(one, plan.suite_for(one), now, cases.get(one.key), listed=listed)
        trace.stored, trace.calls = stored.get(one.key, []), calls.get(one.key, {})
        trace.outdated_case, trace.unread_turns = outdated.get(one.key), unread
        trace.has_rows, trace.is_for_review = one.key in begun, one.key in for_review
        if one.counts:
            trace.stored = _worth_keeping(trace)
        trace.from_trial = tried[one.key]
        if lacking := {own for own in plan.left_alone & trace.suite.ids if not trace.has(own)}:
            trace.suite = trace.suite.only(one.unit, sorted(trace.suite.ids - lacking))
            trace.is_partial = True
        claimed.append(trace)
    return claimed


def _worth_keeping(trace: ClaimedTrace) -> list[Result]:
    """Checks are free, and running them again gives their reasons. A resumed session is new."""
    again = trace.suite.instruments if trace.unread_turns else trace.suite.checks
    ids = {one.id for one in again}
    return [one for one, _ in counts.unpacked(trace.record.counts) if one.instrument not in ids]
