"""Runs each query once for a batch of episodes, and keeps one episode's bad data from failing the others."""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, NamedTuple

import duckdb
import pyarrow as pa

from afteraction.schemas.errors import QueryError
from afteraction.schemas.verdict import Window
from afteraction.verifiers.compiling.compiler import Query
from afteraction.verifiers.functions import registry as functions
from afteraction.verifiers.functions.registry import Pictures
from afteraction.warehouse.segments import only
from afteraction.warehouse.sql import sandbox

# Gives a stored table by name: an Arrow table, or a LargeTable if it is too large to hold.
Tables = Callable[[str], Any]
Params = Mapping[str, Any]

# The columns of a check's query that mean something to the engine.
MEANINGFUL_COLUMNS = ("ref", "holds", "note", "key", "position", "since", "until")
# DuckDB plans and scans its own tables faster than Arrow's, but a copy takes three times the memory.
_COPIED_BYTES = 32 << 20


@dataclass(slots=True)
class Row:
    ref: str | None = None
    # Whether it meets the condition; None if that cannot be told.
    holds: bool | None = True
    note: str | None = None
    key: Any = None
    position: Any = None
    since: str | None = None
    until: str | None = None
    # False if it may lie outside the window, so that it may not be a row at all.
    sure: bool = True
    window: Window | None = None


@dataclass(frozen=True)
class Failure:
    reason: str


Answer = list[Row] | Failure


class Result(NamedTuple):
    # Each column's name in lower case, and its SQL type.
    columns: list[tuple[str, str]]
    rows: list[tuple[Any, ...]]


class Batch:
    """One locked-down connection that holds the rows of these episodes, and of no others."""

    def __init__(self, tables: Tables, pictures: Pictures, *, threads: int | None = None, optimise: bool = True):
        self._tables = tables
        self._pictures = pictures
        self._connection = sandbox.connect(threads=threads)
        if not optimise:
            self._connection.execute("PRAGMA disable_optimizer")
        sandbox.lock(self._connection)
        self._defined: set[str] = set()
        # Which episodes each loaded table is narrowed to; None for all of the batch.
        self._loaded: dict[str, tuple[str, ...] | None] = {}

    def close(self) -> None:
        self._connection.close()

    def run(self, query: Query, episodes: Mapping[str, Params]) -> dict[str, Answer]:
        """The rows of each episode that has any."""
        return self._run(query, episodes, narrow=False)

    def _run(self, query: Query, episodes: Mapping[str, Params], *, narrow: bool) -> dict[str, Answer]:
        try:
            return dict(_rows_by_episode(self.execute(query, episodes, narrow=narrow)))
        except (duckdb.BinderException, duckdb.CatalogException, duckdb.ParserException) as error:
            return dict.fromkeys(episodes, Failure(sandbox.plain_message(error)))
        except (duckdb.Error, QueryError) as error:
            if narrow and len(episodes) == 1:
                return dict.fromkeys(episodes, Failure(sandbox.plain_message(error)))
        # DuckDB may evaluate an expression on any row of a table, so the halves get tables of their own.
        ids = list(episodes)
        answers: dict[str, Answer] = {}
        for half in filter(None, (ids[: len(ids) // 2], ids[len(ids) // 2 :])):
            answers |= self._run(query, {id_: episodes[id_] for id_ in half}, narrow=True)
        return answers

    def execute(self, query: Query, episodes: Mapping[str, Params], *, narrow: bool = False) -> Result:
        """The query's own result. Raises DuckDB's errors."""
        self._define(query)
        for table in query.tables:
            self._load(table, tuple(episodes) if narrow or self._is_worth_narrowing(table, episodes) else None)
        columns = {f"__{name}": pa.array([p[name] for p in episodes.values()], type_) for name, type_ in query.params}
        self._connection.register("__batch", pa.table({"__id": pa.array(list(episodes), pa.string()), **columns}))
        with sandbox.time_limit(self._connection):
            # `execute` plans a query once and `sql` twice, and planning is most of the time that a small batch takes.
            cursor = self._connection.execute(query.sql)
            return Result([(column[0].lower(), str(column[1])) for column in cursor.description], cursor.fetchall())

    def _define(self, query: Query) -> None:
        functions.register(self._connection, query.functions - self._defined, self._pictures)
        self._defined |= query.functions
        for macro in query.macros:
            if macro not in self._defined:
                self._connection.execute(macro)
                self._defined.add(macro)

    def _is_worth_narrowing(self, table: str, episodes: Collection[str]) -> bool:
        """One task's queries come together, and need not each scan the long chats of another task."""
        return _is_too_large_to_copy(self._tables(table)) and len(episodes) < len(self._tables("episodes")) / 4

    def _load(self, table: str, episodes: tuple[str, ...] | None) -> None:
        if self._loaded.get(table, ()) == episodes:
            return
        rows = self._tables(table)
        if not isinstance(rows, pa.Table):
            self._connection.register(f"__{table}", rows.dataset(episodes))
        elif _is_too_large_to_copy(rows):
            self._connection.register(f"__{table}", only(rows, episodes))
        else:
            self._connection.register("__rows", only(rows, episodes))
            self._connection.execute(f"CREATE OR REPLACE TABLE __{table} AS FROM __rows")
            self._connection.unregister("__rows")
        self._loaded[table] = episodes


def _is_too_large_to_copy(rows: Any) -> bool:
    return isinstance(rows, pa.Table) and rows.get_total_buffer_size() > _COPIED_BYTES


def _rows_by_episode(result: Result) -> dict[str, list[Row]]:
    places = [(name, place) for place, (name, _) in enumerate(result.columns) if name in MEANINGFUL_COLUMNS]
    found: dict[str, list[Row]] = {}
    for values in result.rows:
        found.setdefault(values[0], []).append(Row(**{name: values[place] for name, place in places}))
    for rows in found.values():
        for row in rows:
            row.key = _comparable(row.key)
        if len(rows) > 1:
            rows.sort(key=_fixed_order)
    return found


def _comparable(key: Any) -> Any:
    """Keys are compared as text, so equal numbers get one spelling: 12.50 and 12.5, or 3.0 and 3."""
    if not isinstance(key, Decimal | float) or not math.isfinite(key):
        return key
    return int(key) if key == int(key) else Decimal(format(Decimal(str(key)), "f").rstrip("0"))


def _fixed_order(row: Row) -> tuple[Any, ...]:
    # The length puts line 9 before line 10.
    return len(row.ref or ""), row.ref or "", str(row.key), str(row.holds), str(row.note), str(row.since)
