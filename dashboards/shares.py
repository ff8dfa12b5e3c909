"""The shares that some alerts are about. Their pages chart these, and not the score's mean."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from shadowscore.ledger.scores.outcome_filter import Outcome
from shadowscore.scorer.alerts import AlertKind
from shadowscore.scorer.drift.absence import applied_share, decided_share
from shadowscore.scorer.tally import Tally


@dataclass(frozen=True, slots=True)
class Share:
    title: str
    """Takes the score's `name` and its `unit`."""
    of: Callable[[Tally], Tally]
    """Its mean is the share, and `failed` counts the results that are amiss."""
    amiss: Outcome
    amiss_text: str
    is_rise_bad: bool = True


def _opposite(share: Tally) -> Tally:
    return replace(share, total=share.weight - share.total)


SHARES: dict[AlertKind, Share] = {
    "review_load": Share("The share of {unit}s flagged for review", _opposite, "failed", "flagged"),
    "unscored": Share(
        "The share of {name} results without a verdict",
        lambda tally: _opposite(decided_share(tally)),
        "unscored",
        "without a verdict",
    ),
    "not_applicable": Share(
        "How often {name} applied",
        applied_share,
        "not_applicable",
        "not applicable",
        is_rise_bad=False,
    ),
}
