"""Listing and sampling. Each slice of time is listed once settled, and again for late arrivals."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from itertools import pairwise
from operator import itemgetter

from sqlalchemy import Connection

from shadowscore.integrations.connector import SourceSettings
from shadowscore.integrations.ports import Source
from shadowscore.ledger.database import Ledger
from shadowscore.ledger.queue import raising, sessions, slices, thinning, traces, work
from shadowscore.ledger.queue.slices import Slice
from shadowscore.scorer.chances import Chances
from shadowscore.scorer.hashing import uniform
from shadowscore.scorer.sampling import Policy, TraceHead, Volumes, as_its_session
from shadowscore.scorer.sessions import SessionSettings
from shadowscore.scorer.times import floor_time
from shadowscore.scorer.units import LONGEST_ID, session_unit_id
from shadowscore.workers.ingest.draws import Draws
from shadowscore.workers.ingest.minimums import HourlyPolicies, TrafficCounter

_HOUR = timedelta(hours=1)
# After an outage the cursor catches up in steps, so that a second fault loses little.
_LONGEST_STEP = timedelta(hours=6)
EXAMPLES = 20


@dataclass(slots=True)
class Listing:
    """What one listing has found so far."""

    start: datetime
    end: datetime
    live: bool = False
    store: bool = True
    live_among: Callable[[Sequence[str]], Awaitable[set[str]]] | None = None
    """For a backfill of which a part is live: those of the ids that are."""
    seen: int = 0
    let_in: Counter[Chances] = field(default_factory=Counter)
    """The traces that were sampled, or let in for the evaluators with a higher rate."""
    examples: list[TraceHead] = field(default_factory=list)
    """The first few that were sampled or let in."""
    turns: int = 0
    """How many had a session id."""
    sessions: dict[str, tuple[TraceHead, Chances]] = field(default_factory=dict)
    """By id, a turn of each that was sampled or let in."""
    reached: datetime | None = None
    """The time of the trace listed last."""
    volumes: dict[datetime, Volumes] = field(default_factory=dict)
    """By hour, the daily traffic that `min_per_day` went by."""

    @property
    def sampled(self) -> int:
        return sum(count for chances, count in self.let_in.items() if chances.usual)

    @property
    def outside(self) -> int:
        return self.let_in.total() - self.sampled


class _Census:
    """Counts traces into slices that cross no full hour, and no slice that must stay."""

    def __init__(self, blank: Slice, known: Sequence[Slice], final_until: datetime) -> None:
        start, end = blank.start, blank.end
        self._kept: list[Slice] = []
        # A slice that reaches out of this listing cannot be recounted, only cut if it is empty.
        for old in known:
            if old.start < blank.start < old.end:
                if old.seen:
                    start = old.end
                else:
                    self._kept.append(replace(old, end=blank.start))
            if old.start < blank.end < old.end:
                if old.seen:
                    end = old.start
                else:
                    self._kept.append(replace(old, start=blank.end))
        self._blank, self._final_until = replace(blank, start=start, end=end), final_until
        self._counts: Counter[tuple[datetime, bool]] = Counter()

    def count(self, at: datetime, *, filtered: bool) -> None:
        if self._blank.start <= at < self._blank.end:
            start = max(floor_time(at, _HOUR), self._blank.start)
            if start < self._final_until <= at:
                start = self._final_until
            self._counts[start, filtered] += 1

    def slices(self) -> list[Slice]:
        start, end = self._blank.start, self._blank.end
        if start >= end:
            return []
        cuts = {start, end, self._final_until}
        for busy, _ in self._counts:
            cuts |= {busy, floor_time(busy, _HOUR) + _HOUR}
        counted = [
            replace(
                self._blank,
                start=low,
                end=high,
                seen=self._counts[low, False] + self._counts[low, True],
                filtered=self._counts[low, True],
                final=high <= self._final_until,
            )
            for low, high in pairwise(sorted(cut for cut in cuts if start <= cut <= end))
        ]
        return sorted([*self._kept, *counted], key=lambda one: one.start)


class Poller:
    def __init__(
        self,
        ledger: Ledger,
        source: Source,
        name: str,
        policy: Policy,
        timing: SourceSettings,
        conversations: SessionSettings,
    ) -> None:
        self._ledger, self._source, self._name = ledger, source, name
        self._wanted = self._sampling = policy
        self._timing, self._conversations = timing, conversations
        self._counter = TrafficCounter(source, policy, timing)

    async def keep_pace(self) -> None:
        """Before listing live traffic, see how much of it the workers can take."""
        wanted, poll = self._wanted, self._timing.poll
        most = max(wanted.reach, wanted.of_sessions.reach)
        share = await self._ledger.write(thinning.adjust, self._name, most, poll)
        if share != self._sampling.thinned_to:
            self._sampling = Policy.of(wanted, thinned_to=share)

    async def poll(self, now: datetime) -> None:
        """List what has settled since the last poll, and relist what is due."""
        await self.keep_pace()
        await self._advance(now - self._timing.settle, now)
        waiting = await self._ledger.read(slices.awaiting_late_arrivals, self._name)
        ripe = [one for one in waiting if one.end <= now - self._timing.late]
        # Waiting a little longer lets one request serve many slices.
        if ripe and ripe[0].end <= now - self._timing.late * 1.25:
            await self._relist(ripe, now)

    async def catch_up(self, now: datetime) -> None:
        """List all that can be known now, for a run that will not poll again."""
        await self._relist(await self._ledger.read(slices.awaiting_late_arrivals, self._name), now)
        await self._advance(now, now)

    async def backfill(
        self,
        listing: Listing,
        now: datetime,
        on_page: Callable[[Listing], object] = lambda _: None,
    ) -> None:
        await self._list(listing, now, on_page=on_page)

    async def _advance(self, until: datetime, now: datetime) -> None:
        cursor = await self._ledger.read(slices.cursor, self._name)
        # The first look back arrives all at once, like a backfill.
        live = cursor is not None
        # A cursor ahead of now was written before the clock was set back.
        start = cursor if cursor and cursor <= now else until - self._timing.lookback
        while True:
            end = max(start, min(until, start + _LONGEST_STEP))
            if start < end:
                await self._list(Listing(start, end, live=live), now, slow=live)
            await self._ledger.write(slices.move_cursor, self._name, end)
            if end >= until:
                return
            start = end

    async def _relist(self, waiting: Sequence[Slice], now: datetime) -> None:
        for start, end in _joined(waiting):
            await self._list(Listing(start, end, live=True), now, slow=True)
            # Spans come late as traces do.
            await self._ledger.write(work.read_again, self._name, start, end)

    async def _list(
        self,
        listing: Listing,
        now: datetime,
        *,
        slow: bool = False,
        on_page: Callable[[Listing], object] = lambda _: None,
    ) -> None:
        start, end = listing.start, listing.end
        earliest = start - self._timing.longest_trace
        known = await self._ledger.read(slices.touching, self._name, earliest, end)
        applied = await self._ledger.read(slices.policies_applied, self._name, earliest, end)
        earlier = [one for one in applied if one[2].id != self._sampling.id]
        blank = Slice(self._name, start, end, 0, 0, self._sampling.id, now, final=False)
        final_until = now - self._timing.late if self._timing.is_service else end
        census = _Census(blank, known, final_until)
        self._counter.refresh(now)
        hourly = HourlyPolicies(
            self._ledger, self._counter, self._sampling, now, store=listing.store
        )

        async def sift(
            pages: AsyncIterator[list[TraceHead]],
            counted_at: Callable[[TraceHead], datetime | None],
            share: float = 1,
        ) -> None:
            async for page in pages:
                await hourly.prepare((head.start for head in page), (one[2] for one in earlier))
                await self._sample(page, listing, census, counted_at, share, earlier, hourly)
                on_page(listing)

        await sift(self._source.started(start, end), lambda head: head.start)
        if slow:
            await sift(
                self._source.ended(start, end, started_after=earliest),
                lambda head: start if _was_missed(head, known) else None,
            )
        share = self._timing.rootless_scan
        if start < final_until and uniform("rootless", start.isoformat()) < share:
            pages = self._source.rootless(start, min(end, final_until))
            await sift(pages, lambda head: head.start, share)
        listing.volumes = hourly.volumes
        if listing.store:
            counted = census.slices()
            if not self._timing.is_service:
                counted = _with_rotated([one for one in counted if one.seen], known)
            await self._ledger.write(slices.register_policy, self._sampling)
            await self._ledger.write(slices.replace, counted)
            # A slice that reaches out of this listing keeps its counts and its policy.
            ends = (
                one for one in known if one.start < start < one.end or one.start < end < one.end
            )
            for cut in (one for one in ends if one.seen and one.policy != blank.policy):
                part = replace(blank, start=max(cut.start, start), end=min(cut.end, end))
                await self._ledger.write(slices.remember_policies, [part])

    async def _sample(
        self,
        page: Sequence[TraceHead],
        listing: Listing,
        census: _Census,
        counted_at: Callable[[TraceHead], datetime | None],
        share: float,
        earlier: Sequence[tuple[datetime, datetime, Policy]],
        hourly: HourlyPolicies,
    ) -> None:
        policy = self._sampling
        of_traces, of_sessions, turns = Draws(), Draws(), []
        for head in page:
            present = hourly.at(policy, head.start)
            policies = [
                hourly.at(one, head.start)
                for start, end, one in earlier
                if start <= head.start < end
            ]
            fate = of_traces.add(head, present, policies, share)
            if at := counted_at(head):
                census.count(at, filtered=fate == "filtered")
            if policy.sessions and self._is_a_turn(head):
                turns.append(head)
                with_sessions = [one.of_sessions for one in policies if one.sessions]
                of_sessions.add(as_its_session(head), present.of_sessions, with_sessions, 1)
        new = [(head, of_traces.if_new[head.id]) for head in page if head.id in of_traces.if_new]
        listing.seen += len(page)
        listing.let_in.update(chances for _, chances in new)
        listing.turns += len(turns)
        listing.sessions |= {
            turn.session_id: (turn, of_sessions.if_new[turn.session_id])
            for turn in turns
            if turn.session_id in of_sessions.if_new
        }
        listing.examples += [head for head, _ in new[: EXAMPLES - len(listing.examples)]]
        listing.reached = page[-1].start if page else listing.reached
        if listing.store and (of_traces.if_stored or turns):
            ids = [head.id for head in page]
            live_ids = await listing.live_among(ids) if listing.live_among else set()

            def store(db: Connection) -> None:
                name, waits = self._name, self._conversations
                known = {session_unit_id(one): got for one, got in of_sessions.if_stored.items()}
                more = {*of_traces.asked_more, *map(session_unit_id, of_sessions.asked_more)}
                raising.after_listing(db, name, of_traces.if_stored | known, policy, more)
                for is_added in (False, True) if live_ids else (False,):
                    live = listing.live or is_added
                    own = [one for one in new if (one[0].id in live_ids) == is_added]
                    traces.add_sampled(db, name, own, live=live)
                    if own_turns := [one for one in turns if (one.id in live_ids) == is_added]:
                        theirs = {one.session_id for one in own_turns}
                        drawn = {k: one for k, one in of_sessions.if_new.items() if k in theirs}
                        sessions.add_turns(db, name, own_turns, drawn, waits, live=live)

            await self._ledger.write(store)

    def _is_a_turn(self, head: TraceHead) -> bool:
        size = len((head.session_id or "").encode(errors="replace"))
        return 0 < size <= LONGEST_ID and self._sampling.is_a_turn(head)


def _with_rotated(counted: Sequence[Slice], known: Sequence[Slice]) -> list[Slice]:
    """A file that was rotated has lost rows that were counted, so its counts never fall."""
    merged = {(one.start, one.end): one for one in counted}
    starts = [one.start for one in counted]
    for old in known if counted else ():
        before = bisect_left(starts, old.end)
        if new := merged.get((old.start, old.end)):
            new.seen, new.filtered = max(
                (new.seen, new.filtered), (old.seen, old.filtered), key=itemgetter(0)
            )
        elif not before or counted[before - 1].end <= old.start:
            merged[old.start, old.end] = old
    return sorted(merged.values(), key=lambda one: one.start)


def _was_missed(head: TraceHead, known: Sequence[Slice]) -> bool:
    """Whether a slow trace was still running when the slice of its start was last listed."""
    position = bisect_right(known, head.start, key=lambda one: one.start)
    if position == 0 or known[position - 1].end <= head.start:
        return True
    return head.end is not None and known[position - 1].listed_at < head.end


def _joined(listed: Sequence[Slice]) -> Iterator[tuple[datetime, datetime]]:
    if not listed:
        return
    start = listed[0].start
    for one, following in pairwise(listed):
        if one.end != following.start:
            yield start, one.end
            start = following.start
    yield start, listed[-1].end
