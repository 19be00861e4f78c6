"""Grows a store by copying stored rows under new ids, through the product's own commits and upkeep."""

import shutil
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

import afteraction
from afteraction.simulator.episodes import AGENTS, write_episode
from afteraction.warehouse import layout
from afteraction.warehouse.commits import Change, writing
from afteraction.warehouse.compaction import SEGMENT_EPISODES, maintain
from afteraction.warehouse.parts import PartWriter
from afteraction.warehouse.results import VERDICT_HISTORY
from afteraction.warehouse.segments import SegmentWriter
from afteraction.warehouse.store import Store

_TASKS = ("T01", "T11", "T15")


class Originals:
    """The rows of a few scored episodes."""

    def __init__(self, folder: Path) -> None:
        bundles = [write_episode(folder, task, agent, noise=0) for task in _TASKS for agent in AGENTS]
        afteraction.score(bundles, store=folder / "store")
        with Store(folder / "store") as store:
            self._evidence = folder / "store" / layout.EVIDENCE
            names = {part.table for segment in store.state.segments.values() for part in segment.parts}
            self._tables = {name: store.read(name) for name in names}
            self._verdicts = store.read(VERDICT_HISTORY.name).drop_columns("run")
        self._ids = self._verdicts["episode_id"].to_pylist()

    def _copied(self, rows: pa.Table, numbers: range) -> pa.Table:
        own = [pc.indices_nonzero(pc.equal(rows["episode_id"], id_)) for id_ in self._ids]
        places = [own[number % len(own)] for number in numbers]
        ids = [pa.repeat(copy_id(number), len(place)) for number, place in zip(numbers, places, strict=True)]
        column = rows.schema.get_field_index("episode_id")
        return rows.take(pa.concat_arrays(places)).set_column(column, rows.schema.field(column), pa.concat_arrays(ids))

    def _change(self, numbers: range, folder: Path) -> Change:
        tables = SegmentWriter(folder)
        for name, rows in self._tables.items():
            tables.add(name, self._copied(rows, numbers))
        verdicts = PartWriter(folder, VERDICT_HISTORY.name)
        verdicts.add(self._copied(self._verdicts, numbers))
        segment = tables.finish({copy_id(number): f"sha256:{number:064}" for number in numbers})
        return Change("score", segments=[segment], results=[verdicts.finish()])

    def commit_copies(self, store: Path, numbers: range, per_commit: int = SEGMENT_EPISODES) -> Path:
        for first in numbers[::per_commit]:
            with Store(store, create=True) as opened, writing(opened) as transaction:
                with transaction.workspace() as space:
                    change = self._change(range(first, min(first + per_commit, numbers.stop)), space.folder)
                    space.publish([*change.results, *change.segments[0].parts])
                transaction.commit(change)
                maintain(transaction)
        shutil.copytree(self._evidence, store / layout.EVIDENCE, dirs_exist_ok=True)
        return store


def copy_id(number: int) -> str:
    return f"copy-{number:07}"
