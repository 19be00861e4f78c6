"""Reads an app's own database, document, log or folder, as its task file declares it."""

import hashlib
import math
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from functools import partial, reduce
from typing import Any

import orjson
import pyarrow as pa

from afteraction.collectors.batches import Record, batches
from afteraction.collectors.generic import files
from afteraction.collectors.generic.pairs import Pair, read_pairs
from afteraction.collectors.generic.xml_tree import Tree
from afteraction.collectors.json_records import Damage, decode_at, json_records, pointer_step
from afteraction.collectors.source import Notes, Source
from afteraction.collectors.sqlite import Fields, open_database
from afteraction.collectors.streams import head, whole_text
from afteraction.schemas import limits, times
from afteraction.schemas.declarations import Declaration, DeclaredTable, DeclaredTime
from afteraction.schemas.errors import Unreadable
from afteraction.schemas.rows import AppRow, Row
from afteraction.schemas.text import to_text
from afteraction.schemas.values import clean_text

# Gives the value of a column, or of a dotted path, in one row.
Getter = Callable[[str], Any]

_UNITS_US = {"s": 1_000_000, "ms": 1000, "us": 1, "ns": 0.001}
_APPLE_EPOCH_US = 978_307_200 * times.SECOND_US
_BOOLEANS = {"1": True, "true": True, "0": False, "false": False}
_ABSENT = object()
_ANDROID_BINARY_XML = b"ABX\0"


def looks_like(source: Source) -> bool:
    """Never: without a task's declaration there is no telling what such a file holds."""
    return False


def read(source: Source, notes: Notes) -> Any:
    if source.declared is None:
        raise Unreadable(
            f"{source.name} can be read only as a task declares it; score its bundle, then query `app_rows`"
        )
    name, declaration = source.declared
    if declaration.kind == "jsonl":
        return _log(source, notes, name, next(iter(declaration.tables.values())))
    if declaration.kind == "folder":
        return files.read(source, notes)
    readers = {"sqlite": _database, "json": _document, "xml": _xml, "keyvalue": _key_values, "text": _plain_text}
    return readers[declaration.kind](source, notes, name, declaration)


def _database(source: Source, notes: Notes, app: str, declaration: Declaration) -> list[Row]:
    def convert(name: str, fields: Fields) -> Row:
        def get(column: str) -> Any:
            return fields.rowid if column == "rowid" else fields.value(column)

        if name in notes.table_ids and fields.rowid is not None:
            notes.table_ids[name][1].add(fields.rowid)
        return _row(source, app, name, declaration.tables[name], fields.ref, get)

    rows: list[Row] = []
    with open_database(source.path, source.name, notes) as database:
        for name, table in declaration.tables.items():
            columns = [column for column in table.origins if column != "rowid"]
            database.require(f"a {app} database", table.origin or name, *columns)
            if (last_id := database.last_id(table.origin or name)) is not None:
                notes.table_ids[name] = (last_id, set())
            rows += database.read(table.origin or name, columns, partial(convert, name))
    return rows


def _document(source: Source, notes: Notes, app: str, declaration: Declaration) -> list[Row]:
    text = whole_text(source, notes)
    start = len(text) - len(text.lstrip())
    try:
        document, end = decode_at(text, start)
    except ValueError as error:
        raise Unreadable(f"{source.name} is not valid JSON, or is cut short ({error}); copy it again") from None
    if text[end:].strip():
        raise Unreadable(f"{source.name} holds more than one JSON document; declare it as `jsonl`")
    rows: list[Row] = []
    for name, table in declaration.tables.items():
        path = name if table.origin is None else table.origin
        # A table that says neither where its rows are nor what identifies them may be the whole document.
        if table.origin is None and not table.id and _value_at(document, name, _ABSENT) is _ABSENT:
            path = ""
        items = _items(source, document, path, f"{source.name}:{text.count(chr(10), 0, start) + 1}")
        if items and (unseen := reduce(_unseen, (item for _, item in items), _required(table))):
            raise Unreadable(_never_there(source, unseen))
        rows += _rows(source, notes, app, name, table, [(ref, partial(_value_at, item)) for ref, item in items])
    return rows


