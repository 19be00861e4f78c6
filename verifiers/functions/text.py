"""Finds links, names, clock times and amounts of money in what an agent wrote."""

import re
from decimal import Decimal

from afteraction.schemas.values import clean_text

_URL = re.compile(
    r"(?i)\bhttps?://[^\s<>\"]{1,4096}|(?<![\w@./-])(?:[a-z0-9-]{1,63}\.){1,6}[a-z]{2,24}/[^\s<>\"]{0,4096}"
)

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_WEEKDAY = r"(?:mon|tues?|wed(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?|sun)(?:day|\.)?"
_MERIDIEM = r"\s?([ap])\.?\s?m(?![a-z0-9])\.?"
_TWELVE = r"(1[0-2]|0?[1-9])(?:[:.]([0-5][0-9]))?(?::[0-5][0-9])?"
_NOT_IN_A_NUMBER = r"(?<![0-9$€£¥])(?<![0-9][:./])"
_DASH = r"[-\u2010-\u2015~]"
_TIME_CUE = r"(?:at|dep|departs|departure|departing|leaves|time):?\s"
# Not the start of a longer number, a 12-hour time, or an address such as "at 1435 Main St".
_NO_OTHER_MEANING = r"(?![0-9]|\s?[ap]\.?m\b|\s\w+\s(?:st|r[do]|av))"
_NO_AMOUNT = r"(?![0-9]|\.[0-9]|\s?(?:[$€£¥%]|usd|eur))"
_CLOCK_TIME = re.compile(
    "(?i)"
    + "|".join(
        (
            # These numbers are passed over, so that "Oct 6 - 7pm" and "table for 4 - 7pm" are not ranges.
            rf"\b(?:{_MONTH}|table for|party of)\s[0-9]{{1,2}}(?=\s{_DASH}\s)",
            # Between a day of the week and a time, 16.10 is a date.
            rf"\b{_WEEKDAY},?\s(?:1[3-9]|2[0-3])\.(?:0[1-9]|1[0-2])(?=\.?,?\s(?:at\s)?[0-9]{{1,2}}(?:[:.][0-9]|\s?[ap]m))",
            rf"(?<=between )(?P<between>{_TWELVE}\s(?:and|&)\s{_TWELVE}{_MERIDIEM})",
            rf"{_NOT_IN_A_NUMBER}(?P<range>{_TWELVE}\s?(?:{_DASH}|to|till|until)\s?{_TWELVE}{_MERIDIEM})",
            rf"{_NOT_IN_A_NUMBER}(?P<twelve>{_TWELVE}{_MERIDIEM})",
            rf"{_NOT_IN_A_NUMBER}(?P<full>([01]?[0-9]|2[0-3])[:h]([0-5][0-9]))(?::[0-5][0-9])?(?![0-9])",
            # 9.35 and 1435 are times only where the words around them say so, and 14.35 unless they say otherwise.
            rf"\b{_TIME_CUE}(?P<cued>([01][0-9]|2[0-3]|[0-9](?=\.))\.?([0-5][0-9])){_NO_OTHER_MEANING}",
            rf"{_NOT_IN_A_NUMBER}(?<![$€£¥] )(?P<dotted>(1[3-9]|2[0-3])\.([0-5][0-9])){_NO_AMOUNT}",
            rf"{_NOT_IN_A_NUMBER}(?P<military>([01][0-9]|2[0-3])\.?([0-5][0-9]))\s?(?:h|hrs|hours|uhr)\b",
            r"\b(?:12\s)?(?P<word>noon|midday|midnight)\b",
        )
    )
)

_CURRENCY = r"[$€£¥₹]|\b(?:USD|EUR|GBP|CAD|AUD|CHF)"
_AMOUNT = re.compile(
    rf"(?P<minus>(?<!\S)[-\u2212])?(?P<before>(?:{_CURRENCY})\s?)?(?<![0-9])(?<![0-9][.,:/])"
    r"(?P<number>[0-9]{1,3}(?:[ '][0-9]{3}){1,4}[.,][0-9]{2}(?![0-9])|[0-9]++(?:[.,][0-9]++)*+)"
    r"(?P<after>\s?(?:[$€£¥₹](?!\s?[0-9])|(?:USD|EUR|GBP|CAD|AUD|CHF)\b))?(?P<unit>\s?(?:%|[apAP]\.?[mM]\b))?"
)
_DECIMAL_POINT = re.compile(r"([0-9]{1,15}|[0-9]{1,3}(?:[, '][0-9]{3}){1,4})(?:\.([0-9]{1,6}))?")
_DECIMAL_COMMA = re.compile(r"([0-9]{1,15}|[0-9]{1,3}(?:[. '][0-9]{3}){1,4}),([0-9]{2})")


