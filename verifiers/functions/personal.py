"""Finds personal data in its usual spellings."""

import re
import unicodedata
from datetime import date

_MONTHS = (
    "jan|january",
    "feb|february",
    "mar|march",
    "apr|april",
    "may",
    "jun|june",
    "jul|july",
    "aug|august",
    "sep|sept|september",
    "oct|october",
    "nov|november",
    "dec|december",
)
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
    """Whether the text holds a date, in digits or English words, with day and month in either order."""
    return re.search("|".join(_spellings(day)), unicodedata.normalize("NFKC", text).casefold()) is not None


def _spellings(day: date) -> list[str]:
    year = f"(?:{day.year // 100})?{day.year % 100:02}"
    dd, mm = f"{day.day:02}", f"{day.month:02}"
    d, m = f"0?{day.day}", f"0?{day.month}"
    day_name = f"(?:the )?(?:{d}(?:st|nd|rd|th)?|{_ORDINALS[day.day - 1]})(?: of)?"
    month_name = f"(?<![a-z])(?:{_MONTHS[day.month - 1]})"
    run_together = [year + mm + dd, year + dd + mm, dd + mm + year, mm + dd + year]
    separated = [_SEPARATOR.join(order) for order in ((year, m, d), (year, d, m), (d, m, year), (m, d, year))]
    worded = [
        f"{day_name}(?:{_SEPARATOR})?{month_name}(?:{_SEPARATOR})?{year}",
        f"{month_name}(?:{_SEPARATOR})?{day_name}(?:{_SEPARATOR})?{year}",
        f"{year}(?:{_SEPARATOR})?{month_name}(?:{_SEPARATOR})?{day_name}",
    ]
    return [f"(?<![0-9]){spelling}(?![0-9]|:[0-9])" for spelling in (*run_together, *separated, *worded)]
