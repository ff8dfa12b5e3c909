"""What the audit's random draws say about all traffic. A figure that they cannot give is None."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from shadowscore.scorer.review.answers import Standing
from shadowscore.scorer.statistics import corrected
from shadowscore.scorer.statistics.corrected import Estimate, Stratum


@dataclass(frozen=True, slots=True)
class Population:
    """The finished traces of one stratum, each weighted by how many it stands for."""

    count: int = 0
    weight: float = 0
    weight_squared: float = 0


@dataclass(frozen=True, slots=True)
class Draw:
    flagged: bool
    probability: float
    """Of being sampled, judged and drawn."""
    standing: Standing | None = None
    passed: bool | None = None
    blind: bool | None = None
    simulated: bool | None = None


@dataclass(frozen=True, slots=True)
class StratumReport:
    traces: int
    drawn: int
    answered: int
    bad: int
    """Among the answered draws."""
    unanswered: int
    """Drawn and without a verdict, `disputed` and `unsure` ones included."""
    disputed: int
    unsure: int
    bad_share: Estimate | None


@dataclass(frozen=True, slots=True)
class AuditReport:
    unflagged: StratumReport
    flagged: StratumReport
    flagged_share: float | None
    """The failure rate if every flag were right and nothing were missed."""
    recall: Estimate | None
    """The share of bad traces that were flagged."""
    failure_rate: Estimate | None
    if_unanswered_good: float | None
    if_unanswered_bad: float | None
    """With the last, the failure rate's extremes should reviewers be avoiding certain traces."""
    margin: float
    labels_needed: int | None
    """More labels for ±margin. None when that takes more sampled traces."""
    not_blind: int
    simulated: int
    """These two count answered draws."""
    outside: int
    """Finished traces that had no chance: their judges were skipped, or the audit was off."""
    undecided: int = 0
    """Finished traces that nothing failed, and on which an evaluator gave no verdict."""
    best_margin: float | None = None
    """About what labels on all of the audit's traces would give."""
    earlier_instruments: tuple[str, ...] = ()
    """Those that were watched in the range, and no longer are."""


def build_report(
    populations: Mapping[bool, Population], draws: Sequence[Draw], outside: int, margin: float
) -> AuditReport:
    """`populations` is keyed by whether the traces were flagged."""
    sizes = [populations.get(flagged, Population()) for flagged in (True, False)]
    drawn = [[draw for draw in draws if draw.flagged == flagged] for flagged in (True, False)]
    weight = sum(size.weight for size in sizes)
    worth = weight**2 / sum(size.weight_squared for size in sizes) if weight else None

    def strata(unanswered_bad: bool | None = None) -> list[Stratum]:
        return [_stratum(*pair, unanswered_bad) for pair in zip(sizes, drawn, strict=True)]

    flagged, unflagged = strata()
    rate = corrected.failure_rate([flagged, unflagged], sample_size=worth)
    best, worst = (rate and corrected.failure_rate(strata(bad)) for bad in (False, True))
    answered = [draw for draw in draws if draw.passed is not None]
    count, known = sum(size.count for size in sizes), [flagged, unflagged]
    needed = corrected.labels_needed(known, margin, sample_size=worth)
    return AuditReport(
        unflagged=_describe(sizes[1], drawn[1], unflagged),
        flagged=_describe(sizes[0], drawn[0], flagged),
        flagged_share=sizes[0].weight / weight if weight else None,
        recall=corrected.recall(flagged, unflagged, sample_size=worth),
        failure_rate=rate,
        if_unanswered_good=best.estimate if best else None,
        if_unanswered_bad=worst.estimate if worst else None,
        margin=margin,
        labels_needed=None if needed and needed > count - len(answered) else needed,
        best_margin=corrected.margin_with(known, count, sample_size=worth) if count else None,
        not_blind=sum(not draw.blind for draw in answered),
        simulated=sum(bool(draw.simulated) for draw in answered),
        outside=outside,
    )


def _stratum(size: Population, draws: Sequence[Draw], unanswered_bad: bool | None) -> Stratum:
    known = [draw for draw in draws if draw.passed is not None or unanswered_bad is not None]
    bad = [bool(unanswered_bad) if draw.passed is None else not draw.passed for draw in known]
    return Stratum(size.weight, bad, [draw.probability for draw in known])


def _describe(size: Population, draws: Sequence[Draw], stratum: Stratum) -> StratumReport:
    return StratumReport(
        traces=size.count,
        drawn=len(draws),
        answered=len(stratum.bad),
        bad=sum(stratum.bad),
        unanswered=len(draws) - len(stratum.bad),
        disputed=sum(draw.standing == "disputed" for draw in draws),
        unsure=sum(draw.standing == "unsure" for draw in draws),
        bad_share=corrected.bad_share(stratum),
    )
