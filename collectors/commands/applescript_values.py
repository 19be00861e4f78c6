"""Cuts AppleScript into tokens, and works out the strings that it builds from literals and names bound once."""

import re
from collections import Counter
from dataclasses import dataclass

from afteraction.collectors.commands import inline
from afteraction.collectors.commands.escapes import unescaped
from afteraction.collectors.commands.state import Call
from afteraction.collectors.commands.unknowns import ANY_UNKNOWN
from afteraction.schemas import commands as record

_TOKEN = re.compile(
    r"(?P<comment>--[^\n\r]*|\#[^\n\r]*|\(\*.*?(?:\*\)|\Z)|¬[ \t]*\r?\n?)"
    r"|(?P<home>(?i:(?:POSIX path of )?(?:\(path to home folder\)|path to home folder)))"
    r'|"(?P<string>(?>[^"\\]|\\.)*+)"|(?P<name>[\w$]+)|(?P<blank>[^\S\n\r]+)|(?P<symbol>.)',
    re.DOTALL,
)
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_PRINTERS = frozenset({"say", "log", "error", "keystroke", "notification", "dialog", "alert", "title", "subtitle"})


@dataclass(frozen=True)
class Token:
    """A `name`, a `symbol` or a `string`."""

    kind: str
    text: str


class Script:
    """The tokens of one script, and the values of its expressions."""

    def __init__(self, call: Call, code: str) -> None:
        self._call = call
        self.tokens: list[Token] = []
        self._values: dict[str, str] = {}
        self._folded: set[int] = set()
        blanked = self._tokenise(code)
        if call.code is None:
            call.code = blanked
        self._bind_names()
        self._collect_literals()

    def _tokenise(self, code: str) -> str:
        """Fills `tokens`, and gives the code with its strings and comments blanked."""
        blanked = []
        for found in _TOKEN.finditer(code):
            kind = found.lastgroup or ""
            if found[0] == '"':
                self._call.unseen = self._call.unseen or record.SYNTAX_ERROR
                break
            if kind == "home":
                self.tokens.append(Token("string", "~/"))
            elif kind == "string":
                self.tokens.append(Token(kind, unescaped(found[kind])))
            elif kind in ("name", "symbol"):
                self.tokens.append(Token(kind, found[0].replace("\r", "\n")))
            blanked.append({"comment": " ", "string": '""'}.get(kind, found[0]))
        return "".join(blanked)

    def at(self, position: int) -> Token:
        """The token at a position, or an empty one beyond either end."""
        return self.tokens[position] if 0 <= position < len(self.tokens) else Token("symbol", "")

    def word(self, position: int) -> str:
        """The name or symbol at a position, in lower case, and nothing for a string."""
        token = self.at(position)
        return "" if token.kind == "string" else token.text.lower()

    def says(self, position: int, phrase: str) -> bool:
        """Whether the words from a position on are those of `phrase`."""
        return all(self.word(position + offset) == word for offset, word in enumerate(phrase.split()))

    def value(self, position: int) -> tuple[str, int]:
        """The value of the expression that starts at a position, and the position after it."""
        value, position = self.term(position)
        while self.word(position) == "&":
            more, position = self.term(position + 1)
            value += self._call.walk.spend(more)
        return self._call.walk.spend(value), position

    def term(self, position: int) -> tuple[str, int]:
        """The value of one operand, and the position after it."""
        self._call.walk.spend()
        self._folded.add(position)
        token, word = self.at(position), self.word(position)
        if self.says(position, "quoted form of"):
            value, position = self.term(position + 3)
            return "'" + value.replace("'", "'\\''") + "'", position
        value, end = self._values.get(word, ANY_UNKNOWN), position + 1
        if token.kind == "string":
            value = token.text
        elif word in _CLOSERS:
            inner, closer = self.value(position + 1) if word == "(" else (ANY_UNKNOWN, position)
            value = inner if self.word(closer) == ")" else ANY_UNKNOWN
            end = self._after_brackets(position)
        # A call or a possessive follows.
        if self.word(end) in ("(", "'"):
            return ANY_UNKNOWN, end
        return value, end + 2 * (self.word(end) == "as")

    def _after_brackets(self, position: int) -> int:
        depth = 0
        for end in range(position, len(self.tokens)):
            depth += (self.word(end) in _CLOSERS) - (self.word(end) in _CLOSERS.values())
            if depth == 0:
                break
        self._call.walk.afford(end - position)
        return end + 1

    def _assigned_name(self, position: int) -> str | None:
        """The name that is given a new value by the token at a position."""
        word = self.word(position)
        if (self.word(position - 2), word) in (("set", "to"), ("property", ":"), ("with", "in")):
            return self.word(position - 1)
        return self.word(position + 1) if word == "to" and self.word(position - 2) == "copy" else None

    def _bind_names(self) -> None:
        names = [self._assigned_name(position) for position in range(len(self.tokens))]
        counts = Counter(names)
        for position, name in enumerate(names):
            if name and counts[name] == 1 and self.word(position - 2) in ("set", "property"):
                value, end = self.value(position + 1)
                if self.word(end) in ("\n", ""):
                    self._values[name] = value

    def _collect_literals(self) -> None:
        self._folded.clear()
        for position, token in enumerate(self.tokens):
            word = self.word(position)
            is_reference = word in self._values and self._assigned_name(position + 1) is None
            is_joined = word == "(" or (token.kind == "name" and self.word(position + 1) == "&")
            if position in self._folded or not (token.kind == "string" or is_reference or is_joined):
                continue
            folded_before = set(self._folded) if word == "(" else None
            value = self.value(position)[0]
            if value == ANY_UNKNOWN and folded_before is not None:
                self._folded = folded_before
            elif value == ANY_UNKNOWN and token.kind == "string":
                value = token.text
            before = position - 1 - (self.word(position - 1) == "(")
            is_printed = self.word(before) in _PRINTERS or self.says(position - 2, "clipboard to")
            is_sought = self.word(before) in ("contains", "contain")
            inline.add_literal(self._call, value, is_used=not (is_printed or is_sought))
