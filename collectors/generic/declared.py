"""Reads an app's own database, document, log or folder, as its task file declares it."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

import orjson
import pyarrow as pa

from afteraction.collectors.batches import Record, batches
from afteraction.collectors.generic import files
from afteraction.collectors.generic.declared_values import Getter, data_of, likelier_time, resolution_ms, time_of
from afteraction.collectors.generic.json_tree import ABSENT, Document, Node
from afteraction.collectors.generic.pairs import Pair, read_pairs
from afteraction.collectors.generic.xml_text import in_declared_encoding
from afteraction.collectors.generic.xml_tree import Tree
from afteraction.collectors.json_records import Damage, json_records
from afteraction.collectors.source import Notes, Source
from afteraction.collectors.sqlite import Database, Fields, open_database
from afteraction.collectors.streams import head, whole_text
from afteraction.schemas import limits
from afteraction.schemas.declarations import Declaration, DeclaredTable
from afteraction.schemas.errors import Unreadable
from afteraction.schemas.rows import AppRow

_ANDROID_BINARY_XML = b"ABX\0"


@dataclass(frozen=True, slots=True)
class _Item:
    """A row as the file has it."""

    ref: str
    get: Getter
    # Rows of different INI sections are never the same row.
    section: str | None = None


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
    rows = readers[declaration.kind](source, notes, name, declaration)
    return _without_misread_times(rows, notes, declaration)


def _without_misread_times(rows: list[AppRow], notes: Notes, declaration: Declaration) -> list[AppRow]:
    """Takes the time from each row that was plainly read by the wrong epoch. Only `before` then tells what is new."""
    report = notes.remark if declaration.before else notes.problem
    reported = set()
    checked = []
    for row in rows:
        time = declaration.tables[row.collection].time
        likelier = likelier_time(time, row.device_time) if time and row.device_time is not None else None
        checked.append(replace(row, device_time=None) if likelier else row)
        if likelier and row.collection not in reported:
            reported.add(row.collection)
            report(row.ref, f"the times of {row.collection} do not count from 1970; declare them with `{likelier}`")
    return checked


def _database(source: Source, notes: Notes, app: str, declaration: Declaration) -> list[AppRow]:
    def convert(name: str, table: DeclaredTable, fields: Fields) -> AppRow:
        def get(column: str) -> Any:
            return fields.rowid if column == "rowid" else fields.value(column)

        if name in notes.table_ids and fields.rowid is not None:
            notes.table_ids[name][1].add(fields.rowid)
        return _row(source, app, name, table, _Item(fields.ref, get))

    rows: list[AppRow] = []
    with open_database(source.path, source.name, notes) as database:
        for name, table in declaration.tables.items():
            stored = table.origin or name
            columns = [column for column in table.origins if column != "rowid"]
            database.require(f"a {app} database", stored, *columns)
            if (last_id := database.last_id(stored)) is not None:
                notes.table_ids[name] = (last_id, set())
            rows += database.read(stored, columns, partial(convert, name, _with_zone(table, database, stored)))
    return rows


def _with_zone(table: DeclaredTable, database: Database, stored: str) -> DeclaredTable:
    """The table with its time in UTC, if the task names no zone and the database shows that it is."""
    time = table.time
    if time is None or time.zone or not database.defaults_to_utc(stored, time.column):
        return table
    return table.model_copy(update={"time": time.model_copy(update={"zone": "utc"})})


def _document(source: Source, notes: Notes, app: str, declaration: Declaration) -> list[AppRow]:
    document = Document(whole_text(source, notes), source.name)
    rows: list[AppRow] = []
    for name, table in declaration.tables.items():
        nodes = document.rows(name, table)
        if nodes and (unseen := reduce(_unseen, nodes, _required(table))):
            raise Unreadable(_never_there(source, unseen))
        rows += _rows(source, notes, app, name, table, [_Item(node.ref, node.get) for node in nodes])
    return rows


def _xml(source: Source, notes: Notes, app: str, declaration: Declaration) -> list[AppRow]:
    if head(source).startswith(_ANDROID_BINARY_XML):
        raise Unreadable(f"{source.name} is Android's binary XML; capture the output of `abx2xml FILE -` instead")
    tree = Tree(_xml_text(source, notes), source.name)
    rows: list[AppRow] = []
    for name, table in declaration.tables.items():
        elements = tree.rows(table.xml_steps(name))
        items = [_Item(f"{source.name}:{element.place}", partial(tree.value, element)) for element in elements]
        rows += _rows_of_text(source, notes, app, name, table, items)
    return rows


def _xml_text(source: Source, notes: Notes) -> str:
    unpacking = Notes()
    text = in_declared_encoding(source, unpacking)
    return _bounded_text(source, notes) if text is None else _checked(text, source, unpacking)


def _key_values(source: Source, notes: Notes, app: str, declaration: Declaration) -> list[AppRow]:
    is_java = declaration.syntax == "properties"
    pairs = read_pairs(_bounded_text(source, notes), source.name, notes, is_java=is_java)
    rows: list[AppRow] = []
    for name, table in declaration.tables.items():
        if table.origin == "":
            items = [_Item(source.name, _as_one_record(source, pairs, table).get)]
        else:
            items = [_Item(f"{source.name}:{pair.line}", partial(getattr, pair), pair.section) for pair in pairs]
        rows += _rows_of_text(source, notes, app, name, table, items)
    return rows


def _as_one_record(source: Source, pairs: Sequence[Pair], table: DeclaredTable) -> dict[str, str]:
    """The value of each key that is a field. One in a section is `section.key`, or `key` if that is clear."""
    by_full_name: defaultdict[str, list[Pair]] = defaultdict(list)
    by_key: defaultdict[str, list[Pair]] = defaultdict(list)
    for pair in pairs:
        by_full_name[pair.full_name].append(pair)
        by_key[pair.key].append(pair)
    record: dict[str, str] = {}
    for origin in table.origins:
        named = by_full_name[origin] or by_key[origin]
        for pair in named:
            if record.setdefault(origin, pair.value) != pair.value:
                in_two_sections = pair.section != named[0].section
                remedy = f"name it as in {pair.full_name}" if in_two_sections else "capture one list at a time"
                raise Unreadable(f"{source.name}:{pair.line} gives {pair.key} a second value; {remedy}")
    return record


def _plain_text(source: Source, notes: Notes, app: str, declaration: Declaration) -> list[AppRow]:
    record = {"text": _bounded_text(source, notes)}
    rows: list[AppRow] = []
    for name, table in declaration.tables.items():
        rows += _rows_of_text(source, notes, app, name, table, [_Item(f"{source.name}:1", record.get)])
    return rows


def _bounded_text(source: Source, notes: Notes) -> str:
    return _checked(whole_text(source, notes), source, notes)


def _checked(text: str, source: Source, notes: Notes) -> str:
    if len(text) > limits.DECLARED_CHARACTERS.value:
        raise Unreadable(limits.DECLARED_CHARACTERS.exceeded(source.name))
    # Part of a value would pass for all of it.
    if notes.cut:
        raise Unreadable(notes.cut)
    return text


def _rows_of_text(
    source: Source, notes: Notes, app: str, name: str, table: DeclaredTable, items: Sequence[_Item]
) -> list[AppRow]:
    """Converts the records of a format in which every value is text, and None only if it is absent."""
    unseen = {origin for origin in _required(table) if all(item.get(origin) is None for item in items)}
    if items and unseen:
        raise Unreadable(_never_there(source, unseen))
    typed = {field.origin or column for column, field in table.fields.items() if field.type != "text"}

    def trimmed(get: Getter, origin: str) -> str | None:
        value = get(origin)
        if value is None or (origin in typed and not value.strip()):
            return None
        return str(value).strip()

    return _rows(source, notes, app, name, table, [replace(item, get=partial(trimmed, item.get)) for item in items])


def _rows(
    source: Source, notes: Notes, app: str, name: str, table: DeclaredTable, items: Sequence[_Item]
) -> list[AppRow]:
    rows: list[AppRow] = []
    for item in items:
        try:
            rows.append(_row(source, app, name, table, item))
        except ValueError as error:
            notes.problem(item.ref, str(error))
    return rows


def _required(table: DeclaredTable) -> set[str]:
    return {*table.id, *(field.origin or name for name, field in table.fields.items() if not field.optional)}


def _unseen(paths: set[str], node: Node) -> set[str]:
    return {path for path in paths if node.get(path, ABSENT) is ABSENT}


def _never_there(source: Source, paths: set[str]) -> str:
    return f"no record of {source.name} has {min(paths)!r}; check the task's declaration, or mark the field optional"


def _row(source: Source, app: str, name: str, table: DeclaredTable, item: _Item) -> AppRow:
    created = time_of(source, table.time, item.get)
    data = data_of(source, table, item.get)
    identity: object = [item.get(column) for column in table.id] if table.id else _content_hash(data)
    if item.section is not None:
        identity = (item.section, identity)
    return AppRow(
        ref=item.ref,
        # With the time in the key, a row that takes over a deleted row's id is still new.
        key=repr((name, identity, created)),
        device_time=created,
        ts_resolution_ms=resolution_ms(table.time),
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
                node = Node(ref, item)
                unseen = _unseen(_required(table) if unseen is None else unseen, node)
                data = data_of(source, table, node.get)
                moment = time_of(source, table.time, node.get)
                if table.time and moment is not None and (likelier := likelier_time(table.time, moment)):
                    raise ValueError(f"its time does not count from 1970; declare it with `{likelier}`")
            except ValueError as error:
                notes.lost(ref, str(error))
                continue
            text = " ".join(f"{name}={value}" for name, value in data.items() if value is not None)
            yield Record(ref, "app.record", text, app=app, attrs=data, device_time=moment)
        if unseen:
            notes.lost(source.name, _never_there(source, unseen))

    notes.resolution_ms = resolution_ms(table.time)
    return batches(records(), notes)
