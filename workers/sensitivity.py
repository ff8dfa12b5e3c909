"""For `doctor`: what drop the user's own volume can show, and what setting would do better."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import timedelta

from sqlalchemy import Connection

from shadowscore.ledger.scores import rollups
from shadowscore.scorer.drift.sensitivity import USUAL_LEVEL, Sensitivity
from shadowscore.scorer.drift.settings import DriftSettings
from shadowscore.scorer.sampling import Sampling, TraceHead
from shadowscore.scorer.tally import Tally
from shadowscore.scorer.wording import counted
from shadowscore.workers.forecast import Forecast
from shadowscore.workers.ingest.preview import name_pattern

_DAY, _WEEK = timedelta(days=1), timedelta(days=7)
_AIM = 10
"""The drop, in points, that advice aims to show."""
_FEWEST_FOR_A_LEVEL, _MOST_NAMED = 50, 5
Tallies = Mapping[tuple[str, str], Tally]
Traces = Sequence[tuple[TraceHead, float]]
"""Those that pass the filters, each with its chance of being sampled."""


def latest_tallies(db: Connection, settings: DriftSettings) -> Tallies:
    if (buckets := rollups.time_range(db)) is None:
        return {}
    return rollups.by_series(db, buckets[1] - settings.baseline, buckets[1] + settings.window)


def for_settings(settings: DriftSettings, forecasts: Sequence[Forecast]) -> Sensitivity:
    """Each score, each evaluator's unscored share and the overall pass rate can page by chance."""
    scales = [scale for one in forecasts for scale in one.instrument.scales.values()]
    return Sensitivity(settings, sum(scale.ordered for scale in scales) + len(forecasts) + 1)


def of_scores(
    usual: Sensitivity, forecasts: Sequence[Forecast], tallies: Tallies, days: float
) -> list[str]:
    """The forecasts cover that many days."""
    alike = defaultdict(list)
    for one in forecasts:
        for name, scale in one.instrument.scales.items():
            if not (scale.ordered and one.units):
                continue
            seen = tallies.get((name, one.instrument.id), Tally())
            per_day, own, level = one.units / days, usual, f"an assumed {USUAL_LEVEL:.0%}"
            if (tried := seen.count + seen.not_applicable) >= _FEWEST_FOR_A_LEVEL:
                per_day *= seen.count / tried
            if scale.kind != "numeric" and seen.count >= _FEWEST_FOR_A_LEVEL:
                own = replace(usual, level=seen.mean or 0)
                level = f"its {own.level:.0%} of {seen.count:,}"
            if per_day:
                alike[
                    f"{_a_day(per_day)} results a day; from {level}, {_drops(own, per_day)}"
                ].append(name)
    return [f"{', '.join(names)}: {text}" for text, names in alike.items()]


def advice(usual: Sensitivity, sampling: Sampling, traces: Traces, days: float) -> list[str]:
    """For the usual sample as a whole, and for each rule or trace name that gets too little."""
    unruled = [chance for head, chance in traces if sampling.group_of(head) == len(sampling.rules)]
    seen, sampled = len(unruled) / days, sum(unruled) / days
    by_rules = sum(chance for _, chance in traces) / days - sampled
    needed, said = usual.results_needed(_AIM, _DAY), []
    if needed and sampled < 0.99 * min(needed - by_rules, seen):
        rate = min(1, (needed - by_rules) / seen)
        better = min(needed, by_rules + seen)
        said.append(
            f"rate = {rate:.2g} under [sampling] would give about {_a_day(better)} a day; "
            f"from {USUAL_LEVEL:.0%}, {_drops(usual, better)}"
        )
    starved = list(_starved(usual, sampling, traces, days))
    more = len(starved) - _MOST_NAMED
    return said + starved[:_MOST_NAMED] + [f"and {more:,} more with too few"] * (more > 0)


def _starved(usual: Sensitivity, sampling: Sampling, traces: Traces, days: float) -> Iterator[str]:
    chances: defaultdict[tuple[str, str], list[float]] = defaultdict(list)
    for head, chance in traces:
        if (group := sampling.group_of(head) or 0) < len(sampling.rules):
            chances[sampling.group_name(group), "on that rule"].append(chance)
        else:
            name = name_pattern(head.name)
            where = f'in a rule with names = ["{name.replace("#", "*")}"]'
            chances[name, where if head.name else "under [sampling]"].append(chance)
    part = replace(usual, segments=max(1, len(chances)))
    needed = part.results_needed(_AIM, _WEEK)
    if not needed or len(chances) < 2:
        return
    for (name, where), own in sorted(chances.items(), key=lambda item: -len(item[1])):
        seen, sampled = len(own) / days, sum(own) / days
        if not 0 < sampled < 0.99 * needed:
            continue
        said = f"{name}: {_a_day(sampled)} sampled of {_a_day(seen)} a day; {_drops(part, sampled)}"
        if sampled < 0.99 * seen:
            better = _drops(part, min(needed, seen))
            said += f". With min_per_day = {needed} {where}, {better}"
        yield said


def _a_day(count: float) -> str:
    return f"{count:,.0f}" if count >= 10 else f"{count:.2g}"


def _drops(sensitivity: Sensitivity, per_day: float) -> str:
    day, week = (sensitivity.smallest_drop(per_day, within) for within in (_DAY, _WEEK))
    if week is None:
        return "no drop shows within a week"
    if day is None:
        return f"a drop of {counted(week, 'point')} shows in a week, and none in a day"
    return f"a drop of {counted(day, 'point')} shows in a day, and of {week} in a week"
