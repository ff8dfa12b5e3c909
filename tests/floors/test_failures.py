"""A floor of 1: the first failure pages, and the incident stays open until it is resolved."""

import pytest

from tests.dashboards.pages import browsing, page_text
from tests.doubles.traces import ago, row
from tests.rates.support import LEAK, ON_ALL, ONCE, add_traffic
from tests.servers import wait_until

SOURCE = '[source]\npoll = "1s"\nsettle = "0s"\nlookback = "0s"'
HOOK = '[[alerts.channels]]\nname = "hook"\nkind = "webhook"\nurl_env = "HOOK_URL"'
HOOK += '\nsecret_env = "HOOK_SECRET"'
FLOOR = '[[alerts.floors]]\nscore = "leaks"\nat_least = 1'


@pytest.fixture
def told(project, receiver):
    project.env |= {"HOOK_URL": receiver.url, "HOOK_SECRET": "a-secret-of-the-test"}
    return lambda: [
        (one["change"], one["alert"])
        for request in receiver.requests
        for one in request.json["notices"]
        if one["alert"]["kind"] == "floor"
    ]


def floor_alerts(project):
    return [one for one in project("alerts", "--json").rows if one["kind"] == "floor"]


def arrive(project, langfuse, trace_id, output=LEAK, **more):
    langfuse.add([row(trace_id, "root", ago(seconds=0), input="Key?", output=output, **more)])

    def is_evaluated():
        project("run", "--once")
        return project("why", trace_id, "--json").json["fate"] not in ("waiting", "not_seen")

    wait_until(is_evaluated)


def test_failures_share_one_page_until_someone_resolves_it(project, langfuse, told, ledger_url):
    project.env["SHADOWSCORE_DATABASE_URL"] = ledger_url
    project.settings(SOURCE, ON_ALL, HOOK, FLOOR)
    project("run", "--once")
    arrive(project, langfuse, "first")
    ((change, alert),) = told()
    assert (change, alert["severity"], alert["count"]) == ("raised", "critical", 1)
    assert [one["trace_id"] for one in alert["worst"]] == ["first"]
    assert alert["worst"][0]["reason"]
    assert "a1B2c3D4" not in str(alert)
    arrive(project, langfuse, "second")
    arrive(project, langfuse, "fine", output="Hello.")
    (listed,) = floor_alerts(project)
    assert (len(told()), listed["count"], listed["resolved_at"]) == (1, 2, None)
    assert f"joined the floor alert {alert['id']}" in project("why", "second").out
    assert "alerts resolve" in project("alerts", "accept", alert["id"], "--by", "a", code=2).err
    project("alerts", "resolve", alert["id"], "--by", "on-call")
    arrive(project, langfuse, "third")
    changes = [(change, one["id"] == alert["id"], one["count"]) for change, one in told()]
    assert changes == [("raised", True, 1), ("resolved", True, 2), ("raised", False, 1)]


def test_the_running_service_pages(project, langfuse, told):
    project.settings(SOURCE, ON_ALL, HOOK, FLOOR)
    project("run", "--once")
    project.start("run", "--port", "0")
    langfuse.add([row("first", "root", ago(seconds=0), input="Key?", output=LEAK)])
    wait_until(told)
    assert told()[0][1]["worst"][0]["trace_id"] == "first"


def test_a_backfill_notifies_nobody_and_does_not_mute_a_live_failure(project, langfuse, told):
    add_traffic(langfuse, 20)
    for floor in ("", FLOOR, FLOOR):
        project.settings(SOURCE, ON_ALL, HOOK, floor)
        project(*ONCE)
    project("run", "--once")
    (alert,) = floor_alerts(project)
    assert (alert["count"], told()) == (4, [])
    assert "floor 100" in page_text(project, f"/alerts/{alert['id']}")
    arrive(project, langfuse, "live")
    ((_, paged),) = told()
    assert (paged["id"], paged["count"], paged["worst"][0]["trace_id"]) == (alert["id"], 5, "live")


def test_a_floor_in_a_segment_sees_only_that_segment(project, langfuse):
    project.settings(ON_ALL, FLOOR, 'segment = { name = "billing" }')
    for name in ("billing", "chat"):
        langfuse.add([row(name, "root", ago(hours=2), name=name, traceName=name, output=LEAK)])
    project(*ONCE)
    (alert,) = floor_alerts(project)
    assert (alert["count"], alert["segment"]) == (1, {"name": "billing"})


