"""Two versions of an agent, on conversations in which it calls tools."""

import pytest

from tests.dashboards.pages import browsing, page_text
from tests.integrations.reader.traces import assistant, calling, user

APP = """
LOOK = {"name": "weather", "result": "Rain"}
def careful(case):
    return {"answer": "The fare is $420.", "tool_calls": [LOOK]}
def rash(case):
    write = {"name": "cancel", "arguments": {"trip": "ZX9"}}
    return {"answer": "The fare is $420.", "tool_calls": [write]}
"""
MESSAGES = [
    user("Find my trip."),
    calling("find"),
    {"role": "tool", "name": "find", "content": "The fare is $420."},
    assistant("I have found it."),
    user("What was the fare?"),
    assistant("It was $420."),
]


@pytest.fixture
def runs(project):
    project.settings('[evaluators.figures]\n[evaluators.tool_approval]\ntools = ["cancel"]')
    (project.folder / "app.py").write_text(APP)
    cases = project.write("set.jsonl", [{"id": n, "messages": MESSAGES} for n in "abc"])
    return [
        project("eval", cases, "--model", f"app.py:{name}", "--out", f"{name}.json", "--json").json
        for name in ("careful", "rash")
    ]


def test_an_earlier_turns_result_backs_an_answer_that_comes_with_its_own_calls(project, runs):
    assert runs[0]["metrics"]["figures"]["failed"] == 0
    assert runs[0]["metrics"]["figures"]["scored"] == 3


def test_a_write_where_there_was_none_counts_as_worse_in_every_view(project, runs):
    before, after = (run["eval_run_id"] for run in runs)
    said = "tool_approval now fails on 3 cases to which it did not apply before"
    assert said in project("compare", "careful.json", "rash.json").out
    assert "now fails" not in project("compare", "rash.json", "careful.json").out
    page = page_text(project, f"/runs/{after}?against={before}&score=tool_approval")
    assert said in page
    assert "3 cases got worse in tool_approval" in page
    assert "Called weather" in page
    assert "ZX9" in page
    assert "Called find" not in page
    gated = project("gate", "rash.json", "--baseline", "careful.json", code=1)
    assert "tool_approval applies to 3 cases to which it did not before" in gated.out + gated.err
    with browsing(project) as client:
        assert client.get("/trace", params={"id": after}).url.path == f"/runs/{after}"


def test_a_new_call_that_passes_its_check_is_not_called_a_failure(project):
    (project.folder / "app.py").write_text(APP)
    cases = project.write("set.jsonl", [{"id": n, "messages": MESSAGES} for n in "abc"])
    project.settings('[evaluators.tool_result]\ntool = "weather"\nexpect = "result"')
    for name in ("rash", "careful"):
        found = project(
            "eval", cases, "--model", f"app.py:{name}", "--out", f"{name}.json", "--json"
        )
    assert found.json["metrics"]["tool_result"]["scored"] == 3
    assert "now fails" not in project("compare", "rash.json", "careful.json").out
