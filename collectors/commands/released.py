"""Questions about a whole command line, which users' rules ask through SQL functions.

`lone_command`, `adb_request` and `ends_with_command` are about how a line is spelled, so they read its words as
written. The others are about what it does, and use the parser.
"""

import re
from collections.abc import Iterator

from afteraction.collectors.commands.parsing import parse_loosely, without_transport
from afteraction.collectors.commands.wrappers import SHELLS
from afteraction.schemas.commands import program_name

_OPERATORS = r"(?P<redirect>[0-9]?[<>]&[0-9-]|&>>?)|(?P<chain>[;|&\n\r`]|[$<>]\()|(?P<space>[ \t()])"
_POSIX = re.compile(
    _OPERATORS + r"""|'(?P<single>[^']*)'|"(?P<double>(?:[^"\\]|\\.)*+)"|\\(?P<escaped>.)|(?P<plain>[\w./=-]+|.)""",
    re.DOTALL,
)
# cmd.exe has no single quotes, and a backslash is part of a path.
_WINDOWS = re.compile(_OPERATORS + r'|"(?P<single>[^"]*)"|(?P<plain>[\w./=-]+|.)', re.DOTALL)
_SUBSTITUTION = re.compile(r"(?<!\\)(?:\\\\)*(?:\$\(|`)")
_ADB_OPTIONS_WITH_VALUE = frozenset({"-s", "-t", "-H", "-P", "-L"})


def _split(line: str, *, windows: bool = False) -> list[list[str]]:
    """The words of each command in a line. A line that chains nothing gives exactly one list."""
    commands: list[list[str]] = [[]]
    substituted: list[list[str]] = []
    in_word = False
    for token in (_WINDOWS if windows else _POSIX).finditer(line):
        group = token.lastgroup or ""
        if group == "chain":
            commands.append([])
        if group in ("chain", "space", "redirect"):
            in_word = False
            continue
        if group == "double":
            substituted += [piece.replace(")", " ").split() for piece in _SUBSTITUTION.split(token[group])[1:]]
        if not in_word:
            commands[-1].append("")
        commands[-1][-1] += token[group]
        in_word = True
    return commands + substituted


def lone_command(line: str) -> str | None:
    """The words of a device command joined by single spaces, or None if anything is chained to it."""
    commands = _split(without_transport(line).rstrip(";"))
    return " ".join(commands[0]).removeprefix("/system/bin/") if len(commands) == 1 else None


def adb_request(line: str) -> str | None:
    """The device command in a desktop's `adb shell` or `adb exec-out` command line, else None."""
    words = [word for command in _split(line, windows=True) for word in command]
    start = next((index for index, word in enumerate(words) if program_name(word) == "adb"), None)
    verb = _adb_verb(words[start + 1 :]) if start is not None else None
    found = re.search(rf"\s{verb}\s+(?:-[nTtx]\s+)*(.*)", line, re.DOTALL) if verb in ("shell", "exec-out") else None
    # adb joins its arguments with spaces, so the desktop's own quotes never reach the device.
    return re.sub(r'(?<!\\)"', "", found[1]).replace('\\"', '"').strip() if found else None


def _adb_verb(arguments: list[str]) -> str | None:
    words = iter(arguments)
    for word in words:
        if word in _ADB_OPTIONS_WITH_VALUE:
            next(words, None)
        elif not word.startswith("-"):
            return word
    return None


def ends_with_command(line: str, command: str, *, windows: bool = False) -> bool:
    """Whether a logged line ends with `command`, with nothing chained before it."""
    logged, wanted = without_transport(line), without_transport(command)
    split = _split(logged, windows=windows)
    spellings = [logged, " ".join(split[0])] if len(split) == 1 else [logged]
    for spelling in spellings:
        if wanted and spelling.endswith(wanted):
            before, *chained = _split(spelling[: -len(wanted)], windows=windows)
            # After a `#` the shell reads nothing, so the ending would be a disguise.
            if not chained and not any(word.startswith("#") for word in before):
                return True
    return False


def programs_run(line: str, depth: int = 0) -> Iterator[list[str]]:
    """Each program that a line runs, with its arguments, seen through `sudo`, `sh -c`, `adb shell` and the like.

    `depth` has no effect: the parser bounds its own.
    """
    for command in parse_loosely(line):
        is_prefix = command.is_wrapper and command.program not in (*SHELLS, "su", "adb")
        if command.program and not is_prefix and command.program != "command":
            yield [command.program, *command.args]


def injects_input(line: str) -> bool:
    """Whether the line runs Android's `input`."""
    return any(words[0] == "input" or words[:2] == ["cmd", "input"] for words in programs_run(line))


def tampering(line: str) -> str | None:
    """The log that a command line clears or stops: `logcat`, `adbd` (its command logging) or `eslogger`."""
    for command in parse_loosely(line):
        if command.blinds in ("logcat", "adbd", "eslogger"):
            return command.blinds
    return None
