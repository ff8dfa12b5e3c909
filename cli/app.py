"""The `shadowscore` command."""

import importlib
import os
import pkgutil
import sys
from pathlib import Path
from typing import Annotated

import typer

from shadowscore.cli import commands, options, output
from shadowscore.scorer.errors import ShadowscoreError

app = typer.Typer(
    help="Watch the quality of an LLM application in production.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

for _module in pkgutil.iter_modules(commands.__path__):
    importlib.import_module(f"{commands.__name__}.{_module.name}").register(app)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        output.say(version("shadowscore"))
        raise typer.Exit


@app.callback()
def _before_any_command(
    config: options.Config = None,
    _version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    if config:
        os.environ["SHADOWSCORE_CONFIG"] = str(Path(config))


def main() -> None:
    try:
        app(prog_name="shadowscore")
    except ShadowscoreError as error:
        output.note(error)
        sys.exit(error.exit_code)
