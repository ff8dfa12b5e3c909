"""Two weeks of results, read user by user. The rollups do not know whose a result is."""

import json
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import lru_cache
from itertools import chain, groupby
from operator import itemgetter

from sqlalchemy import Connection, func, null, select, union_all

from shadowscore.ledger.feedback import series as feedback_series
from shadowscore.ledger.feedback.scores import score_of
from shadowscore.ledger.schema.feedback import feedback
from shadowscore.ledger.schema.pipeline import results, traces, unit_traces
from shadowscore.ledger.scores import counts, rollups
from shadowscore.scorer.result import Result
from shadowscore.scorer.summary.regulars import Turn, independent_turns, may_be_regular
from shadowscore.scorer.summary.samples import Observation, Week
from shadowscore.scorer.tally import Segment, Tally
from shadowscore.scorer.times import floor_time
from shadowscore.scorer.verdict import PASSED_BY_UNIT, UNFLAGGED_BY_UNIT

WEEK, _HOUR = timedelta(days=7), timedelta(hours=1)

WeekKey = tuple[str, str, bool]
"""A score's name, its instrument, and whether the week is the later one."""
_Series = tuple[str, str]
_Row = tuple[str, _Series, Turn]
_USER, _SESSION = func.nullif(traces.c.user_id, ""), func.nullif(traces.c.session_id, "")
_FIELDS = ("name", "instrument", "role", "status", "value", "label", "probability")


def read(db: Connection, until: datetime) -> dict[WeekKey, Week]:
    weeks: defaultdict[WeekKey, Week] = defaultdict(Week)
    hours: defaultdict[_Series, set[datetime]] = defaultdict(set)
    busy = []

    def add(series: _Series, groups: list[list[Turn]]) -> None:
        for is_later in {one.is_later for group in groups for one in group}:
            weeks[*series, is_later].add_user(
                *(
                    [one.observation for one in group if one.is_later == is_later]
                    for group in groups
                )
            )

    for _, rows in groupby(chain(_evaluated(db, until), _imported(db, until)), itemgetter(0)):
        own = defaultdict(list)
        for _, series, turn in rows:
            own[series].append(turn)
        for series, turns in own.items():
            hours[series].update(one.hour for one in turns if one.counts)
            # Who is a regular shows only once all the hours are known.
            if may_be_regular(turns, hours[series]):
                busy.append((series, turns))
            else:
                add(series, [turns])
    for series, turns in busy:
        add(series, independent_turns(turns, hours[series]))
    return dict(weeks)


def _evaluated(db: Connection, until: datetime) -> Iterator[_Row]:
    session = func.coalesce(_SESSION, unit_traces.c.trace_id, traces.c.trace_id)
    user = func.coalesce(_USER, session).label("person")
    of_span = (unit_traces.c.unit_key == traces.c.key) & (traces.c.unit == "span")
    units = traces.outerjoin(unit_traces, of_span)
    times = traces.c.timestamp
    shared = (user, session.label("session"), times, traces.c.segments, traces.c.counts)
    in_range = (times >= until - 2 * WEEK, times < until)
    stored = select(*shared, *results.c[_FIELDS]).where(*in_range, traces.c.counts.is_(None))
    stored = stored.select_from(units.join(results, results.c.trace_key == traces.c.key))
    stored = stored.where(results.c.name.not_in(UNFLAGGED_BY_UNIT.values()))
    counted = select(*shared, *(null() for _ in _FIELDS)).select_from(units)
    counted = counted.where(*in_range, traces.c.counts.is_not(None))
    query = union_all(stored, counted).order_by("person").execution_options(yield_per=1000)
    for person, own_session, at, segments, packed, *fields in db.execute(query):
        within, when = _segments(segments), (floor_time(at, _HOUR), at >= until - WEEK)
        for name, instrument, one in _unpacked(packed) if packed else [_stored(*fields)]:
            yield (
                person,
                (name, instrument),
                Turn(*when, own_session, Observation(*one[:-1], within)),
            )


def _imported(db: Connection, until: datetime) -> Iterator[_Row]:
    scores, every = feedback.c, feedback_series.stored(db)
    same = (traces.c.trace_id == scores.whole_id) & (traces.c.source == scores.source)
    session = func.coalesce(_SESSION, scores.session_id, scores.whole_id)
    user = func.coalesce(_USER, session).label("person")
    query = select(feedback, user, session.label("session")).order_by(user)
    query = query.select_from(feedback.outerjoin(traces, same))
    query = query.where(scores.timestamp >= until - 2 * WEEK, scores.timestamp < until)
    for row in db.execute(query.where(scores.name.in_(every)).execution_options(yield_per=1000)):
        result = every[row.name].result(score_of(row), row.disliked)
        when = (floor_time(row.timestamp, _HOUR), row.timestamp >= until - WEEK)
        turn = Turn(*when, row.session, _observed(result, 1))
        yield row.person, (result.name, result.instrument), turn


@lru_cache(maxsize=4096)
def _segments(text: str | None) -> tuple[Segment, ...]:
    return tuple((key, value) for key, value in json.loads(text or "[]") if value != rollups.OTHER)


@lru_cache(maxsize=4096)
def _unpacked(packed: str) -> list[tuple[str, str, Observation]]:
    return [(r.name, r.instrument, _observed(r, chance)) for r, chance in counts.unpacked(packed)]


@lru_cache(maxsize=4096)
def _stored(*fields: object) -> tuple[str, str, Observation]:
    row = dict(zip(_FIELDS, fields, strict=True))
    result, chance = Result.model_validate(row), row["probability"]
    assert isinstance(chance, float)
    return result.name, result.instrument, _observed(result, chance)


def _observed(result: Result, chance: float) -> Observation:
    tally = Tally.of(result)
    # As in `Tally.unfailed`: without the undecided verdicts, mostly failures would be left.
    is_unfailed = tally.uncertain and result.name in PASSED_BY_UNIT.values()
    return Observation(
        value=1 if is_unfailed else tally.mean,
        weight=1 / chance if chance else 0,
        undecided=bool(tally.undecided),
        label=result.label if result.value is None and result.decided else None,
    )
