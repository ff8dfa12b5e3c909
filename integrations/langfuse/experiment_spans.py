"""An eval run's items as the OTLP spans that Langfuse shows as an experiment."""

import json
from collections.abc import Iterator, Mapping, Sequence

from shadowscore.integrations.datasets import DatasetItem
from shadowscore.integrations.langfuse.api import Row, encode
from shadowscore.integrations.payloads import as_json_text
from shadowscore.scorer.gate.run import Run, RunItem
from shadowscore.scorer.hashing import digest
from shadowscore.scorer.sampling import EXPERIMENT_ENVIRONMENT, OWN_NAME

# nginx takes 1 MB unless told more.
_MOST_BYTES = 900_000


def ids_of(run: Run, item: RunItem) -> tuple[str, str]:
    """Of the trace and its span. A span cannot be changed, so a mended failure gets its own."""
    trace_id = digest("experiment", run.eval_run_id, item.id, bool(item.error))
    return trace_id, digest(trace_id, length=16)


def span_of(run: Run, item: RunItem, source: DatasetItem, experiment: Mapping[str, str]) -> Row:
    trace_id, span_id = ids_of(run, item)
    start = round(run.started_at.timestamp() * 1000) * 1_000_000
    expected = source.expected_output
    attributes = {
        **{f"experiment.{key}": value for key, value in experiment.items()},
        "experiment.item.id": source.id,
        "experiment.item.root_observation_id": span_id,
        "experiment.item.expected_output": None if expected is None else json.dumps(expected),
        "environment": EXPERIMENT_ENVIRONMENT,
        "observation.type": "span",
        "observation.input": as_json_text(source.input),
        "observation.output": item.case and (item.case.answer or item.case.outcome),
        "observation.level": item.error and "ERROR",
        "observation.status_message": item.error,
    }
    return {
        "traceId": trace_id,
        "spanId": span_id,
        # The name and the environment each keep the trace out of the sample.
        "name": f"{OWN_NAME}.experiment-item",
        "kind": 1,
        "startTimeUnixNano": str(start),
        "endTimeUnixNano": str(start + round((item.latency_s or 0) * 1e9)),
        "attributes": [
            {"key": f"langfuse.{key}", "value": {"stringValue": value}}
            for key, value in attributes.items()
            if value
        ],
    }


def requests_of(spans: Sequence[Row]) -> Iterator[Row]:
    """The bodies that carry them."""
    batches: list[list[Row]] = []
    room = 0
    for span in spans:
        if (size := len(encode(span))) > room:
            batches.append([])
            room = _MOST_BYTES
        batches[-1].append(span)
        room -= size
    for batch in batches:
        scoped = [{"scope": {"name": OWN_NAME}, "spans": batch}]
        yield {"resourceSpans": [{"resource": {"attributes": []}, "scopeSpans": scoped}]}
