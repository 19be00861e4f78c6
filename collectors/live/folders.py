"""Captures a folder, whatever it holds, and makes the listing that keeps its empty folders and its files' times."""

import stat
from collections.abc import Callable, Iterable
from pathlib import Path

import zstandard

from afteraction.collectors.generic.folder_listing import LISTING_NAME, FolderListing
from afteraction.collectors.generic.folder_survey import Entry, Room, stand_in_for, survey
from afteraction.schemas import limits
from afteraction.schemas.errors import CaptureError
from afteraction.schemas.times import EARLIEST_US, LATEST_US, Micros

# A capture lies at DEVICE/PHASE/NAME in its bundle.
_DEPTH = 3
# A bundle holds several captures, so each may take only a part of the bytes that a bundle may have.
_SHARES = 8
# In a smaller file, an archive's own headers keep the ratio down.
_SMALL_BYTES = 32 << 10


def capture_folder(
    entries_of: Callable[[str], Iterable[Entry]], copy_file: Callable[[str, Path], object], target: Path
) -> FolderListing:
    """Copies a folder to `target` through two functions that take a path below it. No link is followed."""
    listing = FolderListing()
    target.mkdir(parents=True)
    room = Room(limits.FILES.value, limits.UNPACKED_BYTES.value // _SHARES)
    repetitive_bytes_left = limits.REPETITIVE_BYTES.value // _SHARES
    refused: tuple[str, ...] = ()
    for kept in survey(entries_of, room, _DEPTH, reserved=[LISTING_NAME]):
        if kept.path.startswith(refused):
            continue
        copy = target / kept.path
        try:
            if kept.entry is None:
                copy.touch()
            elif stat.S_ISDIR(kept.entry.mode):
                copy.mkdir()
                listing.folders.add(kept.path)
            else:
                _copy_new(copy_file, kept.origin, copy)
                repetitive_bytes = _repetitive_bytes(copy)
                if repetitive_bytes > repetitive_bytes_left:
                    copy.unlink()
                    (target / stand_in_for(kept.path, "large")).touch()
                    continue
                repetitive_bytes_left -= repetitive_bytes
                time_us = kept.entry.modified_us
                listing.modified[kept.path] = Micros(time_us) if EARLIEST_US <= time_us <= LATEST_US else None
        except (OSError, CaptureError):
            (target / stand_in_for(kept.path, "unreadable")).touch()
            if kept.entry and stat.S_ISDIR(kept.entry.mode):
                refused += (f"{kept.path}/",)
    return listing


def _copy_new(copy_file: Callable[[str, Path], object], origin: str, copy: Path) -> None:
    """Leaves no part of a file behind, and overwrites none: this machine may take two names for one."""
    copy.touch(exist_ok=False)
    try:
        copy_file(origin, copy)
    except (OSError, CaptureError):
        copy.unlink()
        raise


def _repetitive_bytes(file: Path) -> int:
    """The file's size if it would make an archive look like a bomb, or else 0."""
    size = file.stat().st_size
    if size < _SMALL_BYTES:
        return 0
    packed_bytes = 0
    with file.open("rb") as stream:
        for chunk in zstandard.ZstdCompressor(level=1).read_to_iter(stream):
            packed_bytes += len(chunk)
            if packed_bytes * limits.EXPANSION.value > size * 2:
                return 0
    return size
