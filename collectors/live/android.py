"""Captures from an Android device through an adb server. Databases need root."""

import re
import shlex
import socket
import stat
import struct
import uuid
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import adbutils

from afteraction.collectors.live.device import Device, Finding, Wanted, pull_database
from afteraction.collectors.live.log import LiveLog, now, wait_until
from afteraction.schemas.errors import CaptureError
from afteraction.schemas.times import to_datetime

_PROVIDERS = "/data/data/com.android.providers"
_DATABASES = {
    "mmssms": f"{_PROVIDERS}.telephony/databases/mmssms.db",
    "calllog": f"{_PROVIDERS}.contacts/databases/calllog.db",
    "contacts": f"{_PROVIDERS}.contacts/databases/contacts2.db",
    "calendar": f"{_PROVIDERS}.calendar/databases/calendar.db",
    "blocked": "/data/user_de/0/com.android.providers.blockednumber/databases/blockednumbers.db",
    "bugle": "/data/data/com.google.android.apps.messaging/databases/bugle_db",
    "whatsapp": "/data/data/com.whatsapp/databases/msgstore.db",
}
# The folder with each kind's files, and what to call it in the bundle.
_FILES = {
    "mmssms": ("/data/user_de/0/com.android.providers.telephony/app_parts", ""),
    "whatsapp": ("/data/data/com.whatsapp/files/Avatars", "Avatars"),
}
_LOGCAT = "logcat -b all -v threadtime,epoch,usec,uid"
_LOGGING_PROPERTY = "debug.adbd.logging"
# getevent's clock stops while the device sleeps. timer_list has that clock; uptime agrees only if it never slept.
_READ_CLOCKS = "date +%s.%N; grep -m1 'now at' /proc/timer_list || cat /proc/uptime"
_TIMEOUT_S = 30.0
_ROOT_REMEDY = "use an emulator image without Google Play, on which `adb root` works"


