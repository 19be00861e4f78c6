"""Rewrites a text so that its times of day are plain to find, and what only looks like one is out of the way."""

import re
from collections.abc import Callable

from afteraction.schemas.values import clean_text
from afteraction.verifiers.functions.text import without_urls

MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
WEEKDAY = r"(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day|\.)?"
NOT_IN_A_NUMBER = r"(?<![0-9$€£¥])(?<![0-9][:./])(?<![0-9]{4}-[0-9]{2}-)"
DASH = r"[-\u2010-\u2015\u2212~]"
TO = rf"\s?(?:{DASH}|to|till|until|bis|,?\s?or)\s?"
CLOCK = r"(?:1[0-2]|0?[1-9])(?:[:.][0-5][0-9])?"
# How far from a number the words that give it its meaning are looked for.
CUE_LENGTH = 12

_MINUS = r"[-\u2212\u2013]"
_OFFSET_SIZE = r"(?:0[0-9]|1[0-4]):(?:00|30|45)(?![0-9]|\s?[ap]\.?m\b)"
_UTC_OFFSET = re.compile(
    rf"(?i)(?<![0-9][0-9]\s)\b(?:utc|gmt)\s?(?:[+±]|{_MINUS})\s?[0-9]{{1,2}}(?:[:.h]?[0-9]{{2}})?h?"
    # After a time, "14:35 UTC - 16:50 UTC" is a range.
    rf"|(?<=utc|gmt)(?:\s?\+\s?|\s?{_MINUS})(?:1[0-4]|0?[0-9])(?:[:.h]?(?:00|30|45))?h?(?![0-9:]|\s?(?:utc|gmt))"
    rf"|\+{_OFFSET_SIZE}"
    rf"|(?:(?<=[(\[])|(?<=[a-z]{{3}}\s)(?=.0)|(?<=T[0-9]{{2}}:[0-9]{{2}})|(?<=:[0-9]{{2}}:[0-9]{{2}})|(?<=\.[0-9]{{3}}))"
    rf"{_MINUS}{_OFFSET_SIZE}(?!:)"
)
_TIME_MINUS_TIME = re.compile(
    rf"(?i)(?P<time>(?P<hour>[0-9]{{1,2}}):[0-9]{{2}}(?:\s?[ap]m)?)(?P<space>\s?){_MINUS}(?P<size>{_OFFSET_SIZE})"
)
# A slash after a whole time parts it from the next, and makes no date or fraction.
_SLASH_AFTER_A_TIME = re.compile(r"(?<=[0-9]:[0-5][0-9])/(?=[0-9]{1,2}:[0-5][0-9])")
_DURATION = re.compile(r"(?i)\b[0-9]{1,2}\s?h\s?[0-9]{1,2}\s?m(?:ins?)?\b")

_HOUR_WORDS = ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve"]
_MINUTE_WORDS = {"five": 5, "ten": 10, "quarter": 15, "twenty": 20, "half": 30}
_IN_WORDS = re.compile(
    rf"(?i)\b(?:(?P<minutes>{'|'.join(_MINUTE_WORDS)})\s(?P<side>past|after|to|before)\s|(?P<at>at\s))?"
    rf"(?P<hour>{'|'.join(_HOUR_WORDS)}|1[0-2]|[1-9])(?![0-9]|[:.][0-9])"
    r"(?(minutes)|(?(at)\b(?![\s-](?:thirty|fifteen|forty))"
    r"|(?=\s?(?:[ap]\.?m\b|o'?clock|in the (?:morning|afternoon|evening)))))"
)

