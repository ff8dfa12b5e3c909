"""One connection to Langfuse's public API, with its rate limits, retries and two ways of paging."""

import asyncio
import json
import time
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from datetime import datetime, timedelta
from itertools import count
from typing import Any, Literal

import httpx
import stamina
import structlog

from shadowscore.integrations.langfuse import faults
from shadowscore.integrations.urls import web_url
from shadowscore.scorer.errors import ServiceError
from shadowscore.scorer.times import EPOCH, as_utc

log = structlog.get_logger()

Purpose = Literal[
    "setup", "list", "fetch", "write", "read_back", "queue", "labels", "feedback", "datasets"
]
Row = dict[str, Any]
Query = Mapping[str, str | int]

Admit = Callable[[Row], Awaitable[None]]

_PROJECTS = "projects"
IDS_PER_REQUEST = 100
"""They make an address of 4.4 kB. Langfuse refuses 16 kB, and many proxies 8 kB."""

# One query may take Langfuse 45 s.
_TIMEOUT = httpx.Timeout(60, connect=10)
# The limits that concern us are counted by the minute. A longer wait is left to the caller.
_LONGEST_WAIT_S = 120
_MOST_WAITS = 10
_BUCKETS = {
    "ingestion": "ingestion",
    "otel": "ingestion",
    "annotation-queues": "queues",
    "dataset-": "datasets",
    "v2/datasets": "datasets",
    "traces": "legacy",
    "v2/scores": "legacy",
}


