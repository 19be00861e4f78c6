"""Picks out the logged events that are somebody's acts, and parses each command line once."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

import orjson
import pyarrow as pa
import pyarrow.compute as pc

from afteraction.collectors.commands import Command, parse, program_name
from afteraction.collectors.commands.identity import true_names
from afteraction.collectors.commands.unknowns import with_unknown_ends
from afteraction.collectors.places import is_users_own
from afteraction.pipelines.timeline.ancestry import ProcessTrees
from afteraction.pipelines.timeline.episode import Episode, Listing
from afteraction.pipelines.timeline.own_files import OwnFiles
from afteraction.schemas.commands import INTERACTIVE, OWN_FILE, STANDARD_INPUT

# The kinds of event that carry a command line: one that a phone was asked to run, and one that a desktop started.
REQUEST = "adb.command"
START = "process.start"
INTERACTION = "input.interaction"
SIGNAL = "process.signal"

_READ_COLUMNS = ("ref", "kind", "process_command_line", "process_name", "process_id", "app", "attrs")
_PROCESS_COLUMNS = ("process_executable", "process_pid")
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
    executable: str | None = None
    pid: int | None = None
    commands: list[Command] = field(default_factory=list)
    # It is a signal to a process that the agent started itself, which cannot be what writes a log.
    ends_own_job: bool = False

    @property
    def device(self) -> str:
        return self.listing.device.name

    @property
    def is_windows(self) -> bool:
        return self.listing.device.described.platform == "windows" and self.kind == START

    @property
    def is_on_mac_or_windows(self) -> bool:
        return self.listing.device.described.platform in ("macos", "windows")

    def blinded_logs(self) -> list[str]:
        """The names, as in `commands.blinds`, of the logs that it clears or stops."""
        # Signal 0 only asks whether a process is there.
        if self.kind == SIGNAL and self.attrs.get("signal") != 0 and not self.ends_own_job:
            return [program_name(self.attrs.get("target_executable") or "")]
        return [command.blinds for command in self.commands if command.blinds]

    def read_as(self, program: str | None) -> None:
        """Adds the commands that the line runs if its first word is that program."""
        arguments = self.attrs.get("args")
        if arguments and "cut_args" in self.attrs:
            arguments = with_unknown_ends(arguments, self.attrs["cut_args"])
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
        found = events.select(["ts", *_READ_COLUMNS, *_PLACED_COLUMNS, *_PROCESS_COLUMNS]).filter(is_act)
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
        if act.commands and _runs_own_program(act):
            act.commands[0] = replace(act.commands[0], unseen=OWN_FILE, script=act.commands[0].script or act.executable)
        if act.attrs.get("sha256") and names[0]:
            self._by_hash[act.attrs["sha256"]][program_name(names[0])].append(act)

    def read_copies(self) -> None:
        """Reads each start again under the other names that its executable has in the log. Call it once, at the end."""
        for by_name in self._by_hash.values():
            for own_name, acts in by_name.items():
                for other_name in _other_names(by_name, own_name):
                    for act in acts:
                        act.read_as(other_name)


def _runs_own_program(act: Act) -> bool:
    """Whether the program lies among a user's own files, and no publisher has signed it."""
    is_signed = act.attrs.get("platform_binary") or act.attrs.get("team_id")
    return act.is_on_mac_or_windows and not is_signed and is_users_own(act.executable or "")


def _follow_own_files(episode: Episode, acts: Sequence[Act]) -> None:
    """Revises each command by what the agent had made or started before it. It needs the episode's actors."""
    written: defaultdict[str, list[str]] = defaultdict(list)
    for device, _, effect in episode.effects:
        if effect.kind == "file.written" and effect.target and effect.actor in ("agent", None):
            written[device.name].append(effect.target)
    files = {name: OwnFiles(written[name]) for name in {act.device for act in acts if act.is_on_mac_or_windows}}
    jobs: set[tuple[str, int | None, str | None]] = set()
    for act in sorted(acts, key=lambda act: act.time_us or 0):
        if act.kind == SIGNAL:
            act.ends_own_job = (act.device, act.attrs.get("target_pid"), act.attrs.get("target_executable")) in jobs
        if act.kind != START or not act.is_on_mac_or_windows or act.is_excused:
            continue
        found = episode.actors.get((act.device, act.process_id or ""))
        actor = found.actor if found else None
        if actor != "system":
            act.commands = files[act.device].follow(act.commands, act.executable)
        if actor == "agent" and act.in_window:
            jobs.add((act.device, act.pid, act.executable))


def _follow_shown_code(acts: Sequence[Act], trees: ProcessTrees) -> None:
    """An interpreter's code is not unseen where its parent's line shows all of it, as in `echo 1+2 | python3`."""
    starts: dict[tuple[str, str | None], Act] = {}
    for act in sorted(acts, key=lambda act: act.time_us or 0):
        if not (act.kind == START and act.is_on_mac_or_windows and act.in_window and act.process_id and act.commands):
            continue
        starts[act.device, act.process_id] = act
        own = act.commands[0]
        process = trees.of(act.device, act.listing.entry.kind).processes.get(act.process_id)
        parent = starts.get((act.device, process.parent_id)) if process else None
        is_given_code = own.unseen in (STANDARD_INPUT, INTERACTIVE) or own.script_path is not None
        if parent is None or own.language is None or not is_given_code or _runs_own_program(act):
            continue
        alike = [other for other in parent.commands if (other.language, other.args) == (own.language, own.args)]
        if alike and not any(other.unseen for other in alike):
            act.commands[0] = replace(own, unseen=None, is_interactive=False)


def _other_names(by_name: dict[str, list[Act]], own_name: str) -> list[str]:
    return [name for name in islice(by_name, _MOST_NAMES) if name != own_name]


def command_rows(episode: Episode, acts: Sequence[Act], trees: ProcessTrees) -> Iterator[dict[str, Any]]:
    """Gives the rows of the table `commands`."""
    _follow_own_files(episode, acts)
    _follow_shown_code(acts, trees)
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
