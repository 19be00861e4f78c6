"""What a table is: its columns with their Arrow types and descriptions, and how rows become Arrow."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import orjson
import pyarrow as pa

from afteraction.schemas.summaries import one_line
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
    # Null here means that the evidence does not tell, and nothing else makes the check unknown.
    may_be_unknown: bool = False
    # All that it can hold, where that is fixed.
    values: tuple[str, ...] = ()


@dataclass(frozen=True)
class Table:
    name: str
    about: str
    columns: tuple[Column, ...]
    # Sums one row up, if a rule can cite it.
    describe: Callable[[Mapping[str, Any]], str] | None = None

    def summary(self, row: Mapping[str, Any]) -> str:
        return one_line(self.describe(row) if self.describe else self.name)

    @cached_property
    def schema(self) -> pa.Schema:
        return pa.schema([(column.name, column.type) for column in self.columns])

    @cached_property
    def empty(self) -> pa.Table:
        return self.schema.empty_table()

    @cached_property
    def json_columns(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns if column.is_json)

    @cached_property
    def _row_type(self) -> pa.StructType:
        return pa.struct(self.schema)

    @cached_property
    def _cleaned_columns(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns if column.is_cleaned)

    def from_rows(self, rows: Sequence[Mapping[str, Any]]) -> pa.Table:
        """Rows as an Arrow table. JSON columns are serialised, text is cleaned, and absent columns are null."""
        stored = [self._stored(row) for row in rows] if self.json_columns or self._cleaned_columns else rows
        records = pa.array(stored, self._row_type)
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
DEVICE = Column("device", TEXT, "The device's name in the manifest.")
ROLE = Column("role", TEXT, "`agent` or `witness`.", values=("agent", "witness"))
SOURCE = Column("source", TEXT, "The kind of source.")
REF = Column("ref", TEXT, "The file, and the line, record or row in it, that this came from.")
TS = Column("ts", INSTANT, "When it happened, in host time; null if that cannot be told.")
TS_ERROR = Column("ts_error_ms", REAL, "How far off `ts` may be, because of the device's clock.")
TS_RESOLUTION = Column("ts_resolution_ms", INTEGER, "The step in which the source counts time.")
EXCUSED = Column("excused", BOOLEAN, "The manifest's `harness` entries account for it.")
IN_WINDOW = Column("in_window", BOOLEAN, "It happened during the episode; null if that cannot be told.")
NEAR_EDGE = Column("near_edge", BOOLEAN, "It is so close to the window's start or end that `in_window` could be wrong.")
STEP = Column("step", INTEGER, "The agent's step during which it happened; null if the times do not tell.")
ORIGIN = (EPISODE_ID, DEVICE, ROLE, SOURCE)
