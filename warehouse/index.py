"""The index: which segments and verdict files hold each episode.

It is a few Parquet files, each sorted by episode id. A row stays until its file is merged, so a lookup passes over
those whose holder has been retired.
"""

from bisect import bisect_left
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from afteraction.schemas.columns import TEXT
from afteraction.warehouse import layout
from afteraction.warehouse.log import Part, State
from afteraction.warehouse.parts import Locate, finished_part, only, opened, read_parts, unique_schema
from afteraction.warehouse.results import VERDICT_HISTORY

SCHEMA = pa.schema([("episode_id", TEXT), ("holder", TEXT), ("bundle_digest", TEXT)])
_GROUP_ROWS = 8192
# Each file is this many times larger than the next, so there are few, and a row is rewritten only a few times.
_GROWTH = 4


class Holding(NamedTuple):
    episode_id: str
    # A segment's id, or a verdict file's hash.
    holder: str
    # For a segment.
    bundle_digest: str | None


def look_up(state: State, locate: Locate, episodes: Collection[str]) -> Iterator[Holding]:
    """Gives what the index has on these episodes. What came after the checkpoint is not in it."""
    wanted = sorted(episodes)
    for part in state.index if wanted else ():
        with opened(locate(part)) as file:
            groups = [group for group in range(file.num_row_groups) if _may_hold(file, group, wanted)]
            rows = only(file.read_row_groups(groups), wanted)
        for holding in map(Holding._make, zip(*(column.to_pylist() for column in rows.columns), strict=True)):
            if holding.holder in state.segments or holding.holder in state.results:
                yield holding


def _may_hold(file: pq.ParquetFile, group: int, wanted: Sequence[str]) -> bool:
    statistics = file.metadata.row_group(group).column(0).statistics
    if statistics is None or not statistics.has_min_max:
        return True
    place = bisect_left(wanted, statistics.min)
    return place < len(wanted) and wanted[place] <= statistics.max


def rows_of(state: State, locate: Locate, holders: Collection[str]) -> pa.Table:
    """What the index must say of these segments and result files."""
    pieces = [SCHEMA.empty_table()]
    for holder in holders:
        if segment := state.segments.get(holder):
            ids, digests = pa.array(list(segment.episodes), TEXT), pa.array(list(segment.episodes.values()), TEXT)
        else:
            ids = read_parts(VERDICT_HISTORY.name, [state.results[holder]], locate, columns=["episode_id"])[0].unique()
            digests = pa.nulls(len(ids), TEXT)
        pieces.append(pa.Table.from_arrays([ids, pa.repeat(pa.scalar(holder), len(ids)), digests], schema=SCHEMA))
    return pa.concat_tables(pieces)


def live_rows(state: State, locate: Locate, part: Part) -> pa.Table:
    with opened(locate(part)) as file:
        rows = file.read().cast(SCHEMA)
    return rows.filter(pc.is_in(rows["holder"], pa.array([*state.segments, *state.results], TEXT)))


def extended(state: State, locate: Locate, folder: Path) -> tuple[Part, ...]:
    """Writes one new file in `folder`, with what is not indexed yet and the smaller files. Gives the whole index."""
    kept = list(state.index)
    rows = rows_of(state, locate, state.unindexed)
    while kept and kept[-1].rows <= rows.num_rows * _GROWTH:
        rows = pa.concat_tables([rows, live_rows(state, locate, kept.pop())])
    draft = folder / "index.draft"
    rows = rows.sort_by("episode_id").cast(unique_schema(SCHEMA))
    pq.write_table(rows, draft, row_group_size=_GROUP_ROWS, compression="zstd", write_statistics=["episode_id"])
    return (*kept, finished_part(draft, layout.INDEX_TABLE, rows.num_rows, rows.nbytes))
