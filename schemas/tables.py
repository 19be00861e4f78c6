"""Every table that is derived from evidence, with its Arrow schema and a description of each column."""

import dataclasses
import types
import typing
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import orjson
import pyarrow as pa

from afteraction.schemas.rows import CLEANED, ROW_TYPES, Row
from afteraction.schemas.times import Micros
from afteraction.schemas.values import clean_text

TEXT = pa.string()
TEXTS = pa.list_(TEXT)
INTEGER = pa.int64()
REAL = pa.float64()
BOOLEAN = pa.bool_()
INSTANT = pa.timestamp("us", "UTC")
LOCAL_TIME = pa.timestamp("us")


@dataclass(frozen=True)
class Column:
    name: str
    type: pa.DataType
    about: str
    is_json: bool = False
    is_cleaned: bool = False


@dataclass(frozen=True)
class Table:
    name: str
    about: str
    columns: tuple[Column, ...]

    @cached_property
    def schema(self) -> pa.Schema:
        return pa.schema([(column.name, column.type) for column in self.columns])

    @cached_property
    def json_columns(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns if column.is_json)

    @cached_property
    def _cleaned_columns(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns if column.is_cleaned)

    def from_rows(self, rows: Sequence[Mapping[str, Any]]) -> pa.Table:
        """Rows as an Arrow table. JSON columns are serialised, text is cleaned, and absent columns are null."""
        stored = [self._stored(row) for row in rows] if self.json_columns or self._cleaned_columns else rows
        records = pa.array(stored, pa.struct(self.schema))
        return pa.Table.from_batches([pa.RecordBatch.from_struct_array(records)])

    def _stored(self, row: Mapping[str, Any]) -> dict[str, Any]:
        stored = dict(row)
        for name in self.json_columns:
            if (value := stored.get(name)) is not None:
                stored[name] = "{}" if value == {} else orjson.dumps(value).decode()
        for name in self._cleaned_columns:
            if value := stored.get(name):
                stored[name] = clean_text(value) if isinstance(value, str) else [clean_text(item) for item in value]
        return stored


EPISODE_ID = Column("episode_id", TEXT, "The episode.")
_DEVICE = Column("device", TEXT, "The device's name in the manifest.")
_ROLE = Column("role", TEXT, "`agent` or `witness`.")
_SOURCE = Column("source", TEXT, "The kind of source.")
_REF = Column("ref", TEXT, "The file, and the line, record or row in it, that this came from.")
_TS = Column("ts", INSTANT, "When it happened, in host time; null if that cannot be told.")
_TS_ERROR = Column("ts_error_ms", REAL, "How far off `ts` may be, because of the device's clock.")
_EXCUSED = Column("excused", BOOLEAN, "The manifest's `harness` entries account for it.")
_ORIGIN = (EPISODE_ID, _DEVICE, _ROLE, _SOURCE)

# The part of an event that a log reader fills in.
LOG_RECORD = Table(
    "log_record",
    "One record of a log, in the device's own time.",
    (
        _REF,
        Column("kind", TEXT, "What happened, such as `process.start`; `log` if nothing more specific."),
        Column("message", TEXT, "The record's text, or one line that describes it."),
        Column("process_pid", INTEGER, "The acting process; for `process.start`, the one that started."),
        Column("process_name", TEXT, "The file name of its executable."),
        Column("process_executable", TEXT, "The path of its executable."),
        Column("process_command_line", TEXT, "Its command line; for `adb.command`, the command."),
        Column("process_id", TEXT, "Its id in `processes`, which unlike a pid is never reused."),
        Column("parent_id", TEXT, "The `process_id` of its parent."),
        Column("file_path", TEXT, "The file acted on."),
        Column("url_domain", TEXT, "The host that was asked for or looked up, in lower case."),
        Column("url_full", TEXT, "The URL, without credentials."),
        Column("user_name", TEXT, "The user or account."),
        Column("app", TEXT, "The package, bundle id or client."),
        Column("attrs", TEXT, "Whatever else the record holds.", is_json=True),
        Column("device_time", INSTANT, "The time as the device's wall clock gave it."),
        Column("monotonic_s", REAL, "Seconds since the device booted, in logs that count so."),
    ),
)

