"""The items that are measured but never shown, so that a rubric cannot be tuned to them."""

from shadowscore.scorer.calibration.ratings import Rated
from shadowscore.scorer.hashing import uniform


def is_held_back(row: Rated, share: float) -> bool:
    """No other row has a say, and a larger share holds back all that a smaller one does."""
    return uniform("held back", row.group or row.stable_id or row.id) < share
