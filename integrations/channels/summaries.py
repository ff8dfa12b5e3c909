"""Sending the weekly summary, which must wake nobody."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from shadowscore.integrations.channels.delivery import destinations
from shadowscore.integrations.channels.settings import AlertsSettings, ChannelSettings
from shadowscore.scorer.errors import InputError, ShadowscoreError

# Slack takes 3,000 characters in a block, and that is the least of its limits.
_LONGEST_PART = 2800
_SHORTEST_PART = 500


@dataclass(frozen=True, slots=True)
class Delivery:
    channel: str
    skipped: str | None = None
    error: ShadowscoreError | None = None

    def to_json(self) -> dict[str, Any]:
        return {
            "channel": self.channel,
            "sent": not (self.skipped or self.error),
            "skipped": self.skipped,
            "error": self.error and str(self.error),
        }


def chosen(settings: AlertsSettings, only: str | None) -> list[ChannelSettings]:
    if not settings.channels:
        raise InputError("No channel is set. Add an [[alerts.channels]] entry to the settings.")
    if found := [one for one in settings.channels if only in (None, one.name)]:
        return found
    names = ", ".join(one.name for one in settings.channels)
    raise InputError(f"No channel is named {only!r}. Use one of {names}.")


async def send(
    channels: Sequence[ChannelSettings],
    env: Mapping[str, str],
    title: str,
    text: str,
    figures: Mapping[str, Any],
) -> list[Delivery]:
    """One channel's fault does not keep it from the others."""

    async def attempt(one: ChannelSettings) -> Delivery:
        if one.min_severity == "critical":
            return Delivery(one.name, "skipped, as it takes only critical alerts")
        try:
            (channel,) = destinations(AlertsSettings(channels=(one,)), env).values()
            if channel.is_pager:
                return Delivery(one.name, "skipped, as it is a pager")
            room = channel.longest_text
            parts = [text] if room is None else _parts(text, room - len(title))
            for number, part in enumerate(parts, 1):
                numbered = f"{title} ({number}/{len(parts)})" if len(parts) > 1 else title
                await channel.send_summary(numbered, part, figures)
        except ShadowscoreError as error:
            return Delivery(one.name, error=error)
        return Delivery(one.name)

    return list(await asyncio.gather(*map(attempt, channels)))


def _parts(text: str, room: int) -> list[str]:
    """Split between lines. An SMS or the like gets the first line, and not dozens of messages."""
    if room < _SHORTEST_PART:
        return [text.partition("\n")[0]]
    # A tenth is kept for the part's number, and for what the service escapes.
    size = min(room * 9 // 10, _LONGEST_PART)
    parts = []
    while len(text) > size:
        cut = max(text.rfind("\n-", 0, size), text.rfind("\n\n", 0, size))
        cut = cut if cut > 0 else size
        parts.append(text[:cut].rstrip())
        text = text[cut:].lstrip()
    return [*parts, text]
