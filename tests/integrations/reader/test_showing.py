"""Users can see where each field came from, and what is in doubt."""

import json

from playwright.sync_api import expect

from shadowscore.workers import evaluator_tables
from tests.dashboards.conftest import page, serve  # noqa: F401
from tests.doubles.traces import ago, rag_trace, trace_id, traffic

DOUBTED = rag_trace(900, ago(minutes=70), output=json.dumps({"data": {"answer": "Ask a fitter."}}))


def test_inspect_gives_each_fields_origin_and_doubt(project):
    name = project.write("t.jsonl", DOUBTED)
    shown = " ".join(project("inspect", name).out.split())
    assert "· from output.data.answer of the span `root` · doubt no model call wrote" in shown
    assert project("inspect", name, "--json").json["reading"]["origins"] == {
        "question": "input of the span `root`",
        "answer": "output.data.answer of the span `root`",
        "evidence": "output of the span `search`",
        "model": "the model call `llm`",
    }


def test_a_mapping_is_named_as_the_origin_and_ends_the_doubt(project):
    project.settings('[fields]\nanswer = {span = "llm", path = "output"}')
    reading = project("inspect", project.write("t.jsonl", DOUBTED), "--json").json["reading"]
    assert ("[fields]" in reading["origins"]["answer"], "doubts" in reading) == (True, False)


def test_a_column_of_the_users_own_that_is_named_reading_stays_metadata(project):
    name = project.write("t.jsonl", [{"answer": "Yes.", "reading": {"meter": 7}}])
    assert project("inspect", name, "--json").json["metadata"] == {"reading": {"meter": 7}}


def test_doctor_previews_a_rare_kind_of_trace_and_says_what_it_lacks(project, langfuse):
    langfuse.add(traffic(300, ago(hours=2), ago(hours=1)))
    for number in (901, 902):
        langfuse.add(
            rag_trace(number, ago(minutes=90), traceName=f"hook-{number}", output="OK")[:1]
        )
    shown = project("doctor").out
    assert "hook-# (2): no answer" in shown
    assert shown.index("hook-#: 2 traces read like this") < shown.rindex("manual-qa: ")


def test_the_trace_page_says_how_the_trace_was_read(project, langfuse, request):
    langfuse.add(DOUBTED)
    project.settings("[sampling]\nrate = 1")
    project("run", "--once", "--since", "2h")
    url, browser = serve(project, "serve"), request.getfixturevalue("page")
    browser.goto(f"{url}/trace?id={trace_id(900)}")
    expect(browser.locator("#reading li").first).to_contain_text("answer ▲ in doubt")
    expect(browser.locator("#reading")).to_contain_text("From output of the span `search`")


def test_another_revision_of_the_reader_starts_new_instruments(project, monkeypatch):
    def instruments():
        (row,) = project.score({"answer": "Yes."})
        return {result["instrument"] for result in row["scores"].values()}

    before = instruments()
    monkeypatch.setattr(evaluator_tables, "READER_REVISION", evaluator_tables.READER_REVISION + 1)
    assert before.isdisjoint(instruments())
