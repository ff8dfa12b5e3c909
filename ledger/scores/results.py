"""Stored results, and the judge calls behind them."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from datetime import datetime
from typing import Any

from pydantic import TypeAdapter
from pydantic_core import from_json, to_json
from sqlalchemy import Connection, Row, func, select

from shadowscore.ledger.offline import trials
from shadowscore.ledger.queue.traces import TraceRecord, by_keys, in_segment
from shadowscore.ledger.schema.pipeline import judgements, results, traces
from shadowscore.ledger.sql import chunks
from shadowscore.scorer.judge_model import JudgeCall
from shadowscore.scorer.result import UNCERTAIN, Result
from shadowscore.scorer.tally import ALL_TRAFFIC, Segment

_CALLS = TypeAdapter(list[JudgeCall], config={"defer_build": True})
_FROM_EVALUATORS = results.c.role != "trace"
IS_UNDECIDED = (
    results.c.value.is_(None)
    & results.c.status.not_in(["not_applicable", "skipped"])
    # A class has no value either, and is a verdict all the same.
    & (
        (func.coalesce(results.c.label, UNCERTAIN) == UNCERTAIN)
        | results.c.role.not_in(["classifier", "decision"])
    )
)


def to_row(trace: TraceRecord, result: Result, probability: float) -> dict[str, Any]:
    return {
        "trace_key": trace.key,
        "name": result.name,
        "instrument": result.instrument,
        "timestamp": trace.timestamp,
        "role": result.role,
        "status": result.status.value,
        "value": result.value,
        "label": result.label,
        "passed": result.passed,
        "flipped": result.flipped,
        "probability": probability,
        "reason": result.reason,
        "details": to_json(result.details).decode() if result.details else None,
        "flags": " ".join(result.flags) or None,
        "provenance": result.provenance and result.provenance.model_dump_json(exclude_none=True),
    }


def from_row(row: Row[Any]) -> Result:
    """From a row with the columns of `results`."""
    return Result.model_validate(
        {
            **row._mapping,
            "details": from_json(row.details or "{}"),
            "flags": (row.flags or "").split(),
            "provenance": row.provenance and from_json(row.provenance),
        }
    )


def of_traces(
    db: Connection, keys: Collection[int], name: str | None = None, *, trace_level: bool = False
) -> dict[int, list[Result]]:
    """Under every instrument. `trace_level` adds trace.passed and trace.unflagged."""
    query = select(results).order_by(results.c.trace_key, results.c.name)
    if not trace_level:
        query = query.where(_FROM_EVALUATORS)
    if name:
        query = query.where(results.c.name == name)
    found: dict[int, list[Result]] = {key: [] for key in keys}
    for some in chunks(list(keys)):
        for row in db.execute(query.where(results.c.trace_key.in_(some))):
            found[row.trace_key].append(from_row(row))
    return found


def with_chances(
    db: Connection, keys: Collection[int], name: str, instruments: Collection[str]
) -> dict[tuple[int, str], tuple[Result, float]]:
    """One score's results, by trace key and instrument."""
    query = select(results).where(results.c.trace_key.in_(keys), results.c.name == name)
    rows = db.execute(query.where(results.c.instrument.in_(instruments)))
    return {(row.trace_key, row.instrument): (from_row(row), row.probability) for row in rows}


def worst(
    db: Connection,
    series: tuple[str, str],
    start: datetime,
    end: datetime,
    *,
    segment: Segment = ALL_TRAFFIC,
    limit: int = 5,
    undecided: bool = False,
) -> list[tuple[TraceRecord, Result]]:
    """A series' results in the range: lowest value first, then latest; those without one last."""
    query = select(results).where(results.c.name == series[0], results.c.instrument == series[1])
    query = query.where(results.c.timestamp >= start, results.c.timestamp < end)
    if undecided:
        query = query.where(IS_UNDECIDED)
    if segment != ALL_TRAFFIC:
        query = query.join(traces, traces.c.key == results.c.trace_key).where(in_segment(segment))
    order = (results.c.value.nulls_last(), results.c.timestamp.desc(), results.c.trace_key)
    rows = db.execute(query.order_by(*order).limit(limit)).all()
    records = by_keys(db, [row.trace_key for row in rows])
    return [(records[row.trace_key], from_row(row)) for row in rows]


def stream(
    db: Connection, since: datetime | None = None, until: datetime | None = None
) -> Iterator[tuple[Row[Any], Result]]:
    """Every evaluator's result. The row also says what it is on, and in which segments."""
    subject = traces.c["trace_id", "unit", "session_id", "user_id", "root_span_id", "segments"]
    query = select(results, *subject).where(_FROM_EVALUATORS)
    query = query.join(traces, traces.c.key == results.c.trace_key)
    if since is not None:
        query = query.where(results.c.timestamp >= since)
    if until is not None:
        query = query.where(results.c.timestamp < until)
    query = query.order_by(results.c.trace_key, results.c.name)
    for row in db.execute(query.execution_options(yield_per=1000)):
        yield row, from_row(row)


def calls_json(calls: Sequence[JudgeCall], *, with_messages: bool) -> str:
    exclude = None if with_messages else {"__all__": {"messages"}}
    return _CALLS.dump_json(list(calls), exclude=exclude, exclude_none=True).decode()


def judge_calls(db: Connection, keys: Collection[int]) -> dict[int, dict[str, list[JudgeCall]]]:
    """By trace key, then by instrument. They hold the raw replies."""
    found: dict[int, dict[str, list[JudgeCall]]] = defaultdict(dict)
    for row in db.execute(select(judgements).where(judgements.c.trace_key.in_(keys))):
        found[row.trace_key][row.instrument] = _CALLS.validate_json(row.calls)
    return found


def paid_before(db: Connection, input_keys: Collection[str]) -> dict[str, tuple[str, list[Result]]]:
    """For each input already judged: the trace for which it was, and the results."""
    same = (results.c.trace_key == judgements.c.trace_key) & (
        results.c.instrument == judgements.c.instrument
    )
    query = (
        select(results, judgements.c.input_key, traces.c.trace_id)
        .select_from(judgements.join(results, same))
        .join(traces, traces.c.key == judgements.c.trace_key)
        .where(judgements.c.input_key.in_(input_keys))
    )
    found: dict[str, tuple[str, list[Result]]] = {}
    for row in db.execute(query):
        trace_id, earlier = found.setdefault(row.input_key, (row.trace_id, []))
        if trace_id == row.trace_id and (not earlier or earlier[0].instrument == row.instrument):
            earlier.append(from_row(row))
    return trials.paid_before(db, input_keys) | found
