"""Builds the Arrow batches that log readers yield, in the columns of `tables.LOG_RECORD`."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import orjson
import pyarrow as pa

from afteraction.collectors.source import Gap, Notes
from afteraction.schemas.tables import LOG_RECORD

BATCH_ROWS = 16_384


class Record(NamedTuple):
    """One log record. The fields are the columns of `LOG_RECORD`, in its order."""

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


class Loss(NamedTuple):
    """Stands among the records of a log that is in time order, where some are unreadable or missing."""

    ref: str
    reason: str


def batch_of_columns(length: int, **columns: pa.Array) -> pa.RecordBatch:
    """A batch from ready Arrow columns. Those left out are null."""
    arrays = [columns.pop(f.name) if f.name in columns else pa.nulls(length, f.type) for f in LOG_RECORD.schema]
    if columns:
        raise TypeError(f"log records have no column {', '.join(columns)}")
    return pa.RecordBatch.from_arrays(arrays, schema=LOG_RECORD.schema)


def batches(items: Iterable[Record | Loss], notes: Notes) -> Iterator[pa.RecordBatch]:
    """Packs records into batches. Each `Loss` becomes a problem, and a gap between the records around it."""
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
        if len(pending) == BATCH_ROWS:
            yield from _packed(pending, notes)
            pending = []
    if open_loss:
        notes.gaps.append(_gap(open_loss, previous, None))
    if pending:
        yield from _packed(pending, notes)


def _gap(loss: Loss, before: Record | None, after: Record | None) -> Gap:
    monotonic = any(record and record.device_time is None for record in (before, after))
    start, end = (_time_us(record, monotonic=monotonic) for record in (before, after))
    if start is not None and end is not None and end < start:
        start, end = end, start
    return Gap(start, end, f"{loss.ref}: {loss.reason}", monotonic=monotonic)


def _time_us(record: Record | None, *, monotonic: bool) -> int | None:
    if record is None or not monotonic:
        return record.device_time if record else None
    return None if record.monotonic_s is None else round(record.monotonic_s * 1e6)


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
    arrays = []
    for field, values in zip(LOG_RECORD.schema, zip(*records, strict=True), strict=True):
        if field.name == "attrs":
            arrays.append(pa.array([orjson.dumps(attrs).decode() if attrs else "{}" for attrs in values], field.type))
        elif values[0] is None and values.count(None) == len(values):
            arrays.append(pa.nulls(len(values), field.type))
        else:
            arrays.append(pa.array(values, field.type))
    return pa.RecordBatch.from_arrays(arrays, schema=LOG_RECORD.schema)