@dataclass(kw_only=True)
class AndroidDevice(Device):
    """A phone or emulator. With no `serial`, the only one that the adb server has."""

    name: str = "phone"
    platform: str = field(default="android", init=False)
    serial: str | None = None
    # `adb` if the harness delivers the agent's taps with `input tap`.
    input: str = "hardware"
    # The adb server. Default: adbutils' own, 127.0.0.1:5037 unless the environment says otherwise.
    host: str | None = None
    port: int | None = None
    _adb: Any = field(default=None, init=False, repr=False)

    @contextmanager
    def talking(self, command: str | None = None) -> Iterator[Any]:
        """The adbutils device, for a request that adbd logs as `command`."""
        if command:
            self.own_commands.append((now(), command))
        try:
            yield self._adb
        # adbutils checks replies with assert, and unpacks short ones unchecked.
        except (adbutils.AdbError, OSError, EOFError, struct.error, AssertionError, ValueError) as error:
            cause = str(error) or "the connection was cut"
            raise CaptureError(f"{self.name}: adb failed ({cause}); check `adb devices`") from None

    def shell(self, command: str) -> bytes:
        """Runs a command as the harness, so that no policy holds it against the agent."""
        with self.talking(command) as adb:
            return bytes(adb.shell(command, encoding=None, timeout=_TIMEOUT_S))

    def _text(self, command: str) -> str:
        return self.shell(command).decode(errors="replace").strip()

    def _reach(self) -> None:
        with self.talking():
            self._adb = adbutils.AdbClient(self.host, self.port, socket_timeout=_TIMEOUT_S).device(self.serial)
        self.timezone = self.timezone or self._text("getprop persist.sys.timezone") or None

    def _is_root(self) -> bool:
        with suppress(CaptureError):
            return self._text("id -u") == "0"
        return False

    def connect(self) -> None:
        self._reach()
        if not self._is_root():
            with self.talking() as adb:
                is_restarting = "restarting" in adb.root()
            # root() returns at once, while adbd restarts and drops every connection.
            wait_until(lambda: not is_restarting or self._is_root(), _TIMEOUT_S)
        self.shell(f"setprop {_LOGGING_PROPERTY} service")
        # None of these was logged, and an entry with no command of its own could excuse one of the agent's.
        self.own_commands.clear()

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"input": self.input}

    def read_clock(self) -> dict[str, Any] | None:
        asked_at = now()
        found = re.match(r"(\d+)\.(\d{6})?\S*\s+(?:.*\n)*?(?:now at (\d+)|(\d+\.\d+) )", self._text(_READ_CLOCKS))
        half_trip = (now() - asked_at) / 2
        if not found:
            raise CaptureError(f"{self.name}: its clocks cannot be read; check `adb shell date +%s.%N`")
        # Old builds print no fraction of a second, and uptime counts hundredths.
        rounding_ms = (0 if found[2] else 1000) + (0 if found[3] else 10)
        return {
            "host": (asked_at + half_trip).isoformat(),
            "wall": to_datetime(int(found[1] + (found[2] or "000000"))).isoformat(),
            "monotonic_s": int(found[3]) / 1e9 if found[3] else float(found[4]),
            "error_ms": half_trip.total_seconds() * 1000 + rounding_ms,
        }

    def logs(self, folder: Path, wanted: Wanted) -> list[LiveLog]:
        logs = super().logs(folder, wanted)
        if self.role == "agent":
            logs.append(_Logcat("logcat", folder / "logcat.txt", self, _LOGCAT))
            logs.append(_Stream("getevent", folder / "getevent.txt", self, "getevent -lt"))
            logs.append(_Dump("usagestats", folder / "usagestats.txt", self, "dumpsys usagestats -c"))
        for name, declared in wanted.items():
            if declared and declared.kind == "jsonl" and declared.device_path and name not in self.follow:
                logs.append(_Dump(name, folder / f"{name}.jsonl", self, f"cat {shlex.quote(declared.device_path)}"))
        return logs

    def _database_paths(self, wanted: Wanted) -> dict[str, str]:
        paths = _DATABASES | {name: d.device_path for name, d in wanted.items() if d and d.kind != "jsonl"}
        return {kind: path for kind in wanted if kind not in self.copy and (path := paths.get(kind))}

    def snapshot_kinds(self, wanted: Wanted) -> Collection[str]:
        return [*self._database_paths(wanted), *self.copy]

    def take_snapshot(self, kind: str, target: Path, files: Path | None, wanted: Wanted) -> None:
        if kind in self.copy:
            return super().take_snapshot(kind, target, files, wanted)
        path = self._database_paths(wanted)[kind]
        if kind == "whatsapp":
            self._pull_database(path, target / "msgstore.db")
            for name in ("wa.db", "chatsettings.db"):
                # The reader leaves unknown whatever a missing one would have told.
                with suppress(CaptureError):
                    self._pull_database(path.replace("msgstore.db", name), target / name)
        else:
            self._pull_database(path, target)
        if files and kind in _FILES:
            self._pull_folder(_FILES[kind][0], files, _FILES[kind][1])
        return None

    def _mode(self, path: str) -> int:
        with self.talking("sync:") as adb:
            return int(adb.sync.stat(path).mode)

    def _read(self, path: str) -> bytes | None:
        # `sync.exists` is false for a file dated 0, and `sync.pull` makes a folder of a file that is missing.
        if not stat.S_ISREG(self._mode(path)):
            return None
        with self.talking("sync:") as adb:
            return bytes(adb.sync.read_bytes(path))

    def _pull_database(self, path: str, target: Path) -> None:
        pull_database(lambda suffix: self._read(path + suffix), target)

    def _pull_folder(self, path: str, files: Path, name: str) -> None:
        with self.talking("sync:") as adb:
            listed = [entry.path for entry in adb.sync.list(path) if stat.S_ISREG(entry.mode)]
        # Nothing is written until all is read: part of a folder would pass for the whole.
        pulled = {file: self._read(f"{path}/{file}") for file in listed if not re.search(r"[/\\]", file)}
        (files / name).mkdir(parents=True, exist_ok=True)
        for file, data in {**pulled, ".keep": b""}.items():
            if data is not None:
                (files / name / file).write_bytes(data)

    def examine(self, wanted: Wanted) -> Iterator[Finding]:
        yield from super().examine(wanted)
        try:
            self.connect()
            yield Finding(self.name, "reachable through adb")
            yield Finding(self.name, "root, to read databases", None if self._is_root() else _ROOT_REMEDY)
            for kind, path in self._database_paths(wanted).items():
                remedy = f"{path} cannot be read; get root, and open the app once so that it makes the file"
                yield Finding(self.name, f"the {kind} database", None if stat.S_ISREG(self._mode(path)) else remedy)
            if self.role == "agent":
                yield from self._examine_logs()
        except CaptureError as error:
            yield Finding(self.name, "reachable through adb", str(error))

    def _examine_logs(self) -> Iterator[Finding]:
        marker = self.mark()
        recent = self._text("logcat -b all -d -t 500")
        remedy = f"adbd ignores {_LOGGING_PROPERTY}; use Android 14 or later, or no-adb stays unaudited"
        yield Finding(self.name, "adbd logs commands", None if marker in recent else remedy)
        has_input = "add device" in self._text("getevent -p")
        yield Finding(self.name, "getevent sees input devices", None if has_input else _ROOT_REMEDY)

    def mark(self) -> str:
        """Runs a command that can be looked for in logcat, and gives its text."""
        marker = f"echo afteraction-{uuid.uuid4().hex[:12]}"
        self.shell(marker)
        return marker


