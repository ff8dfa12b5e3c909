"""What the desk asks a reviewer: the judged scores of one unit, and the answers to choose from."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from sqlalchemy import Connection

from shadowscore.ledger.scores import instruments
from shadowscore.ledger.scores.instruments import Series
from shadowscore.scorer.evaluator import Scale
from shadowscore.scorer.judges.criterion import FORMS
from shadowscore.scorer.judges.rubric_file import Dimension, Rubric
from shadowscore.scorer.result import ASK_A_MODEL
from shadowscore.scorer.review.answers import label_scale
from shadowscore.scorer.units import Unit

_MOST_GRADES = 11
_SHORT_MEANING = 30
_CRITERIA = {form.__name__ for form in FORMS.values()}


@dataclass(frozen=True, slots=True)
class Question:
    choices: list[str]
    is_graded: bool = False
    wording: str | None = None
    """Its statement or question, as the judge was given it."""
    guidance: str | None = None
    meanings: Mapping[str, str] = field(default_factory=dict)

    @property
    def has_short_meanings(self) -> bool:
        """Whether each grade's meaning fits beside it. Longer ones are left to the rubric."""
        lengths = [len(one) for one in self.meanings.values()]
        return self.is_graded and 0 < max(lengths, default=0) <= _SHORT_MEANING

    def key(self, choice: str) -> str:
        """A grade is its own key, and anything else has its position. Empty from 10 on."""
        key = choice if self.is_graded else str(self.choices.index(choice) + 1)
        return key if len(key) == 1 else ""


def of_unit(db: Connection, unit: Unit, rubrics: Mapping[str, Rubric]) -> dict[str, Question]:
    """By name, except that a rubric's dimensions come in the rubric's order."""
    asked = {
        one.name: _of_series(db, one)
        for one in instruments.all_series(db)
        if one.current and one.unit == unit and one.role in ASK_A_MODEL
    }
    for judge, rubric in rubrics.items():
        for name, dimension in rubric.dimensions.items():
            if asked.pop(f"{judge}.{name}", None):
                asked[f"{judge}.{name}"] = _of_dimension(dimension)
    return dict(sorted(asked.items(), key=lambda pair: pair[0].partition(".")[0]))


def _of_dimension(dimension: Dimension) -> Question:
    means = {str(grade): level.means for grade, level in sorted(dimension.levels.items())}
    return Question(list(means), is_graded=True, wording=dimension.question, meanings=means)


def on_scale(scale: Scale) -> Question:
    if scale.kind != "numeric":
        return Question(list(label_scale(scale).labels))
    low, high = scale.low, scale.high
    if low is not None and high is not None and 1 < high - low < _MOST_GRADES:
        return Question([str(grade) for grade in range(int(low), int(high) + 1)], is_graded=True)
    return Question(["pass", "fail"])


def _of_series(db: Connection, series: Series) -> Question:
    spec, plain = instruments.spec_of(db, series.instrument) or {}, on_scale(series.scale)
    if spec.get("kind") not in _CRITERIA:
        return plain
    # Levels may be only two, or have gaps, which their scale's bounds do not tell.
    levels = spec.get("levels", {})
    return Question(
        choices=sorted(levels, key=int) or plain.choices,
        is_graded=bool(levels),
        wording=spec.get("statement") or spec.get("question"),
        guidance=spec.get("guidance"),
        meanings=levels or spec.get("choices", {}),
    )
