"""`eval`, `gate` and `golden`, and the Python interface."""

import asyncio
import json
import os
from unittest import mock

import pytest

from shadowscore.cli import api
from tests.cli.test_calibrate import SUPPORT, labelled
from tests.doubles.judge import MODEL, refusal
from tests.doubles.judge import SETTINGS as JUDGE
from tests.servers import wait_until

APP = f"""
import time
def wrong_below(limit):
    return lambda case: f"Use {{90 if int(case['id']) < limit else 45}} Nm."
good, two_worse, three_worse = wrong_below(0), wrong_below(2), wrong_below(3)
def abstains(case):
    return "I do not know."
def own(case):
    return {{"answer": "Use 45 Nm.", "model": "{MODEL}"}}
def slow(case):
    time.sleep(0.02)
    print(case["id"], file=open("asked", "a"))
    return "Use 45 Nm."
"""
CASES = [
    {"id": str(n), "question": f"Torque of {n}?", "evidence": ["Use 45 Nm."], "reference": "45"}
    for n in range(100)
]
ANYWAY = "--allow-untrusted"


@pytest.fixture
def evaluate(project, judge):
    project.settings(JUDGE, SUPPORT)
    (project.folder / "app.py").write_text(APP)
    project.write("set.jsonl", CASES)

    def run(name, *flags, code=0):
        model = ("--model", f"app.py:{name}", "--out", f"{name}.json")
        return project("eval", "set.jsonl", *model, "--json", *flags, code=code).json

    return run


def test_a_run_records_what_it_was_made_with(evaluate):
    run = evaluate("two_worse")
    assert (run["format"], run["judge"], run["seed"], run["served_models"]) == (
        1,
        MODEL,
        7,
        [MODEL],
    )
    assert run["scores"]["support"]["spec"].keys() >= {"rubric_hash", "prompt_version"}
    assert (run["metrics"]["support"]["mean"], run["metrics"]["support"]["scored"]) == (0.98, 100)
    assert all(item["latency_s"] and item["judge_cost_usd"] for item in run["items"])


def test_the_gate_allows_two_points_below_the_last_green_run_and_no_more(project, evaluate):
    green = evaluate("good")["eval_run_id"]
    project("gate", ANYWAY)
    evaluate("three_worse")
    project("gate", ANYWAY, "--markdown", "gate.md", code=1)
    table = (project.folder / "gate.md").read_text()
    assert "| `support` | 100.0 | 97.0 | -3.0 | -6.4 to +0.4 | 100 | 0 | **fell 3.0" in table
    assert "Cases that got worse (3)" in table
    evaluate("two_worse")
    assert project("gate", ANYWAY, "--json").json["baseline"] == green


def test_answering_nothing_does_not_pass(project, evaluate):
    evaluate("good"), evaluate("abstains")
    assert (
        "100 of 100 unscored"
        in project("gate", "abstains.json", "--baseline", "good.json", ANYWAY, code=1).out
    )


def test_trust_travels_in_the_baseline_to_a_runner_without_a_ledger(project, judge, evaluate):
    evaluate("good")
    assert "uncalibrated" in project("gate", code=2).err
    project("calibrate", project.write("labels.jsonl", labelled(252)))
    project("gate", "--save-baseline", "baseline.json")
    project.env["SHADOWSCORE_DATABASE_URL"] = "sqlite:///runner/ledger.db"
    evaluate("two_worse"), evaluate("own")
    project("gate", "two_worse.json", "--baseline", "baseline.json")
    assert (
        "its own answers" in project("gate", "own.json", "--baseline", "baseline.json", code=2).err
    )
    judge.served_model = "another"
    evaluate("good")
    assert "suspended" in project("gate", "good.json", "--baseline", "baseline.json", code=2).err


def test_other_sets_and_instruments_are_not_compared(project, evaluate):
    evaluate("good")
    project("gate", ANYWAY)
    project.settings(JUDGE + "seed = 1", SUPPORT)
    evaluate("good")
    assert "instruments differ for support" in project("gate", ANYWAY, code=2).err
    project("gate", ANYWAY, "--new-baseline")
    project.write("set.jsonl", CASES[1:])
    evaluate("good")
    assert "different eval sets" in project("gate", ANYWAY, code=2).err


