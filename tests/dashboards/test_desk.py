"""The desk forgives a slip, and a key does what the screen suggests."""

from types import SimpleNamespace

import httpx
import pytest
from playwright.sync_api import expect

from shadowscore.ledger.queue import traces
from shadowscore.ledger.review import labels, verdicts
from shadowscore.scorer.review.labels import counting
from tests.dashboards.conftest import serve
from tests.doubles.judge import SETTINGS as JUDGE
from tests.doubles.judge import ScriptedJudge
from tests.doubles.traces import ago
from tests.project import Project

SETTINGS = """
[source]
kind = "file"
path = "t.jsonl"
[sampling]
rate = 1
[audit]
daily_size = 1000
[evaluators.support]
[evaluators.rubric]
file = "rubric.toml"
"""
RUBRIC = 'instructions = "Grade it."\n' + "".join(
    f'[dimensions.{name}]\nquestion = "Has it {name}?"\npass_at = 2\n'
    + "".join(f'levels.{n}.means = "{name} at {n}, {"and so on " * 20}"\n' for n in (1, 2, 3))
    for name in ("truth", "clarity", "manners")
)
ROWS = ["rubric.truth", "rubric.clarity", "rubric.manners", "support"]


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("desk"))
    passages = [{"id": "fees", "text": "The fee is 5."}]
    answer = "The fee is 5.\n" + "Nothing else is charged.\n" * 150
    row = {"answer": answer, "evidence": passages, "timestamp": ago(hours=2)}
    project.write("t.jsonl", [row | {"id": f"t{n}", "question": f"Fee {n}?"} for n in range(12)])
    (project.folder / "rubric.toml").write_text(RUBRIC)
    project.settings(SETTINGS, JUDGE)
    with ScriptedJudge() as judge:
        project.env |= judge.env
        project("run", "--once")
    try:
        with project.ledger() as ledger:
            yield SimpleNamespace(url=serve(project, "serve"), project=project, ledger=ledger)
    finally:
        project.stop()


@pytest.fixture
def desk(served):
    """Without the labels and holds of earlier tests."""
    with served.ledger.writing() as db:
        for table in ("labels", "human_verdicts", "reviews", "exposures"):
            db.exec_driver_sql(f"DELETE FROM {table}")
        db.exec_driver_sql("UPDATE review_items SET reviewers = 0, held_by = NULL")
    return served


def press(page, keys):
    """The last key leads to another page."""
    with page.expect_navigation():
        page.keyboard.type(keys)


def start(desk, page, name):
    page.goto(f"{desk.url}/review")
    page.get_by_label("Your name").fill(name)
    press(page, "\n")
    return shown(page)


def shown(page):
    return page.locator("form.decide [name=trace_id]").input_value()


def standing(desk, trace_id):
    with desk.ledger.reading() as db:
        key = traces.known(db, trace_id).key
        return counting(labels.of_traces(db, [key])[key])


def answers(desk, trace_id):
    return {one.name: one.answer.text for one in standing(desk, trace_id)}


def verdict(desk, trace_id):
    with desk.ledger.reading() as db:
        key = traces.known(db, trace_id).key
        found = verdicts.of_traces(db, [key])[key]["overall"]
    return found.standing, found.answer.text


def give(desk, trace_id, name="overall", **by_reviewer):
    with desk.ledger.writing() as db:
        for reviewer, answer in by_reviewer.items():
            key = traces.known(db, trace_id).key
            labels.add(db, key, reviewer, {name: answer}, origin="desk", blind=True)


def another_browser(page):
    return page.context.browser.new_context().new_page()


def test_back_shows_the_case_that_was_labelled_and_undo_restores_what_was_before(desk, page):
    first = start(desk, page, "ann")
    press(page, "p")
    second = shown(page)
    press(page, "2f")
    third = shown(page)
    expect(page.get_by_role("status")).to_contain_text(
        f"Saved for “Fee {second[1:]}?”: overall fail; rubric.truth 2."
    )
    page.go_back()
    expect(page.get_by_text("You have labelled it")).to_be_visible()
    assert (shown(page), page.get_by_role("status").count()) == (second, 0)
    page.keyboard.press("Backspace")
    press(page, "p")
    assert [answers(desk, one) for one in (first, second, third)] == [
        {"overall": "pass"},
        {"overall": "pass"},
        {},
    ]
    assert standing(desk, second)[0].blind
    press(page, "z")
    assert (shown(page), answers(desk, second)) == (
        second,
        {"overall": "fail", "rubric.truth": "2"},
    )


