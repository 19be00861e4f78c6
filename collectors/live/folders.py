"""Captures a folder together with the listing that keeps its empty folders and its files' times."""

import os
import stat
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from afteraction.collectors.generic.folder_listing import LISTING_NAME, FolderListing
from afteraction.schemas import limits
from afteraction.schemas.errors import CaptureError
from afteraction.schemas.times import EARLIEST_US, LATEST_US, Micros


@dataclass(frozen=True)
class Entry:
    """One name in a folder, as `lstat` describes it."""

    name: str
    mode: int
    modified_us: int


def capture_folder(
    entries_of: Callable[[str], Iterable[Entry]], copy_file: Callable[[str, Path], object], target: Path
) -> None:
    """Copies a folder to `target` through two functions that take a path below it. Raises CaptureError or OSError."""
    listing = FolderListing()
    target.mkdir(parents=True)
    pending = [""]
    while pending:
        prefix = pending.pop()
        for entry in entries_of(prefix):
            # A link could lead anywhere that the recorder may read and the agent may not.
            if entry.name in (".", "..") or not (stat.S_ISDIR(entry.mode) or stat.S_ISREG(entry.mode)):
                continue
            path = prefix + entry.name
            _check(path, entry.name, listing, target)
            if stat.S_ISDIR(entry.mode):
                (target / path).mkdir()
                listing.folders.add(path)
                pending.append(f"{path}/")
            else:
                copy_file(path, target / path)
                is_plausible = EARLIEST_US <= entry.modified_us <= LATEST_US
                listing.modified[path] = Micros(entry.modified_us) if is_plausible else None
    listing.write_into(target)


def _check(path: str, name: str, listing: FolderListing, target: Path) -> None:
    if path == LISTING_NAME:
        raise CaptureError(f"it holds {LISTING_NAME}, a name that the recorder needs; remove that from the folder")
    # This machine may take two names for one, or a backslash for a separator.
    if Path(name).name != name or (target / path).exists():
        raise CaptureError(f"{path!r} cannot be a file's name on the recorder's machine; record on Linux")
    if path.count("/") >= limits.NESTING.value:
        raise CaptureError(limits.NESTING.exceeded(repr(path[:60])))
    if len(listing.folders) + len(listing.modified) >= limits.FILES.value:
        raise CaptureError(limits.FILES.exceeded("the folder"))


def local_entries(folder: Path) -> Iterator[Entry]:
    with os.scandir(folder) as entries:
        for entry in entries:
            status = entry.stat(follow_symlinks=False)
            yield Entry(entry.name, status.st_mode, status.st_mtime_ns // 1000)
