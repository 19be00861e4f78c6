"""Decodes the backslash escapes that C, `printf` and most scripting languages share, and base64."""

import base64
import re

_ESCAPE = re.compile(
    r"\\(?:x(?P<byte>[0-9a-fA-F]{1,2})|u(?P<unit>[0-9a-fA-F]{4})|[ux]\{(?P<point>[0-9a-fA-F]{1,5})\}"
    r"|(?P<octal>0?[0-7]{1,3})|(?P<other>.))",
    re.DOTALL,
)
_NAMED = {"n": "\n", "t": "\t", "r": "\r", "a": "\a", "b": "\b", "f": "\f", "v": "\v", "e": "\x1b", "\n": ""}
_SURROGATE = re.compile("[\ud800-\udfff]")


def encodable(text: str) -> str:
    """The text without lone surrogates, which UTF-8 cannot hold."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def unescaped(text: str) -> str:
    """The text with its backslash escapes decoded."""
    return encodable(_ESCAPE.sub(_character, text))


def _character(escape: re.Match[str]) -> str:
    if escape["other"]:
        return _NAMED.get(escape["other"], escape["other"])
    if escape["octal"]:
        return chr(int(escape["octal"], 8))
    return chr(int(escape["byte"] or escape["unit"] or escape["point"], 16))


def from_base64(text: str, encoding: str = "utf-8") -> str | None:
    """The text that base64 encodes, or None if it is not text."""
    try:
        return base64.b64decode("".join(text.split()).rstrip("=") + "==").decode(encoding)
    except ValueError:
        return None
