"""People's labels on the page of a trace, a session or a span."""

from collections.abc import Sequence
from typing import Any

from fastapi import Request, Response

from shadowscore.dashboards import cookies
from shadowscore.dashboards.site import Site
from shadowscore.ledger.queue.traces import TraceRecord
from shadowscore.ledger.review import labels


def of_case(request: Request, site: Site, record: TraceRecord | None) -> dict[str, Any]:
    """The values that case_labels.html needs."""
    with site.ledger.reading() as db:
        given = labels.of_traces(db, [record.key] if record else [])
    return {"labels": next(iter(given.values()), [])}


def note_shown(
    request: Request, response: Response, site: Site, records: Sequence[TraceRecord]
) -> None:
    """The response gives away these cases' verdicts or labels, so a later label is not blind."""
    if records:
        cookies.note_shown(request, response, [one.trace_id for one in records])
