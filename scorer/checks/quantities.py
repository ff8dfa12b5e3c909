"""Reads numbers with their units, however they are written."""

import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

from shadowscore.scorer.checks.reasons import Span

# For each dimension, each unit's spellings and its size in the first unit.
_DIMENSIONS: dict[str, dict[str, float]] = {
    "length": {
        "m meter metre": 1, "mm millimeter millimetre": 1e-3, "cm centimeter centimetre": 0.01,
        "km kilometer kilometre": 1e3, "inch inches": 0.0254, "ft foot feet": 0.3048,
        "yd yard": 0.9144, "mi mile": 1609.344,
    },
    "mass": {
        "g gram": 1, "mg milligram": 1e-3, "mcg μg µg microgram": 1e-6, "kg kilogram kilo": 1e3,
        "lb pound": 453.592, "oz ounce": 28.3495, "tonne": 1e6,
    },
    "volume": {
        "l liter litre": 1, "ml milliliter millilitre": 1e-3, "gal gallon": 3.78541,
        "cup": 0.236588, "tbsp tablespoon": 0.0147868, "tsp teaspoon": 0.00492892,
    },
    "time": {
        "sec second": 1, "ms millisecond": 1e-3, "min minute": 60, "h hr hour": 3600,
        "day": 86400, "wk week": 604800, "month": 2629800, "yr year": 31557600,
    },
    "pressure": {"pa": 1, "kpa": 1e3, "mpa": 1e6, "bar": 1e5, "mbar": 100, "psi": 6894.76},
    "torque": {"nm n·m n-m": 1, "ft-lb lb-ft ft·lb foot-pound": 1.35582},
    "speed": {"km/h kph": 1, "mph": 1.609344},
    "data": {"kb kilobyte": 1, "mb megabyte": 1e3, "gb gigabyte": 1e6, "tb terabyte": 1e9},
    "voltage": {"v volt": 1, "mv": 1e-3, "kv": 1e3},
    "current": {"amp ampere": 1, "ma": 1e-3},
    "power": {"w watt": 1, "kw kilowatt": 1e3, "mw megawatt": 1e6, "hp horsepower": 745.7},
    "frequency": {"hz": 1, "khz": 1e3, "mhz": 1e6, "ghz": 1e9, "rpm": 1 / 60},
    "temperature": {"c ℃ celsius": 1, "f ℉ fahrenheit": 5 / 9},
    "share": {"% ％ percent": 1},
    "dollars": {"$ usd dollar": 1, "cent": 0.01},
    "euros": {"€ eur euro": 1},
    "sterling": {"£ gbp": 1},
}  # fmt: skip
_UNITS = {
    spelling + plural: (dimension, size)
    for dimension, units in _DIMENSIONS.items()
    for spellings, size in units.items()
    for spelling in spellings.split()
    for plural in ("", "s" * (len(spelling) > 1))
}
_MULTIPLIERS = {
    "hundred": 1e2, "k": 1e3, "thousand": 1e3, "万": 1e4, "million": 1e6, "mn": 1e6, "億": 1e8,
    "亿": 1e8, "bn": 1e9, "billion": 1e9, "trillion": 1e12,
}  # fmt: skip
_ONES = "one|two|three|four|five|six|seven|eight|nine"
_TEENS = "ten|eleven|twelve|thirteen|fourteen|fifteen|sixteen|seventeen|eighteen|nineteen"
_TENS = "twenty|thirty|forty|fifty|sixty|seventy|eighty|ninety"
NUMBER_WORDS = {
    **{word: value for value, word in enumerate(f"zero|{_ONES}|{_TEENS}".split("|"))},
    **{word: 10 * tens for tens, word in enumerate(_TENS.split("|"), start=2)},
}
_AFTER = (
    rf"(?: ?(?P<times>(?:{'|'.join(_MULTIPLIERS)})(?![a-z])))?"
    r"(?:[ \u00a0\u202f-]?(?:(?:°|º|degrees?) ?)?"
    r"(?P<unit>[%％€℃℉]|km/h|n[·-]m|(?:ft|foot)[·-](?:lb|pound)s?|lb-ft|[a-zμµ]{1,12}+))?"
)
_IN_DIGITS = (
    # With one class in front, the search skips to the next digit without trying the pattern.
    r"(?P<number>[\d¼½¾](?:(?<=\d)(?:\d{0,2}(?:[ \u00a0\u202f]\d{3}){1,6}(?![\d,.]\d|\d)"
    r"|\d{0,30}+(?:[.,]\d{1,30}+){0,8}+)|(?<!\d)(?<!\d.)))(?=" + _AFTER + ")"
)
_IN_WORDS = rf"\b(?P<number>(?:{_TENS})(?:[ -](?:{_ONES}))?|{_TEENS}|{_ONES})\b(?=" + _AFTER + ")"


class Quantity(NamedTuple):
    span: Span
    readings: tuple[float, ...]
    """`1,250` is one of two numbers, depending on who wrote it."""
    step: float
    """The worth of the last digit that was written."""
    unit: tuple[str, float] | None
    """Its dimension and size."""

    def in_first_unit(self, value: float) -> float:
        if self.unit == _UNITS["f"]:
            value -= 32
        return value * self.unit[1] if self.unit else value


def quantities(lowered: str, *, in_words: bool) -> Iterator[Quantity]:
    """From lower-case text. A number in words counts only with a unit or a multiplier."""
    for match in re.finditer(_IN_DIGITS, lowered):
        readings, step = _readings(match["number"])
        if lowered[match.start() - 1 : match.start()] == "." and match["number"].isdecimal():
            readings = (*readings, float(f".{match['number']}"))
        yield _quantity(match, readings, step)
    for match in re.finditer(_IN_WORDS, lowered) if in_words else ():
        value = sum(NUMBER_WORDS[word] for word in re.split("[ -]", match["number"]))
        quantity = _quantity(match, (value,), 1)
        if quantity.unit or match["times"]:
            yield quantity


def _quantity(match: re.Match[str], readings: tuple[float, ...], step: float) -> Quantity:
    start, end = match.start(), max(match.end(), match.end("times"))
    unit = _UNITS.get(match["unit"])
    times = _MULTIPLIERS.get(match["times"], 1)
    if (sign := match.string[start - 1 : start]) in ("$", "€", "£"):
        start, unit = start - 1, _UNITS[sign]
        if match["unit"] in ("m", "b"):
            end, times = match.end("unit"), 1e6 if match["unit"] == "m" else 1e9
    elif unit:
        end = match.end("unit")
    return Quantity((start, end), tuple(value * times for value in readings), step * times, unit)


def _readings(number: str) -> tuple[tuple[float, ...], float]:
    if number.isdecimal():
        return (float(number),), 1
    if len(number) == 1:
        return (unicodedata.numeric(number),), 0
    *head, last = parts = re.split(r"\D", number)
    marks = re.findall(r"\D", number)
    whole, decimal = float("".join(parts)), float(f"{''.join(head)}.{last}")
    grouped = all(len(part) == 3 for part in parts[1:]) and int(parts[0]) > 0
    if len(marks) == 1 and grouped and marks[0] in ".,":
        return ((whole, decimal), 1) if marks[0] == "," else ((decimal, whole), 0.001)
    if len(set(marks)) == 1 and (grouped or (marks[0] == "," and len(marks) > 1)):
        return (whole, *map(float, parts)) if marks[0] == " " else (whole,), 1
    return (decimal,), 10.0 ** -len(last)
