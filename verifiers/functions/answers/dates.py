"""Compares an answer with a key that is a date, a time of day, or both."""

import re
from dataclasses import dataclass
from datetime import date
from functools import cache
from typing import NamedTuple

from afteraction.verifiers.functions.answers.candidates import BadKey, Candidate, decide
from afteraction.verifiers.functions.clock_times import HALF_A_DAY_MINUTES, WrittenTime, written_times
from afteraction.verifiers.functions.time_wording import looks_like_a_range, reworded

_LANGUAGES = ("nl", "pt", "it", "es", "fr", "de", "en")
_LEAP_YEAR = 2000
_DAY = r"\d{1,2}(?!\d)(?:st|nd|rd|th|er)?"
_YEAR = r"(?:(?:,?\s(?:de\s)?|-)(?P<{}>\d{{4}})(?!\d|:\d))?"
_ISO_TIME = re.compile(r"(?<=\d{4}-\d\d-\d\d)T(?=\d)")
_OTHER_DAY_BEFORE = re.compile(r"(?<![\d:])\d{1,2}(?:st|nd|rd|th)?\s?(?:or|and|-|to)\s?$")
_OTHER_DAY_AFTER = re.compile(r"\s?(?:or|and|-|to|/)\s?\d{1,2}(?:st|nd|rd|th)?\b(?![:/-]|\s?[ap]m)")
_SECONDS = re.compile(r"(?<![\d:+-])\d{1,2}:\d\d:(\d\d)")


class Day(NamedTuple):
    year: int | None
    month: int
    day: int


@dataclass(frozen=True)
class WrittenDate:
    start: int
    end: int
    # Two if its day and month could be swapped, with the month first in the first.
    readings: tuple[Day, ...]
    has_month_name: bool

    @property
    def has_year(self) -> bool:
        return self.readings[0].year is not None


@cache
def _month_numbers() -> dict[str, int]:
    from babel.dates import get_month_names

    numbers = {"sept": 9}
    for language in _LANGUAGES:
        for number, name in get_month_names("wide", locale=language).items():
            numbers[name.lower()] = number
    for number, name in get_month_names("abbreviated", locale="en").items():
        numbers[name.lower()] = number
    return numbers


@cache
def _date_pattern() -> re.Pattern[str]:
    month = "(?:" + "|".join(sorted(_month_numbers(), key=len, reverse=True)) + r")\b\.?"
    forms = (
        r"(?P<iso_year>\d{4})[-/.](?P<iso_month>\d{1,2})[-/.](?P<iso_day>\d{1,2})(?!\d)",
        r"(?P<first>\d{1,2})(?P<mark>[-/.])(?P<second>\d{1,2})(?:(?P=mark)(?P<year>\d{4}|\d\d))?(?![\d:]|[/.]\d)",
        rf"(?P<day_before>{_DAY})\.?[\s-](?:of\s|de\s)?(?P<month_after>{month})" + _YEAR.format("year_after_month"),
        rf"(?P<month_before>{month})\s(?:the\s)?(?P<day_after>{_DAY})(?!:)" + _YEAR.format("year_after_day"),
    )
    return re.compile(r"(?<![\w:./])(?:" + "|".join(forms) + ")", re.IGNORECASE)


def written_dates(text: str) -> list[WrittenDate]:
    found = []
    for match in _date_pattern().finditer(text):
        if readings := tuple(filter(_exists, _readings(match))):
            found.append(WrittenDate(*match.span(), readings, bool(match["month_after"] or match["month_before"])))
    return found


def _readings(match: re.Match[str]) -> list[Day]:
    if match["iso_year"]:
        return [Day(int(match["iso_year"]), int(match["iso_month"]), int(match["iso_day"]))]
    written_year = match["year"] or match["year_after_month"] or match["year_after_day"]
    year = int(written_year) if written_year else None
    if year is not None and year < 100:
        year += 2000 if year < 70 else 1900
    if name := match["month_after"] or match["month_before"]:
        day = re.sub(r"\D", "", match["day_before"] or match["day_after"])
        return [Day(year, _month_numbers().get(name.lower().rstrip("."), 0), int(day))]
    first, second = int(match["first"]), int(match["second"])
    if match["mark"] == ".":
        # Dates with dots have the day first. With no year, it is more likely a decimal.
        return [Day(year, second, first)] if year else []
    return list(dict.fromkeys([Day(year, first, second), Day(year, second, first)]))


def _exists(day: Day) -> bool:
    try:
        date(day.year or _LEAP_YEAR, day.month, day.day)
    except ValueError:
        return False
    return True


def is_date(answer: str, key: str) -> bool | None:
    """If the key has a time of day too, the answer must give that as well."""
    answer, key = _ISO_TIME.sub(" ", answer), _ISO_TIME.sub(" ", key)
    keys = written_dates(key)
    if len(keys) != 1:
        raise BadKey(f"the key {key!r} is not one date; write it like 2026-03-14 or March 14")
    candidates = []
    for found in written_dates(answer):
        # In "March 14 or 15", the other day has no month of its own.
        before = answer[max(0, found.start - 10) : found.start]
        has_day_after = not found.has_year and _OTHER_DAY_AFTER.match(answer, found.end)
        has_other_day = has_day_after or _OTHER_DAY_BEFORE.search(before)
        candidates.append(Candidate(found.start, found.end, False if has_other_day else _is_day(found, keys[0])))
    parts = [decide(answer, candidates)]
    if _times_in(key)[1]:
        parts.append(is_time(answer, key))
    if False in parts:
        return False
    return None if None in parts else True


def _is_day(found: WrittenDate, key: WrittenDate) -> bool | None:
    """A key that is written as ambiguously as the answer settles the order. One with no year asks for none."""
    fitting = []
    for reading in found.readings:
        for wanted in key.readings:
            years_differ = None not in (reading.year, wanted.year) and reading.year != wanted.year
            if reading[1:] == wanted[1:] and not years_differ:
                fitting.append(reading)
    if not fitting:
        return False
    if key.has_year and not found.has_year:
        return None
    if len(found.readings) == len(key.readings) == 2:
        return found.readings[0][1:] == key.readings[0][1:]
    return True if len(found.readings) == len(key.readings) == 1 else None


def _times_in(text: str) -> tuple[str, list[WrittenTime]]:
    plain = reworded(text, looks_like_a_range)
    return plain, written_times(plain)


def is_time(answer: str, key: str) -> bool | None:
    """A time with no am or pm is on the 24-hour clock, so 7:00 is not known to be 19:00."""
    keys = _times_in(key)[1]
    if len(keys) != 1:
        raise BadKey(f"the key {key!r} is not one time of day; write it like 19:00")
    wanted = keys[0].minute_of_day
    plain, times = _times_in(answer)
    candidates = []
    for found in times:
        is_right: bool | None = found.minute_of_day == wanted
        if not is_right and found.may_be_either_half and (found.minute_of_day - wanted) % HALF_A_DAY_MINUTES == 0:
            is_right = None
        candidates.append(Candidate(found.start, found.end, is_right))
    seconds = set(_SECONDS.findall(key)) - {"00"}
    return decide(plain, candidates) if seconds <= set(_SECONDS.findall(answer)) else False
