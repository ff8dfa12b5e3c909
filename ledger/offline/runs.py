"""Eval runs and comparisons."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING

from sqlalchemy import Connection, delete, insert, select, update

from shadowscore.ledger import state
from shadowscore.ledger.schema.offline import run_items, runs
from shadowscore.ledger.schema.pipeline import cases, traces
from shadowscore.ledger.sql import chunks, database_now, serialise, upsert
from shadowscore.scorer.gate.decision import GateDecision, GateRecord
from shadowscore.scorer.gate.run import Run, RunItem
from shadowscore.scorer.gate.upgrade import is_upgrade

if TYPE_CHECKING:
    from shadowscore.scorer.gate.comparison import Comparison

REMOVED = "(text removed)"
_GATE = "gate:"
"""With a run's id, it names the gate's decision on that run."""
_COPIES = "run_copies:"
"""With a trace's key, it names the run items that hold that trace's text."""


@dataclass(frozen=True, slots=True)
class RunSummary:
    run: Run
    """Without its items."""
    green: bool | None
    """None until it has been gated."""


def new_id(now: datetime) -> str:
    return f"{now:%Y%m%d-%H%M%S}-{secrets.token_hex(3)}"


def save(db: Connection, run: Run) -> None:
    """Without its items."""
    body = run.model_dump_json(exclude={"items"})
    row = {"id": run.eval_run_id, "started_at": run.started_at, "footing": run.comparison_key}
    statement = upsert(db, runs).values(kind="eval", body=body, **row)
    db.execute(statement.on_conflict_do_update(index_elements=[runs.c.id], set_={"body": body}))


def save_items(db: Connection, run_id: str, items: Sequence[tuple[int, RunItem]]) -> None:
    """An item that was drawn from a trace has its text only while the trace does."""
    kept = _note_copies(db, run_id, {item.id: at for at, item in items if item.recorded})
    items = [
        (position, _without_text(item) if item.recorded and item.id not in kept else item)
        for position, item in items
    ]
    statement = upsert(db, run_items)
    again = {"body": statement.excluded.body}
    rows = [
        {
            "run_id": run_id,
            "position": position,
            "user_id": item.case and item.case.user_id,
            "body": item.model_dump_json(),
        }
        for position, item in items
    ]
    if rows:
        db.execute(
            statement.on_conflict_do_update(index_elements=run_items.primary_key, set_=again), rows
        )


def _note_copies(db: Connection, run_id: str, positions: dict[str, int]) -> set[str]:
    """Gives the ids of the traces that still have their text. The lock holds off its removal."""
    query = select(traces.c.key, traces.c.trace_id).join(cases, cases.c.trace_key == traces.c.key)
    query = query.order_by(traces.c.key).with_for_update(of=cases)
    kept = set()
    for some in chunks(list(positions)):
        for key, trace_id in db.execute(query.where(traces.c.trace_id.in_(some))).all():
            copies = state.get(db, f"{_COPIES}{key}") or {}
            state.put(db, f"{_COPIES}{key}", copies | {run_id: positions[trace_id]})
            kept.add(trace_id)
    return kept


def get(db: Connection, run_id: str) -> Run | None:
    body = db.scalar(select(runs.c.body).filter_by(id=run_id, kind="eval"))
    if body is None:
        return None
    return Run.model_validate_json(body).model_copy(update={"items": _items(db, run_id)})


def _items(db: Connection, run_id: str) -> tuple[RunItem, ...]:
    query = select(run_items.c.body).filter_by(run_id=run_id).order_by(run_items.c.position)
    return tuple(RunItem.model_validate_json(one) for one in db.scalars(query))


def listed(db: Connection, limit: int) -> list[RunSummary]:
    """Newest first."""
    query = select(runs.c.body, runs.c.green).filter_by(kind="eval").limit(limit)
    rows = db.execute(query.order_by(runs.c.started_at.desc()))
    return [RunSummary(Run.model_validate_json(body), green) for body, green in rows]


def last_green(db: Connection, run: Run, *, comparable: bool = True) -> Run | None:
    """The latest that passed the gate before this one started."""
    query = select(runs.c.id).where(runs.c.green, runs.c.id != run.eval_run_id)
    query = query.where(runs.c.started_at <= run.started_at)
    query = query.order_by(runs.c.started_at.desc())
    run_id = db.scalar(
        (query.filter_by(footing=run.comparison_key) if comparable else query).limit(1)
    )
    if run_id is None and comparable:
        green = map(Run.model_validate_json, db.scalars(query.with_only_columns(runs.c.body)).all())
        upgraded = [one for one in green if _precedes_an_upgrade(one, run)]
        # A new reader can change a set's hash, but a set with the same hash is the surer match.
        upgraded.sort(key=lambda one: one.eval_set_hash != run.eval_set_hash)
        run_id = upgraded[0].eval_run_id if upgraded else None
    return get(db, run_id) if run_id else None


def _precedes_an_upgrade(earlier: Run, run: Run) -> bool:
    is_same_set = earlier.eval_set_hash == run.eval_set_hash or earlier.eval_set == run.eval_set
    return is_same_set and is_upgrade(earlier, run)


def mark(db: Connection, run: Run, *, green: bool) -> None:
    """A run that came from a file is stored first."""
    if db.scalar(select(runs.c.id).filter_by(id=run.eval_run_id)) is None:
        save(db, run)
        save_items(db, run.eval_run_id, list(enumerate(run.items)))
    db.execute(update(runs).filter_by(id=run.eval_run_id).values(green=green))


def record_gate(db: Connection, decided: GateDecision, overridden: Sequence[str] = ()) -> None:
    """Replaces an earlier decision on the run.

    A baseline's cases are copied if the ledger lacks them, as it lacks those of a baseline file.
    """
    run, baseline, key = decided.run, decided.baseline, _GATE + decided.run.eval_run_id
    serialise(db, key)
    mark(db, run, green=decided.passed)
    record = GateRecord(
        baseline=baseline,
        changes=tuple(decided.changes),
        notes=tuple(decided.notes),
        overridden=tuple(overridden),
    )
    body = record.model_dump_json(exclude={"baseline": {"items"}})
    db.execute(delete(run_items).filter_by(run_id=key))
    db.execute(delete(runs).filter_by(id=key))
    row = {"kind": "gate", "started_at": database_now(db), "footing": "", "body": body}
    db.execute(insert(runs).values(id=key, **row))
    if baseline and baseline.items != _items(db, baseline.eval_run_id):
        save_items(db, key, list(enumerate(baseline.items)))


def gate_record(db: Connection, run_id: str) -> GateRecord | None:
    """None for a run that was not gated, or only by a release that kept no record."""
    body = db.scalar(select(runs.c.body).filter_by(id=_GATE + run_id, kind="gate"))
    record = GateRecord.model_validate_json(body) if body else None
    if record is None or record.baseline is None:
        return record
    items = _items(db, _GATE + run_id) or _items(db, record.baseline.eval_run_id)
    baseline = record.baseline.model_copy(update={"items": items})
    return record.model_copy(update={"baseline": baseline})


def is_green(db: Connection, run_id: str) -> bool | None:
    """None until it has been gated."""
    green: bool | None = db.scalar(select(runs.c.green).filter_by(id=run_id))
    return green


def erase_user(db: Connection, user_id: str) -> None:
    _remove_text(db, user_id=user_id)


def remove_copies(db: Connection, trace_keys: Sequence[int]) -> None:
    """The text that runs took from these traces, and the candidates' answers to it."""
    for name, copies in state.get_many(db, [f"{_COPIES}{key}" for key in trace_keys]).items():
        for run_id, position in copies.items():
            _remove_text(db, run_id=run_id, position=position)
        state.put(db, name, None)


