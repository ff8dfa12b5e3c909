"""How Langfuse stores scores: it keeps each event, replays them, and drops some without a word."""

from collections import defaultdict
from datetime import UTC, datetime

_FILTERS = {"id", "name", "source", "traceId", "observationId", "sessionId", "queueId"}
_OTHER_PARAMETERS = {"limit", "cursor", "fields", "fromTimestamp", "toTimestamp"}
_TARGETS = ("traceId", "observationId", "sessionId", "datasetRunId")
_GROUPS = {
    "core": ("id", "name", "source", "timestamp", "environment", "dataType", "value"),
    "details": ("comment", "configId", "metadata"),
    "annotation": ("authorUserId", "queueId"),
    "subject": ("subject",),
}


def stamp(moment):
    moment = datetime.fromisoformat(moment) if isinstance(moment, str) else moment
    if moment.tzinfo is None:
        raise ValueError("a time needs its zone")
    return moment.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _has_one_target(score):
    named = [key for key in _TARGETS if score.get(key)]
    return named in (["traceId"], ["traceId", "observationId"], ["sessionId"], ["datasetRunId"])


def _subject(row):
    if row.get("observationId"):
        return {"kind": "observation", "id": row["observationId"], "traceId": row["traceId"]}
    if row.get("sessionId"):
        return {"kind": "session", "id": row["sessionId"]}
    if row.get("datasetRunId"):
        return {"kind": "experiment", "id": row["datasetRunId"]}
    return {"kind": "trace", "id": row["traceId"]}


class Scores:
    def __init__(self, configs):
        self._configs, self._events = configs, defaultdict(dict)
        self.stored = {}
        self.drop = lambda score: False
        self.backlog = None
        """While this is a list, accepted scores wait in it."""

    def take(self, score, timestamp, event_id):
        """Whether the event is accepted, which does not mean that it is stored."""
        value = score.get("value")
        kind = score.get("dataType") or ("CATEGORICAL" if isinstance(value, str) else "NUMERIC")
        is_number = type(value) in (int, float)
        valid = {"NUMERIC": is_number, "BOOLEAN": is_number and value in (0, 1)}
        if not valid.get(kind, isinstance(value, str)) or not _has_one_target(score):
            return False
        score = score | {"dataType": kind}
        if "id" in score and self._fits_its_config(score) and not self.drop(score):
            self._events[score["id"]][event_id] = (stamp(timestamp), score)
            if self.backlog is None:
                self._replay(score["id"])
            else:
                self.backlog.append(score["id"])
        return True

    def catch_up(self):
        waiting, self.backlog = self.backlog, None
        for score_id in waiting:
            self._replay(score_id)

    def _fits_its_config(self, score):
        if not score.get("configId"):
            return True
        config = next((one for one in self._configs if one["id"] == score["configId"]), None)
        if config is None or config["isArchived"] or config["dataType"] != score["dataType"]:
            return False
        score["name"], value = config["name"], score["value"]
        if score["dataType"] == "CATEGORICAL":
            return value in [category["label"] for category in config["categories"]]
        low, high = config["minValue"], config["maxValue"]
        return (low is None or value >= low) and (high is None or value <= high)

    def _replay(self, score_id):
        # Of events with one timestamp, the id that sorts first is applied last.
        by_id = sorted(self._events[score_id].items(), reverse=True)
        events = sorted((event for _, event in by_id), key=lambda event: event[0])
        merged = {"source": "API", "environment": "default"}
        for _, score in events:
            merged |= score
        first = events[0][1]
        fixed = {
            "traceId": first.get("traceId"),
            "sessionId": first.get("sessionId"),
            "environment": first.get("environment", "default"),
        }
        self.stored[score_id] = merged | fixed | {"timestamp": events[0][0]}

    def label(self, trace_id, name, value, author, *, span=None, session=None, comment=None):
        """As a person does in the UI. A second reviewer, or an edit, overwrites the first.

        A label on a `session` has no `trace_id`.
        """
        score_id = f"label-{session or trace_id}-{name}" + (f"-{span}" if span else "")
        first = self.stored.get(score_id, {})
        if not first or first["authorUserId"] != author:
            first = {"timestamp": stamp(datetime.now(UTC))}
        self.stored[score_id] = first | {
            "id": score_id,
            "traceId": trace_id,
            "name": name,
            "value": value,
            "dataType": {str: "CATEGORICAL", bool: "BOOLEAN"}.get(type(value), "NUMERIC"),
            "source": "ANNOTATION",
            "authorUserId": author,
            "observationId": span,
            "sessionId": session,
            "comment": comment,
        }
        return score_id

    def correct(self, trace_id, text, author, *, span=None):
        """As a person does who corrects an output in the UI."""
        score_id = self.label(trace_id, "output", text, author, span=span)
        self.stored[score_id]["dataType"] = "CORRECTION"

    def delete(self, score_id):
        """It leaves no mark."""
        del self.stored[score_id]

    def _found(self, query, lists=_FILTERS):
        """`lists` are the filters that take several values, with commas between them."""
        ids = query.get("id") or query.get("scoreIds")
        rows = [self.stored[i] for i in ids.split(",") if i in self.stored] if ids else None
        rows = list(self.stored.values()) if rows is None else rows
        for key in query.keys() & _FILTERS:
            wanted = set(query[key].split(",")) if key in lists else {query[key]}
            rows = [row for row in rows if row.get(key) in wanted]
        since = stamp(query["fromTimestamp"]) if "fromTimestamp" in query else ""
        until = stamp(query["toTimestamp"]) if "toTimestamp" in query else "~"
        rows = [row for row in rows if since <= row["timestamp"] < until]
        return sorted(rows, key=lambda row: row["timestamp"], reverse=True)

    def read_v3(self, query):
        groups = {"core", *query.get("fields", "core").split(",")}
        if query.keys() - _FILTERS - _OTHER_PARAMETERS or groups - _GROUPS.keys():
            return None
        rows = []
        for row in self._found(query):
            value = bool(row["value"]) if row["dataType"] == "BOOLEAN" else row["value"]
            full = row | {"value": value, "subject": _subject(row)}
            rows.append({key: full.get(key) for group in groups for key in _GROUPS[group]})
        return rows

    def read_v2(self, query):
        rows = (dict.fromkeys(_TARGETS) | row for row in self._found(query, lists=()))
        return [
            row | {"value": 0, "stringValue": row["value"]}
            if isinstance(row["value"], str)
            else row
            for row in rows
        ]
