"""A window's results with each person counted once. See `scorer/people.py`."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from shadowscore.scorer.drift.settings import DriftSettings
from shadowscore.scorer.drift.windows import Window, add_sums
from shadowscore.scorer.people import Regulars
from shadowscore.scorer.tally import ALL_TRAFFIC, Segment, Tally

_MOST_HEAVY_USERS = 3


class Part(NamedTuple):
    """Results of one window that share their person, session and segments.

    The first two are as `person_of` gives them.
    """

    person: str | None
    session: str | None
    segments: tuple[Segment, ...]
    tally: Tally


@dataclass(frozen=True, slots=True)
class HeavyUser:
    """Someone with unusually many results, and worse ones than the others. The ledger stores it."""

    person: str
    segments: tuple[Segment, ...]
    count: int
    weight: float
    total: float
    share_counted: float


class Discounted(NamedTuple):
    window: Window
    heavy_users: Sequence[HeavyUser]


def discount_all(
    windows: Mapping[datetime, Window],
    parts: Iterable[tuple[datetime, Sequence[Part]]],
    regulars: Regulars,
    settings: DriftSettings,
) -> Iterator[tuple[datetime, Discounted]]:
    """Gives the windows in which someone had too many results. `regulars` learns from them all.

    `parts` are each window's results that have a user or a session, in the order of time.
    """
    coming, memory = iter(parts), settings.baseline // settings.window
    ahead = next(coming, None)
    for start in sorted(windows):
        while ahead and ahead[0] < start:
            ahead = next(coming, None)
        own = ahead[1] if ahead and ahead[0] == start else ()
        if found := _discount(windows[start], own, regulars, memory):
            yield start, found


def _discount(
    window: Window, parts: Sequence[Part], regulars: Regulars, memory: int
) -> Discounted | None:
    everyone = window[ALL_TRAFFIC]
    alone = {part.person: part.tally.weight for part in parts if part.person}
    if len(alone) == sum(part.tally.count for part in parts):
        regulars.note(alone, everyone.weight, memory)
        return None
    shares, weights = [1.0] * len(parts), dict[str, float]()
    # Sessions first, so that a conversation counts once within a shared account too.
    for whose in (_session_within_user, lambda part: part.person):
        for person, own in _grouped(parts, whose).items():
            results = sum(parts[at].tally.count * shares[at] for at in own)
            weights[person] = sum(parts[at].tally.weight * shares[at] for at in own)
            share = regulars.share_counted(person, results, weights[person])
            for at in own:
                shares[at] *= share
    heavy = _heavy_users(parts, shares, regulars, everyone)
    regulars.note(weights, everyone.weight, memory)
    reduced = [(part, share) for part, share in zip(parts, shares, strict=True) if share < 1]
    return Discounted(_reduced(window, reduced), heavy) if reduced else None


def _session_within_user(part: Part) -> str | None:
    return None if part.session == part.person else part.session


def _grouped(parts: Sequence[Part], whose: Callable[[Part], str | None]) -> dict[str, list[int]]:
    positions = defaultdict(list)
    for position, part in enumerate(parts):
        if person := whose(part):
            positions[person].append(position)
    return positions


def _reduced(window: Window, parts: Iterable[tuple[Part, float]]) -> Window:
    sums = {segment: Tally() for segment in window}
    for segment, tally in window.items():
        add_sums(sums[segment], tally)
    for part, share in parts:
        own, left_out = part.tally, 1 - share
        # Results that are averaged into fewer observations scatter less.
        within = own.total_squared - own.total**2 / own.weight
        kept = max(0, own.count * share - 1) / max(1, own.count - 1)
        squares = own.total_squared * left_out + within * share * (1 - kept)
        excess = Tally(
            weight=own.weight * left_out,
            weight_squared=own.weight_squared * left_out,
            total=own.total * left_out,
            total_squared=squares,
        )
        for segment in (ALL_TRAFFIC, *part.segments):
            if segment in sums:
                add_sums(sums[segment], excess, -1)
    return sums


def _heavy_users(
    parts: Sequence[Part], shares: Sequence[float], regulars: Regulars, everyone: Tally
) -> list[HeavyUser]:
    found = []
    for person, own in _grouped(parts, lambda part: part.person).items():
        tallies = [parts[at].tally for at in own]
        count, weight = sum(one.count for one in tallies), sum(one.weight for one in tallies)
        if count > 1 and regulars.stands_out(person, weight, everyone.weight):
            segments = tuple(sorted({one for at in own for one in parts[at].segments}))
            counted = sum(parts[at].tally.weight * shares[at] for at in own) / weight
            total = sum(one.total for one in tallies)
            found.append(HeavyUser(person, segments, count, weight, total, counted))
    mean = (everyone.mean or 0) + 1e-9
    worse = [one for one in found if one.total <= mean * one.weight]
    return sorted(worse, key=lambda one: one.total - mean * one.weight)[:_MOST_HEAVY_USERS]
