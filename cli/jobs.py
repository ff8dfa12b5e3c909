"""The function that RQ runs. Queued jobs name it, so its path and its argument must stay."""

import asyncio

from shadowscore.workers.redis_queue import this_thread


def evaluate(trace_ids: list[str]) -> None:
    """Under `shadowscore work` on the process's shared judge slots; under `rq worker` by itself."""
    if run := getattr(this_thread, "run", None):
        run(trace_ids)
    else:
        asyncio.run(_alone(trace_ids))


async def _alone(trace_ids: list[str]) -> None:
    from shadowscore.cli.pipeline import Pipeline
    from shadowscore.cli.wiring import Wiring

    async with Pipeline(Wiring.load()).connected() as pipeline:
        await pipeline.wiring.source.connect()
        await pipeline.evaluation.register()
        await pipeline.evaluation.process(trace_ids)
