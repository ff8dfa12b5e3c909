"""A file that an application appends to and rotates."""

import gzip
import hashlib
import json
import shutil
from datetime import timedelta

import pytest

from shadowscore.integrations.files import traces as trace_files
from shadowscore.integrations.files.source import FileSource
from shadowscore.ledger import state
from shadowscore.ledger.queue import traces
from shadowscore.scorer.times import END_OF_TIME, EPOCH, floor_time, utc_now
from tests.dashboards.pages import page_text
from tests.servers import wait_until

HOUR = timedelta(hours=1)
SOURCE = '[source]\nkind = "file"\npath = "t.jsonl"\npoll = "100ms"\n[sampling]\nrate = 1'
HOOK = '[[alerts.channels]]\nname = "hook"\nkind = "webhook"\nurl_env = "HOOK_URL"'
SIGNED = 'secret_env = "HOOK_SECRET"'
NOISE = "".join(hashlib.sha256(bytes([n])).hexdigest() for n in range(200))


def lines(ids, **more):
    return "".join(json.dumps({"id": one, "answer": "Yes."} | more) + "\n" for one in ids)


def append(path, text):
    with path.open("a", encoding="utf-8", newline="") as file:
        file.write(text)


def test_rows_appended_while_it_runs_are_live_and_notify(project, receiver):
    path, start = project.folder / "t.jsonl", floor_time(utc_now(), HOUR) - 40 * HOUR

    def hours(numbers, answer):
        return "".join(
            lines([f"{hour}-{n}" for n in range(20)], answer=answer, timestamp=str(at))
            for hour, at in ((hour, start + hour * HOUR) for hour in numbers)
        )

    append(path, hours(range(24), "Yes."))
    project.settings(SOURCE, '[evaluators.answered]\n[drift]\nbaseline = "12h"', HOOK, SIGNED)
    project.start(
        "run", "--port", 0, HOOK_URL=receiver.url, HOOK_SECRET="a signing key for this test"
    )
    wait_until(lambda: "Found 480 traces" in project.log, seconds=200)
    wait_until(lambda: project.status["audited"] and not project.status["pending"], seconds=200)
    append(path, hours(range(24, 27), ""))
    wait_until(lambda: project.status["scored"] == 540, seconds=200)
    with project.ledger() as ledger, ledger.reading() as db:
        assert [traces.known(db, one).live for one in ("23-0", "24-0")] == [False, True]
    wait_until(lambda: any("answered fell" in str(one.json) for one in receiver.requests))
    assert project.status["seen"] == 540


class Watched:
    def __init__(self, path):
        self.path, self.bad = path, []
        self.source = FileSource(path, lambda _: True, self.bad.append)
        self.source.follow(HOUR)

    async def ids(self):
        return sorted(
            [h.id async for page in self.source.started(EPOCH, END_OF_TIME) for h in page]
        )

    async def answer(self, trace_id):
        return (await self.source.fetch([trace_id], since=None))[trace_id].row["answer"]


@pytest.fixture
async def watch(tmp_path):
    made = []

    def start(text, name="t.jsonl"):
        append(tmp_path / name, text)
        made.append(Watched(tmp_path / name))
        return made[-1]

    yield start
    for one in made:
        await one.source.close()


@pytest.mark.parametrize(
    ("name", "first", "more"),
    [
        ("t.jsonl", lines("ab"), lines("c") + "oops\n" + lines("a")),
        ("t.log", "\ufeff" + lines("ab"), lines("c") + "oops\r\n" + lines("a")),
        ("t.csv", "id;answer\r\na;Yes.\r\n", "c;Yes.\r\nx;y;z\r\na;Yes.\r\n"),
    ],
)
async def test_an_append_reads_only_the_new_rows(watch, monkeypatch, name, first, more):
    file = watch(first, name)
    known, read, plain = await file.ids(), [], trace_files.plain_trace
    monkeypatch.setattr(trace_files, "plain_trace", lambda *a: read.append(a) or plain(*a))
    append(file.path, more)
    assert await file.ids() == [*known, "c"]
    assert [row["id"] for row, _ in read] == ["c", "a"]
    assert [one.line for one in file.bad] == [4, 5]


