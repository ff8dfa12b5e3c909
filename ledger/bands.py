"""Each window as the detectors saw it, with the baseline that it was held against."""

from collections.abc import Iterable
from dataclasses import asdict
from datetime import datetime

from sqlalchemy import ColumnElement, Connection, select

from shadowscore.ledger.schema.alerts import bands
from shadowscore.ledger.sql import upsert
from shadowscore.scorer.drift.subject import Band, Subject

_FIELDS = (bands.c.start, bands.c.end, bands.c["count"], bands.c.mean)
_BAND = select(*_FIELDS, bands.c.baseline, bands.c.sigma)


def _of(subject: Subject) -> ColumnElement[bool]:
    return (
        (bands.c.kind == subject.kind)
        & (bands.c.name == subject.name)
        & (bands.c.instrument == subject.instrument)
    )


def between(db: Connection, series: tuple[str, str], start: datetime, end: datetime) -> list[Band]:
    """A score's windows over all traffic, oldest first. An empty window has none."""
    query = _BAND.where(_of(Subject.of_score(*series)), bands.c.start >= start, bands.c.start < end)
    return [Band(*row) for row in db.execute(query.order_by(bands.c.start))]


def is_learning(db: Connection, series: tuple[str, str]) -> bool:
    """Whether the score's baseline is still too short for any drop to be reported."""
    last = latest(db, Subject.of_score(*series))
    return last is None or last.baseline is None


def latest(db: Connection, subject: Subject, *, tested: bool = False) -> Band | None:
    """`tested` leaves out the windows that only went into learning the baseline."""
    query = _BAND.where(_of(subject), *([bands.c.baseline.is_not(None)] if tested else []))
    row = db.execute(query.order_by(bands.c.start.desc()).limit(1)).first()
    return None if row is None else Band(*row)


def store(db: Connection, seen: Iterable[tuple[Subject, Band]]) -> None:
    if rows := [subject._asdict() | asdict(band) for subject, band in seen]:
        statement = upsert(db, bands)
        again = {c.name: statement.excluded[c.name] for c in bands.c if not c.primary_key}
        db.execute(
            statement.on_conflict_do_update(index_elements=bands.primary_key, set_=again), rows
        )
