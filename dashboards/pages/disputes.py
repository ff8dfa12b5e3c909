"""Adjudication: one person decides a label on which reviewers differ."""

from collections import Counter
from typing import Annotated

from fastapi import APIRouter, Form, Query, Request, Response
from fastapi.responses import RedirectResponse

from shadowscore.dashboards import cookies, exposure, label_form, links, questions
from shadowscore.dashboards.rendering import page
from shadowscore.dashboards.shown import shown_case
from shadowscore.dashboards.site import Site, ThisSite
from shadowscore.ledger.queue import traces
from shadowscore.ledger.review import disputes, labels
from shadowscore.ledger.review.disputes import Dispute
from shadowscore.scorer.evaluator import Scale
from shadowscore.scorer.hashing import digest
from shadowscore.scorer.review.answers import OVERALL
from shadowscore.scorer.review.labels import is_party
from shadowscore.scorer.units import UNITS, Unit

_PATH = "/review/disputes"
_MOST_SKIPPED = 200

router = APIRouter(prefix=_PATH)
Text = Annotated[str, Form()]


@router.get("")
def disputed(
    request: Request,
    site: ThisSite,
    unit: Unit = "trace",
    at: Annotated[int, Query(ge=0, le=10**6)] = 0,
    trace_id: Annotated[str, Query(alias="id")] = "",
    score: str = OVERALL,
    skip: str = "",
    done: str = "",
    saved: str = "",
) -> Response:
    """One unit's disputes at a time, and the next unit's once it has none left."""
    with site.ledger.reading() as db:
        every = disputes.waiting(db)
        dispute = disputes.about(db, traces.known(db, trace_id), score) if trace_id else None
        receipt = label_form.receipt(db, done, cookies.user_name(request), saved)
    left = [one for one in every if _mark(one) not in skip.split(".")]
    if left and not dispute:
        first = min((one.trace.unit for one in left), key=lambda u: (u != unit, UNITS.index(u)))
        own = [one for one in left if one.trace.unit == first]
        chosen = own[at % len(own)]
        # Each dispute has an address of its own, so Back shows the same one again.
        query = {"id": chosen.trace.trace_id, "score": chosen.name, "skip": skip}
        return RedirectResponse(links.path(_PATH, **query, done=done, saved=saved), 303)
    if dispute and dispute.decision and done != trace_id:
        receipt = None
    return _page(request, site, dispute, every, skip, receipt=receipt)


@router.post("")
def adjudicate(
    request: Request,
    site: ThisSite,
    trace_id: Text,
    score: Text,
    answer: Text,
    name: Text = "",
    comment: Text = "",
    skip: Text = "",
    replaces: Annotated[int | None, Form()] = None,
) -> Response:
    response = Response(status_code=303)
    person = cookies.acting_user(request, response, name)
    try:
        with site.ledger.writing() as db:
            record = traces.known(db, trace_id)
            new = disputes.adjudicate(
                db,
                record,
                score,
                answer,
                reviewer=person,
                origin="desk",
                comment=comment.replace("\r\n", "\n") or None,
                replaces=replaces,
            )
    except disputes.UnconfirmedError as error:
        with site.ledger.reading() as db:
            dispute, every = disputes.about(db, record, score), disputes.waiting(db)
        typed = {"person": person, "comment": comment, "refusal": str(error)}
        again = _page(request, site, dispute, every, skip, status=409, **typed)
        cookies.acting_user(request, again, name)
        return again
    saved = label_form.keys_text([one.key for one in new])
    query = {"unit": record.unit, "skip": skip, "done": trace_id, "saved": saved}
    response.headers["location"] = links.path(_PATH, **query)
    return response


def _mark(dispute: Dispute) -> str:
    return digest(dispute.trace.key, dispute.name, length=8)


def _page(
    request: Request,
    site: Site,
    dispute: Dispute | None,
    every: list[Dispute],
    skip: str,
    *,
    status: int = 200,
    **more: object,
) -> Response:
    counted = Counter(one.trace.unit for one in every)
    values: dict[str, object] = {
        "dispute": dispute,
        "counts": {one: counted[one] for one in UNITS if counted[one]},
        "skip": skip,
        "receipt": None,
        "refusal": None,
        "comment": "",
    }
    if dispute:
        trace, person = dispute.trace, str(more.get("person") or cookies.user_name(request))
        exposure.note(request, site, [trace.trace_id])
        with site.ledger.reading() as db:
            asked = questions.of_unit(db, trace.unit, site.rubrics)
            plain = questions.on_scale(labels.scales(db).get(dispute.name, Scale()))
            case = traces.stored_cases(db, [trace.key]).get(trace.key)
        skipped = [*filter(None, skip.split(".")), _mark(dispute)][-_MOST_SKIPPED:]
        values |= {
            "shown": case and shown_case(case),
            "question": asked.get(dispute.name, plain),
            "questions": asked,
            "is_party": is_party(person, dispute.labels),
            "skip_link": links.path(_PATH, unit=trace.unit, skip=".".join(skipped)),
        }
    return page(request, "disputes", status, **values | more)
