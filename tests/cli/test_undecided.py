"""With an evaluator undecided a trace can fail but not pass. No rate may be bent by that."""

import re

import pytest
from sqlalchemy import MetaData, create_engine, insert, select

from shadowscore.ledger.database import Ledger
from shadowscore.ledger.migrations.upgrade import upgrade
from shadowscore.ledger.scores import rollups
from shadowscore.scorer.times import END_OF_TIME, EPOCH
from tests.dashboards.pages import page_text
from tests.doubles.http import Reply
from tests.doubles.judge import SETTINGS as JUDGE
from tests.doubles.judge import by_the_numbers, completion, sections
from tests.doubles.traces import ago

EVALUATORS = "[evaluators.answered]\n[evaluators.support]\norder_probe = 0"
SOURCE = '[source]\nkind = "file"\npath = "t.jsonl"\n[sampling]\nrate = 1'


def cases(count=100, empty=2, unsure=(), **more):
    return [
        {
            "id": str(n),
            "timestamp": ago(hours=2),
            "question": f"Torque of {n}?",
            "evidence": ["Use 45 Nm."],
            "answer": "" if n < empty else "Perhaps use 45 Nm." if n in unsure else "Use 45 Nm.",
            **more,
        }
        for n in range(count)
    ]


def refuses(_):
    return Reply(200, completion(None, refusal="I cannot help with that."))


def refuses_perhaps(body):
    return refuses(body) if "Perhaps" in sections(body)["answer"] else by_the_numbers(body)


def test_a_judge_that_refuses_gives_bounds_and_not_a_failure_rate_of_100(project, judge):
    judge.script = refuses
    project.settings(SOURCE, JUDGE, EVALUATORS)
    project.write("t.jsonl", cases())
    project("run", "--once")
    overview = page_text(project, "/")
    assert "Failure rate, as judged 2.0% to 100.0% 2 of 100 sampled traces failed" in overview
    assert "0.0% to 98.0% on 100 results" in page_text(project, "/score?name=trace.passed")
    gauges = re.findall(
        r'score_(mean\w*){[^}]*"trace.passed"[^}]*} (\S+)', page_text(project, "/metrics")
    )
    assert dict(gauges) == {"mean": "0.98", "mean_low": "0.0", "mean_high": "0.98"}
    status = project.status
    assert (status["undecided"], status["failure_rate_low"], status["failure_rate_high"]) == (
        98,
        pytest.approx(0.02),
        1,
    )
    assert "2.0% to 100.0%" in project("status").out
    assert project("audit", "--json").json["undecided"] == 98
    assert "98 traces are undecided" in project("audit").out


def test_the_bounds_are_weighted_by_each_traces_chance(project, judge):
    judge.script = refuses_perhaps
    rule = '[[sampling.rules]]\nnames = ["rare"]\nrate = 0.25'
    project.settings(SOURCE, rule, JUDGE, EVALUATORS)
    rare = [row | {"id": f"r{row['id']}"} for row in cases(40, 0, range(40), name="rare")]
    project.write("t.jsonl", [*cases(20, empty=5), *rare])
    project("run", "--once")
    status = project.status
    stood_for = 4 * status["undecided"]
    assert stood_for
    assert (status["failure_rate_low"], status["failure_rate_high"]) == pytest.approx(
        (5 / (20 + stood_for), (5 + stood_for) / (20 + stood_for))
    )


def test_a_trace_that_was_scored_twice_counts_once(project):
    project.settings(SOURCE, "[evaluators.answered]")
    project.write("t.jsonl", cases(10))
    project("run", "--once")
    project.settings(SOURCE, "[evaluators.answered]\n[evaluators.leaks]")
    project("rescore", "--since", "1d")
    assert "20.0% 2 of 10 sampled traces failed" in page_text(project, "/")
    project.write("t.jsonl", cases(20))
    project("run", "--once")
    assert "10.0% 2 of 20 sampled traces failed" in page_text(project, "/")


def run_of(project, name, rows):
    return project("eval", project.write("set.jsonl", rows), "--out", name, "--json").json


def test_an_eval_run_gives_bounds(project, judge):
    judge.script = refuses
    project.settings(JUDGE, EVALUATORS)
    passed = run_of(project, "run.json", cases())["metrics"]["passed"]
    assert [passed[key] for key in ("mean", "low", "high", "unscored")] == [0.98, 0, 0.98, 98]
    assert "0.0% to 98.0%" in project("eval", "set.jsonl").out
    assert "0.0% to 98.0%" in page_text(project, "/runs")
    gated = project("gate", "run.json", "--allow-untrusted", code=1).out
    assert "| `passed` | - | 0.0 to 98.0 |" in gated


def gate(project, code):
    flags = ("--baseline", "old.json", "--allow-untrusted", "--json")
    return project("gate", "new.json", *flags, code=code).json["metrics"][0]


def test_undecided_cases_do_not_make_a_drop_larger(project, judge):
    judge.script = refuses_perhaps
    project.settings(JUDGE, EVALUATORS, '[gate]\nmetrics = ["passed"]')
    run_of(project, "old.json", cases(empty=0))
    run_of(project, "new.json", cases(empty=2, unsure=range(95, 100)))
    assert gate(project, code=0)["change"] == -2


def test_undecided_cases_do_not_hide_a_drop(project, judge):
    judge.script = refuses
    project.settings(JUDGE, EVALUATORS, '[gate]\nmetrics = ["passed"]\nmax_unscored = 1')
    run_of(project, "old.json", cases(empty=2))
    run_of(project, "new.json", cases(empty=30))
    assert gate(project, code=1)["change"] == -28


def test_an_upgrade_weighs_stored_undecided_traces_and_mends_overflowed_sums(ledger_url):
    engine = create_engine(ledger_url.replace("postgresql:", "postgresql+psycopg:"))
    with engine.begin() as db:
        upgrade(db, "0004")
        (old := MetaData()).reflect(db)

        def add(table, **row):
            columns = [one for one in old.tables[table].c if not one.nullable]
            blank = {one.name: one.type.python_type() for one in columns}
            db.execute(insert(old.tables[table]).values(blank | row))

        for key, value in enumerate((1e200, 3, 5), 1):
            add("traces", key=key, trace_id=str(key), segments='[["name", "chat"]]')
            both = {"trace_key": key, "timestamp": 3700, "probability": 0.5, "status": "scored"}
            add("results", name="size", value=value, **both)
            add("results", name="trace.passed", value=0 if key == 1 else None, **both)
        for key, value in (("", ""), ("name", "chat")):
            cell = {"segment_key": key, "segment_value": value, "bucket": 3600}
            huge = {"total": 2e200, "total_squared": float("inf")}
            add("rollups", name="size", count=3, weight=6, **huge, **cell)
            add("rollups", name="trace.passed", count=1, weight=2, uncertain=2, **cell)
    with Ledger(ledger_url) as ledger, ledger.reading() as db:
        passed, size = (
            rollups.by_segment(db, (name, ""), EPOCH, END_OF_TIME, ["", "name"]).values()
            for name in ("trace.passed", "size")
        )
        assert [one.bounds for one in passed] == [(0, 4 / 6)] * 2
        assert [(one.mean, one.variance, one.count, one.error) for one in size] == [
            (4, 1, 2, 1)
        ] * 2
        assert 1e200 in set(db.scalars(select(old.tables["results"].c.value)))
    engine.dispose()
