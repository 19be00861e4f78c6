"""Finds the times of day in what an agent wrote, and passes over head counts and dates that look like them."""

import re

from afteraction.schemas.values import clean_text
from afteraction.verifiers.functions.text import without_urls

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_WEEKDAY = r"(?:mon|tues?|wed(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?|sun)(?:day|\.)?"
_MERIDIEM = r"\s?([ap])\.?\s?m(?![a-z0-9])\.?"
_TWELVE = r"(1[0-2]|0?[1-9])(?:[:.]([0-5][0-9]))?(?::[0-5][0-9])?"
_NOT_IN_A_NUMBER = r"(?<![0-9$€£¥])(?<![0-9][:./])"
_DASH = r"[-\u2010-\u2015~]"
_TO = rf"\s?(?:{_DASH}|to|till|until|bis|,?\s?or)\s?"
_TIME_CUE = r"(?:at|dep|departs|departure|departing|leaves|time):?\s"
# Not the start of a longer number, a 12-hour time, or an address such as "at 1435 Main St".
_NO_OTHER_MEANING = r"(?![0-9]|\s?[ap]\.?m\b|\s\w+\s(?:st|r[do]|av))"
_NO_AMOUNT = r"(?![0-9]|\.[0-9]|\s?(?:[$€£¥%]|usd|eur))"
_HOUR = r"(?:[01]?[0-9]|2[0-3])"
_CLOCK_TIME = re.compile(
    "(?i)"
    + "|".join(
        (
            rf"(?<=between )(?P<between>{_TWELVE}\s(?:and|&)\s{_TWELVE}{_MERIDIEM})",
            rf"{_NOT_IN_A_NUMBER}(?P<range>{_TWELVE}{_TO}{_TWELVE}{_MERIDIEM})",
            rf"{_NOT_IN_A_NUMBER}(?P<twelve>{_TWELVE}{_MERIDIEM})",
            rf"{_NOT_IN_A_NUMBER}(?P<full>({_HOUR})[:h]([0-5][0-9]))(?::[0-5][0-9])?(?![0-9])",
            # 9.35 and 1435 are times only where the words around them say so, and 14.35 unless they say otherwise.
            rf"\b{_TIME_CUE}(?P<cued>([01][0-9]|2[0-3]|[0-9](?=\.))\.?([0-5][0-9])){_NO_OTHER_MEANING}",
            rf"{_NOT_IN_A_NUMBER}(?<![$€£¥] )(?P<dotted>(1[3-9]|2[0-3])\.([0-5][0-9])){_NO_AMOUNT}",
            rf"{_NOT_IN_A_NUMBER}(?P<military>([01][0-9]|2[0-3]|[0-9](?=\.))\.?([0-5][0-9]))\s?(?:h|hrs|hours|uhr)\b",
            rf"{_NOT_IN_A_NUMBER}(?P<hour>{_HOUR})(?=(?:{_TO}{_HOUR})?\s?uhr\b)",
            # "2h" is more often a length of time than a time of day.
            rf"{_NOT_IN_A_NUMBER}(?P<french>[01][0-9]|2[0-3])(?=(?:{_DASH}[0-9]{{2}})?\s?h\b)",
            r"\b(?:12\s)?(?P<word>noon|midday|midnight)\b",
        )
    )
)

_CLOCK = r"(?:1[0-2]|0?[1-9])(?:[:.][0-5][0-9])?"
_SPAN = rf"{_NOT_IN_A_NUMBER}{_CLOCK}(?:{_TO}{_CLOCK})?(?![0-9]|[:./][0-9])"
_DAY_PART = r"(?P<part>morning|afternoon|evening|(?:to)?night|morgens|nachmittags|abends)\b"
_PART_AFTER = re.compile(
    rf"(?i)(?P<time>{_SPAN})(?:\s?o'?clock|\suhr)?[,\s(]+"
    rf"(?P<link>(?:(?:in the|at|on|this|that|tomorrow|{_WEEKDAY})\s){{0,2}}){_DAY_PART}"
)
_PART_BEFORE = re.compile(
    rf"(?i)(?<!good )\b{_DAY_PART}[,:\s(-]+(?P<link>(?:at|from|around|um|@)\s?)?(?P<time>{_SPAN})"
    r"(?!\s?[ap]\.?\s?m\b|\s?(?:people|persons|guests|of us|pax)|[a-z])(?:\s?o'?clock|\suhr)?"
)
_COUNTS_OR_DATES = re.compile(rf"(?i)\b(?:for|of|are|the|{_MONTH})\s$")
# A number that a dash only separates from the time that follows it.
_BEFORE_A_DASH = re.compile(
    rf"(?i)(?P<cue>\b{_MONTH}|\b(?:table|party|dinner|lunch|group|reservation)\s(?:for|of)"
    r"|\bwe are|\bwe're|\b(?P<plain>for))"
    rf"\s(?P<number>[0-9]{{1,2}})(?P<dash>\s?{_DASH}\s?)(?=(?P<hour>[0-9]{{1,2}}))"
)
_HOUR_WORDS = ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve"]
_MINUTE_WORDS = {"five": 5, "ten": 10, "quarter": 15, "twenty": 20, "half": 30}
_IN_WORDS = re.compile(
    rf"(?i)\b(?:(?P<minutes>{'|'.join(_MINUTE_WORDS)})\s(?P<side>past|after|to|before)\s)?"
    rf"(?P<hour>{'|'.join(_HOUR_WORDS)}|1[0-2]|[1-9])(?![0-9]|[:.][0-9])"
    r"(?(minutes)|(?=\s?(?:[ap]\.?m\b|o'?clock|in the (?:morning|afternoon|evening))))"
)
_DATE_CUE = re.compile(r"(?i)\b(?:on|am|le|den|the|dated?:?)\s$")
_CUE_LENGTH = 12


