"""The summary's comparisons claim what the data shows, and no more."""

from datetime import UTC, datetime, timedelta

import pytest

from shadowscore.scorer.alerts import Alert
from shadowscore.scorer.evaluator import Scale
from shadowscore.scorer.summary import wording
from shadowscore.scorer.summary.comparing import Measured, incidents, score_change, worst_segments
from shadowscore.scorer.summary.samples import Observation, Week

RATE = Scale()


def week(*users):
    found = Week()
    for own in users:
        found.add_user(own)
    return found


def users(passes, of, turns=1, plan=None):
    segments = (("metadata.plan", plan),) if plan else ()
    return [[Observation(int(n < passes), segments=segments)] * turns for n in range(of)]


def compared(new, old, scale=RATE):
    return score_change(Measured("s", "i", scale, week(*new), week(*old)))


def test_the_interval_of_two_rates_is_newcombes():
    # The method's usual worked example.
    found = compared(users(56, 70), users(48, 80))
    assert (found.low, found.difference, found.high) == pytest.approx(
        (0.0524, 0.2, 0.3339), abs=0.0001
    )
    assert found.verdict == "better"


def test_repeating_each_users_turn_does_not_narrow_the_interval():
    once, often = (compared(users(32, 40, turns), users(36, 40, turns)) for turns in (1, 25))
    assert (often.low, often.high) == pytest.approx((once.low, once.high))
    assert (often.verdict, often.this_week.count) == ("no_clear_change", 1000)


def test_one_heavy_user_does_not_make_a_week_worse():
    for turns in (25, 900):
        new = [*users(100, 100), *users(0, 1, turns)]
        assert compared(new, users(100, 100)).verdict == "no_clear_change"


def test_too_few_users_get_no_interval():
    found = compared(users(0, 9, turns=50), users(100, 100))
    assert (found.verdict, found.low, found.this_week.mean) == ("too_few", None, 0)


def test_a_rise_is_worse_where_lower_is_better():
    new, old = ([[Observation(-(low + n % 2))] for n in range(20)] for low in (4, 2))
    found = compared(new, old, Scale(kind="numeric", low=None, high=None, negated=True))
    assert (found.verdict, wording.change(found)) == ("worse", "+2 (+1.66 to +2.34)")
    assert wording.level(found.this_week, found.scale) == "4.50 on 20 results from 20 users"


def test_the_worst_segment_is_the_one_surely_behind_and_not_the_smallest():
    traffic = week(
        *users(5, 11, plan="tiny"), *users(600, 1000, plan="big"), *users(475, 500, plan="good")
    )
    (found,), count = worst_segments([Measured("s", "i", RATE, traffic, Week())])
    assert (found.segment[1], found.others.users, count) == ("big", 511, 3)
    assert found.difference == pytest.approx(0.6 - 480 / 511)


def test_a_segment_that_is_behind_by_chance_among_many_is_not_named():
    usual = [one for plan in range(30) for one in users(45, 50, plan=str(plan))]
    traffic = week(*usual, *users(40, 50, plan="unlucky"))
    assert worst_segments([Measured("s", "i", RATE, traffic, Week())]) == ([], 31)


def test_an_incident_is_shown_as_it_stood_at_the_weeks_end():
    end, day = datetime(2026, 1, 5, tzinfo=UTC), timedelta(days=1)
    times = {"raised_at": end - day, "since": end - day, "resolved_at": end + day}
    one = Alert(id="a", kind="score_drop", severity="critical", summary="It fell.", **times)
    later = one.model_copy(update={"id": "b", "escalated_at": end + day})
    found = [(own.id, own.severity, own.resolved_at) for own in incidents([later, one], end)]
    assert found == [("a", "critical", None), ("b", "warning", None)]


def test_alerts_that_share_a_page_are_one_incident_until_the_last_ends():
    end, day = datetime(2026, 1, 5, tzinfo=UTC), timedelta(days=1)
    shared = {"kind": "score_drop", "raised_at": end - 2 * day, "since": end, "incident": "b"}
    ended = Alert(id="a", severity="warning", summary="A.", resolved_at=end - day, **shared)
    (found,) = incidents([ended, Alert(id="b", severity="critical", summary="B.", **shared)], end)
    assert (found.alerts, found.summary, found.resolved_at) == (("a", "b"), "B.", None)


def test_a_few_heavy_users_who_did_well_do_not_make_a_week_better():
    new = [*users(5, 5, turns=200), *users(18, 20)]
    assert compared(new, users(900, 1000)).verdict == "no_clear_change"
