"""What every channel shares: its minimum severity, and being an outbox destination."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from datetime import timedelta
from typing import Any

from shadowscore.scorer.alerts import AlertMessage, Severity
from shadowscore.scorer.errors import ServiceError

TEST_TITLE = "shadowscore test"
TEST_BODY = "This channel works. Nothing is wrong: someone ran `shadowscore alerts test`."


class RefusedMessageError(ServiceError):
    """The channel will never take this message, though it may take the next."""


class Channel(ABC):
    """Takes every message, and passes over those below its minimum severity."""

    payload_type = AlertMessage
    # A fault halfway through a batch would send its first half again.
    batch_size = 1
    confirm_after = timedelta(0)
    resend_after = timedelta(minutes=1)
    is_pager = False
    longest_text: int | None = None
    dashboard_url: str | None = None

    def __init__(self, name: str, min_severity: Severity) -> None:
        self.name, self.min_severity = name, min_severity

    async def send(self, outgoing: Mapping[str, AlertMessage]) -> dict[str, str]:
        refused = {}
        for message_id, message in outgoing.items():
            if self.min_severity in ("warning", message.severity):
                try:
                    await self._deliver(
                        message.model_copy(update={"dashboard": self.dashboard_url})
                    )
                except RefusedMessageError as error:
                    refused[message_id] = str(error)
        return refused

    async def confirm(self, outgoing: Mapping[str, AlertMessage]) -> set[str]:
        """No channel can be read back, so its acceptance has to do."""
        return set(outgoing)

    @abstractmethod
    async def send_test(self) -> None:
        """Send a test message now, whatever the minimum severity. Raises ServiceError."""

    async def send_summary(self, title: str, text: str, figures: Mapping[str, Any]) -> None:
        """Send it now, as news that needs no answer. Raises ServiceError."""
        raise ServiceError(f"The channel {self.name} cannot take a summary.", transient=False)

    @abstractmethod
    async def _deliver(self, message: AlertMessage) -> None: ...
