"""Two weeks of the assistant's traffic, as a source. Nothing is stored: an id gives its trace."""

import asyncio
import math
from bisect import bisect_left, bisect_right
from collections.abc import AsyncIterator, Iterator, Sequence
from datetime import datetime, timedelta
from hashlib import blake2b
from itertools import accumulate, islice
from random import Random

from shadowscore.demo.assistant import Carelessness, DemoTurn, Fault, converse
from shadowscore.demo.conversations import AFFECTED_PLAN, RASH, Conversation
from shadowscore.demo.tracing import spans_of
from shadowscore.integrations.spans import Trace
from shadowscore.scorer.sampling import TraceHead
from shadowscore.scorer.times import as_utc

OLD_RELEASE, NEW_RELEASE = "2.3.1", "2.4.0"

_HOURS = 14 * 24
_RELEASE_AGE, _WEAKENING_AGE = timedelta(days=2), timedelta(days=4)
_LONGEST_TRACE = timedelta(seconds=5)
_PAGE = 2000


class DemoTraffic:
    """`seed` and `size` fix the traces, and `end` only moves them in time."""

    def __init__(self, end: datetime, seed: int = 0, size: int = 60_000) -> None:
        self.end, self.size = as_utc(end), size
        self.start = self.end - timedelta(hours=_HOURS)
        self.released_at, self.weakened_at = self.end - _RELEASE_AGE, self.end - _WEAKENING_AGE
        self._salt = f"{seed}:{size}:"
        self._first = self.start + _LONGEST_TRACE
        self._hour = (self.end - self.start - 2 * _LONGEST_TRACE) / _HOURS
        load = list(accumulate(map(_load, range(_HOURS))))
        self._before_hour = [0.0, *(size * part / load[-1] for part in load)]
        self._live: list[datetime] = []

    async def connect(self) -> str:
        return f"{self.size:,} generated traces of a maintenance assistant"

    async def started(self, start: datetime, end: datetime) -> AsyncIterator[list[TraceHead]]:
        first, stop = (bisect_left(self._numbers, t, key=self._start_of) for t in (start, end))
        for low in range(first, stop, _PAGE):
            yield [self.head(number) for number in range(low, min(low + _PAGE, stop))]
            await asyncio.sleep(0)

    async def ended(
        self, start: datetime, end: datetime, *, started_after: datetime
    ) -> AsyncIterator[list[TraceHead]]:
        """`started` misses nothing."""
        yield []

    async def rootless(self, start: datetime, end: datetime) -> AsyncIterator[list[TraceHead]]:
        yield []

    async def fetch(self, trace_ids: Sequence[str], *, since: datetime | None) -> dict[str, Trace]:
        numbers = {one: self._number_of(one) for one in trace_ids}
        return {one: self._trace(number) for one, number in numbers.items() if number is not None}

    async def turns(
        self, session_ids: Sequence[str], *, since: datetime, most: int
    ) -> dict[str, list[TraceHead]]:
        return {
            one.id: [self.head(number) for number in one.numbers if number in self._numbers]
            for one in map(self._session, session_ids)
        }

    def link(self, trace_id: str) -> None:
        return None

    def session_link(self, session_id: str) -> None:
        return None

    def span_link(self, trace_id: str, span_id: str) -> None:
        return None

    async def close(self) -> None:
        pass

    def write_unapproved(self, now: datetime) -> TraceHead:
        """Adds a conversation whose last turn, starting now, creates a work order unasked."""
        self._live = [max(self.end, now - timedelta(seconds=20)), now]
        return self.head(self._numbers[-1])

    def latest(self, count: int) -> list[Trace]:
        return [self._trace(number) for number in range(max(0, self.size - count), self.size)]

    def conversations(self) -> Iterator[Conversation]:
        """The finished ones of the two weeks."""
        number = 0
        while (one := Conversation.of(number, self._salt)).numbers.stop <= self.size:
            yield one
            number = one.numbers.stop

    def play(self, conversation: Conversation) -> Iterator[DemoTurn]:
        is_weakened = self._start_of(conversation.first) >= self.weakened_at
        careless = Carelessness(
            of_inspections=is_weakened and conversation.plan == AFFECTED_PLAN,
            of_figures=self._release_of(conversation) == NEW_RELEASE,
        )
        return converse(conversation.steps, Random(conversation.noise), careless)

    def is_bad(self, trace_id: str) -> Fault | None:
        """The ground truth: what is wrong with a trace, or None. No span gives it away."""
        if (number := self._number_of(trace_id)) is None:
            raise KeyError(trace_id)
        return self._turn(number).fault

    def is_bad_session(self, session_id: str) -> Fault | None:
        return next((one.fault for one in self.play(self._session(session_id)) if one.fault), None)

    def head(self, number: int) -> TraceHead:
        """An id ends in its trace's number, masked by its beginning so as to look like any id."""
        noise = blake2b(f"{self._salt}{number}".encode(), digest_size=12).digest()
        start, conversation = self._start_of(number), self._conversation(number)
        lasts = _LONGEST_TRACE * (0.2 + 0.8 * (noise[4] / 255) ** 2)
        return TraceHead(
            id=f"{noise.hex()}{number ^ int.from_bytes(noise[:4]):08x}",
            start=start,
            end=start + lasts if number < self.size else start,
            name=conversation.steps[number - conversation.first].trace_name,
            environment="production",
            release=self._release_of(conversation),
            session_id=conversation.id,
        )

    @property
    def _numbers(self) -> range:
        return range(self.size + len(self._live))

    def _conversation(self, number: int) -> Conversation:
        if number >= self.size:
            return Conversation.starting(self.size, RASH, self._salt)
        return Conversation.of(number, self._salt)

    def _session(self, session_id: str) -> Conversation:
        return self._conversation(int(session_id.rpartition("-")[2]))

    def _release_of(self, conversation: Conversation) -> str:
        is_new = (
            conversation.is_in_canary and self._start_of(conversation.first) >= self.released_at
        )
        return NEW_RELEASE if is_new else OLD_RELEASE

    def _turn(self, number: int) -> DemoTurn:
        conversation = self._conversation(number)
        return next(islice(self.play(conversation), number - conversation.first, None))

    def _trace(self, number: int) -> Trace:
        head = self.head(number)
        return Trace(head.id, spans_of(head, self._turn(number), self._conversation(number)))

    def _start_of(self, number: int) -> datetime:
        if number >= self.size:
            return self._live[number - self.size]
        hour = bisect_right(self._before_hour, number) - 1
        low, high = self._before_hour[hour], self._before_hour[hour + 1]
        return self._first + self._hour * (hour + (number - low) / (high - low))

    def _number_of(self, trace_id: str) -> int | None:
        try:
            number = int(trace_id[:8], 16) ^ int(trace_id[24:], 16)
        except ValueError:
            return None
        return number if number in self._numbers and self.head(number).id == trace_id else None


def _load(hour: int) -> float:
    """A daily cycle, and two quieter days a week."""
    daily = 1 + 0.6 * math.cos((hour - 13) * math.tau / 24)
    return daily * (0.8 if hour // 24 % 7 in (2, 3) else 1)
