"""Whole conversations, through the commands."""

import json
from collections import Counter, defaultdict
from datetime import timedelta

import pytest
from sqlalchemy import text

from shadowscore.ledger.review import labelled, reviewed
from shadowscore.ledger.scores import instruments
from shadowscore.scorer.sampling import Sampling
from tests.doubles.conversations import chat, turn, turns_of_messages
from tests.doubles.judge import SETTINGS as JUDGE
from tests.doubles.judge import by_the_numbers, sections
from tests.doubles.traces import ago
from tests.ledger.recount import assert_rollups_are_a_recount
from tests.servers import wait_until
from tests.shared_data import data_rows

EVERYTHING = "[sampling]\nrate = 1"
RESOLVED = '[evaluators.resolved]\non = "session"'
APPROVAL = """[evaluators.tool_approval]
on = "session"
tools = ["cancel_*", "book_*"]
"""
ONCE = ("run", "--once", "--since", "3d", "--json")
GOOD = [("Where is my order?", "It left today."), ("When does it come?", "On Monday.")]


def on_sessions(langfuse):
    stored = langfuse.scores.stored.values()
    return sorted((s["sessionId"], s["name"], s["value"]) for s in stored if s.get("sessionId"))


def exported(project, name):
    return [row for row in project("export").rows if row["name"] == name]


def shown(body):
    return "\n".join(sections(body).values())


@pytest.mark.parametrize("profile", ["old", "current", "newer"])
def test_a_conversation_is_judged_whole_and_in_order(project, langfuse, judge, profile):
    langfuse.profile = profile
    project.settings(EVERYTHING, JUDGE, RESOLVED)
    exchanges = [(f"Question {n}?", "WRONG" if n == 11 else f"Answer {n}.") for n in range(1, 13)]
    langfuse.add(reversed(chat("long", ago(hours=2), *exchanges)))
    langfuse.add(chat("short", ago(hours=2), *GOOD))
    assert project(*ONCE).json["sessions"] == {
        **dict.fromkeys(("pending", "incomplete", "excluded", "failed"), 0),
        "sampled": 2,
        "scored": 2,
        "flagged": 1,
    }
    assert on_sessions(langfuse) == [("long", "resolved", "fail"), ("short", "resolved", "pass")]
    seen = next(shown(body) for body in judge.answered if "WRONG" in shown(body))
    places = [seen.index(f"Question {n}?") for n in range(1, 13)]
    assert places == sorted(places)
    why = project("why", "long", "--json").json
    assert (why["unit"], why["fate"], why["passed"]) == ("session", "published", False)
    assert why["link"].endswith("/project/proj-lab/sessions/long")
    assert why["scores"]["resolved"]["details"]["turn"] == 11
    assert "session of 12 traces" in str(why["notes"])
    assert "shadowscore why session:long" in project("why", "long-3").out


def test_an_approval_counts_in_the_next_turn_and_not_in_the_one_before(project, langfuse):
    project.settings(EVERYTHING, APPROVAL, 'approval_tools = ["ask_approval"]')
    ask, write = ("ask_approval", {}, {"approved": True}), ("cancel_order", {"id": 7}, "done")
    for session, calls in (("right", (ask, write)), ("wrong", (write, ask))):
        for number, call in enumerate(calls, 1):
            at = ago(hours=2) + timedelta(minutes=number)
            langfuse.add(turn(session, number, at, "Cancel order 7.", "One moment.", calls=[call]))
    project(*ONCE)
    assert on_sessions(langfuse) == [("right", "tool_approval", 1), ("wrong", "tool_approval", 0)]
    reason = project("why", "wrong", "--json").json["scores"]["tool_approval"]["reason"]
    assert reason.startswith("turn 1: ")


