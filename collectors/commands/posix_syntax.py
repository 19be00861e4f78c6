"""Gives shell code to tree-sitter's Bash grammar, in a form that it reads rightly and safely."""

import re
from functools import cache
from typing import TYPE_CHECKING

from afteraction.collectors.commands.state import TooComplexError

if TYPE_CHECKING:
    from tree_sitter import Language, Node

_SPELLING = re.compile(
    r"""(?<!\S)#[^\n]*|\$'(?>[^'\\]|\\.)*+'|'[^']*'|\$?(?P<string>"(?>[^"\\]|\\.)*+")"""
    r"|`(?P<backticks>(?>[^`\\]|\\.)*+)`|\\(?P<escaped>.)|(?<!<)<<(?!<).*"
    r"|(?P<braces>(?<![^\s;&|(])\{(?=[^\s{}]{0,200},))"
    r"|(?P<lone>(?<![$\{])\$(?![^\s;&|)])|(?<!\S)=[=~](?![^\s;&|)]))|(?P<both_ways><>)"
    r"|(?P<dash>(?<!\S)-(?=[ \t]+[0-9]*[<>]))",
    re.DOTALL,
)
_TEST = re.compile(r"\[\s|\(\(")
# The grammar's scanner hands characters to C's isdigit, which crashes on large ones. So it is given only ASCII, with
# each other character as \x01 and six hex digits.
_NOT_ASCII = re.compile(r"[^\x02-\x7f]")
_ENCODED = re.compile(r"\x01([0-9a-f]{6})")
# The scanner keeps the delimiters of open here-documents in a buffer of 1,024 bytes, so they must fit in it.
_DELIMITER = re.compile(r"""<<(?=-?\s*((?:'[^'\n]{0,999}|"(?:\\.|[^"\n]){0,999}|(?:\\.|\S){0,999})))""", re.DOTALL)
_MOST_DELIMITER_BYTES = 800
_BYTES_OF_A_DELIMITER = 16
# Recovering from errors takes the grammar time that grows with the square of the length.
_MOST_BYTES = 32_768
_MOST_OPERATORS = 2_000
_OPERATOR = re.compile(r"[^\w\s]")


@cache
def _grammar() -> "Language":
    import tree_sitter
    import tree_sitter_bash

    return tree_sitter.Language(tree_sitter_bash.language())


def syntax_tree(code: str) -> "Node":
    """The root of the code's syntax tree. Read a node's text with `text_of`."""
    from tree_sitter import Parser

    source = _NOT_ASCII.sub(lambda found: f"\x01{ord(found[0]):06x}", _SPELLING.sub(_respelled, code))
    if len(source) > _MOST_BYTES or len(_OPERATOR.findall(source)) > _MOST_OPERATORS:
        raise TooComplexError
    delimiter_bytes = sum(len(delimiter) + _BYTES_OF_A_DELIMITER for delimiter in _DELIMITER.findall(source))
    if delimiter_bytes > _MOST_DELIMITER_BYTES:
        raise TooComplexError
    return Parser(_grammar()).parse(source.encode() + b"\n").root_node


def runs_on(command: "Node") -> bool:
    """Whether the grammar has taken what follows a command for more of its words, without reporting an error."""
    source = command.text or b""
    position = 0
    for child in command.children:
        if child.type == "regex" or b"\n" in source[position : child.start_byte - command.start_byte]:
            return True
        position = child.end_byte - command.start_byte
    return False


def decoded(source: bytes) -> str:
    """A stretch of what the grammar was given, as it was written."""
    text = source.decode()
    return _ENCODED.sub(lambda found: chr(int(found[1], 16)), text) if "\x01" in text else text


def text_of(node: "Node | None") -> str:
    """A node's source text."""
    return decoded(node.text or b"") if node else ""


def _respelled(token: re.Match[str]) -> str:
    """Rewrites what the grammar misreads, such as backticks in a row, `{a,b}` and a lone `$`, `-` or `==`."""
    if token["string"]:
        return re.sub(r"(\\\\)|\\\n", r"\1", token["string"])
    if token["backticks"] is not None:
        inner = re.sub(r"\\([`$\\])", r"\1", token["backticks"])
        return f"$( {_SPELLING.sub(_respelled, inner)} )" if inner.strip() else "''"
    if token["lone"] == "$" or (token["lone"] and not _TEST.search(token.string)):
        return f"'{token['lone']}'"
    if token["dash"]:
        return "'-'"
    if token["both_ways"]:
        return "<"
    if token["braces"]:
        return "''{"
    if token["escaped"] == "\n":
        return ""
    if token["escaped"] and token["escaped"] != "'":
        return f"'{token['escaped']}'"
    return token[0]
