"""The review desk. Its pages hold a case and the reviewer's own labels, and never a verdict."""

from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Form, Query, Request, Response
from fastapi.responses import RedirectResponse

from shadowscore.dashboards import cookies, exposure, label_form, links, questions
from shadowscore.dashboards.label_form import keys_text, read_keys
from shadowscore.dashboards.rendering import page
from shadowscore.dashboards.shown import shown_case
from shadowscore.dashboards.site import ThisSite
from shadowscore.ledger.queue import traces
from shadowscore.ledger.review import amending, disputes, exposures, labels, review
from shadowscore.ledger.sql import serialise
from shadowscore.scorer.errors import InputError
from shadowscore.scorer.review.answers import OVERALL

router = APIRouter(prefix="/review")
Text = Annotated[str, Form()]
Back = Annotated[Literal["desk", "trace", "mine", "disputes"], Form()]
"""The page that the form was on."""

_MOST_SKIPPED = 100
_PER_PAGE = 30
_FIELD = "score:"


@router.get("")
def desk(
    request: Request,
    site: ThisSite,
    trace_id: Annotated[str, Query(alias="id")] = "",
    skip: str = "",
    done: str = "",
    saved: str = "",
) -> Response:
    person, each = cookies.user_name(request), site.review.reviewers_per_item
    skipped = read_keys(skip)
    if person and not trace_id:
        with site.ledger.writing() as db:
            item = review.take_next(db, person, reviewers_per_item=each, skip=skipped)
        trace_id = item.trace.trace_id if item else ""
        # In a browser each case has its own address, so that Back shows the same one again.
        # A script may not follow a redirect, and gets the case at once.
        if item and "text/html" in request.headers.get("accept", ""):
            query = {"id": trace_id, "skip": skip, "done": done, "saved": saved}
            return RedirectResponse(links.path("/review", **query), 303)
    with site.ledger.reading() as db:
        record = traces.known(db, trace_id) if trace_id else None
        case = traces.stored_cases(db, [record.key]).get(record.key) if record else None
        form = record and label_form.of_case(db, site, record, case, person)
        waiting = review.count_open(db, reviewers_per_item=each, reviewer=person or None)
        disputed, receipt = disputes.count_waiting(db), label_form.receipt(db, done, person, saved)
    if form and form.given and done != trace_id:
        # After Back, the address still names the save before this one, which Z must not undo.
        receipt = None
    skipped += [record.key] if record else []
    return page(
        request,
        "desk",
        record=record,
        shown=case and shown_case(case),
        form=form,
        waiting=waiting,
        disputes=disputed,
        skip=skip,
        skip_link=links.path("/review", skip=keys_text(skipped[-_MOST_SKIPPED:])),
        receipt=receipt,
    )


async def _texts(request: Request) -> dict[str, str]:
    """With the empty fields, which FastAPI takes for missing. Browsers send a newline as CRLF."""
    form = await request.form()
    return {key: str(form[key]).replace("\r\n", "\n") for key in form}


@router.post("")
def label(
    request: Request,
    site: ThisSite,
    trace_id: Text,
    overall: Text,
    texts: Annotated[dict[str, str], Depends(_texts)],
    asked: Annotated[list[str], Form(default_factory=list)],
    name: Text = "",
    skip: Text = "",
    back: Back = "desk",
) -> Response:
    """`asked` has the form's rows. One that is left empty takes back an earlier answer."""
    response = Response(status_code=303)
    person = cookies.acting_user(request, response, name)
    scores = {key.removeprefix(_FIELD): texts[key] for key in texts if key.startswith(_FIELD)}
    with site.ledger.writing() as db:
        record = traces.known(db, trace_id)
        own = questions.of_unit(db, record.unit, site.rubrics)
        if others := [name for name in scores if name not in own]:
            raise InputError(
                f"{others[0][:60]!r} is not judged on a {record.unit}. Reload the desk."
            )
        has_seen = exposures.has_seen(db, exposure.viewers(request), record.key)
        new = labels.add(
            db,
            record.key,
            person,
            scores | {OVERALL: overall},
            origin="desk",
            blind=back != "trace" and not has_seen,
            comment=texts.get("comment"),
            correction=texts.get("correction"),
            cleared=own.keys() & set(asked) - scores.keys(),
        )
    saved = keys_text([one.key for one in new])
    response.headers["location"] = _after(back, trace_id, saved=saved, skip=skip)
    return response


@router.post("/undo")
def undo(
    request: Request,
    site: ThisSite,
    trace_id: Annotated[str, Form(alias="done")],
    saved: Text,
    skip: Text = "",
    back: Back = "desk",
) -> Response:
    """Leads back to the case, so that it can be decided again."""
    response = Response(status_code=303)
    person = cookies.acting_user(request, response, "")
    with site.ledger.writing() as db:
        record = traces.known(db, trace_id)
        undone = amending.undo(db, record.key, person, read_keys(saved), origin="desk")
        if back == "desk":
            review.hold(db, record.key, person)
    query = {"id": trace_id, "skip": skip} if back == "desk" else {"skip": skip}
    if back == "disputes" and undone:
        query |= {"id": trace_id, "score": undone[0].name}
    response.headers["location"] = _after(back, trace_id, **query)
    return response


@router.post("/retract")
def retract(request: Request, site: ThisSite, trace_id: Text, back: Back = "mine") -> Response:
    response = Response(status_code=303)
    person = cookies.acting_user(request, response, "")
    with site.ledger.writing() as db:
        new = amending.retract(db, traces.known(db, trace_id).key, person, origin="desk")
    response.headers["location"] = _after(back, trace_id, saved=keys_text([one.key for one in new]))
    return response


def _after(back: str, trace_id: str, **query: str) -> str:
    if back == "trace":
        return links.path("/trace", id=trace_id, done=trace_id, **query) + "#labels"
    return links.path("/review" if back == "desk" else f"/review/{back}", done=trace_id, **query)


@router.get("/mine")
def mine(
    request: Request,
    site: ThisSite,
    offset: Annotated[int, Query(ge=0, le=10**9)] = 0,
    done: str = "",
    saved: str = "",
) -> Response:
    if not (person := cookies.user_name(request)):
        return RedirectResponse("/review", 303)
    with site.ledger.reading() as db:
        found = amending.recent(db, person, _PER_PAGE, offset)
        cases = traces.stored_cases(db, [one.trace.key for one in found])
        count, receipt = amending.count(db, person), label_form.receipt(db, done, person, saved)
    return page(
        request,
        "desk_mine",
        reviews=[(one, label_form.title(one.trace, cases.get(one.trace.key))) for one in found],
        count=count,
        offset=offset,
        per_page=_PER_PAGE,
        receipt=receipt,
    )


@router.post("/name")
def give_name(
    request: Request, site: ThisSite, name: Text = "", move: Annotated[bool, Form()] = False
) -> Response:
    """With `move`, the old name was a slip, and its labels go to the new one."""
    response, old = RedirectResponse("/review", 303), cookies.user_name(request)
    new = cookies.acting_user(request, response, name)
    if new != old:
        with site.ledger.writing() as db:
            serialise(db, "review")
            exposures.hand_on(db, exposure.viewers(request), exposures.person(new))
            review.release(db, old)
            if move:
                amending.rename(db, old, new)
    return response
