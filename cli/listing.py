"""Listing a stretch of the past, with a progress bar and the cost of judging it."""

from datetime import datetime

from shadowscore.cli import costs, output
from shadowscore.cli.pipeline import Pipeline
from shadowscore.ledger import slices
from shadowscore.scorer.times import END_OF_TIME, EPOCH, iso, utc_now
from shadowscore.scorer.wording import counted
from shadowscore.workers.poll import Listing


async def backfill(
    pipeline: Pipeline, since: datetime | None, until: datetime | None, *, store: bool = True
) -> Listing:
    """Without `since`, a file is read whole and a service for its `lookback`."""
    source, now = pipeline.settings.source, utc_now()
    if source.path:
        listing = Listing(since or EPOCH, until or END_OF_TIME, store=store)
    else:
        end = min(until or now, now)
        listing = Listing(min(since or end - source.lookback, end), end, store=store)
    with output.progress() as bars:
        task = bars.add_task("Listing", total=None if source.path else 1)

        def show(so_far: Listing) -> None:
            # Services list the newest first.
            done = (so_far.end - (so_far.reached or so_far.end)) / (so_far.end - so_far.start)
            bars.update(task, completed=done, description=f"Listing: {so_far.seen:,} traces")

        if listing.start < listing.end:
            await pipeline.poller.backfill(listing, now, show)
        bars.update(task, total=1, completed=1)
    name = pipeline.wiring.source_name
    is_current = store and not until and not source.path
    if is_current and await pipeline.ledger.read(slices.cursor, name) is None:
        await pipeline.ledger.write(slices.move_cursor, name, listing.end)
    span = "" if source.path else f" from {iso(listing.start)[:19]}Z to {iso(listing.end)[:19]}Z"
    output.note(f"Found {counted(listing.seen, 'trace')}{span}; {listing.sampled:,} sampled.")
    return listing


async def show_cost(pipeline: Pipeline, listing: Listing, traces: int) -> None:
    if pipeline.wiring.panel.judges and traces:
        examples = await costs.example_cases(pipeline.wiring, listing.examples)
        costs.warn_of_self_judging(pipeline.wiring, (case.model for case in examples))
        cost = await costs.judging_cost(pipeline.wiring, traces, examples)
        output.note(f"Judging {counted(traces, 'trace')} costs {cost}.")
