"""What people wrote on traces in Langfuse: corrected outputs and comments."""

from datetime import datetime

from shadowscore.integrations.datasets import ReviewNote
from shadowscore.integrations.langfuse.api import LangfuseApi
from shadowscore.integrations.langfuse.stored_scores import StoredScores


class LangfuseNotes:
    """What has no author came by API, from a program, and is left out."""

    def __init__(self, api: LangfuseApi) -> None:
        self._api = api

    async def corrections(self) -> list[ReviewNote]:
        found = [
            ReviewNote(
                row.get("observationId") or row["traceId"],
                row["authorUserId"],
                row["value"],
                datetime.fromisoformat(row["timestamp"]),
                row["traceId"],
            )
            for row in await StoredScores(self._api).corrections()
            if row.get("authorUserId") and row["value"]
        ]
        return sorted(found, key=lambda note: note.at)

    async def comments(self) -> list[ReviewNote]:
        found = {
            row["id"]: ReviewNote(
                row["objectId"],
                row["authorUserId"],
                row["content"],
                datetime.fromisoformat(row["createdAt"]),
            )
            async for page in self._api.numbered_pages("comments", "labels")
            for row in page
            if row.get("authorUserId") and row["objectType"] in ("TRACE", "OBSERVATION")
        }
        return sorted(found.values(), key=lambda note: note.at)
