import pytest

from shadowscore.scorer.drift.wording import value_text
from shadowscore.scorer.evaluator import Scale
from shadowscore.scorer.verdict import bounds_text
from shadowscore.scorer.wording import percent, share


@pytest.mark.parametrize(
    ("rate", "text"),
    [
        (0.8734, "87.3%"),
        (1, "100.0%"),
        (0, "0.0%"),
        (0.9997, "99.97%"),
        (1e-6, "0.0001%"),
        # What is left of adding up weights.
        (1 - 1e-13, "100.0%"),
        (-1e-13, "0.0%"),
    ],
)
def test_only_all_is_100_percent_and_only_none_is_0(rate, text):
    assert percent(rate) == text


def test_one_failure_in_thousands_shows_in_every_kind_of_rate():
    assert share(4999, 5000) == "99.98% (4,999 of 5,000)"
    assert value_text(0.9998, Scale(kind="boolean")) == "99.98%"
    assert bounds_text((0.0002, 0.0002)) == "0.02%"
