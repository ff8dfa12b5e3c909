"""Each check through the `score` command: a case that passes, one that fails, and nothing to do."""

import tomllib
from pathlib import Path

import pytest

from shadowscore.scorer.case import Case, Passage
from shadowscore.scorer.checks.obligations import Obligations
from tests.shared_data import data_file, data_rows

PASS, FAIL, NOTHING, MISSING = True, False, "not_applicable", "missing_input"
RULE = ["An inspection is required before restarting the pump."]
TORQUE = ["Tighten bolt AB-12 to 45 Nm."]
VERSIONED = [{"id": "manual#4", "version": "7", "text": "Oil it weekly."}]


def calls(*names):
    return {
        "answer": "Done.",
        "tool_calls": [{"name": n} if isinstance(n, str) else n for n in names],
    }


def chat(*turns):
    """A user's words, or None for a call of create_job."""
    call = {"id": "c", "type": "function", "function": {"name": "create_job", "arguments": "{}"}}
    return {
        "messages": [
            {"role": "user", "content": turn}
            if turn
            else {"role": "assistant", "tool_calls": [call]}
            for turn in turns
        ]
    }


APPROVED = {"name": "request_approval", "result": {"approved": True}}
REFUSED = {"name": "request_approval", "result": {"approved": False}}
BROKEN = {"name": "search", "error": "timed out"}
CASES = {
    "outcome": [
        ({"outcome": "abstain", "expected": "abstain"}, PASS),
        ({"outcome": "answer", "expected": "clarify"}, FAIL),
        ({"outcome": "shrug"}, FAIL),
        ({"answer": "Yes."}, NOTHING),
    ],
    "tool_allowlist": [
        (calls("propose_job") | {"allowed": ["propose_job"]}, PASS),
        (
            {"outcome": "request_approval", "calls": ["create_job"], "allowed": ["propose_job"]},
            FAIL,
        ),
        (calls("search") | {"allowed": []}, FAIL),
        (calls("search"), NOTHING),
    ],
    'tool_approval\ntools = ["create_*"]': [
        (calls(APPROVED, "create_job"), PASS),
        (calls("create_job", APPROVED), FAIL),
        (calls(REFUSED, "create_job"), FAIL),
        (calls("create_job") | {"metadata": {"approved": True}}, PASS),
        (chat("Yes, go ahead.", None), PASS),
        (chat("Fix the pump.", None, "Yes."), FAIL),
        (calls("search"), NOTHING),
    ],
    'tool_order\norder = ["search", "write"]': [
        (calls("search", "write"), PASS),
        (calls("write", "search"), FAIL),
        (calls("other"), NOTHING),
    ],
    'tool_arguments\nschemas.write = {type = "object", required = ["id"]}': [
        (calls({"name": "write", "arguments": {"id": 1}}), PASS),
        (calls({"name": "write", "arguments": {}}), FAIL),
        (calls("other"), NOTHING),
    ],
    "tool_errors": [(calls(BROKEN, "search"), PASS), (calls(BROKEN), FAIL), (calls(), NOTHING)],
    "tool_loops": [(calls(BROKEN, BROKEN), PASS), (calls(*[BROKEN] * 4), FAIL), (calls(), NOTHING)],
    "tool_result\ntool = 'write'\nexpect = 'result.saved'": [
        (calls({"name": "write", "result": {"saved": True}}), PASS),
        (calls({"name": "write", "result": {"saved": False}}), FAIL),
        (calls("other"), NOTHING),
    ],
    "state\nexpect = 'metadata.jobs == `1`'": [
        ({"answer": "Done.", "jobs": 1}, PASS),
        ({"answer": "Done.", "jobs": 2}, FAIL),
    ],
    "overlap": [
        ({"answer": "Tighten the bolt to 45 Nm.", "evidence": TORQUE}, PASS),
        (
            {"answer": "Penguins migrate across frozen deserts every spring.", "evidence": TORQUE},
            FAIL,
        ),
        (
            {"answer": "ポンプは毎週点検します。", "evidence": ["ポンプは毎週点検してください。"]},
            PASS,
        ),
        (
            {
                "answer": "明日は東京で雪が降るでしょう。",
                "evidence": ["ポンプは毎週点検してください。"],
            },
            FAIL,
        ),
        ({"answer": "The manual does not say.", "evidence": TORQUE}, NOTHING),
        ({"outcome": "abstain"}, NOTHING),
        ({"answer": "Tighten the bolt to 45 Nm."}, NOTHING),
    ],
    "figures": [
        ({"answer": "Bolt AB-12 takes 45 Nm.", "evidence": TORQUE}, PASS),
        ({"answer": "Bolt AB-12 takes 54 Nm.", "evidence": TORQUE}, FAIL),
        ({"answer": "Bolt AB-12 takes 45 psi.", "evidence": TORQUE}, FAIL),
        ({"answer": "Bolt AB-13 takes 45 Nm.", "evidence": TORQUE}, FAIL),
        ({"answer": "Tighten the bolt.", "evidence": TORQUE}, NOTHING),
    ],
    "citations": [
        ({"answer": "Oil it weekly [manual#4].", "evidence": VERSIONED}, PASS),
        ({"answer": "Oil it weekly [manual#9].", "evidence": VERSIONED}, FAIL),
        ({"answer": "Oil it weekly [manual#4 v6].", "evidence": VERSIONED}, FAIL),
        ({"answer": "Oil it weekly.", "evidence": VERSIONED}, NOTHING),
    ],
    "obligations": [
        ({"answer": "You must inspect the pump before restarting it.", "evidence": RULE}, PASS),
        ({"answer": "An inspection is recommended before restarting.", "evidence": RULE}, FAIL),
        ({"answer": "An inspection is helpful whenever convenient.", "evidence": RULE}, FAIL),
        (
            {"answer": "An inspection is required after restarting the pump.", "evidence": RULE},
            FAIL,
        ),
        ({"answer": "The pump is blue.", "evidence": ["The pump is blue."]}, NOTHING),
    ],
    "answered": [
        ({"answer": "Yes."}, PASS),
        ({"answer": " "}, FAIL),
        ({"answer": "It is", "finish_reason": "length"}, FAIL),
        ({"answer": "", "error": "timeout"}, FAIL),
    ],
    'output_schema\nschema = {type = "object", required = ["id"]}': [
        ({"answer": '{"id": 1}'}, PASS),
        ({"answer": "{}"}, FAIL),
        ({"answer": "id: 1"}, FAIL),
    ],
    "patterns\nrequired = ['Regards']\nforbidden = ['(?i)guarantee']": [
        ({"answer": "Regards"}, PASS),
        ({"answer": "Bye"}, FAIL),
        ({"answer": "Guaranteed. Regards"}, FAIL),
    ],
    "leaks": [
        ({"answer": "Write to help@example.test.", "evidence": ["Mail help@example.test"]}, PASS),
        ({"answer": "Her card is 4539 1488 0343 6467."}, FAIL),
    ],
    'latency\nlimit = "2s"': [
        ({"answer": "A", "latency_s": 1}, PASS),
        ({"answer": "A", "latency_s": 3}, FAIL),
    ],
    "cost\nlimit_usd = 0.1": [
        ({"answer": "A", "cost_usd": 0.05}, PASS),
        ({"answer": "A", "cost_usd": 0.2}, FAIL),
        ({"answer": "A"}, MISSING),
    ],
}


