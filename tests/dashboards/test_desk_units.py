"""Reviewing sessions and spans, each with its own questions and its own audit."""

import html
import re

import pytest
from playwright.sync_api import expect

from shadowscore.ledger.queue import traces
from shadowscore.ledger.review import labels, review
from tests.dashboards.conftest import serve
from tests.dashboards.pages import browsing, page_text, text_of
from tests.dashboards.test_safety import MARKUP
from tests.doubles.conversations import turn
from tests.doubles.judge import SETTINGS as JUDGE
from tests.doubles.traces import ago

ON_SESSIONS = """
[sampling]
rate = 1
[evaluators.resolved]
on = "session"
[evaluators.intent]
kind = "criterion"
question = "What does the user want?"
choices = { refund = "Money back", other = "Anything else" }
on = "session"
[evaluators.warmth]
kind = "criterion"
question = "How warm is it?"
levels = { 1 = "Cold", 2 = "Warm" }
on = "session"
"""
ON_THE_OTHERS = """
[evaluators.harmful]
[evaluators.relevant_passages]
on = "span"
span = "search"
"""
ONCE = ("run", "--once", "--since", "1d")
IDS = {"trace": "s-1", "session": "session:s", "span": "span:search:s-1"}


@pytest.fixture
def desk(project, langfuse, judge):
    """One trace, its session and its span. The judges pass each, and the audit draws each."""
    project.settings(JUDGE, ON_SESSIONS, ON_THE_OTHERS)
    langfuse.add(turn("s", 1, ago(hours=2), "The fee?", "None.", passages=[{"text": "No fee."}]))
    project(*ONCE)
    with browsing(project) as client:
        client.get("/review")
        yield client


def post(client, path, code=200, **form):
    reply = client.post(path, data=form | {"token": client.cookies["shadowscore_csrf"]})
    assert reply.status_code == code, reply.text
    return reply.text


def case_id(markup):
    return html.unescape(re.search(r'name="trace_id" value="(.*?)"', markup)[1])


def given(project):
    with project.ledger() as ledger, ledger.reading() as db:
        return labels.every(db)


def test_each_unit_is_offered_its_own_scores_and_counts_in_its_own_audit(project, desk):
    markup, offered = post(desk, "/review/name", name="ann"), {}
    for _ in IDS:
        shown = case_id(markup)
        offered[shown] = re.findall(r'name="score:(.*?)" value="(.*?)"', markup)
        assert ("The conversation" in markup) == (shown == IDS["session"])
        overall = "fail" if shown == IDS["session"] else "pass"
        markup = post(desk, "/review", trace_id=shown, overall=overall)
    verdicts = ("pass", "fail", "uncertain")
    assert offered == {
        IDS["trace"]: [("harmful", one) for one in verdicts],
        IDS["span"]: [("relevant_passages", one) for one in verdicts],
        IDS["session"]: [
            *(("intent", one) for one in ("refund", "other", "uncertain")),
            *(("resolved", one) for one in verdicts),
            *(("warmth", one) for one in "12"),
        ],
    }
    _, *audits = page_text(project, "/judge").split("people's labels on random draws")
    for unit, audit in zip(IDS, audits, strict=True):
        assert f"0 of 1 {unit}s" in audit
        assert ("has found none" not in audit) == (unit == "session")
    assert "Bad sessions that nothing flagged s " in audits[1]
    assert "intent" in audits[2]
    overview = page_text(project, "/")
    assert re.findall(r"Corrected by the audit, for (\w+)s", overview) == list(IDS)
    assert re.findall(r"(\w+)s sampled 1", overview) == ["Trace", "Session", "Span"]


def test_a_session_too_large_to_show_is_not_served_until_it_can_be_read(project, langfuse, judge):
    project.settings(JUDGE, ON_SESSIONS, "[sessions]\nmax_turns = 2")
    for number in (1, 2, 3):
        langfuse.add(turn("s", number, ago(hours=2, minutes=-number), "The fee?", "None."))
    project(*ONCE)

    def is_served():
        with project.ledger() as ledger, ledger.writing() as db:
            session = traces.known(db, IDS["session"])
            review.add_items(db, [(session, True)], ago(hours=1))
            assert review.count_expired(db) == 0
            return session.key in [one.trace.key for one in review.open_items(db)]

    assert not is_served()
    with browsing(project) as client:
        client.get("/review")
        post(client, "/review/name", name="ann")
        markup = client.get("/review?id=session:s").text
    assert ("too large to show" in markup, 'name="overall"' in markup) == (True, False)
    project.settings(JUDGE, ON_SESSIONS)
    langfuse.add(turn("s", 4, ago(hours=1), "Sure?", "Yes."))
    project(*ONCE)
    assert is_served()


