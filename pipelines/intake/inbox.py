"""Tells which uploads in a folder are complete, and sets rejected ones aside. It never deletes one."""

import os
import time
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from pathlib import Path

from afteraction.pipelines.intake import archives
from afteraction.pipelines.intake.bundles import open_bundle
from afteraction.pipelines.intake.locations import bundles_at, is_store
from afteraction.pipelines.pool import Crashed, Pool, Tick
from afteraction.schemas import limits
from afteraction.schemas.errors import BundleRejected, BundleUnfinished, ScratchError
from afteraction.schemas.manifest import MANIFEST_NAME

REJECTED = "rejected"
# A file changed in place inside a handled folder is noticed only this long after.
_REST_S = 3600

# What a file or a whole folder looks like from outside: each path with its size and time of change.
Looks = frozenset[tuple[str, int, int]]


@dataclass
class Inbox:
    folder: Path
    # How long an upload must have been still. One that looks unfinished is given `patience_s` instead.
    settle_s: float
    patience_s: float
    # Uploads are opened only in its children.
    pool: Pool
    _still_since: dict[Path, tuple[Looks, float]] = field(default_factory=dict)
    _handled: dict[Path, Looks] = field(default_factory=dict)
    _unfinished: dict[Path, Looks] = field(default_factory=dict)
    # The inode and time of change that each handled upload had. While they hold, it is not looked into.
    _resting: dict[str, tuple[int, int]] = field(default_factory=dict)
    _woken_at: float = field(default_factory=time.monotonic)

    @property
    def is_waiting(self) -> bool:
        return any(self._handled.get(path) != looks for path, (looks, _) in self._still_since.items())

    def ready(self) -> list[Path]:
        """The uploads that are complete and have not been handled as they now are."""
        moment = time.monotonic()
        if moment - self._woken_at > _REST_S:
            self._resting.clear()
            self._woken_at = moment
        present = {path: _looks(path) for path in self._uploads()}
        for path, looks in present.items():
            if path not in self._still_since or self._still_since[path][0] != looks:
                self._still_since[path] = looks, moment
        self._still_since = {path: self._still_since[path] for path in present}
        due = []
        for path, (looks, since) in self._still_since.items():
            if self._handled.get(path) == looks:
                self._rest(path)
            elif moment - since >= self.settle_s and self._is_due(path, moment - since):
                due.append(path)
        return due

    def _rest(self, path: Path) -> None:
        """A folder of bundles never rests, since a change deep inside it does not show at its top."""
        with suppress(OSError):
            status = path.lstat()
            if not path.is_dir() or (path / MANIFEST_NAME).exists():
                self._resting[path.name] = _stamp(status)

    def _uploads(self) -> list[Path]:
        found = []
        with os.scandir(self.folder) as entries:
            for entry in entries:
                if entry.name.startswith(".") or entry.name == REJECTED or self._is_resting(entry):
                    continue
                if entry.is_dir() or entry.name.lower().endswith(archives.SUFFIXES):
                    found.append(Path(entry.path))
        return [path for path in sorted(found) if not is_store(path)]

    def _is_resting(self, entry: os.DirEntry[str]) -> bool:
        try:
            return entry.name in self._resting and self._resting[entry.name] == _stamp(
                entry.stat(follow_symlinks=False)
            )
        except OSError:
            return False

    def _is_due(self, path: Path, still_s: float) -> bool:
        looks = self._still_since[path][0]
        if still_s < self.patience_s and (self._unfinished.get(path) == looks or not self._is_complete(path)):
            self._unfinished[path] = looks
            return False
        return True

    def _is_complete(self, path: Path) -> bool:
        try:
            return self.pool.call(partial(_is_complete, path), seconds=limits.UPLOAD_SECONDS.value)
        except (Crashed, ScratchError):
            # Scoring it says what is wrong.
            return True

    def handled(self, path: Path) -> None:
        self._handled[path] = self._still_since[path][0]

    def _forget(self, moved: Path) -> None:
        """Taking a bundle out of an uploaded folder changes that folder, which must not make it a new upload."""
        upload = self.folder / moved.relative_to(self.folder).parts[0]
        if upload != moved and upload in self._handled:
            self._handled[upload] = frozenset(
                look for look in self._handled[upload] if not Path(look[0]).is_relative_to(moved)
            )

    def set_aside(self, path: Path, reason: str) -> None:
        (self.folder / REJECTED).mkdir(exist_ok=True)
        # A file name holds 255 bytes, and the reason's needs room for its ending.
        kept = os.fsencode(path.name)[-200:].decode(errors="ignore")
        names = (self.folder / REJECTED / (f"{number}-{kept}" if number else kept) for number in count())
        target = next(name for name in names if not os.path.lexists(name))
        # The reason comes first, so that a kill in between leaves the upload where the next run finds it.
        Path(f"{target}.reason.txt").write_text(f"{reason}\n", encoding="utf-8")
        with suppress(FileNotFoundError):
            path.rename(target)
        self._forget(path)


def leads_outside(bundle: Path, inbox: Path) -> bool:
    return not bundle.resolve().is_relative_to(inbox.resolve())


def _stamp(status: os.stat_result) -> tuple[int, int]:
    return status.st_ino, status.st_ctime_ns


def _looks(path: Path) -> Looks:
    below = (Path(folder, name) for folder, _, names in os.walk(path) for name in names)
    found = set()
    for file in below if path.is_dir() and not path.is_symlink() else (path,):
        try:
            status = file.lstat()
        except OSError:
            continue
        found.add((str(file), status.st_size, status.st_ctime_ns))
    return frozenset(found)


def _is_complete(path: Path, _: Tick) -> bool:
    """A copy that has stalled leaves an archive cut short, or a folder without its manifest or a listed file."""
    for found in () if path.is_symlink() else bundles_at(path):
        if found.is_symlink():
            continue
        try:
            with open_bundle(found) as bundle:
                if not all(bundle.stored_name(source.path) for source in bundle.manifest.sources):
                    return False
        except (BundleUnfinished, OSError):
            return False
        except BundleRejected:
            continue
    return True
