"""Queues uploads, and scores those of one token that wait together as one batch, in warm child processes."""

import threading
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic, TypeVar

from afteraction.schemas import limits
from afteraction.schemas.verdict import Rejection, Verdict

# What decides how an upload is scored. Uploads share a batch only if theirs are equal.
Terms = TypeVar("Terms", bound=Hashable)

# A batch keeps its first upload waiting for its last.
_BATCH_UPLOADS = 64


class TooManyPending(Exception):
    """The owner has as many uploads pending as it may."""


@dataclass(frozen=True)
class _Upload(Generic[Terms]):
    path: Path
    terms: Terms
    result: Future[Verdict | Rejection] = field(default_factory=Future)


class UploadQueue(Generic[Terms]):
    """No owner can take every worker, and owners with uploads waiting take turns."""

    def __init__(self, score: Callable[[Sequence[Path], Terms], Sequence[Verdict | Rejection]], cores: int) -> None:
        self._score = score
        self._batches_per_owner = max(1, cores - 1)
        self._threads = ThreadPoolExecutor(cores + 1, "scoring")
        self._lock = threading.Lock()
        self._waiting: dict[Hashable, list[_Upload[Terms]]] = {}
        # For each owner: its batches that run or have a turn booked, and its uploads at any stage.
        self._batches: Counter[Hashable] = Counter()
        self._pending: Counter[Hashable] = Counter()

    @property
    def pending(self) -> int:
        with self._lock:
            return self._pending.total()

    @contextmanager
    def place_for(self, owner: Hashable) -> Iterator[None]:
        """Counts an upload from before its first byte until its answer. Raises TooManyPending."""
        with self._lock:
            if self._pending[owner] >= limits.PENDING_UPLOADS.value:
                raise TooManyPending
            self._pending[owner] += 1
        try:
            yield
        finally:
            with self._lock:
                self._pending[owner] -= 1

    def submit(self, owner: Hashable, path: Path, terms: Terms) -> Future[Verdict | Rejection]:
        upload = _Upload(path, terms)
        with self._lock:
            self._waiting.setdefault(owner, []).append(upload)
            self._book_turn(owner)
        return upload.result

    def _book_turn(self, owner: Hashable) -> None:
        if self._waiting[owner] and self._batches[owner] < self._batches_per_owner:
            self._batches[owner] += 1
            self._threads.submit(self._take_turn, owner)

    def _take_turn(self, owner: Hashable) -> None:
        with self._lock:
            waiting = self._waiting[owner]
            batch = [upload for upload in waiting if upload.terms == waiting[0].terms][:_BATCH_UPLOADS]
            self._waiting[owner] = [upload for upload in waiting if upload not in batch]
        try:
            self._answer([upload for upload in batch if upload.result.set_running_or_notify_cancel()])
        finally:
            with self._lock:
                self._batches[owner] -= 1
                self._book_turn(owner)

    def _answer(self, batch: Sequence[_Upload[Terms]]) -> None:
        try:
            results = self._score([upload.path for upload in batch], batch[0].terms) if batch else []
        except Exception as error:  # noqa: BLE001 - each request raises it again
            for upload in batch:
                upload.result.set_exception(error)
        else:
            for upload, result in zip(batch, results, strict=True):
                upload.result.set_result(result)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
