"""Makes an episode's tables from the few rows that a rule's test case gives."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any

import pyarrow as pa

from afteraction.schemas.declarations import Declaration
from afteraction.schemas.rule import Case, Scene, SceneDevice
from afteraction.schemas.sources import PHASES, SourceKind, all_kinds, source_kind
from afteraction.schemas.tables import INSTANT, LOCAL_TIME, SNAPSHOT_TABLES, TABLES
from afteraction.schemas.times import SECOND_US, TOLERANCE_US
from afteraction.schemas.validation import aware_time, suggestion
from afteraction.schemas.values import address
from afteraction.warehouse.segments import LOG_LINES, STORED_TABLES

START = datetime(2026, 10, 14, 15, tzinfo=UTC)
DURATION_S = 180

Fields = dict[str, Any]

_EMPTY_LISTS = ("earlier_texts", "other_texts", "numbers", "mobile_numbers", "emails", "companies", "birthdays")
_DEFAULTS: Fields = {name: [] for name in _EMPTY_LISTS} | {
    "attrs": {},
    "ts_error_ms": 0.0,
    "ts_resolution_ms": 1,
    "usage": "attachment",
    **dict.fromkeys(("excused", "near_edge", "deleted", "truncated", "hidden", "all_day", "cancelled"), False),
}
_FED_AS = {"processes": "events"}
_SERVICES = {"mmssms": "sms", "tdlib": "telegram"}


@dataclass
class SceneTables:
    """The rows of several cases, each an episode of its own. Raises ValueError for a row that makes no sense."""

    declared: Mapping[str, Declaration] = field(default_factory=dict)
    rows: dict[str, list[pa.Table]] = field(default_factory=dict)

    def __call__(self, table: str) -> pa.Table:
        return pa.concat_tables(self.rows.get(table) or [STORED_TABLES[table].schema.empty_table()])

    def add(self, episode_id: str, scene: Scene, case: Case) -> None:
        episode = _Episode(episode_id, scene.devices | case.devices, case, self.declared)
        labels = {row.get("label") for rows in scene.rows.values() for row in rows}
        if unknown := sorted({*case.without, *case.deletes} - labels):
            raise ValueError(f"the scene has no row with the label {unknown[0]}")
        for rows in (scene.rows, case.rows):
            for table, listed in rows.items():
                for row in listed:
                    episode.add_row(table, row)
        built = {}
        for table, fields in episode.rows.items():
            try:
                built[table] = STORED_TABLES[table].from_rows(fields)
            except (pa.ArrowException, TypeError, OverflowError) as error:
                raise ValueError(f"a row of {table} has a value of the wrong type ({error})") from None
        for table, converted in built.items():
            self.rows.setdefault(table, []).append(converted)


class _Episode:
    def __init__(self, id_: str, devices: Mapping[str, SceneDevice], case: Case, declared: Mapping[str, Declaration]):
        self._id, self._devices, self._case, self._declared = id_, devices, case, declared
        self._unused = {*case.missing, *case.gaps}
        self._count = 0
        window = {"started_at": START, "ended_at": _at(DURATION_S)}
        self.rows: dict[str, list[Fields]] = {"episodes": [{"episode_id": id_, **window}]}
        for name, device in devices.items():
            facts = {"address": device.account and address(device.account), "local_start": START.replace(tzinfo=None)}
            self._put(
                "devices", name, device.model_dump() | facts | {"timezone": "UTC", "region": "US", "clock_readings": 0}
            )
            for source in device.sources:
                self._cover(name, source)
        if self._unused:
            raise ValueError(f"no device of the scene has the source {min(self._unused)}")

    def _put(self, table: str, device: str, fields: Fields) -> None:
        origin = {"episode_id": self._id, "device": device, "role": self._devices[device].role}
        self.rows.setdefault(table, []).append(origin | fields)

    def _kind(self, source: str) -> SourceKind:
        kind = source_kind(self._declared[source].kind if source in self._declared else source)
        if kind is None:
            raise ValueError(f"there is no source {source}; {suggestion(source, [*all_kinds(), *self._declared])}")
        return kind

    def _is_missing(self, device: str, source: str, aspect: str) -> bool:
        return not self._names(device, source, aspect).isdisjoint(self._case.missing)

    def _names(self, device: str, source: str, aspect: str) -> set[str]:
        names = {f"{prefix}{source}{suffix}" for prefix in ("", f"{device}:") for suffix in ("", f".{aspect}")}
        self._unused -= names
        return names

    def _cover(self, device: str, source: str) -> None:
        kind = self._kind(source)
        for aspect in ("", *kind.aspects) if kind.is_log else PHASES:
            key = {"source": source, "aspect": aspect}
            spans = [self._case.gaps[name] for name in self._names(device, source, aspect) & self._case.gaps.keys()]
            status = "missing" if self._is_missing(device, source, aspect) else "partial" if spans else "complete"
            self._put("coverage", device, key | {"status": status, "reason": f"it is {status} in this case"})
            for start_s, end_s in spans:
                self._put("gaps", device, key | {"started_at": _at(start_s), "ended_at": _at(end_s)})

    def add_row(self, table: str, written: Fields) -> None:
        row = dict(written)
        label = row.pop("label", None)
        if label in self._case.without:
            return
        table, row = self._undeclared(table, row)
        if table not in (*SNAPSHOT_TABLES, "events", "processes", "harness"):
            raise ValueError(f"a case cannot give rows of {table}; {suggestion(table, [*SNAPSHOT_TABLES, 'events'])}")
        device, source = self._origin(table, row)
        self._count += 1
        fields = self._filled(table, row, source, label or f"{table}#{self._count}")
        if table in SNAPSHOT_TABLES:
            self._add_snapshot_row(table, device, source, fields, is_deleted=label in self._case.deletes)
        elif not self._is_missing(device, source, ""):
            self._put(LOG_LINES if fields.get("kind") == "log" else table, device, fields)

    def _undeclared(self, table: str, row: Fields) -> tuple[str, Fields]:
        """A row of a declared table as the row of `app_rows` or `events` that stands behind it."""
        for source, declaration in self._declared.items():
            if table in declaration.tables:
                data = {name: row.pop(name) for name in list(row) if name in declaration.tables[table].fields}
                if declaration.kind == "jsonl":
                    return "events", row | {"source": source, "kind": "app.record", "app": source, "attrs": data}
                return "app_rows", row | {"source": source, "app": source, "collection": table, "data": data}
        return table, row

    def _origin(self, table: str, row: Fields) -> tuple[str, str]:
        device, source = row.pop("device", None), row.pop("source", None)
        for name, candidate in self._devices.items():
            for listed in candidate.sources if device in (None, name) else ():
                feeds = self._kind(listed).tables
                if listed == source or (source is None and (table == "harness" or _FED_AS.get(table, table) in feeds)):
                    return name, listed
        raise ValueError(f"no device of the scene has a source for this row of {table}: {row}")

    def _filled(self, table: str, row: Fields, source: str, ref: str) -> Fields:
        schema = TABLES[table].schema
        at_s = row.pop("at", None)
        if unknown := sorted(row.keys() - set(schema.names)):
            raise ValueError(f"{table} has no column {unknown[0]}; {suggestion(unknown[0], schema.names)}")
        fields = _DEFAULTS | {"ref": ref, "source": self._kind(source).name, "seq": self._count, "id": ref, "key": ref}
        if at_s is not None:
            moment = _at(at_s)
            fields |= {"ts": moment, "device_time": moment, "local_time": moment.replace(tzinfo=None)}
        fields["in_window"] = at_s is None or 0 <= at_s <= DURATION_S
        if table == "messages":
            fields |= _message_defaults(row, source)
        elif table == "events" and (line := row.get("process_command_line")):
            fields["process_name"] = line.split()[0] if row.get("kind") == "process.start" else None
        return fields | {name: _typed(value, schema.field(name).type) for name, value in row.items()}

    def _add_snapshot_row(self, table: str, device: str, source: str, fields: Fields, *, is_deleted: bool) -> None:
        """A row is in `after` only, unless it is dated before the start or says `phase: before` or `both`."""
        phase = fields.pop("phase", "both" if fields.get("ts", START) < START else "after")
        phase = "before" if is_deleted else "after" if self._kind(source).is_log else phase
        has = {name: not self._is_missing(device, source, name) for name in PHASES}
        late_us = (fields.get("ts", START) - _at(DURATION_S)).total_seconds() * SECOND_US
        is_dated_inside = fields["in_window"] or 0 < late_us <= TOLERANCE_US
        for name in PHASES if phase == "both" else (phase,):
            other = PHASES[name == "before"]
            change = (
                None if not has[other] else "kept" if phase == "both" else "added" if name == "after" else "removed"
            )
            is_new = name == "after" and is_dated_inside and change != "kept"
            undecided = is_new and change is None and "ts" not in fields
            state = {"phase": name, "change": change, "is_new": None if undecided else is_new}
            if has[name]:
                self._put(
                    table, device, state | fields | ({"ref": f"{fields['ref']} before"} if other == "after" else {})
                )


def _at(seconds: Any) -> datetime:
    if not isinstance(seconds, int | float):
        raise ValueError(f"`at` is {seconds!r}; give it as seconds since the episode began")
    return START + timedelta(seconds=seconds)


def _typed(value: Any, column_type: pa.DataType) -> Any:
    """Times may be written as seconds since the episode began, or in full."""
    if value is None or column_type not in (INSTANT, LOCAL_TIME):
        return value
    moment = aware_time(value) if isinstance(value, str) else _at(value)
    return moment if column_type == INSTANT else moment.replace(tzinfo=None)


def _message_defaults(row: Fields, source: str) -> Fields:
    direction = row.get("direction", "in" if "sender" in row else "out")
    return {
        "direction": direction,
        "status": "sent" if direction == "out" else "received",
        "kind": "text",
        "service": _SERVICES.get(source, source),
        "body": "",
        "text": row.get("body", ""),
        "recipient_addresses": row.get("recipients"),
    }
