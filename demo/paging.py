"""The live part of the demo: an unapproved write happens, and the running service pages."""

import asyncio
import time
from dataclasses import dataclass

from shadowscore.demo.traffic import DemoTraffic
from shadowscore.integrations.channels.channel import Channel
from shadowscore.ledger.queue import slices
from shadowscore.scorer.alerts import Alert, AlertMessage
from shadowscore.scorer.errors import ServiceError
from shadowscore.scorer.times import utc_now
from shadowscore.workers import finishing, service
from shadowscore.workers.tasks import publishing, running
from shadowscore.workers.wiring import Wiring

_PATIENCE_S = 120


@dataclass(frozen=True, slots=True)
class Page:
    alert: Alert
    delay_s: float
    """From the write to the channel."""
    is_in_sample: bool
    """Whether the usual sample would have had the trace."""


class Pager(Channel):
    """Stands where PagerDuty or Slack would, at the end of the same outbox."""

    def __init__(self) -> None:
        super().__init__("demo", "critical")
        self.alerts: asyncio.Queue[Alert] = asyncio.Queue()

    async def send_test(self) -> None:
        raise ServiceError("The demo's channel takes no test message.", transient=False)

    async def _deliver(self, message: AlertMessage) -> None:
        for notice in message.notices:
            self.alerts.put_nowait(notice.alert)


async def page_on_a_write(wiring: Wiring, traffic: DemoTraffic, pager: Pager) -> Page:
    await wiring.ledger.write(slices.move_cursor, wiring.source_name, traffic.end)
    to_pager = [one for one in wiring.publishers if one.destination is pager]
    periodic = [
        service.polling(wiring),
        # The rest of the monitor has just run, and would soon find that the traffic has stopped.
        *(one for one in wiring.duties.tasks(wiring.leases) if one.name == "floors"),
        *publishing(to_pager, wiring.leases),
    ]
    head, began = traffic.write_unapproved(utc_now()), time.monotonic()
    async with running(periodic, service.worker(wiring)):
        try:
            alert = await asyncio.wait_for(pager.alerts.get(), _PATIENCE_S)
        except TimeoutError:
            raise ServiceError(f"The write did not page within {_PATIENCE_S} s.") from None
        delay_s = time.monotonic() - began
        await finishing.published(wiring.ledger, to_pager, lambda _: None)
    return Page(alert, delay_s, wiring.settings.sampling.decide(head).fate == "sampled")
