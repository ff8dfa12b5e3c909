"""Langfuse's datasets. docs/datasets.md lists the traps that shape this."""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any
from urllib.parse import quote

from shadowscore.integrations.datasets import Dataset, DatasetItem
from shadowscore.integrations.langfuse.api import LangfuseApi, Row
from shadowscore.integrations.langfuse.experiments import ExperimentWriter
from shadowscore.integrations.langfuse.faults import StatusError
from shadowscore.scorer.errors import InputError, ServiceError
from shadowscore.scorer.gate.experiment import Experiment
from shadowscore.scorer.gate.run import Run

_READS = 3


class LangfuseDatasets:
    def __init__(self, api: LangfuseApi) -> None:
        self._api = api

    async def read(self, name: str) -> Dataset | None:
        found = next((row for row in await self._listed() if row["name"] == name), None)
        if found is None:
            return None
        for _ in range(_READS):
            pages = self._api.numbered_pages("dataset-items", "datasets", {"datasetName": name})
            rows = [row async for page in pages for row in page]
            items = {row["id"]: _item(row) for row in rows}
            # An edit moves its item to the first page, so another comes twice and it is missed.
            if len(items) == len(rows):
                active = {one.id: one for one in items.values() if not one.archived}
                return replace(self._dataset(found), items=active)
        raise ServiceError(f"The dataset {name!r} keeps changing while it is read. Try again.")

    async def names(self) -> list[str]:
        return sorted(row["name"] for row in await self._listed())

    async def create(self, name: str) -> Dataset:
        """Only for a new name: on an existing dataset, this would overwrite the description."""
        body = {"name": name, "description": "A golden set, pushed by shadowscore."}
        return self._dataset(await self._api.write("POST", "v2/datasets", "datasets", body))

    async def item(self, item_id: str) -> DatasetItem | None:
        try:
            return _item(await self._api.get(f"dataset-items/{quote(item_id)}", "datasets"))
        except StatusError as error:
            if error.status != 404:
                raise
            return None

    async def put(self, dataset: Dataset, item: DatasetItem) -> None:
        body = {
            "datasetName": dataset.name,
            "id": item.id,
            "input": _guarded(item.input),
            "expectedOutput": _guarded(item.expected_output),
            "metadata": item.metadata,
            "sourceTraceId": item.source_trace_id,
            "status": "ARCHIVED" if item.archived else "ACTIVE",
        }
        try:
            await self._api.write("POST", "dataset-items", "datasets", body)
        except StatusError as error:
            if error.status not in (400, 413):
                raise
            raise InputError("it is too large" if error.status == 413 else str(error)) from None

    async def publish(self, dataset: Dataset, run: Run, item_ids: Mapping[str, str]) -> Experiment:
        return await ExperimentWriter(self._api, dataset, run, item_ids).publish()

    async def _listed(self) -> list[Row]:
        """Not asked for by name, which may hold a slash that a proxy would decode."""
        pages = self._api.numbered_pages("v2/datasets", "datasets")
        return [row async for page in pages for row in page]

    def _dataset(self, row: Row) -> Dataset:
        link = f"{self._api.base_url}/project/{row['projectId']}/datasets/{row['id']}"
        return Dataset(row["id"], row["name"], link)


def _item(row: Row) -> DatasetItem:
    return DatasetItem(
        row["id"],
        row.get("input"),
        row.get("expectedOutput"),
        row.get("metadata"),
        row.get("sourceTraceId"),
        archived=row.get("status") == "ARCHIVED",
    )


def _guarded(value: Any) -> Any:
    """Null would keep the old value, and text that is valid JSON is parsed: 1.10 becomes 1.1."""
    if not isinstance(value, str):
        return "" if value is None else value
    try:
        json.loads(value, parse_constant=int)
    except (ValueError, RecursionError):
        return value
    return json.dumps(value)
