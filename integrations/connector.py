"""What one kind of source gives the service. `registry.py` lists the kinds."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from datetime import timedelta
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

from shadowscore.scorer.sampling import Policy
from shadowscore.scorer.settings import Duration, PositiveDuration, SettingsTable, Share

if TYPE_CHECKING:
    from shadowscore.integrations.datasets import Datasets, ReviewNotes
    from shadowscore.integrations.feedback import FeedbackFeed
    from shadowscore.integrations.phoenix.api import PhoenixApi
    from shadowscore.integrations.ports import Destination, ReviewQueue, Source
    from shadowscore.integrations.spans import Trace
    from shadowscore.scorer.evaluator import Scale
    from shadowscore.scorer.publications import ScoreSheet


class SourceSettings(SettingsTable):
    """The [source] table. A kind of source adds its own keys in a subclass."""

    is_service: ClassVar[bool] = True
    """Whether its traces arrive over time and in parts. A file's are whole when they are read."""

    kind: str = "langfuse"
    poll: PositiveDuration = timedelta(seconds=30)
    settle: Duration = timedelta(seconds=60)
    lookback: Duration = timedelta(hours=1)
    # Langfuse shows traffic from older SDKs up to 15 minutes late.
    late: Duration = timedelta(minutes=20)
    longest_trace: Duration = timedelta(hours=6)
    deadline: Duration = timedelta(hours=1)
    rootless_scan: Share = 0

    @property
    def name(self) -> str:
        """What the ledger calls this source."""
        return self.kind


@dataclass(frozen=True, slots=True)
class ConnectorContext:
    env: Mapping[str, str]
    sampling: Policy
    has_mapped_answer: bool
    phoenix: "Callable[[], PhoenixApi | None]"
    """The one client of the Phoenix that also takes the eval spans."""
    claim_project: Callable[[str, str], Awaitable[None]]
    """Takes the project's id and name, and raises InputError if the ledger is another's."""
    note: Callable[[str], object]
    """Tells the user."""
    cleanup: AsyncExitStack
    samples_sessions: bool = False
    """Whether listings must say which session each trace is in."""
    reviews_dislikes: bool = False
    """Whether traces outside the sample may be fetched too."""


Settings = TypeVar("Settings", bound=SourceSettings)


class Connector(ABC, Generic[Settings]):
    """Only `source` is required. Import clients inside the methods: every command loads this."""

    settings_type: ClassVar[type[SourceSettings]] = SourceSettings

    def __init__(self, settings: Settings, context: ConnectorContext) -> None:
        self.settings, self.context = settings, context

    @abstractmethod
    def source(self) -> "Source":
        """The caller closes it."""

    def score_sink(self) -> "Destination[ScoreSheet] | None":
        """Where scores are written back."""
        return None

    def review_queue(self, name: str, fields: "Mapping[str, Scale]") -> "ReviewQueue | None":
        """Where reviewers work, and their labels come from. A new queue gets these fields."""
        return None

    def feedback(self, names: Sequence[str]) -> "FeedbackFeed | None":
        """The scores of these names that the source has from others, such as users' thumbs."""
        return None

    def datasets(self) -> "Datasets | None":
        """Where golden sets are pushed, and eval runs on them are shown."""
        return None

    def review_notes(self) -> "ReviewNotes | None":
        """The corrected outputs and comments that people wrote on its traces."""
        return None

    @property
    def phoenix_project(self) -> str | None:
        """The project in which people annotate the traces themselves, if that is in Phoenix."""
        return None

    def request_summary(self) -> str | None:
        """A line on the requests that were made, for a source that limits them."""
        return None

    async def find(self, trace_id: str) -> "Trace | None":
        """One trace, sampled or not."""
        source = self.source()
        self.context.cleanup.push_async_callback(source.close)
        await source.connect()
        return (await source.fetch([trace_id], since=None)).get(trace_id)


AnyConnector = Connector[Any]
