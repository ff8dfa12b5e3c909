"""What became of a trace, session or span, and why. The command and the dashboard both ask here."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from shlex import quote

from sqlalchemy import Connection, select

from shadowscore.ledger.alerts import alerts
from shadowscore.ledger.feedback import notes as feedback_notes
from shadowscore.ledger.queue import outbox, published, search, sessions, slices, traces, volumes
from shadowscore.ledger.queue.traces import Hold, TraceRecord, TraceState
from shadowscore.ledger.review import label_notes
from shadowscore.ledger.schema import pipeline as tables
from shadowscore.ledger.scores import counts, instruments, results
from shadowscore.scorer.result import ASK_A_MODEL, Result, Status
from shadowscore.scorer.sampling import Sampling, TraceHead
from shadowscore.scorer.times import iso
from shadowscore.scorer.units import UNITS, session_unit_id, unit_of
from shadowscore.scorer.verdict import Verdict, verdict_of
from shadowscore.scorer.wording import counted

_DESTINATIONS = {
    outbox.SCORES: "Its scores",
    outbox.EVAL_SPANS: "Its eval trace",
    outbox.REVIEW_QUEUE: "Its review item",
}
_LEAST_DONE_FIRST = ("withdrawn", "failed", "pending", "sent", "confirmed")
_WAITING_FOR = {
    Hold.TURNS: "to go quiet",
    Hold.ROOT: "to be complete",
    Hold.SOURCE: "for the source",
    Hold.JUDGE: "for the judge",
    Hold.BUDGET: "for the judge's budget",
    Hold.DECISIONS: "for the decision model",
    Hold.SPARE_BUDGET: "for budget that live traffic does not need",
}


@dataclass(frozen=True, slots=True)
class Explanation:
    fate: str
    """not_sampled, filtered, not_seen, waiting, over_budget, incomplete, failed, counted,
    scored or published."""
    reason: str
    notes: list[str] = field(default_factory=list)
    record: TraceRecord | None = None
    results: list[Result] = field(default_factory=list)
    """One for each score: the watched evaluator's, or else the latest."""
    verdict: Verdict = field(default_factory=lambda: Verdict(None, ()))
    trace_id: str = ""
    """The id that was understood from what was asked."""
    similar: list[str] = field(default_factory=list)
    """For an id that nobody is known to have: stored ids that it may be a slip for."""


@dataclass(frozen=True, slots=True)
class SourceAnswer:
    source: str
    head: TraceHead | None
    """None if the source has no such trace."""


def look_up(
    db: Connection, given: str, ask_source: Callable[[str], SourceAnswer | None] | None = None
) -> Explanation:
    """`given` is an id or a pasted address. `ask_source` gives None if the source is out.

    Unsampled traces are not stored, so only the source can tell one from a mistyped id.
    """
    trace_id = search.resolve(db, given)
    may_be_unsampled = unit_of(trace_id) == "trace" and not traces.find(db, trace_id)
    answer = ask_source(trace_id) if ask_source and may_be_unsampled else None
    found = _explain(db, trace_id, answer)
    is_known = found.record or (answer and answer.head)
    return replace(
        found, trace_id=trace_id, similar=[] if is_known else search.similar_ids(db, trace_id)
    )


