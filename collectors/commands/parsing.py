"""Turns one logged line, or one argument list, into its commands."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache, partial

from afteraction.collectors.commands import (
    blinding,
    builtins,
    interpreters,
    locations,
    phone,
    windows_wrappers,
    wrappers,
)
from afteraction.collectors.commands.applescript import read_applescript
from afteraction.collectors.commands.cmd import read_cmd
from afteraction.collectors.commands.escapes import encodable
from afteraction.collectors.commands.posix import PLAIN_LINE, read_posix
from afteraction.collectors.commands.powershell import read_powershell
from afteraction.collectors.commands.python import read_python
from afteraction.collectors.commands.state import (
    MOST_CHARACTERS,
    Call,
    Handler,
    Language,
    Reader,
    Scope,
    Streams,
    Walk,
)
from afteraction.collectors.commands.unknowns import is_known, masked
from afteraction.collectors.commands.unparsed import read_unparsed
from afteraction.collectors.commands.windows import split_arguments, split_program
from afteraction.collectors.places import is_pushed
from afteraction.schemas import commands as record
from afteraction.schemas.commands import Command, program_name

_ADBUTILS_SUFFIX = re.compile(r";\s*echo X4EXIT:\$\?\s*$")
_ADB_LOGCAT_PREAMBLE = re.compile(r"""^export ANDROID_LOG_TAGS="[\w'*: .-]*"; exec (?=logcat\b)""")
_SCRIPT_NAME = re.compile(r".\.(?:sh|bash|zsh|command|py|pyw|pl|rb|js|scpt|applescript|swift|ps1|bat|cmd|vbs|wsf)$")
_MULTI_CALL = ("toybox", "busybox", "toolbox")
_JUDGED_PROGRAMS = blinding.PROGRAMS | phone.PROGRAMS
_UNREAD = (Command(None, is_resolved=False, unseen=record.TOO_COMPLEX),)

_HANDLERS: dict[str, Handler] = builtins.HANDLERS | wrappers.HANDLERS | windows_wrappers.HANDLERS
_READERS: dict[str, Reader] = {"posix": read_posix, "cmd": read_cmd, "powershell": read_powershell}
_LANGUAGES: dict[str, Language] = {
    "applescript": read_applescript,
    "javascript": partial(read_unparsed, sends_apple_events=True),
    "python": read_python,
}


def parse(
    line: str,
    *,
    windows: bool = False,
    args: Sequence[str] | None = None,
    program: str | None = None,
    cwd: str | None = None,
) -> tuple[Command, ...]:
    """Every simple command that a logged line would run, in order.

    With `args` (argv, its first word included) the line is an exec that no shell reads. With `windows` it is a
    CreateProcess command line. Otherwise it is shell code, as adbd logs it. `program` is what the first word really
    is, where the log knows better.
    """
    try:
        return _parse(line, windows, args, program, cwd)
    except Exception:  # noqa: BLE001 - no command may cost its episode a verdict
        return _UNREAD


def _parse(
    line: str, windows: bool, args: Sequence[str] | None, program: str | None, cwd: str | None
) -> tuple[Command, ...]:
    if args:
        return _parse_words([encodable(word) for word in args], None, program, cwd, windows)
    line = encodable(line)
    if windows:
        first, rest = split_program(line)
        if not first and not program:
            return ()
        return _parse_words([first, *split_arguments(rest[: MOST_CHARACTERS + 1])], rest, program, cwd, windows)
    line = without_transport(line)
    if PLAIN_LINE.fullmatch(line):
        return _parse_words(line.split(), None, program, cwd, windows)
    walk = Walk(_handler_for, _READERS, _LANGUAGES)
    if program and line:
        first = line.split(maxsplit=1)[0]
        walk.renamed[first] = _real_name(first, program)
    return _finished(walk, line, Scope(cwd=cwd))


def parse_loosely(line: str) -> tuple[Command, ...]:
    """The commands of a line whose origin is not known: a phone's, a Windows one, or arguments joined by spaces."""
    if re.match(r'\s*"?[A-Za-z]:\\', line):
        return parse(line, windows=True)
    walk = Walk(_handler_for, _READERS, _LANGUAGES)
    walk.quotes_were_lost = True
    try:
        return _finished(walk, without_transport(encodable(line)), Scope())
    except Exception:  # noqa: BLE001 - as in `parse`
        return _UNREAD


def without_transport(line: str) -> str:
    """The line without the exit-status echo that adbutils appends, or the preamble that `adb logcat` sends."""
    line = _ADB_LOGCAT_PREAMBLE.sub("", line)
    if "X4EXIT" in line[-64:]:
        line = _ADBUTILS_SUFFIX.sub("", line)
    stripped = line.strip()
    # A blank after a backslash belongs to the last word.
    return line.lstrip() if stripped.endswith("\\") else stripped


@lru_cache(maxsize=4096)
def _handler_for(name: str) -> Handler | None:
    if name in _HANDLERS:
        return _HANDLERS[name]
    if _SCRIPT_NAME.search(name):
        return _script_by_name
    return interpreters.handler_for(name)


