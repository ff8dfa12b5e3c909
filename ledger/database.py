"""Opening the ledger, and its transactions. Queries are functions of a connection."""

import asyncio
import sqlite3
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Concatenate, ParamSpec, Self, TypeVar

from sqlalchemy import URL, Connection, Engine, create_engine, event, exc, make_url

from shadowscore.ledger import moved
from shadowscore.ledger.migrations.upgrade import is_current, upgrade
from shadowscore.scorer.errors import InputError, ServiceError

P = ParamSpec("P")
T = TypeVar("T")

_URL_HELP = "SHADOWSCORE_DATABASE_URL must look like sqlite:///ledger.db or postgresql://host/name."


class LedgerError(ServiceError):
    """The database cannot be used now. Whether a failed commit took effect is not known."""


class Ledger:
    """A database with the current schema. Opening creates or upgrades it."""

    def __init__(self, url: str) -> None:
        self._engine = engine_for(url)
        self.is_sqlite = self._engine.dialect.name == "sqlite"
        # Threads queue here, since SQLite's own wait for the write lock sleeps and polls.
        self._turn: AbstractContextManager[object] = (
            threading.Lock() if self.is_sqlite else nullcontext()
        )
        self._threads = ThreadPoolExecutor(4, thread_name_prefix="ledger")
        with self.reading() as db:
            current = is_current(db)
        if not current:
            with self.writing() as db:
                upgrade(db)

    @property
    def location(self) -> str:
        """Without the password, which may also be among the query's options."""
        url = self._engine.url
        return str(url.database) if self.is_sqlite else url.set(query={}).render_as_string()

    @property
    def moved_warning(self) -> str | None:
        return moved.warning(Path(self.location)) if self.is_sqlite else None

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        with self._explained(), self._engine.connect() as db:
            yield db

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """One transaction, committed on leaving. Do not nest."""
        with self._turn, self._explained(), self._engine.begin() as db:
            if self.is_sqlite:
                # A deferred transaction that reads first fails at once if another process writes.
                db.exec_driver_sql("BEGIN IMMEDIATE")
            yield db

    async def read(
        self, query: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        return await self._in_thread(self.reading, lambda db: query(db, *args, **kwargs))

    async def write(
        self, change: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        return await self._in_thread(self.writing, lambda db: change(db, *args, **kwargs))

    async def _in_thread(
        self,
        connect: Callable[[], AbstractContextManager[Connection]],
        use: Callable[[Connection], T],
    ) -> T:
        def run() -> T:
            with connect() as db:
                return use(db)

        return await asyncio.get_running_loop().run_in_executor(self._threads, run)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (exc.IntegrityError, exc.ProgrammingError, exc.DataError):
            raise
        except (exc.DBAPIError, exc.TimeoutError) as error:
            cause = str(getattr(error, "orig", error)).strip().partition("\n")[0]
            raise LedgerError(
                f"The ledger at {self.location} cannot be used: {cause}. "
                "Check SHADOWSCORE_DATABASE_URL, the server and its free disk space."
            ) from None

    def empty_journal(self) -> None:
        """SQLite's write-ahead log would keep erased text until it is overwritten."""
        if self.is_sqlite:
            with self.reading() as db:
                db.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        self._threads.shutdown()
        self._engine.dispose()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def engine_for(text: str) -> Engine:
    try:
        url = make_url(text)
    except (exc.ArgumentError, ValueError):
        raise InputError(_URL_HELP) from None
    if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
        return _sqlite_engine(url)
    if url.get_backend_name() not in ("postgres", "postgresql"):
        raise InputError(_URL_HELP)
    try:
        return create_engine(
            url.set(drivername="postgresql+psycopg"),
            pool_pre_ping=True,
            hide_parameters=True,
            connect_args={"connect_timeout": 5},
        )
    except ImportError:
        raise InputError("PostgreSQL needs shadowscore's `postgres` extra; install it.") from None


def _sqlite_engine(url: URL) -> Engine:
    path = Path(str(url.database)).absolute()
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot create the ledger's folder {path.parent}: {error}.") from None
    engine = create_engine(
        URL.create("sqlite", database=str(path)),
        hide_parameters=True,
        connect_args={"timeout": 30, "isolation_level": None},
    )

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        # For a new file. With the usual 4 kB, a case of just over 2 kB takes a page of its own.
        connection.execute("PRAGMA page_size=8192")
        connection.execute("PRAGMA journal_mode=WAL")
        connection.execute("PRAGMA synchronous=NORMAL")
        # Erased text must not linger in free pages.
        connection.execute("PRAGMA secure_delete=ON")

    return engine
