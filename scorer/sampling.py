"""Which traces are evaluated: filters, then a salted hash of the trace id."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import zip_longest
from math import prod
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    SerializerFunctionWrapHandler,
    model_serializer,
    model_validator,
)

from shadowscore.scorer.chances import Chances
from shadowscore.scorer.hashing import digest, uniform
from shadowscore.scorer.result import Result
from shadowscore.scorer.settings import SettingsTable, Share
from shadowscore.scorer.units import Unit
from shadowscore.scorer.verdict import is_flagged

EXPERIMENT_ENVIRONMENT = "sdk-experiment"
OWN_NAME = "shadowscore"
"""The environment of our own spans, and the prefix of their names."""
_FIRST_KEYS = {"environments", "names", "tags", "releases", "rate", "salt", "rules"}

Patterns = Annotated[
    tuple[str, ...], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
]
Volumes = tuple[float, ...]
"""The traces a day under each rule, and last those that no rule matches."""


@dataclass(slots=True)
class TraceHead:
    """What a listing tells about a trace, without its payloads."""

    id: str
    start: datetime
    end: datetime | None = None
    name: str | None = None
    environment: str | None = None
    release: str | None = None
    tags: tuple[str, ...] = ()
    session_id: str | None = None


def is_evaluation_traffic(environment: str | None, name: str | None) -> bool:
    """Langfuse's internal traces and our own. Scoring them would make evaluations breed."""
    if name and name.startswith(f"{OWN_NAME}."):
        return True
    # Langfuse reserves the prefix: it strips it from the environments of outside writers.
    return bool(environment) and (
        environment in (OWN_NAME, EXPERIMENT_ENVIRONMENT) or str(environment).startswith("langfuse")
    )


class Filter(SettingsTable):
    """Matches a trace when every list that is given has a matching name or glob."""

    environments: Patterns = ()
    names: Patterns = ()
    tags: Patterns = ()
    releases: Patterns = ()

    def mismatch(self, head: TraceHead) -> str | None:
        for what, patterns, values in (
            ("environment", self.environments, (head.environment or "default",)),
            ("name", self.names, (head.name or "",)),
            ("tags", self.tags, head.tags),
            ("release", self.releases, (head.release or "",)),
        ):
            if patterns and not any(
                value == pattern or fnmatchcase(value, pattern)
                for pattern in patterns
                for value in values
            ):
                return f"its {what} ({', '.join(values) or 'none'}) is not {' or '.join(patterns)}"
        return None


