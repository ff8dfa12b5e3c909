"""The `shadowscore` command."""

import importlib
import io
import sys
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

# In the order in which --help lists them.
_COMMANDS = (
    *("demo", "setup", "run", "serve", "status", "why", "export", "files", "judges"),
    *("calibrate", "compare", "releases", "drift", "audit", "upkeep", "alerts", "review", "golden"),
    *("summary", "canary", "trial", "move"),
)
for _name in _COMMANDS:
    importlib.import_module(f"{commands.__name__}.{_name}").register(app)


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
    options.use_config(config)


def main() -> None:
    # JSON is UTF-8, whatever the locale.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        app(prog_name="shadowscore")
    except ShadowscoreError as error:
        output.note(error)
        sys.exit(error.exit_code)
