"""Lifts here-documents out of shell code, since the grammar reads only one to a line, and little after it.

Each `<<END` becomes a redirection from a file whose name is a mark and the document's number.
"""

import re
from dataclasses import dataclass

# A noncharacter, as posix_words.py also uses them.
_MARK = "\ufdd5"
_OPENING = r"""<<(?P<dash>-?)[ \t]*(?P<word>(?>[\w.!@%+:,/=-]|'[^'\n]*'|"[^"\n\\$`]*"|\\.)++)(?![^\s;&|<>()])"""
_IN_ANY = r"\\[\s\S]|`(?>[^`\\]|\\[\s\S])*+`|\$\(\(|\$[({\[]|\""
_SINGLE_QUOTED = r"\$'(?>[^'\\]|\\[\s\S])*+'|'[^']*+'"
# In arithmetic, a subscript or `${…}`, `<<` opens nothing.
_IN_EXPANSION = re.compile(rf"{_IN_ANY}|{_SINGLE_QUOTED}|[][()}}]")
_IN_STRING = re.compile(_IN_ANY)
_IN_CODE = re.compile(
    rf"{_IN_ANY}|{_SINGLE_QUOTED}|(?<![^\s;&|(])#.*|<<<|{_OPENING}|<<|\(\(|(?<=\w)\[(?=[^\]\n]*\]\+?=)|[()\n]"
)
_CODE = ""
# For what opens a nested stretch: what closes it, and whether it holds commands.
_NESTED = {"$(": (")", True), "${": ("}", False), "$[": ("]", False), "[": ("]", False), '"': ('"', False)}
_QUOTING = re.compile(r"""'([^']*)'|"([^"]*)"|\\(.)""")
_LINE = re.compile(r"(.*)\n?")
# Unless the delimiter is quoted, a backslash joins two lines before they are compared with it.
_JOINED_LINE = re.compile(r"((?>[^\\\n]|\\[\s\S]?)*+)\n?")


@dataclass(frozen=True)
class HereDocument:
    body: str
    # Its delimiter was quoted, so nothing in it is expanded.
    is_literal: bool


def lifted(code: str) -> tuple[str, dict[str, HereDocument]]:
    """The code without its here-documents, and those by name. Code that is not understood is left to the grammar."""
    if "<<" not in code or _MARK in code:
        return code, {}
    documents: dict[str, HereDocument] = {}
    waiting: dict[str, re.Match[str]] = {}
    nesting = [(_CODE, True)]
    kept = []
    position = 0
    while token := _tokens_in(*nesting[-1]).search(code, position):
        kept.append(code[position : token.start()])
        text, position = token[0], token.end()
        if text == "<<":
            return code, {}
        if text.startswith("<<") and text != "<<<":
            name = f"{_MARK}{len(documents) + len(waiting)}"
            waiting[name] = token
            text = f"<{name}"
        elif text == "\n":
            for name, opening in waiting.items():
                document, position = _document_at(code, position, opening)
                if document is None:
                    return code, {}
                documents[name] = document
            waiting.clear()
        else:
            _nest(nesting, text)
        kept.append(text)
    if waiting:
        return code, {}
    return "".join(kept) + code[position:], documents


def _tokens_in(closer: str, holds_commands: bool) -> re.Pattern[str]:
    if holds_commands:
        return _IN_CODE
    return _IN_STRING if closer == '"' else _IN_EXPANSION


def _nest(nesting: list[tuple[str, bool]], token: str) -> None:
    closer, holds_commands = nesting[-1]
    if token == closer:
        nesting.pop()
    elif token in ("((", "$(("):
        nesting += [(")", False)] * 2
    elif token == "(":
        nesting.append((")", holds_commands))
    elif token in _NESTED:
        nesting.append(_NESTED[token])


def _document_at(code: str, position: int, opening: re.Match[str]) -> tuple[HereDocument | None, int]:
    """The document that starts there, or None if it never ends, and the position after it."""
    delimiter = _QUOTING.sub(r"\1\2\3", opening["word"])
    is_literal = delimiter != opening["word"]
    lines: list[str] = []
    for found in (_LINE if is_literal else _JOINED_LINE).finditer(code, position):
        line = found[1] if is_literal else found[1].replace("\\\n", "")
        if opening["dash"]:
            line = line.lstrip("\t")
        if line == delimiter:
            return HereDocument("".join(lines), is_literal), found.end()
        # Inside `$(…)`, Bash also ends a document at `END)`, and runs what follows.
        if line.startswith(delimiter) and line.removeprefix(delimiter).lstrip().startswith(")"):
            break
        lines.append(f"{line}\n")
    return None, position
