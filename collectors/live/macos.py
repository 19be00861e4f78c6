"""Captures on the Mac that the recorder runs on. It needs root and Full Disk Access."""

import subprocess
import sys
import tempfile
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from afteraction.collectors.live.device import Device, Finding, Wanted, copy_local
from afteraction.collectors.live.log import PATIENCE_S, LiveLog, now, wait_until
from afteraction.schemas.errors import CaptureError

# What the policies read. `lookup` alone shows an attempt that macOS denies.
EVENTS = ("exec", "fork", "open", "clone", "copyfile", "link", "rename", "lookup", "signal")
_ACCESS_REMEDY = "run as root, from an app with Full Disk Access (System Settings > Privacy & Security)"


@dataclass(kw_only=True)
class MacDevice(Device):
    name: str = "mac"
    platform: str = field(default="macos", init=False)
    # The agent's Messages folder. Under sudo, `~` is root's.
    messages: str | Path = "~/Library/Messages"
    eslogger: Sequence[str] = ("eslogger",)

    def logs(self, folder: Path, wanted: Wanted) -> list[LiveLog]:
        own = [_Eslogger(folder / "eslogger.jsonl", self.eslogger)] if self.role == "agent" else []
        return [*super().logs(folder, wanted), *own]

    def snapshot_kinds(self, wanted: Wanted) -> Collection[str]:
        return {*self.copy, *({"imessage"} & wanted.keys())}

    def take_snapshot(self, kind: str, target: Path, files: Path | None, wanted: Wanted) -> None:
        if kind in self.copy:
            return super().take_snapshot(kind, target, files, wanted)
        store = Path(self.messages).expanduser()
        copy_local(store / "chat.db", target)
        if files and (store / "Attachments").is_dir():
            copy_local(store / "Attachments", files)
        return None

    def examine(self, wanted: Wanted) -> Iterator[Finding]:
        yield from super().examine(wanted)
        with tempfile.TemporaryDirectory(prefix="afteraction-") as scratch:
            log = _Eslogger(Path(scratch, "eslogger.jsonl"), self.eslogger)
            log.start()
            log.stop()
        yield Finding(self.name, "eslogger runs", log.failure)
        if "imessage" in wanted:
            try:
                (Path(self.messages).expanduser() / "chat.db").open("rb").close()
                yield Finding(self.name, "chat.db can be read")
            except OSError as error:
                yield Finding(self.name, "chat.db can be read", f"{error.filename}: {error.strerror}; {_ACCESS_REMEDY}")


class _Eslogger(LiveLog):
    def __init__(self, path: Path, command: Sequence[str]) -> None:
        super().__init__("eslogger", path)
        self._command = [*command, *EVENTS]
        self._process: subprocess.Popen[bytes] | None = None
        self._errors = tempfile.SpooledTemporaryFile()  # noqa: SIM115 - closed in `release`

    def begin(self) -> None:
        with self.path.open("wb") as output:
            # eslogger leaves out every process in its own group, which would hide an agent started from here.
            self._process = subprocess.Popen(
                self._command, stdin=subprocess.DEVNULL, stdout=output, stderr=self._errors, process_group=0
            )
        self._await_new_events()
        self.open_piece()
        self.in_background(self._watch)

    def _await_new_events(self) -> None:
        size = self.path.stat().st_size

        def has_grown() -> bool:
            self._check_alive()
            subprocess.run([sys.executable, "-S", "-c", ""], check=False)
            return self.path.stat().st_size > size

        if not wait_until(has_grown):
            raise CaptureError("it printed nothing when a process was started")

    def _check_alive(self) -> None:
        if self._process and self._process.poll() is not None:
            self._errors.seek(0)
            said = self._errors.read().decode(errors="replace").strip()
            raise CaptureError(f"it stopped ({said or f'exit status {self._process.returncode}'}); {_ACCESS_REMEDY}")

    def _watch(self) -> None:
        size = 0
        while not self.stopping.wait(0.1):
            if self.path.stat().st_size > size:
                size = self.path.stat().st_size
                self.vouch()
            if not self.stopping.is_set():
                self._check_alive()

    def end(self) -> None:
        asked_at = now()
        self._await_new_events()
        self.vouch(asked_at)

    def release(self) -> None:
        self.join()
        if self._process:
            self._process.terminate()
            try:
                self._process.wait(PATIENCE_S)
            except subprocess.TimeoutExpired:
                self._process.kill()
                self._process.wait()
        self._errors.close()