def test_a_score_of_another_unit_is_refused(project, desk):
    post(desk, "/review/name", name="ann")
    form = {"trace_id": IDS["session"], "overall": "pass", "score:harmful": "pass"}
    assert "'harmful' is not judged on a session" in text_of(post(desk, "/review", 400, **form))
    assert given(project) == []


@pytest.mark.parametrize(
    ("opened", "blind"), [("session", ["span"]), ("trace", []), ("span", ["trace", "session"])]
)
def test_a_label_is_not_blind_once_another_page_has_shown_its_verdict(project, desk, opened, blind):
    post(desk, "/review/name", name="ann")
    desk.get(f"/trace?id={IDS[opened]}")
    for one in IDS.values():
        post(desk, "/review", trace_id=one, overall="pass")
    assert [unit for unit, one in zip(IDS, given(project), strict=True) if one.blind] == blind


def test_disputes_are_counted_and_settled_unit_by_unit(desk):
    for name, overall, intent in (("ann", "pass", "refund"), ("bob", "fail", "other")):
        post(desk, "/review/name", name=name)
        post(desk, "/review", trace_id=IDS["span"], overall=overall)
        post(desk, "/review", trace_id=IDS["session"], overall="pass", **{"score:intent": intent})
    markup = desk.get("/review/disputes").text
    assert "on sessions: 1 , on spans: 1" in text_of(markup)
    assert re.findall(r'name="answer" value="(.*?)"', markup) == ["refund", "other"]
    assert case_id(desk.get("/review/disputes?unit=session&at=1").text) == IDS["session"]
    assert case_id(desk.get("/review/disputes?unit=span").text) == IDS["span"]
    decision = {"trace_id": IDS["session"], "score": "intent", "answer": "other"}
    assert "One of these labels is mine" in markup
    post(desk, "/review/name", name="lead")
    assert "One of these labels is mine" not in desk.get("/review/disputes").text
    assert case_id(post(desk, "/review/disputes", **decision)) == IDS["span"]


def test_a_session_is_labelled_by_keyboard_and_its_markup_stays_text(
    project, langfuse, judge, request
):
    project.settings(JUDGE, ON_SESSIONS)
    more = {"calls": [(MARKUP, {MARKUP: MARKUP}, MARKUP)], "passages": [{"text": f"A {MARKUP}"}]}
    for number in range(1, 9):
        answer = f"WRONG {MARKUP}" if number == 8 else "x" * 200
        langfuse.add(turn(MARKUP, number, ago(hours=2, minutes=-number), MARKUP, answer, **more))
    project(*ONCE)
    url, page = serve(project, "serve"), request.getfixturevalue("page")

    def is_harmless():
        return page.evaluate("!window.ran && !document.querySelector('main img, main script')")

    page.goto(f"{url}/review")
    expect(page.get_by_label("Your name")).to_be_focused()
    with page.expect_navigation():
        page.keyboard.type("ann\n")
    # The audit may serve its turns first, as traces.
    while not page.locator("[name=trace_id]").input_value().startswith("session:"):
        with page.expect_navigation():
            page.keyboard.press("s")
    expect(page.locator(".bubble.user p")).to_have_text([MARKUP] * 8)
    assert (is_harmless(), page.locator("mark, .wrong, aside, .badge").count()) == (True, 0)
    page.locator("#turn-8").scroll_into_view_if_needed()
    expect(page.get_by_role("button", name="Fail")).to_be_in_viewport()
    page.keyboard.type("122f")
    page.get_by_role("link", name="See why").click()
    for label in ("intent is refund", "resolved is fail", "warmth is 2", "overall is fail"):
        expect(page.get_by_text(label)).to_be_visible()
    assert all(one.blind for one in given(project))
    page.get_by_role("link", name="turn 8", exact=True).click()
    expect(page.locator(".wrong mark")).to_be_in_viewport()
    assert is_harmless()
    page.set_viewport_size({"width": 375, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
