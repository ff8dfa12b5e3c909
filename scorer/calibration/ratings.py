"""What people and a judge said about each item, brought onto one footing."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean

from shadowscore.scorer.errors import InputError
from shadowscore.scorer.result import UNCERTAIN
from shadowscore.scorer.review.answers import passes

Rating = float | str
"""A grade, or a label in lower case."""

_MOST_LABELS = 25
_MOST_GRADES = 11


@dataclass(slots=True)
class Rated:
    id: str
    humans: tuple[Rating, ...] = ()
    judge: Rating | None = None
    reordered: Rating | None = None
    """The judge's verdict after the evidence was reordered."""
    group: str | None = None
    slices: dict[str, str] = field(default_factory=dict)
    overlap: float | None = None
    score: float | None = None
    """What it is ranked by, such as a decision model's probability."""
    reason: str = ""
    decided: Rating | None = None
    """An adjudication, which overrides the raters."""
    disputed: bool = False
    """It waits for one, and no majority stands in for it."""
    blind: bool | None = None
    random: bool | None = None
    simulated: bool | None = None
    """How it was labelled, and whether the audit drew it. A file does not tell."""
    stable_id: str | None = None
    """Where `id` is only a line's number."""
    content: str | None = None
    """A hash that tells it from another file's item with the same id."""


@dataclass(frozen=True, slots=True)
class Side:
    """One side's view of an item."""

    category: Rating
    """Its label, or its grade rounded."""
    number: float | None
    """For correlations."""
    bad: bool | None


def shown(rating: Rating) -> str:
    return rating if isinstance(rating, str) else f"{rating:.4g}"


