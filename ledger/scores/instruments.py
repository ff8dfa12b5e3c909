"""Which instruments have been used, the series that they feed, and the models that answered."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, insert, select

from shadowscore.ledger import state
from shadowscore.ledger.feedback import series as feedback
from shadowscore.ledger.schema.pipeline import instruments, series, served_models
from shadowscore.ledger.scores import events
from shadowscore.ledger.sql import database_now, serialise, upsert
from shadowscore.scorer.evaluator import UNBOUNDED, Scale
from shadowscore.scorer.result import Result
from shadowscore.scorer.suite import EvaluatorSuite, lineage_of
from shadowscore.scorer.units import Unit
from shadowscore.scorer.verdict import PASSED_BY_UNIT, UNFLAGGED_BY_UNIT

_IN_USE, _ON_TRIAL = "instruments", "instruments_on_trial"


@dataclass(frozen=True, slots=True)
class Series:
    """One score under one instrument. Two instruments never share a series."""

    name: str
    instrument: str
    role: str
    """As its results'. It is `trace` for each unit's `passed` and `unflagged`."""
    scale: Scale
    current: bool
    """Whether the instrument is among the configured ones."""
    unit: Unit = "trace"
    on_trial: bool = False
    """Whether only `trial` or `rescore` has used the instrument."""


def add(db: Connection, suite: EvaluatorSuite) -> None:
    """Make the suite's series known, without watching them."""
    serialise(db, _IN_USE)
    known = set(db.scalars(select(series.c.instrument).union(select(instruments.c.id))))
    state.put(db, _ON_TRIAL, sorted(on_trial(db) | (_ids(suite) - known)) or None)
    _add(db, suite)


def on_trial(db: Connection) -> set[str]:
    """The instruments that `trial` or `rescore` added, and that have never been watched."""
    return set(state.get(db, _ON_TRIAL) or ())


def _ids(suite: EvaluatorSuite) -> set[str]:
    return {one.id for one in suite.instruments} | {suite.on(unit).id for unit in suite.units}


def _add(db: Connection, suite: EvaluatorSuite) -> None:
    now = database_now(db)
    for instrument in suite.instruments:
        role = instrument.evaluator.role
        row = {"id": instrument.id, "name": instrument.name, "role": role, "spec": instrument.spec}
        db.execute(upsert(db, instruments).on_conflict_do_nothing(), row | {"first_used_at": now})
        for score, scale in instrument.scales.items():
            _add_series(db, score, instrument.id, role, scale, instrument.target.on)
    for unit in suite.units:
        _add_series(db, PASSED_BY_UNIT[unit], suite.on(unit).id, "trace", Scale(), unit)
        _add_series(db, UNFLAGGED_BY_UNIT[unit], "", "trace", Scale(), unit)


def register(db: Connection, suite: EvaluatorSuite) -> list[str]:
    """Make this suite the watched one. Marks every change from the last, and gives their texts."""
    serialise(db, _IN_USE)
    _add(db, suite)
    state.put(db, _ON_TRIAL, sorted(on_trial(db) - _ids(suite)) or None)
    before: dict[str, str] = state.get(db, _IN_USE) or {}
    after = {instrument.name: instrument.id for instrument in suite.instruments}
    changes = []
    for instrument in suite.instruments:
        name = instrument.name
        if before and before.get(name) != instrument.id:
            is_upgrade = before.get(name) in earlier_ids(db, instrument.id)
            change = _difference(spec_of(db, before.get(name)), instrument.spec)
            changes.append(f"{name}: {'upgraded' if is_upgrade else change}")
            events.record(db, "instrument", changes[-1], name=name, instrument=instrument.id)
    for name in sorted(before.keys() - after.keys() - set(PASSED_BY_UNIT.values())):
        changes.append(f"{name}: removed")
        events.record(db, "instrument", changes[-1], name=name)
    state.put(db, _IN_USE, after | {PASSED_BY_UNIT[u]: suite.on(u).id for u in suite.units})
    return changes


