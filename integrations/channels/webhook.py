"""Alerts as JSON, signed as the Standard Webhooks specification describes."""

import base64
import hmac
import json
import re
import secrets
import time
from collections.abc import Mapping
from typing import Any

from shadowscore.integrations.channels.channel import (
    TEST_BODY,
    TEST_TITLE,
    Channel,
    RefusedMessageError,
)
from shadowscore.integrations.channels.settings import ChannelSettings
from shadowscore.integrations.channels.web import SecretUrl, secret
from shadowscore.scorer.alerts import AlertMessage
from shadowscore.scorer.errors import InputError, ServiceError
from shadowscore.scorer.hashing import digest

_FORMAT_VERSION = 1
_ENCODED = "whsec_"
_BAD_MESSAGE = (400, 413, 422)
_LONGEST_WAIT_S = 600


class Webhook(Channel):
    def __init__(self, settings: ChannelSettings, env: Mapping[str, str]) -> None:
        super().__init__(settings.name, settings.min_severity or "warning")
        assert settings.secret_env is not None
        self._url = SecretUrl(env, settings.url_env, f"The channel {self.name}")
        self._key_variable = settings.secret_env
        keys = _keys(secret(env, settings.secret_env, self._url.user), settings.secret_env)
        self._keys = keys[:1] if settings.single_signature else keys

    async def send_test(self) -> None:
        fields: dict[str, object] = {
            "severity": None,
            "title": TEST_TITLE,
            "text": TEST_BODY,
            "notices": [],
            "incidents": [],
        }
        await self._post("test", secrets.token_hex(16), fields)

    async def send_summary(self, title: str, text: str, figures: Mapping[str, Any]) -> None:
        # With every key of a test message, which receivers of this version already take.
        fields: dict[str, object] = {"severity": None, "title": title, "text": text, "notices": []}
        await self._post("summary", digest(title + text), fields | {"summary": figures})

    async def _deliver(self, message: AlertMessage) -> None:
        notices = [{"change": one.change, "alert": one.alert.to_json()} for one in message.notices]
        fields = {"severity": message.severity, "title": message.title, "text": message.body}
        incidents = [
            one.news.model_dump(mode="json", exclude={"others"})
            | ({"url": one.url} if one.url else {})
            for one in message.reports
        ]
        lists = {"notices": notices, "incidents": incidents}
        await self._post("alerts", digest(message.id), fields | lists)

    async def _post(self, kind: str, message_id: str, fields: Mapping[str, Any]) -> None:
        record = {"version": _FORMAT_VERSION, "type": kind, "id": message_id, **fields}
        body, sent_at = json.dumps(record).encode(), int(time.time())
        signatures = (signature(key, message_id, sent_at, body) for key in self._keys)
        headers = {
            "content-type": "application/json",
            "webhook-id": message_id,
            "webhook-timestamp": str(sent_at),
            "webhook-signature": " ".join(signatures),
        }
        response = await self._url.request("POST", body, headers)
        if response.is_success:
            return
        status, wait = response.status_code, response.headers.get("retry-after", "")
        problem = (
            f"{self._url.user} answered {status}. Check the receiver, the address in "
            f"{self._url.variable} and the key in {self._key_variable}."
        )
        if status in _BAD_MESSAGE:
            raise RefusedMessageError(problem, transient=False)
        raise ServiceError(
            problem,
            transient=status >= 500 or status in (408, 429),
            retry_after=min(int(wait), _LONGEST_WAIT_S) if wait.isdecimal() else None,
        )


def signature(key: bytes, message_id: str, sent_at: int, body: bytes) -> str:
    signed = hmac.digest(key, f"{message_id}.{sent_at}.".encode() + body, "sha256")
    return f"v1,{base64.b64encode(signed).decode()}"


def _keys(text: str, variable: str) -> list[bytes]:
    """Without its prefix a secret is ambiguous: some receivers decode it, and some do not."""
    try:
        # As the reference library reads it: padding is optional, and other characters are skipped.
        decoded = base64.b64decode(text.removeprefix(_ENCODED) + "==")
    except ValueError:
        decoded = b""
    if not text.startswith(_ENCODED):
        # A receiver that compares the whole header must go on getting one for a passphrase.
        is_base64 = decoded and re.fullmatch("[A-Za-z0-9+/]+=*", text)
        return [text.encode(), decoded] if is_base64 else [text.encode()]
    if not decoded:
        raise InputError(
            f"{variable} starts with {_ENCODED}, so base64 must follow. Copy it again."
        )
    return [decoded]
