"""Golden sets to Langfuse datasets, eval runs on them, and what reviewers wrote."""

import json

import pytest

from shadowscore.integrations.datasets import DatasetItem
from shadowscore.integrations.reader.dataset_items import row_of
from tests.doubles.http import Reply
from tests.doubles.traces import ago, trace_id, traffic

SETTINGS = "[sampling]\nrate = 1\n[source]\nsettle = '0s'\n[evaluators.leaks]\n"
APP = """
import json, os

def answer(case):
    with open("seen.jsonl", "a") as seen:
        print(json.dumps([os.environ.get("LANGFUSE_TRACING_ENVIRONMENT"), case]), file=seen)
    if case["question"] == "Q2":
        raise RuntimeError("down")
    return "A to " + case["question"]
"""
EVAL = ("eval", "dataset:golden", "--model", "app.py:answer", "--json")


@pytest.fixture(autouse=True)
def _project(project, langfuse):
    project.settings(SETTINGS)
    (project.folder / "app.py").write_text(APP)


def row(number, *, quarantined=False, version=1, **fields):
    mark = {"version": version, "built_at": ago(hours=1), "quarantined": quarantined}
    return {"id": f"r{number}", "question": f"Q{number}", "answer": "A", "golden": mark} | fields


def push(project, *rows, name="golden"):
    done = project(
        "golden", "push", project.write("golden.jsonl", rows), "--dataset", name, "--json"
    )
    changes = ("added", "updated", "unchanged", "archived", "left_archived")
    return {key: done.json[key] for key in changes if done.json[key]}


def items(langfuse):
    return {one["input"]["question"]: one for one in langfuse.datasets.active("golden")}


def lines(project, name):
    return [json.loads(line) for line in (project.folder / name).read_text().splitlines()]


def test_a_second_push_changes_only_what_changed(project, langfuse):
    first = row(1, reference="1.10", source_trace_id=trace_id(1))
    assert push(project, first, row(2, reference="B"), row(3, quarantined=True)) == {"added": 2}
    assert {q: (i["expectedOutput"], i["sourceTraceId"]) for q, i in items(langfuse).items()} == {
        "Q1": ("1.10", trace_id(1)),
        "Q2": ("B", None),
    }
    langfuse.datasets.create("golden", description="Ours")
    newer = first | {"golden": row(1, version=2)["golden"]}
    assert push(project, newer, row(2)) == {"unchanged": 1, "updated": 1}
    assert items(langfuse)["Q2"]["expectedOutput"] is None
    assert langfuse.datasets.by_name["golden"]["description"] == "Ours"
    assert push(project, first, name="team/other") == {"added": 1}
    assert len(langfuse.datasets.items) == 3


def test_a_row_that_is_quarantined_later_is_archived_and_peoples_work_stays(project, langfuse):
    push(project, row(1), row(2), row(4))
    copy = items(langfuse)["Q1"] | {"id": "copy", "input": {"question": "Theirs"}}
    langfuse.datasets.put(**copy)
    langfuse.datasets.put(**items(langfuse)["Q4"] | {"status": "ARCHIVED"})
    later = (row(1, quarantined=True), row(4))
    assert push(project, *later) == {"archived": 2, "left_archived": 1}
    assert list(items(langfuse)) == ["Theirs"]
    project("golden", "build", project.write("more.jsonl", [row(2)]), "--no-ledger")
    assert push(project, *lines(project, "golden.jsonl")) == {"added": 1, "left_archived": 1}
    assert set(items(langfuse)) == {"Theirs", "Q2"}


def test_a_correction_outlasts_another_trace_of_the_same_question(project):
    corrected, other = row(1, reference="B", corrected_by="bo"), row(1, id="other")
    for rows in ([corrected, other], [other]):
        project("golden", "build", project.write("rows.jsonl", rows), "--no-ledger")
        assert [one.get("reference") for one in lines(project, "golden.jsonl")] == ["B"]


def test_a_push_reports_refused_and_lost_rows(project, langfuse):
    project.write("golden.jsonl", [row(1), row(2)])
    langfuse.fault = lambda r: Reply(400, {"message": "schema"}) if b"Q1" in r.raw else None
    assert "1 row not pushed. Row r1" in project("golden", "push", code=2).err
    assert list(items(langfuse)) == ["Q2"]
    langfuse.fault = lambda r: Reply(200, {}) if b"Q1" in r.raw else None
    assert "1 of 1 changes were accepted, but" in project("golden", "push", code=3).err


