"""Follows a growing file through rotation, truncation and half-written lines."""

import os
import re
import threading
import warnings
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


class Bell(FileSystemEventHandler):
    """Rings when anything in a folder changes."""

    def __init__(self, folder: Path, *, recursive: bool = False) -> None:
        self.rung = threading.Event()
        # watchdog warns when a folder that it watches is moved within the tree, which does no harm.
        warnings.filterwarnings("ignore", "Callback with id", RuntimeWarning)
        self._observer = Observer()
        self._observer.schedule(self, str(folder), recursive=recursive)
        self._observer.start()

    def on_any_event(self, event: FileSystemEvent) -> None:
        if event.event_type not in ("opened", "closed_no_write"):
            self.rung.set()

    def wait(self, seconds: float) -> None:
        self.rung.wait(seconds)
        self.rung.clear()

    def close(self) -> None:
        self.rung.set()
        self._observer.stop()
        self._observer.join()


class FollowedLog(LiveLog):
    def __init__(self, kind: str, path: Path, origin: Path, *, settle_s: float = 1.0) -> None:
        super().__init__(kind, path)
        self._origin, self._settle_s = origin, settle_s
        self._bell: Bell | None = None
        # The file being followed, last. Its writer may still add to those that were rotated away before it.
        self._tails: list[_Tail] = []
        self._is_binary = False
        self._lock = threading.Lock()

    def begin(self) -> None:
        tail = _Tail(self._origin.open("rb", buffering=0))
        self._tails.append(tail)
        # mitmproxy's flows are not lines, and can be read only from the start.
        self._is_binary = bool(re.match(rb"[0-9]+:[0-9]+:", tail.file.read(32)))
        tail.file.seek(0 if self._is_binary else _start_of_last_line(tail.file))
        self._bell = Bell(self._origin.parent)
        self.open_piece()
        self._catch_up()
        self.in_background(self._follow)

    def _follow(self) -> None:
        while self._bell and not self.stopping.is_set():
            self._bell.wait(_POLL_S)
            self._catch_up()

    def _catch_up(self) -> bool:
        """Copies what is new, and tells whether that ended at the end of a line."""
        with self._lock:
            if self.stopping.is_set():
                return True
            checked_at = now()
            if self._tails[-1].was_truncated():
                # Whatever was written between the last look and the truncation is gone, so a gap lies between pieces.
                self._tails[-1].rewind()
                self.open_piece(self.path.with_suffix(f".{len(self.pieces)}{self.path.suffix}"))
            if self._origin.exists() and not self._tails[-1].is_at(self._origin):
                self._tails.append(_Tail(self._origin.open("rb", buffering=0)))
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
        if not is_whole:
            raise CaptureError(f"{self._origin} ends in a half-written line")

    def release(self) -> None:
        if self._bell:
            self._bell.close()
        with self._lock:
            for tail in self._tails:
                tail.file.close()


class _Tail:
    def __init__(self, file: BinaryIO) -> None:
        self.file = file
        self.unfinished = b""
        self._last_read = b""

    def is_at(self, path: Path) -> bool:
        return os.path.samestat(os.fstat(self.file.fileno()), path.stat())

    def was_truncated(self) -> bool:
        """Also if it has grown past the old size again, which only its content tells."""
        self.file.seek(-len(self._last_read), os.SEEK_CUR)
        return self.file.read(len(self._last_read)) != self._last_read

    def rewind(self) -> None:
        self.file.seek(0)
        self.unfinished = self._last_read = b""

    def read(self, *, whole_lines: bool) -> bytes:
        fresh = self.file.read()
        self._last_read = (self._last_read + fresh)[-_FINGERPRINT_BYTES:]
        data = self.unfinished + fresh
        end = data.rfind(b"\n") + 1 if whole_lines else len(data)
        self.unfinished = data[end:]
        return data[:end]


def _start_of_last_line(file: BinaryIO) -> int:
    """The copy starts with one old line, so that a quiet log is not an empty file, which would cover nothing."""
    start = max(0, file.seek(0, os.SEEK_END) - _CONTEXT_BYTES)
    file.seek(start)
    ending = file.read()
    return start + ending.rfind(b"\n", 0, max(0, ending.rfind(b"\n"))) + 1
