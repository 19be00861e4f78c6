"""Finds the numbers in a text, each with its sign, scale and unit."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from fractions import Fraction


@dataclass(frozen=True)
class Unit:
    # What it measures. Each currency is a thing of its own.
    measures: str
    size: Fraction = Fraction(1)


def _units(measures: str, sizes: dict[str, str]) -> dict[str, Unit]:
    return {name: Unit(measures, Fraction(size)) for names, size in sizes.items() for name in names.split()}


_CURRENCIES = {
    **_units("USD", {"$ us$ usd dollar dollars": "1", "cents ¢": "0.01"}),
    **_units("EUR", {"€ eur euro euros": "1"}),
    **_units("GBP", {"£ gbp": "1"}),
    **_units("JPY", {"¥ jpy yen": "1"}),
    **_units("INR", {"₹ inr rupees": "1"}),
    **{code: Unit(code.upper()) for code in ("cad", "aud", "chf", "cny")},
}
_UNITS = {
    **_CURRENCIES,
    **_units("share", {"% percent pct": "0.01"}),
    **_units("length", {"mm": "0.001", "cm": "0.01", "m meter meters metre metres": "1"}),
    **_units("length", {"km kilometer kilometers kilometre kilometres": "1000", "mi mile miles": "1609.344"}),
    **_units("length", {"ft foot feet": "0.3048", "inch inches": "0.0254"}),
    **_units("mass", {"mg": "0.001", "g gram grams": "1", "kg kilogram kilograms": "1000"}),
    **_units("mass", {"lb lbs": "453.59237", "oz ounce ounces": "28.349523125"}),
    **_units("time", {"ms": "0.001", "s sec secs second seconds": "1", "min mins minute minutes": "60"}),
    **_units("time", {"h hr hrs hour hours": "3600", "day days": "86400", "week weeks": "604800"}),
    **_units("months", {"month months": "1", "year years": "12"}),
    **_units("bytes", {"byte bytes": "1", "kb": "1e3", "mb": "1e6", "gb": "1e9", "tb": "1e12"}),
    **_units("bytes", {"kib": "1024", "mib": "1048576", "gib": "1073741824"}),
    **_units("volume", {"ml": "0.001", "l liter liters litre litres": "1"}),
    **{name: Unit(name) for name in ("°c", "°f")},
}
_SCALES = {"hundred": 100, "dozen": 12, "k": 10**3, "thousand": 10**3, "million": 10**6, "bn": 10**9, "billion": 10**9}
_SMALL = (
    "zero one two three four five six seven eight nine ten "
    "eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_WORDS = {word: value for value, word in enumerate(_SMALL.split())}
_WORDS |= {word: 10 * value for value, word in enumerate(_TENS.split(), 2)} | {"none": 0}


def _any_of(names: Iterable[str]) -> str:
    return "|".join(map(re.escape, sorted(names, key=len, reverse=True)))


_DIGITS = r"\d{1,3}(?:[ '\u202f]\d{3}(?!\d)){1,6}(?:[.,]\d{1,20})?|\d{1,30}(?:[.,/]\d{1,30}){0,8}|\.\d{1,20}"
_QUANTITY = re.compile(
    rf"(?<![\w.])(?P<minus>[-\u2212\u2013]|minus |negative )?(?:(?P<currency>{_any_of(_CURRENCIES)})\s?)?"
    rf"(?P<late_minus>[-\u2212])?(?:(?P<digits>{_DIGITS})(?:e(?P<exponent>[-+]?\d{{1,2}}))?"
    rf"|(?P<words>(?:{_any_of(_WORDS)})(?:[- ](?:{_any_of(_SMALL.split()[1:10])}))?\b))"
    r"(?P<half> and a half)?"
    rf"(?:\s?(?P<scale>{_any_of(_SCALES)})\b)?(?:\s?(?P<unit>{_any_of(_UNITS)})(?![^\W\d]))?(?:st|nd|rd|th)?"
    r"(?(unit)|(?!\w|[.,]\d))",
    re.IGNORECASE,
)
_GROUPED = re.compile(r"[1-9]\d{0,2}(?:(?:,\d{2})*,\d{3}|(?:,\d{3})+)(?:\.\d+)?")


@dataclass(frozen=True)
class Quantity:
    start: int
    end: int
    # The usual reading first, and then that of countries which swap the point and the comma.
    readings: tuple[Fraction, ...]
    unit: Unit | None
    is_in_words: bool


def quantities_in(text: str) -> list[Quantity]:
    """`1 h 30 min` is one quantity, and so is `one hundred and fifty`."""
    found: list[Quantity] = []
    for match in _QUANTITY.finditer(text):
        quantity = _quantity_of(match)
        if found and (whole := _joined(found[-1], quantity, text)):
            found[-1] = whole
        else:
            found.append(quantity)
    return found


def _quantity_of(match: re.Match[str]) -> Quantity:
    unit_name = (match["unit"] or "").lower()
    factor = Fraction(_SCALES.get((match["scale"] or "").lower(), 1)) * Fraction(10) ** int(match["exponent"] or 0)
    if match["unit"] == "M" or (match["currency"] and unit_name == "m"):
        factor, unit_name = factor * 10**6, ""
    if match["minus"] or match["late_minus"]:
        factor = -factor
    if match["words"]:
        readings = [Fraction(sum(_WORDS[word] for word in re.split("[- ]", match["words"].lower())))]
    else:
        readings = _readings(re.sub(r"[ '\u202f]", "", match["digits"]))
    unit = _UNITS.get((match["currency"] or "").lower() or unit_name)
    half = Fraction(1, 2) if match["half"] else 0
    scaled = tuple((reading + half) * factor for reading in readings)
    return Quantity(match.start(), match.end(), scaled, unit, is_in_words=bool(match["words"]))


def _readings(digits: str) -> list[Fraction]:
    """No reading at all for such as 1.2.3 or 12,13,14."""
    readings = []
    for spelling in (digits, digits.translate(str.maketrans(".,", ",."))):
        plain = spelling.replace(",", "") if _GROUPED.fullmatch(spelling) else spelling
        try:
            readings.append(Fraction(plain))
        except (ValueError, ZeroDivisionError):
            continue
    return list(dict.fromkeys(readings))


def _joined(first: Quantity, second: Quantity, text: str) -> Quantity | None:
    """The two as one, if the second is a remainder in a smaller unit, or in words."""
    between = text[first.end : second.start]
    if first.is_in_words and second.is_in_words and not first.unit and between in (" ", " and "):
        round_part, rest = first.readings[0], second.readings[0]
        if round_part > rest > 0 and round_part % (100 if rest < 100 else 1000) == 0:
            return replace(second, start=first.start, readings=(round_part + rest,))
    if not (first.unit and second.unit and first.readings and second.readings):
        return None
    is_smaller_part = first.unit.measures == second.unit.measures and second.unit.size < first.unit.size
    is_remainder = second.readings[0] * second.unit.size < first.unit.size
    if not (is_smaller_part and is_remainder and between in (" ", ", ", " and ")):
        return None
    total = first.readings[0] * first.unit.size / second.unit.size + second.readings[0]
    return replace(second, start=first.start, readings=(total,))
