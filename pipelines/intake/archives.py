"""Unpacks an untrusted archive: plain files and folders only, inside one folder, within the limits."""

import shutil
import stat
import struct
import tarfile
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import IO, Any, cast

from afteraction.collectors.commands.escapes import encodable
from afteraction.collectors.generic.folder_survey import Entry, stand_in_for
from afteraction.collectors.streams import UNPACKING_ERRORS, open_unpacked
from afteraction.pipelines.intake.captures import Captures, is_clutter
from afteraction.pipelines.intake.placing import Placing, safe_path, twice
from afteraction.schemas import limits
from afteraction.schemas.errors import BundleRejected, BundleUnfinished
from afteraction.schemas.manifest import MANIFEST_NAME, parse_manifest

SUFFIXES = (".zip", ".tar.gz", ".tgz", ".tar.zst", ".tzst", ".tar")
_CHUNK_BYTES = 1 << 20
_TAR_MAGIC_AT = 257
_LINK_BYTES = 4096
_UTF8_FLAG = 0x800
# Captured files past the limit on files are left out, but they must be listed first, and that takes memory.
_LISTED_PER_KEPT = 20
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
    """Anything in an archive. Its entry is named by its whole path. A hard link is a file with a `link_target`."""

    entry: Entry
    open: Callable[[], IO[bytes]]


def unpack(archive: Path, folder: Path) -> None:
    """Unpacks an archive into a folder. Raises BundleRejected."""
    packed_bytes = archive.stat().st_size
    if packed_bytes > limits.ARCHIVE_BYTES.value:
        raise BundleRejected(limits.ARCHIVE_BYTES.exceeded("the archive"))
    try:
        write_members(partial(_members, archive), folder, packed_bytes)
    except _DAMAGE as error:
        raise BundleUnfinished(f"the archive is damaged or cut short ({error}); upload it again") from None


def write_members(members: Callable[[], Iterable[Member]], folder: Path, packed_bytes: int) -> None:
    """Writes out the members of an archive, or the objects below a prefix. It goes through them twice."""
    entries, top, captures = _listed(members())
    places = Placing(entries, top, captures, packed_bytes).places
    try:
        for path in places.folders:
            (folder / path).mkdir(parents=True, exist_ok=True)
        written: dict[str, Path] = {}
        for position, member in enumerate(members()):
            if position not in places.files:
                continue
            path = places.files[position]
            try:
                _write(member, folder / path, written)
            except (FileExistsError, KeyError):
                # This machine takes two names for one, or a hard link leads to what was left out.
                if not captures.around(path.removeprefix(top)):
                    raise
                places.stand_ins.append(stand_in_for(path, "unreadable"))
        for path in places.stand_ins:
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).touch()
    except (FileExistsError, NotADirectoryError) as error:
        raise twice(Path(error.filename).relative_to(folder).as_posix()) from None


def _listed(members: Iterable[Member]) -> tuple[list[Entry], str, Captures]:
    """The members, the folder of the manifest, and what that says was copied from a device."""
    entries: list[Entry] = []
    sizes: dict[str, int] = {}
    top: str | None = None
    captures = Captures(None)
    for member in members:
        entry = member.entry
        if len(entries) > limits.FILES.value * _LISTED_PER_KEPT:
            raise BundleRejected(limits.FILES.exceeded("the archive"))
        if entry.link_target:
            entry = replace(entry, size=sizes.get(entry.link_target, 0))
        sizes[entry.name] = entry.size
        entries.append(entry)
        found = _top_folder(entry)
        if found is not None and (top is None or (top and not found)):
            top = found
            # What is wrong with a manifest is said once the archive is known to be safe.
            with member.open() as content, suppress(BundleRejected):
                captures = Captures(parse_manifest(content.read(entry.size)))
    return entries, top or "", captures


def _top_folder(entry: Entry) -> str | None:
    """If the entry can be the manifest, its folder with a closing slash, which is nothing at the root."""
    if not stat.S_ISREG(entry.mode) or entry.link_target or entry.size > limits.MANIFEST_BYTES.value:
        return None
    if not entry.name.lower().endswith(MANIFEST_NAME):
        return None
    with suppress(BundleRejected):
        folder, slash, name = safe_path(entry.name).rpartition("/")
        if name.lower() == MANIFEST_NAME and "/" not in folder and not is_clutter(folder):
            return folder + slash
    return None


