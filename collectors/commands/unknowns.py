"""Stands one private-use character in for each value that a line does not show.

Words then stay plain strings: however one is joined, cut or parsed again, its unknown parts go with it.
"""

import re
from dataclasses import dataclass

_FIRST = 0xF0000
_MARK = re.compile("[\U000f0000-\U000ffffd]")
ANY_UNKNOWN = "\U000ffffd"
"""A value of which nothing is known, not even its spelling."""
_MOST_SPELLING = 200
# A variable that is doubled again and again holds thousands of marks, and each would be spelled out.
_MOST_SPELLED_IN_ALL = 1_000_000


def is_known(text: str) -> bool:
    """Whether no part of the text is unknown."""
    return text.isascii() or not _MARK.search(text)


def masked(text: str, mask: str = "*") -> str:
    """The text with `mask` for each unknown part."""
    return text if text.isascii() else _MARK.sub(mask, text)


def with_unknown_ends(words: list[str], cut_places: list[int]) -> list[str]:
    """The words of which a log has cut some short. The place after the last word stands for words left out."""
    cut = set(cut_places)
    marked = [word + ANY_UNKNOWN if place in cut else word for place, word in enumerate(words)]
    return [*marked, ANY_UNKNOWN] if len(words) in cut else marked


@dataclass(frozen=True)
class _Unknown:
    spelling: str
    feeders: tuple[int, ...]


class Unknowns:
    """The unknown values of one line."""

    def __init__(self) -> None:
        self._by_mark: dict[str, _Unknown] = {}
        self._characters_left = _MOST_SPELLED_IN_ALL

    def add(self, spelling: str, feeders: tuple[int, ...] = ()) -> str:
        """The mark for a new unknown value, which the commands at `feeders` print."""
        mark = chr(min(_FIRST + len(self._by_mark), ord(ANY_UNKNOWN)))
        if mark != ANY_UNKNOWN:
            self._by_mark[mark] = _Unknown(self.spelled(spelling[:_MOST_SPELLING])[:_MOST_SPELLING], feeders)
        return mark

    def spelled(self, text: str) -> str:
        """The text with each unknown part as it was written."""
        return text if text.isascii() else _MARK.sub(self._spelling, text)

    def feeders(self, text: str) -> tuple[int, ...]:
        """The indexes of the commands whose output is in the text."""
        found: set[int] = set()
        for mark in set(_MARK.findall(text)):
            if mark in self._by_mark:
                found.update(self._by_mark[mark].feeders)
        return tuple(sorted(found))

    def _spelling(self, mark: re.Match[str]) -> str:
        unknown = self._by_mark.get(mark[0])
        if unknown is None or self._characters_left <= 0:
            return "\ufffd"
        self._characters_left -= len(unknown.spelling)
        return unknown.spelling
