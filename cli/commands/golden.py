"""`golden`: build a versioned eval set, and look at one."""

from pathlib import Path
from typing import Annotated

import typer

from shadowscore.cli import options

group = typer.Typer(
    rich_markup_mode=None,
    no_args_is_help=True,
    help="Build a versioned eval set from reviewed traces and files.",
)
DEFAULT_SET = Path("golden.jsonl")


def register(app: typer.Typer) -> None:
    app.add_typer(group, name="golden")


@group.command()
def build(
    files: Annotated[list[Path] | None, typer.Argument(metavar="[FILE]...")] = None,
    out: Annotated[
        Path, typer.Option(metavar="FILE", help="Refreshed if it exists.")
    ] = DEFAULT_SET,
    size: Annotated[int, typer.Option(min=1, max=1_000_000)] = 1000,
    source: Annotated[
        str, typer.Option(help="synthetic, real or adversarial, for rows without a `source`.")
    ] = "real",
    ledger: Annotated[bool, typer.Option(help="Use reviewed production traces too.")] = True,
    config: options.Config = None,
    as_json: options.Json = False,
) -> None:
    """Build the next version of the set. The one before is kept beside it."""
    from shadowscore.cli import golden_sets
    from shadowscore.cli.inputs import InputFile
    from shadowscore.cli.wiring import Wiring

    given = [InputFile(file) for file in files or ()]
    golden_sets.build(Wiring.load(config), given, out, size, source, with_ledger=ledger)
    golden_sets.show(out, as_json=as_json)
    for one in given:
        one.exit_if_bad()


@group.command()
def show(
    file: Annotated[Path, typer.Argument(metavar="[FILE]")] = DEFAULT_SET,
    as_json: options.Json = False,
) -> None:
    """Show a set's version, age, strata and uses of its quarantine."""
    from shadowscore.cli import golden_sets

    golden_sets.show(file, as_json=as_json)