def _remove_text(db: Connection, **which: object) -> None:
    for row in db.execute(select(run_items).filter_by(**which)).all():
        body = _without_text(RunItem.model_validate_json(row.body)).model_dump_json()
        chosen = update(run_items).filter_by(run_id=row.run_id, position=row.position)
        db.execute(chosen.values(user_id=None, body=body))


def _without_text(item: RunItem) -> RunItem:
    blank = {"reason": REMOVED, "details": {}}
    removed = {
        "case": None,
        "scores": {name: one.model_copy(update=blank) for name, one in item.scores.items()},
        "error": item.error and REMOVED,
        "recorded": item.recorded and _without_text(item.recorded),
    }
    return item.model_copy(update=removed)


def add_comparison(db: Connection, found: "Comparison") -> None:
    now = database_now(db)
    row = {"kind": "compare", "started_at": now, "footing": "", "body": found.model_dump_json()}
    db.execute(insert(runs).values(id=new_id(now), **row))


def comparisons(db: Connection, limit: int) -> list[tuple[datetime, "Comparison"]]:
    from shadowscore.scorer.gate.comparison import Comparison

    query = select(runs.c.started_at, runs.c.body).filter_by(kind="compare").limit(limit)
    rows = db.execute(query.order_by(runs.c.started_at.desc()))
    return [(at, Comparison.model_validate_json(body)) for at, body in rows]
