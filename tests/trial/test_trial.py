"""`trial`, from the candidate's file through to the new judge's first alert."""

import asyncio
import re
from datetime import timedelta

import pytest
from sqlalchemy import update

from shadowscore.ledger.alerts import alerts
from shadowscore.ledger.queue import budget, traces
from shadowscore.ledger.review import labels
from shadowscore.ledger.schema.pipeline import results
from shadowscore.ledger.scores import instruments
from shadowscore.ledger.summary import weekly
from shadowscore.scorer.times import floor_time
from shadowscore.workers import once
from shadowscore.workers.service import prepare
from shadowscore.workers.settings import load_settings
from shadowscore.workers.trial.candidate import candidate_settings
from shadowscore.workers.wiring import Wiring
from tests.dashboards.pages import page_text
from tests.doubles.judge import API_KEY, MODEL, ScriptedJudge, by_the_numbers, passages, support
from tests.doubles.traces import ago, trace_id, traffic
from tests.rates.support import stored

HOUR = timedelta(hours=1)
OLD = f'[judge]\nmodel = "{MODEL}"\ndaily_calls = 1000\n'
NEW = '[judge]\nmodel = "next"\ndaily_calls = 1000\nprices = { input = 1, output = 4 }\n'
REST = """
[evaluators.support]
order_probe = 0
[audit]
daily_size = 0
[calibration]
min_items = 12
min_bad = 3
"""
FILE = '[source]\nkind = "file"\npath = "t.jsonl"\n[sampling]\nrate = 1\n'
TRIAL = ("trial", "new.toml", "--since", "1d", "--json")
LIVE_TABLES = ("alerts", "review_items", "outbox", "events", "cases", "labels", "new_failures")


def lenient_old_judge(body):
    """The old model passes every answer about a pump with an even number."""
    (text,) = (one for one in passages(body).values() if "pump" in one)
    if body["model"] == MODEL and int(re.search(r"\d+", text)[0]) % 2 == 0:
        return support("supported", ("Tighten", min(passages(body)), text, "supported"))
    return by_the_numbers(body)


def label(project, ids, bad):
    with project.ledger() as ledger, ledger.writing() as db:
        for n, one in ids.items():
            answer = {"support": "unsupported" if bad(n) else "supported"}
            labels.add(db, traces.known(db, one).key, "ann", answer, origin="desk", blind=True)


def is_bad(n):
    return n % 3 == 0


@pytest.fixture
def scored(project, judge):
    """36 cases, of which the first 12 are three days old. The first 24 have labels."""
    judge.script = lenient_old_judge
    rows = [
        {
            "id": f"t{n}",
            "timestamp": ago(hours=72 if n < 12 else 2).isoformat(),
            "user_id": f"u{n}",
            "question": "What torque? I am ann@example.com.",
            "answer": f"Tighten pump {n} to {90 if is_bad(n) else 45} Nm.",
            "evidence": [{"id": "a", "text": f"Tighten pump {n} to 45 Nm."}],
        }
        for n in range(36)
    ]
    project.write("t.jsonl", rows)
    project.settings(FILE, OLD, REST, "[redaction]\npersonal_data = true")
    project("run", "--once")
    label(project, {n: f"t{n}" for n in range(24)}, is_bad)
    (project.folder / "new.toml").write_text(NEW)
    judge.answered.clear()


def live_state(project):
    state = stored(project, "SELECT * FROM state WHERE name NOT LIKE '%trial%' ORDER BY name")
    verdicts = stored(project, "SELECT key, state, passed, flags, due_at FROM traces")
    return state, verdicts, [stored(project, f"SELECT * FROM {one}") for one in LIVE_TABLES]


