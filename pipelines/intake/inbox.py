"""Tells which uploads in a folder are complete, and sets rejected ones aside. It never deletes one."""

import os
import time
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from afteraction.pipelines.intake import archives
from afteraction.pipelines.intake.bundles import find_bundles, is_store, open_bundle
from afteraction.schemas.errors import BundleRejected, BundleUnfinished

REJECTED = "rejected"

# What a file or a whole folder looks like from outside: each path with its size and time of change.
Looks = frozenset[tuple[str, int, int]]


@dataclass
class Inbox:
    folder: Path
    # How long an upload must have been still. One that looks unfinished is given `patience_s` instead.
    settle_s: float
    patience_s: float
    _still_since: dict[Path, tuple[Looks, float]] = field(default_factory=dict)
    _handled: dict[Path, Looks] = field(default_factory=dict)
    _unfinished: dict[Path, Looks] = field(default_factory=dict)

    @property
    def is_waiting(self) -> bool:
        return any(self._handled.get(path) != looks for path, (looks, _) in self._still_since.items())

    def ready(self) -> list[Path]:
        """The uploads that are complete and have not been handled as they now are."""
        moment, present = time.monotonic(), {path: _looks(path) for path in self._uploads()}
        for path, looks in present.items():
            if path not in self._still_since or self._still_since[path][0] != looks:
                self._still_since[path] = looks, moment
        self._still_since = {path: self._still_since[path] for path in present}
        waiting = {
            p: moment - since for p, (looks, since) in self._still_since.items() if self._handled.get(p) != looks
        }
        return [p for p, still_s in waiting.items() if still_s >= self.settle_s and self._is_due(p, still_s)]

    def _uploads(self) -> list[Path]:
        visible = (
            path for path in sorted(self.folder.iterdir()) if not path.name.startswith(".") and path.name != REJECTED
        )
        candidates = (path for path in visible if path.is_dir() or path.name.lower().endswith(archives.SUFFIXES))
        return [path for path in candidates if not is_store(path)]

    def _is_due(self, path: Path, still_s: float) -> bool:
        looks = self._still_since[path][0]
        if still_s < self.patience_s and (self._unfinished.get(path) == looks or not _is_complete(path)):
            self._unfinished[path] = looks
            return False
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


def _is_complete(path: Path) -> bool:
    """A copy that has stalled leaves an archive cut short, or a folder without its manifest or a listed file."""
    for found in () if path.is_symlink() else find_bundles([path]):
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
