"""The audit's report in words, for the command line and the dashboard alike."""

import math

from shadowscore.scorer.review.report import AuditReport
from shadowscore.scorer.statistics.corrected import Estimate
from shadowscore.scorer.units import Unit
from shadowscore.scorer.wording import counted, percent


def estimate_text(found: Estimate | None) -> str:
    if found is None:
        return "unknown"
    return f"{found.estimate:.1%} (95%: {found.low:.1%} to {found.high:.1%})"


def findings(report: AuditReport, unit: Unit = "trace") -> list[tuple[str, str, str]]:
    """Each has a title, its figure, and the counts behind it."""
    clean, flagged = report.unflagged, report.flagged
    traces, labelled = clean.traces + flagged.traces, clean.answered + flagged.answered
    return [
        (
            # A session that resumes is evaluated again, but its chance of a draw is spent.
            "Flagged when first evaluated" if unit == "session" else "Flagged by the evaluators",
            "unknown" if report.flagged_share is None else percent(report.flagged_share),
            f"{flagged.traces:,} of {traces:,} {unit}s",
        ),
        (
            "Failure rate, corrected",
            estimate_text(report.failure_rate),
            counted(labelled, "labelled draw"),
        ),
        *(
            (
                title,
                estimate_text(one.bad_share),
                f"{one.bad:,} of {counted(one.answered, 'labelled draw')}",
            )
            for title, one in (("Unflagged but bad", clean), ("Flagged and bad", flagged))
        ),
        (
            f"Recall: bad {unit}s flagged",
            estimate_text(report.recall),
            counted(clean.bad + flagged.bad, "bad draw"),
        ),
    ]


def caveats(report: AuditReport, unit: Unit = "trace") -> list[str]:
    strata = (report.unflagged, report.flagged)
    drawn, answered = (sum(getattr(one, n) for one in strata) for n in ("drawn", "answered"))
    notes = []
    if report.flagged_share is not None:
        notes.append("Shares are weighted by sampling chance; the counts beside them are not.")
    if report.undecided:
        notes.append(
            f"{report.undecided:,} {unit}s are undecided, so the flagged share is no failure rate. "
            "The corrected rate covers them, since it rests on people's labels."
        )
    if not drawn:
        return [
            *notes,
            f"Nothing has been drawn yet. The monitor draws from each day's scored {unit}s.",
        ]
    if report.earlier_instruments:
        notes.append(
            f"The range has {unit}s from before a change of evaluator. Each counts with the flags "
            "that it got first, so for those the figures describe the earlier "
            f"{' and '.join(report.earlier_instruments)}. To measure the current settings alone, "
            "start the range after the change."
        )
    if drawn > answered:
        kinds = ("unanswered", "disputed", "unsure")
        counts = {kind: sum(getattr(one, kind) for one in strata) for kind in kinds}
        listed = ", ".join(f"{count:,} {kind}" for kind, count in counts.items() if count)
        notes.append(f"Of {drawn:,} draws, these have no label that counts: {listed}.")
        if answered and None not in (report.if_unanswered_good, report.if_unanswered_bad):
            notes.append(
                f"Were they all good, the failure rate would be {report.if_unanswered_good:.1%}; "
                f"were they all bad, {report.if_unanswered_bad:.1%}."
            )
    notes += _advice(report, unit)
    if report.not_blind:
        notes.append(f"Labels given with the judge's verdict in view: {report.not_blind:,}.")
    if report.simulated:
        notes.append(f"Labels from a simulated reviewer: {report.simulated:,}.")
    if report.outside:
        notes.append(f"{report.outside:,} {unit}s are outside the audit and its estimates.")
    return notes


def _advice(report: AuditReport, unit: Unit) -> list[str]:
    strata, precision = (report.unflagged, report.flagged), f"±{report.margin * 100:g} points"
    if (needed := report.labels_needed) is None:
        scored = counted(sum(one.traces for one in strata), unit)
        best = math.ceil((report.best_margin or 1) * 1000) / 10
        return [
            f"{precision} needs more scored {unit}s: a label on each of the {scored} so far "
            f"would give about ±{best:g}."
        ]
    if not needed:
        return []
    said = f"About {needed:,} more labels would give {precision}."
    if needed > (waiting := sum(one.unanswered for one in strata)):
        said += f" Only draws count, so {needed - waiting:,} of them must come from later draws."
    return [said]