class LangfuseApi:
    def __init__(
        self, base_url: str, public_key: str, secret_key: str, admit: Admit | None = None
    ) -> None:
        """`admit` is given the keys' project before any other request, and may refuse it."""
        self._admit, self._admitting = admit, asyncio.Lock()
        self._is_admitted = admit is None
        self.base_url = _address(base_url)
        self.requests: Counter[str] = Counter()
        """Requests sent, by purpose, retries included."""
        self._secret_key = secret_key.strip()
        self._client = httpx.AsyncClient(
            base_url=f"{self.base_url}/api/public/",
            auth=(public_key.strip(), self._secret_key),
            headers={"user-agent": "shadowscore", "content-type": "application/json"},
            timeout=_TIMEOUT,
        )
        self._opens_at: dict[str, float] = {}

    async def close(self) -> None:
        await self._client.aclose()

    async def project(self) -> Row:
        projects = self.rows(await self.get(_PROJECTS, "setup"))
        if not projects:
            raise ServiceError(
                "The Langfuse keys belong to no project. Create a pair in a project's settings.",
                transient=False,
            )
        if self._admit:
            await self._admit(projects[0])
        self._is_admitted = True
        return projects[0]

    async def get(self, path: str, purpose: Purpose, query: Query | None = None) -> Row:
        return await self._retried("GET", path, purpose, query, None)

    async def write(self, method: str, path: str, purpose: Purpose, body: object) -> Row:
        """A write that may be repeated without harm."""
        return await self._retried(method, path, purpose, None, encode(body))

    async def create(self, path: str, purpose: Purpose, body: object) -> Row:
        """A write that is tried once, since a repeat would make a second copy."""
        return await self._request("POST", path, purpose, None, encode(body))

    async def cursor_pages(
        self, path: str, purpose: Purpose, query: Query
    ) -> AsyncIterator[list[Row]]:
        while True:
            reply = await self.get(path, purpose, query)
            yield self.rows(reply)
            # An empty page can still have a cursor.
            cursor = reply.get("meta", {}).get("cursor")
            if not cursor:
                return
            if cursor == query.get("cursor"):
                raise ServiceError("Langfuse sent the same page twice. Is a cache in the way?")
            query = {**query, "cursor": cursor}

    async def numbered_pages(
        self, path: str, purpose: Purpose, query: Query | None = None
    ) -> AsyncIterator[list[Row]]:
        for page in count(1):
            reply = await self.get(path, purpose, {**(query or {}), "limit": 100, "page": page})
            yield self.rows(reply)
            if page >= reply["meta"]["totalPages"]:
                return

    def rows(self, reply: Row) -> list[Row]:
        if not isinstance(rows := reply.get("data"), list):
            raise faults.not_langfuse(self.base_url, 200)
        return rows

    async def _retried(
        self, method: str, path: str, purpose: Purpose, query: Query | None, body: bytes | None
    ) -> Row:
        async for attempt in stamina.retry_context(
            on=_may_pass, attempts=3, timeout=20, wait_initial=0.2, wait_jitter=0.2
        ):
            with attempt:
                reply = await self._request(method, path, purpose, query, body)
        return reply

    async def _request(
        self, method: str, path: str, purpose: Purpose, query: Query | None, body: bytes | None
    ) -> Row:
        if not self._is_admitted and path != _PROJECTS:
            async with self._admitting:
                if not self._is_admitted:
                    await self.project()
        request = self._client.build_request(method, path, params=query, content=body)
        if path.startswith("otel"):
            # Without it, a server in dual write mode shows the spans up to 15 minutes late.
            request.headers["x-langfuse-ingestion-version"] = "4"
        bucket = next((_BUCKETS[start] for start in _BUCKETS if path.startswith(start)), "general")
        response = await self._within_limit(request, bucket, purpose)
        if not response.is_success:
            raise faults.refused(response, self.base_url, self._secret_key)
        try:
            # The standard parser, unlike orjson, reads the half emoji that a cut text can end in.
            reply = json.loads(response.content or b"{}")
        except ValueError:
            reply = None
        if not isinstance(reply, dict):
            raise faults.not_langfuse(self.base_url, response.status_code)
        return reply

    async def _within_limit(
        self, request: httpx.Request, bucket: str, purpose: Purpose
    ) -> httpx.Response:
        for _ in range(_MOST_WAITS):
            wait = self._opens_at.get(bucket, 0) - time.monotonic()
            if wait > _LONGEST_WAIT_S:
                break
            await asyncio.sleep(max(wait, 0))
            self.requests[purpose] += 1
            try:
                response = await self._client.send(request)
            except httpx.RequestError as error:
                raise faults.unanswered(error, self.base_url) from None
            if response.status_code != 429:
                return response
            wait = _retry_after(response)
            if self._opens_at.get(bucket, 0) <= time.monotonic():
                log.info(f"Langfuse's rate limit is reached. Waiting {wait:.0f} s.", bucket=bucket)
            self._opens_at[bucket] = time.monotonic() + wait
        raise ServiceError(
            "Langfuse's rate limit stays exceeded (429). It is shared by the whole organisation: "
            "slow down its other clients, poll less often, or raise the plan.",
            retry_after=max(self._opens_at[bucket] - time.monotonic(), 1),
        )


def encode(body: object) -> bytes:
    return json.dumps(body, separators=(",", ":")).encode()


def instant(moment: datetime) -> str:
    """Rounded up to Langfuse's milliseconds, so that a range holds exactly the rows it should."""
    moment = as_utc(moment)
    moment += (EPOCH - moment) % timedelta(milliseconds=1)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _address(base_url: str) -> str:
    url = web_url(
        base_url,
        "LANGFUSE_BASE_URL is not a web address. Write it like https://cloud.langfuse.com.",
    )
    # People paste the address of the API, or of the page that they have open.
    path = (url.path + "/").partition("/api/public/")[0].partition("/project/")[0]
    return f"{url.scheme}://{url.netloc.decode()}{path.rstrip('/')}"


def _retry_after(response: httpx.Response) -> float:
    seconds = response.headers.get("retry-after", "")
    return max(int(seconds), 1) if seconds.isdecimal() else 10


def _may_pass(error: BaseException) -> bool:
    if isinstance(error, faults.StatusError) and error.status == 422:
        return False
    return isinstance(error, ServiceError) and error.transient and error.retry_after is None
