"""An alert's page shows the figure that the alert speaks of, in a real browser."""

import re
from datetime import timedelta

import pytest
from playwright.sync_api import expect

from shadowscore.scorer.times import floor_time, utc_now
from tests.dashboards.figures import serving, site_of
from tests.project import Project

pytestmark = pytest.mark.xdist_group("alert_pages")

HOUR = timedelta(hours=1)
START = floor_time(utc_now(), HOUR) - 17 * HOUR
SETTINGS = """
[source]
kind = "file"
path = "traces.jsonl"
[sampling]
rate = 1
[drift]
baseline = "12h"
[evaluators.figures]
[evaluators.answered]
"""


def trace(number):
    """In the last 4 of 16 hours, `billing` has its evidence masked, and `chat` goes wrong.

    `search` has its evidence masked once an hour, which is too rare for an alert.
    """
    name, is_late = ("billing", "chat", "search")[number % 3], number >= 12 * 60
    row = {"id": f"t{number}", "name": name, "question": "What torque?", "answer": "Use 45 Nm."}
    row |= {"timestamp": (START + HOUR * number / 60).isoformat(), "evidence": ["Use 45 Nm."]}
    if is_late and name == "billing":
        row["evidence"] = ["[REDACTED]"]
    if is_late and name == "search" and number % 60 == 2:
        row["evidence"] = ["[REDACTED]"]
    if is_late and name == "chat":
        row["answer"] = "Use 54 Nm."
    return row


@pytest.fixture(scope="module")
def alert_urls(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("alerts"))
    project.write("traces.jsonl", map(trace, range(16 * 60)))
    project.settings(SETTINGS)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(project.folder)
        project("run", "--once")
        found = project("alerts", "--json").rows
        with site_of(project) as site, serving(site) as (_, url):
            yield {(one["kind"], one["name"]): f"{url}/alerts/{one['id']}" for one in found}


def points(page):
    """The first chart's, as their text and their link."""
    return page.locator(".chart").first.locator("a.column")


def heights(page):
    path = page.locator("path.line").first.get_attribute("d")
    return [100 - float(y) for y in re.findall(r"[ML][\d.]+ ([\d.]+)", path)]


def test_missing_verdicts_are_charted_as_a_rise_in_the_segment_that_lost_them(alert_urls, page):
    page.goto(alert_urls["unscored", "figures"])
    expect(page.locator("h2").first).to_have_text(
        'The share of figures results without a verdict in name "billing"'
    )
    expect(points(page).first).to_contain_text("0.0% on 20 results, 0 without a verdict")
    expect(points(page).last).to_contain_text("100.0% on 20 results, 20 without a verdict")
    row = page.get_by_role("row", name="explains it")
    expect(row).to_contain_text(re.compile(r'name "billing".* 0\.0% of 240.*100\.0% of 80', re.S))
    row.get_by_role("link", name="80").click()
    expect(page.locator("main")).to_contain_text("80 traces")


def test_a_review_load_that_rose_is_drawn_rising_and_opens_what_was_flagged(alert_urls, page):
    page.goto(alert_urls["review_load", "trace.unflagged"])
    expect(page.get_by_role("heading", level=1)).to_contain_text("rose from 0.0%")
    expect(page.locator("h2").first).to_contain_text("The share of traces flagged for review")
    assert heights(page)[-1] > heights(page)[0]
    flagged = re.search(r"(\d+) flagged", points(page).last.text_content())[1]
    points(page).last.click()
    expect(page.locator("main")).to_contain_text(f"{flagged} traces")


def test_a_drop_is_drawn_falling_and_each_count_opens_its_traces(alert_urls, page):
    page.goto(alert_urls["score_drop", "figures"])
    assert heights(page)[-1] < heights(page)[0]
    page.get_by_role("row", name='name "search"').get_by_role("link", name="240").click()
    expect(page.locator("main")).to_contain_text("240 traces")


@pytest.mark.parametrize(
    ("kind", "own", "next_worst"), [("unscored", "billing", "search"), ("score_drop", "chat", None)]
)
def test_the_alerts_own_segment_comes_first_then_all_traffic_then_the_worst(
    alert_urls, page, kind, own, next_worst
):
    page.goto(alert_urls[kind, "figures"])
    rows = page.get_by_role("table").filter(has_text="explains it").locator("tbody tr")
    expect(rows.nth(0)).to_contain_text(f'name "{own}"')
    expect(rows.nth(1)).to_contain_text("all traffic")
    if next_worst:
        expect(rows.nth(2)).to_contain_text(f'name "{next_worst}"')
