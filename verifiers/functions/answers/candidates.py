"""Decides an answer from the values that it offers: there must be one, and it must not be denied."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

_NEARBY = 60
_FILLER = r"(?:(?!but\b|it'?s\b|actually\b)[\w']+\s+)"
DENIAL = r"(?:\b(?:not|never|neither|nor|cannot|except|without|unlike)\b|n't\b|\b(?:other|rather) than|\binstead of)"
_BOUND = (
    r"\b(?:(?:more|less|fewer|greater|later|earlier) than|at (?:least|most)|over|under|above|below|up to)|[<>≠≤≥]=?"
)
_DENIED_BEFORE = re.compile(rf"(?:{DENIAL}\s+{_FILLER}{{0,3}}|(?:{_BOUND}|!=)\s*)[\"'(]?$", re.IGNORECASE)
_DENIED_AFTER = re.compile(
    r"[\"')]?\s*(?:(?:is|was|would be)(?: not|n't| wrong| incorrect)|or (?:more|less|fewer|later|earlier))\b",
    re.IGNORECASE,
)
# What stands between two values that are offered side by side.
_ALTERNATIVE = re.compile(
    r"(?:\W|\b(?:and|to|either|also)\b)*|.*\b(?:or|maybe|perhaps|possibly|alternatively)\b.{0,20}",
    re.IGNORECASE | re.DOTALL,
)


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


def decide(text: str, candidates: Sequence[Candidate]) -> bool | None:
    """Values that are offered as alternatives must all be right. Another value elsewhere in the prose leaves doubt."""
    offered = []
    for candidate in candidates:
        if not is_denied(text, candidate.start, candidate.end):
            offered.append(candidate)
        elif candidate.is_right:
            return False
    for first, second in pairwise(offered):
        differ = (first.is_right is False) != (second.is_right is False)
        between = text[first.end : second.start]
        if (
            differ
            and _ALTERNATIVE.fullmatch(between)
            and not (_has_aside(first, second) and "or" not in between.split())
        ):
            return False
    answers = {candidate.is_right for candidate in offered if candidate.is_right or not candidate.is_aside}
    if answers <= {False}:
        return False
    return True if answers == {True} else None


def _has_aside(first: Candidate, second: Candidate) -> bool:
    return any(candidate.is_aside and not candidate.is_right for candidate in (first, second))


def blanked(text: str, pattern: re.Pattern[str]) -> str:
    """The text with each match covered by as many letters, so that positions stay as they are."""
    return pattern.sub(lambda found: "x" * len(found[0]), text)
