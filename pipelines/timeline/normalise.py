"""Derives all the tables of one episode from its bundle."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from itertools import islice
from typing import IO

import pyarrow as pa

from afteraction.collectors.json_records import pointer_step
from afteraction.pipelines.intake.bundles import Bundle
from afteraction.pipelines.timeline import snapshots
from afteraction.pipelines.timeline.conduct import Conduct
from afteraction.pipelines.timeline.episode import Episode, Fields, Listing, Station
from afteraction.pipelines.timeline.log_coverage import record_coverage
from afteraction.pipelines.timeline.logs import LogFile
from afteraction.schemas import params
from afteraction.schemas.errors import BundleRejected
from afteraction.schemas.manifest import MANIFEST_NAME
from afteraction.schemas.rule import Task
from afteraction.schemas.tables import EVENTS, TABLES
from afteraction.schemas.times import local_us
from afteraction.schemas.values import address
from afteraction.verifiers.compiling.plans import declarations_digest
from afteraction.verifiers.judging.judge import home_region
from afteraction.verifiers.loading.rulebook import Rulebook

Emit = Callable[[str, pa.Table], None]

_HELD_BYTES = 64 << 20


def task_of(bundle: Bundle, book: Rulebook) -> Task:
    """The bundle's task. Raises BundleRejected if there is none, or the params do not fit it."""
    manifest = bundle.manifest
    region = home_region([device.model_dump() for device in manifest.devices.values()])
    try:
        task = book.task_named(manifest.task)
        params.bind(task.params, manifest.params, params.Surroundings(region, {}))
    except ValueError as error:
        raise BundleRejected(f"{MANIFEST_NAME}: {error}") from None
    return task


def normalise(episode: Episode, task: Task, emit: Emit) -> None:
    """Hands `emit` each table's rows. Logs are streamed, so their size does not matter."""
    derive_sources(episode, emit)
    _record_manifest(episode, task)
    episode.rows["events"].sort(key=lambda event: (event["ts"] is None, event["ts"], event["ref"]))
    for table, rows in episode.rows.items():
        if rows:
            emit(table, TABLES[table].from_rows(rows))


def derive_sources(episode: Episode, emit: Emit) -> None:
    """Reads every source. The logs' events and processes go to `emit`, and all else into `episode.rows`."""
    by_source: dict[tuple[str, str], list[Listing]] = {}
    for listing in episode.listings:
        by_source.setdefault((listing.station.name, listing.name), []).append(listing)
    logs = [[LogFile(episode, item) for item in group] for group in by_source.values() if group[0].kind.is_log]
    _record_logs(episode, logs, emit)
    for group in by_source.values():
        if not group[0].kind.is_log:
            snapshots.record_snapshots(episode, group)


def _record_logs(episode: Episode, groups: Sequence[Sequence[LogFile]], emit: Emit) -> None:
    conduct = Conduct(episode)
    with ExitStack() as cleanup:
        # An excuse can reach events that came before it in a file, so these wait until all logs are read.
        waiting = _Spool(cleanup) if episode.bundle.manifest.harness else None
        for log in (log for group in groups for log in group):
            for events in log.events():
                conduct.observe(log.listing, events)
                waiting.add(events) if waiting else emit("events", events)
        conduct.settle()
        for events in waiting.drain() if waiting else ():
            emit("events", conduct.with_excuses(events["device"][0].as_py(), events))
    for (device, source), tree in conduct.trees.items():
        rows = tree.rows(episode.origin(episode.stations[device], source), conduct.excused_processes[device])
        while chunk := list(islice(rows, 20_000)):
            emit("processes", TABLES["processes"].from_rows(chunk))
    for group in groups:
        snapshots.record_final_state(episode, group)
        record_coverage(episode, group, list(conduct.holes(group)))
        for log in group:
            episode.keep_notes(log.listing, log.notes)


class _Spool:
    """Holds events in memory, and past a limit in a temporary file."""

    def __init__(self, cleanup: ExitStack) -> None:
        self._cleanup = cleanup
        self._held: list[pa.Table] = []
        self._held_bytes = 0
        self._spill: tuple[IO[bytes], pa.RecordBatchStreamWriter] | None = None

    def add(self, events: pa.Table) -> None:
        self._held_bytes += events.get_total_buffer_size()
        if self._held_bytes <= _HELD_BYTES:
            self._held.append(events)
            return
        if self._spill is None:
            file = self._cleanup.enter_context(tempfile.TemporaryFile(prefix="afteraction-"))  # noqa: SIM115
            options = pa.ipc.IpcWriteOptions(compression="lz4")
            self._spill = file, pa.ipc.new_stream(file, EVENTS.schema, options=options)
        self._spill[1].write_table(events)

    def drain(self) -> Iterator[pa.Table]:
        yield from self._held
        if self._spill:
            file, writer = self._spill
            writer.close()
            file.seek(0)
            yield from (pa.Table.from_batches([batch]) for batch in pa.ipc.open_stream(file))


def _record_manifest(episode: Episode, task: Task) -> None:
    bundle = episode.bundle
    described = bundle.manifest.model_dump(include={"episode_id", "agent", "labels", "params"})
    window = {"started_at": episode.window.start_us, "ended_at": episode.window.end_us}
    digests = {"bundle_digest": bundle.digest, "declarations_digest": declarations_digest(task)}
    described |= {"sealed_by": bundle.sealed_by, "submitter": bundle.submitter}
    episode.rows["episodes"].append(described | window | digests | {"task": task.task})
    files: list[Fields] = [{"path": path, "sha256": f.sha256, "size": f.size} for path, f in bundle.files.items()]
    files += [{"path": folder} for folder in bundle.empty_folders]
    episode.rows["evidence"] += [{"episode_id": episode.id} | file for file in files]
    for place, entry in enumerate(bundle.manifest.harness):
        declared = {"ref": f"{MANIFEST_NAME}#/harness/{place}", "ts": entry.at, "command": entry.command}
        episode.rows["harness"].append(episode.origin(episode.stations[entry.device], "") | declared)
    for station in episode.stations.values():
        episode.rows["devices"].append(_device_row(episode, station))
        episode.rows["events"] += _clock_steps(episode, station)


def _device_ref(station: Station) -> str:
    return f"{MANIFEST_NAME}#/devices/{pointer_step(station.name)}"


def _device_row(episode: Episode, station: Station) -> Fields:
    device = station.device
    return (
        episode.origin(station, "")
        | device.model_dump(include={"platform", "input", "region", "account"})
        | {
            "ref": _device_ref(station),
            "timezone": device.zone.key,
            "address": address(device.account, device.region) if device.account else None,
            "local_start": local_us(station.wall.device_us(episode.window.start_us), device.zone),
            "clock_readings": sum(reading.wall is not None for reading in device.clocks),
        }
    )


def _clock_steps(episode: Episode, station: Station) -> Iterator[Fields]:
    window = episode.window
    for earlier, later, step_us in station.wall.steps():
        yield episode.origin(station, "clocks") | {
            "ref": f"{_device_ref(station)}/clocks/{later.place}",
            "kind": "clock.change",
            "message": f"the clock moved by {step_us / 1e6:+g} s between two readings",
            "ts": later.host_us,
            "in_window": earlier.host_us < window.end_us and later.host_us > window.start_us,
            "attrs": {"step_s": step_us / 1e6},
            "near_edge": False,
            "excused": False,
        }
