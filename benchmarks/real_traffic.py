"""The detectors on streams with weekends, heavy users, improvements and small volumes.

python -m benchmarks.real_traffic [--seed N] [--runs N] [PART OF A NAME]...

One score is simulated, and has an eighth of the false-alarm budget, as among eight.
"""

import argparse
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from statistics import median

import numpy as np

from benchmarks.streams import HOUR, KEY, SHARES, START, segment
from shadowscore.scorer.drift.replay import ScoreHistory
from shadowscore.scorer.drift.settings import DriftSettings
from shadowscore.scorer.drift.subject import Subject

DAY, WEEK, MONTH, SCORES = 24, 168, 720, 8
SETTINGS = DriftSettings(segments=(KEY,), false_alarms_per_month=1 / SCORES)
SUBJECT = Subject.of_score("support", "")


@dataclass(frozen=True)
class Stream:
    before: int
    """Hours before what is measured begins. Up to a week more is drawn at random."""
    after: int
    change: Callable = lambda hours: 0
    """What is added to the pass rate, by the hours since then."""
    rate: float = 0.9
    per_hour: float = 50
    weekend: float = 0
    weekend_hours: tuple[int, int] = (120, 48)
    """From Monday 00:00 UTC, and how many."""
    ids: int = 0
    turns: int = 1
    """Of one user in a row. With more than one, they all pass or all fail."""
    burst: int = 0
    """Failures of one more user, in each of the first `burst_hours`."""
    burst_hours: int = 1
    burst_users: int = 1


def drop(points):
    return lambda hours: -points * (hours >= 0)


WEEKENDS = Stream(2 * WEEK, MONTH, weekend=-0.06)
HEALTHY = {
    "Weekends 6 points lower": WEEKENDS,
    "The same in Los Angeles": replace(WEEKENDS, weekend_hours=(128, 48)),
    "Friday and Saturday 10 points lower": replace(WEEKENDS, weekend=-0.1, weekend_hours=(93, 48)),
    "Weekends 6 points higher": replace(WEEKENDS, weekend=0.06),
    "Weekends 6 points lower, 200 an hour": replace(WEEKENDS, per_hour=200),
    "15 a day": Stream(WEEK, MONTH, per_hour=15 / DAY),
    "One user id": Stream(WEEK, MONTH, ids=1),
    "Five user ids": Stream(WEEK, MONTH, ids=5),
    "Conversations of 10 turns that fail together": Stream(WEEK, MONTH, turns=10),
    "Two good days": Stream(WEEK, MONTH, lambda hours: 0.06 * ((hours >= 0) & (hours < 48))),
}
BLIPS = {
    "One user fails 25 times in an hour": Stream(WEEK, DAY, burst=25),
    "The same for six hours": Stream(WEEK, DAY, burst=25, burst_hours=6),
    "The same for an hour, at 15 a day": Stream(WEEK, DAY, per_hour=15 / DAY, burst=25),
    "An always-perfect score has two failures": Stream(WEEK, DAY, rate=1, burst=1, burst_users=2),
}
DROPS = {
    "10 points, with weekends 6 lower": replace(WEEKENDS, after=2 * DAY, change=drop(0.1)),
    "70% rose to 95% five days ago, and falls to 75%": Stream(
        2 * WEEK, 2 * DAY, lambda hours: 0.25 * (hours >= -5 * DAY) - 0.2 * (hours >= 0), rate=0.7
    ),
    "70% rose to 95% two days ago, and falls to 0": Stream(
        2 * WEEK, DAY, lambda hours: 0.25 * (hours >= -2 * DAY) - (hours >= 0), rate=0.7
    ),
    "90% slides to 80% over four weeks": Stream(
        WEEK, 4 * WEEK, lambda hours: -0.1 * np.clip(hours / (4 * WEEK), 0, 1)
    ),
    "15 a day, 90% to 70%, after one to two weeks": Stream(
        WEEK, WEEK, drop(0.2), per_hour=15 / DAY
    ),
    "15 a day, 90% to 70%, after four weeks": Stream(4 * WEEK, WEEK, drop(0.2), per_hour=15 / DAY),
    "10 points, all with one user id": Stream(WEEK, 2 * DAY, drop(0.1), ids=1),
    "10 points, all with five user ids": Stream(WEEK, 2 * DAY, drop(0.1), ids=5),
    "10 points, after eight steady weeks": Stream(8 * WEEK, 2 * DAY, drop(0.1)),
}
STREAMS = HEALTHY | BLIPS | DROPS


