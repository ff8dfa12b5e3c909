"""An eval run whose cases are production's own questions."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta

from shadowscore.ledger.offline import drawing, runs
from shadowscore.scorer.errors import InputError
from shadowscore.scorer.gate.draw import FILTER_KEYS, Draw
from shadowscore.scorer.gate.run import Run
from shadowscore.scorer.times import as_utc, utc_now
from shadowscore.scorer.wording import counted
from shadowscore.workers import console
from shadowscore.workers.offline.eval_run import ModelFn
from shadowscore.workers.offline.evaluating import EvalRequest
from shadowscore.workers.wiring import Wiring

_USUAL_SIZE, _USUAL_AGE = 200, timedelta(days=7)


def draw_of(
    since: datetime | None = None,
    until: datetime | None = None,
    size: int | None = None,
    seed: int | None = None,
    where: Sequence[str] = (),
    *,
    by_session: bool = False,
) -> Draw:
    """Each of `where` is KEY=GLOB."""
    filters = defaultdict(list)
    for given in where:
        key, _, glob = given.partition("=")
        key = "tag" if key == "tags" else key
        if not glob or not (key in FILTER_KEYS or key.startswith("metadata.")):
            raise InputError(
                f"The filter {given[:60]!r} is not KEY=GLOB, with one of the keys "
                f"{', '.join(FILTER_KEYS)} and metadata.NAME."
            )
        filters[key].append(glob)
    if size is not None and size < 1:
        raise InputError("The size of a draw must be at least 1.")
    # In whole seconds, so that the window that is printed gives the same draw again.
    end = as_utc(until or utc_now() + timedelta(seconds=1)).replace(microsecond=0)
    return Draw(
        since=as_utc(since or end - _USUAL_AGE).replace(microsecond=0),
        until=end,
        size=size or _USUAL_SIZE,
        seed=seed or 0,
        where={key: tuple(globs) for key, globs in filters.items()},
        by_session=by_session,
    )


def request_for(
    wiring: Wiring,
    wanted: Draw,
    model_fn: ModelFn | None,
    name: str,
    concurrency: int,
    resume: str | None,
) -> EvalRequest:
    """A resumed run draws as it first did. Tells the user what is about to be called."""
    if model_fn is None:
        raise InputError(
            "Cases from traces need a candidate to answer them: --model FILE.py:FUNCTION."
        )
    with wiring.ledger.reading() as db:
        earlier = runs.get(db, resume) if resume else None
        draw, drawn = drawing.draw(db, (earlier and earlier.draw) or wanted)
    if not drawn:
        raise InputError(
            f"The ledger has no sampled trace to use from {draw.window} (left out: "
            f"{draw.left_out}). Widen --since or the filters, or sample some with `run --once`."
        )
    cases = [one.recorded.case for one in drawn if one.recorded.case]
    console.note(draw.text(len(cases)))
    console.note(
        f"{name} will really be called, on {counted(len(cases), 'question')} from real users, "
        "side effects and all: whatever it sends, books or deletes will happen."
    )
    if hidden := sum(map(wiring.suite.redaction.has_hidden, cases)):
        console.note(
            f"[redaction] has put placeholders in {counted(hidden, 'case')}. The recorded answers "
            "were given with the real values, so the candidate may do worse there."
        )
    by_id = {one.recorded.id: one for one in drawn}
    return EvalRequest(
        model_fn, name, cases, "sampled traces", concurrency, resume, draw=draw, drawn=by_id
    )


def raise_if_unanswered(run: Run) -> None:
    """A script must not read a candidate that never ran as one that was not worse."""
    if run.draw and all(item.error for item in run.items):
        raise InputError("The model function failed on every case, so nothing was compared.")
