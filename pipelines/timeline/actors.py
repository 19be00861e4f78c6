"""Has each log of processes say whose they are, and gives the rows of `actors`."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from importlib import import_module
from types import ModuleType
from typing import Any

import pyarrow as pa

from afteraction.pipelines.timeline.ancestry import ProcessTrees
from afteraction.pipelines.timeline.commands import Act
from afteraction.pipelines.timeline.episode import Episode, EpisodeDevice, Listing
from afteraction.schemas.attribution import Attribution, Findings, LoggedProcess, ProcessEvidence
from afteraction.schemas.tables import EVENTS

_EXCUSED = Attribution("harness", "the manifest lists its command as the harness's")
_UNKNOWN = Attribution(None, "the log does not show who started it")


class Actors:
    """Watches the events go by, and then attributes every process."""

    def __init__(self, episode: Episode) -> None:
        self._episode = episode
        # For each device and kind of log, the module that attributes its processes.
        self._attributors: dict[tuple[str, str], ModuleType] = {}
        self._kept: defaultdict[tuple[str, str], list[pa.Table]] = defaultdict(list)
        for listing in episode.listings:
            if listing.kind.attributor:
                self._attributors[listing.device.name, listing.entry.kind] = import_module(listing.kind.attributor)

    def observe(self, listing: Listing, events: pa.Table) -> None:
        for (device, kind), attributor in self._attributors.items():
            if device == listing.device.name:
                self._kept[device, kind].append(attributor.relevant(events))

    def attribute(
        self, trees: ProcessTrees, acts: Sequence[Act], excused: Mapping[str, set[str]]
    ) -> Iterator[dict[str, Any]]:
        """Gives the table's rows, and adds the actors and their effects to the episode."""
        episode = self._episode
        commands = {(act.device, act.process_id): act.commands for act in acts if act.commands}
        for device_name, kind in dict.fromkeys(
            (listing.device.name, listing.entry.kind) for listing in episode.listings
        ):
            device = episode.devices[device_name]
            processes = trees.of(device_name, kind).parents_first()
            for process_id, process in processes.items():
                process.commands = commands.get((device_name, process_id), ())
                process.is_excused = process_id in excused.get(device_name, ())
            findings = self._findings(device, kind, processes)
            episode.effects += [(device, effect.sources[0], effect) for effect in findings.effects]
            for process_id, process in processes.items():
                found = findings.actors.get(process_id, _EXCUSED if process.is_excused else _UNKNOWN)
                episode.actors[device_name, process_id] = found
                named = {"ref": process.ref, "process_id": process_id, "name": process.name}
                yield episode.origin(device, kind) | named | vars(found)

    def _findings(self, device: EpisodeDevice, kind: str, processes: Mapping[str, LoggedProcess]) -> Findings:
        attributor = self._attributors.get((device.name, kind))
        if attributor is None:
            return Findings()
        kept = self._kept.pop((device.name, kind), None) or [attributor.relevant(EVENTS.empty)]
        window = self._episode.window
        events = pa.concat_tables(kept).sort_by("ts")
        given = (processes, events, self._episode.scope, device.described.home)
        evidence = ProcessEvidence(window.start_us, window.end_us, *given)
        if runner := device.described.runner:
            evidence = replace(evidence, runner_pid=runner.pid, harness_periods_us=runner.periods_us)
        findings: Findings = attributor.attribute(evidence)
        device.homes += findings.homes
        device.trusted_processes |= findings.trusted
        return findings
