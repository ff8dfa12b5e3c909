"""A Langfuse project: its traces, its scores, its annotation queue and its datasets."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from shadowscore.integrations.connector import Connector, SourceSettings
from shadowscore.scorer.errors import InputError
from shadowscore.scorer.evaluator import Scale

if TYPE_CHECKING:
    from shadowscore.integrations.langfuse.api import LangfuseApi
    from shadowscore.integrations.langfuse.datasets import LangfuseDatasets
    from shadowscore.integrations.langfuse.feedback import LangfuseFeedback
    from shadowscore.integrations.langfuse.notes import LangfuseNotes
    from shadowscore.integrations.langfuse.review import LangfuseReviewQueue
    from shadowscore.integrations.langfuse.scores import LangfuseScores
    from shadowscore.integrations.langfuse.source import LangfuseSource

LANGFUSE_CLOUD = "https://cloud.langfuse.com"
_JOB_REQUESTS = ("list", "fetch", "write")


def langfuse_access(env: Mapping[str, str]) -> tuple[str, str, str]:
    """The base URL, the public key and the secret key."""
    keys = ("LANGFUSE_PUBLIC_KEY", "LANGFUSE_SECRET_KEY")
    if missing := [name for name in keys if name not in env]:
        raise InputError(
            f"Langfuse needs {' and '.join(missing)}. Set them in the environment or in .env; "
            "the keys are in your Langfuse project's settings."
        )
    base_url = env.get("LANGFUSE_BASE_URL") or env.get("LANGFUSE_HOST") or LANGFUSE_CLOUD
    return base_url, env[keys[0]], env[keys[1]]


class LangfuseConnector(Connector[SourceSettings]):
    @cached_property
    def _api(self) -> "LangfuseApi":
        from shadowscore.integrations.langfuse.api import LangfuseApi

        api = LangfuseApi(
            *langfuse_access(self.context.env),
            lambda project: self.context.claim_project(project["id"], project["name"]),
        )
        self.context.cleanup.push_async_callback(api.close)
        return api

    def source(self) -> "LangfuseSource":
        from shadowscore.integrations.langfuse.source import LangfuseSource

        return LangfuseSource(self._api)

    def score_sink(self) -> "LangfuseScores":
        from shadowscore.integrations.langfuse.scores import LangfuseScores

        return LangfuseScores(self._api)

    def review_queue(self, name: str, fields: Mapping[str, Scale]) -> "LangfuseReviewQueue":
        from shadowscore.integrations.langfuse.review import LangfuseReviewQueue

        return LangfuseReviewQueue(self._api, name, fields)

    def feedback(self, names: Sequence[str]) -> "LangfuseFeedback":
        from shadowscore.integrations.langfuse.feedback import LangfuseFeedback

        environments, late = self.context.sampling.environments, self.settings.late
        return LangfuseFeedback(
            self._api, self.source(), names, environments=environments, overlap=late
        )

    def datasets(self) -> "LangfuseDatasets":
        from shadowscore.integrations.langfuse.datasets import LangfuseDatasets

        return LangfuseDatasets(self._api)

    def review_notes(self) -> "LangfuseNotes":
        from shadowscore.integrations.langfuse.notes import LangfuseNotes

        return LangfuseNotes(self._api)

    def request_summary(self) -> str:
        requests = self._api.requests
        job = ", ".join(f"{purpose} {requests[purpose]}" for purpose in _JOB_REQUESTS)
        rest = ", ".join(
            f"{purpose.replace('_', '-')} {count}"
            for purpose, count in sorted(requests.items())
            if purpose not in _JOB_REQUESTS
        )
        return f"Langfuse requests: {job}; besides those, {rest}."
