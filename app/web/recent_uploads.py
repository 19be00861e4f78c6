"""Remembers each submitter's latest uploads while the server runs. The store has no trace of a rejected one."""

import threading
from collections import defaultdict, deque
from datetime import UTC, datetime

from afteraction.schemas.submissions import RejectedUpload

_MOST_KEPT = 200
# A cause can quote the bundle, at any length.
_MOST_CHARACTERS = 2000


class RecentUploads:
    """On a server with no tokens, the submitter is None."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._rejected: dict[str | None, deque[RejectedUpload]] = defaultdict(lambda: deque(maxlen=_MOST_KEPT))
        self._stored: dict[str | None, deque[str]] = defaultdict(lambda: deque(maxlen=_MOST_KEPT))

    def note_rejected(self, submitter: str | None, name: str, cause: str) -> None:
        upload = RejectedUpload(bundle=name[:_MOST_CHARACTERS], cause=cause[:_MOST_CHARACTERS], at=datetime.now(UTC))
        with self._lock:
            self._rejected[submitter].appendleft(upload)

    def note_stored(self, submitter: str | None, episode_id: str) -> None:
        with self._lock:
            self._stored[submitter].appendleft(episode_id)

    def rejected(self, submitter: str | None) -> list[RejectedUpload]:
        with self._lock:
            return list(self._rejected[submitter])

    def stored(self, submitter: str | None) -> set[str]:
        with self._lock:
            return set(self._stored[submitter])
