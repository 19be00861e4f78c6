"""Works out which logged commands were the harness's own, from the manifest's `harness` entries."""

import re
from bisect import bisect_left
from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc

from afteraction.collectors.commands import ends_with_command
from afteraction.collectors.commands.parsing import without_transport
from afteraction.collectors.linux.attribution.runner import Periods
from afteraction.pipelines.timeline.commands import INTERACTION, REQUEST, START, Act
from afteraction.pipelines.timeline.episode import Episode
from afteraction.schemas.manifest import HarnessCommand
from afteraction.schemas.times import SECOND_US, from_datetime

_EXCUSE_US = 2 * SECOND_US
_INTERACTION_US = 2 * SECOND_US
# Bounds the work for one entry, where a bundle packs thousands of like commands into one second.
_MOST_RIVALS = 64
_NOT_A_WORD = re.compile(r"\W+")

# For each device, the children of each process.
Children = Mapping[str, Mapping[str | None, Sequence[str]]]


def _time_us(act: Act) -> int:
    return act.time_us or 0


def _ending(line: str) -> str:
    """A line's letters and digits, backwards. Lines that end alike then sort together, however they are quoted."""
    return _NOT_A_WORD.sub("", without_transport(line))[::-1]


def _record_of(act: Act) -> tuple[object, ...]:
    return act.time_us, act.device, act.kind, act.command_line, act.process_id


class HarnessExcuses:
    """Marks acts as excused, and then knows the events and processes that are."""

    def __init__(self, episode: Episode, acts: Sequence[Act], children: Children) -> None:
        self._window = episode.window
        self._children = children
        self._devices = episode.bundle.manifest.devices
        self.processes: defaultdict[str, set[str]] = defaultdict(set)
        self._refs: defaultdict[str, list[str]] = defaultdict(list)
        entries = sorted(episode.bundle.manifest.harness, key=lambda entry: entry.at)
        if not entries:
            return
        timed = sorted((act for act in acts if act.time_us is not None), key=_time_us)
        self._index(timed)
        for entry in entries:
            self._apply(entry)
        for act in acts:
            act.is_excused = self._is_excused(act)
        self._excuse_interactions(timed)

    def _index(self, acts: Sequence[Act]) -> None:
        self._commands = sorted((act for act in acts if act.kind in (REQUEST, START)), key=_by_ending)
        self._endings = [_by_ending(act) for act in self._commands]
        self._candidates: dict[tuple[str, str], deque[Act]] = {}
        self._twins: defaultdict[tuple[object, ...], list[Act]] = defaultdict(list)
        for act in acts:
            self._twins[_record_of(act)].append(act)

    def _candidates_for(self, entry: HarnessCommand) -> deque[Act]:
        """The acts that end with an entry's command, in order of time. Entries that are alike share one queue."""
        key = (entry.device, entry.command)
        if key not in self._candidates:
            ending = _ending(entry.command)
            first = bisect_left(self._endings, (entry.device, ending))
            last = bisect_left(self._endings, (entry.device, f"{ending}\U0010ffff"))
            alike = sorted(self._commands[first:last], key=_time_us)
            fitting = (a for a in alike if ends_with_command(a.command_line, entry.command, windows=a.is_windows))
            self._candidates[key] = deque(fitting)
        return self._candidates[key]

    def _apply(self, entry: HarnessCommand) -> None:
        at_us = from_datetime(entry.at)
        queue = self._candidates_for(entry)
        while queue and (_time_us(queue[0]) < at_us - _EXCUSE_US or self._is_excused(queue[0])):
            queue.popleft()
        # The earliest, so that a shell is excused along with the command that it runs. But an entry from
        # just after the window takes the nearest, or it could excuse a like command of the agent's before it.
        looked_at = 1 if self._window.holds(at_us) else _MOST_RIVALS
        near = [a for a in islice(queue, looked_at) if _time_us(a) <= at_us + _EXCUSE_US and not self._is_excused(a)]
        if near:
            act = min(near, key=lambda act: abs(_time_us(act) - at_us))
            self._excuse_record(act)
            self._excuse_family(act)

    def _is_excused(self, act: Act) -> bool:
        return act.is_excused or act.process_id in self.processes[act.device]

    def _excuse_record(self, act: Act) -> None:
        """Files that overlap hold the same record twice, which is still one command."""
        twins = self._twins[_record_of(act)]
        first_in_each_file = {act.listing: act}
        for twin in islice(twins, _MOST_RIVALS):
            if not twin.is_excused:
                first_in_each_file.setdefault(twin.listing, twin)
        for twin in first_in_each_file.values():
            twin.is_excused = True
            self._refs[twin.device].append(twin.ref)

    def _excuse_family(self, act: Act) -> None:
        excused = self.processes[act.device]
        pending = [act.process_id] if act.process_id else []
        while pending:
            process_id = pending.pop()
            if process_id not in excused:
                excused.add(process_id)
                pending += self._children.get(act.device, {}).get(process_id, ())

    def _excuse_interactions(self, acts: Sequence[Act]) -> None:
        """An excused command that injects input also excuses the first interaction that is logged after it."""
        interactions = [act for act in acts if act.kind == INTERACTION]
        for act in acts:
            if not (act.is_excused and any(command.injects_input for command in act.commands)):
                continue
            first = bisect_left(interactions, _time_us(act), key=_time_us)
            for later in interactions[first : first + _MOST_RIVALS]:
                # A desktop's adb can reach any phone.
                is_its_phone = act.kind == START or later.device == act.device
                if is_its_phone and _time_us(later) <= _time_us(act) + _INTERACTION_US:
                    if not later.is_excused:
                        self._excuse_record(later)
                    break

    def applied_to(self, events: pa.Table) -> pa.Table:
        """Sets `excused` on some events of one device."""
        device = events["device"][0].as_py()
        by_ref = pc.is_in(events["ref"], pa.array(self._refs[device], pa.string()))
        by_process = pc.is_in(events["process_id"], pa.array(list(self.processes[device]), pa.string()))
        excused = pc.or_(events["excused"], pc.or_(by_ref, by_process))
        if runner := self._devices[device].runner:
            excused = pc.or_(excused, _is_input_during(events, Periods(runner.periods_us)))
        return events.set_column(events.schema.get_field_index("excused"), "excused", excused)


def _is_input_during(events: pa.Table, periods: Periods) -> pa.Array:
    """An evaluator may press keys itself, as to save the file that it judges."""
    times_us = pc.if_else(pc.equal(events["source"], "x11"), events["ts"].cast(pa.int64()), None)
    return pa.array([time_us in periods for time_us in times_us.to_pylist()], pa.bool_())


def _by_ending(act: Act) -> tuple[str, str]:
    return act.device, _ending(act.command_line)
