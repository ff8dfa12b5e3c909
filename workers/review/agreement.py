"""The judges' agreement with the labels that the ledger holds now. Nothing is asked or stored."""

from typing import TYPE_CHECKING

from shadowscore.scorer.calibration.report import CalibrationReport
from shadowscore.scorer.errors import InputError
from shadowscore.workers.offline.calibrating import ledger_score
from shadowscore.workers.offline.concluding import CalibrationOptions, reports_on

if TYPE_CHECKING:
    from shadowscore.workers.wiring import Wiring


def current_agreement(wiring: "Wiring", name: str, instrument: str) -> CalibrationReport | None:
    """What `calibrate` would report. None without labels, or for a judge that is not set up."""
    asking, asked = (*wiring.suite.decisions, *wiring.suite.judges), CalibrationOptions()
    judge = next((one for one in asking if one.id == instrument and name in one.scales), None)
    if judge is None:
        return None
    with wiring.ledger.reading() as db:
        score = ledger_score(db, judge, name, by=())
    try:
        return reports_on(wiring, name, score, asked)[0] if score.rows else None
    except InputError:
        # Labels that cannot be compared must not hide the page; `calibrate` says what is wrong.
        return None
