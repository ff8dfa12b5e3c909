"""A trial from start to end: ask the candidate, calibrate it, and report."""

from dataclasses import replace
from datetime import datetime
from pathlib import Path

from sqlalchemy import Connection

from shadowscore.ledger.offline import calibrations, trials
from shadowscore.ledger.queue import work
from shadowscore.ledger.review.labelled import judged_and_labelled
from shadowscore.ledger.scores import instruments, rollups
from shadowscore.scorer.calibration.trust import same_judges
from shadowscore.scorer.drift.settings import DriftSettings
from shadowscore.scorer.errors import InputError
from shadowscore.scorer.evaluator import Evaluator
from shadowscore.scorer.hashing import uniform
from shadowscore.scorer.learning import time_left
from shadowscore.scorer.result import ASK_A_MODEL
from shadowscore.scorer.suite import Instrument
from shadowscore.scorer.times import utc_now
from shadowscore.scorer.trial.measure import measure
from shadowscore.scorer.trial.report import ScoreTrial, TrialReport
from shadowscore.scorer.wording import counted
from shadowscore.workers import console, once, service
from shadowscore.workers.finishing import UnfinishedWork
from shadowscore.workers.offline import calibrating
from shadowscore.workers.offline.concluding import CalibrationOptions
from shadowscore.workers.scoring import rescoring
from shadowscore.workers.scoring.plan import Plan
from shadowscore.workers.trial.candidate import TrialWiring
from shadowscore.workers.trial.labelled import LabelledJudging
from shadowscore.workers.trial.pairs import labelled_pairs, stored_pairs
from shadowscore.workers.wiring import Wiring


class Trial:
    """Each verdict is stored as it comes, so running it again does only what is missing."""

    def __init__(self, live: Wiring, file: Path, since: datetime, until: datetime | None) -> None:
        self._wiring, self._file = TrialWiring(live, file), file
        self._period = (since, until or utc_now())
        self._changed: list[Instrument[Evaluator]] = []
        self._plan: Plan | None = None
        self.left: list[UnfinishedWork] = []

    def run(self) -> TrialReport:
        service.start(self._wiring, lambda _: self._evaluate())
        self._calibrate()
        with self._wiring.ledger as ledger:
            with ledger.reading() as db:
                scores = [
                    self._measure(db, one, name) for one in self._changed for name in one.scales
                ]
            report = TrialReport(
                file=self._file.name,
                at=utc_now(),
                since=self._period[0],
                until=self._period[1],
                scores=tuple(scores),
                unfinished=tuple(one.text for one in self.left),
            )
            with ledger.writing() as db:
                trials.store_report(db, report)
        return report

    async def _evaluate(self) -> None:
        wiring, ledger = self._wiring, self._wiring.ledger
        watched = {
            one.instrument for one in await ledger.read(instruments.all_series) if one.current
        }
        ids = await ledger.read(work.stored_ids, wiring.source_name, *self._period)
        if not (watched - {""} and ids):
            raise InputError(
                "The ledger has no stored case in that time. Give an earlier --since, or "
                "score some traffic first with `shadowscore run --once --since 7d`."
            )
        self._changed = [one for one in wiring.suite.instruments if one.id not in watched]
        if not self._changed:
            raise InputError(
                f"{self._file} changes no evaluator, so there is nothing to try. "
                "Name another model under [judge], or change an evaluator's settings."
            )
        plan = self._plan = replace(wiring.plan(rescoring=True), left_alone=frozenset(watched))
        evaluation = wiring.evaluation_of(plan)
        console.note(f"Reading {await wiring.source.connect()}.")
        await ledger.write(instruments.add, wiring.suite)
        names = ", ".join(one.name for one in self._changed)
        console.note(
            f"Trying {names} on the labelled cases and {counted(len(ids), 'stored case')}."
        )
        labelled = LabelledJudging(wiring, plan, {one.id for one in self._changed})
        await labelled.run()
        # In random order, so that a budget that runs out leaves a fair sample of every window.
        ids.sort(key=lambda one: uniform("trial-order", one))
        self.left = await once.with_bar(
            "Trying", lambda tell: rescoring.rescore(evaluation, ids, tell, "trial")
        )
        if outage := labelled.outage:
            text = f"Some labelled cases were not tried: {str(outage).rstrip('.')}."
            self.left.append(UnfinishedWork(text, outage.outage != "budget"))

    def _calibrate(self) -> None:
        with self._wiring.ledger as ledger, ledger.reading() as db:
            due = {one.id for one in self._changed if _can_calibrate(db, one)}
        if due:
            try:
                calibrating.from_ledger(self._wiring, CalibrationOptions(), only=due)
            except InputError as error:
                console.note(f"The candidate was not calibrated. {error}")

    def _measure(self, db: Connection, candidate: Instrument[Evaluator], name: str) -> ScoreTrial:
        assert self._plan is not None
        plan, scale = self._plan, candidate.scales[name]
        watched = (one for one in instruments.all_series(db) if one.current and one.name == name)
        current = next((one.instrument for one in watched), None)
        ids = same_judges(name, current, instruments.spec_of(db, current) or {}) if current else []
        stored = list(stored_pairs(db, plan, name, ids, candidate.id, self._period))
        hold_back = self._wiring.settings.calibration.hold_back
        labelled, on = labelled_pairs(db, plan, name, ids, candidate, hold_back)
        found = measure(name, scale, (current, candidate.id), stored, labelled, on)
        is_judge, drift = candidate.evaluator.role in ASK_A_MODEL, self._wiring.settings.drift
        after_switch = {
            "trust": calibrations.trust(db, name, candidate.id).text if is_judge else None,
            "baseline": _has_baseline(db, (name, candidate.id), drift) if scale.ordered else None,
        }
        return found.model_copy(update=after_switch)


def _can_calibrate(db: Connection, candidate: Instrument[Evaluator]) -> bool:
    """A calibration that someone made from a file is theirs to replace."""
    earlier = (calibrations.report(db, name, candidate.id) for name in candidate.scales)
    if any(one and one.labels and one.labels.source == "file" for one in earlier):
        return False
    return candidate.evaluator.role in ASK_A_MODEL and any(
        any(judged_and_labelled(db, name, [candidate.id], ())) for name in candidate.scales
    )


def _has_baseline(db: Connection, series: tuple[str, str], drift: DriftSettings) -> bool:
    now = utc_now()
    cells = rollups.windows(db, now - drift.baseline, now, drift.window, series=series)
    counts = {cell.bucket: tally.count for cell, tally in cells.items() if tally.count}
    return bool(counts) and not time_left(counts, drift)
