"""Why a judge has lately given no verdict."""

from collections import Counter
from collections.abc import Iterator

from sqlalchemy import Connection, select

from shadowscore.ledger.schema.pipeline import results
from shadowscore.ledger.scores import instruments
from shadowscore.scorer.checks.reasons import shortened
from shadowscore.scorer.result import ASK_A_MODEL, RETRIABLE

_LATEST = 1000
"""Of each score, so that `status` stays quick on a large ledger."""


def notes(db: Connection) -> Iterator[str]:
    """One for each watched judge, however many scores it gives."""
    told = set()
    for series in instruments.all_series(db):
        if not series.current or series.role not in ASK_A_MODEL or series.instrument in told:
            continue
        query = select(results.c.status, results.c.reason).order_by(results.c.timestamp.desc())
        query = query.filter_by(name=series.name, instrument=series.instrument)
        latest = db.execute(query.limit(_LATEST)).all()
        if causes := Counter(reason or status for status, reason in latest if status in RETRIABLE):
            told.add(series.instrument)
            cause = shortened(causes.most_common(1)[0][0]).rstrip(".")
            yield (
                f"The judge gave no verdict for {series.name.partition('.')[0]} on "
                f"{causes.total():,} of the latest {len(latest):,} {series.unit}s. "
                f"{'The' if len(causes) == 1 else 'The most frequent'} cause: {cause}. "
                "Once that is mended, `shadowscore retry` tries them again."
            )
