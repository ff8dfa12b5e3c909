"""`canary` on a file, on the ledger and on its page."""

import re
from datetime import timedelta

import pytest

from shadowscore.scorer.canary.comparing import NothingToCompareError
from shadowscore.workers.offline import canary
from tests.canary.test_comparing import START, arm, report
from tests.dashboards.conftest import page, serve
from tests.dashboards.pages import page_text
from tests.doubles.traces import ago, rag_trace
from tests.shared_data import data_rows

__all__ = ["page"]
V1_V2 = ("canary", "--by", "prompt_version", "--old", "v1", "--new", "v2")


def history(project, new, count=400):
    rows = [
        {"timestamp": one.at, "name": "support", "value": one.value, "trace_id": f"t{number}"}
        | {"prompt_version": f"v{1 + one.is_new}", "cost_usd": 1 + one.is_new, "reason": "Wrong."}
        for number, one in enumerate([*arm(False, 0.9, count), *arm(True, new, count)])
    ]
    return project.write("scores.jsonl", rows)


def test_a_worse_version_exits_with_1_and_shows_its_cost_and_worst_traces(project):
    (row,) = project(*V1_V2, history(project, 0.7), "--json", code=1).rows
    assert (row["verdict"], row["difference"]) == ("worse", pytest.approx(-0.2))
    assert (row["usage_old"]["mean_cost_usd"], row["usage_new"]["mean_cost_usd"]) == (1, 2)
    assert [int(one["trace_id"][1:]) >= 400 for one in row["worst"]] == [True] * 3


def test_undecided_exits_with_0_unless_it_was_waited_for(project):
    file = history(project, 0.9)
    assert "undecided: needs about 1," in project(*V1_V2, file).out
    assert "deadline has passed" in project(*V1_V2, file, "--wait", "--deadline", "0s", code=4).err


@pytest.mark.parametrize(
    ("more", "said"),
    [
        (("--new", "V2"), "No score has prompt_version 'V2'. There are: v1, v2."),
        (("--margin", "3"), "For 3 points, give 0.03."),
        (("--segment", "plan"), "has a value for 'plan'"),
    ],
)
def test_a_mistake_is_named(project, more, said):
    assert said in project(*V1_V2, history(project, 0.9, 20), *more, code=2).err


def test_it_waits_on_a_ledger_that_has_no_scores_yet(project):
    said = project(*V1_V2, "--wait", "--deadline", "0s", code=4).err
    assert "Waiting. No scored trace has a prompt_version yet." in said


def test_what_could_not_be_compared_is_said(project):
    def rows(name, version, count, **more):
        own = {"name": name, "prompt_version": version, "value": 1, "task": "easy"} | more
        return [own | {"timestamp": START + timedelta(hours=n / count)} for n in range(count)]

    scores = [one for name in ("a", "b", "c") for one in rows(name, "v1", 100)]
    scores += rows("a", "v2", 100) + rows("a", "v2", 30, user_id="u")
    scores += rows("a", "v2", 40, task="hard", value=0)
    scores += rows("b", "v2", 100, value=None, status="error")
    scores += rows("c", "v2", 100, value=None, status="not_applicable")
    said = project(*V1_V2, project.write("scores.jsonl", scores), "--segment", "task").out
    assert 'Only the new arm has task "hard", so it is not compared. a is 0.0% on 40' in said
    assert "One user has 23% of an arm's results for a" in said
    assert "b has no verdict on 100 results of the new arm (100%) and 0 of the old" in said
    assert "c applied to 0 of them, where the old arm's share would be about 130" in said


def test_waiting_outlasts_an_arm_without_results_and_ends_with_the_verdict(monkeypatch):
    counts, told = iter([0, 50, 60, 1000]), []

    def look():
        if not (count := next(counts)):
            raise NothingToCompareError("None yet.")
        return report(arm(False, 0.9, count), arm(True, 0.8, count))

    monkeypatch.setattr(canary, "_LOOK_EVERY_S", 0)
    assert canary.wait_for_verdict(look, timedelta(hours=1), told.append).is_worse
    assert told == ["Waiting. None yet.", "Waiting for: 0."]


