"""From a calibration's rows to its reports, and storing them with their anchors."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from shadowscore.integrations.files.labelled import (
    rating,
)
from shadowscore.scorer.calibration import anchors, origins
from shadowscore.scorer.calibration.held_back import is_held_back
from shadowscore.scorer.calibration.measure import calibrate
from shadowscore.scorer.calibration.ratings import PassRule, Rated, Rating
from shadowscore.scorer.calibration.report import CalibrationReport
from shadowscore.scorer.case import Case
from shadowscore.scorer.checks.overlap import Overlap
from shadowscore.scorer.decisions.forms import GradingDecision
from shadowscore.scorer.evaluator import Evaluator, Judge
from shadowscore.scorer.judges.criterion import GradingCriterion
from shadowscore.scorer.judges.rubric import RubricJudge
from shadowscore.scorer.result import Result
from shadowscore.scorer.review.answers import plain_word
from shadowscore.scorer.suite import Instrument
from shadowscore.workers import console
from shadowscore.workers.offline.ranking import with_ranking
from shadowscore.workers.offline.recalibrating import with_change
from shadowscore.workers.wiring import Wiring


@dataclass(frozen=True, slots=True)
class CalibrationOptions:
    by: Sequence[str] = ()
    bad: str | None = None
    pass_at: float | None = None
    name: str | None = None
    trust_any_labels: bool = False
    false_flags: float | None = None


@dataclass(slots=True)
class ScoreRows:
    """One score's rows. With an instrument, they were judged by it."""

    instrument: Instrument[Evaluator] | None = None
    rows: list[Rated] = field(default_factory=list)
    cases: list[Case | None] = field(default_factory=list)
    results: list[Result] = field(default_factory=list)
    from_ledger: bool = False
    classes: Sequence[str] = ()
    """A classifier's choices."""

    @property
    def needs_spans(self) -> bool:
        return bool(
            self.instrument and self.instrument.target.on == "span" and not self.from_ledger
        )


def conclude(
    wiring: Wiring,
    scores: dict[str | None, ScoreRows],
    asked: CalibrationOptions,
    *,
    is_trial: bool = False,
) -> list[list[CalibrationReport]]:
    overlap, concluded = Overlap(), []
    kept: defaultdict[str, dict[str, anchors.Anchor]] = defaultdict(dict)
    for name, score in scores.items():
        for rated, case in zip(score.rows, score.cases, strict=True):
            found = overlap.evaluate(case) if case and case.evidence else None
            rated.overlap = found.value if isinstance(found, Result) else None
        bad, pass_at = rating(asked.bad), _pass_mark(name, score, asked)
        reports = reports_on(wiring, name, score, asked)
        pass_rule = PassRule(score.rows, bad, pass_at, classifies=bool(score.classes))
        if strays := pass_rule.strays(score.rows):
            listing = ", ".join(f"{label[:40]!r} ({count:,})" for label, count in strays.items())
            console.note(f"Neither good nor bad: {listing}. Mend the spelling, or give --bad.")
        if name and score.instrument:
            reports = [
                one.model_copy(update={"instrument": score.instrument.id}) for one in reports
            ]
        if not is_trial:
            reports[0] = with_change(wiring, reports[0], score.rows, pass_rule)
        evaluator = score.instrument.evaluator if score.instrument else None
        if name and score.instrument and isinstance(evaluator, Judge) and not score.needs_spans:
            _gather_anchors(wiring, name, score, pass_rule, kept[score.instrument.id])
            _store(wiring, reports[0], score, kept[score.instrument.id])
        # A threshold is tuned too.
        hold_back = wiring.settings.calibration.hold_back
        tuning = [row for row in score.rows if not is_held_back(row, hold_back)]
        concluded.append(with_ranking(reports, tuning, pass_rule, evaluator, asked.false_flags))
    return concluded


def reports_on(
    wiring: Wiring, name: str | None, score: ScoreRows, asked: CalibrationOptions
) -> list[CalibrationReport]:
    def measure(rows: Sequence[Rated]) -> list[CalibrationReport]:
        bad, pass_at = rating(asked.bad), _pass_mark(name, score, asked)
        settings, classifies = wiring.settings.calibration, bool(score.classes)
        return calibrate(name, rows, settings, bad=bad, pass_at=pass_at, classifies=classifies)

    for rated in score.rows if score.classes else ():
        _read_as_classes(rated)
    whole, *slices = measure(score.rows)
    if not score.from_ledger:
        return [origins.of_a_file(whole, score.rows), *slices]
    whole = origins.of_the_ledger(
        whole, score.rows, lambda rows: measure(rows)[0], trust_any=asked.trust_any_labels
    )
    return [one.without_corrected_rate() for one in (whole, *slices)]


def _pass_mark(name: str | None, score: ScoreRows, asked: CalibrationOptions) -> float | None:
    if name and score.instrument and asked.pass_at is None and asked.bad is None:
        return pass_mark_of(name, score.instrument.evaluator)
    return asked.pass_at


def pass_mark_of(name: str, judge: Evaluator) -> float | None:
    if isinstance(judge, RubricJudge):
        return judge.rubric.dimensions[name.rpartition(".")[2]].pass_at
    return judge.pass_mark if isinstance(judge, GradingCriterion | GradingDecision) else None


def _gather_anchors(
    wiring: Wiring,
    name: str,
    score: ScoreRows,
    pass_rule: PassRule,
    kept: dict[str, anchors.Anchor],
) -> None:
    scale = score.instrument.scales[name] if score.instrument else None
    for rated, case, result in zip(score.rows, score.cases, score.results, strict=True):
        value = anchors.value_of(result, scale)
        if case and value is not None and (human := pass_rule.human(rated)):
            earlier = kept.get(case.id)
            kept[case.id] = anchors.Anchor(
                case=wiring.suite.redaction.case(case),
                values=(earlier.values if earlier else {}) | {name: value},
                bad=bool(human.bad or (earlier and earlier.bad)),
            )


def _store(
    wiring: Wiring, report: CalibrationReport, score: ScoreRows, kept: dict[str, anchors.Anchor]
) -> None:
    from shadowscore.ledger.offline import calibrations

    spec = score.instrument.spec if score.instrument else None
    served = {r.provenance.served_model for r in score.results if r.provenance} - {None}
    chosen = anchors.choose(list(kept.values()), wiring.settings.calibration.anchor_items)
    with wiring.ledger as ledger, ledger.writing() as db:
        calibrations.store(db, report, [str(model) for model in served], spec)
        calibrations.set_anchors(db, str(report.instrument), chosen)


def as_class(given: Rating) -> str:
    """The same text for a choice, and for that choice as a file's cell was read."""
    try:
        read = rating(given)
    except ValueError:
        read = None
    return plain_word(str(given)) if read is None else str(read).removesuffix(".0")


def _read_as_classes(rated: Rated) -> None:
    rated.humans = tuple(map(as_class, rated.humans))
    rated.judge, rated.reordered, rated.decided = (
        None if one is None else as_class(one)
        for one in (rated.judge, rated.reordered, rated.decided)
    )
