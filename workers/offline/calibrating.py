"""Gathering the rows of a calibration, from a file or from the ledger."""

import asyncio
import math
from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from typing import TYPE_CHECKING

from shadowscore.integrations.files.labelled import (
    RATED_COLUMNS,
    LabelledRow,
    labelled_row,
    stray_words,
)
from shadowscore.integrations.files.row import BadRow, Row
from shadowscore.scorer.calibration.measure import MOST_SLICES
from shadowscore.scorer.calibration.ratings import Rated, shown
from shadowscore.scorer.calibration.report import CalibrationReport
from shadowscore.scorer.calibration.trust import same_judges
from shadowscore.scorer.case import Case
from shadowscore.scorer.decisions.forms import StatementDecision
from shadowscore.scorer.errors import InputError
from shadowscore.scorer.evaluator import Decision, Evaluator, Judge, Scale
from shadowscore.scorer.result import ANSWERED_BY_A_MODEL, UNCERTAIN, Result
from shadowscore.scorer.review.answers import OVERALL
from shadowscore.scorer.suite import Instrument
from shadowscore.scorer.wording import counted
from shadowscore.workers import console, costs
from shadowscore.workers.offline.concluding import CalibrationOptions, ScoreRows, as_class, conclude
from shadowscore.workers.offline.inputs import InputFile
from shadowscore.workers.offline.offline import OfflineEvaluator
from shadowscore.workers.offline.ranking import note_probability
from shadowscore.workers.offline.recalibrating import identify
from shadowscore.workers.offline.rows import NO_SPANS, warn_of_split_sessions, without_when
from shadowscore.workers.wiring import Wiring

if TYPE_CHECKING:
    from sqlalchemy import Connection


def from_file(
    wiring: Wiring, given: InputFile, asked: CalibrationOptions
) -> list[list[CalibrationReport]]:
    """Per score: the report on all rows, then its slices'."""
    named: defaultdict[str | None, list[LabelledRow]] = defaultdict(list)
    fields, spellings = wiring.settings.fields, dict[tuple[str, str], str]()
    # Recorded verdicts need no suite, so it is not built for this.
    whole = any(table.get("on") == "session" for table in wiring.settings.evaluators.values())
    for row in given.rows(
        RATED_COLUMNS,
        lambda row: labelled_row(_judgeable(row), asked.by, fields, for_sessions=whole),
    ):
        for column, value in row.rated.slices.items():
            row.rated.slices[column] = spellings.setdefault((column, value.casefold()), value)
        identify(row, given.path.name)
        named[row.name or asked.name].append(row)
    for name, rows in named.items():
        classes = _classes(wiring, name, rows)
        strays = {
            bad.line: bad
            for bad in (_stray_classes(rows, classes) if classes else stray_words(rows))
        }
        rows[:] = [row for row in rows if row.line not in strays]
        for bad in strays.values():
            given.take_back(bad)
    if not any(row.rated.humans for rows in named.values() for row in rows):
        console.note(f"No row of {given.path} has a `human` label.")
    scores: dict[str | None, ScoreRows] = {}
    for name, rows in named.items():
        score = ScoreRows(None, [row.rated for row in rows], [row.case for row in rows])
        score.classes = _classes(wiring, name, rows)
        if _need_judging(rows):
            name, score.instrument = _instrument_for(wiring, name)
            warn_of_split_sessions([score.instrument], score.cases)
        if score.needs_spans:
            console.note(
                f"{name} evaluates spans, and a row has none. Label its spans at the review desk, "
                "and calibrate without a file."
            )
        scores[name] = score
    _check_slices(list(scores.values()), asked)
    if any(score.instrument for score in scores.values()):
        asyncio.run(_judge_now(wiring, scores))
    return conclude(wiring, scores, asked)


