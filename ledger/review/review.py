"""Traces that wait for a person: the audit's draws first, then flagged ones by priority."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    Select,
    case,
    delete,
    exists,
    false,
    func,
    select,
    true,
    update,
)

from shadowscore.ledger.queue.outbox import REVIEW_QUEUE
from shadowscore.ledger.queue.traces import TraceRecord, TraceState, by_keys
from shadowscore.ledger.review import verdicts
from shadowscore.ledger.schema.pipeline import cases, outbox, traces
from shadowscore.ledger.schema.review import review_items, reviews
from shadowscore.ledger.scores import instruments, results
from shadowscore.ledger.sql import chunks, database_now, serialise, upsert
from shadowscore.scorer.evaluator import Scale
from shadowscore.scorer.hashing import uniform
from shadowscore.scorer.result import Flag
from shadowscore.scorer.review.answers import OVERALL, contradicts
from shadowscore.scorer.review.labels import reviewer_id
from shadowscore.scorer.verdict import DISLIKED, priority_of

_items = review_items.c
_HOLD = timedelta(minutes=10)
_OF_A_DISLIKE = priority_of([DISLIKED])
_PRIORITY = case(
    (_items.disliked.is_not(None) & (_items.priority < _OF_A_DISLIKE), _OF_A_DISLIKE),
    else_=_items.priority,
)
_WANTED = _items.audit | (_PRIORITY > 0)
_HAS_CASE = exists().where(cases.c.trace_key == _items.trace_key)
# Nobody can review text that retention or erasure has removed, or that was never fetched.
_READABLE = _HAS_CASE.where(~cases.c.overlong)


@dataclass(frozen=True, slots=True)
class ReviewItem:
    """A blind reviewer must be shown none of this but the trace's id and text."""

    trace: TraceRecord
    audit: bool
    priority: int
    reasons: tuple[str, ...]
    """The trace's flags, `disliked:<name>` from feedback, and `judge_against_human:<name>` once a
    label contradicts the judge."""
    reviewers: int
    arrived_at: datetime | None
    queued_at: datetime | None
    """When it was passed to Langfuse's annotation queue."""


@dataclass(frozen=True, slots=True)
class Backlog:
    arrivals: int
    reviewed: int
    """Items that got their first label in the range, whenever they arrived."""
    open: int
    """Items that nobody has labelled."""
    oldest: datetime | None
    """When the oldest of those arrived."""


def add_items(db: Connection, arrivals: Sequence[tuple[TraceRecord, bool]], now: datetime) -> None:
    """Each trace comes with whether the audit drew it."""
    if not arrivals:
        return
    statement = upsert(db, review_items)
    # A label or a dislike may have come first.
    again = {name: statement.excluded[name] for name in ("audit", "priority", "arrived_at")}
    db.execute(
        statement.on_conflict_do_update(index_elements=["trace_key"], set_=again),
        [_new_row(trace) | {"audit": audit, "arrived_at": now} for trace, audit in arrivals],
    )


def among(db: Connection, keys: Collection[int]) -> set[int]:
    """Those of the traces that have a review item."""
    query = select(_items.trace_key).where(_items.trace_key.in_(keys))
    return set(db.scalars(query)) if keys else set()


def follow_verdicts(db: Connection, keys: Collection[int], now: datetime) -> None:
    """For finished traces whose verdict has changed. The audit's draws and strata stay."""
    records = list(by_keys(db, keys).values())
    for trace in records:
        if trace.flags:
            row = _new_row(trace) | {"arrived_at": now}
            db.execute(upsert(db, review_items).on_conflict_do_nothing(), row)
        own = update(review_items).where(_items.trace_key == trace.key)
        db.execute(own.values(priority=trace.priority))
    compare_with_judge(db, records)


def set_disliked(db: Connection, trace: TraceRecord, reasons: Sequence[str], now: datetime) -> None:
    """Without reasons, an item that nothing else asks for stops waiting."""
    own = update(review_items).where(_items.trace_key == trace.key)
    if reasons:
        db.execute(upsert(db, review_items).on_conflict_do_nothing(), _new_row(trace))
        arrived_at = func.coalesce(_items.arrived_at, now.timestamp())
        db.execute(own.values(disliked=reasons, arrived_at=arrived_at))
    else:
        db.execute(own.values(disliked=None))
        unasked = (_items.trace_key == trace.key, ~_WANTED, _items.reviewed_at.is_(None))
        db.execute(delete(review_items).where(*unasked, _items.queued_at.is_(None)))
        db.execute(update(review_items).where(*unasked).values(arrived_at=None))


def _new_row(trace: TraceRecord) -> dict[str, Any]:
    return {
        "trace_key": trace.key,
        "audit": False,
        "priority": trace.priority,
        "shuffle": uniform("review-order", trace.trace_id),
        "reviewers": 0,
        "second_look": False,
    }


