"""The detectors on traffic with weekends, heavy users, improvements and gaps."""

from collections import Counter
from datetime import UTC, datetime, timedelta
from random import Random

import pytest

from shadowscore.scorer.drift.discounting import Part, discount_all
from shadowscore.scorer.drift.replay import ScoreHistory
from shadowscore.scorer.drift.settings import DriftSettings
from shadowscore.scorer.drift.subject import Subject
from shadowscore.scorer.people import Regulars
from shadowscore.scorer.tally import ALL_TRAFFIC, Tally

MONDAY, HOUR = datetime(2026, 1, 5, tzinfo=UTC), timedelta(hours=1)
DAY, WEEK = 24, 168
SUPPORT, UNFLAGGED = Subject.of_score("support", "i"), Subject.of_score("trace.unflagged", "")


class Traffic:
    """Failures are spread evenly, so that nothing is by chance."""

    def __init__(self, **settings):
        self.history = ScoreHistory(DriftSettings(false_alarms_per_month=1 / 8, **settings))
        self._owed = Counter()

    def add(self, hours, rate, each=50, segments=(), user=None, subject=SUPPORT, session=None):
        for hour in hours:
            for number in range(each):
                key = (subject, tuple(segments))
                self._owed[key] += 1 - (rate(hour) if callable(rate) else rate)
                failed = self._owed[key] > 0.999
                self._owed[key] -= failed
                whose = [one and one(hour, number) for one in (user, session)]
                self.history.add(subject, MONDAY + hour * HOUR, 1 - failed, segments, 1, *whose)
        return self

    def news(self, *changes, after=0):
        found = self.history.replay().notices
        wanted = [one.alert for one in found if one.change in (changes or ("raised", "escalated"))]
        return [alert for alert in wanted if hour_of(alert) > after]

    def pages(self, after=0):
        return [alert for alert in self.news(after=after) if alert.severity == "critical"]


def hour_of(alert):
    return ((alert.resolved_at or alert.until) - MONDAY) // HOUR


def weekends(first=120, lower=0.08):
    return lambda hour: 0.9 - lower * ((hour - first) % WEEK < 48)


