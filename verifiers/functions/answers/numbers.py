"""Compares an answer with a key that is a number, perhaps with a unit."""

import re
from fractions import Fraction

from afteraction.verifiers.functions.answers.candidates import BadKey, Candidate, blanked, decide
from afteraction.verifiers.functions.answers.dates import WrittenDate, written_dates
from afteraction.verifiers.functions.answers.quantities import Quantity, quantities_in

_LINKS_AND_TIMES = re.compile(r"\bhttps?://\S+|\b\d{1,2}:\d{2}(?::\d{2})?")
# What comes before a number that only says which thing or year is meant.
_NAMES_A_THING = re.compile(r"(?:#|\b(?:no\.|number|id|top|last|past|first|out of)\s)$", re.IGNORECASE)
_NAMES_A_YEAR = re.compile(r"\b(?:in|of|for|since|during|year|q[1-4])\s$", re.IGNORECASE)
_YEARS = range(1900, 2100)
_STEP_NUMBER = re.compile(r"^ *\d{1,2}[.)](?= [^\W\d])", re.MULTILINE)
# Where the agent was, and "one" or "none" as a pronoun.
_NO_COUNT_BEFORE = re.compile(r"\b(?:pages?|step|attempt)\s$", re.IGNORECASE)
_PRONOUN = re.compile(r"\b(?:no|which|the|this|that|each|any)[ -](one)\b|\b(n?one) of\b", re.IGNORECASE)
_NOTHING_THERE = re.compile(r"\bthere (?:are|were) no\b|\bno \w+ (?:were )?found\b", re.IGNORECASE)
# A number that is given again in another unit is rounded.
_ROUNDING = Fraction(1, 100)


def is_number(answer: str, key: str, tolerance: float) -> bool | None:
    """`tolerance` is in the key's own unit."""
    keys = quantities_in(key)
    if len(keys) != 1 or not keys[0].readings:
        raise BadKey(f"the key {key!r} is not one number; write it like 1200, 12.5 km or 15%")
    wanted = keys[0]
    margin = Fraction(str(tolerance))
    text = blanked(answer, _LINKS_AND_TIMES)
    if len(_STEP_NUMBER.findall(text)) > 1:
        text = blanked(text, _STEP_NUMBER)
    dates = [written for written in written_dates(text) if written.has_year or written.has_month_name]
    for written in dates:
        text = text[: written.start] + "x" * (written.end - written.start) + text[written.end :]
    found = quantities_in(text)
    if not found:
        return _without_a_number(text, dates, wanted)
    pronouns = {match.start(match.lastindex or 0) for match in _PRONOUN.finditer(text)}
    right = next((quantity for quantity in found if _is_near(quantity, wanted, margin)), None)
    has_digits = any(not quantity.is_in_words for quantity in found)
    has_the_unit = any(_measure_alike(quantity, wanted) for quantity in found)
    candidates = []
    for quantity in found:
        is_of_another_thing = has_the_unit and not _measure_alike(quantity, wanted)
        # "One" is seldom a number where others are in digits.
        is_only_a_word = has_digits and quantity.is_in_words and quantity.readings[0] <= 1
        before = text[max(0, quantity.start - 10) : quantity.start]
        is_no_count = quantity.start in pronouns or bool(_NO_COUNT_BEFORE.search(before))
        is_aside = is_of_another_thing or is_only_a_word or is_no_count or _is_a_label(quantity, text)
        is_right = _is_near(quantity, wanted, margin)
        if right and _restates(quantity, right):
            is_right, is_aside = True, False
        elif is_right and is_aside and (is_no_count or len(found) > 1):
            is_right, is_aside = None, False
        candidates.append(Candidate(quantity.start, quantity.end, is_right, is_aside))
    return decide(text, candidates)


def _without_a_number(text: str, dates: list[WrittenDate], wanted: Quantity) -> bool | None:
    """Zero may be said with "no", and a year may be given in a date."""
    if wanted.readings[0] == 0:
        if nothing := _NOTHING_THERE.search(text):
            return decide(text, [Candidate(*nothing.span(), is_right=True)])
        return None if re.search(r"(?i)\bno(?:thing|body)?\b", text) else False
    years = [Candidate(date.start, date.end, date.readings[0].year == wanted.readings[0]) for date in dates]
    return decide(text, years)


def _restates(other: Quantity, right: Quantity) -> bool:
    if other.unit == right.unit or not _measure_alike(other, right):
        return False
    return bool(_is_near(other, right, abs(right.readings[0]) * _ROUNDING))


def _measure_alike(first: Quantity, second: Quantity) -> bool:
    return bool(first.unit and second.unit and first.unit.measures == second.unit.measures)


def _is_a_label(quantity: Quantity, text: str) -> bool:
    before = text[max(0, quantity.start - 10) : quantity.start]
    written = text[quantity.start : quantity.end]
    is_year = written.isdecimal() and int(written) in _YEARS and _NAMES_A_YEAR.search(before)
    return bool(is_year or _NAMES_A_THING.search(before))


def _is_near(found: Quantity, wanted: Quantity, tolerance: Fraction) -> bool | None:
    """None if it is so only when read with the point and the comma swapped."""
    for place, reading in enumerate(found.readings):
        if any(abs(reading * factor - wanted.readings[0]) <= tolerance for factor in _conversions(found, wanted)):
            return True if place == 0 else None
    return False


def _conversions(found: Quantity, wanted: Quantity) -> list[Fraction]:
    """What turns the found number into the key's unit. With no unit it is in the key's, and 15% is also 0.15."""
    if found.unit and wanted.unit:
        return [found.unit.size / wanted.unit.size] if _measure_alike(found, wanted) else []
    if found.unit and found.unit.measures == "share":
        return [Fraction(1), found.unit.size]
    if wanted.unit and wanted.unit.measures == "share":
        return [Fraction(1), 1 / wanted.unit.size]
    return [Fraction(1)]
