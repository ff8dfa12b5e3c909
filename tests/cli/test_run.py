"""The main job, through the `run` command."""

import time
from collections import Counter
from datetime import timedelta

import pytest

from shadowscore.integrations.langfuse.scores import LangfuseScores
from shadowscore.ledger.database import LedgerError
from shadowscore.ledger.queue import budget
from shadowscore.scorer.sampling import Sampling
from tests.doubles.http import Reply
from tests.doubles.judge import SETTINGS as JUDGE
from tests.doubles.judge import refusal, sections
from tests.doubles.traces import ago, rag_trace, row, trace_id, traffic, unforecast_traffic
from tests.servers import exit_code, free_port, wait_until

EVERYTHING = "[sampling]\nrate = 1"
EVALUATORS = "[evaluators.figures]\n[evaluators.support]\norder_probe = 0"
ONCE = ("run", "--once", "--since", "3h", "--json")


def scores_per_trace(langfuse):
    return Counter((one["traceId"], one["name"]) for one in langfuse.scores.stored.values())


def sampled(count):
    return {trace_id(n) for n in range(count) if Sampling().draw(trace_id(n)) < 0.05}


@pytest.fixture
def small(project, langfuse, judge):
    project.settings(EVERYTHING, JUDGE, EVALUATORS)
    langfuse.add(traffic(20, ago(hours=2), ago(hours=1), bad=lambda number: number < 3))


def test_10000_traces_take_40_requests_and_a_second_run_adds_nothing(project, langfuse, judge):
    langfuse.per_minute, langfuse.minute_s = 30, 3
    langfuse.add(traffic(10_000, ago(hours=2), ago(hours=1)))
    project.settings(JUDGE, EVALUATORS)
    finished = project(*ONCE)
    wanted = sampled(10_000)
    assert 450 < len(wanted) < 550
    assert (
        finished.json.items() >= {"seen": 10_000, "scored": len(wanted), "unpublished": 0}.items()
    )
    once_each = {(trace, name): 1 for trace in wanted for name in ("figures", "support")}
    assert scores_per_trace(langfuse) == once_each
    job = [r for r in langfuse.requests if r.path.endswith(("/observations", "/ingestion"))]
    assert len(job) <= 40
    assert "Langfuse requests: list" in finished.err

    items = len(langfuse.items)
    assert project(*ONCE).json == finished.json
    assert scores_per_trace(langfuse) == once_each
    assert (len(judge.answered), len(langfuse.items), len(langfuse.queues)) == (
        len(wanted),
        items,
        1,
    )
    assert max(Counter(config["name"] for config in langfuse.configs).values()) == 1


@pytest.mark.parametrize("profile", ["old", "current", "newer"])
def test_scores_are_typed_and_explained_on_every_server(project, langfuse, small, profile):
    langfuse.profile = profile
    langfuse.add(rag_trace(0, ago(hours=2), bad=True))
    assert project(*ONCE).json.items() >= {"sampled": 20, "scored": 20, "flagged": 3}.items()
    assert set(scores_per_trace(langfuse).values()) == {1}
    bad = {s["name"]: s for s in langfuse.scores.stored.values() if s["traceId"] == trace_id(1)}
    assert (bad["support"]["dataType"], bad["support"]["value"]) == ("CATEGORICAL", "unsupported")
    assert (bad["figures"]["dataType"], bad["figures"]["value"]) == ("BOOLEAN", 0)
    assert "90 Nm" in bad["figures"]["comment"]
    for score in bad.values():
        assert score["environment"] == "production"
        assert score["configId"]
        assert score["metadata"]["instrument"]


def test_with_redis_and_postgresql(project, langfuse, small, redis_server, postgres_server):
    project.env["SHADOWSCORE_REDIS_URL"] = redis_server.url
    project.env["SHADOWSCORE_DATABASE_URL"] = postgres_server.new_database()
    assert project(*ONCE).json.items() >= {"scored": 20, "flagged": 3, "unpublished": 0}.items()
    assert len(scores_per_trace(langfuse)) == 40


