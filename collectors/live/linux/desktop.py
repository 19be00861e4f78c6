"""The device for a Linux desktop."""

import os
import signal
import sqlite3
import subprocess
import tempfile
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from weakref import WeakSet

from afteraction.collectors.live.device import (
    Device,
    Finding,
    Wanted,
    copy_listed_folder,
    copy_local,
    declared_commands,
    is_listed_folder,
)
from afteraction.collectors.live.follow import FollowedLog
from afteraction.collectors.live.linux.focus import current_focus
from afteraction.collectors.live.linux.input_log import InputLog
from afteraction.collectors.live.linux.input_stream import X_FAILURES, open_display
from afteraction.collectors.live.linux.trace_log import Session, TraceLog
from afteraction.collectors.live.log import PATIENCE_S, LiveLog
from afteraction.schemas.errors import CaptureError, UsageError

Command = str | Sequence[str | os.PathLike[str]]
_COMMAND_TIMEOUT_S = 30.0


@dataclass(kw_only=True)
class LinuxDesktop(Device):
    """An X display on this machine, and the programs that the recorder starts on it."""

    name: str = "desktop"
    platform: str = field(default="linux", init=False)
    # Such as ":1". Default: DISPLAY.
    display: str | None = None
    # The session's HOME and working folder, and what `~` means in a task's `device_path`. Default: the recorder's.
    # It is the HOME of `run` too, but not its working folder.
    home: str | Path | None = None
    # The whole environment of the session and of `run`, besides DISPLAY and HOME. Default: the recorder's.
    environment: Mapping[str, str] | None = field(default=None, repr=False)
    # The app, or a whole desktop session. It is started under strace with the logs, and ended with them.
    session: Command | None = None
    # The episode waits for this: the class of the window that must have the focus, or a function that says so.
    ready: str | Callable[[], object] | None = None
    ready_within_s: float = 60.0
    # Weak, because `provides` also asks for logs, and never starts them.
    _traces: WeakSet[TraceLog] = field(default_factory=WeakSet, init=False, repr=False)

    def run(self, command: Command, **options: Any) -> subprocess.CompletedProcess[Any]:
        """Runs a command under strace, as `subprocess.run` would. A string is given to the shell.

        It starts in the recorder's working folder, not in `home`, unless it is given `cwd`.
        Whatever it leaves running stays traced, and is ended with the recording.
        """
        trace = next((trace for trace in self._traces if trace.is_open), None)
        if trace is None:
            raise UsageError("a command can be run on the desktop only while an episode is being recorded")
        options.pop("shell", None)
        if options.get("env") is None:
            options["env"] = self._environment()
        return trace.run(_arguments(command), options)

    def describe(self) -> dict[str, Any]:
        home = self._environment().get("HOME") or Path.home()
        # A trace has the kernel's paths, in which links are resolved.
        return super().describe() | {"home": str(Path(home).resolve())}

    def logs(self, folder: Path, wanted: Wanted) -> list[LiveLog]:
        logs = super().logs(folder, wanted)
        for name, declaration in wanted.items():
            if declaration and declaration.kind == "jsonl" and declaration.device_path and name not in self.follow:
                logs.append(FollowedLog(name, folder / f"{name}.log", self._located(declaration.device_path)))
        if self.role != "agent":
            return logs
        trace = TraceLog(folder / "strace.txt", self._session())
        self._traces.add(trace)
        # The session comes first, since it may start the X server.
        return [*logs, trace, InputLog(folder / "x11.jsonl", self._display(), self._environment())]

    def snapshot_kinds(self, wanted: Wanted) -> Collection[str]:
        return {*self.copy, *self._declared_paths(wanted), *declared_commands(wanted)}

    def take_snapshot(self, kind: str, target: Path, files: Path | None, wanted: Wanted) -> None:
        declaration = wanted.get(kind)
        if declaration and declaration.command and kind not in self.copy:
            self._save_output(declaration.command, target)
            return
        origin = self._located(self.copy[kind]) if kind in self.copy else self._declared_paths(wanted)[kind]
        if declaration and declaration.kind == "sqlite":
            _back_up(origin, target)
        elif is_listed_folder(kind, wanted):
            copy_listed_folder(origin, target)
        else:
            copy_local(origin, target)

    def _save_output(self, command: str, target: Path) -> None:
        """Runs a task's command in the session's surroundings. It is not traced, so no policy sees it."""
        target.parent.mkdir(parents=True, exist_ok=True)
        # Files, since a child that stays behind, as clipboard tools do, would hold a pipe open.
        with target.open("wb") as output, tempfile.TemporaryFile() as errors:
            process = subprocess.Popen(
                _arguments(command),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=errors,
                env=self._environment(),
                cwd=self._located("~") if self.home else None,
                process_group=0,
            )
            try:
                status = process.wait(_COMMAND_TIMEOUT_S)
            except subprocess.TimeoutExpired:
                raise CaptureError(f"`{command}` ran for over {_COMMAND_TIMEOUT_S:g} s; use one that ends") from None
            finally:
                if process.poll() is None:
                    os.killpg(process.pid, signal.SIGKILL)
                    process.wait()
            if status:
                errors.seek(0)
                said = errors.read(200).decode(errors="replace").strip() or "no message"
                raise CaptureError(f"`{command}` ended with status {status} ({said}); try it in a shell")

    def examine(self, wanted: Wanted) -> Iterator[Finding]:
        yield from super().examine(wanted)
        if self.role == "agent":
            with tempfile.TemporaryDirectory(prefix="afteraction-") as scratch:
                inputs = InputLog(Path(scratch, "x11.jsonl"), self._display(), self._environment())
                yield Finding(self.name, "input can be recorded", _tried(inputs))
                probe = Session(["/bin/sh", "-c", ":"], {}, Path(scratch), None, PATIENCE_S)
                yield Finding(self.name, "strace runs", _tried(TraceLog(Path(scratch, "strace.txt"), probe)))
        for name, path in self._declared_paths(wanted).items():
            remedy = None if os.access(path, os.R_OK) else "it cannot be read; start its app once, or mend `home`"
            yield Finding(self.name, f"{name} at {path}", remedy)

    def _declared_paths(self, wanted: Wanted) -> dict[str, Path]:
        paths = {}
        for name, declaration in wanted.items():
            if declaration and declaration.device_path and declaration.kind != "jsonl" and name not in self.copy:
                paths[name] = self._located(declaration.device_path)
        return paths

    def _located(self, written: str | Path) -> Path:
        path = Path(written)
        if self.home and path.parts[:1] == ("~",):
            return Path(self.home).expanduser().joinpath(*path.parts[1:])
        return path.expanduser()

    def _display(self) -> str | None:
        return self.display or (self.environment or {}).get("DISPLAY") or os.environ.get("DISPLAY")

    def _environment(self) -> dict[str, str]:
        environment = dict(os.environ if self.environment is None else self.environment)
        environment.setdefault("PATH", os.defpath)
        if display := self._display():
            environment["DISPLAY"] = display
        if self.home:
            environment["HOME"] = str(self._located("~"))
        return environment

    def _session(self) -> Session | None:
        if not self.session:
            return None
        is_ready = self._is_window_focused if isinstance(self.ready, str) else self.ready
        folder = self._located("~") if self.home else Path.cwd()
        return Session(_arguments(self.session), self._environment(), folder, is_ready, self.ready_within_s)

    def _is_window_focused(self) -> bool:
        try:
            with closing(open_display(self._display())) as display:
                return (current_focus(display).app or "").lower() == str(self.ready).lower()
        except (CaptureError, *X_FAILURES):
            # The session may not have started its X server yet.
            return False


def _arguments(command: Command) -> list[str]:
    if not command:
        raise UsageError("the command is empty; name a program")
    if isinstance(command, str):
        return ["/bin/sh", "-c", command]
    return [os.fspath(argument) for argument in command]


def _tried(log: LiveLog) -> str | None:
    log.start()
    log.stop()
    return log.failure


def _back_up(origin: Path, target: Path) -> None:
    """Copies a database as of one instant, while its app goes on writing."""
    deadline = time.monotonic() + PATIENCE_S

    def give_up_if_late(status: int, _remaining: int, _total: int) -> None:
        # Python would wait for a locked database for ever.
        if status in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED) and time.monotonic() > deadline:
            raise CaptureError(f"{origin} stayed locked; let its app come to rest first")

    if not origin.is_file():
        raise CaptureError(f"{origin} is not there; run `afteraction doctor`")
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        with (
            closing(sqlite3.connect(f"{origin.absolute().as_uri()}?mode=ro", uri=True, timeout=1)) as live,
            closing(sqlite3.connect(target)) as copy,
        ):
            live.backup(copy, progress=give_up_if_late)
    except sqlite3.Error as error:
        raise CaptureError(f"{origin} cannot be copied as a SQLite database ({error}); check its path") from None
