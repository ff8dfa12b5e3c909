"""A label that is taken back or corrected counts no more, wherever labels are read."""

import json

from sqlalchemy import create_engine, make_url, text

from shadowscore.ledger.database import Ledger
from shadowscore.ledger.migrations.upgrade import upgrade
from shadowscore.ledger.queue import traces
from shadowscore.ledger.review import amending, exposures, labels, review, verdicts
from shadowscore.scorer.case import Case
from shadowscore.scorer.sessions import overlong_session, session_case
from tests.cli import test_labels
from tests.cli.test_labels import (
    FIRST,
    GOOD,
    ONCE,
    SECOND,
    SETTINGS,
    history,
    offered_to,
    verdict,
)
from tests.doubles.judge import SETTINGS as JUDGE
from tests.doubles.traces import ago, rag_trace
from tests.ledger import released

scored = test_labels.scored


def label(project, trace, answer, by, *more):
    project("review", "label", trace, answer, "--by", by, *more)


def in_the_source(project, scores, name="overall"):
    project(*ONCE)
    return [one for one in scores.stored.values() if one["name"] == f"human.{name}"]


def golden_rows(project):
    project("golden", "build", "--out", "g.jsonl")
    rows = map(json.loads, (project.folder / "g.jsonl").read_text().splitlines())
    return {row["id"]: row for row in rows}


def test_the_source_keeps_one_score_through_a_respelling_a_retraction_and_its_undo(project, scored):
    def values():
        return [one["value"] for one in in_the_source(project, scored)]

    label(project, FIRST, "pass", "Ann")
    assert values() == ["pass"]
    label(project, FIRST, "fail", "ANN")
    assert (values(), FIRST in offered_to(project, "ann", 2)) == (["fail"], False)
    assert project("review", "retract", FIRST, "--by", "ann", "--json").json == {"retracted": 1}
    assert (values(), verdict(project)) == (["uncertain"], None)
    assert FIRST in offered_to(project, "ann")
    assert "no such label" in project("review", "retract", FIRST, "--by", "ann", code=2).err
    undone = [one for one in history(project) if one.retracts]
    with project.ledger() as ledger, ledger.writing() as db:
        amending.undo(db, undone[0].trace_key, "ann", [one.key for one in undone], origin="desk")
    assert (values(), verdict(project)) == (["fail"], "fail")


def test_a_retracted_grade_is_not_sent_or_else_says_so(project, langfuse, judge):
    name = "rubric.clarity"
    project.settings(SETTINGS, JUDGE, "[evaluators.rubric]")
    for number in (1, 2):
        langfuse.add(rag_trace(number, ago(hours=2)))
    project(*ONCE)
    label(project, FIRST, "2", "ann", "--name", name)
    project(*ONCE)
    label(project, SECOND, "2", "ann", "--name", name)
    for trace in (FIRST, SECOND):
        project("review", "retract", trace, "--by", "ann", "--name", name)
    (score,) = in_the_source(project, langfuse.scores, name)
    assert (score["traceId"], "does not count" in score["comment"]) == (FIRST, True)


def test_an_adjudication_says_whom_it_overrules_and_names_a_party(project, scored):
    def adjudicate(answer, by):
        return project("review", "adjudicate", FIRST, answer, "--by", by).err

    label(project, FIRST, "pass", "ann")
    label(project, FIRST, "fail", "bob")
    for _ in range(2):
        said = adjudicate("fail", "lead")
        assert "party" not in said
        assert "overrules" not in said
    said = adjudicate("pass", "Ann")
    assert "overrules lead, who had adjudicated overall as fail" in said
    assert "labels is yours" in said
    assert "as a party to the dispute" in project("why", FIRST).out
    project("review", "retract", FIRST, "--by", "lead")
    assert verdict(project) == "pass"
    project("review", "retract", FIRST, "--by", "ann")
    assert (verdict(project), len(history(project))) == ("fail", 7)


