"""Chat, email and pagers, through apprise."""

import asyncio
import re
import secrets
from collections.abc import Mapping
from typing import Any
from urllib.parse import unquote

from apprise import Apprise, AppriseAsset, NotifyFormat, NotifyType, OverflowMode

from shadowscore.integrations.channels import pagers
from shadowscore.integrations.channels.channel import TEST_BODY, TEST_TITLE, Channel
from shadowscore.integrations.channels.settings import ChannelSettings
from shadowscore.integrations.channels.web import secret
from shadowscore.scorer.alerts import AlertMessage
from shadowscore.scorer.errors import InputError, ServiceError

_TIMEOUT_S = 30
# Several chat services act on mentions and masked links even in plain text.
_ACTIVE = re.compile(r"(?<![\w/])@(?=[\w&!])|\](?=\()")
_SHORTEST_SECRET = 4


class Service(Channel):
    def __init__(self, settings: ChannelSettings, env: Mapping[str, str]) -> None:
        self._user, self._variable = f"The channel {settings.name}", settings.url_env
        self._url = secret(env, settings.url_env, self._user)
        service = self._new_service()
        self._is_pager, self._can_close = pagers.is_pager(service), pagers.can_close(service)
        self.is_pager, self.longest_text = self._is_pager, service.body_maxlen
        super().__init__(
            settings.name, settings.min_severity or ("critical" if self._is_pager else "warning")
        )

    async def send_test(self) -> None:
        kind = NotifyType.FAILURE if self._is_pager else NotifyType.INFO
        await self._notify(TEST_TITLE, TEST_BODY, kind, f"test-{secrets.token_hex(4)}")

    async def send_summary(self, title: str, text: str, figures: Mapping[str, Any]) -> None:
        await self._notify(title, text, NotifyType.INFO, "summary")

    async def _deliver(self, message: AlertMessage) -> None:
        if not self._is_pager:
            await self._notify(message.title, message.body, _kind(message), message.id)
            return
        # Anything else would wake someone a second time for the same incident.
        changes = ("raised", "escalated", *(["resolved"] if self._can_close else []))
        for report in message.reports:
            news = report.news
            one = message.model_copy(update={"notices": report.notices, "incidents": (news,)})
            if news.change in changes:
                await self._notify(one.title, one.body, _kind(one), news.id)
            # Only a pager that takes warnings has pages for these.
            if self._can_close and self.min_severity == "warning":
                for absorbed in news.absorbed:
                    text = f"It is part of incident {news.id}."
                    await self._notify(one.title, text, NotifyType.SUCCESS, absorbed)

    async def _notify(self, title: str, body: str, kind: NotifyType, incident: str) -> None:
        service = self._new_service()
        pagers.address(service, f"shadowscore-{incident}", kind)
        if service.overflow_mode == OverflowMode.UPSTREAM:
            # A service that refuses a long message would hold up all that follow it.
            service.overflow_mode = OverflowMode.TRUNCATE
        result = await asyncio.to_thread(
            Apprise(service).notify,
            _inert(body),
            _inert(title),
            kind,
            body_format=NotifyFormat.TEXT,
            timeout=_TIMEOUT_S,
        )
        with result:
            if result:
                return
            said = [one.message for one in result.logs() if one.level in ("WARNING", "ERROR")]
        cause = self._without_secrets(said[0]) if said else "no answer"
        raise ServiceError(
            f"{self._user} did not take the message ({cause}). Check the URL in {self._variable}."
        )

    def _new_service(self) -> Any:
        asset = AppriseAsset(app_id="shadowscore", app_desc="shadowscore", image_url_mask="")
        service = Apprise.instantiate(self._url, asset)
        if service is None:
            raise InputError(
                f"{self._user} needs an apprise URL in {self._variable}, such as "
                'slack://TOKEN_A/TOKEN_B/TOKEN_C. For your own receiver, set kind = "webhook".'
            )
        return service

    def _without_secrets(self, text: str) -> str:
        parts = re.split(r"[/:@?&=,]", self._url.partition("://")[2])
        for part in sorted({*parts, *map(unquote, parts)}, key=len, reverse=True):
            if len(part) >= _SHORTEST_SECRET:
                text = text.replace(part, "…")
        return " ".join(text.split())[:200].rstrip(".")


def _kind(message: AlertMessage) -> NotifyType:
    if all(notice.change == "resolved" for notice in message.notices):
        return NotifyType.SUCCESS
    return NotifyType.FAILURE if message.severity == "critical" else NotifyType.WARNING


def _inert(text: str) -> str:
    return _ACTIVE.sub("\\g<0>\N{ZERO WIDTH SPACE}", text)
