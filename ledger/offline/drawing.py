"""Drawing an eval run's cases from the sampled traces."""

from collections.abc import Iterator
from dataclasses import dataclass

from sqlalchemy import Connection, select

from shadowscore.ledger import erasures
from shadowscore.ledger.queue.traces import IS_SAMPLED, TraceState, by_keys, stored_cases
from shadowscore.ledger.schema.pipeline import traces
from shadowscore.ledger.scores import results
from shadowscore.ledger.sql import chunks
from shadowscore.scorer.case import Case
from shadowscore.scorer.gate.draw import Draw, drawn_weights, is_misread
from shadowscore.scorer.gate.run import RunItem
from shadowscore.scorer.people import person_of
from shadowscore.scorer.result import Result, Status
from shadowscore.scorer.segments import segments_of

_UNREAD = (TraceState.INCOMPLETE, TraceState.FAILED)
_READ = (TraceState.SCORED, TraceState.JUDGING)


@dataclass(frozen=True, slots=True)
class DrawnTrace:
    recorded: RunItem
    """With its case, its group and its weight."""
    results: list[Result]
    """The stored ones of each instrument that left nothing open."""


def draw(db: Connection, wanted: Draw) -> tuple[Draw, list[DrawnTrace]]:
    """With the counts of the traces that came up and were left out."""
    rows = traces.c
    query = select(rows.key, rows.trace_id, rows.probability).where(
        IS_SAMPLED,
        rows.unit == "trace",
        rows.state.in_([*_READ, *_UNREAD]),
        rows.timestamp >= wanted.since,
        rows.timestamp < wanted.until,
    )
    priorities = {key: wanted.priority(own, 1 / chance) for key, own, chance in db.execute(query)}
    ranked = sorted(priorities, key=lambda key: -priorities[key])
    cases: dict[int, Case] = {}
    weights, left_out, next_priority = {}, {"removed": 0, "misread": 0}, 0.0
    for key, weight, found in _matching(db, ranked, wanted):
        if isinstance(found, str):
            left_out[found] += 1
        elif len(cases) < wanted.size:
            cases[key], weights[found.id] = found, weight
        else:
            next_priority = priorities[key]
            break
    weights, stored = drawn_weights(weights, next_priority), results.of_traces(db, cases)
    drawn = []
    for key, case in cases.items():
        group = person_of(None if wanted.by_session else case.user_id, case.session_id)
        item = RunItem(id=case.id, group=group, weight=weights[case.id], case=case)
        drawn.append(DrawnTrace(item, _settled(stored[key])))
    return wanted.model_copy(update=left_out), drawn


def _matching(
    db: Connection, keys: list[int], wanted: Draw
) -> Iterator[tuple[int, float, Case | str]]:
    """Each trace with its weight, and its case or why it has none to use."""
    for some in chunks(keys):
        records, cases = by_keys(db, some), stored_cases(db, some)
        erased = erasures.among(db, [[case] for case in cases.values()])
        for key in some:
            record, case = records[key], cases.get(key)
            weight = 1 / record.probability
            if case is None:
                known = [*record.segments, *([("name", record.name)] if record.name else [])]
                if wanted.admits(known, are_all=False):
                    yield key, weight, "misread" if record.state in _UNREAD else "removed"
            elif wanted.admits(segments_of(case, wanted.where)):
                is_unsure = record.state in _UNREAD or is_misread(case)
                fault = "removed" if case.id in erased else "misread" if is_unsure else None
                yield key, weight, fault or case


def _settled(stored: list[Result]) -> list[Result]:
    settled = (Status.SCORED, Status.NOT_APPLICABLE)
    unsettled = {one.instrument for one in stored if one.status not in settled}
    return [one for one in stored if one.instrument not in unsettled]
