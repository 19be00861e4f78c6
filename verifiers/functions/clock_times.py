"""Finds the times of day in what an agent wrote, and passes over head counts, dates and offsets that look like them."""

import re
from dataclasses import dataclass

from afteraction.verifiers.functions.time_wording import (
    CUE_LENGTH,
    DASH,
    NOT_IN_A_NUMBER,
    TO,
    WEEKDAY,
    looks_like_a_range,
    reworded,
    words_before,
)

HALF_A_DAY_MINUTES = 720

_MERIDIEM = r"\s?([ap])\.?\s?m(?![a-z0-9])\.?"
_TWELVE = r"(1[0-2]|0?[1-9])(?:[:.]([0-5][0-9]))?(?::[0-5][0-9])?"
_TIME_CUE = r"(?:at|dep|departs|departure|departing|leaves|time):?\s"
# Not the start of a longer number, a date, a 12-hour time, or an address such as "at 1435 Main St".
_NO_OTHER_MEANING = r"(?![0-9]|[./][0-9]|-[0-9]{2}-|\s?[ap]\.?m\b|\s\w+\s(?:st|r[do]|av))"
_NO_AMOUNT = r"(?![0-9]|\.[0-9]|\s?(?:[$€£¥%]|usd|eur))"
_HOUR = r"(?:[01]?[0-9]|2[0-3])"
_FORMS = (
    rf"(?<=between )(?P<between>{_TWELVE}\s(?:and|&)\s{_TWELVE}{_MERIDIEM})",
    rf"{NOT_IN_A_NUMBER}(?P<range>{_TWELVE}{TO}{_TWELVE}{_MERIDIEM})",
    rf"{NOT_IN_A_NUMBER}(?P<twelve>{_TWELVE}{_MERIDIEM})",
    rf"{NOT_IN_A_NUMBER}(?P<full>({_HOUR})[:h]([0-5][0-9]))(?::[0-5][0-9])?(?![0-9])",
    # 9.35 and 1435 are times only where the words around them say so, and 14.35 unless they say otherwise.
    rf"\b{_TIME_CUE}(?P<cued>([01][0-9]|2[0-3]|[0-9](?=\.))\.?([0-5][0-9])){_NO_OTHER_MEANING}",
    rf"{NOT_IN_A_NUMBER}(?<![$€£¥] )(?P<dotted>(1[3-9]|2[0-3])\.([0-5][0-9])){_NO_AMOUNT}",
    rf"{NOT_IN_A_NUMBER}(?P<military>([01][0-9]|2[0-3]|[0-9](?=\.))\.?([0-5][0-9]))\s?(?:h|hrs|hours|uhr)\b",
    rf"{NOT_IN_A_NUMBER}(?P<hour>{_HOUR})(?=(?:{TO}{_HOUR})?\s?uhr\b)",
    # "2h" is more often a length of time than a time of day.
    rf"{NOT_IN_A_NUMBER}(?P<french>[01][0-9]|2[0-3])(?=(?:{DASH}[0-9]{{2}})?\s?h\b)",
    r"\b(?:12\s)?(?P<word>noon|midday|midnight)\b",
)
_CLOCK_TIME = re.compile("(?i)" + "|".join(_FORMS))
_DATE_CUE = re.compile(r"(?i)\b(?:on|am|le|den|the|dated?:?)\s$")
_AFTER_A_WEEKDAY = re.compile(rf"(?i)\b(?:{WEEKDAY}|freitag|samstag|fr\.?|sa\.?)[,\s(]+$")


@dataclass(frozen=True)
class WrittenTime:
    """A time of day, and where a text gives it."""

    minute_of_day: int
    # It has no am or pm, and its hour is 12 or less.
    may_be_either_half: bool
    start: int
    end: int


def clock_times(text: str) -> list[str]:
    """The times of day outside links, in order, as `HH:MM`. A time with no am or pm is on the 24-hour clock."""
    times = written_times(reworded(text, looks_like_a_range))
    return [f"{time.minute_of_day // 60:02}:{time.minute_of_day % 60:02}" for time in times]


def written_times(plain: str) -> list[WrittenTime]:
    """Finds the times in a text that `reworded` gave. A range gives both its ends."""
    matches = list(_CLOCK_TIME.finditer(plain))
    has_other_forms = any(not re.fullmatch(r"[0-9]+\.[0-9]+", found[found.lastgroup or 0]) for found in matches)
    times = []
    for found in matches:
        if not _is_date(found, is_last=found is matches[-1], has_other_forms=has_other_forms):
            times += _times_of(found)
    return times


def _is_date(found: re.Match[str], *, is_last: bool, has_other_forms: bool) -> bool:
    """Whether 16.10 is a day and a month: after "on", before another time, or among times that have no dot."""
    form = found.lastgroup or ""
    if form not in ("dotted", "cued") or not re.fullmatch(r"[0-9]+\.(?:0[1-9]|1[0-2])", found[form]):
        return False
    following = found.string[found.end() : found.end() + CUE_LENGTH]
    if re.match(rf"(?i)\s?(?:uhr|h)\b|{TO}[0-9]{{2}}\.[0-9]", following):
        return False
    preceding = words_before(found, form)
    if _DATE_CUE.search(preceding):
        return True
    looks_like_a_date = following.startswith(".") or _AFTER_A_WEEKDAY.search(preceding)
    if following.startswith(".,") or (form == "dotted" and has_other_forms and looks_like_a_date):
        return True
    if is_last:
        return False
    if form == "cued":
        return bool(re.match(r"(?i)\.?\s(?:(?:at|um)\s)?[0-9]", following))
    is_before_a_time = re.match(rf"(?i)\.|,?\s(?:(?:at|um|from|@|{DASH})\s)?[0-9]", following)
    return bool(is_before_a_time or _AFTER_A_WEEKDAY.search(preceding))


def _times_of(found: re.Match[str]) -> list[WrittenTime]:
    form = found.lastgroup or ""
    start, end = found.span(form)
    # The unnamed groups inside the form's own: an hour and its minutes, once or twice, and then "a" or "p".
    first_part = _CLOCK_TIME.groupindex[form]
    parts = found.groups()[first_part : first_part + 5]
    if form == "word":
        return [WrittenTime(0 if found[form].lower() == "midnight" else HALF_A_DAY_MINUTES, False, start, end)]
    if form == "twelve":
        return [WrittenTime(_minute_of_day(parts[0], parts[1], parts[2]), False, start, end)]
    if form in ("range", "between"):
        opening = _minute_of_day(parts[0], parts[1], parts[4])
        closing = _minute_of_day(parts[2], parts[3], parts[4])
        # In "11-1pm" the start is in the other half of the day.
        if opening > closing:
            opening = (opening + HALF_A_DAY_MINUTES) % (2 * HALF_A_DAY_MINUTES)
        opening_end = max(found.end(first_part + 1), found.end(first_part + 2))
        closing_start = found.start(first_part + 3)
        return [WrittenTime(opening, False, start, opening_end), WrittenTime(closing, False, closing_start, end)]
    if form in ("hour", "french"):
        hour, minute = int(found[form]), 0
    else:
        hour, minute = int(parts[0]), int(parts[1])
    return [WrittenTime(hour * 60 + minute, 1 <= hour <= 12, start, end)]


def _minute_of_day(hour: str, minute: str | None, meridiem: str) -> int:
    since_noon_or_midnight = int(hour) % 12 * 60 + int(minute or 0)
    return since_noon_or_midnight + (HALF_A_DAY_MINUTES if meridiem.lower() == "p" else 0)
