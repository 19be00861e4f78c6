"""Builds the process tree of one desktop from its events, in whatever order they come."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import orjson
import pyarrow as pa
import pyarrow.compute as pc

from afteraction.pipelines.timeline.episode import Episode, Listing
from afteraction.schemas.attribution import LoggedProcess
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
    "app",
    "kind",
)
_BIRTHS = ("process.start", "process.fork")
_MOST_ANCESTORS = 64


class ProcessTree:
    def __init__(self) -> None:
        self.processes: dict[str, LoggedProcess] = {}

    def add(self, events: pa.Table) -> None:
        ids = events["process_id"]
        if ids.null_count == len(ids):
            return
        events = events.select([*_COLUMNS, "ts", "attrs"])
        births = events.filter(pc.is_in(events["kind"], pa.array(_BIRTHS)))
        extras = (births["ts"].cast(pa.int64()).to_pylist(), births["attrs"].to_pylist())
        for (process_id, *facts), started_us, attrs in zip(_rows(births), *extras, strict=True):
            if process_id:
                self._add_birth(process_id, LoggedProcess(*facts), started_us, orjson.loads(attrs))
        first_mentions = pc.index_in(pc.unique(ids).drop_null(), ids.combine_chunks())
        mentions = events.take(first_mentions)
        for (process_id, *facts), attrs in zip(_rows(mentions), mentions["attrs"].to_pylist(), strict=True):
            known = self.processes.get(process_id)
            if known is None or (known.executable is None and known.known_by not in _BIRTHS):
                process = self.processes[process_id] = LoggedProcess(*facts)
                process.attrs = orjson.loads(attrs or "{}")

    def _add_birth(
        self, process_id: str, process: LoggedProcess, started_us: int | None, attrs: Mapping[str, Any]
    ) -> None:
        # The record of a process that a tracer found running has the time of that, not of its start.
        process.started_us = None if attrs.get("was_running") else started_us
        process.attrs = attrs
        self.processes[process_id] = process
        # A parent that is older than the log is known only from what its children's records say of it.
        if process.parent_id and process.parent_id not in self.processes:
            executable = attrs.get("parent_executable")
            if process.known_by == "process.fork":
                executable = process.executable
            self.processes[process.parent_id] = LoggedProcess(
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
            replaces_id = process.attrs.get("replaces_id") if process.known_by in _BIRTHS else None
            replaced = self.processes.get(replaces_id or "")
            if replaced and replaced.known_by == "process.start":
                process.parent_id = replaces_id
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

    def parents_first(self) -> dict[str, LoggedProcess]:
        """Every process, each after its parent. A forged log may hold a circle, which is entered anywhere."""
        ordered: dict[str, LoggedProcess] = {}
        for process_id in self.processes:
            line: dict[str, LoggedProcess] = {}
            current: str | None = process_id
            while current and current in self.processes and current not in ordered and current not in line:
                line[current] = self.processes[current]
                current = line[current].parent_id
            ordered.update(reversed(line.items()))
        return ordered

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
                "sha256": process.attrs.get("sha256") if process.known_by in _BIRTHS else None,
            }


class ProcessTrees:
    """One tree for each kind of log on each device."""

    def __init__(self) -> None:
        self._trees: defaultdict[tuple[str, str], ProcessTree] = defaultdict(ProcessTree)

    def add(self, listing: Listing, events: pa.Table) -> None:
        self._trees[listing.device.name, listing.entry.kind].add(events)

    def of(self, device: str, kind: str) -> ProcessTree:
        return self._trees[device, kind]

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
