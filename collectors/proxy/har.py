"""Reads HAR files, and the `.zhar` files in which mitmproxy packs them with zlib.

The document is walked entry by entry, so that damage costs only the entries that it touches.
https://github.com/ahmadnassri/har-spec/blob/master/versions/1.2.md
"""

import re
import zlib
from collections.abc import Generator, Iterator
from datetime import datetime, tzinfo
from itertools import pairwise
from typing import Any

from afteraction.collectors.batches import Record
from afteraction.collectors.json_records import decode_at
from afteraction.collectors.proxy.requests import Request, amount, header_values, mapping, text
from afteraction.collectors.source import Notes, Source
from afteraction.collectors.streams import byte_chunks, whole_text
from afteraction.schemas import limits, times
from afteraction.schemas.errors import Unreadable
from afteraction.schemas.text import to_text

_DOCUMENT = re.compile(r'^[ \t\ufeff]*(\{)\s*"', re.MULTILINE)
_LOG = re.compile(r'"log"\s*:\s*\{\s*"(?:version|creator|browser|pages|entries|comment|_\w+)"')
_SPACE = re.compile(r"[\s\ufeff]*")
_ENTRY_OPENING = re.compile(r'\{\s{0,80}"\w{1,40}"')
_ZLIB_MAGICS = (b"\x78\x01", b"\x78\x5e", b"\x78\x9c", b"\x78\xda")
_ZLIB_PIECE_BYTES = 1 << 14
_HEAD_BYTES = 1 << 16


def is_packed(head: bytes) -> bool:
    """Whether a file begins as a zlib stream does."""
    return head.startswith(_ZLIB_MAGICS)


def opens_json(start: str) -> bool:
    """Whether a line of the text opens a JSON object."""
    return bool(_DOCUMENT.search(start))


def recognises(start: str) -> bool:
    """Whether the text begins a HAR document."""
    return opens_json(start) and bool(_LOG.search(start))


def recognises_packed(head: bytes) -> bool:
    """Whether a zlib stream begins a HAR document."""
    try:
        return recognises(to_text(zlib.decompressobj().decompress(head, _HEAD_BYTES)))
    except zlib.error:
        return False


def records(source: Source, notes: Notes, *, packed: bool) -> Iterator[Record]:
    """Gives one record for each entry of the document."""
    document = _unpacked_text(source, notes) if packed else whole_text(source, notes)
    for ref, entry in _entries(document, source.name, notes):
        try:
            record = _request(mapping(entry), source.zone).record(ref)
        except ValueError as error:
            notes.lost(ref, str(error))
        else:
            yield record


def _unpacked_text(source: Source, notes: Notes) -> str:
    packed_bytes, data, stream = source.path.stat().st_size, bytearray(), zlib.decompressobj()
    packed = bytearray()
    for chunk in byte_chunks(source, notes):
        packed += chunk
        _check_size(source.name, packed_bytes, len(packed))
    try:
        for start in range(0, len(packed), _ZLIB_PIECE_BYTES):
            data += stream.decompress(packed[start : start + _ZLIB_PIECE_BYTES])
            _check_size(source.name, packed_bytes, len(data))
            if stream.eof:
                break
    except zlib.error as error:
        notes.cut_short(source.name, f"the compressed file is damaged ({error}); copy it again")
    else:
        if not stream.eof:
            notes.cut_short(source.name, "the compressed file is cut short; copy it again")
        elif stream.unused_data or start + _ZLIB_PIECE_BYTES < len(packed):
            notes.lost(source.name, "data follows the compressed HAR; keep each in a file of its own")
    return to_text(bytes(data))


def _check_size(name: str, packed_bytes: int, size: int) -> None:
    if size > limits.DOCUMENT_BYTES.value:
        raise Unreadable(limits.DOCUMENT_BYTES.exceeded(name))
    if fault := limits.expansion_fault(name, packed_bytes, size):
        raise Unreadable(fault)


