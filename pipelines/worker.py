"""A child process that runs units of work, so that a crash in a parser costs one bundle and not the run.

It is started as `python -m afteraction.pipelines.worker`, and exchanges pickles with its parent over its
standard input and output.
"""

import gc
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import suppress

import pyarrow as pa

from afteraction.pipelines.jobs.stages import Rejudge, Staged, Work
from afteraction.schemas.errors import AfteractionError

# Arrow's own allocator parses a fifth faster, but keeps much of what a scan frees. It is chosen as Arrow loads.
_FRUGAL_ALLOCATOR = {"ARROW_DEFAULT_MEMORY_POOL": "system"}


class _Crash(Exception):
    pass


class _Child:
    def __init__(self, *, frugal: bool) -> None:
        # -P keeps the working folder, which may hold uploads, off the module path.
        command = [sys.executable, "-P", "-m", __name__]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path)), "OPENBLAS_NUM_THREADS": "1"}
        environment |= _FRUGAL_ALLOCATOR if frugal else {}
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment)

    def run(self, work: Work) -> Staged:
        assert self.process.stdin and self.process.stdout
        try:
            pickle.dump(work, self.process.stdin)
            self.process.stdin.flush()
            result = pickle.load(self.process.stdout)
        except (EOFError, OSError, ValueError, pickle.UnpicklingError):
            self.stop()
            code = self.process.returncode
            raise _Crash(signal.strsignal(-code) if code < 0 else f"exit status {code}") from None
        if isinstance(result, Staged):
            return result
        raise result if isinstance(result, AfteractionError | OSError) else _Crash(result)

    def stop(self) -> None:
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(0.05)
        self.process.kill()
        self.process.wait()
        for pipe in filter(None, (self.process.stdin, self.process.stdout)):
            with suppress(OSError):
                pipe.close()


class Pool:
    """Children that are started when they are needed, and used again. All their work is of the kind of `like`."""

    def __init__(self, like: Work) -> None:
        self._frugal = type(like) is Rejudge
        self._idle: list[_Child] = []
        self._all: list[_Child] = []
        self._lock = threading.Lock()
        self._stopped = False

    def warm(self, count: int) -> None:
        """Starts children now, so that they load their libraries while the caller loads Beam."""
        self._idle += [self._take() for _ in range(count)]

    def _take(self) -> _Child:
        with self._lock:
            if self._stopped:
                raise AfteractionError("the run was interrupted")
            if not self._idle:
                self._all.append(_Child(frugal=self._frugal))
            return self._idle.pop() if self._idle else self._all[-1]

    def run(self, work: Work, *, is_retry: bool = False) -> Iterator[Staged]:
        """The results of the work. After a crash it is split, until only the part that crashes is left out."""
        child = self._take()
        try:
            result = child.run(work)
        except _Crash as crash:
            child.stop()
            # The system may have killed the child for reasons of its own, so a last part gets a second try.
            parts = [(half, False) for half in work.halves()] or ([] if is_retry else [(work, True)])
            for part, again in parts:
                yield from self.run(part, is_retry=again)
            if not parts:
                yield work.abandoned(str(crash))
        else:
            self._idle.append(child)
            yield result

    def stop(self) -> None:
        with self._lock:
            self._stopped = True
        for child in self._all:
            child.process.kill()
        for child in self._all:
            child.stop()


def _end_with_parent(parent: int) -> None:
    while os.getppid() == parent:
        threading.Event().wait(0.5)
    os._exit(1)


def _serve() -> None:
    gc.set_threshold(200_000)
    # Whatever a library prints must not get into the replies, nor into the parent's JSON.
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, args=(os.getppid(),), daemon=True).start()
    while True:
        try:
            work = pickle.load(sys.stdin.buffer)
        except EOFError:
            return
        pa.set_cpu_count(work.site.settings.threads or pa.cpu_count())
        try:
            result = work.run()
        except (AfteractionError, OSError) as error:
            result = error
        except Exception as error:  # noqa: BLE001 - the parent finds the bundle at fault and reports it
            result = f"{type(error).__name__}: {error}"[:300]
        pickle.dump(result, replies)
        replies.flush()


if __name__ == "__main__":
    _serve()
