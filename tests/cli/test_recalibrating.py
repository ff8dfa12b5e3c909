"""`calibrate` while a rubric is tuned: the change since the last run, and held-back items."""

import pytest

from tests.cli.test_calibrate import SUPPORT, calibrate, labelled
from tests.dashboards.pages import page_text
from tests.doubles.judge import SETTINGS as JUDGE
from tests.doubles.judge import support


def rows(count, wrong, per_group=1):
    for n in range(count):
        human, other = ("fail", "pass") if n % 4 == 0 else ("pass", "fail")
        judged = other if wrong(n) else human
        yield {"id": f"r{n}", "group": f"g{n // per_group}", "human": human, "judge": judged}


def test_the_change_is_paired_with_the_last_run_on_the_same_items(project):
    (first,) = calibrate(project, rows(200, lambda n: n < 20))
    (other,) = calibrate(project, [{"id": "x", "human": "pass", "judge": "fail"}])
    assert first["since_last"] is other["since_last"] is None
    (second,) = calibrate(project, reversed(list(rows(240, lambda n: n >= 200))))
    change = second["since_last"]["overall"]
    assert (change["n"], change["mended"], change["broken"]) == (200, 20, 0)
    assert change["right"] == pytest.approx(
        {"n": 200, "before": 0.9, "after": 1, "change": 0.1, "low": 0.057, "high": 0.143}, abs=1e-3
    )
    assert (change["bad_accepted"]["n"], change["bad_accepted"]["before"]) == (50, 0.1)
    assert 0 < change["kappa"]["low"] < 1 - first["kappa"] < change["kappa"]["high"]
    assert "0 mended and 0 broken, of 240" in project("calibrate", "labels.jsonl").out


def test_whole_groups_stay_held_back_and_unnamed_as_labels_are_added(project):
    def hidden(given):
        (report,) = calibrate(project, given, "--hold-back", 0.3)
        ids = {row["id"] for row in given} - {one["id"] for one in report["review"]}
        assert report["held_back"]["held"]["n"] == len(ids)
        return {int(one[1:]) for one in ids}

    few = hidden(list(rows(200, lambda _: True, per_group=2)))
    more = hidden(list(rows(400, lambda _: True, per_group=2))[::-1])
    assert few == {n for n in more if n < 200} == {n ^ 1 for n in few}
    assert 90 < len(more) < 150

    project.settings("[calibration]\nhold_back = 0.3")
    (tuned,) = calibrate(project, rows(400, lambda n: n in more and n % 3 == 0, per_group=2))
    assert (tuned["kappa"] > 0.6, tuned["trusted"], tuned["review"]) == (True, False, [])
    assert "held-back items" in tuned["shortfalls"][0]
    assert tuned["since_last"]["held_back"]["n"] == len(more)
    assert "0 to below 1" in project("calibrate", "labels.jsonl", "--hold-back", 1, code=2).err


def test_the_judge_page_shows_the_change_of_a_configured_judge(project, judge):
    project.settings(JUDGE, SUPPORT, '[source]\nkind = "file"\npath = "t.jsonl"')
    project.write("t.jsonl", labelled(1))
    project("run", "--once")
    right, judge.script = judge.script, lambda _: support("unsupported")
    calibrate(project, labelled(8))
    judge.script = right
    calibrate(project, labelled(8))
    assert "6 mended and 0 broken, of 8" in page_text(project, "/judge")


def test_recorded_verdicts_are_measured_where_no_ledger_can_be_made(project):
    (project.folder / ".shadowscore").write_text("a file in the folder's place")
    (report,) = calibrate(project, rows(8, lambda n: n == 0))
    assert (report["agreement"], report["since_last"]) == (7 / 8, None)
