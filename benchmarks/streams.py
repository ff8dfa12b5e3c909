"""Generated score streams: 8 scores, 12 uneven segments and a daily cycle."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import numpy as np
from scipy.special import expit, logit

from shadowscore.scorer.drift.subject import Subject
from shadowscore.scorer.evaluator import Scale
from shadowscore.scorer.tally import ALL_TRAFFIC, Tally

START = datetime(2026, 1, 5, tzinfo=UTC)
HOUR = timedelta(hours=1)
BASELINE_HOURS = 7 * 24
PASS_RATES = np.linspace(0.82, 0.97, 8)
SHARES = np.array([24, 17, 13, 10, 9, 7, 6, 5, 3.5, 2.5, 2, 1]) / 100
NINE_PERCENT = 4
KEY = "metadata.plan"
# How a 1-5 score is spread within the answers that pass, and within those that fail.
GRADES = np.arange(1, 6)
WHEN_GOOD, WHEN_BAD = np.array([0, 0, 0.1, 0.35, 0.55]), np.array([0.45, 0.55, 0, 0, 0])


@dataclass(frozen=True)
class Drop:
    score: int
    hour: int
    points: float
    segment: int | None = None


def segment(number):
    return (KEY, f"s{number}")


def stream(rng, hours, per_hour=50, logit_sd=0.0, graded=False, drop=None):
    """Each subject's scale and windows, as `replay` takes them."""
    load = per_hour * (1 + 0.6 * np.cos((np.arange(hours) - 13) * 2 * np.pi / 24))
    counts = rng.poisson(load[:, None] * SHARES)
    scale = Scale(kind="numeric", low=1, high=5) if graded else Scale()
    series = {}
    for score, rate in enumerate(PASS_RATES):
        hourly = expit(logit(rate) + rng.normal(0, logit_sd, hours))
        rates = np.repeat(hourly[:, None], len(SHARES), axis=1)
        if drop and drop.score == score:
            rates[drop.hour :, slice(None) if drop.segment is None else drop.segment] -= drop.points
        total = squares = rng.binomial(counts, rates)
        if graded:
            grades = rng.multinomial(total, WHEN_GOOD) + rng.multinomial(counts - total, WHEN_BAD)
            total, squares = grades @ GRADES, grades @ GRADES**2
        series[Subject("score_drop", f"score{score}", "")] = (
            scale,
            _windows(counts.tolist(), total.tolist(), squares.tolist()),
        )
    return series


def _windows(counts, totals, squares):
    windows = {}
    for hour, columns in enumerate(zip(counts, totals, squares, strict=True)):
        cells = {segment(n): cell for n, cell in enumerate(zip(*columns, strict=True))}
        cells[ALL_TRAFFIC] = tuple(map(sum, columns))
        window = {key: Tally(n, 0, n, n, t, s) for key, (n, t, s) in cells.items() if n}
        if window:
            windows[START + hour * HOUR] = window
    return windows