def test_a_resumed_session_has_one_score_at_the_time_of_its_last_turn(
    project, langfuse, judge, ledger_url
):
    project.env["SHADOWSCORE_DATABASE_URL"] = ledger_url
    project.settings(EVERYTHING, JUDGE, RESOLVED)
    langfuse.add(chat("s", ago(days=2), *GOOD) + chat("same", ago(days=2), *GOOD[:1]))
    project(*ONCE)
    before = {one["sessionId"]: dict(one) for one in langfuse.scores.stored.values()}
    again = ago(hours=1).replace(microsecond=0)
    langfuse.add(chat("s", again, ("It never came.", "WRONG"), first=3))
    langfuse.add(chat("same", again, ("Thanks!", "Gladly."), first=2))
    judge.script = lambda body: by_the_numbers(body) | {"reason": "A second look."}
    finished = project("run", "--once", "--since", "2h", "--json")
    assert on_sessions(langfuse) == [("s", "resolved", "fail"), ("same", "resolved", "pass")]
    for score in langfuse.scores.stored.values():
        assert score["timestamp"] == before[score["sessionId"]]["timestamp"]
        assert "A second look." in score["comment"]
    assert finished.json["sessions"].items() >= {"scored": 2, "flagged": 1}.items()
    assert [row["value"] for row in exported(project, "resolved")].count(0) == 1
    with project.ledger() as ledger, ledger.reading() as db:
        query = (
            "SELECT name, bucket, count FROM rollups WHERE segment_key = '' AND name NOT LIKE 't%'"
        )
        hour = again.timestamp() // 3600 * 3600
        names = ("resolved", "session.passed", "session.unflagged")
        assert sorted(db.execute(text(query))) == [(name, hour, 2) for name in names]
    assert_rollups_are_a_recount(project)
    calls = len(judge.answered)
    project(*ONCE)
    assert len(judge.answered) == calls == 4


def test_a_turn_that_comes_while_the_judge_works_is_not_lost(project, langfuse, judge):
    source = '[source]\npoll = "1s"\nsettle = "0s"\n[sessions]\nquiet = "0s"'
    project.settings(EVERYTHING, JUDGE, source, RESOLVED)
    langfuse.add(chat("s", ago(minutes=5), *GOOD))

    def with_a_turn_meanwhile(body):
        if len(judge.requests) == 1:
            langfuse.add(chat("s", ago(seconds=-1), ("And now?", "WRONG"), first=3))
            wait_until(lambda: "not yet evaluated" in project("why", "s").out)
        return by_the_numbers(body)

    judge.script = with_a_turn_meanwhile
    project.start("run", "--port", 0)
    wait_until(lambda: on_sessions(langfuse) == [("s", "resolved", "fail")])


def test_it_waits_to_go_quiet_but_not_past_its_limit(project, langfuse, judge):
    project.settings(EVERYTHING, JUDGE, RESOLVED)
    langfuse.add(chat("busy", ago(minutes=5), *GOOD))
    assert "1 session waits to go quiet" in project(*ONCE).err
    assert project("why", "busy", "--json").json["fate"] == "waiting"
    assert not judge.requests
    project.settings(EVERYTHING, JUDGE, RESOLVED, '[sessions]\nlongest_wait = "1s"')
    project(*ONCE)
    assert on_sessions(langfuse) == [("busy", "resolved", "pass")]


def test_a_turn_after_the_listed_range_keeps_it_waiting(project, langfuse, judge):
    project.settings(EVERYTHING, JUDGE, RESOLVED)
    langfuse.add(chat("s", ago(hours=3), *GOOD) + chat("s", ago(minutes=3), *GOOD, first=3))
    assert "waits to go quiet" in project(*ONCE, "--until", "1h").err
    assert not judge.requests


def test_one_of_too_many_turns_is_too_large_and_is_not_fetched(project, langfuse, judge):
    project.settings(JUDGE, RESOLVED, "[sessions]\nmax_turns = 3", "[sampling]\nrate = 0.001")
    endless = next(f"s{n}" for n in range(10**5) if Sampling().draw(f"s{n}") < 0.001)
    langfuse.add(chat(endless, ago(hours=9), *GOOD * 600))
    project(*ONCE)
    result = project("why", f"session:{endless}", "--json").json["scores"]["resolved"]
    assert (result["status"], judge.requests, on_sessions(langfuse)) == ("too_large", [], [])
    assert "max_turns" in result["reason"]
    # The cost's forecast and the worker each read one page of its turns.
    asked = [one.query for one in langfuse.requests if "sessionId" in one.query.get("filter", "")]
    assert len(asked) == 2
    assert not any("cursor" in query for query in asked)


