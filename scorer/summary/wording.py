"""The summary in words, the same in the terminal, in messages and on its page."""

from collections import Counter
from datetime import timedelta

from shadowscore.scorer.drift.wording import segment_text, time_text, value_text
from shadowscore.scorer.evaluator import Scale
from shadowscore.scorer.review.report import AuditReport
from shadowscore.scorer.review.wording import estimate_text
from shadowscore.scorer.summary.comparing import FEWEST_USERS
from shadowscore.scorer.summary.report import (
    Incident,
    Level,
    ModelSpend,
    ScoreChange,
    Summary,
    WorstSegment,
)
from shadowscore.scorer.units import Unit
from shadowscore.scorer.wording import counted, percent

METHOD = (
    "Rates and means are weighted by sampling chance; counts are not. Intervals are 95% (for all "
    "segments together), and allow for one user's results being alike. Without a user id, a "
    "session or a trace counts as a user. An id that is always busy counts for what it usually "
    "sends."
)
_STALE_AFTER = timedelta(days=1)
_MOST_INCIDENTS, _MOST_CLASSES = 10, 3


def title(summary: Summary) -> str:
    return f"shadowscore: the week to {time_text(summary.until)}"


def text(summary: Summary) -> str:
    scores = [
        f"{one.name}: {verdict(one)}{', ' + change(one) if change(one) else ''}.\n"
        f"  This week {level(one.this_week, one.scale)}; "
        f"last week {'not comparable' if is_replaced(one) else level(one.last_week, one.scale)}."
        + "".join(f" {note}." for note in notes(one))
        for one in summary.scores
    ]
    parts = [("Scores", scores)] if scores else []
    listed = ("\n- ".join([name, *lines]) for name, lines in parts + sections(summary))
    return "\n\n".join([" ".join(filter(None, [gap(summary), headline(summary)])), *listed, METHOD])


def gap(summary: Summary) -> str | None:
    """Says so if the ledger's data ends early."""
    if summary.data_until is None:
        return "The ledger has no scores yet. `shadowscore run --since 14d` scores two weeks."
    ends = f"The ledger's data ends at {time_text(summary.data_until)}."
    if not any(one.this_week.count or one.this_week.undecided for one in summary.scores):
        return f"Nothing was scored in this week. {ends}"
    return ends if summary.until - summary.data_until > _STALE_AFTER else None


def headline(summary: Summary) -> str:
    found = Counter(one.verdict for one in summary.scores)
    counts = {
        "worse": found.pop("worse", 0),
        "better": found.pop("better", 0),
        "with no clear change": found.pop("no_clear_change", 0),
        "not compared": found.total(),
    }
    scores = ", ".join(f"{count} {words}" for words, count in counts.items() if count)
    critical = sum(one.severity == "critical" for one in summary.incidents)
    return (f"Scores: {scores}. " if scores else "") + (
        f"{counted(len(summary.incidents), 'incident')} "
        f"(last week {summary.incidents_last_week:,})"
        f"{f', of which {critical:,} critical' if critical else ''}."
    )


def verdict(one: ScoreChange) -> str:
    if one.verdict == "too_few" and not one.last_week.count:
        return "no results last week to compare with"
    return {
        "changed": "not compared, since the way it is measured changed",
        "too_few": f"too little to compare (it takes {FEWEST_USERS} users in each week)",
        "no_data": "no decided results this week" if one.this_week.undecided else "no data",
        "classes": "classes, neither good nor bad",
    }.get(one.verdict, one.verdict.replace("_", " "))


def is_replaced(one: ScoreChange) -> bool:
    return one.verdict == "changed" and not one.last_week.count


def notes(one: ScoreChange) -> list[str]:
    return [*(["Lower is better"] if one.lower_is_better else []), *one.notes]


def change(one: ScoreChange | WorstSegment) -> str:
    if one.difference is None or one.low is None or one.high is None:
        return ""
    is_rate = one.scale.kind != "numeric"
    size, low, high = (
        f"{100 * n:+.1f}" if is_rate else f"{n:+,.0f}" if abs(n) >= 100 else f"{n:+.3g}"
        for n in (one.difference, one.low, one.high)
    )
    return f"{size}{' points' if is_rate else ''} ({low} to {high})"


