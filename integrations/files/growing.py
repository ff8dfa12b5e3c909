"""Reading a file that is being appended to, without reading any part of it twice."""

import csv
import gzip
import hashlib
import io
import os
import zlib
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any, Literal, cast

from shadowscore.integrations.files.csv_rows import layout
from shadowscore.integrations.files.json_rows import json_rows
from shadowscore.integrations.files.row import LARGEST_ROW, BadRow, Row
from shadowscore.integrations.files.rows import as_text_stream, is_json, read_rows, reading, rows_of

_SAMPLE, _HEAD = 4096, 1 << 16
_PACKED = (b"PAR1", b"\x1f\x8b", b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


@dataclass(frozen=True, slots=True)
class Position:
    """How far a file has been read. The ledger stores it."""

    offset: int = 0
    lines: int = 0
    fingerprint: str = ""

    def fits(self, file: IO[bytes]) -> bool:
        """Whether the file starts with what was read, going by both ends of that."""
        return not self.offset or _fingerprint(file, self.offset) == self.fingerprint


def _fingerprint(file: IO[bytes], offset: int) -> str:
    hashed, size = hashlib.sha256(), min(offset, _SAMPLE)
    for start in (0, offset - size):
        file.seek(start)
        hashed.update(file.read(size))
    return hashed.hexdigest()[:32]


def neighbours(path: Path) -> list[Path]:
    """What a rotation may have made of the file, such as `traces.jsonl.1`. The latest first."""
    starts, found = tuple(path.stem + mark for mark in ".-_"), {}
    with suppress(OSError):
        for other in path.parent.iterdir():
            if other != path and other.name.startswith(starts) and other.is_file():
                found[other] = other.stat().st_mtime_ns
    return sorted(found, key=lambda other: found[other], reverse=True)


def rotated_copy(path: Path, position: Position) -> Path | None:
    """The neighbour that holds what was read, unless the file itself still does."""
    found = holder(path, position)
    return None if found == path else found


def holder(path: Path, position: Position) -> Path | None:
    """The file, or else the neighbour, that starts with what was read."""
    for other in (path, *neighbours(path)):
        opened = gzip.open if other.suffix == ".gz" and other != path else open
        with suppress(OSError, EOFError, zlib.error), opened(other, "rb") as file:
            if position.fits(cast(IO[bytes], file)):
                return other
    return None


class GrowingFile:
    """It stays open, so that it can be read to its end after it was renamed or removed.

    JSON Lines and CSV are read on from the last whole row. Other formats cannot be appended to, so
    a change makes them `is_rewritten`.
    """

    def __init__(self, path: Path, columns: Collection[str]) -> None:
        self._path, self._columns = path, columns
        with reading(path):
            self._file = path.open("rb", buffering=0)
        self.position = Position()
        self._form: Literal["json", "csv", "whole"] | None = None
        self._header, self._separator = b"", ","
        self._read_as: tuple[int, int] | None = None

    def status(self) -> os.stat_result:
        return os.fstat(self._file.fileno())

    def _version(self) -> tuple[int, int]:
        status = self.status()
        return status.st_size, status.st_mtime_ns

    def is_replaced(self) -> bool:
        """Whether another file has its name. For a moment during a rotation, none has."""
        try:
            return not os.path.samestat(self._path.stat(), self.status())
        except OSError:
            return False

    def is_rewritten(self) -> bool:
        now = self._version()
        if self._read_as is None or self._read_as == now:
            return False
        is_edited = self._form == "whole" or self._read_as[0] == now[0]
        return is_edited or not self.position.fits(self._file)

    def new_rows(self, *, to_the_end: bool) -> Iterator[Row | BadRow]:
        """Without `to_the_end`, a row that may be half written waits."""
        version, start = self._version(), self.position
        if version == self._read_as and not (to_the_end and start.offset < version[0]):
            return
        if self._form == "whole" and start.offset:
            return
        with reading(self._path):
            is_first, size = self._read_as is None, version[0]
            if not start.offset:
                self._find_form(size)
            # A table that was saved by hand often lacks its last line end.
            takes_all = to_the_end or self._form == "whole" or (is_first and self._form == "csv")
            end, lines = self._whole_rows(size, takes_all=takes_all)
            if end > start.offset:
                yield from self._rows(end)
                self.position = Position(end, start.lines + lines, _fingerprint(self._file, end))
        self._read_as = version

    def _part(self, start: int, end: int, prefix: bytes = b"") -> io.BufferedReader:
        return io.BufferedReader(_Part(self._file, start, end, prefix), _HEAD)

    def _find_form(self, size: int) -> None:
        head = self._part(0, size).read(_HEAD)
        text = head.decode("utf-8-sig", "replace")
        first, ended, _ = text.lstrip().partition("\n")
        if head.startswith(_PACKED):
            self._form = "whole"
        elif is_json(self._path, text):
            is_one_line = first.rstrip().endswith("}") or not ended
            self._form = "json" if first[:1] in "{" and is_one_line else "whole"
        else:
            self._form, (self._separator, line, _) = "csv", layout(text, self._columns)
            self._header = b"".join(head.splitlines(keepends=True)[:line])
            self._header += b"" if self._header.endswith(b"\n") else b"\n"

    def _whole_rows(self, size: int, *, takes_all: bool) -> tuple[int, int]:
        """Where the last whole row ends, and the number of line ends up to there."""
        if self._form == "whole":
            return size, 0
        part, at, count = self._part(self.position.offset, size), self.position.offset, 0

        def lines() -> Iterator[bytes]:
            nonlocal at, count
            while line := part.readline(LARGEST_ROW + 1):
                is_ended = line.endswith(b"\n")
                if is_ended or takes_all or len(line) > LARGEST_ROW or self._is_object(line):
                    at, count = at + len(line), count + is_ended
                    yield line

        if takes_all or self._form == "json":
            return max(((at, count) for _ in lines()), default=(at, count))
        csv.field_size_limit(LARGEST_ROW)
        text = (line.decode(errors="replace") for line in lines())
        records = csv.reader(text, delimiter=self._separator, skipinitialspace=True, strict=True)
        while True:
            done = (at, count)
            try:
                next(records)
            except StopIteration:
                return done
            except csv.Error as error:
                if "end of data" in str(error):
                    return done

    def _is_object(self, line: bytes) -> bool:
        if self._form != "json" or not line.rstrip().endswith(b"}"):
            return False
        text = line.decode("utf-8-sig", "replace")
        return all(isinstance(row, Row) for row in json_rows(text, io.StringIO()))

    def _rows(self, end: int) -> Iterator[Row | BadRow]:
        start, shift = self.position.offset, self.position.lines
        if self._form == "whole":
            return read_rows(self._path, self._columns)
        if not start:
            return rows_of(self._path, self._part(0, end), self._columns)
        if self._form == "json":
            rows = json_rows("", as_text_stream(self._part(start, end)))
        else:
            rows = rows_of(self._path, self._part(start, end, self._header), self._columns)
            shift -= len(self._header.splitlines())
        return (replace(row, line=row.line + shift) for row in rows)

    def close(self) -> None:
        self._file.close()


class _Part(io.RawIOBase):
    """A stretch of a file, behind a prefix."""

    def __init__(self, file: IO[bytes], start: int, end: int, prefix: bytes) -> None:
        self._file, self._at, self._end, self._prefix = file, start, end, prefix

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data, self._prefix = self._prefix[: len(buffer)], self._prefix[len(buffer) :]
        if not data:
            self._file.seek(self._at)
            data = self._file.read(min(len(buffer), self._end - self._at))
            self._at += len(data)
        buffer[: len(data)] = data
        return len(data)
