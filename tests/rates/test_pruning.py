"""`[retention] results`: old results are cut down to their values."""

from datetime import timedelta

import pytest

from shadowscore.ledger import retention
from tests.dashboards.pages import page_text
from tests.ledger.recount import assert_rollups_are_a_recount
from tests.rates.support import ONCE, add_traffic, below, chances, stored, with_text
from tests.servers import wait_until

LEAKS = "[evaluators.leaks]"
WHOLE = "SELECT DISTINCT trace_id FROM traces JOIN results ON key = trace_key"


def remove(project, how, age):
    with project.ledger() as ledger, ledger.writing() as db:
        while how(db, age):
            pass


def values(project):
    kept = ("id", "name", "status", "value", "passed", "probability")
    return sorted([one[key] for key in kept] for one in project("export").rows)


def test_pruning_keeps_every_value_and_the_labelled_traces(project, langfuse, ledger_url):
    project.env["SHADOWSCORE_DATABASE_URL"] = ledger_url
    project.settings("[sampling]\nrate = 1", LEAKS)
    add_traffic(langfuse, 10)
    project(*ONCE)
    project("review", "label", "t1", "pass", "--by", "reviewer")
    before = values(project), project.status
    remove(project, retention.prune, timedelta(hours=1))
    assert len(stored(project, WHOLE)) == 10
    remove(project, retention.prune, timedelta())
    assert stored(project, WHOLE) == [("t1",)]
    assert (values(project), project.status) == before
    why = project("why", "t0", "--json").json
    assert (why["fate"], why["passed"], list(why["scores"])) == ("published", False, ["leaks"])
    assert "has expired" in page_text(project, "/trace?id=t0")
    assert_rollups_are_a_recount(project)


def test_a_pruned_trace_gets_a_raised_chance_and_is_not_fetched_again(project, langfuse):
    ids, _ = add_traffic(langfuse, 40)
    project.settings("[sampling]\nrate = 0.3", LEAKS, '[retention]\ntext = "1s"\nresults = "1s"')
    project(*ONCE)
    wait_until(lambda: project("run", "--once") and not stored(project, WHOLE))
    project.settings("[sampling]\nrate = 0.6", LEAKS, "[evaluators.answered]\nrate = 0.6")
    project(*ONCE)
    assert chances(project, "leaks") == dict.fromkeys(below(ids, 0.6), 0.6)
    assert with_text(project) == below(ids, 0.6) - below(ids, 0.3)
    assert_rollups_are_a_recount(project)


def test_delivered_writes_go_with_the_text(project, langfuse):
    project.settings("[sampling]\nrate = 1", LEAKS)
    add_traffic(langfuse, 3)
    project(*ONCE)
    assert stored(project, "SELECT DISTINCT state FROM outbox") == [("confirmed",)]
    remove(project, retention.expire, timedelta())
    project(*ONCE)
    assert stored(project, "SELECT * FROM outbox") == []
    assert project("why", "t1", "--json").json["fate"] == "published"


@pytest.mark.parametrize("text", ["30d", "forever"])
def test_results_cannot_go_before_their_text(project, text):
    project.settings(f'[retention]\ntext = "{text}"\nresults = "7d"')
    assert "at least as long as `text`" in project("run", "--once", code=2).err


def test_why_keeps_its_order_and_review_counts_what_expired(project, langfuse):
    project.settings("[sampling]\nrate = 1", LEAKS, "[evaluators.answered]")
    add_traffic(langfuse, 6)
    project(*ONCE)
    project("review", "label", "t5", "fail", "--by", "reviewer", "--comment", "It leaks.")
    waiting, order = len(project("review", "--json").rows), ["answered", "leaks"]
    assert "Expired" not in project("review").err
    assert list(project("why", "t0", "--json").json["scores"]) == order
    assert "weighted by sampling chance" in project("status").out
    assert "weighted by sampling chance" in project("audit").out
    remove(project, retention.expire, timedelta())
    remove(project, retention.prune, timedelta())
    assert f"Expired unreviewed: {waiting}." in project("review").err
    assert list(project("why", "t0", "--json").json["scores"]) == order
    assert stored(project, "SELECT comment FROM labels") == [("It leaks.",)]
    project("erase", "u5")
    assert stored(project, "SELECT comment FROM labels") == [(None,)]


def test_a_session_is_never_pruned(project):
    source = '[source]\nkind = "file"\npath = "t.jsonl"\n[sampling]\nrate = 1'
    project.settings(source, "[evaluators.answered]", LEAKS, 'on = "session"')
    turn = {"id": "t", "session_id": "s", "answer": "Yes.", "timestamp": "2025-01-01T00:00:00Z"}
    project.write("t.jsonl", [turn])
    project("run", "--once")
    remove(project, retention.prune, timedelta())
    assert stored(project, WHOLE.replace("trace_id", "unit")) == [("session",)]
