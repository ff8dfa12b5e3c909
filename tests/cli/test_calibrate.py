"""`calibrate` and `compare`, on published figures and against the scripted judge."""

from datetime import timedelta

import pytest

from shadowscore.workers.wiring import Wiring
from tests.doubles.judge import SETTINGS as JUDGE
from tests.doubles.judge import support
from tests.shared_data import data_rows

SUPPORT = "[evaluators.support]\norder_probe = 0"


def calibrate(project, rows, *flags):
    return project("calibrate", project.write("labels.jsonl", rows), "--json", *flags).rows


def labelled(count):
    for n in range(count):
        bad = n % 4 == 0
        case = {"id": f"c{n}", "question": f"Torque of {n}?", "evidence": ["Use 45 Nm."]}
        yield case | {"answer": f"Use {90 if bad else 45} Nm.", "human": "fail" if bad else "pass"}


def test_a_judge_that_always_agrees_is_not_trusted(project):
    rows = [
        {"id": n, "human": "unsupported" if n < 2 else "supported", "judge": "supported"}
        for n in range(20)
    ]
    (report,) = calibrate(project, rows)
    assert (report["agreement"], report["kappa"], report["pearson"], report["trusted"]) == (
        0.9,
        0,
        None,
        False,
    )
    assert report["bad_accepted"] == {
        "count": 2,
        "of": 2,
        "low": pytest.approx(0.3424, abs=1e-4),
        "high": 1,
    }
    assert report["confusion"]["unsupported"] == {"supported": 2, "unsupported": 0}
    assert [one["id"] for one in report["review"]] == ["0", "1"]
    assert "2 of 2" in project("calibrate", "labels.jsonl").out


def test_unievals_published_correlations(project):
    rows = [
        {"id": row["id"], "name": name, "human": row["human_mean"][name], "judge": score}
        for row in data_rows("unieval_topical_chat.jsonl")
        for name, score in row["judges"]["unieval"].items()
    ]
    found = {
        r["name"]: [round(r[k], 6) for k in ("pearson", "spearman", "kendall")]
        for r in calibrate(project, rows)
    }
    assert found["groundedness"] == [0.536209, 0.574954, 0.451533]
    assert found["coherence"] == [0.595143, 0.612942, 0.465915]
    assert found["overall"] == [0.632796, 0.662583, 0.487272]


def test_nq301s_error_counts(project):
    rows = [
        {
            "id": row["id"],
            "group": row["group"],
            "human": row["label"],
            "judge": row["judges"]["gpt-4"]["verdict"],
        }
        for row in data_rows("nq301_correctness.jsonl")
    ]
    (report,) = calibrate(project, rows, "--bad", "incorrect")
    counts = [
        report[side][key] for side in ("bad_accepted", "good_rejected") for key in ("count", "of")
    ]
    assert (counts, report["n"], report["unscored"]) == ([47, 419, 77, 468], 887, 7)
    assert (round(report["kappa"], 4), report["trusted"]) == (0.7206, True)


def test_mtrags_alpha_and_ragas(project):
    data = data_rows("mtrag.jsonl")
    rows = [
        {
            "id": row["id"],
            "name": name,
            "human": list(raters.values()),
            "judge": row["judges"]["ragas_faithfulness"],
        }
        for row in data
        for name, raters in row["ratings"].items()
    ]
    found = {report["name"]: report for report in calibrate(project, rows)}
    alphas = [
        round(found[name]["rater_alpha"], 4)
        for name in ("faithfulness", "completeness", "naturalness")
    ]
    assert (alphas, round(found["faithfulness"]["pearson"], 4)) == (
        [0.4548, 0.2097, 0.3441],
        0.6735,
    )
    rows = [
        row | {"human": row["label"], "judge": row["judges"]["ragas_faithfulness"]} for row in data
    ]
    (report,) = calibrate(project, rows)
    assert (report["bad_accepted"]["count"], report["good_rejected"]["count"]) == (45 - 26, 17)
    assert (round(report["kappa"], 4), round(report["overlap"]["n"], -2)) == (0.5215, 300)


