"""The rows of `export`."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import chain
from typing import Any

from sqlalchemy import Connection, Row

from shadowscore.cli.results import result_keys
from shadowscore.ledger.feedback import scores as feedback
from shadowscore.ledger.queue.traces import TraceRecord, segments_from
from shadowscore.ledger.scores import counts, instruments, results
from shadowscore.scorer.result import Result
from shadowscore.scorer.tally import Segment
from shadowscore.scorer.times import END_OF_TIME, EPOCH
from shadowscore.scorer.units import Unit, span_unit_id

COLUMNS = (
    *("trace_id", "timestamp", "name", "status", "value", "label", "passed", "reason"),
    *("instrument", "probability", "segments", "flipped", "provenance", "details"),
    *("unit", "id", "session_id", "user_id", "on_trial"),
)
ExportRow = dict[str, Any]


def exported_rows(
    db: Connection, start: datetime | None, end: datetime | None
) -> Iterator[ExportRow]:
    on_trial = instruments.on_trial(db)
    for row in chain(_results(db, start, end), _feedback(db, start or EPOCH, end or END_OF_TIME)):
        yield row | {"on_trial": row["instrument"] in on_trial}


def _results(db: Connection, start: datetime | None, end: datetime | None) -> Iterator[ExportRow]:
    for row, result in results.stream(db, start, end):
        yield _row(row, segments_from(row.segments), result, row.probability)
    for record, result, chance in counts.stream(db, start or EPOCH, end or END_OF_TIME):
        if result.role != "trace":
            yield _row(record, record.segments, result, chance)


def _row(
    on: "Row[Any] | TraceRecord", pairs: Iterable[Segment], result: Result, chance: float
) -> ExportRow:
    segments: dict[str, Any] = {}
    for key, value in pairs:
        segments[key] = [*segments.get(key, ()), value] if key == "tag" else value
    span_id = on.root_span_id if on.unit == "span" else None
    trace_id = on.trace_id.removeprefix(span_unit_id("", span_id) if span_id else "")
    return (
        _subject(on.unit, trace_id, span_id, on.session_id)
        | {"timestamp": on.timestamp, "name": result.name}
        | result_keys(result)
        | {"probability": chance, "segments": segments, "user_id": on.user_id}
    )


def _feedback(db: Connection, start: datetime, end: datetime) -> Iterator[ExportRow]:
    for one in feedback.stream(db, start, end):
        score, keys = one.score, result_keys(one.result)
        # As the source has them, and not as a series that is turned round counts them.
        given = {"value": score.value, "label": score.label, "details": {"score_id": score.id}}
        yield (
            _subject(score.unit, score.trace_id, score.span_id, score.session_id)
            | {"timestamp": one.timestamp, "name": one.result.name}
            | keys
            | {key: value for key, value in given.items() if value is not None}
            | {"probability": 1.0, "segments": {}, "user_id": None}
        )


def _subject(
    unit: Unit, trace_id: str | None, span_id: str | None, session_id: str | None
) -> ExportRow:
    """`trace_id` is never empty, and is what `why` takes. So for a session it is the session's."""
    whole = session_id if unit == "session" else trace_id
    return {"trace_id": whole, "unit": unit, "id": span_id or whole, "session_id": session_id}
