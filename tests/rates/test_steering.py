"""`flagged_rate`: a flag or a dislike raises the other evaluators' chance."""

import pytest

from tests.doubles.decisions import SETTINGS as DECISIONS
from tests.doubles.judge import SETTINGS as JUDGE
from tests.doubles.judge import refusal
from tests.doubles.traces import ago, row
from tests.ledger.recount import assert_rollups_are_a_recount
from tests.rates.support import (
    ON_ALL,
    ONCE,
    add_traffic,
    below,
    chances,
    charted,
    draw,
    with_text,
    written,
)
from tests.servers import wait_until

STEERED = "[sampling]\nrate = 0.1\nflagged_rate = 0.6"
ASKED = '[evaluators.sound]\nkind = "decision"\nstatement = "It is sound."\nrate = 1'
THUMBS = '[feedback]\nscores = ["thumbs"]'


def expected(ids, flagged, high=0.6):
    return dict.fromkeys(below(ids, 0.1), 0.1) | dict.fromkeys(below(flagged, high), high)


def dislike(langfuse, ids):
    for one in ids:
        score = {"id": f"f{one}", "traceId": one, "name": "thumbs", "value": 0}
        at = ago(minutes=30).isoformat()
        langfuse.scores.take(score | {"dataType": "BOOLEAN"}, at, f"f{one}")


@pytest.mark.parametrize(("reach", "high"), [(1, 0.6), (0.4, 0.4)])
def test_a_checks_flag_brings_the_others_up_to_its_own_rate(project, langfuse, judge, reach, high):
    check = f"[evaluators.leaks]\nrate = {reach}"
    project.settings(STEERED, JUDGE, check, "[evaluators.harmful]", "[evaluators.answered]")
    ids, bad = add_traffic(langfuse, 100, every=3)
    project(*ONCE)
    wanted = expected(ids, bad, high)
    assert chances(project, "harmful") == chances(project, "answered") == wanted
    assert written(langfuse, "answered") == set(wanted)
    weight = sum(1 / chance for chance in wanted.values())
    assert charted(project, "trace.passed")[2] == pytest.approx(weight)
    flagged = sum(1 / wanted[one] for one in bad & wanted.keys())
    assert project("audit", "--json").json["flagged_share"] == pytest.approx(flagged / weight)
    assert_rollups_are_a_recount(project)


def test_a_decision_model_on_all_traffic_steers_the_judge(
    project, langfuse, judge, decisions, ledger_url
):
    project.env["SHADOWSCORE_DATABASE_URL"] = ledger_url
    kind = ASKED.replace("sound", "kind")
    project.settings(
        STEERED,
        JUDGE,
        DECISIONS,
        ASKED,
        kind,
        ON_ALL,
        "[evaluators.harmful]",
        "[evaluators.answered]",
    )
    ids, bad = add_traffic(langfuse, 60, bad="WRONG", every=3)
    for _ in range(2):
        project(*ONCE)
        assert len(decisions.answered) == 60
    wanted = expected(ids, bad)
    assert chances(project, "harmful") == chances(project, "answered") == wanted
    assert len(judge.answered) == len(wanted)
    assert charted(project, "sound") == charted(project, "kind") == (60, 20, 60)
    assert charted(project, "leaks") == (60, 0, 60)
    assert with_text(project) == written(langfuse, "sound") == bad | wanted.keys()
    assert written(langfuse, "leaks") == set(wanted)
    assert project("why", min(bad - wanted.keys()), "--json").json["passed"] is not False
    assert_rollups_are_a_recount(project)


def test_a_check_does_not_wait_for_a_decision_model_that_is_out(project, langfuse, decisions):
    project.settings("[sampling]\nrate = 0", DECISIONS, ASKED, ON_ALL)
    _, bad = add_traffic(langfuse, 10)
    decisions.fault = lambda _: refusal(401, "invalid_api_key")
    assert "10 traces wait for the decision model" in project(*ONCE, code=3).err
    assert written(langfuse, "leaks") == bad
    decisions.fault = None
    project("run", "--once")
    assert charted(project, "leaks") == (10, 2, 10)
    assert charted(project, "sound") == (10, 0, 10)
    assert_rollups_are_a_recount(project)


def test_live_traffic_is_skipped_once_the_decision_models_budget_is_spent(
    project, langfuse, decisions
):
    source = '[source]\npoll = "1s"\nsettle = "0s"\nlookback = "0s"\n[sampling]\nrate = 1'
    project.settings(
        source, DECISIONS.replace("daily_budget_usd = 1000", "daily_calls = 3"), ASKED, ON_ALL
    )
    project("run", "--once")
    langfuse.add(
        row(f"t{n}", "root", ago(seconds=0), input=f"{n}?", output="Hi.") for n in range(8)
    )
    wait_until(lambda: project("run", "--once", "--json").json["scored"] == 8)
    statuses = [one["status"] for one in project("export").rows if one["name"] == "sound"]
    assert sorted(statuses) == ["scored"] * 3 + ["skipped"] * 5
    assert charted(project, "trace.passed") == (8, 0, 8)


