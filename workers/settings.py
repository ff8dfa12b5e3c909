"""shadowscore.toml. Each table is defined beside the code that it steers."""

import os
import tomllib
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    PrivateAttr,
    ValidationInfo,
    field_validator,
    model_validator,
)

from shadowscore.integrations.channels.settings import AlertsSettings
from shadowscore.integrations.connector import SourceSettings
from shadowscore.integrations.openai.settings import DecisionModelSettings, JudgeSettings
from shadowscore.integrations.phoenix.connector import ProjectName
from shadowscore.integrations.reader.settings import Fields
from shadowscore.integrations.registry import CONNECTORS
from shadowscore.scorer.calibration.settings import CalibrationSettings
from shadowscore.scorer.drift.settings import DriftSettings
from shadowscore.scorer.errors import InputError
from shadowscore.scorer.feedback_settings import FeedbackSettings
from shadowscore.scorer.gate.settings import GateSettings
from shadowscore.scorer.redaction import Redaction
from shadowscore.scorer.review.settings import AuditSettings, ReviewSettings
from shadowscore.scorer.sampling import Sampling
from shadowscore.scorer.sessions import SessionSettings
from shadowscore.scorer.settings import PositiveDuration, SettingsTable, read_text
from shadowscore.scorer.suite import EvaluatorSuite
from shadowscore.workers.validation import validated

DEFAULT_FILE = Path("shadowscore.toml")


class PhoenixSettings(SettingsTable):
    project: ProjectName = "shadowscore"
    spans: Literal["all", "flagged"] = "all"


_KeptFor = Annotated[
    PositiveDuration | None, BeforeValidator(lambda value: None if value == "forever" else value)
]


class RetentionSettings(SettingsTable):
    text: _KeptFor = timedelta(days=30)
    results: _KeptFor = None

    @model_validator(mode="after")
    def _text_goes_first(self) -> Self:
        if self.results and (self.text is None or self.results < self.text):
            raise ValueError("`results` must be at least as long as `text`, which pruning removes")
        return self


class Settings(SettingsTable):
    version: Literal[1] = 1
    """The version of this file's format."""
    source: SourceSettings = Field(default_factory=SourceSettings)
    sampling: Sampling = Field(default_factory=Sampling)
    fields: Fields = Field(default_factory=Fields)
    redaction: Redaction = Field(default_factory=Redaction)
    judge: JudgeSettings | None = None
    decision_model: DecisionModelSettings | None = None
    evaluators: dict[str, dict[str, Any]] = Field(default_factory=dict)
    default_evaluators: bool | None = None
    """Whether the default set runs. Unless this says so, listing any evaluator replaces it."""
    sessions: SessionSettings = Field(default_factory=SessionSettings)
    feedback: FeedbackSettings = Field(default_factory=FeedbackSettings)
    phoenix: PhoenixSettings = Field(default_factory=PhoenixSettings)
    drift: DriftSettings = Field(default_factory=DriftSettings)
    alerts: AlertsSettings = Field(default_factory=AlertsSettings)
    review: ReviewSettings = Field(default_factory=ReviewSettings)
    audit: AuditSettings = Field(default_factory=AuditSettings)
    calibration: CalibrationSettings = Field(default_factory=CalibrationSettings)
    gate: GateSettings = Field(default_factory=GateSettings)
    retention: RetentionSettings = Field(default_factory=RetentionSettings)

    _file: Path = PrivateAttr(DEFAULT_FILE)

    @field_validator("source", mode="before")
    @classmethod
    def _of_its_kind(cls, table: Any, info: ValidationInfo) -> Any:
        if not isinstance(table, dict):
            return table
        kind = str(table.get("kind", "langfuse"))
        if kind not in CONNECTORS:
            raise ValueError(f"`kind` must be one of {', '.join(CONNECTORS)}")
        own = CONNECTORS[kind].settings_type
        for other, connector in CONNECTORS.items():
            for key in table.keys() & connector.settings_type.model_fields.keys():
                if key not in own.model_fields:
                    raise ValueError(f'`{key}` needs kind = "{other}"')
        return own.model_validate(table, context=info.context)

    @field_validator("feedback")
    @classmethod
    def _has_its_own_names(cls, table: FeedbackSettings, info: ValidationInfo) -> FeedbackSettings:
        if table.scores and "feedback" in info.data.get("evaluators", ()):
            raise ValueError(
                "its series would mix with those of [evaluators.feedback]. Rename that"
            )
        return table

    @field_validator("review")
    @classmethod
    def _maps_no_feedback(cls, table: ReviewSettings, info: ValidationInfo) -> ReviewSettings:
        for name in info.data.get("feedback", FeedbackSettings()).scores:
            if name in table.fields:
                raise ValueError(
                    f"{name!r} is feedback, which never counts as a label. "
                    "Take it out of [review.fields] or out of [feedback]"
                )
        return table

    def suite(self) -> EvaluatorSuite:
        """Builds the evaluators, which may import a user's code and read rubric files."""
        from shadowscore.workers.evaluator_tables import suite_of

        return suite_of(self, self._file)

    @property
    def file(self) -> Path:
        return self._file


def load_settings(file: Path | None = None) -> Settings:
    """From the named file, else SHADOWSCORE_CONFIG, else ./shadowscore.toml if there is one."""
    named = file or os.environ.get("SHADOWSCORE_CONFIG")
    if not named and not DEFAULT_FILE.exists():
        return Settings()
    path = Path(named or DEFAULT_FILE)
    try:
        text = read_text(path)
    except ValueError as error:
        raise InputError(f"{error}.") from None
    return parse_settings(text, path)


def parse_settings(text: str, file: Path = DEFAULT_FILE) -> Settings:
    return settings_from(parse_values(text, file), file)


def parse_values(text: str, file: Path) -> dict[str, Any]:
    try:
        values = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{file} is not valid TOML: {error}.") from None
    if isinstance(values.get("version"), int) and values["version"] > 1:
        raise InputError(f"{file} has format version {values['version']}. Upgrade shadowscore.")
    if table := next(_tables_with("default_evaluators", values), None):
        raise InputError(
            f"{file}: `default_evaluators` stands under [{table}]. "
            "Move it to the top of the file, above every table."
        )
    return values


def settings_from(values: dict[str, Any], file: Path) -> Settings:
    settings = validated(Settings, values, file, ())
    settings._file = file
    return settings


def _tables_with(flag: str, values: dict[str, Any], within: str = "") -> Iterator[str]:
    """A line that is added at the end of a TOML file belongs to its last table."""
    for name, value in values.items():
        for table in value if isinstance(value, list) else [value]:
            if isinstance(table, dict):
                yield from [within + name] if isinstance(table.get(flag), bool) else []
                yield from _tables_with(flag, table, f"{within}{name}.")
