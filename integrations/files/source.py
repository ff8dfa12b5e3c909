"""A trace file as a source."""

import asyncio
import pickle
import sqlite3
import threading
import time
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from contextlib import closing, suppress
from datetime import UTC, datetime, timedelta
from itertools import groupby
from pathlib import Path
from typing import TypeVar

from shadowscore.integrations.files.golden import is_quarantined
from shadowscore.integrations.files.growing import (
    GrowingFile,
    Position,
    holder,
    neighbours,
    rotated_copy,
)
from shadowscore.integrations.files.rows import BadRow, read_rows, reading
from shadowscore.integrations.files.traces import COLUMNS, FileIds, TraceReader, read_traces
from shadowscore.integrations.reader.cases import head_of
from shadowscore.integrations.spans import Trace
from shadowscore.scorer.errors import InputError
from shadowscore.scorer.sampling import TraceHead
from shadowscore.scorer.times import EPOCH, utc_now
from shadowscore.scorer.units import LONGEST_ID
from shadowscore.scorer.wording import counted

T = TypeVar("T")
Listed = tuple[int, float]
"""What had been read at one moment: the last row of the table, and the time."""

_PAGE, _MOST_SHOWN, _MOST_NEIGHBOURS = 1000, 100, 2
_HOUR_S, _DAY_S = 3600, 86_400
_FURTHEST_AHEAD = timedelta(days=366)
_TABLES = """
CREATE TABLE heads (id TEXT PRIMARY KEY, start, body, read_at, ready_at, listed);
CREATE INDEX heads_start ON heads (start);
CREATE INDEX heads_unlisted ON heads (ready_at) WHERE NOT listed;
CREATE TABLE traces (id TEXT PRIMARY KEY, body, session);
CREATE INDEX traces_session ON traces (session) WHERE session IS NOT NULL;
CREATE TABLE earlier (id TEXT PRIMARY KEY) WITHOUT ROWID;
"""


def _vet(trace: Trace) -> None:
    if (size := len(trace.id.encode(errors="replace"))) > LONGEST_ID:
        raise ValueError(f"its id has {size:,} bytes, and the limit is {LONGEST_ID:,}")
    start = head_of(trace).start
    if not EPOCH <= start <= utc_now() + _FURTHEST_AHEAD:
        raise ValueError(
            f"its time is in the year {start.year}. Give one from 1970 to a year from now, or none"
        )


class BadRows:
    """Those of the present file. Reading a file again tells of none a second time."""

    def __init__(self, path: Path, tell: Callable[[BadRow], object]) -> None:
        self._path, self._tell = path, tell
        self.count, self._first = 0, BadRow(0, "")
        self._known, self._told = set[BadRow](), set[BadRow]()

    def add(self, bad: BadRow) -> None:
        self.count, self._first = self.count + 1, self._first if self.count else bad
        if self.count <= _MOST_SHOWN:
            self._known.add(bad)
            if bad not in self._told:
                self._tell(bad)

    def start_again(self) -> None:
        self.count, self._known, self._told = 0, set(), self._known

    @property
    def text(self) -> str:
        first = f"line {self._first.line}: {self._first.cause.rstrip('.')}"
        return f"{counted(self.count, 'row')} could not be read from {self._path.name}; {first}."


