"""Can the judge be believed?"""

from typing import Any

from fastapi import APIRouter, Request, Response

from shadowscore.dashboards.rendering import page
from shadowscore.dashboards.site import ThisSite
from shadowscore.dashboards.view import ThisView
from shadowscore.ledger.feedback import comparison
from shadowscore.ledger.offline import calibrations
from shadowscore.ledger.review import audit
from shadowscore.ledger.scores import instruments, rollups
from shadowscore.scorer.calibration.wording import figures
from shadowscore.scorer.result import ASK_A_MODEL
from shadowscore.scorer.review import wording
from shadowscore.scorer.tally import ALL_TRAFFIC, Tally

router = APIRouter()


@router.get("/judge")
def judge(request: Request, site: ThisSite, view: ThisView) -> Response:
    judges: list[dict[str, Any]] = []
    with site.ledger.reading() as db:
        for series in sorted(instruments.all_series(db), key=lambda one: not one.current):
            if series.role not in ASK_A_MODEL:
                continue
            key = (series.name, series.instrument)
            report = calibrations.report(db, *key)
            live = rollups.by_segment(db, key, view.start, view.end, [""])
            judges.append(
                {
                    "series": series,
                    "spec": instruments.spec_of(db, series.instrument) or {},
                    "trust": calibrations.trust(db, *key),
                    "report": report,
                    "live": live.get(ALL_TRAFFIC, Tally()),
                }
            )
        audited = {one: audit.report(db, view.start, view.end, unit=one) for one in audit.units(db)}
        comparisons = comparison.compare(db, view.start, view.end, limit=20)
        missed = {one: audit.missed(db, view.start, view.end, 20, one) for one in audited}
    for one in judges:
        series = one["series"]
        one["current"] = site.agreement and site.agreement(series.name, series.instrument)
    return page(
        request,
        "judge",
        view=view,
        judges=judges,
        audits={
            unit: (wording.findings(one, unit), wording.caveats(one, unit))
            for unit, one in audited.items()
        },
        comparisons=comparisons,
        missed=missed,
        figures=figures,
    )
