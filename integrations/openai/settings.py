"""The [judge] and [decision_model] tables."""

from datetime import timedelta
from typing import Annotated, Any, Literal, Self

from pydantic import Field, StringConstraints, model_validator

from shadowscore.scorer.settings import PositiveDuration, SettingsTable

Count = Annotated[int, Field(ge=1, le=10**12)]
Variable = Annotated[str, StringConstraints(pattern=r"^[A-Z_][A-Z0-9_]*$")]
Dollars = Annotated[float, Field(ge=0, le=10**9)]


class Prices(SettingsTable):
    """US dollars for a million tokens."""

    input: Dollars
    output: Dollars
    cached_input: Dollars | None = None
    cache_write: Dollars | None = None


class DecisionPrices(Prices):
    output: Dollars = 0


class ModelSettings(SettingsTable):
    model: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
    daily_budget_usd: Dollars | None = None
    daily_calls: int | None = Field(None, ge=0, le=10**12)
    concurrency: int = Field(64, ge=1, le=4096)
    """Calls under way at once, in each process."""
    requests_per_minute: Count | None = None
    tokens_per_minute: Count | None = None
    prices: Prices | None = None
    context_tokens: Count | None = None
    """For a server that cuts a long prompt instead of refusing it."""

    @model_validator(mode="after")
    def _spending_is_bounded(self) -> Self:
        if self.daily_budget_usd is None and self.daily_calls is None:
            raise ValueError("set daily_budget_usd or daily_calls, so that spending has a limit")
        return self


class JudgeSettings(ModelSettings):
    url_env: Variable | None = None
    key_env: Variable | None = None
    """The variables that hold the server's address and its key, in place of the usual ones."""
    max_output_tokens: Count | None = None
    """By default it depends on whether the model reasons."""
    reply_format: Literal["json_schema", "json_object", "text"] = "json_schema"
    """The first to try. When the server refuses one, the next is used."""
    reasoning_effort: str | None = None
    seed: int = Field(7, ge=0, lt=2**31)
    timeout: PositiveDuration | None = None
    """By default it depends on whether the model reasons."""

    def identity(self) -> dict[str, Any]:
        """The settings that can change a verdict."""
        shaping = {"model", "reply_format", "reasoning_effort", "seed", "url_env"}
        return self.model_dump(include=shaping, exclude_defaults=True)


class DecisionModelSettings(ModelSettings):
    api: Literal["openai", "systemone"] = "openai"
    prices: DecisionPrices | None = None
    timeout: PositiveDuration = timedelta(seconds=30)

    def identity(self) -> dict[str, Any]:
        """The settings that can change an answer."""
        return self.model_dump(include={"model", "api"})
