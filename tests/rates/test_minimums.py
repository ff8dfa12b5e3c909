"""`min_per_day`, what `doctor` says a volume can show, and the wait for a baseline."""

from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import select

from shadowscore.ledger.schema.pipeline import traces
from shadowscore.scorer.drift.sensitivity import Sensitivity
from shadowscore.scorer.drift.settings import DriftSettings
from shadowscore.scorer.errors import InputError
from shadowscore.scorer.learning import time_left
from shadowscore.scorer.sampling import Policy
from shadowscore.scorer.times import floor_time
from shadowscore.workers.settings import parse_settings
from shadowscore.workers.wiring import Wiring
from tests.dashboards.pages import page_text
from tests.doubles.traces import ago, rag_trace, trace_id

MINUTE, HOUR, DAY = timedelta(minutes=1), timedelta(hours=1), timedelta(days=1)
START = datetime(2026, 3, 2, tzinfo=UTC)
FILE = '[source]\nkind = "file"\npath = "t.jsonl"\n[evaluators.answered]'
RULE = '[[sampling.rules]]\nnames = ["refund"]\nmin_per_day = {}'
draw = Policy().draw


def rows(name, count, start=START, over=DAY, prefix=""):
    return [
        {"id": f"{prefix}{name}{n}", "name": name, "answer": "Yes."}
        | {"timestamp": start + over * n / count}
        for n in range(count)
    ]


def chances(ledger):
    with ledger.reading() as db:
        return dict(db.execute(select(traces.c.trace_id, traces.c.probability)).all())


def drawn(some, rate):
    return {one["id"]: rate for one in some if draw(one["id"]) < rate}


def test_a_file_is_sampled_at_each_days_rate_and_late_rows_keep_it(project):
    small, large = rows("refund", 40), rows("chat", 200)
    next_day = rows("refund", 80, START + DAY, prefix="next")
    project.write("t.jsonl", small + large + next_day)
    project.settings(FILE, RULE.format(20))
    expected = drawn(small, 0.5) | drawn(large, 0.05) | drawn(next_day, 0.25)
    assert f"; {len(expected)} sampled" in project("run", "--dry-run").err
    examined = project("doctor").out
    assert "320 traces, 50 of them sampled" in examined
    assert "rate = 1 under [sampling] would give about 121 a day" in examined
    assert project("run", "--once", "--json").json["scored"] == len(expected)
    assert "from 0.05 to 0.25: of about 80 traces a day, 20 are" in project.status["notes"][0]
    missed = next(one["id"] for one in small if one["id"] not in expected)
    assert "below 0.5 are kept" in project("why", missed).out

    late = rows("refund", 40, prefix="late")
    project.write("t.jsonl", small + large + next_day + late)
    project("run", "--once")
    with project.ledger() as ledger:
        assert chances(ledger) == expected | drawn(late, 0.5)


def test_a_lower_minimum_leaves_each_trace_the_chance_that_it_had(project):
    small = rows("refund", 40)
    project.write("t.jsonl", small)
    project.settings(FILE, RULE.format(20))
    project("run", "--once")
    project.settings(FILE, "[sampling]\nsalt = 'other'\nrate = 0.2")
    project("run", "--once")
    with project.ledger() as ledger:
        assert {round(one, 6) for one in chances(ledger).values()} == {1 - 0.5 * 0.8}


async def test_live_traffic_goes_by_the_last_day_and_a_restart_keeps_the_rate(langfuse, ledger_url):
    env = langfuse.env | {"SHADOWSCORE_DATABASE_URL": ledger_url}
    settings = parse_settings('[sampling]\nmin_per_day = 20\n[source]\nsettle = "0s"')
    hour = floor_time(ago(days=2), DAY) + 5 * HOUR

    async def poll(numbers, at, now):
        for number in numbers:
            langfuse.add(rag_trace(number, at))
        async with Wiring(settings, env).running() as wiring:
            await wiring.poller.poll(now)
            return chances(wiring.ledger)

    for number in range(100, 130):
        langfuse.add(rag_trace(number, hour - (20 if number < 120 else 30) * HOUR))
    await poll(range(20), hour + MINUTE, hour + 2 * MINUTE)
    await poll(range(20, 60), hour + 3 * MINUTE, hour + 4 * MINUTE)
    found = await poll(range(60, 80), hour + HOUR, hour + HOUR + MINUTE)
    ids = [{"id": trace_id(number)} for number in range(80)]
    assert found == drawn(ids[:60], 20 / 40) | drawn(ids[60:], 20 / 100)


def test_a_policy_without_a_minimum_keeps_its_id():
    policy = Policy.model_validate({"rules": [{"names": "a", "rate": 0.5}]})
    assert policy.id == "d924d8c62ced"
    assert "min_per_day" not in policy.model_dump_json()


def test_a_minimum_never_lowers_a_rate_or_raises_it_past_one():
    policy = Policy(rate=0.1, min_per_day=50)
    assert [policy.at((n,)).rate for n in (0, 10, 100, 5000)] == [1, 1, 0.5, 0.1]
    with pytest.raises(InputError, match="min_per_day"):
        parse_settings("[sampling]\nmin_per_day = 0")


def test_more_results_or_more_time_show_a_smaller_drop():
    found = Sensitivity(DriftSettings(), subjects=1)
    assert [found.smallest_drop(1200, within) for within in (DAY, 7 * DAY)] == [5, 3]
    assert found.smallest_drop(15, 7 * DAY) == 15
    assert found.smallest_drop(1, DAY) is None
    needed = found.results_needed(10, DAY)
    assert found.smallest_drop(needed, DAY) <= 10 < found.smallest_drop(needed * 0.7, DAY)


@pytest.mark.parametrize(
    ("hours", "each", "left"), [(range(3), 50, 9), (range(0, 20, 2), 1, 32), (range(12), 5, 0)]
)
def test_the_wait_for_a_baseline_follows_the_pace_so_far(hours, each, left):
    counts = {START + hour * HOUR: each for hour in hours}
    assert time_left(counts, DriftSettings()) == left * HOUR


def test_a_learning_score_and_a_starved_application_are_told_of(project):
    young = rows("chat", 1500, over=3 * HOUR) + rows("refund", 300, over=3 * HOUR)
    project.write("t.jsonl", young)
    project.settings(FILE)
    wait = "answered (about 9 hours more). Until then a drop cannot alert"
    for command in (("run", "--once"), ("status",), ("alerts",), ("doctor",)):
        finished = project(*command)
        said = " ".join((finished.out + finished.err).split())
        assert wait in said
        assert "--since 7d` ends the wait" in said
    assert wait in page_text(project, "/")
    assert "from its 100% of" in said
    assert "rate = 0.22 under [sampling] would give about 400 a day" in said
    assert "refund: 15 sampled of 300 a day" in said
    assert 'in a rule with names = ["refund"], a drop of' in said

    project.write("t.jsonl", rows("chat", 1000, START - DAY, prefix="old") + young)
    assert "learning" not in project("run", "--once").err


def test_a_short_history_says_how_much_more_it_needs(project):
    scores = [{"name": "ok", "value": 1, "timestamp": START + n * 6 * MINUTE} for n in range(40)]
    assert "ok (about 8 hours more)" in project("drift", project.write("s.jsonl", scores)).err
