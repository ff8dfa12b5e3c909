"""What every page is given."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request

from shadowscore.dashboards.access import Access
from shadowscore.ledger.database import Ledger
from shadowscore.scorer.drift.settings import DriftSettings
from shadowscore.scorer.review.settings import ReviewSettings
from shadowscore.scorer.times import Clock, utc_now


@dataclass(frozen=True, slots=True)
class Site:
    ledger: Ledger
    access: Access
    drift: DriftSettings
    review: ReviewSettings
    clock: Clock = utc_now


async def _site(request: Request) -> Site:
    site: Site = request.app.state.site
    return site


ThisSite = Annotated[Site, Depends(_site)]
