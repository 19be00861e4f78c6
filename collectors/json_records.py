"""Finds the JSON records in a file: one a line, pretty-printed back to back, or the items of an array.

A `ref` is `file:line` for a record that starts a line and `file:line:column` for any other. A reader that
takes records from inside one appends a JSON pointer, as in `file:1#/log/entries/3`.
"""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

import orjson

from afteraction.collectors.source import Notes, Source
from afteraction.collectors.streams import Block, join_blocks, text_blocks
from afteraction.schemas import limits

_OPENING = re.compile(r'[ \t\ufeff]*(?:\{\s*(?:["}]|$)|\[\s*(?:[{\]]|$))')
_BETWEEN_RECORDS = re.compile(r"[\s,\ufeff]*")
_SURROGATE = re.compile("[\ud800-\udfff]")
_ESCAPED_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_LINES_TO_TELL_LAYOUT = 3


@dataclass(frozen=True)
class Damage:
    """Stands where a record could not be parsed. The reader says which stretch of time it hides."""

    reason: str


JsonRecord = tuple[str, dict[str, Any] | Damage]


def json_records(source: Source, notes: Notes) -> Iterator[JsonRecord]:
    """Each object with its `ref`, in file order. Prose above the first one is noted and passed over."""
    blocks = _without_preamble(text_blocks(source, notes, line_limit=limits.DOCUMENT_BYTES), source, notes)
    opening: list[Block] = []
    lines: list[bytes] = []
    for block in blocks:
        opening.append(block)
        lines += [line for line in block.data.split(b"\n", 64)[:64] if line.strip()]
        if len(lines) >= _LINES_TO_TELL_LAYOUT:
            break
    if not opening:
        return
    if _is_one_record_a_line(lines[:_LINES_TO_TELL_LAYOUT]):
        for block in chain(opening, blocks):
            yield from _line_records(block, source.name)
    else:
        yield from _scan(join_blocks(chain(opening, blocks)), source.name, opening[0].first_line)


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
            if line:
                prose.append(f"{source.name}:{number}")
            start, number = end, number + 1
    if prose:
        notes.lost(prose[0], "the file holds text but no JSON record; check its kind, and how it was captured")


def _is_one_record_a_line(lines: list[bytes]) -> bool:
    if lines[0].strip() in (b"{", b"[", b"[{"):
        return False
    return any(line.startswith(b"{") and line.rstrip().endswith(b"}") for line in lines)


def _line_records(block: Block, name: str) -> Iterator[JsonRecord]:
    for number, line in enumerate(block.lines(), block.first_line):
        try:
            value = orjson.loads(line)
        except orjson.JSONDecodeError:
            value = None
        if type(value) is dict:
            yield f"{name}:{number}", value
        else:
            yield from _scan(line.decode(), name, number)


def _scan(text: str, name: str, first_line: int) -> Iterable[JsonRecord]:
    line, line_start, counted, in_array = first_line, 0, 0, False
    position = _skip(text, 0)
    while position < len(text):
        if text[position] == ("]" if in_array else "["):
            in_array = not in_array
            position = _skip(text, position + 1)
            continue
        if newlines := text.count("\n", counted, position):
            line, line_start = line + newlines, text.rfind("\n", counted, position) + 1
        counted = position
        column = position - line_start
        ref = f"{name}:{line}:{column + 1}" if column else f"{name}:{line}"
        try:
            value, end = decode_at(text, position)
        except ValueError as error:
            cause = error.msg.removesuffix(" at") if isinstance(error, json.JSONDecodeError) else str(error)
            value, end = Damage(f"not valid JSON, or cut short ({cause})"), _next_record(text, position, column)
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
