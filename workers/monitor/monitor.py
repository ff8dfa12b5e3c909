"""One step of the monitor."""

import asyncio
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

from shadowscore.ledger import alert_news
from shadowscore.ledger.database import Ledger
from shadowscore.scorer.drift.settings import DriftSettings
from shadowscore.workers.monitor.scores import watch_scores
from shadowscore.workers.monitor.troubles import watch_troubles


@dataclass(frozen=True, slots=True)
class Monitor:
    ledger: Ledger
    settings: DriftSettings
    channels: Collection[str] = ()
    """Their outbox destinations."""
    polled_source: str | None = None

    async def step(self, now: datetime, *, backfill: bool = False) -> None:
        """A backfill says nothing about how the service is doing now."""
        await asyncio.to_thread(watch_scores, self.ledger, self.settings, now)
        if not backfill:
            await self.ledger.write(watch_troubles, self.settings, self.polled_source, now)
            await self.ledger.write(alert_news.tell, self.channels, now)
