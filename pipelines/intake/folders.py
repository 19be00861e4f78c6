"""Finds the files and subfolders of a bundle that is a folder, each under its name in the bundle."""

import os
import stat
import unicodedata
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from afteraction.collectors.generic.folder_survey import Entry, Room, local_entry, stand_in_for, survey, why_left_out
from afteraction.pipelines.intake.captures import Captures, added_by_macos, is_clutter
from afteraction.schemas import limits
from afteraction.schemas.errors import BundleRejected

# The bundle's folder is never written to, so a stand-in's empty content is read from here.
_NOTHING = Path(os.devnull)


class Contents:
    """Raises BundleRejected for what is odd or past a limit outside the captures."""

    def __init__(self, root: Path, captures: Captures) -> None:
        self.files: dict[str, Path] = {}
        self.folders: dict[str, Path] = {}
        self._root = root.resolve()
        self._captures = captures
        self._captured: dict[str, Path] = {}
        self._walk(root, "")
        size = sum(path.stat().st_size for path in self.files.values())
        if size > limits.UNPACKED_BYTES.value:
            raise BundleRejected(limits.UNPACKED_BYTES.exceeded("the bundle"))
        # Folders are not counted here, since an archive need not list them.
        room = Room(limits.FILES.value - len(self.files), limits.UNPACKED_BYTES.value - size)
        entries = {name: self._entry(path) for name, path in self._captured.items()}
        for name in in_order_of_keeping(entries):
            self._add_capture(name, entries[name], room)

    def _walk(self, folder: Path, prefix: str) -> None:
        if prefix.count("/") > limits.NESTING.value:
            raise BundleRejected(limits.NESTING.exceeded(f"the folder {prefix[:60]!r}"))
        for path in folder.iterdir():
            name = prefix + unicodedata.normalize("NFC", path.name)
            if is_clutter(path.name):
                continue
            if name in self.files or name in self.folders or name in self._captured:
                raise BundleRejected(f"it holds {name!r} twice, in two Unicode spellings; remove one")
            if name in self._captures:
                self._captured[name] = path
                continue
            check_plain(path, name, self._root)
            (self.folders if path.is_dir() else self.files)[name] = path
            if len(self.files) + len(self.folders) + len(self._captured) > limits.FILES.value:
                raise BundleRejected(limits.FILES.exceeded("the bundle"))
            if name in self.folders:
                self._walk(path, f"{name}/")

    def _entry(self, path: Path) -> Entry:
        """A link to a captured file counts as that file. Any other could lead to the answer key."""
        entry = local_entry(path)
        if stat.S_ISLNK(entry.mode):
            target = Path(os.path.realpath(path))
            is_inside = target.is_relative_to(self._root) and os.path.isfile(target)  # noqa: PTH113
            if is_inside and self._captures.around(target.relative_to(self._root).as_posix()):
                return replace(local_entry(target), name=entry.name)
        return entry

    def _add_capture(self, name: str, entry: Entry, room: Room) -> None:
        if cause := why_left_out(entry, room):
            self.files[stand_in_for(name, cause)] = _NOTHING
        elif stat.S_ISDIR(entry.mode):
            self._add_captured_folder(name, self._captured[name], room)
        else:
            self.files[name] = self._captured[name]

    def _add_captured_folder(self, name: str, top: Path, room: Room) -> None:
        def entries_of(prefix: str) -> Iterator[Entry]:
            return map(self._entry, (top / prefix).iterdir())

        files, folders = {}, {}
        for kept in survey(entries_of, room, name.count("/") + 1):
            if kept.entry is None:
                files[kept.path] = _NOTHING
            elif stat.S_ISDIR(kept.entry.mode):
                folders[kept.path] = top / kept.origin
            else:
                files[kept.path] = top / kept.origin
        ignored = added_by_macos(files, folders) if self._captures.is_state(name) else set(filter(is_clutter, files))
        self.files |= {f"{name}/{path}": file for path, file in files.items() if path not in ignored}
        self.folders |= {name: top} | {f"{name}/{path}": folder for path, folder in folders.items()}


def in_order_of_keeping(captures: dict[str, Entry]) -> list[str]:
    """Single files come first, so that a folder that takes all the room does not cost a database."""
    return sorted(captures, key=lambda name: (stat.S_ISDIR(captures[name].mode), name))


def check_plain(path: Path, name: str, root: Path) -> None:
    """Raises BundleRejected unless it is a folder, a file, or a link to a file below `root`, with a name in UTF-8."""
    if not name.isascii() and any("\ud800" <= character <= "\udfff" for character in name):
        raise BundleRejected(f"the name {name!a} is not UTF-8; rename it")
    if path.is_symlink():
        target = Path(os.path.realpath(path))
        if not (target.is_relative_to(root) and target.is_file()):
            raise BundleRejected(f"{name!r} is a link to a folder or out of the bundle; copy its target in instead")
    elif not (path.is_file() or path.is_dir()):
        raise BundleRejected(f"{name!r} is a device, pipe or socket; a bundle holds only files and folders")
