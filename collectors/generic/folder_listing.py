"""The listing inside a captured folder: its subfolders, and when each file was last modified.

Archives drop empty folders and copying resets times, so neither is evidence until it is written down in a file.
"""

import json
import unicodedata
from dataclasses import dataclass, field
from pathlib import Path

from afteraction.schemas import limits, times
from afteraction.schemas.text import to_text
from afteraction.schemas.validation import aware_time

LISTING_NAME = ".afteraction-listing.json"


@dataclass(frozen=True)
class FolderListing:
    """Paths are relative to the captured folder, with forward slashes. Times are by the device's own clock."""

    folders: set[str] = field(default_factory=set)
    modified: dict[str, times.Micros | None] = field(default_factory=dict)

    def write_into(self, folder: Path) -> None:
        modified = {}
        for path, time_us in sorted(self.modified.items()):
            modified[path] = None if time_us is None else times.rfc3339(times.to_datetime(time_us))
        document = {"folders": sorted(self.folders), "modified": modified}
        (folder / LISTING_NAME).write_text(json.dumps(document, indent=1), encoding="utf-8")


def read_listing(path: Path) -> FolderListing:
    """Raises ValueError, with the cause, if the file is not a listing."""
    if path.stat().st_size > limits.MANIFEST_BYTES.value:
        raise ValueError(limits.MANIFEST_BYTES.exceeded("it"))
    try:
        document = json.loads(to_text(path.read_bytes()))
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    if not isinstance(document, dict) or not isinstance(document.get("folders"), list):
        raise ValueError('it needs "folders", a list of paths')
    modified = document.get("modified", {})
    if not isinstance(modified, dict):
        raise ValueError('"modified" must be an object from path to time')
    listing = FolderListing()
    for written in document["folders"]:
        if folder := _path(written):
            listing.folders.update([folder, *parents_of(folder)])
        if len(listing.folders) > limits.FILES.value:
            raise ValueError(limits.FILES.exceeded("it"))
    for written, moment in modified.items():
        if file := _path(written):
            listing.modified[file] = _time(moment)
    return listing


def parents_of(path: str) -> list[str]:
    parts = path.split("/")
    return ["/".join(parts[:length]) for length in range(1, len(parts))]


def _path(written: object) -> str:
    """The path as a bundle spells it, or "" for the folder itself and for what a bundle ignores."""
    if not isinstance(written, str):
        raise ValueError(f"{written!r:.60} is not a path")
    # Raises a kind of ValueError for half of a surrogate pair.
    written.encode()
    parts = [part for part in unicodedata.normalize("NFC", written).split("/") if part not in ("", ".")]
    if written.startswith("/") or ".." in parts:
        raise ValueError(f"{written!r:.60} is not a path below the folder")
    if len(parts) > limits.NESTING.value:
        raise ValueError(limits.NESTING.exceeded(f"{written!r:.60}"))
    return "" if parts[-1:] == [".DS_Store"] else "/".join(parts)


def _time(written: object) -> times.Micros | None:
    if written is None:
        return None
    if isinstance(written, int | float) and not isinstance(written, bool):
        return times.from_unix(written, times.SECOND_US)
    return times.from_datetime(aware_time(written))
