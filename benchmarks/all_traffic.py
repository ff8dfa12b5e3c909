"""An exact check on all traffic, a judge, and large traces, as a whole `run --once` from a file.

python -m benchmarks.all_traffic [--release FOLDER] [check] [judged] [memory]

FOLDER holds an earlier release to measure too: pip install --no-deps --target FOLDER SOURCE
"""

import argparse
import json
import random
import time
import uuid
from collections import defaultdict
from datetime import timedelta
from itertools import product
from statistics import median

from benchmarks.commands import ledger_bytes, run
from benchmarks.contestants import ANSWER, SLOTS, START, evidence, question
from benchmarks.speed import JUDGE, contestant, judge, project
from shadowscore.scorer.checks.registry import DEFAULT_CHECKS

SOURCE = '[source]\nkind = "file"\npath = "traces.jsonl"'
EVERYTHING = "[sampling]\nrate = 1"
APPROVAL = '[evaluators.tool_approval]\ntools = ["cancel_*"]\napproval_tools = ["ask_approval"]'
CHECK_TABLES = [f"[evaluators.{name}]" for name in DEFAULT_CHECKS]


def traces(count, padding):
    """One in ten cancels an order, and one in a thousand does so without approval."""
    chance = random.Random(0)
    for number in range(count):
        calls = [{"name": "look_up", "arguments": {"pump": number}, "result": {"found": True}}]
        if number % 10 == 0:
            asked = {"name": "ask_approval", "arguments": {}, "result": {"approved": True}}
            calls += [asked] * bool(number % 1000)
            calls += [{"name": "cancel_order", "arguments": {"id": number}, "result": "done"}]
        yield {
            "id": uuid.UUID(int=chance.getrandbits(128)).hex,
            "timestamp": (START + timedelta(seconds=number)).isoformat(),
            "name": "support-agent",
            "model": "app-1",
            "release": "2026.1",
            "user_id": f"user-{chance.randrange(5000)}",
            "question": question(number),
            "evidence": evidence(number, padding),
            "tool_calls": calls,
            "answer": ANSWER,
        }


def check(releases, count=30_000):
    for name, release in releases.items():
        with project({}) as user:
            size = (user.folder / user.write("traces.jsonl", traces(count, 11))).stat().st_size
            user.settings(SOURCE, *((EVERYTHING, APPROVAL) if release else (APPROVAL, "rate = 1")))
            used = run(user.folder, "run", "--once", release=release)
            stored = ledger_bytes(user.folder) / count
            run(user.folder, "export", "--out", "all.jsonl", release=release)
            rows = map(json.loads, (user.folder / "all.jsonl").read_text().splitlines())
            assert sum(row["passed"] is False for row in rows) == count / 1000
        yield (
            f"{name}: {count / used.cpu_s:,.0f} traces of {size / count:,.0f} B a CPU second, "
            f"{stored:,.0f} B of ledger each"
        )


def judged(releases, count=5000, rounds=3):
    """Ours is timed from start to exit, and the peer both so and without its imports."""
    support = JUDGE.replace("[judge]", f"[judge]\nconcurrency = {SLOTS}") + "\norder_probe = 0"
    suites = {"support": [], "support and the default checks": CHECK_TABLES}
    rows = list(traces(count, 80))

    def ours(env, release, tables):
        with project(env) as user:
            user.write("traces.jsonl", rows)
            user.settings(SOURCE, EVERYTHING, support, *tables)
            seconds = run(user.folder, "run", "--once", env=env, release=release).seconds
            assert user.status["scored"] == count
        return count / seconds

    bare, whole, rates = [], [], defaultdict(list)
    with judge(0.2) as env:
        for _ in range(rounds):
            start = time.perf_counter()
            bare.append(contestant(env, "peer", count, 80)["per_second"])
            whole.append(count / (time.perf_counter() - start))
            for (name, release), (what, tables) in product(releases.items(), suites.items()):
                rates[f"{name}, {what}"].append(ours(env, release, tables))
    peer, with_imports = median(bare), median(whole)
    yield f"arize-phoenix-evals: {peer:.0f} judged traces a second, {with_imports:.0f} with imports"
    for name, own in rates.items():
        rate = median(own)
        yield f"{name}: {rate:.0f}, {rate / peer:.2f}× and {rate / with_imports:.2f}×"


def memory(releases):
    for name, release in releases.items():
        for what, tables in (("default checks", []), ("and a judge", [JUDGE])):
            with judge(0.2) as env, project({}) as user:
                user.write("traces.jsonl", traces(300, 40_000))
                user.settings(SOURCE, EVERYTHING, *(one.partition("[eval")[0] for one in tables))
                used = run(user.folder, "run", "--once", env=env, release=release)
            yield f"{name}, 300 traces of 1 MB, {what}: {used.peak_mb:.0f} MB"


if __name__ == "__main__":
    measures = {one.__name__: one for one in (check, judged, memory)}
    parser = argparse.ArgumentParser()
    parser.add_argument("--release")
    parser.add_argument("measures", nargs="*", default=list(measures))
    given = parser.parse_args()
    releases = {"this release": None} | ({"earlier": given.release} if given.release else {})
    for measure in given.measures:
        for line in measures[measure](releases):
            print(line, flush=True)
