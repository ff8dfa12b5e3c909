"""The latest trial of another judge."""

from fastapi import APIRouter, Request, Response

from shadowscore.dashboards.rendering import page
from shadowscore.dashboards.site import ThisSite
from shadowscore.ledger.offline import trials
from shadowscore.ledger.scores import instruments
from shadowscore.scorer.trial import wording

router = APIRouter()


@router.get("/judge/trial")
def trial(request: Request, site: ThisSite) -> Response:
    with site.ledger.reading() as db:
        report = trials.latest_report(db)
        in_use = {one.instrument for one in instruments.all_series(db) if one.current}
    return page(request, "trial", report=report, in_use=in_use, wording=wording)
