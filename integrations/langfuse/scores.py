"""Writing results onto their traces as typed scores, and reading them back."""

import math
from collections.abc import Iterator, Mapping, Sequence
from datetime import timedelta

import structlog

from shadowscore.integrations.langfuse.api import LangfuseApi, Row, encode, instant
from shadowscore.integrations.langfuse.configs import ScoreConfigs
from shadowscore.integrations.langfuse.faults import StatusError
from shadowscore.integrations.langfuse.stored_scores import StoredScores
from shadowscore.scorer.errors import ServiceError
from shadowscore.scorer.evaluator import UNBOUNDED
from shadowscore.scorer.hashing import digest
from shadowscore.scorer.publications import ScoreSheet
from shadowscore.scorer.result import UNCERTAIN, Result
from shadowscore.scorer.storable import storable_text

log = structlog.get_logger()

_INGESTION_BYTES = 3_400_000
_ARRAY_BYTES = 950_000
_ENVELOPE_BYTES = 100
_LONGEST_REASON = 10_000
_GONE = (404, 405, 410)


class LangfuseScores:
    payload_type = ScoreSheet
    batch_size = 500
    confirm_after = timedelta(seconds=10)
    resend_after = timedelta(minutes=1)

    def __init__(self, api: LangfuseApi) -> None:
        self._api = api
        self._configs, self._stored = ScoreConfigs(api), StoredScores(api)
        self._has_ingestion = True
        self._most_bytes = _INGESTION_BYTES
        self._unread: set[str] = set()

    async def send(self, outgoing: Mapping[str, ScoreSheet]) -> dict[str, str]:
        # A config that was archived or narrowed since we listed it would drop the score again.
        if not self._unread.isdisjoint(outgoing):
            self._configs.forget()
            self._unread.clear()
        scores: dict[str, Row] = {}
        owners: dict[str, str] = {}
        for message_id, sheet in outgoing.items():
            for result in sheet.results:
                score = _identity(sheet, result) | _description(sheet, result)
                scale = sheet.scales.get(result.name, UNBOUNDED)
                if config_id := await self._configs.for_score(score, scale):
                    score["configId"] = config_id
                scores[score["id"]], owners[score["id"]] = score, message_id
        refused = await self.write(list(scores.values()))
        return {
            owners[score_id]: f"Langfuse refused the score {scores[score_id]['name']}: {reason}"
            for score_id, reason in refused.items()
        }

    async def confirm(self, outgoing: Mapping[str, ScoreSheet]) -> set[str]:
        sent = {
            message_id: [_identity(sheet, result) for result in sheet.results]
            for message_id, sheet in outgoing.items()
        }
        rows = await self._stored.by_id([one["id"] for scores in sent.values() for one in scores])
        stored = {row["id"]: row for row in rows}
        whole = {
            message_id
            for message_id, scores in sent.items()
            if all(_matches(score, stored.get(score["id"])) for score in scores)
        }
        self._unread = (self._unread | set(outgoing)) - whole
        return whole

    async def write(self, scores: Sequence[Row]) -> dict[str, str]:
        """Returns the refused scores' ids, each with the reason."""
        refused: dict[str, str] = {}
        while scores:
            batch = list(_first_bytes(scores, self._most_bytes))
            try:
                refused |= await (self._ingest if self._has_ingestion else self._post)(batch)
            except StatusError as error:
                if error.status == 413 and len(batch) > 1:
                    # A proxy may take less than Langfuse does: nginx takes 1 MB unless told more.
                    self._most_bytes = len(encode(batch)) // 2
                    continue
                if error.status in _GONE and self._has_ingestion:
                    self._has_ingestion = False
                    self._most_bytes = min(self._most_bytes, _ARRAY_BYTES)
                    continue
                if error.status != 413:
                    # One stray 404 from a proxy must not bar the only route that this server has.
                    self._has_ingestion = True
                    raise
                refused[batch[0]["id"]] = "it is too large (413)"
            scores = scores[len(batch) :]
        return refused

    async def _ingest(self, scores: Sequence[Row]) -> dict[str, str]:
        # Of two events with one timestamp, the id that sorts first wins. So it must not vary.
        events = [
            {"id": one["id"], "type": "score-create", "timestamp": one["timestamp"], "body": one}
            for one in scores
        ]
        reply = await self._api.write("POST", "ingestion", "write", {"batch": events})
        refused = {}
        for error in reply.get("errors", ()):
            reason = " ".join(f"{error.get('message')} {error.get('error') or ''}".split())[:300]
            if error["status"] != 400:
                raise ServiceError(f"Langfuse did not take a score ({error['status']}: {reason}).")
            refused[error["id"]] = reason
        return refused

    async def _post(self, scores: Sequence[Row]) -> dict[str, str]:
        reply = await self._api.write("POST", "scores", "write", scores)
        reasons = "; ".join(sorted({one["message"] for one in reply.get("errors", ())}))[:300]
        if reply.get("rejected") == len(scores):
            return {score["id"]: reasons for score in scores}
        if reasons:
            # This route does not say which ones. Reading back will.
            log.warning(f"Langfuse refused {reply.get('rejected')} scores: {reasons}")
        return {}


def _identity(sheet: ScoreSheet, result: Result) -> Row:
    kind = sheet.scales.get(result.name, UNBOUNDED).kind
    value: float | str | None = result.value
    if result.value is None or (kind == "categorical" and result.label):
        kind, value = "categorical", result.label or UNCERTAIN
    elif kind == "categorical" or result.value not in (0, 1):
        kind = "numeric"
    return {
        "id": digest("score", sheet.unit_id, result.name, sheet.published_as(result)),
        **({"sessionId": sheet.session_id} if sheet.session_id else {"traceId": sheet.trace_id}),
        **({"observationId": sheet.span_id} if sheet.span_id else {}),
        "timestamp": instant(sheet.timestamp),
        "name": result.name,
        "dataType": kind.upper(),
        "value": value,
    }


def _description(sheet: ScoreSheet, result: Result) -> Row:
    reason = result.reason
    if len(reason) > _LONGEST_REASON:
        reason = reason[:_LONGEST_REASON] + "…"
    link = sheet.eval_link and f"Evaluation: {sheet.eval_link}"
    comment = "\n\n".join(filter(None, [reason, link]))
    metadata = {
        "instrument": result.instrument,
        "role": result.role,
        "passed": result.passed,
        "eval_link": sheet.eval_link,
        **(result.provenance.model_dump(exclude_none=True) if result.provenance else {}),
    }
    return {
        # Half an emoji, as a cut text can end in, is not valid in Langfuse's database.
        "comment": storable_text(comment) or None,
        "metadata": {key: value for key, value in metadata.items() if value is not None},
        "environment": sheet.environment or "default",
    }


def _matches(sent: Row, stored: Row | None) -> bool:
    if stored is None or (stored["name"], stored["dataType"]) != (sent["name"], sent["dataType"]):
        return False
    if isinstance(sent["value"], str):
        return bool(stored["value"] == sent["value"])
    return math.isclose(stored["value"], sent["value"], abs_tol=1e-9)


def _first_bytes(scores: Sequence[Row], most: int) -> Iterator[Row]:
    """As many scores as fit, and at least one."""
    size = 0
    for position, score in enumerate(scores):
        size += len(encode(score)) + _ENVELOPE_BYTES
        if position and size > most:
            return
        yield score
