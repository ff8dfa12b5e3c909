"""Traces that people have reviewed, for building a golden set."""

from collections.abc import Collection, Iterator

from sqlalchemy import Connection, select

from shadowscore.ledger.queue import traces
from shadowscore.ledger.queue.traces import TraceRecord
from shadowscore.ledger.review import labels, verdicts
from shadowscore.ledger.schema import review as tables
from shadowscore.ledger.sql import chunks
from shadowscore.scorer.case import Case
from shadowscore.scorer.review.answers import OVERALL
from shadowscore.scorer.review.labels import HumanVerdict, Label


def reviewed(
    db: Connection, also: Collection[int] = ()
) -> Iterator[tuple[TraceRecord, Case, HumanVerdict | None, list[Label]]]:
    """The traces whose text is stored and that have a settled overall label, or a correction.

    `also` has those that were corrected in their source.
    """
    named = verdicts.named(db, OVERALL)
    settled = {key: one for key, one in named.items() if one.answer.passed is not None}
    rows = tables.labels.c
    corrected = db.scalars(select(rows.trace_key).where(rows.correction.is_not(None))).all()
    for keys in chunks(sorted({*settled, *corrected, *also})):
        records, history = traces.by_keys(db, keys), labels.of_traces(db, keys)
        for key, case in traces.stored_cases(db, keys).items():
            if case.unit == "trace":
                yield records[key], case, settled.get(key), history[key]