class FileSource:
    """Keeps every trace's head, and the traces that `wanted` picks, in a temporary database.

    So memory stays flat, and each row is read once.
    """

    def __init__(
        self,
        path: Path,
        wanted: Callable[[TraceHead], bool],
        on_bad_row: Callable[[BadRow], object] = lambda _: None,
        *,
        mapped: bool = False,
    ) -> None:
        self._path, self._wanted, self._mapped = path, wanted, mapped
        self.bad_rows = BadRows(path, on_bad_row)
        self._reader = TraceReader(mapped=mapped, once_each=True, vet=_vet)
        self._kept = sqlite3.connect("", check_same_thread=False)
        self._kept.executescript(_TABLES)
        self._file: tuple[GrowingFile, FileIds] | None = None
        self._retired: tuple[GrowingFile, FileIds] | None = None
        self._searched: set[Path] = set()
        self._root_deadline: timedelta | None = None
        self._lock, self._closing = threading.Lock(), False

    def follow(self, root_deadline: timedelta = timedelta()) -> None:
        """The file is being written: wait for the end of a row, and that long for a root span."""
        self._root_deadline = root_deadline

    async def connect(self) -> str:
        with reading(self._path):
            return f"{self._path}, {self._path.stat().st_size:,} bytes"

    async def _locked(self, work: Callable[[], T]) -> T:
        def run() -> T:
            with self._lock:
                return work()

        return await asyncio.to_thread(run)

    async def read_on(self) -> tuple[Listed, Position]:
        """Take in what has been written since the last time."""

        def work() -> tuple[Listed, Position]:
            position = self._catch_up().position
            (last,) = self._kept.execute("SELECT coalesce(max(rowid), 0) FROM heads").fetchone()
            return (last, time.time()), position

        return await self._locked(work)

    async def recover(self, position: Position) -> None:
        """If the file was rotated after an earlier run had read that far, read the old one too."""
        await self.read_on()
        await self._locked(lambda: self._read_copy(position))

    @property
    def location(self) -> str:
        return str(self._path.absolute())

    async def note_earlier(self, position: Position, before: datetime) -> None:
        """For `added`: the traces up to there, or those from `before` if the place is lost."""

        def work() -> None:
            found = holder(self._path, position)
            if found == self._path and self._catch_up().position == position:
                self._kept.execute("INSERT OR IGNORE INTO earlier SELECT id FROM heads")
            # A format that cannot be appended to has no lines to go by.
            elif found and (position.lines or not position.offset):
                self._note_lines(found, position.lines)
            else:
                query = "INSERT OR IGNORE INTO earlier SELECT id FROM heads WHERE start < ?"
                self._kept.execute(query, (before.timestamp(),))

        await self._locked(work)

    def _note_lines(self, path: Path, lines: int) -> None:
        """From the first line, since a row without an id is named by its place among equals."""
        ids, rows = FileIds(path), read_rows(path, COLUMNS)
        # A trace that has gained a span since, such as its root, is not an earlier one.
        add, drop = "INSERT OR IGNORE INTO earlier VALUES (?)", "DELETE FROM earlier WHERE id = ?"
        with closing(TraceReader(mapped=self._mapped, once_each=True)) as reader:
            for is_earlier, part in groupby(rows, lambda row: row.line <= lines):
                for one in reader.read(part, ids, stop_if_ambiguous=False):
                    if self._closing:
                        raise InputError(f"Reading {self._path} was stopped.")
                    if isinstance(one, Trace):
                        with suppress(UnicodeEncodeError):
                            self._kept.execute(add if is_earlier else drop, (one.id,))

    async def added(self, trace_ids: Sequence[str]) -> set[str]:
        """Those that `note_earlier` did not find."""
        query = "SELECT 1 FROM earlier WHERE id = ?"
        return await self._locked(
            lambda: {one for one in trace_ids if not self._kept.execute(query, (one,)).fetchone()}
        )

    async def unlisted_hours(self) -> list[tuple[datetime, datetime]]:
        """The stretches of whole hours that have new traces."""
        query = (
            f"SELECT DISTINCT CAST(start / {_HOUR_S} AS INTEGER) FROM heads "
            "WHERE NOT listed AND ready_at <= ?"
        )
        rows = await self._locked(lambda: self._kept.execute(query, (time.time(),)).fetchall())
        hours = {hour for (hour,) in rows}
        firsts = sorted(hour for hour in hours if hour - 1 not in hours)
        ends = sorted(hour + 1 for hour in hours if hour + 1 not in hours)
        return [
            (EPOCH + timedelta(hours=first), EPOCH + timedelta(hours=end))
            for first, end in zip(firsts, ends, strict=True)
        ]

    async def mark_listed(self, listed: Listed) -> None:
        query = "UPDATE heads SET listed = 1 WHERE NOT listed AND +rowid <= ? AND ready_at <= ?"
        await self._locked(lambda: self._kept.execute(query, listed))

    def _catch_up(self) -> GrowingFile:
        is_first, had = self._file is None, self._file and self._file[0]
        if had and (had.is_rewritten() or had.is_replaced()):
            self._rotate()
        if self._retired:
            self._read(*self._retired)
        self._file = self._file or (GrowingFile(self._path, COLUMNS), FileIds(self._path))
        file, ids = self._file
        try:
            self._read(file, ids, is_first=is_first)
        except InputError:
            self._file = None
            self.bad_rows.start_again()
            file.close()
            raise
        if had and had is not file:
            self._forget_old_rows()
        return file

    def _rotate(self) -> None:
        assert self._file is not None
        (file, ids), self._file = self._file, None
        self.bad_rows.start_again()
        self._searched.clear()
        if self._retired:
            self._retired[0].close()
        if file.is_rewritten():
            self._retired = None
            file.close()
            self._read_copy(file.position)
        else:
            # It stays open, as the application may write to it until it is told of the rotation.
            self._retired = (file, ids)
            self._read(file, ids, to_the_end=True)

    def _read(
        self, file: GrowingFile, ids: FileIds, *, to_the_end: bool = False, is_first: bool = False
    ) -> None:
        rows = file.new_rows(to_the_end=to_the_end or self._root_deadline is None)
        wait = timedelta() if is_first else self._root_deadline or timedelta()
        # An ambiguous row is just bad. Else one that a run had passed would stop the next run.
        found = self._reader.read(rows, ids, stop_if_ambiguous=False)
        self._take(found, file.status().st_mtime, wait)

    def _read_copy(self, position: Position) -> None:
        if copy := rotated_copy(self._path, position):
            rows = read_rows(copy, COLUMNS)
            found = self._reader.read(rows, FileIds(copy), stop_if_ambiguous=False)
            new = (one for one in found if isinstance(one, Trace) or one.line > position.lines)
            self._take(new, copy.stat().st_mtime, timedelta())

    def _take(self, found: Iterable[Trace | BadRow], saved_at: float, wait: timedelta) -> None:
        now, undated = time.time(), datetime.fromtimestamp(int(saved_at), UTC)
        for trace in found:
            if self._closing:
                raise InputError(f"Reading {self._path} was stopped.")
            if isinstance(trace, BadRow):
                self.bad_rows.add(trace)
                continue
            if trace.row and is_quarantined(trace.row):
                continue
            head, query = head_of(trace), "SELECT start, ready_at FROM heads WHERE id = ?"
            known = self._kept.execute(query, (trace.id,)).fetchone()
            if head.start == EPOCH:
                head.start = datetime.fromtimestamp(known[0], UTC) if known else undated
            if self._wanted(head):
                row = (trace.id, pickle.dumps(trace), head.session_id)
                self._kept.execute("INSERT OR REPLACE INTO traces VALUES (?, ?, ?)", row)
            if known and known[1] <= now:
                self._kept.execute("UPDATE heads SET read_at = ? WHERE id = ?", (now, trace.id))
                continue
            is_whole = trace.row is not None or any(span.is_root for span in trace.spans)
            ready_at = now if is_whole else known[1] if known else now + wait.total_seconds()
            values = (trace.id, head.start.timestamp(), pickle.dumps(head), now, ready_at)
            self._kept.execute("INSERT OR REPLACE INTO heads VALUES (?, ?, ?, ?, ?, 0)", values)

    def _forget_old_rows(self) -> None:
        """Those of earlier files, so that the temporary database does not grow for ever."""
        old, day_ago = "FROM heads WHERE listed AND read_at < ?", (time.time() - _DAY_S,)
        self._reader.forget(one for (one,) in self._kept.execute(f"SELECT id {old}", day_ago))
        self._kept.execute(f"DELETE FROM traces WHERE id IN (SELECT id {old})", day_ago)
        self._kept.execute(f"DELETE {old}", day_ago)

    async def started(self, start: datetime, end: datetime) -> AsyncIterator[list[TraceHead]]:
        (_, now), _ = await self.read_on()
        times = (start.timestamp(), end.timestamp())
        span = "SELECT min(+rowid), max(+rowid) FROM heads WHERE start >= ? AND start < ?"
        first, last = await self._locked(lambda: self._kept.execute(span, times).fetchone())
        query = (
            "SELECT rowid, body FROM heads WHERE rowid BETWEEN ? AND ? "
            f"AND +start >= ? AND +start < ? AND ready_at <= ? ORDER BY rowid LIMIT {_PAGE}"
        )

        def page() -> list[tuple[int, bytes]]:
            return self._kept.execute(query, (first, last, *times, now)).fetchall()

        while rows := await self._locked(page):
            first = rows[-1][0] + 1
            yield [pickle.loads(body) for _, body in rows]

    async def ended(
        self, start: datetime, end: datetime, *, started_after: datetime
    ) -> AsyncIterator[list[TraceHead]]:
        yield []

    async def rootless(self, start: datetime, end: datetime) -> AsyncIterator[list[TraceHead]]:
        yield []

    async def fetch(self, trace_ids: Sequence[str], *, since: datetime | None) -> dict[str, Trace]:
        def work() -> dict[str, Trace]:
            self._catch_up()
            found = self._look_up(trace_ids)
            # Another process may have listed them before a rotation that this one did not see.
            others = neighbours(self._path) if len(found) < len(trace_ids) else []
            for other in others[:_MOST_NEIGHBOURS]:
                if other not in self._searched and len(found) < len(trace_ids):
                    self._search(other)
                    found = self._look_up(trace_ids)
            return found

        return await self._locked(work)

    def _search(self, other: Path) -> None:
        self._searched.add(other)
        with suppress(InputError):
            for one in read_traces(other, mapped=self._mapped, once_each=True):
                if isinstance(one, BadRow) or (one.row and is_quarantined(one.row)):
                    continue
                if self._wanted(head_of(one)):
                    row = (one.id, pickle.dumps(one))
                    self._kept.execute("INSERT OR IGNORE INTO traces VALUES (?, ?, NULL)", row)

    def _look_up(self, trace_ids: Sequence[str]) -> dict[str, Trace]:
        query = "SELECT id, body FROM traces WHERE id = ?"
        rows = (row for trace_id in trace_ids for row in self._kept.execute(query, (trace_id,)))
        return {trace_id: pickle.loads(body) for trace_id, body in rows}

    async def turns(
        self, session_ids: Sequence[str], *, since: datetime, most: int
    ) -> dict[str, list[TraceHead]]:
        """Turns of one time, or of none, keep the order of the file."""
        query = (
            "SELECT heads.body FROM traces JOIN heads USING (id) WHERE session = ? AND start >= ? "
            "ORDER BY start, heads.rowid LIMIT ?"
        )

        def work() -> dict[str, list[TraceHead]]:
            self._catch_up()
            limits = (since.timestamp(), most + 1)
            return {
                one: [pickle.loads(body) for (body,) in self._kept.execute(query, (one, *limits))]
                for one in session_ids
            }

        return await self._locked(work)

    def link(self, trace_id: str) -> str | None:
        return None

    def session_link(self, session_id: str) -> str | None:
        return None

    def span_link(self, trace_id: str, span_id: str) -> str | None:
        return None

    async def close(self) -> None:
        def work() -> None:
            for file, _ in filter(None, (self._file, self._retired)):
                file.close()
            self._reader.close()
            self._kept.close()

        self._closing = True
        await self._locked(work)
