"""`summary`: the week against the one before, printed or sent."""

from typing import Annotated

import typer

from shadowscore.cli import options, output
from shadowscore.scorer.errors import InputError


def register(app: typer.Typer) -> None:
    app.command()(summary)


def summary(
    until: Annotated[
        str | None,
        typer.Option(
            metavar="TIME", help="The week's end, such as 2026-01-05 or 7d. Default: now."
        ),
    ] = None,
    send: Annotated[
        bool, typer.Option("--send", help="Also send it to the channels that page nobody.")
    ] = False,
    channel: Annotated[
        str | None, typer.Option(metavar="NAME", help="With --send: only to this channel.")
    ] = None,
    config: options.Config = None,
    as_json: options.Json = False,
) -> None:
    """Sum up the week: scores, incidents, review and spend."""
    import asyncio

    from shadowscore.integrations.channels import summaries
    from shadowscore.ledger.summary import weekly
    from shadowscore.scorer.summary import wording
    from shadowscore.scorer.times import utc_now
    from shadowscore.workers.logs import configure_logs
    from shadowscore.workers.wiring import Wiring

    if channel is not None and not send:
        raise InputError("--channel needs --send.")
    end = options.time_range(None, until)[1] or utc_now()
    if not 1971 < end.year < 9000:
        raise InputError(f"--until: the year {end.year} is out of range.")
    wiring = Wiring.load(config)
    channels = summaries.chosen(wiring.settings.alerts, channel) if send else []
    with wiring.ledger as ledger, ledger.reading() as db:
        found = weekly(db, end)
    title, text, figures = wording.title(found), wording.text(found), found.to_json()
    if not as_json:
        output.say(f"{title}\n{text}")
    if not send:
        if as_json:
            output.emit(figures)
        return
    configure_logs(wiring.env)
    sent = asyncio.run(summaries.send(channels, wiring.env, title, text, figures))
    if as_json:
        output.emit(figures | {"channels": [one.to_json() for one in sent]})
    for one in sent:
        output.note(f"{one.channel}: {one.error or one.skipped or 'sent'}")
    if all(one.skipped for one in sent):
        raise InputError(
            "The summary was not sent. Add a channel that takes warnings and is no pager."
        )
    raise typer.Exit(max((one.error.exit_code for one in sent if one.error), default=0))
