"""How well the answer's wording is backed by the evidence."""

import math
import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import NamedTuple

from shadowscore.scorer.case import Case
from shadowscore.scorer.checks.claims import Claim, Heuristic
from shadowscore.scorer.checks.reasons import fragments
from shadowscore.scorer.checks.text import STOP_WORDS, unspaced_runs, word_set, words
from shadowscore.scorer.evaluator import Scale
from shadowscore.scorer.result import Result
from shadowscore.scorer.settings import Share

# Words with which an answer points at its sources or joins its sentences, and list numbers.
_IGNORED = STOP_WORDS | word_set(
    """passage passages document documents text source sources context information question answer
    based given provided provide provides according mentioned mentions states stated suggests
    suggest indicates describes additionally however therefore overall furthermore moreover thus
    hence finally first next following follow steps step note important including include includes
    various several example summary conclusion brief specific yes well like using use used often
    typically generally usually especially particularly due one etc sure don ll ve re d m e g
    0 1 2 3 4 5 6 7 8 9"""
)
_ENDING = re.compile(r"(?:ies|ied|ing|ed|es|ly|s|e|y)$")
# A word or two of the answer's own is paraphrase, so short sentences are padded with backed words.
_PADDING = 2
# Past this many words, doubt is averaged, or every long report would score 0.
_LONG_ANSWER = 150
_DOUBTFUL = 0.15


class _Tally(NamedTuple):
    size: float
    unbacked: float

    @property
    def doubt(self) -> float:
        """Squared, since invented statements bunch their new words and paraphrase spreads them."""
        return (self.unbacked / (self.size + _PADDING)) ** 2


class Overlap(Heuristic):
    """1 when the evidence holds every word of the answer, 0 when it holds none.

    Blind to meaning: the evidence's own words in a false order score 1, and a translation 0.
    """

    threshold: Share = 0.45

    def scales(self) -> Mapping[str, Scale]:
        return {"": Scale(kind="numeric")}

    def compare(self, case: Case, claims: tuple[Claim, ...], evidence: list[str]) -> Result:
        prompt = [message.content for message in case.history if message.role == "system"]
        backed, asked = _terms(evidence), _terms([case.question or "", *prompt])
        tallies = [_tally(claim.text, backed, asked) for claim in claims]
        size, unbacked = (sum(column) for column in zip(*tallies, strict=True))
        if not size:
            return Result.not_applicable("the answer has no words to compare")
        trust = sum(math.log1p(-tally.doubt) for tally in tallies) * min(1, _LONG_ANSWER / size)
        value = math.cbrt(1 - unbacked / size) * math.exp(trust)
        reason = f"{unbacked / size:.0%} of the answer's wording is not in the evidence"
        if value >= self.threshold:
            return Result.graded(value, passed=True, reason=reason)
        doubtful = [
            (claim.start, claim.end)
            for claim, tally in zip(claims, tallies, strict=True)
            if tally.doubt >= _DOUBTFUL or tally.unbacked == tally.size > 0
        ]
        marked = fragments(case.answer or "", doubtful)
        return Result.graded(value, passed=False, reason=reason, fragments=marked)


def _terms(texts: Iterable[str]) -> set[str]:
    """Stems, and for scripts without spaces each character and each pair of them."""
    text = "\n".join(texts)
    terms = set(map(_stem, set(words(text))))
    for run in unspaced_runs(text):
        terms.update(run, _pairs(run))
    return terms


def _tally(sentence: str, backed: set[str], asked: set[str]) -> _Tally:
    """A word that only the question or the prompt has is half backed."""
    stems = [_stem(word) for word in words(sentence) if word not in _IGNORED]
    size: float = len(stems)
    unbacked = sum(0.5 if stem in asked else 1 for stem in stems if stem not in backed)
    for run in unspaced_runs(sentence):
        pairs = _pairs(run) or [run]
        # A character is half a word, and is backed by either pair that it belongs to.
        size += len(run) / 2
        for at in range(len(run)):
            around = pairs[max(0, at - 1) : at + 1]
            if backed.isdisjoint(around):
                unbacked += 0.5 if asked.isdisjoint(around) else 0.25
    return _Tally(size, unbacked)


def _pairs(run: str) -> list[str]:
    return [run[at : at + 2] for at in range(len(run) - 1)]


@lru_cache(maxsize=50_000)
def _stem(word: str) -> str:
    """Cutting a word short serves every language that inflects at the end."""
    return _ENDING.sub("", word[:10])[:6] if len(word) > 3 and word.isalpha() else word
