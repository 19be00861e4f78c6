"""Writes and reads segments: immutable Parquet files, each with one table of many episodes."""

import hashlib
import uuid
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from afteraction.schemas.errors import StoreError
from afteraction.schemas.tables import EVENTS, TABLES, Table
from afteraction.warehouse.files import file_sha256
from afteraction.warehouse.log import Part, Segment
from afteraction.warehouse.results import RESULT_TABLES

# Events of kind `log` are most of a store, and few rules read them, so they have files of their own.
LOG_LINES = "log_lines"
STORED_TABLES: dict[str, Table] = {**TABLES, LOG_LINES: EVENTS, **RESULT_TABLES}

_ROW_GROUP_BYTES = 32 << 20
# Past this a table is scanned from its files for each query, rather than held in memory.
_IN_MEMORY_BYTES = 128 << 20
_COMMON_KIND_ROWS = 5000
_UNIQUE_TEXT = frozenset({"ref", "key", "message", "attrs", "verdict", "outcomes"})
_FILTERED_ON = ("episode_id", "ts", "source", "kind", "near_edge")

Locate = Callable[[Part], Path]
RowTest = Callable[[pa.Table], pa.ChunkedArray]


class PartWriter:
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
        schema = STORED_TABLES[self._table].schema
        self._writer = self._writer or pq.ParquetWriter(
            self._draft,
            schema,
            compression="zstd",
            use_dictionary=[f.name for f in schema if f.name not in _UNIQUE_TEXT and not pa.types.is_temporal(f.type)],
            write_statistics=[name for name in _FILTERED_ON if name in schema.names],
        )
        rows = pa.concat_tables(self._pending or [schema.empty_table()])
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
        self._flush(keep_rare=False)
        if self._writer:
            self._writer.close()
        part = Part(table=self._table, sha256=file_sha256(self._draft), rows=self._rows, memory_bytes=self._bytes)
        self._draft.replace(staged_in(self._draft.parent)(part))
        return part


def _common_kinds_apart(events: pa.Table) -> tuple[list[pa.Table], pa.Table]:
    """Nearly all events are of a few kinds, such as `file.open`. In row groups of their own, most queries skip them."""
    if events.num_rows < _COMMON_KIND_ROWS:
        return [], events
    counts = pc.value_counts(events["kind"]).to_pylist()
    common = [found["values"] for found in counts if found["counts"] >= _COMMON_KIND_ROWS]
    groups = [_filtered(events, pc.equal(events["kind"], kind)) for kind in common]
    return groups, events.filter(pc.invert(pc.is_in(events["kind"], pa.array(common, pa.string()))))


def _filtered(rows: pa.Table, keep: pa.ChunkedArray) -> pa.Table:
    """Arrow's filter copies even when it keeps every row."""
    return rows if pc.all(keep, skip_nulls=False).as_py() else rows.filter(keep)


def staged_in(folder: Path) -> Locate:
    return lambda part: folder / f"{part.sha256}.parquet"


class SegmentWriter:
    """Collects the rows of whole episodes in a staging folder."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._parts: dict[str, PartWriter] = {}

    def add(self, table: str, rows: pa.Table) -> None:
        if table == "events":
            is_line = pc.equal(rows["kind"], "log")
            self.add_stored(LOG_LINES, _filtered(rows, is_line))
            rows = _filtered(rows, pc.invert(is_line))
        self.add_stored(table, rows)

    def add_stored(self, table: str, rows: pa.Table) -> None:
        if rows.num_rows:
            if table not in self._parts:
                self._parts[table] = PartWriter(self._folder, table)
            self._parts[table].add(rows)

    def finish(self, episodes: Mapping[str, str]) -> Segment:
        parts = tuple(writer.finish() for _, writer in sorted(self._parts.items()))
        identity = hashlib.sha256("".join(part.sha256 for part in parts).encode()).hexdigest()
        return Segment(id=identity[:32], episodes=dict(episodes), parts=parts)


def _conformed(rows: pa.Table, schema: pa.Schema) -> pa.Table:
    """Rows in today's columns. Those that an older file lacks are null."""
    if rows.schema.equals(schema):
        return rows
    columns = [rows[f.name] if f.name in rows.schema.names else pa.nulls(rows.num_rows, f.type) for f in schema]
    return pa.Table.from_arrays(columns, schema=schema)


def only(rows: pa.Table, episodes: Collection[str] | None) -> pa.Table:
    return (
        rows if episodes is None else rows.filter(pc.is_in(rows["episode_id"], pa.array(list(episodes), pa.string())))
    )


@contextmanager
def _opened(path: Path) -> Iterator[pq.ParquetFile]:
    try:
        with pq.ParquetFile(path) as file:
            yield file
    except (pa.ArrowException, OSError) as error:
        raise StoreError(f"{path} cannot be read ({error}); run `afteraction verify`") from None


