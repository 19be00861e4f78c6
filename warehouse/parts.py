"""Writes and reads parts: immutable Parquet files, each with one table of many episodes."""

import hashlib
import uuid
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from afteraction.schemas.columns import Table
from afteraction.schemas.errors import StoreError
from afteraction.schemas.tables import EVENTS, TABLES
from afteraction.warehouse.log import Part
from afteraction.warehouse.results import MILESTONES, RESULT_TABLES
from afteraction.warehouse.storage.base import Located

# Events of kind `log` are most of a store, and few rules read them, so they have files of their own.
LOG_LINES = "log_lines"

_ROW_GROUP_BYTES = 32 << 20
_COMMON_KIND_ROWS = 5000
_UNIQUE_TEXT = frozenset({"ref", "key", "message", "attrs", "verdict", "outcomes"})
_FILTERED_ON = ("episode_id", "ts", "source", "kind", "near_edge")

_NOT_DERIVED = {LOG_LINES: EVENTS, MILESTONES.name: MILESTONES, **RESULT_TABLES}

Locate = Callable[[Part], Located]


def stored_table(name: str) -> Table:
    """The table that parts of this name hold. Raises KeyError."""
    return _NOT_DERIVED.get(name) or TABLES[name]


def unique_schema(schema: pa.Schema) -> pa.Schema:
    """No two writers then make the same file, so deleting one's can never take away another's."""
    return schema.with_metadata({"written": uuid.uuid4().hex})


def finished_part(draft: Path, table: str, rows: int, memory_bytes: int) -> Part:
    """Names a whole file by its hash."""
    with draft.open("rb") as stream:
        sha256 = hashlib.file_digest(stream, "sha256").hexdigest()
    part = Part(table=table, sha256=sha256, rows=rows, memory_bytes=memory_bytes)
    draft.replace(drafted_in(draft.parent)(part).path)
    return part


def drafted_in(folder: Path) -> Locate:
    return lambda part: Located(str(folder / f"{part.sha256}.parquet"))


class PartWriter:
    """Writes one part in a local folder. Add rows at least once before `finish`."""

    def __init__(self, folder: Path, table: str) -> None:
        self._table = table
        self._draft = folder / f"{uuid.uuid4().hex}.draft"
        self._writer: pq.ParquetWriter | None = None
        self._pending: list[pa.Table] = []
        self._pending_bytes = self._rows = self._bytes = 0

    def add(self, rows: pa.Table) -> None:
        self._pending.append(rows)
        self._pending_bytes += rows.get_total_buffer_size()
        if self._pending_bytes >= _ROW_GROUP_BYTES:
            self._flush(keep_rare=True)

    def _flush(self, *, keep_rare: bool) -> None:
        schema = self._pending[0].schema
        self._writer = self._writer or pq.ParquetWriter(
            self._draft,
            unique_schema(schema),
            compression="zstd",
            use_dictionary=[f.name for f in schema if f.name not in _UNIQUE_TEXT and not pa.types.is_temporal(f.type)],
            write_statistics=[name for name in _FILTERED_ON if name in schema.names],
        )
        rows = pa.concat_tables(self._pending)
        # Parquet pays a fixed cost for each chunk, which small episodes would multiply.
        rows = rows.combine_chunks() if len(self._pending) > 16 else rows
        groups, rest = _common_kinds_apart(rows) if self._table == "events" else ([], rows)
        self._pending, self._pending_bytes = [], 0
        # Every query reads the rare kinds, so they wait for more, and end up in few row groups.
        if keep_rare and groups and rest.get_total_buffer_size() < _ROW_GROUP_BYTES / 2:
            self.add(rest)
        elif rest.num_rows:
            groups.append(rest)
        for group in groups:
            self._writer.write_table(group)
            self._rows += group.num_rows
            self._bytes += group.nbytes

    def finish(self) -> Part:
        if self._pending:
            self._flush(keep_rare=False)
        if self._writer:
            self._writer.close()
        return finished_part(self._draft, self._table, self._rows, self._bytes)


