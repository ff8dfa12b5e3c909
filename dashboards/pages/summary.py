"""How did the week go?"""

from fastapi import APIRouter, Request, Response

from shadowscore.dashboards import links
from shadowscore.dashboards.rendering import page
from shadowscore.dashboards.site import ThisSite
from shadowscore.dashboards.view import read_time
from shadowscore.ledger.scores.weeks import WEEK
from shadowscore.ledger.summary import weekly
from shadowscore.scorer.summary import wording
from shadowscore.scorer.times import iso

router = APIRouter()


@router.get("/summary")
def summary(request: Request, site: ThisSite, until: str = "") -> Response:
    now = site.clock()
    end = read_time(until) if until else now
    with site.ledger.reading() as db:
        found = weekly(db, end)
    return page(
        request,
        "summary",
        summary=found,
        words=wording,
        is_fixed=bool(until),
        last_week=(end - 2 * WEEK, end - WEEK),
        earlier=links.path("/summary", until=iso(end - WEEK)),
        later=end < now
        and links.path("/summary", until=iso(end + WEEK) if end + WEEK < now else ""),
    )
