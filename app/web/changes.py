"""Lists what differs between an episode's snapshots, and which of its sources are incomplete."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

import orjson
import pyarrow as pa
import pyarrow.compute as pc

from afteraction.schemas.columns import Table
from afteraction.schemas.document_rows import DOCUMENT_TABLES
from afteraction.schemas.snapshot_tables import SNAPSHOT_TABLES
from afteraction.warehouse.store import Store
from afteraction.web.lanes import stretch_in_words

# What says where a row stands, or is worked out from its other columns.
_BOOKKEEPING = frozenset(
    {"ref", "message_ref", "key", "seq", "phase", "change", "is_new", "device_time", "local_time", "ts_error_ms"}
    | {"text", "recipient_addresses", "is_copy", "written_by", "went_out"}
)


class FieldChange(NamedTuple):
    name: str
    old: Any
    new: Any


@dataclass(frozen=True)
class RowChange:
    change: str
    device: str
    table: str
    summary: str
    ref: str
    fields: tuple[FieldChange, ...] = ()


def changes_of(store: Store, episode_id: str) -> list[RowChange]:
    changes: list[RowChange] = []
    for name, table in SNAPSHOT_TABLES.items():
        # What is inside documents has a part of the page to itself.
        if name in DOCUMENT_TABLES and name != "documents":
            continue
        rows = store.read(name, [episode_id])
        differing = rows.filter(pc.is_in(rows["change"], pa.array(["added", "removed", "changed"]))).to_pylist()
        changes += _described(table, differing)
    return changes


def _described(table: Table, rows: list[dict[str, Any]]) -> Iterator[RowChange]:
    earlier: dict[tuple[Any, ...], dict[str, Any]] = {}
    for row in rows:
        if (row["change"], row["phase"]) == ("changed", "before"):
            earlier |= dict.fromkeys(_identities(row), row)
    for row in rows:
        if (row["change"], row["phase"]) != ("changed", "before"):
            was = next((earlier[key] for key in _identities(row) if key in earlier), None)
            fields = tuple(_field_changes(table, was, row)) if was and row["change"] == "changed" else ()
            yield RowChange(row["change"], row["device"], table.name, table.summary(row), row["ref"], fields)


def _identities(row: dict[str, Any]) -> list[tuple[Any, ...]]:
    return [(row["device"], row["source"], name, row[name]) for name in ("key", "id", "name") if row.get(name)]


def _field_changes(table: Table, was: dict[str, Any], now: dict[str, Any]) -> Iterator[FieldChange]:
    for name in now:
        if was[name] == now[name] or (name in _BOOKKEEPING and (name != "text" or "body" in now)):
            continue
        if name in table.json_columns:
            old, new = (orjson.loads(side[name] or "{}") for side in (was, now))
            yield from (
                FieldChange(key, old.get(key), new.get(key)) for key in old | new if old.get(key) != new.get(key)
            )
        else:
            yield FieldChange(name, was[name], now[name])


@dataclass(frozen=True)
class Lack:
    status: str
    device: str
    source: str
    # The parts or phases that it concerns, unless it concerns the whole source.
    aspects: str
    when: str
    reason: str


def incomplete_sources(store: Store, episode_id: str, began: datetime) -> list[Lack]:
    """One for each gap or lost source, however many of its aspects that costs."""
    gaps = store.read("gaps", [episode_id]).to_pylist()
    aspects: dict[tuple[str, str, str, str, str], list[str]] = {}
    for row in store.read("coverage", [episode_id]).to_pylist():
        own = [gap for gap in gaps if all(gap[name] == row[name] for name in ("device", "source", "aspect"))]
        causes = [(stretch_in_words(began, gap["started_at"], gap["ended_at"]), gap["reason"]) for gap in own]
        if row["status"] == "missing" or (row["status"] == "partial" and not causes):
            causes = [("", row["reason"])]
        for when, reason in causes:
            aspects.setdefault((row["status"], row["device"], row["source"], when, reason), []).append(row["aspect"])
    return [
        Lack(status, device, source, "" if "" in names else ", ".join(names), when, reason)
        for (status, device, source, when, reason), names in aspects.items()
    ]
