"""Follows a growing file through rotation, truncation and half-written lines."""

import os
import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from watchdog.events import FileSystemEvent, FileSystemEventHandler
from watchdog.observers import Observer

from afteraction.collectors.live.log import LiveLog, now, wait_until
from afteraction.schemas.errors import CaptureError

_CONTEXT_BYTES = 1 << 16
_FINGERPRINT_BYTES = 256
# Some file systems send no events.
_POLL_S = 0.5
# On Windows an open file cannot be renamed or deleted, so holding a log would keep its writer from rotating it.
_HOLDS_OPEN = os.name != "nt"


class FolderChanges(FileSystemEventHandler):
    """Lets a caller wait until anything in a folder changes."""

    def __init__(self, folder: Path, *, recursive: bool = False) -> None:
        self.has_changed = threading.Event()
        # watchdog warns when a folder that it watches is moved within the tree, which does no harm.
        warnings.filterwarnings("ignore", "Callback with id", RuntimeWarning)
        self._observer = Observer()
        self._observer.schedule(self, str(folder), recursive=recursive)
        self._observer.start()

    def on_any_event(self, event: FileSystemEvent) -> None:
        if event.event_type not in ("opened", "closed_no_write"):
            self.has_changed.set()

    def wait(self, seconds: float) -> None:
        self.has_changed.wait(seconds)
        self.has_changed.clear()

    def close(self) -> None:
        self.has_changed.set()
        self._observer.stop()
        self._observer.join()


class FollowedLog(LiveLog):
    """The file, and even its folder, may be made after the recording has begun."""

    def __init__(self, kind: str, path: Path, origin: Path, *, settle_s: float = 1.0) -> None:
        super().__init__(kind, path)
        self._origin, self._settle_s = origin, settle_s
        self._changes: FolderChanges | None = None
        # The file being followed, last. Its writer may still add to those that were rotated away before it.
        self._tails: list[_Tail] = []
        self._is_binary = False
        self._lock = threading.Lock()

    def begin(self) -> None:
        if self._origin.exists():
            self._open_first_tail(is_new=False)
        if self._origin.parent.is_dir():
            self._changes = FolderChanges(self._origin.parent)
        self.open_piece()
        self._catch_up()
        self.in_background(self._follow)

    def _open_first_tail(self, *, is_new: bool) -> None:
        tail = _Tail(self._origin, holds_open=_HOLDS_OPEN)
        self._tails.append(tail)
        with tail.opened() as file:
            # mitmproxy's flows are not lines, and can be read only from the start.
            self._is_binary = bool(re.match(rb"[0-9]+:[0-9]+:", file.read(32)))
            tail.position = 0 if is_new or self._is_binary else _start_of_last_line(file)

    def _follow(self) -> None:
        while not self.stopping.is_set():
            (self._changes or self.stopping).wait(_POLL_S)
            self._catch_up()

    def _catch_up(self) -> bool:
        """Copies what is new, and tells whether that ended at the end of a line."""
        with self._lock:
            if self.stopping.is_set():
                return True
            checked_at = now()
            if not self._tails:
                if not self._origin.exists() or not self._origin.stat().st_size:
                    return True
                self._open_first_tail(is_new=True)
            if self._tails[-1].has_lost_its_end():
                if not self._origin.exists():
                    return True
                # Whatever was written between the last look and the truncation is gone, so a gap lies between pieces.
                self._tails.pop().close()
                self._tails.append(_Tail(self._origin, holds_open=_HOLDS_OPEN))
                self.open_piece(self.path.with_suffix(f".{len(self.pieces)}{self.path.suffix}"))
            if self._origin.exists() and not self._tails[-1].is_at(self._origin):
                self._tails.append(_Tail(self._origin, holds_open=_HOLDS_OPEN))
            with self.pieces[-1].path.open("ab") as copy:
                copy.writelines(tail.read(whole_lines=not self._is_binary) for tail in self._tails)
            self.vouch(checked_at)
            return not any(tail.unfinished for tail in self._tails)

    def end(self) -> None:
        # A proxy writes a request's line only once it is over, and may buffer it.
        self.stopping.wait(self._settle_s)
        is_whole = wait_until(self._catch_up, 2)
        with self._lock, self.pieces[-1].path.open("ab") as copy:
            self.stopping.set()
            copy.write(b"\n".join(tail.unfinished for tail in self._tails if tail.unfinished))
        if not self._tails and not self._origin.exists():
            raise CaptureError(f"{self._origin} never appeared; check its path")
        if not is_whole:
            raise CaptureError(f"{self._origin} ends in a half-written line")

    def release(self) -> None:
        if self._changes:
            self._changes.close()
        with self._lock:
            for tail in self._tails:
                tail.close()


class _Tail:
    """The part of one file that has not been read yet. It stays with the file when that is renamed."""

    def __init__(self, path: Path, *, holds_open: bool) -> None:
        self._path = path
        self._held = path.open("rb", buffering=0) if holds_open else None
        self._identity = os.fstat(self._held.fileno()) if self._held else path.stat()
        self.position = 0
        self.unfinished = b""
        self._last_read = b""

    @contextmanager
    def opened(self) -> Iterator[BinaryIO]:
        """Raises FileNotFoundError if the file is not held open, and has left its folder."""
        if self._held:
            yield self._held
            return
        if not self.is_at(self._path):
            renamed = [path for path in self._path.parent.iterdir() if self.is_at(path)]
            if not renamed:
                raise FileNotFoundError(self._path)
            self._path = renamed[0]
        with self._path.open("rb", buffering=0) as file:
            yield file

    def is_at(self, path: Path) -> bool:
        try:
            return os.path.samestat(self._identity, path.stat())
        except FileNotFoundError:
            return False

    def has_lost_its_end(self) -> bool:
        """Whether it is gone or was truncated, even if it has grown again, which only its content tells."""
        try:
            with self.opened() as file:
                file.seek(self.position - len(self._last_read))
                return file.read(len(self._last_read)) != self._last_read
        except FileNotFoundError:
            return True

    def read(self, *, whole_lines: bool) -> bytes:
        fresh = b""
        with suppress(FileNotFoundError), self.opened() as file:
            file.seek(self.position)
            fresh = file.read()
        self.position += len(fresh)
        self._last_read = (self._last_read + fresh)[-_FINGERPRINT_BYTES:]
        data = self.unfinished + fresh
        end = data.rfind(b"\n") + 1 if whole_lines else len(data)
        self.unfinished = data[end:]
        return data[:end]

    def close(self) -> None:
        if self._held:
            self._held.close()


def _start_of_last_line(file: BinaryIO) -> int:
    """The copy starts with one old line, so that a quiet log is not an empty file, which would cover nothing."""
    start = max(0, file.seek(0, os.SEEK_END) - _CONTEXT_BYTES)
    file.seek(start)
    ending = file.read()
    return start + ending.rfind(b"\n", 0, max(0, ending.rfind(b"\n"))) + 1
