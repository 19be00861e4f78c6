"""Writes and reads segments: all the tables of some episodes, one part for each table."""

import hashlib
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from afteraction.schemas.tables import TABLES
from afteraction.warehouse import parts
from afteraction.warehouse.log import Part, Segment
from afteraction.warehouse.parts import LOG_LINES, Locate, PartWriter

# Past this a table of events is scanned from its files for each query, rather than held in memory.
IN_MEMORY_BYTES = 128 << 20

RowTest = Callable[[pa.Table], pa.ChunkedArray]


def as_stored(table: str, rows: pa.Table) -> Iterator[tuple[str, pa.Table]]:
    """Splits rows by the stored table that they go into."""
    pieces = [(table, rows)]
    if table == "events":
        is_line = pc.equal(rows["kind"], "log")
        pieces = [(LOG_LINES, parts.filtered(rows, is_line)), (table, parts.filtered(rows, pc.invert(is_line)))]
    return ((name, piece) for name, piece in pieces if piece.num_rows)


class SegmentWriter:
    """Collects the rows of whole episodes in a local folder."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._writers: dict[str, PartWriter] = {}

    def add(self, stored_table: str, rows: pa.Table) -> None:
        if rows.num_rows:
            if stored_table not in self._writers:
                self._writers[stored_table] = PartWriter(self._folder, stored_table)
            self._writers[stored_table].add(rows)

    def finish(self, episodes: Mapping[str, str]) -> Segment:
        """`episodes` gives each one's bundle digest."""
        written = tuple(writer.finish() for _, writer in sorted(self._writers.items()))
        identity = hashlib.sha256("".join(part.sha256 for part in written).encode()).hexdigest()
        return Segment(id=identity[:32], episodes=dict(episodes), parts=written)


@dataclass(frozen=True)
class LargeTable:
    """A table that stays in its files, and is read for each query."""

    name: str
    parts: Sequence[Part]
    locate: Locate
    # None for all that the parts hold.
    episodes: Collection[str] | None

    def dataset(self, episodes: Collection[str] | None = None) -> Any:
        rows = parts.dataset(self.name, self.parts, self.locate)
        wanted = episodes or self.episodes
        return rows if wanted is None else rows.filter(pc.field("episode_id").isin(list(wanted)))

    def matching(
        self, columns: Sequence[str], test: RowTest, given: Sequence[str], episodes: Collection[str] | None = None
    ) -> pa.Table:
        """The `given` columns of the rows that pass a test of `columns`. Other row groups are not read further."""
        tested, schema = parts.columns_of(self.name, columns), parts.columns_of(self.name, given)
        found = [schema.empty_table()]
        wanted = episodes or self.episodes
        for part in self.parts:
            with parts.opened(self.locate(part)) as file:
                for index in range(file.num_row_groups):
                    if wanted is not None and parts.holds_none(file, index, wanted):
                        continue
                    passes = test(parts.row_group(part, file, index, tested))
                    if pc.any(passes).as_py():
                        found.append(parts.only(parts.row_group(part, file, index, schema).filter(passes), wanted))
        return pa.concat_tables(found)


class SegmentTables:
    """The tables of chosen episodes, each read when it is first asked for."""

    def __init__(self, segments: Sequence[Segment], locate: Locate, episodes: Collection[str] | None = None) -> None:
        self._parts = [part for segment in segments for part in segment.parts]
        self._locate = locate
        is_all = episodes is None or len(episodes) == sum(segment.size for segment in segments)
        self._episodes = None if is_all else list(episodes or ())
        self._loaded: dict[str, Any] = {}

    def __call__(self, table: str) -> Any:
        """An Arrow table, or for very many events a LargeTable."""
        if table not in self._loaded:
            own = [part for part in self._parts if part.table == table]
            if table in ("events", LOG_LINES) and sum(part.memory_bytes for part in own) > IN_MEMORY_BYTES:
                self._loaded[table] = LargeTable(table, own, self._locate, self._episodes)
            else:
                self._loaded[table] = parts.read_parts(table, own, self._locate, self._episodes)
        return self._loaded[table]


def merged(segments: Sequence[Segment], locate: Locate, folder: Path, without: Collection[str] = ()) -> Segment | None:
    """Writes one segment in `folder` with the rows of all these, less some episodes. None if none is left."""
    all_parts = [part for segment in segments for part in segment.parts]
    listed = parts.read_parts("episodes", all_parts, locate, columns=["episode_id", "bundle_digest"])
    digests = dict(zip(*(column.to_pylist() for column in listed.columns), strict=True))
    kept = {episode_id: digest for episode_id, digest in digests.items() if episode_id not in without}
    if not kept:
        return None
    writer = SegmentWriter(folder)
    for part in all_parts:
        # The table of a reader that is no longer installed is carried over as it is.
        is_known = part.table == LOG_LINES or part.table in TABLES
        schema = parts.stored_table(part.table).schema if is_known else None
        for rows in parts.row_groups(part, locate, schema, list(kept) if without else None):
            writer.add(part.table, rows)
    return writer.finish(kept)
