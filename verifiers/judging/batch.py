"""Runs each query once for a batch of episodes, and keeps one episode's bad data from failing the others."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from afteraction.schemas.errors import QueryError
from afteraction.verifiers.compiling.query import BATCH_TABLE, Query
from afteraction.verifiers.functions.registry import Pictures
from afteraction.verifiers.judging.answers import Answer, Failure, Params, Result, rows_by_episode
from afteraction.verifiers.judging.answers import Tables as Tables
from afteraction.verifiers.judging.manifest_answers import only_asks_manifest
from afteraction.verifiers.judging.sessions import Session, Sessions
from afteraction.warehouse.parts import only
from afteraction.warehouse.sql import sandbox

# DuckDB plans and scans its own tables faster than Arrow's, but a copy takes three times the memory.
_COPIED_BYTES = 32 << 20
# Without the optimiser a join can be a cross product, which only tables this small make cheap.
_UNOPTIMISED_ROWS = 400


@dataclass(frozen=True)
class Settings:
    threads: int | None = None
    # Off only to check DuckDB's optimiser against its plain execution.
    optimise: bool = True
    # Connections to use again, for batches that are small enough.
    sessions: Sessions | None = None
    # Off to run every query as it was compiled, with all its columns, and to remember no answer.
    short_cuts: bool = True


@contextmanager
def open_batch(tables: Tables, queries: Collection[Query], pictures: Pictures, settings: Settings) -> Iterator["Batch"]:
    """Readies whichever kind of batch runs these queries fastest."""
    names = {name for query in queries for name in query.tables}
    if settings.sessions and all(_is_small(tables(name)) for name in names):
        with settings.sessions.borrowed() as session:
            session.pictures = pictures
            with closing(PreparedBatch(tables, session, queries, settings)) as prepared:
                yield prepared
    else:
        with closing(PlannedBatch(tables, pictures, settings)) as planned:
            yield planned


def _is_small(rows: Any) -> bool:
    return isinstance(rows, pa.Table) and rows.num_rows <= _UNOPTIMISED_ROWS


class Batch(ABC):
    """A locked-down connection that holds the rows of these episodes, and of no others."""

    def __init__(self, tables: Tables, session: Session, settings: Settings) -> None:
        self._tables = tables
        self._session = session
        self._connection = session.connection
        self._settings = settings
        self._episodes_by_table: dict[str, set[str]] = {}

    def run(self, query: Query, episodes: Mapping[str, Params]) -> dict[str, Answer]:
        """Gives each episode's rows, or why its query failed. An episode with no rows may be left out."""
        sessions = self._settings.sessions
        if sessions and self._settings.short_cuts and only_asks_manifest(query):
            return sessions.manifest_answers.answer(query, episodes, self._tables, self._run)
        return self._run(query, episodes)

    def _run(self, query: Query, episodes: Mapping[str, Params], *, narrow: bool = False) -> dict[str, Answer]:
        """Runs a query. If it fails on the data, halves the episodes until those at fault stand alone."""
        try:
            return dict(rows_by_episode(self.execute(query, episodes, narrow=narrow)))
        except (duckdb.BinderException, duckdb.CatalogException, duckdb.ParserException) as error:
            return dict.fromkeys(episodes, Failure(sandbox.plain_message(error)))
        except (duckdb.Error, QueryError) as error:
            if narrow and len(episodes) == 1:
                return dict.fromkeys(episodes, Failure(sandbox.plain_message(error)))
        # DuckDB may evaluate an expression on any row of a table, so the halves get tables of their own.
        pairs = list(episodes.items())
        middle = len(pairs) // 2
        answers: dict[str, Answer] = {}
        for half in (pairs[:middle], pairs[middle:]):
            if half:
                answers |= self._run(query, dict(half), narrow=True)
        return answers

    def execute(self, query: Query, episodes: Mapping[str, Params], *, narrow: bool = False) -> Result:
        """Gives the query's own result. With `narrow`, only these episodes' rows are loaded. Raises DuckDB's errors."""
        # What is said of a failure comes from the plain query, so that it reads the same in any batch.
        if self._settings.short_cuts and not narrow:
            sql = query.lone_episode_sql if self._is_lone_episode(query, episodes) else query.lean_sql
            with suppress(duckdb.BinderException):
                return self._execute(query, sql, episodes, narrow=False)
        return self._execute(query, query.sql, episodes, narrow=narrow)

    def _is_lone_episode(self, query: Query, episodes: Collection[str]) -> bool:
        """Tells whether one episode asks, and the query's tables hold rows of no other."""
        if len(episodes) != 1 or len(self._tables("episodes")) != 1:
            return False
        for table in query.tables:
            rows = self._tables(table)
            if not isinstance(rows, pa.Table):
                return False
            if table not in self._episodes_by_table:
                self._episodes_by_table[table] = set(pc.unique(rows["episode_id"]).to_pylist())
            if not self._episodes_by_table[table].issubset(episodes):
                return False
        return True

    @abstractmethod
    def _execute(self, query: Query, sql: str, episodes: Mapping[str, Params], *, narrow: bool) -> Result:
        """Loads the query's tables and runs `sql`, which is one of its forms."""