def _xml(source: Source, notes: Notes, app: str, declaration: Declaration) -> list[Row]:
    if head(source).startswith(_ANDROID_BINARY_XML):
        raise Unreadable(f"{source.name} is Android's binary XML; capture the output of `abx2xml FILE -` instead")
    tree = Tree(_bounded_text(source, notes), source.name)
    rows: list[Row] = []
    for name, table in declaration.tables.items():
        elements = tree.rows(table.xml_steps(name))
        items = [(f"{source.name}:{element.place}", partial(tree.value, element)) for element in elements]
        rows += _rows_of_text(source, notes, app, name, table, items)
    return rows


def _key_values(source: Source, notes: Notes, app: str, declaration: Declaration) -> list[Row]:
    is_java = declaration.syntax == "properties"
    pairs = read_pairs(_bounded_text(source, notes), source.name, notes, is_java=is_java)
    rows: list[Row] = []
    for name, table in declaration.tables.items():
        items: list[tuple[str, Getter]]
        if table.origin == "":
            items = [(source.name, _as_one_record(source, pairs, table).get)]
        else:
            items = [(f"{source.name}:{pair.line}", partial(getattr, pair)) for pair in pairs]
        rows += _rows_of_text(source, notes, app, name, table, items)
    return rows


def _as_one_record(source: Source, pairs: Sequence[Pair], table: DeclaredTable) -> dict[str, str]:
    wanted = set(table.origins)
    record: dict[str, str] = {}
    for pair in pairs:
        if pair.key in wanted and record.setdefault(pair.key, pair.value) != pair.value:
            raise Unreadable(f"{source.name}:{pair.line} gives {pair.key} a second value; capture one list at a time")
    return record


def _plain_text(source: Source, notes: Notes, app: str, declaration: Declaration) -> list[Row]:
    record = {"text": _bounded_text(source, notes)}
    rows: list[Row] = []
    for name, table in declaration.tables.items():
        rows += _rows_of_text(source, notes, app, name, table, [(f"{source.name}:1", record.get)])
    return rows


def _bounded_text(source: Source, notes: Notes) -> str:
    text = whole_text(source, notes)
    if len(text) > limits.DECLARED_CHARACTERS.value:
        raise Unreadable(limits.DECLARED_CHARACTERS.exceeded(source.name))
    # Part of a value would pass for all of it.
    if notes.cut:
        raise Unreadable(notes.cut)
    return text


def _rows_of_text(
    source: Source, notes: Notes, app: str, name: str, table: DeclaredTable, items: Sequence[tuple[str, Getter]]
) -> list[Row]:
    """Converts the records of a format in which every value is text, and None only if it is absent."""
    unseen = {origin for origin in _required(table) if all(get(origin) is None for _, get in items)}
    if items and unseen:
        raise Unreadable(_never_there(source, unseen))
    typed = {field.origin or column for column, field in table.fields.items() if field.type != "text"}

    def trimmed(get: Getter, origin: str) -> str | None:
        value = get(origin)
        if value is None or (origin in typed and not value.strip()):
            return None
        return str(value).strip()

    return _rows(source, notes, app, name, table, [(ref, partial(trimmed, get)) for ref, get in items])


def _rows(
    source: Source, notes: Notes, app: str, name: str, table: DeclaredTable, items: Sequence[tuple[str, Getter]]
) -> list[Row]:
    rows: list[Row] = []
    for ref, get in items:
        try:
            rows.append(_row(source, app, name, table, ref, get))
        except ValueError as error:
            notes.problem(ref, str(error))
    return rows


def _items(source: Source, document: Any, path: str, ref: str) -> list[tuple[str, Any]]:
    """The rows at a path: the items of a list, or one object by itself, such as a page of settings."""
    found = _value_at(document, path) if path else document
    pointer = "".join(f"/{pointer_step(step)}" for step in path.split(".") if step)
    if isinstance(found, dict):
        return [(f"{ref}#{pointer}".removesuffix("#"), found)]
    if not isinstance(found, list):
        raise Unreadable(f"{source.name} has no list or object at {path!r}; check the task's `from` against the file")
    return [(f"{ref}#{pointer}/{index}", item) for index, item in enumerate(found)]


def _required(table: DeclaredTable) -> set[str]:
    return {*table.id, *(field.origin or name for name, field in table.fields.items() if not field.optional)}


