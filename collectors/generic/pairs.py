"""Reads keys and values as `settings list` and getprop print them, or as a Java .properties file holds them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import javaproperties

from afteraction.collectors.source import Notes
from afteraction.schemas.errors import Unreadable

_PROPERTY = re.compile(r"\[([^\]]+)\]: \[(.*)")
_SETTING = re.compile(r"([^=]+)=(.*)")


@dataclass(frozen=True)
class Pair:
    line: int
    key: str
    value: str


@dataclass
class _Unfinished:
    """A pair whose value may go on in the next line."""

    line: int
    key: str
    lines: list[str] = field(default_factory=list)
    open_brackets: int = 0

    def add(self, text: str) -> None:
        self.lines.append(text)
        self.open_brackets += text.count("{") + text.count("[") - text.count("}") - text.count("]")


def read_pairs(text: str, name: str, notes: Notes, *, is_java: bool) -> list[Pair]:
    """The pairs in the order of the file. Raises Unreadable if it holds something else altogether."""
    if is_java:
        return _java_properties(text, name)
    lines = text.removesuffix("\n").split("\n")
    is_getprop = any(_PROPERTY.match(line) for line in lines[:10])
    known_problems = len(notes.problems)
    pairs = list((_getprop if is_getprop else _settings)(lines, name, notes))
    if not pairs and len(notes.problems) > known_problems:
        raise Unreadable(f"{name} has no line like key=value; it begins {text.strip()[:60]!r}. Capture it again")
    return pairs


def _settings(lines: list[str], name: str, notes: Notes) -> Iterator[Pair]:
    found: list[_Unfinished] = []
    for number, line in enumerate(lines, 1):
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        setting = _SETTING.match(line)
        # `settings list` prints a value's line breaks as they are. Such values are JSON, with a bracket still open.
        may_continue = bool(found) and found[-1].open_brackets > 0
        if may_continue and (not setting or line[0] in ' \t"'):
            found[-1].add(line)
        elif setting:
            found.append(_Unfinished(number, setting[1].strip()))
            found[-1].add(setting[2])
        else:
            notes.problem(f"{name}:{number}", "the line is not key=value; for a Java file, say `syntax: properties`")
    for pair in found:
        yield Pair(pair.line, pair.key, "\n".join(pair.lines).strip())


def _getprop(lines: list[str], name: str, notes: Notes) -> Iterator[Pair]:
    found: list[_Unfinished] = []
    for number, line in enumerate(lines, 1):
        if start := _PROPERTY.match(line):
            found.append(_Unfinished(number, start[1], [start[2].rstrip()]))
        elif found and not found[-1].lines[-1].endswith("]"):
            found[-1].lines.append(line.rstrip())
        elif line.strip():
            notes.problem(f"{name}:{number}", "the line is not [key]: [value], as the others are")
    for pair in found:
        value = "\n".join(pair.lines)
        if value.endswith("]"):
            yield Pair(pair.line, pair.key, value.removesuffix("]"))
        else:
            notes.problem(f"{name}:{pair.line}", f"the value of {pair.key} is cut short; capture it again")


def _java_properties(text: str, name: str) -> list[Pair]:
    by_key = {}
    for number, line in _joined_lines(text):
        try:
            # As in Java, the last value of a key stands.
            for key, value in javaproperties.loads(line).items():
                by_key[key] = Pair(number, _encodable(key), _encodable(value))
        except javaproperties.InvalidUEscapeError as error:
            raise Unreadable(f"{name}:{number} has a bad escape ({error}); copy the file again") from None
    return list(by_key.values())


def _joined_lines(text: str) -> Iterator[tuple[int, str]]:
    """Each line with those that continue it, and its number. The library takes quadratic time to join them."""
    pieces: list[str] = []
    # The last, empty line ends one that is still continued.
    for number, written in enumerate([*re.split(r"\r\n?|\n", text), ""], 1):
        line = written.lstrip(" \t\f")
        if not pieces and line.startswith(("#", "!")):
            continue
        backslashes = len(line) - len(line.rstrip("\\"))
        if backslashes % 2:
            pieces.append(line[:-1])
            continue
        joined = "".join([*pieces, line])
        # After an empty line that is continued, these begin a key.
        yield number - len(pieces), f"\\{joined}" if joined.startswith(("#", "!")) else joined
        pieces = []


def _encodable(text: str) -> str:
    """An escape can spell half of a surrogate pair, which no table can hold."""
    return text.encode(errors="replace").decode()
