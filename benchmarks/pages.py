"""How fast the overview, a score's page and the list of traces answer on a large ledger.

python -m benchmarks.pages [RESULTS]...

The results lie in 30 days, so ten times as many is ten times the traffic in every range.
"""

import re
import sys
import time
from collections import defaultdict
from datetime import timedelta
from statistics import median

import httpx
import numpy as np
from sqlalchemy import insert, text

from benchmarks.speed import project
from shadowscore.ledger.alerts import bands
from shadowscore.ledger.review import audit
from shadowscore.ledger.schema.pipeline import slices
from shadowscore.ledger.scores import instruments, rollups
from shadowscore.scorer.drift.subject import Band, Subject
from shadowscore.scorer.tally import ALL_TRAFFIC, Tally
from shadowscore.scorer.times import floor_time, utc_now
from shadowscore.workers.settings import Settings
from tests.servers import wait_until

HOUR, HOURS, SCORES = timedelta(hours=1), 720, 12
SEGMENTS = [(key, f"{key}-{n}") for key in ("name", "model", "release") for n in range(4)]
ROWS = """
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < :traces)
INSERT INTO traces (key, source, trace_id, timestamp, probability, live, found_at, state, suspect,
    failures, steps, priority, finished_at)
SELECT i, 'langfuse', 't' || i, :start + i * :gap, 0.05, 1, :start, 'scored', 0, 0, 1, i % 10 = 0,
    :start FROM n;
INSERT INTO results (trace_key, name, instrument, timestamp, role, status, value, probability,
    reason)
SELECT key, series.name, instrument, timestamp, role, 'scored', 1 - priority, 0.05, ''
FROM traces CROSS JOIN series;
INSERT INTO review_items (trace_key, audit, priority, shuffle, arrived_at, reviewers, second_look)
SELECT key, 0, 1, 0, timestamp, 0, 0 FROM traces WHERE priority;
INSERT INTO cases SELECT trace_key, :start, '', '{}', 0 FROM review_items
"""


def fill(db, results, hours=HOURS):
    instruments.register(db, Settings().suite())
    every, dice = instruments.all_series(db), np.random.default_rng(0)
    assert len(every) == SCORES
    traces, start = results // SCORES, floor_time(utc_now(), HOUR) - hours * HOUR
    given = {"traces": traces, "start": start.timestamp(), "gap": hours * 3600 / traces}
    for statement in ROWS.split(";"):
        db.execute(text(statement), given)
    each = traces // hours
    for hour in range(hours):
        at, cells, seen = start + hour * HOUR, defaultdict(Tally), []
        for series in every:
            good = int(dice.binomial(each, 0.9))
            for segment in (ALL_TRAFFIC, *SEGMENTS):
                tally = Tally(each, each - good, each, each, good, good)
                cells[rollups.Cell(series.name, series.instrument, segment, at)] = tally
            band = Band(at, at + HOUR, each, good / each, 0.9, 0.3 / each**0.5)
            seen.append((Subject.of_score(series.name, series.instrument), band))
        rollups.add(db, cells)
        rollups.admit(db, floor_time(at, 24 * HOUR), SEGMENTS)
        bands.store(db, seen)
        keys = range(hour * each + 1, (hour + 1) * each + 1)
        audit.add_chances(
            db, [audit.Chance(k, at, k % 10 == 0, 20, 0.01, k == keys[0]) for k in keys]
        )
        listed = {"source": "langfuse", "filtered": 0, "policy": "", "listed_at": at, "final": True}
        db.execute(insert(slices).values(start=at, end=at + HOUR, seen=20 * each, **listed))


def measure(results):
    with project({}) as user:
        with user.ledger() as ledger, ledger.writing() as db:
            fill(db, results)
        user.start("serve", "--port", 0)
        wait_until(lambda: "dashboard is at" in user.log)
        with httpx.Client(base_url=re.search(r"http://\S+\d", user.log)[0], timeout=60) as client:
            for path in (
                "/",
                "/?range=30d",
                "/score?name=overlap",
                "/score?name=overlap&range=30d",
                "/traces",
                "/traces?name=overlap&result=failed",
            ):
                times = []
                for _ in range(9):
                    began = time.perf_counter()
                    client.get(path).raise_for_status()
                    times.append(time.perf_counter() - began)
                print(f"{results:,} results, {path}: {median(times) * 1000:.0f} ms", flush=True)


if __name__ == "__main__":
    for size in sys.argv[1:] or (1_000_000, 10_000_000):
        measure(int(size))
