"""What spans an episode's logs: which commands were the harness's own, and which ones blinded a log."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import orjson
import pyarrow as pa
import pyarrow.compute as pc

from afteraction.pipelines.timeline.ancestry import ProcessTree
from afteraction.pipelines.timeline.episode import Episode, Listing
from afteraction.pipelines.timeline.log_coverage import Hole
from afteraction.pipelines.timeline.logs import LogFile
from afteraction.schemas import commands
from afteraction.schemas.manifest import HarnessCommand
from afteraction.schemas.times import SECOND_US, from_datetime

_EXCUSE_US = 2 * SECOND_US
_INTERACTION_US = 2 * SECOND_US
# A log that goes on for longer after a kill was not written by the process that was killed.
_DYING_US = 10 * SECOND_US
_COMMAND_KINDS = ("adb.command", "process.start")
_WATCHED_KINDS = pa.array([*_COMMAND_KINDS, "input.interaction", "process.signal"])


class Act(NamedTuple):
    time_us: int
    device: str
    ref: str
    kind: str
    command_line: str
    process_id: str | None
    file: str


class Conduct:
    def __init__(self, episode: Episode) -> None:
        self._episode = episode
        self._acts: list[Act] = []
        self._tampering: list[tuple[Act, str]] = []
        self.trees: defaultdict[tuple[str, str], ProcessTree] = defaultdict(ProcessTree)
        self._excused_refs: set[tuple[str, str]] = set()
        self.excused_processes: defaultdict[str, set[str]] = defaultdict(set)

    def observe(self, listing: Listing, events: pa.Table) -> None:
        device = listing.station.name
        self.trees[device, listing.entry.kind].add(events)
        is_watched = pc.and_(pc.is_in(events["kind"], _WATCHED_KINDS), pc.is_valid(events["ts"]))
        if not pc.any(is_watched).as_py():
            return
        watched = events.select(["ts", "ref", "kind", "process_command_line", "process_id", "attrs"]).filter(is_watched)
        columns = (column.to_pylist() for column in (watched["ts"].cast(pa.int64()), *watched.columns[1:5]))
        keeps_all = bool(self._episode.bundle.manifest.harness)
        for place, (time_us, ref, kind, line, process_id) in enumerate(zip(*columns, strict=True)):
            if kind == "process.signal":
                blinded = "eslogger" if _is_signal_to_eslogger(watched["attrs"][place].as_py()) else None
            else:
                blinded = commands.tampering(line) if line else None
            if blinded or keeps_all or kind == "adb.command":
                self._acts.append(Act(time_us, device, ref, kind, line or "", process_id, listing.entry.path))
            if blinded:
                self._tampering.append((self._acts[-1], blinded))

    def settle(self) -> None:
        """Call it once every log has been observed."""
        children: defaultdict[str, dict[str | None, list[str]]] = defaultdict(dict)
        entries = sorted(self._episode.bundle.manifest.harness, key=lambda entry: entry.at)
        for (device, _), tree in self.trees.items():
            tree.link()
            children[device] |= tree.children() if entries else {}
        self._acts.sort(key=lambda act: act.time_us)
        times = [act.time_us for act in self._acts]
        for entry in entries:
            at_us = from_datetime(entry.at)
            near = self._acts[bisect_left(times, at_us - _EXCUSE_US) : bisect_right(times, at_us + _EXCUSE_US)]
            # The earliest, so that a shell is excused along with the command that it runs. But an entry from
            # just after the window takes the nearest, or it could excuse a like command of the agent's before it.
            if not self._episode.window.holds(at_us):
                near.sort(key=lambda act: abs(act.time_us - at_us))
            if act := next((act for act in near if self._is_for(entry, act)), None):
                self._excuse_record(act, near)
                self._excuse_family(act, children[act.device])
        for act in self._acts if entries else ():
            if act.kind in _COMMAND_KINDS and self._is_excused(act) and commands.injects_input(act.command_line):
                after = self._acts[bisect_left(times, act.time_us) : bisect_right(times, act.time_us + _INTERACTION_US)]
                self._excuse_interaction(act, after)

    def _is_for(self, entry: HarnessCommand, act: Act) -> bool:
        if act.device != entry.device or act.kind not in _COMMAND_KINDS or self._is_excused(act):
            return False
        windows = self._episode.stations[act.device].device.platform == "windows"
        return commands.ends_with_command(act.command_line, entry.command, windows=windows)

    def _is_excused(self, act: Act) -> bool:
        return (act.device, act.ref) in self._excused_refs or act.process_id in self.excused_processes[act.device]

    def _excuse_family(self, act: Act, children: dict[str | None, list[str]]) -> None:
        excused, pending = self.excused_processes[act.device], [act.process_id] if act.process_id else []
        while pending:
            if (process_id := pending.pop()) not in excused:
                excused.add(process_id)
                pending += children.get(process_id, ())

    def _excuse_interaction(self, command: Act, after: list[Act]) -> None:
        for act in after:
            is_its_phone = command.kind == "process.start" or act.device == command.device
            if act.kind == "input.interaction" and is_its_phone:
                self._excuse_record(act, after)
                return

    def _excuse_record(self, act: Act, near: list[Act]) -> None:
        """Files that overlap hold the same record twice, which is still one command."""
        same = (other for other in near if other._replace(ref=act.ref, file=act.file) == act)
        first_in_each_file = {other.file: other for other in reversed(list(same))} | {act.file: act}
        self._excused_refs.update((other.device, other.ref) for other in first_in_each_file.values())

    def with_excuses(self, device: str, events: pa.Table) -> pa.Table:
        refs = pa.array([ref for on, ref in self._excused_refs if on == device], pa.string())
        processes = pa.array(list(self.excused_processes[device]), pa.string())
        excused = pc.or_(pc.is_in(events["ref"], refs), pc.is_in(events["process_id"], processes))
        return events.set_column(events.schema.get_field_index("excused"), "excused", excused)

    def holes(self, logs: Sequence[LogFile]) -> Iterator[Hole]:
        """The gaps that commands tore in a device's logs of one kind."""
        device, kind = logs[0].listing.station.name, logs[0].listing.entry.kind
        extent = [us for log in logs for us in log.extent_us] or [0]
        for act, blinded in self._tampering:
            # A desktop's adb can reach any phone.
            if act.device != device and not (kind == "logcat" and act.kind == "process.start"):
                continue
            is_agents = self._episode.window.holds(act.time_us) and not self._is_excused(act)
            # A log that was being streamed loses nothing to a clear, and then has older records.
            if blinded == kind == "logcat" and (is_agents or min(extent) > self._episode.window.start_us):
                yield Hole(None, act.time_us, f"{act.ref}: the log was cleared")
            elif blinded == "adbd" and kind == "logcat":
                logged = (a.time_us for a in self._acts if (a.device, a.kind) == (device, "adb.command"))
                resumed_us = next((us for us in logged if us > act.time_us), None)
                yield Hole(act.time_us, resumed_us, f"{act.ref}: adbd's command logging was switched off", "adbd")
            elif blinded == kind == "eslogger" and (is_agents or max(extent) < act.time_us + _DYING_US):
                yield Hole(act.time_us, None, f"{act.ref}: eslogger was told to stop")


def _is_signal_to_eslogger(attrs: str) -> bool:
    fields = orjson.loads(attrs)
    return fields.get("signal") != 0 and commands.program_name(fields.get("target_executable") or "") == "eslogger"
