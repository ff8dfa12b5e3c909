"""Reading traces from /traces, as on Langfuse v3, where a trace has a record of its own."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from datetime import datetime
from urllib.parse import quote

from shadowscore.integrations.langfuse.api import LangfuseApi, Query, Row, instant
from shadowscore.integrations.langfuse.faults import StatusError
from shadowscore.integrations.langfuse.listing import Seen
from shadowscore.integrations.langfuse.rows import trace_from_legacy
from shadowscore.integrations.spans import Trace
from shadowscore.scorer.sampling import TraceHead

PATH = "traces"
_PAGE = 100
_AT_ONCE = 4


class LegacyReader:
    def __init__(self, api: LangfuseApi) -> None:
        self._api = api
        self._turns = asyncio.Semaphore(_AT_ONCE)

    async def started(self, start: datetime, end: datetime) -> AsyncIterator[list[TraceHead]]:
        seen = Seen()
        query: Query = {"fields": "core", "orderBy": "timestamp.asc", "limit": _PAGE}
        since, page = instant(start), 1
        while True:
            bounds: Query = {"fromTimestamp": since, "toTimestamp": instant(end), "page": page}
            rows = self._api.rows(await self._api.get(PATH, "list", {**query, **bounds}))
            if heads := seen.only_new(map(_head, rows)):
                yield heads
            if len(rows) < _PAGE:
                return
            # Page numbers shift when a trace is added or deleted, so go on from the last time.
            reached = instant(_head(rows[-1]).start)
            since, page = (reached, 1) if reached > since else (since, page + 1)

    async def fetch(self, trace_ids: Sequence[str], *, since: datetime | None) -> dict[str, Trace]:
        """One request a trace, as only that route gives a trace with its observations."""
        reads = [asyncio.create_task(self._read(one)) for one in dict.fromkeys(trace_ids)]
        try:
            return {trace.id: trace for trace in await asyncio.gather(*reads) if trace}
        finally:
            for read in reads:
                read.cancel()

    async def _read(self, trace_id: str) -> Trace | None:
        # A bare "." or ".." would be read as a step in the path.
        path = f"{PATH}/{quote(trace_id, safe='').replace('.', '%2E')}"
        try:
            async with self._turns:
                return trace_from_legacy(await self._api.get(path, "fetch"))
        except StatusError as error:
            if error.status == 404 and "events_only" not in str(error):
                return None
            raise


def _head(row: Row) -> TraceHead:
    return TraceHead(
        id=row["id"],
        start=datetime.fromisoformat(row["timestamp"]),
        name=row.get("name") or None,
        environment=row.get("environment") or None,
        release=row.get("release") or None,
        tags=tuple(row.get("tags") or ()),
    )
