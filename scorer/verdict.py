"""From a trace's results to its verdict and its reasons for review."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from shadowscore.scorer.result import ADVISORY, UNCERTAIN, Flag, Result, Status
from shadowscore.scorer.tally import Tally
from shadowscore.scorer.units import UNITS, Unit
from shadowscore.scorer.wording import percent

PASSED_BY_UNIT = {unit: f"{unit}.passed" for unit in UNITS}
UNFLAGGED_BY_UNIT = {unit: f"{unit}.unflagged" for unit in UNITS}
"""These series have no instrument, so that a changed threshold shows as a change in review load."""
PASSED, UNFLAGGED = PASSED_BY_UNIT["trace"], UNFLAGGED_BY_UNIT["trace"]
DISLIKED = "disliked"
"""A reason for review that comes from feedback, and so is no flag of the evaluation."""

_URGENCY = {flag.value: len(Flag) - position for position, flag in enumerate(Flag)}
_URGENCY[DISLIKED] = _URGENCY[Flag.FAILED_JUDGE]


@dataclass(frozen=True, slots=True)
class Verdict:
    passed: bool | None
    flags: tuple[str, ...]
    """Each is `reason:score name`, most urgent first. A flag never changes `passed`."""

    @property
    def priority(self) -> int:
        return priority_of(self.flags)

    @property
    def word(self) -> str:
        return {True: "pass", False: "fail", None: "undecided"}[self.passed]

    @property
    def headline(self) -> str:
        """For people, who would read "pass" or "undecided" as "nothing was found"."""
        is_doubted = any(flag.startswith(Flag.HEURISTIC) for flag in self.flags)
        is_flagged = self.flags if self.passed else self.passed is None and is_doubted
        return "flagged" if is_flagged else self.word


def priority_of(flags: Iterable[str]) -> int:
    """Higher is more urgent; 0 when there is no flag."""
    return max((_URGENCY[flag.partition(":")[0]] for flag in flags), default=0)


def verdict_of(results: Sequence[Result]) -> Verdict:
    flags = {f"{flag}:{result.name}": None for result in results for flag in _flags(result)}
    flags |= {f"{Flag.JUDGE_AGAINST_CHECK}:{name}": None for name in _contradicted(results)}
    return Verdict(_passed(results), tuple(sorted(flags, key=lambda flag: -priority_of([flag]))))


def is_flagged(result: Result) -> bool:
    return any(_flags(result))


def summary_results(
    verdict: Verdict,
    results: Sequence[Result],
    suite_id: str,
    unit: Unit = "trace",
    *,
    is_whole: bool = True,
) -> list[Result]:
    """The verdict as two results, so that it is charted and watched like any score.

    It is not whole where an evaluator that has a say was left out by its lower rate.
    """
    if not is_whole:
        passed = Result.not_applicable("")
    elif any(result.status is Status.SKIPPED and result.role != "decision" for result in results):
        # Without its judges a trace can fail but not pass, and counting it would lower the rate.
        passed = Result(status=Status.SKIPPED)
    elif verdict.passed is not None:
        passed = Result.ok() if verdict.passed else Result.failed("")
    elif deciding(results):
        passed = Result(status=Status.SCORED, label=UNCERTAIN)
    else:
        passed = Result.not_applicable("")
    unflagged = Result.failed(", ".join(verdict.flags)) if verdict.flags else Result.ok()
    return [
        passed.model_copy(
            update={"name": PASSED_BY_UNIT[unit], "instrument": suite_id, "role": "trace"}
        ),
        unflagged.model_copy(update={"name": UNFLAGGED_BY_UNIT[unit], "role": "trace"}),
    ]


def as_rate(name: str, tally: Tally) -> Tally:
    """The tally whose mean is charted and watched. For PASSED that is its upper bound."""
    return tally.unfailed() if name in PASSED_BY_UNIT.values() else tally


def failure_bounds(verdicts: Tally) -> tuple[float, float] | None:
    """The share that failed, and that share if every undecided trace is a failure too."""
    bounds = verdicts.bounds
    return bounds and (max(0, 1 - bounds[1]), max(0, 1 - bounds[0]))


def bounds_text(bounds: tuple[float, float] | None) -> str:
    return " to ".join(dict.fromkeys(map(percent, bounds))) if bounds else "unknown"


def deciding(results: Iterable[Result]) -> list[Result]:
    """Those that have a say in the verdict, whether they were decided or not."""
    return [
        result
        for result in results
        if result.role not in ADVISORY and result.status is not Status.NOT_APPLICABLE
    ]


def _passed(results: Sequence[Result]) -> bool | None:
    counted = deciding(results)
    if any(result.passed is False for result in counted):
        return False
    return True if counted and all(result.decided for result in counted) else None


def _flags(result: Result) -> Iterator[Flag]:
    yield from result.flags
    if result.role == "classifier":
        return
    if result.passed is False:
        if result.role != "judge":
            yield Flag.FAILED_CHECK if result.role == "check" else Flag.HEURISTIC
        elif result.label == "unsupported":
            yield Flag.UNSUPPORTED
        else:
            yield Flag.LOW_RUBRIC_SCORE if result.value else Flag.FAILED_JUDGE
    if result.label == UNCERTAIN:
        yield Flag.UNCERTAIN
    # On all traffic, a decision model's refusals would crowd the queue and say nothing of a trace.
    if result.status is Status.INVALID and result.role != "decision":
        yield Flag.INVALID_REPLY
    if result.flipped:
        yield Flag.ORDER_FLIP


def _contradicted(results: Sequence[Result]) -> list[str]:
    """The checks that failed a trace in which every judge found nothing wrong."""
    judged = [result for result in results if result.role == "judge" and result.decided]
    if not judged or any(result.passed is False for result in judged):
        return []
    # A decision model's false flags are expected, and no disagreement worth a reviewer's time.
    checked = (result for result in results if result.role not in ("judge", "decision"))
    return [result.name for result in checked if result.passed is False]