def test_a_pushed_set_reads_back_as_the_same_eval_set(project):
    history = [{"role": "user", "content": "Hi"}]
    rows = [row(1, reference='{"a":1}', history=history, evidence=["P"], allowed=[])]
    push(project, *rows, *(row(n, expected="answer") for n in range(2, 104)))
    file, dataset = (project("eval", one, "--json").json for one in ("golden.jsonl", EVAL[1]))
    assert (dataset["size"], dataset["eval_set_hash"]) == (103, file["eval_set_hash"])
    assert (dataset["experiment"]["items_read_back"], file["experiment"]) == (103, None)


CHAT = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Why?"}]


@pytest.mark.parametrize(
    ("given", "expected", "read"),
    [
        ("Why?", "So.", {}),
        ({"query": "Why?"}, {"answer": "So."}, {}),
        ({"args": ["Why?"], "kwargs": {}}, ["So."], {}),
        (CHAT, {"role": "assistant", "content": "So."}, {"system_prompt": "Be brief."}),
        ({"messages": CHAT}, {"text": "So."}, {"system_prompt": "Be brief."}),
        ({"question": "Why?", "context": ["P"]}, {"ground_truth": "So."}, {"evidence": ["P"]}),
        ({"a": 1, "b": 2}, 3, {"question": '{"a": 1, "b": 2}', "reference": "3"}),
    ],
)
def test_the_usual_shapes_of_peoples_items(given, expected, read):
    usual = {"id": "i", "question": "Why?", "reference": "So.", "metadata": {"input": given}}
    assert row_of(DatasetItem("i", given, expected), "d") == usual | read


@pytest.mark.parametrize("profile", ["old", "current", "newer"])
def test_a_run_is_an_experiment_once_and_is_never_sampled(project, langfuse, profile):
    langfuse.profile, dataset = profile, langfuse.datasets.create("golden")
    for number, status in ((1, "ACTIVE"), (2, "ACTIVE"), (3, "ARCHIVED")):
        item = {"id": f"i{number}", "input": f"Q{number}", "expectedOutput": "A", "status": status}
        langfuse.datasets.put(datasetName="golden", metadata={"reviewer_comments": "Say A"}, **item)
    assert "2 items without a recorded answer" in project(*EVAL[:2], code=2).err
    run = project(*EVAL).json
    project(*EVAL, "--resume", run["eval_run_id"])
    experiment = run["experiment"]
    assert (experiment["confirmed"], experiment["items_read_back"]) == (True, 2)
    spans = {one["experiment"]["item.id"]: one for one in langfuse.rows}
    assert [(one["input"], one["output"], one["level"]) for one in langfuse.rows] == [
        ("Q1", "A to Q1", "DEFAULT"),
        ("Q2", None, "ERROR"),
    ]
    about = spans["i1"]["experiment"]
    assert (about["id"], about["dataset.id"]) == (experiment["id"], dataset["id"])
    linked = [one["datasetRunId"] for one in langfuse.datasets.run_items]
    assert linked == [experiment["id"]] * (2 if profile == "old" else 0)
    scores = langfuse.scores.stored.values()
    assert {(s["traceId"] or s["datasetRunId"], s["name"]): s["value"] for s in scores} == {
        (spans["i1"]["traceId"], "leaks"): 1,
        (spans["i1"]["traceId"], "passed"): 1,
        (spans["i2"]["traceId"], "passed"): 0,
        (experiment["id"], "pass_rate"): 0.5,
    }
    assert {one["environment"] for one in (*scores, *langfuse.rows)} == {"sdk-experiment"}
    for environment, case in lines(project, "seen.jsonl"):
        assert (environment, list(case["metadata"])) == ("sdk-experiment", ["input"])
    langfuse.add(traffic(1, ago(minutes=9), ago(minutes=8)))
    project("run", "--once", "--since", "1h")
    assert {one["trace_id"] for one in project("export").rows} == {trace_id(0)}


@pytest.mark.parametrize(("lost", "read_back"), [("spans", 0), ("leaks", 0), ("pass_rate", 1)])
def test_what_is_accepted_and_lost_is_not_confirmed_until_resumed(
    project, langfuse, lost, read_back
):
    push(project, row(1))
    langfuse.scores.drop = lambda score: score["name"] == lost
    langfuse.fault = lambda r: Reply(200, {}) if lost == "spans" and "otel" in r.path else None
    first = project(*EVAL)
    experiment = first.json["experiment"]
    assert (experiment["confirmed"], experiment["items_read_back"]) == (False, read_back)
    assert "not readable yet" in first.err
    langfuse.fault, langfuse.scores.drop = None, lambda _: False
    assert project(*EVAL, "--resume", first.json["eval_run_id"]).json["experiment"]["confirmed"]
    assert (len(lines(project, "seen.jsonl")), len(langfuse.rows)) == (1, 1)