def test_sampling_goes_by_the_sessions_id_and_keeps_its_chance(project, langfuse):
    rule = '[[sampling.rules]]\ntags = ["vip"]\nrate = 0.8'
    check = '[evaluators.has_answer]\nkind = "leaks"'
    project.settings("[sampling]\nrate = 0.9", check)
    for number in range(60):
        langfuse.add(chat(f"s{number}", ago(hours=2), GOOD[0]))
        tags = ["vip"] if number % 2 else []
        langfuse.add(chat(f"s{number}", ago(hours=1), GOOD[1], first=2, tags=tags))
    # That rate was never applied to sessions, so it adds nothing to their chances.
    project(*ONCE)
    project.settings("[sampling]\nrate = 0.2", rule, check, 'on = "session"')
    project(*ONCE)
    project(*ONCE)
    rates = {f"s{number}": 0.8 if number % 2 else 0.2 for number in range(60)}
    wanted = {f"session:{s}": rate for s, rate in rates.items() if Sampling().draw(s) < rate}
    with project.ledger() as ledger, ledger.reading() as db:
        query = """SELECT trace_id, results.probability FROM results JOIN traces ON key = trace_key
            WHERE results.name = 'session.unflagged'"""
        assert dict(db.execute(text(query)).all()) == pytest.approx(wanted)
    left_out = next(one for one in rates if Sampling().draw(one) > 0.8)
    assert project("why", f"session:{left_out}", "--json").json["fate"] == "not_sampled"


def test_traces_that_the_names_filter_leaves_out_are_no_turns(project, langfuse, judge):
    project.settings(EVERYTHING, 'names = ["chat"]', JUDGE, RESOLVED)
    langfuse.add(chat("s", ago(hours=2), *GOOD))
    langfuse.add(chat("s", ago(hours=1), ("Make a title.", "WRONG"), first=3, traceName="title"))
    project(*ONCE)
    assert on_sessions(langfuse) == [("s", "resolved", "pass")]


def test_a_run_says_when_no_trace_has_a_session_id(project, langfuse, judge):
    project.settings(EVERYTHING, JUDGE, RESOLVED)
    langfuse.add(chat("s", ago(hours=2), *GOOD, sessionId=""))
    assert "no trace has a session id" in project(*ONCE).err
    assert "It has no session id" in project("why", "s-1").out


def test_erasing_any_of_its_users_removes_its_text_for_good(project, langfuse, judge):
    project.settings(EVERYTHING, JUDGE, RESOLVED)
    langfuse.add(chat("s", ago(hours=3), ("Hello.", "Hi."), userId="first"))
    langfuse.add(chat("s", ago(hours=2), ("I am SECRET.", "Noted."), first=2, userId="second"))
    project(*ONCE)
    assert "of 1 trace, 1 session." in project("erase", "second").out
    langfuse.add(chat("s", ago(hours=1), ("Bye.", "Bye."), first=3, userId="first"))
    project(*ONCE)
    with project.ledger() as ledger, ledger.reading() as db:
        assert "SECRET" not in str(db.execute(text("SELECT body FROM cases")).all())
        assert "second" not in str(db.execute(text("SELECT user_id FROM unit_traces")).all())
    assert len(judge.answered) == 1
    assert "after its text was erased" in project("why", "s").out


def test_erased_turns_never_come_back_as_a_history_or_a_session(
    project, langfuse, judge, ledger_url
):
    project.env["SHADOWSCORE_DATABASE_URL"] = ledger_url
    at_once = '[source]\nsettle = "0s"\n[sessions]\nquiet = "0s"'
    project.settings(EVERYTHING, JUDGE, at_once, "[evaluators.harmful]")
    secret = ("I am SECRET.", "Noted.")
    langfuse.add(chat("seen", ago(hours=3), secret, userId="alice"))
    langfuse.add(chat("seen", ago(hours=2), secret, first=2))
    project(*ONCE)
    langfuse.add(chat("unseen", ago(days=5), secret, userId="alice"))
    langfuse.add(chat("other", ago(days=5), ("I am Bob.", "Noted."), userId="bob"))
    project("erase", "alice")
    judge.answered.clear()
    now = ago(milliseconds=-2)
    for session, user in (("seen", "alice"), ("unseen", "alice"), ("other", "bob")):
        for number, question in ((3, f"New in {session}?"), (4, "And then?")):
            at = now + timedelta(milliseconds=number)
            langfuse.add(turn(session, number, at, question, "Yes.", userId=user, seconds=0))
    project.settings(EVERYTHING, JUDGE, at_once, "[evaluators.harmful]", RESOLVED)
    wait_until(lambda: project(*ONCE).json.get("sessions", {}).get("scored") == 3)
    with project.ledger() as ledger, ledger.reading() as db:
        cases = [json.loads(one) for one in db.scalars(text("SELECT body FROM cases"))]
        marks = str(db.execute(text("SELECT * FROM state")).all())
    assert "SECRET" not in str([cases, judge.answered])
    assert "alice" not in marks
    turns = {one["id"]: len(one["turns"]) for one in cases if "turns" in one}
    assert turns == {"seen": 2, "unseen": 2, "other": 3}
    last = next(one for one in cases if one["id"] == "seen-4")
    assert [one["content"] for one in last["history"]] == ["New in seen?", "Yes."]