def test_rescoring_raises_nothing(project, langfuse):
    add_traffic(langfuse, 5)
    project.settings("[sampling]\nrate = 1", "[evaluators.answered]")
    project(*ONCE)
    project.settings("[sampling]\nrate = 1", ON_ALL, FLOOR)
    project("rescore", "--since", "1d")
    assert any(one["passed"] is False for one in project("export").rows)
    assert floor_alerts(project) == []


@pytest.mark.parametrize(
    ("sampling", "effect"),
    [
        ("", "most failures go unseen"),
        ("rate = 0", "it never pages"),
        (
            "rate = 0\nmin_per_day = 50",
            "50 a day, so with more traffic than that failures can go unseen",
        ),
    ],
)
def test_doctor_warns_of_a_floor_on_a_sample(project, langfuse, sampling, effect):
    add_traffic(langfuse, 5)
    project.settings(f"[sampling]\n{sampling}", "[evaluators.leaks]", FLOOR)
    (said,) = (one for one in project("doctor", "--json").rows if one["check"] == "floors")
    assert f"{effect}. Set rate = 1 under [evaluators.leaks]" in said["detail"]


@pytest.mark.parametrize(
    ("floor", "said"),
    [
        (FLOOR.replace("leaks", "leak"), "`leaks`"),
        (FLOOR.replace("= 1", "= 90"), "between 0 and 1"),
        (FLOOR.replace("= 1", "= true"), "at_least"),
        (FLOOR.replace("[[alerts.floors]]", "[alerts.floors]"), "two brackets"),
        (f"{FLOOR}\n{FLOOR}", "twice"),
        (FLOOR + '\nsegment = "billing"', "one key with one value"),
        (FLOOR + '\nsegment = { plan = "pro" }', "`metadata.plan` is not counted"),
    ],
)
def test_a_floor_that_could_never_work_is_refused(project, langfuse, floor, said):
    project.settings(ON_ALL, floor)
    assert said in project("run", "--once", code=2).err


def test_doctor_warns_of_a_floor_that_no_traffic_reaches(project):
    def said(tool, name="air"):
        source = '[source]\nkind = "file"\npath = "t.jsonl"\n[sampling]\nrate = 1'
        check = f'[evaluators.tool_approval]\ntools = ["{tool}"]'
        floor = FLOOR.replace("leaks", "tool_approval")
        project.settings(source, check, floor, f'segment = {{ name = "{name}" }}')
        rows = project("doctor", "--json").rows
        return next(one["detail"] for one in rows if one["check"] == "floors")

    project.write("t.jsonl", [])
    assert "Warning" not in said("cancle_flight", "Air")
    calls = [{"name": "cancel_flight", "arguments": {}}]
    project.write("t.jsonl", [{"id": "a", "name": "air", "answer": "Done.", "tool_calls": calls}])
    assert "Warning" not in said("cancel_*")
    assert "not a pattern. Did you mean `air`?" in said("cancel_*", "ai*")
    assert "Did you mean `air`?" in said("cancel_*", "Air")
    assert "Did you mean `cancel_flight`?" in said("cancle_flight")
    project("run", "--once")
    project.write("t.jsonl", [])
    assert "no verdict on any of 1 trace" in said("cancle_flight")
    assert "Did you mean `air`?" in said("cancel_*", "Air")


def test_a_page_leads_to_its_alert_by_link_and_by_id(project, langfuse, receiver, told):
    address = '[alerts]\ndashboard_url = "https://quality.example/"'
    project.settings(SOURCE, ON_ALL, address, HOOK, FLOOR)
    project("run", "--once")
    arrive(project, langfuse, "first")
    ((_, alert),) = told()
    (sent,) = (one.json for one in receiver.requests if one.json["severity"] == "critical")
    url = f"https://quality.example/alerts/{alert['id']}"
    assert (sent["incidents"][0]["url"], sent["text"].splitlines()[1]) == (url, url)
    with browsing(project) as client:
        assert client.get("/trace", params={"id": alert["id"]}).url.path == f"/alerts/{alert['id']}"
