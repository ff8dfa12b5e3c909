"""`drift`: a score history through the live detectors."""

from datetime import datetime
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
    from shadowscore.integrations.files.row import Row
    from shadowscore.integrations.files.scores import (
        COLUMNS,
        PastScore,
        not_applicable,
        past_result,
        past_score,
        segments_in,
    )
    from shadowscore.scorer.drift.replay import ScoreHistory
    from shadowscore.scorer.drift.subject import Subject
    from shadowscore.scorer.drift.wording import segment_text
    from shadowscore.scorer.floors.replay import FloorHistory
    from shadowscore.workers.offline.inputs import InputFile
    from shadowscore.workers.settings import load_settings

    loaded = load_settings(config)
    settings, floors = loaded.drift, loaded.alerts.floors
    if segment:
        settings = settings.model_copy(update={"segments": tuple(dict.fromkeys(segment))})
    given, history, scores, found = InputFile(file), ScoreHistory(settings), 0, set[str]()
    held = FloorHistory(floors, settings)

    def read(row: Row) -> PastScore | None:
        score = past_score(row, settings.counted_segments)
        if score and score.name in held.names:
            held.add(score.name, past_result(row, score), segments_in(row, held.segment_keys))
        if score is None and (blank := not_applicable(row)):
            history.add_not_applicable(Subject.of_score(*blank[:2]), blank[2])
        return score

    for score in given.rows(COLUMNS, read):
        subject = Subject.of_score(score.name, score.instrument)
        whose = (score.user_id, score.session_id)
        history.add(subject, score.timestamp, score.value, score.segments, score.weight, *whose)
        scores += 1
        found.update(key for key, _ in score.segments)
    if missing := [column for column in segment or () if column not in found]:
        raise InputError(f"No score in {file} has a value for --segment {missing[0]}.")
    replayed = history.replay()
    notices = sorted([*replayed.notices, *held.replay()], key=_time_of)
    for notice in notices:
        _show(notice, as_json=as_json)
    raised = sum(notice.change == "raised" for notice in notices)
    blank = f" {given.good - scores:,} rows have no score." if given.good > scores else ""
    output.note(f"{counted(scores, 'score')} raised {counted(raised, 'alert')}.{blank}")
    for name in replayed.unlearnt:
        output.note(f"{name}: too little history to learn a baseline.")
    for floor in held.unmatched:
        output.note(f"The floor on {floor.score} in {segment_text(floor.segment)} got no score.")
    given.raise_if_bad()


def _show(notice: "Notice", *, as_json: bool) -> None:
    from shadowscore.scorer.drift.wording import time_text

    alert = notice.alert
    if as_json and notice.change in ("raised", "escalated"):
        at = {"raised_at": alert.escalated_at or alert.raised_at, "opened_at": alert.raised_at}
        output.emit(alert.to_json() | at)
    elif not as_json:
        at_text = time_text(_time_of(notice))
        output.say(f"{at_text} {notice.headline}. {alert.resolution or alert.summary}")
        for trace in alert.worst:
            output.say(f"  - {trace.trace_id} {trace.reason}".rstrip())


def _time_of(notice: "Notice") -> datetime:
    alert = notice.alert
    measured = None if alert.kind == "floor" else alert.until
    return alert.resolved_at or measured or alert.raised_at
