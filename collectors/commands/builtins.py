"""Commands that change the shell's state, or whose output can be worked out from the line."""

import re

from afteraction.collectors.commands.escapes import from_base64, unescaped
from afteraction.collectors.commands.locations import normalised_path
from afteraction.collectors.commands.options import read_options
from afteraction.collectors.commands.state import Call, Handler
from afteraction.collectors.commands.unknowns import ANY_UNKNOWN, is_known

_FORMAT = re.compile(r"%[^a-zA-Z%]*[a-zA-Z%]")


def _echo(call: Call) -> None:
    words = list(call.args)
    flags = ""
    while words and re.fullmatch("-[neE]+", words[0]):
        flags += words.pop(0)
    text = " ".join(words)
    # The echo of dash, mksh and zsh decodes escapes unasked.
    if not call.scope.windows and ("e" in flags or re.search(r"\\[nx0]", text)):
        text = unescaped(text)
    call.output = text if "n" in flags else text + "\n"


def _printf(call: Call) -> None:
    options = read_options(call.args, "v")
    template, *values = options.operands or [""]

    def fill(field: re.Match[str]) -> str:
        if field[0] == "%%":
            return "%"
        value = values.pop(0) if values else ""
        return {"%s": value, "%d": value, "%b": unescaped(value)}.get(field[0], ANY_UNKNOWN)

    printed = ""
    while True:
        left = len(values)
        printed = call.walk.spend(printed + _FORMAT.sub(fill, unescaped(template)))
        if len(values) in (0, left):
            break
    call.output = "" if options.has("v") else printed
    for name in options.values("v"):
        call.scope.assign(name, printed)


def _cat(call: Call) -> None:
    if call.args in ([], ["-"]) or call.program == "tee":
        call.output = call.streams.stdin


def _base64(call: Call) -> None:
    stdin = call.streams.stdin
    options = read_options(call.args)
    if stdin is not None and is_known(stdin) and options.has("d", "D", "decode") and not options.operands:
        call.output = from_base64(stdin)


def _rev(call: Call) -> None:
    if call.streams.stdin is not None and not call.args:
        call.output = "\n".join(line[::-1] for line in call.streams.stdin.split("\n"))


def _which(call: Call) -> None:
    if len(call.args) == 1:
        call.output = call.args[0]


def _pwd(call: Call) -> None:
    call.output = call.scope.cwd


def change_directory(call: Call) -> None:
    """Follows `cd`, so that later relative paths start from the new folder."""
    folders = [word for word in call.args if word.lower() != "/d" and (word == "-" or not word.startswith("-"))]
    call.output = ""
    if folders == ["-"] or call.program == "popd":
        call.scope.cwd = None
    elif folders:
        call.scope.cwd = normalised_path(folders[0], call.scope.cwd, windows=call.scope.windows)
    elif not call.scope.windows:
        call.scope.cwd = "~"


def _read(call: Call) -> None:
    unknowns = call.walk.unknowns
    stdin = call.streams.stdin or ANY_UNKNOWN
    names = read_options(call.args, "dnNptu").operands or ["REPLY"]
    is_one_value = len(names) == 1 and "\n" not in stdin.strip()
    for name in names:
        call.scope.assign(name, stdin.strip() if is_one_value else unknowns.add(f"${name}", unknowns.feeders(stdin)))
    call.output = ""


def _alias(call: Call) -> None:
    for word in call.args:
        name, _, value = word.partition("=")
        # No variable's name has a space in it.
        call.scope.assign(f"alias {name}", value)


def _set(call: Call) -> None:
    operands = read_options(call.args, "o").operands
    if operands and not call.scope.windows:
        call.scope.positional = ["sh", *operands]
    call.output = "" if call.args else None


def _shift(call: Call) -> None:
    positional = call.scope.positional
    call.scope.positional = positional[:1] + positional[2:] if positional and not call.args else None


def _copy(call: Call) -> None:
    """Remembers a copy or a link, since the line may go on to run it under its new name."""
    files = read_options(call.args, anywhere=True).operands
    if len(files) == 2:
        original = call.walk.renamed.get(files[0], files[0])
        call.walk.renamed[files[1] if "/" in files[1] else f"./{files[1]}"] = original


def _silent(call: Call) -> None:
    call.output = ""


HANDLERS: dict[str, Handler] = {
    "echo": _echo,
    "print": _echo,
    "printf": _printf,
    "cat": _cat,
    "tee": _cat,
    "base64": _base64,
    "rev": _rev,
    "which": _which,
    "pwd": _pwd,
    "read": _read,
    "alias": _alias,
    "set": _set,
    "shift": _shift,
    **dict.fromkeys(("cd", "chdir", "pushd", "popd"), change_directory),
    **dict.fromkeys(("cp", "ln", "mv", "copy"), _copy),
    **dict.fromkeys((":", "true", "false"), _silent),
}
