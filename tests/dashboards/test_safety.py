"""The dashboard holds production text: who may see it, and that it stays text."""

import httpx
from playwright.sync_api import expect

from tests.dashboards.conftest import serve
from tests.doubles.judge import SETTINGS as JUDGE
from tests.doubles.judge import support
from tests.doubles.traces import ago

MARKUP = """</title></svg>"'><img src=x onerror="window.ran=1"><script>window.ran=1</script>"""
PAGES = ("/", "/alerts", "/review", "/review/disputes", "/judge", "/runs")


def test_markup_in_a_trace_does_nothing(project, judge, request):
    texts = dict.fromkeys(("name", "model", "question"), MARKUP) | {"answer": f"It is 9. {MARKUP}"}
    row = texts | {
        "evidence": [{"id": MARKUP, "text": f"Quoted words. {MARKUP}"}],
        "calls": [MARKUP],
    }
    rows = [
        row | {"id": f"{n}{MARKUP}", "timestamp": ago(hours=n), "release": f"{n > 5}{MARKUP}"}
        for n in range(1, 12)
    ]
    judge.script = lambda _: support(
        "unsupported", ("It is 9", MARKUP, "quoted words", "unsupported")
    )
    source = (
        f'[source]\nkind = "file"\npath = "{project.write("t.jsonl", rows)}"\n[sampling]\nrate = 1'
    )
    project.settings(source, JUDGE, "[evaluators.support]")
    project("run", "--once")
    project("eval", "t.jsonl")
    url, page = serve(project, "serve"), request.getfixturevalue("page")

    def is_harmless():
        return page.evaluate("!window.ran && !document.querySelector('main img, main script')")

    page.goto(f"{url}/review")
    expect(page.get_by_label("Your name")).to_be_focused()
    with page.expect_navigation():
        page.keyboard.type(f"{MARKUP}\n")
    expect(page.locator(".answer")).to_contain_text(MARKUP)
    assert (is_harmless(), page.locator("mark").count()) == (True, 0)
    page.keyboard.press("2")
    page.keyboard.press("f")
    page.get_by_role("link", name="See why").click()
    expect(page.locator("mark.quoted")).to_have_text("Quoted words")
    expect(page.locator("mark.doubted")).to_have_text("It is 9")
    expect(page.get_by_text("support is unsupported")).to_be_visible()
    assert is_harmless()
    project("calibrate")
    for path in ("/judge", "/", "/score?name=support", "/runs"):
        page.goto(url + path)
        assert is_harmless(), path
    page.locator("td a").first.click()
    assert is_harmless()
    page.goto(url)
    expect(page.locator(".legend")).to_contain_text(MARKUP)
    expect(page.locator(".score").first).to_contain_text("untrusted")


def test_an_empty_ledger_says_what_to_do_and_bad_requests_say_why(project):
    with httpx.Client(base_url=serve(project, "serve")) as client:
        for path in PAGES:
            reply = client.get(path)
            assert reply.status_code == 200
            assert "script-src 'self'" in reply.headers["content-security-policy"]
        assert "shadowscore doctor" in client.get("/").text
        assert "What became of it" in client.get("/trace?id=unknown").text
        for path in (
            "/?range=1y",
            "/?until=soon",
            "/score?name=none",
            "/alerts/none",
            "/runs/none",
        ):
            assert client.get(path).status_code in (400, 404)
        assert client.get("/", headers={"host": "rebound.example"}).status_code == 400
        form = {"name": "first", "token": client.cookies["shadowscore_csrf"]}
        assert client.post("/review/name", data=form | {"token": "0" * 32}).status_code == 403
        assert (
            client.post("/review/name", data=form, headers={"origin": "http://other"}).status_code
            == 403
        )
        assert client.post("/review/name", data=form).status_code == 303


def test_any_other_address_needs_a_password_or_a_proxy(project):
    assert "SHADOWSCORE_DASHBOARD_PASSWORD" in project("serve", "--host", "0.0.0.0", code=2).err
    project.env["SHADOWSCORE_DASHBOARD_PASSWORD"] = "a long enough password"
    url = serve(project, "serve")
    codes = [
        httpx.get(url, auth=auth).status_code
        for auth in (None, ("me", "no"), ("me", "a long enough password"))
    ]
    assert codes == [401, 401, 200]
    assert (httpx.get(f"{url}/metrics").status_code, httpx.get(f"{url}/healthz").status_code) == (
        401,
        200,
    )
