"""Keeps a store fast as it grows: merges small files in tiers, and writes checkpoints.

The same rows scan many times faster from a few files than from thousands.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import TypeVar

from afteraction.schemas.errors import StoreError
from afteraction.warehouse import garbage, index, layout, log
from afteraction.warehouse.checkpoints import Checkpoint, read_checkpoint
from afteraction.warehouse.commits import Change, Overtaken, Transaction, writing
from afteraction.warehouse.log import Part, Retired, Segment, State
from afteraction.warehouse.parts import PartWriter, row_groups
from afteraction.warehouse.results import RESULT_TABLES
from afteraction.warehouse.segments import merged
from afteraction.warehouse.store import Store

T = TypeVar("T")
# How full a file is, from 0 to 1.
Load = Callable[[T], float]

# A segment is also the unit of rescoring, so it must stay small enough to be judged in memory.
SEGMENT_BYTES = 1024 << 20
SEGMENT_EPISODES = 1500
# Reading one verdict costs a look at the ids of its whole file. At this size a full batch's file needs no merging,
# so the process that commits a large job does not read its verdicts.
PART_VERDICTS = 4000
# This many files of about one size are merged into one. A row is then rewritten about three times in all.
_TIER = 8
_CHECKPOINT_COMMITS = 16
_CHECKPOINT_ROWS = 500


@dataclass(frozen=True)
class Compaction:
    files_before: int
    files_after: int
    run: int | None


def packed(items: Iterable[T], load: Load[T]) -> list[list[T]]:
    """The items in order, in groups whose loads add up to at most 1. A heavier item is a group of its own."""
    groups: list[list[T]] = []
    total = 0.0
    for item in items:
        if not groups or total + load(item) > 1:
            groups.append([])
            total = 0.0
        groups[-1].append(item)
        total += load(item)
    return groups


def segment_load(segment: Segment) -> float:
    size = sum(part.memory_bytes for part in segment.parts)
    return max(size / SEGMENT_BYTES, segment.size / SEGMENT_EPISODES)


def _result_load(part: Part) -> float:
    return max(part.memory_bytes / SEGMENT_BYTES, part.rows / PART_VERDICTS)


def _all_that_fit(items: Iterable[T], load: Load[T]) -> list[list[T]]:
    return [group for group in packed(sorted(items, key=load), load) if len(group) > 1]


def _full_tiers(items: Iterable[T], load: Load[T]) -> list[list[T]]:
    """The groups to merge, from the tiers that have filled up. A file over an eighth full is left as it is."""
    tiers: dict[int, list[T]] = {}
    for item in items:
        tiers.setdefault(int(-math.log(max(load(item), 1e-9), _TIER)), []).append(item)
    full = [members for tier, members in tiers.items() if tier > 0 and len(members) >= _TIER]
    return [group for members in full for group in _all_that_fit(members, load)]


def compact(store: Store) -> Compaction:
    """Merges all that can be merged, whatever its tier."""
    with writing(store) as transaction:
        before = len(store.state.parts())
        while True:
            with suppress(Overtaken):
                run = _merge(transaction, everything=True)
                break
        write_checkpoint(transaction)
        return Compaction(before, len(store.state.parts()), run)


def maintain(transaction: Transaction) -> None:
    """Does whatever upkeep is due after a commit. That commit is durable already, so a failure here costs nothing."""
    with suppress(Overtaken, OSError, StoreError):
        _merge(transaction, everything=False)
    with suppress(OSError, StoreError):
        if _is_checkpoint_due(transaction.store.state):
            write_checkpoint(transaction)


def _merge(transaction: Transaction, *, everything: bool) -> int | None:
    store = transaction.store
    groups_of = _all_that_fit if everything else _full_tiers
    segment_groups = groups_of(store.state.segments.values(), segment_load)
    result_groups = [group for table in RESULT_TABLES for group in groups_of(store.parts_of(table), _result_load)]
    if not (segment_groups or result_groups):
        return None
    change = Change("compact")
    with transaction.workspace() as space:
        for segments in segment_groups:
            change.segments += filter(None, [merged(segments, store.locate, space.folder)])
            change.retired += [segment.id for segment in segments]
        for parts in result_groups:
            change.results.append(_merged_results(parts, store, PartWriter(space.folder, parts[0].table)))
            change.retired += [part.sha256 for part in parts]
        space.publish([*change.results, *(part for segment in change.segments for part in segment.parts)])
    return transaction.commit(change)


def _merged_results(parts: Sequence[Part], store: Store, writer: PartWriter) -> Part:
    for part in parts:
        for rows in row_groups(part, store.locate, RESULT_TABLES[part.table].schema):
            writer.add(rows)
    return writer.finish()


def _is_checkpoint_due(state: State) -> bool:
    unindexed_rows = sum(state.results[holder].rows for holder in state.unindexed & state.results.keys())
    has_retired = any(retired.run > state.checkpoint_run for retired in state.retired)
    return has_retired or state.run - state.checkpoint_run >= _CHECKPOINT_COMMITS or unindexed_rows >= _CHECKPOINT_ROWS


def write_checkpoint(transaction: Transaction) -> None:
    store, storage = transaction.store, transaction.store.storage
    stored = read_checkpoint(storage)
    if stored and stored.run > store.state.checkpoint_run > 0:
        # Another writer has made one meanwhile. Building on an older one would leave that one's files behind.
        store.move_to(stored.state())
        store.refresh()
    state = store.state
    if state.run == state.checkpoint_run:
        return
    with transaction.workspace() as space:
        new_index = index.extended(state, store.locate, space.folder)
        space.publish(new_index[-1:])
    swept = garbage.swept_run(storage)
    replaced = {part.name for part in (*state.index, *(stored.index if stored else ())) if part not in new_index}
    retired = [item for item in state.retired if item.run > swept]
    retired.append(Retired(run=state.run, at=datetime.now(UTC), names=tuple(sorted(replaced))))
    checkpoint = Checkpoint.of(replace(state, index=new_index, retired=retired))
    with storage.tidying():
        if read_checkpoint(storage) == stored:
            storage.write(layout.CHECKPOINT, log.encode(checkpoint), transaction.writer)
            store.move_to(checkpoint.state())
