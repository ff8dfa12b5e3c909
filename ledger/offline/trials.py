"""A trial's verdicts on labelled cases, and the latest trial's report.

Labelled cases are mostly flagged ones, and would drag a baseline down. So their verdicts are kept
apart, and enter the series only when their trace is evaluated along with all the others.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, NamedTuple

from pydantic import TypeAdapter
from sqlalchemy import Connection, select

from shadowscore.ledger import state
from shadowscore.ledger.queue.traces import IS_SAMPLED, TraceState, with_text
from shadowscore.ledger.schema.offline import trial_verdicts
from shadowscore.ledger.schema.pipeline import cases, traces
from shadowscore.ledger.schema.review import audit_chances, human_verdicts
from shadowscore.ledger.sql import chunks, upsert
from shadowscore.scorer.case import Case
from shadowscore.scorer.hashing import digest
from shadowscore.scorer.result import Result

if TYPE_CHECKING:
    from shadowscore.scorer.trial.report import TrialReport

_RESULTS = TypeAdapter(list[Result], config={"defer_build": True})
_LATEST = "latest_trial"


class TrialVerdict(NamedTuple):
    instrument: str
    case_hash: str
    results: list[Result]


def case_hash(case: Case) -> str:
    return digest(case.model_dump_json(exclude_defaults=True))


def store_verdict(
    db: Connection, trace_key: int, case: Case, input_key: str | None, results: Sequence[Result]
) -> None:
    """Unless the trace's text was erased meanwhile, since reasons quote it."""
    db.execute(select(traces.c.key).filter_by(key=trace_key).with_for_update())
    if with_text(db, [trace_key]):
        row = {
            "trace_key": trace_key,
            "instrument": results[0].instrument,
            "case_hash": case_hash(case),
            "input_key": input_key,
            "results": _RESULTS.dump_json(list(results)).decode(),
        }
        db.execute(upsert(db, trial_verdicts).on_conflict_do_nothing(), row)


def verdicts_of(db: Connection, keys: Collection[int]) -> defaultdict[int, list[TrialVerdict]]:
    found = defaultdict(list)
    for some in chunks(list(keys)):
        for row in db.execute(select(trial_verdicts).where(trial_verdicts.c.trace_key.in_(some))):
            results = _RESULTS.validate_json(row.results)
            found[row.trace_key].append(TrialVerdict(row.instrument, row.case_hash, results))
    return found


def results_of(db: Connection, keys: Collection[int]) -> dict[int, list[Result]]:
    found = verdicts_of(db, keys)
    return {key: [result for one in found[key] for result in one.results] for key in keys}


def paid_before(db: Connection, input_keys: Collection[str]) -> dict[str, tuple[str, list[Result]]]:
    """For each input that a trial has judged: the trace for which it did, and the results."""
    own = trial_verdicts.c
    query = select(own.input_key, traces.c.trace_id, own.results)
    query = query.join(traces, traces.c.key == own.trace_key).where(own.input_key.in_(input_keys))
    rows = db.execute(query)
    return {key: (trace_id, _RESULTS.validate_json(results)) for key, trace_id, results in rows}


def stored_keys(db: Connection, source: str, since: datetime, until: datetime) -> list[int]:
    """Of the scored traces in the usual sample whose case is stored."""
    query = select(traces.c.key).filter_by(source=source, state=TraceState.SCORED)
    query = query.where(IS_SAMPLED, traces.c.timestamp >= since, traces.c.timestamp < until)
    return list(db.scalars(query.join(cases, cases.c.trace_key == traces.c.key)))


def labelled_keys(db: Connection, source: str) -> list[int]:
    """Of the scored traces in the usual sample that have a label, of any age."""
    query = select(traces.c.key).filter_by(source=source, state=TraceState.SCORED)
    return list(
        db.scalars(query.where(IS_SAMPLED, traces.c.key.in_(select(human_verdicts.c.trace_key))))
    )


def audit_weights(db: Connection) -> dict[str, float]:
    """By trace id: how many traces each of the audit's draws stands for."""
    own = audit_chances.c
    query = select(traces.c.trace_id, own.weight / own.chance)
    query = query.join(audit_chances, own.trace_key == traces.c.key)
    return dict(db.execute(query.where(own.drawn, own.weight > 0, own.chance > 0)).all())


def store_report(db: Connection, report: "TrialReport") -> None:
    state.put(db, _LATEST, report.without_reasons().model_dump(mode="json"))


def latest_report(db: Connection) -> "TrialReport | None":
    from shadowscore.scorer.trial.report import TrialReport

    stored = state.get(db, _LATEST)
    return None if stored is None else TrialReport.model_validate(stored)
