"""The logs of an Android device: streams that are opened again when adb drops them, and dumps."""

import socket
import threading
import uuid
from abc import abstractmethod
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any, Protocol

from afteraction.collectors.live.log import PATIENCE_S, LiveLog, now, wait_until
from afteraction.schemas.errors import CaptureError
from afteraction.schemas.times import rfc3339

# `-T 1` asks for no history. A time would not do: a harness that pins the clock gives old lines this episode's times.
_LOGCAT = "logcat -b all -T 1 -v threadtime,epoch,usec,uid"
_GETEVENT = "getevent -lt"
_HEARTBEAT_S = 5.0
_REOPEN_EVERY_S = 0.5
_MARKER_PATIENCE_S = 3.0
_CUT = "the device closed the stream"


class Shell(Protocol):
    """Runs commands on a device as the harness. Each method raises CaptureError."""

    def shell(self, command: str) -> bytes: ...

    def start_own(self, command: str) -> Any: ...

    def run_own(self, command: str) -> None: ...


def write_marker(device: Shell, marker: str) -> str:
    """Writes a line into logcat that no earlier line is like, and gives the token that it holds."""
    token = uuid.uuid4().hex[:16]
    device.run_own(f"log -t afteraction {marker} {token}")
    return token


class Dump(LiveLog):
    """A history that the device keeps itself, and that is fetched once at the end."""

    def __init__(self, kind: str, path: Path, device: Shell, command: str) -> None:
        super().__init__(kind, path)
        self._device = device
        self._command = command

    def begin(self) -> None:
        self.open_piece()

    def end(self) -> None:
        asked_at = now()
        self.path.write_bytes(self._device.shell(self._command))
        self.vouch(asked_at)


class FrontApp(Dump):
    """Which app is in front as the episode begins. logcat tells only of changes."""

    def __init__(self, path: Path, device: Shell) -> None:
        super().__init__("dumpsys", path, device, "dumpsys activity activities")

    def begin(self) -> None:
        self.open_piece()
        super().end()

    def end(self) -> None:
        """It shows one instant, so there is nothing to add."""


class _Connection:
    """Copies one run of a command into one file, until either side closes it."""

    def __init__(self, stream: Any, path: Path) -> None:
        self.path = path
        # adbutils closes the socket when its own object goes.
        self._stream = stream
        self._socket: socket.socket = stream.conn
        self._socket.settimeout(None)
        self._file = path.open("wb", buffering=0)
        self._lock = threading.Lock()
        self._is_between_lines = True
        self._thread = threading.Thread(target=self._copy, daemon=True)
        self._thread.start()

    def _copy(self) -> None:
        with suppress(OSError):
            while data := self._socket.recv(1 << 16):
                with self._lock:
                    self._file.write(data)
                    self._is_between_lines = data.endswith(b"\n")

    @property
    def is_open(self) -> bool:
        return self._thread.is_alive()

    @property
    def size(self) -> int:
        return self.path.stat().st_size

    def add_line(self, line: str) -> bool:
        """Writes a line of the recorder's own, unless one of the command's is half written."""
        with self._lock:
            if self._is_between_lines:
                self._file.write(f"{line}\n".encode())
            return self._is_between_lines

    def holds(self, text: str, start: int) -> bool:
        with self.path.open("rb") as file:
            file.seek(start)
            return text.encode() in file.read()

    def close(self) -> None:
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        self._thread.join(PATIENCE_S)
        self._socket.close()
        self._file.close()


class _Stream(LiveLog):
    """A command that prints without end.

    android_env restarts the adb server after any command that fails, which cuts every stream. Each new connection
    is a piece of its own, so that only the time between two of them is lost.
    """

    def __init__(self, kind: str, path: Path, device: Shell, command: str) -> None:
        super().__init__(kind, path)
        self._device = device
        self._command = command
        self._connection: _Connection | None = None

    @abstractmethod
    def _greet(self, connection: _Connection) -> str | None:
        """Waits until the command is listening, and gives the opening marker if there is one."""

    @abstractmethod
    def _beat(self, connection: _Connection, asked_at: datetime) -> bool:
        """Leaves a heartbeat in the file, and tells whether that proved the stream alive."""

    def begin(self) -> None:
        self._connect()
        self.in_background(self._keep_alive)

    def _connect(self) -> None:
        path = self.path.with_suffix(f".{len(self.pieces)}{self.path.suffix}") if self.pieces else self.path
        connection = _Connection(self._device.start_own(self._command), path)
        try:
            marker = self._greet(connection)
        except CaptureError:
            connection.close()
            path.unlink()
            raise
        self._connection = connection
        if self.pieces:
            self.pieces[-1].interruption = f"the {self.kind} log has a gap: {_CUT}, and it was opened again"
        self.open_piece(path)
        self.pieces[-1].opening_marker = marker

    def _keep_alive(self) -> None:
        while not self.stopping.wait(_REOPEN_EVERY_S):
            if self._connection is None or not self._connection.is_open:
                self._disconnect()
                with suppress(CaptureError):
                    self._connect()
            elif (now() - self.pieces[-1].ended_at).total_seconds() > _HEARTBEAT_S:
                with suppress(CaptureError):
                    self._prove_alive()

    def _prove_alive(self) -> None:
        asked_at = now()
        connection = self._connection
        if connection is None or not connection.is_open:
            raise CaptureError(_CUT)
        if not self._beat(connection, asked_at):
            raise CaptureError("a heartbeat never showed up in it")
        self.vouch(asked_at)

    def end(self) -> None:
        self.stopping.set()
        self.join()
        self._prove_alive()

    def release(self) -> None:
        self.join()
        self._disconnect()

    def _disconnect(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None


class Getevent(_Stream):
    def __init__(self, path: Path, device: Shell) -> None:
        super().__init__("getevent", path, device, _GETEVENT)

    def _greet(self, connection: _Connection) -> None:
        # It lists the input devices once it has opened them.
        wait_until(lambda: connection.size or not connection.is_open)
        if not connection.size:
            raise CaptureError(f"`{_GETEVENT}` printed nothing")

    def _beat(self, connection: _Connection, asked_at: datetime) -> bool:
        # A quiet stream and a dead one look alike, unless the device still answers and the stream is still open.
        self._device.run_own("true")
        line = f"# afteraction beat {rfc3339(asked_at)}"
        return connection.is_open and wait_until(lambda: connection.add_line(line), _MARKER_PATIENCE_S)


class Logcat(_Stream):
    def __init__(self, path: Path, device: Shell) -> None:
        super().__init__("logcat", path, device, _LOGCAT)

    def _greet(self, connection: _Connection) -> str:
        wait_until(lambda: connection.size or not connection.is_open, _MARKER_PATIENCE_S)
        token = self._shown_marker(connection, "open")
        if token is None:
            raise CaptureError("its opening marker never showed up in it")
        # adbd logs a command before it runs, so only a second one shows after the marker that adbd is logging.
        self._shown_marker(connection, "beat")
        return token

    def _beat(self, connection: _Connection, asked_at: datetime) -> bool:
        return self._shown_marker(connection, "beat") is not None

    def _shown_marker(self, connection: _Connection, marker: str) -> str | None:
        start = connection.size
        token = write_marker(self._device, marker)
        # adbd's own line about the command has the token too, but no colon before the marker.
        line_end = f": {marker} {token}\n"
        wait_until(lambda: connection.holds(line_end, start) or not connection.is_open, _MARKER_PATIENCE_S)
        return token if connection.holds(line_end, start) else None
