"""Where one process makes new files for a store, and how they get into it ahead of their commit."""

import hashlib
import io
import uuid
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import orjson
import pyarrow as pa
import zstandard

from afteraction.warehouse import layout
from afteraction.warehouse.evidence import pack
from afteraction.warehouse.log import Part
from afteraction.warehouse.parts import Locate, PartWriter, drafted_in, row_groups
from afteraction.warehouse.results import MEASUREMENTS, VERDICT_HISTORY, Judgement
from afteraction.warehouse.storage.base import Storage

# A file whose name holds this lists what a writer has put into the store, in case it never commits.
INTENT = "intent"
# A verdict's run is known only once it is committed, so the commit gives it, and the file leaves it out.
_UNNUMBERED = VERDICT_HISTORY.schema.remove(VERDICT_HISTORY.schema.get_field_index("run"))


class Workspace:
    """Files are drafted in `folder`, and `publish` moves them into the store. No reader sees one before its commit."""

    def __init__(self, storage: Storage, writer: str, folder: Path) -> None:
        self.folder = folder
        self._storage = storage
        self._writer = writer
        self._evidence: dict[str, Path] = {}
        self._compressor = zstandard.ZstdCompressor(level=1)

    def keep_file(self, path: Path, sha256: str) -> None:
        if self._lacks(sha256):
            with path.open("rb") as stream:
                self._keep(stream, sha256)

    def keep_bytes(self, data: bytes) -> str:
        sha256 = hashlib.sha256(data).hexdigest()
        if self._lacks(sha256):
            self._keep(io.BytesIO(data), sha256)
        return sha256

    def holds(self, sha256: str) -> bool:
        return sha256 in self._evidence

    def forget(self, sha256: str) -> None:
        """Drops the copy of a file that turned out to have changed since it was hashed."""
        self._evidence.pop(sha256, None)

    def _lacks(self, sha256: str) -> bool:
        return not self.holds(sha256) and not self._storage.is_known_to_hold(layout.evidence_name(sha256))

    def _keep(self, stream: IO[bytes], sha256: str) -> None:
        draft = self.folder / f"{sha256}.zst"
        pack(stream, draft, self._compressor)
        self._evidence[sha256] = draft

    def write_results(self, judgements: Sequence[Judgement], measurements: Mapping[str, str]) -> list[Part]:
        verdicts = pa.Table.from_pylist([judgement.row for judgement in judgements], _UNNUMBERED)
        measured = pa.Table.from_arrays([list(measurements), list(measurements.values())], schema=MEASUREMENTS.schema)
        tables = {VERDICT_HISTORY.name: verdicts, MEASUREMENTS.name: measured}
        return [self._write(name, [rows]) for name, rows in tables.items() if rows.num_rows]

    def copy_results(self, parts: Iterable[Part], locate: Locate, episodes: Collection[str]) -> list[Part]:
        """Copies of files of results, with only these episodes' verdicts."""
        copies = []
        for part in parts:
            chosen = episodes if part.table == VERDICT_HISTORY.name else None
            copies.append(self._write(part.table, row_groups(part, locate, None, chosen)))
        return copies

    def _write(self, table: str, pieces: Iterable[pa.Table]) -> Part:
        writer = PartWriter(self.folder, table)
        for rows in pieces:
            writer.add(rows)
        return writer.finish()

    def publish(self, parts: Iterable[Part] = (), evidence: Iterable[str] = ()) -> None:
        """Moves these parts into the store, and those of these raw files that it may lack."""
        files = {layout.evidence_name(sha256): self._evidence[sha256] for sha256 in evidence if self.holds(sha256)}
        files |= {part.name: Path(drafted_in(self.folder)(part).path) for part in parts}
        self.publish_files(files)

    def publish_files(self, files: Mapping[str, Path]) -> None:
        """Moves local files into the store, under these names."""
        if raw := {name for name in files if name.startswith(layout.EVIDENCE)}:
            self._storage.await_claims(raw)
        if files:
            intent = f"{layout.STAGING}/{self._writer}/{uuid.uuid4().hex}.{INTENT}"
            self._storage.write(intent, orjson.dumps(list(files)), self._writer)
            self._storage.put(files)


@contextmanager
def workspace(storage: Storage, writer: str) -> Iterator[Workspace]:
    with storage.drafts(writer) as folder:
        yield Workspace(storage, writer, folder)
