"""The detectors, through `drift FILE` and on generated streams."""

import csv
from datetime import UTC, datetime, timedelta
from pathlib import Path
from random import Random

import numpy as np
import pytest

from benchmarks import streams
from shadowscore.scorer.drift.replay import replay
from shadowscore.scorer.drift.settings import DriftSettings

START, HOUR = datetime(2026, 1, 5, tzinfo=UTC), timedelta(hours=1)
WEEK = 168


def history(hours, failing, per_hour=None):
    """`failing(hour, plan)` is the share that fails, spread evenly so that nothing is by chance."""
    owed = {}
    for hour in range(hours):
        for plan, count in (
            per_hour(hour) if per_hour else {"free": 30, "pro": 15, "team": 5}
        ).items():
            for _ in range(count):
                owed[plan] = owed.get(plan, 0) + failing(hour, plan)
                failed = owed[plan] >= 1
                owed[plan] -= failed
                release = "2.0" if hour >= WEEK else "1.0"
                row = {
                    "timestamp": START + hour * HOUR,
                    "name": "support",
                    "value": int(not failed),
                }
                yield row | {"plan": plan, "release": release}


def drift(project, rows):
    return project("drift", project.write("h.jsonl", rows), "--segment", "plan", "--json").rows


def hours_in(alert):
    return (datetime.fromisoformat(alert["raised_at"]) - START) // HOUR - WEEK


def test_a_drop_warns_at_once_and_escalates_as_one_incident(project):
    warning, critical = drift(
        project, history(WEEK + 30, lambda hour, _: 0.22 if hour >= WEEK else 0.1)
    )
    assert (warning["severity"], critical["severity"]) == ("warning", "critical")
    assert (warning["id"], critical["kind"], critical["segment"]) == (
        critical["id"],
        "score_drop",
        {},
    )
    assert 1 == hours_in(warning) < hours_in(critical) <= 5
    assert critical["appeared"] == [{"release": "2.0"}]
    assert critical["summary"].startswith("support fell from 90.0% to 7")
    assert "traces since 2026-01-12 00:00 UTC" in critical["summary"]


def test_a_segment_is_named_and_does_not_hide_a_second_incident(project):
    def failing(hour, plan):
        began = {"team": WEEK, "pro": WEEK + 40}.get(plan, 10**6)
        return 0.5 if hour >= began else 0.1

    critical = [
        one for one in drift(project, history(WEEK + 60, failing)) if one["severity"] == "critical"
    ]
    assert [one["segment"] for one in critical] == [{"plan": "team"}, {"plan": "pro"}]


def test_moving_traffic_is_a_mix_shift_until_a_segment_really_falls(project):
    def per_hour(hour):
        return {"easy": 10, "hard": 90} if hour >= WEEK else {"easy": 90, "hard": 10}

    def failing(hour, plan):
        return 0.02 if plan == "easy" else 0.6 if hour >= WEEK + 24 else 0.3

    shift, *later = drift(project, history(WEEK + 36, failing, per_hour))
    assert (shift["kind"], shift["severity"], shift["segment"]) == (
        "mix_shift",
        "warning",
        {"plan": "hard"},
    )
    assert [(one["kind"], one["severity"], hours_in(one) > 24) for one in later] == [
        ("score_drop", "critical", True)
    ]


def test_an_open_incident_is_not_absorbed_and_ends_when_the_level_is_back(project):
    rows = history(3 * WEEK + 24, lambda hour, _: 0.3 if WEEK <= hour < 3 * WEEK else 0.1)
    lines = project("drift", project.write("h.jsonl", rows)).out.splitlines()
    assert [line.split("[")[1].split("]")[0] for line in lines][-2:] == ["critical", "resolved"]
    assert lines[-1].startswith("2026-01-26")


def test_an_empty_window_is_not_a_zero(project):
    rows = history(WEEK + 48, lambda *_: 0.1, lambda hour: {} if hour % 24 < 9 else {"free": 50})
    assert drift(project, rows) == []


@pytest.mark.parametrize(("usual", "low"), [(1, 0), (5, 2), (0.8, 0.5), (-30, -60)])
def test_a_constant_baseline_is_quiet_until_it_falls(project, usual, low):
    rows = [
        {
            "timestamp": START + hour * HOUR,
            "name": "s",
            "value": low if hour >= 60 else usual,
            "plan": "a",
        }
        for hour in range(70)
        for _ in range(20)
    ]
    found = drift(project, rows)
    assert found[-1]["severity"] == "critical"
    assert hours_in(found[0]) + WEEK == 61


def test_one_failure_in_a_thin_window_is_no_warning(project):
    assert drift(project, history(2 * WEEK, lambda *_: 0.05, lambda _: {"free": 2})) == []


def test_a_rolled_back_release_ends_its_incident(project):
    rows = [
        row
        | (
            {"release": "canary", "value": 0}
            if row["plan"] == "team" and 0 <= hour - WEEK < 9
            else {"release": "1.0"}
        )
        for row in history(WEEK + 16, lambda *_: 0.1)
        for hour in [(row["timestamp"] - START) // HOUR]
    ]
    out = project("drift", project.write("h.jsonl", rows)).out
    assert '[critical] support fell from 90.0% to 0.0% in release "canary"' in out
    assert 'Release "canary" has no traffic' in out


def test_order_and_format_do_not_matter(project):
    rows = list(history(WEEK + 9, lambda hour, _: 0.3 if hour >= WEEK else 0.1))
    expected = drift(project, rows)
    Random(0).shuffle(rows)
    with (project.folder / "h.csv").open("w", newline="", encoding="utf-8-sig") as file:
        sheet = csv.writer(file, delimiter=";")
        sheet.writerow(
            ["Timestamp", "Name", "Value", "String Value", "Data Type", "Plan", "Release"]
        )
        for row in rows:
            label = "supported" if row["value"] else "unsupported"
            sheet.writerow(
                [row["timestamp"], "support", 0, label, "CATEGORICAL", row["plan"], row["release"]]
            )
    assert project("drift", "h.csv", "--segment", "plan", "--json").rows == expected != []


@pytest.mark.parametrize("ending", ["csv.gz", "json.gz", "jsonl.gz", "parquet"])
def test_langfuses_score_export_is_read(project, ending):
    path = Path(__file__).parents[1] / "fixtures" / "exports" / f"blob-scores.{ending}"
    assert "1 score raised 0 alerts.\nStill learning" in project("drift", path).err


def test_a_healthy_month_with_hourly_swings_keeps_near_its_budget():
    series = streams.stream(np.random.default_rng(7), WEEK + 720, logit_sd=0.2)
    notices = replay(series, DriftSettings(segments=(streams.KEY,))).notices
    news = [one.alert.severity for one in notices if one.change in ("raised", "escalated")]
    assert news.count("critical") <= 2
    assert 0 < news.count("warning") <= 0.025 * 8 * 888


def test_a_drop_that_lasts_is_not_reported_as_over():
    drop = streams.Drop(score=4, hour=WEEK, points=0.3, segment=streams.NINE_PERCENT)
    for seed in range(20):
        series = streams.stream(np.random.default_rng(seed), WEEK + 96, drop=drop)
        subject = list(series)[drop.score]
        found = replay({subject: series[subject]}, DriftSettings(segments=(streams.KEY,)))
        changes = {
            one.change
            for one in found.notices
            if (one.alert.severity, one.alert.segment)
            == ("critical", streams.segment(drop.segment))
        }
        assert changes, seed
        assert "resolved" not in changes, seed
