"""Reads a large file of JSON lines: its routine events in columns, the others one by one, and all in file order."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from afteraction.collectors.batches import Record, batches
from afteraction.collectors.json_records import line_records
from afteraction.collectors.source import Notes, Source
from afteraction.collectors.streams import Block, head_text, text_blocks
from afteraction.collectors.windows.sysmon_columns import Routine, routine_events
from afteraction.collectors.windows.sysmon_coverage import Ledger
from afteraction.collectors.windows.sysmon_json import events_of
from afteraction.schemas import limits


def suits(source: Source) -> bool:
    lines = head_text(source).split("\n", 3)
    return len(lines) > 3 and all(line.startswith('{"') and line.endswith("}") for line in lines[:3])


def read(source: Source, notes: Notes, ledger: Ledger) -> Iterator[pa.RecordBatch]:
    for block in text_blocks(source, notes, line_limit=limits.DOCUMENT_BYTES):
        routine = routine_events(block, source.name)
        if routine is None or len(routine.rest) > len(routine.batch):
            yield from batches(_records(block, source, notes, ledger), notes)
        else:
            yield _merged(routine, source, notes, ledger)


def _records(block: Block, source: Source, notes: Notes, ledger: Ledger) -> Iterator[Record]:
    return ledger.records(events_of(line_records([block], source.name), source, notes), notes)


def _merged(routine: Routine, source: Source, notes: Notes, ledger: Ledger) -> pa.RecordBatch:
    ids, times = routine.record_ids, routine.batch["device_time"].cast(pa.int64()).to_numpy()
    ledger.has_dns |= pc.any(pc.equal(routine.batch["kind"], "dns.query")).as_py()
    records: list[Record] = []
    line_of_ref: dict[str, int] = {}
    start = 0
    for line in routine.rest:
        end = int(routine.line_numbers.searchsorted(line.first_line))
        ledger.add_routine(routine.channel, routine.computer, ids[start:end], times[start:end])
        for record in _records(line, source, notes, ledger):
            records.append(record)
            line_of_ref[record.ref] = line.first_line
        start = end
    ledger.add_routine(routine.channel, routine.computer, ids[start:], times[start:])
    others = list(batches(records, notes))
    if not others:
        return routine.batch
    line_numbers = [line_of_ref[ref] for batch in others for ref in batch["ref"].to_pylist()]
    order = np.argsort(np.append(routine.line_numbers, line_numbers), kind="stable")
    return pa.concat_batches([routine.batch, *others]).take(order)