@pytest.mark.parametrize(
    ("old", "verdicts"), [("llama-2-7b", {"better"}), ("gpt-3.5", {"no_worse", "undecided"})]
)
def test_ragtruths_models(project, old, verdicts):
    rows = data_rows("ragtruth_qa.jsonl")
    minutes = {group: at for at, group in enumerate(dict.fromkeys(one["group"] for one in rows))}
    scores = [
        {"timestamp": START + timedelta(minutes=minutes[one["group"]]), "name": "label"}
        | {"value": one["label"], "model": re.sub(r"-(turbo|chat|0613).*", "", one["model"])}
        for one in rows
    ]
    asked = ("canary", "--by", "model", "--old", old, "--new", "gpt-4", "--json")
    assert project(*asked, project.write("scores.jsonl", scores)).json["verdict"] in verdicts


def release(project, langfuse, *tables):
    """`<b>2` begins three hours after 1, and fails half the time. All failures are sampled."""
    rule = '[[sampling.rules]]\nnames = ["refund"]\nrate = 1'
    project.settings("[sampling]\nrate = 0.7", rule, "[evaluators.figures]", *tables)
    for number in range(200):
        is_new, at = number >= 100 and number % 2, ago(hours=8, minutes=-2 * number)
        named = {"release": "<b>2" if is_new else "1", "seconds": 3 if is_new else 1}
        bad = is_new and number % 4 == 1
        langfuse.add(rag_trace(number, at, bad=bad, traceName="refund" if bad else "qa", **named))
    project("run", "--once", "--since", "1d")


def test_the_ledger_gives_what_its_export_gives(project, langfuse, ledger_url):
    project.env["SHADOWSCORE_DATABASE_URL"] = ledger_url
    release(project, langfuse)
    asked = ("canary", "--by", "release", "--old", "1", "--new", "<b>2", "--json")
    live = project(*asked, code=1).json
    assert live["difference"] == pytest.approx(-0.5, abs=0.1)
    assert not live["before_after"]
    assert [live[f"usage_{one}"]["median_latency_s"] for one in ("old", "new")] == [1, 3]
    assert "90" in live["worst"][0]["reason"]
    rows = project("export").rows
    rows += [one | {"instrument": "next", "value": 1, "on_trial": True} for one in rows]
    file = project.write("all.jsonl", rows)
    keys = ("verdict", "low", "high", "n_old", "decided_at")
    again = project(*asked, file, code=1).json
    assert [again[key] for key in keys] == [live[key] for key in keys]
    assert "No score has release '3'" in page_text(project, "/canary?by=release&new=3&old=1")


def test_a_judge_that_is_not_trusted_is_said_to_be(project, langfuse, judge):
    release(project, langfuse, '[judge]\nmodel = "local"\ndaily_calls = 999\n[evaluators.support]')
    asked = ("canary", "--by", "release", "--old", "1", "--new", "<b>2")
    said = project(*asked, code=1).out
    assert "support comes from a judge that is not trusted (uncalibrated" in said
    assert "figures comes from" not in said


def test_a_release_mark_leads_to_the_narrowing_interval(project, langfuse, request):
    release(project, langfuse)
    # Not before, as the browser's event loop and the command's cannot share a thread.
    page = request.getfixturevalue("page")
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(serve(project, "serve") + "/score?name=figures")
    page.locator(".legend a", has_text='release "<b>2"').click()
    assert "worse first seen" in page.locator("tr", has_text="figures").inner_text()
    assert page.locator("path.band").bounding_box()["width"] > 200
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    page.locator("a.id").first.click()
    assert "90 Nm" in page.locator("main").inner_text()
