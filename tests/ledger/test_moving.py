"""`move` takes a whole SQLite ledger to PostgreSQL, or nothing."""

import gc
import sqlite3
from contextlib import closing

import pytest
from sqlalchemy import inspect, select, text

from shadowscore.ledger import moving, state
from shadowscore.ledger.database import Ledger, engine_for
from shadowscore.ledger.queue import leases, outbox
from shadowscore.ledger.schema.base import metadata
from tests.doubles.traces import ago, trace_id, traffic
from tests.ledger import released
from tests.ledger.recount import assert_rollups_are_a_recount


@pytest.fixture
def target(postgres_server):
    return postgres_server.new_database().replace("postgres@", "postgres:hunter2@")


@pytest.fixture
def file(project):
    (project.folder / ".shadowscore").mkdir()
    path = project.folder / ".shadowscore" / "ledger.db"
    released.restore(f"sqlite:///{path}")
    return path


def move(project, *arguments, **more):
    # Earlier commands ran in this process, and may still have the file open.
    gc.collect()
    done = project("move", *arguments, **more)
    assert "hunter2" not in done.out + done.err
    return done


def tables_in(url):
    engine = engine_for(url)
    names = inspect(engine).get_table_names()
    engine.dispose()
    return set(names)


def contents(url):
    with Ledger(url) as ledger, ledger.reading() as db:
        return {
            name: sorted(map(repr, db.execute(select(table))))
            for name, table in metadata.tables.items()
        }


def test_a_released_ledger_arrives_whole_and_its_file_is_untouched(project, file, target):
    before = file.read_bytes()
    counts = move(project, "--json", SHADOWSCORE_DATABASE_URL=target).rows
    assert file.read_bytes() == before
    there = contents(target)
    assert there == contents(f"sqlite:///{file}")
    assert {one["table"] for one in counts} == tables_in(target) - {"shadowscore_version"}
    assert all(one["in_source"] == one["in_target"] == len(there[one["table"]]) for one in counts)
    assert all(there[name] for name in ("labels", "alerts", "bands", "results"))
    assert "not empty" in move(project, target, code=2).err
    assert contents(target) == there


def test_the_service_goes_on_and_doubles_nothing(project, langfuse, target):
    def scores():
        return sorted((one["traceId"], one["name"]) for one in langfuse.scores.stored.values())

    project.settings("[sampling]\nrate = 1\n[evaluators.figures]")
    langfuse.add(traffic(5, ago(hours=2), ago(hours=1), bad=lambda _: True))
    project("run", "--once", "--since", "3h")
    project("review", "label", trace_id(1), "fail")
    with project.ledger() as ledger, ledger.writing() as db:
        assert outbox.unpublished(db) == {"scores": {"pending": 1}}
        state.put(db, "a number", 5)
    # Looking at the new database first makes its tables.
    project("status", SHADOWSCORE_DATABASE_URL=target)
    assert "every count agrees" in move(project, target).out
    project.env["SHADOWSCORE_DATABASE_URL"] = target
    langfuse.add(traffic(2, ago(hours=1), ago(minutes=30), first=5))
    project("review", "label", trace_id(2), "pass")
    assert project("run", "--once", "--since", "3h", "--json").json["scored"] == 7
    ours = [(trace_id(n), "figures") for n in range(7)]
    assert scores() == sorted([*ours, *((trace_id(n), "human.overall") for n in (1, 2))])
    assert project("audit", "--json").json["flagged"]["answered"] == 2
    assert_rollups_are_a_recount(project)


def test_a_ledger_in_use_is_refused(project, target):
    with project.ledger() as ledger:
        assert "is in use" in move(project, target, code=2).err
        with ledger.writing() as db:
            leases.acquire(db, "monitor", "on another machine")
    assert "A service has worked on" in move(project, target, code=2).err
    assert tables_in(target) == set()


def test_a_failure_half_way_leaves_the_target_empty(project, file, target):
    with closing(sqlite3.connect(file)) as db, db:
        db.execute("UPDATE traces SET steps = 1 << 40 WHERE key = 100")
    before = file.read_bytes()
    assert "the table traces could not be copied" in move(project, target, code=3).err
    assert (tables_in(target), file.read_bytes()) == (set(), before)


def test_a_count_that_differs_undoes_the_move(project, file, target):
    with Ledger(target) as ledger, ledger.writing() as db:
        drop = "RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END'"
        db.execute(text(f"CREATE FUNCTION lose() {drop}"))
        db.execute(
            text("CREATE TRIGGER t BEFORE INSERT ON traces FOR EACH ROW EXECUTE FUNCTION lose()")
        )
    with pytest.raises(moving.LedgerError, match="traces has 160 rows, and 0 arrived"):
        moving.move(file, target)
    assert not any(contents(target).values())


def test_mistakes_are_explained_without_the_password(project, file, target):
    (project.folder / "notes").write_text("Not a database, and long enough to show it. " * 9)
    for arguments, code, said in (
        ((), 2, "Name the PostgreSQL database"),
        ((target, "--from", "missing.db"), 2, "no ledger at missing.db"),
        ((target, "--from", "notes"), 2, "not a database"),
        ((target, "--from", target), 2, "--from takes the file"),
        ((target.replace("hunter2", "x@hunter2"),), 2, "%40"),
        ((f"{target}x?password=hunter2",), 3, "does not exist"),
    ):
        assert said in move(project, *arguments, code=code).err


def test_the_old_ledger_warns_until_its_mark_is_deleted(project, file, target):
    mark, shown = file.with_name("ledger.db.moved"), target.replace(":hunter2", "")
    move(project, f"{target}x", code=3)
    assert not mark.exists()
    line = f"SHADOWSCORE_DATABASE_URL={shown}"
    assert line in move(project, f"{target}?password=hunter2").out
    assert mark.read_text() == f"{shown}\n"
    done = project("status", "--json")
    assert done.json["scored"]
    assert line in done.err
    assert f"delete {mark}" in done.err
    assert "old ledger" not in project("status", SHADOWSCORE_DATABASE_URL=target).err
    mark.unlink()
    assert "old ledger" not in project("status").err
