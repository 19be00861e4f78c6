"""Parses logs while they grow, into Parquet parts that can be queried during the episode.

They are a preview in the device's own time. A touch that spans two parts shows in both; scoring reads the raw file.
"""

import re
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from zoneinfo import ZoneInfo

import pyarrow as pa
import pyarrow.parquet as pq

from afteraction.collectors import registry
from afteraction.collectors.live.device import Device
from afteraction.collectors.live.log import LiveLog, now
from afteraction.collectors.source import Notes, Source
from afteraction.schemas.errors import Unreadable
from afteraction.schemas.sources import source_kind
from afteraction.schemas.tables import LOG_RECORD, TEXT

SCHEMA = pa.schema([("device", TEXT), ("source", TEXT), *LOG_RECORD.schema])
_EVERY_S = 1.0
_MOST_BYTES = 16 << 20


class PartStreamer:
    def __init__(self, folder: Path, logs: Sequence[tuple[Device, LiveLog]]) -> None:
        self.folder, self._logs = folder, logs
        # How many bytes and lines of each file are in parts already.
        self._done: dict[Path, tuple[int, int]] = {}
        self._count = 0
        self._lock, self._stopping = threading.Lock(), threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        folder.mkdir(parents=True, exist_ok=True)
        self._thread.start()

    def _run(self) -> None:
        while not self._stopping.wait(_EVERY_S):
            # The preview must never cost the recording anything.
            with suppress(OSError):
                self.flush()

    def flush(self) -> None:
        with self._lock:
            for device, log in self._logs:
                for piece in (piece for piece in list(log.pieces) if piece.path.exists()):
                    with suppress(Unreadable):
                        self._add_part(device, log.kind, piece.path)

    def _add_part(self, device: Device, kind_name: str, path: Path) -> None:
        offset, lines = self._done.get(path, (0, 0))
        with path.open("rb") as file:
            file.seek(offset)
            data = file.read(_MOST_BYTES)
        data, kind = data[: data.rfind(b"\n") + 1], source_kind(kind_name)
        if not data or kind is None:
            return
        self._done[path] = offset + len(data), lines + data.count(b"\n")
        chunk, name = self.folder / ".chunk", f"{device.name}/{path.name}"
        chunk.write_bytes(data)
        source = Source(path=chunk, name=name, timezone=ZoneInfo(device.timezone or "UTC"), near=now())
        rows = pa.Table.from_batches(list(registry.read(kind, source, Notes())), LOG_RECORD.schema)
        refs = [
            re.sub(r":(\d+)", lambda line: f":{int(line[1]) + lines}", ref, count=1) for ref in rows["ref"].to_pylist()
        ]
        origin = [pa.repeat(pa.scalar(value), rows.num_rows) for value in (device.name, kind_name)]
        pq.write_table(pa.Table.from_arrays([*origin, pa.array(refs, TEXT), *rows.columns[1:]], schema=SCHEMA), chunk)
        self._count += 1
        chunk.replace(self.folder / f"{self._count:06}.parquet")

    def events(self) -> pa.Table:
        self.flush()
        return pa.concat_tables([SCHEMA.empty_table(), *map(pq.read_table, sorted(self.folder.glob("*.parquet")))])

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join()
