"""What every page is given."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from fastapi import Depends, Request

from shadowscore.dashboards.access import Access
from shadowscore.ledger.database import Ledger
from shadowscore.scorer.drift.settings import DriftSettings
from shadowscore.scorer.floors.settings import Floor
from shadowscore.scorer.gate.settings import GateSettings
from shadowscore.scorer.gate.upgrade import Upgrade
from shadowscore.scorer.judges.rubric_file import Rubric
from shadowscore.scorer.review.settings import ReviewSettings
from shadowscore.scorer.times import Clock, utc_now

if TYPE_CHECKING:
    from shadowscore.scorer.calibration.report import CalibrationReport


@dataclass(frozen=True, slots=True)
class Site:
    ledger: Ledger
    access: Access
    drift: DriftSettings
    review: ReviewSettings
    gate: GateSettings
    rubrics: Mapping[str, Rubric]
    """By the name of their judge, for reviewers."""
    clock: Clock = utc_now
    upgrade: Callable[[], Upgrade] | None = None
    """For a baseline run from an earlier release."""
    floors: Sequence[Floor] = ()
    agreement: Callable[[str, str], "CalibrationReport | None"] | None = None
    """Of a score and its instrument, with the labels that the ledger holds now."""


async def _site(request: Request) -> Site:
    site: Site = request.app.state.site
    return site


ThisSite = Annotated[Site, Depends(_site)]
