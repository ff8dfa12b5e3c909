"""How the gate measures a change from its baseline."""

import pytest
from scipy import stats

from shadowscore.scorer.gate.changes import change_of
from shadowscore.scorer.gate.paired import cautions
from shadowscore.scorer.gate.run import PASSED, PairedChange, Run, RunItem
from shadowscore.scorer.gate.settings import GateSettings
from shadowscore.scorer.times import EPOCH


def changed(items, **settings):
    """From a baseline in which every case passed."""
    run = Run(
        eval_run_id="r",
        name="recorded",
        eval_set="set.jsonl",
        eval_set_hash="h",
        size=len(items),
        started_at=EPOCH,
        shadowscore_version="1",
        scores={},
        items=items,
    )
    before = {item.id: item.model_copy(update={"passed": True}) for item in items}
    return change_of(run, before, PASSED, [PASSED], GateSettings(**settings))


def test_cases_of_one_group_count_as_one_in_the_interval():
    items = [RunItem(id=str(n), group=f"manual {n % 4}", passed=n % 4 > 0) for n in range(40)]
    found, expected = changed(items), stats.ttest_1samp([-100, 0, 0, 0], 0).confidence_interval()
    assert found.high == pytest.approx(expected.high)
    # No score out of 100 can fall by more.
    assert expected.low < found.low == -100


def test_a_level_overall_verdict_does_not_hide_fallen_or_vanished_scores():
    level, fallen = PairedChange(name="passed"), PairedChange(name="overlap", verdict="worse")
    vanished = PairedChange(name="figures", paired=2, only_before=30)
    worse, lost = cautions([level, fallen, vanished])
    assert worse.startswith("Worse, although `passed` is not: overlap.")
    assert lost.startswith("Most cases no longer have a score for: figures.")
    assert cautions([level.model_copy(update={"verdict": "worse"}), fallen]) == []
