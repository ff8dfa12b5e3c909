"""A score over time, from the rollups and from the bands that the detectors stored."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import partial

from sqlalchemy import Connection

from shadowscore.dashboards import links
from shadowscore.dashboards.shares import Share
from shadowscore.dashboards.view import ceil_time
from shadowscore.ledger.alerts import bands
from shadowscore.ledger.offline import calibrations
from shadowscore.ledger.scores import events, rollups
from shadowscore.ledger.scores.instruments import Series
from shadowscore.scorer.calibration.trust import Trust
from shadowscore.scorer.drift.settings import VERSION_KEYS
from shadowscore.scorer.drift.subject import Band
from shadowscore.scorer.drift.windows import FEWEST_RESULTS
from shadowscore.scorer.drift.wording import segment_text
from shadowscore.scorer.evaluator import Scale
from shadowscore.scorer.result import ASK_A_MODEL
from shadowscore.scorer.tally import ALL_TRAFFIC, Segment, Tally
from shadowscore.scorer.times import floor_time
from shadowscore.scorer.verdict import as_rate

_MOST_POINTS, _FEWEST_POINTS, _MOST_MARKS = 170, 40, 12
_MULTIPLES = (1, 2, 3, 4, 6, 12, 24, 48, 96, 168, 360, 720, 1440)


@dataclass(frozen=True, slots=True)
class ChartMark:
    at: datetime
    text: str
    link: str | None = None


@dataclass(frozen=True, slots=True)
class ClassShare:
    label: str
    count: int
    share: float
    """Of all traffic, so that it differs from the share of the counts when rates differ."""
    link: str


@dataclass(frozen=True, slots=True)
class Timeline:
    series: Series
    start: datetime
    end: datetime
    total: Tally
    points: list[Band]
    learning: bool
    trust: Trust | None
    classes: Sequence[ClassShare] = ()
    """In place of points, for a series whose labels are neither good nor bad."""
    segment: Segment = ALL_TRAFFIC
    share: Share | None = None
    """What the points measure in place of the score."""
    failed: Sequence[int] = ()
    """For each point, how many of its results failed, or are amiss for the share."""


def class_shares(
    db: Connection, series: tuple[str, str], start: datetime, end: datetime
) -> list[ClassShare]:
    classes = rollups.classes(db, series, start, end)
    weight = sum(one.weight for one in classes.values()) or 1
    listed = partial(links.traces, *series, start, end, ALL_TRAFFIC)
    return [
        ClassShare(name, one.count, one.weight / weight, listed(category=name))
        for name, one in classes.items()
    ]


def timeline(
    db: Connection,
    series: Series,
    start: datetime,
    end: datetime,
    segment: Segment,
    window: timedelta,
    share: Share | None = None,
) -> Timeline:
    """Windows are joined until there are few enough to draw, and each has enough results."""
    key, width = (series.name, series.instrument), rollups.bucket_width(window)
    # A bucket is counted whole or not at all, and a point's link must cover the same time.
    start, end = floor_time(start, width), ceil_time(end, width)
    total = rollups.by_segment(db, key, start, end, [segment[0]]).get(segment, Tally())
    trust = calibrations.trust(db, *key) if series.role in ASK_A_MODEL else None
    measure = share.of if share else partial(as_rate, series.name)
    if share:
        series, total = replace(series, scale=Scale()), measure(total)
    if not series.scale.ordered:
        classes = class_shares(db, key, start, end)
        return Timeline(series, start, end, total, [], False, trust, classes)
    count = as_rate(series.name, total).count
    wanted = min(_MOST_POINTS, max(_FEWEST_POINTS, count / FEWEST_RESULTS))
    step = next(
        (window * n for n in _MULTIPLES if (end - start) / (window * n) <= wanted), end - start
    )
    cells = {}
    if total.count:
        cells = rollups.windows(
            db, start, end, step, segment_keys=segment[:1], segment_value=segment[1], series=key
        )
    cells = {cell: measure(tally) for cell, tally in cells.items()}
    has_band = total.count and segment == ALL_TRAFFIC and not share
    tested = bands.tested(db, key, floor_time(start, step), end, step) if has_band else []
    points = [
        _point(max(start, cell.bucket), min(end, cell.bucket + step), cells[cell], tested)
        for cell in sorted(cells)
        if cells[cell].count
    ]
    learning = not bands.has_baseline(db, key, end)
    amiss = [cells[cell].failed for cell in sorted(cells) if cells[cell].count]
    return Timeline(series, start, end, total, points, learning, trust, (), segment, share, amiss)


def _point(start: datetime, end: datetime, tally: Tally, tested: Sequence[Band]) -> Band:
    first = bisect_right(tested, start, key=lambda one: one.end)
    around = tested[first : bisect_left(tested, end, key=lambda one: one.start)]
    if not around:
        return Band(start, end, tally.count, tally.mean or 0)
    count = sum(one.count for one in around)
    baseline = sum(one.count * (one.baseline or 0) for one in around) / count
    variance = sum((one.count * (one.sigma or 0)) ** 2 for one in around) / count / tally.count
    return Band(start, end, tally.count, tally.mean or 0, baseline, math.sqrt(variance))


def marks(db: Connection, start: datetime, end: datetime) -> list[ChartMark]:
    """New releases, models and prompt versions, and changes to what measures them."""
    stored = rollups.time_range(db)
    found = [ChartMark(one.at, one.text) for one in events.listed(db, since=start) if one.at < end]
    new = [
        (day, segment)
        for segment, day in rollups.segments_seen(db, start, end).items()
        if segment[0] in VERSION_KEYS and stored and day > start - timedelta(days=1)
    ]
    for day, segment in sorted(new)[-_MOST_MARKS:]:
        at = rollups.first_bucket(db, segment, day)
        if stored and at and max(start, stored[0] + timedelta(hours=1)) <= at < end:
            canary = links.path("/canary", by=segment[0], new=segment[1])
            found.append(ChartMark(at, segment_text(segment), canary))
    return sorted(found, key=lambda one: one.at)[-_MOST_MARKS:]
