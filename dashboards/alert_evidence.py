"""What an alert's page shows of the figure that the alert is about."""

from dataclasses import dataclass
from datetime import datetime
from functools import partial

from sqlalchemy import Connection

from shadowscore.dashboards import links
from shadowscore.dashboards.charts import Chart
from shadowscore.dashboards.pages.score import series_of
from shadowscore.dashboards.shares import SHARES, Share
from shadowscore.dashboards.site import Site
from shadowscore.dashboards.timelines import ChartMark, marks, timeline
from shadowscore.dashboards.view import ceil_time
from shadowscore.ledger.scores import rollups
from shadowscore.scorer.alerts import Alert
from shadowscore.scorer.tally import ALL_TRAFFIC, Segment, Tally
from shadowscore.scorer.times import floor_time
from shadowscore.scorer.verdict import as_rate

_MOST_SEGMENTS = 12


@dataclass(frozen=True, slots=True)
class Figure:
    tally: Tally
    link: str


@dataclass(frozen=True, slots=True)
class SegmentRow:
    segment: Segment
    before: Figure
    during: Figure


@dataclass(frozen=True, slots=True)
class AlertEvidence:
    share: Share | None
    charts: list[Chart]
    """That of the alert's segment, if it has one, and that of all traffic."""
    marks: list[ChartMark]
    rows: list[SegmentRow]
    more_rows: int


def evidence_for(db: Connection, site: Site, alert: Alert) -> AlertEvidence:
    assert alert.name is not None
    assert alert.until is not None
    series, _ = series_of(db, alert.name, alert.instrument)
    key, window, share = (series.name, series.instrument), site.drift.window, SHARES.get(alert.kind)
    measure = share.of if share else partial(as_rate, series.name)
    # A floor's incident begins at any time, and the rollups only at whole buckets.
    width = rollups.bucket_width(window)
    since = floor_time(alert.since, width)
    until = max(ceil_time(alert.until, width), since + width)

    def figures(start: datetime, end: datetime) -> dict[Segment, Figure]:
        found = rollups.by_segment(db, key, start, end, {"", *site.drift.segments})
        link = partial(links.traces, *key, start, end, result=share.amiss if share else None)
        return {one: Figure(measure(tally), link(one)) for one, tally in found.items()}

    before, new = figures(since - site.drift.baseline, since), Figure(Tally(), "")
    during = figures(since, until).items()
    rows = [SegmentRow(one, before.get(one, new), own) for one, own in during if own.tally.count]
    sign = -1 if share and share.is_rise_bad else 1
    rows.sort(
        key=lambda row: (
            row.segment != alert.segment,
            row.segment != ALL_TRAFFIC,
            sign * (row.during.tally.mean or 0),
        )
    )
    end = max(min(site.clock(), (alert.resolved_at or alert.until) + 6 * window), until)
    start = alert.since - max(24 * window, 2 * (alert.until - alert.since))

    def chart(segment: Segment) -> Chart:
        drawn = timeline(db, series, start, end, segment, window, share)
        has_bands = any(point.baseline is not None for point in drawn.points)
        usual = None if has_bands else before.get(segment, new).tally.mean
        return Chart(drawn, usual, () if share else site.floors)

    charts = [chart(one) for one in dict.fromkeys((alert.segment, ALL_TRAFFIC))]
    shown, more = rows[:_MOST_SEGMENTS], len(rows[_MOST_SEGMENTS:])
    return AlertEvidence(share, charts, marks(db, start, end), shown, more)
