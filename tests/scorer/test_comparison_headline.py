"""A comparison's headline names a winner only where the interval does."""

import pytest

from shadowscore.scorer.case import Case
from shadowscore.scorer.gate.comparison import compare
from shadowscore.scorer.judges.pairwise import Pair


def wins(count, model_a=None, model_b=None, *, of="a"):
    verdicts = ("A_better", "B_better")[:: 1 if of == "a" else -1]
    pair = Pair(Case(), "One.", "Two.", model_a=model_a, model_b=model_b, verdicts=verdicts)
    return [pair] * count


@pytest.mark.parametrize(
    ("pairs", "headline"),
    [
        (wins(25) + wins(75, of="b"), "B beats A. B's win rate: 75.0% of 100 (95%: 65."),
        (wins(3) + wins(1, of="b"), "Neither A nor B is clearly better. A's win rate: 75.0%"),
        (wins(10, "x", "y") + wins(40, "y", "x"), "y beats x. y's win rate: 80.0% of 50"),
        (wins(10, "x", "y") + wins(40, "y", "x"), "At similar lengths: 80.0% of 50"),
        (
            wins(3, "x", "y") + wins(1, "y", "z") + wins(1, "z", "x"),
            "3 models: x, with 75.0% of 4.",
        ),
        ([], "No pair has a verdict."),
    ],
)
def test_the_headline_is_from_the_leaders_side(pairs, headline):
    assert headline in compare(pairs).headline