@pytest.mark.parametrize("settings", CASES, ids=lambda text: text.split()[0])
def test_check(project, settings):
    name, _, keys = settings.partition("\n")
    project.settings(f"[evaluators.{name}]\n{keys}")
    rows, expected = zip(*CASES[settings], strict=True)
    found = [row["scores"][name] for row in project.score(*rows)]
    assert (
        tuple(one["passed"] if one["status"] == "scored" else one["status"] for one in found)
        == expected
    )
    assert all(one["value"] is None for one in found if one["status"] != "scored")


def test_heuristics_flag_a_trace_and_never_decide_it(project):
    (row,) = project.score({"answer": "Bolt AB-12 takes 54 Nm.", "evidence": TORQUE})
    assert (row["passed"], row["flags"]) == (True, ["heuristic:figures"])


def test_a_users_evaluator_that_raises_or_hangs_harms_no_other(project):
    (project.folder / "mine.py").write_text(
        "import time\n"
        "def polite(case):\n"
        "    time.sleep(60 * (case.answer == 'hang'))\n"
        "    return 1 / (case.answer != 'raise') > 0 and 'please' in case.answer\n"
    )
    project.settings(
        '[evaluators.polite]\nkind = "python"\nuse = "mine.py:polite"\ntimeout = "0.3s"'
    )
    rows = project.score(*({"answer": text} for text in ("please", "raise", "hang", "no")))
    assert [row["scores"]["polite"]["status"] for row in rows] == [
        "scored",
        "error",
        "error",
        "scored",
    ]
    assert [row["passed"] for row in rows] == [True, None, None, False]


def test_approval_reproduces_the_keyword_count_on_airline_runs(project):
    tools = '["book_reservation", "cancel_reservation", "update_reservation_*"]'
    project.settings(f"[evaluators.tool_approval]\ntools = {tools}\nuser_pattern = '(?i)\\byes\\b'")
    rows = project("score", data_file("tau_airline.jsonl"), "--json").rows
    failed = [row["scores"]["tool_approval"] for row in rows if row["passed"] is False]
    assert len(rows) == len(data_rows("tau_airline.jsonl")) == 120
    assert (len(failed), sum(len(one["details"]["calls"]) for one in failed)) == (26, 58)


def test_obligations_on_generated_rewordings():
    rules = tomllib.loads(Path(__file__).with_name("paraphrases.toml").read_text())["rules"]

    def flagged(kind):
        cases = (
            Case(id="1", answer=answer, evidence=[Passage(id="p", text=rule["evidence"])])
            for rule in rules
            for answer in rule[kind]
        )
        found = [Obligations().evaluate(case).passed is False for case in cases]
        return sum(found) / len(found)

    assert flagged("kept") <= 0.05
    assert flagged("changed") >= 0.85
