"""Finds the events in an .evtx file.

The format is described in https://github.com/libyal/libevtx/tree/main/documentation. The evtx library decodes the
binary XML, one chunk at a time. The framing is walked here, because the library passes over some damage in silence.
"""

import io
import struct
import zlib
from collections.abc import Iterator
from dataclasses import dataclass

from msgspec import Struct

from afteraction.collectors.batches import Loss
from afteraction.collectors.source import Notes, Source
from afteraction.collectors.streams import byte_chunks
from afteraction.collectors.windows.sysmon.events import (
    SYSMON_PROVIDERS,
    Event,
    is_clearing,
)
from afteraction.collectors.windows.sysmon.evtx_json import event_of

FILE_MAGIC = b"ElfFile\0"
_CHUNK_MAGIC = b"ElfChnk\0"
_RECORD_MAGIC = b"**\0\0"
_HEADER_BYTES = 4096
_CHUNK_BYTES = 65536
_CHUNK_COUNT_AT = 42
_RECORDS_AT = 512
# In a chunk's header: the last record's id, the header's size, where the last record starts, where the records
# end, and their checksum.
_CHUNK_FIELDS_AT = 32
_CHUNK_FIELDS = struct.Struct("<QIIII")
_RECORD_HEADER = struct.Struct("<4sIQ")
_SMALLEST_RECORD_BYTES = 28
_ONE_CHUNK_HEADER = struct.pack("<8sQQQIHHHH", FILE_MAGIC, 0, 0, 1, 128, 1, 3, _HEADER_BYTES, 1).ljust(
    _HEADER_BYTES, b"\0"
)


class _Span(Struct, frozen=True, gc=False):
    """Where a record lies in its chunk. A stretch of damage between two counts as a record that is not whole."""

    start: int
    end: int
    is_whole: bool


@dataclass(frozen=True)
class _Chunk:
    """64 KiB of the file, which holds whole records and the templates that they use."""

    # Its place in the file, from 1.
    number: int
    data: bytes
    spans: list[_Span]
    records_before: int


def events(source: Source, notes: Notes) -> Iterator[Event | Loss]:
    """The events of an .evtx file, oldest first."""
    for chunk in _chunks(source, notes):
        if isinstance(chunk, Loss):
            yield chunk
            continue
        found = [
            _event(f"{source.name}#{number}", text)
            for number, text in enumerate(_decoded(chunk), chunk.records_before + 1)
        ]
        if len(chunk.data) < _CHUNK_BYTES:
            yield from _salvaged(found, source.name, notes)
        elif not _checksum_holds(chunk.data):
            # The damage may be to any record's time, so no neighbour can bound it.
            notes.lost(source.name, f"chunk {chunk.number} does not match its checksum, so its records may be altered")
            yield from found
        else:
            yield from found


def raw_record(source: Source, number: int) -> str | None:
    """The JSON of the record with that place in the file, from 1."""
    for chunk in _chunks(source, Notes()):
        if isinstance(chunk, _Chunk) and 0 < number - chunk.records_before <= len(chunk.spans):
            return _decoded(chunk)[number - chunk.records_before - 1]
    return None


def _event(ref: str, text: str | None) -> Event | Loss:
    try:
        return event_of(ref, text or "")
    except ValueError:
        return Loss(ref, "the record is damaged")


def _salvaged(found: list[Event | Loss], name: str, notes: Notes) -> list[Event]:
    """What can decide a verdict in a cut chunk. No checksum vouches for the chunk, so the rest is left as lost."""
    kept = []
    for event in found:
        if isinstance(event, Loss):
            continue
        if event.provider in SYSMON_PROVIDERS or is_clearing(str(event.provider), event.event_id):
            kept.append(event)
    lost = f"{len(found) - len(kept)} of the {len(found)} records that begin in it were not read"
    notes.cut_short(name, f"the file ends inside a chunk, and {lost}; copy it again")
    return kept


