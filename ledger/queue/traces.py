"""Sampled traces and what became of them. A session or a span has a row of the same kind."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from datetime import datetime
from enum import StrEnum
from functools import lru_cache
from typing import Any, NamedTuple, Self

from sqlalchemy import ColumnElement, Connection, Row, func, literal_column, select, update

from shadowscore.ledger.schema.pipeline import cases, traces
from shadowscore.ledger.sql import chunks, database_now, upsert
from shadowscore.scorer.case import Case
from shadowscore.scorer.chances import Chances
from shadowscore.scorer.errors import InputError
from shadowscore.scorer.result import ASK_A_MODEL, Result
from shadowscore.scorer.sampling import TraceHead
from shadowscore.scorer.tally import Segment
from shadowscore.scorer.units import Unit, session_unit_id, span_unit_id
from shadowscore.scorer.verdict import PASSED_BY_UNIT

# Not a bound value, so that the planner can use the indexes with this condition.
IS_SAMPLED = traces.c.probability > literal_column("0")


class TraceState(StrEnum):
    WAITING = "waiting"
    """Sampled, and not yet read."""
    JUDGING = "judging"
    """Checked; a judge's verdict is outstanding."""
    SCORED = "scored"
    COUNTED = "counted"
    """Outside the usual sample, and nothing was wrong: only its counts are kept."""
    INCOMPLETE = "incomplete"
    EXCLUDED = "excluded"
    FAILED = "failed"
    """Parked with its error until `retry`."""


class Hold(StrEnum):
    """What a trace with work left is waiting for."""

    QUIET = "quiet"
    TURNS = "turns"
    """A session, until it has had no new turn for long enough."""
    ROOT = "root"
    SOURCE = "source"
    JUDGE = "judge"
    BUDGET = "budget"
    SPARE_BUDGET = "spare_budget"
    """A backfill's trace, while what is left of the budget is kept for live ones."""
    DECISIONS = "decisions"
    """The decision model."""
    RETRY = "retry"


class Redo(StrEnum):
    """Why a finished trace is due again."""

    READ = "read"
    """Spans may have come late, and evaluators may have been added."""
    RETRY = "retry"
    """The same, and results that are an evaluator's failure are tried again."""
    PLACE = "place"
    """Known only from a dislike, so that reading it must tell whether steering takes it."""


