"""The traces' verdicts, summed over every suite that gave some."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import groupby

from sqlalchemy import Connection

from shadowscore.ledger.scores import instruments, rollups
from shadowscore.ledger.scores.instruments import Series
from shadowscore.scorer.tally import ALL_TRAFFIC, Segment, Tally
from shadowscore.scorer.times import END_OF_TIME, EPOCH
from shadowscore.scorer.units import Unit
from shadowscore.scorer.verdict import PASSED_BY_UNIT, UNFLAGGED_BY_UNIT

_HOUR = timedelta(hours=1)


def verdicts(
    db: Connection,
    start: datetime = EPOCH,
    end: datetime = END_OF_TIME,
    segment: Segment = ALL_TRAFFIC,
    unit: Unit = "trace",
) -> Tally:
    """A rescored trace has a verdict from each suite, and counts once."""
    total = Tally()
    for _, _, tally in _counted(db, start, end, segment, unit):
        total.add(tally)
    return total


def suites(
    db: Connection, start: datetime, end: datetime, segment: Segment, unit: Unit
) -> dict[str, list[tuple[datetime, datetime]]]:
    """By instrument, the stretches of time in which `verdicts` counts its verdicts."""
    by_hour: defaultdict[datetime, list[str]] = defaultdict(list)
    for hour, instrument, _ in _counted(db, start, end, segment, unit):
        by_hour[hour].append(instrument)
    found: defaultdict[str, list[tuple[datetime, datetime]]] = defaultdict(list)
    # Hours without a verdict end no stretch, which keeps the stretches few enough for a query.
    for own, run in groupby(sorted(by_hour), key=lambda hour: sorted(by_hour[hour])):
        hours = list(run)
        for instrument in own:
            found[instrument].append((hours[0], hours[-1] + _HOUR))
    return dict(found)


def _counted(
    db: Connection, start: datetime, end: datetime, segment: Segment, unit: Unit
) -> Iterator[tuple[datetime, str, Tally]]:
    """Each hour takes the suites that saw most of it, for as long as it has traces left for them.

    A suite on trial comes last, however much it saw.
    """

    def hours(series: tuple[str, str]) -> dict[datetime, Tally]:
        cells = rollups.windows(
            db, start, end, _HOUR, segment_keys=segment[:1], segment_value=segment[1], series=series
        )
        return {cell.bucket: tally for cell, tally in cells.items()}

    by_hour: defaultdict[datetime, list[tuple[Series, Tally]]] = defaultdict(list)
    for series in instruments.all_series(db):
        if series.name == PASSED_BY_UNIT[unit]:
            for hour, tally in hours((series.name, series.instrument)).items():
                by_hour[hour].append((series, tally))
    finished = hours((UNFLAGGED_BY_UNIT[unit], ""))
    for hour, own in by_hour.items():
        left = max(map(_size, [finished.get(hour, Tally()), *(tally for _, tally in own)]))
        own.sort(key=lambda one: (one[0].on_trial, -_size(one[1]), not one[0].current))
        for series, tally in own:
            if _size(tally) <= left:
                left -= _size(tally)
                yield hour, series.instrument, tally


def _size(tally: Tally) -> int:
    return tally.count + tally.undecided + tally.not_applicable + tally.skipped