@pytest.mark.parametrize("first", [120, 93])
def test_weekends_page_only_until_they_are_learnt_and_a_drop_in_one_is_seen(first):
    begins, usual = 3 * WEEK + first + 20, weekends(first)
    traffic = Traffic().add(range(begins), usual).add(range(begins, begins + 12), 0.7)
    *learning, drop = traffic.pages()
    assert [hour_of(one) // WEEK for one in learning] == [0, 1]
    assert begins < hour_of(drop) <= begins + 8
    assert (drop.baseline, drop.value) == pytest.approx((0.82, 0.7), abs=0.01)


def test_one_bad_weekend_does_not_excuse_the_next():
    def rate(hour):
        return 0.9 if hour // WEEK in (0, 2) else weekends(lower=0.1)(hour)

    assert [hour_of(one) // WEEK for one in Traffic().add(range(4 * WEEK), rate).pages()] == [1, 3]


@pytest.mark.parametrize(("low", "ends_in_the_weekend"), [(0.75, False), (0.3, True)])
def test_a_usual_weekend_is_no_recovery_from_a_drop_to_its_level(low, ends_in_the_weekend):
    usual, drop = weekends(lower=0.15), range(2 * WEEK + 3 * DAY, 2 * WEEK + 5 * DAY)
    traffic = Traffic().add(range(3 * WEEK + DAY), lambda h: low if h in drop else usual(h))
    (end,) = traffic.news("resolved", after=drop.start)
    assert (hour_of(end) <= 3 * WEEK) == ends_in_the_weekend


@pytest.mark.parametrize(("others", "named"), [(0.95, True), (0.6, False)])
def test_several_segments_that_fall_while_the_rest_does_not_are_named(others, named):
    traffic = Traffic()
    for name, low in {"billing": 0.4, "search": 0.5, "faq": others, "help": others}.items():
        traffic.add(range(DAY), 0.95, 40, [("name", name)]).add([DAY], low, 40, [("name", name)])
    (alert,) = traffic.pages()
    places = (
        'It lies in name "billing" (40.0% on 40 traces) and name "search" (50.0% on 40 traces).'
    )
    assert (alert.segment, alert.summary.endswith(places)) == (ALL_TRAFFIC, named)


def test_a_weekend_that_fails_more_often_has_a_wider_band():
    bands = Traffic().add(range(3 * WEEK), weekends(lower=0.4)).history.replay().bands[SUPPORT]
    friday, saturday = (bands[2 * WEEK + hour] for hour in (110, 130))
    assert (friday.baseline, saturday.baseline) == pytest.approx((0.9, 0.5))
    expected = ((0.9 * 0.1 / 50) ** 0.5, (0.5 * 0.5 / 50) ** 0.5)
    assert (friday.sigma, saturday.sigma) == pytest.approx(expected, rel=0.02)


def test_a_segments_own_weekend_is_learnt_for_it_alone():
    traffic = Traffic().add(range(3 * WEEK), weekends(lower=0.3), 10, [("name", "billing")])
    traffic.add(range(2 * WEEK + 130), 0.9, 40, [("name", "search")])
    traffic.add(range(2 * WEEK + 130, 3 * WEEK), 0.8, 40, [("name", "search")])
    (alert,) = traffic.pages(after=2 * WEEK + DAY)
    assert 2 * WEEK + 130 < hour_of(alert) <= 2 * WEEK + 142


@pytest.mark.parametrize(("who", "hours"), [("user", 1), ("user", 6), ("session", 1)])
def test_one_users_failures_are_a_warning_that_gives_their_share(who, hours):
    traffic = Traffic().add(range(WEEK + DAY), 0.9, user=lambda hour, n: f"{hour} {n}")
    traffic.add(range(WEEK, WEEK + hours), 0, 25, **{who: lambda *_: "heavy"})
    (alert,) = traffic.news()
    assert (alert.severity, hour_of(alert)) == ("warning", WEEK + 1)
    assert alert.summary.endswith(
        f"One {who} had 25 of these traces (33%) and 83% of the failures; "
        "everyone else is at 90.0%."
    )


def test_one_user_does_not_page_where_there_is_little_else():
    traffic = Traffic().add(range(0, 2 * WEEK, 2), 0.9, 1)
    traffic.add(range(2 * WEEK, 2 * WEEK + 8), 0, 5, user=lambda *_: "heavy")
    assert [one.severity for one in traffic.news()] == ["warning"]


def test_a_heavy_user_does_not_hide_a_drop_for_everyone():
    traffic = Traffic().add(range(WEEK), 0.9).add(range(WEEK, WEEK + 8), 0.78)
    traffic.add(range(WEEK, WEEK + 8), 0, 25, user=lambda *_: "heavy")
    assert len(traffic.pages()) == 1


@pytest.mark.parametrize("ids", [1, 5])
def test_ids_that_are_always_busy_count_in_full(ids):
    def paged_at(user):
        traffic = Traffic().add(range(WEEK + 12), lambda h: 0.9 if h < WEEK else 0.8, user=user)
        return [hour_of(one) for one in traffic.pages()]

    assert paged_at(lambda _, n: str(n % ids)) == paged_at(None) != []


def test_a_conversation_counts_once_within_a_shared_account():
    account = {"user": lambda *_: "app"}
    traffic = Traffic().add(range(WEEK + 6), 0.9, session=lambda h, n: f"{h} {n}", **account)
    traffic.add([WEEK], 0, 25, session=lambda *_: "long", **account)
    assert [one.severity for one in traffic.news()] == ["warning"]


def test_a_person_becomes_one_observation_of_their_mean():
    own, everyone = Tally(), Tally()
    for value in (0, 0, 0, 1):
        own.observe(value, 20)
    everyone.add(own)
    everyone.observe(1, 20)
    parts = [(MONDAY, [Part("user a", None, (), own)])]
    windows = {MONDAY: {ALL_TRAFFIC: everyone}}
    ((_, found),) = discount_all(windows, parts, Regulars(), DriftSettings())
    sums = found.window[ALL_TRAFFIC]
    assert (sums.effective_count, sums.mean) == pytest.approx((2, 0.625))
    assert sums.variance == pytest.approx(0.375**2)


@pytest.mark.parametrize("segment", [ALL_TRAFFIC, ("name", "billing")])
def test_an_improvement_that_has_held_is_the_baseline(segment):
    def rate(hour):
        return 0.7 if hour < WEEK else 0.95 if hour < WEEK + 5 * DAY else 0.75

    hours, traffic = range(WEEK + 6 * DAY), Traffic()
    traffic.add(hours, rate, segments=[("name", "billing")])
    if segment != ALL_TRAFFIC:
        traffic.add(hours, 0.9, 200, [("name", "search")])
    (alert,) = traffic.pages()
    assert (alert.segment, alert.baseline) == (segment, pytest.approx(0.95, abs=0.001))
    assert hour_of(alert) <= WEEK + 5 * DAY + 3


@pytest.mark.parametrize(("then", "pages"), [(0.7, []), (0, [WEEK + 2 * DAY + 1])])
def test_two_good_days_are_neither_a_baseline_nor_noise_that_hides_an_outage(then, pages):
    traffic = Traffic().add(range(WEEK), 0.7).add(range(WEEK, WEEK + 2 * DAY), 0.95)
    traffic.add(range(WEEK + 2 * DAY, 2 * WEEK + 3 * DAY), then)
    assert [hour_of(one) for one in traffic.pages()] == pages


def test_a_slow_decline_pages_once_and_a_sudden_drop_beside_it_pages_too():
    traffic = Traffic().add(range(WEEK), 0.9)
    traffic.add(range(WEEK, 5 * WEEK), lambda hour: 0.9 - 0.1 * (hour - WEEK) / (4 * WEEK))
    slow, sudden = traffic.add(range(5 * WEEK, 5 * WEEK + 6), 0.4).pages()
    assert slow.summary.startswith("support is in a slow decline: it fell from 90.0%, which it")
    assert (slow.gradual, hour_of(slow) // WEEK) == (True, 3)
    assert (sudden.gradual, hour_of(sudden)) == (False, 5 * WEEK + 1)


def test_a_small_drop_that_takes_days_to_show_is_a_slow_decline():
    (alert,) = Traffic().add(range(2 * WEEK), lambda hour: 0.9 if hour < WEEK else 0.86).pages()
    assert (alert.gradual, hour_of(alert) < WEEK + 4 * DAY) == (True, True)


def test_a_busy_bad_hour_shows_against_a_thin_baseline():
    traffic, chance = Traffic(), Random(4)
    for hour in sorted([*range(3 * DAY)] * 2):
        traffic.history.add(SUPPORT, MONDAY + hour * HOUR, int(chance.random() < 0.72))
    (alert,) = traffic.add([3 * DAY], 0.075, 40).news(after=3 * DAY)
    assert alert.value < 0.2


def test_fifteen_results_a_day_show_a_large_drop_within_days():
    hours = [hour for hour in range(3 * WEEK) if hour % DAY < 15]
    (alert,) = Traffic().add(hours, lambda hour: 0.9 if hour < 2 * WEEK else 0.7, 1).pages()
    assert 2 * WEEK < hour_of(alert) < 2 * WEEK + 5 * DAY


@pytest.mark.parametrize("each", [1, 50])
@pytest.mark.parametrize(("failures", "severity"), [(2, "warning"), (12, "critical")])
def test_a_perfect_score_pages_only_for_more_than_a_few_failures(each, failures, severity):
    traffic = Traffic().add(range(WEEK + 12), 1, each).add([WEEK], 0, failures)
    assert traffic.news()[-1].severity == severity


@pytest.mark.parametrize(
    ("old", "new", "named"), [(0.63, 0.96, False), (0.63, 0.63, False), (0.9, 0.5, True)]
)
def test_a_newcomer_is_named_only_when_the_drop_lies_in_it(old, new, named):
    v1, v2 = ([("prompt_version", one)] for one in ("v1", "v2"))
    traffic = Traffic().add(range(WEEK), 0.9, segments=v1)
    traffic.add(range(WEEK, WEEK + 9), old, 30, v1).add(range(WEEK, WEEK + 9), new, 20, v2)
    assert ("v2" in traffic.pages()[0].summary) == named
    assert traffic.pages()[0].appeared == tuple(v2 * named)


def with_gaps(hours, is_gone, rate=1):
    traffic = Traffic().add([hour for hour in hours if not is_gone(hour)], rate, 20)
    for hour in [hour for hour in hours if is_gone(hour)] * 20:
        traffic.history.add_not_applicable(SUPPORT, MONDAY + hour * HOUR)
    return traffic


def test_a_score_that_stops_applying_is_an_alert_and_its_lost_flags_are_no_recovery():
    gone = range(WEEK + 6, WEEK + 20)
    traffic = with_gaps(range(WEEK + 30), gone.__contains__)
    traffic.add(
        range(WEEK + 30), lambda h: 0.5 if WEEK <= h < gone[0] else 0.95, 20, subject=UNFLAGGED
    )
    (page,) = traffic.pages()
    assert (page.kind, page.name, hour_of(page)) == ("not_applicable", "support", gone[0] + 3)
    assert "it applied to 0 of 60 traces since 2026-01-12 06:00 UTC, against 100%" in page.summary
    ends = {alert.kind: hour_of(alert) for alert in traffic.news("resolved")}
    assert ends["not_applicable"] == gone.stop + 1 <= ends["review_load"]


def test_a_score_that_never_applies_at_night_stops_alerting_for_it():
    traffic = with_gaps(range(2 * WEEK), lambda hour: hour % DAY >= 14)
    assert {hour_of(alert) // DAY for alert in traffic.news()} <= {0, 1, 2}
