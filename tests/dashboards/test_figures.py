"""Every figure opens the traces behind it, and the filters say what the page shows."""

import html
import re
from dataclasses import replace
from datetime import timedelta

import pytest
from fastapi.testclient import TestClient
from playwright.sync_api import expect

from shadowscore.dashboards import links
from shadowscore.dashboards.app import create_app
from shadowscore.ledger.alerts import alert_news, alerts
from shadowscore.ledger.queue import traces
from shadowscore.ledger.scores import corrections, instruments, rollups
from shadowscore.ledger.scores.corrections import Correction
from shadowscore.scorer.alerts import Alert
from shadowscore.scorer.chances import Chances
from shadowscore.scorer.drift.wording import time_text
from shadowscore.scorer.sampling import TraceHead
from shadowscore.scorer.tally import ALL_TRAFFIC, Tally
from shadowscore.scorer.times import floor_time, iso
from tests.dashboards import figures
from tests.dashboards.figures import END, HOUR, NUMBERS, PRUNED, SAMPLED, SCORED, START, name_of
from tests.dashboards.pages import text_of
from tests.doubles.traces import ago
from tests.project import Project

pytestmark = pytest.mark.xdist_group("figures")
FAILING = [n for n in SCORED if n % 4 == 0]
LEAKING = [n for n in NUMBERS if figures.leaks(n)]
# The second starts and ends inside one of the chart's two-hour steps.
RANGES = ("", f"&start={iso(START + 2 * HOUR)}&end={iso(END - 2 * HOUR)}&segment=name=chat")
SCORES = ("exact", "grade", "leaks", "intent", "trace.passed")
FEEDBACK = ("feedback.thumbs", "feedback.topic", "feedback.toxicity")


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("figures"))
    figures.fill(project)
    with figures.site_of(project) as site:
        with site.ledger.writing() as db:
            drop = {"kind": "score_drop", "severity": "warning", "summary": "exact fell."}
            times = {"since": END - 5 * HOUR, "raised_at": END, "until": END}
            alert = Alert(id="drop", name="exact", segment=("name", "refund"), **drop, **times)
            alert_news.save(db, alert, news=False)
        yield site


@pytest.fixture(scope="module")
def server(filled):
    with figures.serving(filled) as served:
        yield served


@pytest.fixture
def url(server, filled):
    server[0].state.site = filled
    return server[1]


def listed(page):
    return [int(one[1:]) for one in page.locator(".listed a.id").all_inner_texts()]


def claimed(words):
    """The count in a figure such as "7 unscored", "20.0% (8)", "0.4 of 37" or "1 on 5 results"."""
    forms = (r" on (\d+) ", r"\((\d+)", r" of (\d+)", r"(\d+)")
    return next(int(found[1]) for form in forms if (found := re.search(form, words)))


def wrong_figures(client, paths):
    """Follows each figure's link, and gives those whose list has another count."""
    found = {}
    for path in paths:
        pattern = r'<a class="(count|column)" href="(/traces[^"]*)">(.*?)</a>'
        own = re.findall(pattern, client.get(path).text, re.DOTALL)
        points = [one for one in own if one[0] == "column"]
        assert own, path
        for one in (one for one in own if one not in points[2:-2]):
            found[html.unescape(one[1]), claimed(text_of(one[2]))] = path
    for (link, count), path in found.items():
        markup = client.get(link).text
        status = text_of(re.search(r'<p role="status">(.*?)</p>', markup, re.DOTALL)[1])
        shown = int((re.search(r"(\d+) can be listed", status) or re.match(r"(\d+)", status))[1])
        if int(status.split()[0]) != count or markup.count("<li>") != min(shown, 50):
            yield path, link, count, status


def test_every_figure_opens_a_list_of_its_own_size(filled):
    paths = [f"/score?name={name}{more}" for name in SCORES for more in RANGES]
    paths += [f"/?{more}" for more in RANGES] + [f"/score?name={name}" for name in FEEDBACK]
    client = TestClient(create_app(filled), base_url="http://127.0.0.1")
    assert list(wrong_figures(client, [*paths, "/judge", "/summary", "/canary"])) == []


