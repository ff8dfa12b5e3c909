"""Small named values that outlive a process, such as the poll cursor."""

from collections.abc import Collection
from typing import Any

from sqlalchemy import Connection, delete, select

from shadowscore.ledger.schema.pipeline import state
from shadowscore.ledger.sql import upsert


def get(db: Connection, name: str) -> Any:
    return db.scalar(select(state.c.value).where(state.c.name == name))


def get_many(db: Connection, names: Collection[str]) -> dict[str, Any]:
    rows = db.execute(select(state.c.name, state.c.value).where(state.c.name.in_(names)))
    return {row.name: row.value for row in rows}


def put(db: Connection, name: str, value: Any) -> None:
    """Store a JSON value. None removes it."""
    if value is None:
        db.execute(delete(state).where(state.c.name == name))
        return
    row = upsert(db, state).values(name=name, value=value)
    db.execute(row.on_conflict_do_update(index_elements=["name"], set_={"value": value}))