def _asking(query: Query, episodes: Mapping[str, Params]) -> pa.Table:
    """The outer side of the lateral join: each episode's id, and the params that the query reads."""
    columns = {"__id": pa.array(list(episodes), pa.string())}
    for name, column_type in query.params:
        columns[f"__{name}"] = pa.array([params[name] for params in episodes.values()], column_type)
    return pa.table(columns)


def _result(cursor: duckdb.DuckDBPyConnection) -> Result:
    return Result([(column[0].lower(), str(column[1])) for column in cursor.description], cursor.fetchall())


class PlannedBatch(Batch):
    """Has a connection of its own, and plans each query for the rows at hand."""

    def __init__(self, tables: Tables, pictures: Pictures, settings: Settings) -> None:
        super().__init__(tables, Session(threads=settings.threads, optimise=settings.optimise), settings)
        self._session.pictures = pictures
        # Which episodes each loaded table is narrowed to; None for all of the batch.
        self._loaded: dict[str, tuple[str, ...] | None] = {}

    def close(self) -> None:
        self._connection.close()

    def _execute(self, query: Query, sql: str, episodes: Mapping[str, Params], *, narrow: bool) -> Result:
        self._session.define([query])
        for table in query.tables:
            self._load(table, tuple(episodes) if narrow or self._is_worth_narrowing(table, episodes) else None)
        self._connection.register(BATCH_TABLE, _asking(query, episodes))
        with sandbox.time_limit(self._connection):
            # `execute` plans a query once and `sql` twice, and planning is most of the time that a small batch takes.
            return _result(self._connection.execute(sql))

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


class PreparedBatch(Batch):
    """Borrows a resident session, whose unoptimised plans hold for any rows."""

    def __init__(self, tables: Tables, session: Session, queries: Collection[Query], settings: Settings) -> None:
        super().__init__(tables, session, settings)
        session.define(queries)
        for query in queries:
            session.create_table(_asking_table(query.params), _asking(query, {}).schema)
            for name in query.tables:
                session.create_table(f"__{name}", tables(name).schema)
        # The episodes that each table holds in this transaction; None for all of the batch.
        self._loaded: dict[str, tuple[str, ...] | None] = {}
        self._connection.begin()

    def close(self) -> None:
        self._connection.rollback()

    def _execute(self, query: Query, sql: str, episodes: Mapping[str, Params], *, narrow: bool) -> Result:
        asking = _asking_table(query.params)
        try:
            for name in query.tables:
                chosen = tuple(episodes) if narrow else None
                if self._must_load(f"__{name}", chosen):
                    self._insert(f"__{name}", only(self._tables(name), chosen))
            if self._must_load(asking, tuple(episodes)):
                self._insert(asking, _asking(query, episodes))
            with sandbox.time_limit(self._connection):
                return _result(self._session.execute_prepared(sql.replace(BATCH_TABLE, asking, 1)))
        except (duckdb.Error, QueryError):
            # An error ends the transaction, and what was loaded with it.
            self._connection.rollback()
            self._connection.begin()
            self._loaded.clear()
            raise

    def _must_load(self, table: str, episodes: tuple[str, ...] | None) -> bool:
        """Empties a table that holds other episodes, and tells whether it is now to be filled."""
        if table in self._loaded:
            if self._loaded[table] == episodes:
                return False
            self._connection.execute(f"DELETE FROM {table}")
        self._loaded[table] = episodes
        return True

    def _insert(self, table: str, rows: pa.Table) -> None:
        if rows.num_rows:
            self._connection.from_arrow(rows).insert_into(table)


@lru_cache(maxsize=1024)
def _asking_table(params: tuple[tuple[str, pa.DataType], ...]) -> str:
    """Queries that read the same params share a table."""
    return f"{BATCH_TABLE}_{hashlib.sha256(repr(params).encode()).hexdigest()[:16]}"
