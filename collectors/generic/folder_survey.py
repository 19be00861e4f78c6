"""Decides what a bundle keeps of a folder that an agent could write to, and under which names.

A name that not every archive and file system can hold is replaced. What cannot be kept leaves a stand-in: an empty
file whose name gives the cause. Being a file, it survives any archive, seal or store, and a second survey.
"""

import hashlib
import os
import re
import stat
import unicodedata
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from afteraction.schemas import limits

# After these the folder is still known in full, since they have no content to lose.
EMPTY_CAUSES = {"link": "it is a link", "special": "it is a pipe, socket or device"}
CAUSES = EMPTY_CAUSES | {
    "unreadable": "it could not be read or copied",
    "deep": "it is nested too deeply",
    "large": "it is too large",
    "many": "there are too many files",
}
_STAND_IN = re.compile(rf"\.afteraction-left-out-({'|'.join(CAUSES)})\Z")
_TOO_MANY = ".afteraction-left-out-many"
_UNPORTABLE = re.compile("[\\\\\0\ud800-\udfff]")
_TAG = re.compile("~[0-9a-f]{12}")
_NAME_BYTES = 255
# Linux allows 4,096, and the bundle's own place takes some.
_PATH_BYTES = 3000


@dataclass(frozen=True)
class Entry:
    """One name in a folder, as `lstat` describes it."""

    name: str
    mode: int
    modified_us: int
    size: int = 0
    link_target: str = ""
    is_readable: bool = True


@dataclass(frozen=True)
class Kept:
    """A file, folder or stand-in. Both paths are below the surveyed folder."""

    path: str
    origin: str
    # None for a stand-in.
    entry: Entry | None


@dataclass
class Room:
    """How much more may be kept."""

    files: int
    size: int


def cause_of(path: str) -> str | None:
    """Which of CAUSES a stand-in's path gives. None for any other path."""
    found = _STAND_IN.search(path)
    return found[1] if found else None


def stand_in_for(path: str, cause: str, link_target: str = "") -> str:
    """The path of the stand-in. That of a link changes with its target."""
    folder, slash, name = path.rpartition("/")
    return f"{folder}{slash}{_shortened(name, 180)}~{_tag(name + '/' + link_target)}.afteraction-left-out-{cause}"


def why_left_out(entry: Entry, room: Room) -> str | None:
    """Which of CAUSES keeps an entry out. If none does, a file takes its room."""
    if stat.S_ISLNK(entry.mode):
        return "link"
    if not (stat.S_ISDIR(entry.mode) or stat.S_ISREG(entry.mode)):
        return "special"
    if not entry.is_readable:
        return "unreadable"
    if stat.S_ISREG(entry.mode):
        if entry.size > max(room.size, 0):
            return "large"
        room.size -= entry.size
    return None


def survey(
    entries_of: Callable[[str], Iterable[Entry]], room: Room, depth: int, reserved: Collection[str] = ()
) -> Iterator[Kept]:
    """Yields what to keep, shallowest first.

    `entries_of` takes a subfolder's path with its closing slash. `depth` is how many folders deep the surveyed one lies
    in its bundle. `reserved` are names at the top that the caller needs for itself.
    """
    pending = deque([("", "")])
    is_full = False
    while pending:
        origin_prefix, prefix = pending.popleft()
        try:
            entries = [entry for entry in entries_of(origin_prefix) if entry.name not in (".", "..")]
        except OSError:
            yield Kept(stand_in_for(prefix, "unreadable"), origin_prefix, None)
            continue
        for name, entry in _named(entries, () if prefix else reserved):
            path, origin = prefix + name, origin_prefix + entry.name
            if path == _TOO_MANY or room.files <= 0:
                is_full = True
                continue
            room.files -= 1
            is_folder = stat.S_ISDIR(entry.mode)
            is_deep = depth + path.count("/") >= limits.NESTING.value or len(path.encode()) > _PATH_BYTES
            if cause := "deep" if is_folder and is_deep else why_left_out(entry, room):
                yield Kept(stand_in_for(path, cause, entry.link_target), origin, None)
                continue
            yield Kept(path, origin, entry)
            if is_folder:
                pending.append((f"{origin}/", f"{path}/"))
    if is_full:
        yield Kept(_TOO_MANY, "", None)


def _named(entries: list[Entry], reserved: Collection[str]) -> Iterator[tuple[str, Entry]]:
    """Gives each entry of one folder a name of its own, in NFC. Of two spellings, the one already in NFC keeps it."""
    taken = set(reserved)
    for entry in sorted(entries, key=lambda entry: (not unicodedata.is_normalized("NFC", entry.name), entry.name)):
        name = unicodedata.normalize("NFC", entry.name)
        # A folder must not take the name that a stand-in needs.
        is_in_the_way = stat.S_ISDIR(entry.mode) and cause_of(name)
        if is_in_the_way or _UNPORTABLE.search(name) or len(name.encode()) > _NAME_BYTES or name in taken:
            name = _renamed(entry.name)
        while name in taken:
            name = _renamed(name)
        taken.add(name)
        yield name, entry


def _renamed(spelling: str) -> str:
    portable = _UNPORTABLE.sub("\ufffd", unicodedata.normalize("NFC", spelling))
    stem, suffix = os.path.splitext(portable)  # noqa: PTH122
    return f"{_shortened(stem, 200)}~{_tag(spelling)}{_shortened(suffix, 20)}"


def without_backslashes(path: str) -> str:
    """The path under which a survey keeps one that has backslashes in its names."""
    return "/".join(_renamed(name) if "\\" in name else name for name in path.split("/"))


def with_backslashes(path: str) -> str:
    """Undoes that renaming. The digests and seals of earlier versions rest on the names as they were."""
    names = []
    for name in path.split("/"):
        original = _TAG.sub("", name).replace("\ufffd", "\\")
        names.append(original if "\\" in original and _renamed(original) == name else name)
    return "/".join(names)


def _shortened(text: str, most_bytes: int) -> str:
    return text.encode()[:most_bytes].decode(errors="ignore")


def _tag(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:12]


def local_entry(path: Path) -> Entry:
    status = path.lstat()
    target = str(path.readlink()) if stat.S_ISLNK(status.st_mode) else ""
    return Entry(
        path.name, status.st_mode, status.st_mtime_ns // 1000, status.st_size, target, os.access(path, os.R_OK)
    )


def local_entries(folder: Path) -> Iterator[Entry]:
    return map(local_entry, folder.iterdir())
