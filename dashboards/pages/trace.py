"""One trace, session or span: what happened, what was found, or why it was not scored."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import RedirectResponse
from sqlalchemy import Connection

from shadowscore.dashboards import case_labels, links
from shadowscore.dashboards.rendering import page
from shadowscore.dashboards.shown import shown_case
from shadowscore.dashboards.site import ThisSite
from shadowscore.ledger.alerts import alerts
from shadowscore.ledger.feedback import scores as feedback
from shadowscore.ledger.offline import calibrations, runs
from shadowscore.ledger.queue import sessions, traces, turns
from shadowscore.ledger.queue.why import look_up
from shadowscore.ledger.scores import instruments
from shadowscore.scorer.result import ASK_A_MODEL
from shadowscore.scorer.units import unit_of

router = APIRouter()


@router.get("/trace")
def trace(request: Request, site: ThisSite, given: Annotated[str, Query(alias="id")]) -> Response:
    with site.ledger.reading() as db:
        why = look_up(db, given)
        record, trace_id = why.record, why.trace_id
        if not record and (elsewhere := _other_page(db, trace_id)):
            return RedirectResponse(elsewhere, 303)
        unit = record.unit if record else unit_of(trace_id)
        keys = [record.key] if record else []
        case = next(iter(traces.stored_cases(db, keys).values()), None)
        trusts = {
            (one.name, one.instrument): calibrations.trust(db, one.name, one.instrument)
            for one in why.results
            if one.role in ASK_A_MODEL
        }
        disliked = any(
            one.disliked for one in feedback.on(db, record.trace_id if record else trace_id)
        )
        watched = {one.instrument for one in instruments.all_series(db) if one.current}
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
        watched=watched,
        disliked=disliked,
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


def _other_page(db: Connection, given: str) -> str | None:
    """Someone who was paged has an alert's id at hand, and puts that in the search box."""
    if alerts.get(db, given):
        return links.alert(given)
    return links.run(given) if runs.get(db, given) else None
