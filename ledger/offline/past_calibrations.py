"""The verdicts of each score's latest calibrations, under hashes of the items and with no text."""

from dataclasses import astuple
from datetime import datetime

from sqlalchemy import Connection

from shadowscore.ledger import state
from shadowscore.scorer.calibration.change import PastCalibration
from shadowscore.scorer.calibration.ratings import Side
from shadowscore.scorer.hashing import digest

_MOST_SETS, _MOST_ITEMS = 5, 20_000


def replace(db: Connection, score: str | None, new: PastCalibration) -> PastCalibration | None:
    """Stores it, and gives the latest before it on the same items.

    They are the same when at least half of the smaller set is in both.
    """
    name = f"past_calibrations:{digest(score)}"
    stored = state.get(db, name) or []
    # The lowest hashes, so that two runs on a huge set keep the same items.
    verdicts = {key: new.verdicts[key] for key in sorted(new.verdicts)[:_MOST_ITEMS]}

    def is_on_the_same(keys: set[str]) -> bool:
        return 2 * len(keys & verdicts.keys()) >= max(1, min(len(keys), len(verdicts)))

    last = next((one for one in stored if is_on_the_same(set(one["verdicts"]))), None)
    others = [one for one in stored if not one["verdicts"].keys() <= verdicts.keys()]
    own = {
        "at": new.at.isoformat(),
        "instrument": new.instrument,
        "verdicts": {key: side and astuple(side) for key, side in verdicts.items()},
    }
    state.put(db, name, [own, *others][:_MOST_SETS])
    if last is None:
        return None
    sides = {key: side and Side(*side) for key, side in last["verdicts"].items()}
    return PastCalibration(datetime.fromisoformat(last["at"]), last["instrument"], sides)
