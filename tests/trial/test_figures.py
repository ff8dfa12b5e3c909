"""Weights, people and undecided results in a trial's figures."""

import pytest

from shadowscore.scorer.evaluator import Scale
from shadowscore.scorer.result import Result, Status
from shadowscore.scorer.trial.measure import Label, Pair, measure
from shadowscore.scorer.trial.wording import notes

OK, BAD, INVALID = Result.ok(), Result.failed("No."), Result(status=Status.INVALID)


def measured(*groups, people=10**6):
    """Each group is a count, both results, and the pair's other fields."""
    rows = [group[1:] for group in groups for _ in range(group[0])]
    pairs = [
        Pair(str(n), old, new, **{"weight": 1, "person": str(n * people // len(rows))} | more)
        for n, (old, new, more) in enumerate(rows)
    ]
    labelled = [one for one in pairs if one.label]
    return measure("score", Scale(), ("old", "new"), pairs, labelled, "score")


def test_rates_are_weighted_and_undecided_results_are_only_counted():
    found = measured((10, OK, OK, {"weight": 9}), (10, OK, BAD, {}), (5, OK, INVALID, {}))
    assert (found.agreement.value, found.agreement.count, found.agreement.of) == (0.9, 10, 20)
    assert found.pass_rate.difference.value == pytest.approx(-0.1)
    assert (found.current.undecided, found.candidate.undecided, found.differing) == (0, 5, 10)


def test_many_turns_of_one_user_count_as_little_more_than_one():
    groups = (180, OK, OK, {}), (20, OK, BAD, {})
    apart, alike = (measured(*groups, people=n).pass_rate.difference for n in (200, 10))
    assert (apart.low, apart.high) == pytest.approx((-0.143, -0.055), abs=0.002)
    assert alike.low < -0.3
    assert alike.high > 0


@pytest.mark.parametrize(
    ("caught", "missed", "finding"),
    [(20, 20, "better"), (7, 0, "too_few"), (2, 18, "too_few"), (0, 60, "no_clear_difference")],
)
def test_a_finding_needs_enough_labels(caught, missed, finding):
    failed = {"label": Label("fail", passed=False, random=True)}
    found = measured((caught, OK, BAD, failed), (missed, OK, OK, failed))
    misses, said = found.labels.misses, " ".join(notes(found))
    assert ("better on misses." in said) == (finding == "better")
    assert ("too few to tell which" in said) == (finding != "better")
    assert (misses.current.count, misses.candidate.count) == (caught + missed, missed)
    assert misses.finding == finding


def test_a_held_back_case_counts_and_is_not_listed():
    hidden = {"label": Label("fail", passed=False, random=True, held_back=True)}
    found = measured((1, OK, BAD, {}), (2, OK, BAD, hidden))
    assert (found.labels.n, [one.id for one in found.differences]) == (2, ["0"])


def test_random_labels_are_weighted_by_the_audits_chances_and_shown_apart():
    drawn, picked = (Label("fail", passed=False, random=one) for one in (True, False))
    found = measured(
        (2, OK, BAD, {"label": drawn, "audit_weight": 30}),
        (6, BAD, BAD, {"label": drawn, "audit_weight": 10}),
        (12, BAD, BAD, {"label": picked}),
    )
    assert (found.labels.not_random, found.labels.misses.current.value) == (12, 0.1)
    assert (found.random_labels.n, found.random_labels.misses.current.value) == (8, 0.5)
