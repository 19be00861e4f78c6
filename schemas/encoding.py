"""Tells how a text file was saved, from its first bytes."""

import codecs

_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)


def detect_encoding(head: bytes) -> str:
    """The codec for a file that starts with `head`: by its byte order mark, then by its zero bytes, else UTF-8."""
    for mark, encoding in _BYTE_ORDER_MARKS:
        if head.startswith(mark):
            return encoding
    even, odd = head[0:256:2], head[1:256:2]
    if odd and odd.count(0) > 0.7 * len(odd) and even.count(0) < 0.1 * len(even):
        return "utf-16-le"
    if odd and even.count(0) > 0.7 * len(even) and odd.count(0) < 0.1 * len(odd):
        return "utf-16-be"
    return "utf-8"


def decode_utf8(data: bytes) -> str:
    """UTF-8, in which any other byte is read as Windows-1252, the code page that Windows tools fall back to."""
    return data.decode("utf-8", "afteraction.cp1252")


def decode_text(data: bytes) -> str:
    """A whole text file, however it was saved, with LF line ends."""
    encoding = detect_encoding(data)
    if encoding.startswith("utf-8"):
        text = decode_utf8(data.removeprefix(codecs.BOM_UTF8))
    else:
        text = data.decode(encoding, "replace")
    return text.replace("\r\n", "\n")


def _as_cp1252(error: UnicodeError) -> tuple[str, int]:
    if not isinstance(error, UnicodeDecodeError):
        raise error
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error("afteraction.cp1252", _as_cp1252)
