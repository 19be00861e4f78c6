"""Holds events back until every log has been read, since an excuse can reach events that came before it."""

import tempfile
from collections.abc import Iterator
from typing import IO

import pyarrow as pa

from afteraction.schemas.tables import EVENTS

_HELD_BYTES = 64 << 20


class Spool:
    """Keeps events in memory, and past a limit in a temporary file."""

    def __init__(self) -> None:
        self._held: list[pa.Table] = []
        self._added_bytes = 0
        self._file: IO[bytes] | None = None
        self._writer: pa.RecordBatchStreamWriter | None = None

    def add(self, events: pa.Table) -> None:
        self._added_bytes += events.get_total_buffer_size()
        if self._added_bytes <= _HELD_BYTES:
            self._held.append(events)
            return
        if self._writer is None:
            self._file = tempfile.TemporaryFile(prefix="afteraction-")  # noqa: SIM115 - see `close`
            self._writer = pa.ipc.new_stream(
                self._file, EVENTS.schema, options=pa.ipc.IpcWriteOptions(compression="lz4")
            )
        self._writer.write_table(events)

    def drain(self) -> Iterator[pa.Table]:
        yield from self._held
        if self._file and self._writer:
            self._writer.close()
            self._file.seek(0)
            for batch in pa.ipc.open_stream(self._file):
                yield pa.Table.from_batches([batch])

    def close(self) -> None:
        if self._file:
            self._file.close()
