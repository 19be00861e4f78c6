"""Windows programs and cmdlets that run other commands."""

import re
from subprocess import list2cmdline

from afteraction.collectors.commands.builtins import change_directory
from afteraction.collectors.commands.escapes import from_base64
from afteraction.collectors.commands.options import read_options
from afteraction.collectors.commands.packages import import_powershell
from afteraction.collectors.commands.powershell_text import PLAIN_PUNCTUATION
from afteraction.collectors.commands.state import Call, Handler, Streams
from afteraction.collectors.commands.unknowns import ANY_UNKNOWN, is_known
from afteraction.collectors.commands.unparsed import read_unparsed
from afteraction.collectors.commands.windows import split_arguments, split_program
from afteraction.collectors.places import is_users_own
from afteraction.schemas import commands as record
from afteraction.schemas.values import base_name

_CMD_SWITCH = re.compile(r'(?>[\s"]*+/[^ckr\s/][^\s/]*+)*+[\s"]*/([ckr])(?:"(?=\s))?\s*', re.IGNORECASE)
_QUOTED_PROGRAM = re.compile(
    r'"(?:[A-Z]:\\(?:(?!\.exe\s)[^"&<>@^|/:])*|[^\s"&<>@^|]*)\.(?:exe|bat|cmd|com)"(?:\s.*)?', re.IGNORECASE
)
_POWERSHELL_VALUED = (
    *("executionpolicy", "windowstyle", "version", "inputformat", "outputformat", "configurationname"),
    *("psconsolefile", "workingdirectory", "encodedarguments", "settingsfile", "custompipename"),
)
_POWERSHELL_SHORT_VALUED = ("ep", "if", "of", "wd", "ea")
_START_PROCESS_VALUED = (
    *("filepath", "argumentlist", "args", "workingdirectory", "windowstyle", "verb", "credential"),
    *("redirectstandardinput", "redirectstandardoutput", "redirectstandarderror", "erroraction"),
)
_START_PROCESS_SWITCHES = ("wait", "nonewwindow", "passthru", "loaduserprofile", "usenewenvironment")


def _on_input(call: Call, dialect: str) -> None:
    code = call.code_from_input()
    if code is not None:
        call.wrap_code(dialect, code, streams=Streams())


def _cmd(call: Call) -> None:
    """Reads cmd.exe. Android has a `cmd` too, which takes the name of a service."""
    raw = list2cmdline(call.args) if call.raw_args is None else call.raw_args
    switch = _CMD_SWITCH.match(raw)
    if switch is None:
        if call.scope.windows and "/?" not in raw:
            _on_input(call, "cmd")
        return
    line = raw[switch.end() :].rstrip()
    if line.startswith('"') and not _QUOTED_PROGRAM.fullmatch(line):
        before, _, after = line[1:].rpartition('"')
        line = before + after
    call.wrap_code("cmd", line)
    if switch[1].lower() == "k":
        call.unseen = call.unseen or record.INTERACTIVE


def _powershell(call: Call) -> None:
    """Reads PowerShell's own options, each of which can be cut short: `-e`, `-enc`, `-EncodedCommand`."""
    words = list(call.args)
    option = ""
    while words and words[0] != "-" and re.match(r"-|/\w+$", words[0].translate(PLAIN_PUNCTUATION)):
        option = words.pop(0).translate(PLAIN_PUNCTUATION).lstrip("-/").lower() or "-"
        if option in ("?", "h", "help") or (option in ("v", "version") and not words):
            return
        if option == "ec" or any(name.startswith(option) for name in ("command", "encodedcommand", "file")):
            break
        if len(option) > 2 and "noexit".startswith(option):
            call.unseen = record.STANDARD_INPUT
        elif option in _POWERSHELL_SHORT_VALUED or any(name.startswith(option) for name in _POWERSHELL_VALUED):
            del words[:1]
        option = ""
    if not words or words == ["-"]:
        call.language = "powershell"
        _on_input(call, "powershell")
        if words and call.unseen == record.INTERACTIVE:
            call.unseen = record.STANDARD_INPUT
    elif option.startswith("e"):
        code = from_base64(words[0], "utf-16-le") if is_known(words[0]) else None
        call.wrap_code("powershell", ANY_UNKNOWN if code is None else code.removeprefix("\ufeff"))
    elif option.startswith("f") or (call.program == "pwsh" and not option):
        call.run_script(words[0])
    else:
        call.wrap_code("powershell", " ".join(words))


def _invoke_expression(call: Call) -> None:
    words = [word for word in call.args if not (len(word) > 1 and "-command".startswith(word.lower()))]
    scope = call.inner_scope()
    scope.variables = call.scope.variables
    call.wrap_code("powershell", " ".join(words) or call.streams.stdin or "", scope)


