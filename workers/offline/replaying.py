"""A file of past scores, put through the detectors, the floors and the grouping into incidents."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime

from shadowscore.integrations.files.row import Row
from shadowscore.integrations.files.scores import (
    COLUMNS,
    PastScore,
    is_on_trial,
    not_applicable,
    past_result,
    past_score,
    segments_in,
)
from shadowscore.scorer import incidents
from shadowscore.scorer.alerts import Notice
from shadowscore.scorer.drift.replay import ScoreHistory
from shadowscore.scorer.drift.settings import DriftSettings
from shadowscore.scorer.drift.subject import Subject
from shadowscore.scorer.drift.wording import segment_text
from shadowscore.scorer.floors.replay import FloorHistory
from shadowscore.scorer.floors.settings import Floor
from shadowscore.scorer.learning import learning_text, time_left
from shadowscore.scorer.reasons import PastReason, in_history
from shadowscore.workers.offline.inputs import InputFile


class FileReplay:
    def __init__(self, given: InputFile, settings: DriftSettings, floors: Sequence[Floor]) -> None:
        self._settings = settings
        self._history, self._floors = ScoreHistory(settings), FloorHistory(floors, settings)
        self._reasons: defaultdict[str, list[PastReason]] = defaultdict(list)
        self.scores, self.segment_keys = 0, set[str]()
        on_trial = list(given.rows(COLUMNS, self._read))
        # Beside the watched series, a trial's would double each alert, and the floors' counts.
        self.left_out = len(on_trial) if self.scores else 0
        for row, score in () if self.left_out else on_trial:
            self._add(row, score)

    def _read(self, row: Row) -> tuple[Row, PastScore | None] | None:
        """Adds the row, or gives it back if it is a trial's."""
        score = past_score(row, self._settings.counted_segments)
        if is_on_trial(row):
            return row, score
        self._add(row, score)
        return None

    def _add(self, row: Row, score: PastScore | None) -> None:
        floors = self._floors
        if score is None:
            if blank := not_applicable(row):
                self._history.add_not_applicable(Subject.of_score(*blank[:2]), blank[2])
            return
        if score.name in floors.names:
            floors.add(score.name, past_result(row, score), segments_in(row, floors.segment_keys))
        if row.get("reason") or row.get("comment"):
            past = past_result(row, score)
            if past.passed is not True:
                segments = (*score.segments, *segments_in(row, floors.segment_keys))
                why = PastReason(score.timestamp, score.value, past.passed, segments, past.reason)
                self._reasons[score.name].append(why)
        subject = Subject.of_score(score.name, score.instrument)
        rest = (score.segments, score.weight, score.user_id, score.session_id)
        self._history.add(subject, score.timestamp, score.value, *rest)
        self.scores += 1
        self.segment_keys.update(key for key, _ in score.segments)

    def run(self) -> tuple[list[Notice], list[str]]:
        """The news in the order of time, and a sentence for each thing that was not watched."""
        replayed = self._history.replay()
        notices = sorted([*replayed.notices, *self._floors.replay()], key=_time_of)
        left = {
            subject.name: time_left({band.start: band.count for band in bands}, self._settings)
            for subject, bands in replayed.bands.items()
            if bands and all(band.baseline is None for band in bands)
        }
        notes = [learning_text(left, self._settings, "The file has too little history.")]
        notes += [
            f"The floor on {floor.score} in {segment_text(floor.segment)} got no score."
            for floor in self._floors.unmatched
        ]
        return self._completed(notices), [note for note in notes if note]

    def _completed(self, notices: list[Notice]) -> list[Notice]:
        """With each alert's incident and reasons."""
        incident_ids, found = incidents.replayed(notices, self._settings.window), []
        for notice in notices:
            alert = notice.alert
            why = in_history(alert, self._reasons.get(alert.name or "", ()))
            more = {"incident": incident_ids.get(alert.id), "reasons": why}
            found.append(notice.model_copy(update={"alert": alert.model_copy(update=more)}))
        return found


def _time_of(notice: Notice) -> datetime:
    alert = notice.alert
    measured = None if alert.kind == "floor" else alert.until
    return alert.resolved_at or measured or alert.raised_at