@pytest.mark.parametrize("wide", ["", ON_ALL])
def test_a_late_dislike_steers_a_trace_whether_it_is_stored_or_not(project, langfuse, judge, wide):
    project.settings(
        STEERED, 'environments = ["production"]', JUDGE, THUMBS, "[evaluators.harmful]", wide
    )
    ids, disliked = add_traffic(langfuse, 90, bad="Hm.", every=2)
    left_out = [f"x{n}" for n in range(99) if 0.1 < draw(f"x{n}") < 0.6][:2]
    langfuse.add([row(left_out[0], "root", ago(hours=2), environment="staging", output="Hi.")])
    langfuse.add([row(left_out[1], "root", ago(days=3), output="Hi.")])
    project(*ONCE)
    times = {one: rows[0]["startTime"][:19] for one, rows in langfuse.by_trace.items()}
    dislike(langfuse, [*disliked, *left_out])
    for _ in range(2):
        project(*ONCE)
        assert chances(project, "harmful") == (wanted := expected(ids, disliked))
    assert len(judge.answered) == len(wanted)
    assert with_text(project) == set(wanted)
    judged = [one for one in project("export").rows if one["name"] == "harmful"]
    assert all(one["timestamp"].startswith(times[one["id"]]) for one in judged)
    assert project("audit", "--json").json["unflagged"]["traces"] == len(wanted)


def test_a_disliked_trace_that_was_only_counted_is_fetched_for_its_reviewer(project, langfuse):
    project.settings("[sampling]\nrate = 0", THUMBS, "review = true", ON_ALL)
    add_traffic(langfuse, 3, bad="Hm.")
    project(*ONCE)
    dislike(langfuse, ["t1"])
    project(*ONCE)
    assert with_text(project) == {one["objectId"] for one in langfuse.items} == {"t1"}
    assert (charted(project, "leaks"), written(langfuse, "leaks")) == ((3, 0, 3), set())


def test_a_backfill_applies_a_new_flagged_rate_to_earlier_flags_and_dislikes(
    project, langfuse, judge
):
    ids, bad = add_traffic(langfuse, 90, every=3)
    disliked = {f"t{number}" for number in range(1, 90, 3)}
    dislike(langfuse, disliked)
    for high in (0.1, 0.3, 0.6):
        sampling = "[sampling]\nrate = 0.1" + f"\nflagged_rate = {high}" * (high > 0.1)
        project.settings(sampling, JUDGE, THUMBS, ON_ALL, "[evaluators.harmful]")
        project(*ONCE)
        assert chances(project, "harmful") == (wanted := expected(ids, bad | disliked, high))
        assert len(judge.answered) == len(wanted)
        assert_rollups_are_a_recount(project)
    assert charted(project, "leaks") == (90, 30, 90)


def test_a_flag_that_comes_while_other_steps_are_committed_reweighs_them_all(
    project, langfuse, judge, decisions
):
    usual = "[sampling]\nrate = 0.5\nflagged_rate = 1"
    others = ("[evaluators.harmful]", "[evaluators.answered]")
    project.settings(usual, JUDGE, DECISIONS, ASKED, *others)
    ids, bad = add_traffic(langfuse, 600, bad="WRONG", every=2)
    project(*ONCE)
    wanted = dict.fromkeys(below(ids, 0.5), 0.5) | dict.fromkeys(bad, 1)
    assert chances(project, "harmful") == chances(project, "answered") == wanted
    assert_rollups_are_a_recount(project)


def test_retry_asks_again_about_a_trace_that_was_only_counted(project, langfuse, decisions):
    project.settings("[sampling]\nrate = 0", DECISIONS, ASKED)
    _, bad = add_traffic(langfuse, 10, bad="WRONG")
    decisions.fault = lambda _: refusal(400, "context_length_exceeded")
    project(*ONCE)
    assert charted(project, "sound")[:2] == (0, 0)
    decisions.fault = None
    project("retry")
    project("run", "--once")
    assert charted(project, "sound") == (10, 2, 10)
    assert written(langfuse, "sound") == bad
    assert_rollups_are_a_recount(project)


@pytest.mark.parametrize("table", ["[evaluators.leaks]", '[evaluators.own]\nkind = "decision"'])
def test_flagged_rate_under_an_evaluator_points_to_sampling(project, langfuse, table):
    project.settings(table, "flagged_rate = 0.5")
    assert "belongs under [sampling]" in project("run", "--once", code=2).err
