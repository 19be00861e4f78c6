"""A log that is being captured, and the times that each of its files really covers."""

import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from afteraction.schemas.errors import CaptureError

PATIENCE_S = 10.0


def now() -> datetime:
    return datetime.now(UTC)


def wait_until(condition: Callable[[], object], seconds: float = PATIENCE_S) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.02)
    return True


@dataclass
class Piece:
    """One file of a log. `ended_at` is the last moment at which its collector is known to have been working."""

    path: Path
    started_at: datetime
    ended_at: datetime
    # The token of the line from which the file is this episode's.
    opening_marker: str | None = None
    # Why it ended early, if the log then went on in another piece.
    interruption: str | None = None


class LiveLog(ABC):
    def __init__(self, kind: str, path: Path) -> None:
        self.kind, self.path = kind, path
        self.pieces: list[Piece] = []
        self.failure: str | None = None
        self.stopping = threading.Event()
        self._thread: threading.Thread | None = None

    @abstractmethod
    def begin(self) -> None:
        """Returns once nothing can be missed any more. Raises CaptureError or OSError."""

    @abstractmethod
    def end(self) -> None:
        """Takes in what is left, proves that the collector lived until now, and calls `vouch`."""

    def release(self) -> None:  # noqa: B027 - only some collectors hold anything
        """Frees whatever `begin` took. It is always called."""

    def start(self) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self._attempt(self.begin)

    def stop(self) -> None:
        try:
            if self.pieces and not self.failure:
                self._attempt(self.end)
        finally:
            self.stopping.set()
            self.release()
            self.join()

    def in_background(self, work: Callable[[], None]) -> None:
        self._thread = threading.Thread(target=self._attempt, args=(work,), daemon=True)
        self._thread.start()

    def join(self) -> None:
        if self._thread:
            self._thread.join(PATIENCE_S)

    def open_piece(self, path: Path | None = None) -> None:
        self.pieces.append(Piece(path or self.path, now(), now()))

    def vouch(self, until: datetime | None = None) -> None:
        if self.pieces and not self.failure:
            self.pieces[-1].ended_at = max(self.pieces[-1].ended_at, until or now())

    def _attempt(self, step: Callable[[], None]) -> None:
        try:
            step()
        except (CaptureError, OSError) as error:
            self.failure = self.failure or f"the {self.kind} collector failed: {error}"
