"""A comparison in words, the same in the command and on the page."""

from collections.abc import Iterator

from shadowscore.scorer.canary.report import DEFAULT_MARGIN, CanaryReport, ScoreComparison, Usage
from shadowscore.scorer.canary.sequence import FEWEST_USERS
from shadowscore.scorer.drift.windows import FEWEST_RESULTS
from shadowscore.scorer.drift.wording import segment_text, time_text, value_text
from shadowscore.scorer.evaluator import Scale
from shadowscore.scorer.wording import counted

# Of an arm's results: a share without a verdict that is this much higher is worth a word.
_MORE_UNSCORED = 0.05
_HEAVY = 0.1


def heading(report: CanaryReport) -> str:
    old, new = (segment_text(report.arms.segment(is_new)) for is_new in (False, True))
    times = f"{time_text(report.period.start)} to {time_text(report.period.end)}"
    mix = f", within each {' and '.join(report.arms.mix)}" if report.arms.mix else ""
    if report.period.is_shared:
        return f"{new} against {old}{mix}, while both ran: {times}."
    return (
        f"{new} against {old}{mix}, {times}. They did not run side by side, so this is before "
        "against after: anything else that changed counts too."
    )


def change_text(change: float, scale: Scale) -> str:
    return f"{change:+.3g}" if scale.kind == "numeric" else f"{change * 100:+.1f}"


def difference(score: ScoreComparison) -> str:
    if score.difference is None:
        return "-"
    text = change_text(score.difference, score.scale)
    text += "" if score.scale.kind == "numeric" else " points"
    if score.low is None or score.high is None:
        return text
    return (
        f"{text} ({change_text(score.low, score.scale)} to {change_text(score.high, score.scale)})"
    )


def level(score: ScoreComparison, is_new: bool) -> str:
    mean, count = (score.mean_new, score.n_new) if is_new else (score.mean_old, score.n_old)
    if mean is None:
        return counted(count, "result")
    return f"{value_text(mean, score.scale)} of {count:,}"


def verdict(score: ScoreComparison, margin: float) -> str:
    return f"{score.verdict.replace('_', ' ')}: {detail(score, margin)}"


def detail(score: ScoreComparison, margin: float) -> str:
    if score.decided_at:
        within = f"{margin:g}" if score.scale.kind == "numeric" else f"{margin * 100:g} points"
        seen = f"first seen {time_text(score.decided_at)}"
        return f"within {within}, {seen}" if score.verdict == "no_worse" else seen
    if score.difference is None:
        has_both = score.n_old and score.n_new
        return "no segment has both arms" if has_both else "one arm has no results"
    if score.low is None:
        return f"each arm needs {FEWEST_USERS} users, none of whom outweighs the rest"
    if score.more_needed is None:
        return "the difference is too near a limit to say how long it will take"
    return f"needs about {score.more_needed:,} more results in the new arm"


def cautions(score: ScoreComparison, report: CanaryReport) -> Iterator[str]:
    if score.trust and score.trust.standing != "trusted":
        yield f"{score.name} comes from a judge that is not trusted ({score.trust.text})."
    if score.scale.negated:
        yield f"Lower is better for {score.name}, so a positive difference means that it fell."
    yield from _not_compared(score, report)
    if score.heaviest_user >= _HEAVY and min(score.users_old, score.users_new) >= 2 / _HEAVY:
        share = f"{score.heaviest_user:.0%} of an arm's results"
        yield f"One user has {share} for {score.name}, which widens its interval."
    elif 0 < score.users_old + score.users_new < score.n_old + score.n_new:
        users = f"{score.users_old:,} old and {score.users_new:,} new"
        yield f"The interval of {score.name} rests on {users} users or sessions."
    low, high = score.scale.low or 0, score.scale.high or 0
    if score.verdict == "undecided" and high - low > 1 and report.arms.margin == DEFAULT_MARGIN:
        yield (
            f"{score.name} runs from {low:g} to {high:g}, so the default margin is very strict for "
            f"it. 3% of its range is a margin of {DEFAULT_MARGIN * (high - low):.2g}."
        )


def _not_compared(score: ScoreComparison, report: CanaryReport) -> Iterator[str]:
    tried = (score.n_old + score.unscored_old, score.n_new + score.unscored_new)
    old, new = score.unscored_old / max(1, tried[0]), score.unscored_new / max(1, tried[1])
    if abs(new - old) >= _MORE_UNSCORED:
        yield (
            f"{score.name} has no verdict on {score.unscored_new:,} results of the new arm "
            f"({new:.0%}) and {score.unscored_old:,} of the old ({old:.0%}). They are not compared."
        )
    widest = max(report.scores, key=lambda one: one.n_old + one.n_new)
    expected = tried[0] * widest.n_new / max(1, widest.n_old)
    if expected >= FEWEST_RESULTS and tried[1] < expected / 2:
        yield (
            f"Look at the new arm's answers: {score.name} applied to {tried[1]:,} of them, where "
            f"the old arm's share would be about {expected:,.0f}. They may have become uncheckable."
        )
    for one in score.unmatched:
        where = ", ".join(map(segment_text, one.stratum)) or "traces without the segment"
        level = f"{value_text(one.mean, score.scale)} on {counted(one.count, 'result')}"
        yield f"Only the new arm has {where}, so it is not compared. {score.name} is {level} there."
    if score.left_out * 20 > score.n_old + score.n_new:
        left_out = counted(score.left_out, "result")
        yield f"{score.name} leaves out {left_out} from times or segments that had only one arm."


def cost(usage: Usage) -> str:
    if usage.mean_cost_usd is None:
        return "not recorded"
    return f"${usage.mean_cost_usd:.3g} on {counted(usage.n_cost, 'trace')}"


def latency(usage: Usage) -> str:
    if usage.median_latency_s is None:
        return "not recorded"
    times = f"median {usage.median_latency_s:.3g} s, p95 {usage.p95_latency_s:.3g} s"
    return f"{times} on {counted(usage.n_latency, 'trace')}"
