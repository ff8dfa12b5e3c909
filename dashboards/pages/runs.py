"""Eval runs, before and after, and pairwise comparisons."""

from collections.abc import Sequence
from dataclasses import replace

from fastapi import APIRouter, HTTPException, Request, Response

from shadowscore.dashboards.rendering import page
from shadowscore.dashboards.site import ThisSite
from shadowscore.ledger.offline import runs
from shadowscore.scorer.errors import InputError
from shadowscore.scorer.gate.changes import MetricChange
from shadowscore.scorer.gate.decision import decide
from shadowscore.scorer.gate.paired import fairness_notes
from shadowscore.scorer.gate.run import PASSED, RunItem

router = APIRouter(prefix="/runs")
_MOST_RUNS, _MOST_COMPARISONS, _MOST_ITEMS = 100, 10, 100


@router.get("")
def listed(request: Request, site: ThisSite) -> Response:
    with site.ledger.reading() as db:
        found, compared = runs.listed(db, _MOST_RUNS), runs.comparisons(db, _MOST_COMPARISONS)
    return page(request, "runs", runs=found, comparisons=compared)


@router.get("/{run_id}")
def one(request: Request, site: ThisSite, run_id: str, score: str = "") -> Response:
    with site.ledger.reading() as db:
        if (run := runs.get(db, run_id)) is None:
            raise HTTPException(404, "There is no such run.")
        baseline = None if run.draw else runs.last_green(db, run)
    known = tuple(name for name in site.gate.metrics if name in (PASSED, *run.scores))
    settings = site.gate.model_copy(update={"metrics": known})
    changes: Sequence[MetricChange] = ()
    notes: Sequence[str] = ()
    if run.draw:
        notes = [run.draw.text(run.size), *fairness_notes(run)]
    elif run.finished_at:
        try:
            decision = decide(run, baseline, settings, site.upgrade)
        except InputError as error:
            decision = replace(decide(run, None, settings), notes=[str(error)])
        baseline, changes, notes = decision.baseline, decision.changes, decision.notes
    before = {item.id: item for item in baseline.items} if baseline else {}
    before |= {item.id: item.recorded for item in run.items if item.recorded}
    score = score or next((one.name for one in changes if one.problem), PASSED)

    def worst_first(item: RunItem) -> tuple[bool, float, float]:
        result, earlier = item.result(score), item.recorded and item.recorded.result(score)
        if result is None or result.value is None:
            return True, 0, 0
        return False, result.value, -((earlier and earlier.value) or 0)

    items = [(item, before.get(item.id)) for item in sorted(run.items, key=worst_first)]
    return page(
        request,
        "run",
        run=run,
        baseline=baseline,
        changes=changes,
        notes=notes,
        score=score,
        items=items[:_MOST_ITEMS],
    )
