"""`run`, and the same parts apart: `poll`, `work` and `monitor`."""

from typing import Annotated

import typer

from shadowscore.cli import options


def register(app: typer.Typer) -> None:
    for command in (run, poll, work, monitor):
        app.command()(command)


def run(
    once: Annotated[
        bool, typer.Option("--once", help="Serve no pages, and end when all is published.")
    ] = False,
    since: options.Since = None,
    until: options.Until = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Count the traces, estimate the cost, and stop.")
    ] = False,
    host: options.Host = options.DEFAULT_HOST,
    port: options.Port = options.DEFAULT_PORT,
    config: options.Config = None,
    as_json: options.Json = False,
) -> None:
    """Sample, evaluate, publish, alert and serve the dashboard. All run in one process.

    --since also backfills from that time; --until implies --once.
    """
    from shadowscore.cli import once as finite
    from shadowscore.cli import running
    from shadowscore.cli.wiring import Wiring

    start, end = options.time_range(since, until)
    wiring = Wiring.load(config)
    if dry_run:
        running.start(wiring, lambda pipeline: finite.dry_run(pipeline, start, end))
    elif once or end:
        running.start(wiring, lambda pipeline: finite.once(pipeline, start, end, as_json=as_json))
    else:
        running.start(
            wiring, lambda pipeline: running.live(pipeline, start, host, port), endless=True
        )


def poll(config: options.Config = None) -> None:
    """List and sample traces, and queue them for the workers."""
    from shadowscore.cli import running
    from shadowscore.cli.wiring import Wiring

    running.start(Wiring.load(config), running.poll, endless=True)


def work(config: options.Config = None) -> None:
    """Evaluate sampled traces. Start as many as needed."""
    from shadowscore.cli import running
    from shadowscore.cli.wiring import Wiring

    running.start(Wiring.load(config), running.work_on, endless=True)


def monitor(config: options.Config = None) -> None:
    """Publish, alert, draw the audit and remove old text."""
    from shadowscore.cli import running
    from shadowscore.cli.wiring import Wiring

    running.start(Wiring.load(config), running.monitor, endless=True)
