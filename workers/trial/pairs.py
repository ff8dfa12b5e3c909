"""Both judges' results on the same cases, read from the ledger."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime

from sqlalchemy import Connection

from shadowscore.ledger.offline import trials
from shadowscore.ledger.queue import traces
from shadowscore.ledger.review.labelled import judged_and_labelled
from shadowscore.ledger.scores import results
from shadowscore.ledger.sql import chunks
from shadowscore.scorer.calibration.held_back import is_held_back
from shadowscore.scorer.calibration.ratings import Rated, shown
from shadowscore.scorer.evaluator import Evaluator
from shadowscore.scorer.people import person_of
from shadowscore.scorer.result import Result
from shadowscore.scorer.review.answers import OVERALL, passes
from shadowscore.scorer.suite import Instrument
from shadowscore.scorer.trial.measure import Label, Pair
from shadowscore.workers.offline.concluding import pass_mark_of
from shadowscore.workers.scoring.plan import Plan

_BINARY_MARK = 0.5


def stored_pairs(
    db: Connection,
    plan: Plan,
    name: str,
    current: Sequence[str],
    candidate: str,
    period: tuple[datetime, datetime],
) -> Iterator[Pair]:
    """The cases of the period that the candidate takes. `current` has that judge's ids."""
    for keys in chunks(trials.stored_keys(db, plan.source_name, *period)):
        found = results.with_chances(db, keys, name, [*current, candidate])
        for key, record in traces.by_keys(db, keys).items():
            if candidate in plan.suite_for(record).ids:
                old = next((found[key, one] for one in current if (key, one) in found), None)
                new = found.get((key, candidate))
                # Both judges have a case only where the one with the lower chance has it.
                chance = min((one[1] for one in (old, new) if one and one[1]), default=1)
                person = person_of(record.user_id, record.session_id) or record.trace_id
                yield Pair(
                    record.trace_id,
                    old[0] if old else None,
                    new[0] if new else None,
                    1 / chance,
                    person,
                )


def labelled_pairs(
    db: Connection,
    plan: Plan,
    name: str,
    current: Sequence[str],
    candidate: Instrument[Evaluator],
    hold_back: float,
) -> tuple[list[Pair], str]:
    """With the name of the labels: the score's own, or else the overall ones."""
    scale, mark = candidate.scales[name], pass_mark_of(name, candidate.evaluator)
    found, on = list(judged_and_labelled(db, name, [candidate.id], ())), name
    if not found and scale.ordered:
        found, on = (
            list(judged_and_labelled(db, name, [candidate.id], (), or_overall=True)),
            OVERALL,
        )
    given: dict[str, tuple[Label, Result]] = {
        rated.id: (replace(label, held_back=is_held_back(rated, hold_back)), result)
        for rated, _, result in found
        if (label := _label(rated, mark, is_class=not scale.ordered))
    }
    drawn = trials.audit_weights(db)
    pairs = []
    for keys in chunks(trials.labelled_keys(db, plan.source_name)):
        stored = results.of_traces(db, keys)
        for key, record in traces.by_keys(db, keys).items():
            own = {one.instrument: one for one in stored[key] if one.name == name}
            old = next((own[one] for one in current if one in own), None)
            if (old or not current) and record.trace_id in given:
                label, new = given[record.trace_id]
                weight = 1 / (record.chance_of(old or new, {}) or record.probability)
                person = person_of(record.user_id, record.session_id) or record.trace_id
                audit_weight = drawn.get(record.trace_id, weight)
                pairs.append(Pair(record.trace_id, old, new, weight, person, label, audit_weight))
    return pairs, on


def _label(rated: Rated, mark: float | None, *, is_class: bool) -> Label | None:
    """None for a label that is disputed, or neither good nor bad."""
    said = rated.decided if rated.decided is not None else next(iter(rated.humans), None)
    if said is None or rated.disputed:
        return None
    if is_class:
        return Label(shown(said), None, bool(rated.random))
    passed = passes(said) if isinstance(said, str) else said >= (mark or _BINARY_MARK)
    return None if passed is None else Label(shown(said), passed, bool(rated.random))
