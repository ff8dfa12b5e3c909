"""A trial in words, the same in the command and on the page."""

from collections.abc import Callable, Iterator

from shadowscore.scorer.trial.report import (
    AgainstLabels,
    Errors,
    Estimate,
    JudgeUsage,
    Paired,
    ScoreTrial,
)
from shadowscore.scorer.wording import counted, percent

HEADER = ("", "current", "candidate", "difference (95% interval)")
_Line = tuple[str, str, str, str]
_FINDINGS = {
    "better": "better",
    "worse": "worse",
    "no_clear_difference": "no clear difference",
    "too_few": "too few labels to tell",
}


def headline(score: ScoreTrial) -> str:
    if score.current is None:
        return "This score is new, so there is no judge to compare it with."
    if (agreed := score.agreement) is None:
        return "No stored case has a verdict from both judges."
    users = f" The cases come from {counted(score.people, 'user')}."
    return (
        f"The judges agree on {_rate(agreed)}; the 95% interval is {agreed.low:.1%} to "
        f"{agreed.high:.1%}.{users if score.people < score.compared else ''}"
    )


def figures(score: ScoreTrial) -> Iterator[_Line]:
    def usage(title: str, text: Callable[[JudgeUsage], str]) -> _Line:
        return title, text(score.current) if score.current else "-", text(score.candidate), ""

    yield usage("Model", lambda one: one.model or "-")
    if score.pass_rate:
        yield _rates("Pass rate", score.pass_rate)
    elif score.own_pass_rate:
        yield "Pass rate", "-", _rate(score.own_pass_rate), ""
    if mean := score.mean:
        old, new = (f"{one.value:.2f} (of {one.of:,})" for one in (mean.current, mean.candidate))
        yield "Mean", old, new, _change(mean.difference, "{:+.2f}".format, "")
    yield usage("Undecided", lambda one: f"{one.undecided:,}")
    yield from _errors(score.labels, "")
    yield from _errors(score.random_labels, ", random labels")
    if own := score.own_labels:
        alone = {"Misses": own.misses, "False flags": own.false_flags}
        yield from ((title, "-", _rate(one), "") for title, one in alone.items() if one)
    yield usage("Cost of 1,000 cases", _cost)
    yield usage("Latency, median and p95", _latency)


def notes(score: ScoreTrial) -> Iterator[str]:
    if score.untried:
        yield f"{score.untried:,} of {counted(score.cases, 'stored case')} were not tried yet."
    if score.current:
        yield from _label_notes(score)
    elif own := score.own_labels:
        if own.not_random:
            yield (
                f"{own.not_random:,} of {counted(own.n, 'label')} were not drawn at random, so "
                "these rates may not hold for your traffic."
            )
        yield from _stand_in(score.name, own.on)
    if score.baseline:
        yield "After the switch, a drop in this score can alert from its first window."
    elif score.baseline is not None:
        yield "These cases are too few for a baseline. Try a longer --since before you switch."
    if score.trust:
        yield f"After the switch, the judge is {score.trust}."


def _label_notes(score: ScoreTrial) -> Iterator[str]:
    if (labels := score.labels) is None:
        yield "No labelled case has both judges' verdicts, so nothing tells which is right."
        return
    if labels.too_few:
        yield (
            f"{_conclusion(labels, score.random_labels)} "
            "Label more at the review desk, and run the trial again."
        )
    if labels.not_random:
        yield (
            f"{labels.not_random:,} of {counted(labels.n, 'label')} were not drawn at random. "
            "Reviewers mostly see what the current judge flagged, so its misses look rarer, and "
            "its false flags commoner, than they are."
        )
    yield from _stand_in(score.name, labels.on)
    if labels.undecided_current or labels.undecided_candidate:
        yield (
            f"Labelled cases left out as undecided: {labels.undecided_current:,} by the current "
            f"judge, {labels.undecided_candidate:,} by the candidate."
        )


def _conclusion(labels: AgainstLabels, drawn: AgainstLabels | None) -> str:
    """What the table's rows settle, and then what they leave open."""
    rows = {title.lower(): one for title, one in _kinds(labels).items()}
    unsettled = [title for title, one in rows.items() if not one or one.finding == "too_few"]
    for title, one in _kinds(drawn).items() if drawn else ():
        rows[f"{title.lower()} among the random labels"] = one
    settled = [
        f"{finding} on {', and on '.join(titles)}"
        for finding in ("better", "worse")
        if (titles := [title for title, one in rows.items() if one and one.finding == finding])
    ]
    if not settled:
        return f"The labels ({labels.n:,}) are too few to tell which judge is better."
    return (
        f"The candidate is {'; it is '.join(settled)}. Over all {labels.n:,} labels, the "
        f"difference in {' and '.join(unsettled)} is still unclear."
    )


def _stand_in(name: str, labels_on: str) -> Iterator[str]:
    if labels_on != name:
        yield (
            f"Nobody has labelled {name} itself, so the overall labels stand in. "
            "A miss may then be a fault that this score does not look for."
        )


def _kinds(labels: AgainstLabels) -> dict[str, Errors | None]:
    if labels.wrong_class:
        return {"Wrong class": labels.wrong_class}
    return {"Misses": labels.misses, "False flags": labels.false_flags}


def _errors(labels: AgainstLabels | None, suffix: str) -> Iterator[_Line]:
    if labels:
        yield from (_rates(title + suffix, one) for title, one in _kinds(labels).items() if one)


def _rates(title: str, both: Paired) -> _Line:
    change = _change(both.difference, lambda share: f"{100 * share:+.1f}", " points")
    finding = f": {_FINDINGS[both.finding]}" if isinstance(both, Errors) else ""
    return title, _rate(both.current), _rate(both.candidate), change + finding


def _rate(one: Estimate) -> str:
    return f"{percent(one.value)} ({one.count:,} of {one.of:,})"


def _change(one: Estimate, number: Callable[[float], str], unit: str) -> str:
    if one.low is None or one.high is None:
        return number(one.value) + unit
    return f"{number(one.value)}{unit} ({number(one.low)} to {number(one.high)})"


def _cost(one: JudgeUsage) -> str:
    return "unknown" if one.cost_usd is None else f"${1000 * one.cost_usd:,.2f}"


def _latency(one: JudgeUsage) -> str:
    return (
        "unknown" if one.latency_s is None else f"{one.latency_s:.2f} s, {one.latency_p95_s:.2f} s"
    )
