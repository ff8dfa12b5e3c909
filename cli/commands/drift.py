"""`drift`: a score history through the live detectors."""

from collections import defaultdict
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Annotated

import typer

from shadowscore.cli import options, output
from shadowscore.scorer.errors import InputError
from shadowscore.scorer.wording import counted

if TYPE_CHECKING:
    from shadowscore.scorer.alerts import Notice
    from shadowscore.scorer.reasons import PastReason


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
        past_result,
        past_score,
        segments_in,
    )
    from shadowscore.scorer.drift.replay import ScoreHistory
    from shadowscore.scorer.drift.subject import Subject
    from shadowscore.scorer.drift.wording import segment_text
    from shadowscore.scorer.floors.replay import FloorHistory
    from shadowscore.scorer.learning import learning_text, time_left
    from shadowscore.scorer.reasons import PastReason
    from shadowscore.workers.offline.inputs import InputFile
    from shadowscore.workers.settings import load_settings

    loaded = load_settings(config)
    settings, floors = loaded.drift, loaded.alerts.floors
    if segment:
        settings = settings.model_copy(update={"segments": tuple(dict.fromkeys(segment))})
    given, history, scores, found = InputFile(file), ScoreHistory(settings), 0, set[str]()
    held = FloorHistory(floors, settings)
    reasons: defaultdict[str, list[PastReason]] = defaultdict(list)

    def read(row: Row) -> PastScore | None:
        score = past_score(row, settings.counted_segments)
        if score and score.name in held.names:
            held.add(score.name, past_result(row, score), segments_in(row, held.segment_keys))
        if score and (row.get("reason") or row.get("comment")):
            past = past_result(row, score)
            if past.passed is not True:
                segments = (*score.segments, *segments_in(row, held.segment_keys))
                why = PastReason(score.timestamp, score.value, past.passed, segments, past.reason)
                reasons[score.name].append(why)
        return score

    for score in given.rows(COLUMNS, read):
        subject = Subject.of_score(score.name, score.instrument)
        history.add(subject, score.timestamp, score.value, score.segments, score.weight)
        scores += 1
        found.update(key for key, _ in score.segments)
    if missing := [column for column in segment or () if column not in found]:
        raise InputError(f"No score in {file} has a value for --segment {missing[0]}.")
    replayed = history.replay()
    notices = sorted([*replayed.notices, *held.replay()], key=_time_of)
    _show(_completed(notices, reasons, settings.window), as_json=as_json)
    raised = sum(notice.change == "raised" for notice in notices)
    blank = f" {given.good - scores:,} rows have no score." if given.good > scores else ""
    output.note(f"{counted(scores, 'score')} raised {counted(raised, 'alert')}.{blank}")
    left = {
        subject.name: time_left({band.start: band.count for band in bands}, settings)
        for subject, bands in replayed.bands.items()
        if bands and all(band.baseline is None for band in bands)
    }
    if text := learning_text(left, settings, "The file has too little history."):
        output.note(text)
    for floor in held.unmatched:
        output.note(f"The floor on {floor.score} in {segment_text(floor.segment)} got no score.")
    given.raise_if_bad()


def _completed(
    notices: "list[Notice]", reasons: "dict[str, list[PastReason]]", window: timedelta
) -> "list[Notice]":
    """With each alert's incident and reasons."""
    from shadowscore.scorer import incidents
    from shadowscore.scorer.reasons import in_history

    incident_ids, found = incidents.replayed(notices, window), []
    for notice in notices:
        alert = notice.alert
        why = in_history(alert, reasons.get(alert.name or "", ()))
        alert = alert.model_copy(update={"incident": incident_ids.get(alert.id), "reasons": why})
        found.append(notice.model_copy(update={"alert": alert}))
    return found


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


def _time_of(notice: "Notice") -> datetime:
    alert = notice.alert
    measured = None if alert.kind == "floor" else alert.until
    return alert.resolved_at or measured or alert.raised_at
