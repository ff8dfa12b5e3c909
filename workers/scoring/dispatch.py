"""Running jobs in this process, when there is no Redis."""

import asyncio
from collections.abc import Collection
from datetime import timedelta

import structlog

from shadowscore.ledger.database import Ledger
from shadowscore.ledger.queue import work
from shadowscore.scorer.errors import ShadowscoreError
from shadowscore.workers.loops import pause, repeat
from shadowscore.workers.scoring.evaluate import Evaluation
from shadowscore.workers.scoring.job_size import JOB_SIZE

log = structlog.get_logger()

OFFER_AGAIN_AFTER = timedelta(seconds=10)
MOST_JOBS = 64
LOOK_FOR_WORK_EVERY_S = 0.5
# Under the 30 s that Kubernetes, for one, allows before it kills.
DRAIN_S = 20


async def work_in_process(
    ledger: Ledger, source_name: str, evaluation: Evaluation, stop: asyncio.Event
) -> None:
    jobs: set[asyncio.Task[None]] = set()

    async def start_a_job() -> bool:
        if len(jobs) >= MOST_JOBS or not evaluation.has_room:
            await pause(stop, 0.02)
            return True
        outside = evaluation.room_outside
        ids = await ledger.write(work.offer, source_name, JOB_SIZE, OFFER_AGAIN_AFTER, outside)
        if ids:
            job = asyncio.create_task(run_job(evaluation, ids))
            jobs.add(job)
            job.add_done_callback(jobs.discard)
            # Let the job count itself before room is asked for again.
            await asyncio.sleep(0)
        elif not outside:
            await pause(stop, 0.05)
        return len(ids) >= JOB_SIZE or not outside

    try:
        await repeat("work", start_a_job, LOOK_FOR_WORK_EVERY_S, stop)
    finally:
        await drain(evaluation, jobs)


async def run_job(evaluation: Evaluation, trace_ids: list[str]) -> None:
    """A job that fails has let go of its traces, and the ledger offers them again."""
    try:
        await evaluation.process(trace_ids)
    except Exception as error:
        log.warning(str(error), exc_info=not isinstance(error, ShadowscoreError))


async def drain(evaluation: Evaluation, jobs: Collection[asyncio.Task[None]]) -> None:
    """Commit the calls under way, for a while, and hand the rest back."""
    evaluation.stop()
    if jobs:
        _, unfinished = await asyncio.wait(list(jobs), timeout=DRAIN_S)
        for job in unfinished:
            job.cancel()
        await asyncio.gather(*unfinished, return_exceptions=True)
