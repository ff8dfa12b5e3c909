"""The audit takes a steady share of the traffic, and leaves no trace without a chance."""

from datetime import UTC, datetime, timedelta

import pytest

from shadowscore.scorer.review.allocation import Volume, chance, rates

DAY, HOUR = timedelta(days=1), timedelta(hours=1)
TODAY = datetime(2026, 1, 12, tzinfo=UTC)
LATE = TODAY + DAY - timedelta(seconds=1)


def week(today, flagged=0.1):
    """Seven days of 2,400 traces and then today's, of which a tenth are sampled."""
    return {
        (TODAY - back * DAY + hour * HOUR, part): Volume(0.1, 1) * (count / 24 * share)
        for back, count in enumerate([today] + [2400] * 7)
        for hour in range(24)
        for part, share in ((True, flagged), (False, 1 - flagged))
    }


def expected_draws(today, flagged=0.1):
    found = rates(20, week(today, flagged), TODAY, LATE)
    return found[True] * today * flagged, found[False] * today * (1 - flagged)


@pytest.mark.parametrize(("today", "drawn"), [(600, 5), (2400, 20), (7200, 60), (240_000, 80)])
def test_the_draw_follows_the_days_traffic_up_to_four_average_days(today, drawn):
    assert sum(expected_draws(today)) == pytest.approx(drawn, rel=0.001)


@pytest.mark.parametrize(("flagged", "drawn"), [(0.02, 4), (0.25, 20 / 3), (0.9, 12)])
def test_flagged_traces_get_more_than_their_share_within_limits(flagged, drawn):
    assert expected_draws(2400, flagged) == pytest.approx((drawn, 20 - drawn))


def test_a_trace_that_was_less_likely_to_be_sampled_is_likelier_to_be_drawn():
    assert [chance(0.01, weight) for weight in (1, 20, 500)] == pytest.approx([0.01, 0.2, 1])


def test_traces_without_a_verdict_count_as_flagged_as_often_as_the_others():
    decided = week(2400, flagged=0.25)
    waiting = {(hour, None): Volume(10, 100) for hour, _ in decided}
    doubled = {key: one * 2 for key, one in decided.items()}
    assert rates(20, decided | waiting, TODAY) == pytest.approx(rates(20, doubled, TODAY))