def test_a_score_that_vanishes_is_sent_again_and_then_reported(
    project, langfuse, small, monkeypatch
):
    monkeypatch.setattr(LangfuseScores, "resend_after", timedelta())
    first_time = {trace_id(5)}

    def drop(score):
        is_first = score["traceId"] in first_time
        first_time.discard(score["traceId"])
        return is_first or score["traceId"] == trace_id(6)

    langfuse.scores.drop = drop
    assert "refused or dropped" in project(*ONCE, code=3).json["notes"][0]
    assert len(scores_per_trace(langfuse)) == 38
    assert "never" in project("why", trace_id(6)).out
    langfuse.scores.drop = lambda _: False
    project("retry")
    assert project(*ONCE).json["unpublished"] == 0
    assert len(scores_per_trace(langfuse)) == 40


def test_a_kill_buys_no_committed_verdict_again(project, langfuse, judge, small):
    project.settings(EVERYTHING, JUDGE + "concurrency = 2", EVALUATORS)
    judge.latency_s = 0.2
    process = project.start(*ONCE)
    wait_until(lambda: len(judge.answered) >= 8)
    process.kill()
    process.wait()
    committed = {one["trace_id"] for one in project("export").rows if one["name"] == "support"}
    assert 0 < len(committed) < 20
    assert project(*ONCE).json["scored"] == 20
    asked = Counter(sections(body)["question"] for body in judge.answered)
    again = {trace_id(n) for n in range(20) if asked[f"What torque for pump {n}?"] > 1}
    assert not again & committed
    assert len(scores_per_trace(langfuse)) == 40


@pytest.mark.parametrize(
    ("broken", "cause"),
    [
        ({"LANGFUSE_SECRET_KEY": "sk-lf-wrong"}, "LANGFUSE_SECRET_KEY"),
        ({"LANGFUSE_BASE_URL": "dead"}, "127.0.0.1"),
        ({"OPENAI_API_KEY": "sk-wrong-0123456789"}, "OPENAI_API_KEY"),
        ({"SHADOWSCORE_REDIS_URL": "dead"}, "Redis"),
        ({"PHOENIX_COLLECTOR_ENDPOINT": "dead"}, "Phoenix"),
    ],
)
def test_a_wrong_key_or_a_dead_endpoint_is_named_and_loses_nothing(
    project, langfuse, small, broken, cause
):
    scheme = "redis" if "SHADOWSCORE_REDIS_URL" in broken else "http"
    env = {
        k: f"{scheme}://127.0.0.1:{free_port()}" if v == "dead" else v for k, v in broken.items()
    }
    finished = project(*ONCE, code=3, **env)
    assert cause in finished.err.splitlines()[-1]
    assert "wrong-0123" not in finished.out + finished.err
    failed = [one for one in project("doctor", "--json", code=3, **env).rows if not one["ok"]]
    assert [cause in one["detail"] for one in failed] == [True]
    assert project(*ONCE).json.items() >= {"scored": 20, "failed": 0}.items()
    assert len(scores_per_trace(langfuse)) == 40


def test_checks_go_on_and_one_alert_is_raised_while_the_judge_has_no_quota(project, judge, small):
    # The traffic ended an hour ago, which at some minutes of the hour is a silence.
    project.settings(EVERYTHING, JUDGE, EVALUATORS, '[drift]\nsilence = "1d"')
    judge.fault = lambda _: refusal(429, "insufficient_quota", "You exceeded your current quota.")
    project(*ONCE, code=3)
    assert {one["name"] for one in project("export").rows} == {"figures"}
    for _ in range(2):
        project("run", "--once", code=3)
    (alert,) = project("alerts", "--json").rows
    assert (alert["kind"], alert["severity"]) == ("budget", "critical")
    judge.fault = None
    assert project("run", "--once", "--json").json["scored"] == 20
    assert project("alerts", "--json").json["resolved_at"]


