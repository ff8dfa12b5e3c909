"""From both judges' results on the same cases to one score's figures."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np

from shadowscore.scorer.evaluator import Scale
from shadowscore.scorer.result import Result, Status
from shadowscore.scorer.statistics.weighted import (
    Row,
    paired_difference,
    weighted_mean,
    weighted_share,
)
from shadowscore.scorer.trial.report import (
    AgainstLabels,
    Disagreement,
    Errors,
    Estimate,
    Finding,
    JudgeUsage,
    OwnErrors,
    Paired,
    ScoreTrial,
)

_FEWEST_PEOPLE = 10
_WIDEST_DIFFERENCE = 0.1
"""An interval that holds 0 and reaches further than this from it settles nothing."""


@dataclass(frozen=True, slots=True)
class Label:
    text: str
    passed: bool | None
    """None for a class."""
    random: bool
    held_back: bool = False
    """It counts, and its case is never shown."""


@dataclass(frozen=True, slots=True)
class Pair:
    """One case. A result is None where that judge was not asked."""

    id: str
    current: Result | None
    candidate: Result | None
    weight: float
    person: str
    label: Label | None = None
    audit_weight: float | None = None
    """Which also allows for its chance of being drawn for review."""


_Decided = tuple[Pair, Result, Result]


def measure(
    name: str,
    scale: Scale,
    instruments: tuple[str | None, str],
    stored: Sequence[Pair],
    labelled: Sequence[Pair],
    labels_on: str,
) -> ScoreTrial:
    """`instruments` are the current one and the candidate."""
    both, every = _decided(stored), list({one.id: one for one in (*stored, *labelled)}.values())
    differing = [one for one in _decided(every) if not _agree(*one[1:])]
    differing.sort(key=lambda one: (one[0].label is None, -one[0].weight, one[0].id))
    passing = [one for one in both if None not in (one[1].passed, one[2].passed)]
    graded = [one for one in both if None not in (one[1].value, one[2].value)]
    own = [(one, one.candidate.passed) for one in stored if one.candidate]
    current, candidate = instruments
    paired = labelled if current else ()
    drawn = [one for one in paired if one.label and one.label.random]
    return ScoreTrial(
        name=name,
        cases=len(stored),
        untried=sum(one.candidate is None for one in stored),
        compared=len(both),
        people=len({one.person for one, _, _ in both}),
        current=_usage(current, stored, every, lambda one: one.current) if current else None,
        candidate=_usage(candidate, stored, every, lambda one: one.candidate),
        agreement=_share(_rows((one, _agree(old, new)) for one, old, new in both)),
        pass_rate=_paired(passing, lambda _, result: bool(result.passed)),
        mean=_means(graded) if scale.kind == "numeric" else None,
        own_pass_rate=_share(_rows((one, passed) for one, passed in own if passed is not None)),
        labels=_against(paired, labels_on),
        random_labels=_against(drawn, labels_on) if len(drawn) < len(paired) else None,
        own_labels=None if current else _own_errors(labelled, labels_on),
        differing=len(differing),
        differences=tuple(_disagreement(*one) for one in differing if not _is_held_back(one[0])),
    )


def _decided(pairs: Iterable[Pair]) -> list[_Decided]:
    return [
        (one, one.current, one.candidate)
        for one in pairs
        if one.current and one.candidate and one.current.decided and one.candidate.decided
    ]


def _is_held_back(pair: Pair) -> bool:
    return pair.label is not None and pair.label.held_back


def _undecided(results: Iterable[Result | None]) -> int:
    due = (one for one in results if one and not one.decided)
    return sum(one.status not in (Status.NOT_APPLICABLE, Status.SKIPPED) for one in due)


def _agree(old: Result, new: Result) -> bool:
    if old.passed is not None and new.passed is not None:
        return old.passed == new.passed
    return (old.label, old.value) == (new.label, new.value)


def _rows(values: Iterable[tuple[Pair, float]]) -> list[Row]:
    return [Row(float(value), pair.weight, pair.person) for pair, value in values]


def _share(rows: Sequence[Row]) -> Estimate | None:
    if not rows:
        return None
    count = sum(bool(row.value) for row in rows)
    return Estimate(**weighted_share(rows)._asdict(), of=len(rows), count=count)


def _paired(both: Sequence[_Decided], event: Callable[[Pair, Result], bool]) -> Paired | None:
    seen = [(one, event(one, old), event(one, new)) for one, old, new in both]
    current = _share(_rows((one, old) for one, old, _ in seen))
    candidate = _share(_rows((one, new) for one, _, new in seen))
    if not (current and candidate):
        return None
    change = paired_difference(_rows((one, new - old) for one, old, new in seen))
    difference = Estimate(**change._asdict(), of=len(seen))
    return Paired(current=current, candidate=candidate, difference=difference)


def _means(both: Sequence[_Decided]) -> Paired | None:
    def mean(value: Callable[[float, float], float]) -> Estimate:
        rows = _rows((one, value(old.value or 0, new.value or 0)) for one, old, new in both)
        if found := weighted_mean(rows):
            return Estimate(**found._asdict(), of=len(rows))
        alone = fmean([row.value for row in rows], [row.weight for row in rows])
        return Estimate(value=alone, low=None, high=None, of=len(rows))

    if not both:
        return None
    return Paired(
        current=mean(lambda old, _: old),
        candidate=mean(lambda _, new: new),
        difference=mean(lambda old, new: new - old),
    )


def _with_audit_weights(labelled: Sequence[Pair]) -> Sequence[Pair]:
    # The audit draws flagged cases more often. Beside other labels, its chances mean nothing.
    if all(one.label and one.label.random for one in labelled):
        return [replace(one, weight=one.audit_weight or one.weight) for one in labelled]
    return labelled


def _own_errors(labelled: Sequence[Pair], on: str) -> OwnErrors | None:
    decided = [
        (one, one.label, one.candidate.passed)
        for one in _with_audit_weights(labelled)
        if one.label and one.candidate and one.candidate.passed is not None
    ]
    if not decided:
        return None
    misses, false_flags = (
        _share(_rows((one, said != truth) for one, label, said in decided if label.passed is truth))
        for truth in (False, True)
    )
    not_random = sum(not label.random for _, label, _ in decided)
    return OwnErrors(
        on=on, n=len(decided), not_random=not_random, misses=misses, false_flags=false_flags
    )


def _against(labelled: Sequence[Pair], on: str) -> AgainstLabels | None:
    if not labelled:
        return None
    both = _decided(_with_audit_weights(labelled))

    def errors(passed: bool | None) -> Errors | None:
        alike = [one for one in both if one[0].label and one[0].label.passed is passed]
        alike = [
            one for one in alike if passed is None or None not in (one[1].passed, one[2].passed)
        ]
        if (found := _paired(alike, _is_wrong)) is None:
            return None
        people = len({one.person for one, _, _ in alike})
        return Errors(**dict(found), finding=_finding(found.difference, people))

    misses, false_flags, wrong_class = errors(False), errors(True), errors(None)
    needed = [wrong_class] if wrong_class else [misses, false_flags]
    return AgainstLabels(
        on=on,
        n=len(both),
        not_random=sum(not (one.label and one.label.random) for one, _, _ in both),
        undecided_current=_undecided(one.current for one in labelled),
        undecided_candidate=_undecided(one.candidate for one in labelled),
        misses=misses,
        false_flags=false_flags,
        wrong_class=wrong_class,
        too_few=any(one is None or one.finding == "too_few" for one in needed),
    )


def _is_wrong(pair: Pair, result: Result) -> bool:
    assert pair.label is not None
    if pair.label.passed is None:
        return (result.label or "").casefold() != pair.label.text.casefold()
    return result.passed is not pair.label.passed


def _finding(difference: Estimate, people: int) -> Finding:
    low, high = difference.low or 0, difference.high or 0
    if people < _FEWEST_PEOPLE:
        return "too_few"
    if low > 0 or high < 0:
        return "worse" if low > 0 else "better"
    return "too_few" if max(-low, high) > _WIDEST_DIFFERENCE else "no_clear_difference"


def _usage(
    instrument: str,
    stored: Sequence[Pair],
    every: Sequence[Pair],
    side: Callable[[Pair], Result | None],
) -> JudgeUsage:
    known = [one.provenance for one in map(side, every) if one and one.provenance]
    paid = [one for one in known if one.calls]
    costs = [one.cost_usd for one in paid if one.cost_usd is not None]
    times = [one.latency_s for one in paid if one.latency_s is not None]
    return JudgeUsage(
        instrument=instrument,
        model=known[0].requested_model if known else None,
        undecided=_undecided(map(side, stored)),
        paid=len(paid),
        cost_usd=fmean(costs) if costs else None,
        latency_s=float(np.median(times)) if times else None,
        latency_p95_s=float(np.quantile(times, 0.95)) if times else None,
    )


def _disagreement(pair: Pair, old: Result, new: Result) -> Disagreement:
    return Disagreement(
        id=pair.id,
        current=_said(old),
        candidate=_said(new),
        human=pair.label.text if pair.label else None,
        current_reason=old.reason,
        candidate_reason=new.reason,
    )


def _said(result: Result) -> str:
    if result.label:
        return result.label
    if result.passed is not None and result.value == float(result.passed):
        return "pass" if result.passed else "fail"
    return f"{result.value:.3g}"
