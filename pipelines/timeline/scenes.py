"""Stages a rule's test case as an episode, so that it goes through the same timeline code as a bundle does."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

import pyarrow as pa

from afteraction.collectors.batches import Record, batches
from afteraction.collectors.source import Gap, Notes
from afteraction.pipelines.intake.bundles import Bundle
from afteraction.pipelines.timeline.episode import Episode, Listing, Rows
from afteraction.pipelines.timeline.normalise import normalise
from afteraction.pipelines.timeline.scene_rows import DURATION_S, CaseRow, at, case_rows, source_kind_of
from afteraction.schemas.apps import AppScope
from afteraction.schemas.errors import Unreadable
from afteraction.schemas.manifest import FORMAT, Device, HarnessCommand, Manifest, SourceEntry
from afteraction.schemas.rows import Row
from afteraction.schemas.rule import Case, Scene, Task
from afteraction.schemas.snapshot_tables import row_type_of
from afteraction.schemas.sources import PHASES
from afteraction.schemas.states import RowState
from afteraction.schemas.steps import Answer, Step
from afteraction.schemas.tables import EVENTS
from afteraction.schemas.times import from_datetime
from afteraction.warehouse.results import MILESTONES

_STATE_COLUMNS = frozenset(column.name for column in dataclasses.fields(RowState)) - {"source", "phase"}


def stage(episode_id: str, task: Task | None, scene: Scene, case: Case, scope: AppScope | None = None) -> list[Rows]:
    """Gives the tables of one case. Raises ValueError for a row or a source that makes no sense."""
    episode = _StagedEpisode(episode_id, task, scene, case, scope)
    for row in episode.written:
        if row.table == "processes":
            episode.add("processes", episode.devices[row.device], row.source, **row.columns)
    judged = [{"episode_id": episode_id, **row} for row in case.rows.get(MILESTONES.name, ())]
    return [*normalise(episode), Rows(MILESTONES.name, MILESTONES.from_rows(judged))]


def _manifest(episode_id: str, task: Task | None, scene: Scene, case: Case, rows: Sequence[CaseRow]) -> Manifest:
    devices = scene.devices | case.devices
    sources = []
    for device_name, device in devices.items():
        for name in device.sources:
            kind = source_kind_of(name, task)
            for phase in ("after",) if kind.is_log or kind.is_account else PHASES:
                listed = {"kind": kind.name, "device": device_name, "path": "-", "name": name, "phase": phase}
                entry = SourceEntry.model_validate(listed | {"covers": (at(0), at(DURATION_S))})
                sources.append(entry.model_copy(update={"path": f"{device_name}'s {name}"}))
    harness = [
        HarnessCommand(device=row.device, at=_moment(row.columns["ts"]), command=row.columns.get("command") or "-")
        for row in rows
        if row.table == "harness"
    ]
    return Manifest.model_construct(
        format=FORMAT,
        episode_id=episode_id,
        task=task.task if task else "-",
        started_at=at(0),
        ended_at=at(DURATION_S),
        devices={name: Device(**device.model_dump(exclude={"sources"})) for name, device in devices.items()},
        sources=tuple(sources),
        harness=tuple(harness),
    )


def _moment(time_us: int) -> datetime:
    return datetime.fromtimestamp(0, UTC) + timedelta(microseconds=time_us)


class _StagedEpisode(Episode):
    """Takes its records and rows from a case, where a bundle's episode takes them from the readers."""

    def __init__(self, episode_id: str, task: Task | None, scene: Scene, case: Case, scope: AppScope | None) -> None:
        self.written = case_rows(task, scene, case)
        super().__init__(Bundle(_manifest(episode_id, task, scene, case, self.written), {}, {}), task, scope)
        self._case = case
        self._params = scene.params | case.params
        self._by_source: defaultdict[tuple[str, str], list[CaseRow]] = defaultdict(list)
        for row in self.written:
            self._by_source[row.device, row.source].append(row)
        # The columns that a case sets by hand, by the identity of the row that was made of it.
        self._set_by_hand: dict[int, Mapping[str, Any]] = {}
        for device in self.devices.values():
            # `at` is host time, whatever the case's logs show.
            device.has_near_record = True
        self._check_names()

    def _check_names(self) -> None:
        unused = {*self._case.missing, *self._case.gaps}
        for listing in self.listings:
            for aspect in _aspects_of(listing):
                unused -= _names(listing, aspect)
        if unused:
            raise ValueError(f"no device of the scene has the source {min(unused)}")

    def _is_missing(self, listing: Listing, aspect: str) -> bool:
        return not _names(listing, aspect).isdisjoint(self._case.missing)

    def _gaps(self, listing: Listing, aspect: str) -> list[tuple[float, float]]:
        return [span for name, span in self._case.gaps.items() if name in _names(listing, aspect)]

    def read(self, listing: Listing, notes: Notes) -> Iterator[Any]:
        aspect = "" if listing.kind.is_log else listing.entry.phase
        if self._is_missing(listing, aspect):
            raise Unreadable("it is missing in this case")
        if listing.kind.is_log:
            return self._read_log(listing, notes)
        if self._gaps(listing, aspect):
            notes.problem(listing.entry.path, "it is partial in this case")
        return iter(self._rows_of(listing, aspect))

    def _read_log(self, listing: Listing, notes: Notes) -> Iterator[pa.RecordBatch]:
        notes.aspects = {aspect: None for aspect in _aspects_of(listing) if not self._is_missing(listing, aspect)}
        for aspect in notes.aspects:
            for start_s, end_s in self._gaps(listing, aspect):
                start_us, end_us = from_datetime(at(start_s)), from_datetime(at(end_s))
                notes.gaps.append(Gap(start_us, end_us, "it is partial in this case", aspect=aspect))
        rows = [row for row in self._by_source[listing.device.name, listing.name] if row.table == "events"]
        # A log with no record at all vouches for nothing, and a case does not list a real log's chatter.
        chatter = [
            Record(ref=f"{listing.entry.path} begins", kind="log", message="", device_time=from_datetime(at(-1)))
        ]
        records = chatter * listing.kind.busy + [
            Record(**{name: row.columns[name] for name in Record._fields if name in row.columns}) for row in rows
        ]
        return batches(records, notes)

    def account(self, listings: Sequence[Listing], notes: Notes) -> Iterator[Step | Answer]:
        if self._is_missing(listings[0], "after"):
            raise Unreadable("it is missing in this case")
        for row in self._by_source[listings[0].device.name, listings[0].name]:
            columns = row.columns
            if row.table == "steps":
                said = {name: columns[name] for name in ("action", "arguments", "text") if name in columns}
                yield Step(ref=columns["ref"], time_us=columns.get("device_time"), **said)
            else:
                yield Answer(ref=columns["ref"], answer=columns.get("answer"), claim=columns.get("claim"))

    def final_state(self, listings: Sequence[Listing], notes: Notes) -> list[Row]:
        return self._rows_of(listings[0], "after")

    def _rows_of(self, listing: Listing, phase: str) -> list[Row]:
        made = []
        for written in self._by_source[listing.device.name, listing.name]:
            row_type = row_type_of(written.table)
            if row_type and phase in written.phases:
                made.append(_row_of(row_type, written.columns, phase))
                self._set_by_hand[id(made[-1])] = written.columns
        return made

    def references(self, params: Sequence[str]) -> dict[str, Sequence[Row]]:
        """A case's rows whose phase is `expected` are those of every reference file, whose name stands for its hash."""
        rows: list[Row] = []
        for listing in self.listings:
            if listing.entry.phase == "after":
                rows += self._rows_of(listing, "expected")
        return {self._params[name]: rows for name in params if self._params.get(name)}

    def revise_states(self, states: Sequence[RowState]) -> None:
        for state in states:
            columns = self._set_by_hand[id(state.row)]
            for name in _STATE_COLUMNS & columns.keys():
                setattr(state, name, columns[name])

    def revised_events(self, events: pa.Table) -> pa.Table:
        by_ref = {row.columns["ref"]: row.columns for row in self.written if row.table == "events"}
        written = [by_ref.get(ref, {}) for ref in events["ref"].to_pylist()]
        for name in ("in_window", "near_edge", "excused", "ts_error_ms", "ts_resolution_ms"):
            if any(name in columns for columns in written):
                values = [own.get(name, found) for own, found in zip(written, events[name].to_pylist(), strict=True)]
                place = EVENTS.schema.get_field_index(name)
                events = events.set_column(place, name, pa.array(values, EVENTS.schema.field(name).type))
        return events


def _aspects_of(listing: Listing) -> tuple[str, ...]:
    return ("", *listing.kind.aspects) if listing.kind.is_log else PHASES


def _names(listing: Listing, aspect: str) -> set[str]:
    """The ways in which `missing` and `gaps` can name one aspect of a source."""
    prefixes = ("", f"{listing.device.name}:")
    return {f"{prefix}{listing.name}{suffix}" for prefix in prefixes for suffix in ("", f".{aspect}")}


def _row_of(row_type: type[Row], columns: Mapping[str, Any], phase: str) -> Row:
    values: dict[str, Any] = {}
    for column in dataclasses.fields(row_type):
        is_required = column.default is dataclasses.MISSING and column.default_factory is dataclasses.MISSING
        if column.name in columns or is_required:
            values[column.name] = columns.get(column.name)
    if phase == "before":
        values["ref"] = f"{values['ref']} before"
    return row_type(**values)