def spec_of(db: Connection, instrument: str | None) -> dict[str, Any] | None:
    found: dict[str, Any] | None = db.scalar(
        select(instruments.c.spec).where(instruments.c.id == instrument)
    )
    return found


def earlier_ids(db: Connection, instrument: str) -> list[str]:
    """The instruments that this one replaced in upgrades, the latest first."""
    own = db.execute(select(instruments).where(instruments.c.id == instrument)).first()
    if own is None:
        return []
    lineage = lineage_of(own.name, own.spec)
    named = select(instruments).where(instruments.c.name == own.name, instruments.c.id != own.id)
    rows = db.execute(named.order_by(instruments.c.first_used_at.desc()))
    return [row.id for row in rows if lineage_of(row.name, row.spec) == lineage]


def by_precedence(db: Connection) -> list[str]:
    """Every instrument's id: the watched ones, then the others from the latest."""
    watched = set((state.get(db, _IN_USE) or {}).values())
    latest_first = db.scalars(select(instruments.c.id).order_by(instruments.c.first_used_at.desc()))
    return sorted(latest_first, key=lambda one: one not in watched)


def _difference(old: Mapping[str, Any] | None, new: Mapping[str, Any]) -> str:
    if old is None:
        return "added"
    changed = sorted(key for key in old.keys() | new.keys() if old.get(key) != new.get(key))
    return "; ".join(
        f"{key} {old.get(key, 'default')} → {new.get(key, 'default')}" for key in changed
    )


def _add_series(
    db: Connection, name: str, instrument: str, role: str, scale: Scale, unit: Unit = "trace"
) -> None:
    row = {"name": name, "instrument": instrument, "role": role, "scale": scale.model_dump()}
    db.execute(upsert(db, series).on_conflict_do_nothing(), row | {"unit": unit})


def all_series(db: Connection) -> list[Series]:
    by_name = state.get(db, _IN_USE) or {}
    in_use = set(by_name.values())
    units = {unit for unit, name in PASSED_BY_UNIT.items() if unit == "trace" or name in by_name}
    in_use |= {one.instrument for one in feedback.watched(db).values()}
    found, tried = [], on_trial(db)
    for name, instrument, role, scale, unit in db.execute(select(series).order_by(series.c.name)):
        # A unit's `unflagged` has no instrument, and is watched as long as the unit is.
        is_current = instrument in in_use if instrument else unit in units
        own = (name, instrument, role, Scale.model_validate(scale))
        found.append(Series(*own, is_current, unit, instrument in tried))
    return found


def note_undeclared_scores(db: Connection, results: Iterable[tuple[Result, Unit]]) -> None:
    """A user's evaluator may return scores that it did not announce."""
    named = {(one.name, one.instrument, one.role, unit) for one, unit in results}
    for name, instrument, role, unit in sorted(named):
        _add_series(db, name, instrument, role, UNBOUNDED, unit)


def note_served_models(db: Connection, results: Iterable[Result]) -> None:
    """Record an event when a model that has not answered for an instrument before does so."""
    answered = {
        (result.instrument, result.provenance.served_model): result.name.partition(".")[0]
        for result in results
        if result.provenance and result.provenance.served_model and result.provenance.calls
    }
    if not answered or answered.keys() <= _served(db, [key[0] for key in answered]):
        return
    serialise(db, "served_models")
    for (instrument, model), name in sorted(answered.items()):
        earlier = sorted(known for _, known in _served(db, [instrument]))
        if model in earlier:
            continue
        row = {"instrument": instrument, "model": model, "first_seen_at": database_now(db)}
        db.execute(insert(served_models), row)
        # A model that is only on trial raises no alert.
        watched = state.get(db, _IN_USE)
        if earlier and (not watched or instrument in watched.values()):
            text = f"{name} is now answered by {model}, not {', '.join(earlier)}"
            events.record(db, "served_model", text, name=name, instrument=instrument)


def _served(db: Connection, ids: Collection[str]) -> set[tuple[str, str]]:
    query = select(served_models.c.instrument, served_models.c.model)
    return {
        (row[0], row[1]) for row in db.execute(query.where(served_models.c.instrument.in_(ids)))
    }