def _script_by_name(call: Call) -> None:
    call.run_by_name()


def _real_name(first_word: str, program: str | None) -> str:
    if not program:
        return program_name(first_word)
    # Windows gives some original file names as `pwsh.dll` or `wevtutil.exe.mui`.
    name = program_name(encodable(program).lower().removesuffix(".mui").removesuffix(".dll"))
    return program_name(first_word) if name in _MULTI_CALL else name


def _parse_words(
    words: list[str], raw_args: str | None, program: str | None, cwd: str | None, windows: bool
) -> tuple[Command, ...]:
    name = _real_name(words[0], program)
    if program and name != program_name(words[0]) and _SCRIPT_NAME.search(words[0]) and _handler_for(name):
        # The log names the interpreter of a script that was started by its own name.
        words = [name, *words]
    joined = " ".join(words)
    if len(joined) > MOST_CHARACTERS:
        return (Command(name, is_resolved=False, unseen=record.TOO_COMPLEX),)
    if _handler_for(name) is None and is_known(joined) and not is_pushed(words[0], None):
        args = tuple(words[1:])
        used = locations.used_words(name, args)
        paths = locations.paths_in(used, name, cwd, windows=windows)
        hosts = locations.hosts_in(used, name)
        command = Command(name, args, paths=_distinct(paths), hosts=_distinct(hosts), operands=tuple(used))
        return (_judged(command, ()),)
    walk = Walk(_handler_for, _READERS, _LANGUAGES)
    walk.renamed[words[0]] = name
    return _finished(walk, words, Scope(cwd=cwd, windows=windows), raw_args)


def _finished(walk: Walk, start: str | list[str], scope: Scope, raw_args: str | None = None) -> tuple[Command, ...]:
    """Reads shell code or one command's words to the end, or as far as the bounds allow."""
    try:
        if isinstance(start, str):
            walk.read("posix", start, scope, Streams())
        else:
            walk.run(start, scope, Streams(), raw_args)
    except Exception:  # noqa: BLE001 - past a bound or a failure, the commands found so far still count
        walk.add_unseen(record.TOO_COMPLEX, scope)
    commands = [_frozen(call) for call in walk.calls]
    return tuple(_judged(command, commands) for command in commands)


def _frozen(call: Call) -> Command:
    unknowns = call.walk.unknowns
    scope, streams = call.scope, call.streams
    used = locations.used_words(call.program, call.args) if call.operands is None else call.operands
    paths = locations.paths_in(used, call.program, call.cwd, windows=scope.windows)
    paths += locations.paths_in(call.used_literals, None, call.cwd, windows=scope.windows, bare=False)
    for name in (*streams.redirects, call.script):
        if name and masked(name, ""):
            paths.append(locations.normalised_path(name, call.cwd, windows=scope.windows))
    hosts = locations.hosts_in(used, call.program) + locations.hosts_in([*call.used_literals, *streams.redirects], None)
    is_all_in_script = call.unseen == record.SCRIPT_FILE and call.code is None and is_known(call.script or "")
    script_path = None
    # A bare word, as in `java Main` or `make all`, need not be a file in the working folder.
    if call.script and is_all_in_script and re.search(r"[./\\]", call.script):
        script_path = locations.normalised_path(call.script, call.cwd, windows=scope.windows)
    words = "".join([call.path, *call.args, *streams.redirects])
    return Command(
        program=call.program,
        args=tuple(map(unknowns.spelled, call.args)),
        is_resolved=call.program is not None and is_known(words),
        is_wrapper=call.is_wrapper,
        parent=scope.parent,
        on_phone=scope.on_phone,
        is_piped=streams.is_piped,
        fed_by=unknowns.feeders(words + (streams.stdin or "")),
        redirects=tuple(map(unknowns.spelled, streams.redirects)),
        unseen=call.unseen,
        script=call.script and unknowns.spelled(call.script),
        is_interactive=call.unseen == record.INTERACTIVE,
        language=call.language,
        code=call.code and unknowns.spelled(call.code),
        literals=_distinct([unknowns.spelled(literal) for literal in call.literals]),
        paths=_distinct(paths),
        hosts=_distinct(hosts),
        apple_event_targets=tuple(dict.fromkeys(call.targets)),
        script_path=script_path,
        imports=_distinct([unknowns.spelled(name) for name in call.imports]),
        operands=_distinct([unknowns.spelled(word) for word in (*used, *call.used_literals)]),
    )


def _distinct(values: list[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(values) if len(values) > 1 else values)


def _judged(command: Command, siblings: Sequence[Command]) -> Command:
    """The command with what it does to logs, input and text messages filled in."""
    if command.program not in _JUDGED_PROGRAMS:
        return command
    return replace(
        command,
        is_resolved=command.is_resolved or blinding.kills_what_it_names(command, siblings),
        blinds=blinding.blinds(command, siblings),
        injects_input=phone.is_input(command),
        sms_action=phone.sms_action(command),
        sms_box=phone.sms_box(command),
    )
