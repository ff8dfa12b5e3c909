"""Each window as the detectors saw it, with the baseline that it was held against."""

import math
from collections.abc import Iterable
from dataclasses import asdict
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, Connection, Double, func, select, type_coerce

from shadowscore.ledger.schema.alerts import bands
from shadowscore.ledger.scores import instruments, rollups
from shadowscore.ledger.sql import upsert
from shadowscore.scorer.drift.settings import DriftSettings
from shadowscore.scorer.drift.subject import Band, Subject
from shadowscore.scorer.learning import BACKFILL, learning_text, time_left
from shadowscore.scorer.times import END_OF_TIME

_LONGEST_BASELINE = 4
"""In times its usual length, for thin traffic."""


def _of(subject: Subject) -> ColumnElement[bool]:
    return (
        (bands.c.kind == subject.kind)
        & (bands.c.name == subject.name)
        & (bands.c.instrument == subject.instrument)
    )


def tested(
    db: Connection, series: tuple[str, str], start: datetime, end: datetime, step: timedelta
) -> list[Band]:
    """A score's windows that had a baseline, joined to about `step` each, oldest first."""
    count = bands.c["count"]
    position = func.floor(type_coerce(bands.c.start, Double) / step.total_seconds()).label("step")
    sums = (count, count * bands.c.mean, count * bands.c.baseline)
    spread = count * bands.c.sigma
    query = (
        select(position, func.min(bands.c.start), func.max(bands.c.end))
        .add_columns(*map(func.sum, sums), func.sum(spread * spread))
        .where(_of(Subject.of_score(*series)), bands.c.start >= start, bands.c.start < end)
        .where(bands.c.baseline.is_not(None))
    )
    rows = db.execute(query.group_by(position).order_by(position))
    return [
        Band(first, last, n, total / n, usual / n, math.sqrt(variance) / n)
        for _, first, last, n, total, usual, variance in rows
    ]


def has_baseline(
    db: Connection, series: tuple[str, str], before: datetime = END_OF_TIME
) -> bool | None:
    """Whether the score's latest window had one. None if no window has been seen."""
    query = select(bands.c.baseline.is_not(None)).where(_of(Subject.of_score(*series)))
    return db.scalar(query.where(bands.c.start < before).order_by(bands.c.start.desc()).limit(1))


def learning_note(db: Connection, settings: DriftSettings) -> str | None:
    """Which current scores cannot alert yet, and for how long."""
    if (buckets := rollups.time_range(db)) is None:
        return None
    left, end, is_new = {}, buckets[1] + settings.window, False
    for one in instruments.all_series(db):
        key = (one.name, one.instrument)
        if not (one.current and one.scale.ordered) or one.role == "trace":
            continue
        if is_learnt := has_baseline(db, key):
            continue
        # After an accepted change it learns again, and earlier traces are of no use.
        known = select(func.max(bands.c.end)).where(_of(Subject.of_score(*key)))
        again_since = db.scalar(known.where(bands.c.baseline.is_not(None)))
        start = again_since or end - _LONGEST_BASELINE * settings.baseline
        cells = rollups.windows(db, start, end, settings.window, series=key)
        counts = {cell.bucket: tally.count for cell, tally in cells.items() if tally.count}
        # With enough results and no window seen, only the monitor has yet to run.
        if counts and ((wait := time_left(counts, settings)) or is_learnt is False):
            left[one.name], is_new = wait, is_new or not again_since
    return learning_text(left, settings, BACKFILL if is_new else "")


def store(db: Connection, seen: Iterable[tuple[Subject, Band]]) -> None:
    if rows := [subject._asdict() | asdict(band) for subject, band in seen]:
        statement = upsert(db, bands)
        again = {c.name: statement.excluded[c.name] for c in bands.c if not c.primary_key}
        db.execute(
            statement.on_conflict_do_update(index_elements=bands.primary_key, set_=again), rows
        )
