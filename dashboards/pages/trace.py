"""One trace, session or span: what happened, what was found, or why it was not scored."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from shadowscore.dashboards import case_labels
from shadowscore.dashboards.rendering import page
from shadowscore.dashboards.shown import shown_case
from shadowscore.dashboards.site import ThisSite
from shadowscore.ledger.offline import calibrations
from shadowscore.ledger.queue import sessions, traces, turns
from shadowscore.ledger.queue.why import explain
from shadowscore.scorer.result import ASK_A_MODEL
from shadowscore.scorer.units import UNITS

router = APIRouter()


@router.get("/trace")
def trace(
    request: Request, site: ThisSite, trace_id: Annotated[str, Query(alias="id")]
) -> Response:
    trace_id = trace_id.strip()
    with site.ledger.reading() as db:
        why = explain(db, trace_id)
        record = why.record
        unit = record.unit if record else _unit_of(trace_id)
        keys = [record.key] if record else []
        case = next(iter(traces.stored_cases(db, keys).values()), None)
        trusts = {
            (one.name, one.instrument): calibrations.trust(db, one.name, one.instrument)
            for one in why.results
            if one.role in ASK_A_MODEL
        }
        related = sessions.made_from(db, trace_id) if unit == "trace" else []
        sampled = turns.sampled(db, record) if record and unit == "session" else {}
    results = sorted(why.results, key=lambda one: (one.passed is not False, not one.decided))
    response = page(
        request,
        "session" if record and unit == "session" else "trace",
        trace_id=trace_id,
        unit=unit,
        why=why,
        results=results,
        trusts=trusts,
        shown=case and shown_case(case, results),
        related=related,
        sampled=sampled,
        **case_labels.of_case(request, site, record),
    )
    # The page gives these others' verdicts away too.
    others = [*related, *(one.record for one in sampled.values())]
    seen = [one for one in others if one.steps] + ([record] if record else [])
    case_labels.note_shown(request, response, site, seen)
    return response


def _unit_of(unknown_id: str) -> str:
    return next((unit for unit in UNITS if unknown_id.startswith(f"{unit}:")), "trace")
