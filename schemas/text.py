"""Turns bytes into text. chardet says how they were saved."""

import codecs
import io

_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")


def encoding_of(data: bytes) -> str:
    """The codec that reads the bytes: one of Unicode's, or Windows-1252."""
    if _needs_no_decoding(data):
        return "utf-8-sig"
    # Loading chardet takes a tenth of a second, which a command on UTF-8 files should not pay.
    import chardet

    return chardet.detect(data, include_encodings=_ENCODINGS)["encoding"] or "cp1252"


def to_text(data: bytes) -> str:
    """The text that the bytes spell. A damaged character becomes U+FFFD."""
    return data.decode(encoding_of(data), "replace")


def file_text(data: bytes) -> str:
    """The text of a whole file, with LF for each of its line ends."""
    return io.TextIOWrapper(io.BytesIO(data), encoding_of(data), "replace").read()


def _needs_no_decoding(data: bytes) -> bool:
    """Whether the bytes are UTF-8 text already. They may stop inside a character, as the head of a file does."""
    try:
        text, _ = codecs.utf_8_decode(data, "strict", False)
    except UnicodeDecodeError:
        return False
    is_whole = len(text.encode()) == len(data)
    return "\0" not in text and (is_whole or not text.isascii())
