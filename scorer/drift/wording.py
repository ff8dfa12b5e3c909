"""The sentence that says what fell."""

from collections.abc import Mapping
from datetime import datetime

from shadowscore.scorer.alerts import Alert, shown_segment
from shadowscore.scorer.drift.causes import UserShare
from shadowscore.scorer.evaluator import Scale
from shadowscore.scorer.segments import CLASS_PREFIX
from shadowscore.scorer.tally import ALL_TRAFFIC, Segment, Tally
from shadowscore.scorer.units import Unit
from shadowscore.scorer.wording import counted, percent


def segment_text(segment: Segment) -> str:
    shown = {
        key.removeprefix(CLASS_PREFIX): " ".join(value.split())
        for key, value in shown_segment(segment).items()
    }
    return ", ".join(f'{key} "{value}"' for key, value in shown.items()) or "all traffic"


def time_text(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M} UTC"


def value_text(value: float, scale: Scale) -> str:
    if scale.kind != "numeric":
        return percent(value)
    value = 0 - value if scale.negated else value
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:#.3g}".rstrip(".")


def summary(alert: Alert, scale: Scale, unit: Unit, best_until: datetime) -> str:
    is_rise = scale.negated or alert.kind in ("review_load", "unscored")
    what = {
        "review_load": f"The share of {unit}s flagged for review",
        "unscored": f"The share of {alert.name} results without a verdict",
    }.get(alert.kind, alert.name)
    before, now = (value_text(level or 0, scale) for level in (alert.baseline, alert.value))
    moved = f"{'rose' if is_rise else 'fell'} from {before}"
    if alert.gradual:
        trend = "rise" if is_rise else "decline"
        moved = f"is in a slow {trend}: it {moved}, which it held until {best_until:%Y-%m-%d},"
    named = alert.segment != ALL_TRAFFIC and alert.kind != "mix_shift"
    where = f" in {segment_text(alert.segment)}" if named else ""
    traces = counted(alert.count or 0, unit)
    text = f"{what} {moved} to {now}{where}, on {traces} since {time_text(alert.since)}."
    if alert.kind == "mix_shift":
        text += f" No segment got worse: traffic moved to {segment_text(alert.segment)}."
    if alert.appeared:
        text += f" New around then: {', '.join(map(segment_text, alert.appeared))}."
    return text


def places(parts: Mapping[Segment, Tally], alert: Alert, scale: Scale, unit: Unit) -> str:
    each = []
    for one, own in parts.items():
        level = _level_text(own.mean or 0, alert, scale)
        each.append(f"{segment_text(one)} ({level} on {counted(own.count, unit)})")
    return f" It lies in {' and '.join(each)}." if each else ""


def _level_text(mean: float, alert: Alert, scale: Scale) -> str:
    """Detectors watch the good share, and alerts on flags and missing verdicts give the bad one."""
    return value_text(mean if alert.kind in ("score_drop", "mix_shift") else 1 - mean, scale)


def user_share(user: UserShare, results: Tally, alert: Alert, scale: Scale, unit: Unit) -> str:
    own, who = user.tally, user.person.partition(" ")[0]
    text = f"One {who} had {own.count:,} of these {unit}s ({own.count / results.count:.0%})"
    if scale.kind != "numeric":
        bad = {"review_load": "flags", "unscored": "missing verdicts"}.get(alert.kind, "failures")
        text += (
            f" and {(own.weight - own.total) / (results.weight - results.total):.0%} of the {bad}"
        )
    if results.count > own.count:
        rest = (results.total - own.total) / (results.weight - own.weight)
        text += f"; everyone else is at {_level_text(rest, alert, scale)}"
    return f"{text}."


def absence(alert: Alert, unit: Unit) -> str:
    count = alert.count or 0
    applied = round((alert.value or 0) * count)
    return (
        f"{alert.name} has stopped applying: it applied to {applied:,} of "
        f"{counted(count, unit)} since {time_text(alert.since)}, against {alert.baseline:.0%} "
        "before. What it checks is not being watched."
    )
