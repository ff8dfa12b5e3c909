"""What the summary reads from the ledger."""

from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import insert, update

from shadowscore.ledger.queue import traces
from shadowscore.ledger.schema import pipeline as tables
from shadowscore.ledger.scores import counts, results
from shadowscore.ledger.summary import weekly
from shadowscore.scorer.chances import Chances
from shadowscore.scorer.result import UNCERTAIN, Result, Status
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


def test_undecided_verdicts_are_shown_and_do_not_leave_only_the_failures(sqlite_ledger):
    undecided = Result(status=Status.SCORED, label=UNCERTAIN)
    with sqlite_ledger.writing() as db:
        row = {"name": "trace.passed", "instrument": "i", "role": "trace", "scale": {}}
        db.execute(insert(tables.series), row)
        for result in (Result.failed("no"), *[undecided] * 3):
            add(db, END - DAY, {("trace.passed", "i"): result})
        (found,) = weekly(db, END).scores
    assert (found.this_week.mean, found.this_week.undecided) == (0.75, 3)
    assert found.notes == ("The undecided count as not failed",)


def test_feedback_is_summed_up_and_a_stale_ledger_says_when_its_data_ends(project):
    case = {"timestamp": "2026-01-18T10:00Z", "question": "Why?", "answer": "So.", "user_id": "ann"}
    project.write("t.jsonl", [case | {"id": f"t{n}", "thumbs": n > 0} for n in range(4)])
    source = '[source]\nkind = "file"\npath = "t.jsonl"\n[sampling]\nrate = 1'
    project.settings(source, '[feedback]\nscores = ["thumbs"]')
    project("run", "--once")
    scores = project("summary", "--until", "2026-01-19", "--json").json["scores"]
    (level,) = (one["this_week"] for one in scores if one["name"] == "feedback.thumbs")
    assert (level["mean"], level["count"], level["users"]) == (0.75, 4, 1)
    said = "Nothing was scored in this week. The ledger's data ends at 2026-01-18 11:00 UTC."
    assert said in project("summary").out


@pytest.mark.parametrize(
    ("ids", "burst", "verdict"),
    [(1, False, "worse"), (2, False, "worse"), (1, True, "no_clear_change")],
)
def test_an_id_that_is_always_busy_counts_for_what_it_usually_sends(ledger, ids, burst, verdict):
    key = ("same", "a")
    with ledger.writing() as db:
        db.execute(
            insert(tables.series).values(name="same", instrument="a", role="check", scale={})
        )
        for hour in range(-20, 20):
            at = END - 7 * DAY + hour * DAY / 24
            for user in range(ids):
                is_bad = hour >= 0 and hour % 2 and not burst
                add(db, at, {key: Result.failed("no") if is_bad else Result.ok()}, f"u{user}")
        for _ in range(40 * burst):
            add(db, END - DAY, {key: Result.failed("no")}, "angry")
        (found,) = weekly(db, END).scores
    assert found.verdict == verdict
    assert (found.this_week.users, found.this_week.counted_as) == (ids + burst, 20 * ids + burst)
    # Nobody is a regular in the first six hours, which count as one.
    assert found.last_week.counted_as == 15 * ids
