"""Datasets that a source keeps, experiments on them, and what its reviewers wrote on traces."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Protocol

from shadowscore.scorer.gate.experiment import Experiment
from shadowscore.scorer.gate.run import Run


@dataclass(frozen=True, slots=True)
class DatasetItem:
    id: str
    input: Any = None
    expected_output: Any = None
    metadata: Any = None
    source_trace_id: str | None = None
    archived: bool = False


@dataclass(frozen=True, slots=True)
class Dataset:
    id: str
    name: str
    link: str
    items: Mapping[str, DatasetItem] = field(default_factory=dict)
    """By id, without the archived ones."""


class Datasets(Protocol):
    async def read(self, name: str) -> Dataset | None: ...

    async def names(self) -> list[str]: ...

    async def create(self, name: str) -> Dataset: ...

    async def item(self, item_id: str) -> DatasetItem | None:
        """Archived or not."""
        ...

    async def put(self, dataset: Dataset, item: DatasetItem) -> None:
        """Adds it, or replaces the one with its id. Raises InputError if only it is refused."""
        ...

    async def publish(self, dataset: Dataset, run: Run, item_ids: Mapping[str, str]) -> Experiment:
        """Sends what is missing of the run, and reads it back. `item_ids` is by case id."""
        ...


@dataclass(frozen=True, slots=True)
class ReviewNote:
    """A person's corrected output or comment."""

    subject_id: str
    """The trace, or the span if it is on one."""
    reviewer: str
    text: str
    at: datetime
    trace_id: str | None = None
    """A comment on a span does not name its trace."""


class ReviewNotes(Protocol):
    """Both lists are oldest first."""

    async def corrections(self) -> Sequence[ReviewNote]: ...

    async def comments(self) -> Sequence[ReviewNote]: ...