@dataclass(slots=True)
class TraceRecord:
    key: int
    source: str
    trace_id: str
    timestamp: datetime
    probability: float
    """Its chance of getting the evaluators at the usual rate. 0 if it does not get them."""
    live: bool
    """False for backfills and files."""
    found_at: datetime
    """For a session, when it is expected to be quiet."""
    state: TraceState
    note: str | None
    """Why it waits, or why it ended unscored."""
    due_at: datetime | None
    hold: Hold | None
    lease: str | None
    suspect: bool
    """A worker died while holding it."""
    failures: int
    steps: int
    name: str | None
    user_id: str | None
    root_span_id: str | None
    link: str | None
    segments: tuple[Segment, ...]
    judge_chance: float | None
    """Its chance of reaching the judges once sampled; below 1 when the budget binds."""
    passed: bool | None
    flags: tuple[str, ...]
    priority: int
    """0 when unflagged."""
    eval_id: str | None
    eval_link: str | None
    finished_at: datetime | None
    redo: Redo | None = None
    rounds: int = 0
    """How often it has been made due again."""
    published: dict[str, str] | None = None
    """By score name: the instrument from which its id derives, a space, and what it says."""
    unit: Unit = "trace"
    session_id: str | None = None
    published_at: datetime | None = None
    """The time that its scores bear at the source, once `timestamp` has moved with new turns."""
    active_at: datetime | None = None
    """The start of a session's last listed turn."""
    open_since: datetime | None = None
    """Since when a session has had turns that wait to be evaluated."""
    asks_judge: bool = True
    """False when every judge leaves it out, so that the budget need not reckon with it."""
    reach: float | None = None
    steered: float | None = None
    share: float | None = None
    decision_chance: float | None = None
    """Like `judge_chance`, for the decision model."""
    counts: str | None = None

    @property
    def chances(self) -> Chances:
        return Chances(self.probability, self.reach or 0, self.steered or 0, self.share or 1)

    @chances.setter
    def chances(self, chances: Chances) -> None:
        self.probability, self.reach, self.steered, self.share = chance_columns(chances).values()

    @property
    def drawn_id(self) -> str:
        """The id whose hash samples it."""
        return self.own_id if self.unit == "session" else self.in_trace

    @property
    def has_ended(self) -> bool:
        """Whether it has been evaluated whole, now or before it became due again."""
        return self.finished_at is not None or self.state is TraceState.COUNTED

    @property
    def is_pruned(self) -> bool:
        """Whether retention has cut its results down to their counts."""
        return bool(self.counts and self.finished_at)

    @property
    def is_listed(self) -> bool:
        """False for a row that only a dislike made, which has that dislike's time."""
        return bool(self.probability or self.reach)

    def chance_of(self, result: Result, rates: Mapping[str, float]) -> float:
        """`rates` are by instrument, of the evaluators that have their own."""
        rate = rates.get(result.instrument)
        chance = self.probability if rate is None else self.chances.of(rate)
        is_verdict = result.name == PASSED_BY_UNIT[self.unit]
        if is_verdict:
            chance = min(chance, self.probability)
        # A budget thins its model's results, and the judge's thins the verdict too.
        if result.role in ASK_A_MODEL or is_verdict:
            return chance * (1 if self.judge_chance is None else self.judge_chance)
        is_thinned = result.role == "decision" and self.decision_chance is not None
        return chance * (self.decision_chance or 0) if is_thinned else chance

    @property
    def own_id(self) -> str:
        """Its id at the source."""
        ids = {"session": self.session_id, "span": self.root_span_id}
        return ids.get(self.unit) or self.trace_id

    @property
    def in_trace(self) -> str:
        """The id of the trace that a span is part of. Any other row's own."""
        prefix = span_unit_id("", self.own_id) if self.unit == "span" else ""
        return self.trace_id.removeprefix(prefix)

    @property
    def address(self) -> dict[str, Any]:
        """The fields of an `Addressed` that names it."""
        own = {} if self.unit == "trace" else {f"{self.unit}_id": self.own_id}
        return {"trace_id": self.in_trace, **own}

    @property
    def is_urgent(self) -> bool:
        """Live traffic comes before backfills, and before all that is done a second time."""
        return self.live and (self.finished_at is None or self.unit == "session")

    @classmethod
    def of(cls, row: Row[Any]) -> Self:
        """From a row that starts with the columns of `traces`."""
        record = cls(*row[:_COLUMNS])
        record.state = TraceState(row.state)
        record.hold = row.hold and Hold(row.hold)
        record.redo = row.redo and Redo(row.redo)
        record.segments = segments_from(row.segments)
        record.flags = tuple(row.flags or ())
        return record


_COLUMNS = len(fields(TraceRecord))


def chance_columns(chances: Chances) -> dict[str, Any]:
    return {
        "probability": chances.usual,
        "reach": chances.reach or None,
        "steered": chances.steered or None,
        "share": None if chances.share == 1 else chances.share,
    }


@lru_cache(1000)
def segments_from(stored: str | None) -> tuple[Segment, ...]:
    return tuple((key, value) for key, value in json.loads(stored or "[]"))


def add_sampled(
    db: Connection,
    source: str,
    sampled: Sequence[tuple[TraceHead, Chances]],
    *,
    live: bool,
    unit: Unit = "trace",
) -> None:
    """Each head comes with its chances. A known trace is left as it is."""
    now = database_now(db)
    new = {
        "source": source,
        "unit": unit,
        "live": live,
        "found_at": now,
        "due_at": now,
        "state": TraceState.WAITING,
    }
    counters = {"suspect": False, "failures": 0, "steps": 0, "priority": 0}
    rows = [
        {"trace_id": head.id, "timestamp": head.start, "asks_judge": chances.usual > 0}
        | {"session_id": head.session_id, **chance_columns(chances), **new, **counters}
        for head, chances in sampled
    ]
    if rows:
        db.execute(upsert(db, traces).on_conflict_do_nothing(), rows)


