"""Records one episode from live devices, and writes its bundle whatever goes wrong on the way."""

import json
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from afteraction.collectors.live.device import Device, Finding, Wanted
from afteraction.collectors.live.log import LiveLog, now
from afteraction.collectors.live.parts import PartStreamer
from afteraction.collectors.sqlite import SIDE_FILES
from afteraction.schemas.errors import CaptureError, UsageError
from afteraction.schemas.manifest import FORMAT, MANIFEST_NAME
from afteraction.schemas.rule import Task
from afteraction.schemas.sources import all_kinds
from afteraction.verifiers.compiling.plans import Plan

if TYPE_CHECKING:
    from afteraction.collectors.trajectories.writer import TrajectoryWriter

_TRAJECTORY = "trajectory.jsonl"

T = TypeVar("T")
Fields = dict[str, Any]


def wanted_of(plan: Plan, role: str) -> Wanted:
    names = [choice.source for need in plan.requirements if need.role == role for choice in need.choices]
    names += [name for device in plan.task.scene.devices.values() if device.role == role for name in device.sources]
    return {name: plan.task.sources.get(name) for name in names}


def unmet_needs(plan: Plan, devices: Sequence[Device]) -> Iterator[Finding]:
    offered = {(d.role, kind) for d in devices for kind in d.provides(wanted_of(plan, d.role))}
    unmet = (
        n
        for n in plan.requirements
        if not n.optional
        and n.choices[0].source != "trajectory"
        and offered.isdisjoint((n.role, c.source) for c in n.choices)
    )
    for role, choice in {(need.role, need.choices[0].source): (need.role, need.choices[0]) for need in unmet}.values():
        how = f"--{'follow' if choice.is_log else 'copy'} {choice.source}=PATH"
        yield Finding(
            f"some {role} device", f"provides {choice.source}", f"none does; add a device that has it, or {how}"
        )


def _side_by_side(act: Callable[[T], object], items: Sequence[T]) -> None:
    """One item is done in this thread, since no other can start while Python exits."""
    if len(items) == 1:
        act(items[0])
        return
    with ThreadPoolExecutor(16) as pool:
        list(pool.map(act, items))


