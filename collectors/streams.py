"""Reads a log however it was saved: compressed or not, in any Unicode encoding, with any line ends."""

import codecs
import re
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import zstandard

from afteraction.collectors.source import Notes, Source
from afteraction.schemas import limits
from afteraction.schemas.encoding import decode_utf8, detect_encoding
from afteraction.schemas.errors import Unreadable

_GZIP_MAGIC = b"\x1f\x8b"
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
# zstd can expand 32,000-fold and its decompressor takes no output limit, so it is fed in small pieces.
_ZSTD_PIECE_BYTES = 512
_GZIP_PIECE_BYTES = 1 << 16
_HEAD_BYTES = 1 << 16
# Old adb on Windows turns LF into CR CR LF.
_LINE_END = re.compile(rb"(?<!\r)\r+\n")


@dataclass(frozen=True)
class Block:
    """Whole lines of a log, as valid UTF-8 with LF line ends. Only the file's last line can lack one."""

    first_line: int
    data: bytes

    def lines(self) -> list[bytes]:
        return self.data.removesuffix(b"\n").split(b"\n")

    def line_array(self) -> pa.StringArray:
        return pc.split_pattern(_as_string_array(self.data, len(self.data) - self.data.endswith(b"\n")), "\n").values


def byte_chunks(source: Source, notes: Notes) -> Iterator[bytes]:
    """The file's bytes, unpacked if it is gzip or zstd. Damage ends them early, and is noted as a cut."""
    with source.path.open("rb") as stream:
        magic = stream.read(4)
        stream.seek(0)
        if not magic.startswith((_GZIP_MAGIC, _ZSTD_MAGIC)):
            yield from iter(lambda: stream.read(source.block_bytes), b"")
            return
        packed_bytes, unpacked_bytes = source.path.stat().st_size, 0
        pending = bytearray()
        try:
            for piece in _unpacked(stream, is_gzip=magic.startswith(_GZIP_MAGIC)):
                unpacked_bytes += len(piece)
                if fault := limits.expansion_fault("the unpacked log", packed_bytes, unpacked_bytes):
                    notes.cut_short(source.name, fault)
                    break
                pending += piece
                if len(pending) >= source.block_bytes:
                    yield bytes(pending)
                    pending.clear()
        except (EOFError, zlib.error, zstandard.ZstdError) as error:
            notes.cut_short(source.name, f"the compressed file is cut short or damaged ({error}); copy it again")
        if pending:
            yield bytes(pending)


def _unpacked(stream: BinaryIO, *, is_gzip: bool) -> Iterator[bytes]:
    piece_bytes = _GZIP_PIECE_BYTES if is_gzip else _ZSTD_PIECE_BYTES
    packed = stream.read(piece_bytes)
    while packed:
        member = zlib.decompressobj(wbits=31) if is_gzip else zstandard.ZstdDecompressor().decompressobj()
        while not member.eof:
            if not packed:
                raise EOFError("it ends in the middle of its data")
            yield member.decompress(packed)
            packed = member.unused_data if member.eof else b""
            packed = packed or stream.read(piece_bytes)
        # Block devices and some copy tools pad a file with zeros, which gzip itself passes over.
        while is_gzip and packed.startswith(b"\0"):
            packed = packed.lstrip(b"\0") or stream.read(piece_bytes)


def head(source: Source) -> bytes:
    """The first 64 KiB, unpacked, for telling formats apart."""
    return _take(byte_chunks(_in_small_blocks(source), Notes()), _HEAD_BYTES)[:_HEAD_BYTES]


def head_text(source: Source) -> str:
    """The same as text, with LF line ends."""
    start = head(source)
    return decode_utf8(b"".join(_as_utf8([start]))).replace("\r\n", "\n")


def _in_small_blocks(source: Source) -> Source:
    return Source(path=source.path, name=source.name, block_bytes=_HEAD_BYTES)


def _take(chunks: Iterator[bytes], at_least: int) -> bytes:
    taken = b""
    while len(taken) < at_least and (chunk := next(chunks, None)) is not None:
        taken += chunk
    return taken


def _as_utf8(chunks: Iterable[bytes]) -> Iterator[bytes]:
    rest = iter(chunks)
    start = _take(rest, 256)
    encoding = detect_encoding(start)
    if encoding.startswith("utf-8"):
        return chain([start.removeprefix(codecs.BOM_UTF8)], rest)
    return (text.encode() for text in codecs.iterdecode(chain([start], rest), encoding, "replace"))


def text_blocks(source: Source, notes: Notes, *, line_limit: limits.Limit = limits.LINE_BYTES) -> Iterator[Block]:
    """The file in blocks of whole lines. A line past the limit is noted as lost, and comes out empty."""
    longest = line_limit.value
    line_number = 1
    pending: list[bytes] = []
    pending_bytes = 0
    for chunk in _sliced(_as_utf8(byte_chunks(source, notes)), longest):
        first_end = chunk.find(b"\n")
        pending_bytes += len(chunk) if first_end < 0 else first_end
        if pending_bytes > longest:
            pending.clear()
        if first_end < 0:
            if pending_bytes <= longest:
                pending.append(chunk)
            continue
        if pending_bytes > longest:
            notes.lost(f"{source.name}:{line_number}", line_limit.exceeded("the line"))
            chunk = chunk[first_end:]
        last_end = chunk.rfind(b"\n") + 1
        data = _tidied(b"".join([*pending, memoryview(chunk)[:last_end]]))
        yield Block(line_number, data)
        line_number += _count_lines(data)
        pending, pending_bytes = [chunk[last_end:]], len(chunk) - last_end
    if pending_bytes > longest:
        notes.lost(f"{source.name}:{line_number}", line_limit.exceeded("the line"))
    elif pending_bytes:
        yield Block(line_number, _tidied(b"".join(pending)).rstrip(b"\r"))


def _count_lines(data: bytes) -> int:
    # Several times faster than bytes.count, which goes byte by byte.
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))


def _sliced(chunks: Iterable[bytes], size: int) -> Iterator[bytes]:
    # No line that lies within one chunk can then be past the limit.
    return (chunk[start : start + size] for chunk in chunks for start in range(0, len(chunk), size))


def _tidied(data: bytes) -> bytes:
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n")
        data = _LINE_END.sub(b"\n", data) if b"\r\n" in data else data
    if data.isascii():
        return data
    try:
        _as_string_array(data, len(data)).validate(full=True)
    except pa.ArrowInvalid:
        return decode_utf8(data).encode()
    return data


def _as_string_array(data: bytes, length: int) -> pa.StringArray:
    offsets = pa.array([0, length], pa.int32()).buffers()[1]
    return pa.StringArray.from_buffers(1, offsets, pa.py_buffer(data))


def numbered_lines(source: Source, notes: Notes) -> Iterator[tuple[int, str]]:
    """Each line with its number, for small logs whose lines depend on those before them."""
    for block in text_blocks(source, notes):
        yield from enumerate(block.data.decode().removesuffix("\n").split("\n"), block.first_line)


def whole_text(source: Source, notes: Notes) -> str:
    """The file as one string. Raises Unreadable past the document limit."""
    return join_blocks(text_blocks(source, notes, line_limit=limits.DOCUMENT_BYTES))


def join_blocks(blocks: Iterable[Block]) -> str:
    data = bytearray()
    for block in blocks:
        data += block.data
        if len(data) > limits.DOCUMENT_BYTES.value:
            raise Unreadable(limits.DOCUMENT_BYTES.exceeded("the file"))
    return data.decode()
