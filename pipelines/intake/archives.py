"""Unpacks an untrusted archive: plain files and folders only, inside one folder, within the limits."""

import io
import stat
import struct
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from afteraction.collectors.source import Notes, Source
from afteraction.collectors.streams import byte_chunks, head
from afteraction.schemas import limits
from afteraction.schemas.errors import BundleRejected, BundleUnfinished
from afteraction.schemas.values import bundle_path

SUFFIXES = (".zip", ".tar.gz", ".tgz", ".tar.zst", ".tzst", ".tar")
_CHUNK_BYTES = 1 << 20
_ZIP_NAME_IS_UTF8 = 0x800
_DAMAGE = (zipfile.BadZipFile, tarfile.TarError, zlib.error, struct.error, EOFError, ValueError, RecursionError)

# A member's name, and its bytes or None for a folder.
Member = tuple[str, IO[bytes] | None]


def is_clutter(path: str) -> bool:
    """What macOS adds to folders and archives."""
    return any(part in ("__MACOSX", ".DS_Store") or part.startswith("._") for part in path.split("/"))


def unpack(archive: Path, folder: Path) -> None:
    """Raises BundleRejected."""
    packed_bytes = archive.stat().st_size
    if packed_bytes > limits.ARCHIVE_BYTES.value:
        raise BundleRejected(limits.ARCHIVE_BYTES.exceeded("the archive"))
    unpacked_bytes = 0
    try:
        for count, (name, content) in enumerate(_members(archive), 1):
            if count > limits.FILES.value:
                raise BundleRejected(limits.FILES.exceeded("the archive"))
            if (target := _target(folder, name, is_folder=content is None)) and content:
                with target.open("xb") as file:
                    while chunk := content.read(_CHUNK_BYTES):
                        unpacked_bytes += len(chunk)
                        if fault := limits.expansion_fault("the archive", packed_bytes, unpacked_bytes):
                            raise BundleRejected(fault)
                        file.write(chunk)
    except (FileExistsError, NotADirectoryError) as error:
        name = Path(error.filename).relative_to(folder).as_posix()
        raise BundleRejected(f"the archive holds {name!r} twice; pack it again with each name once") from None
    except (*_DAMAGE, NotImplementedError) as error:
        raise BundleUnfinished(f"the archive is damaged or cut short ({error}); upload it again") from None


def _target(folder: Path, name: str, *, is_folder: bool) -> Path | None:
    if is_folder and name in (".", "./"):
        return None
    try:
        path = bundle_path(name)
    except ValueError as error:
        raise BundleRejected(f"the archive is unsafe: {error}") from None
    if path.count("/") > limits.NESTING.value:
        raise BundleRejected(limits.NESTING.exceeded(f"the path {path[:60]!r}"))
    if is_clutter(path):
        return None
    (folder / path if is_folder else (folder / path).parent).mkdir(parents=True, exist_ok=True)
    return folder / path


def _not_plain(name: str) -> BundleRejected:
    return BundleRejected(f"the archive is unsafe: {name!r} is a link or a device; pack the file itself")


def _members(archive: Path) -> Iterator[Member]:
    source = Source(path=archive, name=archive.name, block_bytes=_CHUNK_BYTES)
    start = head(source)
    if start.startswith(b"PK"):
        return _zip_members(archive)
    if start[257:262] == b"ustar":
        return _tar_members(source)
    if archive.name.lower().endswith(SUFFIXES):
        raise BundleUnfinished("the archive is empty, damaged or no archive at all; upload it again")
    raise BundleRejected("it is not a folder, .zip, .tar.gz or .tar.zst; to look at one file, use `afteraction read`")


def _zip_members(archive: Path) -> Iterator[Member]:
    size = archive.stat().st_size
    with zipfile.ZipFile(archive) as opened:
        if sum(member.file_size for member in opened.infolist()) > limits.UNPACKED_BYTES.value:
            raise BundleRejected(limits.UNPACKED_BYTES.exceeded("the archive"))
        for member in opened.infolist():
            name = _zip_name(member)
            if stat.S_IFMT(member.external_attr >> 16) not in (0, stat.S_IFREG, stat.S_IFDIR):
                raise _not_plain(name)
            if not 0 <= member.header_offset < size:
                raise zipfile.BadZipFile(f"{name!r} is said to lie outside it")
            if member.flag_bits & 1:
                raise BundleRejected("the archive is encrypted; pack it again with no password")
            # zipfile unpacks the other methods with no bound on a single read.
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise BundleRejected(f"{name!r} is packed by an unusual method; pack it again with plain deflate")
            if name.endswith(("/", "\\")):
                yield name, None
            else:
                with opened.open(member) as content:
                    yield name, content


def _zip_name(member: zipfile.ZipInfo) -> str:
    # macOS writes UTF-8 names without saying so, and zipfile then takes them for code page 437.
    if not member.flag_bits & _ZIP_NAME_IS_UTF8:
        try:
            return member.filename.encode("cp437").decode()
        except UnicodeError:
            return member.filename
    return member.filename


class _Unpacked(io.RawIOBase):
    def __init__(self, source: Source, notes: Notes) -> None:
        self._chunks, self._notes = byte_chunks(source, notes), notes
        self._pending = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._pending = self._pending or memoryview(next(self._chunks, b""))
        if self._notes.cut:
            raise BundleRejected(self._notes.cut.partition(": ")[2].replace("the unpacked log", "the archive"))
        taken, self._pending = self._pending[: len(buffer)], self._pending[len(buffer) :]
        buffer[: len(taken)] = taken
        return len(taken)


class _BoundedHeader(tarfile.TarInfo):
    @classmethod
    def frombuf(cls, buf: Any, encoding: str, errors: str) -> Any:
        header = super().frombuf(buf, encoding, errors)
        # tarfile reads a long name or an extended header whole, whatever size it claims.
        if not header.isreg() and header.size > _CHUNK_BYTES:
            raise BundleRejected("the archive is unsafe: it has a header of over 1 MiB; pack it again")
        return header


def _tar_members(source: Source) -> Iterator[Member]:
    notes = Notes()
    stream = io.BufferedReader(_Unpacked(source, notes))
    with tarfile.open(fileobj=stream, mode="r|", tarinfo=_BoundedHeader, errors="strict") as opened:
        for member in opened:
            if not (member.isdir() or member.isreg()) or member.issparse():
                raise _not_plain(member.name)
            yield member.name, opened.extractfile(member) if member.isreg() else None
        # tarfile takes an early end, or a damaged header, for the end of the archive. The real one is zeros.
        ending = iter(lambda: opened.fileobj.read(_CHUNK_BYTES), b"")
        is_whole = {not chunk.strip(b"\0") for chunk in ending} == {True}
    if not is_whole:
        raise EOFError("it has no end marker")
