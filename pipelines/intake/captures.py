"""The parts of a bundle that were copied from a device, where the agent chose the names and the bytes.

Whatever is odd there is kept or stood in for. Anywhere else it is the harness's doing, and rejects the bundle.
"""

import unicodedata
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path

from afteraction.collectors.generic.folder_listing import LISTING_NAME, read_listing
from afteraction.collectors.sqlite import SIDE_FILES
from afteraction.schemas.manifest import Manifest
from afteraction.schemas.sources import source_kind

_APPLE_DOUBLE = b"\x00\x05\x16\x07"


def _key(path: str) -> str:
    return unicodedata.normalize("NFC", path).casefold()


class Captures:
    """The paths of a manifest's snapshots, and of the files that go with them."""

    def __init__(self, manifest: Manifest | None) -> None:
        self._paths: set[str] = set()
        self._states: set[str] = set()
        for source in manifest.sources if manifest else ():
            kind = source_kind(source.kind)
            if kind is None or kind.is_log:
                continue
            self._paths.update(_key(source.path + suffix) for suffix in ("", *SIDE_FILES))
            if source.files:
                self._paths.add(_key(source.files))
            if "files" in kind.tables:
                self._states.add(_key(source.path))

    def __contains__(self, path: str) -> bool:
        return _key(path) in self._paths

    def is_state(self, path: str) -> bool:
        """Whether it is a folder whose own files are what is judged."""
        return _key(path) in self._states

    def around(self, path: str) -> str | None:
        """The start of a path that names the outermost capture, if the path is one or lies in one."""
        end = 0
        for part in path.split("/", 64)[:64]:
            end += len(part) + 1
            if path[: end - 1] in self:
                return path[: end - 1]
        return None


def is_clutter(path: str) -> bool:
    """Whether a path is named like those that macOS adds to folders and archives."""
    return any(part in ("__MACOSX", ".DS_Store") or part.startswith("._") for part in path.split("/"))


def added_by_macos(files: Mapping[str, Path], folders: Collection[str]) -> set[str]:
    """Finder's files and an archiver's sidecars, among the files of a folder whose strays count.

    A sidecar is in AppleDouble format, describes something that is there, and is not in the folder's listing.
    """
    added = {path for path in files if path.rpartition("/")[2] == ".DS_Store"}
    suspects = [path for path in files if path.rpartition("/")[2].startswith("._")]
    listed: Collection[str] = ()
    if suspects and LISTING_NAME in files:
        with suppress(ValueError):
            listed = read_listing(files[LISTING_NAME]).modified
    for path in suspects:
        folder, slash, name = path.removeprefix("__MACOSX/").rpartition("/")
        described = folder + slash + name.removeprefix("._")
        if path not in listed and (described in files or described in folders):
            with files[path].open("rb") as file:
                if file.read(len(_APPLE_DOUBLE)) == _APPLE_DOUBLE:
                    added.add(path)
    return added
