"""Decides an answer from the values that it offers: there must be one, and it must not be denied."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

_NEARBY = 80
# In "the tasks not done are 4", the denial ends at the verb. In "I don't think it is 4" it does not.
_FILLER = r"(?:(?!but\b|it'?s\b|actually\b|(?<!it )(?:is|are|was|were)\b)[\w']+\s+)"
DENIAL = (
    r"(?:\b(?:not|never|neither|nor|cannot|except|without|unlike|doubt|anything but)\b|n't\b"
    r"|\b(?:other|rather) than|\binstead of)"
)
_DENIED_BEFORE = re.compile(rf"(?:{DENIAL}\s+{_FILLER}{{0,3}}|(?:!=|≠)\s*)[\"'(]?$", re.IGNORECASE)
_DENIED_AFTER = re.compile(r"[\"')]?\s*(?:is|was|would be)(?: not|n't| wrong| incorrect)\b", re.IGNORECASE)
_BOUNDED_BEFORE = re.compile(
    r"(?:\b(?:(?:more|less|fewer|greater|later|earlier) than|at (?:least|most)|over|under|above|below|up to"
    r"|before|after)|(?<![-=])[<>≤≥]=?)\s*[\"'(]?$",
    re.IGNORECASE,
)
_BOUNDED_AFTER = re.compile(r"\+(?!\s?\d)|\s*or (?:more|less|fewer|later|earlier)\b", re.IGNORECASE)
_CLAUSE_END = re.compile(r"[.!?:]\s|\n|\b(?:but|so|however|it's|actually)\b", re.IGNORECASE)
_DOUBT = re.compile(rf"{DENIAL}|\b(?:unable|unsure|unclear|failed to|whether)\b", re.IGNORECASE)
_OR = r"\b(?:or|maybe|perhaps|possibly|alternatively)\b"
_OR_FOLLOWS = re.compile(rf"(?:[\s,;(\"']*{_OR}|\.\s+(?:or|alternatively)\b)(?! so\b)", re.IGNORECASE)
# What stands between two values that are offered side by side.
_ALTERNATIVE = re.compile(rf"{_OR}(?:\W|\b(?:it|is|was|could|might|be|about|even|else|on|at)\b)*$", re.IGNORECASE)
_SIDE_BY_SIDE = re.compile(r"(?:\W|\b(?:and|to|either|also)\b)*", re.IGNORECASE)
# In "6 (4 open, 2 closed)" the second number begins a remark.
_BREAK = re.compile(r"[(.:;\n]")
_WORD_FOLLOWS = re.compile(r" (?!or\b|and\b)[^\W\d]")


class BadKey(ValueError):
    """The task's key is at fault, and not the agent's answer."""


@dataclass(frozen=True)
class Candidate:
    """One value in an answer."""

    start: int
    end: int
    # None if it can be read as the key, or as something else.
    is_right: bool | None
    # It is plainly about something else, as a year is beside a count.
    is_aside: bool = False


def is_denied(text: str, start: int, end: int) -> bool:
    before = text[max(0, start - _NEARBY) : start]
    return bool(_DENIED_BEFORE.search(before) or _DENIED_AFTER.match(text, end))


def is_doubted(text: str, start: int) -> bool:
    """Whether the clause that leads up to a value denies or doubts something, which may be the value."""
    before = text[max(0, start - _NEARBY) : start]
    return bool(_DOUBT.search(_CLAUSE_END.split(before)[-1]))


def decide(text: str, candidates: Sequence[Candidate]) -> bool | None:
    """Values that are offered as alternatives must all be right. Another value elsewhere in the prose leaves doubt."""
    offered = []
    for candidate in candidates:
        if is_denied(text, candidate.start, candidate.end):
            if candidate.is_right:
                return False
        elif not _is_a_bound(text, candidate):
            offered.append(candidate)
    if any(_are_rivals(text, first, second) for first, second in pairwise(offered)):
        return False
    answers = {candidate.is_right for candidate in offered if candidate.is_right or not candidate.is_aside}
    if answers <= {False}:
        return False
    right = [candidate for candidate in offered if candidate.is_right]
    # The alternative need not be a value that can be read, as in "or the day after".
    if right and _OR_FOLLOWS.match(text, right[-1].end):
        return False
    if answers != {True} or all(is_doubted(text, candidate.start) for candidate in right):
        return None
    return True


def _is_a_bound(text: str, candidate: Candidate) -> bool:
    before = text[max(0, candidate.start - _NEARBY) : candidate.start]
    return bool(_BOUNDED_BEFORE.search(before) or _BOUNDED_AFTER.match(text, candidate.end))


def _are_rivals(text: str, first: Candidate, second: Candidate) -> bool:
    if (first.is_right is False) == (second.is_right is False):
        return False
    between = text[first.end : second.start]
    if _ALTERNATIVE.search(between[-_NEARBY:]):
        return True
    has_aside = any(candidate.is_aside and not candidate.is_right for candidate in (first, second))
    begins_a_remark = _BREAK.search(between) and _WORD_FOLLOWS.match(text, second.end)
    return bool(_SIDE_BY_SIDE.fullmatch(between)) and not (has_aside or begins_a_remark)


def blanked(text: str, pattern: re.Pattern[str]) -> str:
    """The text with each match covered by as many letters, so that positions stay as they are."""
    return pattern.sub(lambda found: "x" * len(found[0]), text)