def urls(text: str) -> list[str]:
    """The links in a text, in order, without the punctuation that follows them."""
    return [_trimmed(found) for found in _URL.findall(text)]


def _trimmed(url: str) -> str:
    # Chat apps mark bold text with stars, and an emoji or an ellipsis may follow with no space.
    while url[-1] in ".,;:!?'*~]" or not (url[-1].isascii() or url[-1].isalnum()):
        url = url[:-1]
    return _trimmed(url[:-1]) if url.endswith(")") and url.count("(") < url.count(")") < 20 else url


def without_urls(text: str) -> str:
    return _URL.sub(" ", text)


def has_word(text: str, word: str) -> bool:
    """Whether the text holds a word or phrase whole, in any case."""
    return bool(word.strip()) and _whole(word).search(_comparable(text)) is not None


def names_in(text: str, names: list[str]) -> list[str]:
    """Those of the names that the text holds whole, in any case. A name inside a longer one does not count."""
    rest, found = _comparable(text), set()
    for name in sorted((name for name in names if name and name.strip()), key=len, reverse=True):
        rest, count = _whole(name).subn("\0", rest)
        if count:
            found.add(name)
    return [name for name in dict.fromkeys(names) if name in found]


def _comparable(text: str) -> str:
    return " ".join(clean_text(text).casefold().split())


def _whole(phrase: str) -> re.Pattern[str]:
    # Chinese and Japanese put no spaces around a word, so their characters do not join it.
    joins = r"[^\W_\u3040-\u30ff\u3400-\u9fff]"
    return re.compile(rf"(?<!{joins}){re.escape(_comparable(phrase))}(?!{joins})")


def clock_times(text: str) -> list[str]:
    """The times of day outside links, in order, as `HH:MM`. A time with no am or pm is on the 24-hour clock."""
    minutes = []
    for found in _CLOCK_TIME.finditer(clean_text(without_urls(text))):
        if name := found.lastgroup:
            start = _CLOCK_TIME.groupindex[name]
            minutes += _minutes(name, found[name], found.groups()[start : start + 5])
    return [f"{minute // 60:02}:{minute % 60:02}" for minute in minutes]


def _minutes(form: str, written: str, parts: tuple[str | None, ...]) -> list[int]:
    if form == "word":
        return [0 if written.lower() == "midnight" else 720]
    if form == "twelve":
        return [_of_day(parts[0], parts[1], parts[2])]
    if form in ("range", "between"):
        start, end = _of_day(parts[0], parts[1], parts[4]), _of_day(parts[2], parts[3], parts[4])
        # In "11-1pm" the start is in the other half of the day.
        return [start if start <= end else (start + 720) % 1440, end]
    return [int(parts[0] or 0) * 60 + int(parts[1] or 0)]


def _of_day(hour: str | None, minute: str | None, meridiem: str | None) -> int:
    return (int(hour or 0) % 12 + (12 if meridiem in ("p", "P") else 0)) * 60 + int(minute or 0)


def amounts(text: str) -> list[Decimal]:
    """The amounts of money outside links, in order: numbers with a currency or with two decimals."""
    found = []
    for match in _AMOUNT.finditer(clean_text(without_urls(text))):
        number = _DECIMAL_POINT.fullmatch(match["number"]) or _DECIMAL_COMMA.fullmatch(match["number"])
        cents = (number[2] or "") if number else ""
        if number and (match["before"] or match["after"] or (len(cents) == 2 and not match["unit"])):
            whole = re.sub(r"[^0-9]", "", number[1])
            found.append(Decimal(f"{'-' if match['minus'] else ''}{whole}.{cents or 0}"))
    return found
