"""Ids that are always busy, such as tenants, count for what they usually send in an hour."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime
from typing import NamedTuple

from shadowscore.scorer.people import Reading, Regulars, independent_groups
from shadowscore.scorer.summary.samples import Observation

_HOURS_REMEMBERED = 168
_LEAST_PRESENCE = 0.25


class Turn(NamedTuple):
    """One result of one id."""

    hour: datetime
    is_later: bool
    """Whether it is in the later of the two weeks."""
    session: str
    observation: Observation

    @property
    def counts(self) -> bool:
        return self.observation.value is not None and self.observation.weight > 0


def may_be_regular(turns: Sequence[Turn], hours: Collection[datetime]) -> bool:
    """A few bursts make nobody a regular, however large. `hours` are those with any result."""
    present = len({one.hour for one in turns})
    return present > 1 and present >= _LEAST_PRESENCE * len(hours)


def independent_turns(turns: Sequence[Turn], hours: Collection[datetime]) -> list[list[Turn]]:
    """One id's results in groups that each count once. For a person that is a single group."""
    if not may_be_regular(turns, hours):
        return [list(turns)]
    by_hour: defaultdict[datetime, list[Reading]] = defaultdict(list)
    for position, one in enumerate(turns):
        if one.counts:
            # Grouping ignores the value, so it can lead back to the turn.
            reading = Reading(one.hour, position, one.observation.weight, "id", session=one.session)
            by_hour[one.hour].append(reading)
    regulars, personal, apart = Regulars(), [one for one in turns if not one.counts], []
    for hour in sorted(hours):
        groups, weights = independent_groups(by_hour[hour], regulars)
        regulars.note(weights, sum(weights.values()), _HOURS_REMEMBERED)
        for person, readings in groups:
            group = [turns[int(one.value)] for one in readings]
            if person:
                personal += group
            else:
                apart.append(group)
    return [personal, *apart]
