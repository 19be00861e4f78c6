"""One episode while it is being normalised: its window, its devices' clocks, and the rows gathered so far."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import pyarrow as pa

from afteraction.collectors import documents, registry
from afteraction.collectors.source import Notes, Source
from afteraction.pipelines.intake.bundles import Bundle
from afteraction.pipelines.timeline import clocks
from afteraction.schemas.apps import AppScope
from afteraction.schemas.attribution import Attribution, Effect
from afteraction.schemas.declarations import Declaration
from afteraction.schemas.errors import BundleRejected, Unreadable
from afteraction.schemas.manifest import MANIFEST_NAME, Device, SourceEntry
from afteraction.schemas.rows import Row
from afteraction.schemas.rule import Task
from afteraction.schemas.sources import BUILT_IN, DECLARED_KINDS, SourceKind, all_kinds, source_kind
from afteraction.schemas.states import RowState
from afteraction.schemas.steps import Answer, Step
from afteraction.schemas.times import SECOND_US, from_datetime, to_datetime
from afteraction.schemas.values import bundle_path

# A log of nothing but junk would otherwise give a problem for each of its millions of lines.
_MOST_PROBLEMS_PER_FILE = 100_000
# A time this close to the window shows that the clock is about right. A wrong zone is 15 minutes off at the least.
NEAR_US = 600 * SECOND_US


class Rows(NamedTuple):
    """Some rows of one table."""

    table: str
    arrow: pa.Table


@dataclass(frozen=True)
class Window:
    start_us: int
    end_us: int

    def holds(self, time_us: int, tolerance_us: int = 0) -> bool:
        return self.start_us - tolerance_us <= time_us <= self.end_us + tolerance_us


@dataclass
class EpisodeDevice:
    """A device of the episode, with its clocks and what its logs show of them."""

    name: str
    described: Device
    # The wall clock's offset after each step that a log reports.
    logged_offsets: set[int] = field(default_factory=set)
    # A log has a record near the window, by the device's wall clock.
    has_near_record: bool = False
    # A log that is never quiet has records, and all are far from the window.
    has_far_log: bool = False
    # What its attributor found: the folders that `~` means, and the processes that may hide their own work.
    homes: tuple[str, ...] = ()
    trusted_processes: set[str] = field(default_factory=set)

    def offsets_during(self, window: Window) -> set[int]:
        """Every offset that the wall clock had in the window, if it was stepped; else none."""
        offsets = set(self.logged_offsets)
        for earlier, later, _ in self.wall.steps():
            if earlier.host_us < window.end_us and later.host_us > window.start_us:
                offsets |= {earlier.offset_us, later.offset_us}
        if offsets:
            offsets.add(window.start_us - self.wall.device_us(window.start_us))
        return offsets

    @cached_property
    def wall(self) -> clocks.Clock:
        return clocks.wall_clock(self.described)

    @cached_property
    def monotonic(self) -> clocks.Clock | None:
        return clocks.monotonic_clock(self.described)


@dataclass(frozen=True, eq=False)
class Listing:
    """A source as the manifest lists it. `name` is its kind, or its name in the task file if that declares it."""

    entry: SourceEntry
    kind: SourceKind
    name: str
    device: EpisodeDevice
    declaration: Declaration | None

    @property
    def wall(self) -> clocks.Clock:
        return clocks.HOST_CLOCK if self.kind.host_time else self.device.wall


class Episode:
    """Gives the timeline its evidence, and gathers the small tables.

    A rule's test case, and a file that is read by itself, stand in for a bundle by overriding how evidence is read.
    """

    def __init__(self, bundle: Bundle, task: Task | None, scope: AppScope | None = None) -> None:
        """Raises BundleRejected if a source of a declared kind is not one of the task's."""
        manifest = bundle.manifest
        self.bundle = bundle
        self.task = task
        self.scope = scope or AppScope()
        self.id = manifest.episode_id
        self.window = Window(from_datetime(manifest.started_at), from_datetime(manifest.ended_at))
        self.devices = {name: EpisodeDevice(name, device) for name, device in manifest.devices.items()}
        # A source listed twice would count each of its messages twice.
        self.listings = [self._listing(entry) for entry in dict.fromkeys(manifest.sources)]
        self.rows: defaultdict[str, list[dict[str, Any]]] = defaultdict(list)
        # What the ledger is made from: each effect, with its device and the source that shows it best.
        self.effects: list[tuple[EpisodeDevice, str, Effect]] = []
        # Whose each process is, by its device and id, once the logs are read.
        self.actors: dict[tuple[str, str], Attribution] = {}
        # Bytes that readers found inside other files, by SHA-256.
        self.extracted: dict[str, bytes] = {}

    def _listing(self, entry: SourceEntry) -> Listing:
        kind = source_kind(entry.kind) or all_kinds()[entry.kind]
        device = self.devices[entry.device]
        sources = self.task.sources if self.task else {}
        names = [name for name, declaration in sources.items() if declaration.kind == entry.kind]
        # A `document` need not be declared, unless the task gives that name to another source.
        must_be_declared = entry.kind in DECLARED_KINDS or (entry.kind == "document" and entry.kind in sources)
        if self.task is None or not (names or must_be_declared):
            return Listing(entry, kind, entry.kind, device, None)
        chosen = [name for name in names if entry.name in (None, name)]
        if len(chosen) != 1:
            remedy = f"set its `name` to one of {', '.join(names)}" if names else "declare it in the task's `sources`"
            raise BundleRejected(f"{MANIFEST_NAME}: {entry.path} is no {entry.kind} source of the task's; {remedy}")
        return Listing(entry, kind, chosen[0], device, self.task.sources[chosen[0]])

    def read(self, listing: Listing, notes: Notes) -> Iterator[Any]:
        """Gives a log's batches or a snapshot's rows. Raises Unreadable."""
        return registry.read(listing.kind, self.source(listing), notes)

    def final_state(self, listings: Sequence[Listing], notes: Notes) -> list[Row]:
        """Gives the messages that the files of a chat log leave standing. Raises Unreadable."""
        kind = listings[0].kind
        sources = [self.source(listing) for listing in listings]
        fold = getattr(registry.reader_of(kind), "final_state", None)
        return list(registry.guarded(kind, sources[0], lambda: fold(sources, notes))) if fold else []

    def account(self, listings: Sequence[Listing], notes: Notes) -> Iterator[Step | Answer]:
        """Gives the agent's steps and answer, from all the files that hold them. Raises Unreadable."""
        kind = listings[0].kind
        sources = []
        for listing in listings:
            try:
                source = self.source(listing)
                sources.append(replace(source, episode_id=self.id, beside=self.bundle.beside(source.name)))
            except Unreadable as error:
                notes.problem(listing.entry.path, str(error))
        if sources:
            yield from registry.guarded(kind, sources[0], lambda: registry.reader_of(kind).read_all(sources, notes))

    def logged_steps(self, listing: Listing, notes: Notes) -> Iterator[Step]:
        """Gives the steps that a log shows, in the device's time. Raises Unreadable."""
        source, reader = self.source(listing), registry.reader_of(listing.kind)
        return registry.guarded(listing.kind, source, lambda: reader.read_steps(source, notes))

    def references(self, params: Sequence[str]) -> dict[str, Sequence[Row]]:
        """Gives the rows of each document that these params name, by its hash. Other files are passed over."""
        found: dict[str, Sequence[Row]] = {}
        for path in filter(None, map(self.bundle.manifest.params.get, params)):
            name = self.bundle.stored_name(bundle_path(path))
            if name is None or name not in self.bundle.files:
                continue
            source = Source(path=self.bundle.location(name), name=name)
            if not (name.lower().endswith(documents.SUFFIXES) or documents.looks_like(source)):
                continue
            try:
                found[self.bundle.files[name].sha256] = list(registry.read(BUILT_IN["document"], source, Notes()))
            except Unreadable as error:
                self.rows["problems"].append({"episode_id": self.id, "ref": name, "reason": str(error), "lost": True})
        return found

    def revised_events(self, events: pa.Table) -> pa.Table:
        """Lets a test case set columns of events that have just been put on the timeline."""
        return events

    def revise_states(self, states: Sequence[RowState]) -> None:
        """Lets a test case set columns of rows that have just been compared and dated."""

    def source(self, listing: Listing) -> Source:
        """Describes a listed file to its reader. Raises Unreadable if the bundle lacks the file, or it is empty."""
        entry = listing.entry
        device = listing.device.described
        name = self.bundle.stored_name(entry.path)
        # A folder of files says for itself what it lacks, and the rest of it still counts.
        is_opened_by_path = not listing.kind.is_log and not (name and "files" in listing.kind.tables)
        if is_opened_by_path and (fault := self.bundle.why_unfit(entry.path, is_folder=listing.kind.is_folder)):
            raise Unreadable(fault)
        if name is None:
            raise Unreadable(f"{entry.path} is listed but is not in the bundle; capture it, or leave it out")
        if name in self.bundle.files and not self.bundle.files[name].size:
            raise Unreadable(f"{name} is empty; check that its collector ran")
        return Source(
            path=self.bundle.location(name),
            name=name,
            timezone=ZoneInfo(device.timezone) if device.timezone else None,
            region=device.region,
            account=device.account,
            near=to_datetime(listing.wall.device_us(self.window.end_us)),
            files=self.bundle.folder(
                name if listing.kind.is_folder and "files" in listing.kind.tables else entry.files
            ),
            declared=(listing.name, listing.declaration) if listing.declaration else None,
            opening_marker=entry.opening_marker,
        )

    def origin(self, device: EpisodeDevice, source: str) -> dict[str, Any]:
        """The columns that say where a row came from."""
        return {"episode_id": self.id, "device": device.name, "role": device.described.role, "source": source}

    def add(self, table: str, device: EpisodeDevice, source: str, /, **columns: Any) -> None:
        self.rows[table].append(self.origin(device, source) | columns)

    def keep_notes(self, listing: Listing, notes: Notes) -> None:
        """Stores what a reader could not read as problems, and keeps what it extracted."""
        entry = listing.entry
        if entry.files and self.bundle.folder(entry.files) is None:
            notes.remark(entry.files, f"the folder {entry.files} is listed but is not in the bundle")
        if entry.note:
            notes.remark(entry.path, entry.note)
        for problem in notes.problems[:_MOST_PROBLEMS_PER_FILE]:
            self.add("problems", listing.device, entry.kind, ref=problem.ref, reason=problem.reason, lost=problem.lost)
        if rest := notes.problems[_MOST_PROBLEMS_PER_FILE:]:
            reason = f"this and {len(rest) - 1:,} more records of the file could not be read"
            self.add("problems", listing.device, entry.kind, ref=rest[0].ref, reason=reason, lost=True)
        self.extracted |= notes.extracted

    def vouch(self, listing: Listing, aspect: str, status: str, reason: str | None, *, is_listed: bool = True) -> None:
        """Stores what one aspect or phase of a source can vouch for."""
        self.add(
            "coverage", listing.device, listing.name, aspect=aspect, status=status, reason=reason, is_listed=is_listed
        )

    def complete_sources(self, device: EpisodeDevice) -> frozenset[tuple[str, str]]:
        """Each source and aspect of a device that has vouched for the whole window so far."""
        own = [row for row in self.rows["coverage"] if row["device"] == device.name]
        return frozenset((row["source"], row["aspect"]) for row in own if row["status"] == "complete")
