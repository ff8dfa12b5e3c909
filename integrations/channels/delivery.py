"""The channels that the settings name."""

import asyncio
from collections.abc import Mapping

from shadowscore.integrations.channels.channel import Channel
from shadowscore.integrations.channels.settings import AlertsSettings, ChannelSettings
from shadowscore.scorer.alerts import destination
from shadowscore.scorer.errors import InputError, ShadowscoreError


def destinations(settings: AlertsSettings, env: Mapping[str, str]) -> dict[str, Channel]:
    """By outbox destination. Address every message to all: each applies its own minimum severity.

    An unset variable or an unusable URL is an InputError now, and not at the first alert.
    """
    found = {destination(one.name): _channel(one, env) for one in settings.channels}
    for channel in found.values() if settings.dashboard_url else ():
        channel.dashboard_url = str(settings.dashboard_url).rstrip("/")
    return found


async def send_test(
    settings: AlertsSettings, env: Mapping[str, str], only: str | None = None
) -> dict[str, ShadowscoreError | None]:
    """Send a test message to every channel, or to the one named. Gives each one's fault, if any."""
    names = [one.name for one in settings.channels]
    if not names:
        raise InputError("No channel is set. Add an [[alerts.channels]] entry to the settings.")
    if only is not None and only not in names:
        raise InputError(f"No channel is named {only!r}. Use one of {', '.join(names)}.")

    async def attempt(one: ChannelSettings) -> tuple[str, ShadowscoreError | None]:
        try:
            await _channel(one, env).send_test()
        except ShadowscoreError as error:
            return one.name, error
        return one.name, None

    chosen = (one for one in settings.channels if only in (None, one.name))
    return dict(await asyncio.gather(*map(attempt, chosen)))


def _channel(settings: ChannelSettings, env: Mapping[str, str]) -> Channel:
    if settings.kind == "webhook":
        from shadowscore.integrations.channels.webhook import Webhook

        return Webhook(settings, env)
    from shadowscore.integrations.channels.services import Service

    return Service(settings, env)
