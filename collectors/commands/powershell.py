"""Follows PowerShell code, and records each command and .NET method that it would call.

A method is recorded as a command whose program is `.` and its name: `(Get-Process x).Kill()` gives `.kill`.
tree-sitter's PowerShell grammar rejects valid arguments such as `--es a,b`, so the code is read here by descent.
"""

import re

from afteraction.collectors.commands.cmd import environment_value
from afteraction.collectors.commands.powershell_text import (
    ALIASES,
    ESCAPES,
    ITEM_BREAK,
    PLAIN_PUNCTUATION,
    method_result,
    operation_result,
)
from afteraction.collectors.commands.state import Scope, Streams, Walk
from afteraction.collectors.commands.unknowns import ANY_UNKNOWN, is_known
from afteraction.schemas import commands as record


def _pattern(source: str) -> re.Pattern[str]:
    return re.compile(source, re.IGNORECASE | re.DOTALL)


_BLANKS = _pattern(r"(?>[^\S\n]|`\r?\n|<#.*?(?:#>|\Z)|#[^\n]*)*+")
_NEW_LINES = _pattern(r"\s*")
_SEPARATOR = _pattern(r"[;\n=]|&&|\|\|")
_PIPE = _pattern(r"\|(?!\|)\s*")
_COMMAND_END = _pattern(r"[;\n|)}&]|\Z")
_KEYWORD = _pattern(
    r"(?:if|elseif|else|for|while|do|until|try|catch|finally|switch|default|trap|param|begin|process|end)(?=\s*[({\[])"
    r"|(?:return|throw|exit|break|continue)(?![\w.-])|(?:function|filter)\s+[\w:-]+"
)
_FOREACH = _pattern(r"foreach\s*\(\s*\$(\w+)\s+in\b")
_ASSIGNMENT = _pattern(r"(?:\[[\w.\[\]]+\]\s*)?\$([\w:]+)([\w.\[\]]*)\s*([-+*/]?)=\s*")
_HASH_KEY = _pattern(r"""(?:\w+|'[^']*'|"[^"]*")\s*=\s*""")
_CALL_OPERATOR = _pattern(r"&(?!&)|\.(?=[\s('\"$])")
_EXPRESSION_START = _pattern(r"""[$('"@\[{!,+-]|[0-9][0-9.]*+(?![a-z])""")
_OPERATOR = _pattern(r"-[a-z]+\b|\+\+|--|\.\.|[-+*/%]")
_PREFIX = _pattern(r"-(?:join|not|split)\b|[-+!,]")
_TYPE = _pattern(r"\[([\w.,` ]+(?:\[[\w.,` \[\]]{0,100}?\])?)\]")
_VARIABLE = _pattern(r"\$(?:\{([^}]*)\}|((?:\w+:(?=\w))?\w+|[?$^]))")
_NUMBER = _pattern(r"[0-9]\w*(?:\.[0-9]+)?")
_MEMBER = _pattern(r"""(?:\.|::)(?:(\w+)|(?=['"$(]))""")
_SINGLE_QUOTED = _pattern(r"@'\r?\n(.*?)\r?\n'@|'((?>[^']|'')*+)'")
_STRING_PIECE = _pattern(r'`(.)|("")|([^`"$]+|\$(?![\w({?]))')
_BARE_PIECE = _pattern(r"""`(.)|([^\s`'"$;|&(){},>]+|\$(?![\w({?]))""")
_REDIRECT = _pattern(r"[0-9*]?>>?(&[0-9])?")
_MOST_ROUNDS = 32
# The value of a block. Its commands are recorded where it is written, so calling it adds none.
_SCRIPT_BLOCK = "{...}"


class _BadSyntaxError(Exception):
    pass


def read_powershell(walk: Walk, code: str, scope: Scope, streams: Streams) -> str:
    """Records the commands in PowerShell code, and returns what they print."""
    try:
        return _Reader(walk, code.translate(PLAIN_PUNCTUATION), scope).statements("").replace(ITEM_BREAK, "\n")
    except _BadSyntaxError:
        walk.add_unseen(record.SYNTAX_ERROR, scope)
        return ANY_UNKNOWN


