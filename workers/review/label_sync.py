"""Bringing back the labels that people made in Langfuse and Phoenix."""

import contextlib
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import Protocol

from sqlalchemy import Connection

from shadowscore.integrations.langfuse.review import LangfuseReviewQueue
from shadowscore.integrations.phoenix.api import PhoenixApi
from shadowscore.integrations.phoenix.labels import human_labels
from shadowscore.integrations.ports import HumanLabel
from shadowscore.ledger import labels, state, watched
from shadowscore.ledger.database import Ledger
from shadowscore.ledger.traces import TraceRecord
from shadowscore.scorer.errors import InputError, ServiceError
from shadowscore.scorer.evaluator import Scale
from shadowscore.scorer.review.answers import Answer, label_name, read_answer
from shadowscore.scorer.review.labels import LONGEST_COMMENT, LONGEST_NAME, Label, Origin

_LANGFUSE_READ = "langfuse_labels_read"
_PHOENIX_PAGE = 200


class LabelFeed(Protocol):
    async def pull(self, now: datetime, *, whole: bool) -> int:
        """Returns how many labels were new or changed. `whole` spares no requests."""
        ...


class LabelSync:
    def __init__(self, feeds: Sequence[LabelFeed], every: timedelta) -> None:
        self.feeds, self._every = feeds, every
        self._pulled_at: datetime | None = None

    async def step(self, now: datetime) -> None:
        """May be called at any pace. It pulls at the first call, then once in `sync_every`."""
        if self._pulled_at is None or abs(now - self._pulled_at) >= self._every:
            self._pulled_at = now
            await self.pull(now, whole=False)

    async def pull(self, now: datetime, *, whole: bool) -> int:
        """One service being down raises ServiceError, after the other has been read."""
        added, faults = 0, []
        for feed in self.feeds:
            try:
                added += await feed.pull(now, whole=whole)
            except ServiceError as error:
                faults.append(error)
        if faults:
            raise faults[0]
        return added


class LangfuseLabels:
    """Asks by the labels' own time, which costs one request for each hundred of them."""

    def __init__(
        self, ledger: Ledger, queue: LangfuseReviewQueue, source: str, lookback: timedelta
    ) -> None:
        self._ledger, self._queue, self._source, self._lookback = ledger, queue, source, lookback

    async def pull(self, now: datetime, *, whole: bool) -> int:
        oldest = await self._ledger.read(watched.oldest_trace, self._source)
        if oldest is None:
            return 0
        since = oldest
        if not whole and (read := await self._ledger.read(state.get, _LANGFUSE_READ)):
            reached, read_at = map(datetime.fromisoformat, read)
            # A backfill brings traces whose labels may be older than any that were read.
            if reached <= oldest:
                since = max(oldest, min(read_at, now) - self._lookback)
        found = await self._queue.labels_since(since)
        added = await self._ledger.write(_store, self._source, "langfuse", found)
        await self._ledger.write(state.put, _LANGFUSE_READ, [oldest.isoformat(), now.isoformat()])
        done = await self._ledger.read(watched.labelled_elsewhere, now - self._lookback)
        await self._queue.complete(done)
        return added


class PhoenixLabels:
    """Phoenix must be asked trace by trace, so each pull reads the next few, round and round.

    Traces that were flagged, drawn or labelled have a round of their own, which is shorter.
    """

    def __init__(
        self,
        ledger: Ledger,
        api: PhoenixApi,
        source: str,
        lookback: timedelta,
        *,
        eval_project: str,
        source_project: str | None,
    ) -> None:
        self._ledger, self._api, self._source, self._lookback = ledger, api, source, lookback
        self._eval_project, self._source_project = eval_project, source_project

    async def pull(self, now: datetime, *, whole: bool) -> int:
        added, since = 0, now - self._lookback
        for in_review in (True, False):
            cursor = f"phoenix_labels_before:{'review' if in_review else 'rest'}"
            before = None if whole else await self._ledger.read(state.get, cursor)
            while True:
                page = await self._ledger.read(
                    watched.page, self._source, since, before, _PHOENIX_PAGE, in_review=in_review
                )
                added += await self._read(page)
                before = page[-1].key if len(page) == _PHOENIX_PAGE else None
                if before is None or not whole:
                    break
            await self._ledger.write(state.put, cursor, before)
        return added

    async def _read(self, page: Sequence[TraceRecord]) -> int:
        evaluations = {trace.eval_id: trace.trace_id for trace in page if trace.eval_id}
        found = await human_labels(self._api, self._eval_project, evaluations)
        if self._source_project:
            own = {trace.trace_id: trace.trace_id for trace in page}
            found += await human_labels(self._api, self._source_project, own)
        return await self._ledger.write(_store, self._source, "phoenix", found)


def _store(db: Connection, source: str, origin: Origin, found: Sequence[HumanLabel]) -> int:
    """Labels on traces that were not sampled are left where they are."""
    keys = watched.keys_of(db, source, {one.trace_id for one in found})
    known = labels.scales(db)
    in_order = sorted(found, key=lambda one: one.timestamp)
    return labels.store(
        db,
        [
            _label(one, keys[one.trace_id], origin, known)
            for one in in_order
            if one.trace_id in keys
        ],
    )


def _label(found: HumanLabel, trace_key: int, origin: Origin, known: Mapping[str, Scale]) -> Label:
    name = label_name(found.name)[:LONGEST_NAME]
    return Label(
        trace_key,
        name,
        (found.reviewer or "").strip()[:LONGEST_NAME] or f"{origin} user",
        _answer(found, name, known.get(name)),
        origin,
        # Both tools show the judge's verdict beside the trace.
        blind=False,
        comment=found.comment and found.comment[:LONGEST_COMMENT],
        external_id=found.id,
    )


def _answer(found: HumanLabel, name: str, scale: Scale | None) -> Answer:
    """What fits none of our scales is kept as given, and neither passes nor fails the trace."""
    if scale is not None:
        readings = [found.label, None if found.value is None else repr(found.value)]
        # A category's number is arbitrary, so it says nothing when its name is unknown.
        for given in readings[::-1] if scale.kind == "numeric" else [found.label or readings[1]]:
            with contextlib.suppress(InputError):
                return read_answer(name, given or "", scale)
    return Answer(found.value, found.label and found.label[:LONGEST_NAME])