def _explain(db: Connection, trace_id: str, answer: SourceAnswer | None) -> Explanation:
    record, head = traces.find(db, trace_id), answer.head if answer else None
    related = list(_related(db, trace_id, record, head))
    if record is None:
        if not slices.has_policy(db):
            unstored = Explanation("not_seen", "Not seen: no run has listed any traces yet.")
        elif answer is None:
            unstored = _by_id_alone(db, trace_id)
        else:
            unstored = _unstored(db, head, answer.source) if head else _UNKNOWN
        if not head and unit_of(trace_id) == "trace" and slices.policy(db).sessions:
            as_session = quote(session_unit_id(trace_id))
            related.append(f"If it is a session's id, ask for {as_session}.")
        related += [*feedback_notes.of_trace(db, trace_id), *alerts.notes_of_trace(db, trace_id)]
        return replace(unstored, notes=related)
    stored = [result for result, _ in counts.unpacked(record.counts) if result.role != "trace"]
    stored = stored or results.of_traces(db, [record.key])[record.key]
    found, others = one_of_each(db, sorted(stored, key=lambda result: result.name))
    deliveries = outbox.deliveries(db, record.key)
    is_whole = record.finished_at and not record.is_pruned
    verdict = verdict_of(found) if is_whole else Verdict(record.passed, record.flags)
    fate, reason = _fate(record, found, verdict)
    published.fill_in(db, [record], {record.key: [*found, *others]})
    lacking = published.lacking(record, found) if record.published else []
    are_confirmed = all(one.state == "confirmed" for one in deliveries)
    if fate == "scored" and record.published and are_confirmed and not lacking:
        fate, reason = "published", f"Scored and published: {_said(verdict)}."
    if record.finished_at and _differs(verdict, record):
        reason += " This counts results of evaluators that are not watched."
    notes = [
        *alerts.notes_of_trace(db, record.trace_id),
        *_score_notes(record, found, others, lacking),
        *_rate_notes(db, record, found),
        *_delivery_notes(db, record, deliveries),
        *related,
        *label_notes.of_trace(db, record.key),
        *feedback_notes.of_trace(db, record.trace_id),
    ]
    return Explanation(fate, reason, notes, record, found, verdict)


def _related(
    db: Connection, trace_id: str, record: TraceRecord | None, head: TraceHead | None
) -> Iterator[str]:
    """What a session or span is made of, and which of them a trace is part of."""
    if record and record.unit == "session":
        turns = sessions.members(db, [record.key])[record.key]
        new = sum(not is_read for is_read in turns.values())
        unread = f", {new:,} of them not yet evaluated" if new and record.steps else ""
        size = f" of {counted(len(turns), 'trace')}{unread}" if turns else ", with no turn read"
        yield f"It is a session{size}."
        return
    if record and record.unit == "span":
        yield f"It is a span of the trace {record.in_trace}."
        return
    wholes = sessions.made_from(db, trace_id)
    for one in wholes:
        what = "Its session" if one.unit == "session" else f"Its span {one.name!r}"
        word = Verdict(one.passed, one.flags).headline if one.finished_at else one.state
        yield f"{what} is evaluated by itself ({word}): `shadowscore why {quote(one.trace_id)}`."
    session_id = record.session_id if record else head and head.session_id
    if all(one.unit != "session" for one in wholes) and slices.policy(db).sessions:
        if session_id:
            unit_id = session_unit_id(session_id)
            yield f"Its session is not evaluated with it: `shadowscore why {quote(unit_id)}`."
        elif head or (record and record.steps):
            yield "It has no session id, so no evaluator of sessions sees it."


def one_of_each(db: Connection, stored: list[Result]) -> tuple[list[Result], list[Result]]:
    """The results of one instrument for each evaluator, and those of the others."""
    order = instruments.by_precedence(db)
    chosen: dict[str, str] = {}
    for result in sorted(stored, key=lambda one: order.index(one.instrument)):
        chosen.setdefault(result.name.partition(".")[0], result.instrument)
    return (
        [result for result in stored if result.instrument in chosen.values()],
        [result for result in stored if result.instrument not in chosen.values()],
    )


def _said(verdict: Verdict) -> str:
    flags = f", flagged for {', '.join(verdict.flags)}" if verdict.flags else ""
    if verdict.passed and flags:
        return f"no exact check or judge failed it, but it is{flags.removeprefix(',')}"
    return f"the verdict is {verdict.word}{flags}"


def _differs(verdict: Verdict, record: TraceRecord) -> bool:
    return verdict.headline != Verdict(record.passed, record.flags).headline


