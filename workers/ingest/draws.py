"""Which of a listing's traces are stored, and with what chances under all policies so far."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

from shadowscore.scorer.chances import Chances
from shadowscore.scorer.sampling import Policy, TraceHead, chance_under


@dataclass(slots=True)
class Draws:
    """Of one page's traces or sessions, by id."""

    if_new: dict[str, Chances] = field(default_factory=dict)
    """Of those that are wanted now."""
    if_stored: dict[str, tuple[datetime, Chances]] = field(default_factory=dict)
    """Of those that any policy may have stored, with their time."""
    asked_more: set[str] = field(default_factory=set)
    """Those that may lack an evaluator which was added, or given a higher rate."""

    def add(self, head: TraceHead, now: Policy, earlier: Sequence[Policy], share: float) -> str:
        """Gives its fate under the present policy."""
        decision = now.decide(head)
        is_sampled = decision.fate == "sampled"
        reach = 0 if decision.fate == "filtered" else now.reach
        is_wanted = is_sampled or (reach > 0 and now.reaches(head.id))
        stored = new = decision.probability * is_sampled
        if earlier:
            missed = [policy for policy in earlier if policy.decide(head).fate != "sampled"]
            was_sampled = is_sampled or len(missed) < len(earlier)
            stored = chance_under([now, *earlier], head) * was_sampled
            # If it is new, no policy that would have stored it has seen it.
            new = chance_under([now, *missed], head) * is_sampled
            if is_wanted and any(map(now.asks_more_than, earlier)):
                self.asked_more.add(head.id)
        if is_wanted or stored:
            chances = Chances(stored * share, reach, 0, share)
            if head.id in self.if_stored:
                chances |= self.if_stored[head.id][1]
            self.if_stored[head.id] = (head.start, chances)
        if is_wanted:
            chances = Chances(new * share, reach, 0, share)
            self.if_new[head.id] = (
                chances | self.if_new[head.id] if head.id in self.if_new else chances
            )
        return decision.fate