@pytest.mark.parametrize(
    ("name", "first", "more", "answer"),
    [
        ("t.jsonl", lines("a"), '{"id": "b", "answer": "Sì,\\nsì."}\n', "Sì,\nsì."),
        ("t.csv", 'A title\n\nid,answer\na,5" pipe\n', 'b,"Sì,\nsì."\n', "Sì,\nsì."),
    ],
)
async def test_a_row_that_is_half_written_waits_for_its_end(watch, name, first, more, answer):
    file = watch(first, name)
    await file.ids()
    for byte in more.encode():
        with file.path.open("ab") as raw:
            raw.write(bytes([byte]))
        await file.ids()
    assert (await file.ids(), await file.answer("b"), file.bad) == (["a", "b"], answer, [])


def renamed(path):
    (path.parent / "old").mkdir()
    path.rename(path.parent / "old" / "1")


def copied_and_cut(path):
    shutil.copy(path, f"{path}.1")
    path.write_text("")


def compressed(path):
    path.with_name(f"{path.name}.1.gz").write_bytes(gzip.compress(path.read_bytes()))
    path.write_text("")


@pytest.mark.parametrize("rotate", [renamed, copied_and_cut, compressed, lambda p: p.unlink()])
async def test_a_rotation_loses_no_row(watch, rotate):
    file = watch(lines("a"))
    await file.ids()
    append(file.path, lines("b"))
    rotate(file.path)
    append(file.path, lines("cde"))
    assert (await file.ids(), await file.answer("b"), file.bad) == (list("abcde"), "Yes.", [])


async def test_a_writer_may_go_on_in_the_renamed_file(watch):
    file = watch(lines("a"))
    await file.ids()
    old = file.path.rename(f"{file.path}.1")
    assert await file.ids() == ["a"]
    append(file.path, lines("c"))
    await file.ids()
    append(old, lines("b"))
    assert await file.ids() == ["a", "b", "c"]


async def test_a_worker_that_starts_after_a_rotation_finds_the_old_rows(watch, tmp_path):
    append(tmp_path / "t.jsonl.1", lines("a"))
    assert await watch(lines("b")).answer("a") == "Yes."


@pytest.mark.parametrize("rotate", [copied_and_cut, compressed])
def test_a_rotation_between_two_runs_loses_no_row(project, rotate):
    path = project.folder / "t.jsonl"
    project.settings(SOURCE)
    append(path, lines("a"))
    append(project.folder / "t.other.jsonl", lines("xyz"))
    project("run", "--once")
    append(path, lines("b"))
    rotate(path)
    append(path, lines("c"))
    project("run", "--once")
    assert (project.status["seen"], project.status["scored"]) == (3, 3)


async def test_a_file_that_is_saved_whole_gives_its_new_rows_and_each_fault_once(watch):
    rows = [{"id": "a", "answer": "Yes."}, {"id": "bad"}]
    file = watch(json.dumps(rows, indent=1), "t.json")
    await file.ids()
    file.path.write_text(json.dumps([*rows, {"id": "b", "answer": "Yes."}], indent=1))
    assert (await file.ids(), len(file.bad)) == (["a", "b"], 1)


async def test_spans_that_come_in_two_appends_make_one_trace(watch):
    def span(name, **more):
        row = {"id": name, "traceId": "t", "startTime": "2026-01-05T10:00:00Z", "type": "SPAN"}
        return json.dumps(row | more) + "\n"

    file = watch("")
    await file.ids()
    append(file.path, span("child", parentObservationId="root"))
    assert await file.ids() == []
    append(file.path, span("root"))
    found = await file.source.fetch(["t"], since=None)
    assert ([one.id for one in found["t"].spans], await file.ids()) == (["child", "root"], ["t"])


