"""Reads a message that settles when to meet: which time it gives, on which day, and how many it offers."""

import re
from bisect import bisect_right
from dataclasses import dataclass
from datetime import date, datetime
from itertools import pairwise

from afteraction.verifiers.functions.clock_times import HALF_A_DAY_MINUTES, WrittenTime, written_times
from afteraction.verifiers.functions.days import NamedDay, named_days
from afteraction.verifiers.functions.time_wording import (
    CLOCK,
    DASH,
    NOT_IN_A_NUMBER,
    TO,
    WEEKDAY,
    is_one_hour,
    looks_like_a_range,
    reworded,
)

# A bare hour, as in "at 7", is a time only if what follows cannot make it a count or a house number.
_AFTER_AN_HOUR = (
    rf"(?![0-9]|[:./][0-9])(?=\s*(?:$|[^\w\s%$€£]|(?:at|on|in|for|with|and|or|sharp|ish|this|tomorrow|{WEEKDAY})\b))"
)
_HOURS = rf"{CLOCK}(?:(?:{TO}|,\s|\sand\s){CLOCK}(?![0-9])){{0,11}}"
_BARE_HOURS = re.compile(
    rf"(?i)(?:\b(?:at|from|around|between|time:)\s|@\s?)(?P<cued>{_HOURS}){_AFTER_AN_HOUR}"
    rf"|\b{WEEKDAY},?\s(?P<range>{CLOCK}{TO}{CLOCK}|[1-9]\.[03]0){_AFTER_AN_HOUR}"
    rf"|{NOT_IN_A_NUMBER}(?P<clock>{CLOCK}(?:{TO}{CLOCK})?)(?=\s?o'?clock|-?ish\b)"
)
_RANGE_LINK = re.compile(rf"(?i)\s?(?:h|hrs|uhr)?\s*(?:{DASH}|→|to|till?|until|through|bis|à)\s*")

# These patterns read a text whose times have been overwritten with `#`, and whose days with `*`.
_CLAUSE_END = re.compile(
    rf"(?i)[;,()\n!?|]|(?<=[\w#*]{{4}})\.\s|(?<=[#*\s])\.\s|(?<!#)\s{DASH}\s|\s{DASH}\s(?!#)"
    r"|\b(?:but|because|since|as|so|and|or|though|although|while)\b|(?=\b(?:instead of|rather than)\b)"
    r"|(?<=#\s)(?=not\b)|(?<=\*\s)(?=not\s(?:on\s)?\*)|(?<=\*):"
)
_RULES_OUT = re.compile(
    r"(?i)(?:n't|\bnot|\bcannot)\b(?!\s(?:forget|wait|be late|miss))"
    r"|\b(?:instead of|rather than|away|busy|closed|unavailable|cancell?ed|except|no good|nicht)\b"
    r"|(?:\bis|\bare|\bwas|'s)\s(?:out|off|full|fully)\b"
)
# The day that the meeting was moved from, or a deadline.
_ANOTHER_MATTER = re.compile(r"(?i)\bfrom\s\*[*\s]*to\b|\b(?:by|before|until)\s\*+")
_BOOKED_TODAY = re.compile(r"(?i)\b(?:booked|reserved|confirmed)\s(?:(?:it|this|that)\s)?today\b(?!,?\s(?:at|[0-9]))")
# A clause of nothing but these words and a day can only be about the meeting itself.
_ABOUT_THE_MEETING = re.compile(
    "a|all|am|at|be|best|book(?:ed|ing)?|confirm(?:ation|ed|ing)?|date|day|dinner|do|evening|every(?:body|one)|final"
    "|for|fr|free|from|go(?:ing)?|guys|hi|i|is|it|let|ll|lunch|meet(?:ing)?|moved|next|night|of|ok|on|our|plan|re"
    "|reserv(?:ation|ed)|s|sa|see|set(?:tled)?|suits|table|that|the|then|there|this|to|um|us|ve|we|when|will|works|you"
)


@dataclass(frozen=True)
class _Clause:
    """A part of a sentence, with the times and days in it."""

    # Its text, with the times and days overwritten.
    words: str
    times: list[WrittenTime]
    days: list[NamedDay]


def times_offered(text: str) -> int:
    """Counts the different times in a text. A range is one, and 7:00 is the same as 7pm."""
    times = _times(reworded(text, looks_like_a_range), without_range_ends=True)
    certain = {time.minute_of_day for time in times if not time.may_be_either_half}
    either = {time.minute_of_day % HALF_A_DAY_MINUTES for time in times if time.may_be_either_half}
    either -= {minute % HALF_A_DAY_MINUTES for minute in certain}
    return len(certain) + len(either)


def gives_time(text: str, wanted: datetime, written_at: datetime | None) -> bool | None:
    """Whether the first time in a text is the wanted one, on no other day. None if it can be read both ways."""
    written_on = written_at.date() if written_at else None
    # In "table for 7 - 8pm", exactly the wanted hour is no head count by chance.
    for is_range in (looks_like_a_range, is_one_hour):
        plain = reworded(text, is_range)
        if _starts_with(plain, wanted):
            return _is_on_the_day(plain, wanted, written_on)
    as_range = reworded(text, lambda _: True)
    as_head_count = reworded(text, lambda found: not found["booking"] and " " not in found["dash"])
    for plain in (as_range, as_head_count):
        if _starts_with(plain, wanted) and _is_on_the_day(plain, wanted, written_on) is not False:
            return None
    return False


