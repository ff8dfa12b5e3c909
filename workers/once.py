"""The commands that end when their work is done: `run --once`, `--dry-run` and `rescore`."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from datetime import datetime

from shadowscore.ledger.queue import budget, leases, outbox, slices, work
from shadowscore.ledger.scores import instruments
from shadowscore.scorer.errors import ServiceError
from shadowscore.scorer.times import utc_now
from shadowscore.scorer.wording import counted
from shadowscore.workers import console, finishing
from shadowscore.workers.finishing import OnProgress, UnfinishedWork
from shadowscore.workers.ingest.listing import backfill, raise_if_bad_rows, show_cost
from shadowscore.workers.scoring import rescoring
from shadowscore.workers.service import filling, import_feedback, prepare, read_again, worker
from shadowscore.workers.tasks import publishing, running
from shadowscore.workers.wiring import Wiring


async def dry_run(wiring: Wiring, since: datetime | None, until: datetime | None) -> None:
    console.note(f"Reading {await wiring.source.connect()}.")
    listing = await backfill(wiring, since, until, store=False)
    await show_cost(wiring, listing, by_evaluator=True)
    raise_if_bad_rows(wiring)


async def once(
    wiring: Wiring, since: datetime | None, until: datetime | None
) -> list[UnfinishedWork]:
    ledger = wiring.ledger
    # A channel without its URL should stop the run before it has cost anything.
    _ = wiring.publishers, wiring.feedback
    await prepare(wiring)
    is_backfill = bool(since or until) or not wiring.settings.source.is_service
    if is_backfill or await ledger.read(slices.cursor, wiring.source_name) is None:
        listing = await backfill(wiring, since, until)
        if not listing.seen and not is_backfill:
            console.note("To look further back, add --since, such as --since 7d.")
        await show_cost(wiring, listing, await ledger.read(work.waiting, wiring.source_name))
        if is_backfill:
            await read_again(wiring, listing)
    else:
        await wiring.poller.catch_up(utc_now())
    # Before evaluating, which also fetches the disliked traces that are outside the sample.
    left = await import_feedback(wiring, (since, until) if is_backfill else None)
    return await _finish(wiring, left, is_backfill=is_backfill)


async def rescore(wiring: Wiring, since: datetime, until: datetime | None) -> list[UnfinishedWork]:
    """Changes nothing that is watched, so it may run beside the service with other settings."""
    ledger = wiring.ledger
    evaluation = wiring.new_evaluation(rescoring=True)
    console.note(f"Reading {await wiring.source.connect()}.")
    await ledger.write(instruments.add, wiring.suite)
    await ledger.write(budget.lift_pauses)
    ids = await ledger.read(work.stored_ids, wiring.source_name, since, until or utc_now())
    console.note(f"Rescoring {counted(len(ids), 'stored case')} with what they lack.")
    left = await with_bar("Rescoring", lambda tell: rescoring.rescore(evaluation, ids, tell))
    watched = {one.instrument for one in await ledger.read(instruments.all_series) if one.current}
    if new := [one.name for one in wiring.suite.instruments if one.id not in watched]:
        console.note(
            f"The new series of {', '.join(new)} are not watched or published yet. "
            "`shadowscore run --since` with these settings does both."
        )
    return left


async def evaluate_all(wiring: Wiring) -> list[UnfinishedWork]:
    ledger, name = wiring.ledger, wiring.source_name
    async with running(filling(wiring), worker(wiring)):
        return await with_bar("Evaluating", lambda tell: finishing.evaluated(ledger, name, tell))


async def publish_all(wiring: Wiring) -> list[UnfinishedWork]:
    ledger, publishers = wiring.ledger, wiring.publishers
    if not publishers:
        return []
    async with running(publishing(publishers, wiring.leases, hurry=True)):
        return await with_bar(
            "Publishing", lambda tell: finishing.published(ledger, publishers, tell)
        )


async def _finish(
    wiring: Wiring, left: list[UnfinishedWork], *, is_backfill: bool
) -> list[UnfinishedWork]:
    async with running(publishing(wiring.publishers, wiring.leases, only_full=True)):
        left = left + await evaluate_all(wiring)
    if await _becomes_monitor(wiring):
        try:
            await wiring.labels.pull(utc_now(), whole=False)
            await wiring.duties.check_anchors()
        except ServiceError as error:
            console.note(f"Labels and anchors wait for the next run. {error}")
        await wiring.duties.watch(backfill=is_backfill)
        await wiring.duties.remove_old_text()
    left += await publish_all(wiring)
    if not await has_failed(wiring, left):
        await wiring.heartbeat.ping(utc_now())
    return left


async def has_failed(wiring: Wiring, left: Sequence[UnfinishedWork]) -> bool:
    """Whether a service was out, or refused a write."""
    writes = await wiring.ledger.read(outbox.unpublished)
    return any(one.is_outage for one in left) or any("failed" in one for one in writes.values())


async def _becomes_monitor(wiring: Wiring) -> bool:
    """A killed run's lease ends soon. A living monitor keeps its own, and does the watching."""
    for _ in range(int(leases.LIFETIME.total_seconds()) + 2):
        if await wiring.leases.take("monitor"):
            return True
        await asyncio.sleep(1)
    return False


async def with_bar(
    title: str, wait: Callable[[OnProgress], Awaitable[list[UnfinishedWork]]]
) -> list[UnfinishedWork]:
    with console.progress() as bars:
        task, most = bars.add_task(title, total=None), 1

        def show(left: int) -> None:
            nonlocal most
            most = max(most, left)
            bars.update(task, total=most, completed=most - left)

        return await wait(show)