def _write(member: Member, target: Path, written: dict[str, Path]) -> None:
    """Neither zipfile nor tarfile gives more bytes than a member is listed with."""
    entry = member.entry
    if not target.parent.is_dir():
        target.parent.mkdir(parents=True, exist_ok=True)
    content = written[entry.link_target].open("rb") if entry.link_target else member.open()
    with content, target.open("xb") as file:
        shutil.copyfileobj(content, file, _CHUNK_BYTES)
    written[entry.name] = target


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
    with zipfile.ZipFile(archive) as opened:
        for member, name in zip(opened.infolist(), _zip_names(opened.infolist()), strict=True):
            if not 0 <= member.header_offset < size:
                raise zipfile.BadZipFile(f"{name!r} is said to lie outside it")
            if member.flag_bits & 1:
                raise BundleRejected("the archive is encrypted; pack it again with no password")
            # zipfile unpacks the other methods with no bound on a single read.
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise BundleRejected(f"{name!r} is packed by an unusual method; pack it again with plain deflate")
            mode = stat.S_IFMT(member.external_attr >> 16)
            if mode in (0, stat.S_IFREG, stat.S_IFDIR):
                is_folder = name.endswith("/") or (name.endswith("\\") and "/" not in name)
                mode = stat.S_IFDIR if is_folder else stat.S_IFREG
            entry = Entry(name, mode, 0, member.file_size)
            if stat.S_ISLNK(mode):
                with opened.open(member) as content:
                    entry = replace(entry, link_target=content.read(_LINK_BYTES).decode(errors="surrogateescape"))
            yield Member(entry, partial(opened.open, member))


def _zip_names(members: list[zipfile.ZipInfo]) -> list[str]:
    """macOS writes UTF-8 names without saying so. Windows writes code page 437, which is zipfile's default."""
    names = []
    for member in members:
        is_flagged = member.flag_bits & _UTF8_FLAG
        names.append(
            member.filename if is_flagged else member.filename.encode("cp437").decode(errors="surrogateescape")
        )
    taken = set(names)
    for position, member in enumerate(members):
        if encodable(names[position]) != names[position] and member.filename not in taken:
            names[position] = member.filename
    return names


class _BoundedHeader(tarfile.TarInfo):
    @classmethod
    def frombuf(cls, buf: Any, encoding: str, errors: str) -> Any:
        header = super().frombuf(buf, encoding, errors)
        # tarfile reads a long name or an extended header whole, whatever size it claims.
        if not header.isreg() and header.size > _CHUNK_BYTES:
            raise BundleRejected("the archive is unsafe: it has a header of over 1 MiB; pack it again")
        return header


def _tar_mode(member: tarfile.TarInfo) -> int:
    if member.isreg() or (member.islnk() and member.linkname):
        return stat.S_IFREG
    if member.isdir():
        return stat.S_IFDIR
    return stat.S_IFLNK if member.issym() else stat.S_IFIFO


def _tar_members(archive: Path) -> Iterator[Member]:
    with (
        open_unpacked(archive) as stream,
        tarfile.open(fileobj=stream, mode="r|", tarinfo=_BoundedHeader) as opened,
    ):
        for member in opened:
            # A member that is not kept is unpacked all the same, to get past it.
            if opened.offset > limits.UNPACKED_BYTES.value:
                raise BundleRejected(limits.UNPACKED_BYTES.exceeded("the archive"))
            entry = Entry(member.name, _tar_mode(member), 0, member.size, member.linkname)
            yield Member(entry, cast(Callable[[], IO[bytes]], partial(opened.extractfile, member)))
        # tarfile takes an early end, or a damaged header, for the end of the archive. The real one is zeros.
        has_end_marker = False
        while chunk := opened.fileobj.read(_CHUNK_BYTES):
            if fault := limits.expansion_fault("the archive", archive.stat().st_size, stream.tell() - opened.offset):
                raise BundleRejected(fault)
            if chunk.strip(b"\0"):
                raise EOFError("data follows its end marker, or a header is damaged")
            has_end_marker = True
    if not has_end_marker:
        # Uploading a bomb again would not help.
        if fault := limits.expansion_fault("the archive", archive.stat().st_size, opened.offset):
            raise BundleRejected(fault)
        raise EOFError("it has no end marker")
