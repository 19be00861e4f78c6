"""Keeps what a file says up to date while the server runs."""

import logging
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Generic, TypeVar

from afteraction.api.display import visible
from afteraction.schemas.errors import UsageError

T = TypeVar("T")


class Reloaded(Generic[T]):
    """Reads a file again whenever it has changed. After a bad edit it keeps the last good value, and says so."""

    def __init__(self, path: Path, read: Callable[[], T]) -> None:
        """Raises the UsageError of the first reading."""
        self._path = path
        self._read = read
        self._lock = threading.Lock()
        self._stamp = self._look()
        self._value = read()
        self.is_stale = False

    def _look(self) -> tuple[int, ...] | None:
        try:
            status = self._path.stat()
        except OSError:
            return None
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns

    def current(self) -> T:
        with self._lock:
            if (stamp := self._look()) != self._stamp:
                self._stamp = stamp
                try:
                    self._value = self._read()
                    self.is_stale = False
                except UsageError as error:
                    self.is_stale = True
                    message = "%s was changed and cannot be used, so its last good content stays in force: %s"
                    logging.getLogger("afteraction").warning(message, self._path, visible(str(error)))
            return self._value
