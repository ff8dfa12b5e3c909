"""`init` and `doctor`."""

from contextlib import aclosing
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from shadowscore.cli import options, output
from shadowscore.scorer.errors import InputError

if TYPE_CHECKING:
    from shadowscore.workers.wiring import Wiring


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

    from shadowscore.workers.wiring import Wiring

    raise typer.Exit(asyncio.run(_examine(Wiring.load(config), as_json=as_json)))


async def _examine(wiring: "Wiring", *, as_json: bool) -> int:
    """Gives the exit code."""
    from shadowscore.cli.results import show_case
    from shadowscore.scorer.wording import counted
    from shadowscore.workers.doctor import Doctor

    examiner, code = Doctor(wiring), 0
    # Closed here, as a pipe that closes early would leave the connections to the collector.
    async with aclosing(examiner.examine()) as tests:
        async for name, detail, error in tests:
            code = max(code, error.exit_code if error else 0)
            if as_json:
                output.emit({"check": name, "ok": not error, "detail": detail})
            else:
                mark = "FAILED" if error else "warn" if "Warning: " in detail else "ok"
                output.say(f"{mark:7}{name:10} " + detail.replace("\n", f"\n{'':18}"))
    if not as_json:
        output.say()
        for kind in examiner.kinds:
            output.say(f"{kind.name}: {counted(len(kind.cases), 'trace')} read like this")
            show_case(wiring.settings.redaction.case(kind.cases[0]))
    return code
