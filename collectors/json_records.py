"""Finds the JSON records in a file: one a line, pretty-printed back to back, or the items of an array.

A `ref` is `file:line` for a record that starts a line and `file:line:column` for any other. A reader that
takes records from inside one appends a JSON pointer, as in `file:1#/log/entries/3`.
"""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from io import BytesIO
from itertools import chain, islice
from typing import Any, TypeVar

import msgspec
import orjson

from afteraction.collectors.source import Notes, Source
from afteraction.collectors.streams import Block, text_blocks
from afteraction.schemas import limits
from afteraction.schemas.errors import Unreadable

_OPENING = re.compile(r'[ \t\ufeff]*(?:\{\s*(?:["}]|$)|\[\s*(?:[{\]]|$))')
_BETWEEN_RECORDS = re.compile(r"[\s,\ufeff]*")
_SURROGATE = re.compile("[\ud800-\udfff]")
_ESCAPED_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_LINES_TO_TELL_LAYOUT = 8
_MOST_PROSE_REMARKS = 100
# Records are parsed one by one, which is faster from a block that stays in the processor's cache.
_CACHED_BLOCK_BYTES = 1 << 17
# No single JSON value can hold this.
_SEAM = b"\n}\n{"


@dataclass(frozen=True)
class Damage:
    """Stands where a record could not be parsed. The reader says which stretch of time it hides."""

    reason: str


JsonRecord = tuple[str, dict[str, Any] | Damage]
Shape = TypeVar("Shape")


def json_records(source: Source, notes: Notes) -> Iterator[JsonRecord]:
    """Each object with its `ref`, in file order. Prose above the first one is noted and passed over."""
    return _records(source, notes, _parse_object)


def typed_records(source: Source, notes: Notes, shape: type[Shape]) -> Iterator[tuple[str, Shape] | JsonRecord]:
    """As `json_records`, but a line that fits a msgspec structure comes as that, which is several times faster."""
    return _records(source, notes, msgspec.json.Decoder(shape).decode)


def _records(source: Source, notes: Notes, parse: Callable[[bytes], Shape]) -> Iterator[tuple[str, Shape] | JsonRecord]:
    source = replace(source, block_bytes=min(source.block_bytes, _CACHED_BLOCK_BYTES))
    blocks = _without_preamble(text_blocks(source, notes, line_limit=limits.DOCUMENT_BYTES), source, notes)
    opening: list[Block] = []
    lines: list[bytes] = []
    for block in blocks:
        opening.append(block)
        filled = filter(None, map(bytes.rstrip, BytesIO(block.data)))
        lines += islice(filled, _LINES_TO_TELL_LAYOUT - len(lines))
        if len(lines) == _LINES_TO_TELL_LAYOUT:
            break
    if not lines:
        return
    if not _is_one_record_a_line(lines):
        for first_line, text in _documents(chain(opening, blocks), opening[0].first_line):
            yield from _scan(text, source.name, first_line)
        return
    name = source.name
    for block in chain(opening, blocks):
        # Unlike a split, this finds line ends with memchr and holds one line at a time.
        for number, line in enumerate(BytesIO(block.data), block.first_line):
            try:
                record = parse(line)
            except (ValueError, RecursionError):
                yield from _odd_line(line, name, number)
            else:
                yield f"{name}:{number}", record


def _parse_object(line: bytes) -> dict[str, Any]:
    value = orjson.loads(line)
    if not isinstance(value, dict):
        raise ValueError("not an object")
    return value


def _odd_line(line: bytes, name: str, number: int) -> Iterable[JsonRecord]:
    """The records in a line that is of another shape than expected, is damaged, or holds several."""
    try:
        return [(f"{name}:{number}", _parse_object(line))]
    except ValueError:
        return _scan(line.removesuffix(b"\n").decode(), name, number)


def _without_preamble(blocks: Iterator[Block], source: Source, notes: Notes) -> Iterator[Block]:
    prose: list[str] = []
    for block in blocks:
        start, number = 0, block.first_line
        while start < len(block.data):
            end = block.data.find(b"\n", start) + 1 or len(block.data)
            line = block.data[start : min(end, start + 4096)].decode(errors="replace").rstrip()
            # A line with `":` in it is the tail of a record, not a prompt.
            if _OPENING.match(line) or '":' in line:
                for ref in prose:
                    notes.remark(ref, "text above the first record was passed over")
                yield Block(number, block.data[start:])
                yield from blocks
                return
            if line and len(prose) < _MOST_PROSE_REMARKS:
                prose.append(f"{source.name}:{number}")
            start, number = end, number + 1
    if prose:
        notes.lost(prose[0], "the file holds text but no JSON record; check its kind, and how it was captured")


