"""What a detector watches, and what it saw in one window."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal, NamedTuple, Self

from shadowscore.scorer.verdict import UNFLAGGED_BY_UNIT


class Subject(NamedTuple):
    """A mean in which higher is better: a score, or the share unflagged, decided or applicable."""

    kind: Literal["score_drop", "review_load", "unscored", "not_applicable"]
    name: str
    instrument: str

    @classmethod
    def of_score(cls, name: str, instrument: str) -> Self:
        is_load = name in UNFLAGGED_BY_UNIT.values() and not instrument
        return cls("review_load" if is_load else "score_drop", name, instrument)


@dataclass(frozen=True, slots=True)
class Band:
    start: datetime
    end: datetime
    count: int
    mean: float
    baseline: float | None = None
    """None while it is being learnt."""
    sigma: float | None = None
    """Of this window's mean: sampling error and the baseline's window-to-window variation."""

    @property
    def low(self) -> float | None:
        """2σ below the baseline."""
        return None if self.baseline is None else self.baseline - 2 * (self.sigma or 0)

    @property
    def high(self) -> float | None:
        return None if self.baseline is None else self.baseline + 2 * (self.sigma or 0)