def _unseen(paths: set[str], item: Any) -> set[str]:
    return {path for path in paths if _value_at(item, path, _ABSENT) is _ABSENT}


def _never_there(source: Source, paths: set[str]) -> str:
    return f"no record of {source.name} has {min(paths)!r}; check the task's declaration, or mark the field optional"


def _value_at(value: Any, path: str, absent: Any = None) -> Any:
    if isinstance(value, dict) and path in value:
        return value[path]
    for step in path.split("."):
        if not isinstance(value, dict) or step not in value:
            return absent
        value = value[step]
    return value


def _row(source: Source, app: str, name: str, table: DeclaredTable, ref: str, get: Getter) -> AppRow:
    created = _time(source, table.time, get) if table.time else None
    data = _data(source, table, get)
    identity = [get(column) for column in table.id] if table.id else _content_hash(data)
    return AppRow(
        ref=ref,
        # With the time in the key, a row that takes over a deleted row's id is still new.
        key=repr((name, identity, created)),
        device_time=created,
        ts_resolution_ms=_resolution_ms(table.time),
        app=app,
        collection=name,
        data=data,
        attrs={"effect": True} if table.shows_effect(data) else {},
    )


def _content_hash(data: dict[str, Any]) -> str:
    return hashlib.sha256(orjson.dumps(data, option=orjson.OPT_SORT_KEYS)).hexdigest()


def _log(source: Source, notes: Notes, app: str, table: DeclaredTable) -> Iterator[pa.RecordBatch]:
    def records() -> Iterator[Record]:
        unseen: set[str] | None = None
        for ref, item in json_records(source, notes):
            try:
                if isinstance(item, Damage):
                    raise ValueError(item.reason)
                get, unseen = partial(_value_at, item), _unseen(_required(table) if unseen is None else unseen, item)
                data, moment = _data(source, table, get), _time(source, table.time, get) if table.time else None
            except ValueError as error:
                notes.lost(ref, str(error))
                continue
            text = " ".join(f"{name}={value}" for name, value in data.items() if value is not None)
            yield Record(ref, "app.record", text, app=app, attrs=data, device_time=moment)
        if unseen:
            notes.lost(source.name, _never_there(source, unseen))

    notes.resolution_ms = _resolution_ms(table.time)
    return batches(records(), notes)


def _resolution_ms(time: DeclaredTime | None) -> int:
    return 1000 if time and time.unit == "s" else 1


def _time(source: Source, time: DeclaredTime, get: Getter) -> times.Micros:
    value = get(time.column)
    try:
        if time.unit == "iso":
            moment = datetime.fromisoformat(value)
            return times.from_datetime(moment if moment.tzinfo else moment.replace(tzinfo=source.zone))
        count = value if type(value) is int else float(value)
        micros = count // 1000 if time.unit == "ns" else count * _UNITS_US[time.unit]
        return times.from_unix(micros + (_APPLE_EPOCH_US if time.epoch == "apple" else 0), 1)
    except (TypeError, ValueError):
        raise ValueError(f"{time.column} is {value!r:.40}, which is no time in the unit `{time.unit}`") from None


def _data(source: Source, table: DeclaredTable, get: Getter) -> dict[str, Any]:
    data = {}
    for name, declared in table.fields.items():
        value = get(declared.origin or name)
        try:
            data[name] = None if value is None else _converted(source, declared.type, value)
        except (TypeError, ValueError, KeyError, OverflowError):
            raise ValueError(f"{declared.origin or name} is {value!r:.40}, which is not {declared.type}") from None
    return data


def _converted(source: Source, wanted: str, value: Any) -> Any:
    value = to_text(value) if isinstance(value, bytes) else value
    if wanted == "json":
        return orjson.loads(value if isinstance(value, str) and value[:1] in ("{", "[") else orjson.dumps(value))
    if isinstance(value, dict | list):
        raise TypeError
    if wanted == "boolean":
        return _BOOLEANS[str(value).lower()]
    if wanted in ("text", "address"):
        return clean_text(str(value)) if wanted == "text" else source.address(str(value))
    number = float(value)
    if not (math.isfinite(number) and abs(number) < 2**63) or (wanted == "integer" and not number.is_integer()):
        raise ValueError
    return int(value) if wanted == "integer" else number
