"""Cuts script code into names, symbols and strings, so that what is quoted or commented is never taken for code."""

import re
from dataclasses import dataclass, field
from functools import cache

from afteraction.collectors.commands.escapes import unescaped
from afteraction.collectors.commands.state import Walk

_DOUBLE = r'"(?P<double>(?:[^"\\]|\\.)*+)"'
_SINGLE = r"'(?P<single>(?:[^'\\]|\\.)*+)'"
_BACKTICKS = r"`(?P<backticks>(?:[^`\\]|\\.)*+)`"
_TRIPLE = r'"""(?P<triple>.*?)(?:"""|\Z)'
_RAW = r'\#"(?P<raw>.*?)(?:"\#|\Z)'
_BRACKETED = r"(?P<bracketed>\([^()]*\)|\{[^{}]*\}|\[[^\[\]]*\]|/[^/]*/|![^!]*!|\|[^|]*\|)"
_C_COMMENT = r"//[^\n]*|/\*.*?(?:\*/|\Z)"
_HASH_COMMENT = r"(?<!\$)\#[^\n]*"
_REGEX = re.compile(r"/(?:[^/\\\n\[]|\\.|\[(?:[^\]\\\n]|\\.){0,200}+\]){1,500}+/")
_BEFORE_REGEX = frozenset({"(", ",", "=", ":", "[", "!", "&", "|", "?", "{", ";", "~", "\n", "return", "if", "split"})
_HOME = (
    r"(?:require\(.(?:node:)?os.\)|os)\.homedir\(\)|process\.env\.HOME\b|(?:\$\.)?NSHomeDirectory\(\)(?:\.js\b)?"
    r"|Dir\.home\b|\$?ENV(?:IRON)?[\[{]['\"]?HOME['\"]?[\]}]|getenv\(.HOME.\)"
    r"|FileManager\.default\.homeDirectoryForCurrentUser(?:\.path\b)?"
)
_APPLESCRIPT_HOME = r"(?i:(?:POSIX path of )?(?:\(path to home folder\)|path to home folder))"


@dataclass(frozen=True)
class Syntax:
    """How one language writes comments and strings, and joins strings."""

    comment: str
    strings: tuple[str, ...]
    joiners: tuple[str, ...]
    interpolation: str = ""
    interpolates: tuple[str, ...] = ("double",)
    has_regexes: bool = False
    backticks_run: bool = False
    home: str = _HOME


SYNTAXES = {
    "applescript": Syntax(
        r"--[^\n\r]*|\#[^\n\r]*|\(\*.*?(?:\*\)|\Z)|¬[ \t]*\r?\n?", (_DOUBLE,), ("&",), home=_APPLESCRIPT_HOME
    ),
    "javascript": Syntax(
        _C_COMMENT, (_DOUBLE, _SINGLE, _BACKTICKS), ("+",), r"\$\{((?:[^{}]|\{[^{}]*\})*+)\}", ("backticks",), True
    ),
    "swift": Syntax(
        _C_COMMENT, (_TRIPLE, _RAW, _DOUBLE), ("+",), r"\\\(((?:[^()]|\([^()]*\))*+)\)", ("double", "triple")
    ),
    "ruby": Syntax(
        _HASH_COMMENT,
        (_DOUBLE, _SINGLE, _BACKTICKS, "%(?P<quoter>[qQx]|(?=[({]))" + _BRACKETED),
        ("+",),
        r"#\{([^{}]*)\}",
        ("double", "backticks", "bracketed"),
        has_regexes=True,
        backticks_run=True,
    ),
    "perl": Syntax(
        _HASH_COMMENT,
        (_DOUBLE, _SINGLE, _BACKTICKS, "(?P<quoter>q[qx]?)" + _BRACKETED),
        (".",),
        r"(?<!\\)(\$ENV\{\w+\}|\$\w+|@\{\[[^\]]{0,500}\]\})",
        ("double", "backticks", "bracketed"),
        has_regexes=True,
        backticks_run=True,
    ),
    "php": Syntax(
        f"{_C_COMMENT}|{_HASH_COMMENT}",
        (_DOUBLE, _SINGLE, _BACKTICKS),
        (".",),
        r"(?<!\\)(\$\w+)",
        ("double", "backticks"),
        backticks_run=True,
    ),
    "lua": Syntax(r"--[^\n]*", (_DOUBLE, _SINGLE), ("..",)),
    "awk": Syntax(_HASH_COMMENT, (_DOUBLE,), (), has_regexes=True),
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


@cache
def _pattern(syntax: Syntax) -> re.Pattern[str]:
    parts = [f"(?P<comment>{syntax.comment})", f"(?P<home>{syntax.home})", *syntax.strings]
    parts += [r"(?P<name>[\w$]+)", r"(?P<blank>[^\S\n\r]+)", r"(?P<symbol>[=!<>+.]=+|=>|\.\.|.)"]
    return re.compile("|".join(parts), re.DOTALL)


def tokenise(walk: Walk, code: str, syntax: Syntax) -> Tokenised:
    """The tokens of some code. An interpolated string becomes its parts, joined as the language joins strings."""
    result = Tokenised()
    blanked = []
    position = 0
    while found := _pattern(syntax).match(code, position):
        kind, text = found.lastgroup or "", found[0]
        position = found.end()
        may_be_regex = syntax.has_regexes and (not result.tokens or result.tokens[-1].text in _BEFORE_REGEX)
        if text == "/" and may_be_regex and (regex := _REGEX.match(code, found.start())):
            position = regex.end()
            result.tokens.append(Token("symbol", "//"))
            text = "/ /"
        elif kind == "comment":
            text = " "
        elif kind == "home":
            result.tokens.append(Token("string", "~/" if syntax.home == _APPLESCRIPT_HOME else "~"))
        elif kind in ("name", "symbol"):
            result.tokens.append(Token(kind, text.replace("\r", "\n")))
            if text == '"' or (text == "'" and _SINGLE in syntax.strings):
                result.is_broken = True
                break
        elif kind != "blank":
            result.tokens += _string_tokens(walk, found, syntax)
            text = '""'
        blanked.append(text)
    result.blanked = "".join(blanked)
    return result


def _string_tokens(walk: Walk, found: re.Match[str], syntax: Syntax) -> list[Token]:
    kind = found.lastgroup or ""
    body = found[kind][1:-1] if kind == "bracketed" else found[kind]
    quoter = found.groupdict().get("quoter") or ""
    parts = [body]
    if syntax.interpolation and kind in syntax.interpolates and quoter != "q":
        parts = re.split(syntax.interpolation, body)
    tokens = [Token("string", body if kind == "raw" else unescaped(parts[0]))]
    for expression, text in zip(parts[1::2], parts[2::2], strict=True):
        joiner = Token("symbol", syntax.joiners[0])
        inner = tokenise(walk, walk.spend(expression), syntax).tokens
        tokens += [joiner, Token("symbol", "("), *inner, Token("symbol", ")"), joiner, Token("string", unescaped(text))]
    if (kind == "backticks" and syntax.backticks_run) or quoter.endswith("x"):
        return [Token("name", "system"), Token("symbol", "("), *tokens, Token("symbol", ")")]
    return tokens
