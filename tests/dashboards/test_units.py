"""Series of sessions, of spans and of classes, on the pages and in `export`."""

import pytest

from tests.dashboards.pages import page_text
from tests.doubles.judge import SETTINGS as JUDGE
from tests.doubles.traces import ago, rag_trace, trace_id
from tests.feedback.support import ONCE, give

SETTINGS = """
[sampling]
rate = 1
[evaluators.polite]
kind = "criterion"
statement = "The assistant is polite."
on = "session"
[evaluators.found]
kind = "criterion"
statement = "It found something."
on = "span"
span = "search"
[evaluators.intent]
kind = "criterion"
question = "What does the user want?"
choices = { refund = "Money back", other = "Anything else" }
[feedback]
scores = ["thumbs"]
"""


@pytest.fixture(autouse=True)
def _scored(project, langfuse, judge):
    """Four sessions of two turns. We fail the first, and users dislike the first two."""
    project.settings(JUDGE, SETTINGS)
    for number in range(8):
        rows = rag_trace(number, ago(hours=5, minutes=-number))
        rows[0]["input"] = "A refund, please." if number < 2 else "Hello."
        rows[-1]["output"] = "WRONG" if number == 0 else "Gladly."
        langfuse.add(row | {"sessionId": f"chat-{number // 2}"} for row in rows)
    give(langfuse, 0, False, sessionId="chat-0")
    give(langfuse, 3, False)
    give(langfuse, 4, True, observationId="search")
    project(*ONCE)


def test_a_series_is_worded_by_its_unit(project):
    overview = page_text(project, "/")
    assert "Failure rate of sessions, as judged 25.0% 1 of 4 sampled sessions failed" in overview
    assert "Failure rate of spans, as judged 0.0% 0 of 8 sampled spans failed" in overview
    assert "75.0% on 4 sessions" in overview
    assert "Sessions without a flag" in overview
    assert "Sessions that passed" not in overview
    passed = page_text(project, "/score?name=session.passed")
    assert "Sessions that passed" in passed
    assert "75.0% on 4 sessions" in passed
    listed = page_text(project, "/traces?name=found&start=2020-01-01&end=2100-01-01")
    assert "found: spans, worst first" in listed
    metrics = page_text(project, "/metrics").split()
    assert [one for one in metrics if "score_mean_low{" in one and "session.passed" in one]


def test_a_classifier_shows_its_classes_and_no_mean(project):
    for path in ("/", "/score?name=intent"):
        assert "other 75.0% (6) refund 25.0% (2)" in page_text(project, path)
    assert "100.0%" not in page_text(project, "/score?name=intent")
    metrics = page_text(project, "/metrics").split()
    assert not [one for one in metrics if "score_mean{" in one and '"intent"' in one]
    (share,) = (at for at, one in enumerate(metrics) if "class_share{" in one and "refund" in one)
    assert metrics[share + 1] == "0.25"


def test_a_sessions_score_is_compared_with_the_feedback_on_it_and_on_its_turns(project):
    text = page_text(project, "/judge")
    cells = "We failed it We passed it Disliked {} {} Not disliked {} {}".format
    assert f"polite, on 3 sessions {cells(1, 1, 0, 1)}" in text
    assert f"found, on 1 span {cells(0, 0, 0, 1)}" in text
    assert "although we passed them: 1 chat-1" in text


def test_export_says_what_each_row_is_on(project):
    rows = {(r["name"], r["unit"], r["id"], r["trace_id"]) for r in project("export").rows}
    assert {
        ("polite", "session", "chat-0", "chat-0"),
        ("found", "span", "search", trace_id(1)),
        ("intent", "trace", trace_id(1), trace_id(1)),
    } <= rows