def _is_one_record_a_line(lines: list[bytes]) -> bool:
    """Tells by the first lines. Inside a larger value, a whole object on a line is never followed by another."""
    whole = [line.lstrip().startswith(b"{") and line.endswith(b"}") for line in lines]
    if lines[0].strip() in (b"{", b"[", b"[{"):
        return False
    if whole[0] and not (len(lines) > 1 and lines[1].lstrip().startswith((b",", b"}", b"]"))):
        return True
    return any(one and following.startswith(b'{"') for one, following in zip(whole, lines[1:], strict=False))


def _documents(blocks: Iterable[Block], first_line: int) -> Iterator[tuple[int, str]]:
    """The text with its first line's number, in parts that end where one pretty-printed object follows another."""
    limit = limits.DOCUMENT_BYTES
    pending = bytearray()
    for block in blocks:
        searched = max(0, len(pending) - len(_SEAM))
        pending += block.data
        while (seam := pending.find(_SEAM, searched)) >= 0 and (end := seam + len(_SEAM) - 1) <= limit.value:
            text = pending[:end].decode()
            del pending[:end]
            yield first_line, text
            first_line, searched = first_line + text.count("\n"), 0
        if len(pending) > limit.value:
            raise Unreadable(limit.exceeded("the file"))
    text = pending.decode()
    pending.clear()
    yield first_line, text


class _Unnumbered(str):
    """Text for the decoder. Each of its errors counts all the lines above, which is quadratic in a damaged file."""

    __slots__ = ()

    def count(self, *_: object) -> int:
        return 0

    def rfind(self, *_: object) -> int:
        return -1


def _scan(text: str, name: str, first_line: int) -> Iterable[JsonRecord]:
    """The records in a text of any layout. After damage it goes on at the next record."""
    line = first_line
    line_start = 0
    # The position up to which lines have been counted.
    counted = 0
    in_array = False
    position = _skip(text, 0)
    decoded = text
    while position < len(text):
        if text[position] == ("]" if in_array else "["):
            in_array = not in_array
            position = _skip(text, position + 1)
            continue
        if newlines := text.count("\n", counted, position):
            line += newlines
            line_start = text.rfind("\n", counted, position) + 1
        counted = position
        column = position - line_start
        ref = f"{name}:{line}:{column + 1}" if column else f"{name}:{line}"
        try:
            value, end = decode_at(decoded, position)
        except ValueError as error:
            decoded = _Unnumbered(text) if decoded is text else decoded
            cause = error.msg.removesuffix(" at") if isinstance(error, json.JSONDecodeError) else str(error)
            value = Damage(f"not valid JSON, or cut short ({cause})")
            end = _next_record(text, position, column)
            in_array = in_array and end < len(text)
        yield ref, value if isinstance(value, dict | Damage) else Damage("a JSON value that is not an object")
        position = _skip(text, end)
    if in_array:
        yield f"{name}:{line}", Damage("the JSON array is cut short after this record")


def _skip(text: str, position: int) -> int:
    blank = _BETWEEN_RECORDS.match(text, position)
    return blank.end() if blank else position


def _next_record(text: str, position: int, column: int) -> int:
    """Where the next record starts: at the next brace that opens a line no deeper than the damaged one did."""
    found = re.compile(rf"\n[ \t]{{0,{min(column, 8)}}}\{{").search(text, position)
    return found.start() if found else len(text)


def _integer(digits: str) -> int | float:
    # As orjson does, so that both paths give the same value and it can be written again.
    number = int(digits) if len(digits) < 21 else None
    return number if number is not None and -(2**63) <= number < 2**64 else float(digits)


_DECODER = json.JSONDecoder(strict=False, parse_int=_integer)


def decode_at(text: str, position: int) -> tuple[Any, int]:
    """The JSON value at `position`, and where it ends. Raises ValueError.

    It accepts raw control characters and lone surrogates, because a watched process chooses its own
    arguments and must not be able to make its record unreadable.
    """
    try:
        value, end = _DECODER.raw_decode(text, position)
        return _without_surrogates(value) if _ESCAPED_SURROGATE.search(text, position, end) else value, end
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def _without_surrogates(value: Any) -> Any:
    if isinstance(value, str):
        return _SURROGATE.sub("\ufffd", value)
    if isinstance(value, list):
        return [_without_surrogates(item) for item in value]
    if isinstance(value, dict):
        return {_without_surrogates(key): _without_surrogates(item) for key, item in value.items()}
    return value


def pointer_step(key: str) -> str:
    """An object's key as one step of a JSON pointer (RFC 6901)."""
    return key.replace("~", "~0").replace("/", "~1")