# Words after which a number is a head count or a day, and not an hour.
_COUNTING = (
    rf"{MONTH}|(?:party|group|total|table|all)\sof|(?:we|there|that)(?:\sare|'re|\swill\sbe|'ll\sbe|'s|\smakes)"
    r"|(?:all|x|seat|gate|terminal)|for\s(?:all|the|us)"
    r"|(?:people|persons|guests|diners|attendees|attending|coming|pax|covers|passengers|adults):"
    r"|(?:party|group|size|total|seats|(?:head\s?)?count)(?::|\sis)|head\s?count|(?:party|group)\ssize"
)
# After these, and after "for" alone, it can be either.
_BOOKING = r"(?:table|party|dinner|lunch|group|reservation|booking|seats|tickets|room)\sfor"
_NUMBER_AND_DASH = re.compile(
    rf"(?i)\b(?P<cue>(?P<counting>{_COUNTING})|(?P<booking>{_BOOKING})|for|für|pour|para)"
    rf"\s?(?P<number>[0-9]{{1,2}})(?P<dash>\s*{DASH}{{1,2}}\s*)"
    r"(?=(?P<hour>[0-9]{1,2})(?:[:.](?P<minutes>[0-9]{2}))?)"
)
_DAY_OF_A_MONTH = re.compile(r"(?i)(?<![0-9:])(?<!for )[0-9]{1,2}(?:st|nd|rd|th|\.)?(?:\sof)?\s$")
_LIST_OF_HOURS = re.compile(
    rf"(?i){NOT_IN_A_NUMBER}(?P<hours>{CLOCK}(?:(?:,\s?|\sor\s){CLOCK}){{1,11}},?\sor\s{CLOCK}"
    rf"|{CLOCK}(?:,\s?{CLOCK}){{3,11}}|{CLOCK}(?:\s?/\s?{CLOCK}){{2,11}})\s?(?P<meridiem>[ap]\.?m\b)"
)

_SPAN = rf"{NOT_IN_A_NUMBER}{CLOCK}(?:{TO}{CLOCK})?(?![0-9]|[:./][0-9])"
_DAY_PART = r"(?P<part>morning|afternoon|evening|(?:to)?night|morgens|nachmittags|abends)\b"
_PART_AFTER = re.compile(
    rf"(?i)(?P<time>{_SPAN})(?:\s?o'?clock|\suhr)?[,\s(]+"
    rf"(?P<link>(?:(?:in the|at|on|this|that|tomorrow|{WEEKDAY})\s){{0,2}}){_DAY_PART}"
)
_PART_BEFORE = re.compile(
    rf"(?i)(?<!good )\b{_DAY_PART}[,:\s(-]+(?P<link>(?:at|from|around|um|@)\s?)?(?P<time>{_SPAN})"
    r"(?!\s?[ap]\.?\s?m\b|\s?(?:people|persons|guests|of us|pax)|[a-z])(?:\s?o'?clock|\suhr)?"
)
_COUNTS_OR_DATES = re.compile(rf"(?i)\b(?:for|of|are|the|{MONTH})\s$")

# Decides whether words such as "for 6 - 7pm", which can be read both ways, are a range and not a head count.
RangeGuess = Callable[[re.Match[str]], bool]


def looks_like_a_range(found: re.Match[str]) -> bool:
    """Gives the likelier reading: "booked for 7-8pm" is a range, and "table for 6 - 7pm" is six people."""
    if found["dash"] == found["dash"].strip():
        return True
    is_a_large_party = int(found["number"]) > 6
    return not found["booking"] and (_hours_apart(found) == 1 or is_a_large_party)


def is_one_hour(found: re.Match[str]) -> bool:
    """Whether, as a range, it would last exactly an hour."""
    return _hours_apart(found) == 1 and found["minutes"] in (None, "00")


def _hours_apart(found: re.Match[str]) -> int:
    return int(found["hour"]) - int(found["number"])


def reworded(text: str, is_range: RangeGuess) -> str:
    """Gives the text without links, UTC offsets and durations, and with its times in digits with their am or pm."""
    plain = clean_text(without_urls(text))
    plain = _UTC_OFFSET.sub(" ", plain)
    plain = _TIME_MINUS_TIME.sub(_without_offset, plain)
    plain = _DURATION.sub(" ", plain)
    plain = _SLASH_AFTER_A_TIME.sub(" / ", plain)
    plain = _IN_WORDS.sub(_in_digits, plain)
    plain = _NUMBER_AND_DASH.sub(lambda found: _with_count_apart(found, is_range), plain)
    plain = _PART_AFTER.sub(_with_meridiem, plain)
    plain = _PART_BEFORE.sub(_with_meridiem, plain)
    return _LIST_OF_HOURS.sub(_each_with_meridiem, plain)


