"""Langfuse over HTTP, with its real traps. test_recordings.py holds it to a real server's replies.

Profiles: `old` is self-hosted v3, `current` is 4.16, and `newer` follows the later API's
specification: scores as an array only, empty pages that still have a cursor, and metadata that is
whole only under the keys that `expandMetadata` names.
"""

import base64
import json
import math
import random
import re
import time
import uuid
from collections import defaultdict
from datetime import UTC, datetime

from tests.doubles.http import Double, Reply
from tests.doubles.langfuse_datasets import Datasets
from tests.doubles.langfuse_scores import Scores, stamp

PUBLIC_KEY, SECRET_KEY = "pk-lf-test", "sk-lf-test-4f9c2b7e"
_ALWAYS = "id traceId projectId parentObservationId type startTime endTime latency"
_GROUPS = {
    "basic": "name level statusMessage version environment userId sessionId isRootObservation",
    "time": "createdAt updatedAt",
    "trace_context": "traceName tags release",
    "io": "input output",
    "metadata": "metadata",
    "model": "model",
    "usage": "totalCost",
    "prompt": "promptName promptVersion",
}
_FILTERABLE = ("traceId", "endTime", "startTime", "environment", "traceName", "sessionId")
_INVALID = Reply(400, {"message": "Invalid request data", "error": []})
_EVENTS_ONLY = Reply(404, {"message": "This endpoint is not available in v4 events_only mode."})
_NO_V2 = Reply(404, {"message": "Only in a v4 write mode.", "error": "LangfuseNotFoundError"})
_NOT_FOUND = Reply(404, {"message": "Not found", "error": "LangfuseNotFoundError"})