def test_a_refused_experiment_does_not_lose_the_run(project, langfuse):
    push(project, row(1))
    langfuse.fault = lambda r: Reply(403, {"message": "No"}) if "otel" in r.path else None
    done = project(*EVAL)
    assert (done.json["experiment"], done.json["metrics"]["passed"]["mean"]) == (None, 1)
    assert "the experiment was not published" in done.err


def test_python_takes_a_dataset_too(project, langfuse, monkeypatch):
    from shadowscore import evaluate

    push(project, row(1))
    monkeypatch.chdir(project.folder)
    for name, value in langfuse.env.items():
        monkeypatch.setenv(name, value)
    assert evaluate(lambda _: "B", "dataset:golden")["experiment"]["confirmed"]
    assert [one["output"] for one in langfuse.rows] == ["B"]


def test_clear_errors(project, langfuse):
    push(project, row(1))
    assert "no dataset 'gold'. It has 'golden'" in project("eval", "dataset:gold", code=2).err
    assert "no quarantined rows" in project(*EVAL, "--release", code=2).err
    langfuse.datasets.put(datasetName="golden", id="blank")
    assert "it has no input. Mend or archive it" in project(*EVAL, code=2).err
    project.settings("[source]\nkind = 'phoenix'\nproject = 'app'")
    for command in (EVAL, ("golden", "push")):
        assert "kind phoenix has no datasets" in project(*command, code=2).err


@pytest.mark.parametrize("profile", ["old", "current"])
def test_corrections_become_references_and_comments_stay(project, langfuse, profile):
    langfuse.profile = profile
    project.settings(SETTINGS, "[redaction]\npersonal_data = true")
    spans = list(traffic(4, ago(hours=2), ago(hours=1), first=1))
    for root, model in zip(spans[::3], spans[2::3], strict=True):
        model["input"] = json.dumps([{"role": "user", "content": root["input"]}])
    langfuse.add(spans)
    project("run", "--once", "--since", "3h")
    failed, unlabelled, on_child, by_api = map(trace_id, range(1, 5))
    for trace in (failed, on_child, by_api):
        project("review", "label", trace, "fail", "--by", "ann", "--comment", "Wrong unit")
    message = json.dumps({"role": "assistant", "content": "45 Nm."})
    langfuse.scores.correct(failed, message, "bo", span="root" if profile == "current" else None)
    langfuse.scores.correct(unlabelled, "Ask jo@example.com", "bo")
    langfuse.scores.correct(on_child, "A better passage", "bo", span="search")
    langfuse.scores.correct(by_api, "A model's idea", None)
    langfuse.comment(failed, "See page 4", "bo")
    langfuse.comment(failed, "From a script", None)

    def built():
        project("golden", "build")
        return {one["id"]: one for one in lines(project, "golden.jsonl")}

    rows = built()
    assert (rows[failed]["reference"], rows[failed]["human"]) == ("45 Nm.", "fail")
    comments = [{"by": "ann", "text": "Wrong unit"}, {"by": "bo", "text": "See page 4"}]
    assert rows[failed]["metadata"]["reviewer_comments"] == comments
    assert rows[unlabelled]["reference"].startswith("Ask [EMAIL")
    assert "human" not in rows[unlabelled]
    assert "reference" not in rows[on_child] | rows[by_api]
    langfuse.fault = lambda _: Reply(401, {"message": "No"})
    assert built()[failed] | {"golden": None} == rows[failed] | {"golden": None}
    langfuse.fault = None
    project("golden", "push")
    item = items(langfuse)["What torque for pump 1?"]
    assert (item["expectedOutput"], item["sourceTraceId"]) == ("45 Nm.", failed)
    assert item["metadata"]["reviewer_comments"] == comments
    held = rows[failed] | {"golden": rows[failed]["golden"] | {"quarantined": True}}
    project.write("golden.jsonl", [held])
    langfuse.scores.correct(failed, "46 Nm.", "cy")
    again = built()[failed]
    assert (again["reference"], again["golden"]["quarantined"]) == ("46 Nm.", True)
