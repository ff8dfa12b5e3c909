"""Each window as the detectors saw it, with the baseline that it was held against."""

from collections.abc import Iterable
from dataclasses import asdict
from datetime import datetime

from sqlalchemy import ColumnElement, Connection, select

from shadowscore.ledger import instruments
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


def learning(db: Connection) -> list[str]:
    """The current scores that have values, and a baseline too short for a drop to be reported."""
    names = []
    for series in instruments.all_series(db):
        query = _BAND.where(_of(Subject.of_score(series.name, series.instrument)))
        last = db.execute(query.order_by(bands.c.start.desc()).limit(1)).first()
        if series.current and series.role != "trace" and last and last.baseline is None:
            names.append(series.name)
    return names


def store(db: Connection, seen: Iterable[tuple[Subject, Band]]) -> None:
    if rows := [subject._asdict() | asdict(band) for subject, band in seen]:
        statement = upsert(db, bands)
        again = {c.name: statement.excluded[c.name] for c in bands.c if not c.primary_key}
        db.execute(
            statement.on_conflict_do_update(index_elements=bands.primary_key, set_=again), rows
        )
