"""Makes a fork wait for the threads that are scoring.

A child inherits every lock as it stood, but not the thread that would release it. DuckDB, Arrow, the import system
and `cached_property` all take locks, so the only safe moment to fork is when no thread is inside them.
"""

# These take locks of their own before a fork. Hooks run last to first, so importing them here puts our wait ahead.
import concurrent.futures.thread  # noqa: F401
import logging  # noqa: F401
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager


class _Gate:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._changed = threading.Condition()
        self._inside: list[int] = []
        self._forking: set[int] = set()

    @contextmanager
    def entered(self) -> Iterator[None]:
        """A block that no other thread's fork interrupts. Any number of threads may be in one."""
        thread = threading.get_ident()
        with self._changed:
            self._changed.wait_for(lambda: not self._forking or thread in self._inside)
            inside = self._inside
            inside.append(thread)
        try:
            yield
        finally:
            with self._changed:
                inside.remove(thread)
                self._changed.notify_all()

    def close(self) -> None:
        with self._changed:
            self._forking.add(threading.get_ident())
            self._changed.wait_for(lambda: self._forking.issuperset(self._inside))

    def open(self) -> None:
        with self._changed:
            self._forking.discard(threading.get_ident())
            self._changed.notify_all()


_GATE = _Gate()
no_fork = _GATE.entered
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_GATE.close, after_in_parent=_GATE.open, after_in_child=_GATE.reset)