class NewSpan(NamedTuple):
    id: str
    name: str
    chance: float
    """Once its trace is sampled."""

    def chances(self, of_trace: Chances) -> Chances:
        usual, share = of_trace.usual * self.chance, of_trace.share * self.chance
        return replace(of_trace, usual=usual, share=share)


def add_spans(db: Connection, trace: TraceRecord, spans: Sequence[NewSpan]) -> list[int]:
    """Gives the keys of their rows."""
    keys: list[int] = []
    for span in spans:
        head = TraceHead(span_unit_id(trace.trace_id, span.id), trace.timestamp)
        sampled = [(head, span.chances(trace.chances))]
        add_sampled(db, trace.source, sampled, live=trace.is_urgent, unit="span")
        own = update(traces).filter_by(source=trace.source, trace_id=head.id)
        keys += db.scalars(own.values(root_span_id=span.id, name=span.name).returning(traces.c.key))
    return keys


def where(db: Connection, *conditions: ColumnElement[bool]) -> list[TraceRecord]:
    rows = db.execute(select(traces).where(*conditions).order_by(traces.c.key))
    return [TraceRecord.of(row) for row in rows]


def find(db: Connection, trace_id: str) -> TraceRecord | None:
    """The latest, should two sources share the id. Failing a trace, the session of that id."""
    found = where(db, traces.c.trace_id == trace_id)
    found = found or where(db, traces.c.trace_id == session_unit_id(trace_id))
    return found[-1] if found else None


def by_keys(db: Connection, keys: Collection[int]) -> dict[int, TraceRecord]:
    found = (where(db, traces.c.key.in_(some)) for some in chunks(list(keys)))
    return {record.key: record for records in found for record in records}


def in_segment(segment: Segment) -> ColumnElement[bool]:
    # LIKE would ignore case on SQLite alone.
    return func.replace(traces.c.segments, json.dumps(segment), "") != traces.c.segments


def stored_cases(
    db: Connection, keys: Collection[int], *, reading: str | None = None
) -> dict[int, Case]:
    """Without those that retention or erasure removed, or that were not read as `reading`."""
    query = select(cases.c.trace_key, cases.c.body)
    if reading is not None:
        query = query.where(cases.c.reading == reading)
    return {
        key: Case.model_validate_json(body)
        for some in chunks(list(keys))
        for key, body in db.execute(query.where(cases.c.trace_key.in_(some)))
    }


def has_source(db: Connection, source: str) -> bool:
    return db.scalar(select(traces.c.key).filter_by(source=source).limit(1)) is not None


def with_text(db: Connection, keys: Collection[int]) -> set[int]:
    return set(db.scalars(select(cases.c.trace_key).where(cases.c.trace_key.in_(keys))))


def count_between(
    db: Connection,
    start: datetime,
    end: datetime,
    *,
    only_live: bool = False,
    only_judged: bool = False,
    only_sampled: bool = False,
    unit: Unit | None = None,
) -> int:
    query = select(func.count()).where(traces.c.timestamp >= start, traces.c.timestamp < end)
    query = query.where(traces.c.live) if only_live else query
    query = query.where(traces.c.asks_judge) if only_judged else query
    query = query.where(IS_SAMPLED) if only_sampled else query
    return db.scalar(query.where(traces.c.unit == unit) if unit else query) or 0


def oldest_pending(
    db: Connection, found_since: datetime | None = None, *, sessions: bool = False
) -> datetime | None:
    """The earliest time of a trace or span, or else of a session, that has work to be done."""
    time = traces.c.active_at if sessions else traces.c.timestamp
    # The added zero keeps the planner off the time index, which would walk every finished trace.
    oldest = select(func.min(time + func.abs(0), type_=time.type))
    oldest = oldest.where((traces.c.unit == "session") if sessions else traces.c.unit != "session")
    recent = [traces.c.found_at >= found_since] if found_since else []
    found: datetime | None = db.scalar(oldest.where(traces.c.due_at.is_not(None), *recent))
    return found


def known(db: Connection, trace_id: str) -> TraceRecord:
    if record := find(db, trace_id) or find(db, trace_id.strip()):
        return record
    raise InputError(f"The ledger has no trace {trace_id[:80]!r}. `shadowscore why` says why not.")
