"""The audit asks for no more labels than there are traces to label."""

import pytest

from shadowscore.scorer.review.report import Draw, Population, build_report
from shadowscore.scorer.review.wording import caveats

TRAFFIC = {True: Population(94, 94, 94), False: Population(400, 400, 400)}


def report(margin, *, labelled):
    draws = [Draw(flag, 0.1, passed=not flag if labelled else None) for flag in (True, False) * 20]
    return build_report(TRAFFIC, draws, 0, margin)


@pytest.mark.parametrize("labelled", [False, True])
def test_a_margin_out_of_reach_gives_the_one_within_reach(labelled):
    found = report(0.02, labelled=labelled)
    assert found.labels_needed is None
    assert "each of the 494 traces so far would give about ±" in " ".join(caveats(found))
    assert report(found.best_margin * 0.99, labelled=labelled).labels_needed is None
    assert 300 < report(found.best_margin * 1.01, labelled=labelled).labels_needed <= 494


def test_labels_beyond_the_waiting_draws_must_come_from_later_ones():
    said = " ".join(caveats(report(0.1, labelled=False)))
    assert "About 97 more labels would give ±10 points. Only draws count, so 57 of" in said
