"""One step of the monitor."""

import asyncio
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from shadowscore.ledger.alerts import alert_news, grouping
from shadowscore.ledger.database import Ledger
from shadowscore.scorer.drift.settings import DriftSettings
from shadowscore.scorer.floors.settings import Floor
from shadowscore.workers.monitor import failure_floors
from shadowscore.workers.monitor.health_alerts import watch_health, watch_judge_pause
from shadowscore.workers.monitor.mean_floors import MeanFloors
from shadowscore.workers.monitor.scores import watch_scores


@dataclass(frozen=True, slots=True)
class Monitor:
    ledger: Ledger
    settings: DriftSettings
    channels: Collection[str] = ()
    """Their outbox destinations."""
    polled_source: str | None = None
    floors: Sequence[Floor] = ()
    lowest_chances: Mapping[str, float] = field(default_factory=dict)
    """Of the floors' scores, by name."""
    late: timedelta = timedelta()
    """How long the source may take to show a trace."""

    async def step(self, now: datetime, *, backfill: bool = False) -> None:
        """A backfill notifies nobody, and of the service's troubles can show only a pause."""
        await self._watch_failures(now)
        await asyncio.to_thread(watch_scores, self.ledger, self.settings, now)
        late = 2 * self.late + self.settings.deadline
        means = MeanFloors(self.ledger, self.settings, self.floors, self.lowest_chances, late)
        await asyncio.to_thread(means.watch, now)
        if backfill:
            await self.ledger.write(watch_judge_pause, now)
            await self.ledger.write(grouping.assign, self.settings.window, now)
        else:
            await self.ledger.write(watch_health, self.settings, self.polled_source, now)
            await self.ledger.write(
                alert_news.tell, self.channels, now, window=self.settings.window
            )

    async def page_failures(self, now: datetime) -> None:
        """The part of a step that must not wait for the rest."""
        if await self._watch_failures(now):
            await self.ledger.write(
                alert_news.tell, self.channels, now, kind="floor", window=self.settings.window
            )

    async def _watch_failures(self, now: datetime) -> bool:
        """Says whether there was anything to do."""
        had_work = more = await self.ledger.read(failure_floors.has_work, self.floors)
        while more:
            more = await self.ledger.write(failure_floors.watch_failures, self.floors, now)
        return had_work
