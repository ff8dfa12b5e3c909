"""People are the unit of evidence: twenty bad turns of one user are one observation, not twenty.

An id that is always busy is no person, but a tenant or a service account. Counted once, it would
leave nothing to watch where all traffic has one id, so it counts for what it usually sends.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache
from operator import itemgetter
from typing import NamedTuple

from shadowscore.scorer.hashing import digest

_SLACK = 2
_REMEMBERED, _FEWEST_WINDOWS = 200, 6


class Reading(NamedTuple):
    """One result with a value."""

    at: datetime
    value: float
    weight: float = 1
    person: str | None = None
    """Equal for the results of one user, or failing that of one session."""
    live: bool = True
    session: str | None = None


@lru_cache(maxsize=32_768)
def person_of(user_id: str | None, session_id: str | None = None) -> str | None:
    """The user, or else the session. Hashed, as it is stored where `erase` does not look."""
    kind, own = ("user", user_id) if user_id else ("session", session_id)
    return f"{kind} {digest(own, length=12)}" if own else None


@dataclass(slots=True)
class Regulars:
    """How much traffic the busiest ids usually have in a window. The ledger stores it."""

    weights: dict[str, float] = field(default_factory=dict)
    everyone: float = 0
    windows: int = 0

    def share_counted(self, person: str, results: float, weight: float) -> float:
        """Of a person's results in one window, which together have that weight."""
        return min(1, max(1 / results, _SLACK * self._usual(person) / weight))

    def has(self, person: str, weight_of_one: float) -> bool:
        """Whether they usually have a result in most windows."""
        return _SLACK * self._usual(person) >= weight_of_one

    def stands_out(self, person: str, weight: float, everyone: float) -> bool:
        """Whether they sent far more than is usual for them, and not as part of a general rush."""
        usual = self._usual(person)
        has_grown = weight > 2 * _SLACK * usual
        return has_grown and weight * self.everyone >= _SLACK * usual * everyone

    def note(self, weights: Mapping[str, float], everyone: float, memory: int) -> None:
        """Take in one window. About `memory` windows are remembered."""
        self.windows = min(self.windows + 1, memory)
        step = 1 / self.windows
        usual = {person: weight * (1 - step) for person, weight in self.weights.items()}
        for person, weight in weights.items():
            usual[person] = usual.get(person, 0) + weight * step
        if len(usual) > _REMEMBERED:
            usual = dict(sorted(usual.items(), key=itemgetter(1))[-_REMEMBERED // 2 :])
        self.weights = usual
        self.everyone += (everyone - self.everyone) * step

    def _usual(self, person: str) -> float:
        """Nobody is a regular at first, when one long conversation is most of what was seen."""
        return self.weights.get(person, 0) if self.windows >= _FEWEST_WINDOWS else 0


def independent_groups(
    readings: Sequence[Reading], regulars: Regulars
) -> tuple[list[tuple[str | None, list[Reading]]], dict[str, float]]:
    """One window's readings in groups that each count once, and every person's weight for `note`.

    A group has its person, unless they are a regular, whose groups have nothing in common.
    """
    people: dict[str | int, list[Reading]] = {}
    for position, one in enumerate(readings):
        people.setdefault(one.person or position, []).append(one)
    groups: list[tuple[str | None, list[Reading]]] = []
    weights = {}
    for own in people.values():
        count, person = 1, own[0].person
        sessions: dict[str | int, list[Reading]] = {}
        for position, one in enumerate(own):
            sessions.setdefault(one.session or position, []).append(one)
        if person:
            weights[person] = sum(one.weight for one in own) * len(sessions) / len(own)
            count = round(
                len(sessions) * regulars.share_counted(person, len(sessions), weights[person])
            )
        is_regular = person and regulars.has(person, own[0].weight)
        turns = list(sessions.values())
        for first in range(count):
            group = sorted(
                (one for some in turns[first::count] for one in some), key=lambda r: r.at
            )
            groups.append((None if is_regular else person, group))
    return groups, weights
