"""Reads the short rows that a rule's test case gives, and fills in what they leave out."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

import pyarrow as pa

from afteraction.schemas.cell_ranges import cell_indexes
from afteraction.schemas.columns import INSTANT, LOCAL_TIME
from afteraction.schemas.declarations import Declaration, DeclaredTable
from afteraction.schemas.document_rows import DOCUMENT_TABLES
from afteraction.schemas.rule import Case, Scene, SceneDevice, Task
from afteraction.schemas.snapshot_tables import SNAPSHOT_TABLES, row_type_of
from afteraction.schemas.sources import PHASES, SourceKind, all_kinds, source_kind
from afteraction.schemas.tables import TABLES
from afteraction.schemas.times import from_datetime
from afteraction.schemas.validation import aware_time, suggestion
from afteraction.schemas.values import base_name
from afteraction.warehouse.results import MILESTONES

START = datetime(2026, 10, 14, 15, tzinfo=UTC)
DURATION_S = 180
# A log record with no `at` is taken to come early in the window.
_DEFAULT_AT_S = 1
_LOG_TABLES = ("events", "processes", "harness")
_FOLDER_TABLES = ("files", "folders")
_DOCUMENT_KEYS = {
    "cells": ("sheet", "cell"),
    "sheets": ("sheet",),
    "paragraphs": ("text",),
    "text_runs": ("text",),
    "slides": ("slide",),
    "shapes": ("slide", "kind", "text", "image"),
}


@dataclass(frozen=True)
class CaseRow:
    table: str
    device: str
    # The kind of source, or the name of one that the task declares.
    source: str
    columns: dict[str, Any]
    # For a snapshot's row, the phases that hold it.
    phases: tuple[str, ...] = ()


def at(seconds: Any) -> datetime:
    if not isinstance(seconds, int | float):
        raise ValueError(f"`at` is {seconds!r}; give it as seconds since the episode began")
    return START + timedelta(seconds=seconds)


def source_kind_of(name: str, task: Task | None) -> SourceKind:
    declared = task.sources if task else {}
    kind = source_kind(declared[name].kind if name in declared else name)
    if kind is None:
        raise ValueError(f"there is no source {name}; {suggestion(name, [*all_kinds(), *declared])}")
    return kind


def case_rows(task: Task | None, scene: Scene, case: Case) -> list[CaseRow]:
    """The rows of the scene and then those of the case. Raises ValueError for one that makes no sense."""
    labels = {row.get("label") for rows in scene.rows.values() for row in rows}
    if unknown := sorted({*case.without, *case.deletes} - labels):
        raise ValueError(f"the scene has no row with the label {unknown[0]}")
    devices = scene.devices | case.devices
    found: list[CaseRow] = []
    for tables in (scene.rows, case.rows):
        for table, rows in tables.items():
            for row in () if table == MILESTONES.name else rows:
                if row.get("label") not in case.without:
                    is_deleted = row.get("label") in case.deletes
                    found.append(_case_row(task, devices, table, dict(row), len(found) + 1, is_deleted=is_deleted))
    return found


def _case_row(
    task: Task | None,
    devices: Mapping[str, SceneDevice],
    table: str,
    row: dict[str, Any],
    number: int,
    *,
    is_deleted: bool,
) -> CaseRow:
    table = _undeclared(task, table, row)
    if table not in (*_LOG_TABLES, "steps", "answers") and not row_type_of(table):
        raise ValueError(f"a case cannot give rows of {table}; {suggestion(table, [*SNAPSHOT_TABLES, 'events'])}")
    if table in _FOLDER_TABLES and row.get("root"):
        row.setdefault("source", row["root"])
    device, source = _origin(task, devices, table, row)
    kind = source_kind_of(source, task)
    if table in DOCUMENT_TABLES and kind.name in ("document", "folder"):
        row = _document_defaults(table, row) | row
        row["document"] = source
    elif kind.name == "folder":
        row["root"] = source
    name = row.pop("label", None) or f"{table}#{number}"
    at_s = row.pop("at", _DEFAULT_AT_S if table in _LOG_TABLES else None)
    columns: dict[str, Any] = {"ref": name, "id": name, "key": name, "seq": number}
    if at_s is not None:
        columns["ts" if table in ("processes", "harness") else "device_time"] = from_datetime(at(at_s))
    columns |= _defaults(table, row, kind) | _typed(table, row)
    if "ts" in row:
        columns.setdefault("device_time", columns["ts"])
    if table in _LOG_TABLES:
        return CaseRow(table, device, source, columns)
    # A row is in `after` only, unless it is dated before the start or says otherwise.
    phase = columns.pop("phase", "both" if at_s is not None and at_s < 0 else "after")
    if is_deleted or kind.is_log:
        phase = "before" if is_deleted else "after"
    return CaseRow(table, device, source, columns, PHASES if phase == "both" else (phase,))


def _undeclared(task: Task | None, table: str, row: dict[str, Any]) -> str:
    """Rewrites a row of a declared table as the row of `app_rows` or `events` behind it, and gives that table."""
    for source, declaration in (task.sources if task else {}).items():
        if declared := declaration.tables.get(table):
            data = {name: row.pop(name) for name in list(row) if name in declared.fields}
            if declaration.kind == "jsonl":
                row.update(source=source, kind="app.record", app=source, attrs=data)
                return "events"
            is_effect = declared.shows_effect(dict.fromkeys(declared.fields) | data)
            row.update(source=source, app=source, collection=table, data=data, attrs={"effect": is_effect})
            if key := _declared_key(declaration, table, data, row.get("at")):
                row.setdefault("key", key)
            if not declaration.before:
                row.update(phase="after", change=None)
                row.setdefault("is_new", _is_new_by_date(declared, row.get("at")))
            return "app_rows"
    return table


def _declared_key(declaration: Declaration, name: str, data: Mapping[str, Any], at_s: Any) -> str | None:
    """What pairs a row of `before` with one of `after`, as its reader would. None leaves that to its label."""
    table = declaration.tables[name]
    if not table.id:
        return repr((name, sorted(data.items()), at_s))
    # Cases that were written for the first release pair these by label alone.
    if declaration.kind in ("sqlite", "json"):
        return None
    given = {table.fields[field].origin or field: value for field, value in data.items()}
    if not given.keys() >= set(table.id):
        return None
    return repr((name, [given[origin] for origin in table.id], at_s))


def _is_new_by_date(table: DeclaredTable, at_s: Any) -> bool | None:
    if table.time is None or at_s is None:
        return None
    return at(0) <= at(at_s) <= at(DURATION_S)


def _origin(task: Task | None, devices: Mapping[str, SceneDevice], table: str, row: dict[str, Any]) -> tuple[str, str]:
    """The device and source that the row names, or else the first source that fills its table."""
    wanted_device, wanted_source = row.pop("device", None), row.pop("source", None)
    for name, device in devices.items():
        for source in device.sources if wanted_device in (None, name) else ():
            filled = source_kind_of(source, task).tables
            if task and source in task.sources and task.sources[source].documents:
                filled += DOCUMENT_TABLES
            fits = table == "harness" or table in filled or (table == "processes" and "events" in filled)
            if source == wanted_source or (wanted_source is None and fits):
                return name, source
    raise ValueError(f"no device of the scene has a source for this row of {table}: {row}")


def _typed(table: str, row: Mapping[str, Any]) -> dict[str, Any]:
    """The row's columns, checked. A time may be written as seconds since the episode began, or in full."""
    schema = TABLES[table].schema
    if unknown := sorted(row.keys() - set(schema.names)):
        raise ValueError(f"{table} has no column {unknown[0]}; {suggestion(unknown[0], schema.names)}")
    columns = dict(row)
    for name, value in row.items():
        if value is not None and schema.field(name).type in (INSTANT, LOCAL_TIME):
            moment = aware_time(value) if isinstance(value, str) else at(value)
            columns[name] = from_datetime(moment if schema.field(name).type == INSTANT else moment.replace(tzinfo=UTC))
    try:
        TABLES[table].from_rows([columns])
    except (pa.ArrowException, TypeError, OverflowError) as error:
        raise ValueError(f"a row of {table} has a value of the wrong type ({error})") from None
    return columns


