"""`eval --from-traces`, and `compare` on two runs."""

import json
from datetime import timedelta

import pytest
from sqlalchemy import select, update

from shadowscore.cli import api
from shadowscore.integrations.reader.plain import fields_of
from shadowscore.integrations.reader.unanswered import before_acting
from shadowscore.ledger import retention
from shadowscore.ledger.offline import drawing
from shadowscore.ledger.schema.offline import run_items
from shadowscore.ledger.schema.pipeline import traces
from shadowscore.scorer.case import Case
from shadowscore.scorer.statistics.weighted import paired_interval
from shadowscore.scorer.times import utc_now
from shadowscore.workers.offline.from_traces import draw_of
from tests.cli.test_calibrate import SUPPORT
from tests.dashboards.pages import page_text
from tests.doubles.judge import SETTINGS as JUDGE

SOURCE = '[source]\nkind = "file"\npath = "t.jsonl"\n[sampling]\nrate = 1'
APP = """
import json
def quiet(case):
    print(json.dumps(case), file=open("asked", "a"))
    return "It costs 45 euros."
def looks_up(case):
    return {"answer": "It is 70 euros now.", "tool_calls": [{"name": "get", "result": "70 euros"}]}
def guesses(case):
    return {"answer": "It costs 45 euros.", "tool_calls": []}
"""


def trace(n):
    earlier = {"name": "profile", "result": "A gold member", "earlier_turn": True}
    return {
        "id": f"t{n}",
        "timestamp": utc_now() - timedelta(hours=2),
        "name": "billing" if n % 2 else "chat",
        "user_id": f"u{n // 2}",
        "question": f"What is the price of part {chr(97 + n)}?",
        "answer": "It costs 45 euros.",
        "tool_calls": [earlier, {"name": "price", "result": "45 euros"}],
    }


@pytest.fixture
def evaluate(project, judge):
    project.settings(SOURCE, JUDGE, SUPPORT)
    project.write("t.jsonl", [*map(trace, range(16)), trace(16) | {"question": None}])
    project("run", "--once", "--since", "1d")
    (project.folder / "app.py").write_text(APP)
    return lambda name, *flags, code=0: project(
        "eval", "--from-traces", "--model", f"app.py:{name}", *flags, code=code
    )


def test_a_candidate_gets_earlier_turns_only_and_is_checked_against_its_own_tools(
    project, evaluate, judge
):
    paid = len(judge.answered)
    done = evaluate("looks_up", "--json", "--out", "new.json")
    assert "really be called, on 16 questions" in done.err
    assert "0 erased or expired, 1 misread" in done.err
    assert len(judge.answered) - paid == 16
    passed = done.json["against_recorded"][0]
    assert [passed[key] for key in ("before", "after", "paired", "groups")] == [100, 100, 16, 8]

    text = evaluate("quiet").out
    assert "On 16 cases the recorded turn used tools and the candidate reported none" in text
    assert "+0.0" in text
    asked = (project.folder / "asked").read_text()
    assert (asked.count("A gold member"), "euros" in asked) == (16, False)

    worse = evaluate("guesses", "--json").json
    passed = worse["against_recorded"][0]
    assert (passed["change"], passed["verdict"], passed["worsened"]) == (-100, "worse", 16)
    page = page_text(project, f"/runs/{worse['eval_run_id']}")
    assert "passed 100.0 0.0 -100.0 -100.0 to -70.4 16 in 8 groups 0, 16 0 0" in page

    found = project("compare", worse["eval_run_id"], "new.json", "--json").json
    assert (found["pairs"], found["b_wins"], found["scores"][0]["change"]) == (16, 16, 100)
    assert "passed 0.0 100.0 +100.0" in page_text(project, "/runs")
    assert "-100.0" in project("compare", "recorded", worse["eval_run_id"]).out


def test_erasure_and_retention_reach_the_text_that_a_run_copied(project, evaluate):
    def stored():
        with project.ledger() as ledger, ledger.reading() as db:
            return [body for body in db.scalars(select(run_items.c.body)) if "euros" in body]

    evaluate("looks_up", "--where", "name=bill*", "--out", "run.json")
    assert len(stored()) == 8
    project("erase", "u0")
    assert len(stored()) == 7
    assert project("compare", "recorded", "run.json", "--json").json["pairs"] == 7
    with project.ledger() as ledger, ledger.writing() as db:
        retention.expire(db, timedelta(0))
    assert stored() == []
    assert "17 erased or expired" in evaluate("quiet", code=2).err


def test_a_user_who_is_erased_during_the_run_is_not_stored(project, evaluate, monkeypatch):
    def erasing(case):
        with project.ledger() as ledger, ledger.writing() as db:
            retention.erase_user(db, "u0")
        return "It costs 45 euros."

    monkeypatch.chdir(project.folder)
    for name, value in project.env.items():
        monkeypatch.setenv(name, value)
    run = api.evaluate(erasing, from_traces={"where": ["name=chat"]}, concurrency=1)
    (item,) = [one for one in run["items"] if one["case"] is None]
    assert (item["id"], "euros" in json.dumps(item)) == ("t0", False)
    with pytest.raises(api.ShadowscoreError, match="`size`"):
        api.evaluate(erasing, from_traces={"size": "many"})


def test_the_draw_is_repeatable_and_stands_for_all_traffic(project, evaluate):
    with project.ledger() as ledger, ledger.writing() as db:
        db.execute(update(traces).filter_by(name="billing").values(probability=0.1))

        def drawn(seed):
            return [one.recorded for one in drawing.draw(db, draw_of(size=6, seed=seed))[1]]

        assert drawn(1) == drawn(1) != drawn(2)
        items = [item for seed in range(100) for item in drawn(seed)]
    assert sum(item.case.name == "billing" for item in items) > 0.75 * len(items)
    assert sum(item.weight for item in items) / 100 == pytest.approx(88, rel=0.06)

    (project.folder / "app.py").write_text(
        "def half(case): return f\"It costs {45 if case['name'] == 'chat' else 99} euros.\""
    )
    passed = evaluate("half", "--json").json["against_recorded"][0]
    assert passed["after"] == pytest.approx(100 * 8 / 88)


def test_many_turns_of_few_users_prove_nothing():
    differences = [1] * 40 + [0] * 40
    assert paired_interval(differences, [1] * 80, range(80)) == pytest.approx((0.385, 0.615), 1e-2)
    assert paired_interval(differences, [1] * 80, [n // 20 for n in range(80)])[0] < 0
    assert paired_interval(differences, [1] * 80, [0] * 80) is None


def test_a_tools_hits_are_withheld_wherever_the_trace_repeats_them():
    hit = "Refunds take fourteen working days."
    calls = [{"name": "search", "result": [{"id": "d1", "text": hit}]}]
    row = {"evidence": ["The shop is open daily.", hit], "tool_calls": calls}
    case = before_acting(Case(**fields_of(row | {"metadata": {"found": [hit], "plan": "pro"}})))
    assert [one.text for one in case.evidence] == ["The shop is open daily."]
    assert (case.metadata, case.tool_calls) == ({"plan": "pro"}, ())


@pytest.mark.parametrize(
    ("flags", "error"),
    [
        ((), "either an eval set's FILE or --from-traces"),
        (("set.jsonl", "--size", 5), "need --from-traces"),
        (("--from-traces",), "need a candidate"),
        (("--from-traces", "--where", "colour=red"), "is not KEY=GLOB"),
    ],
)
def test_a_draw_that_makes_no_sense_is_refused(project, flags, error):
    assert error in project("eval", *flags, code=2).err