@pytest.mark.parametrize(
    ("subset", "counts", "kappa"),
    [
        ("Natural", [95, 96, 93, 95], 0.8977),
        ("GPTInst", [78, 81, 77, 87], 0.6961),
        ("Manual", [35, 39, 33, 38], 0.5217),
        ("MT-Bench", [159, 165, 149, 174], 0.5899),
    ],
)
def test_llmbars_published_counts(project, subset, counts, kappa):
    shown = {"ab": {"a": "A_better", "b": "B_better"}, "ba": {"a": "B_better", "b": "A_better"}}
    rows = [
        row
        | {"human": row["label"]}
        | {f"verdict_{o}": shown[o].get(row["judges"]["gpt-4"][o]["winner"]) for o in shown}
        for row in data_rows("llmbar_pairs.jsonl")
        if row["subset"].endswith(subset)
    ]
    found = project("compare", project.write("pairs.jsonl", rows), "--json").json
    assert [found[key] for key in ("right_ab", "right_ba", "right_both", "consistent")] == counts
    assert round(found["kappa_ab"], 4) == kappa


def test_splits_flips_uncertainty_and_unlabelled_rows_stay_visible(project):
    rows = [
        {"id": "split", "human": ["pass", "fail"], "judge": "pass"},
        {"id": "flip", "human": "pass", "judge": "pass", "judge_reordered": "fail"},
        {"id": "unsure", "human": "fail", "judge": "uncertain"},
        {"id": "caught", "human": ["fail", "fail", "pass"], "judge": "no"},
        {"id": "unlabelled", "judge": "fail"},
    ]
    (report,) = calibrate(project, rows)
    assert (report["n"], report["unscored"], report["agreement"]) == (2, 1, 1)
    assert report["split"] == ["split", "caught"]
    assert {one["id"]: one["reasons"] for one in report["review"]} == {
        "flip": ["order_flip"],
        "unsure": ["uncertain"],
    }
    assert report["failure_rate"]["judge"] == 0.5


def test_trust_names_the_slices_where_it_does_not_hold(project):
    rows = [
        {"human": n % 3 > 0, "judge": n % 3 > 0 or n >= 360, "language": "en" if n < 360 else "fr"}
        for n in range(400)
    ]
    whole, english, french = calibrate(project, rows, "--by", "language")
    assert (whole["trusted"], whole["weak_slices"]) == (True, ["language=fr"])
    assert (english["slice"], english["kappa"], french["kappa"]) == ({"language": "en"}, 1, 0)


