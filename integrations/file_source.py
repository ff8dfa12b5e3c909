"""A trace file as a source."""

import asyncio
import pickle
import sqlite3
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path

from shadowscore.integrations.files.golden import is_quarantined
from shadowscore.integrations.files.rows import BadRow
from shadowscore.integrations.files.traces import read_traces
from shadowscore.integrations.reader.cases import head_of
from shadowscore.integrations.spans import Trace
from shadowscore.scorer.errors import InputError
from shadowscore.scorer.sampling import TraceHead
from shadowscore.scorer.times import EPOCH

_PAGE = 1000


class FileSource:
    """Keeps the traces that `wanted` picks in a temporary database, so that memory stays flat."""

    def __init__(
        self,
        path: Path,
        wanted: Callable[[TraceHead], bool],
        on_bad_row: Callable[[BadRow], object] = lambda _: None,
        *,
        mapped: bool = False,
    ) -> None:
        self._mapped = mapped
        self._path, self._wanted, self._on_bad_row = path, wanted, on_bad_row
        self._kept = sqlite3.connect("", check_same_thread=False)
        self._kept.execute("CREATE TABLE traces (id TEXT PRIMARY KEY, body BLOB)")
        self._read_as: tuple[int, int] | None = None
        self._reading = asyncio.Lock()

    async def connect(self) -> str:
        return f"{self._path}, {self._version()[1]:,} bytes"

    def changed(self) -> bool:
        """Since it was last read."""
        return self._version() != self._read_as

    def _version(self) -> tuple[int, int]:
        try:
            status = self._path.stat()
        except OSError as error:
            raise InputError(f"Cannot read {self._path}: {error.strerror}.") from None
        return status.st_mtime_ns, status.st_size

    def _heads(self) -> Iterator[TraceHead]:
        version = self._version()
        saved_at = datetime.fromtimestamp(version[0] // 10**9, UTC)
        for trace in read_traces(self._path, mapped=self._mapped, once_each=True):
            if isinstance(trace, BadRow):
                self._on_bad_row(trace)
                continue
            if trace.row and is_quarantined(trace.row):
                continue
            head = head_of(trace)
            if head.start == EPOCH:
                head.start = saved_at
            if self._wanted(head):
                row = (trace.id, pickle.dumps(trace))
                self._kept.execute("INSERT OR REPLACE INTO traces VALUES (?, ?)", row)
            yield head
        self._read_as = version

    async def started(self, start: datetime, end: datetime) -> AsyncIterator[list[TraceHead]]:
        async with self._reading:
            heads = (head for head in self._heads() if start <= head.start < end)
            while page := list(islice(heads, _PAGE)):
                yield page
                await asyncio.sleep(0)

    async def ended(
        self, start: datetime, end: datetime, *, started_after: datetime
    ) -> AsyncIterator[list[TraceHead]]:
        yield []

    async def rootless(self, start: datetime, end: datetime) -> AsyncIterator[list[TraceHead]]:
        yield []

    async def fetch(self, trace_ids: Sequence[str], *, since: datetime | None) -> dict[str, Trace]:
        async with self._reading:
            found = self._look_up(trace_ids)
            if len(found) < len(trace_ids) and self.changed():
                await asyncio.to_thread(lambda: sum(1 for _ in self._heads()))
                found = self._look_up(trace_ids)
        return found

    def _look_up(self, trace_ids: Sequence[str]) -> dict[str, Trace]:
        query = "SELECT id, body FROM traces WHERE id = ?"
        rows = (row for trace_id in trace_ids for row in self._kept.execute(query, (trace_id,)))
        return {trace_id: pickle.loads(body) for trace_id, body in rows}

    def link(self, trace_id: str) -> str | None:
        return None

    async def close(self) -> None:
        self._kept.close()
