"""A dead monitor cannot report itself, so an outside service listens for its pulse."""

from collections.abc import Mapping
from datetime import datetime, timedelta

import structlog

from shadowscore.integrations.channels.settings import AlertsSettings
from shadowscore.integrations.channels.web import SecretUrl
from shadowscore.scorer.errors import ServiceError

log = structlog.get_logger()

_EVERY = timedelta(minutes=1)


class Heartbeat:
    def __init__(self, settings: AlertsSettings, env: Mapping[str, str]) -> None:
        variable = settings.heartbeat_url_env
        self._url = SecretUrl(env, variable, "The heartbeat") if variable else None
        self._pinged_at: datetime | None = None
        self._fault: str | None = None

    async def ping(self, now: datetime) -> None:
        """Call it after each good monitor step. It asks once a minute at most, and never raises."""
        if self._url is None or (self._pinged_at and abs(now - self._pinged_at) < _EVERY):
            return
        self._pinged_at = now
        fault = await _fault_of(self._url)
        if fault and fault != self._fault:
            log.warning(fault)
        self._fault = fault


async def _fault_of(url: SecretUrl) -> str | None:
    try:
        response = await url.request("GET")
    except ServiceError as error:
        return str(error)
    if response.is_success:
        return None
    return f"The heartbeat answered {response.status_code}. Check the address in {url.variable}."
