"""Langfuse's observations and traces as spans, in the API's spelling and in every export's."""

from typing import Any

from shadowscore.integrations.files.row import column_key
from shadowscore.integrations.files.values import as_boolean, as_list, as_number, as_text, as_time
from shadowscore.integrations.payloads import decoded
from shadowscore.integrations.reader.attributes import KINDS, completed
from shadowscore.integrations.spans import Span, Trace

_TELEMETRY = ("scope", "resourceAttributes")


def span_from_row(row: dict[str, Any]) -> Span:
    cells = _cells(row)
    parent = as_text(cells.get("parentobservationid"))
    span = _common(cells, as_text(cells.get("traceid")) or "", as_text(cells.get("id")) or "")
    span.parent_id = parent
    span.is_root = parent is None or bool(as_boolean(cells.get("isrootobservation")))
    span.kind = KINDS.get(str(cells.get("type")).lower(), "span")
    span.start, span.end = as_time(cells.get("starttime")), as_time(cells.get("endtime"))
    span.model = as_text(cells.get("model") or cells.get("providedmodelname"))
    if str(cells.get("level")).upper() == "ERROR":
        span.error = as_text(cells.get("statusmessage")) or "its span has the level ERROR"
    if version := as_text(cells.get("promptversion")):
        span.prompt_version = f"{as_text(cells.get('promptname')) or 'prompt'}:{version}"
    return completed(span)


def trace_from_legacy(row: dict[str, Any]) -> Trace:
    """A trace's own record becomes the root, above its observations."""
    cells = _cells(row)
    trace_id = as_text(cells.get("id")) or ""
    listed = decoded(cells.get("observations"))
    observations = (
        [one for one in listed if isinstance(one, dict)] if isinstance(listed, list) else []
    )
    found = (span_from_row({"traceId": trace_id, **one}) for one in observations)
    spans = list({span.id: span for span in found}.values())
    root = _common(cells, trace_id, f"t-{trace_id}")
    root.is_root, root.start = True, as_time(cells.get("timestamp"))
    tops = [span for span in spans if span.is_root]
    for span in tops:
        span.parent_id, span.is_root = root.id, False
    if tops and all(span.end for span in tops):
        root.end = max(span.end for span in tops if span.end)
    if len(tops) == 1:
        root.error = tops[0].error
    return Trace(trace_id, [root, *spans])


def _cells(row: dict[str, Any]) -> dict[str, Any]:
    """Langfuse writes what is unset as "" as often as null."""
    return {column_key(key): value for key, value in row.items() if value != ""}


def _common(cells: dict[str, Any], trace_id: str, span_id: str) -> Span:
    cost = as_number(cells.get("totalcost") or cells.get("calculatedtotalcost") or None)
    span = Span(
        trace_id=trace_id,
        id=span_id,
        name=as_text(cells.get("name")) or "",
        updated_at=as_time(cells.get("updatedat")),
        input=cells.get("input"),
        output=cells.get("output"),
        # A cost of 0 is what Langfuse gives a model that it has no price for.
        cost_usd=cost or None,
        trace_name=as_text(cells.get("tracename")),
        environment=as_text(cells.get("environment")),
        release=as_text(cells.get("release")),
        prompt_version=as_text(cells.get("version")),
        user_id=as_text(cells.get("userid")),
        session_id=as_text(cells.get("sessionid")),
        tags=tuple(filter(None, map(as_text, as_list(cells.get("tags")) or ()))),
    )
    metadata = decoded(cells.get("metadata"))
    for key, value in metadata.items() if isinstance(metadata, dict) else ():
        group, _, rest = key.partition(".")
        if group == "attributes":
            inner = {rest: value} if rest else decoded(value)
            span.attributes |= inner if isinstance(inner, dict) else {}
        elif group not in _TELEMETRY:
            span.metadata[key] = value
    return span