class PassRule:
    """Decided once from all rows of a score, so that its slices can be compared.

    `bad` names the failing label, or the highest failing grade. `pass_at` is the lowest passing
    grade. With `classifies` no label is good or bad, whatever its words.
    """

    def __init__(
        self,
        rows: Sequence[Rated],
        bad: Rating | None,
        pass_at: float | None,
        *,
        classifies: bool = False,
    ) -> None:
        self.classifies = classifies
        humans = [one for row in rows for one in (*row.humans, row.decided) if _counts(one)]
        judged = [row.judge for row in rows if _counts(row.judge)]
        self._human_grades, self._judge_grades = _grades(humans), _grades(judged)
        is_binary = set(self._human_grades or ()) <= {0, 1} and pass_at in (None, 0.5)
        self.graded = bool(self._human_grades) and not (
            is_binary and set(self._judge_grades or ()) <= {0, 1}
        )
        if self.graded and judged and not self._judge_grades:
            self.graded = False
            if not is_binary:
                raise InputError("`human` holds grades and `judge` labels. Give both one kind.")
        self._labels = sorted({shown(one) for one in humans if one is not None})
        self._bad, self._pass_at = bad, pass_at
        self._scores_labels = not self.graded and not set(self._judge_grades or ()) <= {0, 1}
        spoken = {*self._labels, *(shown(one) for one in judged if one is not None)}
        if not (self.graded or self._scores_labels):
            if len(spoken) > _MOST_LABELS:
                raise InputError(f"There are {len(spoken):,} labels; the limit is {_MOST_LABELS}.")
            if (
                bad is not None
                and spoken
                and shown(bad) not in spoken
                and passes(shown(bad)) is None
            ):
                raise InputError(f"No row has the label {bad!r}: {', '.join(sorted(spoken))}.")
        self.same_scale = not self.graded or _same_scale(self._human_grades, self._judge_grades)
        self._marks = (self._mark(self._human_grades), self._mark(self._judge_grades, judge=True))

    def human(self, row: Rated) -> Side | None:
        """The mean grade, or the majority's label. None when there is neither."""
        given = [row.decided] if row.decided is not None else self.raters(row)
        if not given or row.disputed:
            return None
        if self.graded:
            return self._grade(fmean(map(float, given)), self._marks[0])
        ((label, votes),) = Counter(map(shown, given)).most_common(1)
        return self._label(label) if 2 * votes > len(given) else None

    def raters(self, row: Rated) -> list[Rating]:
        return [one if self.graded else shown(one) for one in row.humans if _counts(one)]

    def is_split(self, row: Rated) -> bool:
        """Raters gave different labels, or grades on both sides of the pass mark."""
        given = self.raters(row)
        sides = {float(one) < self._marks[0] for one in given} if self.graded else set(given)
        return len(sides) > 1

    def judge(self, rating: Rating | None) -> Side | None:
        if rating is None or rating == UNCERTAIN:
            return None
        if self.graded:
            return None if isinstance(rating, str) else self._grade(rating, self._marks[1])
        if self._scores_labels and not isinstance(rating, str):
            is_bad = rating < self._marks[1]
            return Side(self._their_word(is_bad) or ("fail" if is_bad else "pass"), rating, is_bad)
        label = shown(rating)
        # A judge may say "no" where people say "incorrect".
        if (
            not self.classifies
            and label not in self._labels
            and (passed := passes(label)) is not None
        ):
            label = self._their_word(not passed) or label
        return self._label(label)

    def strays(self, rows: Sequence[Rated]) -> Counter[str]:
        """Labels that are neither good nor bad, where others are: most often typing errors."""
        sides = [side for row in rows for side in (self.human(row), self.judge(row.judge)) if side]
        found = Counter(shown(side.category) for side in sides if side.bad is None)
        return found if found.total() < len(sides) else Counter()

    def _their_word(self, is_bad: bool) -> str | None:
        words = [label for label in self._labels if self._label(label).bad is is_bad]
        return words[0] if len(words) == 1 else None

    def _label(self, label: str) -> Side:
        if self.classifies:
            return Side(label, None, None)
        passed = passes(label)
        if self._bad is not None:
            named = shown(self._bad)
            is_synonym = passed is False and passes(named) is False
            passed = not (label == named or is_synonym)
        elif passed is None and len(self._labels) == 2 and label in self._labels:
            other = passes(self._labels[1 - self._labels.index(label)])
            passed = None if other is None else not other
        return Side(label, None if passed is None else float(passed), _negated(passed))

    def _grade(self, value: float, mark: float) -> Side:
        return Side(float(int(value + 0.5 if value >= 0 else value - 0.5)), value, value < mark)

    def _mark(self, grades: Sequence[float] | None, *, judge: bool = False) -> float:
        if judge and self.graded and self.same_scale:
            return self._mark(self._human_grades)
        if self._pass_at is not None and not (judge and self.graded):
            return self._pass_at
        if isinstance(self._bad, float) and self.graded and not judge:
            return self._bad + 0.5
        low, high = min(grades or [0]), max(grades or [1])
        if low >= 0 and high <= 5:
            return 0.5 if _is_unit(grades or [0]) else 3
        return (low + high) / 2


def _counts(rating: Rating | None) -> bool:
    return rating is not None and rating != UNCERTAIN


def _negated(passed: bool | None) -> bool | None:
    return None if passed is None else not passed


def _grades(ratings: Sequence[Rating | None]) -> list[float] | None:
    """None when they are labels."""
    words = sorted({one for one in ratings if isinstance(one, str)})
    numbers = [one for one in ratings if isinstance(one, float | int)]
    if words and not set(numbers) <= {0, 1}:
        raise InputError(f"One score has both grades and labels, such as {words[0][:40]!r}.")
    return None if words else numbers


def _is_unit(grades: Sequence[float]) -> bool:
    return max(grades) <= 1 and min(grades) < 1


def _same_scale(humans: Sequence[float] | None, judged: Sequence[float] | None) -> bool:
    if not humans or not judged:
        return True
    width = max(*humans, *judged) - min(*humans, *judged)
    return _is_unit(humans) == _is_unit(judged) and width < _MOST_GRADES
