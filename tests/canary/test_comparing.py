"""What a comparison of two arms concludes, and what must not sway it."""

import math
from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest

from shadowscore.scorer.canary.comparing import ScoreResults, compare, usage_of
from shadowscore.scorer.canary.report import ArmResult, Arms
from shadowscore.scorer.evaluator import Scale

START, MINUTE = datetime(2026, 3, 2, tzinfo=UTC), timedelta(minutes=1)
ARMS = Arms(by="release", old="1", new="2")


def arm(is_new, rate, count, first=0, every=1, turns=1, user=None, **more):
    """Failures are spread evenly over users, each of whom has `turns` alike."""
    for number in range(count):
        own = number // turns
        value = math.floor((own + 1) * rate + 0.5) - math.floor(own * rate + 0.5)
        whose = user(number) if user else f"{is_new} {first} {own}"
        yield ArmResult(
            START + (first + number * every) * MINUTE, is_new, value, user_id=whose, **more
        )


def report(*arms, scores=1, **asked):
    results = [one for some in arms for one in some]
    every = [ScoreResults(str(name), "", Scale(), results) for name in range(scores)]
    return compare(ARMS.model_copy(update=asked), every)


def score(*arms, **more):
    return report(*arms, **more).scores[0]


@pytest.mark.parametrize(
    ("new", "count", "verdict"),
    [
        (0.85, 1000, "worse"),
        (0.95, 1000, "better"),
        (0.9, 3000, "no_worse"),
        (0.9, 1000, "undecided"),
    ],
)
def test_each_verdict(new, count, verdict):
    found = score(arm(False, 0.9, count), arm(True, new, count))
    assert (found.verdict, found.n_old, found.n_new) == (verdict, count, count)
    assert found.difference == pytest.approx(new - 0.9, abs=0.001)
    assert (found.decided_at is None) == (found.more_needed is not None) == (verdict == "undecided")


def test_the_interval_is_the_normal_mixtures():
    found = score(arm(False, 0.9, 2000), arm(True, 0.9, 2000))
    error, information = math.sqrt(2 * 0.09 / 2000), 0.15**2 * 1000
    z = math.sqrt((1 + 1 / information) * math.log((1 + information) / 0.045**2))
    assert (found.low, found.high) == pytest.approx((-z * error, z * error), rel=0.01)


def test_it_was_decided_when_the_results_until_then_first_said_so():
    def until(count):
        return score(arm(False, 0.9, count), arm(True, 0.8, count))

    count = (until(1000).decided_at - START) // MINUTE + 1
    assert [until(count + more).verdict for more in (-10, 0)] == ["undecided", "worse"]


def test_the_traces_that_it_asks_for_decide_it():
    more = score(arm(False, 0.9, 300), arm(True, 0.86, 300)).more_needed
    counts = [300 + int(more * share) for share in (0.8, 1.05)]
    found = [score(arm(False, 0.9, count), arm(True, 0.86, count)).verdict for count in counts]
    assert found == ["undecided", "worse"]


def test_a_broken_version_is_called_within_a_few_dozen_traces():
    found = score(arm(False, 0.9, 100), arm(True, 0.4, 100))
    assert found.decided_at < START + 40 * MINUTE
    assert min(one.low for one in found.looks) == -1


def test_several_scores_share_the_error():
    arms = [list(arm(False, 0.9, 900)), list(arm(True, 0.85, 900))]
    assert [score(*arms, scores=count).verdict for count in (1, 8)] == ["worse", "undecided"]


def test_twenty_turns_of_a_user_tell_as_much_as_one():
    few = score(arm(False, 0.9, 100, every=20), arm(True, 0.8, 100, every=20))
    many = score(arm(False, 0.9, 2000, turns=20), arm(True, 0.8, 2000, turns=20))
    assert (many.verdict, many.users_new, many.n_new) == ("undecided", 100, 2000)
    assert many.high - many.low == pytest.approx(few.high - few.low, rel=0.03)


@pytest.mark.parametrize(("in_both", "verdict"), [(True, "worse"), (False, "undecided")])
def test_an_account_counts_in_full_only_if_it_is_in_both_arms(in_both, verdict):
    old = arm(False, 0.9, 1000, user=lambda n: f"a{n % 3}")
    new = arm(True, 0.7, 1000, user=lambda n: f"{'a' if in_both else 'b'}{n % 3}")
    assert score(old, new).verdict == verdict


def test_a_lucky_small_arm_does_not_win():
    old, new = arm(False, 0.9, 4000), arm(True, 1, 50, every=80)
    assert score(old, new).verdict == "undecided"


def test_steered_failures_count_by_their_chance():
    new = [*arm(True, 1, 900, weight=20), *arm(True, 0, 2000, every=0.45, user=str)]
    assert score(arm(False, 0.9, 900), new).difference == pytest.approx(0, abs=0.002)


def test_a_harder_mix_counts_only_without_its_segment():
    def arms(by):
        for is_new, counts in ((False, (2400, 600)), (True, (600, 2400))):
            for task, rate, count in zip("ab", (0.95, 0.6), counts, strict=True):
                more = {"stratum": by(task), "every": 3000 / count, "user": lambda _: None}
                yield arm(is_new, rate, count, **more)

    assert score(*arms(lambda _: ())).verdict == "worse"
    assert score(*arms(lambda task: (("task", task),))).difference == pytest.approx(0, abs=0.005)


def test_a_bad_day_for_both_is_not_blamed_on_the_arm_that_had_more_of_it():
    before = [arm(False, 0.95, 2700), arm(True, 0.95, 300, every=9)]
    after = [arm(False, 0.7, 300, 2700, every=9), arm(True, 0.7, 2700, 2700)]
    assert score(*before, *after).difference == pytest.approx(0, abs=0.02)


def test_only_the_time_in_which_both_ran_counts():
    found = report(arm(False, 0.5, 2000), arm(False, 0.9, 500, 3000), arm(True, 0.9, 500, 3000))
    (one,) = found.scores
    assert (found.period.is_shared, one.n_old, one.left_out, one.difference) == (True, 500, 2000, 0)


@pytest.mark.parametrize("first", [995, 1000, 5000])
def test_arms_that_hardly_meet_are_before_against_after(first):
    found = report(arm(False, 0.9, 1000), arm(True, 0.8, 1000, first))
    assert (found.period.is_shared, found.scores[0].verdict) == (False, "worse")


def test_scores_that_never_vary_are_no_worse_once_there_are_enough():
    found = Counter(score(arm(False, 1, n), arm(True, 1, n)).verdict for n in (5, 40, 400))
    assert found == {"undecided": 2, "no_worse": 1}


def test_cost_and_latency_are_weighted():
    found = usage_of([(9, 0.01, 1), (1, 0.11, 30), (5, None, None)])
    assert (found.mean_cost_usd, found.n_cost) == (pytest.approx(0.02), 2)
    assert (found.median_latency_s, found.p95_latency_s) == (1, 30)
