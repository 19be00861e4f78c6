"""Finds the days that a text names, by weekday, by date or as "tomorrow", and compares each with a given day."""

import re
from dataclasses import dataclass
from datetime import date

_WEEKDAYS = (
    "monday|montag|lundi|lunes",
    "tuesday|tues?|dienstag|mardi|martes",
    "wednesday|weds|mittwoch|mercredi|miércoles",
    "thursday|thu|thurs?|donnerstag|jeudi|jueves",
    "friday|fri|freitag|vendredi|viernes",
    "saturday|samstag|sonnabend|samedi|sábado",
    "sunday|sonntag|dimanche|domingo",
)
# These are words too, so they count only with a capital letter, or next to a number.
_SHORT_WEEKDAYS = {"mon": 0, "wed": 2, "sat": 5, "sun": 6}
_MONTHS = (
    "jan(?:uary?)?",
    "feb(?:ruary?)?",
    "mar(?:ch)?|märz",
    "apr(?:il)?",
    "may|mai",
    "jun[ei]?",
    "jul[yi]?",
    "aug(?:ust)?",
    "sep(?:t|tember)?",
    "o[ck]t(?:ober|obre)?",
    "nov(?:ember|embre)?",
    "de[cz](?:ember)?",
)
_DAYS_AHEAD = {"today": 0, "tonight": 0, "this evening": 0, "heute": 0, "tomorrow": 1, "day after tomorrow": 2}

_DAY = r"(?:3[01]|[12][0-9]|0?[1-9])"
_ORDINAL = r"(?:st|nd|rd|th)"
_MONTH = "|".join(_MONTHS)
_SHORT = "|".join(_SHORT_WEEKDAYS)
_NOT_IN_A_NUMBER = r"(?<![\w$€£¥])(?<![0-9][:./])"
_NOT_A_PLACE = r"(?!\s(?:st|street|ave?|avenue|rd|road|lane|floor|terrace|room|market)\b)"
_FORMS = (
    r"\b(?P<iso>[0-9]{4}-[0-9]{2}-[0-9]{2})",
    rf"(?:\bthe\s)?{_NOT_IN_A_NUMBER}(?P<day_first>{_DAY})(?:{_ORDINAL}|\.)?(?:\sof)?[\s-]?(?P<month_last>{_MONTH})\b"
    # In "for 4 Oct 16" the day comes after the month.
    rf"(?!\.?\s{_DAY}{_ORDINAL}?\b(?![:.][0-9]|\s?(?:uhr|people|of\sus)))",
    rf"\b(?P<month_first>{_MONTH})\.?\s?(?:the\s)?(?P<day_last>{_DAY}){_ORDINAL}?\b",
    # 24/7, a rating of 4/5 and a share of 3/4 are no dates.
    rf"{_NOT_IN_A_NUMBER}(?!24/7|[1-5]/[2-5](?![0-9/]))(?P<numbers>{_DAY}(?:/{_DAY}|\.(?:0[1-9]|1[0-2]|[1-9](?=\.[0-9]))))"
    r"(?:[./](?:20)?[0-9]{2})?(?![0-9]|\s?[$€£%])",
    rf"(?:\bthe\s)?{_NOT_IN_A_NUMBER}(?P<ordinal>{_DAY}){_ORDINAL}\b(?=\s*(?:$|[^\w\s]|at\b|from\b))",
    rf"\b(?P<weekday>{'|'.join(_WEEKDAYS)})\b{_NOT_A_PLACE}",
    rf"\b(?P<short>(?-i:(?=[A-Z]))(?:{_SHORT})|(?<=\bon )(?:{_SHORT})|(?<=#\s)(?:{_SHORT})"
    rf"|(?:{_SHORT})(?=\W+(?:at\s)?[0-9#]))\b{_NOT_A_PLACE}",
    rf"\b(?P<relative>{'|'.join(_DAYS_AHEAD)})\b",
)
# 2030 may be a time or a house number too.
_YEAR = re.compile(r"(?i)(?:,?\s|[./])(20[23][0-9])\b(?![:.][0-9]|\s?(?:h|hrs|uhr)\b|\s\w+\s(?:st|r[do]|av))")
_NAMED_DAY = re.compile("(?i)" + "|".join(_FORMS))


@dataclass(frozen=True)
class NamedDay:
    """A day, and where a text names it."""

    # Whether it is the day that was asked about. None for "tomorrow" in a text of unknown date.
    is_the_day: bool | None
    start: int
    end: int


def named_days(text: str, day: date, written_on: date | None) -> list[NamedDay]:
    """Finds the days in a text whose clock times have been overwritten with `#`."""
    return [NamedDay(_is_the_day(found, day, written_on), *found.span()) for found in _NAMED_DAY.finditer(text)]


def _is_the_day(found: re.Match[str], day: date, written_on: date | None) -> bool | None:
    if found["iso"]:
        return found["iso"] == day.isoformat()
    if _year_of(found) not in (None, day.year):
        return False
    if month := found["month_first"] or found["month_last"]:
        day_of_month = int(found["day_first"] or found["day_last"])
        return day_of_month == day.day and _matches(_MONTHS[day.month - 1], month)
    if found["numbers"]:
        # The day and the month may come in either order.
        return sorted(map(int, re.split("[./]", found["numbers"]))) == sorted((day.day, day.month))
    if found["ordinal"]:
        return int(found["ordinal"]) == day.day
    if found["weekday"]:
        return _matches(_WEEKDAYS[day.weekday()], found["weekday"])
    if found["short"]:
        return _SHORT_WEEKDAYS.get(found["short"].casefold()) == day.weekday()
    if written_on is None:
        return None
    return (day - written_on).days == _DAYS_AHEAD.get(found["relative"].casefold())


def _year_of(found: re.Match[str]) -> int | None:
    if not (found["month_first"] or found["month_last"] or found["numbers"]):
        return None
    year = _YEAR.match(found.string, found.end("numbers") if found["numbers"] else found.end())
    return int(year[1]) if year else None


def _matches(pattern: str, word: str) -> bool:
    return re.fullmatch(pattern, word, re.IGNORECASE) is not None
