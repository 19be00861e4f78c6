"""Picks out the logged events that are somebody's acts, and parses each command line once."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import orjson
import pyarrow as pa
import pyarrow.compute as pc

from afteraction.collectors.commands import Command, parse, program_name
from afteraction.collectors.commands.identity import true_names
from afteraction.pipelines.timeline.episode import Episode, Listing

# The kinds of event that carry a command line: one that a phone was asked to run, and one that a desktop started.
REQUEST = "adb.command"
START = "process.start"
INTERACTION = "input.interaction"
SIGNAL = "process.signal"

_READ_COLUMNS = ("ref", "kind", "process_command_line", "process_name", "process_id", "app", "attrs")
_PLACED_COLUMNS = ("ts_error_ms", "in_window", "near_edge", "excused")
# A thousand copies of one program must not cost a million parses. The first name seen is the likeliest original.
_MOST_NAMES = 16


@dataclass(slots=True, eq=False)
class Act:
    """An event that the harness may excuse, that may blind a log, or that a source joins with its rows."""

    listing: Listing
    time_us: int | None
    ref: str
    kind: str
    command_line: str
    process_id: str | None
    attrs: dict[str, Any]
    ts_error_ms: float | None
    in_window: bool | None
    near_edge: bool
    is_excused: bool
    commands: list[Command] = field(default_factory=list)

    @property
    def device(self) -> str:
        return self.listing.device.name

    @property
    def is_windows(self) -> bool:
        return self.listing.device.described.platform == "windows" and self.kind == START

    def blinded_logs(self) -> list[str]:
        """The names, as in `commands.blinds`, of the logs that it clears or stops."""
        # Signal 0 only asks whether a process is there.
        if self.kind == SIGNAL and self.attrs.get("signal") != 0:
            return [program_name(self.attrs.get("target_executable") or "")]
        return [command.blinds for command in self.commands if command.blinds]

    def read_as(self, program: str | None) -> None:
        """Adds the commands that the line runs if its first word is that program."""
        arguments = self.attrs.get("args")
        if self.command_line or arguments:
            cwd = self.attrs.get("cwd")
            self.commands += parse(self.command_line, windows=self.is_windows, args=arguments, program=program, cwd=cwd)


class Acts:
    """The acts in all of an episode's logs."""

    def __init__(self, episode: Episode) -> None:
        self.all: list[Act] = []
        joined = {kind for listing in episode.listings for kind in listing.kind.joins_events}
        self._kinds = pa.array([REQUEST, START, INTERACTION, SIGNAL, *joined])
        # The starts of each executable, by its hash and then by its name.
        self._by_hash: defaultdict[str, defaultdict[str, list[Act]]] = defaultdict(lambda: defaultdict(list))

    def observe(self, listing: Listing, events: pa.Table) -> None:
        is_act = pc.is_in(events["kind"], self._kinds)
        if not pc.any(is_act).as_py():
            return
        found = events.select(["ts", *_READ_COLUMNS, *_PLACED_COLUMNS]).filter(is_act)
        columns = [found["ts"].cast(pa.int64()), *found.columns[1:]]
        for values in zip(*(column.to_pylist() for column in columns), strict=True):
            time_us, ref, kind, line, name, process_id, app, attrs, *placed = values
            act = Act(listing, time_us, ref, kind, line or "", process_id, orjson.loads(attrs or "{}"), *placed)
            self.all.append(act)
            if kind == REQUEST:
                act.read_as(None)
            elif kind == START:
                self._read_start(act, name, app)

    def _read_start(self, act: Act, file_name: str | None, signing_id: str | None) -> None:
        names = true_names(file_name, signing_id, act.attrs)
        for name in names:
            act.read_as(name)
        if act.attrs.get("sha256") and names[0]:
            self._by_hash[act.attrs["sha256"]][program_name(names[0])].append(act)

    def read_copies(self) -> None:
        """Reads each start again under the other names that its executable has in the log. Call it once, at the end."""
        for by_name in self._by_hash.values():
            for own_name, acts in by_name.items():
                for other_name in _other_names(by_name, own_name):
                    for act in acts:
                        act.read_as(other_name)


def _other_names(by_name: dict[str, list[Act]], own_name: str) -> list[str]:
    return [name for name in islice(by_name, _MOST_NAMES) if name != own_name]


def command_rows(episode: Episode, acts: Sequence[Act]) -> Iterator[dict[str, Any]]:
    """Gives the rows of the table `commands`."""
    for act in acts:
        origin = episode.origin(act.listing.device, act.listing.entry.kind) if act.commands else {}
        for position, command in enumerate(act.commands):
            yield {
                **vars(command),
                **origin,
                "ref": act.ref,
                "ts": act.time_us,
                "kind": act.kind,
                "process_id": act.process_id,
                "position": position,
                "words": " ".join((command.program or "?", *command.args)),
                "on_phone": command.on_phone or act.kind == REQUEST,
                "in_window": act.in_window,
                "near_edge": act.near_edge,
                "excused": act.is_excused,
            }
