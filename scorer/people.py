"""People are the unit of evidence: twenty bad turns of one user are one observation, not twenty.

An id that is always busy is no person, but a tenant or a service account. Counted once, it would
leave nothing to watch where all traffic has one id, so it counts for what it usually sends.
"""

import heapq
from collections.abc import Mapping
from dataclasses import dataclass, field

from shadowscore.scorer.hashing import digest

_SLACK = 2
_REMEMBERED = 200


def user_key(user_id: str | None) -> str | None:
    """Hashed, as these keys are stored where `erase` does not look."""
    return f"user {digest(user_id, length=12)}" if user_id else None


def session_key(session_id: str | None) -> str | None:
    return f"session {digest(session_id, length=12)}" if session_id else None


@dataclass(slots=True)
class Regulars:
    """How much traffic the busiest ids usually have in a window. The ledger stores it."""

    weights: dict[str, float] = field(default_factory=dict)
    everyone: float = 0
    windows: int = 0

    def share_counted(self, person: str, results: float, weight: float) -> float:
        """Of a person's results in one window, which together have that weight."""
        return min(1, max(1 / results, _SLACK * self.weights.get(person, 0) / weight))

    def stands_out(self, person: str, weight: float, everyone: float) -> bool:
        """Whether they sent far more than is usual for them, and not as part of a general rush."""
        usual = self.weights.get(person, 0)
        has_grown = weight > 2 * _SLACK * usual
        return has_grown and weight * self.everyone >= _SLACK * usual * everyone

    def note(self, weights: Mapping[str, float], everyone: float, memory: int) -> None:
        """Take in one window. About `memory` windows are remembered."""
        self.windows = min(self.windows + 1, memory)
        step = 1 / self.windows
        usual = {person: weight * (1 - step) for person, weight in self.weights.items()}
        for person, weight in weights.items():
            usual[person] = usual.get(person, 0) + weight * step
        self.weights = dict(heapq.nlargest(_REMEMBERED, usual.items(), key=lambda one: one[1]))
        self.everyone += (everyone - self.everyone) * step
