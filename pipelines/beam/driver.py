"""How a pipeline's progress and output reach the command that started it."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from pydantic import TypeAdapter

from afteraction.pipelines.jobs.job import Job, Staged
from afteraction.pipelines.pool import Pool
from afteraction.schemas.errors import AfteractionError
from afteraction.warehouse import layout
from afteraction.warehouse.storage import storage_at

_RECEIPT = ".receipt"


@dataclass
class Driver:
    """Steps that run in the command's own process share its pool, and hand it their output. Elsewhere it is blank."""

    pool: Pool | None = None
    report: Callable[[int], None] | None = None
    output: dict[int, Staged] = field(default_factory=dict)
    _done: int = 0
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def tick(self, count: int) -> None:
        with self._lock:
            self._done += count
            if self.report:
                self.report(self._done)

    def deliver(self, staged: Staged, job: Job[Any]) -> None:
        """A worker on another machine shares only the store with the command, so it leaves its output there."""
        if self.pool:
            self.output[staged.batch] = staged
        elif job.store and job.writer:
            name = f"{layout.STAGING}/{job.writer}/{staged.batch}{_RECEIPT}"
            try:
                storage_at(job.store).write(name, _adapter().dump_json(staged), job.writer)
            except OSError:
                raise AfteractionError(
                    f"a worker cannot write to {job.store}; every worker must reach the store"
                ) from None

    def collect(self, job: Job[Any]) -> None:
        """Takes in the output that workers elsewhere have left so far."""
        storage = storage_at(job.store or "")
        for name in storage.entries(f"{layout.STAGING}/{job.writer}"):
            number = name.rpartition("/")[2].removesuffix(_RECEIPT)
            if number.isdecimal() and int(number) not in self.output and (data := storage.read(name)):
                staged = self.output[int(number)] = _adapter().validate_json(data)
                self.tick(len(staged.arrivals or staged.judgements) + len(staged.failures))


@cache
def _adapter() -> TypeAdapter[Staged]:
    return TypeAdapter(Staged)
