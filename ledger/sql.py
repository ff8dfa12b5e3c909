"""The few places where SQLite and PostgreSQL need different SQL."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import TypeVar

from sqlalchemy import Connection, Table
from sqlalchemy.dialects import postgresql, sqlite

T = TypeVar("T")

_NOW = {
    "sqlite": "SELECT (julianday('now') - 2440587.5) * 86400.0",
    "postgresql": "SELECT extract(epoch FROM clock_timestamp())",
}
_MOST_BOUND_VALUES = 5000


def upsert(db: Connection, table: Table) -> sqlite.Insert | postgresql.Insert:
    """An INSERT that takes `on_conflict_do_nothing` and `on_conflict_do_update`."""
    return sqlite.insert(table) if db.dialect.name == "sqlite" else postgresql.insert(table)


def database_now(db: Connection) -> datetime:
    """Leases and due times use the database's clock, on which all machines agree."""
    return datetime.fromtimestamp(
        float(db.exec_driver_sql(_NOW[db.dialect.name]).scalar_one()), UTC
    )


def serialise(db: Connection, name: str) -> None:
    """Wait for other writing transactions that gave this name. SQLite has one writer anyway."""
    if db.dialect.name == "postgresql":
        db.exec_driver_sql("SELECT pg_advisory_xact_lock(hashtext(%s))", (f"shadowscore:{name}",))


def chunks(values: Sequence[T], size: int = _MOST_BOUND_VALUES) -> Iterator[Sequence[T]]:
    """Pieces short enough for an IN list."""
    for start in range(0, len(values), size):
        yield values[start : start + size]