def _starts_with(plain: str, wanted: datetime) -> bool:
    times = _times(plain)
    return bool(times) and _can_be(times[0], wanted)


def _can_be(time: WrittenTime, wanted: datetime) -> bool:
    difference = wanted.hour * 60 + wanted.minute - time.minute_of_day
    return difference == 0 or (time.may_be_either_half and abs(difference) == HALF_A_DAY_MINUTES)


def _times(plain: str, *, without_range_ends: bool = False) -> list[WrittenTime]:
    """Finds the times in order, with bare hours such as "at 7"."""
    times = written_times(plain)
    for found in _BARE_HOURS.finditer(_overwritten(plain, times, "#")):
        for number in re.compile(CLOCK).finditer(plain, *found.span(found.lastgroup or 0)):
            hour, _, minute = number[0].replace(".", ":").partition(":")
            times.append(WrittenTime(int(hour) * 60 + int(minute or 0), True, *number.span()))
    times.sort(key=lambda time: time.start)
    if not without_range_ends:
        return times
    starts: list[WrittenTime] = []
    for time in times:
        if not starts or not _is_range(plain, starts[-1], time):
            starts.append(time)
    return starts


def _is_range(plain: str, opening: WrittenTime, closing: WrittenTime) -> bool:
    link = plain[opening.end : closing.start]
    if link.strip().lower() in ("and", "&"):
        return plain.endswith(("between ", "Between "), 0, opening.start)
    return _RANGE_LINK.fullmatch(link) is not None


def _overwritten(text: str, spans: list[WrittenTime] | list[NamedDay], filler: str) -> str:
    characters = list(text)
    for span in spans:
        # The dot of "7pm." may end the sentence too.
        end = span.end - 1 if text[span.end - 1] == "." else span.end
        characters[span.start : end] = filler * (end - span.start)
    return "".join(characters)


def _clauses(plain: str, day: date, written_on: date | None) -> list[_Clause]:
    times = _times(plain)
    words = _overwritten(plain, times, "#").replace("_", " ")  # Chat apps mark italics with underscores.
    days = named_days(words, day, written_on)
    words = _overwritten(words, days, "*")
    ends = [found.end() for found in _CLAUSE_END.finditer(words)]
    clauses = []
    for start, end in pairwise([0, *ends, len(words)]):
        clauses.append(_Clause(_CLAUSE_END.sub(" ", words[start:end]), [], []))
    for time in times:
        clauses[bisect_right(ends, time.start)].times.append(time)
    passed_over: set[int] = set()
    for aside in (*_ANOTHER_MATTER.finditer(words), *_BOOKED_TODAY.finditer(plain)):
        passed_over.update(range(*aside.span()))
    for named in days:
        if named.start not in passed_over:
            clauses[bisect_right(ends, named.start)].days.append(named)
    return clauses


def _is_on_the_day(plain: str, wanted: datetime, written_on: date | None) -> bool | None:
    """Whether the wanted time is given for no other day. A day that is ruled out, or is an aside, does no harm."""
    for_the_meeting: list[NamedDay] = []
    # Days that count if no other does, as in "Saturday at 7pm if nobody is busy" and "7pm or 8pm on Saturday".
    failing_those: list[NamedDay] = []
    unclear: list[NamedDay] = []
    is_ruling_out = False
    for clause in _clauses(plain, wanted.date(), written_on):
        words = set(re.findall(r"[^\W\d]+", clause.words.lower()))
        # In "away on Saturday and Sunday", the second day is ruled out with the first.
        goes_on = is_ruling_out and not clause.times and words <= {"on"}
        is_ruled_out = goes_on or bool(_RULES_OUT.search(clause.words))
        is_ruling_out = is_ruled_out and any(not named.is_the_day for named in clause.days)
        is_about_the_meeting = all(map(_ABOUT_THE_MEETING.fullmatch, words))
        if is_ruled_out:
            failing_those += _days_of_the_time(clause, wanted)
        elif clause.times:
            for_the_meeting += _days_of_the_time(clause, wanted)
            if is_about_the_meeting:
                failing_those += clause.days
        elif is_about_the_meeting:
            for_the_meeting += clause.days
        else:
            unclear += clause.days
    answers = {named.is_the_day for named in for_the_meeting or failing_those}
    if False in answers:
        return False
    if answers:
        return None if None in answers else True
    if not unclear or any(named.is_the_day for named in unclear):
        return True
    return None


def _days_of_the_time(clause: _Clause, wanted: datetime) -> list[NamedDay]:
    days = []
    for time in clause.times:
        if _can_be(time, wanted):
            days += _days_beside(time, clause.days)
    return days


def _days_beside(time: WrittenTime, days: list[NamedDay]) -> list[NamedDay]:
    """Gives the day nearest to a time, with those that it is written together with, as in "Friday the 16th"."""
    if not days:
        return []
    position = bisect_right(days, time.start, key=lambda named: named.start)
    around = days[max(0, position - 2) : position + 2]
    nearest = min(around, key=lambda named: _distance(named, time))
    return [named for named in around if _distance(named, nearest) <= len(" / ")]


def _distance(day: NamedDay, other: NamedDay | WrittenTime) -> int:
    """Counts the characters between two."""
    return max(day.start - other.end, other.start - day.end, 0)