def test_passing_faults_lose_no_score(project, langfuse, judge, small):
    judge.fail_next(Reply(503, {}), refusal(429, "rate_limit_exceeded", headers={"retry-after": 1}))
    langfuse.fail_next(Reply(500, {}), Reply(429, {}, {"retry-after": 1}))
    assert project(*ONCE).json["scored"] == 20
    assert {one["status"] for one in project("export").rows} == {"scored"}


def test_the_budget_is_never_exceeded(project, langfuse, judge):
    langfuse.add(unforecast_traffic(20))
    project.settings(EVERYTHING, '[judge]\nmodel = "local"\ndaily_calls = 7', EVALUATORS)
    finished = project("run", "--once", "--since", "2d", "--json")
    assert len(judge.requests) == 7
    assert "13 traces wait for the judge's budget" in finished.err
    assert "budget" in project("why", trace_id(0)).out + project("why", trace_id(19)).out
    assert sum(one["name"] == "figures" for one in project("export").rows) == 20


def test_why_gives_each_fate(project, langfuse, judge):
    project.settings('[sampling]\nrate = 0.5\nenvironments = ["production", "langfuse-*"]')
    kept, left = (
        [n for n in range(40) if (Sampling().draw(trace_id(n)) < 0.5) is side]
        for side in (True, False)
    )
    start = ago(hours=2)
    langfuse.add([*rag_trace(kept[0], start), *rag_trace(left[0], start)])
    langfuse.add(rag_trace(kept[1], start, environment="staging"))
    langfuse.add(rag_trace(kept[2], start, environment="langfuse-llm-as-a-judge"))
    langfuse.add(rag_trace(kept[3], start, traceName="shadowscore.evaluation"))
    langfuse.add(rag_trace(kept[4], start, endTime=None))
    project(*ONCE)
    numbers = (kept[0], left[0], *kept[1:5])
    answers = [project("why", trace_id(n), "--json").json for n in numbers]
    fates = [one["fate"] for one in answers]
    assert fates == ["published", "not_sampled", "filtered", "filtered", "filtered", "incomplete"]
    assert answers[0]["link"].endswith(f"/project/proj-lab/traces/{trace_id(kept[0])}")
    assert "staging" in answers[2]["reason"]
    assert {trace for trace, _ in scores_per_trace(langfuse)} == {trace_id(kept[0])}


def test_live_polling_waits_for_quiet_and_finds_slow_traces(project, langfuse, judge):
    project.settings('[source]\npoll = "1s"\nsettle = "2s"', EVERYTHING, JUDGE, EVALUATORS)
    process = project.start("run", "--port", 0)
    wait_until(lambda: "dashboard is at" in project.log)
    wait_until(lambda: any(r.path.endswith("observations") for r in langfuse.requests))
    root, *children = rag_trace(1, ago(seconds=1))
    langfuse.add([root, row(trace_id(9), "root", ago(days=-1))])
    time.sleep(1)
    langfuse.add(children)
    # It started long before the slices that are still listed, and has only now ended.
    langfuse.add(rag_trace(2, ago(hours=3), seconds=3 * 3600))
    wait_until(lambda: len(scores_per_trace(langfuse)) == 4)
    process.terminate()
    assert exit_code(process, 25) == 0
    assert sorted(sections(body)["question"][-2] for body in judge.answered) == ["1", "2"]


def test_a_file_is_a_source(project):
    rows = [
        {"id": f"t{n}", "answer": "Yes.", "outcome": "answer", "expected": "abstain"}
        for n in range(9)
    ]
    project.settings(
        f'[source]\nkind = "file"\npath = "{project.write("t.jsonl", rows)}"', EVERYTHING
    )
    for _ in range(2):
        found = project("run", "--once", "--json").json
        assert found.items() >= {"seen": 9, "scored": 9, "flagged": 9}.items()


