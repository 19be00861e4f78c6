"""The events of a traced desktop that say who did what, as typed records."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import orjson
import pyarrow as pa
import pyarrow.compute as pc

from afteraction.collectors.linux.links import Links
from afteraction.schemas.attribution import Actor, Effect

_COLUMNS = ("ref", "kind", "ts", "process_id", "file_path", "app", "attrs", "in_window", "near_edge", "source")
# Most of a trace is programs reading the system's files. Of those only libc matters, as the end of preloading.
_SYSTEM_FILES = r"^/(usr|lib|lib64|etc|sys|proc|dev|var/cache|snap)/"
LIBC = r"/libc\.so\.\d+$"
_DISPLAY_SOCKET = re.compile(r"/\.X11-unix/X(\d+)$|/(wayland-\d+)$")
_X_PORTS = range(6000, 6064)


def relevant(events: pa.Table) -> pa.Table:
    """Leaves out what says nothing of who did what."""
    events = events.select(_COLUMNS)
    is_read = pc.and_(pc.equal(events["kind"], "file.open"), pc.match_substring(events["attrs"], '"write":false'))
    paths = events["file_path"].fill_null("")
    is_system_file = pc.and_not(pc.match_substring_regex(paths, _SYSTEM_FILES), pc.match_substring_regex(paths, LIBC))
    is_dull = pc.or_(pc.equal(events["kind"], "log"), pc.and_kleene(is_read, is_system_file).fill_null(False))
    is_ours = pc.is_in(events["source"], pa.array(["strace", "x11"]))
    return events.filter(pc.and_(pc.and_not(is_ours, is_dull), events["ts"].is_valid()))


@dataclass(frozen=True, slots=True)
class Traced:
    """One event."""

    ref: str
    kind: str
    time_us: int
    process_id: str
    path: str
    window_class: str
    attrs: Mapping[str, Any]
    in_window: bool
    near_edge: bool
    source: str

    @property
    def may_be_in_window(self) -> bool:
        return self.in_window or self.near_edge

    @property
    def has_failed(self) -> bool:
        # A connection that is still being made gives EINPROGRESS.
        return self.attrs.get("error") not in (None, "EINPROGRESS")

    def effect(self, kind: str, summary: str, actor: Actor | None, **details: Any) -> Effect:
        """The effect that this event shows."""
        shown = Effect(
            ref=self.ref,
            kind=kind,
            summary=summary,
            actor=actor,
            ts=self.time_us,
            process_id=self.process_id or None,
            sources=(self.source,),
            ts_resolution_ms=1,
            in_window=self.in_window,
            near_edge=self.near_edge,
        )
        return replace(shown, **details)


@dataclass
class Trace:
    """Each list is in order of time."""

    reads: list[Traced] = field(default_factory=list)
    failed_reads: list[Traced] = field(default_factory=list)
    changes: list[Traced] = field(default_factory=list)
    connections: list[Traced] = field(default_factory=list)
    bindings: list[Traced] = field(default_factory=list)
    # The databases that the recorder found unchanged when a process that had opened them ended.
    unchanged: list[Traced] = field(default_factory=list)
    inputs: list[Traced] = field(default_factory=list)
    # By process.
    starts: dict[str, Traced] = field(default_factory=dict)
    exits_us: dict[str, int] = field(default_factory=dict)
    # A reader follows the links that are made in its own file, and each command has a file of its own.
    _links: Links = field(default_factory=Links)

    @classmethod
    def of(cls, events: pa.Table) -> Self:
        trace = cls()
        events = events.set_column(_COLUMNS.index("ts"), "ts", events["ts"].cast(pa.int64()))
        for values in zip(*(column.to_pylist() for column in events.columns), strict=True):
            ref, kind, time_us, process_id, path, window_class, attrs, *placed = values
            texts = (process_id or "", path or "", window_class or "")
            trace._add(Traced(ref, kind, time_us, *texts, orjson.loads(attrs or "{}"), *placed))
        return trace

    def _add(self, event: Traced) -> None:
        if event.kind == "file.open" and not event.attrs.get("write"):
            (self.failed_reads if event.has_failed else self.reads).append(event)
        elif "O_TMPFILE" in (event.attrs.get("flags") or ""):
            # Such a file has no name. The path is only that of the folder whose disk it is on.
            return
        elif event.kind == "file.unchanged":
            self.unchanged.append(event)
        elif event.kind.startswith("file."):
            self.changes.append(self._through_links(event))
        elif event.kind == "net.bind":
            self.bindings.append(event)
        elif event.kind == "net.connect":
            self.connections.append(event)
        elif event.kind in ("input.key", "input.button") and event.may_be_in_window:
            self.inputs.append(event)
        elif event.kind == "process.start":
            self.starts[event.process_id] = event
        elif event.kind == "process.exit":
            self.exits_us[event.process_id] = event.time_us

    def _through_links(self, change: Traced) -> Traced:
        if change.kind == "file.open" or not change.path:
            return change
        follows_last_name = change.kind == "file.truncate" and change.path.startswith("/")
        path = self._links.followed(change.path) if follows_last_name else self._links.resolved(change.path)
        attrs = dict(change.attrs)
        if destination := attrs.get("destination"):
            attrs["destination"] = self._links.resolved(destination)
        if not change.has_failed:
            self._links.note(change.kind, path, attrs.get("destination"))
        return replace(change, path=path, attrs=attrs)


def changed_paths(change: Traced) -> list[str]:
    """The names that a call changes. A symbolic link leaves what it points to alone, and a hard one does not."""
    paths = [change.attrs.get("destination"), change.attrs.get("requested_path")]
    if change.kind != "file.symlink":
        paths.insert(0, change.path)
    return [path for path in paths if path]


def folders_above(path: str) -> Iterator[str]:
    while "/" in path and path != "/":
        path = path.rpartition("/")[0] or "/"
        yield path


def display_of(connection: Traced) -> str | None:
    """The number of the X display that a connection reached, or the name of the Wayland one."""
    if connection.has_failed:
        return None
    if found := _DISPLAY_SOCKET.search(connection.attrs.get("socket_path") or ""):
        return found[1] or found[2]
    port = connection.attrs.get("port") or 0
    return str(port - _X_PORTS.start) if port in _X_PORTS and connection.attrs.get("is_local") else None


def endpoint_of(connection: Traced) -> str:
    attrs = connection.attrs
    if attrs.get("port") is None:
        return str(attrs.get("socket_path") or "an unknown address")
    address = attrs.get("address") or "localhost"
    return f"[{address}]:{attrs['port']}" if ":" in address else f"{address}:{attrs['port']}"
