"""Writing an eval run to Langfuse as an experiment with its scores, and reading it back."""

import asyncio
import math
from collections.abc import Mapping
from datetime import timedelta

from shadowscore.integrations.datasets import Dataset
from shadowscore.integrations.langfuse.api import LangfuseApi, Query, Row, instant
from shadowscore.integrations.langfuse.experiment_spans import ids_of, requests_of, span_of
from shadowscore.integrations.langfuse.faults import StatusError
from shadowscore.integrations.langfuse.scores import LangfuseScores
from shadowscore.integrations.langfuse.source import LangfuseSource
from shadowscore.integrations.langfuse.stored_scores import StoredScores
from shadowscore.scorer.errors import ServiceError
from shadowscore.scorer.evaluator import Scale
from shadowscore.scorer.gate.experiment import Experiment
from shadowscore.scorer.gate.run import PASSED, Run, RunItem
from shadowscore.scorer.hashing import digest
from shadowscore.scorer.publications import ScoreSheet
from shadowscore.scorer.result import Status
from shadowscore.scorer.sampling import EXPERIMENT_ENVIRONMENT

# Before each read, in units of the time that a score usually takes to become readable.
_WAITS = (1, 1, 2, 4)


class ExperimentWriter:
    """Every id derives from the run, so publishing again sends only what is missing."""

    def __init__(
        self, api: LangfuseApi, dataset: Dataset, run: Run, item_ids: Mapping[str, str]
    ) -> None:
        self._api, self._dataset, self._run = api, dataset, run
        self._source, self._scores = LangfuseSource(api), LangfuseScores(api)
        self._items = {ids_of(run, item)[0]: item for item in run.items}
        self._sources = {
            trace_id: dataset.items[item_ids[item.id]] for trace_id, item in self._items.items()
        }
        self._id = digest("experiment", dataset.id, run.eval_run_id, length=16)
        self._name = f"{run.name} {run.eval_run_id}"
        self._since = run.started_at - timedelta(seconds=1)

    async def publish(self) -> Experiment:
        if await self._source.is_legacy():
            await self._link()
        await self._send_spans(await self._unreadable(set(self._items)))
        sheets = {trace_id: self._sheet(item) for trace_id, item in self._items.items()}
        sheets = {trace_id: sheet for trace_id, sheet in sheets.items() if sheet.results}
        refused, rate = await self._scores.send(sheets), self._pass_rate()
        if rate:
            refused |= await self._scores.write([rate])
        if refused:
            raise ServiceError(f"{next(iter(refused.values())).rstrip('.')}.", transient=False)
        missing = set(self._items)
        for wait in _WAITS:
            await asyncio.sleep(wait * self._scores.confirm_after.total_seconds())
            missing = await self._unreadable(missing)
            whole = await self._scores.confirm(sheets)
            sheets = {trace_id: one for trace_id, one in sheets.items() if trace_id not in whole}
            rate = None if rate is None or await self._is_stored(rate) else rate
            if not (missing or sheets or rate):
                break
        return Experiment(
            id=self._id,
            name=self._name,
            link=f"{self._dataset.link}/compare?runs={self._id}",
            items_read_back=len(self._items.keys() - missing - sheets.keys()),
            confirmed=not (missing or sheets or rate),
        )

    async def _send_spans(self, trace_ids: set[str]) -> None:
        about = {"id": self._id, "name": self._name, "dataset.id": self._dataset.id}
        spans = [
            span_of(self._run, item, self._sources[trace_id], about)
            for trace_id, item in self._items.items()
            if trace_id in trace_ids
        ]
        for body in requests_of(spans):
            await self._api.create("otel/v1/traces", "write", body)

    async def _unreadable(self, trace_ids: set[str]) -> set[str]:
        if not trace_ids:
            return trace_ids
        if await self._source.is_legacy():
            linked = sorted(trace_ids.intersection(await self._links()))
            return trace_ids.difference(await self._source.fetch(linked, since=self._since))
        query: Query = {"fromStartTime": instant(self._since), "experimentId": self._id}
        pages = self._api.cursor_pages("experiment-items", "read_back", {**query, "limit": 100})
        return trace_ids - {row["traceId"] async for page in pages for row in page}

    async def _link(self) -> None:
        """v3 knows nothing of the spans' attributes. It has dataset runs, and chooses their ids."""
        links = await self._links()
        for trace_id, source in self._sources.items():
            if trace_id not in links:
                body = {"runName": self._name, "datasetItemId": source.id, "traceId": trace_id}
                links[trace_id] = await self._api.create("dataset-run-items", "write", body)
            self._id = links[trace_id]["datasetRunId"]

    async def _links(self) -> dict[str, Row]:
        query = {"datasetId": self._dataset.id, "runName": self._name}
        try:
            pages = self._api.numbered_pages("dataset-run-items", "read_back", query)
            return {row["traceId"]: row async for page in pages for row in page}
        except StatusError as error:
            if error.status != 404:
                raise
            return {}

    def _sheet(self, item: RunItem) -> ScoreSheet:
        results = [one for one in item.scores.values() if one.status == Status.SCORED]
        if verdict := item.result(PASSED):
            results.append(verdict.model_copy(update={"name": PASSED}))
        trace_id, span_id = ids_of(self._run, item)
        scales = {name: score.scale for name, score in self._run.scores.items()}
        return ScoreSheet(
            trace_id=trace_id,
            span_id=span_id,
            timestamp=self._run.started_at,
            environment=EXPERIMENT_ENVIRONMENT,
            results=tuple(results),
            scales=scales | {PASSED: Scale(kind="boolean")},
        )

    def _pass_rate(self) -> Row | None:
        metric = self._run.metrics.get(PASSED)
        if metric is None or metric.mean is None:
            return None
        return {
            "id": digest("score", self._id, PASSED),
            "datasetRunId": self._id,
            "timestamp": instant(self._run.started_at),
            "name": "pass_rate",
            "dataType": "NUMERIC",
            "value": metric.mean,
            "comment": metric.bounded_text,
            "environment": EXPERIMENT_ENVIRONMENT,
        }

    async def _is_stored(self, score: Row) -> bool:
        rows = await StoredScores(self._api).by_id([score["id"]])
        return any(math.isclose(row["value"], score["value"], abs_tol=1e-9) for row in rows)
