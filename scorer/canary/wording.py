"""A comparison in words, the same in the command and on the page."""

from collections.abc import Iterator

from shadowscore.scorer.canary.report import CanaryReport, ScoreComparison, Usage
from shadowscore.scorer.canary.sequence import FEWEST_USERS
from shadowscore.scorer.drift.wording import segment_text, time_text, value_text
from shadowscore.scorer.evaluator import Scale
from shadowscore.scorer.wording import counted

# Of an arm's results: a share without a verdict that is this much higher is worth a word.
_MORE_UNSCORED = 0.05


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


def cautions(score: ScoreComparison) -> Iterator[str]:
    if score.trust and score.trust.standing != "trusted":
        yield f"{score.name} comes from a judge that is not trusted ({score.trust.text})."
    if score.scale.negated:
        yield f"Lower is better for {score.name}, so a positive difference means that it fell."
    arms = ((score.unscored_old, score.n_old), (score.unscored_new, score.n_new))
    old, new = (missing / max(1, missing + count) for missing, count in arms)
    if abs(new - old) >= _MORE_UNSCORED:
        yield (
            f"{score.name} has no verdict on {score.unscored_new:,} results of the new arm "
            f"({new:.0%}) and {score.unscored_old:,} of the old ({old:.0%}). They are not compared."
        )
    if score.users_new < score.n_new or score.users_old < score.n_old:
        users = f"{score.users_old:,} old and {score.users_new:,} new"
        yield f"{score.name} rests on {users} users or sessions, each of which counts once."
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
