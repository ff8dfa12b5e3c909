"""Traces as Langfuse's rows."""

import base64
import gzip
import json
from datetime import UTC, datetime, timedelta
from hashlib import md5

from tests.doubles.langfuse_scores import stamp


def ago(**length):
    return datetime.now(UTC) - timedelta(**length)


def trace_id(number):
    return md5(str(number).encode()).hexdigest()


def row(trace, span, start, *, seconds=1, parent=None, **fields):
    end = stamp(start + timedelta(seconds=seconds))
    blank = dict.fromkeys(("userId", "sessionId", "release", "version", "statusMessage"), "")
    return blank | {
        "id": span,
        "traceId": trace,
        "parentObservationId": parent,
        "isRootObservation": parent is None,
        "type": "SPAN",
        "name": span,
        "traceName": None if parent else "manual-qa",
        "level": "DEFAULT",
        "environment": "production",
        "tags": [],
        "startTime": stamp(start),
        "endTime": end,
        "createdAt": end,
        "updatedAt": end,
        "input": None,
        "output": None,
        "metadata": {},
        **fields,
    }


def rag_trace(number, start, *, bad=False, **root):
    """The question on the root, the evidence on a retriever, the answer on a generation."""
    trace, passage = trace_id(number), f"Tighten the bolts of pump {number} to 45 Nm."
    answer = f"Tighten the bolts of pump {number} to {90 if bad else 45} Nm."
    documents = json.dumps(
        [{"id": "manual#4", "text": passage}, {"id": "manual#5", "text": "Oil it."}]
    )
    return [
        row(trace, "root", start, input=f"What torque for pump {number}?", **root),
        row(trace, "search", start, parent="root", type="RETRIEVER", output=documents),
        row(trace, "llm", start, parent="root", type="GENERATION", model="app-1", output=answer),
    ]


def traffic(count, start, end, bad=lambda number: False, first=0):
    step = (end - start) / count
    for number in range(first, first + count):
        yield from rag_trace(number, start + step * (number - first), bad=bad(number))


def rows_of_otlp(request):
    """What Langfuse makes of its own SDK's export."""
    from google.protobuf.json_format import ParseDict
    from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

    is_packed = request.headers.get("content-encoding") == "gzip"
    raw = gzip.decompress(request.raw) if is_packed else request.raw
    if "json" in request.headers.get("content-type", ""):
        export = ParseDict(json.loads(raw, object_hook=_base64_ids), ExportTraceServiceRequest())
    else:
        export = ExportTraceServiceRequest.FromString(raw)
    for span in (s for r in export.resource_spans for scope in r.scope_spans for s in scope.spans):
        known = {
            one.key.removeprefix("langfuse."): one.value.string_value for one in span.attributes
        }
        yield row(
            span.trace_id.hex(),
            span.span_id.hex(),
            datetime.fromtimestamp(span.start_time_unix_nano / 1e9, UTC),
            seconds=(span.end_time_unix_nano - span.start_time_unix_nano) / 1e9,
            parent=span.parent_span_id.hex() or None,
            name=span.name,
            type=known.get("observation.type", "span").upper(),
            environment=known.get("environment", "default"),
            input=known.get("observation.input"),
            output=known.get("observation.output"),
            level=known.get("observation.level", "DEFAULT"),
            experiment={
                key.removeprefix("experiment."): value
                for key, value in known.items()
                if key.startswith("experiment.")
            },
            **({"traceName": span.name} if "experiment.id" in known else {}),
        )


def _base64_ids(record):
    """OTLP's JSON has ids in hex, unlike protobuf's own."""
    ids = record.keys() & {"traceId", "spanId", "parentSpanId"}
    return record | {key: base64.b64encode(bytes.fromhex(record[key])).decode() for key in ids}


def unforecast_traffic(count):
    """Too old, at any hour, for a backfill to expect it again today and keep budget for it."""
    return traffic(count, ago(hours=28), ago(hours=27))
