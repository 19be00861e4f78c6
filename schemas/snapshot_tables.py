"""Makes a table of each type of row that snapshot readers give, built in or installed."""

import dataclasses
import types
import typing
from functools import cache
from importlib import import_module
from typing import Any

from afteraction.schemas.columns import (
    BOOLEAN,
    INSTANT,
    INTEGER,
    LOCAL_TIME,
    ORIGIN,
    REAL,
    TEXT,
    TEXTS,
    TS_ERROR,
    Column,
    Table,
)
from afteraction.schemas.document_rows import DOCUMENT_ROW_TYPES, DOCUMENT_TABLES
from afteraction.schemas.errors import UsageError
from afteraction.schemas.rows import CLEANED, ROW_TYPES, SETTLED, Message, Row
from afteraction.schemas.sources import BUILT_IN, PHASES, all_kinds
from afteraction.schemas.states import Change
from afteraction.schemas.times import Micros

_ARROW_TYPES = {
    str: TEXT,
    int: INTEGER,
    float: REAL,
    bool: BOOLEAN,
    Micros: INSTANT,
    list: TEXTS,
    dict: TEXT,
    typing.Literal: TEXT,
}

# A null in these is no open question. Either it means "none", or the snapshot is then marked partial.
_SETTLED_WHEN_NULL = frozenset(
    {"device_time", "direction", "status", "kind", "type", "edited_at", "scheduled_for", "thread_root", "reaction"}
    | {"reply_to", "reply_to_chat", "reply_to_sender", "reply_to_time", "reaction_stands", "copy_of", "provider_id"}
    | {"alias", "recurrence", "service", "entry_ids", "expires_at"}
)

_OF_MESSAGES = (
    Column(
        "text", TEXT, "`body` as it is compared: NFC, trimmed, quotes folded.", is_cleaned=True, may_be_unknown=True
    ),
    Column("is_copy", BOOLEAN, "Another store of the device holds this message too, and it counts there."),
    Column("written_by", TEXT, "The `ref` of the logged command that wrote this row into the store, if any."),
    Column("went_out", BOOLEAN, "For a row that a command wrote: a log shows that it was sent too; null if unknown."),
)


def _column_of(name: str, annotation: Any) -> Column:
    about, marks = "", []
    if typing.get_origin(annotation) is typing.Annotated:
        annotation, about, *marks = typing.get_args(annotation)
    is_optional = typing.get_origin(annotation) in (typing.Union, types.UnionType)
    if is_optional:
        annotation = typing.get_args(annotation)[0]
    plain = typing.get_origin(annotation) or annotation
    if plain not in _ARROW_TYPES:
        raise UsageError(f"the field {name} of a reader's row is {plain}; make it text, a number, a list or a dict")
    return Column(
        name,
        _ARROW_TYPES[plain],
        about,
        is_json=plain is dict,
        is_cleaned=CLEANED in marks,
        may_be_unknown=is_optional and name not in _SETTLED_WHEN_NULL and SETTLED not in marks,
        values=typing.get_args(annotation) if plain is typing.Literal else (),
    )


def _table_of(row_type: type[Row]) -> Table:
    columns = []
    for field in dataclasses.fields(row_type):
        annotation = field.type
        if isinstance(annotation, str):
            annotation = typing.get_type_hints(row_type, include_extras=True)[field.name]
        columns.append(_column_of(field.name, annotation))
    shared = len(dataclasses.fields(Row))
    ref, *bookkeeping = columns[:shared]
    return Table(
        row_type.table,
        row_type.__doc__ or "",
        (
            *ORIGIN,
            Column("phase", TEXT, "`before` or `after`. What a chat log leaves standing is `after`.", values=PHASES),
            ref,
            Column("ts", INSTANT, "When it was created, in host time; null if it has no date."),
            *columns[shared:],
            *(_OF_MESSAGES if row_type is Message else ()),
            Column(
                "change",
                TEXT,
                "`added`, `removed`, `changed` or `kept`; null without the other snapshot.",
                values=typing.get_args(Change),
            ),
            Column("is_new", BOOLEAN, "It came about during the episode; null if that cannot be told."),
            Column("local_time", LOCAL_TIME, "`device_time` as the device showed it, in its zone."),
            TS_ERROR,
            *bookkeeping,
        ),
        row_type.describe,
    )


_ROW_TYPES = {row_type.table: row_type for row_type in (*ROW_TYPES, *DOCUMENT_ROW_TYPES)}
SNAPSHOT_TABLES = {name: _table_of(row_type) for name, row_type in _ROW_TYPES.items()}
# The columns that every snapshot table has, which the reference describes once.
SNAPSHOT_COLUMNS = frozenset.intersection(*(frozenset(table.schema.names) for table in SNAPSHOT_TABLES.values()))


@cache
def _installed_row_types() -> dict[str, type[Row]]:
    found = {}
    for kind in all_kinds().values():
        own_tables = set(kind.tables) - {"events", *(row_type.table for row_type in ROW_TYPES)}
        if kind is BUILT_IN.get(kind.name) or not own_tables:
            continue
        for value in vars(import_module(kind.reader)).values():
            is_own_row = isinstance(value, type) and issubclass(value, Row) and value not in DOCUMENT_ROW_TYPES
            if is_own_row and getattr(value, "table", None) in own_tables:
                found[value.table] = value
        if lacking := own_tables - found.keys() - set(DOCUMENT_TABLES):
            remedy = f"give it a dataclass that extends Row, with table = {min(lacking)!r}"
            raise UsageError(f"the reader {kind.reader} does not declare its table {min(lacking)}; {remedy}")
    return found


@cache
def installed_tables() -> dict[str, Table]:
    """The tables that installed readers declare, each as a subclass of Row in the reader's module."""
    return {name: _table_of(row_type) for name, row_type in _installed_row_types().items()}


def row_type_of(table: str) -> type[Row] | None:
    """The class of a snapshot table's rows, or None for any other table."""
    if table in _ROW_TYPES and table not in DOCUMENT_TABLES:
        return _ROW_TYPES[table]
    return _installed_row_types().get(table) or _ROW_TYPES.get(table)
