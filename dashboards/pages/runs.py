"""Eval runs, before and after, and pairwise comparisons."""

from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Request, Response
from sqlalchemy import Connection

from shadowscore.dashboards.rendering import page
from shadowscore.dashboards.run_changes import changes_of
from shadowscore.dashboards.site import ThisSite
from shadowscore.ledger.offline import runs
from shadowscore.scorer.gate.run import PASSED, Run, RunItem
from shadowscore.scorer.storable import storable_text

router = APIRouter(prefix="/runs")
_MOST_RUNS, _MOST_COMPARISONS, _MOST_OTHERS, _WORSE_A_PAGE = 100, 10, 100, 200


@router.get("")
def listed(request: Request, site: ThisSite) -> Response:
    with site.ledger.reading() as db:
        found, compared = runs.listed(db, _MOST_RUNS), runs.comparisons(db, _MOST_COMPARISONS)
    return page(request, "runs", runs=found, comparisons=compared)


@router.get("/{run_id}")
def one(
    request: Request,
    site: ThisSite,
    run_id: str,
    score: str = "",
    against: str = "",
    offset: Annotated[int, Query(ge=0)] = 0,
) -> Response:
    with site.ledger.reading() as db:
        run = _run(db, run_id)
        green, gate = runs.is_green(db, run.eval_run_id), runs.gate_record(db, run.eval_run_id)
        compared = changes_of(db, site, run, gate, _run(db, against) if against else None)
        stored = {one.run.eval_run_id: one.run for one in runs.listed(db, _MOST_RUNS)}
    if score and score not in (PASSED, *run.scores, *run.metrics):
        raise HTTPException(404, "The run has no such score.")
    if against and compared.baseline:
        stored[against] = compared.baseline
    worse = compared.worse_cases(run, score)
    listed_above = {one.item.id for one in worse}
    others = [item for item in run.items if item.id not in listed_above]
    others.sort(key=lambda item: _lowest_first(item, score or PASSED))
    return page(
        request,
        "run",
        run=run,
        green=green,
        gate=gate,
        compared=compared,
        stored=stored,
        against=against,
        score=score,
        worse=worse,
        offset=offset if offset < len(worse) else 0,
        page_size=_WORSE_A_PAGE,
        others=others[:_MOST_OTHERS],
        other_count=len(others),
    )


def _run(db: Connection, run_id: str) -> Run:
    if (run := runs.get(db, storable_text(run_id))) is None:
        raise HTTPException(404, "There is no such run.")
    return run


def _lowest_first(item: RunItem, score: str) -> tuple[int, float, bool]:
    """A case on which the model function failed has no score, and can fail the gate."""
    result = item.result(score)
    if result is None or result.value is None:
        return (0 if item.error else 2), 0, False
    return 1, result.value, not item.flags
