"""What the summary reads from the ledger."""

from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import insert, update

from shadowscore.ledger.queue import traces
from shadowscore.ledger.schema import pipeline as tables
from shadowscore.ledger.scores import counts, results
from shadowscore.ledger.summary import weekly
from shadowscore.scorer.chances import Chances
from shadowscore.scorer.result import Result, Status
from shadowscore.scorer.sampling import TraceHead

END, DAY = datetime(2026, 1, 19, tzinfo=UTC), timedelta(days=1)


def add(db, at, found, user=None, chance=1.0, counted=False):
    """One trace with the results `found`, which are by name and instrument."""
    head = TraceHead(f"t{len(db.execute(tables.traces.select()).all())}", at)
    traces.add_sampled(db, "s", [(head, Chances(chance))], live=True)
    named = [one.model_copy(update={"name": n, "instrument": i}) for (n, i), one in found.items()]
    packed = counts.packed((one, chance) for one in named) if counted else None
    own = update(tables.traces).filter_by(trace_id=head.id).values(user_id=user, counts=packed)
    trace = traces.TraceRecord.of(db.execute(own.returning(tables.traces)).one())
    if not counted:
        db.execute(insert(tables.results), [results.to_row(trace, one, chance) for one in named])


def test_a_week_is_weighted_grouped_by_user_and_kept_to_one_instrument(ledger):
    same, old, new = ("same", "a"), ("edited", "b"), ("edited", "c")
    with ledger.writing() as db:
        for name, instrument in (same, old, new):
            row = {"name": name, "instrument": instrument, "role": "check", "scale": {}}
            db.execute(insert(tables.series), row)
        for _ in range(10):
            add(db, END - 8 * DAY, {same: Result.ok(), old: Result.ok()})
            add(db, END - 7 * DAY, {same: Result.failed("no"), new: Result.failed("no")})
        add(db, END - DAY, {same: Result.ok()}, "ann", chance=0.1)
        add(db, END - DAY, {same: Result(status=Status.ERROR)}, "bob")
        add(db, END - DAY, {same: Result.ok()}, "ann", chance=0.05, counted=True)
        add(db, END, {same: Result.ok()})
        for days, usd in ((0, 8), (1, 1), (7, 2), (8, 4)):
            spent = {"calls": 5, "unpriced_calls": 0, "reserved_usd": 0, "traces": 0}
            db.execute(insert(tables.spend).values(day=END - days * DAY, usd=usd, **spent))
        found = weekly(db, END)
    kept, edited = found.scores
    level = kept.this_week
    assert (level.mean, level.count, level.users, level.undecided) == (
        pytest.approx(0.75),
        12,
        11,
        1,
    )
    assert (kept.last_week.mean, kept.difference) == (1, pytest.approx(-0.25))
    assert (edited.verdict, edited.difference, edited.last_week.count) == ("changed", None, 0)
    assert [(one.usd, one.calls, one.usd_last_week) for one in found.spend] == [(3, 10, 4)]