def _row_group(file: pq.ParquetFile, index: int, schema: pa.Schema) -> pa.Table:
    held = file.schema_arrow.names
    return _conformed(file.read_row_group(index, [name for name in schema.names if name in held]), schema)


def row_groups(path: Path, schema: pa.Schema, episodes: Collection[str] | None = None) -> Iterator[pa.Table]:
    with _opened(path) as file:
        for index in range(file.num_row_groups):
            yield only(_row_group(file, index, schema), episodes)


def _columns_of(table: str, columns: Sequence[str] | None) -> pa.Schema:
    schema = STORED_TABLES[table].schema
    return schema if columns is None else pa.schema([schema.field(name) for name in columns])


def read_parts(
    table: str,
    parts: Iterable[Part],
    locate: Locate,
    episodes: Collection[str] | None = None,
    columns: Sequence[str] | None = None,
) -> pa.Table:
    schema = _columns_of(table, columns)
    pieces = [rows for part in parts if part.table == table for rows in row_groups(locate(part), schema, episodes)]
    return pa.concat_tables(pieces) if pieces else schema.empty_table()


def dataset(table: str, parts: Iterable[Part], locate: Locate) -> Any:
    import pyarrow.dataset as ds

    paths = [locate(part) for part in parts if part.table == table]
    if missing := [path for path in paths if not path.is_file()]:
        raise StoreError(f"{missing[0]} is missing; run `afteraction verify`")
    return ds.dataset([str(path) for path in paths], schema=STORED_TABLES[table].schema, format="parquet")


@dataclass(frozen=True)
class LargeTable:
    """A table that stays in its files, and is read for each query."""

    name: str
    parts: Sequence[Part]
    locate: Locate
    # None for all that the parts hold.
    episodes: Collection[str] | None

    def dataset(self, episodes: Collection[str] | None = None) -> Any:
        rows, wanted = dataset(self.name, self.parts, self.locate), episodes or self.episodes
        return rows if wanted is None else rows.filter(pc.field("episode_id").isin(list(wanted)))

    def matching(
        self, columns: Sequence[str], test: RowTest, given: Sequence[str], episodes: Collection[str] | None = None
    ) -> pa.Table:
        """The `given` columns of the rows that pass a test of `columns`. Other row groups are not read further."""
        tested, schema = _columns_of(self.name, columns), _columns_of(self.name, given)
        found, wanted = [schema.empty_table()], episodes or self.episodes
        for part in self.parts:
            with _opened(self.locate(part)) as file:
                for index in range(file.num_row_groups):
                    if wanted is not None and _holds_none(file, index, wanted):
                        continue
                    passes = test(_row_group(file, index, tested))
                    if pc.any(passes).as_py():
                        found.append(only(_row_group(file, index, schema).filter(passes), wanted))
        return pa.concat_tables(found)


def _holds_none(file: pq.ParquetFile, index: int, episodes: Collection[str]) -> bool:
    return set(file.read_row_group(index, ["episode_id"])[0].unique().to_pylist()).isdisjoint(episodes)


class SegmentTables:
    """The tables of chosen episodes, each read when it is first asked for."""

    def __init__(self, segments: Sequence[Segment], locate: Locate, episodes: Collection[str] | None = None) -> None:
        self._parts = [part for segment in segments for part in segment.parts]
        self._locate = locate
        held = sum(len(segment.episodes) for segment in segments)
        self._episodes = None if episodes is None or len(episodes) == held else list(episodes)
        self._loaded: dict[str, Any] = {}

    def __call__(self, table: str) -> Any:
        """An Arrow table, or for very many events a LargeTable."""
        if table not in self._loaded:
            parts = [part for part in self._parts if part.table == table]
            if table in ("events", LOG_LINES) and sum(part.memory_bytes for part in parts) > _IN_MEMORY_BYTES:
                self._loaded[table] = LargeTable(table, parts, self._locate, self._episodes)
            else:
                self._loaded[table] = read_parts(table, parts, self._locate, self._episodes)
        return self._loaded[table]


def merged(segments: Sequence[Segment], locate: Locate, folder: Path, without: Collection[str] = ()) -> Segment:
    """One new segment in `folder` with the rows of all these, less some episodes."""
    writer = SegmentWriter(folder)
    kept = {id_: digest for segment in segments for id_, digest in segment.episodes.items() if id_ not in without}
    for part in (part for segment in segments for part in segment.parts):
        for rows in row_groups(locate(part), STORED_TABLES[part.table].schema, list(kept) if without else None):
            writer.add_stored(part.table, rows)
    return writer.finish(kept)