def level(one: Level, scale: Scale) -> str:
    undecided = f", {one.undecided:,} undecided" if one.undecided else ""
    if not one.count:
        return f"none{undecided}"
    value = ", ".join(
        f'"{" ".join(own.label.split())}" {percent(own.share)} ({own.count:,})'
        for own in one.classes[:_MOST_CLASSES]
    )
    if one.mean is not None:
        value = value_text(one.mean, scale.model_copy(update={"negated": False}))
    users = counted(one.users, "user")
    if one.counted_as > one.users:
        users += f" (counted as {one.counted_as:,})"
    return f"{value} on {counted(one.count, 'result')} from {users}{undecided}"


def sections(summary: Summary) -> list[tuple[str, list[str]]]:
    """All but the scores, each with its heading."""
    incidents = [incident(one) for one in summary.incidents[:_MOST_INCIDENTS]]
    if more := summary.incidents[_MOST_INCIDENTS:]:
        incidents.append(f"And {len(more):,} more, which `shadowscore alerts` lists.")
    no_segment = (
        f"None of {counted(summary.segments_compared, 'segment')} is clearly behind the rest."
        if summary.segments_compared
        else f"None to compare: it takes {FEWEST_USERS} users inside a segment and outside it."
    )
    load = summary.review
    review = (
        f"{load.arrived:,} arrived and {load.reviewed:,} reviewed (last week "
        f"{load.arrived_last_week:,} and {load.reviewed_last_week:,}). "
        f"{load.waiting_now:,} waiting now."
    )
    return [
        ("Incidents", incidents or ["None."]),
        ("Worst segments", [_segment(one) for one in summary.worst_segments] or [no_segment]),
        ("Audit", [_audit(unit, report) for unit, report in summary.audit.items()]),
        ("Review load", [review]),
        ("Spend", [_spend(one) for one in summary.spend] or ["No model was called."]),
    ]


def incident(one: Incident) -> str:
    state = f"ended {time_text(one.resolved_at)}" if one.resolved_at else "open at the week's end"
    alerts = f", {len(one.alerts)} alerts" if len(one.alerts) > 1 else ""
    return f"[{one.severity}, {state}{alerts}] {' '.join(one.summary.split())} ({one.id})"


def _segment(one: WorstSegment) -> str:
    return (
        f"{segment_text(one.segment)}: {one.name} {change(one)} against the rest"
        f"{', where lower is better' if one.scale.negated else ''}. It has "
        f"{level(one.inside, one.scale)}; the rest {level(one.others, one.scale)}."
    )


def _audit(unit: Unit, report: AuditReport) -> str:
    strata = (report.flagged, report.unflagged)
    labelled, drawn = sum(one.answered for one in strata), sum(one.drawn for one in strata)
    draws = f"{labelled:,} of {counted(drawn, 'random draw')} labelled"
    draws += f", {report.simulated:,} by a simulated reviewer" if report.simulated else ""
    said = f"Failure rate of {unit}s: {estimate_text(report.failure_rate)}, with {draws}."
    if report.flagged_share is not None:
        said += (
            f" The evaluators flagged {percent(report.flagged_share)} "
            f"({report.flagged.traces:,} of {sum(one.traces for one in strata):,})."
        )
    return said


def _spend(one: ModelSpend) -> str:
    def cost(usd: float, calls: int, unpriced: int) -> str:
        if calls and unpriced == calls:
            return f"{counted(calls, 'call')} of unknown cost"
        amount = "under $0.01" if 0 < usd < 0.005 else f"${usd:,.2f}"
        rest = f", not counting the cost of {unpriced:,} without a price" if unpriced else ""
        return f"{amount} for {counted(calls, 'call')}{rest}"

    last = cost(one.usd_last_week, one.calls_last_week, one.unpriced_calls_last_week)
    name = one.model.replace("_", " ").capitalize()
    return f"{name}: {cost(one.usd, one.calls, one.unpriced_calls)} (last week {last})."
