"""Reads the routine events in a block of JSON lines column by column, which is much faster than one by one.

It gives exactly what `sysmon_events.record_of` would. Any line that needs judgement is left to that.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from afteraction.collectors.batches import batch_of_columns
from afteraction.collectors.streams import Block
from afteraction.collectors.windows import sysmon_events as events
from afteraction.collectors.windows.sysmon_lines import Table, table_of
from afteraction.schemas import values
from afteraction.schemas.tables import INSTANT

_ABSENT = pa.array([text for text in events.ABSENT if text is not None])


@dataclass(frozen=True)
class Routine:
    """The routine events of a block. All are Sysmon's, of one channel and computer."""

    batch: pa.RecordBatch
    channel: str
    computer: str
    record_ids: NDArray[np.int64]
    line_numbers: NDArray[np.int64]
    # The lines that are not among them.
    rest: list[Block]


def routine_events(block: Block, name: str) -> Routine | None:
    """None if the whole block has to be read line by line."""
    try:
        table = table_of(block)
        if table is None:
            return None
        builder = _Builder(table)
        numbers = np.arange(len(table.event_ids)) + block.first_line
        batch = builder.batch(_joined(f"{name}:", pa.array(numbers).cast(pa.string())))
        batch.validate(full=True)
    except pa.ArrowInvalid:
        return None
    kept = builder.is_routine
    rest = [Block(int(numbers[row]), table.line(int(row))) for row in np.flatnonzero(~kept)]
    record_ids = table.record_ids.fill_null(0).to_numpy()[kept]
    return Routine(
        batch.filter(kept) if rest else batch, table.channel, table.computer, record_ids, numbers[kept], rest
    )


