"""The ledger keeps the gate's latest decision on a run, and what it was made against."""

from shadowscore.ledger.offline import runs
from tests.dashboards.pages import page_text


def test_a_baseline_files_cases_are_kept_erased_and_replaced(project, ledger_url):
    project.settings('[evaluators.patterns]\nforbidden = ["sorry"]')

    def evaluate(answer, out):
        rows = [{"id": "c", "question": "Why?", "answer": answer, "user_id": "ann"}]
        return project("eval", project.write("set.jsonl", rows), "--out", out, "--json").json

    evaluate("Because of the snow.", "baseline.json")
    project.env["SHADOWSCORE_DATABASE_URL"] = ledger_url
    run_id = evaluate("sorry", "run.json")["eval_run_id"]
    project("gate", "--baseline", "baseline.json", code=1)
    assert "Before Because of the snow." in page_text(project, f"/runs/{run_id}")
    with project.ledger() as ledger, ledger.reading() as db:
        assert [one.run.eval_run_id for one in runs.listed(db, 9)] == [run_id]

    project("erase", "ann")
    erased = page_text(project, f"/runs/{run_id}")
    assert ("snow" in erased, "1 case got worse" in erased) == (False, True)

    other = evaluate("Because of the fog.", "other.json")["eval_run_id"]
    project("gate", run_id, "--baseline", other, code=1)
    assert "Before Because of the fog." in page_text(project, f"/runs/{run_id}")

    project("gate", run_id, "--new-baseline")
    assert "It passed with no baseline" in page_text(project, f"/runs/{run_id}")


def test_a_failure_whose_decision_was_not_kept_is_not_shown_as_ok(project):
    project.settings("[evaluators.answered]")
    rows = project.write("set.jsonl", [{"question": "Why?", "answer": "Because of the snow."}])
    project("eval", rows)
    project("gate")
    run_id = project("eval", rows, "--json").json["eval_run_id"]
    assert "✓ ok" in page_text(project, f"/runs/{run_id}")
    with project.ledger() as ledger, ledger.writing() as db:
        runs.mark(db, runs.get(db, run_id), green=False)
    text = page_text(project, f"/runs/{run_id}")
    assert ("failed the gate" in text, "were not kept" in text, "✓ ok" in text) == (1, 1, 0)
