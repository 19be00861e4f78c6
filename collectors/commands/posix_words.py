"""Expands the words of a POSIX shell command: quotes, variables, substitutions, braces and field splitting."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from afteraction.collectors.commands.escapes import unescaped
from afteraction.collectors.commands.posix_syntax import decoded, text_of
from afteraction.collectors.commands.state import Scope, Walk
from afteraction.collectors.commands.unknowns import is_known

if TYPE_CHECKING:
    from tree_sitter import Node

SUBSTITUTIONS = ("command_substitution", "process_substitution")
_EXPANSIONS = ("simple_expansion", "expansion", "arithmetic_expansion", *SUBSTITUTIONS)
_PARAMETER = re.compile(r"\$\{?(?P<name>\w+|[@*])(?P<all>\[[@*]\])?(?:(?P<operator>:?[-=])(?P<default>[\w/.~-]*))?\}?")
_BRACES = re.compile(r"\{([^{},]*(?:,[^{},]*)+)\}")
_RANGE = re.compile(r"\{([0-9]{1,3})\.\.([0-9]{1,3})\}")
# The shell's own id and its last job's. They stand for themselves, since no command can be hidden in a number.
_OWN_PROCESS_IDS = ("$!", "${!}", "$$", "${$}")
_BLANKS = " \t\n"
# Quoted text and the values of variables take no part in brace expansion, so their braces are set aside meanwhile.
_HIDE_BRACES = str.maketrans("{},", "\ufdd0\ufdd1\ufdd2")
_SHOW_BRACES = str.maketrans("\ufdd0\ufdd1\ufdd2", "{},")
# These two noncharacters mark where a word splits into fields, and where it held quotes and so cannot vanish.
_FIELD_BREAK = "\ufdd3"
_QUOTED = "\ufdd4"


@dataclass
class Expander:
    """Expands words in one scope. `substitute` reads a substitution's commands and returns what they print."""

    walk: Walk
    scope: Scope
    substitute: Callable[["Node"], str]

    def fields(self, nodes: "list[Node]") -> list[str]:
        """The arguments that a row of words becomes."""
        words: list[str] = []
        previous_end = -1
        for node in nodes:
            # The grammar sometimes cuts one word in two.
            if node.start_byte != previous_end:
                words.append("")
            words[-1] += self._expand(node, split=True)
            previous_end = node.end_byte
        fields = []
        for word in words:
            for alternative in self._alternatives(word):
                fields += [_plain(field) for field in alternative.split(_FIELD_BREAK) if field]
        return fields

    def value(self, node: "Node") -> str:
        """A word's value where fields are not split, as in an assignment."""
        if node.type == "array":
            return " ".join(self.fields(node.named_children))
        return _plain(self._expand(node, split=False))

    def interpolated(self, node: "Node", *, margin: int = 0) -> str:
        """The text of a here-document, or of a string in double quotes with `margin` 1."""
        source = node.text or b""
        pieces = []
        position = margin
        for child in node.named_children:
            if child.type in _EXPANSIONS:
                # An expansion's node can begin with the blanks before it.
                start = child.end_byte - len((child.text or b"").lstrip()) - node.start_byte
                pieces.append(_unquoted(source[position:start], in_string=bool(margin)))
                pieces.append(self._expansion(child))
                position = child.end_byte - node.start_byte
        pieces.append(_unquoted(source[position : len(source) - margin], in_string=bool(margin)))
        return self.walk.spend("".join(pieces))

    def _expand(self, node: "Node", *, split: bool) -> str:
        text = text_of(node)
        if node.type in ("concatenation", "command_name", "translated_string"):
            return self.walk.spend("".join(self._expand(child, split=split) for child in node.children))
        if node.type == "raw_string":
            return _quoted(text[1:-1])
        if node.type == "ansi_c_string":
            return _quoted(unescaped(text[2:-1]))
        if text in ('"$@"', '"${@}"') and self.scope.positional is not None:
            return self.walk.spend(_FIELD_BREAK.join(_quoted(word) for word in self.scope.positional[1:]))
        if node.type == "string" and not text.endswith('[@]}"'):
            return _quoted(self.interpolated(node, margin=1))
        if node.type == "string":
            return self._split(self.interpolated(node, margin=1))
        if node.type in _EXPANSIONS:
            value = self._expansion(node)
            return self._split(value) if split else _quoted(value)
        # The grammar joins brackets across a blank, as in `] }`.
        text = re.sub(r"(?<!\\)[ \t]+", _FIELD_BREAK, text)
        return re.sub(r"\\(.)", lambda escape: _quoted(escape[1]), text, flags=re.DOTALL)

    def _split(self, value: str) -> str:
        separators = self.scope.variables.get("IFS", _BLANKS)
        return value.translate(dict.fromkeys(map(ord, separators), _FIELD_BREAK)).translate(_HIDE_BRACES)

    def _expansion(self, node: "Node") -> str:
        text = text_of(node).strip()
        if node.type == "command_substitution":
            return self.substitute(node).rstrip("\n")
        if node.type == "process_substitution":
            return self.walk.unknowns.add(text, self.walk.unknowns.feeders(self.substitute(node)))
        if text in _OWN_PROCESS_IDS:
            return text
        parameter = _PARAMETER.fullmatch(text)
        value = self._parameter(parameter["name"]) if parameter else None
        if parameter and value == "" and parameter["operator"] in (":-", ":="):
            return parameter["default"]
        if value is not None:
            return self.walk.spend(value)
        return self.walk.unknowns.add(text, self.walk.unknowns.feeders(self.run_substitutions(node)))

    def run_substitutions(self, node: "Node") -> str:
        """Reads the substitutions anywhere inside a node, and returns what they print."""
        printed = ""
        for child in node.named_children:
            self.walk.spend()
            printed += self.substitute(child) if child.type in SUBSTITUTIONS else self.run_substitutions(child)
        return printed

    def _parameter(self, name: str) -> str | None:
        positional = self.scope.positional
        if positional is not None and name in ("@", "*"):
            return " ".join(positional[1:])
        if positional is not None and name.isdecimal() and len(name) < 4:
            return positional[int(name)] if int(name) < len(positional) else ""
        value = self.scope.variables.get(name)
        if value is None:
            return {"HOME": "~", "PWD": self.scope.cwd, "IFS": _BLANKS}.get(name)
        if not is_known(value) and len(value) == 1:
            return self.walk.unknowns.add(f"${name}", self.walk.unknowns.feeders(value))
        return value

    def _alternatives(self, word: str) -> list[str]:
        """The words that `a{b,c}` and `{1..3}` stand for."""
        self.walk.spend(word)
        if braces := _BRACES.search(word):
            choices = braces[1].split(",")
        elif braces := _RANGE.search(word):
            low, high = sorted((int(braces[1]), int(braces[2])))
            choices = [str(number) for number in range(low, high + 1)]
        else:
            return [word]
        words = []
        for choice in choices:
            words += self._alternatives(word[: braces.start()] + choice + word[braces.end() :])
        return words


def _quoted(text: str) -> str:
    return _QUOTED + text.translate(_HIDE_BRACES)


def _plain(word: str) -> str:
    return word.replace(_QUOTED, "").replace(_FIELD_BREAK, " ").translate(_SHOW_BRACES)


def _unquoted(source: bytes, *, in_string: bool) -> str:
    escape = r'\\([$`\\"])' if in_string else r"\\([$`\\])"
    return re.sub(escape, r"\1", decoded(source))
