"""Two sets of answers to the same cases, score by score. Neither side is favoured."""

from collections.abc import Mapping, Sequence
from statistics import fmean

from shadowscore.scorer.evaluator import Scale
from shadowscore.scorer.gate.changes import is_newly_failing, on_common_evaluators, points_of
from shadowscore.scorer.gate.run import PASSED, PairedChange, Run, RunItem, Score
from shadowscore.scorer.statistics.weighted import paired_interval
from shadowscore.scorer.wording import counted

ItemPair = tuple[RunItem, RunItem]
"""Before, then after."""


def paired_changes(
    pairs: Sequence[ItemPair], scores: Mapping[str, Score], *, with_verdicts: bool = True
) -> tuple[PairedChange, ...]:
    scales = {name: score.scale for name, score in scores.items() if score.applies}
    scales = ({PASSED: Scale()} if with_verdicts else {}) | scales
    changes = (_change(pairs, name, scale) for name, scale in scales.items())
    return tuple(one for one in changes if one.paired or one.only_before or one.only_after)


def common_cases(a: Run, b: Run) -> list[ItemPair]:
    """Two sets may use one id for different questions, and those are no pair."""
    before = {item.id: item for item in a.items}
    both = ((before[item.id], item) for item in b.items if item.id in before)
    return [
        (x, y) for x, y in both if not (x.case and y.case) or x.case.question == y.case.question
    ]


def compare_scores(
    a: Run, b: Run, both: Sequence[ItemPair]
) -> tuple[tuple[PairedChange, ...], list[str]]:
    """The scores that both runs measured alike, with notes on what is left out."""
    same = {
        name: score
        for name, score in b.scores.items()
        if name in a.scores and a.scores[name].instrument == score.instrument
    }
    differing = sorted((a.scores.keys() | b.scores.keys()) - same.keys())
    notes = []
    if alone := len(a.items) + len(b.items) - 2 * len(both):
        notes.append(f"Left out, as only one run has them: {counted(alone, 'case')}.")
    if differing:
        notes.append(f"Left out, as the runs' evaluators differ: passed, {', '.join(differing)}.")
    notes += [
        f"The judge's {name} is {score.trust.text}."
        for name, score in same.items()
        if score.trust and score.trust.standing != "trusted"
    ]
    return paired_changes(both, same, with_verdicts=not differing), notes


def worse_cases(pairs: Sequence[ItemPair], name: str, scale: Scale) -> list[str]:
    """The ids of those that `newly_failing` and `worsened` count, the largest fall first."""
    both = sorted(_points(pairs, name, scale)[0], key=lambda one: one[2] - one[1])
    return _newly_failing(pairs, name, scale) + [item.id for item, old, new in both if new < old]


def _newly_failing(pairs: Sequence[ItemPair], name: str, scale: Scale) -> list[str]:
    return [new.id for old, new in pairs if is_newly_failing(old, new, name, scale)]


def _points(
    pairs: Sequence[ItemPair], name: str, scale: Scale
) -> tuple[list[tuple[RunItem, float, float]], int, int]:
    """Each case with its points before and after, and how many have them on one side only."""
    both: list[tuple[RunItem, float, float]] = []
    only_before = only_after = 0
    for earlier, item in pairs:
        old, new = points_of(earlier, name, scale), points_of(item, name, scale)
        if isinstance(old, float) and isinstance(new, float):
            both.append((item, old, new))
        elif name == PASSED and (alike := on_common_evaluators(earlier, item)):
            both.append(alike)
        else:
            only_before += isinstance(old, float)
            only_after += isinstance(new, float)
    return both, only_before, only_after


def _change(pairs: Sequence[ItemPair], name: str, scale: Scale) -> PairedChange:
    both, only_before, only_after = _points(pairs, name, scale)
    failing = len(_newly_failing(pairs, name, scale))
    change = PairedChange(
        name=name, only_before=only_before, only_after=only_after, newly_failing=failing
    )
    if not both:
        return change
    weights = [item.weight for item, _, _ in both]
    groups = [item.group or (item.id,) for item, _, _ in both]
    differences = [(new - old) / 100 for _, old, new in both]
    interval = paired_interval(differences, weights, groups)
    low, high = (100 * interval[0], 100 * interval[1]) if interval else (None, None)
    figures = {
        "paired": len(both),
        "groups": len(set(groups)),
        "before": fmean([old for _, old, _ in both], weights),
        "after": fmean([new for _, _, new in both], weights),
        "change": 100 * fmean(differences, weights),
        "low": low,
        "high": high,
        "improved": sum(one > 0 for one in differences),
        "worsened": sum(one < 0 for one in differences),
        "verdict": "better" if (low or 0) > 0 else "worse" if (high or 0) < 0 else "undecided",
    }
    return change.model_copy(update=figures)


def cautions(changes: Sequence[PairedChange]) -> list[str]:
    """What a reader would miss who looked only at the overall verdict."""
    worse, found = [one.name for one in changes if one.verdict == "worse"], []
    if worse and any(one.name == PASSED and one.verdict != "worse" for one in changes):
        found.append(
            f"Worse, although `{PASSED}` is not: {', '.join(worse)}. Heuristics only flag, and "
            f"never decide `{PASSED}`, so read those cases before you ship."
        )
    found += [
        f"{one.name} now fails on {counted(one.newly_failing, 'case')} to which it did not apply "
        "before. Its figures above leave those out, so read them before you ship."
        for one in changes
        if one.newly_failing
    ]
    if lost := [one.name for one in changes if one.only_before > one.paired + one.only_after]:
        found.append(
            f"Most cases no longer have a score for: {', '.join(lost)}. Read the new answers, "
            "which may be refusals, errors or too short to check."
        )
    return found


def fairness_notes(run: Run) -> list[str]:
    """How a run on traces was compared with the recorded answers."""
    if run.draw is None:
        return []
    unit = "session" if run.draw.by_session else "user"
    notes = [
        "Each answer is checked against what its own side had: the recorded one against its "
        "trace, and the candidate's against what it was handed and what it returned. Figures are "
        f"weighted to stand for all traffic, and intervals count each {unit}'s turns together."
    ]
    if borrowed := sum(item.borrowed for item in run.items):
        notes.append(
            f"On {counted(borrowed, 'case')} the recorded turn used tools and the candidate "
            "reported none, so its answer was checked against the recorded calls and results. "
            "Return `tool_calls`, or [] for none, to have it checked against its own."
        )
    if run.size > 1 and any(one.groups == 1 < one.paired for one in run.against_recorded):
        advice = "" if run.draw.by_session else " If that id is no person, add --by-session."
        notes.append(f"The turns of one {unit} give no interval.{advice}")
    return notes
