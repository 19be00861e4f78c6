"""Cuts osascript's two languages into names, symbols and strings, so that no quotation is taken for code."""

import re
from dataclasses import dataclass, field

from afteraction.collectors.commands.escapes import unescaped
from afteraction.collectors.commands.state import Walk

_DOUBLE = r'"(?P<double>(?:[^"\\]|\\.)*+)"'
_SINGLE = r"'(?P<single>(?:[^'\\]|\\.)*+)'"
_BACKTICKS = r"`(?P<backticks>(?:[^`\\]|\\.)*+)`"
_REGEX = re.compile(r"/(?:[^/\\\n\[]|\\.|\[(?:[^\]\\\n]|\\.){0,200}+\]){1,500}+/")
_BEFORE_REGEX = frozenset({"(", ",", "=", ":", "[", "!", "&", "|", "?", "{", ";", "\n", "return"})
_INTERPOLATION = re.compile(r"\$\{((?:[^{}]|\{[^{}]*\})*+)\}")
_CODE = (r"(?P<name>[\w$]+)", r"(?P<blank>[^\S\n\r]+)", r"(?P<symbol>[=!<>+.]=+|=>|\.\.|.)")
_APPLESCRIPT = (
    r"(?P<comment>--[^\n\r]*|\#[^\n\r]*|\(\*.*?(?:\*\)|\Z)|¬[ \t]*\r?\n?)",
    r"(?P<home>(?i:(?:POSIX path of )?(?:\(path to home folder\)|path to home folder)))",
    _DOUBLE,
)
_JAVASCRIPT = (
    r"(?P<comment>//[^\n]*|/\*.*?(?:\*/|\Z))",
    r"(?P<home>(?:\$\.)?NSHomeDirectory\(\)(?:\.js\b)?)",
    *(_DOUBLE, _SINGLE, _BACKTICKS),
)
_PATTERNS = {
    "applescript": re.compile("|".join(_APPLESCRIPT + _CODE), re.DOTALL),
    "javascript": re.compile("|".join(_JAVASCRIPT + _CODE), re.DOTALL),
}


@dataclass(frozen=True)
class Token:
    """A `name`, a `symbol` or a `string`."""

    kind: str
    text: str


@dataclass
class Tokenised:
    """Code as tokens, and as text with its strings and comments blanked."""

    tokens: list[Token] = field(default_factory=list)
    blanked: str = ""
    is_broken: bool = False


def tokenise(walk: Walk, code: str, language: str) -> Tokenised:
    """The tokens of some code. An interpolated string becomes its parts, joined by `+`."""
    result = Tokenised()
    is_javascript = language == "javascript"
    blanked = []
    position = 0
    while found := _PATTERNS[language].match(code, position):
        kind, text = found.lastgroup or "", found[0]
        position = found.end()
        may_be_regex = is_javascript and (not result.tokens or result.tokens[-1].text in _BEFORE_REGEX)
        if text == "/" and may_be_regex and (regex := _REGEX.match(code, found.start())):
            position = regex.end()
            result.tokens.append(Token("symbol", "//"))
            text = "/ /"
        elif kind == "comment":
            text = " "
        elif kind == "home":
            result.tokens.append(Token("string", "~" if is_javascript else "~/"))
        elif kind in ("name", "symbol"):
            result.tokens.append(Token(kind, text.replace("\r", "\n")))
            if text == '"' or (text == "'" and is_javascript):
                result.is_broken = True
                break
        elif kind != "blank":
            result.tokens += _string_tokens(walk, kind, found[kind])
            text = '""'
        blanked.append(text)
    result.blanked = "".join(blanked)
    return result


def _string_tokens(walk: Walk, kind: str, body: str) -> list[Token]:
    parts = _INTERPOLATION.split(body) if kind == "backticks" else [body]
    tokens = [Token("string", unescaped(parts[0]))]
    plus = Token("symbol", "+")
    for expression, text in zip(parts[1::2], parts[2::2], strict=True):
        inner = tokenise(walk, walk.spend(expression), "javascript").tokens
        tokens += [plus, Token("symbol", "("), *inner, Token("symbol", ")"), plus, Token("string", unescaped(text))]
    return tokens
