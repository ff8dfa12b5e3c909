"""How well the answer's wording is backed by the evidence."""

from collections.abc import Mapping

from shadowscore.scorer.case import Case
from shadowscore.scorer.checks.claims import Claim, Heuristic
from shadowscore.scorer.checks.text import words
from shadowscore.scorer.evaluator import Scale
from shadowscore.scorer.result import Result
from shadowscore.scorer.settings import Share


class Overlap(Heuristic):
    """The share of the answer's words that the evidence holds. Blind to meaning."""

    threshold: Share = 0.5

    def scales(self) -> Mapping[str, Scale]:
        return {"": Scale(kind="numeric")}

    def compare(self, case: Case, claims: tuple[Claim, ...], evidence: list[str]) -> Result:
        known = set(words("\n".join(evidence)))
        used = [word for claim in claims for word in words(claim.text)]
        if not used:
            return Result.not_applicable("the answer has no words to compare")
        share = sum(word in known for word in used) / len(used)
        return Result.graded(share, passed=share >= self.threshold)
