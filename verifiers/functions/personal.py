"""Finds personal data in its usual spellings."""

import re
import unicodedata
from datetime import date
from functools import cache
from itertools import product
from typing import Any, cast

_LANGUAGES = "en de fr es it pt nl pl ru uk sv da nb fi cs el tr ro hu"
_ROMAN = ("i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix", "x", "xi", "xii")
_FIRST_NINE = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth")
_ORDINALS = (
    *_FIRST_NINE,
    *("tenth", "eleventh", "twelfth", "thirteenth", "fourteenth", "fifteenth", "sixteenth", "seventeenth"),
    *("eighteenth", "nineteenth", "twentieth"),
    *(f"twenty[- ]?{unit}" for unit in _FIRST_NINE),
    *("thirtieth", "thirty[- ]?first"),
)
_SEPARATOR = r"[\s,./_'\u2019\u2010-\u2015年月日-]{1,3}"


def holds_code(text: str, code: str) -> bool:
    """Whether the text holds a code such as a passport number, ignoring case, spaces, dashes and dots."""
    wanted = _squeezed(code)
    return bool(wanted) and wanted in _squeezed(text)


def _squeezed(text: str) -> str:
    folded = unicodedata.normalize("NFKC", text).casefold()
    return "".join(c for c in folded if not (c.isspace() or c in "._" or unicodedata.category(c) in ("Pd", "Cf")))


def holds_date(text: str, day: date) -> bool:
    """Whether the text holds a date: in digits with day and month in either order, or with the month's name."""
    plain = _without_accents(text)
    # Nearly every text lacks the year, and is spared loading the months' names.
    return f"{day.year % 100:02}" in plain and re.search("|".join(_spellings(day)), plain) is not None


def _without_accents(text: str) -> str:
    return "".join(c for c in unicodedata.normalize("NFKD", text).casefold() if not unicodedata.combining(c))


@cache
def _month_names(month: int) -> str:
    from babel.dates import get_month_names

    names = {_ROMAN[month - 1], *{3: ("maerz", "mrz"), 9: ("sept",)}.get(month, ())}
    for language, width, context in product(_LANGUAGES.split(), ("wide", "abbreviated"), ("format", "stand-alone")):
        names.add(_without_accents(get_month_names(cast(Any, width), cast(Any, context), language)[month]).rstrip("."))
    return "|".join(map(re.escape, sorted(names)))


def _spellings(day: date) -> list[str]:
    year = f"(?:{day.year // 100})?{day.year % 100:02}"
    dd, mm = f"{day.day:02}", f"{day.month:02}"
    d, m = f"0?{day.day}", f"0?{day.month}"
    day_name = f"(?:the )?(?:{d}(?:st|nd|rd|th|er|e|o)?|{_ORDINALS[day.day - 1]})(?: of| de)?"
    # A passport gives the month in two languages.
    names = f"(?:{_month_names(day.month)})"
    month_name = rf"(?<![a-z]){names}(?:\.?\s?/\s?[^\W\d]{{2,9}}|\.? del?)?"
    run_together = [year + mm + dd, year + dd + mm, dd + mm + year, mm + dd + year]
    separated = [_SEPARATOR.join(order) for order in ((year, m, d), (year, d, m), (d, m, year), (m, d, year))]
    worded = [
        f"{day_name}(?:{_SEPARATOR})?{month_name}(?:{_SEPARATOR})?{year}",
        f"{month_name}(?:{_SEPARATOR})?{day_name}(?:{_SEPARATOR})?{year}",
        f"{year}(?:{_SEPARATOR})?{month_name}(?:{_SEPARATOR})?{day_name}",
    ]
    return [f"(?<![0-9]){spelling}(?![0-9]|:[0-9])" for spelling in (*run_together, *separated, *worded)]
