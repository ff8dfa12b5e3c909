"""Listing a stretch of the past, with a progress bar and the cost of judging it."""

from collections import Counter
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import asdict
from datetime import datetime
from itertools import islice

from shadowscore.integrations.files.growing import Position
from shadowscore.integrations.files.source import FileSource, Listed
from shadowscore.ledger import state
from shadowscore.ledger.alerts import notices
from shadowscore.ledger.queue import slices
from shadowscore.scorer.errors import InputError
from shadowscore.scorer.times import END_OF_TIME, EPOCH, iso, utc_now
from shadowscore.scorer.units import Unit
from shadowscore.scorer.wording import counted
from shadowscore.workers import console, costs
from shadowscore.workers.forecast import Forecast, forecast
from shadowscore.workers.ingest.minimums import average_day
from shadowscore.workers.ingest.poll import EXAMPLES, Listing
from shadowscore.workers.traffic import Traffic, expected
from shadowscore.workers.wiring import Wiring

_POSITION, _FOLLOWED = "file:position", "file:followed"
NO_SESSION_IDS = (
    "Warning: no trace has a session id on its root span, so the evaluators of sessions get "
    "nothing. Set the id where the trace begins."
)


async def backfill(
    wiring: Wiring,
    since: datetime | None,
    until: datetime | None,
    *,
    store: bool = True,
    followed_until: datetime | None = None,
) -> Listing:
    """Without `since`, a file is read whole and a service for its `lookback`.

    With `followed_until`, what a file has gained since it was last read is live.
    """
    source, now = wiring.settings.source, utc_now()
    if not source.is_service:
        listing = Listing(since or EPOCH, until or END_OF_TIME, store=store)
    else:
        end = min(until or now, now)
        listing = Listing(min(since or end - source.lookback, end), end, store=store)
    with console.progress() as bars:
        task = bars.add_task("Listing", total=1 if source.is_service else None)
        file = _file(wiring)
        if file and (earlier := await wiring.ledger.read(state.get, _POSITION)):
            await file.recover(Position(**earlier))
            if followed_until:
                await file.note_earlier(Position(**earlier), followed_until - source.late)
                listing.live_among = file.added
        read = await file.read_on() if file else None

        def show(so_far: Listing) -> None:
            # Services list the newest first.
            done = (so_far.end - (so_far.reached or so_far.end)) / (so_far.end - so_far.start)
            bars.update(task, completed=done, description=f"Listing: {so_far.seen:,} traces")

        if listing.start < listing.end:
            await wiring.poller.backfill(listing, now, show)
        if file and read and store:
            await _note_listed(wiring, file, *read)
        bars.update(task, total=1, completed=1)
    name = wiring.source_name
    is_current = store and not until and source.is_service
    if is_current and await wiring.ledger.read(slices.cursor, name) is None:
        await wiring.ledger.write(slices.move_cursor, name, listing.end)
    _show_found(wiring, listing)
    return listing


def _show_found(wiring: Wiring, listing: Listing) -> None:
    source = wiring.settings.source
    span = (
        f" from {iso(listing.start)[:19]}Z to {iso(listing.end)[:19]}Z" if source.is_service else ""
    )
    more = f", and {listing.outside:,} more for higher rates" if listing.outside else ""
    console.note(
        f"Found {counted(listing.seen, 'trace')}{span}; {listing.sampled:,} sampled{more}."
    )
    for text in wiring.policy.minimums_text(average_day(listing.volumes.values())):
        console.note(text)
    if "session" in wiring.suite.units:
        console.note(f"{counted(len(listing.sessions), 'session')} sampled.")
        if listing.seen and not listing.turns:
            console.note(NO_SESSION_IDS)