def test_rows_that_cannot_be_kept_are_reported_and_stop_no_other(project, ledger_url):
    project.env["SHADOWSCORE_DATABASE_URL"] = ledger_url
    project.settings(SOURCE)
    times = ("0001-01-01T00:00:00Z", "9999-12-31T23:59:59Z", "1969-12-31", "2999-01-01")
    text = "".join(lines([one], timestamp=one) for one in times) + lines([NOISE]) + "oops\n"
    long = dict.fromkeys(("name", "user_id", "session_id", "model", "release"), NOISE)
    append(project.folder / "t.jsonl", text + lines("ab") + lines(["c"], **long))
    said = project("run", "--once", code=2).err
    assert [f"t.jsonl, line {n}:" in said for n in range(1, 8)] == [True] * 6 + [False]
    assert "6 rows could not be read" in said
    assert (project.status["scored"], project.status["bad_rows"]) == (3, 6)
    assert "6 rows could not be read" in project("status").out
    assert "6 rows could not be read" in page_text(project, "/")
    assert "6 rows could not be read" in project("doctor").out
    assert "its time is in the year 2999" in project("why", "2999-01-01").err
    project("run", "--dry-run", code=2)
    project.write("t.jsonl", [{"id": "a", "answer": "Yes."}])
    project("run", "--once")
    assert project.status["bad_rows"] == 0


def test_an_ambiguous_date_is_one_bad_row_on_the_first_read_too(project):
    odd = lines(["odd"], timestamp="01/02/2026")
    append(project.folder / "t.jsonl", lines(["before"]) + odd + lines(["after"]))
    project.settings(SOURCE)
    assert "line 2" in project("run", "--once", code=2).err
    assert (project.status["scored"], project.status["bad_rows"]) == (2, 1)


def test_why_claims_no_sampling_rate_before_the_first_run(project):
    append(project.folder / "t.jsonl", lines(["there"]))
    project.settings(SOURCE)
    for trace_id in ("there", "absent"):
        assert "Not seen: no run has listed any traces yet." in project("why", trace_id).out


@pytest.mark.parametrize("change", ["appended", "rotated", "rewritten", "since"])
def test_rows_added_while_it_was_stopped_are_live(project, receiver, change):
    path, old = project.folder / "t.jsonl", str(utc_now() - 5 * HOUR)
    project.env |= {"HOOK_URL": receiver.url, "HOOK_SECRET": "a signing key for this test"}
    floor = '[evaluators.answered]\n[[alerts.floors]]\nscore = "answered"\nat_least = 1'
    append(path, lines(["old"], timestamp=old))
    # The old row is first sampled after the restart, and must still count as the past.
    project.settings(SOURCE.replace("rate = 1", "rate = 0"), floor, HOOK, SIGNED)
    first = project.start("poll")

    def is_followed():
        with project.ledger() as ledger, ledger.reading() as db:
            return state.get(db, "file:followed")

    wait_until(is_followed)
    first.kill()
    first.wait()
    if change == "rotated":
        path.rename(project.folder / "t.jsonl.1")
    elif change == "rewritten":
        path.write_text(lines(["old"], timestamp=old, question="Edited?"))
    append(
        path, lines(["new"], answer="", timestamp=str(utc_now()) if change == "rewritten" else old)
    )
    project.settings(SOURCE, floor, HOOK, SIGNED)
    project.start("run", "--port", 0, *(("--since", "1d") if change == "since" else ()))
    wait_until(lambda: project.status["scored"] == 2)
    with project.ledger() as ledger, ledger.reading() as db:
        assert [traces.known(db, one).live for one in ("old", "new")] == [False, change != "since"]
    if change == "appended":
        wait_until(lambda: any("must never fail" in str(one.json) for one in receiver.requests))