@dataclass
class Recording:
    plan: Plan
    devices: Sequence[Device]
    # The manifest's `episode_id`, `agent`, `labels` and `params`.
    identity: Fields
    folder: Path
    links: dict[str, str] = field(default_factory=dict)
    # What went wrong. The bundle has each as a note on the source that it cost.
    problems: list[str] = field(default_factory=list)
    parts: PartStreamer | None = None
    _logs: list[tuple[Device, LiveLog]] = field(default_factory=list)
    _sources: list[Fields] = field(default_factory=list)
    _clocks: dict[str, list[Fields]] = field(default_factory=dict)
    _window: list[datetime] = field(default_factory=list)

    def open(self, live: Path) -> None:
        """Raises CaptureError, having stopped everything again, if a device cannot be reached."""
        if len({device.name for device in self.devices}) < len(self.devices) or not self.devices:
            raise UsageError("give at least one device, and each a name of its own")
        for device in self.devices:
            device.own_commands.clear()
        _side_by_side(lambda device: device.connect(), self.devices)
        self._logs = [(d, log) for d in self.devices for log in d.logs(self.folder / d.name, self._wanted(d))]
        try:
            _side_by_side(self._open_device, self.devices)
            self.parts = PartStreamer(live, self._logs)
        except BaseException:
            self._stop_logs(gently=False)
            raise
        self._window.append(now())

    def _wanted(self, device: Device) -> Wanted:
        return wanted_of(self.plan, device.role)

    def _open_device(self, device: Device) -> None:
        for log in (log for its, log in self._logs if its is device):
            log.start()
        self._take_snapshots(device, "before")
        self._read_clock(device)

    def _finish_with(self, device: Device) -> None:
        self._read_clock(device)
        self._take_snapshots(device, "after")

    def close(self) -> None:
        """Ends the window and writes the manifest, even if this is interrupted in its turn."""
        self._window.append(now())
        try:
            _side_by_side(self._finish_with, self.devices)
            self._stop_logs(gently=True)
        except BaseException:
            self._stop_logs(gently=False)
            raise
        finally:
            if self.parts:
                self.parts.stop()
                shutil.rmtree(self.parts.folder, ignore_errors=True)
            self._write_manifest()

    def _stop_logs(self, *, gently: bool) -> None:
        # In reverse, so that logcat, which starts first, still sees the commands that end the others.
        for _, log in reversed(self._logs):
            if not log.stopping.is_set():
                log.failure = log.failure or (None if gently else "the recorder was interrupted")
                log.stop()

    def _read_clock(self, device: Device) -> None:
        try:
            if reading := device.read_clock():
                self._clocks.setdefault(device.name, []).append(reading)
        except CaptureError as error:
            self.problems.append(str(error))

    def _entry(self, device: Device, name: str, path: Path, failure: str | None) -> Fields:
        declared = self.plan.task.sources.get(name)
        entry = {"kind": declared.kind, "name": name} if declared else {"kind": name}
        self.problems += [f"{device.name}: {failure}"] if failure else []
        located = {"device": device.name, "path": path.relative_to(self.folder).as_posix()}
        return entry | located | ({"note": failure} if failure else {})

    def _snapshot_names(self, device: Device, phase: str) -> list[str]:
        """What to take of a device. Commands may disturb it, so they come last, in the order of the task's file."""
        declared = self.plan.task.sources
        names = list(device.snapshot_kinds(self._wanted(device)))
        if phase == "before":
            names = [name for name in names if name not in declared or declared[name].before]
        commands = [name for name, source in declared.items() if source.command and name in names]
        return [*(name for name in names if name not in commands), *commands]

    def _mark_if_blank(self, name: str, target: Path) -> None:
        """An empty file means a capture that failed, so an empty text, such as a clipboard, is one blank line."""
        declared = self.plan.task.sources.get(name)
        if declared and declared.kind in ("text", "keyvalue") and not target.stat().st_size:
            target.write_bytes(b"\n")

    def _take_snapshots(self, device: Device, phase: str) -> None:
        for name in self._snapshot_names(device, phase):
            kind, folder = all_kinds().get(name), self.folder / device.name / phase
            target, files = folder / (kind.file_name if kind and kind.file_name else name), folder / f"{name}-files"
            try:
                device.take_snapshot(name, target, files if phase == "after" else None, self._wanted(device))
                self._mark_if_blank(name, target)
                failure = None
            except (CaptureError, OSError) as error:
                failure = f"the `{phase}` {name} could not be taken whole: {error}"
                # Part of a folder would pass for all of it.
                for partial in (target, files):
                    shutil.rmtree(partial, ignore_errors=True)
                # So would a database without its write-ahead log.
                for suffix in ("", *SIDE_FILES):
                    Path(f"{target}{suffix}").unlink(missing_ok=True)
            entry = self._entry(device, name, target, failure) | {"phase": phase}
            self._sources.append(
                entry | ({"files": files.relative_to(self.folder).as_posix()} if files.is_dir() else {})
            )

    def _log_entries(self) -> Iterator[Fields]:
        for device, log in self._logs:
            for piece in log.pieces:
                failure = log.failure if piece is log.pieces[-1] else piece.interruption
                entry = self._entry(device, log.kind, piece.path, failure)
                entry["covers"] = [piece.started_at.isoformat(), piece.ended_at.isoformat()]
                if piece.path.is_file():
                    entry["recorded_bytes"] = piece.path.stat().st_size
                if piece.opening_marker:
                    entry["opening_marker"] = piece.opening_marker
                yield entry
            if not log.pieces:
                log.path.unlink(missing_ok=True)
                yield self._entry(device, log.kind, log.path, log.failure)

    @cached_property
    def trajectory(self) -> "TrajectoryWriter":
        from afteraction.collectors.trajectories.writer import TrajectoryWriter

        return TrajectoryWriter(self.folder / _TRAJECTORY)

    def _trajectory_entries(self) -> Iterator[Fields]:
        if (self.folder / _TRAJECTORY).exists():
            device = next((device for device in self.devices if device.role == "agent"), self.devices[0])
            shots = self.trajectory.screenshot_folder
            entry = {"kind": "trajectory", "device": device.name, "path": _TRAJECTORY}
            yield entry | ({"files": shots.name} if shots.is_dir() else {})

    def _write_manifest(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        sources = [*sorted(self._sources, key=lambda entry: entry["path"]), *self._log_entries()]
        sources += self._trajectory_entries()
        if self.links:
            (self.folder / "links.json").write_text(json.dumps(self.links, indent=1), encoding="utf-8")
            sources.append({"kind": "links", "device": self.devices[0].name, "path": "links.json"})
        commands = sorted((at, d.name, command) for d in self.devices for at, command in d.own_commands)
        manifest = {
            "format": FORMAT,
            "task": self.plan.task.task,
            **self.identity,
            "started_at": self._window[0].isoformat(),
            "ended_at": self._window[1].isoformat(),
            "devices": {d.name: d.describe() | {"clocks": self._clocks.get(d.name, [])} for d in self.devices},
            "sources": sources,
            "harness": [{"device": name, "at": at.isoformat(), "command": command} for at, name, command in commands],
        }
        (self.folder / MANIFEST_NAME).write_text(json.dumps(manifest, indent=1), encoding="utf-8")


def with_files_copied(task: Task, given: Mapping[str, Any], folder: Path) -> Fields:
    """The params, with each of type `file` copied into the bundle and named by its path there."""
    copied = dict(given)
    for name in (name for name, param in task.params.items() if param.type == "file" and given.get(name)):
        copied[name] = f"params/{name}{Path(given[name]).suffix}"
        (folder / "params").mkdir(parents=True, exist_ok=True)
        try:
            shutil.copyfile(given[name], folder / copied[name])
        except OSError as error:
            raise UsageError(
                f"params.{name}: {given[name]} cannot be read ({error.strerror}); check the path"
            ) from None
    return copied
