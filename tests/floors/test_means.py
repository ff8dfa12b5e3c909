"""A floor under 1: a page once the rate is clearly below it."""

import random
from datetime import UTC, datetime, timedelta

import pytest

from shadowscore.scorer.evaluator import Scale
from shadowscore.scorer.floors.settings import Floor
from shadowscore.scorer.floors.watch import FloorState, FloorWatch
from shadowscore.scorer.people import Reading
from tests.floors.test_failures import FLOOR, floor_alerts
from tests.rates.support import ON_ALL, ONCE, add_traffic

START = datetime(2026, 3, 2, tzinfo=UTC)
AT_90 = FLOOR.replace("= 1", "= 0.9")


def history(rates, each=50, first_hour=0, **more):
    """One pass rate for each hour."""
    chance = random.Random(7)
    for hour, rate in enumerate(rates, first_hour):
        for number in range(each):
            at = START + timedelta(hours=hour + number / each)
            yield {"timestamp": at, "name": "leaks", "value": int(chance.random() < rate), **more}


def replayed(project, *rows, floor=AT_90):
    project.settings(floor)
    found = project("drift", project.write("scores.jsonl", rows), "--json").rows
    return [one for one in found if one["kind"] == "floor"]


def test_a_steady_rate_under_the_floor_pages_once_without_a_baseline(project):
    (alert,) = replayed(project, *history([0.8] * 48))
    assert (alert["severity"], alert["floor"]) == ("critical", 0.9)
    assert datetime.fromisoformat(alert["raised_at"]) < START + timedelta(hours=12)


@pytest.mark.parametrize("rate", [0.9, 0.93])
def test_a_month_at_or_above_the_floor_is_quiet(project, rate):
    assert replayed(project, *history([rate] * 720, each=20)) == []


def test_a_rate_that_recovers_and_falls_again_is_a_new_incident(project):
    assert len(replayed(project, *history([0.6] * 6 + [1] * 12 + [0.6] * 6))) == 2


@pytest.mark.parametrize(("who", "pages"), [("user_id", 0), ("session_id", 0), ("comment", 1)])
def test_one_persons_bad_hour_is_one_observation(project, who, pages):
    burst = history([0], each=25, first_hour=12, **{who: "u1"})
    assert len(replayed(project, *history([0.95] * 24, each=10), *burst)) == pages


def test_traffic_that_all_bears_one_user_id_still_reaches_its_floor(project):
    (alert,) = replayed(project, *history([0.8] * 48, user_id="app"))
    assert datetime.fromisoformat(alert["raised_at"]) < START + timedelta(hours=18)


def test_steered_failures_count_by_their_chance(project):
    passes = history([1] * 48, each=10, probability=0.05)
    failures = history([0] * 48, each=10, probability=1)
    assert replayed(project, *passes, *failures) == []


def test_a_replay_joins_all_failures_of_a_floor_of_one(project):
    (alert,) = replayed(project, *history([1, 0, 1, 0], each=2), floor=FLOOR)
    assert alert["count"] == 4


@pytest.mark.parametrize(("every", "values"), [(3, [1 / 3]), (20, [])])
def test_results_that_are_only_counted_hold_up_a_floor(
    project, langfuse, ledger_url, every, values
):
    project.env["SHADOWSCORE_DATABASE_URL"] = ledger_url
    project.settings(ON_ALL, AT_90)
    add_traffic(langfuse, 300, every=every, users=300)
    for _ in range(2):
        project(*ONCE)
        found = [1 - one["value"] for one in floor_alerts(project)]
        assert found == pytest.approx(values, abs=0.03)
    project.settings(ON_ALL)
    project(*ONCE)
    assert all(one["resolved_at"] for one in floor_alerts(project))


@pytest.mark.parametrize("value", [0, 1])
def test_many_turns_of_one_person_weigh_as_much_as_one(value):
    def capital(turns):
        watch = FloorWatch(Floor(score="leaks", at_least=0.9), Scale(), 0.1, FloorState())
        watch.see([Reading(START + timedelta(seconds=n), value, person="a") for n in range(turns)])
        return [bet.capital for bet in watch.state.evidence.bets]

    assert capital(25) == pytest.approx(capital(1))
