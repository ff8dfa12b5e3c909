"""What became of one trace, and the reason. The command and the dashboard give the same answer."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta

from sqlalchemy import Connection

from shadowscore.ledger import outbox, results, slices, traces
from shadowscore.ledger.traces import Hold, State, TraceRecord
from shadowscore.scorer.result import Result, Status
from shadowscore.scorer.sampling import Sampling, TraceHead
from shadowscore.scorer.times import iso
from shadowscore.scorer.verdict import Verdict

_DESTINATIONS = {
    outbox.SCORES: "Its scores",
    outbox.EVAL_SPANS: "Its eval trace",
    outbox.REVIEW_QUEUE: "Its review item",
}
_LEAST_DONE_FIRST = ("withdrawn", "failed", "pending", "sent", "confirmed")
_WAITING_FOR = {
    Hold.ROOT: "to be complete",
    Hold.SOURCE: "for the source",
    Hold.JUDGE: "for the judge",
    Hold.BUDGET: "for the judge's budget",
}


@dataclass(frozen=True, slots=True)
class Explanation:
    fate: str
    """not_sampled, filtered, not_seen, waiting, over_budget, incomplete, failed, scored or
    published."""
    reason: str
    notes: list[str] = field(default_factory=list)
    record: TraceRecord | None = None
    results: list[Result] = field(default_factory=list)


def explain(
    db: Connection, trace_id: str, head: TraceHead | None = None, source: str = ""
) -> Explanation:
    """Unsampled traces are not stored. For those, `head` from the source gives the exact reason."""
    record = traces.find(db, trace_id)
    if record is None:
        return _unstored(db, head, source) if head else _by_id_alone(db, trace_id)
    found = results.of_traces(db, [record.key])[record.key]
    deliveries = outbox.deliveries(db, record.key)
    fate, reason = _fate(record, found)
    if fate == "scored" and deliveries and all(one.state == "confirmed" for one in deliveries):
        fate, reason = "published", f"Scored and published: {_verdict(record)}."
    return Explanation(fate, reason, _delivery_notes(db, record, deliveries), record, found)


def _verdict(record: TraceRecord) -> str:
    flags = f", flagged for {', '.join(record.flags)}" if record.flags else ""
    return f"the verdict is {Verdict(record.passed, record.flags).word}{flags}"


def _fate(record: TraceRecord, found: list[Result]) -> tuple[str, str]:
    note = (record.note or "").rstrip(".")
    if record.state is State.EXCLUDED:
        return "filtered", f"Filtered: {note}."
    if record.state is State.INCOMPLETE:
        return "incomplete", f"Incomplete, and so not scored: {note}."
    if record.state is State.FAILED:
        return "failed", f"Failed: {note}. `shadowscore retry` tries it again."
    if record.hold is Hold.BUDGET:
        return "over_budget", f"Checked, and waiting for the judge: {note}."
    if record.state is not State.SCORED:
        stage = "Sampled, and waiting" if record.state is State.WAITING else "Checked, and waiting"
        turn = "for a worker" if record.state is State.WAITING else "for the judge"
        return "waiting", f"{stage}: {note}." if note else f"{stage} {turn}."
    if skipped := next((one for one in found if one.status is Status.SKIPPED), None):
        return "over_budget", f"Checked but not judged: {skipped.reason}."
    return "scored", f"Scored: {_verdict(record)}."


def _delivery_notes(
    db: Connection, record: TraceRecord, deliveries: list[outbox.Delivery]
) -> list[str]:
    links = {outbox.SCORES: record.link, outbox.EVAL_SPANS: record.eval_link}
    notes = []
    for destination, what in _DESTINATIONS.items():
        ours = [one for one in deliveries if one.destination == destination]
        if not ours:
            continue
        least = min(ours, key=lambda one: _LEAST_DONE_FIRST.index(one.state))
        outage = outbox.outage(db, destination)
        cause = outage.reason if outage else least.error
        if least.state == "confirmed":
            link = links.get(destination)
            notes.append(f"{what}: published" + (f" at {link}" if link else ""))
        elif least.state in ("failed", "withdrawn"):
            notes.append(f"{what}: not published: {least.error}")
        else:
            stage = "waiting to be sent" if least.state == "pending" else "sent, not yet read back"
            notes.append(f"{what}: {stage}" + (f": {cause}" if cause else ""))
    return notes


def _unstored(db: Connection, head: TraceHead, source: str) -> Explanation:
    covering = slices.touching(db, source, head.start, head.start + timedelta(milliseconds=1))
    policy = slices.policy(db, covering[0].policy) if covering else slices.policy(db)
    decision = policy.decide(head)
    if decision.fate == "filtered":
        return Explanation("filtered", f"Filtered: {decision.filter_reason}.")
    if decision.fate == "not_sampled":
        return _not_sampled(policy, head.id, decision.probability)
    backfill = f"`shadowscore run --since {_second(head.start)}` picks it up."
    cursor = slices.cursor(db, source)
    if covering and covering[0].final:
        listed = _second(covering[0].listed_at)
        reason = f"it or its root span arrived after its time was last listed, at {listed}."
        return Explanation("not_seen", f"Not seen: {reason} {backfill}")
    if covering or (cursor and head.start >= cursor):
        return Explanation("waiting", "Waiting: it is in the sample, and a coming poll lists it.")
    return Explanation("not_seen", f"Not seen: its time has not been listed. {backfill}")


def _by_id_alone(db: Connection, trace_id: str) -> Explanation:
    policy = slices.policy(db)
    highest = max([policy.rate, *(rule.rate for rule in policy.rules)])
    if policy.draw(trace_id) >= highest:
        return _not_sampled(policy, trace_id, highest)
    return Explanation(
        "not_seen",
        "Not seen: the id could be in the sample, but no listing has kept it. It is unknown to "
        "the source, filtered out, in a rule with a lower rate, or from a time not yet listed.",
    )


def _not_sampled(policy: Sampling, trace_id: str, rate: float) -> Explanation:
    draw = policy.draw(trace_id)
    reason = f"Not sampled: its id hashes to {draw:.4f}, and only those below {rate:g} are kept."
    return Explanation("not_sampled", reason)


def _second(moment: datetime) -> str:
    return iso(moment.replace(microsecond=0))


def waiting_text(hold: Hold, count: int, note: str | None) -> str:
    traces = "1 trace waits" if count == 1 else f"{count:,} traces wait"
    return f"{traces} {_WAITING_FOR.get(hold, 'for another try')}: {(note or '').rstrip('.')}."
