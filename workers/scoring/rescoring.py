"""Adding series for stored cases. It keeps off the queue, which belongs to the running service."""

import asyncio
from collections import Counter
from collections.abc import Callable, Sequence

from shadowscore.ledger.queue.traces import Hold
from shadowscore.ledger.sql import chunks
from shadowscore.workers.finishing import OUTAGES, UnfinishedWork
from shadowscore.workers.scoring.dispatch import drain
from shadowscore.workers.scoring.evaluate import Evaluation
from shadowscore.workers.scoring.job_size import JOB_SIZE

_JOBS_AT_ONCE = 4


async def rescore(
    evaluation: Evaluation,
    trace_ids: Sequence[str],
    on_progress: Callable[[int], object],
    command: str = "rescore",
) -> list[UnfinishedWork]:
    """What is left is not remembered: running it again does only what is still missing."""
    waiting = list(chunks(trace_ids, JOB_SIZE))
    causes: Counter[Hold | None] = Counter()
    notes: dict[Hold | None, str] = {}

    async def work() -> None:
        while waiting:
            on_progress(sum(map(len, waiting)))
            for put_off in await evaluation.process(waiting.pop()):
                causes[put_off.hold] += 1
                notes[put_off.hold] = put_off.note.rstrip(".")

    jobs = [asyncio.create_task(work()) for _ in range(_JOBS_AT_ONCE)]
    try:
        await asyncio.shield(asyncio.gather(*jobs))
    finally:
        waiting.clear()
        await drain(evaluation, jobs)
    on_progress(0)
    return [
        UnfinishedWork(
            f"{count:,} were not rescored: {notes[hold]}."
            + (f" Run `{command}` again for those." if hold else ""),
            hold in OUTAGES,
        )
        for hold, count in causes.items()
    ]
