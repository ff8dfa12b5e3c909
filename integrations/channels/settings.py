"""The [alerts] table. A channel's URL is a secret, so the table only names its variable."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, ConfigDict, Field, HttpUrl, field_validator, model_validator

from shadowscore.scorer.floors.settings import Floor
from shadowscore.scorer.settings import SettingsTable


def _variable_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
        raise ValueError(
            "must be the name of an environment variable, such as SLACK_ALERTS_URL; "
            "put the value itself in the environment or in .env"
        )
    return name


Variable = Annotated[str, AfterValidator(_variable_name)]


class ChannelSettings(SettingsTable):
    """One [[alerts.channels]] entry."""

    model_config = ConfigDict(hide_input_in_errors=True)

    name: str = Field(pattern=r"^[\w.-]{1,64}$")
    """Unsent messages are kept under this name."""
    kind: Literal["apprise", "webhook"] = "apprise"
    url_env: Variable
    secret_env: Variable | None = None
    """Holds the key with which a webhook's requests are signed."""
    single_signature: bool = False
    """For a receiver that compares the whole header: sign with one reading of the secret only."""
    min_severity: Literal["warning", "critical"] | None = None
    """By default `critical` for pagers and `warning` for the rest."""

    @model_validator(mode="after")
    def _only_webhooks_are_signed(self) -> Self:
        if self.kind == "webhook" and self.secret_env is None:
            raise ValueError("a webhook needs secret_env, the variable that holds its signing key")
        if self.kind != "webhook" and self.secret_env is not None:
            raise ValueError('secret_env is only for kind = "webhook"')
        if self.kind != "webhook" and self.single_signature:
            raise ValueError('single_signature is only for kind = "webhook"')
        return self


class AlertsSettings(SettingsTable):
    model_config = ConfigDict(hide_input_in_errors=True)

    channels: tuple[ChannelSettings, ...] = ()
    floors: tuple[Floor, ...] = ()
    heartbeat_url_env: Variable | None = None
    """Holds a URL that is requested for as long as the monitor works."""
    dashboard_url: HttpUrl | None = None
    """Where people reach the dashboard, so that a message can link to its alert."""

    @field_validator("floors", mode="before")
    @classmethod
    def _is_a_list(cls, floors: Any) -> Any:
        if isinstance(floors, dict):
            raise ValueError("write [[alerts.floors]], with two brackets, above each floor")
        return floors

    @field_validator("floors")
    @classmethod
    def _floors_differ(cls, floors: tuple[Floor, ...]) -> tuple[Floor, ...]:
        if twice := next((one for one in floors if floors.count(one) > 1), None):
            raise ValueError(f"the same floor on {twice.score} is there twice; remove one")
        return floors

    @model_validator(mode="after")
    def _names_differ(self) -> Self:
        names = [channel.name for channel in self.channels]
        if twice := next((name for name in names if names.count(name) > 1), None):
            raise ValueError(f"two channels are named {twice}; give each its own name")
        return self
