"""Whatever a user's evaluator returns, the other results, the pages and the alerts go on."""

import asyncio
from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import delete

from shadowscore.dashboards.charts import Chart
from shadowscore.dashboards.timelines import Timeline
from shadowscore.ledger.schema.pipeline import state
from shadowscore.ledger.scores.instruments import Series
from shadowscore.scorer.drift.replay import ScoreHistory
from shadowscore.scorer.drift.settings import DriftSettings
from shadowscore.scorer.drift.subject import Band, Subject
from shadowscore.scorer.drift.watch import DriftDetector
from shadowscore.scorer.evaluator import UNBOUNDED, Scale
from shadowscore.scorer.tally import Tally
from shadowscore.scorer.times import EPOCH
from shadowscore.workers.monitor.monitor import Monitor
from tests.dashboards.pages import page_text
from tests.doubles.traces import ago

HOUR = timedelta(hours=1)
SETTINGS = """
[source]
kind = "file"
path = "t.jsonl"
[sampling]
rate = 1
[drift]
baseline = "12h"
[evaluators.answered]
[evaluators.a_size]
kind = "python"
use = "own.py:size"
"""
OWN = """
import decimal, hashlib, numpy
from shadowscore.scorer import Result

noise = "".join(hashlib.sha256(bytes([n])).hexdigest() for n in range(200))
loop = []
loop.append(loop)
class Unspeakable:
    def __repr__(self): raise OSError
def raises(): raise ValueError("\\ud800")

def size(case):
    return eval(case.metadata.get("value", "1"))
"""
REFUSED = (
    *("1e200", "-1e200", "10**400", "10**5000", "float('nan')", "decimal.Decimal('1e500')"),
    *("numpy.ones(3)", "None", "Unspeakable()", "raises()", "Result.graded(1e308)"),
    "Result.ok().model_copy(update={'value': float('inf')})",
    "Result.ok().model_copy(update={'value': None})",
    *("Result(status='skipped')", "{noise: 1}", "dict.fromkeys(range(5000), 1)"),
)
KEPT = (
    *("1e100", "-1e100", "5e-324", "-0.0", "Result.failed('\\ud800\\0', x='\\ud800')"),
    *("Result.ok(x=loop, y=10**5000, z=Unspeakable())", "Result.ok(x=b'\\xff', y=float('nan'))"),
    "Result(status='scored', value=1, label='\\ud800\\0')",
)


def history(project, values=(), own=OWN):
    """30 hours of answers, of which the last three are empty."""
    rows = [
        {"id": f"{n}", "timestamp": ago(hours=31) + n * HOUR / 20, "answer": "Yes." * (n < 540)}
        for n in range(600)
    ]
    for n, value in enumerate(values):
        rows[n * 7]["value"] = value
    project.settings(SETTINGS)
    (project.folder / "own.py").write_text(own)
    project.write("t.jsonl", rows)


def dropped(project):
    alerts = project("alerts", "--json").rows
    return {one["name"] for one in alerts if one["kind"] == "score_drop"}


def test_odd_values_reach_every_place_and_break_none(project, ledger_url):
    project.env["SHADOWSCORE_DATABASE_URL"] = ledger_url
    history(project, (*REFUSED, *KEPT, "{'\\ud800\\0': 1}"))
    project("run", "--once")
    assert project.status["scored"] == 600
    assert "answered" in dropped(project)
    rows = [row for row in project("export").rows if row["name"] == "a_size"]
    status = {int(row["trace_id"]): row["status"] for row in rows}
    found = [status[n * 7] for n in range(len(REFUSED + KEPT))]
    assert found == ["error"] * len(REFUSED) + ["scored"] * len(KEPT)
    assert "1e+200, and the limit is ±1e+100" in project("why", "0").out
    project("drift", project.write("scores.jsonl", rows))
    project("export", "--out", "scores.csv")
    for path in ("/", "/score?name=a_size", "/metrics"):
        assert "a_size" in page_text(project, path)
    assert not [one for one in project.status["notes"] if "not watched" in one]


