"""Pairwise verdicts, mapped back to the candidates and summed up."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from math import isclose
from typing import Literal

from shadowscore.scorer.case import Record
from shadowscore.scorer.gate.run import PairedChange
from shadowscore.scorer.judges.pairwise import Pair
from shadowscore.scorer.statistics.agreement import label_kappa
from shadowscore.scorer.statistics.intervals import share_interval

_SIMILAR_LENGTH = 0.8
_POINTS = {"a": 1, "b": 0, "tie": 0.5, "both_bad": 0.5}


class WinRate(Record):
    """A tie counts as half a win."""

    rate: float | None
    of: int
    low: float | None
    high: float | None

    @property
    def text(self) -> str:
        if self.rate is None:
            return "unknown (0 pairs)"
        return f"{self.rate:.1%} of {self.of:,} (95%: {self.low:.1%} to {self.high:.1%})"

    @property
    def opposite(self) -> "WinRate":
        """The other side's."""
        rate, low, high = (None if x is None else 1 - x for x in (self.rate, self.high, self.low))
        return WinRate(rate=rate, of=self.of, low=low, high=high)


class Comparison(Record):
    """The ledger stores these, so add only optional fields."""

    version: Literal[1] = 1
    name: str = ""
    judge: str | None = None
    """None when the verdicts were recorded."""
    prompt_hash: str | None = None
    pairs: int
    consistent: int
    inconsistent: int
    """They are among the ties."""
    a_wins: int
    b_wins: int
    ties: int
    both_bad: int
    unscored: int
    position_consistency: float | None
    win_rate: WinRate
    """Of answer_a."""
    length_matched_win_rate: WinRate
    labelled: int
    kappa: float | None
    kappa_ab: float | None
    kappa_ba: float | None
    right_ab: int
    right_ba: int
    right_both: int
    matrix: dict[str, dict[str, WinRate]]
    """Each model's win rate against each other one."""
    runs: tuple[str, str] | None = None
    """The ids of A and B, where two runs were compared."""
    scores: tuple[PairedChange, ...] = ()
    """From run A to run B."""
    notes: tuple[str, ...] = ()
    length_matched_matrix: dict[str, dict[str, WinRate]] = {}  # noqa: RUF012

    @property
    def is_by_model(self) -> bool:
        """A file may have each model in both columns, and then a column's rate means nothing."""
        return bool(self.matrix) and not self.runs

    @property
    def headline(self) -> str:
        if not self.is_by_model:
            sides = ("A", "B"), (self.win_rate, self.length_matched_win_rate)
            return _duel(*sides) if self.win_rate.of else "No pair has a verdict."
        if len(self.matrix) == 2:
            one, other = self.matrix
            matched = self.length_matched_matrix.get(one, {}).get(other)
            return _duel((one, other), (self.matrix[one][other], matched))
        totals = {model: _overall(rates.values()) for model, rates in self.matrix.items()}
        best = max(rate for rate, _ in totals.values())
        leaders = ", ".join(
            f"{model}, with {rate:.1%} of {of:,}"
            for model, (rate, of) in totals.items()
            if isclose(rate, best)
        )
        return (
            f"The highest win rate among {len(totals)} models: {leaders}. "
            "It depends on whom each one met, so read the table too."
        )


def _duel(names: tuple[str, str], rates: tuple[WinRate, WinRate | None]) -> str:
    """From the leader's side. `rates` are the first one's, on all pairs and at similar lengths."""
    (leader, other), (rate, matched) = names, rates
    if (rate.rate or 0) < 0.5:
        leader, other, rate, matched = other, leader, rate.opposite, matched and matched.opposite
    is_clear = (rate.low or 0) > 0.5
    opening = (
        f"{leader} beats {other}" if is_clear else f"Neither {leader} nor {other} is clearly better"
    )
    similar = f" At similar lengths: {matched.text}." if matched else ""
    return f"{opening}. {leader}'s win rate: {rate.text}.{similar}"


