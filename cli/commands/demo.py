"""`demo`: generated traffic with regressions in it, through the real pipeline."""

from typing import Annotated

import typer

from shadowscore.cli import options


def register(app: typer.Typer) -> None:
    app.command()(demo)


def demo(
    serve: Annotated[bool, typer.Option(help="Go on to serve the dashboard.")] = True,
    phoenix: Annotated[bool, typer.Option(help="Start a Phoenix for the eval spans.")] = True,
    judge: Annotated[
        str | None,
        typer.Option(metavar="MODEL", help="Also judge the latest traces, at OPENAI_BASE_URL."),
    ] = None,
    langfuse: Annotated[
        bool,
        typer.Option(
            "--langfuse", help="Send 20 traces to your own project, and score them there."
        ),
    ] = False,
    port: options.Port = options.DEFAULT_PORT,
    as_json: options.Json = False,
) -> None:
    """Find what goes wrong in a generated agent's traffic. Needs no key and no server."""
    from shadowscore.cli.demo_view import PrintedDemo
    from shadowscore.demo.script import DemoOptions, run

    run(DemoOptions(serve, phoenix, judge, langfuse, port), PrintedDemo(as_json))
