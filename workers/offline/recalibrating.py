"""Telling a calibration's items again in a later run, to say what changed."""

from collections import Counter
from collections.abc import Sequence

from shadowscore.integrations.files.labelled import LabelledRow
from shadowscore.ledger.offline import past_calibrations
from shadowscore.scorer.calibration.change import PastCalibration, since_last
from shadowscore.scorer.calibration.ratings import PassRule, Rated, shown
from shadowscore.scorer.calibration.report import CalibrationReport
from shadowscore.scorer.errors import ShadowscoreError
from shadowscore.scorer.hashing import digest
from shadowscore.scorer.times import utc_now
from shadowscore.workers import console
from shadowscore.workers.wiring import Wiring


def identify(row: LabelledRow, file_name: str) -> None:
    """A line's number moves as rows are added, and two files may use one id for different items."""
    rated, case = row.rated, row.case
    has_id = rated.id != f"line {row.line}"
    if case and (case.question or case.answer):
        rated.stable_id = None if has_id else digest(case.question or case.answer)
        rated.content = digest(case.question, case.answer)
    else:
        rated.content = digest(has_id or file_name, rated.group, sorted(map(shown, rated.humans)))


def with_change(
    wiring: Wiring, report: CalibrationReport, rows: Sequence[Rated], rule: PassRule
) -> CalibrationReport:
    """Also keeps this run's verdicts for the next, unless it has none."""
    labelled, seen = {}, Counter[tuple[str, str | None]]()
    for row in (row for row in rows if row.humans):
        item = (row.stable_id or row.id, row.content)
        seen[item] += 1
        labelled[digest(item, seen[item], length=16)] = row
    verdicts = {key: rule.judge(row.judge) for key, row in labelled.items()}
    if not any(verdicts.values()):
        return report
    new = PastCalibration(utc_now(), report.instrument, verdicts)
    try:
        with wiring.ledger as ledger, ledger.writing() as db:
            last = past_calibrations.replace(db, report.name, new)
    except ShadowscoreError as error:
        # Recorded verdicts can be measured without a ledger, as in a read-only folder.
        console.note(f"This run is not compared with the last, nor kept: {error}")
        return report
    change = last and since_last(labelled, last, rule, wiring.settings.calibration.hold_back)
    return report.model_copy(update={"since_last": change})
