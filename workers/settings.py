"""The [source], [phoenix] and [retention] tables."""

from datetime import timedelta
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from shadowscore.scorer.settings import (
    Duration,
    PositiveDuration,
    SettingsPath,
    SettingsTable,
    Share,
)

ProjectName = Annotated[str, Field(pattern=r"^[^/?#]+$")]


class SourceSettings(SettingsTable):
    kind: Literal["langfuse", "phoenix", "file"] = "langfuse"
    project: ProjectName | None = None
    path: SettingsPath | None = None
    poll: PositiveDuration = timedelta(seconds=30)
    settle: Duration = timedelta(seconds=60)
    lookback: Duration = timedelta(hours=1)
    # Langfuse shows traffic from older SDKs up to 15 minutes late.
    late: Duration = timedelta(minutes=20)
    longest_trace: Duration = timedelta(hours=6)
    deadline: Duration = timedelta(hours=1)
    rootless_scan: Share = 0

    @model_validator(mode="after")
    def _has_what_its_kind_needs(self) -> Self:
        for kind, key in (("phoenix", "project"), ("file", "path")):
            if self.kind == kind and getattr(self, key) is None:
                raise ValueError(f'kind = "{kind}" needs `{key}`')
            if self.kind != kind and getattr(self, key) is not None:
                raise ValueError(f'`{key}` needs kind = "{kind}"')
        return self

    @property
    def name(self) -> str:
        """What the ledger calls this source."""
        return f"phoenix:{self.project}" if self.kind == "phoenix" else self.kind


class PhoenixSettings(SettingsTable):
    project: ProjectName = "shadowscore"
    spans: Literal["all", "flagged"] = "all"


class RetentionSettings(SettingsTable):
    text: Annotated[
        PositiveDuration | None,
        BeforeValidator(lambda value: None if value == "forever" else value),
    ] = timedelta(days=30)
