"""Runs one command under strace, and stores the trace until the command and all that it started have ended."""

import os
import select
import shutil
import signal
import tempfile
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from afteraction.collectors.linux.strace import CALLS
from afteraction.collectors.live.linux.database_watch import DatabaseWatch
from afteraction.collectors.live.linux.log_file import LogFile
from afteraction.collectors.live.linux.trace_lines import SendFilter, executable_note, note
from afteraction.collectors.live.log import PATIENCE_S, wait_until
from afteraction.schemas.errors import CaptureError

_OPTIONS = (
    "--follow-forks",
    "--absolute-timestamps=format:unix,precision:us",
    "--decode-fds=path,pidfd",
    "--pidns-translation",
    "--string-limit=4096",
    # Only the traced calls stop a process. They also fail once the tracer is gone.
    "--seccomp-bpf",
    # The command stays the recorder's own child, with its own exit status, while the tracer outlasts it.
    "--daemonize=pgroup",
    "--quiet=attach,personality",
    "--signal=!SIGCHLD,SIGURG,SIGWINCH",
    # A question mark lets strace pass over a call that this processor does not have.
    "--trace=" + ",".join(f"?{name}" for name in CALLS),
)
_GRACE_S = 2.0
_POLL_S = 0.1
# strace writes twice for each call. Waking for each write would cost more than the tracing does.
_GATHER_S = 0.001


class Tracer:
    """Start `command` once, in any way, and call `stop` in the end."""

    def __init__(self, path: Path, command: Sequence[str]) -> None:
        program = shutil.which("strace")
        if program is None:
            raise CaptureError("strace is not installed; install it, as with `apt-get install strace`")
        self._path, self._file = path, LogFile(path)
        self._pipe_path = Path(tempfile.mkdtemp(prefix="afteraction-"), "trace")
        os.mkfifo(self._pipe_path)
        self._pipe = os.open(self._pipe_path, os.O_RDONLY | os.O_NONBLOCK)
        self.command = [program, *_OPTIONS, f"--output={self._pipe_path}", "--", *command]
        self.has_begun = False
        self._failure: str | None = None
        self._sends = SendFilter()
        self._databases = DatabaseWatch()
        # Each thread that is alive, with its start time, which tells it from a later one with the same id.
        self._living: dict[int, str | None] = {}
        self._tracer: dict[int, str | None] = {}
        self._giving_up = threading.Event()
        self._thread = threading.Thread(target=self._pump, daemon=True)
        self._thread.start()

    def _pump(self) -> None:
        poller = select.poll()
        poller.register(self._pipe, select.POLLIN)
        unended = ""
        try:
            while True:
                if not poller.poll(_POLL_S * 1000):
                    if self._giving_up.is_set():
                        break
                    continue
                data = os.read(self._pipe, 1 << 20)
                if not data:
                    break
                *lines, unended = (unended + data.decode("latin-1")).split("\n")
                self._store(lines)
                time.sleep(_GATHER_S)
            # The call that killed the tracer has no line end.
            self._store([unended] if unended else [])
        except OSError as error:
            self._failure = f"{self._path.name} could not be written ({error})"
        finally:
            os.close(self._pipe)

    def _store(self, lines: list[str]) -> None:
        kept: list[str | None] = []
        for line in lines:
            first_word = line.partition(" ")[0]
            if not first_word.isdecimal():
                kept.append(line)
                continue
            pid = int(first_word)
            if not self.has_begun:
                kept += self._begin(pid)
            self._follow_life(pid, line)
            kept += self._databases.notes_before(pid, line)
            kept += [self._sends.kept(pid, line), executable_note(pid, line)]
        self._file.write("".join(f"{line}\n" for line in kept if line).encode("latin-1"))

    def _begin(self, pid: int) -> list[str]:
        """Gives the opening notes. The pipe loses its name, so that no traced program finds it."""
        self.has_begun = True
        shutil.rmtree(self._pipe_path.parent, ignore_errors=True)
        notes = [note(pid, f"calls {','.join(CALLS)}")]
        if tracer_pid := _tracer_of(pid):
            self._tracer[tracer_pid] = _start_time(tracer_pid)
            notes.append(note(pid, f"tracer {tracer_pid}"))
        return notes

    def _follow_life(self, pid: int, line: str) -> None:
        if not line.endswith(" +++"):
            if pid not in self._living:
                self._living[pid] = _start_time(pid)
        elif " superseded by " in line:
            self._living.pop(int(line.split()[-2]), None)
        else:
            self._living.pop(pid, None)

    def stop(self) -> str | None:
        """Ends whatever is still traced, and says what went wrong with the trace, if anything did."""
        if self.has_begun:
            self._end_processes()
        self._giving_up.set()
        self._thread.join(PATIENCE_S)
        if self._living:
            self._failure = self._failure or f"the tracer of {self._path.name} ended before its processes did"
            _send(self._living | self._tracer, signal.SIGKILL)
        shutil.rmtree(self._pipe_path.parent, ignore_errors=True)
        if not self._file.close(note(0, "altered\n").encode()):
            return f"another program changed {self._path.name}; keep the bundle's folder out of the agent's reach"
        if not self.has_begun:
            return "strace traced nothing; it must be 5.9 or later, and be allowed to use ptrace"
        return self._failure

    def _end_processes(self) -> None:
        def kill_the_rest() -> bool:
            _send(self._living, signal.SIGKILL)
            return not self._thread.is_alive()

        _send(self._living, signal.SIGTERM)
        self._thread.join(_GRACE_S)
        wait_until(kill_the_rest)


def _send(processes: dict[int, str | None], number: signal.Signals) -> None:
    for pid, start_time in processes.copy().items():
        if start_time is not None and _start_time(pid) == start_time:
            with suppress(ProcessLookupError, PermissionError):
                os.kill(pid, number)


def _start_time(pid: int) -> str | None:
    try:
        status = Path(f"/proc/{pid}/stat").read_text(encoding="latin-1")
    except OSError:
        return None
    # The 22nd field. The second is the program's name, in brackets, and may hold anything.
    return status.rpartition(")")[2].split()[19]


def _tracer_of(pid: int) -> int:
    try:
        status = Path(f"/proc/{pid}/status").read_text(encoding="latin-1")
    except OSError:
        return 0
    return int(status.partition("\nTracerPid:")[2].split()[0])
