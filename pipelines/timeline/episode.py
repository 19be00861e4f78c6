"""One episode while it is being normalised: its window, its devices' clocks, and the rows gathered so far."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any
from zoneinfo import ZoneInfo

from afteraction.collectors.source import Notes, Source
from afteraction.pipelines.intake.bundles import Bundle
from afteraction.pipelines.timeline import clocks
from afteraction.schemas.declarations import Declaration
from afteraction.schemas.errors import BundleRejected, Unreadable
from afteraction.schemas.manifest import MANIFEST_NAME, Device, SourceEntry
from afteraction.schemas.sources import DECLARED_KINDS, SourceKind, all_kinds, source_kind
from afteraction.schemas.times import from_datetime, to_datetime

Fields = dict[str, Any]

# A log of nothing but junk would otherwise give a problem for each of its millions of lines.
_MOST_PROBLEMS_PER_FILE = 100_000


@dataclass(frozen=True)
class Window:
    start_us: int
    end_us: int

    def holds(self, time_us: int, tolerance_us: int = 0) -> bool:
        return self.start_us - tolerance_us <= time_us <= self.end_us + tolerance_us


@dataclass(frozen=True)
class Station:
    """A device of the episode, with its clocks."""

    name: str
    device: Device
    # The wall clock's offset after each step that a log reports.
    logged_offsets: set[int] = field(default_factory=set)

    def offsets_during(self, window: Window) -> set[int]:
        """Every offset that the wall clock had in the window, if it was stepped; else none."""
        stepped = [
            pair
            for *pair, _ in self.wall.steps()
            if pair[0].host_us < window.end_us and pair[1].host_us > window.start_us
        ]
        offsets = {reading.offset_us for pair in stepped for reading in pair} | self.logged_offsets
        return offsets and offsets | {window.start_us - self.wall.device_us(window.start_us)}

    @cached_property
    def wall(self) -> clocks.Clock:
        return clocks.wall_clock(self.device)

    @cached_property
    def monotonic(self) -> clocks.Clock | None:
        return clocks.monotonic_clock(self.device)


@dataclass(frozen=True)
class Listing:
    """A source as the manifest lists it. `name` is its kind, or its name in the task file if that declares it."""

    entry: SourceEntry
    kind: SourceKind
    name: str
    station: Station
    declaration: Declaration | None

    @property
    def wall(self) -> clocks.Clock:
        return clocks.HOST_CLOCK if self.kind.host_time else self.station.wall


class Episode:
    def __init__(self, bundle: Bundle, declared: Mapping[str, Declaration]) -> None:
        """Raises BundleRejected if a source of a declared kind is not one of the task's."""
        manifest = bundle.manifest
        self.bundle = bundle
        self.id = manifest.episode_id
        self.window = Window(from_datetime(manifest.started_at), from_datetime(manifest.ended_at))
        self.stations = {name: Station(name, device) for name, device in manifest.devices.items()}
        # A source listed twice would count each of its messages twice.
        self.listings = [self._listing(entry, declared) for entry in dict.fromkeys(manifest.sources)]
        self.rows: defaultdict[str, list[Fields]] = defaultdict(list)
        self.extracted: dict[str, bytes] = {}

    def _listing(self, entry: SourceEntry, declared: Mapping[str, Declaration]) -> Listing:
        kind, station = source_kind(entry.kind) or all_kinds()[entry.kind], self.stations[entry.device]
        if entry.kind not in DECLARED_KINDS:
            return Listing(entry, kind, entry.kind, station, None)
        names = [name for name, declaration in declared.items() if declaration.kind == entry.kind]
        chosen = [name for name in names if entry.name in (None, name)]
        if len(chosen) != 1:
            remedy = f"set its `name` to one of {', '.join(names)}" if names else "declare it in the task's `sources`"
            raise BundleRejected(f"{MANIFEST_NAME}: {entry.path} is no {entry.kind} source of the task's; {remedy}")
        return Listing(entry, kind, chosen[0], station, declared[chosen[0]])

    def origin(self, station: Station, source: str) -> Fields:
        return {"episode_id": self.id, "device": station.name, "role": station.device.role, "source": source}

    def source(self, listing: Listing) -> Source:
        """Raises Unreadable if the bundle lacks the file, or it is empty."""
        entry, device = listing.entry, listing.station.device
        name = self.bundle.stored_name(entry.path)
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
            files=self.bundle.folder(name if entry.kind == "files" else entry.files),
            declared=(listing.name, listing.declaration) if listing.declaration else None,
        )

    def keep_notes(self, listing: Listing, notes: Notes) -> None:
        if listing.entry.files and self.bundle.folder(listing.entry.files) is None:
            notes.remark(listing.entry.files, f"the folder {listing.entry.files} is listed but is not in the bundle")
        if listing.entry.note:
            notes.remark(listing.entry.path, listing.entry.note)
        origin = self.origin(listing.station, listing.entry.kind)
        kept, rest = notes.problems[:_MOST_PROBLEMS_PER_FILE], notes.problems[_MOST_PROBLEMS_PER_FILE:]
        self.rows["problems"] += [origin | vars(problem) for problem in kept]
        if rest:
            reason = f"this and {len(rest) - 1:,} more records of the file could not be read"
            self.rows["problems"].append(origin | {"ref": rest[0].ref, "reason": reason, "lost": True})
        self.extracted |= notes.extracted

    def vouch(self, listing: Listing, aspect: str, status: str, reason: str | None) -> None:
        verdict = {"aspect": aspect, "status": status, "reason": reason}
        self.rows["coverage"].append(self.origin(listing.station, listing.name) | verdict)