def test_a_killed_run_resumes_where_it_stopped(project, evaluate):
    asked = project.folder / "asked"
    process = project.start("eval", "set.jsonl", "--model", "app.py:slow", "--concurrency", 1)
    wait_until(lambda: asked.exists() and len(asked.read_text().split()) > 70)
    process.kill()
    process.wait()
    run_id = project.log.split("Run ")[1].split(".")[0]
    assert "unfinished" in project("gate", run_id, ANYWAY, code=2).err
    assert evaluate("slow", "--resume", run_id)["metrics"]["passed"]["scored"] == 100
    assert len(asked.read_text().split()) < 170


def test_after_the_judges_outage_only_the_judging_is_done_again(project, judge, evaluate):
    judge.fault = lambda _: refusal(429, "insufficient_quota")
    run = evaluate("slow", code=3)
    assert (run["finished_at"], run["metrics"]["support"]["unscored"]) == (None, 100)
    judge.fault = None
    assert evaluate("slow", "--resume", run["eval_run_id"])["metrics"]["support"]["mean"] == 1
    assert len((project.folder / "asked").read_text().split()) == 100


def test_from_python_sync_or_async_with_failures_recorded(project, evaluate, monkeypatch):
    monkeypatch.chdir(project.folder)
    shown = []

    async def answer(case):
        shown.append(case)
        await asyncio.sleep(0)
        return {"answer": f"Use {45 // int(case['id'])} Nm."}

    with mock.patch.dict(os.environ, project.env):
        run = api.evaluate(answer, CASES[:3])
        assert (
            asyncio.run(api.evaluate_async(lambda _: 7, "set.jsonl"))["metrics"]["passed"]["mean"]
            == 0
        )
    assert [item["passed"] for item in run["items"]] == [False, True, False]
    assert run["items"][0]["error"].startswith("ZeroDivisionError")
    assert run["items"][0]["scores"]["support"]["value"] is None
    assert not any("reference" in case for case in shown)
    assert json.loads(json.dumps(run)) == run
    assert api.__all__ == ["ShadowscoreError", "evaluate", "evaluate_async"]


def questions(numbers, **fields):
    return [
        {"id": str(n), "question": f"Question {n}?", "answer": "Yes.", **fields} for n in numbers
    ]


def stored(project):
    rows = [json.loads(line) for line in (project.folder / "golden.jsonl").read_text().splitlines()]
    return {row["question"] for row in rows if row["golden"]["quarantined"]}, rows


def test_a_golden_set_is_stratified_versioned_and_keeps_its_quarantine(project):
    rows = questions(range(2000), subtype="lookup") + questions(
        range(2000, 2009), source="adversarial"
    )
    rows[-2:] = [
        one | {"human": said} for one, said in zip(rows[-2:], ("fail", "pass"), strict=True)
    ]
    built = project("golden", "build", project.write("a.jsonl", rows[:3] + rows), "--json")
    assert "Left out 1,012 of 2,012 rows: 3 with the same question" in built.err
    labelled = {one["human"]: one.get("reference") for one in stored(project)[1] if "human" in one}
    assert labelled == {"fail": None, "pass": "Yes."}
    first = built.json
    assert (first["version"], first["rows"], first["absent_sources"]) == (1, 1000, ["synthetic"])
    assert 80 <= first["quarantined"] <= 100
    assert [one["thin"] for one in first["strata"] if one["rows"]] == [True, False]
    quarantined, _ = stored(project)
    second = project(
        "golden", "build", project.write("b.jsonl", questions(range(3000, 6000))), "--json"
    ).json
    assert (second["version"], second["rows"], second["quarantined"]) == (2, 1000, 100)
    assert quarantined <= stored(project)[0]
    assert (project.folder / "golden.v1.jsonl").exists()


def test_quarantined_rows_need_the_release_flag_and_each_use_is_logged(project):
    built = project(
        "golden", "build", project.write("a.jsonl", questions(range(100))), "--json"
    ).json
    everyday = 100 - built["quarantined"]
    for flags, count in (((), everyday), (("--release",), 100)):
        assert len(project("score", "golden.jsonl", "--json", *flags).rows) == count
        assert project("eval", "golden.jsonl", "--json", *flags).json["size"] == count
    assert everyday < 100
    assert [use["command"] for use in project("golden", "show", "--json").json["uses"]] == [
        "score",
        "eval",
    ]
    old = [
        row | {"golden": row["golden"] | {"built_at": "2020-01-01T00:00:00Z"}}
        for row in stored(project)[1]
    ]
    assert "days old" in project("inspect", project.write("old.jsonl", old)).err
