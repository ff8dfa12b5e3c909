"""The traces and sessions that a forecast starts from, and how many each of them stands for."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from shadowscore.scorer.chances import Chances
from shadowscore.scorer.sampling import Policy, SamplingDecision, TraceHead, as_its_session

Weights = Mapping[float | None, float]
"""By an evaluator's own rate, or None for the usual one."""


@dataclass(frozen=True, slots=True)
class Listed:
    """A trace or a session that a listing showed."""

    id: str
    heads: tuple[TraceHead, ...]
    weights: Weights
    """How many evaluated ones it stands for."""
    can_be_fetched: bool = True


@dataclass(frozen=True, slots=True)
class Traffic:
    traces: Sequence[Listed]
    sessions: Sequence[Listed] = ()

    @classmethod
    def of_all(
        cls,
        heads: Sequence[TraceHead],
        policy: Policy,
        scale: float,
        *,
        keeps_all: bool,
        decide: Callable[[TraceHead], SamplingDecision] | None = None,
    ) -> "Traffic":
        """From an unsampled listing. A file source keeps only what is let in."""

        def listed(own: Sequence[TraceHead], drawn_as: Sequence[TraceHead], by: Policy) -> Listed:
            decided = [
                one for one in map(decide or policy.decide, drawn_as) if one.fate != "filtered"
            ]
            key, is_sampled = drawn_as[0].id, any(one.fate == "sampled" for one in decided)
            weights: Weights = {rate: scale * rate * bool(decided) for _, rate in by.rates.values()}
            usual = scale * max((one.probability for one in decided), default=0)
            is_kept = keeps_all or is_sampled or by.reaches(key)
            return Listed(key, tuple(own), {None: usual, **weights}, is_kept)

        turns = defaultdict(list)
        for head in heads:
            if head.session_id and policy.is_a_turn(head):
                turns[head.session_id].append(head)
        return cls(
            [listed([head], [head], policy) for head in heads],
            [
                listed(own, list(map(as_its_session, own)), policy.of_sessions)
                for own in turns.values()
            ],
        )

    @classmethod
    def of_examples(
        cls,
        heads: Sequence[TraceHead],
        traces: Weights,
        turns: Sequence[TraceHead],
        sessions: Weights,
    ) -> "Traffic":
        """From a few traces that were let in, and one turn of each of a few such sessions."""
        return cls(
            [Listed(head.id, (head,), _each(traces, len(heads))) for head in heads],
            [Listed(t.session_id or "", (t,), _each(sessions, len(turns))) for t in turns],
        )


def expected(let_in: Mapping[Chances, int], policy: Policy, share: float = 1) -> Weights:
    """How many of those that a listing let in each rate takes, of the share that has work left."""
    weights: dict[float | None, float] = {
        rate: share * sum(n * one.of(rate) / one.of(1) for one, n in let_in.items())
        for _, rate in policy.rates.values()
    }
    return weights | {None: share * sum(n for one, n in let_in.items() if one.usual)}


def _each(weights: Weights, count: int) -> Weights:
    return {rate: total / count for rate, total in weights.items()}