def _chunks(source: Source, notes: Notes) -> Iterator[_Chunk | Loss]:
    """The chunks that hold records, and a loss for each run of others that should."""
    pieces = _pieces(source, notes)
    header = next(pieces)
    # A file that was copied while in use declares too few chunks, but never too many.
    declared = int.from_bytes(header[_CHUNK_COUNT_AT : _CHUNK_COUNT_AT + 2], "little")
    number = last_used = records = 0
    has_junk = False
    data = b""
    for number, data in enumerate(pieces, 1):
        if not data.startswith(_CHUNK_MAGIC) and _record_end(data, _RECORDS_AT, len(data)) is None:
            has_junk = has_junk or bool(data.strip(b"\0"))
            continue
        if number > last_used + 1:
            yield Loss(source.name, f"chunks {last_used + 1} to {number - 1} are damaged")
        chunk = _Chunk(number, data, _spans(data), records)
        yield chunk
        last_used, records, has_junk = number, records + len(chunk.spans), False
    is_cut = len(header) < _HEADER_BYTES or number < declared or 0 < len(data) < _CHUNK_BYTES
    if is_cut and not notes.cut:
        notes.cut_short(source.name, "the file ends before its last chunk does; copy it again")
    if last_used < min(declared, number) and (records or has_junk):
        yield Loss(source.name, f"chunks {last_used + 1} to {min(declared, number)} are damaged")
    elif has_junk:
        notes.remark(source.name, f"chunks {last_used + 1} to {number} follow the last record and are unused space")


def _pieces(source: Source, notes: Notes) -> Iterator[bytes]:
    """The file's header, then each chunk. The last may be short."""
    size, held = _HEADER_BYTES, bytearray()
    for block in byte_chunks(source, notes):
        held += block
        while len(held) >= size:
            yield bytes(held[:size])
            del held[:size]
            size = _CHUNK_BYTES
    if held:
        yield bytes(held)


def _chunk_fields(data: bytes) -> tuple[int, ...]:
    return _CHUNK_FIELDS.unpack_from(data.ljust(_RECORDS_AT, b"\0"), _CHUNK_FIELDS_AT)


def _checksum_holds(data: bytes) -> bool:
    *_, end, checksum = _chunk_fields(data)
    return zlib.crc32(data[_RECORDS_AT:end]) == checksum


def _record_end(data: bytes, start: int, limit: int) -> int | None:
    """Where the record at `start` ends, if a whole one is there. Its size is written at both its ends."""
    size = data[start + 4 : start + 8]
    end = start + int.from_bytes(size, "little")
    is_whole = start + _SMALLEST_RECORD_BYTES <= end <= limit and data[end - 4 : end] == size
    return end if is_whole and data.startswith(_RECORD_MAGIC, start) else None


def _spans(data: bytes) -> list[_Span]:
    # Past the declared end lie the remains of older records.
    *_, declared_end, _ = _chunk_fields(data)
    limit = min(declared_end, len(data))
    spans: list[_Span] = []
    start = _RECORDS_AT
    while start < limit:
        end = _record_end(data, start, limit)
        is_whole = end is not None
        if end is None:
            end = _next_record(data, start + _SMALLEST_RECORD_BYTES, limit)
        spans.append(_Span(start, end, is_whole))
        start = end
    return spans


def _next_record(data: bytes, start: int, limit: int) -> int:
    while (start := data.find(_RECORD_MAGIC, start, limit)) >= 0:
        if _record_end(data, start, limit):
            return start
        start += 1
    return limit


def _reframed(chunk: _Chunk) -> bytes:
    """The chunk with sound framing and its records numbered from 1, so that one bad record hides no others."""
    data = bytearray(chunk.data.ljust(_CHUNK_BYTES + _RECORD_HEADER.size, b"\0"))
    struct.pack_into("<8sQQQ", data, 0, _CHUNK_MAGIC, 1, len(chunk.spans), 1)
    last = chunk.spans[-1]
    _CHUNK_FIELDS.pack_into(data, _CHUNK_FIELDS_AT, len(chunk.spans), 128, last.start, last.end, 0)
    for number, span in enumerate(chunk.spans, 1):
        _RECORD_HEADER.pack_into(data, span.start, _RECORD_MAGIC, span.end - span.start, number)
    return bytes(data[:_CHUNK_BYTES])


def _decoded(chunk: _Chunk) -> list[str | None]:
    """The JSON of each record in the chunk, or None for a damaged one."""
    from evtx import PyEvtxParser

    if not chunk.spans:
        return []
    texts: dict[int, str] = {}
    records = PyEvtxParser(io.BytesIO(_ONE_CHUNK_HEADER + _reframed(chunk)), number_of_threads=1).records_json()
    # The iterator raises for what it cannot decode, and can then be resumed.
    for _ in range(len(chunk.spans) + 1):
        try:
            record = next(records, None)
        except (RuntimeError, OSError, ValueError):
            continue
        if isinstance(record, dict):
            texts[record["event_record_id"]] = record["data"]
    return [texts.get(number) if span.is_whole else None for number, span in enumerate(chunk.spans, 1)]
