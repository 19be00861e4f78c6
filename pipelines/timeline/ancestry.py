"""Builds the process tree of one desktop from its events, in whatever order they come."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import orjson
import pyarrow as pa
import pyarrow.compute as pc

from afteraction.pipelines.timeline.episode import Episode, Listing
from afteraction.schemas.values import base_name

_COLUMNS = (
    "process_id",
    "parent_id",
    "ref",
    "process_pid",
    "process_name",
    "process_executable",
    "process_command_line",
    "user_name",
    "kind",
)
_BIRTHS = ("process.start", "process.fork")
_MOST_ANCESTORS = 64


@dataclass(slots=True)
class Process:
    parent_id: str | None
    ref: str
    pid: int | None = None
    name: str | None = None
    executable: str | None = None
    command_line: str | None = None
    user_name: str | None = None
    # The kind of the event that tells of it: one of its birth, or any other if it is older than the log.
    known_by: str | None = None
    started_us: int | None = None
    replaces_id: str | None = None
    sha256: str | None = None


class ProcessTree:
    def __init__(self) -> None:
        self.processes: dict[str, Process] = {}

    def add(self, events: pa.Table) -> None:
        ids = events["process_id"]
        if ids.null_count == len(ids):
            return
        births = events.filter(pc.is_in(events["kind"], pa.array(_BIRTHS)))
        extras = (births["ts"].cast(pa.int64()).to_pylist(), births["attrs"].to_pylist())
        for (process_id, *facts), started_us, attrs in zip(_rows(births), *extras, strict=True):
            if process_id:
                self._add_birth(process_id, Process(*facts), started_us, orjson.loads(attrs))
        first_mentions = pc.index_in(pc.unique(ids).drop_null(), ids.combine_chunks())
        for process_id, *facts in _rows(events.select(_COLUMNS).take(first_mentions)):
            known = self.processes.get(process_id)
            if known is None or (known.executable is None and known.known_by not in _BIRTHS):
                self.processes[process_id] = Process(*facts)

    def _add_birth(self, process_id: str, process: Process, started_us: int | None, attrs: Mapping[str, Any]) -> None:
        process.started_us = started_us
        process.replaces_id = attrs.get("replaces_id")
        process.sha256 = attrs.get("sha256")
        self.processes[process_id] = process
        # A parent that is older than the log is known only from what its children's records say of it.
        if process.parent_id and process.parent_id not in self.processes:
            executable = attrs.get("parent_executable")
            if process.known_by == "process.fork":
                executable = process.executable
            self.processes[process.parent_id] = Process(
                attrs.get("grandparent_id"),
                process.ref,
                attrs.get("parent_pid") or _pid_in(process.parent_id),
                base_name(executable) if executable else None,
                executable,
                attrs.get("parent_command_line"),
            )

    def link(self) -> None:
        """Settles the parent of each exec that replaces a program, once every event is in."""
        for process in self.processes.values():
            replaced = self.processes.get(process.replaces_id or "")
            if replaced and replaced.known_by == "process.start":
                process.parent_id = process.replaces_id
            elif replaced and replaced.known_by == "process.fork":
                # The fork names the true parent, where the exec may name launchd after the parent has exited.
                process.parent_id = replaced.parent_id

    def ancestors(self, process_id: str) -> list[str]:
        found: list[str] = []
        parent_id = self.processes[process_id].parent_id
        while parent_id and parent_id != process_id and parent_id not in found and len(found) < _MOST_ANCESTORS:
            found.append(parent_id)
            parent = self.processes.get(parent_id)
            parent_id = parent.parent_id if parent else None
        return found

    def children(self) -> dict[str | None, list[str]]:
        children: dict[str | None, list[str]] = {}
        for process_id, process in self.processes.items():
            children.setdefault(process.parent_id, []).append(process_id)
        return children

    def rows(self, origin: Mapping[str, Any], excused: set[str]) -> Iterator[dict[str, Any]]:
        for process_id, process in self.processes.items():
            yield {
                **origin,
                "ref": process.ref,
                "ts": process.started_us,
                "process_id": process_id,
                "parent_id": process.parent_id,
                "ancestors": self.ancestors(process_id),
                "pid": process.pid,
                "name": process.name,
                "executable": process.executable,
                "command_line": process.command_line,
                "user_name": process.user_name,
                "excused": process_id in excused,
                "sha256": process.sha256,
            }


class ProcessTrees:
    """One tree for each kind of log on each device."""

    def __init__(self) -> None:
        self._trees: defaultdict[tuple[str, str], ProcessTree] = defaultdict(ProcessTree)

    def add(self, listing: Listing, events: pa.Table) -> None:
        self._trees[listing.device.name, listing.entry.kind].add(events)

    def link(self) -> None:
        for tree in self._trees.values():
            tree.link()

    def children(self) -> dict[str, dict[str | None, list[str]]]:
        """For each device, the children of each process."""
        by_device: dict[str, dict[str | None, list[str]]] = {}
        for (device, _), tree in self._trees.items():
            by_device.setdefault(device, {}).update(tree.children())
        return by_device

    def rows(self, episode: Episode, excused: Mapping[str, set[str]]) -> Iterator[dict[str, Any]]:
        for (device, source), tree in self._trees.items():
            yield from tree.rows(episode.origin(episode.devices[device], source), excused.get(device, set()))


def _rows(events: pa.Table) -> Iterator[tuple[Any, ...]]:
    return zip(*(events[name].to_pylist() for name in _COLUMNS), strict=True)


def _pid_in(process_id: str) -> int | None:
    pid = process_id.partition(":")[0]
    return int(pid) if pid.isdecimal() and len(pid) < 10 else None