def test_a_session_whose_turns_were_all_erased_is_not_read(project, langfuse, judge):
    project.settings(EVERYTHING, JUDGE, RESOLVED)
    langfuse.add(chat("s", ago(hours=2), *GOOD, userId="alice"))
    project("erase", "alice")
    project(*ONCE)
    assert not judge.requests
    assert "before their user's text was erased" in project("why", "s").out


def test_why_and_labels_know_a_session_from_a_trace(project, langfuse, judge):
    warmth = '[evaluators.warmth]\nkind = "criterion"\nquestion = "Warm?"\nlevels = ["No", "Yes"]'
    project.settings(EVERYTHING, JUDGE, RESOLVED, warmth)
    langfuse.add(chat(" pad ", ago(hours=2), *GOOD))
    assert project(*ONCE).json["audited"] == 2
    assert project("why", " pad ", "--json").json["unit"] == "session"
    label = ("review", "label", " pad -1", "fail", "--by", "ann", "--name")
    assert "a score of sessions, and this is a trace" in project(*label, "resolved", code=2).err
    assert "cannot use a bare fail" in project(*label, "warmth").err
    assert "Flagged when first evaluated" in project("audit", "--unit", "session").out
    project.settings("[evaluators.leeks]")
    assert "unknown kind `leeks`" in project("why", " pad ", code=2).err


def test_it_goes_to_review_and_audit_as_a_session(project, langfuse, judge):
    project.settings(EVERYTHING, JUDGE, RESOLVED)
    langfuse.add(chat("bad", ago(hours=2), ("Help.", "WRONG")) + chat("ok", ago(hours=2), *GOOD))
    project(*ONCE)
    queued = [one["objectId"] for one in langfuse.items if one["objectType"] == "SESSION"]
    assert sorted(queued) == sorted(one["objectId"] for one in langfuse.items) == ["bad", "ok"]
    langfuse.scores.label(None, "human.overall", "fail", "reviewer-1", session="ok")
    project("review", "sync")
    report = project("audit", "--unit", "session", "--json").json
    assert (report["unflagged"]["drawn"], report["unflagged"]["answered"]) == (1, 1)
    assert project("audit", "--json").json["unflagged"]["answered"] == 0


def test_a_turn_gets_the_earlier_ones_and_their_evidence(project, langfuse, judge):
    project.settings("[sampling]\nrate = 0.3", JUDGE, "[evaluators.support]\norder_probe = 0")
    draw = Sampling().draw
    session = next(f"s{n}" for n in range(99) if draw(f"s{n}-2") < 0.3 < draw(f"s{n}-1"))
    found = [{"id": "p", "text": "The fee is 45 euros."}]
    langfuse.add(turn(session, 1, ago(hours=3), "The fee?", "45 euros.", passages=found))
    langfuse.add(turn(session, 2, ago(hours=2), "Say the first one again.", "It is 45 euros."))
    langfuse.add(turn(session, 3, ago(hours=1), "LATER", "Yes."))
    project(*ONCE, "--until", "90m")
    (seen,) = map(shown, judge.answered)
    assert "The fee?" in seen
    assert "LATER" not in seen
    assert [row["value"] for row in exported(project, "support")] == [1]


def test_a_file_is_a_source_of_sessions(project, judge):
    rows = [
        {"id": f"{name}{at}", "session_id": name, "question": f"Q{at}?", "answer": answer}
        for at, answer in enumerate(["Yes.", "WRONG", "No."])
        for name in ("b", "a")
        if name == "b" or answer != "WRONG"
    ]
    source = f'[source]\nkind = "file"\npath = "{project.write("chats.jsonl", rows)}"'
    project.settings(EVERYTHING, JUDGE, source, RESOLVED)
    project("run", "--once")
    assert project("why", "a", "--json").json["passed"] is True
    assert project("why", "b", "--json").json["scores"]["resolved"]["details"]["turn"] == 2