def words_before(found: re.Match[str], group: str) -> str:
    start = found.start(group)
    return found.string[max(0, start - CUE_LENGTH) : start]


def _without_offset(found: re.Match[str]) -> str:
    """Drops the offset of "14:35 -04:00", and of "14:35-04:00", which as a range would last over half a day."""
    hours_back = int(found["hour"]) - int(found["size"][:2])
    is_too_long = int(found["hour"]) > 12 and 0 < hours_back < 12
    has_a_sign = bool(found["space"]) and found["size"].startswith("0")
    return found["time"] if is_too_long or has_a_sign else found[0]


def _in_digits(found: re.Match[str]) -> str:
    """Writes "half past seven" as "7:30", and "seven pm" as "7 pm"."""
    written = found["hour"].lower()
    hour = int(written) if written.isdecimal() else _HOUR_WORDS.index(written) + 1
    if not found["minutes"]:
        return f"{found['at'] or ''}{hour}"
    minutes = _MINUTE_WORDS[found["minutes"].lower()]
    if found["side"].lower() in ("to", "before"):
        return f"{hour - 1 or 12}:{60 - minutes}"
    return f"{hour}:{minutes:02}"


def _with_count_apart(found: re.Match[str], is_range: RangeGuess) -> str:
    """Writes "dinner for 4 - 7pm" as "dinner for 4, 7pm"."""
    is_after_a_month = re.fullmatch(f"(?i){MONTH}", found["cue"])
    if is_after_a_month and _DAY_OF_A_MONTH.search(words_before(found, "cue")):
        # In "16 October 7-8pm", the month has its day already.
        return found[0]
    if not is_after_a_month and _can_be_a_range(found) and is_range(found):
        return found[0]
    return f"{found['cue']} {found['number']}, "


def _can_be_a_range(found: re.Match[str]) -> bool:
    """Whether the two numbers around a dash are close, and nothing around them makes the first a head count."""
    if _hours_apart(found) not in (1, 2):
        return False
    following = found.string[found.end() : found.end() + CUE_LENGTH]
    is_before_a_range = re.match(rf"(?i){CLOCK}(?:\s?[ap]m)?(?:{DASH}|\sto\s)[0-9]", following)
    if is_before_a_range:
        return False
    if found["counting"]:
        # "We are 7-8pm" counts nobody, though "party of 7-8pm" does.
        return found["dash"] == found["dash"].strip() and not found["cue"].endswith("of")
    return True


def _with_meridiem(found: re.Match[str]) -> str:
    """Writes "7 in the evening" as "7pm". A bare number beside such a word may be a head count or a day instead."""
    time, part = found["time"], found["part"].lower()
    link = (found["link"] or "").lower()
    is_part_after = found.start("part") > found.start("time")
    is_bare_number = time.isdecimal() and not re.search("(?i)clock|uhr", found[0])
    if is_bare_number and is_part_after:
        if _COUNTS_OR_DATES.search(words_before(found, "time")) and not link.startswith(("in the", "at")):
            return found[0]
    elif is_bare_number and not link:
        return found[0]
    is_small_hours = part.endswith("night") and re.match(r"(?:12|0?[1-4])(?![0-9])", time)
    meridiem = "am" if part.startswith("mor") or is_small_hours else "pm"
    # The words that tell the day are kept.
    day = link if is_part_after else ""
    if part == "tonight" or day == "this " or words_before(found, "part").lower().endswith("this "):
        day = "today"
    return f" {time}{meridiem} {day} "


def _each_with_meridiem(found: re.Match[str]) -> str:
    """Writes "6, 7 or 8pm" as "6pm, 7pm, 8pm". In "for 4, 7 or 8pm" the first number is a head count."""
    hours = re.findall(CLOCK, found["hours"])
    times = [hour + found["meridiem"] for hour in hours]
    if _COUNTS_OR_DATES.search(words_before(found, "hours")):
        times[0] = hours[0]
    return ", ".join(times)
