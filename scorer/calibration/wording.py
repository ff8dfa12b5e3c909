"""A calibration's figures in words, for the command line and the dashboard alike."""

from shadowscore.scorer.calibration.report import (
    CalibrationReport,
    Change,
    FigureChange,
    LabelOrigins,
)
from shadowscore.scorer.statistics.intervals import Rate
from shadowscore.scorer.wording import counted


def figure(value: float | None, interval: tuple[float, float] | None = None) -> str:
    if value is None:
        return "-"
    return f"{value:.3f}" + (f" (95%: {interval[0]:.2f} to {interval[1]:.2f})" if interval else "")


def rate_text(rate: Rate) -> str:
    counts = f"{rate.count:,} of {rate.of:,}"
    return f"{counts} (95%: {rate.low:.1%} to {rate.high:.1%})" if rate.of else counts


def labels_text(labels: LabelOrigins) -> str:
    if labels.source == "file":
        return f"{labels.of:,} from a file, taken as they are"
    kinds = f"{labels.blind:,} blind, {labels.random:,} drawn at random, {labels.neither:,} neither"
    simulated = f"; {labels.simulated:,} simulated" if labels.simulated else ""
    return f"{labels.of:,} from the ledger: {kinds}{simulated}"


def figures(report: CalibrationReport) -> list[tuple[str, str]]:
    errors = [
        ("Bad answers accepted", rate_text(report.bad_accepted)),
        ("Good answers rejected", rate_text(report.good_rejected)),
    ]
    correlations = [
        ("Pearson", figure(report.pearson, report.pearson_interval)),
        ("Spearman, Kendall", f"{figure(report.spearman)}, {figure(report.kendall)}"),
    ]
    rows = [
        ("Items with both", f"{report.n:,} of {report.rows:,}; {report.unscored:,} unscored"),
        *(() if report.classifies else errors),
        ("Agreement", figure(report.agreement)),
        (
            "Weighted kappa" if report.graded else "Kappa",
            figure(report.kappa, report.kappa_interval),
        ),
        *(() if report.classifies else correlations),
        ("Raters among themselves (alpha)", figure(report.rater_alpha)),
    ]
    if report.labels:
        rows.insert(1, ("Labels", labels_text(report.labels)))
    if report.flipped.of:
        rows.append(("Flipped when reordered", rate_text(report.flipped)))
    if base := report.overlap:
        both = f"judge {figure(base.judge_auroc)}, word overlap {figure(base.auroc)}"
        rows.append(("AUROC", f"{both}, on {base.n:,}"))
    if (found := report.failure_rate).estimate is not None and found.judge is not None:
        corrected = f"{found.estimate:.1%} (95%: {found.low:.1%} to {found.high:.1%})"
        rows.append(("Failure rate", f"judged {found.judge:.1%}, corrected {corrected}"))
    return rows + tuning_figures(report)


def tuning_figures(report: CalibrationReport) -> list[tuple[str, str]]:
    """The held-back items beside the others, and the change since the last run."""
    rows = []
    if back := report.held_back:
        for title, part in (("Shown", back.shown), (f"Held back ({back.share:.0%})", back.held)):
            main = f"kappa {figure(part.kappa, part.kappa_interval)}"
            if report.graded:
                main = f"Pearson {figure(part.pearson, part.pearson_interval)}"
            rows.append((title, f"{main} on {counted(part.n, 'item')}"))
    if last := report.since_last:
        when = f"{last.at:%Y-%m-%d %H:%M} UTC"
        if last.lost or last.gained:
            when += f"; {last.lost:,} lost their verdict, {last.gained:,} gained one"
        rows += [("Last run on these items", when), *_changes("Since then", last.overall)]
        rows += _changes("Since then, held back", last.held_back) if last.held_back else ()
    return rows


def _changes(title: str, change: Change) -> list[tuple[str, str]]:
    named = (
        ("right", change.right, ".1%"),
        ("bad answers accepted", change.bad_accepted, ".1%"),
        ("good answers rejected", change.good_rejected, ".1%"),
        ("kappa", change.kappa, ".3f"),
        ("Pearson", change.pearson, ".3f"),
    )
    counts = f"{change.mended:,} mended and {change.broken:,} broken, of {change.n:,}"
    return [(title, counts), *((f"- {n}", _change_text(c, form)) for n, c, form in named if c)]


def _change_text(one: FigureChange, form: str) -> str:
    text = f"{one.before:{form}} to {one.after:{form}} of {one.n:,}: {one.change:+{form}}"
    return text + ("" if one.low is None else f" (95%: {one.low:+{form}} to {one.high:+{form}})")
