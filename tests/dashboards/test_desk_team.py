"""A team's desk: PostgreSQL, and sign-in through nginx as the manual sets it up."""

import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from threading import Barrier
from types import SimpleNamespace

import httpx
import pytest
from playwright.sync_api import expect

from shadowscore.ledger.review import labels
from tests.dashboards.conftest import serve
from tests.dashboards.test_desk import give, press, shown, standing, verdict
from tests.dashboards.test_desk_units import case_id
from tests.doubles.traces import ago
from tests.project import Project
from tests.servers import Nginx

MANUAL = Path(__file__).parents[2] / "docs" / "desk.md"
SETTINGS = (
    '[source]\nkind = "file"\npath = "t.jsonl"\n[sampling]\nrate = 1\n[audit]\ndaily_size = 999'
)
USERS = ("ann", "bob", "cy", "dee", "zoë")
CASES = 24


@pytest.fixture(scope="module")
def team(tmp_path_factory, postgres_server):
    project, manual = Project(tmp_path_factory.mktemp("team")), MANUAL.read_text()
    project.env["SHADOWSCORE_DATABASE_URL"] = postgres_server.new_database()
    row = {"question": "The fee?", "answer": "None.", "timestamp": ago(hours=2)}
    project.write("t.jsonl", [row | {"id": f"t{n}"} for n in range(CASES)])
    project.settings(SETTINGS)
    project("run", "--once")
    project.env |= dict(re.findall(r"export (SHADOWSCORE_DASHBOARD_\w+)=(\S+)", manual))
    try:
        direct = serve(project, "serve")
        location = re.search(r"```nginx\n(.*?)```", manual, re.DOTALL)[1]
        location = re.sub(r"http://127\.0\.0\.1:\d+", direct, location)
        users = "".join(f"{name}:{{PLAIN}}secret\n" for name in USERS)
        with Nginx(project.folder, location, reviewers=users) as proxy, project.ledger() as ledger:
            yield SimpleNamespace(url=proxy.url, direct=direct, ledger=ledger)
    finally:
        project.stop()


def signed_in(page, name):
    credentials = {"username": name, "password": "secret"}
    return page.context.browser.new_context(http_credentials=credentials).new_page()


def at_once(team, names, act):
    """Gives what `act(get, post, together)` gave for each of them."""
    together = Barrier(len(names), timeout=120)

    def as_user(client):
        client.get("/review/mine")

        def post(path, **form):
            return client.post(path, data=form | {"token": client.cookies["shadowscore_csrf"]})

        return act(client.get, post, together.wait)

    with ExitStack() as stack, ThreadPoolExecutor(len(names)) as pool:
        options = {"base_url": team.url, "follow_redirects": True, "timeout": 120}
        clients = [httpx.Client(auth=(name, "secret"), **options) for name in names]
        return list(pool.map(as_user, map(stack.enter_context, clients)))


def test_only_the_proxy_says_who_someone_is(team):
    assert httpx.get(f"{team.direct}/review/mine").status_code == 403
    assert httpx.get(f"{team.url}/review/mine", auth=("ann", "wrong")).status_code == 401
    claimed = {"auth": ("zoë", "secret"), "headers": {"X-Forwarded-User": "ann"}}
    assert "<bdi>zoë</bdi> has labelled" in httpx.get(f"{team.url}/review/mine", **claimed).text


def test_two_signed_in_reviewers_get_different_cases_and_are_known_in_any_browser(team, page):
    ann, bob, phone = (signed_in(page, name) for name in ("ann", "bob", "ann"))
    for browser in (ann, bob):
        browser.goto(f"{team.url}/review")
    hers, his = shown(ann), shown(bob)
    assert hers != his
    expect(ann.get_by_text("waiting for ann.")).to_be_visible()
    for case in (hers, his):
        phone.goto(f"{team.url}/trace?id={case}")
    press(ann, "f")
    press(bob, "p")
    given = [*standing(team, hers), *standing(team, his)]
    assert [(one.reviewer, one.blind) for one in given] == [("ann", False), ("bob", True)]
    for browser, case in ((ann, hers), (bob, his)):
        press(browser, "z")
        assert standing(team, case) == []


def test_reviewers_who_ask_at_the_same_moment_never_get_the_same_case(team):
    def review(get, post, together):
        served = []
        for _ in range(4):
            together()
            served.append(case_id(get("/review").text))
            together()
            post("/review", trace_id=served[-1], overall="pass", back="mine").raise_for_status()
        return served

    served = [one for own in at_once(team, USERS[:4], review) for one in own]
    assert len(set(served)) == 16
    assert [len(standing(team, one)) for one in served] == [1] * 16


def test_of_adjudications_at_the_same_moment_one_stands(team):
    cases = ("t0", "t1", "t2")
    for case in cases:
        give(team, case, first="pass", second="fail")

    def decide(get, post, together):
        codes = []
        for case in cases:
            together()
            form = {"trace_id": case, "score": "overall", "answer": "fail"}
            codes.append(post("/review/disputes", **form).status_code)
        return codes

    for codes in zip(*at_once(team, USERS[:3], decide), strict=True):
        assert sorted(codes) == [200, 409, 409]
    assert {verdict(team, case) for case in cases} == {("adjudicated", "fail")}
    with team.ledger.reading() as db:
        assert sum(one.adjudication for one in labels.every(db)) == len(cases)
