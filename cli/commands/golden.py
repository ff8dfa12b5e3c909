"""`golden`: build a versioned eval set, look at one, and push it to a dataset."""

from pathlib import Path
from typing import Annotated

import typer

from shadowscore.cli import options, output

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
    from shadowscore.workers.offline import golden_sets
    from shadowscore.workers.offline.inputs import InputFile
    from shadowscore.workers.wiring import Wiring

    given = [InputFile(file) for file in files or ()]
    golden_sets.build(Wiring.load(config), given, out, size, source, with_ledger=ledger)
    _show(out, as_json=as_json)
    for one in given:
        one.raise_if_bad()


@group.command()
def show(
    file: Annotated[Path, typer.Argument(metavar="[FILE]")] = DEFAULT_SET,
    as_json: options.Json = False,
) -> None:
    """Show a set's version, age, strata and uses of its quarantine."""
    _show(file, as_json=as_json)


@group.command()
def push(
    file: Annotated[Path, typer.Argument(metavar="[FILE]")] = DEFAULT_SET,
    dataset: Annotated[
        str | None, typer.Option(metavar="NAME", help="Default: the file's name, less its ending.")
    ] = None,
    config: options.Config = None,
    as_json: options.Json = False,
) -> None:
    """Push a set to a Langfuse dataset, without its quarantined rows."""
    import asyncio
    from dataclasses import asdict

    from shadowscore.scorer.errors import InputError
    from shadowscore.scorer.wording import counted
    from shadowscore.workers.offline import golden_push
    from shadowscore.workers.wiring import Wiring

    name = file.stem if dataset is None else dataset
    done = asyncio.run(golden_push.push(Wiring.load(config), file, name))
    if as_json:
        output.emit(asdict(done))
    else:
        output.say(
            f"{file}, version {done.version}, to the dataset {name}: {done.added:,} added, "
            f"{done.updated:,} updated, {done.unchanged:,} unchanged, {done.archived:,} archived."
        )
        if done.quarantined:
            output.say(f"{counted(done.quarantined, 'quarantined row')} left out.")
        if done.left_archived:
            output.say(f"{counted(done.left_archived, 'item')} that people archived left so.")
        output.say(done.link)
    if done.refused:
        raise InputError(f"{counted(len(done.refused), 'row')} not pushed. Row {done.refused[0]}")


def _show(path: Path, *, as_json: bool) -> None:
    from shadowscore.scorer.times import iso
    from shadowscore.scorer.wording import counted
    from shadowscore.workers.offline.golden_sets import describe

    found = describe(path)
    if as_json:
        output.emit(found)
        return
    output.say(
        f"{path}, version {found['version']} of {iso(found['built_at'])}: "
        f"{counted(found['rows'], 'row')}, {found['quarantined']:,} quarantined."
    )
    rows = ([*list(one.values())[:4], "thin" if one["thin"] else ""] for one in found["strata"])
    output.table(("subtype", "difficulty", "source", "rows", ""), rows)
    if absent := found["absent_sources"]:
        output.say(f"No row is {' or '.join(absent)}.")
    for use in found["uses"]:
        output.say(f"Quarantine used {use.get('at')} by {use.get('by')}: {use.get('command')}")