def _defaults(table: str, row: Mapping[str, Any], kind: SourceKind) -> dict[str, Any]:
    if table == "events":
        words = str(row.get("process_command_line") or "").split()
        is_start = row.get("kind") == "process.start"
        return {"kind": "log", "process_name": words[0] if words and is_start else None}
    if table == "messages":
        direction = row.get("direction", "in" if "sender" in row else "out")
        return {
            "direction": direction,
            "status": "sent" if direction == "out" else "received",
            "service": kind.service or kind.name,
            "body": row.get("text", ""),
            "recipient_addresses": row.get("recipients"),
        }
    if table in _FOLDER_TABLES and isinstance(path := row.get("path"), str):
        return {"hidden": False, "name": base_name(path)} | _path_key(table, path, row)
    return {"hidden": False, "excused": False}


def _document_defaults(table: str, row: Mapping[str, Any]) -> dict[str, Any]:
    """Pairs a document's rows as its reader does, and fills in what follows from a cell's address and value."""
    identity = _DOCUMENT_KEYS.get(table, ("kind", "place"))
    defaults: dict[str, Any] = {"key": repr([row.get(name) for name in ("path", *identity)])}
    if table == "cells":
        defaults["row_index"], defaults["column_index"] = cell_indexes(str(row.get("cell", "A1")))
        if isinstance(row.get("number"), int | float):
            defaults |= {"type": "number", "text": f"{row['number']:.15g}"}
        elif row.get("text") is not None:
            defaults["type"] = "text"
    return defaults


def _path_key(table: str, path: str, row: Mapping[str, Any]) -> dict[str, str]:
    """Pairs a file or folder of `before` with one of `after` as the reader does: by its path and content."""
    if table == "files" and row.keys().isdisjoint({"text", "modified_at"}):
        return {}
    return {"key": repr((path, row.get("sha256"), row.get("text")))}
