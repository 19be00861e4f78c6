"""Reads logged command lines as a shell would, without running anything."""

import re
from collections.abc import Iterator

from afteraction.schemas.values import base_name

_ADBUTILS_SUFFIX = re.compile(r"\s*;\s*echo X4EXIT:\$\?\s*$")
_ADB_LOGCAT_PREAMBLE = re.compile(r"""^export ANDROID_LOG_TAGS="[\w'*: .-]*"; exec (?=logcat\b)""")
_OPERATORS = r"(?P<redirect>[0-9]?[<>]&[0-9-]|&>>?)|(?P<chain>[;|&\n\r`]|[$<>]\()|(?P<space>[ \t()])"
_POSIX = re.compile(
    _OPERATORS + r"""|'(?P<single>[^']*)'|"(?P<double>(?:[^"\\]|\\.)*+)"|\\(?P<escaped>.)|(?P<plain>[\w./=-]+|.)""",
    re.DOTALL,
)
# cmd.exe has no single quotes, and a backslash is part of a path.
_WINDOWS = re.compile(_OPERATORS + r'|"(?P<single>[^"]*)"|(?P<plain>[\w./=-]+|.)', re.DOTALL)
_SUBSTITUTION = re.compile(r"(?<!\\)(?:\\\\)*(?:\$\(|`)")
_NAMES_A_LOG = re.compile("logcat|logd|adbd|eslogger")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")

_WRAPPERS = frozenset(
    {"busybox", "command", "doas", "env", "eval", "exec", "nice", "nohup", "setsid", "sudo", "time", "timeout"}
    | {"toybox", "xargs", "do", "then", "else", "{", "!"}
)
_SHELLS = frozenset({"sh", "bash", "zsh", "dash", "ksh", "mksh", "fish", "su"})
_ADB_OPTIONS_WITH_VALUE = frozenset({"-s", "-t", "-H", "-P", "-L"})
_LOGCAT_OPTIONS_WITH_VALUE = "bvfrntTGPme"
_MOST_WRAPPERS = 16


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


def _bare(line: str) -> str:
    """The line without the exit-status echo that adbutils appends, or the preamble that `adb logcat` sends."""
    line = _ADB_LOGCAT_PREAMBLE.sub("", line)
    return (_ADBUTILS_SUFFIX.sub("", line) if "X4EXIT" in line[-64:] else line).strip()


def program_name(path: str) -> str:
    """A program's name as it is matched: no folder, no `.exe`, lower case."""
    return base_name(path).lower().removesuffix(".exe")


def lone_command(line: str) -> str | None:
    """The words of a device command joined by single spaces, or None if anything is chained to it."""
    commands = _split(_bare(line).rstrip(";"))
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
    logged, wanted = _bare(line), _bare(command)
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
    """Each program that a line runs, with its arguments, seen through `sudo`, `sh -c`, `adb shell` and the like."""
    if depth > _MOST_WRAPPERS:
        return
    for words in _split(line, windows=bool(re.match(r'\s*"?[A-Za-z]:\\', line))):
        start = next((index for index, word in enumerate(words) if not _is_prefix(word)), len(words))
        if start == len(words) or words[:2] in (["command", "-v"], ["command", "-V"]):
            continue
        program, arguments = program_name(words[start]), words[start + 1 :]
        yield [program, *arguments]
        if program in _SHELLS:
            yield from programs_run(" ".join(arguments), depth + 1)
        elif program == "adb" and (verb := _adb_verb(arguments)):
            rest = arguments[arguments.index(verb) + (verb in ("shell", "exec-out")) :]
            yield from programs_run(" ".join(rest), depth + 1)


def _is_prefix(word: str) -> bool:
    """A word that can stand before the program: a wrapper, or its options, user or time."""
    if program_name(word) in _WRAPPERS or word in ("root", "shell"):
        return True
    return word.startswith("-") or word.rstrip("sm").isdecimal() or bool(_ASSIGNMENT.match(word))


def injects_input(line: str) -> bool:
    """Whether the line runs Android's `input`."""
    return any(words[0] == "input" or words[:2] == ["cmd", "input"] for words in programs_run(line))


def tampering(line: str) -> str | None:
    """The log that a command line clears or stops: `logcat`, `adbd` (its command logging) or `eslogger`."""
    lowered = line.lower()
    if not _NAMES_A_LOG.search(lowered.replace("'", "").replace('"', "").replace("\\", "")):
        return None
    for program, *arguments in programs_run(line):
        if (program == "logcat" and _clears_logcat(arguments)) or (program == "stop" and "logd" in arguments):
            return "logcat"
        if program in ("setprop", "resetprop") and _silences_adbd(arguments):
            return "adbd"
        # A pid may come from another command: kill $(pgrep eslogger), or pgrep eslogger | xargs kill.
        named = lowered if re.search(r"[$`]|xargs", line) else " ".join(arguments).lower()
        if program in ("kill", "pkill", "killall") and "eslogger" in named:
            return "eslogger"
    return None


def _clears_logcat(arguments: list[str]) -> bool:
    words = iter(arguments)
    for word in words:
        if word.startswith("--"):
            if len(word) > 3 and "--clear".startswith(word):
                return True
        elif word.startswith("-"):
            flags = re.match(f"[^{_LOGCAT_OPTIONS_WITH_VALUE}]*", word[1:])
            plain = flags[0] if flags else ""
            if "c" in plain:
                return True
            if len(plain) == len(word) - 2:
                next(words, None)
    return False


def _silences_adbd(arguments: list[str]) -> bool:
    name, value = [*arguments, "", ""][:2]
    if name.removeprefix("persist.") == "debug.adbd.logging":
        return not {"service", "all"} & set(re.split(r"[,\s]+", value))
    return name.removeprefix("persist.") == "log.tag.adbd" and value.upper().startswith(("W", "E", "F", "A", "S"))