def from_ledger(
    wiring: Wiring, asked: CalibrationOptions, only: Container[str] | None = None
) -> list[list[CalibrationReport]]:
    """`only` has the instruments of a trial, which says for itself what the labels are worth."""
    from shadowscore.ledger.review import verdicts

    scores: dict[str | None, ScoreRows] = {}
    unjudged = []
    with wiring.ledger.reading() as db:
        for judge in (one for one in _asking(wiring) if only is None or one.id in only):
            for name in judge.scales if asked.name is None else {asked.name} & set(judge.scales):
                score = ledger_score(db, judge, name, asked.by)
                if score.rows:
                    scores[name] = score
                elif given := verdicts.named(db, name) or (
                    _takes_overall(judge) and verdicts.named(db, OVERALL)
                ):
                    unjudged.append(f"{counted(len(given), 'labelled case')} for {name}")
    _check_labels(unjudged if only is None else (), has_scores=bool(scores))
    _check_slices(list(scores.values()), asked)
    if only is None:
        console.note("Reviewed traces are no random sample, so `audit` gives the failure rate.")
    if only is None and any(one.name in scores for one in wiring.suite.decisions):
        console.note(
            "Flagged traces are reviewed more often, which raises the share of false flags and "
            "lowers the suggested threshold. A FILE of random traces has no such bias."
        )
    return conclude(wiring, scores, asked, is_trial=only is not None)


def ledger_score(
    db: "Connection", judge: Instrument[Evaluator], name: str, by: Sequence[str]
) -> ScoreRows:
    from shadowscore.ledger.review.labelled import judged_and_labelled

    score, ids = ScoreRows(judge, from_ledger=True), same_judges(name, judge.id, judge.spec)
    score.classes = () if judge.scales[name].ordered else judge.scales[name].labels
    found = judged_and_labelled(db, name, ids, by, or_overall=_takes_overall(judge))
    for rated, case, result in found:
        _note_verdict(rated, result, judge, name)
        score.rows.append(rated)
        score.cases.append(case)
        score.results.append(result)
    return score


def _takes_overall(judge: Instrument[Evaluator]) -> bool:
    """The desk does not ask people about a decision's statement."""
    return isinstance(judge.evaluator, StatementDecision)


def _check_labels(unjudged: Sequence[str], *, has_scores: bool) -> None:
    if unjudged:
        cause = (
            f"The ledger has {' and '.join(unjudged)}, but no verdict on them from the judge as "
            "it is set up now. After a change of its model, statement or rubric, judge them again "
            "with `shadowscore rescore --since 7d`, going back as far as the labelled cases do."
        )
        if not has_scores:
            raise InputError(cause)
        console.note(cause)
    elif not has_scores:
        raise InputError(
            "The ledger has no human label on a score of the current judges. Label those scores "
            "at the review desk, or give a FILE."
        )


def holding_back(wiring: Wiring, share: float | None) -> Wiring:
    """With that share in place of the settings' `hold_back`."""
    if share is None:
        return wiring
    if not 0 <= share < 1:
        raise InputError("--hold-back must be a share from 0 to below 1, such as 0.3.")
    table = wiring.settings.calibration.model_copy(update={"hold_back": share})
    return Wiring(wiring.settings.model_copy(update={"calibration": table}), wiring.env)


def _asking(wiring: Wiring) -> list[Instrument[Evaluator]]:
    return [*wiring.suite.decisions, *wiring.suite.judges]


def _judgeable(row: Row) -> Row:
    """A question by itself is a case too, since a classifier needs no answer."""
    is_bare = row.get("question") and row.get("answer") is None and row.get("judge") is None
    return Row(row.line, {"answer": None} | row.data) if is_bare else row


def _need_judging(rows: Sequence[LabelledRow]) -> bool:
    return any(row.case for row in rows) and all(row.rated.judge is None for row in rows)


def _classes(wiring: Wiring, name: str | None, rows: Sequence[LabelledRow]) -> Sequence[str]:
    if _need_judging(rows):
        name, _ = _instrument_for(wiring, name)
    elif name not in wiring.settings.evaluators:
        return ()
    scale = next((one.scales[name] for one in _asking(wiring) if name in one.scales), Scale())
    return () if scale.ordered else scale.labels


def _stray_classes(rows: Sequence[LabelledRow], classes: Sequence[str]) -> Iterator[BadRow]:
    known = {as_class(one) for one in (*classes, UNCERTAIN)}
    for row in rows:
        for given in (one for one in row.rated.humans if as_class(one) not in known):
            yield BadRow(row.line, f"`human` is {shown(given)[:40]!r}. Use {', '.join(classes)}")


