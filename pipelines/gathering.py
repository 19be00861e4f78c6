"""Gathers the tables of a batch of episodes in memory, where they are judged. Only a large batch goes to files."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa

from afteraction.pipelines.timeline.episode import Rows
from afteraction.warehouse import segments
from afteraction.warehouse.log import Segment
from afteraction.warehouse.parts import drafted_in, stored_table
from afteraction.warehouse.segments import SegmentTables, SegmentWriter, as_stored, merged


class GatheredTables:
    """Add episodes, then call `finish`. The object then gives each stored table by name."""

    def __init__(self, folder: Callable[[], Path]) -> None:
        """`folder` is asked for a local folder once files are to be written."""
        self._folder = folder
        self._held: list[tuple[str, str, pa.Table]] = []
        self._held_bytes = 0
        self._writer: SegmentWriter | None = None
        self._written_episodes: set[str] = set()
        self._in_files: SegmentTables | None = None
        self._whole: dict[str, pa.Table] = {}

    def add(self, episode_id: str, pieces: Iterable[Rows]) -> None:
        for table, rows in pieces:
            for name, piece in as_stored(table, rows):
                self._held.append((episode_id, name, piece))
                self._held_bytes += piece.get_total_buffer_size()
            if self._writer or self._held_bytes > segments.IN_MEMORY_BYTES:
                self._spill()

    def _spill(self) -> None:
        self._writer = self._writer or SegmentWriter(self._folder())
        for episode_id, name, piece in self._held:
            self._written_episodes.add(episode_id)
            self._writer.add(name, piece)
        self._held.clear()

    def finish(self, episodes: Mapping[str, str], *, as_segment: bool) -> Segment | None:
        """Keeps only these episodes, given with their digests, since others may have failed halfway.

        With `as_segment`, it also writes them as a segment in the folder, and gives that.
        """
        if self._writer:
            return self._finish_in_files(self._writer, episodes)
        pieces: dict[str, list[pa.Table]] = {}
        for episode_id, name, piece in self._held:
            if episode_id in episodes:
                pieces.setdefault(name, []).append(piece)
        self._held.clear()
        while pieces:
            name, own = pieces.popitem()
            self._whole[name] = pa.concat_tables(own).combine_chunks()
        if not (as_segment and episodes):
            return None
        writer = SegmentWriter(self._folder())
        for name, rows in self._whole.items():
            writer.add(name, rows)
        return writer.finish(episodes)

    def _finish_in_files(self, writer: SegmentWriter, episodes: Mapping[str, str]) -> Segment | None:
        locate = drafted_in(self._folder())
        segment: Segment | None = writer.finish(episodes)
        if segment and (failed := self._written_episodes - episodes.keys()):
            segment = merged([segment], locate, self._folder(), without=failed)
        self._in_files = SegmentTables([segment] if segment else [], locate)
        return segment

    def __call__(self, table: str) -> Any:
        if self._in_files:
            return self._in_files(table)
        return self._whole[table] if table in self._whole else stored_table(table).empty
