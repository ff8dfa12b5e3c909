"""Starting, resuming and finishing an eval run, for the command and the Python function alike."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.metadata import version

from sqlalchemy import Connection

from shadowscore.ledger.offline import calibrations, runs
from shadowscore.ledger.offline.drawing import DrawnTrace
from shadowscore.ledger.scores import instruments
from shadowscore.scorer.case import Case
from shadowscore.scorer.errors import InputError, ServiceError
from shadowscore.scorer.evaluator import UNBOUNDED
from shadowscore.scorer.gate.draw import Draw
from shadowscore.scorer.gate.paired import paired_changes
from shadowscore.scorer.gate.run import Run, RunItem, Score, metrics_of, set_hash
from shadowscore.scorer.result import ASK_A_MODEL, Result
from shadowscore.scorer.times import utc_now
from shadowscore.workers import console, costs, finishing
from shadowscore.workers.loops import Leases
from shadowscore.workers.offline.eval_run import EvalRun, ModelFn
from shadowscore.workers.offline.rows import NO_SPANS, warn_of_split_sessions
from shadowscore.workers.tasks import publishing, running
from shadowscore.workers.wiring import Wiring

_ONE_TURN = Result.not_applicable("it evaluates sessions, and a drawn trace is one turn")


@dataclass(frozen=True, slots=True)
class EvalRequest:
    model_fn: ModelFn | None
    name: str
    cases: Sequence[Case]
    set_name: str
    concurrency: int = 8
    resume: str | None = None
    release: bool = False
    quiet: bool = False
    draw: Draw | None = None
    drawn: Mapping[str, DrawnTrace] = field(default_factory=dict)
    """By id, where the cases come from traces."""


async def run_eval(wiring: Wiring, request: EvalRequest) -> tuple[Run, ServiceError | None]:
    """After a judge's outage the run is unfinished, and comes with the cause."""
    cases, ledger = request.cases, wiring.ledger
    if twice := [name for name, count in Counter(c.id for c in cases).items() if count > 1]:
        raise InputError(f"Two cases have the id {twice[0][:60]!r}. Give each its own.")
    if not request.draw:
        warn_of_split_sessions(wiring.suite.instruments, cases)
    async with wiring.offline() as offline:
        run = await ledger.write(_begin, wiring, request)
        if not request.quiet:
            console.note(
                f"Run {run.eval_run_id}. If it stops, go on with --resume {run.eval_run_id}."
            )
        # Erasure could not reach another copy of production's text in Phoenix.
        traced = wiring.phoenix is not None and not request.draw
        of_spans = wiring.suite.on("span")
        offline.suite = wiring.suite.only("trace", sorted(wiring.suite.ids - of_spans.ids))
        left_out = [result for one in of_spans.instruments for result in one.stamp(NO_SPANS)]
        if request.draw:
            of_sessions = wiring.suite.on("session")
            offline.suite = wiring.suite.only("trace", sorted(offline.suite.ids - of_sessions.ids))
            left_out += [found for one in of_sessions.instruments for found in one.stamp(_ONE_TURN)]
        work = EvalRun(
            ledger,
            offline,
            run.eval_run_id,
            request.model_fn,
            request.concurrency,
            traced,
            left_out,
            request.drawn,
        )
        with console.progress(hidden=request.quiet) as bars:
            task = bars.add_task("Evaluating", total=len(cases))
            items = await work.items(cases, run.items, lambda: bars.advance(task))
        outage, offline.outage = offline.outage, None
        run = await ledger.write(_end, run, items, is_finished=outage is None)
        costs.warn_of_self_judging(wiring, run.answering_models)
        await _send_spans(wiring)
    ledger.close()
    return run, outage


def _begin(db: Connection, wiring: Wiring, request: EvalRequest) -> Run:
    now, judge = utc_now(), wiring.settings.judge if wiring.suite.judges else None
    run = Run(
        eval_run_id=runs.new_id(now),
        name=request.name,
        eval_set=request.set_name,
        eval_set_hash=set_hash(request.cases),
        size=len(request.cases),
        release=request.release,
        draw=request.draw,
        started_at=now,
        shadowscore_version=version("shadowscore"),
        judge=judge and judge.model,
        seed=judge and judge.seed,
        scores={
            name: Score(instrument=one.id, role=one.evaluator.role, scale=scale, spec=one.spec)
            for one in wiring.suite.instruments
            for name, scale in one.scales.items()
        },
    )
    if request.resume is None:
        runs.save(db, run)
        return run
    earlier = runs.get(db, request.resume)
    if earlier is None:
        raise InputError(f"The ledger has no run {request.resume[:60]!r}.")
    if (earlier.comparison_key, earlier.name) != (run.comparison_key, run.name):
        raise InputError("That run had another set, model function or evaluators. Start a new one.")
    return earlier


def _end(db: Connection, run: Run, items: tuple[RunItem, ...], *, is_finished: bool) -> Run:
    if run.draw and (stored := runs.get(db, run.eval_run_id)):
        # Without the text that was erased in the meantime.
        items = stored.items
    results = [result for item in items for result in item.scores.values()]
    instruments.note_served_models(db, results)
    # A judge's trust rests on these, and has nothing to do with the decision model.
    paid = (one.provenance for one in results if one.provenance and one.role != "decision")
    served = sorted({one.served_model or "" for one in paid} - {""})
    # A user's evaluator may return scores that it did not announce.
    scores = {
        one.name: Score(instrument=one.instrument, role=one.role, scale=UNBOUNDED, spec={})
        for one in results
        if one.name not in run.scores
    }
    for name, score in run.scores.items():
        trust = calibrations.trust(db, name, score.instrument, score.spec).given(served)
        scores[name] = score.model_copy(
            update={"trust": trust if score.role in ASK_A_MODEL else None}
        )
    models = {item.case.model for item in items if item.case and item.case.model}
    ended = {
        "finished_at": utc_now() if is_finished else None,
        "served_models": tuple(served),
        "answering_models": tuple(sorted(models)),
        "scores": scores,
        "metrics": metrics_of(items),
        "against_recorded": paired_changes([(i.recorded, i) for i in items if i.recorded], scores),
        "items": items,
    }
    run = run.model_copy(update=ended)
    runs.save(db, run)
    return run


async def _send_spans(wiring: Wiring) -> None:
    """Phoenix being down does not fail a run: its spans wait in the outbox."""
    publishers, leases = wiring.span_publishers, Leases(wiring.ledger)
    if not publishers:
        return
    async with leases.renewed(), running(publishing(publishers, leases, hurry=True)):
        for unfinished in await finishing.published(wiring.ledger, publishers, lambda _: None):
            console.note(unfinished.text)
