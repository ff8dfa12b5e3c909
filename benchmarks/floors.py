"""How soon floors page, and how often they do so for nothing.

python -m benchmarks.floors [first_failure] [rates]
"""

import random
import sys
import time
from datetime import UTC, datetime, timedelta
from statistics import median

from benchmarks.speed import project
from shadowscore.scorer.drift.settings import DriftSettings
from shadowscore.scorer.evaluator import Scale
from shadowscore.scorer.floors.settings import Floor
from shadowscore.scorer.floors.watch import FloorState, FloorWatch, alarm_budget
from shadowscore.scorer.people import Reading
from tests.doubles.http import Receiver
from tests.doubles.langfuse import FakeLangfuse
from tests.doubles.traces import ago, row
from tests.servers import wait_until

START, FLOOR = datetime(2026, 1, 5, tzinfo=UTC), Floor(score="good", at_least=0.9)
POLL_S, SETTLE_S, RUNS = 5, 2, 40
SETTINGS = f"""
[source]
poll = "{POLL_S}s"
settle = "{SETTLE_S}s"
[evaluators.tool_approval]
tools = ["refund"]
rate = 1
[[alerts.floors]]
score = "tool_approval"
at_least = 1
[[alerts.channels]]
name = "hook"
kind = "webhook"
url_env = "HOOK_URL"
secret_env = "HOOK_SECRET"
"""


def first_failure():
    waits = []
    with FakeLangfuse() as langfuse, Receiver() as hook, project(langfuse.env) as user:
        user.settings(SETTINGS)
        user.env |= {"HOOK_URL": hook.url, "HOOK_SECRET": "a-secret-of-the-benchmark"}
        user.start("run", "--port", 0)
        wait_until(lambda: "dashboard is at" in user.log)

        def pages():
            notices = (one for request in hook.requests for one in request.json["notices"])
            return [one["alert"]["id"] for one in notices if one["change"] == "raised"]

        for number in range(8):
            time.sleep(random.Random(number).uniform(0, POLL_S))
            root = row(f"t{number}", "root", ago(seconds=1), input="Go.", output="Done.")
            call = row(f"t{number}", "refund", ago(seconds=1), parent="root", type="TOOL")
            langfuse.add([root, call | {"output": "paid"}])
            settled = time.monotonic() + SETTLE_S
            wait_until(lambda number=number: len(pages()) > number)
            waits.append(time.monotonic() - settled)
            user("alerts", "resolve", pages()[-1], "--by", "benchmark")
    yield f"settled to page, polled every {POLL_S} s: median {median(waits):.1f} s"
    yield f"the longest of {len(waits)}: {max(waits):.1f} s"


def hours_to_page(rate, turns, seed):
    """Of 30 days at 50 results an hour. A user's turns all go the same way."""
    chance = random.Random(seed)
    watch = FloorWatch(FLOOR, Scale(), alarm_budget(DriftSettings(), [FLOOR]), FloorState())
    for hour in range(720):
        readings = []
        for user in range(50 // turns):
            at, value = START + timedelta(hours=hour, minutes=user), int(chance.random() < rate)
            readings += [Reading(at, value, person=f"{hour} {user}")] * turns
        if watch.see(readings):
            return hour + 1
    return None


def rates():
    for rate, turns in ((0.9, 1), (0.9, 10), (0.85, 1), (0.8, 1), (0.8, 10)):
        hours = [one for seed in range(RUNS) if (one := hours_to_page(rate, turns, seed))]
        soon = f", after a median of {median(hours):g} hours" if hours else ""
        yield f"{rate:.0%} under a floor of 90%, {turns} a user: {len(hours)} of {RUNS} page{soon}"


if __name__ == "__main__":
    measures = {one.__name__: one for one in (first_failure, rates)}
    for name in sys.argv[1:] or measures:
        for line in measures[name]():
            print(line, flush=True)