def test_the_lists_are_the_same_on_postgresql(project, postgres_server):
    project.env["SHADOWSCORE_DATABASE_URL"] = postgres_server.new_database()
    figures.fill(project)
    with figures.site_of(project) as site:
        client = TestClient(create_app(site), base_url="http://127.0.0.1")
        paths = ["/", "/score?name=grade", "/score?name=feedback.toxicity", "/judge"]
        assert list(wrong_figures(client, paths)) == []
        narrow = client.get("/traces?flag=failed_check&label=fail").text
        assert "0 traces" in narrow
        assert "2 traces" in client.get("/traces?label=fail&segment=name=refund").text


def test_a_point_opens_only_what_it_counted_and_says_what_is_not_kept(url, page):
    # Traces 42 to 44 share a step with 39 to 41, which lie before this range.
    start = START + 14 * HOUR
    page.goto(f"{url}/score?name=leaks&start={iso(start)}&end={iso(start + 47 * HOUR)}")
    expect(page.locator("a.column").first).to_contain_text("100.0% on 3 results")
    page.locator("a.column").first.click()
    expect(page.get_by_role("status")).to_contain_text("3 traces")
    assert sorted(listed(page)) == [n for n in SAMPLED if 42 <= n < 45]
    page.locator("select[name=name]").select_option("exact")
    expect(page.get_by_role("heading", level=1)).to_contain_text("exact")
    assert listed(page) == [n for n in SCORED if 42 <= n < 45]

    page.goto(url)
    page.get_by_role("link", name="144 results").click()
    whole = set(SAMPLED) | set(LEAKING)
    pruned = whole & set(PRUNED) & set(SAMPLED)
    expect(page.get_by_role("status")).to_have_text(
        f"144 traces. Of these, {len(whole - pruned)} can be listed. {144 - len(whole)} outside "
        f"the usual sample had no flag, and were only counted. Retention has pruned {len(pruned)} "
        "to their counts."
    )


def test_an_alert_opens_its_own_traces(filled, url, page):
    with filled.ledger.reading() as db:
        (floor,) = (one for one in alerts.listed(db) if one.kind == "floor")
    page.goto(url + links.alert(floor.id))
    page.locator("main a[href^='/traces']:not(.column, .count)").first.click()
    expect(page.get_by_role("status")).to_contain_text(f"{len(LEAKING)} traces")
    assert set(listed(page)) >= set(LEAKING) - set(PRUNED)
    on_exact = floor.model_copy(
        update={"name": "exact", "floor": None, "instrument": None, "segment": ("name", "refund")}
        | {"since": START + 4 * HOUR, "until": END}
    )
    refunds = {n for n in NUMBERS[12:] if name_of(n) == "refund"}
    for kind, own in (
        ("score_drop", refunds & set(SCORED)),
        ("unscored", {n for n in refunds if n % 11 == 0}),
        ("not_applicable", {n for n in refunds if n % 11 and n % 7 == 0}),
    ):
        page.goto(url + links.alert_traces(on_exact.model_copy(update={"kind": kind})))
        assert set(listed(page)) == own
    page.goto(url + links.alert_traces(on_exact.model_copy(update={"kind": "mix_shift"})))
    expect(page.get_by_role("status")).to_contain_text(f"{sum(n >= 12 for n in SCORED)} traces")


def test_a_chosen_range_stays_fixed_and_back_restores_the_filters(server, filled, url, page):
    page.goto(url)
    page.get_by_label("Range").select_option("24h")
    day = f"{time_text(END - 24 * HOUR)} to {time_text(END)}"
    expect(page.locator(".heading").first).to_contain_text(day)
    page.get_by_label("Segment").select_option("name=chat")
    expect(page.locator(".heading").first).to_contain_text(f'{day} · name "chat"')
    page.go_back()
    expect(page.get_by_label("Segment")).to_have_value("")
    expect(page.get_by_label("Range")).to_have_value("24h")

    # At another time, "the latest" is another day.
    server[0].state.site = replace(filled, clock=lambda: END - 10 * HOUR)
    page.reload()
    expect(page.locator(".heading").first).to_contain_text(day)
    page.get_by_role("link", name="exact", exact=True).click()
    expect(page.locator(".heading").first).to_contain_text(day)
    page.get_by_role("link", name="Follow the latest").click()
    expect(page.locator(".heading").first).to_contain_text(f"to {time_text(END - 9 * HOUR)}")

    page.get_by_text("Other dates").click()
    page.get_by_label("From").fill(f"{START + 5.5 * HOUR:%Y-%m-%dT%H:%M}")
    page.get_by_label("To (UTC)").fill(f"{START + 9.5 * HOUR:%Y-%m-%dT%H:%M}")
    page.get_by_role("button", name="Show").click()
    hours = f"{time_text(START + 5 * HOUR)} to {time_text(START + 10 * HOUR)}"
    expect(page.locator(".heading").first).to_contain_text(hours)
    expect(page.locator("main")).to_contain_text(f"on {sum(15 <= n < 30 for n in SCORED)} results")


