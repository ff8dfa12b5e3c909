"""One project with traces, runs and comparisons, for the tests of looking into them."""

import pytest

from tests.dashboards.conftest import serve
from tests.doubles.judge import SETTINGS as JUDGE
from tests.doubles.judge import ScriptedJudge, criterion, refusal, sections, support
from tests.integrations.reader.traces import assistant, calling, user
from tests.project import Project

SETTINGS = """
[source]
kind = "file"
path = "traces.jsonl"
[sampling]
rate = 1
[feedback]
scores = ["thumbs"]
[evaluators.figures]
[evaluators.tool_approval]
tools = ["cancel_*"]
[evaluators.support]
[evaluators.kind]
kind = "criterion"
statement = "The assistant is kind."
"""
FLAGGED = "4bf92f3577b34da6a3ce929d0e0e4736"
FEES = [{"id": "fees", "text": "A change costs $150 and takes 15 days."}]
DOUBTED = "A bag costs $15"


def _agent():
    messages = []
    for number in range(30):
        messages += [user(f"Look up trip {'ab' * number}."), *_calls("find_trip"), assistant("Ok.")]
        if number == 20:
            messages += [user("What would that cost?"), *_calls("cancel_trip"), assistant("Gone.")]
    return {"id": "agent", "messages": messages}


def _calls(tool):
    return [calling(tool), {"role": "tool", "name": tool, "content": "done"}]


def _traces():
    answers = {
        FLAGGED: "A change costs $150 and takes 15 days. A seat costs $15.",
        "doubted": f"A change costs $150. {DOUBTED}.",
        "gap": "That is your own fault, as I said, so stop asking me now.",
        "wide": "料金は１５０ドルです。自分で調べて。",
        "clean": "A change costs $150.",
        "refused": "No comment.",
    }
    asked = {"question": "What does it cost?", "evidence": FEES}
    rows = [{"id": key, "answer": text} | asked for key, text in answers.items()]
    disliked = {"id": "disliked", "answer": answers["clean"], "scores": {"thumbs": False}}
    return [*rows, disliked | asked, _agent()]


def _judge(body):
    answer = sections(body).get("answer", "")
    if body["response_format"]["json_schema"]["name"] == "support":
        if DOUBTED in answer:
            return support("unsupported", (DOUBTED, "fees", "", "unsupported"))
        if answer.startswith("A change"):
            return support("supported", (answer, "fees", "costs $150", "supported"))
        return support("no_claims")
    if "No comment" in answer:
        return refusal(400, "content_filter", "The content was filtered.")
    quotes = {"fault": "your own fault [...] stop asking me", "料金": "150ドル"}
    failed = (criterion("fail", quote, "answer") for key, quote in quotes.items() if key in answer)
    return next(failed, criterion("pass"))


def _add_runs(project):
    """Of 150 cases, 120 always fail `patterns`. 24 more fail it in `worse`, and 3 in `slip`."""
    (project.folder / "eval.toml").write_text('[evaluators.patterns]\nforbidden = ["sorry"]')
    ids = {}
    for name, failing in (("baseline", 120), ("slip", 123), ("worse", 144)):
        rows = [
            {"id": f"c{n:03}", "question": f"Case {n}?", "answer": "sorry" if n < failing else "Ok"}
            for n in range(150)
        ]
        # As in CI, the baseline was made elsewhere and is only a file here.
        env = {"SHADOWSCORE_DATABASE_URL": "sqlite:///other.db"} if name == "baseline" else {}
        command = ("eval", project.write("set.jsonl", rows), "--out", f"{name}.json", "--json")
        ids[name] = project(*command, "--config", "eval.toml", **env).json["eval_run_id"]
    project("gate", "worse.json", "--baseline", "baseline.json", "--config", "eval.toml", code=1)
    return ids


def pairs():
    """`new` wins 75 of 100, and is answer_a in every other row."""
    for number in range(100):
        models, new_wins = ("new", "old")[:: 1 if number % 2 else -1], number < 75
        a_wins = new_wins == (models[0] == "new")
        verdicts = ("A_better", "B_better")[:: 1 if a_wins else -1]
        yield (
            {"question": "?", "answer_a": "One.", "answer_b": "Two."}
            | dict(zip(("model_a", "model_b"), models, strict=True))
            | dict(zip(("verdict_ab", "verdict_ba"), verdicts, strict=True))
        )


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("investigating"))
    project.write("traces.jsonl", _traces())
    project.settings(JUDGE, SETTINGS)
    with ScriptedJudge() as judge:
        judge.script = _judge
        project.env |= judge.env
        project.first_run = project("run", "--once")
        lenient = SETTINGS.replace('["cancel_*"]', '["cancel_*"]\nuser_pattern = "cost"')
        (project.folder / "lenient.toml").write_text(JUDGE + lenient)
        project.rescored = project("rescore", "--since", "1d", "--config", "lenient.toml")
        project.runs = _add_runs(project)
        project.compared = project("compare", project.write("pairs.jsonl", pairs()))
        try:
            project.url = serve(project, "serve")
            yield project
        finally:
            project.stop()
