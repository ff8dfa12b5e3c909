"""Reading scores, by /v3/scores or, on servers before 3.179, by /v2/scores."""

from collections.abc import AsyncIterator, Sequence
from datetime import datetime

from shadowscore.integrations.langfuse.api import LangfuseApi, Purpose, Query, Row, instant
from shadowscore.integrations.langfuse.faults import StatusError
from shadowscore.integrations.langfuse.listing import id_groups
from shadowscore.scorer.times import END_OF_TIME

_WHOLE = {"fields": "details,subject"}
_TARGET_KEYS = {"trace": "traceId", "observation": "observationId", "session": "sessionId"}


class StoredScores:
    """Rows have the v3 shape, where a category's `value` is its label, and `traceId` if asked."""

    def __init__(self, api: LangfuseApi) -> None:
        self._api = api
        self._has_v3 = True

    async def by_id(self, score_ids: Sequence[str]) -> list[Row]:
        found: list[Row] = []
        for ids in map(",".join, id_groups(score_ids)):
            rows = await self._v3({"id": ids}, "read_back")
            found += await self._v2({"scoreIds": ids}, "read_back") if rows is None else rows
        return found

    async def whole(self, score_ids: Sequence[str]) -> list[Row]:
        """With their metadata, and with what they are on."""
        found: list[Row] = []
        for ids in map(",".join, id_groups(score_ids)):
            rows = await self._v3({"id": ids, **_WHOLE}, "feedback")
            found += await self._v2({"scoreIds": ids}, "feedback") if rows is None else rows
        return list(map(_with_target, found))

    async def named(
        self, names: Sequence[str], start: datetime, end: datetime
    ) -> AsyncIterator[list[Row]]:
        """Pages of whole scores, by the time at which each was first made. Others may be there."""
        times = {"fromTimestamp": instant(start)}
        times |= {"toTimestamp": instant(end)} if end < END_OF_TIME else {}
        # v3 would take a comma in a name for the end of that name.
        by_name = {} if any("," in name for name in names) else {"name": ",".join(names)}
        async for rows in self._v3_pages({**times, **by_name, **_WHOLE}, "feedback"):
            yield list(map(_with_target, rows))
        for name in () if self._has_v3 else names:
            async for rows in self._v2_pages({**times, "name": name}, "feedback"):
                yield list(map(_with_target, rows))

    async def annotations(self, score_ids: Sequence[str], *, sessions: bool = False) -> list[Row]:
        found: list[Row] = []
        for ids in map(",".join, id_groups(score_ids)):
            found += await self._annotations({"id": ids}, {"scoreIds": ids}, sessions)
        return found

    async def annotations_since(self, since: datetime, *, sessions: bool = False) -> list[Row]:
        """By the time at which each was first made."""
        query = {"fromTimestamp": instant(since)}
        return await self._annotations(query, query, sessions)

    async def corrections(self) -> list[Row]:
        """Langfuse names every corrected output `output`. An edit keeps its time, so read all."""
        rows = await self._annotations({"name": "output"}, {"name": "output"}, sessions=False)
        return [row for row in rows if row["dataType"] == "CORRECTION"]

    async def _annotations(self, v3: Query, v2: Query, sessions: bool) -> list[Row]:
        """Those on traces and on their observations, with `traceId` and `observationId`.

        With `sessions`, also those on sessions, which have `sessionId` and no `traceId`.
        """
        wanted = {"source": "ANNOTATION"}
        rows = await self._v3({**v3, **wanted, "fields": "details,subject,annotation"}, "labels")
        if rows is None:
            rows = await self._v2({**v2, **wanted}, "labels")
        found = map(_with_target, rows)
        return [row for row in found if "traceId" in row or (sessions and "sessionId" in row)]

    async def _v3(self, query: Query, purpose: Purpose) -> list[Row] | None:
        rows = [row async for page in self._v3_pages(query, purpose) for row in page]
        return rows if self._has_v3 else None

    async def _v3_pages(self, query: Query, purpose: Purpose) -> AsyncIterator[list[Row]]:
        if not self._has_v3:
            return
        try:
            async for page in self._api.cursor_pages("v3/scores", purpose, {**query, "limit": 100}):
                yield page
        except StatusError as error:
            if error.status != 404:
                raise
            self._has_v3 = False

    async def _v2(self, query: Query, purpose: Purpose) -> list[Row]:
        return [row async for page in self._v2_pages(query, purpose) for row in page]

    async def _v2_pages(self, query: Query, purpose: Purpose) -> AsyncIterator[list[Row]]:
        try:
            async for page in self._api.numbered_pages("v2/scores", purpose, query):
                yield [
                    row
                    if row["dataType"] in ("NUMERIC", "BOOLEAN")
                    else row | {"value": row.get("stringValue")}
                    for row in page
                ]
        except StatusError as error:
            # The server may have been upgraded.
            self._has_v3 = error.status == 404
            raise


def _with_target(row: Row) -> Row:
    """With only those of `traceId`, `observationId` and `sessionId` that the score is on."""
    if subject := row.get("subject"):
        key = _TARGET_KEYS.get(subject["kind"])
        target = {"traceId": subject.get("traceId")} | ({key: subject["id"]} if key else {})
    else:
        target = {key: row.get(key) for key in _TARGET_KEYS.values()}
    if target["traceId"]:
        target.pop("sessionId", None)
    rest = {key: value for key, value in row.items() if key not in _TARGET_KEYS.values()}
    return rest | {key: value for key, value in target.items() if value}