def results(stream, rng):
    """Gives the hour at which the measured part begins, and each result's hour, value and user."""
    first = int(rng.integers(WEEK))
    begins = first + stream.before + int(rng.integers(WEEK) * (stream.after != MONTH))
    hours = np.arange(first, begins + stream.after)
    load = stream.per_hour * (1 + 0.6 * np.cos((hours - 13) * 2 * np.pi / DAY)) / stream.turns
    at = np.repeat(hours, rng.poisson(load))
    is_weekend = (at - stream.weekend_hours[0]) % WEEK < stream.weekend_hours[1]
    rates = stream.rate + stream.weekend * is_weekend + stream.change(at - begins)
    users = rng.integers(stream.ids or 10**9, size=len(at))
    plans = rng.choice(len(SHARES), len(at), p=SHARES)
    columns = (at, rng.random(len(at)) < rates, users, plans)
    rows = list(zip(*(np.repeat(one, stream.turns).tolist() for one in columns), strict=True))
    for hour in range(begins, begins + stream.burst_hours):
        rows += [(hour, False, -1 - user, 0) for user in range(stream.burst_users)] * stream.burst
    return begins, rows


def news(name, seed):
    """The hours since the measured part began, and the alert, for each that is raised in it."""
    stream = STREAMS[name]
    begins, rows = results(stream, np.random.default_rng(seed))
    history, has_users = ScoreHistory(SETTINGS), stream.ids or stream.burst or stream.turns > 1
    times = {hour: START + hour * HOUR for hour in {row[0] for row in rows}}
    for hour, passed, user, plan in rows:
        whose = f"user {user}" if has_users else None
        history.add(SUBJECT, times[hour], float(passed), [segment(plan)], user_id=whose)
    found = [n.alert for n in history.replay().notices if n.change in ("raised", "escalated")]
    timed = [((alert.until - START) // HOUR - begins, alert) for alert in found]
    return [(hours, alert) for hours, alert in timed if hours > 0]


def pages(run):
    return [(hours, alert) for hours, alert in run if alert.severity == "critical"]


def outcome(name, runs):
    count = len(runs)
    if name in HEALTHY:
        false = sum(len(pages(run)) for run in runs)
        return f"{false * SCORES / count:.2f} false pages in 30 days ({false} in {count} scores)"
    if name in BLIPS:
        warned = [[alert for hours, alert in run if hours <= 12] for run in runs]
        named = sum(any("One user" in alert.summary for alert in own) for own in warned)
        paged = sum(bool(pages(run)) for run in runs)
        return f"Of {count}: {paged} paged, {sum(map(bool, warned))} warned, {named} named a user"
    first = [pages(run)[0] for run in runs if pages(run)]
    hours = median([hours for hours, _ in first] + [np.inf] * (count - len(first)))
    slow = sum(alert.gradual for _, alert in first)
    return f"Of {count}: {len(first)} paged, after a median of {hours:g} hours; {slow} said slow"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("names", nargs="*", default=[""])
    given = parser.parse_args()
    print("| Stream | Measured |\n|---|---|")
    with ProcessPoolExecutor() as pool:
        for row, name in enumerate(STREAMS):
            if any(part in name for part in given.names):
                seeds = [(given.seed, row, run) for run in range(given.runs)]
                runs = list(pool.map(partial(news, name), seeds))
                print(f"| {name} | {outcome(name, runs)} |", flush=True)


if __name__ == "__main__":
    main()
