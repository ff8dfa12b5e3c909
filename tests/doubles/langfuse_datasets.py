"""Langfuse's datasets and experiments. What no recording shows follows the source of 4.16.0."""

import json
import uuid
from datetime import UTC, datetime

from tests.doubles.http import Reply
from tests.doubles.langfuse_scores import stamp

_DATASET = dict.fromkeys(("description", "metadata", "inputSchema", "expectedOutputSchema"))
_VALUES = ("input", "expectedOutput", "metadata")
_ITEM = dict.fromkeys((*_VALUES, "sourceTraceId", "sourceObservationId"))


def _missing(what):
    return Reply(404, {"message": f"{what} not found", "error": "LangfuseNotFoundError"})


def _times():
    return dict.fromkeys(("createdAt", "updatedAt"), stamp(datetime.now(UTC)))


def _normalised(value):
    """Empty text clears a field, and text that is JSON is parsed."""
    try:
        return None if value == "" else json.loads(value)
    except (TypeError, ValueError):
        return value


class Datasets:
    def __init__(self, server, numbered):
        self._server, self._numbered = server, numbered
        self.by_name, self.items, self.run_items = {}, {}, []

    def routes(self):
        routes = {
            ("POST", "v2/datasets"): lambda r: Reply(200, self.create(**r.json)),
            ("GET", "v2/datasets"): lambda r: self._numbered(r, list(self.by_name.values())),
            ("POST", "dataset-items"): lambda r: self.put(**r.json),
            ("GET", "dataset-items"): self._list,
            ("GET", "dataset-items/(.+)"): self._get,
        }
        if self._server.profile != "old":
            return routes | {("GET", "experiment-items"): self._experiment_items}
        return routes | {
            ("POST", "dataset-run-items"): self._link,
            ("GET", "dataset-run-items"): self._links,
        }

    def create(self, name, **given):
        new = {"id": uuid.uuid4().hex, "projectId": self._server.project["id"], "name": name}
        self.by_name[name] = self.by_name.get(name, new | _DATASET | _times()) | given
        return self.by_name[name]

    def put(self, **given):
        """Null keeps the old value, and so does a status that is left out."""
        if (dataset := self.by_name.get(given["datasetName"])) is None:
            return _missing("Dataset")
        given = {"id": uuid.uuid4().hex} | {k: v for k, v in given.items() if v is not None}
        new = _ITEM | {"datasetId": dataset["id"], "status": "ACTIVE", "mediaReferences": []}
        if self.items.get(given["id"], new)["datasetId"] != dataset["id"]:
            return Reply(409, {"message": "Item ids are unique per project across datasets."})
        item = self.items.pop(given["id"], new) | given | _times()
        self.items[item["id"]] = item | {key: _normalised(item[key]) for key in _VALUES}
        return Reply(200, self.items[item["id"]])

    def active(self, name=None):
        """The one that was changed last comes first."""
        items = (one for one in reversed(self.items.values()) if one["status"] == "ACTIVE")
        return [one for one in items if name in (None, one["datasetName"])]

    def _list(self, request):
        name, trace = request.query.get("datasetName"), request.query.get("sourceTraceId")
        if name is not None and name not in self.by_name:
            return _missing("Dataset")
        found = [one for one in self.active(name) if trace in (None, one["sourceTraceId"])]
        return self._numbered(request, found)

    def _get(self, _, item_id):
        return Reply(200, self.items[item_id]) if item_id in self.items else _missing("Item")

    def _experiment_items(self, request):
        query = request.query
        limit, offset = int(query.get("limit", 50)), int(query.get("cursor", 0))
        if "fromStartTime" not in query or limit > 100:
            return Reply(400, {"message": "Invalid request data"})
        found = [
            {key: row[key] for key in ("id", "traceId", "startTime", "endTime", "level")}
            | {
                "environment": row["environment"],
                "experimentId": about["id"],
                "experimentName": about["name"],
                "experimentItemId": about["item.id"],
                "experimentDatasetId": about["dataset.id"],
            }
            for row in self._server.rows
            if (about := row.get("experiment", {})).get("item.root_observation_id") == row["id"]
            and row["startTime"] >= stamp(query["fromStartTime"])
            and query.get("experimentId") in (None, about["id"])
        ]
        more = {"cursor": str(offset + limit)} if len(found) > offset + limit else {}
        return Reply(200, {"data": found[offset : offset + limit], "meta": more})

    def _link(self, request):
        """v3 adds a run item twice when asked twice."""
        given = request.json
        item = self.items.get(given["datasetItemId"])
        if item is None or item["status"] != "ACTIVE":
            return _missing("Dataset item")
        link = {"id": uuid.uuid4().hex, "datasetRunName": given["runName"], "observationId": None}
        link |= {"datasetRunId": _run_id(item["datasetId"], given["runName"])} | _times()
        self.run_items.append(link | {key: given[key] for key in ("datasetItemId", "traceId")})
        return Reply(200, self.run_items[-1])

    def _links(self, request):
        run_id = _run_id(request.query["datasetId"], request.query["runName"])
        found = [one for one in self.run_items if one["datasetRunId"] == run_id]
        return self._numbered(request, found) if found else _missing("Dataset run")


def _run_id(dataset_id, name):
    return uuid.uuid5(uuid.NAMESPACE_OID, dataset_id + name).hex
