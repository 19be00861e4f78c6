"""Follows a line of cmd.exe: chains, pipes, groups, carets, variables, `for`, `if`, `start` and `call`."""

import re

from afteraction.collectors.commands.state import Scope, Streams, Walk
from afteraction.collectors.commands.unknowns import ANY_UNKNOWN
from afteraction.collectors.commands.windows import split_arguments, split_program

_LEADING = re.compile(r"[\s@,;]*")
_COMMAND = re.compile(r'(?>"[^"\n]*"?|\^.?|[<>]&|[^&|\n"^])*+', re.DOTALL)
_COMMAND_IN_GROUP = re.compile(r'(?>"[^"\n]*"?|\^.?|[<>]&|[^&|\n"^)])*+', re.DOTALL)
_OPERAND = r'(?>"[^"]*"|[^\s"=])++'
_CONDITION = re.compile(
    rf"else\b|if\s+(?:/i\s+)?(?:not\s+)?(?:(?:exist|defined|errorlevel)\s+{_OPERAND}"
    rf"|{_OPERAND}(?:\s*==\s*|\s+(?:equ|neq|lss|leq|gtr|geq)\s+){_OPERAND})",
    re.IGNORECASE,
)
_FOR = re.compile(
    r'for\s+(?P<options>(?>/\w\s+|"[^"]*"\s+)*+)%%?(?P<name>\w)\s+in\s*\((?P<set>.{0,2000}?)\)\s*do\b', re.IGNORECASE
)
_VARIABLE = re.compile(
    r"%(?P<name>[A-Za-z_][\w()]+|[A-Za-z])(?P<edit>:[^%]{0,100})?%|!(?P<late>\w+)!|%%?~?(?P<loop>[A-Za-z])"
)
_REDIRECT = re.compile(r'"[^"]*"?|\^.|(?:(?<!\S)[0-9])?(?P<operator>>>?|<)\s*(?P<target>&[0-9]|(?:"[^"]*"|[^\s<>"])+)')
_CARET = re.compile(r'("[^"]*"?)|\^(.?)', re.DOTALL)
_START_OPTIONS = re.compile(r'(?>\s*(?:/d\s*(?:"[^"]*"|\S+)|/\w+))*+\s*', re.IGNORECASE)
_MOST_ROUNDS = 32


def read_cmd(walk: Walk, code: str, scope: Scope, streams: Streams) -> str:
    """Records the commands in a line of cmd.exe, and returns what they print."""
    scope.windows = True
    printed = last_printed = ""
    next_streams = streams
    groups = position = 0
    while (position := _end_of(_LEADING, code, position)) < len(code):
        walk.spend()
        if code[position] in "()":
            groups += 1 if code[position] == "(" else -1
            position += 1
        elif code[position] in "&|":
            operator = code[position] * (2 if code.startswith(code[position] * 2, position) else 1)
            position += len(operator)
            if operator == "|":
                next_streams = Streams(stdin=last_printed, is_piped=True)
                printed = printed.removesuffix(last_printed)
        elif condition := _CONDITION.match(code, position):
            scope.is_conditional = True
            position = condition.end()
        elif loop := _FOR.match(code, position):
            return printed + _read_loop(walk, loop, "(" * groups + code[loop.end() :], scope)
        else:
            end = _end_of(_COMMAND_IN_GROUP if groups > 0 else _COMMAND, code, position)
            last_printed = _read_command(walk, code[position:end], scope, next_streams)
            printed = walk.spend(printed + last_printed)
            position, next_streams = end, streams
    return printed


def _end_of(pattern: re.Pattern[str], code: str, position: int) -> int:
    found = pattern.match(code, position)
    return found.end() if found else position


def _read_loop(walk: Walk, loop: re.Match[str], body: str, scope: Scope) -> str:
    source = _expanded(walk, loop["set"].strip(), scope)
    values = [value for value in re.split(r'[\s,;"]+', source) if value]
    if source.startswith(("'", "`")):
        printed = walk.read("cmd", re.sub(r"\^(.)", r"\1", source[1:-1]), scope.copy(), Streams())
        values = [walk.unknowns.add(f"%{loop['name']}", walk.unknowns.feeders(printed))]
    elif loop["options"] or len(values) > _MOST_ROUNDS:
        values = [ANY_UNKNOWN]
    printed = ""
    for value in values:
        scope.variables[f"%%{loop['name']}"] = value
        printed += walk.read("cmd", body, scope, Streams())
    return printed


def environment_value(name: str, scope: Scope) -> str | None:
    """The value of a Windows environment variable, where the line set it or it is the same everywhere."""
    usual = {"userprofile": "~", "comspec": "cmd.exe", "cd": scope.cwd}
    usual |= dict.fromkeys(("windir", "systemroot"), "C:\\Windows")
    return scope.variables.get(f"%{name.lower()}", usual.get(name.lower()))


def _expanded(walk: Walk, text: str, scope: Scope) -> str:
    def value_of(variable: re.Match[str]) -> str:
        if variable["loop"]:
            return scope.variables.get(f"%%{variable['loop']}", variable[0])
        value = None if variable["edit"] else environment_value(variable["name"] or variable["late"], scope)
        return walk.spend(walk.unknowns.add(variable[0]) if value is None else value)

    return _VARIABLE.sub(value_of, text)


def _read_command(walk: Walk, text: str, scope: Scope, streams: Streams) -> str:
    def take_redirect(found: re.Match[str]) -> str:
        nonlocal streams
        if not found["operator"]:
            return found[0]
        target = found["target"].replace('"', "")
        if not target.startswith("&") and target.lower() != "nul":
            streams = streams.redirected(target, is_input=found["operator"] == "<")
        return " "

    text = _REDIRECT.sub(take_redirect, _expanded(walk, text, scope))
    text = _CARET.sub(lambda found: found[1] or found[2], text).strip()
    # cmd.exe ends a program's name at a slash: `cmd/c`, `taskkill/f`.
    program, rest = split_program(re.sub(r"^(\w+(?:\.exe)?)(?=/\w+\b(?![/.]))", r"\1 ", text))
    name = program.lower()
    if name == "rem" or name.startswith("::") or not (name or streams.redirects):
        return ""
    if name == "set" and "=" in rest:
        variable, _, value = (rest.strip('"') if rest.startswith('"') else rest).partition("=")
        is_computed = variable.startswith("/")
        scope.assign(f"%{variable.rpartition(' ')[2].lower()}", ANY_UNKNOWN if is_computed else value)
        return ""
    if name == "call":
        return walk.read("cmd", rest, scope, streams)
    if name == "start":
        rest = rest[_end_of(_START_OPTIONS, rest, 0) :]
        # The first quoted word is the window's title.
        rest = re.sub(r'^"[^"]*"(?=\s+\S)', "", rest)
        started, arguments = split_program(rest[_end_of(_START_OPTIONS, rest, 0) :])
        if started and "://" not in started:
            return walk.run([started, *split_arguments(arguments)], scope.copy(), streams, arguments)
    printed = walk.run([program or "rem", *split_arguments(rest)], scope, streams, rest)
    return f"{rest}\n" if name == "echo" else printed
