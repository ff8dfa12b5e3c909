"""Is the new version better?"""

from datetime import datetime, timedelta
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from shadowscore.dashboards import links
from shadowscore.dashboards.interval_chart import IntervalChart
from shadowscore.dashboards.rendering import page
from shadowscore.dashboards.site import ThisSite
from shadowscore.dashboards.view import read_time
from shadowscore.ledger import canary as stored
from shadowscore.scorer.canary import questions, wording
from shadowscore.scorer.canary.report import DEFAULT_MARGIN
from shadowscore.scorer.drift.settings import VERSION_KEYS
from shadowscore.scorer.errors import InputError
from shadowscore.scorer.times import iso

router = APIRouter()


@router.get("/canary")
def canary(
    request: Request,
    site: ThisSite,
    segment: Annotated[list[str], Query(default_factory=list)],
    by: str = "",
    old: str = "",
    new: str = "",
    margin: float = DEFAULT_MARGIN,
    until: str = "",
) -> Response:
    report, fault = None, None
    with site.ledger.reading() as db:
        days: dict[str, dict[str, tuple[datetime, datetime]]] = {}
        for (key, value), seen in sorted(stored.versions(db).items(), key=lambda one: one[1]):
            days.setdefault(key, {})[value] = seen
        choices = {key: list(days[key]) for key in sorted(days) if len(days[key]) > 1}
        by = by or next((key for key in (*VERSION_KEYS, *choices) if key in choices), "")
        values = choices.get(by, [])
        # Left over from another key, when only the key was changed in the form.
        if old not in values and new not in values:
            old, new = "", values[-1] if values else ""
        old = old or _predecessor(new, values)
        if values:
            try:
                mix = [key for key in segment if key != by]
                arms = questions.arms_of(by, old, new, mix, margin, ())
                report = stored.compare(db, arms, until=read_time(until) if until else None)
            except InputError as error:
                fault = str(error)
    scores = report.scores if report else ()
    asked = {"by": by, "old": old, "new": new, "segment": segment, "margin": margin}
    return page(
        request,
        "canary",
        choices=choices,
        asked=asked | {"until": until},
        report=report,
        # A period ends with its last result, and a list's end is exclusive.
        times=report and (report.period.start, report.period.end + timedelta(milliseconds=1)),
        fixed=links.path("/canary", **asked, until=iso(site.clock())),
        live=links.path("/canary", **asked),
        fault=fault,
        charts={one.name: IntervalChart(one, margin) for one in scores if one.looks},
        words=wording,
    )


def _predecessor(new: str, values: list[str]) -> str:
    """`values` are in the order in which they first appeared."""
    earlier = values[: values.index(new)] if new in values else []
    return next((one for one in reversed(earlier or values) if one != new), "")