def test_the_funnel_and_the_badges_follow_the_filter_and_rates_say_their_kind(url, page):
    card = page.locator(".score", has=page.get_by_role("link", name="exact", exact=True))
    page.goto(url)
    expect(card.locator(".badge.warn")).to_be_visible()
    weight = {n: 1 if name_of(n) == "refund" else 2 for n in SAMPLED}
    failed = [n for n in SAMPLED if n in FAILING + LEAKING]
    rate = sum(weight[n] for n in failed) / sum(weight.values())
    tile = page.locator(".tiles .card").first
    expect(tile).to_contain_text(re.compile(f"{rate:.1%} to .*% weighted"))
    expect(tile).to_contain_text(
        f"By plain count, {len(failed)} of {len(SAMPLED)} sampled traces failed"
    )

    page.goto(f"{url}/?segment=release=a")
    expect(card).to_contain_text('warning in name "refund"')
    page.goto(f"{url}/?end={iso(END - 6 * HOUR)}")
    expect(card).not_to_contain_text("warning")
    page.goto(f"{url}/?segment=name=chat")
    expect(card).not_to_contain_text("warning")
    expect(tile).not_to_contain_text("weighted")
    chats = [n for n in SAMPLED if name_of(n) == "chat"]
    expect(page.locator(".funnel")).to_contain_text("Seen, all traffic144")
    expect(page.locator(".funnel")).to_contain_text(f"Scored{len(chats)}")
    page.locator(".funnel div", has_text="Flagged").get_by_role("link").click()
    assert listed(page) == [n for n in reversed(failed) if n in chats]


def test_the_list_is_browsed_by_filters_and_pages_on_a_phone(url, page):
    page.set_viewport_size({"width": 375, "height": 700})
    page.goto(url)
    page.get_by_role("link", name="Traces", exact=True).click()
    kept = sorted({*SAMPLED, *LEAKING}, reverse=True)
    assert listed(page) == kept[:50]
    first = page.locator(".listed li").first
    expect(first).to_contain_text(f"Question {kept[0]} on a {name_of(kept[0])}?")
    expect(first).to_contain_text(f"Answer <b>{kept[0]}.")
    expect(first.locator(".badge")).to_be_in_viewport(ratio=1)
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    page.get_by_role("link", name="Next").click()
    expect(page.locator(".pager")).to_contain_text(f"51 to {len(kept)} of {len(kept)}")
    assert listed(page) == kept[50:]
    page.get_by_role("link", name="Previous").click()
    assert listed(page) == kept[:50]

    def choose(label, value):
        with page.expect_navigation():
            page.get_by_role("combobox", name=re.compile(f"^{label}")).select_option(value)
        return sorted(listed(page))

    assert choose("Label", "fail") == [30, 33]
    expect(first).to_contain_text("People's label: ✕ fail")
    assert choose("Label", "any") == [30, 33, 39]
    choose("Label", "")
    assert choose("Flag", "failed_check") == sorted({*FAILING, *LEAKING})
    assert choose("Flag", "heuristic") == []
    choose("Flag", "")
    assert choose("Result", "failed") == sorted({*FAILING, *LEAKING})
    assert choose("Score", "exact") == [n for n in FAILING if n not in PRUNED]
    assert choose("Segment", "name=refund") == [n for n in FAILING if n >= 12 and n % 3 == 0]

    # A class belongs to its score, and must not empty the next one's list.
    page.goto(f"{url}/score?name=intent")
    page.get_by_role("row", name="refund").get_by_role("link").click()
    assert len(choose("Score", "grade")) == 50


