"""`move`: from a SQLite ledger to PostgreSQL."""

from pathlib import Path
from typing import Annotated

import typer

from shadowscore.cli import options, output
from shadowscore.scorer.errors import InputError

_SQLITE = "sqlite:///"


def register(app: typer.Typer) -> None:
    app.command()(move)


def move(
    url: Annotated[
        str | None,
        typer.Argument(
            metavar="[URL]", help="An empty database. Default: SHADOWSCORE_DATABASE_URL"
        ),
    ] = None,
    file: Annotated[
        str | None,
        typer.Option("--from", metavar="FILE", help="Default: this folder's SQLite ledger."),
    ] = None,
    config: options.Config = None,
    as_json: options.Json = False,
) -> None:
    """Copy the SQLite ledger to PostgreSQL.

    Every table is copied and its count is checked. The file stays as it is.
    """
    from shadowscore.ledger import moved, moving
    from shadowscore.workers.environment import DEFAULT_DATABASE_URL, read_environment

    current = read_environment().get("SHADOWSCORE_DATABASE_URL", DEFAULT_DATABASE_URL)
    source = file or (current if current.startswith(_SQLITE) else DEFAULT_DATABASE_URL)
    source = source.removeprefix(_SQLITE)
    if "://" in source:
        raise InputError("--from takes the file of a SQLite ledger.")

    def tell(count: moving.TableCount) -> None:
        if count.in_source >= 100_000:
            output.note(f"Copied {count.table}.")

    counts = moving.move(Path(source), url or current, tell)
    try:
        moved.mark(Path(source), url or current)
    except OSError as error:
        output.note(f"Warning: the old ledger could not be marked as moved: {error}.")
    if as_json:
        for count in counts:
            output.emit(count._asdict())
        return
    rows = [(one.table, f"{one.in_source:,}", f"{one.in_target:,}") for one in counts]
    output.table(("Table", "SQLite", "PostgreSQL"), rows)
    total = sum(one.in_target for one in counts)
    output.say(f"\nMoved {total:,} rows, and every count agrees. {source} is unchanged.")
    output.say(
        "Every command now needs this line, in .env or the environment, with any password and "
        f"options:\n  SHADOWSCORE_DATABASE_URL={moved.without_secrets(url or current)}"
    )