def _instrument_for(wiring: Wiring, name: str | None) -> tuple[str, Instrument[Evaluator]]:
    known = {score: one for one in wiring.suite.instruments for score in one.scales}
    judged = [score for score in known if known[score].evaluator.role in ANSWERED_BY_A_MODEL]
    # A decision beside one judge does not make it unclear which is meant.
    judged = [score for score in judged if known[score].evaluator.role != "decision"] or judged
    if name is None and ("support" in judged or len(judged) == 1):
        name = "support" if "support" in judged else judged[0]
    if name not in known:
        what = f"no evaluator gives the score {name[:60]!r}" if name else "no score is named"
        advice = "" if judged else " To use a judge, add a [judge] table."
        raise InputError(
            f"The rows have no recorded `judge` value, and {what}. "
            f"Give --name, or a `name` column, with one of: {', '.join(known)}.{advice}"
        )
    return name, known[name]


def _check_slices(scores: Sequence[ScoreRows], asked: CalibrationOptions) -> None:
    if asked.pass_at is not None and not math.isfinite(asked.pass_at):
        raise InputError("--pass-at must be a number.")
    if asked.false_flags is not None and not 0 <= asked.false_flags < 1:
        raise InputError("--false-flags must be a share from 0 to below 1, such as 0.1.")
    if asked.false_flags is not None and any(score.classes for score in scores):
        raise InputError("A class is never flagged. Calibrate it without --false-flags.")
    if (asked.bad or asked.pass_at is not None) and any(score.classes for score in scores):
        raise InputError(
            "A class is neither good nor bad. Calibrate it without --bad and --pass-at."
        )
    for column in asked.by:
        values = {row.slices.get(column) for score in scores for row in score.rows} - {None}
        if not values:
            raise InputError(f"No row has a value for --by {column}.")
        if len(values) > MOST_SLICES:
            raise InputError(
                f"--by {column} has {len(values):,} values; the limit is {MOST_SLICES}."
            )


async def _judge_now(wiring: Wiring, scores: dict[str | None, ScoreRows]) -> None:
    wanted = [(name, score) for name, score in scores.items() if name and score.instrument]
    async with wiring.offline() as offline:
        costs.warn_of_self_judging(wiring, (c.model for _, s in wanted for c in s.cases if c))
        with console.progress() as bars:
            task = bars.add_task("Judging", total=sum(len(score.rows) for _, score in wanted))

            async def one(name: str, score: ScoreRows, position: int) -> Result:
                assert score.instrument is not None
                case = score.cases[position] or Case(id=score.rows[position].id)
                results = await _results(offline, score, case)
                (result,) = [found for found in results if found.name == name] or results[:1]
                _note_verdict(score.rows[position], result, score.instrument, name)
                bars.advance(task)
                return result

            jobs = [
                asyncio.gather(*(one(name, score, n) for n in range(len(score.rows))))
                for name, score in wanted
            ]
            for (_, score), results in zip(wanted, await asyncio.gather(*jobs), strict=True):
                score.results = results


async def _results(offline: OfflineEvaluator, score: ScoreRows, case: Case) -> list[Result]:
    assert score.instrument is not None
    if score.needs_spans:
        return score.instrument.stamp(NO_SPANS)
    if isinstance(score.instrument.evaluator, Judge | Decision):
        redacted = await asyncio.to_thread(offline.suite.redaction.case, case)
        return await offline.ask(without_when(score.instrument), redacted)
    return await offline.run(score.instrument, case)


def _note_verdict(rated: Rated, result: Result, asked: Instrument[Evaluator], name: str) -> None:
    scale = asked.scales[name]
    rated.judge, rated.reason = result.label or result.value, result.reason
    if scale.kind == "boolean" and result.passed is not None and not result.label:
        rated.judge = "pass" if result.passed else "fail"
    if (again := result.details.get("reordered")) is not None:
        rated.reordered = again
    note_probability(rated, result, asked.evaluator)