def note_labels(db: Connection, trace: TraceRecord, reviewers: int, now: datetime) -> None:
    """With no reviewer left, as after a deletion, the item waits again."""
    item = update(review_items).where(_items.trace_key == trace.key)
    db.execute(item.values(contradicted=None, priority=trace.priority, second_look=False))
    if reviewers:
        db.execute(upsert(db, review_items).on_conflict_do_nothing(), _new_row(trace))
        first = func.coalesce(_items.reviewed_at, now.timestamp())
        db.execute(
            item.values(reviewers=reviewers, reviewed_at=first, held_by=None, held_until=None)
        )
    else:
        db.execute(item.values(reviewers=0, reviewed_at=None))
    compare_with_judge(db, [trace])


def compare_with_judge(db: Connection, records: Sequence[TraceRecord]) -> None:
    """Flag the traces on which people contradict the judge, and ask for a second opinion."""
    human = verdicts.of_traces(db, [trace.key for trace in records])
    labelled = [trace for trace in records if human[trace.key]]
    if not labelled:
        return
    series = {(one.name, one.instrument): one for one in instruments.all_series(db)}
    stored = results.of_traces(db, [trace.key for trace in labelled])
    for trace in labelled:
        judged: dict[str, tuple[bool | None, float | None, Scale]] = {
            OVERALL: (trace.passed, None, Scale())
        }
        for result in stored[trace.key]:
            one = series[result.name, result.instrument]
            if result.role == "judge" and (one.current or result.name not in judged):
                judged[result.name] = (result.passed, result.value, one.scale)
        against = [
            verdict
            for name, verdict in human[trace.key].items()
            if name in judged and contradicts(verdict.answer, *judged[name])
        ]
        flags = [f"{Flag.JUDGE_AGAINST_HUMAN}:{verdict.name}" for verdict in against]
        db.execute(
            update(review_items)
            .where(_items.trace_key == trace.key)
            .values(
                contradicted=flags,
                priority=max(trace.priority, priority_of(flags)),
                second_look=any(verdict.standing == "agreed" for verdict in against),
            )
        )


def _open(reviewers_per_item: int) -> ColumnElement[bool]:
    # Checking only the audit labels that contradict the judge would bend the audit towards it.
    second_look = _items.second_look & ~_items.audit & (_items.reviewers < 2)
    return _WANTED & _READABLE & ((_items.reviewers < reviewers_per_item) | second_look)


def _in_order(*conditions: ColumnElement[bool]) -> Select[*tuple[Any, ...]]:
    # Audit items are shuffled, so that those answered so far are a random draw too.
    urgency = case((_items.audit, _items.shuffle), else_=_PRIORITY)
    shown = ("audit", "contradicted", "disliked", "reviewers", "arrived_at", "queued_at")
    return (
        select(traces, *(_items[name] for name in shown), _PRIORITY.label("item_priority"))
        .join(review_items, _items.trace_key == traces.c.key)
        .where(*conditions)
        .order_by(_items.audit.desc(), urgency.desc(), traces.c.timestamp.desc(), traces.c.key)
    )


def _listed(db: Connection, query: Select[*tuple[Any, ...]]) -> list[ReviewItem]:
    items = []
    for row in db.execute(query):
        trace = TraceRecord.of(row)
        given = (*trace.flags, *(row.contradicted or ()), *(row.disliked or ()))
        reasons = sorted(given, key=lambda reason: -priority_of([reason]))
        progress = (row.reviewers, row.arrived_at, row.queued_at)
        items.append(ReviewItem(trace, row.audit, row.item_priority, tuple(reasons), *progress))
    return items


def _new_to(reviewer: str) -> ColumnElement[bool]:
    theirs = exists().where(
        reviews.c.trace_key == _items.trace_key, reviews.c.reviewer_id == reviewer_id(reviewer)
    )
    return (_items.reviewers == 0) | ~theirs


def open_items(
    db: Connection,
    *,
    reviewers_per_item: int = 1,
    reviewer: str | None = None,
    limit: int | None = None,
    offset: int = 0,
) -> list[ReviewItem]:
    """In the order of serving, without those that the reviewer has labelled."""
    query = _in_order(_open(reviewers_per_item), *([_new_to(reviewer)] if reviewer else []))
    return _listed(db, query.limit(limit).offset(offset))


def count_open(db: Connection, *, reviewers_per_item: int = 1, reviewer: str | None = None) -> int:
    query = select(func.count()).select_from(review_items).where(_open(reviewers_per_item))
    return db.scalar(query.where(_new_to(reviewer)) if reviewer else query) or 0


def count_expired(db: Connection) -> int:
    """Items that lost their text before anyone labelled them."""
    # A disliked trace may not have been fetched yet.
    was_read = (traces.c.state == TraceState.SCORED, traces.c.due_at.is_(None))
    items = review_items.join(traces, traces.c.key == _items.trace_key)
    query = select(func.count()).select_from(items).where(*was_read)
    return db.scalar(query.where(_WANTED, ~_HAS_CASE, _items.reviewers == 0)) or 0


