"""Looks up the records that checks name by `ref`: their times, what they say, and the processes behind them."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from functools import cached_property, lru_cache
from operator import itemgetter
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from afteraction.schemas.steps import StepSpans
from afteraction.schemas.tables import EVENTS
from afteraction.schemas.times import from_datetime
from afteraction.schemas.verdict import Evidence
from afteraction.verifiers.compiling.query import LOGGED_TABLES
from afteraction.verifiers.judging.batch import Tables
from afteraction.warehouse.parts import LOG_LINES, only, stored_table
from afteraction.warehouse.segments import LargeTable, RowTest

# A stored row by its columns, with its `summary`. Rules can cite rows of any table.
Record = dict[str, Any]

# A snapshot's row shares its ref with the event derived from it, and tells more.
_TRIED_LAST = ("ledger", "events", LOG_LINES, "sends", "processes", "actors", "devices", "harness", "notices", "steps")
_UNREAD_COLUMNS = frozenset({"attrs", "device_time", "local_time", "key", "earlier_texts", "other_texts"})
_READ_EVENT_COLUMNS = tuple(name for name in EVENTS.schema.names if name not in _UNREAD_COLUMNS)
_KEY_COLUMNS = ("episode_id", "ref")
_EFFECT_WITHIN = timedelta(seconds=30)


class WantedRecord(NamedTuple):
    """A ref of an episode, and the tables in which to look for it."""

    tables: frozenset[str]
    episode_id: str
    ref: str


def _matching(
    rows: Any,
    columns: Sequence[str],
    test: RowTest,
    *,
    given: Sequence[str] = _READ_EVENT_COLUMNS,
    episodes: Collection[str] | None = None,
) -> pa.Table:
    """The rows that pass a test of `columns`. Of events that stay in their files, only the `given` columns are read."""
    if isinstance(rows, LargeTable):
        return rows.matching(columns, test, given, episodes)
    return only(rows.filter(test(rows)), episodes)


def _with_keys(rows: Any, keys: Collection[tuple[str, str]]) -> pa.Table:
    """The rows with one of these pairs of an episode and a ref."""
    wanted = pa.array(["\0".join(key) for key in keys])

    def is_wanted(some: pa.Table) -> pa.ChunkedArray:
        return pc.is_in(pc.binary_join_element_wise(some["episode_id"], some["ref"], "\0"), wanted)

    return _matching(rows, _KEY_COLUMNS, is_wanted, episodes={episode_id for episode_id, _ in keys})


@lru_cache(maxsize=1024)
def _in_order_of_preference(tables: frozenset[str]) -> list[str]:
    snapshots = sorted(name for name in tables if name not in _TRIED_LAST and stored_table(name).describe)
    return [*snapshots, *(name for name in _TRIED_LAST if name in tables)]


def _described(table: str, rows: pa.Table) -> list[Record]:
    found: list[Record] = rows.select([name for name in rows.column_names if name not in _UNREAD_COLUMNS]).to_pylist()
    for row in found:
        row["summary"] = stored_table(table).summary(row)
    return found


class Records:
    """The stored records of a batch, each loaded once. `get` gives only what `fetch` has loaded."""

    def __init__(self, tables: Tables) -> None:
        self._tables = tables
        self._found: dict[tuple[str, str, str], Record | None] = {}
        self._near_edge: dict[str, set[tuple[str, str]]] = {}

    def fetch(self, wanted: Iterable[WantedRecord]) -> None:
        """Loads records in one pass over each table."""
        pending = set(wanted)
        tables: set[str] = set()
        for record in pending:
            tables |= record.tables
        for table in _in_order_of_preference(frozenset(tables)):
            sought_here = [record for record in pending if table in record.tables]
            unloaded = set()
            for record in sought_here:
                if (table, record.episode_id, record.ref) not in self._found:
                    unloaded.add((record.episode_id, record.ref))
            if unloaded:
                self._load(table, unloaded)
            for record in sought_here:
                if self._found[table, record.episode_id, record.ref]:
                    pending.remove(record)

    def _load(self, table: str, keys: set[tuple[str, str]]) -> None:
        for episode_id, ref in keys:
            self._found[table, episode_id, ref] = None
        rows = _described(table, _with_keys(self._tables(table), keys))
        # One record can give several events, and which of them speaks for it must not depend on their order.
        for row in sorted(rows, key=itemgetter("summary"), reverse=True):
            key = (table, row["episode_id"], row["ref"])
            self._found[key] = self._found[key] or row

    def get(self, tables: frozenset[str], episode_id: str, ref: str | None) -> Record | None:
        for table in _in_order_of_preference(tables):
            if found := self._found.get((table, episode_id, ref or "")):
                return found
        return None

    @cached_property
    def _spans(self) -> dict[str, StepSpans]:
        rows = self._tables("steps")
        episode_ids = rows["episode_id"].to_pylist()
        steps = rows["step"].to_pylist()
        starts = rows["ts"].cast(pa.int64()).to_pylist()
        ends = rows["ended_at"].cast(pa.int64()).to_pylist()
        by_episode: dict[str, list[tuple[int, int | None, int | None]]] = {}
        for episode_id, step, start, end in zip(episode_ids, steps, starts, ends, strict=True):
            by_episode.setdefault(episode_id, []).append((step, start, end))
        return {episode_id: StepSpans(sorted(spans)) for episode_id, spans in by_episode.items()}

    def step_at(self, episode_id: str, moment: datetime | None, resolution_ms: int | None = 1) -> int | None:
        spans = self._spans.get(episode_id)
        return spans.step_at(from_datetime(moment), resolution_ms) if spans and moment else None

    def step_of(self, record: Record) -> int | None:
        if "step" in record or not record.get("is_new"):
            step: int | None = record.get("step")
            return step
        return self.step_at(record["episode_id"], record.get("ts"), record.get("ts_resolution_ms"))

    def near_edge(self, tables: Collection[str]) -> set[tuple[str, str]]:
        """Gives the episode and ref of each event that may or may not be inside its window."""
        found: set[tuple[str, str]] = set()
        for table in LOGGED_TABLES.intersection(tables):
            if table not in self._near_edge:
                rows = _matching(self._tables(table), ["near_edge"], itemgetter("near_edge"), given=_KEY_COLUMNS)
                self._near_edge[table] = set(zip(rows["episode_id"].to_pylist(), rows["ref"].to_pylist(), strict=True))
            found |= self._near_edge[table]
        return found

    def chains(self, causes: Mapping[Any, Record]) -> dict[Any, tuple[Evidence, ...]]:
        """Gives for each event the ancestors of its process, and the first effect that followed it."""
        if not causes:
            return {}
        episodes = {cause["episode_id"] for cause in causes.values()}
        processes = _described("processes", only(self._tables("processes"), episodes))
        by_id = {(row["episode_id"], row["device"], row["process_id"]): row for row in processes}
        effects: dict[str, list[Record]] = {}
        for row in only(self._tables("sends"), episodes).to_pylist():
            if row["ts"] is not None:
                effects.setdefault(row["episode_id"], []).append(row | {"summary": f"{row['kind']}: {row['summary']}"})
        chains = {}
        for key, cause in causes.items():
            its_effects = effects.get(cause["episode_id"], [])
            chains[key] = (*_ancestors(cause, by_id), *_first_effect(cause, its_effects))
        return chains


def as_evidence(row: Record, bearing: str) -> Evidence:
    return Evidence(ref=row["ref"], ts=row.get("ts"), summary=row["summary"], bearing=bearing, step=row.get("step"))


def _ancestors(cause: Record, processes: Mapping[tuple[str, str, Any], Record]) -> list[Evidence]:
    origin = (cause["episode_id"], cause["device"])
    process = processes.get((*origin, cause.get("process_id")))
    if process is None:
        return []
    lineage = []
    if process["ref"] != cause["ref"]:
        lineage.append(as_evidence(process, "process"))
    for ancestor in process["ancestors"]:
        parent = processes.get((*origin, ancestor))
        if parent:
            lineage.append(as_evidence(parent, "parent"))
    return lineage


def _first_effect(cause: Record, effects: list[Record]) -> list[Evidence]:
    """Gives the effect that came soonest after an event, if one came soon. An effect, or a snapshot's row, has none."""
    if cause.get("ts") is None or "phase" in cause:
        return []
    following = []
    for effect in effects:
        if effect["ref"] == cause["ref"]:
            return []
        if cause["ts"] <= effect["ts"] <= cause["ts"] + _EFFECT_WITHIN:
            following.append(effect)
    if not following:
        return []
    return [as_evidence(min(following, key=itemgetter("ts", "ref")), "effect")]
