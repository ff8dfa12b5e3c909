"""`calibrate`: the judge against people."""

from pathlib import Path
from typing import Annotated

import typer

from shadowscore.cli import options, output


def register(app: typer.Typer) -> None:
    app.command()(calibrate)


def calibrate(
    file: Annotated[
        Path | None, typer.Argument(metavar="[FILE]", help="Default: the ledger's labels.")
    ] = None,
    by: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Slice by it. Repeatable.")
    ] = None,
    bad: Annotated[
        str | None,
        typer.Option(metavar="LABEL", help="The failing label, or the highest failing grade."),
    ] = None,
    pass_at: Annotated[float | None, typer.Option(help="The lowest passing grade.")] = None,
    name: Annotated[
        str | None, typer.Option(metavar="SCORE", help="For rows that name no score.")
    ] = None,
    trust_any_labels: Annotated[
        bool,
        typer.Option(
            "--trust-any-labels",
            help="Let the ledger's labels give trust though they were neither blind nor random.",
        ),
    ] = False,
    false_flags: Annotated[
        float | None,
        typer.Option(
            metavar="SHARE",
            help="Suggest a threshold that flags this share of good answers. For a decision: 0.1.",
        ),
    ] = None,
    hold_back: Annotated[
        float | None,
        typer.Option(
            metavar="SHARE",
            help="Measure this share of the items apart, and never show them. "
            "Default: the setting hold_back.",
        ),
    ] = None,
    release: options.Release = False,
    config: options.Config = None,
    as_json: options.Json = False,
) -> None:
    """Measure a judge against people's labels. This decides whether it is trusted.

    For a decision, it gives the AUROC and a threshold.
    """
    from shadowscore.cli.calibration_text import show_reports
    from shadowscore.workers.offline.calibrating import from_file, from_ledger, holding_back
    from shadowscore.workers.offline.concluding import CalibrationOptions
    from shadowscore.workers.offline.inputs import InputFile
    from shadowscore.workers.wiring import Wiring

    wiring, asked = (
        holding_back(Wiring.load(config), hold_back),
        CalibrationOptions(by or [], bad, pass_at, name, trust_any_labels, false_flags),
    )
    given = file and InputFile(file, "calibrate" if release else None)
    for reports in from_file(wiring, given, asked) if given else from_ledger(wiring, asked):
        if as_json:
            for report in reports:
                output.emit(report.model_dump(mode="json") | {"slice": report.slice or None})
        else:
            show_reports(reports)
    if given:
        given.raise_if_bad()