def count_unreviewed(db: Connection, at_most: int) -> int:
    waiting = select(_items.trace_key).where(_items.reviewed_at.is_(None), _READABLE)
    some = waiting.where(_items.arrived_at.is_not(None)).limit(at_most).subquery()
    return db.scalar(select(func.count()).select_from(some)) or 0


def take_next(
    db: Connection, reviewer: str, *, reviewers_per_item: int = 1, skip: Collection[int] = ()
) -> ReviewItem | None:
    """Holds it for the reviewer. Leaves out the trace keys in `skip`, and what others hold."""
    # Otherwise two reviewers who ask at once both find the same item free.
    serialise(db, "review")
    free = _is_free_for(db, reviewer) | (_items.reviewers + 1 < reviewers_per_item)
    conditions = (_open(reviewers_per_item), _new_to(reviewer), free, _items.trace_key.not_in(skip))
    item = next(iter(_listed(db, _in_order(*conditions).limit(1))), None)
    if item:
        hold(db, item.trace.key, reviewer)
    return item


def _is_free_for(db: Connection, reviewer: str) -> ColumnElement[bool]:
    is_own = _items.held_by == reviewer_id(reviewer)
    return _items.held_by.is_(None) | is_own | (_items.held_until < database_now(db))


def hold(db: Connection, trace_key: int, reviewer: str) -> None:
    """Keep an item from others for some minutes, in place of the one that was held before."""
    release(db, reviewer)
    held = {"held_by": reviewer_id(reviewer), "held_until": database_now(db) + _HOLD}
    db.execute(update(review_items).where(_items.trace_key == trace_key).values(**held))


def release(db: Connection, reviewer: str) -> None:
    theirs = update(review_items).where(_items.held_by == reviewer_id(reviewer))
    db.execute(theirs.values(held_by=None))


def backlog(db: Connection, start: datetime, end: datetime) -> Backlog:
    """Of live traffic only, since a backfill must not alert."""
    live = exists().where(traces.c.key == _items.trace_key, traces.c.live)
    items = select(func.count()).select_from(review_items)
    items = items.where(_items.arrived_at.is_not(None), live)
    # Apart, so that each has an index and none reads the items that were reviewed long ago.
    arrivals, reviewed = (
        db.scalar(items.where(at >= start, at < end)) or 0
        for at in (_items.arrived_at, _items.reviewed_at)
    )
    waiting = items.add_columns(func.min(_items.arrived_at))
    waiting = waiting.where(_items.reviewed_at.is_(None), _READABLE)
    return Backlog(arrivals, reviewed, *db.execute(waiting).one())


def unqueued(db: Connection, source: str, limit: int) -> list[ReviewItem]:
    """The next items for the source's annotation queue."""
    waiting = select(_items.trace_key).join(traces, traces.c.key == _items.trace_key)
    waiting = waiting.where(_items.queued_at.is_(None), _items.reviewed_at.is_(None), _READABLE)
    waiting = waiting.where(traces.c.source == source).limit(limit)
    latest = (_items.arrived_at.desc(), traces.c.timestamp.desc(), traces.c.key)
    # The first of each kind come from an index, since the whole backlog is too long to sort.
    kinds = (
        waiting.where(_items.audit == true()).order_by(_items.shuffle.desc()),
        waiting.where(_items.audit == false(), _items.priority > 0).order_by(
            _items.priority.desc(), *latest
        ),
        waiting.where(_items.disliked.is_not(None)).order_by(*latest),
    )
    keys = {key for kind in kinds for key in db.scalars(kind)}
    return _listed(db, _in_order(_items.trace_key.in_(keys)).limit(limit)) if keys else []


def waiting_in_queue(db: Connection, source: str) -> list[tuple[int, str, datetime]]:
    """The key, the id and the time of sending of each unlabelled trace that reached the queue."""
    sent = outbox.c
    query = select(traces.c.key, traces.c.trace_id, sent.sent_at).select_from(review_items)
    query = query.join(traces, traces.c.key == _items.trace_key)
    query = query.join(outbox, sent.trace_key == _items.trace_key)
    reached = (sent.destination == REVIEW_QUEUE, sent.state == "confirmed")
    waiting = (_items.queued_at.is_not(None), _items.reviewers == 0, _open(1))
    rows = db.execute(query.where(*reached, *waiting, traces.c.source == source).order_by(sent.key))
    return [(key, trace_id, sent_at) for key, trace_id, sent_at in rows]


def queued_since(db: Connection, start: datetime) -> tuple[int, int]:
    """How many audit items, and how many others."""
    query = select(func.count().filter(_items.audit), func.count().filter(~_items.audit))
    audit, others = db.execute(query.where(_items.queued_at >= start)).one()
    return audit, others


def mark_queued(db: Connection, trace_keys: Sequence[int], now: datetime) -> None:
    for some in chunks(trace_keys):
        db.execute(update(review_items).where(_items.trace_key.in_(some)).values(queued_at=now))
