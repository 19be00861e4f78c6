"""Reads keys and values as `settings list` and getprop print them, or as an INI or .properties file holds them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import javaproperties

from afteraction.collectors.source import Notes
from afteraction.schemas.errors import Unreadable

_PROPERTY = re.compile(r"\[([^\]]+)\]: \[(.*)")
_SETTING = re.compile(r"([^=]+)=(.*)")
# A name may hold brackets, as KDE's [Containments][1] does, or be empty.
_SECTION = re.compile(r"\s*+\[((?>[^\[\]]++|\]\[|\[[^\[\]]*+\])*+)\]\s*+(?:[#;].*)?")
_SETTING_WITH_COLON = re.compile(r"([^:=]+):(.*)")
_LONE_KEY = re.compile(r"[\w.-]+")
# Unlike `requests>=2` in a list that goes on over indented lines.
_INDENTED_SETTING = re.compile(r"\s++[\w .-]+(?:\[[\w@]+\])?=(?!=)")


@dataclass(frozen=True)
class Pair:
    line: int
    key: str
    value: str
    # None above the first header of an INI file, and in the other formats.
    section: str | None = None

    @property
    def full_name(self) -> str:
        return self.key if self.section is None else f"{self.section}.{self.key}"


@dataclass
class _Unfinished:
    """A pair whose value may go on in the next line."""

    line: int
    key: str
    lines: list[str] = field(default_factory=list)
    open_brackets: int = 0
    section: str | None = None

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
        if _is_blank_or_comment(line):
            continue
        setting = _SETTING.match(line)
        # `settings list` prints a value's line breaks as they are. Such values are JSON, with a bracket still open.
        may_continue = bool(found) and found[-1].open_brackets > 0
        if may_continue and (not setting or line[0] in ' \t"'):
            found[-1].add(line)
        elif _SECTION.fullmatch(line):
            found += _in_sections(lines, number, name, notes)
            break
        elif setting:
            found.append(_Unfinished(number, setting[1].strip()))
            found[-1].add(setting[2])
        else:
            notes.problem(f"{name}:{number}", "the line is not key=value; for a Java file, say `syntax: properties`")
    for pair in found:
        yield Pair(pair.line, pair.key, "\n".join(pair.lines).strip(), pair.section)


def _is_blank_or_comment(line: str) -> bool:
    return not line.strip() or line.lstrip().startswith(("#", ";"))


def _in_sections(lines: list[str], first_line: int, name: str, notes: Notes) -> list[_Unfinished]:
    """The pairs of an INI file, from its first header on.

    configparser gives no line numbers, keeps only one value of a repeated key, and is quadratic in a run of spaces.
    """
    found: list[_Unfinished] = []
    section = None
    open_pair = None
    open_indent = 0
    has_colons = False
    for number, line in enumerate(lines[first_line - 1 :], first_line):
        if _is_blank_or_comment(line):
            continue
        if header := _SECTION.fullmatch(line):
            section, open_pair = header[1].strip(), None
            continue
        indent = len(line) - len(line.lstrip())
        if open_pair and indent > open_indent and not _INDENTED_SETTING.match(line):
            open_pair.lines.append(line.strip())
            continue
        # Only a file whose first pair is `key: value` may have more, so that an error message is not taken for one.
        with_colon = _SETTING_WITH_COLON.match(line)
        has_colons = has_colons if found else bool(with_colon)
        if setting := (has_colons and with_colon) or _SETTING.match(line):
            key, value = setting.groups()
        elif _LONE_KEY.fullmatch(line.strip()):
            key, value = line, ""
        else:
            notes.problem(f"{name}:{number}", "the line is neither key=value nor a [section]; copy the file again")
            continue
        open_pair, open_indent = _Unfinished(number, key.strip(), [value.strip()], section=section), indent
        found.append(open_pair)
    return found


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