class _Builder:
    """Builds every row, and finds out on the way which of them are routine."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self._meanings = [events.MEANINGS[event_id] for event_id in table.known_ids]
        self._meaning_of_row = pc.index_in(table.event_ids, pa.array(table.known_ids, pa.int64()))
        self._attrs: list[pa.Array] = []
        self.is_routine = np.ones(len(table.event_ids), bool)
        self._require(pc.and_(table.is_usual, self._meaning_of_row.is_valid()))
        self._require(pc.greater_equal(self._in_range(table.record_ids), 0))

    def batch(self, refs: pa.Array) -> pa.RecordBatch:
        image = self._given("Image")
        name = _mapped(image, values.base_name)
        self._require(pc.not_equal(name, ""))
        process_id = self._process_id("ProcessGuid")
        targets = {field: self._target(field) for field in {meaning.target for meaning in self._meanings} - {""}}
        target = self._on_one_line(pc.coalesce(*targets.values(), pa.nulls(len(refs), pa.string())))
        phrase = _joined(name, " ", self._by_meaning(lambda meaning: meaning.verb))
        self._require(pc.or_(target.is_valid(), pc.equal(self._by_meaning(lambda meaning: meaning.target), "")))
        self._add_details()
        columns = {
            "ref": refs,
            "kind": self._by_meaning(lambda meaning: meaning.kind),
            "message": pc.coalesce(_joined(phrase, " ", target), phrase),
            "process_pid": self._integer("ProcessId"),
            "process_name": self._on_one_line(name),
            "process_executable": image,
            "process_command_line": targets.get("CommandLine"),
            "process_id": process_id,
            "parent_id": self._of_event(1, self._process_id("ParentProcessGuid")),
            "file_path": targets.get("TargetFilename"),
            "url_domain": _mapped(targets["QueryName"], values.domain) if "QueryName" in targets else None,
            "user_name": self._given("User"),
            "device_time": self._device_time(process_id),
            "attrs": self._attrs_as_json(),
        }
        return batch_of_columns(len(refs), **{key: column for key, column in columns.items() if column is not None})

    def _target(self, field: str) -> pa.Array:
        return self._given(field, lambda meaning: meaning.target == field)

    def _detail(self, field: str) -> pa.Array:
        return self._given(field, lambda meaning: field in meaning.details)

    def _require(self, condition: pa.Array) -> None:
        self.is_routine &= condition.fill_null(False).to_numpy(zero_copy_only=False)

    def _by_meaning(self, part: Callable[[events.Meaning], object]) -> pa.Array:
        return pa.array([part(meaning) for meaning in self._meanings]).take(self._meaning_of_row)

    def _of_event(self, event_id: int, column: pa.Array) -> pa.Array:
        return _where(pc.equal(self._table.event_ids, event_id), column)

    def _given(self, field: str, is_used_by: Callable[[events.Meaning], bool] | None = None) -> pa.Array:
        """A field without its placeholders, in the events that use it."""
        column = self._table.field(field)
        keep = pc.invert(pc.is_in(column, _ABSENT))
        return _where(pc.and_(keep, self._by_meaning(is_used_by)) if is_used_by else keep, column)

    def _integer(self, field: str) -> pa.Array:
        return self._in_range(self._table.integers(field))

    def _in_range(self, numbers: pa.Array) -> pa.Array:
        self._require(pc.and_(pc.greater_equal(numbers, 0), pc.less(numbers, events.INTEGER_LIMIT)).fill_null(True))
        return numbers

    def _process_id(self, field: str) -> pa.Array:
        guid = pc.ascii_lower(pc.ascii_trim(self._table.field(field), "{}"))
        self._require(pc.string_is_ascii(guid).fill_null(True))
        return _where(pc.and_(pc.invert(pc.is_in(guid, _ABSENT)), pc.not_equal(guid, events.ZERO_GUID)), guid)

    def _on_one_line(self, column: pa.Array) -> pa.Array:
        if len(text := _bytes_of(column)) and text.min() < ord(" "):
            self._require(pc.invert(pc.match_substring_regex(column, r"[\x00-\x1f]")).fill_null(True))
        return column

    def _add_text(self, key: str, column: pa.Array) -> None:
        text = _bytes_of(self._on_one_line(column))
        for special in '\\"':
            if (text == ord(special)).any():
                column = pc.replace_substring(column, special, f"\\{special}")
        self._attrs.append(_joined(f',"{key}":"', column, '"'))

    def _add_value(self, key: str, column: pa.Array) -> None:
        self._attrs.append(_joined(f',"{key}":', column.cast(pa.string())))

    def _add_details(self) -> None:
        details = {field: key for meaning in self._meanings for field, key in meaning.details.items()}
        for field, key in details.items():
            self._add_text(key, self._detail(field))
        if 1 in self._table.known_ids:
            self._add_value("parent_pid", self._of_event(1, self._integer("ParentProcessId")))
            self._add_text("sha256", _mapped(self._of_event(1, self._table.field("Hashes")), events.sha256_in))
        if 3 in self._table.known_ids:
            self._add_value("source_port", self._of_event(3, self._integer("SourcePort")))
            self._add_value("destination_port", self._of_event(3, self._integer("DestinationPort")))
            initiated = self._of_event(3, pc.ascii_lower(self._table.field("Initiated")))
            self._add_value("initiated", _where(pc.is_in(initiated, pa.array(["true", "false"])), initiated))
        if 10 in self._table.known_ids:
            self._add_value("target_pid", self._of_event(10, self._integer("TargetProcessId")))
            self._add_text("target_id", self._of_event(10, self._process_id("TargetProcessGUID")))

    def _device_time(self, process_id: pa.Array) -> pa.Array:
        utc_time, system_time = self._table.field("UtcTime"), self._table.system_times
        is_usual = pc.and_(pc.starts_with(utc_time, "20"), pc.equal(pc.binary_length(utc_time), 23))
        self._require(pc.and_(is_usual, pc.starts_with(system_time, "20").fill_null(True)))
        happened = _where(is_usual, utc_time).cast(pa.timestamp("us")).cast(pa.int64())
        written = pc.divide(system_time.cast(pa.timestamp("ns", "UTC")).cast(pa.int64()), 1000)
        lag = pc.subtract(written, happened).fill_null(0)
        self._require(pc.less_equal(pc.abs(lag), events.SUSPECT_LAG_US))
        late = np.flatnonzero(lag.to_numpy() > events.USUAL_LAG_US)
        rows = zip(*(column.take(late).to_pylist() for column in (process_id, happened, written)), strict=True)
        self.is_routine[late] &= ~np.array([events.started_between(*row) for row in rows], bool)
        self._add_text("system_time", _where(pc.not_equal(lag, 0), system_time))
        return happened.cast(INSTANT)

    def _attrs_as_json(self) -> pa.Array:
        table = self._table
        origin = {"provider": events.WINDOWS_SYSMON, "channel": table.channel, "computer": table.computer}
        ids = '{"event_id":', table.event_ids.cast(pa.string()), ',"record_id":', table.record_ids.cast(pa.string())
        parts = (*ids, f",{orjson.dumps(origin).decode()[1:-1]}", *self._attrs, "}")
        return pc.binary_join_element_wise(*parts, "", null_handling="replace")


def _joined(*parts: pa.Array | str) -> pa.Array:
    return pc.binary_join_element_wise(*parts, "")


def _where(condition: pa.Array, column: pa.Array) -> pa.Array:
    if column.null_count == len(column) or not (condition := condition.fill_null(False)).false_count:
        return column
    return pc.if_else(condition, column, pa.scalar(None, column.type))


def _mapped(column: pa.Array, function: Callable[[str], str | None]) -> pa.Array:
    """Applies `function` once for each distinct value."""
    encoded = column.dictionary_encode()
    encoded.dictionary.validate(full=True)
    return pa.array(map(function, encoded.dictionary.to_pylist()), pa.string()).take(encoded.indices)


def _bytes_of(column: pa.Array) -> NDArray[np.uint8]:
    _, offsets, data = column.buffers()
    ends = np.frombuffer(offsets, np.int32, len(column) + 1, column.offset * 4)
    return np.frombuffer(data or b"", np.uint8)[ends[0] : ends[-1]]
