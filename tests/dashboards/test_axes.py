"""An axis shows no value that its score cannot have."""

from datetime import timedelta

from shadowscore.dashboards.charts import Chart
from shadowscore.dashboards.interval_chart import IntervalChart
from shadowscore.dashboards.timelines import Timeline
from shadowscore.ledger.scores.instruments import Series
from shadowscore.scorer.canary.report import Look, ScoreComparison
from shadowscore.scorer.drift.subject import Band
from shadowscore.scorer.evaluator import Scale
from shadowscore.scorer.tally import Tally
from shadowscore.scorer.times import EPOCH

HOUR = timedelta(hours=1)


def test_a_wide_band_does_not_take_a_pass_rate_below_zero():
    points = [Band(EPOCH + n * HOUR, EPOCH + (n + 1) * HOUR, 1, 1, 0.5, 0.9) for n in range(4)]
    series = Series("s", "", "check", Scale(), current=True)
    chart = Chart(Timeline(series, EPOCH, EPOCH + 4 * HOUR, Tally(), points, False, None))
    assert [text for _, text in chart.y_ticks] == ["100%", "50%", "0%"]


def test_two_rates_differ_by_100_points_at_most():
    score = ScoreComparison(name="s", looks=(Look(EPOCH, 0, -0.9, 0.9, "undecided"),))
    ticks = [text for _, text in IntervalChart(score, 0.03).y_ticks]
    assert (ticks[0][:4], ticks[-1][:4]) == ("-100", "+100")
