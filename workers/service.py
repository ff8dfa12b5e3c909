"""The commands that run until they are stopped, and the start that all pipeline commands share."""

import asyncio
import gc
import signal
from collections.abc import Awaitable, Callable, Sequence
from datetime import datetime, timedelta

from sqlalchemy import Connection

from shadowscore.ledger.alerts import bands
from shadowscore.ledger.feedback import review as disliked
from shadowscore.ledger.queue import budget, raising, traces, work
from shadowscore.ledger.scores import rollups
from shadowscore.scorer.errors import ServiceError, ShadowscoreError
from shadowscore.scorer.times import utc_now
from shadowscore.scorer.wording import counted
from shadowscore.workers import allocator, console, costs, serving
from shadowscore.workers.finishing import UnfinishedWork
from shadowscore.workers.ingest.listing import backfill, file_follower
from shadowscore.workers.ingest.poll import Listing
from shadowscore.workers.scoring.dispatch import LOOK_FOR_WORK_EVERY_S, work_in_process
from shadowscore.workers.tasks import PeriodicTask, Worker, publishing, running
from shadowscore.workers.wiring import Wiring

_STOPPED = "Stopped. Nothing is lost: the next run goes on from here."
_YOUNG_OBJECTS = 50_000
# Runs that end by themselves are further apart than the service's pulls.
_FEEDBACK_SWEPT_A_RUN = 5000
_LOOK_AT_LEARNING_EVERY_S = 30


class StoppedError(ShadowscoreError):
    exit_code = 130


def start(
    wiring: Wiring, job: Callable[[Wiring], Awaitable[None]], *, endless: bool = False
) -> None:
    """SIGINT and SIGTERM cancel the job, which commits the judge calls under way as it ends."""

    async def main() -> None:
        async with wiring.running():
            task = asyncio.ensure_future(job(wiring))
            for number in (signal.SIGINT, signal.SIGTERM):
                asyncio.get_running_loop().add_signal_handler(number, task.cancel)
            try:
                await task
            except asyncio.CancelledError:
                if not endless:
                    raise StoppedError(_STOPPED) from None

    allocator.share_one_heap()
    # Bad evaluator settings should show before a ledger is made or a service is asked.
    _ = wiring.suite, wiring.floor_scores
    asyncio.run(main())


def worker(wiring: Wiring) -> Worker:
    queue, evaluation = wiring.queue, wiring.evaluation
    if queue is None:
        return lambda stop: work_in_process(wiring.ledger, wiring.source_name, evaluation, stop)
    from shadowscore.workers.scoring.redis_queue import work_from_redis

    return lambda stop: work_from_redis(queue, evaluation, stop)


def filling(wiring: Wiring) -> list[PeriodicTask]:
    """Every poller and worker may fill the queue: the ledger offers each trace to one."""
    if (queue := wiring.queue) is None:
        return []
    from shadowscore.workers import jobs

    async def fill() -> bool:
        return await asyncio.to_thread(queue.fill, wiring.source_name, jobs.evaluate)

    return [PeriodicTask("queue", fill, LOOK_FOR_WORK_EVERY_S)]


async def prepare(wiring: Wiring, *, tell_of_no_judge: bool = True) -> None:
    """Connect what evaluating needs, and give waiting work a new chance."""
    evaluation = wiring.evaluation
    console.note(f"Reading {await wiring.source.connect()}.")
    if wiring.queue:
        await asyncio.to_thread(wiring.queue.check)
    if wiring.settings.judge is None and tell_of_no_judge:
        console.note(costs.NO_JUDGE)
    # Calls under way hold many young objects, and collecting them early took a tenth of the CPU.
    gc.set_threshold(_YOUNG_OBJECTS)
    if changes := await evaluation.register():
        console.note(
            f"The watched evaluators have changed ({'; '.join(changes)}). "
            "The new series get their history from `run --since`."
        )
    await wiring.ledger.write(rollups.pin, [one.segment for one in wiring.settings.alerts.floors])
    await wiring.ledger.write(budget.lift_pauses)
    await wiring.ledger.write(work.wake, wiring.source_name)