def test_a_run_of_odd_values_can_be_saved_and_gated(project):
    history(project)
    project.write("set.jsonl", [{"answer": "Yes.", "value": one} for one in (*REFUSED, *KEPT)])
    project("eval", "set.jsonl", "--out", "run.json")
    metrics = project("gate", "run.json", "--baseline", "run.json", "--json", code=1).json[
        "metrics"
    ]
    assert {one["name"]: one["unscored"] for one in metrics}["a_size"] == len(REFUSED)


def test_a_number_without_a_pass_mark_fails_the_gate_only_if_it_is_named(project):
    history(project)
    project("eval", project.write("set.jsonl", [{"answer": "Yes.", "value": "7"}]))
    project("gate")
    project.settings(SETTINGS, '[gate]\nmetrics = ["a_size"]')
    assert "give it a `threshold`" in project("gate", code=1).out


@pytest.mark.parametrize("bounds", ["low=1, high=1", "low=-1e308, high=1e308"])
def test_an_odd_scale_is_charted_and_gated(project, bounds):
    own = f"""
from shadowscore.scorer import Check, Result
from shadowscore.scorer.evaluator import Scale
class size(Check):
    def scales(self): return {{"": Scale(kind="numeric", {bounds})}}
    def evaluate(self, case): return Result.graded(1, passed=True)
"""
    history(project, own=own)
    project("run", "--once")
    assert "1.00 on 600 results" in page_text(project, "/score?name=a_size")
    project("eval", project.write("set.jsonl", [{"answer": "Yes."}]))
    assert project("gate", "--json").json["metrics"][-1]["after"] == 100


def test_one_scores_trouble_stops_no_other_alert_and_is_told(project, monkeypatch):
    see = DriftDetector.see

    def fail_for(name):
        def fails(watch, start, **more):
            return 1 / 0 if watch._subject.name == name else see(watch, start, **more)

        monkeypatch.setattr(DriftDetector, "see", fails)

    history(project)
    fail_for("a_size")
    project("run", "--once")
    assert dropped(project) == {"answered"}
    assert "a_size is not watched: ZeroDivisionError" in project("status").out
    assert "a_size is not watched" in project("doctor", code=2).out
    assert "a_size is not watched" in page_text(project, "/")
    fail_for("answered")
    with project.ledger() as ledger:
        with ledger.writing() as db:
            db.execute(delete(state).where(state.c.name.startswith("watch:")))
        asyncio.run(Monitor(ledger, DriftSettings(baseline="12h")).step(ago()))
    alerts = project("alerts", "--json").rows
    still_open = {(one["kind"], one["name"]) for one in alerts if not one["resolved_at"]}
    assert {("score_drop", "answered"), ("silence", "answered")} <= still_open
    assert "a_size is not watched" not in project("status").out


MAGNITUDES = st.sampled_from([0, 1, 1e-320, 1e-160, 1e-100, 1e-17, 1e17, 1e100])
VALUES = st.builds(lambda size, part: size * part, MAGNITUDES, st.sampled_from([-1, 0.5, 1]))


@given(usual=VALUES, odd=st.lists(st.tuples(st.integers(0, 399), VALUES), max_size=5), late=VALUES)
def test_the_detectors_take_any_values_within_the_limit(usual, odd, late):
    scores, subject = ScoreHistory(DriftSettings(baseline="12h")), Subject("score_drop", "s", "")
    for n in range(400):
        value = dict(odd).get(n, usual if n < 300 else late)
        scores.add(subject, EPOCH + n * HOUR / 20, value, [("name", str(n % 2))])
    assert len(scores.replay().bands[subject]) == 20


@given(
    means=st.lists(VALUES, min_size=1, max_size=4),
    scale=st.sampled_from([UNBOUNDED, Scale(kind="numeric", low=0, high=None)]),
)
def test_any_means_are_drawn_within_the_plot(means, scale):
    points = [Band(EPOCH + n * HOUR, EPOCH + (n + 1) * HOUR, 1, v) for n, v in enumerate(means)]
    series = Series("s", "", "check", scale, current=True)
    chart = Chart(Timeline(series, EPOCH, EPOCH + 4 * HOUR, Tally(), points, False, None))
    assert all(0 <= one.y <= 80 for one in chart.columns)
    assert 2 <= len(chart.y_ticks) <= 7
