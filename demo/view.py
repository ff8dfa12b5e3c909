"""What the demo has to show. The command prints it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from shadowscore.demo.paging import Page
from shadowscore.ledger.feedback.comparison import Comparison
from shadowscore.scorer.alerts import Alert
from shadowscore.scorer.canary.report import CanaryReport
from shadowscore.scorer.review.report import AuditReport
from shadowscore.scorer.tally import Tally
from shadowscore.workers.finishing import UnfinishedWork
from shadowscore.workers.serving import Dashboard
from shadowscore.workers.wiring import Wiring


@dataclass(frozen=True, slots=True)
class DemoFindings:
    open_alerts: Sequence[Alert]
    ended_alerts: int
    canary: CanaryReport
    thumbs: Comparison
    audit: AuditReport


class DemoView(Protocol):
    def findings(
        self, wiring: Wiring, found: DemoFindings, dashboard: Dashboard | None
    ) -> None: ...

    def paged(self, page: Page, dashboard: Dashboard | None) -> None: ...

    def judged(self, tallies: Mapping[str, Tally]) -> None: ...

    def in_langfuse(
        self, wiring: Wiring, left: Sequence[UnfinishedWork], link: str | None
    ) -> None: ...
