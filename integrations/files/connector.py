"""A trace file, which takes no scores back."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, ClassVar

from shadowscore.integrations.connector import Connector, SourceSettings
from shadowscore.integrations.files.row import BadRow
from shadowscore.integrations.spans import Trace
from shadowscore.scorer.sampling import TraceHead
from shadowscore.scorer.settings import SettingsPath

if TYPE_CHECKING:
    from shadowscore.integrations.files.feedback import FileFeedback
    from shadowscore.integrations.files.source import FileSource

_MOST_REFUSED = 10


class FileSettings(SourceSettings):
    is_service: ClassVar[bool] = False

    path: SettingsPath


class FileConnector(Connector[FileSettings]):
    settings_type = FileSettings

    def source(self) -> "FileSource":
        path, context = self.settings.path, self.context
        policy = context.sampling
        keeps_all = context.reviews_dislikes or policy.reach or policy.flagged_rate
        kept = ("sampled", "not_sampled") if keeps_all or policy.has_minimum else ("sampled",)
        return self._reading(
            # Any turn may be the history of one that is sampled.
            lambda head: bool(head.session_id) or policy.decide(head).fate in kept,
            lambda bad: context.note(f"{path}, line {bad.line}: {bad.cause}"),
        )

    def feedback(self, names: Sequence[str]) -> "FileFeedback":
        from shadowscore.integrations.files.feedback import FileFeedback

        sampling, mapped = self.context.sampling, self.context.has_mapped_answer
        return FileFeedback(self.settings.path, names, sampling, mapped=mapped)

    async def find(self, trace_id: str) -> Trace | None:
        refused: list[BadRow] = []
        source = self._reading(lambda head: head.id == trace_id, refused.append)
        self.context.cleanup.push_async_callback(source.close)
        await source.connect()
        found = (await source.fetch([trace_id], since=None)).get(trace_id)
        for bad in () if found else refused[:_MOST_REFUSED]:
            self.context.note(f"It may be line {bad.line}, which was refused: {bad.cause}.")
        return found

    def _reading(
        self, wanted: Callable[[TraceHead], bool], on_bad_row: Callable[[BadRow], object]
    ) -> "FileSource":
        from shadowscore.integrations.files.source import FileSource

        mapped = self.context.has_mapped_answer
        return FileSource(self.settings.path, wanted, on_bad_row, mapped=mapped)
