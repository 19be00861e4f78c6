"""Works out the strings that tokenised code builds by joining literals and names that are bound once."""

from collections import Counter

from afteraction.collectors.commands import inline
from afteraction.collectors.commands.state import Call
from afteraction.collectors.commands.tokens import Token, tokenise
from afteraction.collectors.commands.unknowns import ANY_UNKNOWN
from afteraction.schemas import commands as record

_END = Token("symbol", "")
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_SAME_VALUE = frozenset({"$", "String", "Path"})
_SAME_VALUE_MEMBERS = frozenset({"path", "js", "stringByExpandingTildeInPath", "toString"})
_PRINTERS = frozenset(
    {"say", "log", "error", "NSLog", "keystroke", "notification", "dialog", "alert", "title", "subtitle"}
    | {"displayNotification", "displayDialog", "displayAlert"}
)


class Script:
    """The tokens of one piece of inline code, and the values of its expressions."""

    def __init__(self, call: Call, language: str, code: str) -> None:
        self._call = call
        self._is_applescript = language == "applescript"
        self._joiner = "&" if self._is_applescript else "+"
        tokenised = tokenise(call.walk, code, language)
        self.tokens = tokenised.tokens
        if tokenised.is_broken:
            call.unseen = call.unseen or record.SYNTAX_ERROR
        if call.code is None:
            call.code = tokenised.blanked
        self._values: dict[str, str] = {}
        self._folded: set[int] = set()
        self._bind_names()
        self._collect_literals()

    def at(self, position: int) -> Token:
        """The token at a position, or an empty one beyond either end."""
        return self.tokens[position] if 0 <= position < len(self.tokens) else _END

    def word(self, position: int) -> str:
        """The name or symbol at a position, and nothing for a string. AppleScript's are in lower case."""
        token = self.at(position)
        if token.kind == "string":
            return ""
        return token.text.lower() if self._is_applescript else token.text

    def says(self, position: int, phrase: str) -> bool:
        """Whether the words from a position on are those of `phrase`."""
        return all(self.word(position + offset) == word for offset, word in enumerate(phrase.split()))

    def afford_a_pass(self) -> None:
        """Counts the work of going through all the tokens once more."""
        self._call.walk.afford(len(self.tokens))

    def value(self, position: int) -> tuple[str, int]:
        """The value of the expression that starts at a position, and the position after it."""
        value, position = self.term(position)
        while self.word(position) == self._joiner:
            more, position = self.term(position + 1)
            value += more
            self._call.walk.spend(more)
        return self._call.walk.spend(value), position

    def arguments(self, position: int) -> list[str]:
        """The values after a function's name, with or without brackets. A list's items count one by one."""
        values: list[str] = []
        position += self.word(position) == "("
        while self.word(position) not in (")", ";", "\n", "{", "}") and position < len(self.tokens):
            if self.word(position) in ("[", "]", ","):
                position += 1
                continue
            value, position = self.value(position + 2 * (self.word(position + 1) == ":"))
            if self.word(position) not in (",", "]", ")", ";", "\n", "}", ""):
                return [*values, value + ANY_UNKNOWN]
            values.append(value)
            if self.word(position) not in (",", "]"):
                break
        return values

    def term(self, position: int) -> tuple[str, int]:
        """The value of one operand, and the position after it."""
        self._call.walk.spend()
        self._folded.add(position)
        token, word = self.at(position), self.word(position)
        if self._is_applescript and self.says(position, "quoted form of"):
            value, position = self.term(position + 3)
            return "'" + value.replace("'", "'\\''") + "'", position
        if token.kind == "string":
            value, end = token.text, position + 1
        elif word == "(" or (word in _SAME_VALUE and self.word(position + 1) == "("):
            opening = position + (word != "(")
            value, end = self.value(opening + 1)
            if self.word(end) != ")":
                value = ANY_UNKNOWN
            end = self._after_brackets(opening)
        elif word in _CLOSERS:
            value, end = ANY_UNKNOWN, self._after_brackets(position)
        else:
            value, end = self._values.get(word, ANY_UNKNOWN), position + 1
        return self._with_members(value, end)

    def _with_members(self, value: str, position: int) -> tuple[str, int]:
        """Applies the calls, indexes and members that follow an operand."""
        if self._is_applescript:
            if self.word(position) in ("(", "'"):
                return ANY_UNKNOWN, position
            return value, position + 2 * (self.word(position) == "as")
        while True:
            member = self.word(position + 1)
            if self.word(position) in ("(", "["):
                value, position = ANY_UNKNOWN, self._after_brackets(position)
            elif self.word(position) != ".":
                return value, position
            elif member == "stringByAppendingPathComponent":
                value = "/".join([value, *self.arguments(position + 2)[:1]])
                position = self._after_brackets(position + 2)
            elif member in _SAME_VALUE_MEMBERS:
                position = self._after_brackets(position + 2)
            else:
                value, position = ANY_UNKNOWN, position + 2

    def _after_brackets(self, position: int) -> int:
        if self.word(position) not in _CLOSERS:
            return position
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
        if not self._is_applescript:
            is_assignment = word in ("=", "+=") and self.at(position - 1).kind == "name"
            return self.word(position - 1) if is_assignment else None
        if (self.word(position - 2), word) in (("set", "to"), ("property", ":"), ("with", "in")):
            return self.word(position - 1)
        return self.word(position + 1) if word == "to" and self.word(position - 2) == "copy" else None

    def _bind_names(self) -> None:
        names = [self._assigned_name(position) for position in range(len(self.tokens))]
        counts = Counter(names)
        for position, name in enumerate(names):
            if name and counts[name] == 1 and self.word(position) in ("=", "to", ":"):
                value, end = self.value(position + 1)
                if self.word(end) in (";", "\n", ",", "}", "") and self.word(position - 2) != "copy":
                    self._values[name] = value

    def _collect_literals(self) -> None:
        self._folded.clear()
        for position, token in enumerate(self.tokens):
            word = self.word(position)
            is_reference = word in self._values and self._assigned_name(position + 1) is None
            is_joined = word == "(" or (token.kind == "name" and self.word(position + 1) == self._joiner)
            if position in self._folded or not (token.kind == "string" or is_reference or is_joined):
                continue
            if word == "(" and self.at(position - 1).kind == "name" and not self._is_applescript:
                continue
            folded_before = set(self._folded) if word == "(" else None
            value = self.value(position)[0]
            if value == ANY_UNKNOWN and folded_before is not None:
                self._folded = folded_before
            elif value == ANY_UNKNOWN and token.kind == "string":
                value = token.text
            inline.add_literal(self._call, value, is_used=not self._is_printed(position))

    def _is_printed(self, position: int) -> bool:
        before = position - 1 - (self.word(position - 1) == "(")
        return self.word(before) in _PRINTERS or self.says(position - 2, "clipboard to")
