"""A calibration, for reading."""

from collections.abc import Sequence

from shadowscore.cli import output
from shadowscore.scorer.calibration.report import NEVER_TRUSTED, CalibrationReport, Ranking
from shadowscore.scorer.calibration.wording import figure, figures, rate_text, tuning_figures
from shadowscore.scorer.wording import counted

_MOST_LOOKS = 10


def _show_ranking(
    whole: CalibrationReport, found: Ranking, slices: Sequence[CalibrationReport]
) -> None:
    output.say(
        f"{whole.name or 'The score'}: AUROC {figure(found.auroc)}, on {found.good:,} good and "
        f"{found.bad:,} bad answers of {counted(whole.rows, 'row')}; {whole.unscored:,} unscored."
    )
    if found.auroc is None:
        output.say("It takes good and bad answers that have a number. --bad names the bad label.")
    wanted = f"for up to {100 * found.allowed_false_flags:g}% false flags"
    output.table(
        ("", "threshold", "good answers flagged", "bad answers flagged"),
        (
            (title, f"{at.threshold:g}", rate_text(at.false_flags), rate_text(at.caught))
            for title, at in (("as set", found.configured), (wanted, found.suggested))
            if at
        ),
    )
    if ranked := [(one, one.ranking) for one in slices if one.ranking]:
        output.say()
        output.table(
            ("slice", "good", "bad", "AUROC"),
            ((_slice_name(one), own.good, own.bad, figure(own.auroc)) for one, own in ranked),
        )
    output.say()


def _slice_name(report: CalibrationReport) -> str:
    return ", ".join(f"{key}={value}" for key, value in report.slice.items())


def _show_tuning(whole: CalibrationReport) -> None:
    if rows := tuning_figures(whole):
        output.table(("", ""), rows)


def show_reports(reports: Sequence[CalibrationReport]) -> None:
    whole, *slices = reports
    if whole.ranking:
        _show_ranking(whole, whole.ranking, slices)
        if whole.shortfalls == (NEVER_TRUSTED,):
            _show_tuning(whole)
            return
    verdict = "trusted" if whole.trusted else f"not trusted: {'; '.join(whole.shortfalls)}"
    output.say(f"{whole.name or 'The judge'} is {verdict}.")
    if whole.weak_slices:
        output.say(f"It does not agree well enough in: {'; '.join(whole.weak_slices)}.")
    output.table(("", ""), figures(whole))
    if whole.n and not (whole.classifies or whole.bad_accepted.of + whole.good_rejected.of):
        output.say("Name the failing label with --bad to count the judge's errors.")
    if whole.confusion:
        output.say()
        rows = ((label, *counts.values()) for label, counts in whole.confusion.items())
        output.table(("people \\ judge", *whole.confusion), rows)
    if slices:
        output.say()
        output.table(
            ("slice", "n", "kappa", "Pearson", "bad accepted", "good rejected"),
            (
                (
                    _slice_name(one),
                    *(one.n, figure(one.kappa), figure(one.pearson)),
                    *(rate_text(one.bad_accepted), rate_text(one.good_rejected)),
                )
                for one in slices
            ),
        )
    if whole.review:
        output.say(f"\nTo look at, the worst first ({len(whole.review):,} in all):")
        output.table(
            ("id", "why", "people", "judge", "the judge's reason"),
            (
                (one.id, ", ".join(one.reasons), one.human, one.judge, one.judge_reason)
                for one in whole.review[:_MOST_LOOKS]
            ),
        )
    if whole.split:
        some = ", ".join(whole.split[:_MOST_LOOKS])
        output.say(f"\nRaters are split on {counted(len(whole.split), 'row')}: {some}")
    if whole.instrument is None:
        output.say("These verdicts were recorded, so no configured judge's trust has changed.")
    output.say()
