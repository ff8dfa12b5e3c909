"""Deciding whether an eval run may ship."""

from collections.abc import Container
from pathlib import Path

from shadowscore.integrations.files.run_file import read_run
from shadowscore.ledger.offline import calibrations, runs
from shadowscore.scorer.errors import InputError
from shadowscore.scorer.gate import decision
from shadowscore.scorer.gate.decision import GateDecision
from shadowscore.scorer.gate.run import Run
from shadowscore.workers.wiring import Wiring


def gate(
    wiring: Wiring,
    run: str | None,
    baseline: str | None,
    *,
    new_baseline: bool,
    allowed: Container[str],
) -> tuple[Run, GateDecision, list[str]]:
    """With the objections that `allowed` overruled. A run is named by its id or its file."""
    settings = wiring.settings.gate
    with wiring.ledger as ledger:
        now = _load(wiring, run)
        before = _load(wiring, baseline) if baseline else None
        if before is None and not new_baseline:
            with ledger.reading() as db:
                before = runs.last_green(db, now) or runs.last_green(db, now, comparable=False)
        now = decision.with_trust_of(now, before)
        decided = decision.decide(now, None if new_baseline else before, settings, wiring.upgrade)
        objections = list(decision.objections(now, settings))
        for objection, flag in objections:
            if flag not in allowed:
                raise InputError(f"{objection}. To decide on it all the same, add --allow-{flag}.")
        overridden = [objection for objection, _ in objections]
        with ledger.writing() as db:
            runs.record_gate(db, decided, overridden)
    return now, decided, overridden


def _load(wiring: Wiring, given: str | None) -> Run:
    """With what the ledger now knows of its judges."""
    with wiring.ledger.reading() as db:
        if given is None and not (
            given := next((r.run.eval_run_id for r in runs.listed(db, 1)), None)
        ):
            raise InputError(
                "The ledger has no run. Run `shadowscore eval`, or name a results file."
            )
        run = runs.get(db, given) or read_run(Path(given))
        known = {
            name: score.model_copy(update={"trust": trust})
            for name, score in run.scores.items()
            if (trust := calibrations.trust(db, name, score.instrument, score.spec)).calibrated_at
        }
    return run.model_copy(update={"scores": run.scores | known})
