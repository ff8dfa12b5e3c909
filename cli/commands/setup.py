"""`init` and `doctor`."""

from pathlib import Path

import typer

from shadowscore.cli import options, output
from shadowscore.scorer.errors import InputError


def register(app: typer.Typer) -> None:
    app.command()(init)
    app.command()(doctor)


def init(config: options.Config = None) -> None:
    """Write a commented settings file."""
    import os

    from shadowscore.integrations.files.saving import saved

    path = config or Path(os.environ.get("SHADOWSCORE_CONFIG") or "shadowscore.toml")
    if path.exists():
        raise InputError(f"{path} exists already. Edit it, or remove it first.")
    with saved(path) as file:
        file.write((Path(__file__).parents[1] / "shadowscore.toml").read_text(encoding="utf-8"))
    output.say(
        f"Wrote {path}. Put LANGFUSE_BASE_URL, LANGFUSE_PUBLIC_KEY and LANGFUSE_SECRET_KEY in the "
        "environment or in .env, then run `shadowscore doctor`."
    )


def doctor(config: options.Config = None, as_json: options.Json = False) -> None:
    """Test each connection, and preview traces and the daily cost."""
    import asyncio

    from shadowscore.cli.doctor import examine
    from shadowscore.cli.wiring import Wiring

    raise typer.Exit(asyncio.run(examine(Wiring.load(config), as_json=as_json)))
