"""Captures on the Windows PC that the recorder runs on. It needs an administrator's rights, and Sysmon."""

import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path

from afteraction.collectors.live.device import Device, Finding, Wanted
from afteraction.collectors.live.log import LiveLog, now
from afteraction.schemas.errors import CaptureError

SYSMON_CONFIGURATION = Path(__file__).with_name("sysmon.xml")
_SYSMON = "Microsoft-Windows-Sysmon/Operational"
# The parents of the episode's processes mostly start before it. The System log is quiet, and must not come out empty.
_HISTORY = {_SYSMON: timedelta(minutes=10), "System": timedelta(days=1)}


@dataclass(kw_only=True)
class WindowsDevice(Device):
    name: str = "pc"
    platform: str = field(default="windows", init=False)
    wevtutil: Sequence[str] = ("wevtutil",)
    # Sysmon writes a DNS query about a second after it was made.
    settle_s: float = 3.0

    def run_wevtutil(self, *arguments: str) -> bytes:
        try:
            done = subprocess.run([*self.wevtutil, *arguments], capture_output=True, timeout=120, check=False)
        except (OSError, subprocess.TimeoutExpired) as error:
            raise CaptureError(f"wevtutil cannot be run ({error}); record on the Windows PC itself") from None
        if done.returncode:
            said = " ".join(done.stderr.decode(errors="replace").split())
            raise CaptureError(f"wevtutil failed ({said}); run as an administrator, with Sysmon installed")
        return done.stdout

    def logs(self, folder: Path, wanted: Wanted) -> list[LiveLog]:
        channels = ((_SYSMON, "sysmon.evtx"), ("System", "system.evtx")) if self.role == "agent" else ()
        return [*super().logs(folder, wanted), *(_Channel(folder / name, self, channel) for channel, name in channels)]

    def examine(self, wanted: Wanted) -> Iterator[Finding]:
        yield from super().examine(wanted)
        for event_id, what in ((1, "process starts"), (22, "DNS queries")):
            try:
                latest = self.run_wevtutil("qe", _SYSMON, f"/q:*[System[EventID={event_id}]]", "/c:1", "/rd:true")
                remedy = None if latest.strip() else f'it has logged none; run: sysmon -c "{SYSMON_CONFIGURATION}"'
            except CaptureError as error:
                remedy = f'{error}: sysmon -accepteula -i "{SYSMON_CONFIGURATION}"'
            yield Finding(self.name, f"Sysmon logs {what}", remedy)


class _Channel(LiveLog):
    """Windows keeps the log itself, so it is exported once at the end."""

    def __init__(self, path: Path, device: WindowsDevice, channel: str) -> None:
        super().__init__("sysmon", path)
        self._device, self._channel = device, channel

    def begin(self) -> None:
        self.open_piece()

    def end(self) -> None:
        asked_at, since = now(), self.pieces[0].started_at - _HISTORY[self._channel]
        self.stopping.wait(self._device.settle_s if self._channel == _SYSMON else 0)
        # Only by time: any other filter would leave holes in the record ids, which read as loss.
        query = f"/q:*[System[TimeCreated[@SystemTime>='{since:%Y-%m-%dT%H:%M:%S}.000Z']]]"
        self._device.run_wevtutil("epl", self._channel, str(self.path), query, "/ow:true")
        self.vouch(asked_at)
