"""Normalises one evidence file by itself, with no bundle around it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from zoneinfo import ZoneInfo

import pyarrow as pa
from pydantic import ValidationError

from afteraction.collectors import registry
from afteraction.collectors.source import Notes, Problem, Source
from afteraction.pipelines.intake.bundles import Bundle
from afteraction.pipelines.timeline.episode import Episode, Listing
from afteraction.pipelines.timeline.normalise import normalise
from afteraction.schemas.errors import Unreadable, UsageError
from afteraction.schemas.manifest import Manifest
from afteraction.schemas.sources import SourceKind, all_kinds, source_kind
from afteraction.schemas.steps import Answer, Step
from afteraction.schemas.tables import TABLES
from afteraction.schemas.validation import complaints, suggestion

# What only an episode gives a meaning to.
_EPISODE_COLUMNS = ("episode_id", "device", "role", "in_window", "near_edge", "excused", "change", "is_new")
_KINDS_BY_SUFFIX = {".har": "proxy", ".mitm": "proxy", ".evtx": "sysmon"}


class _LoneFile(Episode):
    def __init__(self, source: Source, manifest: Manifest) -> None:
        super().__init__(Bundle(manifest, {}, {}), None)
        self._source = source

    def account(self, listings: Sequence[Listing], notes: Notes) -> Iterator[Step | Answer]:
        return self.read(listings[0], notes)

    def source(self, listing: Listing) -> Source:
        device = listing.device.described
        zone = ZoneInfo(device.timezone) if device.timezone else None
        return replace(self._source, timezone=zone, region=device.region)


def kind_of(path: Path, name: str | None) -> SourceKind:
    """The named kind, or else the one that the file looks like."""
    if not path.exists():
        raise Unreadable(f"{path} does not exist; check the path")
    if path.is_file() and not path.stat().st_size:
        raise Unreadable(f"{path} is empty; check that its collector ran")
    if name:
        if kind := source_kind(name.lower()):
            return kind
        raise UsageError(f"{name!r} is not a kind of source; {suggestion(name.lower(), all_kinds())}")
    if kind := registry.detect(Source(path=path, name=path.name)):
        return kind
    # A file that is too damaged to be recognised may still have a telling name, and its reader a better message.
    if kind := source_kind(_KINDS_BY_SUFFIX.get(path.suffix.lower(), "")) or _kind_named_like(path):
        return kind
    raise Unreadable(f"{path} does not look like any kind of evidence; name its kind with --kind to see why")


def _kind_named_like(path: Path) -> SourceKind | None:
    return next((kind for kind in all_kinds().values() if kind.file_name == path.name), None)


def tables_of(kind: SourceKind) -> tuple[str, ...]:
    derived = ("processes", "commands") if kind.is_log else ()
    return (*kind.tables, *derived, *(("steps",) if kind.has_steps else ()), "problems")


def without_episode(rows: pa.Table) -> pa.Table:
    return rows.drop_columns([name for name in _EPISODE_COLUMNS if name in rows.column_names])


def read_file(
    source: Source, kind: SourceKind, table: str, device: dict[str, str | None], emit: Callable[[pa.Table], None]
) -> list[Problem]:
    """Hands `emit` the rows of one table as they are read. Raises Unreadable if none of the file can be."""
    if table not in tables_of(kind):
        raise UsageError(f"{kind.name} has no table {table!r}; {suggestion(table, tables_of(kind))}")
    described = {
        "format": 1,
        "episode_id": "-",
        "task": "-",
        "started_at": "1700-01-01T00:00:00Z",
        "ended_at": "2900-01-01T00:00:00Z",
        "devices": {"-": {"platform": kind.platform or "cloud", **device}},
        "sources": [{"kind": kind.name, "device": "-", "path": "-"}],
    }
    try:
        episode = _LoneFile(source, Manifest.model_validate(described))
    except ValidationError as error:
        raise UsageError("; ".join(text.removeprefix("devices.-.") for _, text in complaints(error))) from None
    has_emitted = False
    for rows in normalise(episode):
        if rows.table == table and not _failure(episode):
            emit(without_episode(rows.arrow))
            has_emitted = True
    if failure := _failure(episode):
        raise Unreadable(failure)
    if not has_emitted:
        emit(without_episode(TABLES[table].schema.empty_table()))
    return [Problem(row["ref"], row["reason"], row["lost"]) for row in episode.rows.get("problems", ())]


def _failure(episode: Episode) -> str | None:
    """Why none of the file can be read."""
    return next((row["reason"] for row in episode.rows.get("problems", ()) if row["ref"] == "-"), None)