def test_2000_sessions_with_feedback_take_80_requests(project, langfuse, judge):
    start = ago(hours=8)
    for number in range(2000):
        exchanges = [(f"Question {n} of {number}?", f"Answer {n}.") for n in range(5)]
        langfuse.add(chat(f"s{number}", start + timedelta(seconds=10 * number), *exchanges))
    for at, trace in enumerate(list(langfuse.by_trace)[::10]):
        score = {"id": f"f{at}", "traceId": trace, "name": "thumbs", "value": at % 2}
        moment = langfuse.by_trace[trace][0]["endTime"]
        langfuse.scores.take(score | {"dataType": "BOOLEAN"}, moment, f"f{at}")
    project.settings(JUDGE, RESOLVED, "[evaluators.leaks]", '[feedback]\nscores = ["thumbs"]')
    project(*ONCE)
    wanted = sorted(f"s{n}" for n in range(2000) if Sampling().draw(f"s{n}") < 0.05)
    assert on_sessions(langfuse) == [(one, "resolved", "pass") for one in wanted]
    assert len(exported(project, "feedback.thumbs")) == 1000
    job = [
        one
        for one in langfuse.requests
        if one.path.endswith(("/observations", "/ingestion")) or "name" in one.query
    ]
    assert len(job) <= 80


def tau(start):
    for row in data_rows("tau_airline.jsonl"):
        yield row["id"], list(turns_of_messages(row["id"], start, row["messages"]))


def mtrag(start):
    sessions = defaultdict(list)
    for row in data_rows("mtrag.jsonl"):
        session, number = f"{row['group']}-{row['model']}", len(row["history"]) // 2 + 1
        at = start + timedelta(seconds=number)
        made = turn(session, number, at, row["question"], row["answer"], passages=row["evidence"])
        sessions[session].append(made)
    yield from sessions.items()


@pytest.mark.parametrize("conversations", [tau, mtrag])
def test_real_conversations_get_one_score_each_through_kills_and_resumption(
    project, langfuse, judge, conversations
):
    everywhere = '[evaluators.leaks]\non = "session"'
    project.settings("[sampling]\nrate = 0.4", JUDGE + "concurrency = 2", RESOLVED, everywhere)
    sessions = dict(conversations(ago(hours=2)))
    wanted = [one for one in sessions if Sampling().draw(one) < 0.4]
    judge.latency_s = 0.1
    for part in (slice(None, 2), slice(2, None)):
        langfuse.add(row for turns in sessions.values() for rows in turns[part] for row in rows)
        process, enough = project.start(*ONCE), len(judge.answered) + 4
        wait_until(lambda enough=enough: len(judge.answered) >= enough)
        process.kill()
        process.wait()
        project(*ONCE)
        counts = Counter(score[:2] for score in on_sessions(langfuse))
        assert counts == {(one, name): 1 for one in wanted for name in ("resolved", "leaks")}
    with project.ledger() as ledger, ledger.reading() as db:
        stored = map(json.loads, db.scalars(text("SELECT body FROM cases")))
        lengths = {case["id"]: len(case["turns"]) for case in stored if "turns" in case}
    assert lengths == {one: len(sessions[one]) for one in wanted}
    assert len(exported(project, "resolved")) == len(wanted)
    assert_rollups_are_a_recount(project)


def test_a_session_that_went_on_after_its_label_is_no_test_of_the_judge(project, langfuse, judge):
    def labelled_sessions():
        with project.ledger() as ledger, ledger.reading() as db:
            ids = [one.instrument for one in instruments.all_series(db)]
            assert list(reviewed.reviewed(db)) == []
            return [one.id for one, *_ in labelled.judged_and_labelled(db, "resolved", ids, ())]

    project.settings(EVERYTHING, JUDGE, RESOLVED)
    langfuse.add(chat("a", ago(hours=2), *GOOD) + chat("b", ago(hours=2), *GOOD))
    project(*ONCE)
    for session in "ab":
        for name in ("human.resolved", "human.overall"):
            langfuse.scores.label(None, name, "pass", "reviewer-1", session=session)
    project("review", "sync")
    assert sorted(labelled_sessions()) == ["session:a", "session:b"]
    # The turn is older than the labels, but nobody was shown it.
    langfuse.add(chat("b", ago(hours=1), ("It never came.", "WRONG"), first=3))
    assert project(*ONCE).json["sessions"]["flagged"] == 1
    project("review", "label", "b", "fail", "--by", "ann")
    assert labelled_sessions() == ["session:a"]
    project("review", "label", "b", "fail", "--by", "ann", "--name", "resolved")
    assert sorted(labelled_sessions()) == ["session:a", "session:b"]
