"""Writes Sysmon's events as an .evtx file, which otherwise only Windows can do.

The format: https://github.com/libyal/libevtx/tree/main/documentation. As Windows does, it defines each layout of
event once in a chunk, as a template of binary XML, and then writes only the values.
"""

import struct
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path

_FILE_HEADER_BYTES = 4096
_CHUNK_BYTES = 65_536
_CHUNK_HEADER_BYTES = 512
_RECORD_HEADER_BYTES = 24
_FRAGMENT = b"\x0f\x01\x01\x00"
_TEXT, _UINT16, _UINT64, _FILETIME = 0x01, 0x06, 0x0A, 0x11
_FILETIME_EPOCH = datetime(1601, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class SysmonEvent:
    event_id: int
    record_id: int
    written: datetime
    fields: dict[str, str]


@dataclass(frozen=True)
class _Slot:
    """The place of one of a record's values in its template."""

    index: int
    value_type: int


@dataclass(frozen=True)
class _Element:
    name: str
    content: "str | _Slot | list[_Element]" = ""
    attributes: dict[str, str | _Slot] = field(default_factory=dict)


def write_evtx(path: Path, events: Iterable[SysmonEvent]) -> None:
    """Writes the events, in their order."""
    with path.open("wb") as file:
        file.seek(_FILE_HEADER_BYTES)
        count = 0
        for chunk in _chunks(events):
            file.write(chunk)
            count += 1
        header = struct.pack("<8sQQQIHHHH", b"ElfFile", 0, count - 1, 0, 128, 1, 3, _FILE_HEADER_BYTES, count)
        header = header.ljust(124, b"\0")
        file.seek(0)
        file.write(header + struct.pack("<I", zlib.crc32(header[:120])))


def _chunks(events: Iterable[SysmonEvent]) -> Iterator[bytes]:
    chunk = _Chunk()
    for event in events:
        if not chunk.add(event):
            yield chunk.finished()
            chunk = _Chunk()
            chunk.add(event)
    yield chunk.finished()


def _layout(field_names: Iterable[str]) -> _Element:
    system = [
        _Element("Provider", attributes={"Name": "Microsoft-Windows-Sysmon"}),
        _Element("EventID", _Slot(0, _UINT16)),
        _Element("Version", "5"),
        _Element("Level", "4"),
        _Element("Keywords", "0x8000000000000000"),
        _Element("TimeCreated", attributes={"SystemTime": _Slot(1, _FILETIME)}),
        _Element("EventRecordID", _Slot(2, _UINT64)),
        _Element("Execution", attributes={"ProcessID": "2828", "ThreadID": "1684"}),
        _Element("Channel", "Microsoft-Windows-Sysmon/Operational"),
        _Element("Computer", "BENCH-PC"),
        _Element("Security", attributes={"UserID": "S-1-5-18"}),
    ]
    data = [_Element("Data", _Slot(index, _TEXT), {"Name": name}) for index, name in enumerate(field_names, 3)]
    return _Element("Event", [_Element("System", system), _Element("EventData", data)])


class _Chunk:
    """64 KiB of records. Names and templates are found by their offset in it."""

    def __init__(self) -> None:
        self._data = bytearray(_CHUNK_HEADER_BYTES)
        self._templates: dict[tuple[str, ...], int] = {}
        self._record_ids: list[int] = []
        self._last_start = 0

    def add(self, event: SysmonEvent) -> bool:
        """Adds a record if there is room. After the first that does not fit, the chunk takes no more."""
        data = self._data
        start = len(data)
        filetime = (event.written - _FILETIME_EPOCH) // timedelta(microseconds=1) * 10
        data += bytes(_RECORD_HEADER_BYTES) + _FRAGMENT
        self._add_template(tuple(event.fields))
        values = [
            (_UINT16, struct.pack("<H", event.event_id)),
            (_FILETIME, struct.pack("<Q", filetime)),
            (_UINT64, struct.pack("<Q", event.record_id)),
        ]
        values += [(_TEXT, text.encode("utf-16-le")) for text in event.fields.values()]
        data += struct.pack("<I", len(values))
        data += b"".join(struct.pack("<HH", len(value), value_type) for value_type, value in values)
        data += b"".join(value for _, value in values) + b"\0"
        size = len(data) - start + 4
        data += struct.pack("<I", size)
        if len(data) > _CHUNK_BYTES:
            del data[start:]
            return False
        struct.pack_into("<4sIQQ", data, start, b"**", size, event.record_id, filetime)
        self._record_ids.append(event.record_id)
        self._last_start = start
        return True

    def finished(self) -> bytes:
        data = self._data
        ends = (self._record_ids[0], self._record_ids[-1])
        checksum = zlib.crc32(data[_CHUNK_HEADER_BYTES:])
        struct.pack_into("<8s4Q4I", data, 0, b"ElfChnk", *ends, *ends, 128, self._last_start, len(data), checksum)
        struct.pack_into("<I", data, 124, zlib.crc32(data[:120] + data[128:_CHUNK_HEADER_BYTES]))
        return bytes(data.ljust(_CHUNK_BYTES, b"\0"))

    def _add_template(self, field_names: tuple[str, ...]) -> None:
        data = self._data
        is_new = field_names not in self._templates
        offset = self._templates.setdefault(field_names, len(data) + 10)
        data += struct.pack("<BBII", 0x0C, 1, offset, offset)
        if is_new:
            # The offset of the next template, this one's GUID, and its size.
            data += struct.pack("<II12xI", 0, offset, 0)
            size_at = len(data) - 4
            data += _FRAGMENT
            self._add_element(_layout(field_names))
            data += b"\0"
            self._fill_in_size(size_at)

    def _add_element(self, element: _Element) -> None:
        data = self._data
        data += struct.pack("<BhI", 0x41 if element.attributes else 0x01, -1, 0)
        size_at = len(data) - 4
        self._add_name(element.name)
        if element.attributes:
            attributes_at = len(data)
            data += bytes(4)
            for number, (name, value) in enumerate(element.attributes.items(), 1):
                data += b"\x06" if number == len(element.attributes) else b"\x46"
                self._add_name(name)
                self._add_value(value)
            self._fill_in_size(attributes_at)
        data += b"\x02"
        if isinstance(element.content, list):
            for child in element.content:
                self._add_element(child)
        elif element.content:
            self._add_value(element.content)
        data += b"\x04"
        self._fill_in_size(size_at)

    def _add_name(self, name: str) -> None:
        self._data += struct.pack("<IIHH", len(self._data) + 4, 0, 0, len(name)) + f"{name}\0".encode("utf-16-le")

    def _add_value(self, value: str | _Slot) -> None:
        if isinstance(value, _Slot):
            self._data += struct.pack("<BHB", 0x0D, value.index, value.value_type)
        else:
            self._data += struct.pack("<BBH", 0x05, _TEXT, len(value)) + value.encode("utf-16-le")

    def _fill_in_size(self, size_at: int) -> None:
        struct.pack_into("<I", self._data, size_at, len(self._data) - size_at - 4)
