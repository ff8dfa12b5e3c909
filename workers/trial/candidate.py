"""The settings on trial, and the parts that are built from them."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from shadowscore.integrations.openai.settings import ModelSettings
from shadowscore.ledger.queue import budget
from shadowscore.ledger.queue.budget import Account, Limits
from shadowscore.scorer.errors import InputError
from shadowscore.scorer.settings import read_text
from shadowscore.workers import console
from shadowscore.workers.scoring.metering import MeteredDecisionModel, MeteredModel
from shadowscore.workers.settings import Settings, parse_values, settings_from
from shadowscore.workers.wiring import Wiring, limits_of

# A trial has no use for these, so only a whole settings file has them.
_OF_A_WHOLE_FILE = {"source", "sampling"}
_AS_LIVE = ("source", "sampling", "redaction", "sessions", "drift", "alerts", "calibration")
_BUDGET = {"daily_budget_usd", "daily_calls"}
_OF_ONE_MODEL = {"prices", "context_tokens"}


def candidate_settings(live: Settings, file: Path) -> Settings:
    """From a whole settings file, or from the tables that differ from the live ones."""
    values = _values(file)
    if not values.keys() & _OF_A_WHOLE_FILE:
        values = _merged(_values(live.file) if live.file.exists() else {}, values)
    candidate = settings_from(values, file)
    if candidate.redaction != live.redaction:
        console.note(
            f"The trial redacts as {live.file} does, and not as {file} does. "
            "Changing [redaction] later starts other series than the trial's."
        )
    return candidate.model_copy(update={name: getattr(live, name) for name in _AS_LIVE})


def _values(file: Path) -> dict[str, Any]:
    try:
        text = read_text(file)
    except ValueError as error:
        raise InputError(f"{error}.") from None
    return parse_values(text, file)


def _merged(live: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    merged = live | given
    for name in ("judge", "decision_model"):
        old, new = live.get(name), given.get(name)
        # Without a budget it cannot be a whole table, so it holds the keys that differ.
        if old and isinstance(new, dict) and not new.keys() & _BUDGET:
            gone = _OF_ONE_MODEL if new.get("model", old["model"]) != old["model"] else set()
            merged[name] = {key: value for key, value in old.items() if key not in gone} | new
    if isinstance(given.get("evaluators"), dict):
        merged["evaluators"] = live.get("evaluators", {}) | given["evaluators"]
        if not live.get("evaluators"):
            merged.setdefault("default_evaluators", True)
    return merged


class TrialWiring(Wiring):
    """Its models spend from the live budget, and their faults never pause the live models."""

    def __init__(self, live: Wiring, file: Path) -> None:
        super().__init__(candidate_settings(live.settings, file), live.env)
        self.live = live.settings

    @cached_property
    def judge_model(self) -> MeteredModel:
        client = self.judge_client
        account, limits = self._share(budget.JUDGE, self.live.judge, self.settings.judge)
        model = MeteredModel(self.ledger, client, limits, account)
        self._open.push_async_callback(model.close)
        return model

    @cached_property
    def decision_model(self) -> MeteredDecisionModel:
        client, tables = self.decision_client, (self.live, self.settings)
        account, limits = self._share(
            budget.DECISION_MODEL, *(one.decision_model for one in tables)
        )
        model = MeteredDecisionModel(self.ledger, client, limits, account)
        self._open.push_async_callback(model.close)
        return model

    def _share(
        self, account: Account, live: ModelSettings | None, own: ModelSettings | None
    ) -> tuple[Account, Limits]:
        """The candidate may lower the day's budget for itself, and never raise it."""
        assert own is not None
        # Providers limit the pace of each model by itself.
        is_same_model = live is not None and live.model == own.model
        apart = replace(account, own_pause=True, own_pace=not is_same_model)
        with self.ledger.writing() as db:
            budget.lift_pause(db, apart)
            in_force = budget.current_limits(db, account)
        every = [one for one in (limits_of(own), live and limits_of(live), in_force) if one]
        lowest = {
            key: min((cap for one in every if (cap := getattr(one, key)) is not None), default=None)
            for key in ("daily_usd", "daily_calls")
        }
        return apart, limits_of(own).model_copy(update=lowest)
