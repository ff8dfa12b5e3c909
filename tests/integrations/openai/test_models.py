"""The defaults suit a model that reasons, and a model's shutdown is announced."""

import re
from datetime import timedelta
from pathlib import Path

import pytest
from openai.types.shared import chat_model

from shadowscore.integrations.openai.settings import JudgeSettings
from shadowscore.scorer.times import utc_now
from tests.doubles.http import HANG_UP, Reply
from tests.doubles.judge import MODEL
from tests.integrations.openai.support import CASE, GOOD, WEBHOOK, answer, error, judged, use

ROOT = Path(__file__).parents[3]


def reasoning_model(needs):
    def script(body):
        for name in ("temperature", "max_tokens"):
            if name in body:
                hint = " Use 'max_completion_tokens' instead." * (name == "max_tokens")
                return error(400, f"Unsupported parameter: '{name}'.{hint}", param=name)
        written = min(needs, body["max_completion_tokens"])
        usage = {"prompt_tokens": 1000, "completion_tokens": written}
        usage["completion_tokens_details"] = {"reasoning_tokens": written - 100}
        return answer(GOOD, usage=usage) if written == needs else answer("", "length", usage)

    return script


@pytest.mark.parametrize(("model", "calls"), [("gpt-6.2-sol", 1), ("our-deployment", 2)])
def test_a_model_that_reasons_gets_room_whatever_its_name(project, judge, model, calls):
    use(project, "prices = {input = 2, output = 10}\nconcurrency = 1", model)
    judge.script = reasoning_model(needs=9000)
    results = [
        row["scores"]["support"] for row in project.score(CASE, CASE | {"id": 2, "question": "?"})
    ]
    assert [(one["status"], one["provenance"]["calls"]) for one in results] == [
        ("scored", calls),
        ("scored", 1),
    ]


def test_the_users_limit_is_kept(project, judge):
    use(project, "max_output_tokens = 4000", "gpt-6.2-sol")
    judge.script = reasoning_model(needs=9000)
    result = judged(project)
    assert (result["status"], result["provenance"]["output_tokens"]) == ("invalid", 4000)


def test_room_to_reason_gives_way_to_a_small_budget_and_a_small_window(project, judge):
    use(project, model="gpt-6.2-sol", budget=0.1)
    assert judged(project)["status"] == "scored"
    use(project, model="gpt-6.2-sol")
    tight = error(413, "Request too large: Limit 8000, Requested 17000")
    judge.fault = lambda request: request.json["max_completion_tokens"] > 7000 and tight
    assert judged(project)["status"] == "scored"


def test_a_server_that_ignores_max_completion_tokens_still_gets_a_limit(project, judge):
    use(project, "prices = {input = 0, output = 0}\nmax_output_tokens = 700", "llama3.1:8b")
    judged(project)
    assert judge.answered[0]["max_tokens"] == 700


@pytest.mark.parametrize(
    ("refused", "message", "kept"),
    [
        (
            "max_tokens",
            "max_completion_tokens and max_tokens cannot both be set",
            "max_completion_tokens",
        ),
        ("max_completion_tokens", "Extra inputs: max_completion_tokens", "max_tokens"),
    ],
)
def test_the_limit_that_a_server_refuses_is_left_out(project, judge, refused, message, kept):
    use(project)
    judge.fault = lambda request: refused in request.json and error(400, message)
    assert judged(project)["status"] == "scored"
    assert judge.answered[0][kept] == 3000


def test_no_request_goes_without_a_limit(project, judge):
    use(project)
    judge.fault = lambda request: error(400, f"No {max(k for k in request.json if 'max_' in k)}")
    assert "Check [judge]" in judged(project, code=3)["reason"]


def test_limits_and_timeouts_are_no_part_of_the_fingerprint():
    settings = JudgeSettings(model="gpt-6.2-sol", daily_calls=1, max_output_tokens=9, timeout="9s")
    assert settings.identity() == {"model": "gpt-6.2-sol"}


def test_no_example_names_a_model_with_a_shutdown_date():
    _, deprecated = Path(chat_model.__file__).read_text().split("Deprecated values")
    pages = [ROOT / "README.md", ROOT / "cli/shadowscore.toml", *(ROOT / "docs").glob("*.md")]
    text = "".join(page.read_text(encoding="utf-8") for page in pages)
    named = set(re.findall(r'model"? ?[=:] "([^"]+)"', text))
    assert named
    assert [name for name in named if f'"{name}"' in deprecated] == []


def watch_a_file(project, model=MODEL):
    use(project, model=model)
    source = f'[source]\nkind = "file"\npath = "{project.write("t.jsonl", [CASE])}"'
    project.settings((project.folder / "shadowscore.toml").read_text(), source)


def in_days(days):
    return (utc_now() + timedelta(days=days)).date().isoformat()


def alerts_after_a_run(project):
    project("run", "--once")
    return project("alerts", "--json").rows


def test_a_shutdown_is_announced_30_days_ahead_until_the_model_is_changed(project, judge):
    watch_a_file(project)
    judge.models = [{"id": "other", "shutdown_date": in_days(1)}, {"id": MODEL}]
    judge.models[1]["shutdown_date"] = in_days(32)
    assert alerts_after_a_run(project) == []
    assert "shutdown date" not in project("doctor").out
    day = judge.models[1]["shutdown_date"] = in_days(30)
    assert f"shutdown date for {MODEL} is {day}" in project("doctor").out
    (alert,) = alerts_after_a_run(project)
    assert (alert["severity"], day in alert["summary"]) == ("warning", True)
    assert alerts_after_a_run(project) == [alert]
    judge.models = None
    assert alerts_after_a_run(project) == [alert]
    watch_a_file(project, "gpt-6.2-sol")
    (ended,) = alerts_after_a_run(project)
    assert ended["resolution"] == "The judge uses another model."


def test_a_shutdown_reaches_a_channel_and_stays_closed_once_accepted(
    project, langfuse, judge, receiver
):
    use(project)
    project.settings((project.folder / "shadowscore.toml").read_text(), WEBHOOK)
    project.env |= {"HOOK": receiver.url, "SECRET": "a-made-up-signing-key"}
    judge.models = [{"id": MODEL, "shutdown_date": in_days(3)}]
    (alert,) = alerts_after_a_run(project)
    assert in_days(3) in receiver.requests[0].raw.decode()
    project("alerts", "accept", alert["id"])
    (closed,) = alerts_after_a_run(project)
    assert closed["resolved_at"]


@pytest.mark.parametrize(
    "listing",
    [
        Reply(404, {}),
        Reply(200, "<html>"),
        Reply(200, {"data": None}),
        Reply(200, {"data": ["a"]}),
        Reply(200, {"data": [{"id": MODEL, "shutdown_date": "soon"}]}),
    ],
)
def test_a_provider_without_a_usable_list_is_no_trouble(project, judge, listing):
    watch_a_file(project)
    usual = judge.answer
    judge.answer = lambda request: listing if request.method == "GET" else usual(request)
    project.settings((project.folder / "shadowscore.toml").read_text(), "[sampling]\nrate = 1")
    assert "Warning" not in project("doctor").out


def test_doctor_tells_a_judge_that_hangs_up_from_one_that_is_not_there(project, judge):
    watch_a_file(project)
    judge.answer = lambda request: HANG_UP
    assert "broke off the connection" in project("doctor", code=3).out