@pytest.mark.usefixtures("scored")
def test_a_trial_compares_both_judges_and_changes_nothing_live(project, judge):
    project("calibrate")
    before, trust = live_state(project), stored(project, "SELECT * FROM calibrations")
    # A whole settings file, which asks for no redaction.
    (project.folder / "new.toml").write_text(FILE + NEW + REST)
    found = project(*TRIAL).json
    assert (found["agreement"]["count"], found["agreement"]["of"]) == (20, 24)
    assert found["pass_rate"]["difference"]["value"] == pytest.approx(-4 / 24)
    misses, false_flags = found["labels"]["misses"], found["labels"]["false_flags"]
    assert [misses[one]["count"] for one in ("current", "candidate")] == [4, 0]
    assert (misses["current"]["of"], misses["finding"]) == (8, "too_few")
    assert (false_flags["candidate"]["count"], false_flags["candidate"]["of"]) == (0, 16)
    assert {one["id"] for one in found["differences"]} == {f"t{n}" for n in range(0, 36, 6)}
    assert found["candidate"]["cost_usd"] == pytest.approx(0.0014)
    assert found["current"]["cost_usd"] == pytest.approx(0.0028)
    assert found["trust"].startswith("trusted: kappa 1.00 on 24")
    assert len(judge.answered) == 36
    assert "ann@example.com" not in str(judge.answered)
    assert live_state(project) == before
    assert trust[0] in stored(project, "SELECT * FROM calibrations")

    said = project(*TRIAL[:-1]).out
    assert len(judge.answered) == 36
    for shown in (said, page_text(project, "/judge/trial")):
        assert "The judges agree on 83.3% (20 of 24)" in shown
        assert "are too few to tell" in shown
        assert "were not drawn at random" in shown

    rows = project("export").rows
    tried = {one["instrument"] for one in rows if one["on_trial"]}
    assert tried == {found["candidate"]["instrument"]}
    replayed = project("drift", project.write("all.jsonl", rows)).err
    assert "36 scores raised" in replayed
    assert "Left out 24 rows" in replayed
    alone = project.write("tried.jsonl", [one for one in rows if one["on_trial"]])
    assert "24 scores raised" in project("drift", alone).err


@pytest.mark.usefixtures("scored")
def test_a_new_score_is_measured_on_overall_labels_and_stays_out_of_the_summary(project):
    with project.ledger() as ledger, ledger.writing() as db:
        # The judge passes it. The other 24 have the overall label that their `support` implies.
        key = traces.known(db, "t25").key
        labels.add(db, key, "bob", {"overall": "fail"}, origin="desk", blind=True)
    backed = '[evaluators.backed]\nkind = "support"\norder_probe = 0'
    (project.folder / "new.toml").write_text(NEW + backed)
    said = project(*TRIAL[:-1]).out
    assert re.search(r"Misses +- +11.1% \(1 of 9\)\s+False flags +- +0.0% \(0 of 16\)", said)
    assert "Nobody has labelled backed itself" in said
    with project.ledger() as ledger, ledger.reading() as db:
        assert {one.name for one in weekly(db, ago(hours=0)).scores} == {"support", "trace.passed"}


@pytest.mark.usefixtures("scored")
def test_older_labelled_cases_stay_out_of_the_baseline_and_are_paid_for_once(project, judge):
    with project.ledger() as ledger, ledger.writing() as db:
        # The judges differ on this case, which now stands for four.
        key = traces.known(db, "t12").key
        db.execute(update(results).filter_by(trace_key=key).values(probability=0.25))
    found = project(*TRIAL).json
    assert found["agreement"]["value"] == pytest.approx(20 / 27)
    instrument = found["candidate"]["instrument"]
    counted = (
        f"SELECT sum(count) FROM rollups WHERE segment_key = '' AND instrument = '{instrument}'"
    )
    assert stored(project, counted) == [(24,)]
    project.settings(FILE, NEW, REST, "[redaction]\npersonal_data = true")
    assert project("calibrate", "--json").json["n"] == 24
    assert project("audit", "--json").json["earlier_instruments"] == []
    project("run", "--once")
    assert (stored(project, counted), len(judge.answered)) == ([(36,)], 36)
    assert not any(one["on_trial"] for one in project("export").rows)
    old = f"support ({MODEL}, instrument {found['current']['instrument']})"
    assert project("audit", "--json").json["earlier_instruments"] == [old]
    project("erase", "u3")
    assert stored(project, "SELECT count(*) FROM trial_verdicts") == [(23,)]


@pytest.mark.usefixtures("scored")
def test_a_trial_leaves_live_traffic_its_budget_and_goes_on_where_it_stopped(
    project, judge, monkeypatch
):
    for module in ("trial.labelled", "scoring.evaluate"):
        monkeypatch.setattr(f"shadowscore.workers.{module}.share_for_live", lambda *_, **__: 0.5)
    redaction = "[redaction]\npersonal_data = true"
    project.settings(FILE, OLD.replace("1000", "100"), REST, redaction)
    first = project(*TRIAL)
    # The live judge has used 36 of the 50 calls that are not kept. Labelled cases come first.
    assert (len(judge.answered), first.json["labels"]["n"]) == (14, 14)
    assert "kept for live traffic" in first.err
    project.settings(FILE, OLD, REST, redaction)
    assert (project(*TRIAL).json["untried"], len(judge.answered)) == (0, 36)