def _start_process(call: Call) -> None:
    values: dict[str, list[str]] = {"": []}
    parameter = ""
    for word in call.args:
        start = word[1:].lower() if re.fullmatch("-[A-Za-z]+", word) else "?"
        names = [name for name in (*_START_PROCESS_VALUED, *_START_PROCESS_SWITCHES) if name.startswith(start)]
        # A short word such as -c or -s among the arguments is the started program's own.
        if names and (len(start) > 2 or start in ("f", "a", "ar")):
            parameter = names[0] if names[0] in _START_PROCESS_VALUED else ""
            continue
        values.setdefault(parameter, []).append(word)
        parameter = parameter if parameter in ("argumentlist", "args") else ""
    words = values.get("filepath", []) + values[""] + values.get("argumentlist", []) + values.get("args", [])
    if words and "://" not in words[0]:
        # Start-Process joins its arguments with spaces and adds no quotes.
        _wrap_line(call, words[0], " ".join(words[1:]))


def _wrap_line(call: Call, program: str, rest: str) -> None:
    call.is_wrapper = True
    call.operands = []
    call.output = call.walk.run([program, *split_arguments(rest)], call.inner_scope(), Streams(), rest)


def _runs_value_of(*markers: str) -> Handler:
    """A reader for programs that take a whole command line after a marker, as `schtasks /tr` does."""

    def read(call: Call) -> None:
        for previous, word in zip(call.args, call.args[1:], strict=False):
            if previous.lower() in markers:
                _wrap_line(call, *split_program(word))

    return read


def _runas(call: Call) -> None:
    lines = [word for word in call.args if not word.startswith("/")]
    if lines:
        _wrap_line(call, *split_program(" ".join(lines)))


def _wsl(call: Call) -> None:
    options = read_options(call.args, "du", "distribution user cd")
    scope = call.inner_scope()
    scope.windows = False
    if options.has("e", "exec"):
        call.wrap(options.operands, scope)
    elif options.operands:
        call.wrap_code("posix", " ".join(options.operands), scope)
    elif not call.args:
        call.unseen = record.INTERACTIVE


def _runs_named_files(call: Call) -> None:
    for word in call.args:
        if word.lower().endswith((".ps1", ".psm1", ".psd1", ".bat", ".cmd", ".vbs")):
            call.run_script(word)


def _runs_library(call: Call) -> None:
    """Reads `rundll32 FILE,ENTRY` and `regsvr32 FILE`, which Windows itself uses all day on libraries of its own."""
    for library, _, _ in (word.partition(",") for word in call.args):
        if library.lower().endswith(".dll") and is_users_own(library):
            call.run_script(library)


def _import_module(call: Call) -> None:
    names = [word for word in call.args if not word.startswith("-")]
    for name in names:
        if re.search(r"[/\\]|\.(?:ps[dm]?1|dll)$", name, re.IGNORECASE):
            call.imports.append(base_name(name).rpartition(".")[0])
            call.run_script(name)
        else:
            import_powershell(call, name)


def _add_type(call: Call) -> None:
    """Reads the cmdlet that loads one of .NET's assemblies by name, or a file, or compiles C#."""
    for word in call.args:
        if word.lower().endswith((".dll", ".cs")):
            call.imports.append(base_name(word).rpartition(".")[0])
            call.run_script(word)
        elif re.search("[;{]", word) or not is_known(word):
            read_unparsed(call, word)


def _set_alias(call: Call) -> None:
    words = [word for word in call.args if not word.startswith("-")]
    if len(words) == 2:
        call.scope.assign(f"alias {words[0].lower()}", words[1])


def _write_output(call: Call) -> None:
    call.output = "\n".join(call.args) if call.args else call.streams.stdin


def _get_command(call: Call) -> None:
    if len(call.args) == 1:
        call.output = call.args[0]


def _join_path(call: Call) -> None:
    call.output = "/".join(word for word in call.args if not word.startswith("-"))


HANDLERS: dict[str, Handler] = {
    "cmd": _cmd,
    "powershell": _powershell,
    "pwsh": _powershell,
    "powershell_ise": _powershell,
    "invoke-expression": _invoke_expression,
    "start-process": _start_process,
    "schtasks": _runs_value_of("/tr", "-tr"),
    "forfiles": _runs_value_of("/c", "-c"),
    "wmic": _runs_value_of("create"),
    "runas": _runas,
    "wsl": _wsl,
    "write-output": _write_output,
    "get-command": _get_command,
    "join-path": _join_path,
    **dict.fromkeys(("set-location", "push-location"), change_directory),
    **dict.fromkeys(("set-alias", "new-alias"), _set_alias),
    **dict.fromkeys(("invoke-command", "invoke-item", "start-job"), _runs_named_files),
    **dict.fromkeys(("rundll32", "regsvr32"), _runs_library),
    "import-module": _import_module,
    "add-type": _add_type,
}
