"""One score: over time, by segment and by value."""

from fastapi import APIRouter, HTTPException, Request, Response
from sqlalchemy import Connection

from shadowscore.dashboards.charts import Chart
from shadowscore.dashboards.pages.overview import segment_choices
from shadowscore.dashboards.rendering import page
from shadowscore.dashboards.site import ThisSite
from shadowscore.dashboards.timelines import marks, timeline
from shadowscore.dashboards.view import ThisView
from shadowscore.ledger.feedback import scores as feedback
from shadowscore.ledger.feedback import series as feedback_series
from shadowscore.ledger.scores import instruments, rollups
from shadowscore.ledger.scores.instruments import Series
from shadowscore.scorer.verdict import PASSED_BY_UNIT, as_rate

router = APIRouter()


def series_of(db: Connection, name: str, instrument: str | None) -> tuple[Series, list[Series]]:
    """The named or else the current series of a score, and all of them."""
    every = [one for one in instruments.all_series(db) if one.name == name]
    chosen = [one for one in every if not instrument or one.instrument == instrument]
    if not chosen:
        raise HTTPException(404, "There is no such score. The overview lists them.")
    return max(chosen, key=lambda one: (one.current, not one.on_trial)), every


@router.get("/score")
def score(
    request: Request, site: ThisSite, view: ThisView, name: str, instrument: str = ""
) -> Response:
    with site.ledger.reading() as db:
        series, every = series_of(db, name, instrument)
        key, times = (name, series.instrument), (view.start, view.end)
        segments = rollups.by_segment(db, key, *times, site.drift.counted_segments)
        scored = [
            (segment, tally) for segment, tally in segments.items() if as_rate(name, tally).count
        ]
        overall = rollups.by_segment(db, key, *times, [""]).values()
        is_verdict, is_ordered = name in PASSED_BY_UNIT.values(), series.scale.ordered
        imported = {one.instrument: one for one in feedback_series.stored(db).values()}
        meaning = imported.get(series.instrument)
        return page(
            request,
            "score",
            view=view,
            segments=segment_choices(db, site, view),
            series=series,
            others=[one for one in every if one != series],
            chart=Chart(
                timeline(db, series, *times, view.segment, site.drift.window), floors=site.floors
            ),
            marks=marks(db, *times),
            distribution=rollups.distribution(db, key, *times) if is_ordered else {},
            feedback=meaning,
            categories=feedback.categories(db, name, *times) if meaning and is_ordered else {},
            by_segment=sorted(scored, key=lambda pair: as_rate(name, pair[1]).mean or 0),
            undecided=sum(one.uncertain for one in overall) if is_verdict else 0,
            is_verdict=is_verdict,
        )
