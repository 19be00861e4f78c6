"""Finds the damage in a SQLite write-ahead log that SQLite takes for the log's natural end.

Format: https://www.sqlite.org/fileformat2.html#the_write_ahead_log
"""

import struct
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

_MAGICS = (b"\x37\x7f\x06\x82", b"\x37\x7f\x06\x83")
_PAGE_SIZES = frozenset(1 << power for power in range(9, 17))
_HEADER_BYTES = 32
_FRAME_HEADER_BYTES = 24
_CHECKSUM_BYTES = 8


@dataclass
class Survey:
    fault: str | None = None
    # How many frames SQLite must recover if all their checksums hold.
    committed_frames: int = 0
    pages: set[int] = field(default_factory=set)


def survey(wal: Path) -> Survey:
    """Walks the frame headers. Only the checksums at the log's end are worked out, as SQLite is faster at the rest."""
    with wal.open("rb") as stream:
        header = stream.read(_HEADER_BYTES)
        if len(header) < _HEADER_BYTES or not header.startswith(_MAGICS):
            return Survey("is not a write-ahead log")
        page_bytes = int.from_bytes(header[8:12])
        if page_bytes not in _PAGE_SIZES or _checksum(header, header[:24], bytes(_CHECKSUM_BYTES)) != header[24:]:
            return Survey("is damaged")
        return _survey_frames(stream, header, _FRAME_HEADER_BYTES + page_bytes, wal.stat().st_size)


def _survey_frames(stream: BinaryIO, header: bytes, frame_bytes: int, size: int) -> Survey:
    found = Survey()
    last = 0
    for number, offset in enumerate(range(_HEADER_BYTES, size, frame_bytes), 1):
        stream.seek(offset)
        frame = stream.read(_FRAME_HEADER_BYTES)
        # Frames with another salt are left over from before the last checkpoint.
        if len(frame) == _FRAME_HEADER_BYTES and frame[8:16] != header[16:24]:
            continue
        if offset + frame_bytes > size:
            found.fault = "is cut short"
            return found
        last = number
        found.pages.add(int.from_bytes(frame[:4]))
        if any(frame[4:8]):
            found.committed_frames = number
    # A last frame that lost its commit mark looks like an open transaction, and one that lost its salt like a leftover.
    lost_mark = last > found.committed_frames and not _follows_on(stream, header, frame_bytes, last)
    if lost_mark or _follows_on(stream, header, frame_bytes, last + 1):
        found.fault = "is damaged"
    return found


def _follows_on(stream: BinaryIO, header: bytes, frame_bytes: int, number: int) -> bool:
    """Whether a frame is there and its checksum continues that of the frame before it."""
    offset = _HEADER_BYTES + (number - 1) * frame_bytes
    stream.seek(offset)
    frame = stream.read(frame_bytes)
    if len(frame) < frame_bytes:
        return False
    stream.seek((offset - frame_bytes + _FRAME_HEADER_BYTES if number > 1 else _HEADER_BYTES) - _CHECKSUM_BYTES)
    return _checksum(header, frame[:8] + frame[_FRAME_HEADER_BYTES:], stream.read(_CHECKSUM_BYTES)) == frame[16:24]


def _checksum(header: bytes, data: bytes, previous: bytes) -> bytes:
    first, second = struct.unpack(">II", previous)
    # The magic's lowest bit gives the byte order of the words that are summed.
    for even, odd in struct.iter_unpack(">II" if header[3] & 1 else "<II", data):
        first = (first + even + second) & 0xFFFFFFFF
        second = (second + odd + first) & 0xFFFFFFFF
    return struct.pack(">II", first, second)