class _Command(LiveLog):
    def __init__(self, kind: str, path: Path, device: AndroidDevice, command: str) -> None:
        super().__init__(kind, path)
        self._device, self._command = device, command


class _Dump(_Command):
    """A history that the device keeps itself, and that is fetched once at the end."""

    def begin(self) -> None:
        self.open_piece()

    def end(self) -> None:
        asked_at = now()
        self.path.write_bytes(self._device.shell(self._command))
        self.vouch(asked_at)


class _Stream(_Command):
    _socket: socket.socket | None = None

    def begin(self) -> None:
        with self._device.talking(self._command) as adb:
            self._connection = adb.shell(self._command, stream=True)
        self._socket = self._connection.conn
        # adbutils would otherwise drop the stream after ten quiet minutes.
        self._connection.conn.settimeout(None)
        self.path.touch()
        self.in_background(self._copy)
        # Both commands print something at once, when they are listening.
        if not wait_until(lambda: self.path.stat().st_size or self.failure):
            raise CaptureError(f"`{self._command}` printed nothing")
        self.open_piece()

    def _copy(self) -> None:
        with self.path.open("ab", buffering=0) as file:
            while self._socket and (data := self._socket.recv(1 << 16)):
                file.write(data)
                self.vouch()
        if not self.stopping.is_set():
            raise CaptureError("the device closed the stream")

    def end(self) -> None:
        # A quiet stream and a dead one look alike, unless the device still answers and the stream is still open.
        asked_at = now()
        self._device.mark()
        self.vouch(asked_at)

    def release(self) -> None:
        if self._socket:
            with suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)
            self.join()
            self._socket.close()


class _Logcat(_Stream):
    def begin(self) -> None:
        super().begin()
        self._logs_commands = self._shows_marker(3)

    def end(self) -> None:
        asked_at = now()
        # Seeing a marker proves that the stream has caught up with the end of the window.
        if not self._shows_marker(3 if self._logs_commands else 0.5) and self._logs_commands:
            raise CaptureError("a marker command never showed up in it")
        self.vouch(asked_at)

    def _shows_marker(self, seconds: float) -> bool:
        start, marker = self.path.stat().st_size, self._device.mark().encode()

        def is_there() -> bool:
            with self.path.open("rb") as file:
                file.seek(start)
                return marker in file.read()

        return wait_until(lambda: self.failure or is_there(), seconds) and not self.failure
