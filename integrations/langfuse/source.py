"""Langfuse as a source of traces, read by whichever route its version and write mode offer."""

from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from urllib.parse import quote

from shadowscore.integrations.langfuse import legacy, observations
from shadowscore.integrations.langfuse.api import IDS_PER_REQUEST, LangfuseApi, Query, Row, instant
from shadowscore.integrations.langfuse.faults import StatusError
from shadowscore.integrations.langfuse.legacy import LegacyReader
from shadowscore.integrations.langfuse.observations import ObservationReader
from shadowscore.integrations.spans import Trace
from shadowscore.scorer.errors import ServiceError
from shadowscore.scorer.sampling import TraceHead
from shadowscore.scorer.times import utc_now

_GONE = (404, 410)


class LangfuseSource:
    def __init__(self, api: LangfuseApi) -> None:
        self._api = api
        self._project: Row | None = None
        self._reader: ObservationReader | LegacyReader | None = None

    async def connect(self) -> str:
        self._project = project = await self._api.project()
        route = legacy.PATH if isinstance(await self._ready(), LegacyReader) else observations.PATH
        return f"Langfuse at {self._api.base_url}, project {project['name']}, read by /{route}"

    async def started(self, start: datetime, end: datetime) -> AsyncIterator[list[TraceHead]]:
        reader = await self._ready()
        with self._watching_for_upgrade():
            async for page in reader.started(start, end):
                yield page

    async def ended(
        self, start: datetime, end: datetime, *, started_after: datetime
    ) -> AsyncIterator[list[TraceHead]]:
        reader = await self._ready()
        with self._watching_for_upgrade():
            async for page in reader.ended(start, end, started_after=started_after):
                yield page

    async def rootless(self, start: datetime, end: datetime) -> AsyncIterator[list[TraceHead]]:
        if isinstance(reader := await self._ready(), ObservationReader):
            async for page in reader.rootless(start, end):
                yield page

    async def fetch(self, trace_ids: Sequence[str], *, since: datetime | None) -> dict[str, Trace]:
        reader = await self._ready()
        with self._watching_for_upgrade():
            return await reader.fetch(trace_ids, since=since)

    async def fetch_between(
        self, trace_ids: Sequence[str], start: datetime, end: datetime
    ) -> dict[str, Trace]:
        if not isinstance(reader := await self._ready(), ObservationReader):
            return {}
        with self._watching_for_upgrade():
            return await reader.fetch_between(trace_ids, start, end)

    async def requests_for(self, traces: float, spans: float) -> float:
        if isinstance(await self._ready(), LegacyReader):
            return traces
        return max(traces / IDS_PER_REQUEST, spans / observations.PAGE)

    async def turns(
        self, session_ids: Sequence[str], *, since: datetime, most: int
    ) -> dict[str, list[TraceHead]]:
        reader = await self._ready()
        with self._watching_for_upgrade():
            return await reader.turns(session_ids, since=since, most=most)

    async def is_legacy(self) -> bool:
        """Whether the server still keeps v3's records of traces and dataset runs."""
        return isinstance(await self._ready(), LegacyReader)

    def link(self, trace_id: str) -> str | None:
        return self._page("traces", trace_id)

    def session_link(self, session_id: str) -> str | None:
        return self._page("sessions", session_id)

    def span_link(self, trace_id: str, span_id: str) -> str | None:
        page = self.link(trace_id)
        return page and f"{page}?observation={quote(span_id, safe='')}"

    def _page(self, kind: str, own_id: str) -> str | None:
        if self._project is None:
            return None
        return f"{self._api.base_url}/project/{self._project['id']}/{kind}/{quote(own_id, safe='')}"

    async def close(self) -> None:
        """The connection is shared, and closed by whoever made it."""

    async def _ready(self) -> ObservationReader | LegacyReader:
        if self._reader is None:
            reader = LegacyReader if await self._keeps_trace_records() else ObservationReader
            self._reader = reader(self._api)
        return self._reader

    async def _keeps_trace_records(self) -> bool:
        """Where /traces works it is complete, while v2 may answer 200 and be empty or late."""
        nothing: Query = {"limit": 1, "fields": "core", "fromTimestamp": instant(utc_now())}
        try:
            reply = await self._api.get(legacy.PATH, "setup", nothing)
        except StatusError as error:
            if error.status in _GONE:
                return False
            raise
        # Only Cloud marks the route so. It allows few such reads, and its v2 is complete.
        return "_deprecation" not in reply

    @contextmanager
    def _watching_for_upgrade(self) -> Iterator[None]:
        try:
            yield
        except StatusError as error:
            if error.status not in _GONE:
                raise
            self._reader = None
            raise ServiceError(f"{error} Its routes will be looked up again.") from None
