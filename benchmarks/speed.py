"""Speed and memory, with arize-phoenix-evals beside us against the same local judge. Linux only.

python -m benchmarks.speed [throughput] [slots] [listing] [latency] [recovery] [memory] [start]
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from statistics import median, quantiles

import httpx
import psutil

from benchmarks.contestants import ANSWER, MODEL, PASSAGES, question
from shadowscore.scorer.checks.registry import DEFAULT_CHECKS
from tests.command import PROGRAM
from tests.doubles.langfuse import FakeLangfuse
from tests.doubles.traces import ago, rag_trace, row, trace_id, traffic
from tests.project import Project
from tests.servers import Redis, free_port, wait_until

ROOT = Path(__file__).parents[1]
JUDGE = f'[judge]\nmodel = "{MODEL}"\ndaily_budget_usd = 100000\n[evaluators.support]'
CHECKS = ",".join(DEFAULT_CHECKS)


def on_core(number):
    cores = sorted(os.sched_getaffinity(0))
    return lambda: os.sched_setaffinity(0, {cores[number]})


@contextmanager
def judge(median_s, log_sd=0.0):
    """On the last core, so that the contestant has the first to itself."""
    url = f"http://127.0.0.1:{(port := free_port())}"
    command = [sys.executable, "-m", "benchmarks.judge_server", *map(str, (port, median_s, log_sd))]
    server = subprocess.Popen(command, cwd=ROOT, preexec_fn=on_core(-1))
    try:
        wait_until(lambda: psutil.Process(server.pid).net_connections())
        yield {"OPENAI_BASE_URL": f"{url}/v1", "OPENAI_API_KEY": "none"}
    finally:
        server.kill()
        server.wait()


@contextmanager
def project(env):
    with tempfile.TemporaryDirectory() as folder:
        made = Project(Path(folder))
        made.env |= env
        try:
            yield made
        finally:
            made.stop()


def contestant(env, *arguments):
    command = [sys.executable, "-m", "benchmarks.contestants", *map(str, arguments)]
    env = os.environ | env | {"PYTHONPATH": str(ROOT), "PHOENIX_TELEMETRY_ENABLED": "false"}
    with tempfile.TemporaryDirectory() as folder:
        done = subprocess.run(
            command, cwd=folder, env=env, capture_output=True, text=True, preexec_fn=on_core(0)
        )
    assert done.returncode == 0, done.stderr[-3000:]
    return json.loads(done.stdout)


def throughput():
    entries = {
        "arize-phoenix-evals": ("peer", 2000),
        "shadowscore, support": ("pipeline", 5000, 1, "support"),
        "shadowscore, support and the ten default checks": (
            "pipeline",
            3000,
            1,
            f"support,{CHECKS}",
        ),
    }
    with judge(0.2) as env:
        rounds = [
            [contestant(env, *one)["per_second"] for one in entries.values()] for _ in range(3)
        ]
    rates = list(zip(*rounds, strict=True))
    for name, own in zip(entries, rates, strict=True):
        ratio = median(own) / median(rates[0])
        spread = f"{min(own):.0f} to {max(own):.0f}"
        yield f"{name}: {median(own):.0f} a second ({spread}), {ratio:.2f}×"


def slots():
    count, warm_s, measured_s = 64, 10, 90
    rows = [{"question": question(n), "answer": ANSWER, "evidence": PASSAGES} for n in range(3000)]
    with judge(3, 0.99) as env, Redis() as redis, project(env) as user:
        source = f'[source]\nkind = "file"\npath = "{user.write("t.jsonl", rows)}"'
        user.settings(source, "[sampling]\nrate = 1", JUDGE)
        user.start("run", "--once", SHADOWSCORE_REDIS_URL=redis.url)
        url = env["OPENAI_BASE_URL"].replace("/v1", "/calls")
        wait_until(lambda: httpx.get(url).json())
        time.sleep(warm_s + measured_s)
        calls = httpx.get(url).json()
    low = calls[0][0] + warm_s
    busy = sum(max(0, min(end, low + measured_s) - max(start, low)) for start, end in calls)
    yield f"slots busy through RQ: {busy / count / measured_s:.1%} of {count}; {len(calls)} calls"


def listing():
    with FakeLangfuse() as langfuse:
        langfuse.add(row(trace_id(n), "root", ago(hours=1, seconds=n / 2)) for n in range(60_000))
        rate = contestant(langfuse.env, "listing")["per_second"]
    yield f"listing and sampling: {rate:,.0f} traces a CPU second"


def latency():
    poll_s, settle_s, judge_s, count = 1, 2, 0.2, 600
    ended, sent = {}, {}

    def note(request):
        for event in request.json["batch"] if request.path.endswith("ingestion") else ():
            if event["body"]["name"] == "support":
                sent.setdefault(event["body"]["traceId"], time.monotonic())

    with judge(judge_s) as env, FakeLangfuse() as langfuse, project(env | langfuse.env) as user:
        langfuse.fault = note
        user.settings(
            f'[source]\npoll = "{poll_s}s"\nsettle = "{settle_s}s"\n[sampling]\nrate = 1', JUDGE
        )
        process = user.start("run", "--port", 0)
        wait_until(lambda: "dashboard is at" in user.log)
        for number in range(count):
            langfuse.add(rag_trace(number, ago(seconds=1)))
            ended[trace_id(number)] = time.monotonic()
            time.sleep(0.1)
        wait_until(lambda: len(sent) == count)
        memory = psutil.Process(process.pid).memory_info().rss / 2**20
    waits = [sent[one] - ended[one] - settle_s - poll_s - judge_s for one in ended]
    yield f"settled to sent, beyond poll and judge: p95 {quantiles(waits, n=20)[-1]:.1f} s"
    yield f"memory of that `run`, dashboard included: {memory:.0f} MB"


def recovery():
    with judge(2) as env, Redis() as redis, FakeLangfuse() as langfuse, project(env) as user:
        user.env |= langfuse.env | {"SHADOWSCORE_REDIS_URL": redis.url}
        user.settings("[sampling]\nrate = 1", JUDGE)
        langfuse.add(traffic(50, ago(minutes=30), ago(minutes=10)))
        worker, _ = user.start("work"), user.start("poll")
        wait_until(lambda: httpx.get(env["OPENAI_BASE_URL"].replace("/v1", "/calls")).json())
        worker.kill()
        killed = time.monotonic()
        user.start("work")
        wait_until(lambda: user.status["scored"] == 50)
        yield f"a killed worker's traces redone in {time.monotonic() - killed:.0f} s"


def memory():
    down = {"PHOENIX_COLLECTOR_ENDPOINT": f"http://127.0.0.1:{free_port()}"}
    with judge(0.2) as env:
        for seen in (100_000, 1_000_000):
            peak = contestant(env | down, "pipeline", seen, 0.05, "support")["peak_mb"]
            yield f"peak memory, {seen:,} traces seen, every eval span unsent: {peak:.0f} MB"


def start():
    with project({}) as user:
        user("status")
        for command in ("--help", "status"):
            times = []
            for _ in range(7):
                began = time.perf_counter()
                subprocess.run(
                    [*PROGRAM, command], cwd=user.folder, check=True, capture_output=True
                )
                times.append(time.perf_counter() - began)
            yield f"{command}: {median(times):.2f} s"


if __name__ == "__main__":
    measures = {
        one.__name__: one for one in (throughput, slots, listing, latency, recovery, memory, start)
    }
    for name in sys.argv[1:] or measures:
        for line in measures[name]():
            print(line, flush=True)
