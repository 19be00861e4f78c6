"""Calls functions in child processes, so that a crash in a parser or a query costs one call and not the program.

It is built on `subprocess`, because the standard pools will not do for a library. They import the caller's main
script again, they cannot start inside a daemon process such as a Dask worker, and one crash fails all their calls.
"""

import gc
import importlib
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any, Self, TypeVar, cast

from afteraction.schemas.errors import AfteractionError

T = TypeVar("T")
# Told how many more episodes are done.
Tick = Callable[[int], None]

# Arrow's own allocator parses a fifth faster, but keeps much of what a scan frees, and reserves more than a cap allows.
_FRUGAL_ALLOCATOR = {"ARROW_DEFAULT_MEMORY_POOL": "system"}


def no_tick(count: int) -> None:
    """For callers that show no progress."""


class Crashed(Exception):
    """The process died, or the function raised an exception that is no AfteractionError."""


class TimedOut(Crashed):
    """The call took too long, and its process was ended."""


class Interrupted(AfteractionError):
    """The pool was stopped."""


class _Child:
    def __init__(self, *, frugal: bool, memory_bytes: int, preload: str) -> None:
        # -P keeps the working folder, which may hold uploads, off the module path.
        command = [sys.executable, "-P", "-m", __name__, str(memory_bytes), preload]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path)), "OPENBLAS_NUM_THREADS": "1"}
        if frugal or memory_bytes:
            environment |= _FRUGAL_ALLOCATOR
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment)
        self._requests = cast(IO[bytes], self.process.stdin)
        self._replies = cast(IO[bytes], self.process.stdout)

    def call(self, function: Callable[[Tick], T], tick: Tick) -> T:
        try:
            pickle.dump(function, self._requests)
            self._requests.flush()
            kind, value = pickle.load(self._replies)
            while kind == "tick":
                tick(value)
                kind, value = pickle.load(self._replies)
        except (EOFError, OSError, ValueError, pickle.UnpicklingError):
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(1)
            self.stop()
            code = self.process.returncode
            raise Crashed(signal.strsignal(-code) if code < 0 else f"exit status {code}") from None
        if kind == "result":
            return cast(T, value)
        raise value if kind == "error" else Crashed(value)

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()
        for pipe in (self._requests, self._replies):
            with suppress(OSError):
                pipe.close()


class Pool:
    """Children that start when they are needed, and are used again. Any number of threads may call at once."""

    def __init__(self, *, frugal: bool = False, memory_bytes: int = 0) -> None:
        """`memory_bytes` is a hard cap on each child, where the system allows one."""
        self._frugal = frugal
        self._memory_bytes = memory_bytes
        self._idle: list[_Child] = []
        self._all: set[_Child] = set()
        self._lock = threading.Lock()
        self._is_stopped = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def warm(self, count: int, module: str) -> None:
        """Starts children now, so that they import `module` while the caller does something else."""
        self._idle += [self._take(module) for _ in range(count)]

    def _take(self, preload: str = "") -> _Child:
        with self._lock:
            if self._is_stopped:
                raise Interrupted("the run was interrupted")
            while self._idle:
                child = self._idle.pop()
                if child.process.poll() is None:
                    return child
                self._all.discard(child)
                child.stop()
            child = _Child(frugal=self._frugal, memory_bytes=self._memory_bytes, preload=preload)
            self._all.add(child)
            return child

    def call(self, function: Callable[[Tick], T], tick: Tick = no_tick, *, seconds: float | None = None) -> T:
        """Gives `function(tick)`. Raises its AfteractionError or OSError, or else Crashed."""
        child = self._take()
        timer = threading.Timer(seconds or threading.TIMEOUT_MAX, child.process.kill)
        timer.daemon = True
        timer.start()
        began = time.monotonic()
        try:
            result = child.call(function, tick)
        except (AfteractionError, OSError):
            self._idle.append(child)
            raise
        except BaseException as error:
            self._all.discard(child)
            child.stop()
            if isinstance(error, Crashed) and self._is_stopped:
                raise Interrupted("the run was interrupted") from None
            if isinstance(error, Crashed) and seconds and time.monotonic() - began >= seconds:
                raise TimedOut(f"it took over {seconds:g} s") from None
            raise
        finally:
            timer.cancel()
        self._idle.append(child)
        return result

    def stop(self) -> None:
        with self._lock:
            self._is_stopped = True
        children = list(self._all)
        for child in children:
            child.process.kill()
        for child in children:
            child.stop()


def cap_memory(memory_bytes: int) -> None:
    if sys.platform != "win32":
        import resource

        # Current macOS refuses this limit. DuckDB's own soft one is then all that there is.
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_DATA, (memory_bytes, memory_bytes))


def _end_with_parent(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)


def _outcome(function: Callable[[Tick], Any], tick: Tick) -> tuple[str, Any]:
    try:
        return "result", function(tick)
    except (AfteractionError, OSError) as error:
        return "error", error
    except Exception as error:  # noqa: BLE001 - the parent finds the input at fault and reports it
        return "bug", f"{type(error).__name__}: {error}"[:300]


def _serve(memory_bytes: int, preload: str) -> None:
    gc.set_threshold(200_000)
    # Whatever a library prints must not get into the replies, nor into the parent's JSON.
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    # A signal to the whole process group is for the parent, which decides what to finish.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, args=(os.getppid(),), daemon=True).start()
    if memory_bytes:
        cap_memory(memory_bytes)
        # Such a child runs users' queries, and an endless one must not slow the scoring.
        if sys.platform != "win32":
            os.nice(15)
    if preload:
        importlib.import_module(preload)

    def reply(message: tuple[str, Any]) -> None:
        pickle.dump(message, replies)
        replies.flush()

    with suppress(EOFError, BrokenPipeError):
        while True:
            reply(_outcome(pickle.load(sys.stdin.buffer), lambda count: reply(("tick", count))))


if __name__ == "__main__":
    _serve(int(sys.argv[1]), sys.argv[2])
