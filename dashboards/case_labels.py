"""People's labels on the page of a trace, a session or a span, and the form to add one's own."""

from collections.abc import Sequence
from typing import Any

from fastapi import Request, Response

from shadowscore.dashboards import cookies, exposure, label_form
from shadowscore.dashboards.site import Site
from shadowscore.ledger.queue import traces
from shadowscore.ledger.queue.traces import TraceRecord
from shadowscore.ledger.review import labels
from shadowscore.scorer.review.labels import (
    Label,
    counting,
    is_by_a_party,
    still_given,
    verdicts_of,
)


def of_case(request: Request, site: Site, record: TraceRecord | None) -> dict[str, Any]:
    """The values that case_labels.html needs."""
    if record is None:
        return {"labels": [], "label_form": None}
    person, query = cookies.user_name(request), request.query_params
    with site.ledger.reading() as db:
        history = labels.of_traces(db, [record.key])[record.key]
        case = traces.stored_cases(db, [record.key]).get(record.key)
        form = label_form.of_case(db, site, record, case, person)
        receipt = label_form.receipt(db, query.get("done", ""), person, query.get("saved", ""))
    now, given = counting(history), still_given(history)
    return {
        "labels": [
            (one, _remark(one, history, now, given)) for one in history if not one.withdrawn
        ],
        "counting_labels": now,
        "contested": [
            one for one in verdicts_of(history) if one.standing in ("disputed", "adjudicated")
        ],
        "labelled_id": record.trace_id,
        "label_form": form,
        "receipt": receipt,
    }


def _remark(label: Label, history: list[Label], now: list[Label], given: list[Label]) -> str:
    if label not in given:
        return "deleted" if label.external_id else "taken back"
    if label not in now:
        return "does not count" if label.span_id else "replaced"
    if label.adjudication:
        return "a party to the dispute" if is_by_a_party(label, history) else ""
    return "blind" if label.blind else "not blind"


def note_shown(
    request: Request, response: Response, site: Site, records: Sequence[TraceRecord]
) -> None:
    """The response gives away these cases' verdicts or labels, so a later label is not blind."""
    exposure.note(request, site, (one.trace_id for one in records))