class FakeLangfuse(Double):
    def __init__(self, profile="current", per_minute=None, minute_s=60.0):
        super().__init__()
        self.profile, self.per_minute, self.minute_s = profile, per_minute, minute_s
        self.rows, self.by_trace = [], defaultdict(list)
        self.configs, self.queues, self.items = [], [], []
        self.scores = Scores(self.configs)
        self.datasets, self.comments = Datasets(self, _numbered), []
        self.project = {"id": "proj-lab", "name": "lab"}
        self.most_queues, self.throttled = None, 0
        self._minute = (0.0, 0)

    @property
    def env(self):
        keys = {"LANGFUSE_PUBLIC_KEY": PUBLIC_KEY, "LANGFUSE_SECRET_KEY": SECRET_KEY}
        return {"LANGFUSE_BASE_URL": self.url, **keys}

    def add(self, rows):
        with self.lock:
            for row in rows:
                self.rows.append(row)
                self.by_trace[row["traceId"]].append(row)

    def comment(self, object_id, content, author, kind="TRACE"):
        """As a person does in the UI. One that came by API has no author."""
        about = {"projectId": self.project["id"], "objectType": kind, "objectId": object_id}
        _created(self.comments, about | {"content": content, "authorUserId": author})

    def delete_queue(self):
        """As a person does in the UI. The items go with it."""
        with self.lock:
            self.queues.clear()
            self.items.clear()

    def answer(self, request):
        path = request.path.removeprefix("/api/public/")
        if request.size > 16_384:
            return Reply(431, "")
        if self.profile != "old" and re.match("traces|v2/scores|datasets/.+/runs", path):
            return _EVENTS_ONLY
        wanted = "Basic " + base64.b64encode(f"{PUBLIC_KEY}:{SECRET_KEY}".encode()).decode()
        if request.headers.get("authorization") != wanted:
            return Reply(401, {"message": "Invalid credentials."})
        with self.lock:
            is_general = not re.match("ingestion|annotation-queues|otel|(v2/)?dataset", path)
            if is_general and (refusal := self._throttle()):
                return refusal
            for (method, pattern), route in self._routes().items():
                if method == request.method and (found := re.fullmatch(pattern, path)):
                    return route(request, *found.groups())
        return _NOT_FOUND

    def _routes(self):
        project = {**self.project, "metadata": {}}
        project["organization"] = {"id": "org-lab", "name": "lab"}
        items = "annotation-queues/([^/]+)/items"
        return {
            **self.datasets.routes(),
            ("GET", "comments"): lambda r: _numbered(r, self.comments),
            ("GET", "projects"): lambda _: Reply(200, {"data": [project]}),
            ("GET", "v2/observations"): self._observations,
            ("GET", "traces"): self._traces,
            ("GET", "traces/(.+)"): self._trace,
            ("POST", "ingestion"): self._ingest,
            ("POST", "scores"): self._post_scores,
            ("POST", "otel/v1/traces"): self._otlp,
            ("GET", "v3/scores"): self._scores_v3,
            ("GET", "v2/scores"): lambda r: _numbered(r, self.scores.read_v2(r.query)),
            ("GET", "score-configs"): lambda r: _numbered(r, self.configs[::-1]),
            ("POST", "score-configs"): self._create_config,
            ("PATCH", "score-configs/([^/]+)"): lambda r, id_: _updated(self.configs, id_, r.json),
            ("GET", "annotation-queues"): lambda r: _numbered(r, self.queues[::-1]),
            ("POST", "annotation-queues"): self._create_queue,
            ("GET", items): self._list_items,
            ("POST", items): self._add_item,
            ("PATCH", items + "/([^/]+)"): lambda r, _, id_: _updated(self.items, id_, r.json),
        }

    def _throttle(self):
        started, used = self._minute
        if time.monotonic() - started >= self.minute_s:
            started, used = time.monotonic(), 0
        self._minute = (started, used + 1)
        if self.per_minute is None or used + 1 < self.per_minute:
            return None
        self.throttled += 1
        wait = math.ceil(started + self.minute_s - time.monotonic())
        body = {"message": "Rate limit exceeded", "code": "rate_limited"}
        return Reply(429, body | {"details": {"retryAfterSeconds": wait}}, {"retry-after": wait})

    def _observations(self, request):
        if self.profile == "old":
            return _NO_V2
        query, limit = request.query, int(request.query.get("limit", 50))
        try:
            rows = self._matching(query)
            after = "cursor" in query and json.loads(base64.b64decode(query["cursor"]))
        except (ValueError, LookupError):
            return _INVALID
        if limit > 1000:
            return _INVALID
        if self.profile == "newer" and not after:
            return Reply(200, {"data": [], "meta": {"cursor": _cursor(["~"])}})
        rows = sorted((r for r in rows if not after or _place(r) < after), key=_place, reverse=True)
        groups = query.get("fields", "basic").split(",")
        keys = " ".join([_ALWAYS, *(_GROUPS.get(group, "") for group in groups)]).split()
        data = [{key: row.get(key) for key in keys} for row in rows[:limit]]
        named = query.get("expandMetadata", "").split(",")
        if self.profile == "newer" or not ("io" in groups or any(named)):
            for row in (row for row in data if row.get("metadata")):
                row["metadata"] = {
                    key: value if key in named else _cut(value)
                    for key, value in row["metadata"].items()
                }
        meta = {"cursor": _cursor(_place(rows[limit - 1]))} if len(rows) > limit else {}
        return Reply(200, {"data": data, "meta": meta})

    def _matching(self, query):
        conditions, rows = json.loads(query.get("filter", "[]")), self.rows
        if all(one["column"] != "startTime" for one in conditions):
            for key, operator in (("fromStartTime", ">="), ("toStartTime", "<")):
                if key in query:
                    bound = {"column": "startTime", "operator": operator, "value": query[key]}
                    conditions.append(bound)
        for one in conditions:
            column, operator, value = one["column"], one["operator"], one["value"]
            if column not in _FILTERABLE or not value:
                raise ValueError(column)
            if (column, operator) == ("traceId", "any of") and rows is self.rows:
                rows = [row for trace_id in value for row in self.by_trace.get(trace_id, ())]
            elif operator in ("any of", "none of"):
                rows = [row for row in rows if (row[column] in value) == (operator == "any of")]
            else:
                at, wanted = stamp(value), operator.startswith(">")
                rows = [row for row in rows if row[column] and (row[column] >= at) == wanted]
        only_roots = query.get("isRootObservation") == "true"
        rows = self.by_trace.get(query["traceId"], ()) if "traceId" in query else rows
        rows = [row for row in rows if query.get("sessionId") in (None, row.get("sessionId"))]
        return [row for row in rows if row.get("isRootObservation") or not only_roots]

    def _record(self, trace_id, whole):
        rows = self.by_trace[trace_id]
        root = next((row for row in rows if row["isRootObservation"]), rows[0])
        kept = ("environment", "tags", "release", "userId", "sessionId", "createdAt", "updatedAt")
        record = {"id": trace_id, "name": root["traceName"], "timestamp": root["startTime"]}
        record |= {key: root.get(key) for key in kept} | {"input": None, "output": None}
        if whole:
            parsed = [row | {key: _parsed(row[key]) for key in ("input", "output")} for row in rows]
            record |= {"observations": parsed, "metadata": root["metadata"]}
        return record

    def _traces(self, request):
        low = stamp(request.query.get("fromTimestamp", "1970-01-01T00:00:00Z"))
        high = stamp(request.query.get("toTimestamp", "9000-01-01T00:00:00Z"))
        records = (self._record(trace_id, whole=False) for trace_id in self.by_trace)
        found = [record for record in records if low <= record["timestamp"] < high]
        found = [one for one in found if request.query.get("sessionId") in (None, one["sessionId"])]
        # Rows that tie have no fixed order, so pages repeat some and skip others.
        random.Random(len(self.requests)).shuffle(found)
        column = request.query.get("orderBy", "timestamp.asc").partition(".")[0]
        return _numbered(request, sorted(found, key=lambda record: record[column]))

    def _trace(self, _, trace_id):
        known = trace_id in self.by_trace
        return Reply(200, self._record(trace_id, whole=True)) if known else _NOT_FOUND

    def _ingest(self, request):
        if self.profile == "newer":
            return Reply(410, {"message": "Gone"})
        if len(request.raw) > 4_500_000:
            return Reply(413, "Body exceeded 4.5mb limit")
        if "batch" not in request.json:
            return _INVALID
        reply = {"successes": [], "errors": []}
        for event in request.json["batch"]:
            is_score = event.get("type") == "score-create"
            if is_score and self.scores.take(event["body"], event["timestamp"], event["id"]):
                reply["successes"].append({"id": event["id"], "status": 201})
            else:
                reply["errors"].append({"id": event["id"], "status": 400, **_INVALID.body})
        return Reply(207, reply)

    def _post_scores(self, request):
        if len(request.raw) > 1_000_000:
            return Reply(413, "Body exceeded 1mb limit")
        if self.profile != "newer":
            return _INVALID
        taken = [self.scores.take(one, one["timestamp"], one["id"]) for one in request.json]
        if all(taken):
            return Reply(202, {})
        counts = {"accepted": sum(taken), "rejected": taken.count(False)}
        return Reply(207, counts | {"errors": [{"message": "Invalid score"}]})

    def _otlp(self, request):
        from tests.doubles.traces import rows_of_otlp

        self.add(rows_of_otlp(request))
        return Reply(200, {})

    def _scores_v3(self, request):
        if self.profile == "old":
            return _NOT_FOUND
        limit, offset = int(request.query.get("limit", 50)), int(request.query.get("cursor", 0))
        if limit > 100 or (rows := self.scores.read_v3(request.query)) is None:
            return _INVALID
        more = {"cursor": str(offset + limit)} if len(rows) > offset + limit else {}
        return Reply(200, {"data": rows[offset : offset + limit], "meta": {"limit": limit, **more}})

    def _create_config(self, request):
        unset = dict.fromkeys(("minValue", "maxValue", "description"))
        config = {"isArchived": False, "projectId": self.project["id"]} | unset | request.json
        if not re.fullmatch(r"[\w .()-]{1,35}", config["name"]):
            return _INVALID
        if config["dataType"] == "BOOLEAN":
            config["categories"] = [{"label": "True", "value": 1}, {"label": "False", "value": 0}]
        return _created(self.configs, config)

    def _create_queue(self, request):
        queue, configs = request.json, {config["id"] for config in self.configs}
        if self.most_queues is not None and len(self.queues) >= self.most_queues:
            return Reply(405, {"message": "Maximum number of annotation queues reached."})
        is_taken = any(one["name"] == queue["name"] for one in self.queues)
        if is_taken or not queue["scoreConfigIds"] or not set(queue["scoreConfigIds"]) <= configs:
            return _INVALID
        return _created(self.queues, queue)

    def _list_items(self, request, queue_id):
        if request.query.keys() - {"limit", "page", "status"}:
            return _INVALID
        mine = [item for item in self.items[::-1] if item["queueId"] == queue_id]
        status = request.query.get("status")
        return _numbered(request, [item for item in mine if status in (None, item["status"])])

    def _add_item(self, request, queue_id):
        if "id" in request.json:
            return _INVALID
        if all(queue["id"] != queue_id for queue in self.queues):
            return _NOT_FOUND
        return _created(self.items, {"queueId": queue_id, "status": "PENDING"} | request.json)


def _updated(records, record_id, changes):
    for record in records:
        if record["id"] == record_id:
            record.update(changes)
            return Reply(200, record)
    return _NOT_FOUND


def _cut(value):
    text = json.dumps(value, ensure_ascii=False)
    return text[:200] if len(text) > 200 else value


def _created(records, record):
    now = stamp(datetime.now(UTC))
    records.append({"id": str(uuid.uuid4()), "createdAt": now, "updatedAt": now} | record)
    return Reply(200, records[-1])


def _numbered(request, rows):
    limit, page = int(request.query.get("limit", 50)), int(request.query.get("page", 1))
    if limit > 100:
        return _INVALID
    meta = {"page": page, "limit": limit, "totalItems": len(rows)}
    meta["totalPages"] = math.ceil(len(rows) / limit)
    return Reply(200, {"data": rows[(page - 1) * limit : page * limit], "meta": meta})


def _place(row):
    return [row["startTime"], row["traceId"], row["id"]]


def _cursor(place):
    return base64.b64encode(json.dumps(place).encode()).decode()


def _parsed(text):
    try:
        return json.loads(text)
    except (TypeError, ValueError):
        return text