class Rule(Filter):
    rate: Share
    min_per_day: int | None = Field(default=None, ge=1, le=10**9, strict=True)
    """The rate is raised as far as it takes to sample about this many traces a day."""

    @model_serializer(mode="wrap")
    def _without_unset_minimum(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """A policy's id is a digest of its rules, and must not change for a key that is unset."""
        return {k: v for k, v in dump(self).items() if k != "min_per_day" or v is not None}

    def rate_at(self, per_day: float) -> float:
        least = self.min_per_day or 0
        return max(self.rate, least / max(per_day, least, 1))


@dataclass(frozen=True, slots=True)
class SamplingDecision:
    fate: Literal["sampled", "not_sampled", "filtered"]
    probability: float = 0
    filter_reason: str = ""


class Sampling(Rule):
    """The [sampling] table. The first rule that matches a trace sets its rate."""

    rate: Share = 0.05
    salt: str = OWN_NAME
    rules: tuple[Rule, ...] = ()
    flagged_rate: Share | None = None
    """The chance of the other evaluators for a trace that was flagged or disliked."""

    @model_validator(mode="before")
    @classmethod
    def _lend_the_rate(cls, table: Any) -> Any:
        """To each rule that only asks for a least number."""
        if not (isinstance(table, dict) and isinstance(table.get("rules"), list)):
            return table
        usual = {"rate": table.get("rate", cls.model_fields["rate"].default)}
        rules = [
            usual | rule if isinstance(rule, dict) and "min_per_day" in rule else rule
            for rule in table["rules"]
        ]
        return table | {"rules": rules}

    @property
    def groups(self) -> tuple[Rule, ...]:
        """The rules, and last this table for the traces that none of them matches."""
        return (*self.rules, self)

    def group_of(self, head: TraceHead) -> int | None:
        """Its place among `groups`. None if it is filtered out."""
        if is_evaluation_traffic(head.environment, head.name) or self.mismatch(head):
            return None
        return next(at for at, rule in enumerate(self.groups) if not rule.mismatch(head))

    def group_name(self, group: int) -> str:
        if group == len(self.rules):
            return "the traces that no rule matches" if self.rules else "all traffic"
        filters = self.rules[group].model_dump(include=set(Filter.model_fields)).values()
        patterns = ", ".join(pattern for some in filters for pattern in some)
        return f"rule {group + 1} ({patterns or 'any trace'})"

    def minimums_text(self, volumes: Volumes | None) -> list[str]:
        """What each `min_per_day` comes to at that traffic, and what it adds."""
        said = []
        for group, (rule, per_day) in enumerate(zip(self.groups, volumes or (), strict=False)):
            if not rule.min_per_day:
                continue
            opening = f"min_per_day = {rule.min_per_day} for {self.group_name(group)}"
            rate, of = rule.rate_at(per_day), f"about {per_day:,.0f} traces a day"
            if rate == rule.rate:
                said.append(f"{opening} adds nothing to a rate of {rate:g}, at {of}.")
                continue
            said.append(
                f"{opening} raises the rate from {rule.rate:g} to {rate:.3g}: of {of}, "
                f"{rate * per_day:,.0f} are evaluated instead of {rule.rate * per_day:,.0f}."
            )
        return said

    def draw(self, trace_id: str) -> float:
        return uniform(f"sample:{self.salt}", trace_id)

    def is_a_turn(self, head: TraceHead) -> bool:
        """Tags and releases may change within a conversation, and must not cut it."""
        kinds = Filter(environments=self.environments, names=self.names)
        return not (is_evaluation_traffic(head.environment, head.name) or kinds.mismatch(head))

    def decide(self, head: TraceHead) -> SamplingDecision:
        if is_evaluation_traffic(head.environment, head.name):
            return SamplingDecision("filtered", filter_reason="it is an evaluation's own trace")
        if reason := self.mismatch(head):
            return SamplingDecision("filtered", filter_reason=reason)
        rate = next((rule.rate for rule in self.rules if not rule.mismatch(head)), self.rate)
        return SamplingDecision("sampled" if self.draw(head.id) < rate else "not_sampled", rate)


class Policy(Sampling):
    """All that decided what a listing stored. The ledger keeps it, to know each row's chance."""

    sessions: bool = False
    rates: dict[str, tuple[Unit, float]] = Field(default_factory=dict)
    """By instrument, of the evaluators that have a rate of their own."""
    verdict_rates: dict[str, float] = Field(default_factory=dict)
    """By suite: the lowest of those rates among the evaluators that have a say in its verdicts."""
    sessions_by_rate: bool = False
    """Whether every evaluator of sessions is among those."""
    thinned_to: float = 1
    """The share of traffic that those may take while the workers lag."""

    @classmethod
    def of(cls, sampling: Sampling, **more: object) -> Self:
        return cls.model_validate(sampling.model_dump() | more)

    @cached_property
    def id(self) -> str:
        """What the first release did not have counts only where it is set."""
        later = self.model_dump(exclude=_FIRST_KEYS, exclude_defaults=True)
        return digest(self.model_dump(include=_FIRST_KEYS) | later, length=12)

    @cached_property
    def has_minimum(self) -> bool:
        return any(rule.min_per_day for rule in self.groups)

    @cached_property
    def grouping(self) -> str:
        """Equal for policies that sort traffic alike, and so share their counts of it."""
        filters = [rule.model_dump(include=set(Filter.model_fields)) for rule in self.groups]
        return digest(filters, length=12)

    def at(self, volumes: Volumes | None) -> "Policy":
        """With the rates that its minimums ask for at that traffic."""
        if not (volumes and self.has_minimum):
            return self
        *rates, rate = (rule.rate_at(n) for rule, n in zip(self.groups, volumes, strict=True))
        rules = [rule.model_dump() | {"rate": r} for rule, r in zip(self.rules, rates, strict=True)]
        return self.of(self, rate=rate, rules=rules)

    @cached_property
    def reach(self) -> float:
        """The share of all traces that is let in for evaluators with a rate of their own."""
        rates = (rate for unit, rate in self.rates.values() if unit != "session")
        return min(max(rates, default=0), self.thinned_to)

    @cached_property
    def of_sessions(self) -> "Policy":
        """As it applies to a session's id. None is sampled that no evaluator would take."""
        rates = {key: ("trace", r) for key, (unit, r) in self.rates.items() if unit == "session"}
        most = max(rate for _, rate in rates.values()) if self.sessions_by_rate else 1
        rules = [rule.model_dump() | {"rate": min(rule.rate, most)} for rule in self.rules]
        return self.of(self, rates=rates, rate=min(self.rate, most), rules=rules)

    def reaches(self, unit_id: str) -> bool:
        return self.reach >= 1 or (self.reach > 0 and self.draw(unit_id) < self.reach)

    def asks_more_than(self, earlier: "Policy") -> bool:
        """Whether it has an evaluator, or a higher rate, that the earlier one lacked."""
        return any(r > earlier.rates.get(key, ("", 0))[1] for key, (_, r) in self.rates.items())

    @cached_property
    def rate_by_instrument(self) -> dict[str, float]:
        return {key: rate for key, (_, rate) in self.rates.items()} | self.verdict_rates

    def changes_from(self, earlier: "Policy") -> list[str]:
        """In what a user has set. Thinning has an alert, and a changed evaluator its own event."""
        old, new = earlier._as_set(), self._as_set()
        changes = [
            "other rules"
            if key == "rules"
            else f"{key} from {old.get(key, 'none')} to {new.get(key, 'none')}"
            for key in old | new
            if old.get(key) != new.get(key)
        ]
        had, has = (Counter(rate for _, rate in one.rates.values()) for one in (earlier, self))
        pairs = zip_longest(sorted((had - has).elements()), sorted((has - had).elements()))
        return changes + [
            f"an evaluator's own rate from {_setting_text(before)} to {_setting_text(after)}"
            for before, after in dict.fromkeys(pairs)
        ]

    def _as_set(self) -> dict[str, str]:
        table = self.model_dump(include=set(Sampling.model_fields))
        return {key: _setting_text(value) for key, value in table.items()}

    def steered(self, chances: Chances, unit_id: str, found: Iterable[Result]) -> Chances:
        """A flag raises the other evaluators' chance, up to that of the one that flagged.

        A higher one would be a lie: outside that evaluator's sample, nobody knows of the flag.
        """
        rates = self.rate_by_instrument
        flagged = (chances.of(rates.get(one.instrument)) for one in found if is_flagged(one))
        chance = min(self.flagged_rate or 0, max(flagged, default=0) / chances.share)
        return chances.steered_to(chance, self.draw(unit_id))


def _setting_text(value: object) -> str:
    if isinstance(value, tuple):
        return ", ".join(map(_setting_text, value)) or "none"
    return "none" if value is None else str(value).removesuffix(".0")


def as_its_session(turn: TraceHead) -> TraceHead:
    """A session is drawn by its own id, at the highest rate that any of its turns has."""
    return replace(turn, id=turn.session_id or "")


def chance_under(policies: Iterable[Sampling], head: TraceHead) -> float:
    """That at least one policy samples the trace.

    Under one salt the samples lie within each other, and under two they are independent.
    """
    rates: dict[str, float] = {}
    for policy in policies:
        rates[policy.salt] = max(rates.get(policy.salt, 0), policy.decide(head).probability)
    return sum(rates.values()) if len(rates) == 1 else 1 - prod(1 - rate for rate in rates.values())