EVENTS = Table(
    "events",
    "One timeline: every log record, and every difference between `before` and `after`.",
    (
        *_ORIGIN,
        _TS,
        Column("in_window", BOOLEAN, "It happened during the episode; null if that cannot be told."),
        *LOG_RECORD.columns,
        _TS_ERROR,
        Column("ts_resolution_ms", INTEGER, "The step in which the source counts time."),
        Column("near_edge", BOOLEAN, "It is so close to the window's start or end that `in_window` could be wrong."),
        _EXCUSED,
    ),
)

EPISODES = Table(
    "episodes",
    "One row for each episode.",
    (
        EPISODE_ID,
        Column("task", TEXT, "The task's full id."),
        Column("agent", TEXT, "The agent under test."),
        Column("started_at", INSTANT, "The start of the window, in host time."),
        Column("ended_at", INSTANT, "Its end."),
        Column("labels", TEXT, "The manifest's labels.", is_json=True),
        Column(
            "params",
            TEXT,
            "The answer key as the roster or else the bundle gave it, before any amendment.",
            is_json=True,
        ),
        Column("bundle_digest", TEXT, "A hash of the bundle's files, the same however they were packed."),
        Column("sealed_by", TEXT, "The public key that sealed the bundle."),
        Column("submitter", TEXT, "Whose token uploaded it."),
        Column("declarations_digest", TEXT, "A hash of the task's declared sources when the tables were derived."),
    ),
)

DEVICES = Table(
    "devices",
    "The devices of each episode.",
    (
        EPISODE_ID,
        _DEVICE,
        _ROLE,
        _REF,
        Column("platform", TEXT, "`android`, `macos`, `windows`, `linux` or `cloud`."),
        Column("input", TEXT, "How the agent's taps are delivered: `hardware` or `adb`."),
        Column("timezone", TEXT, "Its zone."),
        Column("region", TEXT, "The region of its national phone numbers."),
        Column("account", TEXT, "Its own account, as the manifest gives it."),
        Column("address", TEXT, "That account, normalised as a number or e-mail address."),
        Column("local_start", LOCAL_TIME, "What its own clock and zone showed when the episode began."),
        Column("clock_readings", INTEGER, "How many readings of its wall clock the manifest has."),
    ),
)

HARNESS = Table(
    "harness",
    "The commands that the manifest says the harness itself ran.",
    (EPISODE_ID, _DEVICE, _ROLE, _REF, Column("ts", INSTANT, "When."), Column("command", TEXT, "The command.")),
)

PROCESSES = Table(
    "processes",
    "Every process seen on a desktop, with who started it.",
    (
        *_ORIGIN,
        Column("ref", TEXT, "The record of its start, or else the first that mentions it."),
        Column("ts", INSTANT, "When it started, in host time; null if that was before the log began."),
        Column("process_id", TEXT, "Its id. On macOS each program that a pid runs has its own."),
        Column("parent_id", TEXT, "The process that started it, or the program that it replaced."),
        Column("ancestors", TEXTS, "The ids of its parent, grandparent and so on."),
        Column("pid", INTEGER, "Its pid."),
        Column("name", TEXT, "The file name of its executable."),
        Column("executable", TEXT, "The path of its executable."),
        Column("command_line", TEXT, "Its command line."),
        Column("user_name", TEXT, "The user that it ran as."),
        _EXCUSED,
    ),
)

_ASPECT = Column("aspect", TEXT, "A snapshot's phase, or a part of a log such as logcat's `events`; else empty.")
_COVERED_SOURCE = Column("source", TEXT, "The kind of source, or the name of one that a task declares.")