def test_an_undone_label_returns_to_the_queue_and_keeps_what_was_typed(desk, page):
    first = start(desk, page, "ann")
    page.keyboard.type("3cToo curt")
    page.keyboard.press("Escape")
    page.keyboard.type("oIt is 5.\nThank you.")
    page.keyboard.press("Escape")
    press(page, "f")
    expect(page.get_by_text("11 waiting")).to_be_visible()
    press(page, "z")
    expect(page.get_by_text("12 waiting")).to_be_visible()
    assert (shown(page), answers(desk, first)) == (first, {})
    press(page, "p")
    assert [(one.answer.text, one.comment, one.correction) for one in standing(desk, first)] == [
        ("3", "Too curt", None),
        ("pass", "Too curt", "It is 5.\nThank you."),
    ]
    second = shown(page)
    press(page, "f")
    press(page, "m")
    expect(page.locator(".reviews a")).to_have_text([f"Fee {one[1:]}?" for one in (second, first)])
    page.get_by_role("button", name="Take back").last.click()
    expect(page.locator(".reviews a")).to_have_text([f"Fee {second[1:]}?"])
    assert answers(desk, first) == {}


def test_keys_answer_the_row_in_hand_and_nothing_else(desk, page):
    case = start(desk, page, "ann")
    expect(page.locator("legend")).to_have_text(ROWS)

    def chosen():
        return page.evaluate(
            "[...document.querySelectorAll('fieldset')]"
            ".map((row) => row.querySelector(':checked')?.value ?? '')"
        )

    page.locator("legend").nth(2).click()
    page.keyboard.press("3")
    assert chosen() == ["", "", "3", ""]
    page.locator("[name='score:rubric.clarity']").first.focus()
    for key in ("2", "ArrowUp", "ArrowRight", "ArrowLeft", "ArrowLeft", "Enter"):
        page.keyboard.press(key)
    assert chosen() == ["", "2", "3", ""]
    for key in ("ArrowUp", "1", "Delete"):
        page.keyboard.press(key)
    page.get_by_role("button", name="Clear rubric.manners").click()
    assert chosen() == ["1", "", "", ""]
    press(page, "f")
    with desk.ledger.reading() as db:
        assert [one.answer.text for one in labels.every(db)] == ["1", "fail"]
    assert answers(desk, case) == {"rubric.truth": "1", "overall": "fail"}


def test_the_form_and_the_rubric_stay_in_view(desk, page):
    start(desk, page, "ann")
    fail = page.get_by_role("button", name="Fail")
    page.keyboard.type("rjj")
    for top in (0, 1500):
        page.evaluate(f"scrollTo(0, {top})")
        assert page.evaluate("scrollY") == top
        for one in (fail, page.locator(".current"), page.get_by_text("manners at 1")):
            expect(one).to_be_in_viewport(ratio=0.95)
    page.set_viewport_size({"width": 375, "height": 700})
    for top in (0, 1500):
        page.evaluate(f"scrollTo(0, {top})")
        expect(fail).to_be_in_viewport(ratio=1)
    assert page.evaluate("document.documentElement.scrollWidth") <= 375


def test_a_trace_is_labelled_on_its_own_page_and_only_with_the_form_open(desk, page):
    page.goto(f"{desk.url}/trace?id=t3")
    page.keyboard.type("1p")
    page.get_by_text("Label this trace").click()
    page.get_by_label("Your name").fill("ann")
    page.get_by_role("button", name="Fail").click()
    expect(page.get_by_role("status")).to_contain_text("Saved for “Fee 3?”: overall fail.")
    expect(page.get_by_text("ann: overall is fail (not blind)")).to_be_visible()
    page.get_by_role("button", name="Undo").click()
    expect(page.locator("#labels > p")).to_have_text(["ann: overall is fail (taken back)."])
    assert answers(desk, "t3") == {}


def test_an_adjudication_is_replaced_or_made_by_a_party_only_knowingly(desk, page):
    give(desk, "t1", Ann="pass", bob="fail")
    lead, ann = page, another_browser(page)
    for browser, name in ((lead, "lead"), (ann, "ANN")):
        start(desk, browser, name)
        press(browser, "a")
    ann.keyboard.type("cI insist")
    ann.keyboard.press("Escape")
    ann.keyboard.press("p")
    expect(ann.get_by_label("One of these labels is mine")).to_be_focused()
    press(lead, "f")
    ann.get_by_label("One of these labels is mine").check()
    press(ann, "p")
    expect(ann.get_by_role("alert")).to_contain_text("lead has already adjudicated overall as fail")
    assert verdict(desk, "t1") == ("adjudicated", "fail")
    for box in ann.get_by_role("checkbox").all():
        box.check()
    press(ann, "p")
    lead.goto(f"{desk.url}/trace?id=t1")
    expect(lead.locator("#labels > p", has_text="adjudicated")).to_have_text(
        [
            "lead adjudicated: overall is fail (replaced).",
            "Ann adjudicated: overall is pass (a party to the dispute). I insist",
        ]
    )
    press(ann, "z")
    assert verdict(desk, "t1") == ("adjudicated", "fail")


