"""How long a score must still be watched before a drop in it can alert."""

import math
from collections.abc import Mapping
from datetime import datetime, timedelta

from shadowscore.scorer.drift.history import windows_to_learn
from shadowscore.scorer.drift.settings import DriftSettings
from shadowscore.scorer.drift.windows import FEWEST_RESULTS
from shadowscore.scorer.wording import counted

# A young baseline leaves out the latest quarter of its time.
_LAG = 4 / 3
_HOUR, _DAY = timedelta(hours=1), timedelta(days=1)
BACKFILL = "If the source has earlier traces, `shadowscore run --since 7d` ends the wait."


def _needed(settings: DriftSettings) -> tuple[int, int]:
    half = settings.baseline // settings.window // 2
    return windows_to_learn(settings), min(FEWEST_RESULTS, half)


def time_left(counts: Mapping[datetime, int], settings: DriftSettings) -> timedelta:
    """At the pace so far, from the number of results in each window that has any."""
    (windows, results), total = _needed(settings), sum(counts.values())
    elapsed = (max(counts) - min(counts)) // settings.window + 1
    whole = elapsed * max(windows / len(counts), _LAG * results / total)
    return settings.window * max(0, math.ceil(whole - 1e-9) - elapsed)


def learning_text(
    scores: Mapping[str, timedelta], settings: DriftSettings, remedy: str = BACKFILL
) -> str | None:
    if not scores:
        return None
    alike: dict[str, list[str]] = {}
    for name, left in sorted(scores.items(), key=lambda item: (item[1], item[0])):
        alike.setdefault(_duration(max(left, settings.window)), []).append(name)
    waits = "; ".join(f"{', '.join(names)} (about {wait} more)" for wait, names in alike.items())
    windows, results = _needed(settings)
    return (
        f"Still learning the baseline of: {waits}. Until then a drop cannot alert, though floors "
        f"do. A baseline needs {results} results, over {windows} windows of "
        f"{_duration(settings.window)}. {remedy}"
    ).rstrip()


def _duration(length: timedelta) -> str:
    if length >= 2 * _DAY:
        return counted(round(length / _DAY), "day")
    if length >= _HOUR:
        return counted(round(length / _HOUR), "hour")
    return counted(round(60 * length / _HOUR), "minute")