def test_the_first_hour_fills_its_chart_and_old_scores_are_called_old(project, server, request):
    began = ago(minutes=20).replace(minute=1) - HOUR
    project.settings('[source]\nkind = "file"\npath = "t.jsonl"\n[sampling]\nrate = 1')
    project.write("t.jsonl", [{"id": f"t{n}", "answer": "Yes.", "timestamp": began} for n in "123"])
    project("run", "--once")
    page, (app, url) = request.getfixturevalue("page"), server
    with figures.site_of(project) as site:
        app.state.site = replace(site, clock=lambda: began + HOUR / 2)
        page.goto(url)
        expect(page.locator("main")).to_contain_text("These are the first scores")
        expect(page.locator("main")).not_to_contain_text("stale")
        expect(page.get_by_label("Range")).to_have_value("1h")
        chart = page.locator(".chart").first
        expect(chart).to_contain_text(f"{began:%H}:30")
        assert chart.locator("path.line").evaluate("line => line.getBBox().width") == 100

        with site.ledger.writing() as db:
            traces.add_sampled(db, "file", [(TraceHead("t4", began), Chances(1))], live=True)
        page.goto(f"{url}/?segment=name=chat")
        expect(page.locator(".funnel")).to_contain_text("Pending0")
        page.goto(url)
        page.locator(".funnel div", has_text="Pending").get_by_role("link", name="1").click()
        assert listed(page) == [4]

        # Users go on giving feedback while nothing is evaluated.
        later = floor_time(began, HOUR) + timedelta(days=9, hours=2)
        with site.ledger.writing() as db:
            rollups.add(db, {rollups.Cell("feedback.thumbs", "", ALL_TRAFFIC, later): Tally(1)})
        app.state.site = replace(site, clock=lambda: later)
        page.goto(url)
        expect(page.get_by_role("heading", level=1)).to_have_text("No new scores for 9 days")


def test_a_trial_is_not_passed_off_as_the_live_scores(project, server, request):
    """Two live suites share an hour, and a third is tried on all of it."""
    at = ago(hours=2)
    rules = "def old(case): return True\ndef new(case): return case.id != 't5'\n"
    (project.folder / "rules.py").write_text(f"{rules}def tried(case): return False")

    def use(rule):
        source = '[source]\nkind = "file"\npath = "t.jsonl"\n[sampling]\nrate = 1'
        project.settings(source, f'[evaluators.rule]\nkind = "python"\nuse = "rules.py:{rule}"')

    for rule, numbers in (("old", "012"), ("new", "345")):
        use(rule)
        rows = ({"id": f"t{n}", "answer": "Yes.", "timestamp": at} for n in numbers)
        project.write("t.jsonl", rows)
        project("run", "--once")
    with project.ledger() as ledger, ledger.writing() as db:
        # `--once` has evaluated the first three again, which a running service would not.
        every = instruments.all_series(db)
        new = [(one.name, one.instrument) for one in every if one.current and one.instrument]
        corrections.correct(db, {traces.find(db, f"t{n}").key: Correction(new) for n in "012"})
    use("tried")
    project("rescore", "--since", "1d")
    page, (app, url) = request.getfixturevalue("page"), server
    with figures.site_of(project) as app.state.site:
        page.goto(url)
        tile = page.locator(".tiles .card").first
        expect(tile).to_contain_text("1 of 6 sampled traces failed")
        tile.get_by_role("link", name="6").first.click()
        assert listed(page) == [5, 0, 1, 2, 3, 4]
        page.goto(f"{url}/score?name=rule")
        expect(page.get_by_role("heading", level=1)).to_have_text("rule")
        page.locator("p", has_text="on trial").get_by_role("link").click()
        expect(page.get_by_role("heading", level=1)).to_contain_text("on trial, not the live")
        page.get_by_role("link", name="6 results").first.click()
        expect(page.get_by_role("heading", level=1)).to_contain_text("on trial, not the live")


def test_a_range_that_makes_no_sense_is_explained(filled):
    client = TestClient(create_app(filled), base_url="http://127.0.0.1")
    for query, words in (
        ("range=soon", "is not a range such as 36h"),
        ("range=0", "must start before it ends"),
        ("start=2026-02-01&end=2026-01-01", "must start before it ends"),
        ("flag=purple", "flag: Input should be"),
        ("name=grade&value=nan", "value: Input should be a finite number"),
    ):
        reply = client.get(f"/traces?{query}")
        assert (reply.status_code, words in reply.text) == (400, True), reply.text
    beyond = client.get("/traces?offset=5000").text
    assert 'offset=50">Previous' in beyond