@pytest.mark.usefixtures("scored")
def test_another_provider_gets_its_own_key_and_its_outage_does_not_pause_live_judging(
    project, judge
):
    with ScriptedJudge() as other:
        project.env["NEXT_URL"] = other.env["OPENAI_BASE_URL"]
        (project.folder / "new.toml").write_text(NEW + 'url_env = "NEXT_URL"')
        assert project(*TRIAL, code=3).json["untried"] == 24
        with project.ledger() as ledger, ledger.reading() as db:
            assert budget.pause(db) is None
        (project.folder / "new.toml").write_text(NEW + 'url_env = "NEXT_URL"\nkey_env = "NEXT_KEY"')
        assert project(*TRIAL, NEXT_KEY=API_KEY).json["untried"] == 0
        assert (len(other.answered), len(judge.answered)) == (36, 0)


@pytest.mark.usefixtures("scored")
def test_a_trial_needs_cases_and_a_change_and_runs_only_what_changes(project):
    assert "no stored case" in project("trial", "new.toml", "--since", "1m", code=2).err
    assert "nothing to try" in project("trial", "shadowscore.toml", code=2).err
    project.settings(FILE, NEW, REST)
    assert "24 labelled cases for support, but no verdict" in project("calibrate", code=2).err
    # A check that was added later is watched, and the stored cases lack it.
    project.settings(FILE, OLD, REST, "[evaluators.figures]\n[redaction]\npersonal_data = true")
    with project.ledger() as ledger, ledger.writing() as db:
        instruments.register(db, load_settings(project.folder / "shadowscore.toml").suite())
    assert project(*TRIAL).json["untried"] == 0
    assert stored(project, "SELECT * FROM results WHERE name = 'figures'") == []


def test_a_table_without_a_budget_holds_only_the_keys_that_differ(project):
    project.settings(NEW, "seed = 3", REST, "[evaluators.figures]")
    file = project.folder / "new.toml"
    file.write_text('[judge]\nmodel = "third"\n[evaluators.support]\norder_probe = 1')
    found = candidate_settings(load_settings(project.folder / "shadowscore.toml"), file)
    assert (found.judge.seed, found.judge.daily_calls, found.judge.prices) == (3, 1000, None)
    assert found.evaluators == {"support": {"order_probe": 1}, "figures": {}}


def test_the_new_judge_alerts_in_its_first_live_window(project, langfuse, judge, receiver):
    project.env |= {"HOOK_URL": receiver.url, "HOOK_SECRET": "a-secret-of-the-test"}
    rest = REST + (
        '[sampling]\nrate = 1\n[source]\nsettle = "0s"\nlookback = "10h"\n'
        '[drift]\nbaseline = "12h"\n[review]\ndaily_capacity = 0\n[[alerts.channels]]\n'
        'name = "hook"\nkind = "webhook"\nurl_env = "HOOK_URL"\nsecret_env = "HOOK_SECRET"'
    )
    switch = floor_time(ago(hours=1.1), HOUR)

    async def serve(until):
        with project.ledger() as ledger:
            wiring = Wiring(load_settings(project.folder / "shadowscore.toml"), project.env)
            wiring.ledger = ledger
            async with wiring.running():
                await prepare(wiring)
                await wiring.poller.poll(until)
                await once.evaluate_all(wiring)
                await wiring.monitor.step(until)
                await once.publish_all(wiring)
                return await ledger.read(alerts.listed, kind="score_drop")

    project.settings(OLD, rest)
    langfuse.add(traffic(100, switch - 10 * HOUR, switch))
    assert asyncio.run(serve(switch)) == []
    label(project, {n: trace_id(n) for n in range(5)}, lambda _: False)
    (project.folder / "new.toml").write_text(NEW)
    written, told = dict(langfuse.scores.stored), len(receiver.requests)
    found = project(*TRIAL).json
    assert found["baseline"]
    assert (langfuse.scores.stored, len(receiver.requests)) == (written, told)

    project.settings(NEW, rest)
    langfuse.add(traffic(20, switch, switch + HOUR, bad=lambda _: True, first=1000))
    (alert,) = (one for one in asyncio.run(serve(switch + HOUR)) if one.name == "support")
    assert (alert.instrument, alert.baseline, alert.value) == (
        found["candidate"]["instrument"],
        1,
        0,
    )
    assert alert.id in str([one.json for one in receiver.requests])
    assert sum(one["model"] == "next" for one in judge.answered) == 120