def test_a_golden_set_follows_corrections_and_drops_what_was_taken_back(project, scored):
    label(project, FIRST, "fail", "ann", "--corrected-output", "It is 45 Nm.")
    label(project, FIRST, "fail", "ann", "--comment", "The figure is made up.")
    label(project, SECOND, "uncertain", "ann", "--corrected-output", "Ask a fitter.")
    label(project, GOOD, "pass", "ann")
    rows = golden_rows(project)
    assert [rows[one]["reference"] for one in (FIRST, SECOND)] == ["It is 45 Nm.", "Ask a fitter."]
    assert (rows[FIRST]["metadata"]["corrected_by"], GOOD in rows) == ("ann", True)
    for trace in (SECOND, GOOD):
        project("review", "retract", trace, "--by", "ann")
    assert list(golden_rows(project)) == [FIRST]
    project("erase", "user-1")
    assert [one.correction for one in history(project)] == [None, None]


def test_a_sheet_is_not_blind_where_its_reviewer_has_seen_the_verdict(project, scored):
    with project.ledger() as ledger, ledger.writing() as db:
        exposures.add(db, [exposures.person("Ann")], [traces.known(db, FIRST).key])
    (project.folder / "s.csv").write_text(f"trace_id,overall\n{FIRST},fail\n{SECOND},fail\n")
    project("review", "import", "s.csv", "--by", "ann")
    assert [history(project, one)[0].blind for one in (FIRST, SECOND)] == [False, True]


def test_an_upgrade_merges_a_names_spellings_and_shelves_overlong_sessions(ledger_url):
    released.restore(ledger_url)
    url = make_url(ledger_url)
    engine = create_engine(url.set(drivername="postgresql+psycopg") if url.host else url)
    with engine.begin() as db:
        upgrade(db, "0016")
        unlabelled = "SELECT trace_key FROM review_items WHERE reviewers = 0 AND priority > 0"
        key, overlong, short, *_ = db.scalars(text(unlabelled)).all()
        sessions = {overlong: overlong_session("s", 2), short: session_case("s", [Case()])}
        for one, case in sessions.items():
            row = {"key": one, "body": case.model_dump_json()}
            db.execute(text("UPDATE traces SET unit = 'session' WHERE key = :key"), row)
            db.execute(text("UPDATE cases SET body = :body WHERE trace_key = :key"), row)
        for statement in (
            "INSERT INTO labels (trace_key, name, reviewer, adjudication, value, label, passed, "
            "origin, blind, simulated, at) VALUES "
            "(:key, 'overall', 'Émile', false, 1, 'pass', true, 'desk', true, false, 1), "
            "(:key, 'overall', 'éMILE', false, 0, 'fail', false, 'desk', true, false, 2)",
            "INSERT INTO human_verdicts (trace_key, name, standing, blind, simulated) "
            "VALUES (:key, 'overall', 'disputed', true, false)",
            "UPDATE review_items SET reviewers = 2 WHERE trace_key = :key",
        ):
            db.execute(text(statement), {"key": key})
    engine.dispose()
    with Ledger(ledger_url) as ledger, ledger.reading() as db:
        found = verdicts.of_traces(db, [key])[key]["overall"]
        assert (found.standing, found.answer.text) == ("agreed", "fail")
        for name, is_offered in (("ÉMILE", False), ("bob", True)):
            items = review.open_items(db, reviewers_per_item=2, reviewer=name)
            assert (key in [one.trace.key for one in items]) == is_offered
        assert len(labels.of_traces(db, [key])[key]) == 2
        assert sessions.keys() & {one.trace.key for one in review.open_items(db)} == {short}


def test_taking_back_an_adjudication_restores_the_one_it_overruled(project, scored):
    label(project, FIRST, "pass", "ann")
    label(project, FIRST, "fail", "bob")
    project("review", "adjudicate", FIRST, "fail", "--by", "lead")
    project("review", "adjudicate", FIRST, "pass", "--by", "deputy")
    assert verdict(project) == "pass"
    project("review", "retract", FIRST, "--by", "deputy")
    assert verdict(project) == "fail"
