"""Captures from an Android device through an adb server. Databases need root."""

import re
import shlex
import stat
import struct
import uuid
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from typing import Any

import adbutils

from afteraction.collectors.generic.folder_survey import Entry
from afteraction.collectors.live.android_logs import Dump, FrontApp, Getevent, Logcat, write_marker
from afteraction.collectors.live.device import Device, Finding, Wanted, declared_commands, pull_database
from afteraction.collectors.live.folders import capture_folder
from afteraction.collectors.live.log import LiveLog, now, wait_until
from afteraction.schemas.errors import CaptureError
from afteraction.schemas.times import SECOND_US, to_datetime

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
_LOGGING_PROPERTY = "debug.adbd.logging"
# getevent's clock stops while the device sleeps. timer_list has that clock; uptime agrees only if it never slept.
_READ_CLOCKS = "date +%s.%N; grep -m1 'now at' /proc/timer_list || cat /proc/uptime"
_TIMEOUT_S = 30.0
# A `harness` entry excuses a command that is logged within 2 s of it.
_DECLARE_EVERY = timedelta(seconds=3)
_ROOT_REMEDY = "use an emulator image without Google Play, on which `adb root` works"


class _ImpatientClient(adbutils.AdbClient):  # type: ignore[misc]
    """adbutils opens a shell, and asks for root, with a timeout of ten minutes whatever `socket_timeout` is."""

    def make_connection(self, timeout: float | None = None) -> Any:
        return super().make_connection(_TIMEOUT_S)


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
    # Turn it off where the harness sets the clock back for each task: earlier episodes then have this one's times.
    usagestats: bool = True
    # The folder on the device that is the source `files`, such as /sdcard/Download.
    folder: str | None = None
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

    def start_own(self, command: str) -> Any:
        """Starts one of the recorder's commands while the agent may be acting, and gives adbutils' connection.

        The command gets a token that the agent cannot foresee. It can then be declared for as long as the request
        took, and even if it failed, without excusing anything else.
        """
        signed = f"AFTERACTION={uuid.uuid4().hex[:16]} {command}"
        declared_at = now()
        try:
            with self.talking(signed) as adb:
                return adb.shell(signed, stream=True)
        finally:
            while now() - declared_at > _DECLARE_EVERY / 2:
                declared_at += _DECLARE_EVERY
                self.own_commands.append((declared_at, signed))

    def run_own(self, command: str) -> None:
        """The same, for a command that ends."""
        with self.talking(), self.start_own(command) as connection:
            connection.read_until_close(encoding=None)

    def _text(self, command: str) -> str:
        return self.shell(command).decode(errors="replace").strip()

    def _reach(self) -> None:
        with self.talking():
            self._adb = _ImpatientClient(self.host, self.port).device(self.serial)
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
            logs.append(Logcat(folder / "logcat.txt", self))
            logs.append(Getevent(folder / "getevent.txt", self))
            logs.append(FrontApp(folder / "activities.txt", self))
        if self.role == "agent" and self.usagestats:
            logs.append(Dump("usagestats", folder / "usagestats.txt", self, "dumpsys usagestats -c"))
        for name, declared in wanted.items():
            if declared and declared.kind == "jsonl" and declared.device_path and name not in self.follow:
                logs.append(Dump(name, folder / f"{name}.jsonl", self, f"cat {shlex.quote(declared.device_path)}"))
        return logs

    def _database_paths(self, wanted: Wanted) -> dict[str, str]:
        paths = _DATABASES | {
            name: d.device_path for name, d in wanted.items() if d and d.kind not in ("jsonl", "folder")
        }
        return {kind: path for kind in wanted if kind not in self.copy and (path := paths.get(kind))}

    def _folder_paths(self, wanted: Wanted) -> dict[str, str]:
        paths = {name: d.device_path for name, d in wanted.items() if d and d.kind == "folder"}
        paths["files"] = self.folder
        return {kind: path for kind, path in paths.items() if path and kind not in self.copy}

    def snapshot_kinds(self, wanted: Wanted) -> Collection[str]:
        kinds = [*self._database_paths(wanted), *self._folder_paths(wanted), *declared_commands(wanted), *self.copy]
        return list(dict.fromkeys(kinds))

    def take_snapshot(self, kind: str, target: Path, files: Path | None, wanted: Wanted) -> None:
        if kind in self.copy:
            return super().take_snapshot(kind, target, files, wanted)
        if command := declared_commands(wanted).get(kind):
            return self._save_output(command, target)
        if folder := self._folder_paths(wanted).get(kind):
            return self._pull_listed_folder(folder.rstrip("/"), target)
        path = self._found(self._database_paths(wanted)[kind])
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

    def _save_output(self, command: str, target: Path) -> None:
        # adbutils appends a command of its own to learn the exit status, and adbd mixes errors into the output.
        enclosed = f"sh -c {shlex.quote(command.strip())} 2>/dev/null"
        with self.talking(enclosed) as adb:
            done = adb.shell2(enclosed, encoding=None, timeout=_TIMEOUT_S)
        if done.returncode:
            raise CaptureError(f"`{command.strip()}` ended with status {done.returncode}; try it in `adb shell`")
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(done.output)

    def _is_folder(self, path: str) -> bool:
        # With the slash, a link such as /sdcard is followed.
        return stat.S_ISDIR(self._mode(f"{path.rstrip('/')}/"))

    def _pull_listed_folder(self, folder: str, target: Path) -> None:
        def entries_of(path: str) -> list[Entry]:
            with self.talking("sync:") as adb:
                listed = adb.sync.list(f"{folder}/{path}")
            return [
                Entry(entry.path, entry.mode, round(entry.mtime.timestamp()) * SECOND_US, entry.size)
                for entry in listed
            ]

        def copy_file(path: str, copy: Path) -> None:
            with self.talking("sync:") as adb, copy.open("wb") as file:
                file.writelines(adb.sync.iter_content(f"{folder}/{path}"))

        # adbd lists a folder that is missing as an empty one.
        if not self._is_folder(folder):
            raise CaptureError(f"{folder} is not a folder on {self.name}; run `afteraction doctor`")
        capture_folder(entries_of, copy_file, target).write_into(target)

    def _found(self, path: str) -> str:
        """Where an app's file is. Without file-based encryption, some are in the device's own storage."""
        elsewhere = path.replace("/data/data/", "/data/user_de/0/", 1)
        if not stat.S_ISREG(self._mode(path)) and stat.S_ISREG(self._mode(elsewhere)):
            return elsewhere
        return path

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
                is_there = stat.S_ISREG(self._mode(self._found(path)))
                yield Finding(self.name, f"the {kind} database", None if is_there else remedy)
            for kind, path in self._folder_paths(wanted).items():
                remedy = f"{path} is not a folder; create it, or mend the path"
                yield Finding(self.name, f"the {kind} folder", None if self._is_folder(path) else remedy)
            if self.role == "agent":
                yield from self._examine_logs()
        except CaptureError as error:
            yield Finding(self.name, "reachable through adb", str(error))

    def _examine_logs(self) -> Iterator[Finding]:
        token = write_marker(self, "doctor")
        recent = self._text("logcat -b all -d -t 500")
        is_logging = any(token in line and "adbd" in line for line in recent.splitlines())
        remedy = f"adbd ignores {_LOGGING_PROPERTY}, which it has had since 2020; use a newer image"
        yield Finding(self.name, "adbd logs commands", None if is_logging else f"{remedy}, or no-adb stays unaudited")
        has_input = "add device" in self._text("getevent -p")
        yield Finding(self.name, "getevent sees input devices", None if has_input else _ROOT_REMEDY)

    def mark(self) -> str:
        """Runs a command that can be looked for in logcat, and gives its text."""
        marker = f"echo afteraction-{uuid.uuid4().hex[:12]}"
        self.shell(marker)
        return marker
