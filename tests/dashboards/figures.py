"""A ledger with every kind of figure, and a server whose ledger and clock a test can choose."""

import socket
import threading
from contextlib import contextmanager
from datetime import timedelta

import pytest
import uvicorn

from shadowscore.dashboards.access import Access
from shadowscore.dashboards.app import create_app
from shadowscore.integrations.langfuse.scores import LangfuseScores
from shadowscore.ledger import retention
from shadowscore.scorer.times import floor_time, utc_now
from shadowscore.workers.settings import load_settings
from shadowscore.workers.wiring import Wiring
from tests.doubles.judge import SETTINGS as JUDGE
from tests.doubles.judge import ScriptedJudge
from tests.doubles.langfuse import FakeLangfuse
from tests.doubles.traces import row
from tests.feedback.support import ONCE, give
from tests.rates.support import LEAK, draw
from tests.servers import wait_until

HOUR = timedelta(hours=1)
# Two days long, so that a chart joins two hours to a point, and starting on an odd hour.
START = floor_time(utc_now(), 2 * HOUR) - 49 * HOUR
END = START + 48 * HOUR
NUMBERS = range(144)
PRUNED = range(12)
CHECKS = """
from shadowscore import Result

def number(case):
    return int(case.question.split()[1])

def exact(case):
    if number(case) % 11 == 0:
        raise ValueError("it broke")
    if number(case) % 7 == 0:
        return Result.not_applicable("nothing to check")
    return Result.failed("a multiple of four") if number(case) % 4 == 0 else Result.ok()

def grade(case):
    return [0.25, 0.35, 0.31, 10.0, 12.0][number(case) % 5]
"""
SETTINGS = """
[sampling]
rate = 0.5
[[sampling.rules]]
names = ["refund"]
rate = 1
[evaluators.leaks]
rate = 1
[evaluators.exact]
kind = "python"
use = "checks.py:exact"
[evaluators.grade]
kind = "python"
use = "checks.py:grade"
[evaluators.intent]
kind = "criterion"
question = "What does the user want?"
choices = { refund = "Money back", other = "Anything else" }
[feedback]
scores = ["thumbs", "topic", "toxicity"]
[feedback.toxicity]
higher_is_better = false
[[alerts.floors]]
score = "leaks"
at_least = 1
"""


def name_of(number):
    return "chat" if number % 3 else "refund"


def leaks(number):
    return number % 10 == 5


SAMPLED = [n for n in NUMBERS if name_of(n) == "refund" or draw(f"t{n}") < 0.5]
SCORED = [n for n in SAMPLED if n % 11 and n % 7]
"""Those to which `exact` gives a value."""


def _trace(number):
    said = {
        "input": f"Question {number} on a {name_of(number)}?",
        "output": LEAK if leaks(number) else f"Answer <b>{number}.",
    }
    about = {"traceName": name_of(number), "release": "ab"[number % 2], "userId": f"u{number}"}
    return row(f"t{number}", "root", START + HOUR * (number + 0.5) / 3, **said, **about)


def fill(project):
    """Three traces an hour. The first twelve are pruned, and three are labelled."""
    (project.folder / "checks.py").write_text(CHECKS)
    project.settings(JUDGE, SETTINGS)
    with (
        FakeLangfuse() as langfuse,
        ScriptedJudge() as judge,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setattr(LangfuseScores, "confirm_after", timedelta())
        project.env |= langfuse.env | judge.env
        langfuse.add(map(_trace, PRUNED))
        project(*ONCE)
        with project.ledger() as ledger, ledger.writing() as db:
            retention.prune(db, -HOUR)
        langfuse.add(map(_trace, NUMBERS[len(PRUNED) :]))
        for number in NUMBERS[24:64]:
            on = {"at": START + HOUR * (number + 1) / 3, "traceId": f"t{number}"}
            give(langfuse, number, number % 8 > 2, **on)
            give(langfuse, number, ["a&b", "late", 3][number % 5 % 3], name="topic", **on)
            give(langfuse, number, [0.25, 0.5, "high"][number % 5 % 3], name="toxicity", **on)
        project(*ONCE)
    for number, answer in ((30, "fail"), (33, "fail"), (39, "pass")):
        project("review", "label", f"t{number}", answer)


@contextmanager
def site_of(project):
    wiring = Wiring(load_settings(project.folder / "shadowscore.toml"), project.env)
    with project.ledger() as wiring.ledger:
        yield wiring.site(Access())


@contextmanager
def serving(site):
    """Gives the application, whose `state.site` may be replaced, and its address."""
    app = create_app(site)
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, lifespan="off", ws="none"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            wait_until(lambda: server.started, what="the dashboard")
            yield app, f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()