def test_groups_widen_an_interval(project):
    rows = [
        {"human": "fail", "judge": "pass" if n < 40 else "fail", "group": n // 20}
        for n in range(200)
    ]
    (grouped,) = calibrate(project, rows)
    (apart,) = calibrate(project, [row | {"group": None} for row in rows])
    assert grouped["bad_accepted"]["high"] > apart["bad_accepted"]["high"] + 0.15


async def test_scores_that_move_on_the_fixed_set_suspend_trust(project, judge, monkeypatch):
    import asyncio

    from shadowscore.ledger.alerts import alerts
    from shadowscore.ledger.offline import calibrations
    from shadowscore.scorer.times import utc_now
    from shadowscore.workers.monitor.monitor import Monitor
    from shadowscore.workers.offline.anchors import rejudge_if_due
    from shadowscore.workers.settings import load_settings

    project.settings(JUDGE, SUPPORT)
    (report,) = await asyncio.to_thread(calibrate, project, labelled(252))
    assert (report["name"], report["kappa"], report["trusted"]) == ("support", 1, True)
    monkeypatch.chdir(project.folder)
    async with Wiring(load_settings(), project.env).connected() as wiring:
        ledger, day = wiring.ledger, timedelta(days=1)

        async def standing_after(days):
            await rejudge_if_due(
                ledger, wiring.suite, wiring.judge_model, day, utc_now() + days * day
            )
            return (await ledger.read(calibrations.trust, "support", report["instrument"])).standing

        assert (await standing_after(1), await standing_after(1.5), len(judge.answered)) == (
            "trusted",
            "trusted",
            282,
        )
        judge.script = lambda _: support("unsupported")
        assert await standing_after(3) == "suspended"
        await Monitor(ledger, wiring.settings.drift).step(utc_now())
        (alert,) = await ledger.read(alerts.listed, kind="judge_drift")
        assert "15 of 30 fixed cases" in alert.summary


def test_pairs_are_judged_in_both_orders_and_mapped_back(project, judge):
    project.settings(JUDGE)
    answers = [
        ("long answer", "short", "x", "y"),
        ("no", "a longer one", "y", "z"),
        ("same", "size", "x", "z"),
    ]
    rows = [
        dict(zip(("answer_a", "answer_b", "model_a", "model_b"), one, strict=True), question="Q?")
        for one in answers
    ]
    found = project(
        "compare", project.write("pairs.jsonl", rows), "--out", "judged.jsonl", "--json"
    ).json
    assert [found[key] for key in ("pairs", "consistent", "a_wins", "b_wins", "ties")] == [
        3,
        2,
        1,
        1,
        1,
    ]
    assert {other: one["rate"] for other, one in found["matrix"]["z"].items()} == {"x": 0.5, "y": 1}
    assert (found["length_matched_win_rate"]["of"], found["kappa"], len(judge.answered)) == (
        1,
        None,
        6,
    )
    assert project("compare", "judged.jsonl", "--json").json["matrix"] == found["matrix"]
    assert len(judge.answered) == 6


def test_a_stray_word_is_a_bad_row_and_spellings_of_a_slice_are_one(project):
    spellings = ("Café", "cafe\u0301", "CAFÉ ", "Café")
    rows = [{"human": n + 1, "judge": n + 1.5, "site": site} for n, site in enumerate(spellings)]
    name = project.write("labels.jsonl", [*rows, {"human": 2, "judge": "#DIV/0!"}])
    finished = project("calibrate", name, "--by", "site", "--json", code=2)
    assert [(one["slice"], one["n"]) for one in finished.rows] == [(None, 4), ({"site": "Café"}, 4)]
    assert "line 5: `judge` is '#div/0!'" in finished.err


def test_labels_are_read_as_typed_and_a_misspelt_one_is_named(project):
    typed = ("Supported.", "supported", "unsupported", "Unsure", "suported")
    name = project.write("labels.jsonl", [{"human": one, "judge": "supported"} for one in typed])
    finished = project("calibrate", name, "--json")
    assert {label: row["supported"] for label, row in finished.json["confusion"].items()} == {
        "supported": 2,
        "unsupported": 1,
        "suported": 1,
    }
    assert "Neither good nor bad: 'suported' (1)." in finished.err


def test_output_is_utf_8_in_any_locale(project):
    name = project.write("labels.jsonl", [{"name": "qualité", "human": 1, "judge": 1}])
    assert project.start("calibrate", name, PYTHONIOENCODING="ascii").wait() == 0
    assert "qualité is not trusted" in project.log


@pytest.mark.parametrize(("errors", "has_interval"), [(0, False), (1, True)])
def test_kappa_claims_no_certainty_from_a_few_cases_without_an_error(project, errors, has_interval):
    human = ["fail"] * 5 + ["pass"] * 16
    judged = ["pass"] * errors + human[errors:]
    rows = [{"id": n, "human": one, "judge": judged[n]} for n, one in enumerate(human)]
    (report,) = calibrate(project, rows)
    assert bool(report["kappa_interval"]) == has_interval
