"""The time range and the segment that a page shows. Both live in the URL."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Annotated

from fastapi import Depends, Query
from sqlalchemy import Connection

from shadowscore.dashboards import links
from shadowscore.dashboards.site import ThisSite
from shadowscore.ledger.queue.funnel import first_traffic
from shadowscore.ledger.scores import rollups
from shadowscore.scorer.errors import InputError
from shadowscore.scorer.settings import parse_duration
from shadowscore.scorer.tally import ALL_TRAFFIC, Segment
from shadowscore.scorer.times import as_utc, floor_time, iso
from shadowscore.scorer.wording import counted

_HOUR, _WEEK = timedelta(hours=1), timedelta(days=7)
_UNITS = ((1440, "day"), (60, "hour"), (1, "minute"))
_PRESETS = {
    "1h": "1 hour",
    "6h": "6 hours",
    "24h": "24 hours",
    "7d": "7 days",
    "14d": "14 days",
    "30d": "30 days",
    "90d": "90 days",
}


@dataclass(frozen=True, slots=True)
class View:
    start: datetime
    end: datetime
    segment: Segment
    latest: datetime
    """The end of the hour that has the latest results."""
    is_fixed: bool
    """Whether the URL gives the end. Otherwise the range moves on with the latest results."""
    is_fitted: bool = False
    """Whether the usual week was cut short, because the traffic begins later."""

    presets = _PRESETS

    @property
    def preset(self) -> str:
        """Empty for a range of another length."""
        return next((one for one in _PRESETS if parse_duration(one) == self.end - self.start), "")

    @property
    def length(self) -> str:
        minutes = -((self.start - self.end) // timedelta(minutes=1))
        size, unit = next(one for one in _UNITS if minutes % one[0] == 0)
        return counted(minutes // size, unit)

    def link(self, route: str, **more: object) -> str:
        """With the range fixed, so that the link shows the same traces to whoever gets it."""
        own = {"start": iso(self.start), "end": iso(self.end)}
        return links.path(route, **(own | {"segment": links.segment(self.segment)} | more))

    def live_link(self, route: str, **more: object) -> str:
        """To a range of this length that moves on with the latest results."""
        length = self.preset or f"{-((self.start - self.end) // _HOUR)}h"
        return self.link(route, **(more | {"start": "", "end": "", "range": length}))


def ceil_time(moment: datetime, width: timedelta) -> datetime:
    return floor_time(moment - timedelta.resolution, width) + width


def read_segment(text: str) -> Segment:
    key, _, value = text.partition("=")
    return (key, value) if key else ALL_TRAFFIC


def read_time(text: str) -> datetime:
    try:
        moment = as_utc(datetime.fromisoformat(text))
    except (ValueError, OverflowError):
        raise InputError(f"{text[:40]!r} is not a time such as 2026-01-05T10:00Z.") from None
    if not 1971 < moment.year < 9000:
        raise InputError(f"The year {moment.year} is out of range.")
    return moment


def _read_length(text: str) -> timedelta:
    try:
        return parse_duration(text)
    except (ValueError, OverflowError):
        raise InputError(f"{text[:40]!r} is not a range such as 36h or 7d.") from None


def _exact_view(
    site: ThisSite,
    length: Annotated[str, Query(alias="range")] = "",
    start: str = "",
    end: str = "",
    until: str = "",
    segment: str = "",
) -> View:
    """`range` wins over `start`, as the filter box sends both when a preset is chosen."""
    with site.ledger.reading() as db:
        stored = rollups.time_range(db)
        latest = floor_time(min(stored[1], site.clock()) if stored else site.clock(), _HOUR) + _HOUR
        last = read_time(end) if end else floor_time(read_time(until), _HOUR) if until else latest
        first = last - (_read_length(length) if length else _WEEK)
        is_fitted = False
        if start and not length:
            first = read_time(start)
        elif stored and stored[0] > first and not (length or end or until):
            begins = _first_hour(db, stored[0])
            first, is_fitted = (begins, True) if first < begins < last else (first, False)
    if first >= last:
        raise InputError("The range must start before it ends.")
    return View(first, last, read_segment(segment), latest, bool(end or until), is_fitted)


def _first_hour(db: Connection, first_result: datetime) -> datetime:
    return floor_time(min(first_result, first_traffic(db) or first_result), _HOUR)


ExactView = Annotated[View, Depends(_exact_view)]
"""For lists, which read single results and so can begin and end at any time."""


async def _view(exact: ExactView) -> View:
    return replace(exact, start=floor_time(exact.start, _HOUR), end=ceil_time(exact.end, _HOUR))


ThisView = Annotated[View, Depends(_view)]
"""Widened to whole hours, by which the funnel and the audit are summed."""