def _score_notes(
    record: TraceRecord, found: list[Result], others: list[Result], lacking: list[Result]
) -> Iterator[str]:
    shown = {result.name: _outcome(result) for result in found}
    for other in others:
        if _outcome(other) != shown.get(other.name):
            yield (
                f"Other settings of {other.name} (the instrument {other.instrument}) gave "
                f"another result, which does not count here: {_outcome(other)}."
            )
    if record.finished_at and not record.is_pruned and _differs(verdict_of(found), record):
        yield f"By the evaluators that were watched, {_said(Verdict(record.passed, record.flags))}."
    if lacking:
        names = ", ".join(result.name for result in lacking)
        remedy = f"`shadowscore run --since {_second(record.timestamp)}`"
        yield f"Not published: {names}. {remedy} sends what the source lacks."
    stale = [
        r.name
        for r in found
        if r.name in (record.published or {}) and r.status is not Status.SCORED
    ]
    if stale:
        yield f"The source keeps an earlier score for {', '.join(stale)}, which no longer holds."
    if failed := [
        result.name for result in found if result.can_be_retried and not record.is_pruned
    ]:
        yield f"Mend what failed {', '.join(failed)}, and `shadowscore retry` tries it again."
    if record.finished_at and (record.note or record.due_at):
        waits = "It waits to be evaluated again" if record.due_at else "It was not evaluated again"
        yield f"{waits}: {record.note.rstrip('.')}." if record.note else f"{waits}."


def _rate_notes(db: Connection, record: TraceRecord, found: list[Result]) -> Iterator[str]:
    if record.is_pruned:
        yield "Retention has pruned its results to their values."
    if not (record.has_ended and record.is_listed):
        return
    draw = slices.policy(db).draw(record.drawn_id)
    if record.steered and record.probability:
        yield f"A flag or a dislike gave it a chance of {record.steered:g} with every evaluator."
    elif record.probability and slices.policy(db).has_minimum:
        yield f"Its chance of being sampled was {record.probability:.3g}, min_per_day included."
    there = {one.instrument for one in found}
    watched = (one for one in instruments.all_series(db) if one.current and one.unit == record.unit)
    rates = slices.policy(db).rate_by_instrument
    outside = {
        one.name.partition(".")[0]
        for one in watched
        if one.role not in ("trace", "feedback") and one.instrument not in there
        if not record.chances.takes(rates.get(one.instrument), draw)
    }
    if outside:
        yield f"Its id hashes to {draw:.4f}, beyond the rate of {', '.join(sorted(outside))}."


def _outcome(result: Result) -> str:
    if result.passed is None or result.label:
        return published.says(result) if result.status is Status.SCORED else result.status.value
    return "pass" if result.passed else "fail"


_COUNTED = (
    "counted",
    "Counted: it is outside the usual sample and was not flagged, so only its counts are kept: "
    "no text, no score at the source and no eval span.",
)
_UNKNOWN = Explanation(
    "not_seen", "Not found: neither the ledger nor the source has a trace with this id."
)
_NOT_TAKEN = "not_sampled", "Not sampled: it was read, and no evaluator of traces takes it."


def _fate(record: TraceRecord, found: list[Result], verdict: Verdict) -> tuple[str, str]:
    note = (record.note or "").rstrip(".")
    if record.state is TraceState.EXCLUDED:
        fate = "counted" if record.counts else "filtered"
        return fate, f"{fate.title()}: {note}."
    if not record.is_listed and record.state is not TraceState.FAILED:
        return _for_review(record, note)
    if record.state is TraceState.INCOMPLETE:
        return "incomplete", f"Incomplete, and so not scored: {note}."
    if record.state is TraceState.FAILED:
        return "failed", f"Failed: {note}. `shadowscore retry` tries it again."
    if record.hold in (Hold.BUDGET, Hold.SPARE_BUDGET):
        return "over_budget", f"Checked, and waiting for the judge: {note}."
    if record.state is TraceState.COUNTED:
        return _COUNTED if found else _NOT_TAKEN
    if record.state is not TraceState.SCORED:
        taken = "Sampled" if record.probability else "Outside the usual sample"
        stage = f"{taken if record.state is TraceState.WAITING else 'Checked'}, and waiting"
        turn = "for a worker" if record.state is TraceState.WAITING else "for the judge"
        return "waiting", f"{stage}: {note}." if note else f"{stage} {turn}."
    if skipped := next(
        (one for one in found if one.status is Status.SKIPPED and one.role in ASK_A_MODEL), None
    ):
        return "over_budget", f"Checked but not judged: {skipped.reason}."
    if not any(result.status is Status.SCORED for result in found):
        return "scored", "Evaluated, but no evaluator gave a score. The results say why."
    return "scored", f"Scored: {_said(verdict)}."


