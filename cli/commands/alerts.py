"""`alerts`: list them, answer them, and test the channels."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from shadowscore.cli import options, output
from shadowscore.scorer.errors import InputError

if TYPE_CHECKING:
    from sqlalchemy import Connection

    from shadowscore.scorer.alerts import Alert
    from shadowscore.scorer.incidents import Incident

group = typer.Typer(rich_markup_mode=None)
AlertId = Annotated[str, typer.Argument(metavar="ALERT_ID")]
Note = Annotated[str | None, typer.Option(help="Kept with the alert.")]


def register(app: typer.Typer) -> None:
    app.add_typer(group, name="alerts")


@group.callback(invoke_without_command=True)
def alerts(
    context: typer.Context,
    only_open: Annotated[bool, typer.Option("--open", help="Leave out those that ended.")] = False,
    since: options.Since = None,
    config: options.Config = None,
    as_json: options.Json = False,
) -> None:
    """Show open and past incidents, and the snoozes in force."""
    if context.invoked_subcommand:
        options.use_config(config)
        return
    from shadowscore.ledger.alerts import alerts as stored
    from shadowscore.ledger.alerts import bands
    from shadowscore.ledger.alerts.explaining import explained
    from shadowscore.ledger.sql import database_now
    from shadowscore.scorer.drift.wording import time_text
    from shadowscore.scorer.incidents import grouped
    from shadowscore.workers.wiring import Wiring

    start, _ = options.time_range(since, None)
    wiring = Wiring.load(config)
    with wiring.ledger as ledger, ledger.reading() as db:
        found = stored.listed(db, only_open=only_open, since=start)
        found = [explained(db, one) for one in found]
        snoozes = stored.snoozes(db, database_now(db))
        learning = bands.learning_note(db, wiring.settings.drift)
    if as_json:
        for alert in sorted(found, key=lambda one: one.resolved_at is not None):
            output.emit(alert.to_json())
    else:
        for incident in sorted(grouped(found), key=lambda one: one.resolved_at is not None):
            _show(incident)
    for one in snoozes:
        (output.note if as_json else output.say)(
            f"Snoozed by {one.person} until {time_text(one.until)}: {one.alert.title}. "
            f"To end it: shadowscore alerts unsnooze {one.alert.id}"
        )
    if not found:
        output.note("No alerts.")
    if learning:
        output.note(learning)


def _show(incident: "Incident") -> None:
    lead, *rest = incident.ranked
    output.say(_heading(lead))
    output.say(f"  {lead.summary} {lead.resolution or ''}".rstrip())
    for line in () if lead.resolved_at else lead.explanation:
        output.say(f"  {line}")
    if rest:
        output.say("  In the same incident:")
    for alert in rest:
        output.say(f"    {_heading(alert)}")
        output.say(f"      {alert.summary} {alert.resolution or ''}".rstrip())


def _heading(alert: "Alert") -> str:
    from shadowscore.scorer.drift.wording import time_text

    state = f"ended {time_text(alert.resolved_at)}" if alert.resolved_at else "OPEN"
    state += f", acknowledged by {alert.acknowledged_by}" if alert.acknowledged_by else ""
    state += f", snoozed until {time_text(alert.snoozed_until)}" if alert.snoozed_until else ""
    return f"{alert.id}  {alert.severity}  {alert.title}  {time_text(alert.raised_at)}  {state}"


def _act(config: Path | None, as_json: bool, act: "Callable[[Connection], Alert]") -> None:
    from shadowscore.ledger.alerts import alerts as stored
    from shadowscore.workers.wiring import Wiring

    with Wiring.load(config).ledger as ledger, ledger.writing() as db:
        alert = act(db)
        incident = stored.incident_of(db, alert)
    if as_json:
        output.emit(alert.to_json())
    else:
        _show(incident)


@group.command()
def acknowledge(
    alert_id: AlertId,
    by: options.Person = None,
    note: Note = None,
    config: options.Config = None,
    as_json: options.Json = False,
) -> None:
    """Say that you are on the incident. Only new alerts, an escalation and the end are sent."""
    from shadowscore.ledger.alerts import alerts as stored

    _act(config, as_json, lambda db: stored.acknowledge(db, alert_id, options.person(by), note))


@group.command()
def accept(
    alert_id: AlertId,
    by: options.Person = None,
    note: Note = None,
    config: options.Config = None,
    as_json: options.Json = False,
) -> None:
    """Close the alert, and make its new level the baseline."""
    from shadowscore.ledger.alerts import alerts as stored

    _act(config, as_json, lambda db: stored.accept(db, alert_id, options.person(by), note))
    output.note(
        "Its baseline starts again where the alert began. If that is under 12 windows ago, the "
        "score cannot alert until it has them; `shadowscore alerts` says for how long."
    )


@group.command()
def undo(
    alert_id: AlertId,
    by: options.Person = None,
    note: Note = None,
    config: options.Config = None,
    as_json: options.Json = False,
) -> None:
    """Take an accept back. If the score is still low, a new alert is raised."""
    from shadowscore.ledger.alerts import alerts as stored

    _act(config, as_json, lambda db: stored.undo(db, alert_id, options.person(by), note))


@group.command()
def resolve(
    alert_id: AlertId,
    by: options.Person = None,
    note: Note = None,
    config: options.Config = None,
    as_json: options.Json = False,
) -> None:
    """Close the incident. If its cause goes on, a new one is raised."""
    from shadowscore.ledger.alerts import alerts as stored

    _act(config, as_json, lambda db: stored.resolve(db, alert_id, options.person(by), note))


@group.command()
def snooze(
    alert_id: AlertId,
    duration: Annotated[str, typer.Option("--for", help="Such as 2h. 0s ends a snooze.")] = "4h",
    by: options.Person = None,
    note: Note = None,
    config: options.Config = None,
    as_json: options.Json = False,
) -> None:
    """Hold back this kind of alert on its score and segment."""
    from shadowscore.ledger.alerts import alerts as stored
    from shadowscore.scorer.settings import parse_duration

    try:
        length = parse_duration(duration)
    except ValueError as error:
        raise InputError(f"--for: {error}.") from None
    _act(config, as_json, lambda db: stored.snooze(db, alert_id, options.person(by), length, note))


@group.command()
def unsnooze(
    alert_id: AlertId,
    by: options.Person = None,
    note: Note = None,
    config: options.Config = None,
    as_json: options.Json = False,
) -> None:
    """End a snooze. What it held back is sent."""
    snooze(alert_id, "0s", by, note, config, as_json)


@group.command("test")
def send_test(
    channel: Annotated[str | None, typer.Argument(metavar="[CHANNEL]")] = None,
    config: options.Config = None,
    as_json: options.Json = False,
) -> None:
    """Send a test message to every channel, or to one."""
    import asyncio

    from shadowscore.integrations.channels import delivery
    from shadowscore.workers.logs import configure_logs
    from shadowscore.workers.wiring import Wiring

    wiring = Wiring.load(config)
    configure_logs(wiring.env)
    faults = asyncio.run(delivery.send_test(wiring.settings.alerts, wiring.env, channel))
    for name, fault in faults.items():
        if as_json:
            output.emit({"channel": name, "sent": not fault, "error": fault and str(fault)})
        else:
            output.say(f"{name}: {fault or 'sent'}")
    raise typer.Exit(max((fault.exit_code for fault in faults.values() if fault), default=0))