class _Cursor:
    """A place in a JSON text. Its methods raise ValueError where the text is not as expected."""

    def __init__(self, document: str, position: int) -> None:
        self.document, self.position = document, position
        self._counted, self._line, self._line_start = 0, 1, 0

    def peek(self) -> str:
        space = _SPACE.match(self.document, self.position)
        self.position = space.end() if space else self.position
        return self.document[self.position : self.position + 1]

    def accept(self, mark: str) -> bool:
        found = self.peek() == mark
        self.position += found
        return found

    def expect(self, mark: str) -> None:
        if not self.accept(mark):
            raise ValueError(f"expected {mark}")

    def value(self) -> Any:
        self.peek()
        value, self.position = decode_at(self.document, self.position)
        return value

    def enter(self, key: str, opening: str) -> None:
        """Passes over an object's members, up to the inside of the one named `key`."""
        while self.value() != key:
            self.expect(":")
            self.value()
            self.expect(",")
        self.expect(":")
        self.expect(opening)

    def leave_object(self) -> None:
        while self.accept(","):
            if self.value() in ("log", "entries"):
                raise ValueError("a second list of entries")
            self.expect(":")
            self.value()
        self.expect("}")

    def ref(self, name: str) -> str:
        if newlines := self.document.count("\n", self._counted, self.position):
            self._line += newlines
            self._line_start = self.document.rfind("\n", self._counted, self.position) + 1
        self._counted = self.position
        column = self.position - self._line_start
        return f"{name}:{self._line}:{column + 1}" if column else f"{name}:{self._line}"


def _entries(document: str, name: str, notes: Notes) -> Iterator[tuple[str, Any]]:
    opening = _DOCUMENT.search(document)
    cursor = _Cursor(document, opening.start(1) if opening else 0)
    preamble, ref = document[: cursor.position], cursor.ref(name)
    if '":' in preamble or not _enter_entries(cursor):
        raise Unreadable(
            f"{name} is not a valid HAR file: it has no `log.entries` list, or is damaged before it; "
            "check its kind, or export it again"
        )
    for number, line in enumerate(preamble.split("\n"), 1):
        if line.strip():
            notes.remark(f"{name}:{number}", "text above the first record was passed over")
    # Exports that were joined into one file follow one another.
    while (yield from _listed_entries(cursor, ref, notes)) and cursor.peek():
        ref = cursor.ref(name)
        if document.find('"', cursor.position) < 0:
            notes.remark(ref, "text below the document was passed over")
            return
        if not _enter_entries(cursor):
            notes.lost(ref, "what follows the HAR document is not another one")
            return


def _enter_entries(cursor: _Cursor) -> bool:
    try:
        cursor.expect("{")
        cursor.enter("log", "{")
        cursor.enter("entries", "[")
    except ValueError:
        return False
    return True


def _listed_entries(cursor: _Cursor, ref: str, notes: Notes) -> Generator[tuple[str, Any], None, bool]:
    """Yields the entries of one document, and tells whether it was whole."""
    index = 0
    cursor.peek()
    opening = _ENTRY_OPENING.match(cursor.document, cursor.position)
    try:
        while not cursor.accept("]"):
            if index:
                cursor.expect(",")
            yield f"{ref}#/log/entries/{index}", cursor.value()
            index += 1
        cursor.leave_object()
        cursor.leave_object()
    except ValueError:
        notes.lost(f"{ref}#/log/entries/{index}", "the HAR file is cut short or damaged here; export it again")
        if opening:
            yield from _salvaged(cursor.document[cursor.position + 1 :], opening[0], ref, index + 1)
        return False
    return True


def _salvaged(rest: str, opening: str, ref: str, first_index: int) -> Iterator[tuple[str, Any]]:
    """The entries after damage, found by opening as the first did: one writer orders and indents them all alike."""
    starts = [found.start() for found in re.finditer(re.escape(opening), rest)]
    for index, (start, end) in enumerate(pairwise([*starts, len(rest)]), first_index):
        try:
            entry = decode_at(rest[start:end], 0)[0]
        except ValueError:
            entry = None
        yield f"{ref}#/log/entries/{index}", entry


def _request(entry: dict[str, Any], zone: tzinfo) -> Request:
    request, response = mapping(entry.get("request")), mapping(entry.get("response"))
    url = text(request.get("url"))
    if not url:
        raise ValueError("the entry is damaged, or has no request URL")
    headers = request.get("headers")
    pairs = map(mapping, headers) if isinstance(headers, list) else ()
    names, user_agent = header_values((pair.get("name"), pair.get("value")) for pair in pairs)
    return Request(
        started_us=_started_us(entry.get("startedDateTime"), zone),
        method=text(request.get("method")),
        target=url,
        other_names=names,
        status=amount(response.get("status")),
        error=text(response.get("_error")),
        duration_ms=amount(entry.get("time")),
        reply_bytes=amount(response.get("bodySize")),
        server=text(entry.get("serverIPAddress")),
        user_agent=user_agent,
    )


def _started_us(written: object, zone: tzinfo) -> int:
    try:
        moment = datetime.fromisoformat(text(written) or "")
        return times.from_datetime(moment if moment.tzinfo else moment.replace(tzinfo=zone))
    except ValueError:
        raise ValueError("the entry has no valid startedDateTime") from None