def test_a_dry_run_estimates_the_cost_and_stores_nothing(project, judge, small):
    assert "about 20 calls to gpt-4.1" in project("run", "--dry-run", "--since", "3h").err
    assert (project.status["seen"], judge.requests) == (0, [])


def test_rescoring_gives_a_new_instrument_its_baseline(project, langfuse, judge, small):
    project(*ONCE)
    project.settings(EVERYTHING, JUDGE + "seed = 8", EVALUATORS)
    project("rescore", "--since", "1d")
    series = Counter((one["name"], one["instrument"]) for one in project("export").rows)
    assert sorted(name for name, _ in series) == ["figures", "support", "support"]
    assert set(series.values()) == {20}
    assert project.status.items() >= {"scored": 20, "flagged": 3}.items()
    assert len(scores_per_trace(langfuse)) == 40


def test_a_changed_served_model_is_an_alert(project, langfuse, judge, small):
    project(*ONCE)
    judge.served_model = "gpt-4.1-2026-01-01"
    langfuse.add(rag_trace(99, ago(minutes=30)))
    project(*ONCE)
    project("run", "--once")
    (alert,) = (one for one in project("alerts", "--json").rows if one["kind"] == "judge_drift")
    assert "gpt-4.1-2026-01-01" in alert["summary"]


def test_erasing_a_user_keeps_their_scores(project, langfuse, small):
    langfuse.add(rag_trace(77777, ago(hours=1), userId="u-1"))
    project(*ONCE)
    stored = project.folder / ".shadowscore"
    assert any(b"pump 77777" in file.read_bytes() for file in stored.iterdir())
    assert project("erase", "u-1", "--json").json["traces"] == 1
    assert not any(b"pump 77777" in file.read_bytes() for file in stored.iterdir())
    assert project("why", trace_id(77777), "--json").json["scores"]["support"]["value"] == 1


def test_init_writes_settings_that_doctor_accepts(project, langfuse):
    langfuse.add(traffic(40, ago(hours=2), ago(hours=1)))
    project("init")
    assert "exists" in project("init", code=2).err
    assert "What torque for pump" in project("doctor").out


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[sampling]\nrat = 1", "Did you mean `rate`?"),
        ("[sampling]\nrate = 5", "sampling.rate"),
        ("[sampling", "not valid TOML"),
        ('[judge]\nmodel = "m"', "daily_budget_usd"),
        ('[judge]\nmodel = "no-such-model"\ndaily_budget_usd = 1', "price"),
        ("[evaluators.support]", "[judge]"),
        ("[evaluators.figurs]", "Did you mean `figures`?"),
        ("version = 2", "Upgrade"),
    ],
)
def test_bad_settings_name_their_cause(project, langfuse, judge, text, cause):
    project.settings(text)
    (line,) = project(*ONCE, code=2).err.splitlines()
    assert cause in line


def test_a_later_backfill_of_earlier_days_is_searched_for_drops(project, langfuse):
    project.settings(EVERYTHING, "[evaluators.figures]")
    langfuse.add(traffic(600, ago(hours=30), ago(hours=0), bad=lambda number: 400 <= number < 500))
    project(*ONCE)
    assert project("alerts", "--json").rows == []
    project("run", "--once", "--since", "2d")
    drops = [one for one in project("alerts", "--json").rows if one["kind"] == "score_drop"]
    assert [(one["name"], one["severity"]) for one in drops] == [("figures", "critical")]


def test_a_ledger_outage_while_reserving_a_call_is_no_result(project, small, monkeypatch):
    reserve, outages = budget.reserve, [LedgerError("The server closed the connection.")]

    def fails_once(*arguments):
        if outages:
            raise outages.pop()
        return reserve(*arguments)

    monkeypatch.setattr(budget, "reserve", fails_once)
    assert project(*ONCE).json["scored"] == 20
    assert (outages, {one["status"] for one in project("export").rows}) == ([], {"scored"})