class _Reader:
    def __init__(self, walk: Walk, code: str, scope: Scope) -> None:
        self._walk = walk
        self._code = code
        self._scope = scope
        self._position = 0

    def _sees(self, pattern: re.Pattern[str]) -> bool:
        return pattern.match(self._code, self._position) is not None

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        found = pattern.match(self._code, self._position)
        if found:
            self._position = found.end()
        return found

    def _take_text(self, text: str) -> bool:
        is_there = self._code.startswith(text, self._position)
        self._position += len(text) * is_there
        return is_there

    def _unknown(self, start: int, *sources: str) -> str:
        """A value that is not known, written from `start` to here, which draws on `sources`."""
        unknowns = self._walk.unknowns
        return unknowns.add(self._code[start : self._position].strip(), unknowns.feeders("".join(sources)))

    def statements(self, closer: str, *, in_hash: bool = False) -> str:
        """Reads up to and including `closer`, or to the end of the code, and returns the output."""
        outputs: list[str] = []
        while True:
            self._walk.spend()
            self._take(_BLANKS)
            start = self._position
            if start == len(self._code) and closer:
                raise _BadSyntaxError
            if start == len(self._code) or (closer and self._take_text(closer)):
                return self._walk.spend(ITEM_BREAK.join(filter(None, outputs)))
            if not self._take(_SEPARATOR) and not (in_hash and self._take(_HASH_KEY)):
                outputs.append(self._statement())
            if self._position == start and not self._take_text("&"):
                raise _BadSyntaxError

    def _statement(self) -> str:
        if loop := self._take(_FOREACH):
            values = self.statements(")")
            self._take(_NEW_LINES)
            return self._for_each(f"${loop[1].lower()}", values)
        if self._take(_KEYWORD):
            return ""
        if assignment := self._take(_ASSIGNMENT):
            name = _variable_key(assignment[1])
            value = self._statement()
            if assignment[3]:
                value = self._scope.variables.get(name, ANY_UNKNOWN) + value if assignment[3] == "+" else ANY_UNKNOWN
            if not assignment[2]:
                self._scope.assign(name, self._walk.spend(value))
            return ""
        output = self._stage(Streams())
        while self._take(_BLANKS) and self._take(_PIPE):
            output = self._stage(Streams(stdin=output.replace(ITEM_BREAK, "\n"), is_piped=True))
        return output

    def _for_each(self, name: str, values: str) -> str:
        """Reads the block that follows once for each value."""
        items = values.split(ITEM_BREAK)
        start = self._position
        outputs = []
        for item in items if len(items) <= _MOST_ROUNDS else [self._unknown(start, values)]:
            self._position = start
            self._scope.variables[name] = item
            outputs.append(self._primary())
        return ITEM_BREAK.join(outputs)

    def _stage(self, streams: Streams) -> str:
        self._take(_BLANKS)
        if self._take(_CALL_OPERATOR):
            self._take(_BLANKS)
            if self._code.startswith("{", self._position):
                return self._primary()
        elif self._sees(_EXPRESSION_START):
            value = self._expression()
            if self._sees(_REDIRECT):
                return self._command("write-output", [value], streams)
            return value
        if self._sees(_COMMAND_END):
            return ""
        name = self._argument()
        name = self._scope.variables.get(f"alias {name.lower()}", name)
        return self._command(ALIASES.get(name.lower(), name), [], streams)

    def _command(self, name: str, arguments: list[str], streams: Streams) -> str:
        is_cmdlet = re.fullmatch(r"(?:[\w.]+\\)?[A-Za-z]+-[A-Za-z]+", name) is not None
        while self._take(_BLANKS) and not self._sees(_COMMAND_END):
            start = self._position
            if redirect := self._take(_REDIRECT):
                self._take(_BLANKS)
                target = "" if redirect[1] else self._argument()
                streams = streams.redirected(target, is_input=False) if target else streams
            elif self._code.startswith("{", start):
                self._for_each("$_", (streams.stdin or ANY_UNKNOWN).replace("\n", ITEM_BREAK))
                arguments.append(self._code[start : self._position])
            elif not self._take_text("--%"):
                arguments += self._arguments(is_cmdlet)
        if name == _SCRIPT_BLOCK:
            return ANY_UNKNOWN
        return self._walk.run([name, *arguments], self._scope, streams)

    def _arguments(self, is_cmdlet: bool) -> list[str]:
        """One argument, or several if it is an array. A cmdlet also takes `-Name:value`."""
        items = [self._argument()]
        while self._take(_BLANKS) and self._take_text(","):
            self._take(_BLANKS)
            items.append(self._argument())
        if not is_cmdlet:
            return ",".join(items).split(ITEM_BREAK)
        if items[0].startswith("-") and (parameter := re.fullmatch(r"(-\w+):(.+)", items[0])):
            items[:1] = parameter.groups()
        return ITEM_BREAK.join(items).split(ITEM_BREAK)

    def _argument(self) -> str:
        start = self._position
        if self._code.startswith(("(", "@(", "@{", "@'", '@"'), start):
            return self._operand()
        if self._code.startswith("@", start) and (splat := self._take(_pattern(r"@(\w+)"))):
            return self._variable(splat[1], start)
        pieces = []
        while True:
            if bare := self._take(_BARE_PIECE):
                pieces.append(bare[1] or bare[2])
            elif self._code.startswith(("'", '"', "$"), self._position):
                pieces.append(self._primary() if pieces else self._operand())
            elif pieces:
                return self._walk.spend("".join(pieces))
            elif self._take_text(","):
                return ""
            else:
                raise _BadSyntaxError

    def _expression(self) -> str:
        start = self._position
        value = self._array()
        while operator := self._take(_OPERATOR):
            name = operator[0].lower()
            self._take(_NEW_LINES)
            right = "" if name in ("++", "--") else self._array()
            result = operation_result(self._walk, value, name, right)
            value = self._walk.spend(self._unknown(start, value, right) if result is None else result)
        return value

    def _array(self) -> str:
        items = [self._operand()]
        while self._take(_BLANKS) and self._take_text(","):
            self._take(_NEW_LINES)
            items.append(self._operand())
        return self._walk.spend(ITEM_BREAK.join(items))

    def _operand(self) -> str:
        self._take(_BLANKS)
        start = self._position
        if prefix := self._take(_PREFIX):
            value = self._operand()
            return value.replace(ITEM_BREAK, "") if prefix[0].lower() == "-join" else self._unknown(start, value)
        if cast := self._take(_TYPE):
            if self._sees(_MEMBER) or not self._sees(_pattern(r"""\s*[$('"@\[0-9]""")):
                return self._members(self._unknown(start), start, cast[1].lower())
            return _cast(cast[1].lower(), self._operand())
        return self._members(self._primary(), start, "")

    def _members(self, value: str, start: int, type_name: str) -> str:
        while True:
            if self._take_text("["):
                value = self._unknown(start, value, self.statements("]"))
            elif member := self._take(_MEMBER):
                name = (member[1] or self._primary()).lower()
                if self._take_text("("):
                    arguments = self.statements(")")
                    value = self._method(value, type_name, name, arguments.split(ITEM_BREAK) if arguments else [])
                elif not (name in ("source", "path") and is_known(value)):
                    value = self._unknown(start, value)
            else:
                return value

    def _method(self, receiver: str, type_name: str, name: str, arguments: list[str]) -> str:
        result = method_result(self._walk, receiver, name, arguments)
        if result is not None:
            return result
        if arguments and (name in ("invokescript", "addscript") or type_name.endswith("scriptblock")):
            self._walk.run(["invoke-expression", arguments[0]], self._scope, Streams())
            return _SCRIPT_BLOCK
        if arguments and name == "start" and type_name.endswith("process"):
            return self._walk.run(["start-process", *arguments], self._scope, Streams())
        if arguments and name in ("run", "exec", "shellexecute"):
            return self._walk.read("cmd", " ".join(arguments), self._scope.copy(), Streams())
        return self._walk.run([f".{name}", *arguments], self._scope, Streams(stdin=receiver))

    def _primary(self) -> str:
        self._walk.spend()
        start = self._position
        if self._take_text("(") or self._take_text("$(") or self._take_text("@("):
            return self.statements(")")
        if self._take_text("@{"):
            return self.statements("}", in_hash=True)
        if self._take_text("{"):
            was_conditional, self._scope.is_conditional = self._scope.is_conditional, True
            self.statements("}")
            self._scope.is_conditional = was_conditional
            return _SCRIPT_BLOCK
        if quoted := self._take(_SINGLE_QUOTED):
            return quoted[1] or (quoted[2] or "").replace("''", "'")
        if self._take_text('@"'):
            return self._string('\n"@')
        if self._take_text('"'):
            return self._string('"')
        if variable := self._take(_VARIABLE):
            return self._variable(variable[1] or variable[2] or "", start)
        if number := self._take(_NUMBER):
            return number[0]
        raise _BadSyntaxError

    def _string(self, closer: str) -> str:
        pieces = []
        while True:
            if piece := self._take(_STRING_PIECE):
                pieces.append(ESCAPES.get(piece[1], piece[1]) if piece[1] else piece[3] or '"')
            elif self._take_text(closer.strip()):
                return self._walk.spend("".join(pieces))
            elif self._take_text('"'):
                pieces.append('"')
            else:
                pieces.append(self._primary().replace(ITEM_BREAK, " "))

    def _variable(self, name: str, start: int) -> str:
        key = _variable_key(name)
        if key.startswith("%"):
            value = environment_value(key[1:], self._scope)
        else:
            constants = {"$home": "~", "$pwd": self._scope.cwd, "$null": "", "$true": "true", "$false": "false"}
            value = self._scope.variables.get(key, constants.get(key))
        return self._unknown(start) if value is None else self._walk.spend(value)


def _variable_key(name: str) -> str:
    """A variable's key in a scope. Those of the environment are shared with cmd.exe."""
    drive, _, name = name.lower().rpartition(":")
    if drive == "env":
        return f"%{name}"
    return "$_" if name == "psitem" else f"${name}"


def _cast(type_name: str, value: str) -> str:
    if not type_name.startswith("char"):
        return value
    items = value.split(ITEM_BREAK)
    if all(re.fullmatch("[0-9]{1,4}", item) for item in items):
        return ITEM_BREAK.join(chr(int(item)) for item in items)
    return ANY_UNKNOWN