async def read_again(wiring: Wiring, listing: Listing) -> None:
    name = wiring.source_name
    await wiring.ledger.write(raising.steer_again, name, listing.start, listing.end)
    await wiring.ledger.write(disliked.steer_again, name, listing.start)
    if count := await wiring.ledger.write(work.read_again, name, listing.start, listing.end):
        console.note(
            f"Reading {counted(count, 'stored trace')} again, for late spans and missing scores. "
            "Only a verdict that is missing or whose case has changed is paid for."
        )


async def import_feedback(
    wiring: Wiring, backfilled: tuple[datetime | None, datetime | None] | None
) -> list[UnfinishedWork]:
    """All of a backfill's range, or else what has changed. An outage holds up no trace."""
    try:
        if backfilled:
            changes = await wiring.feedback.backfill(*backfilled, utc_now())
        else:
            changes = await wiring.feedback.pull(utc_now(), _FEEDBACK_SWEPT_A_RUN)
    except ServiceError as error:
        return [UnfinishedWork(f"Feedback waits for the next run. {error}", is_outage=True)]
    if changes:
        console.note(
            f"Feedback: {counted(changes.new, 'new score')}, {changes.edited:,} edited, "
            f"{changes.deleted:,} deleted."
        )
    return []


async def live(wiring: Wiring, since: datetime | None, host: str, port: int) -> None:
    with serving.listen(host, port, wiring.env) as dashboard:
        periodic = [
            *wiring.duties.tasks(wiring.leases),
            *publishing(wiring.publishers, wiring.leases),
        ]
        await prepare(wiring)
        wiring.evaluation.is_watching = True
        if since and wiring.settings.source.is_service:
            await read_again(wiring, await backfill(wiring, since, None))
            for left in await import_feedback(wiring, (since, None)):
                console.note(left.text)
        console.note(f"The dashboard is at {dashboard.url}. Press Ctrl-C to stop.")
        await _forever(
            [
                polling(wiring, resumes=since is None),
                *filling(wiring),
                *periodic,
                _telling_of_learning(wiring),
            ],
            worker(wiring),
            lambda stop: dashboard.serve(wiring, stop),
        )


async def poll(wiring: Wiring) -> None:
    console.note(f"Reading {await wiring.source.connect()}.")
    await _forever([polling(wiring), *filling(wiring)])


async def work_on(wiring: Wiring) -> None:
    await prepare(wiring)
    wiring.evaluation.is_watching = True
    await _forever(filling(wiring), worker(wiring))


async def monitor(wiring: Wiring) -> None:
    periodic = [*wiring.duties.tasks(wiring.leases), *publishing(wiring.publishers, wiring.leases)]
    console.note("Publishing and monitoring.")
    await _forever(periodic)


def _telling_of_learning(wiring: Wiring) -> PeriodicTask:
    """Once, when the first results are in."""
    is_told = False

    async def tell() -> None:
        nonlocal is_told
        # A backfill that is still being evaluated may yet end the wait.
        if is_told or await wiring.ledger.read(_is_backfilling):
            return
        if text := await wiring.ledger.read(bands.learning_note, wiring.settings.drift):
            console.note(text)
            is_told = True

    return PeriodicTask("learning", tell, _LOOK_AT_LEARNING_EVERY_S)


def _is_backfilling(db: Connection) -> bool:
    oldest = traces.oldest_pending(db)
    return oldest is not None and oldest < utc_now() - timedelta(hours=2)


def polling(wiring: Wiring, *, resumes: bool = True) -> PeriodicTask:
    async def poll_service() -> None:
        await wiring.poller.poll(utc_now())

    step = file_follower(wiring, resumes=resumes) or poll_service
    every_s = wiring.settings.source.poll.total_seconds()
    return PeriodicTask("poll", wiring.leases.only_holder("poll", step), every_s)


async def _forever(periodic: Sequence[PeriodicTask], *workers: Worker) -> None:
    async with running(periodic, *workers):
        await asyncio.Event().wait()
