"""This week against the last, segments against the rest, and alerts as incidents."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

from shadowscore.scorer.alerts import Alert
from shadowscore.scorer.evaluator import Scale
from shadowscore.scorer.incidents import rank_by_harm
from shadowscore.scorer.summary.report import (
    ClassShare,
    Incident,
    Level,
    ScoreChange,
    Trend,
    WorstSegment,
)
from shadowscore.scorer.summary.samples import Interval, Sample, Week, difference, width
from shadowscore.scorer.tally import Segment
from shadowscore.scorer.wording import counted

FEWEST_USERS = 10
_MOST_SEGMENTS = 5


@dataclass(frozen=True, slots=True)
class Measured:
    """One score under one instrument."""

    name: str
    instrument: str
    scale: Scale
    this_week: Week
    last_week: Week
    model_change: str | None = None
    """Says that another model began to answer for it in these two weeks."""


def score_change(one: Measured, others: Sequence[Measured] = ()) -> ScoreChange:
    """`others` are the same score under other instruments."""
    new, old = one.this_week.whole, one.last_week.whole
    notes = [one.model_change] if one.model_change else []
    if left_out := sum(other.this_week.whole.tally.count for other in others):
        notes.append(f"Left out, as measured another way: {counted(left_out, 'result')}")
    was_replaced = not old.users and any(other.last_week.whole.users for other in others)
    verdict: Trend
    figures = {}
    if not new.users:
        verdict = "no_data"
    elif was_replaced or one.model_change:
        verdict = "changed"
    elif not one.scale.ordered:
        verdict = "classes"
    elif min(new.users, old.users) < FEWEST_USERS:
        verdict = "too_few"
    else:
        found = difference(new, old, one.scale)
        verdict = "worse" if found.high < 0 else "better" if found.low > 0 else "no_clear_change"
        figures = _shown(found, one.scale)
    return ScoreChange(
        name=one.name,
        instrument=one.instrument,
        scale=one.scale,
        lower_is_better=one.scale.negated,
        verdict=verdict,
        this_week=_week_level(one.this_week, one.scale),
        last_week=_week_level(one.last_week, one.scale),
        notes=tuple(notes),
        **figures,
    )


def worst_segments(scores: Iterable[Measured]) -> tuple[list[WorstSegment], int]:
    """Those surely behind the other traffic, and how many segments were large enough to tell.

    They are ranked by the near end of the interval, which a small segment's bad luck cannot move.
    """
    pairs = [
        (one, segment, part.inside, rest)
        for one in scores
        if one.scale.ordered
        for segment, part in one.this_week.segments.items()
        if part.inside.users >= FEWEST_USERS
        and (rest := one.this_week.outside(segment)).users >= FEWEST_USERS
    ]
    behind = []
    for one, segment, inside, rest in pairs:
        # Among many segments, one is always behind by chance.
        gap = difference(inside, rest, one.scale, 0.05 / len(pairs))
        span = width(one.scale) or 4 * math.sqrt(one.this_week.whole.tally.variance or 0)
        if gap.high < 0 and span:
            found = WorstSegment(
                segment=segment,
                name=one.name,
                scale=one.scale,
                inside=_level(inside, one.scale),
                others=_level(rest, one.scale),
                **_shown(gap, one.scale),
            )
            behind.append((gap.high / span, found))
    worst: dict[Segment, WorstSegment] = {}
    for _, found in sorted(behind, key=lambda pair: (pair[0], pair[1].name, pair[1].segment)):
        worst.setdefault(found.segment, found)
    return list(worst.values())[:_MOST_SEGMENTS], len({pair[1] for pair in pairs})


def incidents(alerts: Iterable[Alert], until: datetime) -> list[Incident]:
    """As they stood at `until`: the critical ones first, and of those the open ones."""
    groups = defaultdict(list)
    for alert in sorted(alerts, key=lambda one: (one.raised_at, one.id)):
        groups[alert.incident or alert.id].append(alert)
    found = []
    for key, group in groups.items():
        critical = [
            one
            for one in group
            if one.severity == "critical" and (one.escalated_at or one.raised_at) < until
        ]
        lead = min(critical or group, key=rank_by_harm)
        last = max(one.resolved_at or until for one in group)
        found.append(
            Incident(
                id=key,
                alerts=tuple(one.id for one in group),
                severity="critical" if critical else "warning",
                summary=lead.summary,
                raised_at=group[0].raised_at,
                resolved_at=last if last < until else None,
            )
        )
    return sorted(found, key=lambda one: (one.severity != "critical", bool(one.resolved_at)))


def _shown(found: Interval, scale: Scale) -> dict[str, float]:
    if scale.negated:
        found = Interval(0 - found.estimate, -found.high, -found.low)
    return {"difference": found.estimate, "low": found.low, "high": found.high}


def _level(sample: Sample, scale: Scale) -> Level:
    tally = sample.tally
    mean = tally.mean if scale.ordered else None
    return Level(
        mean=0 - mean if mean is not None and scale.negated else mean,
        count=tally.count,
        users=sample.ids,
        counted_as=sample.users,
        undecided=tally.undecided,
    )


def _week_level(week: Week, scale: Scale) -> Level:
    classes = tuple(
        ClassShare(label=label, share=tally.weight / week.whole.tally.weight, count=tally.count)
        for label, tally in sorted(week.classes.items(), key=lambda one: (-one[1].weight, one[0]))
    )
    return _level(week.whole, scale).model_copy(update={"classes": classes})
