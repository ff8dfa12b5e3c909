"""`canary`: is the new version better, worse, or no worse?"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from shadowscore.cli import options, output
from shadowscore.scorer.errors import InputError

if TYPE_CHECKING:
    from shadowscore.scorer.canary.report import CanaryReport

_WORSE, _UNDECIDED = 1, 4


def register(app: typer.Typer) -> None:
    app.command()(canary)


def canary(
    by: Annotated[str, typer.Option(metavar="KEY", help="Such as prompt_version or release.")],
    old: Annotated[str, typer.Option(metavar="VALUE", help="The version to compare with.")],
    new: Annotated[str, typer.Option(metavar="VALUE", help="The version on trial.")],
    file: Annotated[
        Path | None, typer.Argument(metavar="[FILE]", help="A score history. Default: the ledger.")
    ] = None,
    segment: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="Compare at the same mix of this too. Repeatable."),
    ] = None,
    margin: Annotated[float, typer.Option(help="The largest drop that is no worse.")] = 0.03,
    score: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this score. Repeatable.")
    ] = None,
    wait: Annotated[
        bool, typer.Option("--wait", help="Look again until it is decided, or the deadline.")
    ] = False,
    deadline: Annotated[
        str | None, typer.Option(metavar="DURATION", help="How long to wait. Default: 1h.")
    ] = None,
    since: options.Since = None,
    until: options.Until = None,
    config: options.Config = None,
    as_json: options.Json = False,
) -> None:
    """Compare two versions on live traffic.

    Exits with 1 if a score is worse, with 4 if --wait ends undecided, and otherwise with 0.
    """
    from shadowscore.cli.canary_text import show_canary
    from shadowscore.scorer.canary import questions
    from shadowscore.scorer.settings import parse_duration
    from shadowscore.scorer.times import END_OF_TIME, EPOCH
    from shadowscore.workers.offline.canary import FileArms, wait_for_verdict
    from shadowscore.workers.offline.inputs import InputFile

    arms = questions.arms_of(by, old, new, segment or (), margin, score or ())
    start, end = options.time_range(since, until)
    try:
        patience = parse_duration(deadline or "1h")
    except ValueError as error:
        raise InputError(f"--deadline: {error}.") from None
    read: list[InputFile] = []

    def look() -> "CanaryReport":
        if file:
            read[:] = [InputFile(file)]
            return FileArms(arms, read[0], start or EPOCH, end or END_OF_TIME).compare()
        from shadowscore.ledger import canary as stored
        from shadowscore.workers.wiring import Wiring

        with Wiring.load(config).ledger as ledger, ledger.reading() as db:
            return stored.compare(db, arms, start, end)

    waits = wait or deadline is not None
    report = wait_for_verdict(look, patience, output.note) if waits else look()
    if report:
        show_canary(report, as_json=as_json)
    if report and report.is_worse:
        raise typer.Exit(_WORSE)
    for given in read:
        given.raise_if_bad()
    if waits and not (report and report.is_decided):
        output.note("The deadline has passed, and it is undecided.")
        raise typer.Exit(_UNDECIDED)