def _overall(rates: Collection[WinRate]) -> tuple[float, int]:
    pairs = sum(one.of for one in rates)
    return sum((one.rate or 0) * one.of for one in rates) / pairs, pairs


def votes(pair: Pair) -> tuple[str | None, str | None]:
    """For candidate `a` or `b`, or `tie` or `both_bad`, in each order."""
    ab, ba = pair.verdicts or (None, None)
    return (
        ab and {"A_better": "a", "B_better": "b"}.get(ab, ab),
        ba and {"A_better": "b", "B_better": "a"}.get(ba, ba),
    )


def winner(pair: Pair) -> str | None:
    first, second = votes(pair)
    return None if not (first and second) else first if first == second else "tie"


def compare(pairs: Sequence[Pair]) -> Comparison:
    scored = [pair for pair in pairs if winner(pair)]
    outcomes = Counter(map(winner, scored))
    consistent = sum(len(set(votes(pair))) == 1 for pair in scored)
    right = [
        [_as_human(vote) == pair.human for vote in votes(pair)] for pair in pairs if pair.human
    ]
    return Comparison(
        pairs=len(pairs),
        consistent=consistent,
        inconsistent=len(scored) - consistent,
        a_wins=outcomes["a"],
        b_wins=outcomes["b"],
        ties=outcomes["tie"],
        both_bad=outcomes["both_bad"],
        unscored=len(pairs) - len(scored),
        position_consistency=consistent / len(scored) if scored else None,
        win_rate=_win_rate([(pair, True) for pair in scored]),
        length_matched_win_rate=_win_rate([(pair, True) for pair in scored if _is_matched(pair)]),
        labelled=len(right),
        kappa=_kappa(pairs, [winner(pair) for pair in pairs]),
        kappa_ab=_kappa(pairs, [votes(pair)[0] for pair in pairs]),
        kappa_ba=_kappa(pairs, [votes(pair)[1] for pair in pairs]),
        right_ab=sum(ab for ab, _ in right),
        right_ba=sum(ba for _, ba in right),
        right_both=sum(map(all, right)),
        matrix=_matrix(scored),
        length_matched_matrix=_matrix([pair for pair in scored if _is_matched(pair)]),
    )


def _as_human(vote: str | None) -> str | None:
    return "tie" if vote == "both_bad" else vote


def _kappa(pairs: Sequence[Pair], judged: Sequence[str | None]) -> float | None:
    both = [(p.human, _as_human(v)) for p, v in zip(pairs, judged, strict=True) if p.human and v]
    return label_kappa(*zip(*both, strict=True)) if both else None


def _is_matched(pair: Pair) -> bool:
    shorter, longer = sorted((len(pair.answer_a), len(pair.answer_b)))
    return shorter >= _SIMILAR_LENGTH * longer > 0


def _win_rate(sides: Sequence[tuple[Pair, bool]]) -> WinRate:
    """Each pair comes with whether the candidate in question gave answer_a."""
    points = [abs((not is_a) - _POINTS[str(winner(pair))]) for pair, is_a in sides]
    groups = [pair.group or position for position, (pair, _) in enumerate(sides)]
    low, high = share_interval(points, groups) or (None, None)
    rate = sum(points) / len(points) if points else None
    return WinRate(rate=rate, of=len(points), low=low, high=high)


def _matrix(scored: Sequence[Pair]) -> dict[str, dict[str, WinRate]]:
    met: defaultdict[str, defaultdict[str, list[tuple[Pair, bool]]]] = defaultdict(
        lambda: defaultdict(list)
    )
    for pair in scored:
        if pair.model_a and pair.model_b and pair.model_a != pair.model_b:
            met[pair.model_a][pair.model_b].append((pair, True))
            met[pair.model_b][pair.model_a].append((pair, False))
    return {
        model: {other: _win_rate(met[model][other]) for other in sorted(met[model])}
        for model in sorted(met)
    }
