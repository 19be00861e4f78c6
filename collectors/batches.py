"""Builds the Arrow batches that log readers yield, in the columns of `tables.LOG_RECORD`."""

from collections.abc import Iterable, Iterator
from typing import Any, ClassVar, NamedTuple

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import asdict, astuple, replace

from afteraction.collectors.source import Gap, Notes
from afteraction.schemas.tables import LOG_RECORD

BATCH_ROWS = 16_384
# Records become columns in small lots, while they are still in the processor's cache.
_LOT_ROWS = 512
# One command line can be a megabyte long.
_BATCH_BYTES = 16 << 20
_FIELDS = list(LOG_RECORD.schema)
_ENCODER = msgspec.json.Encoder()


class Record(msgspec.Struct, frozen=True, gc=False):
    """One log record. The fields are the columns of `LOG_RECORD`, in its order.

    It is built much faster than a named tuple, and can be used as one.
    """

    _fields: ClassVar[tuple[str, ...]] = tuple(LOG_RECORD.schema.names)

    ref: str
    kind: str
    message: str | None = None
    process_pid: int | None = None
    process_name: str | None = None
    process_executable: str | None = None
    process_command_line: str | None = None
    process_id: str | None = None
    parent_id: str | None = None
    file_path: str | None = None
    url_domain: str | None = None
    url_full: str | None = None
    user_name: str | None = None
    app: str | None = None
    attrs: dict[str, Any] | None = None
    device_time: int | None = None
    monotonic_s: float | None = None

    def __iter__(self) -> Iterator[Any]:
        return iter(astuple(self))

    def __len__(self) -> int:
        return len(self._fields)

    def __getitem__(self, index: int | slice) -> Any:
        return astuple(self)[index]

    def _asdict(self) -> dict[str, Any]:
        return asdict(self)

    def _replace(self, **changes: Any) -> "Record":
        return replace(self, **changes)


class Loss(NamedTuple):
    """Stands among the records of a log that is in time order, where some are unreadable or missing."""

    ref: str
    reason: str


def batch_of_columns(length: int, **columns: pa.Array) -> pa.RecordBatch:
    """A batch from ready Arrow columns. Those left out are null."""
    arrays = []
    for field in LOG_RECORD.schema:
        column = columns.pop(field.name, None)
        arrays.append(pa.nulls(length, field.type) if column is None else column)
    if columns:
        raise TypeError(f"log records have no column {', '.join(columns)}")
    return pa.RecordBatch.from_arrays(arrays, schema=LOG_RECORD.schema)


def batches(items: Iterable[Record | Loss], notes: Notes) -> Iterator[pa.RecordBatch]:
    """Packs records into batches. Each `Loss` becomes a problem, and a gap between the records around it."""
    lots: list[pa.RecordBatch] = []
    rows = size = 0
    for lot in _lots(items, notes):
        lots.append(lot)
        rows += len(lot)
        size += lot.get_total_buffer_size()
        if rows >= BATCH_ROWS or size > _BATCH_BYTES:
            yield pa.concat_batches(lots)
            lots = []
            rows = size = 0
    if lots:
        yield pa.concat_batches(lots)


def _lots(items: Iterable[Record | Loss], notes: Notes) -> Iterator[pa.RecordBatch]:
    pending: list[Record] = []
    previous: Record | None = None
    open_loss: Loss | None = None
    for item in items:
        if isinstance(item, Loss):
            notes.problem(item.ref, item.reason)
            open_loss = open_loss or item
            continue
        if item.device_time is not None or item.monotonic_s is not None:
            if open_loss:
                notes.gaps.append(_gap(open_loss, previous, item))
                open_loss = None
            previous = item
        pending.append(item)
        if len(pending) == _LOT_ROWS:
            yield from _packed(pending, notes)
            pending = []
    if open_loss:
        notes.gaps.append(_gap(open_loss, previous, None))
    if pending:
        yield from _packed(pending, notes)


def _gap(loss: Loss, before: Record | None, after: Record | None) -> Gap:
    monotonic = any(record and record.device_time is None for record in (before, after))
    start = _time_us(before, monotonic=monotonic)
    end = _time_us(after, monotonic=monotonic)
    if start is not None and end is not None and end < start:
        start, end = end, start
    return Gap(start, end, f"{loss.ref}: {loss.reason}", monotonic=monotonic)


def _time_us(record: Record | None, *, monotonic: bool) -> int | None:
    if record is None:
        return None
    if not monotonic:
        return record.device_time
    if record.monotonic_s is None:
        return None
    return round(record.monotonic_s * 1e6)


def _packed(records: list[Record], notes: Notes) -> Iterator[pa.RecordBatch]:
    """Yields the records as a batch, less any with a value that does not fit its column."""
    try:
        batch = _batch_of_records(records)
    except (pa.ArrowException, TypeError, OverflowError, UnicodeError) as error:
        if len(records) == 1:
            notes.lost(records[0].ref, f"a field has a value of the wrong type ({error})")
            return
        yield from _packed(records[: len(records) // 2], notes)
        yield from _packed(records[len(records) // 2 :], notes)
    else:
        yield batch


def _batch_of_records(records: list[Record]) -> pa.RecordBatch:
    # One flat list, sliced into columns, gives the garbage collector nothing to walk.
    cells: list[Any] = []
    for record in records:
        cells += astuple(record)
    arrays = []
    for place, field in enumerate(_FIELDS):
        values = cells[place :: len(_FIELDS)]
        if field.name == "attrs":
            arrays.append(_as_json(values))
        elif values[0] is None and values.count(None) == len(values):
            arrays.append(pa.nulls(len(values), field.type))
        else:
            arrays.append(pa.array(values, field.type))
    return pa.RecordBatch.from_arrays(arrays, schema=LOG_RECORD.schema)


def _as_json(column: Iterable[dict[str, Any] | None]) -> pa.StringArray:
    """Each record's attributes as JSON. They are written in one call, a line each, and split by Arrow."""
    lines = _ENCODER.encode_lines([attrs or {} for attrs in column])
    return pc.split_pattern(pa.array([lines[:-1]], pa.string()), "\n").values
