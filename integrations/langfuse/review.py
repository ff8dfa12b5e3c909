"""Langfuse's annotation queue: putting traces before reviewers, and reading what they said."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime, timedelta

import structlog

from shadowscore.integrations.langfuse.api import LangfuseApi, Row
from shadowscore.integrations.langfuse.configs import ScoreConfigs
from shadowscore.integrations.langfuse.faults import StatusError
from shadowscore.integrations.langfuse.stored_scores import StoredScores
from shadowscore.integrations.ports import HumanLabel
from shadowscore.scorer.case import Record
from shadowscore.scorer.errors import ServiceError
from shadowscore.scorer.evaluator import Scale

log = structlog.get_logger()

_QUEUES = "annotation-queues"
_NAME_RULE = "at most 35 letters, digits, spaces and _.()-"


class QueueItem(Record):
    trace_id: str


class LangfuseReviewQueue:
    """`label_scales` names the fields that reviewers fill in, should the queue have to be made."""

    payload_type = QueueItem
    batch_size = 50
    confirm_after = timedelta(0)
    resend_after = timedelta(minutes=1)

    def __init__(
        self, api: LangfuseApi, queue_name: str, label_scales: Mapping[str, Scale]
    ) -> None:
        self._api, self._name, self._scales = api, queue_name, label_scales
        self._stored = StoredScores(api)
        self._path: str | None = None
        self._items: dict[str, Row] = {}

    async def send(self, parcels: Mapping[str, QueueItem]) -> dict[str, str]:
        """Adding is not idempotent, so each batch starts by looking at what is there."""
        refused = {}
        with self._watching_for_deletion():
            path = await self._items_path()
            present = await self._traces_in_queue()
            for parcel_id, item in parcels.items():
                if item.trace_id in present:
                    continue
                body = {"objectId": item.trace_id, "objectType": "TRACE"}
                try:
                    await self._api.create(path, "queue", body)
                    present.add(item.trace_id)
                except StatusError as error:
                    if error.status != 400:
                        raise
                    refused[parcel_id] = str(error)
        return refused

    async def confirm(self, parcels: Mapping[str, QueueItem]) -> set[str]:
        with self._watching_for_deletion():
            present = await self._traces_in_queue()
        return {parcel_id for parcel_id, item in parcels.items() if item.trace_id in present}

    async def complete(self, trace_ids: Sequence[str]) -> None:
        """Take traces that need no further look off the reviewers' list."""
        wanted = set(trace_ids)
        if not wanted:
            return
        with self._watching_for_deletion():
            path = await self._items_path()
            await self._traces_in_queue()
        for item in list(self._items.values()):
            if item["objectId"] in wanted and item["status"] == "PENDING":
                done = {"status": "COMPLETED"}
                try:
                    await self._api.write("PATCH", f"{path}/{item['id']}", "queue", done)
                except StatusError as error:
                    if error.status != 404:
                        raise
                item.update(done)

    async def labels(self, trace_ids: Sequence[str]) -> list[HumanLabel]:
        """All that people now say of these traces. An edit changes no time, so none is skipped."""
        return self._by_people(await self._stored.annotations(trace_ids))

    async def labels_since(self, since: datetime) -> list[HumanLabel]:
        """The labels made since then on any trace, as they now stand."""
        return self._by_people(await self._stored.annotations_since(since))

    @staticmethod
    def _by_people(found: Sequence[Row]) -> list[HumanLabel]:
        rows = {row["id"]: row for row in found}
        # An annotation without an author came by API, as a model's suggestion to the reviewer.
        return [
            _label(row)
            for row in rows.values()
            if row.get("authorUserId") and row["dataType"] in ("NUMERIC", "BOOLEAN", "CATEGORICAL")
        ]

    async def _traces_in_queue(self) -> set[str]:
        """Items come newest first, so reading stops at the first page with a known one."""
        new: dict[str, Row] = {}
        async for page in self._api.numbered_pages(await self._items_path(), "queue"):
            new |= {item["id"]: item for item in page}
            if any(item["id"] in self._items for item in page):
                break
        self._items |= new
        return {item["objectId"] for item in self._items.values()}

    async def _items_path(self) -> str:
        if self._path is None:
            pages = self._api.numbered_pages(_QUEUES, "setup")
            queues = {queue["name"]: queue async for page in pages for queue in page}
            queue = queues.get(self._name) or await self._create(list(queues))
            self._path = f"{_QUEUES}/{queue['id']}/items"
        return self._path

    async def _create(self, existing: Sequence[str]) -> Row:
        configs, config_ids = ScoreConfigs(self._api), []
        for name, scale in self._scales.items():
            if config_id := await configs.for_reviewers(name, scale):
                config_ids.append(config_id)
            else:
                log.warning(f"Reviewers get no field {name!r}: Langfuse allows {_NAME_RULE}")
        queue = {
            "name": self._name,
            "description": "Flagged traces and a random audit, chosen by shadowscore.",
            "scoreConfigIds": config_ids,
        }
        try:
            return await self._api.create(_QUEUES, "setup", queue)
        except StatusError as error:
            if error.status != 405:
                raise
            raise ServiceError(
                f"Your Langfuse plan allows no further annotation queue, so {self._name!r} cannot "
                f"be made. Name one that exists ({', '.join(map(repr, existing))}) in the [review] "
                "settings, or delete it in Langfuse.",
                transient=False,
            ) from None

    @contextmanager
    def _watching_for_deletion(self) -> Iterator[None]:
        try:
            yield
        except StatusError as error:
            if error.status != 404 or self._path is None:
                raise
            self._path, self._items = None, {}
            message = f"Langfuse's annotation queue {self._name!r} is gone. It will be made again."
            raise ServiceError(message) from None


def _label(row: Row) -> HumanLabel:
    categorical = row["dataType"] == "CATEGORICAL"
    return HumanLabel(
        id=row["id"],
        trace_id=row["traceId"],
        name=row["name"],
        value=None if categorical else float(row["value"]),
        label=row["value"] if categorical else None,
        comment=row.get("comment") or None,
        reviewer=row["authorUserId"],
        timestamp=row["timestamp"],
    )