def test_a_skipped_dispute_stays_skipped(desk, page):
    for case in ("t1", "t2", "t3"):
        give(desk, case, ann="pass", bob="fail")
    start(desk, page, "lead")
    seen = []
    for key in "asf":
        press(page, key)
        seen.append(shown(page))
    assert len(set(seen)) == 3
    press(page, "f")
    page.get_by_role("link", name="Go back to those you skipped").click()
    assert shown(page) == seen[0]


def test_a_label_is_not_blind_once_its_reviewer_has_seen_others_anywhere(desk, page):
    give(desk, "t1", ann="pass", bob="fail")
    give(desk, "t2", "support", ann="unsupported")
    elsewhere = another_browser(page)
    elsewhere.goto(f"{desk.url}/trace?id=t3")
    start(desk, elsewhere, "Cy")
    for path in ("/review/disputes", "/judge", "/trace?id=t4"):
        elsewhere.goto(desk.url + path)
    start(desk, page, "cy")
    blind = {}
    for case in ("t1", "t2", "t3", "t4", "t5"):
        page.goto(f"{desk.url}/review?id={case}")
        press(page, "p")
        blind[case] = standing(desk, case)[-1].blind
    assert blind == {"t1": False, "t2": False, "t3": False, "t4": False, "t5": True}


def test_any_list_of_cases_gives_their_verdicts_away(desk, page):
    start(desk, page, "ann")
    page.goto(f"{desk.url}/traces")
    expect(page.get_by_text("Fee 7?")).to_be_visible()
    page.goto(f"{desk.url}/review?id=t7")
    press(page, "p")
    assert [one.blind for one in standing(desk, "t7")] == [False]


def test_a_blind_answer_stays_blind_until_it_is_changed_with_the_verdict_in_view(desk, page):
    case = start(desk, page, "ann")
    press(page, "p")
    page.get_by_role("link", name="See why").click()
    for verdict_given, is_blind in (("Pass", True), ("Fail", False)):
        page.get_by_text("Change your label").click()
        page.get_by_label("Comment").fill(f"{verdict_given}, on reflection")
        with page.expect_navigation():
            page.get_by_role("button", name=verdict_given).click()
        (label,) = standing(desk, case)
        assert (label.comment, label.blind) == (f"{verdict_given}, on reflection", is_blind)


def test_a_form_left_open_cannot_undo_the_label_of_someone_else(desk, page):
    case = start(desk, page, "ann")
    press(page, "p")
    undo = {one: page.locator(f".receipt [name={one}]").input_value() for one in ("done", "saved")}
    token = {"token": page.locator(".receipt [name=token]").input_value()}
    page.request.post(f"{desk.url}/review/name", form=token | {"name": "bob"})
    reply = page.request.post(f"{desk.url}/review/undo", form=token | undo)
    assert (reply.status, answers(desk, case)) == (400, {"overall": "pass"})


def test_a_mistyped_name_is_changed_with_its_labels(desk, page):
    give(desk, "t1", Émile="pass")
    give(desk, "t1", éMILE="fail")
    assert verdict(desk, "t1") == ("agreed", "fail")
    start(desk, page, "Emlie")
    page.goto(f"{desk.url}/review?id=t2")
    press(page, "f")
    page.get_by_role("link", name="change name").click()
    page.get_by_label("I mistyped it").check()
    page.get_by_label("Your name").fill("ÉMILE")
    press(page, "\n")
    assert [(one.reviewer, one.blind) for one in standing(desk, "t2")] == [("ÉMILE", True)]
    press(page, "m")
    expect(page.locator(".reviews a")).to_have_text(["Fee 2?", "Fee 1?"])


def test_the_judge_page_follows_each_label_and_each_undo(desk, page):
    give(desk, "t1", "support", bob="supported")
    desk.project("calibrate")
    start(desk, page, "ann")
    page.goto(f"{desk.url}/review?id=t2")
    press(page, "jjj2f")
    judge = another_browser(page)
    for items, agreement in (("2 of 2", "0.500"), ("1 of 1", "1.000")):
        judge.goto(f"{desk.url}/judge")
        now = judge.locator(".agreement")
        expect(now.locator("tr", has_text="Items with both")).to_contain_text(items)
        expect(now.locator("tr", has_text="Agreement")).to_contain_text(agreement)
        if items == "2 of 2":
            press(page, "z")


def test_a_script_that_follows_no_redirect_gets_its_case_at_once(desk, page):
    start(desk, page, "ann")
    cookies = {one["name"]: one["value"] for one in page.context.cookies()}
    reply = httpx.get(f"{desk.url}/review", cookies=cookies)
    assert reply.status_code == 200
    assert f'name="trace_id" value="{shown(page)}"' in reply.text
