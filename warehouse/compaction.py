"""Merges small segments. The same rows scan many times faster from a few files than from thousands."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TypeVar

from afteraction.schemas.errors import StoreError
from afteraction.warehouse.log import Part, Segment
from afteraction.warehouse.results import RESULT_TABLES
from afteraction.warehouse.segments import PartWriter, merged, row_groups
from afteraction.warehouse.store import Change, Store, Transaction

T = TypeVar("T")

# A segment is also the unit of rescoring, so it must stay small enough to be judged in memory.
SEGMENT_BYTES = 1024 << 20
SEGMENT_EPISODES = 1500


@dataclass(frozen=True)
class Compaction:
    files_before: int
    files_after: int
    run: int | None


def packed(items: Iterable[T], load: Callable[[T], float]) -> list[list[T]]:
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
    return max(size / SEGMENT_BYTES, len(segment.episodes) / SEGMENT_EPISODES)


def compact(store: Store) -> Compaction:
    with store.transaction() as transaction:
        before = len(store.state.parts())
        change = Change("compact")
        for group in packed(sorted(store.state.segments.values(), key=segment_load), segment_load):
            if len(group) > 1:
                change.segments.append(merged(group, store.locate, transaction.staging))
                change.retired += [segment.id for segment in group]
        for table in RESULT_TABLES:
            parts = [part for part in store.state.results.values() if part.table == table]
            for results in packed(parts, lambda part: part.memory_bytes / SEGMENT_BYTES):
                if len(results) > 1:
                    change.results.append(_merged_results(results, transaction))
                    change.retired += [part.sha256 for part in results]
        run = transaction.commit(lambda: unless_replaced(store, change))
        return Compaction(before, len(store.state.parts()), run)


def unless_replaced(store: Store, change: Change) -> Change:
    """The change, provided that what it retires is still there to be retired."""
    if not all(name in store.state.segments or name in store.state.results for name in change.retired):
        raise StoreError(f"{store.root} was compacted or rebuilt meanwhile, so nothing was stored; run this again")
    return change


def _merged_results(parts: list[Part], transaction: Transaction) -> Part:
    writer = PartWriter(transaction.staging, parts[0].table)
    for part in parts:
        for rows in row_groups(transaction.locate(part), RESULT_TABLES[part.table].schema):
            writer.add(rows)
    return writer.finish()
