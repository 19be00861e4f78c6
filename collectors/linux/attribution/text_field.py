"""Replays key presses as a text field would, so that text is judged as it stood when it was submitted."""

import re

# Stands for pasted or recalled text, which the input log does not hold.
UNSEEN = "\N{OBJECT REPLACEMENT CHARACTER}"
_LONGEST = 10_000
_PASTE_KEYS = ("control+v", "control+shift+v", "shift+insert")
_WORD_BEFORE = re.compile(r"\W*\w*")


class TextField:
    def __init__(self) -> None:
        self.text = ""
        self._cursor = 0
        # The other end of the selection, if there is one.
        self._anchor: int | None = None

    def press(self, chord: str, typed: str | None) -> None:
        if typed:
            self.insert(typed)
        elif chord in _PASTE_KEYS:
            self.insert(UNSEEN)
        elif chord == "control+a":
            self._anchor, self._cursor = 0, len(self.text)
        elif chord == "control+x":
            self.insert("")
        elif chord.removeprefix("control+").removeprefix("shift+") in ("backspace", "delete"):
            self._erase(chord)
        else:
            self._move(chord)

    def insert(self, text: str) -> None:
        """Replaces the selection."""
        start, end = sorted((self._cursor, self._cursor if self._anchor is None else self._anchor))
        self.text = (self.text[:start] + text + self.text[end:])[:_LONGEST]
        self._cursor, self._anchor = min(start + len(text), len(self.text)), None

    def _erase(self, chord: str) -> None:
        if self._anchor is None:
            direction = "left" if chord.endswith("backspace") else "right"
            self._anchor = self._destination(direction, by_word=chord.startswith("control+"))
        self.insert("")

    def _move(self, chord: str) -> None:
        *modifiers, key = chord.split("+")
        if key not in ("left", "right", "home", "end"):
            return
        destination = self._destination(key, by_word="control" in modifiers)
        if "shift" in modifiers:
            self._anchor = self._cursor if self._anchor is None else self._anchor
        elif self._anchor is not None:
            ends = {"left": min(self._anchor, self._cursor), "right": max(self._anchor, self._cursor)}
            destination, self._anchor = ends.get(key, destination), None
        self._cursor = destination

    def _destination(self, key: str, *, by_word: bool) -> int:
        if key in ("home", "end"):
            return 0 if key == "home" else len(self.text)
        ahead = self.text[: self._cursor][::-1] if key == "left" else self.text[self._cursor :]
        word = _WORD_BEFORE.match(ahead)
        distance = word.end() if by_word and word else min(1, len(ahead))
        return self._cursor - distance if key == "left" else self._cursor + distance
