"""Feedback on the dashboard."""

import pytest

from tests.dashboards.conftest import page, serve  # noqa: F401
from tests.dashboards.pages import page_text
from tests.doubles.traces import ago, trace_id, traffic
from tests.feedback.support import ONCE, give

SETTINGS = """
[sampling]
rate = 1
[evaluators.numbers]
kind = "python"
use = "checks.py:numbers"
[feedback]
scores = ["thumbs", "toxicity", "topic"]
[feedback.toxicity]
higher_is_better = false
"""
SCRIPT = "<script>alert(1)</script>"
RANGE = "start=2020-01-01&end=2100-01-01"


@pytest.fixture
def imported(project, langfuse):
    """We fail traces 0 to 4, and users dislike 2 to 8."""
    check = "def numbers(case):\n    return '90' not in case.answer\n"
    (project.folder / "checks.py").write_text(check)
    project.settings(SETTINGS)
    langfuse.add(traffic(24, ago(hours=9), ago(hours=2), bad=lambda number: number < 5))
    for number in range(20):
        give(langfuse, number, not 2 <= number <= 8)
        give(langfuse, number, 0.25, name="toxicity")
        give(langfuse, number, SCRIPT if number % 4 else "refund", name="topic")
    give(langfuse, 8, True, id="second-opinion", observationId="llm")
    give(langfuse, 99, False)
    return lambda: project(*ONCE)


def test_the_judge_page_has_a_table_for_each_score_and_what_we_missed(
    project, imported, ledger_url
):
    project.env["SHADOWSCORE_DATABASE_URL"] = ledger_url
    imported()
    text = page_text(project, "/judge")
    assert "38.1% (8 of 21) are disliked" in text
    cells = "on 20 traces We failed it We passed it Disliked 3 4 Not disliked 2 11"
    assert f"numbers, {cells}" in text
    assert f"trace.passed, {cells}" in text
    assert "It failed 42.9% (3 of 7) of the disliked, and 15.4% (2 of 13) of the others" in text
    assert "although we passed them: 4" in text
    assert [number for number in range(24) if trace_id(number) in text] == [5, 6, 7, 8]
    assert 'nothing counts as disliked until [feedback."toxicity"] has `bad_above`' in text


def test_each_series_is_shown_by_its_kind(project, imported):
    imported()
    overview = page_text(project, "/")
    assert "63.6% on 22 scores , 8 disliked" in overview
    assert "0.250 on 20 scores ; lower is better" in overview
    assert f"feedback.topic on 20 scores {SCRIPT} 75.0% (15) refund 25.0% (5)" in overview
    thumbs = page_text(project, "/score?name=feedback.thumbs")
    assert "disliked 36.4% (8 of 22) not disliked 63.6% (14 of 22)" in thumbs
    assert "-0.2" not in page_text(project, "/score?name=feedback.toxicity")
    assert "refund 25.0% (5)" in page_text(project, "/score?name=feedback.topic")
    listed = page_text(project, f"/traces?name=feedback.thumbs&{RANGE}")
    assert listed.count("0, disliked") == 8
    assert listed.index(trace_id(99)) < listed.index(trace_id(0))
    assert "None here" in page_text(project, f"/traces?name=feedback.thumbs&{RANGE}&undecided=1")
    assert "0, disliked" in page_text(project, f"/trace?id={trace_id(99)}")
    metrics = page_text(project, "/metrics")
    assert 'name="feedback.toxicity"} 0.25' in metrics
    means = [part for part in metrics.split() if part.startswith("shadowscore_score_mean{")]
    assert not [one for one in means if "feedback.topic" in one]
    assert 'name="feedback.topic"} 0.25' in metrics


def test_a_reader_gets_from_the_overview_to_a_disliked_trace(project, imported, request):
    imported()
    # Playwright runs an event loop, in which no command can start its own.
    page = request.getfixturevalue("page")  # noqa: F811
    page.goto(serve(project, "serve"))
    assert page.get_by_text(SCRIPT).is_visible()
    page.get_by_role("link", name="feedback.thumbs").click()
    page.get_by_role("link", name="the worst of all").click()
    page.get_by_role("link", name=trace_id(5)).click()
    assert "0, disliked" in page.inner_text("main")
