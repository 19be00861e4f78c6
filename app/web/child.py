"""Calls a function in a process of its own, so that a query or a bundle cannot take the server down.

DuckDB's own limits are soft: one `repeat()` can take gigabytes and ignore an interrupt.
"""

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from typing import TypeVar, cast

from afteraction.schemas.errors import AfteractionError

T = TypeVar("T")

_PLACES = threading.BoundedSemaphore(max(2, os.cpu_count() or 2))
# Arrow's default allocator and OpenBLAS reserve far more than they use, and the cap counts what is reserved.
_FRUGAL = {"ARROW_DEFAULT_MEMORY_POOL": "system", "OPENBLAS_NUM_THREADS": "1"}


class ChildDied(Exception):
    """The process crashed, or ran out of memory."""

    def __init__(self, code: int) -> None:
        super().__init__(code)
        self.by_signal = code < 0


def call_in_child(function: Callable[[], T], *, seconds: int | None = None, memory_bytes: int | None = None) -> T:
    """Raises the function's AfteractionError, ChildDied, or subprocess.TimeoutExpired."""
    # -P keeps the working folder, which may hold uploads, off the import path.
    command = [sys.executable, "-P", "-m", __name__, str(memory_bytes or 0)]
    with _PLACES:
        done = subprocess.run(
            command,
            input=pickle.dumps(function),
            stdout=subprocess.PIPE,
            timeout=seconds,
            check=False,
            env=os.environ | (_FRUGAL if memory_bytes else {}),
        )
    if done.returncode:
        raise ChildDied(done.returncode)
    result = pickle.loads(done.stdout)
    if isinstance(result, AfteractionError):
        raise result
    return cast(T, result)


def _main(memory_bytes: int) -> None:
    answer = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    if memory_bytes and sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (memory_bytes, memory_bytes))
    try:
        result = pickle.load(sys.stdin.buffer)()
    except AfteractionError as error:
        result = error
    except MemoryError:
        sys.exit(1)
    with answer:
        pickle.dump(result, answer)


if __name__ == "__main__":
    _main(int(sys.argv[1]))
