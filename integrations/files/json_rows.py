"""Objects one after another, on a line each or indented, bare or in an array."""

import json
import re
from collections.abc import Iterator
from typing import IO, Any

from shadowscore.integrations.files.row import (
    LARGEST_ROW,
    NOT_UTF8,
    TOO_LARGE,
    BadRow,
    Row,
    has_undecoded_bytes,
)
from shadowscore.integrations.payloads import DEEPEST, storable, too_deep

_CHUNK = 1 << 16
_BETWEEN_ROWS = re.compile(r"[\s,\ufeff]*")
_UNSTORABLE_ESCAPE = re.compile(r"\\u(?:0000|[dD][89a-fA-F])")
_TOO_DEEP = f"the row is nested deeper than {DEEPEST} levels, the limit"
_LIST_KEYS = frozenset({"data", "rows", "items", "records", "traces", "cases", "results"})
_PAGE_KEYS = frozenset({"meta", "next_cursor", "version", "count", "total"})
# pandas writes NaN for a value that is absent.
_DECODER = json.JSONDecoder(parse_constant=lambda word: None if word == "NaN" else float(word))


def json_rows(head: str, rest: IO[str]) -> Iterator[Row | BadRow]:
    text, open_arrays = _Cursor(head, rest), 0
    while first := text.next_character():
        if first in "[]":
            open_arrays += 1 if first == "[" else -1
            if open_arrays > DEEPEST:
                yield BadRow(text.line, _TOO_DEEP)
                return
            text.move_to(text.at + 1)
        elif text.buffer.startswith(("//", "#", "```"), text.at):
            text.skip_to("\n")
        else:
            yield from _next_rows(text, in_array=open_arrays > 0)
    if open_arrays > 0 and not text.gave_up:
        yield BadRow(text.line, "the file ends before its array does. It may be cut off")


def _next_rows(text: "_Cursor", *, in_array: bool) -> list[Row | BadRow]:
    line = text.line
    try:
        value, source = text.value()
    except (ValueError, RecursionError) as error:
        cause = _TOO_DEEP if isinstance(error, RecursionError) else str(error)
        if not text.skip_row() and in_array:
            cause += ". Nothing after it could be read"
        return [BadRow(line, cause)]
    if has_undecoded_bytes(source):
        return [BadRow(line, NOT_UTF8)]
    if not isinstance(value, dict):
        return [BadRow(line, "it is not a JSON object")]
    if too_deep(value, source):
        return [BadRow(line, _TOO_DEEP)]
    if _UNSTORABLE_ESCAPE.search(source):
        value = storable(value)
    return [Row(line, row) for row in _unwrapped(value)]


def _unwrapped(value: dict[str, Any]) -> list[dict[str, Any]]:
    """An API's page holds its rows under one key."""
    if len(value) <= len(_PAGE_KEYS) and len(keys := value.keys() - _PAGE_KEYS) == 1:
        rows = value[keys.pop()] if keys <= _LIST_KEYS else None
        if isinstance(rows, list) and all(isinstance(row, dict) for row in rows):
            return rows
    return [value]


class _Cursor:
    """A place in a stream, holding no more of it than the current row needs."""

    def __init__(self, head: str, rest: IO[str]) -> None:
        self.buffer, self._rest = head, rest
        self.at, self.line = 0, 1
        self.gave_up = False
        self._indent = ""

    def move_to(self, position: int) -> None:
        self.line += self.buffer.count("\n", self.at, position)
        self.at = position

    def _read_more(self) -> bool:
        held = len(self.buffer) - self.at
        more = self._rest.read(max(_CHUNK, min(3 * held, LARGEST_ROW + 1 - held)))
        if more:
            self.buffer, self.at = self.buffer[self.at :] + more, 0
        return bool(more)

    def next_character(self) -> str:
        """Moves to the start of the next row. Empty at the end of the file."""
        gap = ""
        while True:
            found = _BETWEEN_ROWS.match(self.buffer, self.at)
            assert found is not None
            gap = gap[-200:] + found[0]
            self.move_to(found.end())
            if len(self.buffer) - self.at >= 3 or not self._read_more():
                self._indent = gap.rpartition("\n")[2].strip(",\ufeff") if "\n" in gap else ""
                return self.buffer[self.at : self.at + 1]

    def value(self) -> tuple[Any, str]:
        """The value that starts here, and its JSON."""
        while True:
            try:
                value, end = _DECODER.raw_decode(self.buffer, self.at)
            except json.JSONDecodeError as error:
                # Only an error near the end of what was read can be for want of more.
                near_end = len(self.buffer) - error.pos < 20 or error.msg.startswith("Unterm")
                if near_end and len(self.buffer) - self.at > LARGEST_ROW:
                    raise ValueError(TOO_LARGE) from None
                if not near_end or not self._read_more():
                    raise ValueError(self._described(error)) from None
            except ValueError:
                raise ValueError("it holds a number with too many digits") from None
            else:
                source = self.buffer[self.at : end]
                self.move_to(end)
                return value, source

    def _described(self, error: json.JSONDecodeError) -> str:
        what = error.msg.removesuffix(" at").removesuffix(" starting").lower()
        if self.buffer[error.pos : error.pos + 1] in ("\n", ""):
            what = "it breaks off"
        lines_down = self.buffer.count("\n", self.at, error.pos)
        where = f" on line {self.line + lines_down}" if lines_down > 1 else ""
        return f"it is not valid JSON ({what}{where})"

    def skip_row(self) -> bool:
        """Moves past a broken row: to the next line, or the next object that is indented alike."""
        indented = self.buffer.startswith("{\n", self.at) or self._indent
        self.gave_up = not self.skip_to(f"\n{self._indent}{{" if indented else "\n")
        self.gave_up = self.gave_up or (self.at + 1 == len(self.buffer) and not self._read_more())
        return not self.gave_up

    def skip_to(self, mark: str) -> bool:
        while (found := self.buffer.find(mark, self.at)) < 0:
            self.move_to(max(self.at, len(self.buffer) - len(mark)))
            if not self._read_more():
                self.move_to(len(self.buffer))
                return False
        self.move_to(found)
        return True