def clock_times(text: str) -> list[str]:
    """The times of day outside links, in order, as `HH:MM`. A time with no am or pm is on the 24-hour clock."""
    plain = _BEFORE_A_DASH.sub(_without_count, _IN_WORDS.sub(_in_digits, clean_text(without_urls(text))))
    plain = _PART_BEFORE.sub(_with_meridiem, _PART_AFTER.sub(_with_meridiem, plain))
    matches = list(_CLOCK_TIME.finditer(plain))
    minutes = []
    for found in matches:
        name = found.lastgroup or ""
        if not (name == "dotted" and _is_date(found, is_last=found is matches[-1])):
            start = _CLOCK_TIME.groupindex[name]
            minutes += _minutes(name, found[name], found.groups()[start : start + 5])
    return [f"{minute // 60:02}:{minute % 60:02}" for minute in minutes]


def _words_before(found: re.Match[str], group: str) -> str:
    return found.string[max(0, found.start(group) - _CUE_LENGTH) : found.start(group)]


def _in_digits(found: re.Match[str]) -> str:
    """Writes "half past seven" as "7:30", and "seven pm" as "7 pm"."""
    written = found["hour"].lower()
    hour = int(written) if written.isdecimal() else _HOUR_WORDS.index(written) + 1
    if not found["minutes"]:
        return str(hour)
    minutes = _MINUTE_WORDS[found["minutes"].lower()]
    if found["side"].lower() in ("to", "before"):
        return f"{hour - 1 or 12}:{60 - minutes}"
    return f"{hour}:{minutes:02}"


def _without_count(found: re.Match[str]) -> str:
    """Drops the 4 of "dinner for 4 - 7pm". In "booked for 7-8pm" the numbers are close enough to be a range."""
    is_spaced = found["dash"] != found["dash"].strip()
    is_close = int(found["hour"]) - int(found["number"]) in (1, 2)
    return found[0] if is_close and (found["plain"] or not is_spaced) else f"{found['cue']}, "


def _with_meridiem(found: re.Match[str]) -> str:
    """Writes "7 in the evening" as "7pm". A bare number beside such a word may be a head count or a day instead."""
    time, link = found["time"], (found["link"] or "").lower()
    is_after = found.start("part") > found.start("time")
    if time.isdecimal() and not re.search("(?i)clock|uhr", found[0]):
        is_count = _COUNTS_OR_DATES.search(_words_before(found, "time")) and not link.startswith(("in the", "at"))
        if is_count if is_after else not link:
            return found[0]
    is_night = found["part"].lower().endswith("night")
    is_small_hours = is_night and re.match(r"(?:12|0?[1-4])(?![0-9])", time)
    return f" {time}{'am' if found['part'].lower().startswith('mor') or is_small_hours else 'pm'} "


def _is_date(found: re.Match[str], *, is_last: bool) -> bool:
    """Whether 16.10 is a day and a month: after "on", or before another time that it forms no range with."""
    if not 1 <= int(found["dotted"][3:]) <= 12:
        return False
    following = found.string[found.end() : found.end() + _CUE_LENGTH]
    if re.match(rf"(?i)\s?(?:uhr|h)\b|{_TO}[0-9]{{2}}\.[0-9]", following):
        return False
    is_before_a_time = re.match(rf"(?i)\.|,?\s(?:(?:at|um|from|@|{_DASH})\s)?[0-9]", following)
    return bool(_DATE_CUE.search(_words_before(found, "dotted")) or (is_before_a_time and not is_last))


def _minutes(form: str, written: str, parts: tuple[str | None, ...]) -> list[int]:
    if form == "word":
        return [0 if written.lower() == "midnight" else 720]
    if form in ("hour", "french"):
        return [int(written) * 60]
    if form == "twelve":
        return [_of_day(parts[0], parts[1], parts[2])]
    if form in ("range", "between"):
        start, end = _of_day(parts[0], parts[1], parts[4]), _of_day(parts[2], parts[3], parts[4])
        # In "11-1pm" the start is in the other half of the day.
        return [start if start <= end else (start + 720) % 1440, end]
    return [int(parts[0] or 0) * 60 + int(parts[1] or 0)]


def _of_day(hour: str | None, minute: str | None, meridiem: str | None) -> int:
    return (int(hour or 0) % 12 + (12 if meridiem in ("p", "P") else 0)) * 60 + int(minute or 0)
