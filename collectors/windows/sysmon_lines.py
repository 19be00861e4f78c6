"""Parses a block of Winlogbeat's raw or NXLog's JSON lines straight into Arrow columns."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json
from numpy.typing import NDArray

from afteraction.collectors.streams import Block
from afteraction.collectors.windows.sysmon_events import MEANINGS, SOURCE_FIELDS, WINDOWS_SYSMON, Data, integer

# Below this the fixed cost of working in columns outweighs the gain.
_FEWEST_LINES = 256
_SAMPLED_LINES = 61
_ROUTINE_IDS = frozenset({1, 2, 3, 5, 7, 9, 10, 11, 12, 13, 14, 15, 17, 18, 22, 23, 24, 26})
_COMMON_FIELDS = ("UtcTime", "ProcessGuid", "ProcessId", "Image", "User")
_FURTHER_FIELDS = {
    1: ("ParentProcessGuid", "ParentProcessId", "Hashes"),
    3: ("SourcePort", "DestinationPort", "Initiated"),
    10: (*SOURCE_FIELDS.values(), "TargetProcessGUID", "TargetProcessId"),
}
# The names of the provider, EventID, EventRecordID, channel and computer.
_WINLOGBEAT = ("provider_name", "event_id", "record_id", "channel", "computer_name")
_NXLOG = ("SourceName", "EventID", "RecordNumber", "Channel", "Hostname")


@dataclass(frozen=True)
class Table:
    """One row for each line of a block."""

    data: bytes
    line_ends: NDArray[np.intp]
    channel: str
    computer: str
    # The row is Sysmon's, and has that channel and computer.
    is_usual: pa.Array
    event_ids: pa.Array
    record_ids: pa.Array
    system_times: pa.Array
    # The EventIDs whose fields were parsed.
    known_ids: list[int]
    fields: dict[str, pa.Array]

    def field(self, name: str) -> pa.Array:
        return self.fields[name] if name in self.fields else pa.nulls(len(self.event_ids), pa.string())

    def integers(self, name: str) -> pa.Array:
        return _integers(self.field(name))

    def line(self, row: int) -> bytes:
        return self.data[self.line_ends[row - 1] + 1 if row else 0 : self.line_ends[row] + 1]


def table_of(block: Block) -> Table | None:
    """None if the block is small or of another shape. Raises ArrowInvalid if a line is damaged or unlike the rest."""
    text = np.frombuffer(block.data, np.uint8)
    ends = np.flatnonzero(text == ord("\n"))
    if len(ends) < _FEWEST_LINES or ends[-1] != len(text) - 1:
        return None
    starts = np.append(0, ends[:-1] + 1)
    if (text[starts] != ord("{")).any() or (text[ends - 1] != ord("}")).any():
        return None
    # A fixed stride could fall in step with a pattern in the log; multiples of the golden ratio cannot.
    rows = (np.arange(_SAMPLED_LINES) * 0.6180339887 % 1 * len(ends)).astype(int)
    try:
        sample = _Sample([orjson.loads(block.data[starts[row] : ends[row]]) for row in rows])
    except (ValueError, TypeError, AttributeError, IndexError):
        return None
    parsed = pyarrow.json.read_json(
        pa.BufferReader(block.data),
        pyarrow.json.ReadOptions(use_threads=False, block_size=len(text) + 1),
        pyarrow.json.ParseOptions(explicit_schema=sample.schema, unexpected_field_behavior="ignore"),
    )
    return _table(parsed.combine_chunks().to_batches()[0], sample, block, ends) if len(parsed) == len(ends) else None


class _Sample:
    """What some lines tell of a block: its shape, origin and types. Raises IndexError if none is routine."""

    def __init__(self, items: list[Data]) -> None:
        self.is_winlogbeat = "winlog" in items[0]
        self.names = provider, event_id, record_id, channel, computer = _WINLOGBEAT if self.is_winlogbeat else _NXLOG
        envelopes = [item.get("winlog", {}) if self.is_winlogbeat else item for item in items]
        pairs = [(outer, outer.get("event_data", {}) if self.is_winlogbeat else outer) for outer in envelopes]
        pairs = [(outer, data) for outer, data in pairs if outer.get(provider) == WINDOWS_SYSMON and "UtcTime" in data]
        envelopes, payloads = [outer for outer, _ in pairs], [data for _, data in pairs]
        origins = Counter((str(outer.get(channel)), str(outer.get(computer))) for outer in envelopes)
        self.channel, self.computer = origins.most_common(1)[0][0]
        seen = {integer(outer.get(event_id)) for outer in envelopes}
        self.known_ids = sorted(known for known in _ROUTINE_IDS if known in seen)
        if not self.known_ids:
            raise IndexError("no routine event")
        self.fields = _fields_of(self.known_ids)
        header = [
            (name, _type_of(name, envelopes) if name in (event_id, record_id) else pa.string()) for name in self.names
        ]
        payload = [
            (name, _type_of(name, payloads) if name.endswith(("ProcessId", "Port")) else pa.string())
            for name in self.fields
        ]
        if self.is_winlogbeat:
            winlog = pa.struct([*header, ("time_created", pa.string()), ("event_data", pa.struct(payload))])
            self.schema = pa.schema([("@timestamp", pa.string()), ("winlog", winlog)])
        else:
            self.schema = pa.schema([*header, *payload, ("Message", pa.string())])


def _fields_of(event_ids: list[int]) -> list[str]:
    names = set(_COMMON_FIELDS)
    for event_id in event_ids:
        names |= {MEANINGS[event_id].target, *MEANINGS[event_id].details, *_FURTHER_FIELDS.get(event_id, ())}
    return sorted(names - {""})


def _type_of(name: str, objects: list[dict[str, Any]]) -> pa.DataType:
    # Whether a number is quoted depends on the shipper's version.
    return pa.int64() if any(type(found.get(name)) is int for found in objects) else pa.string()


def _table(batch: pa.RecordBatch, sample: _Sample, block: Block, ends: NDArray[np.intp]) -> Table:
    if sample.is_winlogbeat:
        envelope = _children(batch["winlog"])
        fields = _children(envelope["event_data"])
        system_times = pc.coalesce(envelope["time_created"], batch["@timestamp"])
    else:
        envelope = dict(zip(batch.schema.names, batch.columns, strict=True))
        fields = {name: envelope[name] for name in sample.fields}
        system_times = pa.nulls(len(batch), pa.string())
    provider, event_id, record_id, channel, computer = (envelope[name] for name in sample.names)
    event_ids = _integers(event_id)
    if not sample.is_winlogbeat:
        fields |= _displaced_by_nxlog(fields, envelope["Message"])
    if 10 in sample.known_ids:
        is_access = pc.equal(event_ids, 10)
        for name, source in SOURCE_FIELDS.items():
            actor = pc.if_else(is_access, fields[source].cast(pa.string()), None)
            fields[name] = pc.coalesce(actor, fields[name].cast(pa.string()))
    is_here = pc.and_(pc.equal(channel, sample.channel), pc.equal(computer, sample.computer))
    return Table(
        data=block.data,
        line_ends=ends,
        channel=sample.channel,
        computer=sample.computer,
        is_usual=pc.and_(pc.equal(provider, WINDOWS_SYSMON), is_here),
        event_ids=event_ids,
        record_ids=_integers(record_id),
        system_times=system_times,
        known_ids=sample.known_ids,
        fields=fields,
    )


def _displaced_by_nxlog(fields: dict[str, pa.Array], messages: pa.Array) -> dict[str, pa.Array]:
    restored = {}
    if (pids := fields["ProcessId"]).null_count:
        written = _leading_field(pc.if_else(pids.is_null(), messages, None), "ProcessId")
        restored["ProcessId"] = pc.coalesce(pids.cast(pa.string()), written)
    if "EventType" in fields:
        is_level = pc.and_(
            pc.is_in(fields["EventType"], pa.array(["INFO", "ERROR"])), fields["TargetObject"].is_valid()
        )
        written = _leading_field(pc.if_else(is_level, messages, None), "EventType")
        restored["EventType"] = pc.if_else(is_level, written, fields["EventType"])
    return restored


def _leading_field(messages: pa.Array, name: str) -> pa.Array:
    return pc.struct_field(pc.extract_regex(messages, rf"\n{name}: (?P<value>[^\r\n]*)"), "value")


def _children(column: pa.StructArray) -> dict[str, pa.Array]:
    return dict(zip((field.name for field in column.type), column.flatten(), strict=True))


def _integers(column: pa.Array) -> pa.Array:
    if pa.types.is_string(column.type):
        column = pc.if_else(pc.ascii_is_decimal(column), column, None)
    return column.cast(pa.int64())
