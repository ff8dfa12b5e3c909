"""`status`: counts per stage, and what is in the way."""

import typer

from shadowscore.cli import options


def register(app: typer.Typer) -> None:
    app.command()(status)


def status(config: options.Config = None, as_json: options.Json = False) -> None:
    """Count the traces at each stage, and show what is in the way."""
    from shadowscore.cli.status import show_status
    from shadowscore.workers.wiring import Wiring

    wiring = Wiring.load(config)
    with wiring.ledger as ledger:
        show_status(ledger, as_json=as_json, drift=wiring.settings.drift)
