"""Reads the JSON that macOS's eslogger prints for Endpoint Security events.

Apple promises no stable structure, so fields are told by their shape and `version` is never consulted.
Format: eslogger(1), https://manp.gs/mac/1/eslogger
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from io import BytesIO
from typing import Any

import orjson
import pyarrow as pa
import pyarrow.compute as pc

from afteraction.collectors.batches import BATCH_ROWS, batch_of_columns
from afteraction.collectors.json_records import Damage, JsonRecord, json_records, line_records
from afteraction.collectors.macos.eslogger.events import MEANINGS, Json, exec_meaning, fork_meaning, other_meaning
from afteraction.collectors.macos.eslogger.lines import Described, described, instant, parse_message
from afteraction.collectors.macos.eslogger.processes import Processes, process_key
from afteraction.collectors.macos.eslogger.sequence import Counters
from afteraction.collectors.source import Notes, Source
from afteraction.collectors.streams import Block, head_text, text_blocks
from afteraction.schemas import limits
from afteraction.schemas.errors import Unreadable
from afteraction.schemas.tables import INSTANT, INTEGER, TEXT
from afteraction.schemas.times import from_iso

_NOT_PERMITTED = "ES_NEW_CLIENT_RESULT_ERR_NOT_PERMITTED"
# The log does not list the events that were subscribed to, so only seeing one proves that it was.
_ASPECTS = ("exec", "open")
_CELL_TYPES = {
    **dict.fromkeys(("ref", "kind", "phrase", "process_command_line", "file_path", "attrs"), TEXT),
    "device_time": INSTANT,
    "place": INTEGER,
}
_BATCH_CELLS = BATCH_ROWS * len(_CELL_TYPES)
# One command line can be a megabyte long.
_BATCH_CHARACTERS = 16 << 20
# Lines are parsed one by one, which is faster from a block that stays in the processor's cache.
_BLOCK_BYTES = 1 << 17
_PEEKED_BYTES = 1 << 15
_ONE_RECORD_A_LINE = re.compile(rb'\{".*\}\n\{')
_OPENING_BRACE = ord("{")
_MISSHAPEN = (LookupError, TypeError, ValueError, AttributeError)


def looks_like(source: Source) -> bool:
    if not source.path.is_file():
        return False
    start = head_text(source)
    if "\0" in start[:256]:
        return False
    return ('"audit_token"' in start and '"seq_num"' in start) or _NOT_PERMITTED in start[:1024]


def read(source: Source, notes: Notes) -> Iterator[pa.RecordBatch]:
    counters, batch = Counters(notes), _Batch()
    if _has_one_record_a_line(source):
        for block in _blocks(source, notes, _BLOCK_BYTES):
            yield from _read_lines(block, source.name, counters, batch)
    else:
        yield from _read_whole(json_records(source, notes), counters, batch)
    if not counters.events_seen:
        raise Unreadable(_why_no_events(source))
    counters.close_loss(None)
    notes.numbering = counters.numbering()
    notes.aspects.update({event: None for event in _ASPECTS if event in counters.events_seen})
    if batch.cells:
        yield batch.take()


def _has_one_record_a_line(source: Source) -> bool:
    """True only where `json_records` would also go line by line from the top."""
    first = next(_blocks(source, Notes(), _PEEKED_BYTES), None)
    return bool(first and _ONE_RECORD_A_LINE.match(first.data))


def _blocks(source: Source, notes: Notes, most_bytes: int) -> Iterator[Block]:
    source = replace(source, block_bytes=min(source.block_bytes, most_bytes))
    return text_blocks(source, notes, line_limit=limits.DOCUMENT_BYTES)


def _read_lines(block: Block, name: str, counters: Counters, batch: "_Batch") -> Iterator[pa.RecordBatch]:
    """Reads lines by their used fields alone. At any fault, the whole line is parsed to decide what it is."""
    for number, line in enumerate(BytesIO(block.data), block.first_line):
        ref = f"{name}:{number}"
        try:
            if line[0] != _OPENING_BRACE:
                raise ValueError("the ref of an indented record can hold its column")
            message = parse_message(line)
            time_us = instant(message.time)
            (event,) = message.event
            is_full = batch.add(ref, time_us, described(event, message.event[event], message.process))
        except (*_MISSHAPEN, RecursionError):
            yield from _read_whole(line_records([Block(number, line)], name), counters, batch)
            continue
        counters.advance(ref, time_us, event, message.global_seq_num, message.seq_num)
        if is_full:
            yield batch.take()


def _read_whole(records: Iterable[JsonRecord], counters: Counters, batch: "_Batch") -> Iterator[pa.RecordBatch]:
    for ref, message in records:
        if isinstance(message, Damage):
            counters.unreadable(ref, message.reason)
            continue
        try:
            time_us = from_iso(message["time"])
            (event,) = message["event"]
            is_full = batch.add(ref, time_us, _described_whole(event, message["event"][event], message["process"]))
        except _MISSHAPEN as error:
            is_absent = isinstance(error, KeyError) and isinstance(error.args[0], str)
            fault = f"it has no {error}" if is_absent else "a field has an unknown form"
            counters.unreadable(ref, f"not an eslogger event: {fault}")
            continue
        counters.advance(ref, time_us, event, message.get("global_seq_num"), message.get("seq_num"))
        if is_full:
            yield batch.take()


def _described_whole(event: str, body: Any, actor: Json) -> Described:
    command_line = None
    if event == "exec":
        # The actor of an exec is the image that is being replaced.
        process, command_line = body["target"], " ".join(body["args"])
        parent = process.get("parent_audit_token") or actor.get("parent_audit_token")
        kind, phrase, path, attrs = exec_meaning(body, actor, command_line)
    elif event == "fork":
        process, parent = body["child"], actor["audit_token"]
        kind, phrase, path, attrs = fork_meaning(actor)
    else:
        process, parent = actor, actor.get("parent_audit_token")
        kind, phrase, path, attrs = MEANINGS.get(event, other_meaning)(event, body)
    if type(is_platform := process.get("is_platform_binary")) is bool:
        attrs["platform_binary"] = is_platform
    # orjson's result keeps its whole working buffer, which the decoded copy does not.
    attrs_json = orjson.dumps(attrs).decode()
    return kind, phrase, command_line, path, attrs_json, process_key(process, parent, actor["audit_token"])


class _Batch:
    """Collects records. It stands in for `batches.batches`, so that a process's columns are built only once."""

    def __init__(self) -> None:
        self._empty()

    def _empty(self) -> None:
        # One flat list of plain values gives the garbage collector nothing to walk.
        self.cells: list[str | int | None] = []
        self._processes = Processes()
        self._characters = 0

    def add(self, ref: str, time_us: int, record: Described) -> bool:
        """Adds a record, or raises and adds nothing. Tells whether the batch is full."""
        kind, phrase, command_line, path, attrs_json, process = record
        self.cells += (ref, kind, phrase, command_line, path, attrs_json, time_us, self._processes[process])
        self._characters += len(attrs_json) + len(phrase)
        return len(self.cells) == _BATCH_CELLS or self._characters > _BATCH_CHARACTERS

    def take(self) -> pa.RecordBatch:
        """Gives the records collected, and starts afresh."""
        width = len(_CELL_TYPES)
        columns = {name: pa.array(self.cells[at::width], type_) for at, (name, type_) in enumerate(_CELL_TYPES.items())}
        places = columns.pop("place")
        columns |= self._processes.columns(places)
        columns["message"] = pc.binary_join_element_wise(columns["process_name"], columns.pop("phrase"), " ")
        self._empty()
        return batch_of_columns(len(places), **columns)


def _why_no_events(source: Source) -> str:
    if _NOT_PERMITTED in head_text(source):
        return (
            f"{source.name} holds only eslogger's refusal to start ({_NOT_PERMITTED}); give Full Disk Access to the "
            "app that starts it (System Settings > Privacy & Security), and capture again as root"
        )
    return f"{source.name} holds no eslogger event; check its kind, and save eslogger's standard output unchanged"
