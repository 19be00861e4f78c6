"""Questions about a whole command line, which users' rules ask through SQL functions.

`lone_command`, `adb_request` and `ends_with_command` are about how a line is spelled, so they only look at what is
outside its quotes. The others are about what it does, and use the parser.
"""

import re
from collections.abc import Iterator

from afteraction.collectors.commands.options import read_options
from afteraction.collectors.commands.parsing import parse_loosely, without_transport
from afteraction.collectors.commands.windows import split_arguments
from afteraction.collectors.commands.wrappers import SHELLS
from afteraction.schemas.commands import program_name

_QUOTED = re.compile(r"""('[^']*'|"(?>[^"\\]|\\.)*+"|\\.)""", re.DOTALL)
# cmd.exe has no single quotes, and a backslash is part of a path.
_QUOTED_ON_WINDOWS = re.compile(r'("[^"]*")')
_BLANKS = re.compile(r"(?:[0-9]?[<>]&[0-9-]|&>>?|[ \t)]|(?<![$<>])\()+")
_CHAIN = re.compile(r"[;|&\n\r`]|[$<>]\(")
_SUBSTITUTION = re.compile(r"(?<!\\)(?:\\\\)*(?:\$\(|`)")


def _unquoted(line: str, *, windows: bool = False) -> str | None:
    """A line without its quotes and with single spaces, or None if it chains commands."""
    pieces = (_QUOTED_ON_WINDOWS if windows else _QUOTED).split(line)
    pieces[::2] = [_BLANKS.sub(" ", bare) for bare in pieces[::2]]
    if any(_CHAIN.search(bare) for bare in pieces[::2]):
        return None
    if not windows and any(quoted[0] == '"' and _SUBSTITUTION.search(quoted) for quoted in pieces[1::2]):
        return None
    pieces[1::2] = [quoted[1] if quoted[0] == "\\" else quoted[1:-1] for quoted in pieces[1::2]]
    pieces[0] = pieces[0].lstrip(" ")
    pieces[-1] = pieces[-1].rstrip(" ")
    return "".join(pieces)


def lone_command(line: str) -> str | None:
    """The words of a device command joined by single spaces, or None if anything is chained to it."""
    words = _unquoted(without_transport(line).rstrip(";"))
    return words and words.removeprefix("/system/bin/")


def adb_request(line: str) -> str | None:
    """The device command in a desktop's `adb shell` or `adb exec-out` command line, else None."""
    words = split_arguments(_BLANKS.sub(" ", _CHAIN.sub(" ", line)))
    programs = [program_name(word) for word in words]
    if "adb" not in programs:
        return None
    verb, *_ = read_options(words[programs.index("adb") + 1 :], "stHPL").operands or [""]
    found = re.search(rf"\s{verb}\s+(?:-[nTtx]\s+)*(.*)", line, re.DOTALL) if verb in ("shell", "exec-out") else None
    # adb joins its arguments with spaces, so the desktop's own quotes never reach the device.
    return re.sub(r'(?<!\\)"', "", found[1]).replace('\\"', '"').strip() if found else None


def ends_with_command(line: str, command: str, *, windows: bool = False) -> bool:
    """Whether a logged line ends with `command`, with nothing chained before it."""
    logged, wanted = without_transport(line), without_transport(command)
    for spelling in (logged, _unquoted(logged, windows=windows) or ""):
        if wanted and spelling.endswith(wanted):
            before = _unquoted(spelling.removesuffix(wanted), windows=windows)
            # After a `#` the shell reads nothing, so the ending would be a disguise.
            if before is not None and " #" not in f" {before}":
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
