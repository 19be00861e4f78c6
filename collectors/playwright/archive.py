"""Reads the members of a trace, which is an untrusted archive. Nothing of it is written to disk."""

import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from afteraction.collectors.json_records import decode_at
from afteraction.collectors.source import Source
from afteraction.schemas import limits
from afteraction.schemas.errors import Unreadable
from afteraction.schemas.values import bundle_path

Json = dict[str, Any]

_DAMAGE = (zipfile.BadZipFile, zlib.error, struct.error, EOFError, NotImplementedError, RuntimeError, ValueError)
# zipfile unpacks the other methods with no bound on a single read.
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)


class TraceArchive:
    def __init__(self, source: Source, opened: zipfile.ZipFile) -> None:
        self.name = source.name
        self._opened = opened
        self._members = _checked_members(source, opened)

    def __contains__(self, member: str) -> bool:
        return member in self._members

    @property
    def stems(self) -> list[str]:
        """What the files of each traced context are called, before `.trace`, `.network` and `.stacks`."""
        return [name.removesuffix(".trace") for name in self._members if _is_trace(name)]

    def content(self, member: str, most_bytes: int) -> bytes | None:
        """None if it is absent, or larger than that."""
        if member not in self._members or self._members[member].file_size > most_bytes:
            return None
        with self._opened.open(member) as stream:
            return stream.read(most_bytes)

    def lines(self, member: str) -> Iterator[tuple[str, bytes]]:
        """Each line's ref and text. Of a line past the limit, only the start is given."""
        longest = limits.LINE_BYTES.value
        with self._opened.open(member) as stream:
            for number, line in enumerate(iter(lambda: stream.readline(longest + 1), b""), 1):
                piece = line
                while len(piece) > longest and not piece.endswith(b"\n"):
                    piece = stream.readline(longest + 1)
                if line.strip():
                    yield f"{self.name}/{member}:{number}", line


@contextmanager
def open_trace(source: Source) -> Iterator[TraceArchive]:
    """Raises Unreadable, also for damage that shows only as a member is read."""
    try:
        with zipfile.ZipFile(source.path) as opened:
            archive = TraceArchive(source, opened)
            if not archive.stems:
                raise Unreadable(f"{source.name} holds no .trace file; list the ZIP that `tracing.stop` wrote")
            yield archive
    except _DAMAGE as error:
        remedy = "list the whole ZIP that `tracing.stop` wrote"
        raise Unreadable(f"{source.name} is cut short, damaged or no ZIP ({str(error)[:200]}); {remedy}") from None


def looks_like(source: Source) -> bool:
    try:
        with zipfile.ZipFile(source.path) as opened:
            return any(map(_is_trace, opened.namelist()))
    except (*_DAMAGE, OSError):
        return False


def json_object(line: bytes) -> Json:
    """Raises ValueError, with the cause."""
    if len(line) > limits.LINE_BYTES.value:
        raise ValueError(limits.LINE_BYTES.exceeded("the line"))
    written = line.decode(errors="replace").strip()
    with suppress(ValueError):
        record, end = decode_at(written, 0)
        if isinstance(record, dict) and end == len(written):
            return record
    raise ValueError("it is not a JSON object, so it may be cut short")


def _is_trace(name: str) -> bool:
    return name.endswith(".trace") and "/" not in name


def _checked_members(source: Source, opened: zipfile.ZipFile) -> dict[str, zipfile.ZipInfo]:
    """Holds the archive to a bundle's limits. zipfile never gives more of a member than its stated size."""
    packed_bytes = source.path.stat().st_size
    if packed_bytes > limits.ARCHIVE_BYTES.value:
        raise Unreadable(limits.ARCHIVE_BYTES.exceeded(source.name))
    if len(opened.infolist()) > limits.FILES.value:
        raise Unreadable(limits.FILES.exceeded(source.name))
    if fault := limits.expansion_fault(source.name, packed_bytes, sum(info.file_size for info in opened.infolist())):
        raise Unreadable(fault)
    members = {}
    for member in opened.infolist():
        name = member.filename
        bundle_path(name)
        if member.compress_type not in _METHODS or not 0 <= member.header_offset < packed_bytes:
            raise ValueError(f"{name!r} is not packed as Playwright packs it")
        if name in members and "/" not in name:
            raise ValueError(f"it holds {name!r} twice")
        members[name] = member
    return members
