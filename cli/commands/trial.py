"""`trial`: a candidate judge against the current one."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from shadowscore.cli import options, output
from shadowscore.scorer.errors import InputError, ServiceError

if TYPE_CHECKING:
    from shadowscore.scorer.trial.report import ScoreTrial

_DIFFERENCES_SHOWN, _LONGEST_REASON = 5, 80


def register(app: typer.Typer) -> None:
    app.command()(trial)


def trial(
    candidate: Annotated[
        Path,
        typer.Argument(
            metavar="CANDIDATE.toml", help="A whole settings file, or the tables that differ."
        ),
    ],
    since: options.Since = "7d",
    until: options.Until = None,
    config: options.Config = None,
    as_json: options.Json = False,
) -> None:
    """Try another judge on stored and labelled cases. Nothing live changes.

    Its series and its calibration are then ready for the switch.
    """
    from shadowscore.workers.trial.running import Trial
    from shadowscore.workers.wiring import Wiring

    start, end = options.time_range(since, until)
    if start is None:
        raise InputError("trial needs --since, such as --since 7d.")
    job = Trial(Wiring.load(config), candidate, start, end)
    report = job.run()
    for score in report.scores:
        if as_json:
            output.emit(score.model_dump(mode="json"))
        else:
            _show(score)
    for text in report.unfinished:
        output.note(text)
    if any(one.is_outage for one in job.left):
        raise typer.Exit(ServiceError.exit_code)
    output.note(f"Nothing live has changed. To switch, put {candidate}'s settings in use.")


def _show(score: "ScoreTrial") -> None:
    from shadowscore.scorer.trial import wording

    output.say(f"{score.name}: {wording.headline(score)}")
    output.table(wording.HEADER, wording.figures(score))
    for text in wording.notes(score):
        output.say(text)
    if shown := score.differences[:_DIFFERENCES_SHOWN]:
        output.say(f"Cases on which they differ ({len(shown)} of {score.differing:,}):")
        output.table(
            ("id", "current", "candidate", "people", "the candidate's reason"),
            (
                (one.id, one.current, one.candidate, one.human, _brief(one.candidate_reason))
                for one in shown
            ),
        )
    output.say()


def _brief(reason: str) -> str:
    line = " ".join(reason.split())
    return line if len(line) <= _LONGEST_REASON else line[: _LONGEST_REASON - 1] + "…"