def _common_kinds_apart(events: pa.Table) -> tuple[list[pa.Table], pa.Table]:
    """Nearly all events are of a few kinds, such as `file.open`. In row groups of their own, most queries skip them."""
    if events.num_rows < _COMMON_KIND_ROWS:
        return [], events
    counts = pc.value_counts(events["kind"]).to_pylist()
    common = [found["values"] for found in counts if found["counts"] >= _COMMON_KIND_ROWS]
    groups = [filtered(events, pc.equal(events["kind"], kind)) for kind in common]
    return groups, events.filter(pc.invert(pc.is_in(events["kind"], pa.array(common, pa.string()))))


def filtered(rows: pa.Table, keep: pa.ChunkedArray) -> pa.Table:
    """Arrow's filter copies even when it keeps every row."""
    return rows if pc.all(keep, skip_nulls=False).as_py() else rows.filter(keep)


def only(rows: pa.Table, episodes: Collection[str] | None) -> pa.Table:
    """The rows of these episodes, or all for None."""
    if episodes is None:
        return rows
    return filtered(rows, pc.is_in(rows["episode_id"], pa.array(list(episodes), pa.string())))


@contextmanager
def opened(place: Located) -> Iterator[pq.ParquetFile]:
    try:
        with pq.ParquetFile(place.path, filesystem=place.filesystem, pre_buffer=place.filesystem is not None) as file:
            yield file
    except (pa.ArrowException, OSError) as error:
        raise StoreError(f"{place.path} cannot be read ({error}); run `afteraction verify`") from None


def row_group(part: Part, file: pq.ParquetFile, index: int, schema: pa.Schema) -> pa.Table:
    """One row group in today's columns. Those that an older file lacks are null."""
    held = set(file.schema_arrow.names)
    rows = file.read_row_group(index, [name for name in schema.names if name in held])
    columns = []
    for field in schema:
        if field.name in held:
            columns.append(rows[field.name])
        else:
            value = part.run if field.name == "run" else None
            columns.append(pa.repeat(pa.scalar(value, field.type), rows.num_rows))
    return pa.Table.from_arrays(columns, schema=schema)


def holds_none(file: pq.ParquetFile, index: int, episodes: Collection[str]) -> bool:
    ids = file.read_row_group(index, ["episode_id"])[0]
    return not pc.any(pc.is_in(ids, pa.array(list(episodes), pa.string()))).as_py()


def row_groups(
    part: Part, locate: Locate, schema: pa.Schema | None, episodes: Collection[str] | None = None
) -> Iterator[pa.Table]:
    """Gives a part's rows, in the file's own columns if there is no schema."""
    with opened(locate(part)) as file:
        wanted = file.schema_arrow.remove_metadata() if schema is None else schema
        for index in range(file.num_row_groups):
            if episodes is None or file.num_row_groups == 1 or not holds_none(file, index, episodes):
                yield only(row_group(part, file, index, wanted), episodes)


def columns_of(table: str, columns: Sequence[str] | None) -> pa.Schema:
    schema = stored_table(table).schema
    return schema if columns is None else pa.schema([schema.field(name) for name in columns])


def read_parts(
    table: str,
    parts: Iterable[Part],
    locate: Locate,
    episodes: Collection[str] | None = None,
    columns: Sequence[str] | None = None,
) -> pa.Table:
    schema = columns_of(table, columns)
    pieces = [rows for part in parts if part.table == table for rows in row_groups(part, locate, schema, episodes)]
    return pa.concat_tables(pieces) if pieces else stored_table(table).empty.select(schema.names)


def dataset(table: str, parts: Iterable[Part], locate: Locate) -> Any:
    """The parts of one table as an Arrow dataset, which reads only what a query asks for."""
    import pyarrow.dataset as ds
    from pyarrow import fs

    own = [part for part in parts if part.table == table]
    places = [locate(part) for part in own]
    if missing := [place.path for place in places if place.filesystem is None and not Path(place.path).is_file()]:
        raise StoreError(f"{missing[0]} is missing; run `afteraction verify`")
    return ds.FileSystemDataset.from_paths(
        [place.path for place in places],
        schema=stored_table(table).schema,
        format=ds.ParquetFileFormat(),
        filesystem=(places[0].filesystem if places else None) or fs.LocalFileSystem(),
        partitions=[pc.field("run") == part.run if part.run else pc.scalar(True) for part in own],
    )
