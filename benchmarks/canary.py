"""False winners and the time to a verdict, for a watcher who looks all the time.

python -m benchmarks.canary [--seed N] [--runs N]
"""

import argparse
from dataclasses import dataclass
from datetime import timedelta
from statistics import median

import numpy as np

from benchmarks.streams import START
from shadowscore.scorer.canary.comparing import ScoreResults, compare
from shadowscore.scorer.canary.report import ArmResult, Arms
from shadowscore.scorer.evaluator import Scale

ARMS = Arms(by="release", old="1", new="2")


@dataclass(frozen=True)
class Design:
    traces: int = 10_000
    rate: float = 0.9
    drop: float = 0
    turns: int = 1
    """Of each user, who keeps to one arm. They all pass or all fail."""
    share: tuple[float, float] = (0.5, 0.5)
    """Of the new arm, in the first and the second half."""
    later: float = 0
    """What both arms lose in the second half."""
    hard: tuple[float, float] = (0, 0)
    """Each arm's share of a task that passes 30 points less."""
    steered: bool = False


EQUAL = {
    "Half of the traffic each": Design(),
    "A harder mix in the new arm, with `--segment`": Design(hard=(0.2, 0.6)),
    "20 turns a user, which pass or fail together": Design(traces=20_000, turns=20),
    "A canary on 5%, passing 98%": Design(rate=0.98, share=(0.05, 0.05)),
    "A rollout from 10% to 90% while both lose 15 points": Design(share=(0.1, 0.9), later=0.15),
    "The new arm's failures sampled five times as often": Design(traces=20_000, steered=True),
}


def results(design, rng):
    users = design.traces // design.turns
    is_late = np.arange(users) >= users / 2
    is_new = rng.random(users) < np.where(is_late, design.share[1], design.share[0])
    is_hard = rng.random(users) < np.where(is_new, design.hard[1], design.hard[0])
    rates = design.rate - design.drop * is_new - design.later * is_late - 0.3 * is_hard
    passed = rng.random(users) < rates
    chance = np.where(design.steered & is_new & passed, 0.2, 1)
    columns = (np.arange(users), is_new, passed, chance, is_hard)
    kept = rng.random(users) < chance
    for user, new, value, own, hard in zip(*(one[kept].tolist() for one in columns), strict=True):
        for turn in range(design.turns):
            at = START + timedelta(minutes=user * design.turns + turn)
            yield ArmResult(at, new, float(value), 1 / own, str(user), None, (("task", str(hard)),))


def watched(design, seed):
    """The first winner that was called, and the new arm's traces by then."""
    seen = list(results(design, np.random.default_rng(seed)))
    (score,) = compare(ARMS, [ScoreResults("s", "", Scale(), seen)]).scores
    first = next((one for one in score.looks if one.verdict in ("better", "worse")), None)
    return first and (first.verdict, sum(one.is_new and one.at <= first.at for one in seen))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=2026)
    parser.add_argument("--runs", type=int, default=400)
    given = parser.parse_args()

    def runs(design, row):
        return [watched(design, (given.seed, row, run)) for run in range(given.runs)]

    found = runs(Design(traces=6000, drop=0.05), len(EQUAL))
    needed = sorted(one[1] if one and one[0] == "worse" else np.inf for one in found)
    most = needed[len(needed) * 4 // 5]
    print(f"90% against 85%: a median of {median(needed):g} an arm; {most:g} in four runs of five")
    print("\n| Equal versions | Runs with a false winner |\n|---|---|")
    for row, (name, design) in enumerate(EQUAL.items()):
        false = sum(map(bool, runs(design, row)))
        print(f"| {name} | {false / given.runs:.1%} ({false} of {given.runs}) |", flush=True)


if __name__ == "__main__":
    main()