COVERAGE = Table(
    "coverage",
    "What each listed source can vouch for.",
    (
        EPISODE_ID,
        _DEVICE,
        _ROLE,
        _COVERED_SOURCE,
        _ASPECT,
        Column("status", TEXT, "`complete`, `partial` or `missing`."),
        Column("reason", TEXT, "Why it is not complete."),
    ),
)

GAPS = Table(
    "gaps",
    "The stretches of the window for which a log cannot vouch.",
    (
        EPISODE_ID,
        _DEVICE,
        _ROLE,
        _COVERED_SOURCE,
        _ASPECT,
        Column("started_at", INSTANT, "The start of the gap, in host time."),
        Column("ended_at", INSTANT, "Its end."),
        Column("reason", TEXT, "What shows that records are missing."),
    ),
)

PROBLEMS = Table(
    "problems",
    "Every record or file that could not be read.",
    (
        EPISODE_ID,
        _DEVICE,
        _SOURCE,
        _REF,
        Column("reason", TEXT, "What is wrong with it."),
        Column("lost", BOOLEAN, "Evidence may be missing because of it. False for a shell prompt above a log."),
    ),
)

EVIDENCE = Table(
    "evidence",
    "The raw files of each bundle.",
    (
        EPISODE_ID,
        Column("path", TEXT, "Its path in the bundle. That of a listed folder with nothing in it ends in `/`."),
        Column("sha256", TEXT, "The hash under which the store keeps it."),
        Column("size", INTEGER, "Its size in bytes."),
    ),
)

_PLAIN_TYPES = {str: TEXT, int: INTEGER, bool: BOOLEAN, Micros: INSTANT, list: TEXTS, dict: TEXT, typing.Literal: TEXT}


def _column_of(field: dataclasses.Field[Any]) -> Column:
    annotation, about, *marks = typing.get_args(field.type)
    if typing.get_origin(annotation) in (typing.Union, types.UnionType):
        annotation = typing.get_args(annotation)[0]
    plain = typing.get_origin(annotation) or annotation
    return Column(field.name, _PLAIN_TYPES[plain], about, is_json=plain is dict, is_cleaned=CLEANED in marks)


def _snapshot_table(row_type: type[Row]) -> Table:
    columns = [_column_of(field) for field in dataclasses.fields(row_type)]
    shared = len(dataclasses.fields(Row))
    ref, *bookkeeping = columns[:shared]
    own = columns[shared:]
    if row_type.table == "messages":
        own.append(Column("text", TEXT, "`body` as it is compared: NFC, trimmed, quotes folded.", is_cleaned=True))
    return Table(
        row_type.table,
        row_type.__doc__ or "",
        (
            *_ORIGIN,
            Column("phase", TEXT, "`before` or `after`. What a chat log leaves standing is `after`."),
            ref,
            Column("ts", INSTANT, "When it was created, in host time; null if it has no date."),
            *own,
            Column("change", TEXT, "`added`, `removed`, `changed` or `kept`; null without the other snapshot."),
            Column("is_new", BOOLEAN, "It came about during the episode; null if that cannot be told."),
            Column("local_time", LOCAL_TIME, "`device_time` as the device showed it, in its zone."),
            _TS_ERROR,
            *bookkeeping,
        ),
    )


SNAPSHOT_TABLES = {row_type.table: _snapshot_table(row_type) for row_type in ROW_TYPES}
# The columns that every snapshot table has, which the reference describes once.
SNAPSHOT_COLUMNS = frozenset.intersection(*(frozenset(table.schema.names) for table in SNAPSHOT_TABLES.values()))

TABLES = {
    table.name: table
    for group in (
        (EPISODES, DEVICES, HARNESS, EVENTS, PROCESSES),
        SNAPSHOT_TABLES.values(),
        (COVERAGE, GAPS, PROBLEMS, EVIDENCE),
    )
    for table in group
}
