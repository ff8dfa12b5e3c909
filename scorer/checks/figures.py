"""Numbers, units and identifiers that the evidence does not hold."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache
from typing import ClassVar, NamedTuple

from shadowscore.scorer.case import Case
from shadowscore.scorer.checks import clock, languages
from shadowscore.scorer.checks.arithmetic import PriceList, worked_out
from shadowscore.scorer.checks.claims import Claim, Heuristic, reading_of
from shadowscore.scorer.checks.known_figures import URL, KnownFigures, bare_url
from shadowscore.scorer.checks.notation import plain_notation
from shadowscore.scorer.checks.numerals import NUMBER_WORDS
from shadowscore.scorer.checks.quantities import Quantity, quantities, totals
from shadowscore.scorer.checks.reasons import Span, listed, located, shortened
from shadowscore.scorer.checks.signs import sign_at, tells_direction
from shadowscore.scorer.checks.sources import (
    argument_texts,
    instructions,
    metadata_texts,
    user_texts,
)
from shadowscore.scorer.checks.structured import SELF_ASSESSMENT
from shadowscore.scorer.checks.text import ascii_words, blank, blanked, same_length_lower, words
from shadowscore.scorer.result import Result

# Numbers that arrange the answer, point at its sources or rate it claim nothing.
_SIGNPOST = (
    r"^[^\w$€£₹¥₩]{0,8}\d{1,2}\\?[.):]+(?!\d)|\(\d\)|\[\^?[\w#@.:/ ,;-]{1,80}\]|【[^】]{1,80}】"
    r"|\b(?:passage|step|source|document|doc|option|method|tip|point)s? ?#?\d{1,2}\b"
    r"(?:(?:,? and |, ?| ?[&-] ?| or )\d{1,2}\b)*|\b\d{1,2}(?= (?:\w+ )?(?:steps|passages|ways)\b)"
    rf"|(?:{SELF_ASSESSMENT})(?: score| level)?[\"'*]{{0,2}}[:=][* ]{{0,3}}[\d.]+%?"
)
_CODE = r"(?<![a-z0-9])(?=[a-z_-]{0,40}+\d)[a-z0-9]++(?>[-_][a-z0-9]++|(?<=\d)\.\d++)*+"
# 40Nm, 1990s, 3rd, 10-15mg, 5-year-old, mid-2020 and USD40 are quantities; 2.4.1 is not.
_QUANTITY = (
    r"(?:mid-|pre-|post-|top-|usd|eur|gbp|inr|chf|rs)?"
    r"(?>-?\d++(?>\.\d++)?+(?>[a-z]{1,7}+)?+)++(?>-[a-z]++)*+"
    r"|\d\d?-[a-z]{3}-\d{2,4}|\d{1,3}(?>\.\d{3})++"
)
_HEDGE = r"(?:about|around|roughly|approx\w*\.?|nearly|almost|over|under|than|~) ?$"
_LATEST_TURNS = 20
_MOST_STEPS = 200
_NEARBY = 60
_LARGEST_COUNT = 12
_COUNTS = NUMBER_WORDS | {"both": 2, "twice": 2, "double": 2}


class _Figure(NamedTuple):
    span: Span
    backed: bool
    quantity: Quantity | None = None
    identifier: str | None = None


class Figures(Heuristic):
    """Flags numbers, units and identifiers that nothing which the model was given holds.

    A right figure on the wrong thing passes. So does a price that follows from others in one step.
    """

    revision: ClassVar[int] = 2

    def claims(self, case: Case) -> tuple[Claim, ...]:
        reading = reading_of(case)
        return tuple(sorted(reading.claims + reading.priced))

    def compare(self, case: Case, claims: tuple[Claim, ...], evidence: list[str]) -> Result:
        return _judged(case, _Given(case, evidence).figures_of(claims))

    def without_evidence(self, case: Case) -> Result:
        """Instructions that name prices speak for prices, and for nothing else."""
        policies = [_known_in(text) for text in instructions(case)]
        figures = [
            figure
            for figure in (_Given(case, []).figures_of(self.claims(case)) if policies else ())
            if (quantity := figure.quantity)
            and quantity.is_money
            and any(policy.has_dimension(quantity.dimension) for policy in policies)
        ]
        return _judged(case, figures) if figures else super().without_evidence(case)


def _judged(case: Case, figures: list[_Figure]) -> Result:
    if not figures:
        return Result.not_applicable("the answer has no figures")
    absent = located(case.answer or "", (one.span for one in figures if not one.backed))
    if not absent["fragments"]:
        return Result.ok()
    named = listed(map(shortened, absent["fragments"]))
    return Result.failed(f"not in the evidence: {named}", **absent)


@lru_cache(maxsize=8)
def _known_in(text: str) -> KnownFigures:
    """The same instructions come with every trace."""
    return KnownFigures(text)


class _Given:
    """All that the model was given. Its own earlier answers are not part of that."""

    def __init__(self, case: Case, evidence: list[str]) -> None:
        self._case = case
        labels = [f"{passage.id} {passage.version or ''}" for passage in case.evidence]
        errors = [call.error for call in case.tool_calls if call.error]
        texts = [*evidence, *metadata_texts(case), *errors, *user_texts(case), *labels]
        self._given = [KnownFigures("\n".join(texts)), *map(_known_in, instructions(case))]
        self._known = [*self._given, KnownFigures(";\n".join(argument_texts(case)))]

    def figures_of(self, claims: Iterable[Claim]) -> list[_Figure]:
        figures = [
            figure._replace(span=(claim.start + figure.span[0], claim.start + figure.span[1]))
            for claim in claims
            for figure in self._figures_in(claim.text)
        ]
        if any(not one.backed and one.quantity and one.quantity.is_money for one in figures):
            return self._with_sums(figures, *self._earlier_prices)
        return figures

    def _figures_in(self, sentence: str) -> list[_Figure]:
        text, found = same_length_lower(sentence), []
        if "://" in text:
            for url in re.finditer(URL, text):
                span = url.start(), url.start() + len(bare_url(url[0]))
                found.append(_Figure(span, any(one.has_url(url[0]) for one in self._known)))
            text = re.sub(URL, blank, text)
        in_words = not NUMBER_WORDS.keys().isdisjoint(ascii_words(text).split())
        whole = text
        if re.search(r"[\d¼½¾⅓⅔]", text):
            whole = plain_notation(text)
            text = re.sub(_SIGNPOST, blank, whole)
            for read in (self._dates, self._times, self._identifiers):
                if figures := list(read(text)):
                    found += figures
                    text = blanked(text, [figure.span for figure in figures])
        elif not in_words:
            return found
        for one in self._quantities(text, in_words):
            turned = one.backed and one.quantity and self._has_wrong_sign(whole, one.quantity)
            found.append(one._replace(backed=False) if turned else one)
        return sorted(found, key=lambda one: one.span)

    def _has_wrong_sign(self, sentence: str, quantity: Quantity) -> bool:
        sign = sign_at(sentence, quantity.span)
        if sign == "either" or (sign == "+" and not any(one.has_a_minus for one in self._given)):
            return False
        # Words may tell the direction of a change or a payment, and only English ones are known.
        is_foreign = languages.may_be_foreign(sentence) and len(sentence.split()) > 4
        if quantity.dimension != "temperature" and (
            is_foreign or tells_direction(sentence, quantity.span)
        ):
            return False
        given = {found for one in self._given for found in one.signs_of(quantity)}
        return given == {"+" if sign == "-" else "-"}

    def _dates(self, text: str) -> Iterator[_Figure]:
        for date in clock.dates(text):
            yield _Figure(date.span, any(one.has_date(date) for one in self._known))

    def _times(self, text: str) -> Iterator[_Figure]:
        for time in clock.times(text):
            yield _Figure(time.span, any(one.has_time(time) for one in self._known))

    def _identifiers(self, text: str) -> Iterator[_Figure]:
        for code in re.finditer(_CODE, text):
            if not re.fullmatch(_QUANTITY, code[0]):
                backed = any(one.has_identifier(code[0]) for one in self._known)
                yield _Figure(code.span(), backed, identifier=code[0])

    def _quantities(self, text: str, in_words: bool) -> Iterator[_Figure]:
        written = list(quantities(text, in_words=in_words))
        in_a_total = {
            part for total, parts in totals(text, written) if self._holds(total) for part in parts
        }
        for quantity in written:
            start, end = quantity.span
            if any(one.has_verbatim(text[start:end]) for one in self._given):
                yield _Figure(quantity.span, True, quantity)
                continue
            hedged = bool(re.search(_HEDGE, text[max(0, start - 16) : start]))
            backed = quantity in in_a_total or self._holds(quantity, hedged=hedged)
            yield _Figure(quantity.span, backed, quantity)

    def _holds(self, quantity: Quantity, *, hedged: bool = False) -> bool:
        # Beside "5 mg", the 5 of "Model 5" does not back "5 g".
        strict = any(one.has_in_another_unit(quantity) for one in self._given)
        # A price that the model made up is no better for having been passed to a tool.
        known = self._given if strict or quantity.is_money else self._known
        return any(one.has_quantity(quantity, hedged=hedged, strict=strict) for one in known)

    @cached_property
    def _prices(self) -> PriceList:
        case = self._case
        records = [
            one for hit in case.evidence for one in (hit.text, hit.metadata | {"id": hit.id})
        ]
        return PriceList([*records, *(call.result for call in case.tool_calls)])

    @cached_property
    def _asked(self) -> list[_Figure]:
        return self._figures_in(self._case.question or "")

    @cached_property
    def _counts_in_words(self) -> set[int]:
        said = words(f"{self._case.question} {self._case.answer}")
        return {_COUNTS[word] for word in _COUNTS.keys() & said}

    @cached_property
    def _earlier_prices(self) -> tuple[set[float], list[float]]:
        """Those that were worked out rightly in earlier turns, and those last spoken of.

        An earlier answer shows the working, and is checked like this one.
        """
        right: set[float] = set()
        latest: list[float] = []
        turns = [one for one in self._case.history if one.role == "assistant"][-_LATEST_TURNS:]
        for turn in turns:
            figures = self._with_sums(self._figures_in(turn.content), right, latest)
            prices = [value for one in figures if one.backed and (value := _price(one))]
            right.update(prices)
            latest = prices or latest
        return right, latest

    def _with_sums(
        self, figures: list[_Figure], right: set[float], latest: list[float]
    ) -> list[_Figure]:
        """A price is backed when it follows from those around it that are."""
        figures = [one._replace(backed=one.backed or _price(one) in right) for one in figures]
        doubted = [at for at, one in enumerate(figures) if not one.backed and _price(one)]
        counts, shares = self._factors(figures)
        for at in doubted[:_MOST_STEPS]:
            earlier, later = figures[max(0, at - _NEARBY) : at], figures[at : at + _NEARBY]
            before = [price for one in earlier if one.backed and (price := _price(one))]
            after = [price for one in later if one.backed and (price := _price(one))]
            # An answer that shows too little of its working goes on from the one before.
            spoken = latest if len(before) + len(after) < 3 else []
            # With more operands, nearly any amount is the sum of some of them.
            operands = [*spoken[-4:], *before[-6:], *after[:4]]
            names = [*dict.fromkeys(one.identifier for one in earlier[::-1] if one.identifier)][
                ::-1
            ]
            possible = worked_out(operands, counts, shares) | self._prices.totals(names, counts)
            if _price(figures[at]) in possible:
                figures[at] = figures[at]._replace(backed=True)
        return figures

    def _factors(self, figures: list[_Figure]) -> tuple[set[float], set[float]]:
        """The counts and the shares that the answer or the question names."""
        named = [one.quantity for one in (*figures, *self._asked) if one.quantity and one.backed]
        counts = {one.readings[0] for one in named if one.dimension in ("", "time")}
        shares = [one.readings[0] / 100 for one in named if one.dimension == "share"]
        counts.update(self._counts_in_words)
        return counts.intersection(range(_LARGEST_COUNT + 1)), set(shares[:3])


def _price(figure: _Figure) -> float | None:
    quantity = figure.quantity
    return round(quantity.readings[0], 2) if quantity and quantity.is_money else None
