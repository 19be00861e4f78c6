"""Unpacks an untrusted archive: plain files and folders only, inside one folder, within the limits."""

import stat
import struct
import tarfile
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from afteraction.collectors.streams import UNPACKING_ERRORS, open_unpacked
from afteraction.schemas import limits
from afteraction.schemas.errors import BundleRejected, BundleUnfinished
from afteraction.schemas.values import bundle_path

SUFFIXES = (".zip", ".tar.gz", ".tgz", ".tar.zst", ".tzst", ".tar")
_CHUNK_BYTES = 1 << 20
_TAR_MAGIC_AT = 257
_DAMAGE = (
    *UNPACKING_ERRORS,
    zipfile.BadZipFile,
    tarfile.TarError,
    struct.error,
    ValueError,
    RecursionError,
    NotImplementedError,
)


@dataclass(frozen=True)
class Member:
    """A file or folder in an archive."""

    name: str
    # None for a folder.
    content: IO[bytes] | None


def is_clutter(path: str) -> bool:
    """Whether a path is one of those that macOS adds to folders and archives."""
    return any(part in ("__MACOSX", ".DS_Store") or part.startswith("._") for part in path.split("/"))


def unpack(archive: Path, folder: Path) -> None:
    """Unpacks an archive into a folder. Raises BundleRejected."""
    packed_bytes = archive.stat().st_size
    if packed_bytes > limits.ARCHIVE_BYTES.value:
        raise BundleRejected(limits.ARCHIVE_BYTES.exceeded("the archive"))
    unpacked_bytes = 0
    try:
        for count, member in enumerate(_members(archive), 1):
            if count > limits.FILES.value:
                raise BundleRejected(limits.FILES.exceeded("the archive"))
            target = _target(folder, member.name, is_folder=member.content is None)
            if target is None or member.content is None:
                continue
            with target.open("xb") as file:
                while chunk := member.content.read(_CHUNK_BYTES):
                    unpacked_bytes += len(chunk)
                    _check_expansion(packed_bytes, unpacked_bytes)
                    file.write(chunk)
    except (FileExistsError, NotADirectoryError) as error:
        name = Path(error.filename).relative_to(folder).as_posix()
        raise BundleRejected(f"the archive holds {name!r} twice; pack it again with each name once") from None
    except _DAMAGE as error:
        raise BundleUnfinished(f"the archive is damaged or cut short ({error}); upload it again") from None


def _check_expansion(packed_bytes: int, unpacked_bytes: int) -> None:
    if fault := limits.expansion_fault("the archive", packed_bytes, unpacked_bytes):
        raise BundleRejected(fault)


def _target(folder: Path, name: str, *, is_folder: bool) -> Path | None:
    """Makes the folders for a member, and gives its place. None for a member that is not kept."""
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
    target = folder / path
    parent = target if is_folder else target.parent
    if not parent.is_dir():
        parent.mkdir(parents=True, exist_ok=True)
    return target


def _not_plain(name: str) -> BundleRejected:
    return BundleRejected(f"the archive is unsafe: {name!r} is a link or a device; pack the file itself")


def _members(archive: Path) -> Iterator[Member]:
    with open_unpacked(archive) as stream:
        start = stream.read(tarfile.BLOCKSIZE)
    if start.startswith(b"PK"):
        return _zip_members(archive)
    if start.startswith(b"ustar", _TAR_MAGIC_AT):
        return _tar_members(archive)
    if archive.name.lower().endswith(SUFFIXES):
        raise BundleUnfinished("the archive is empty, damaged or no archive at all; upload it again")
    raise BundleRejected("it is not a folder, .zip, .tar.gz or .tar.zst; to look at one file, use `afteraction read`")


def _zip_members(archive: Path) -> Iterator[Member]:
    size = archive.stat().st_size
    with _open_zip(archive) as opened:
        if len(opened.infolist()) > limits.FILES.value:
            raise BundleRejected(limits.FILES.exceeded("the archive"))
        if sum(member.file_size for member in opened.infolist()) > limits.UNPACKED_BYTES.value:
            raise BundleRejected(limits.UNPACKED_BYTES.exceeded("the archive"))
        for member in opened.infolist():
            name = member.filename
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
                yield Member(name, None)
            else:
                with opened.open(member) as content:
                    yield Member(name, content)


def _open_zip(archive: Path) -> zipfile.ZipFile:
    # macOS writes UTF-8 names without saying so. Windows writes code page 437, which is zipfile's default.
    try:
        return zipfile.ZipFile(archive, metadata_encoding="utf-8")
    except UnicodeDecodeError:
        return zipfile.ZipFile(archive)


class _BoundedHeader(tarfile.TarInfo):
    @classmethod
    def frombuf(cls, buf: Any, encoding: str, errors: str) -> Any:
        header = super().frombuf(buf, encoding, errors)
        # tarfile reads a long name or an extended header whole, whatever size it claims.
        if not header.isreg() and header.size > _CHUNK_BYTES:
            raise BundleRejected("the archive is unsafe: it has a header of over 1 MiB; pack it again")
        return header


def _tar_members(archive: Path) -> Iterator[Member]:
    packed_bytes = archive.stat().st_size
    with (
        open_unpacked(archive) as stream,
        tarfile.open(fileobj=stream, mode="r|", tarinfo=_BoundedHeader, errors="strict") as opened,
    ):
        for member in opened:
            if not (member.isdir() or member.isreg()) or member.issparse():
                raise _not_plain(member.name)
            # A member that is not kept is unpacked all the same, to get past it.
            _check_expansion(packed_bytes, member.offset_data + member.size)
            yield Member(member.name, opened.extractfile(member) if member.isreg() else None)
        # tarfile takes an early end, or a damaged header, for the end of the archive. The real one is zeros.
        has_end_marker = False
        while chunk := opened.fileobj.read(_CHUNK_BYTES):
            _check_expansion(packed_bytes, stream.tell())
            if chunk.strip(b"\0"):
                raise EOFError("data follows its end marker, or a header is damaged")
            has_end_marker = True
    if not has_end_marker:
        raise EOFError("it has no end marker")
