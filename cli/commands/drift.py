"""`drift`: a score history through the live detectors."""

from typing import TYPE_CHECKING, Annotated

import typer

from shadowscore.cli import options, output
from shadowscore.scorer.errors import InputError
from shadowscore.scorer.wording import counted

if TYPE_CHECKING:
    from shadowscore.scorer.alerts import Notice


def register(app: typer.Typer) -> None:
    app.command()(drift)


def drift(
    file: options.File,
    segment: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="Watch each value of this column too. Repeatable."),
    ] = None,
    config: options.Config = None,
    as_json: options.Json = False,
) -> None:
    """Show the alerts that a score history raises. Rows hold timestamp, name and value."""
    from shadowscore.workers.offline.inputs import InputFile
    from shadowscore.workers.offline.replaying import FileReplay
    from shadowscore.workers.settings import load_settings

    loaded, given = load_settings(config), InputFile(file)
    settings = loaded.drift
    if segment:
        settings = settings.model_copy(update={"segments": tuple(dict.fromkeys(segment))})
    replay = FileReplay(given, settings, loaded.alerts.floors)
    if missing := [column for column in segment or () if column not in replay.segment_keys]:
        raise InputError(f"No score in {file} has a value for --segment {missing[0]}.")
    notices, notes = replay.run()
    _show(notices, as_json=as_json)
    raised, scores = sum(notice.change == "raised" for notice in notices), replay.scores
    unscored = given.good - scores - replay.left_out
    blank = f" {unscored:,} rows have no score." if unscored else ""
    output.note(f"{counted(scores, 'score')} raised {counted(raised, 'alert')}.{blank}")
    if replay.left_out:
        output.note(f"Left out {counted(replay.left_out, 'row')} marked `on_trial`.")
    for note in notes:
        output.note(note)
    given.raise_if_bad()


def _show(notices: "list[Notice]", *, as_json: bool) -> None:
    from shadowscore.scorer.drift.wording import time_text
    from shadowscore.scorer.incidents import grouped

    raised = [one.alert for one in notices if one.change in ("raised", "escalated")]
    if as_json:
        for alert in raised:
            at = {"raised_at": alert.found_at, "opened_at": alert.raised_at}
            output.emit(alert.to_json() | at)
        return
    ended = {one.alert.id: one.alert for one in notices if one.change == "resolved"}
    for incident in grouped({alert.id: alert for alert in raised}.values()):
        lead, *rest = incident.ranked
        began = min(one.found_at for one in incident.criticals or incident.members)
        output.say(f"{time_text(began)} [{lead.severity}] {lead.summary}")
        also = [f"- [{one.severity}] {one.summary}" for one in rest]
        for line in [*lead.explanation, *(["In the same incident:", *also] if also else [])]:
            output.say(f"  {line}")
        if all(one.id in ended for one in incident.members):
            last = max(ended[one.id].resolved_at or began for one in incident.members)
            output.say(f"{time_text(last)} [resolved] {ended[lead.id].resolution}")
