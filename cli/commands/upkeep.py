"""`rescore`, `retry` and `erase`: changes to traces that are already in the ledger."""

from typing import Annotated

import typer

from shadowscore.cli import options, output
from shadowscore.scorer.errors import InputError, ServiceError
from shadowscore.scorer.wording import counted


def register(app: typer.Typer) -> None:
    for command in (rescore, retry, erase):
        app.command()(command)


def rescore(
    since: options.Since = None,
    until: options.Until = None,
    config: options.Config = None,
    as_json: options.Json = False,
) -> None:
    """Run new or changed evaluators on stored cases. This gives them a baseline."""
    from shadowscore.cli.status import show_new_series, show_run
    from shadowscore.workers import once, service
    from shadowscore.workers.wiring import Wiring

    start, end = options.time_range(since, until)
    if start is None:
        raise InputError("rescore needs --since, such as --since 7d.")

    async def job(wiring: Wiring) -> None:
        left = await once.rescore(wiring, start, end)
        show_run(wiring, left, as_json=as_json)
        if not as_json:
            show_new_series(wiring, start, end)
        if any(one.is_outage for one in left):
            raise typer.Exit(ServiceError.exit_code)

    service.start(Wiring.load(config), job)


def retry(
    trace_ids: Annotated[list[str] | None, typer.Argument(metavar="[TRACE_ID]...")] = None,
    config: options.Config = None,
    as_json: options.Json = False,
) -> None:
    """Try failed traces, results and writes again. Or only the named traces, incomplete too."""
    from shadowscore.ledger.queue import outbox, work
    from shadowscore.workers.wiring import Wiring

    with Wiring.load(config).ledger as ledger, ledger.writing() as db:
        traces = work.retry_results(db, trace_ids or ()) + work.retry_parked(db, trace_ids or ())
        writes = 0 if trace_ids else outbox.retry_failed(db)
    if as_json:
        output.emit({"traces": traces, "writes": writes})
    elif traces or writes:
        output.say(
            f"{counted(traces, 'trace')} and {counted(writes, 'write')} will be "
            "tried again by the running service, or by `shadowscore run --once`."
        )
    else:
        output.say("Nothing to try again. `shadowscore why TRACE_ID` explains any one trace.")


def erase(
    user_id: Annotated[str, typer.Argument(metavar="USER_ID")],
    config: options.Config = None,
    as_json: options.Json = False,
) -> None:
    """Remove the text of one user's traces from the ledger. Their scores stay."""
    from shadowscore.ledger.retention import erase_user
    from shadowscore.scorer.units import UNITS
    from shadowscore.workers.wiring import Wiring

    with Wiring.load(config).ledger as ledger:
        with ledger.writing() as db:
            erased = erase_user(db, user_id)
        ledger.empty_journal()
    counts = {unit: erased[unit] for unit in UNITS if erased[unit]}
    if as_json:
        output.emit({"user_id": user_id, "traces": 0} | {f"{u}s": n for u, n in counts.items()})
    elif counts:
        output.say(
            f"Erased the text of {', '.join(counted(n, unit) for unit, n in counts.items())}. "
            "Copies in Langfuse, in Phoenix and in backups are untouched."
        )
    else:
        output.say("No trace in the ledger has this user id.")
