"""Reads a log however it was saved: compressed or not, in UTF-8, UTF-16 or Windows-1252, with any line ends."""

import codecs
import gzip
import io
import re
import sys
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from afteraction.collectors.source import Notes, Source
from afteraction.schemas import limits
from afteraction.schemas.errors import Unreadable
from afteraction.schemas.text import encoding_of, to_text

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

# What reading from `open_unpacked` raises for a file that is cut short or damaged.
UNPACKING_ERRORS = (EOFError, gzip.BadGzipFile, zlib.error, zstd.ZstdError)

_GZIP_MAGIC = b"\x1f\x8b"
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
# What was unpacked in the same read as damage is lost with it, so reads are small.
_UNPACKED_PIECE_BYTES = 1 << 16
_HEAD_BYTES = 1 << 16
# Enough to tell UTF-16 from the encodings that keep ASCII as it is.
_ENCODING_SAMPLE_BYTES = 256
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


def open_unpacked(path: Path) -> io.BufferedIOBase:
    """Opens a file for reading, and unpacks it if it is gzip or zstd. The caller bounds how much is read."""
    with path.open("rb") as file:
        magic = file.read(len(_ZSTD_MAGIC))
    if magic.startswith(_GZIP_MAGIC):
        return gzip.GzipFile(path)
    if magic.startswith(_ZSTD_MAGIC):
        return zstd.ZstdFile(path)
    return path.open("rb")


def byte_chunks(source: Source, notes: Notes) -> Iterator[bytes]:
    """The file's bytes, unpacked if it is gzip or zstd. Damage ends them early, and is noted as a cut."""
    with open_unpacked(source.path) as stream:
        if isinstance(stream, io.BufferedReader):
            while chunk := stream.read(source.block_bytes):
                yield chunk
        else:
            yield from _unpacked_chunks(stream, source, notes)


def _unpacked_chunks(stream: io.BufferedIOBase, source: Source, notes: Notes) -> Iterator[bytes]:
    packed_bytes = source.path.stat().st_size
    unpacked_bytes = 0
    pending = bytearray()
    try:
        while piece := stream.read1(_UNPACKED_PIECE_BYTES):
            unpacked_bytes += len(piece)
            if fault := limits.expansion_fault("the unpacked log", packed_bytes, unpacked_bytes):
                notes.cut_short(source.name, fault)
                break
            pending += piece
            if len(pending) >= source.block_bytes:
                yield bytes(pending)
                pending.clear()
    except UNPACKING_ERRORS as error:
        notes.cut_short(source.name, f"the compressed file is cut short or damaged ({error}); copy it again")
    if pending:
        yield bytes(pending)


def head(source: Source) -> bytes:
    """The first 64 KiB, unpacked, for telling formats apart."""
    in_small_blocks = Source(path=source.path, name=source.name, block_bytes=_HEAD_BYTES)
    return _take(byte_chunks(in_small_blocks, Notes()), _HEAD_BYTES)[:_HEAD_BYTES]


def head_text(source: Source) -> str:
    """The same as text, with LF line ends. It serves to tell formats apart, so only UTF-8's accents are kept."""
    data = b"".join(narrow_chunks([head(source)]))
    return data.decode(errors="replace").replace("\r\n", "\n")


def _take(chunks: Iterator[bytes], at_least: int) -> bytes:
    taken = bytearray()
    for chunk in chunks:
        if not taken and len(chunk) >= at_least:
            return chunk
        taken += chunk
        if len(taken) >= at_least:
            break
    return bytes(taken)


def narrow_chunks(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """A text's bytes in a form that can be split at LF: UTF-16 becomes UTF-8, and line ends of a lone CR become LF.

    Bytes that are not UTF-8 are left for `to_text`, which is given the one line or record that holds them.
    """
    rest = _without_wide_encoding(iter(chunks))
    start = _take(rest, _HEAD_BYTES)
    opening = start[:_HEAD_BYTES].rstrip(b"\r\n")
    # In a file that has LF, a lone CR is part of a message. As a line end it would let an app forge a record.
    has_cr_line_ends = b"\r" in opening and b"\n" not in opening
    for chunk in chain([start], rest):
        yield chunk.replace(b"\r", b"\n") if has_cr_line_ends else chunk


def _without_wide_encoding(chunks: Iterator[bytes]) -> Iterator[bytes]:
    start = _take(chunks, _ENCODING_SAMPLE_BYTES)
    encoding = encoding_of(start[:_ENCODING_SAMPLE_BYTES]).lower()
    if encoding.startswith(("utf-16", "utf-32")):
        for text in codecs.iterdecode(chain([start], chunks), encoding, "replace"):
            yield text.encode()
    else:
        yield start.removeprefix(codecs.BOM_UTF8)
        yield from chunks


def text_blocks(source: Source, notes: Notes, *, line_limit: limits.Limit = limits.LINE_BYTES) -> Iterator[Block]:
    """The file in blocks of whole lines. A line past the limit is noted as lost, and comes out empty."""
    longest = line_limit.value
    line_number = 1
    pending: list[bytes] = []
    pending_bytes = 0
    for chunk in _sliced(narrow_chunks(byte_chunks(source, notes)), longest):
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
    for chunk in chunks:
        for start in range(0, len(chunk), size):
            yield chunk[start : start + size]


def _tidied(data: bytes) -> bytes:
    """Whole lines as valid UTF-8 with LF line ends."""
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n")
        data = _LINE_END.sub(b"\n", data) if b"\r\n" in data else data
    if data.isascii():
        return data
    try:
        _as_string_array(data, len(data)).validate(full=True)
    except pa.ArrowInvalid:
        # Line by line, so that one cut character cannot change how the rest of a UTF-8 log is read.
        return b"\n".join(line if line.isascii() else to_text(line).encode() for line in data.split(b"\n"))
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
    known = len(notes.problems)
    text = join_blocks(text_blocks(source, notes, line_limit=limits.DOCUMENT_BYTES))
    # A document is often one line, and what is left without an overlong one cannot be parsed.
    if any(limits.DOCUMENT_BYTES.variable in problem.reason for problem in notes.problems[known:]):
        raise Unreadable(limits.DOCUMENT_BYTES.exceeded(source.name))
    return text


def join_blocks(blocks: Iterable[Block]) -> str:
    """The blocks as one string. Raises Unreadable past the document limit."""
    data = bytearray()
    for block in blocks:
        data += block.data
        if len(data) > limits.DOCUMENT_BYTES.value:
            raise Unreadable(limits.DOCUMENT_BYTES.exceeded("the file"))
    return data.decode()
