"""Numbers, units and identifiers that the evidence does not hold."""

import math
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from shadowscore.scorer.case import Case
from shadowscore.scorer.checks.claims import Claim, Heuristic
from shadowscore.scorer.checks.quantities import NUMBER_WORDS, Quantity, quantities
from shadowscore.scorer.checks.reasons import Span, fragments, listed, shortened
from shadowscore.scorer.checks.sources import conversation_texts
from shadowscore.scorer.checks.text import blank, words
from shadowscore.scorer.result import Result

# Numbers that arrange the answer or point at its sources claim nothing.
_SIGNPOST = (
    r"^\W{0,8}\d{1,2}[.):]+(?!\d)|\(\d\)|\[\^?[\w#@.:/ ,;-]{1,80}\]"
    r"|\b(?:passage|step|source|document|doc|option|method|tip|point)s? ?#?\d{1,2}\b"
    r"(?:(?:,? and |, ?| ?[&-] ?| or )\d{1,2}\b)*|\b\d{1,2}(?= (?:\w+ )?(?:steps|passages|ways)\b)"
)
_URL = r"https?://[^\s<>\"'`)\]]++"
_CODE = r"(?<![a-z0-9])(?=[a-z_-]{0,40}+\d)[a-z0-9]++(?:[-_][a-z0-9]++|(?<=\d)\.\d++)*+"
# 40Nm, 1990s, 3rd, 10-15mg, 5-year-old and mid-2020 are quantities; 2.4.1 is not.
_QUANTITY = r"(?:mid-|pre-|post-|top-)?(?:-?\d++(?:\.\d++)?+(?:[a-z]{1,7}+)?+)++(?:-[a-z]++)*+"
_HEDGE = r"(?:about|around|roughly|approx\w*\.?|nearly|almost|over|under|than|~) ?$"
_MONTHS = "january february march april may june july august september october november december"
_NAMED_NUMBERS = {
    **NUMBER_WORDS,
    **{month: number for number, month in enumerate(_MONTHS.split(), start=1)},
    "first": 1, "second": 2, "twice": 2, "third": 3, "fourth": 4, "fifth": 5, "dozen": 12,
}  # fmt: skip
_ROUNDING, _HEDGED_ROUNDING = 0.02, 0.1


class Figures(Heuristic):
    """Flags numbers, units and identifiers that are in neither the evidence nor the conversation.

    A right figure on the wrong thing passes, and a sum that the answer worked out is flagged.
    """

    def compare(self, case: Case, claims: tuple[Claim, ...], evidence: list[str]) -> Result:
        labels = [f"{passage.id} {passage.version or ''}" for passage in case.evidence]
        known = _Known("\n".join([*evidence, *conversation_texts(case), *labels]).lower())
        figures = [
            ((claim.start + start, claim.start + end), backed)
            for claim in claims
            for (start, end), backed in known.figures_in(claim.text)
        ]
        if not figures:
            return Result.not_applicable("the answer has no figures")
        absent = fragments(
            case.answer or "", sorted(span for span, backed in figures if not backed)
        )
        if not absent:
            return Result.ok()
        reason = f"not in the evidence: {listed(map(shortened, absent))}"
        return Result.failed(reason, fragments=absent)


class _Known:
    """The figures in lower-case text. Each index is built when an answer first needs it."""

    def __init__(self, text: str) -> None:
        self._text = text

    def figures_in(self, sentence: str) -> Iterator[tuple[Span, bool]]:
        """Where each figure is, and whether it is known."""
        # İ is the one letter whose lower case is longer, which would shift every position.
        text = sentence.replace("İ", "i").lower()
        if "://" in text:
            for url in re.finditer(_URL, text):
                yield (url.start(), url.start() + len(_bare(url[0]))), _bare(url[0]) in self._urls
            text = re.sub(_URL, blank, text)
        if re.search(r"\d", text):
            text = re.sub(_SIGNPOST, blank, text)
            codes = [code for code in re.finditer(_CODE, text) if _is_identifier(code[0])]
            for code in codes:
                yield code.span(), "".join(words(code[0])) in self._identifiers
            if codes:
                text = re.sub(_CODE, lambda m: blank(m) if _is_identifier(m[0]) else m[0], text)
        for quantity in quantities(text, in_words=not NUMBER_WORDS.keys().isdisjoint(words(text))):
            start = quantity.span[0]
            hedged = re.search(_HEDGE, text[max(0, start - 16) : start])
            yield quantity.span, self._holds(quantity, hedged=bool(hedged))

    def _holds(self, quantity: Quantity, *, hedged: bool) -> bool:
        for value in quantity.readings:
            slack = (
                value * _HEDGED_ROUNDING if hedged else min(quantity.step / 2, value * _ROUNDING)
            )
            if self._near("bare" if quantity.unit else "any", value, slack):
                return True
            if quantity.unit:
                dimension, size = quantity.unit
                if self._near(dimension, quantity.in_first_unit(value), slack * size):
                    return True
        return any(value in self._named for value in quantity.readings)

    def _near(self, index: str, value: float, slack: float) -> bool:
        values = self._values.get(index, [])
        slack += abs(value) * 1e-15 + math.ulp(1)
        at = bisect_left(values, value - slack)
        return at < len(values) and values[at] <= value + slack

    @cached_property
    def _values(self) -> dict[str, list[float]]:
        """Sorted: `any` has all, `bare` those without a unit, and each dimension its own."""
        found = defaultdict(set)
        in_words = not NUMBER_WORDS.keys().isdisjoint(self._vocabulary)
        for quantity in quantities(self._text, in_words=in_words):
            for value in quantity.readings:
                found["any"].add(value)
                found[quantity.unit[0] if quantity.unit else "bare"].add(
                    quantity.in_first_unit(value)
                )
        return {index: sorted(values) for index, values in found.items()}

    @cached_property
    def _named(self) -> set[float]:
        return {_NAMED_NUMBERS[word] for word in _NAMED_NUMBERS.keys() & self._vocabulary}

    @cached_property
    def _words(self) -> list[str]:
        return words(self._text)

    @cached_property
    def _vocabulary(self) -> set[str]:
        return set(self._words)

    @cached_property
    def _identifiers(self) -> set[str]:
        """PX-200, PX 200 and px200 are one identifier, of up to six parts."""
        parts = self._words
        near_digits = {
            start
            for at, part in enumerate(parts)
            if not part.isalpha()
            for start in range(max(0, at - 3), at + 1)
        }
        return {"".join(parts[at : at + count]) for at in near_digits for count in range(1, 7)}

    @cached_property
    def _urls(self) -> set[str]:
        return {_bare(url) for url in re.findall(_URL, self._text)}


def _is_identifier(token: str) -> bool:
    return not re.fullmatch(_QUANTITY, token) and not re.fullmatch(r"\d{1,3}(?:\.\d{3})++", token)


def _bare(url: str) -> str:
    return url.rstrip("/.,;:!?*\\")
