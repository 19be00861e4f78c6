"""Decodes typed netstrings, `LENGTH:PAYLOAD` and a tag byte, in mitmproxy's dialect, where `;` tags text.

https://tnetstrings.info/
"""

from collections.abc import Container, Iterator
from typing import Any

from afteraction.schemas import limits

_LONGEST_PREFIX = 13
_LONGEST_NUMBER = 40


def split(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Each top-level dictionary of a stream, undecoded. Raises ValueError where the next cannot be found."""
    pending = bytearray()
    largest = limits.DOCUMENT_BYTES.value

    def fill(size: int) -> bool:
        while len(pending) < size and (chunk := next(chunks, None)) is not None:
            pending.extend(chunk)
        return len(pending) >= size

    while fill(_LONGEST_PREFIX) or pending:
        if pending[:1].isspace():
            del pending[0]
            continue
        _, tag_at = _span(pending, 0)
        if tag_at > largest:
            raise ValueError(limits.DOCUMENT_BYTES.exceeded("its length"))
        if not fill(tag_at + 1):
            raise ValueError("the file ends inside it")
        if pending[tag_at] != ord("}"):
            raise ValueError("it does not end where its length says")
        yield bytes(memoryview(pending)[: tag_at + 1])
        del pending[: tag_at + 1]


def decode(data: bytes, keys: Container[str]) -> Any:
    """The value in `data`, with only the dictionary members named in `keys`. Raises ValueError."""
    start, tag_at = next(_spans(data, 0, len(data)), (0, 0))
    try:
        return _value(data, start, tag_at, keys, limits.NESTING.value)
    except (IndexError, RecursionError):
        raise ValueError("it is empty, or nested too deeply") from None


def _span(data: bytes | bytearray, position: int) -> tuple[int, int]:
    """Where the payload of the value at `position` starts, and where its tag is."""
    colon = data.find(b":", position, position + _LONGEST_PREFIX)
    if colon < 0 or not (digits := data[position:colon]).isdigit():
        raise ValueError("a length is missing")
    return colon + 1, colon + 1 + int(digits)


def _spans(data: bytes, position: int, end: int) -> Iterator[tuple[int, int]]:
    while position < end:
        start, tag_at = _span(data, position)
        if tag_at >= end:
            raise ValueError("a value is longer than what holds it")
        yield start, tag_at
        position = tag_at + 1


def _value(data: bytes, start: int, end: int, keys: Container[str], levels_left: int) -> Any:
    tag = chr(data[end])
    if tag not in "]}":
        return _scalar(data[start:end], tag)
    if not levels_left:
        raise ValueError(limits.NESTING.exceeded("a value"))
    spans = _spans(data, start, end)
    if tag == "]":
        return [_value(data, *span, keys, levels_left - 1) for span in spans]
    members = {}
    for key_start, key_end in spans:
        if (span := next(spans, None)) is None:
            raise ValueError("a key has no value")
        # The oldest writers tag keys as bytes, and later ones as text.
        if (key := data[key_start:key_end].decode("latin-1")) in keys:
            members[key] = _value(data, *span, keys, levels_left - 1)
    return members


def _scalar(payload: bytes, tag: str) -> Any:
    if tag == ",":
        return payload
    if tag == ";":
        return payload.decode(errors="replace")
    if tag == "~":
        return None
    if tag == "!":
        return payload == b"true"
    if tag not in "#^" or len(payload) > _LONGEST_NUMBER:
        raise ValueError("a value is of no known type")
    try:
        return int(payload) if tag == "#" else float(payload)
    except ValueError:
        raise ValueError("a number is not valid") from None
