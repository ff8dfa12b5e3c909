"""The demo, and its pages in a real browser."""

import re
import subprocess

import httpx
import pytest
from playwright.sync_api import expect

from tests.servers import program

pytestmark = pytest.mark.xdist_group("demo")


def line_with(demo, text):
    (line,) = (one for one in demo.project.log.splitlines() if text in one)
    return line


def test_the_demo_finds_each_regression_in_its_own_segment(demo):
    assert 'release "2.4.0"' in line_with(demo, ": figures fell")
    assert 'in plan "enterprise"' in line_with(demo, ": obligations fell")
    assert "fell from" in line_with(demo, ": feedback.thumbs")
    assert "simulated reviewer" in demo.project.log


def test_the_demo_calls_the_canary_and_pages_on_a_write_outside_the_sample(demo):
    assert "worse: first seen" in line_with(demo, "points (")
    assert "tool_approval must never fail, and failed on 1 trace" in line_with(demo, "PAGED")
    assert "called create_job without approval" in demo.project.log
    assert "outside the sample, which alone would have missed it" in demo.project.log


def test_three_clicks_lead_from_the_alert_to_a_failing_trace(demo, page):
    page.goto(demo.url)
    page.get_by_text("figures fell").click()
    expect(page.get_by_role("row", name="explains it")).to_contain_text('release "2.4.0"')
    page.locator(".examples a").first.click()
    expect(page.locator(".results li").first).to_contain_text("figures")
    expect(page.locator("mark").first).to_contain_text(re.compile(r"\d"))


def test_the_overview_names_every_score_of_an_incident(demo, page):
    page.goto(demo.url)
    incident = page.locator(".alerts li", has_text="feedback.thumbs")
    expect(incident).to_contain_text("obligations")
    expect(incident).to_contain_text('plan "enterprise"')
    # One unapproved write among thousands is not 100%.
    card = page.locator(".score", has_text="tool_approval")
    expect(card.locator(".figure")).to_contain_text("99.")


def test_a_point_leads_to_its_traces_and_the_filters_live_in_the_url(demo, page):
    page.goto(f"{demo.url}/score?name=tool_approval")
    page.get_by_label("Range").select_option("14d")
    page.wait_for_url("**range=14d**")
    page.get_by_role("link", name="the worst of all").click()
    page.locator(".listed .question").first.click()
    expect(page.locator(".offending")).to_contain_text("create_job")
    page.goto(f"{demo.url}/score?name=overlap")
    page.locator("a.column").last.click()
    expect(page.get_by_role("heading", level=1)).to_have_text("overlap: traces, worst first")


def test_a_case_is_labelled_blind_and_another_adjudicated_by_keyboard(demo, page):
    page.goto(f"{demo.url}/review")
    page.keyboard.type("first reviewer\n")
    trace = page.locator("[name=trace_id]").input_value()
    assert not any(word in page.content() for word in ("obligations", "flagged", "audit"))
    page.keyboard.press("c")
    page.keyboard.type("fails to inspect")
    page.keyboard.press("Escape")
    page.keyboard.press("f")
    expect(page.get_by_role("status")).to_contain_text("Saved")
    assert page.locator("[name=trace_id]").input_value() != trace
    assert "first reviewer</b>: overall is fail" in httpx.get(f"{demo.url}/trace?id={trace}").text

    page.keyboard.press("a")
    expect(page.get_by_role("heading", name="They differ on overall")).to_be_visible()
    disputed = page.locator("[name=trace_id]").input_value()
    with page.expect_navigation():
        page.keyboard.press("f")
    assert "adjudicated: overall is fail" in httpx.get(f"{demo.url}/trace?id={disputed}").text


def test_an_alert_is_acknowledged(demo, page):
    page.goto(f"{demo.url}/alerts")
    page.get_by_text("figures fell").first.click()
    page.get_by_label("Your name").fill("on call")
    page.get_by_role("button", name="Acknowledge").click()
    page.goto(demo.url)
    expect(page.get_by_text("on call is on it").first).to_be_visible()


def test_every_page_fits_a_phone(demo, page):
    page.set_viewport_size({"width": 375, "height": 700})
    for path, link in (
        ("/", "figures fell"),
        ("/runs", "2026"),
        ("/score?name=overlap", "worst of all"),
        ("/judge", "Review"),
    ):
        page.goto(demo.url + path)
        assert page.evaluate("document.documentElement.scrollWidth") <= 375, path
        page.locator("td a" if link == "2026" else f"a:has-text('{link}')").first.click()
        assert page.evaluate("document.documentElement.scrollWidth") <= 375, link


def test_promtool_accepts_the_metrics(demo):
    text = httpx.get(f"{demo.url}/metrics").text
    assert 'shadowscore_traces{stage="seen"} 60002' in text
    checked = subprocess.run(
        [program("promtool"), "check", "metrics"], input=text, text=True, capture_output=True
    )
    assert (checked.returncode, checked.stderr) == (0, "")
    assert httpx.get(f"{demo.url}/healthz").json() == {"status": "ok"}


def test_the_summary_shows_the_regression_and_leads_to_its_alert(demo, page):
    page.goto(demo.url)
    page.get_by_role("link", name="Summary").click()
    expect(page.get_by_role("row", name="obligations")).to_contain_text("worse")
    expect(page.get_by_text('plan "enterprise": ')).to_contain_text("against the rest")
    page.get_by_role("link", name="figures fell").first.click()
    page.wait_for_url("**/alerts/*")