def _for_review(record: TraceRecord, note: str) -> tuple[str, str]:
    """Of what is in the ledger only because it was disliked."""
    opening, cause = "Not sampled. It was disliked, and", f": {note}." if note else "."
    if record.state is TraceState.SCORED:
        return "scored", f"{opening} is stored for review without being evaluated."
    if record.state is TraceState.INCOMPLETE:
        return "incomplete", f"{opening} could not be fetched for review{cause}"
    return "waiting", f"{opening} waits to be fetched for review{cause}"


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
    per_day = volumes.at(db, policy, head.start)
    if policy.has_minimum and not per_day:
        # Its hour has no rate yet, and may get the highest.
        per_day = (0,) * len(policy.groups)
    policy = policy.at(per_day)
    decision = policy.decide(head)
    if decision.fate == "filtered":
        return Explanation("filtered", f"Filtered: {decision.filter_reason}.")
    if decision.fate == "not_sampled" and not policy.reaches(head.id):
        cause = _hashes_to(policy, head.id, max(decision.probability, policy.reach))
        missed = Explanation("not_sampled", f"Not sampled: {cause}.")
        if policy.thinned_to < 1:
            return replace(missed, reason=f"{missed.reason} The workers were lagging at the time.")
        return missed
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
    """Any text has a hash, so the hash cannot say that there is such a trace."""
    unit, policy = unit_of(trace_id), slices.policy(db)
    missing = f"Not found: the ledger has no {unit} with this id."
    if unit == "span":
        return Explanation("not_seen", f"{missing} Its trace's id may tell why.")
    if unit == "session" and not policy.sessions:
        return Explanation("not_sampled", f'{missing} No evaluator has on = "session".')
    if unit == "session":
        trace_id, policy = trace_id.removeprefix(session_unit_id("")), policy.of_sessions
    highest = max([policy.rate, policy.reach, *(rule.rate for rule in policy.rules)])
    if policy.draw(trace_id) >= highest and not policy.has_minimum:
        cause = _hashes_to(policy, trace_id, highest)
        return Explanation(
            "not_sampled", f"{missing} If the source has one, it is outside the sample: {cause}."
        )
    return Explanation(
        "not_seen",
        f"{missing} If the source has one, it was filtered out, falls under a lower rate, "
        "or is from a time not yet listed.",
    )


def _hashes_to(policy: Sampling, trace_id: str, rate: float) -> str:
    return f"its id hashes to {policy.draw(trace_id):.4f}, and only those below {rate:g} are kept"


def _second(moment: datetime) -> str:
    return iso(moment.replace(microsecond=0))


def waiting_text(db: Connection, hold: Hold, count: int, note: str | None) -> str:
    rows = tables.traces.c
    held = select(rows.unit).where(rows.due_at.is_not(None), rows.hold == hold).distinct()
    units = sorted(db.scalars(held), key=UNITS.index) or ["trace"]
    what = " and ".join(f"{unit}s" for unit in units)
    subject = f"1 {units[0]} waits" if count == 1 else f"{count:,} {what} wait"
    return f"{subject} {_WAITING_FOR.get(hold, 'for another try')}: {(note or '').rstrip('.')}."
