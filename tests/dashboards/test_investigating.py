"""Finding a trace, seeing what went wrong in it, and seeing what a run made worse."""

import html
import re
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from playwright.sync_api import expect

from tests.dashboards.investigating import DOUBTED, FLAGGED, site  # noqa: F401
from tests.dashboards.pages import browsing

# ruff: noqa: F811


def command(site, *arguments):
    """In a thread, since Playwright has an event loop running in this one."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(site, *arguments).result()


def search(page, text):
    page.get_by_role("searchbox").fill(text)
    with page.expect_navigation():
        page.keyboard.press("Enter")


def test_the_search_box_and_why_call_a_mistyped_id_not_found(site, page):
    page.goto(f"{site.url}/runs")
    slip = FLAGGED[:9] + FLAGGED[10:]
    for text in ("hello", slip):
        search(page, text)
        expect(page.locator("#fate p").first).to_contain_text("Not found: the ledger has no trace")
        assert command(site, "why", text).out.startswith(
            "Not found: neither the ledger nor the source"
        )
    assert f"Did you mean {FLAGGED}?" in command(site, "why", slip).out
    page.get_by_role("link", name=FLAGGED).click()
    expect(page.locator(".answer")).to_contain_text("A seat costs $15.")
    for url in (page.url, f"https://langfuse.example/project/p/traces/{FLAGGED}?timestamp=1"):
        search(page, url)
        expect(page.locator("#fate p").first).to_have_text(
            command(site, "why", url).out.split("\n")[0]
        )
        expect(page.locator(".heading code")).to_have_text(FLAGGED)


def test_a_flagged_trace_is_never_called_a_pass(site, page):
    for trace_id, badges in ((FLAGGED, ["▲ flagged"]), ("clean", ["✓ pass"])):
        page.goto(f"{site.url}/trace?id={trace_id}")
        expect(page.locator("h1 .badge")).to_have_text(badges)
    page.goto(f"{site.url}/trace?id=disliked")
    expect(page.locator("h1 .badge")).to_have_text(["▲ disliked"])
    said = command(site, "why", FLAGGED).out.split("\n")[0]
    assert ("flagged" in said, "pass" in said) == (True, False)
    assert command(site, "why", FLAGGED, "--json").json["passed"] is True
    rows = [line.split() for line in command(site, "score", "traces.jsonl").out.split("\n")]
    assert ["flagged", FLAGGED] in rows
    assert ["pass", "clean"] in rows


def test_marks_stand_where_they_are_meant_and_say_whose_they_are(site, page):
    page.goto(f"{site.url}/trace?id={FLAGGED}")
    mark = page.locator(".answer mark")
    expect(mark).to_have_text(["$15"])
    assert mark.evaluate("one => one.nextSibling.textContent") == "."
    look = "one => (s => [s.textDecorationStyle, s.borderBottomStyle])(getComputedStyle(one))"
    assert mark.evaluate(look) == ["solid", "dotted"]
    page.goto(f"{site.url}/trace?id=doubted")
    assert "".join(page.locator("mark.doubted").all_inner_texts()) == DOUBTED
    assert page.locator("mark.doubted").first.evaluate(look) == ["wavy", "none"]
    expect(page.locator("#results .legend span")).to_have_text(
        ["a judge doubts this", "a heuristic flags this"]
    )
    for trace_id, words in (
        ("gap", ["your own fault", "stop asking me"]),
        ("wide", ["１５０ドル"]),
    ):
        page.goto(f"{site.url}/trace?id={trace_id}")
        expect(page.locator(".answer mark.quoted")).to_have_text(words)


def test_a_result_links_to_its_call_which_follows_the_users_message(site, page):
    for width in (1280, 375):
        page.set_viewport_size({"width": width, "height": 720})
        page.goto(f"{site.url}/trace?id=agent&width={width}")
        link = page.locator("#results").get_by_role("link", name="tool call 22")
        expect(link).to_be_in_viewport()
        call, asked = page.locator(".offending"), page.get_by_text("What would that cost?")
        expect(call).not_to_be_in_viewport()
        link.click()
        expect(call).to_be_in_viewport()
        expect(asked).to_be_in_viewport()
        assert asked.bounding_box()["y"] < call.bounding_box()["y"]


def test_after_rescore_a_check_has_one_result_and_the_command_gave_both_rates(site, page):
    page.goto(f"{site.url}/trace?id=agent")
    result = page.locator("#results li", has=page.locator("b", has_text="tool_approval"))
    expect(result.locator(".badge")).to_have_text(["✕ fail"])
    expect(page.locator("#fate")).to_contain_text("which does not count here: pass.")
    rows = [line.split() for line in site.rescored.out.split("\n") if "tool_approval" in line]
    assert [(row[1], row[3]) for row in rows] == [("new", "100.0%"), ("watched", "0.0%")]


def test_run_and_status_say_why_the_judge_gave_no_verdict(site):
    for said in (site.first_run.out, site("status").out):
        (note,) = (line for line in said.split("\n") if "gave no verdict" in line)
        assert "for kind on 1 of the latest 8 traces" in note
        assert "filter" in note
        assert "`shadowscore retry`" in note


def test_a_run_shows_the_gates_own_decision_and_every_case_that_got_worse(site, page):
    page.goto(f"{site.url}/runs/{site.runs['worse']}")
    expect(page.locator("h1 .badge")).to_have_text("✕ failed the gate")
    expect(page.locator("#gate")).to_contain_text(f"against recorded ({site.runs['baseline']})")
    expect(page.locator("#changes tbody tr").first).to_contain_text("fell 16.0 points")
    expect(page.locator("#changes .badge.good")).to_have_count(0)
    cases = page.locator("#worse summary")
    expect(cases).to_have_text([f"Case {n}?" for n in range(120, 144)])
    cases.first.click()
    expect(page.locator("#worse details[open] .text")).to_have_text(["Ok", "sorry"])

    page.get_by_label("Compare with").select_option(site.runs["slip"])
    page.get_by_role("button", name="Compare").click()
    expect(page.locator("#changes tbody tr").first).to_contain_text("-14.0")
    page.locator("#changes").get_by_role("link", name="patterns").click()
    expect(page.locator("#worse h2")).to_have_text("21 cases got worse in patterns")
    expect(cases).to_have_text([f"Case {n}?" for n in range(123, 144)])
    expect(page.locator("h1 .badge")).to_have_text("✕ failed the gate")

    page.goto(f"{site.url}/runs/{site.runs['slip']}")
    expect(page.locator("h1 .badge")).to_have_text("– not gated")
    expect(page.locator("#changes .badge.good")).to_have_count(0)


def test_a_long_list_of_worse_cases_goes_on_and_keeps_its_comparison(site, monkeypatch):
    monkeypatch.setattr("shadowscore.dashboards.pages.runs._WORSE_A_PAGE", 8)
    path, seen = f"/runs/{site.runs['worse']}?against={site.runs['slip']}", []
    with browsing(site) as client:
        while path:
            markup = client.get(path).text.split('id="others"')[0]
            seen += map(int, re.findall(r"<summary>Case (\d+)", markup))
            following = re.search(r'href="([^"]+)#worse">Next', markup)
            path = following and html.unescape(following[1])
    assert seen == list(range(123, 144))


def test_a_comparison_is_headed_by_the_model_that_won(site, page):
    headline = "new beats old. new's win rate: 75.0% of 100"
    assert site.compared.out.startswith(headline)
    page.goto(f"{site.url}/runs")
    expect(page.locator(".lead")).to_contain_text(headline)
    assert "A's win rate" not in page.content() + site.compared.out


@pytest.mark.parametrize(
    ("query", "status", "said"),
    [
        ("/runs/{worse}?against=none", 404, "no such run"),
        ("/runs/{worse}?score=none", 404, "no such score"),
        ("/runs/gate:{worse}", 404, "no such run"),
        ("/trace?id=https://langfuse.example/project/p", 400, "names no trace"),
    ],
)
def test_a_bad_request_says_what_is_wrong(site, query, status, said):
    reply = httpx.get(site.url + query.format(**site.runs))
    assert (reply.status_code, said in reply.text) == (status, True)


def test_earlier_turns_are_folded_unless_something_in_them_is_marked(site, page):
    earlier = page.locator("details.folded", has_text="earlier messages")
    page.goto(f"{site.url}/trace?id=agent")
    expect(earlier).to_have_attribute("open", "")
    page.goto(f"{site.url}/review")
    page.keyboard.type("a reviewer\n")
    page.wait_for_selector("form.decide")
    page.goto(f"{site.url}/review?id=agent")
    expect(earlier).not_to_have_attribute("open", "")
    expect(page.locator(".answer")).to_be_in_viewport()


def test_a_filter_on_what_is_no_segment_says_so(site):
    said = httpx.get(f"{site.url}/traces?segment=user_id=u1").text
    assert "Traces are not kept by <code>user_id</code>" in said
    assert "Choose a longer range" in httpx.get(f"{site.url}/traces?segment=name=none").text


def test_a_runs_table_needs_no_sideways_scrolling_on_a_phone(site, page):
    page.set_viewport_size({"width": 375, "height": 700})
    page.goto(f"{site.url}/runs")
    page.locator("td a").first.click()
    page.wait_for_selector("#changes table")
    assert page.locator("#changes .scroll").evaluate("box => box.scrollWidth <= box.clientWidth")


def test_a_command_in_a_message_is_shown_as_code(site, page):
    page.goto(site.url)
    note = page.locator("p.card", has_text="Still learning")
    expect(note.locator("code")).to_have_text("shadowscore run --since 7d")
