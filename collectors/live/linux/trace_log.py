"""The `strace` log of a desktop: a file for its session, and one for each command that is run in it."""

import errno
import io
import os
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from afteraction.collectors.live.linux.tracer import Tracer
from afteraction.collectors.live.log import PATIENCE_S, LiveLog, Piece, now, wait_until
from afteraction.schemas.errors import CaptureError


@dataclass(frozen=True)
class Session:
    """A command that runs for as long as the recording does."""

    command: Sequence[str]
    environment: Mapping[str, str]
    folder: Path
    is_ready: Callable[[], object] | None
    patience_s: float


class TraceLog(LiveLog):
    """Every file is listed as covering the whole recording: a command can do nothing before it starts or once it has
    ended. The reader finds where a tracer died, and reports a gap that no other file makes up for.
    """

    def __init__(self, path: Path, session: Session | None) -> None:
        super().__init__("strace", path)
        self._session = session
        self._session_process: subprocess.Popen[bytes] | None = None
        self._tracers: list[Tracer] = []
        self._began_at = now()
        self._lock = threading.Lock()
        self.is_open = False

    def begin(self) -> None:
        self._began_at, self.is_open = now(), True
        if self._session:
            self._start_session(self._session)

    def _start_session(self, session: Session) -> None:
        _check_exists(session.command[0], session.environment, session.folder)
        tracer = self._add_tracer(session.command)
        with tempfile.TemporaryFile() as output:
            self._session_process = process = subprocess.Popen(
                tracer.command,
                env=session.environment,
                cwd=session.folder,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )

            def is_ready() -> bool:
                # A launcher may exit happily and leave the app running.
                if process.poll():
                    said = _read_back(output, {})[-500:].decode(errors="replace").strip()
                    raise CaptureError(f"the session ended with status {process.returncode}: {said}")
                return tracer.has_begun and (session.is_ready is None or bool(session.is_ready()))

            if not wait_until(is_ready, session.patience_s):
                raise CaptureError(f"the session was not ready in {session.patience_s:g} s; raise `ready_within_s`")

    def _add_tracer(self, command: Sequence[str]) -> Tracer:
        with self._lock:
            path = self.path.with_stem(f"{self.path.stem}-{len(self._tracers) + 1}") if self._tracers else self.path
            self._tracers.append(Tracer(path, command))
            self.pieces.append(Piece(path, self._began_at, self._began_at))
            return self._tracers[-1]

    def run(self, command: Sequence[str], options: dict[str, Any]) -> subprocess.CompletedProcess[Any]:
        _check_exists(command[0], options["env"], Path(options.get("cwd") or "."))
        must_succeed = options.pop("check", False)
        if options.pop("capture_output", False):
            options |= {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        tracer = self._add_tracer(command)
        with ExitStack() as stack:
            # The tracer keeps a pipe open for as long as any daemon lives, so output is captured in files.
            files = {}
            for name in ("stdout", "stderr"):
                if options.get(name) == subprocess.PIPE:
                    files[name] = options[name] = stack.enter_context(tempfile.TemporaryFile())
            try:
                status = subprocess.run(tracer.command, check=False, **options).returncode
            except subprocess.TimeoutExpired as error:
                output = {name: _read_back(file, {}) for name, file in files.items()}
                raise subprocess.TimeoutExpired(
                    command, error.timeout, output.get("stdout"), output.get("stderr")
                ) from None
            output = {name: _read_back(file, options) for name, file in files.items()}
        wait_until(lambda: tracer.has_begun, 1.0)
        completed = subprocess.CompletedProcess(command, status, output.get("stdout"), output.get("stderr"))
        if must_succeed:
            completed.check_returncode()
        return completed

    def end(self) -> None:
        ended_at = now()
        for piece in self.pieces:
            piece.ended_at = ended_at

    def release(self) -> None:
        self.is_open = False
        if not self._tracers:
            self.failure = self.failure or "nothing was traced; give the desktop a `session`, or use its `run`"
        while self._tracers:
            self._attempt(self._stop_last_tracer)
        if self._session_process:
            self._session_process.kill()
            with suppress(subprocess.TimeoutExpired):
                self._session_process.wait(PATIENCE_S)

    def _stop_last_tracer(self) -> None:
        if failure := self._tracers.pop().stop():
            raise CaptureError(failure)


def _check_exists(program: str, environment: Mapping[str, str], folder: Path) -> None:
    """Raises what subprocess would. strace would only print a message, and leave an empty trace."""
    located = str(folder.absolute() / program) if "/" in program else program
    if not shutil.which(located, path=environment.get("PATH", "")):
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), program)


def _read_back(file: IO[bytes], options: Mapping[str, Any]) -> Any:
    # A seek would move the place at which a daemon goes on writing.
    data = os.pread(file.fileno(), os.fstat(file.fileno()).st_size, 0)
    if any(options.get(name) for name in ("text", "universal_newlines", "encoding", "errors")):
        return io.TextIOWrapper(io.BytesIO(data), options.get("encoding"), options.get("errors")).read()
    return data
