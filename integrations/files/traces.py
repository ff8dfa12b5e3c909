"""Trace files of every kind, told apart by the shape of their rows."""

import pickle
import sqlite3
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from itertools import groupby
from pathlib import Path
from typing import Any

from shadowscore.integrations.files.otlp import is_otlp, otlp_spans
from shadowscore.integrations.files.rows import BadRow, Row, column_key, read_rows
from shadowscore.integrations.files.values import AmbiguousError, as_json, as_text
from shadowscore.integrations.langfuse import rows as langfuse
from shadowscore.integrations.phoenix import rows as otel
from shadowscore.integrations.reader import plain
from shadowscore.integrations.spans import Span, Trace
from shadowscore.scorer.errors import InputError
from shadowscore.scorer.hashing import digest

_COLUMNS = (*plain.COLUMNS, *otel.TRACE_ID_KEYS, "input", "output", "start_time")
_PLAIN = {"answer", "messages", "outcome"}


def read_traces(
    path: Path, *, mapped: bool = False, once_each: bool = False
) -> Iterator[Trace | BadRow]:
    """Streams the file.

    `mapped`: [fields] finds the answer, so a row needs none. `once_each`: a repeated id is bad.
    A trace's spans may lie anywhere in the file, so spans wait on disk until it ends.
    """
    unnamed: Counter[str] = Counter()
    with closing(sqlite3.connect("", check_same_thread=False)) as waiting:
        waiting.execute("CREATE TABLE spans (trace, id, body, PRIMARY KEY (trace, id))")
        waiting.execute("CREATE TABLE lines (trace PRIMARY KEY, line)")
        for row in read_rows(path, _COLUMNS):
            if isinstance(row, BadRow):
                yield row
                continue
            try:
                found = _read(row.data, unnamed, mapped=mapped)
                if once_each and isinstance(found, Trace):
                    _refuse_repeat(waiting, found.id, row.line)
            except AmbiguousError as error:
                raise InputError(f"{path}, line {row.line}: {error}.") from None
            except ValueError as error:
                yield BadRow(row.line, str(error))
            except (TypeError, AttributeError, LookupError) as error:
                yield BadRow(
                    row.line, f"it is not shaped like the export that it resembles ({error})"
                )
            else:
                if isinstance(found, Trace):
                    yield found
                else:
                    rows = ((span.trace_id, span.id, pickle.dumps(span)) for span in found)
                    waiting.executemany("INSERT OR REPLACE INTO spans VALUES (?, ?, ?)", rows)
        yield from _gathered(waiting)


def _refuse_repeat(waiting: sqlite3.Connection, trace_id: str, line: int) -> None:
    if not waiting.execute("INSERT OR IGNORE INTO lines VALUES (?, ?)", (trace_id, line)).rowcount:
        (earlier,) = waiting.execute(
            "SELECT line FROM lines WHERE trace = ?", (trace_id,)
        ).fetchone()
        raise ValueError(f"its id was used on line {earlier}. Give each trace its own")


def _gathered(waiting: sqlite3.Connection) -> Iterator[Trace]:
    rows = waiting.execute(
        "SELECT trace, body FROM (SELECT trace, min(rowid) AS first FROM spans GROUP BY trace) "
        "JOIN spans USING (trace) ORDER BY first, spans.rowid"
    )
    for trace_id, bodies in groupby(rows, key=lambda row: row[0]):
        yield Trace(trace_id, [pickle.loads(body) for _, body in bodies])


def _read(row: dict[str, Any], unnamed: Counter[str], *, mapped: bool) -> Trace | list[Span]:
    keys = set(map(column_key, row))
    if not keys & _PLAIN:
        if spans := _spans(row, keys):
            if not all(span.trace_id and span.id for span in spans):
                raise ValueError("a span has no id, or no trace id")
            return spans
        if isinstance(row.get("trace"), dict):
            listed = row.get("observations")
            row = row["trace"] | ({"observations": listed} if listed else {})
            keys.add("observations")
        if "observations" in keys or (keys & {"input", "output"} and not mapped):
            named = Row(0, row).get("id") or _name(row, unnamed)
            return langfuse.trace_from_legacy(row | {"id": named})
        if {"traceid", "value", "datatype"} <= keys:
            raise ValueError("it is a score, not a trace. `shadowscore drift` reads score exports")
        if not mapped:
            columns = ", ".join(key[:30] for key in list(row)[:8]) or "nothing"
            raise ValueError(f"it needs `answer`, `messages` or `outcome`, and has {columns}")
    return plain_trace(row, unnamed)


def plain_trace(row: dict[str, Any], unnamed: Counter[str]) -> Trace:
    """Raises ValueError. `unnamed` counts equal rows without an id, to keep them apart."""
    fields = plain.fields_of(row)
    named = fields.get("id") or as_text(fields["metadata"].get("trace_id"))
    content = [fields.get(key) for key in ("timestamp", "question", "answer", "outcome")]
    return Trace(named or _name(content, unnamed), row=row)


def _name(content: object, unnamed: Counter[str]) -> str:
    """From the content, so that a row keeps its id when others are added before it."""
    name = digest(content, length=16)
    unnamed[name] += 1
    return name if unnamed[name] == 1 else f"{name}-{unnamed[name]}"


def _spans(row: dict[str, Any], keys: set[str]) -> list[Span]:
    if is_otlp(row):
        return list(otlp_spans(row))
    if isinstance(listed := as_json(row.get("spans")), list):
        shared = {key: row[key] for key in otel.TRACE_ID_KEYS if key in row}
        return [otel.span_from_row(shared | span) for span in listed]
    if otel.is_span_row(row):
        return [otel.span_from_row(row)]
    if {"traceid", "starttime"} <= keys:
        return [langfuse.span_from_row(row)]
    return []
