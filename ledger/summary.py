"""Gathers the weekly summary from the scores, the alerts, the reviews and the budget."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta

from sqlalchemy import Connection, func, select

from shadowscore.ledger.alerts import alerts
from shadowscore.ledger.queue import budget
from shadowscore.ledger.review import audit, review
from shadowscore.ledger.schema.review import review_items
from shadowscore.ledger.scores import events, instruments, rollups, weeks
from shadowscore.ledger.scores.weeks import WEEK
from shadowscore.scorer.summary import comparing
from shadowscore.scorer.summary.comparing import Measured
from shadowscore.scorer.summary.report import Incident, ModelSpend, ReviewLoad, ScoreChange, Summary
from shadowscore.scorer.summary.samples import Week
from shadowscore.scorer.times import floor_time
from shadowscore.scorer.verdict import PASSED_BY_UNIT, UNFLAGGED_BY_UNIT

_HOUR = timedelta(hours=1)
_FIRST = {"worse": 0, "better": 1, "no_clear_change": 2}


def weekly(db: Connection, until: datetime) -> Summary:
    since, stored = until - WEEK, rollups.time_range(db)
    measured = list(_scores(db, until))
    scores = [_with_undecided_note(comparing.score_change(own[0], own[1:])) for own in measured]
    worst, compared = comparing.worst_segments(own[0] for own in measured)
    return Summary(
        since=since,
        until=until,
        data_until=floor_time(stored[1], _HOUR) + _HOUR if stored else None,
        scores=tuple(sorted(scores, key=lambda one: _FIRST.get(one.verdict, len(_FIRST)))),
        incidents=tuple(_incidents(db, until)),
        incidents_last_week=len(_incidents(db, since)),
        worst_segments=tuple(worst),
        segments_compared=compared,
        audit={unit: audit.report(db, since, until, unit=unit) for unit in audit.units(db)},
        review=_review_load(db, until),
        spend=tuple(_spend(db, until)),
    )


def _scores(db: Connection, until: datetime) -> Iterator[list[Measured]]:
    """Each score under all the instruments that were ever watched, led by the one to show."""
    found = weeks.read(db, until)
    model_changes = {
        one.instrument: one.text
        for one in events.listed(db, since=until - 2 * WEEK, kind="served_model")
        if one.at < until
    }
    by_name, on_trial = defaultdict(list), instruments.on_trial(db)
    for series in (one for one in instruments.all_series(db) if one.instrument not in on_trial):
        name, instrument = series.name, series.instrument
        new, old = (found.get((name, instrument, later), Week()) for later in (True, False))
        size = new.whole.tally.count + new.whole.tally.undecided
        # The flagged share has no instrument, so it cannot be compared. The audit's line has it.
        if name not in UNFLAGGED_BY_UNIT.values() and (series.current or size or old.whole.users):
            one = Measured(name, instrument, series.scale, new, old, model_changes.get(instrument))
            by_name[name].append(((size > 0, series.current, size), one))
    for ranked in by_name.values():
        yield [one for _, one in sorted(ranked, key=lambda pair: pair[0], reverse=True)]


def _with_undecided_note(one: ScoreChange) -> ScoreChange:
    if one.name in PASSED_BY_UNIT.values() and one.this_week.undecided + one.last_week.undecided:
        return one.model_copy(update={"notes": (*one.notes, "The undecided count as not failed")})
    return one


def _incidents(db: Connection, until: datetime) -> list[Incident]:
    return comparing.incidents(alerts.listed(db, since=until - WEEK, until=until), until)


def _review_load(db: Connection, until: datetime) -> ReviewLoad:
    items = review_items.c
    query = select(func.count()).select_from(review_items).where(items.arrived_at.is_not(None))
    counts = {
        name + suffix: db.scalar(query.where(at >= end - WEEK, at < end)) or 0
        for name, at in (("arrived", items.arrived_at), ("reviewed", items.reviewed_at))
        for suffix, end in (("", until), ("_last_week", until - WEEK))
    }
    return ReviewLoad(**counts, waiting_now=review.count_open(db))


def _spend(db: Connection, until: datetime) -> Iterator[ModelSpend]:
    """Spend is kept by the UTC day, so a week has the seven days that begin in it."""
    for account in budget.ACCOUNTS:
        days = account.table.c
        sums = {
            name + suffix: db.scalar(
                select(func.sum(days[name])).where(days.day >= end - WEEK, days.day < end)
            )
            or 0
            for name in ("usd", "calls", "unpriced_calls")
            for suffix, end in (("", until), ("_last_week", until - WEEK))
        }
        if any(sums.values()):
            yield ModelSpend(model=account.key, **sums)