def file_follower(wiring: Wiring, *, resumes: bool = True) -> Callable[[], Awaitable[None]] | None:
    """A polling step. What the file holds at first is a backfill, and what it gains is live.

    With `resumes`, that includes what it has gained since an earlier follower stopped.
    """
    if (file := _file(wiring)) is None:
        return None
    file.follow(wiring.settings.source.deadline)
    is_first, noted = True, None

    async def step() -> None:
        nonlocal is_first, noted
        if is_first:
            last = await wiring.ledger.read(state.get, _FOLLOWED)
            is_resumed = resumes and last and last["file"] == file.location
            until = datetime.fromisoformat(last["at"]) if is_resumed else None
            await backfill(wiring, None, None, followed_until=until)
            is_first = False
        listed, position = await file.read_on()
        hours = await file.unlisted_hours()
        await wiring.poller.keep_pace()
        # Whole hours, since a listing counts its time afresh. The file is not read for that.
        for start, end in hours:
            await wiring.poller.backfill(Listing(start, end, live=True), utc_now())
        if hours or noted != (position, file.bad_rows.count):
            await _note_listed(wiring, file, listed, position)
            followed = {"file": file.location, "at": utc_now().isoformat()}
            await wiring.ledger.write(state.put, _FOLLOWED, followed)
            noted = (position, file.bad_rows.count)

    return step


async def _note_listed(
    wiring: Wiring, file: FileSource, listed: Listed, position: Position
) -> None:
    await wiring.ledger.write(state.put, _POSITION, asdict(position))
    await wiring.ledger.write(notices.set_bad_rows, file.bad_rows.count, file.bad_rows.text)
    await file.mark_listed(listed)


def _file(wiring: Wiring) -> FileSource | None:
    return wiring.source if isinstance(wiring.source, FileSource) else None


def bad_rows_text(wiring: Wiring) -> str | None:
    file = _file(wiring)
    return file.bad_rows.text if file and file.bad_rows.count else None


def raise_if_bad_rows(wiring: Wiring) -> None:
    """After the results, so that a script notices that they do not cover the whole file."""
    if text := bad_rows_text(wiring):
        raise InputError(text)


async def show_cost(
    wiring: Wiring,
    listing: Listing,
    waiting: Mapping[Unit, int] | None = None,
    *,
    by_evaluator: bool = False,
) -> None:
    """Of what is `waiting` in the ledger, or else of all that the listing let in."""
    suite, traffic = wiring.suite, _traffic(wiring, listing, waiting)
    if not (by_evaluator or suite.judges or suite.decisions):
        return
    if not (waiting or traffic.traces or traffic.sessions):
        return
    found = await forecast(wiring, traffic, with_checks=by_evaluator)
    if by_evaluator:
        lines = costs.shares(found, "") + costs.steering(wiring, found) + costs.requests(found, "")
        console.note("\n".join(lines))
    judged = [one for one in found if one.instrument in suite.judges]
    costs.warn_of_self_judging(wiring, (case.model for one in judged for case in one.taken))
    if judged and not (traffic.traces or traffic.sessions):
        console.note("Judging what was already waiting costs an unknown amount.")
    elif judged:
        console.note(f"Judging {_amounts(judged)} costs {costs.judging_cost(wiring, found)}.")
    if decided := [one for one in found if one.instrument in suite.decisions and one.let_in]:
        console.note(f"Deciding {_amounts(decided)} costs {costs.deciding_cost(wiring, found)}.")


def _traffic(wiring: Wiring, listing: Listing, waiting: Mapping[Unit, int] | None) -> Traffic:
    def left(unit: Unit, listed: int) -> float:
        return 1 if waiting is None else waiting.get(unit, 0) / max(1, listed)

    sessions = Counter(chances for _, chances in listing.sessions.values())
    of_traces, of_sessions = (
        left("trace", listing.let_in.total()),
        left("session", sessions.total()),
    )
    return Traffic.of_examples(
        listing.examples if of_traces else [],
        expected(listing.let_in, wiring.policy, of_traces),
        [turn for turn, _ in islice(listing.sessions.values(), EXAMPLES) if of_sessions],
        expected(sessions, wiring.policy.of_sessions, of_sessions),
    )


def _amounts(forecasts: Sequence[Forecast]) -> str:
    most: dict[str, int] = {}
    for one in sorted(forecasts, key=lambda one: one.instrument.target.on == "session"):
        pool = "session" if one.instrument.target.on == "session" else "trace"
        most[pool] = max(most.get(pool, 0), round(one.let_in))
    return " and ".join(counted(count, pool) for pool, count in most.items())
