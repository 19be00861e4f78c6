"""Keeps DuckDB connections between batches, with their tables, functions and prepared queries.

Connecting and planning cost far more than running a small episode's queries. A batch's rows are loaded inside a
transaction that is rolled back, so nothing of one episode is there for the next.
"""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import duckdb
import pyarrow as pa

from afteraction.schemas import limits
from afteraction.verifiers.compiling.query import Query
from afteraction.verifiers.functions import registry
from afteraction.verifiers.functions.registry import Pictures
from afteraction.verifiers.judging.manifest_answers import ManifestAnswers
from afteraction.warehouse.sql import sandbox


class Session:
    """One locked-down connection. Only one thread at a time may use it."""

    def __init__(self, *, threads: int | None, optimise: bool) -> None:
        self.connection = sandbox.connect(threads=threads)
        if not optimise:
            self.connection.execute("PRAGMA disable_optimizer")
        sandbox.lock(self.connection)
        self.memory_limit = limits.QUERY_BYTES.value
        # Answers the questions of the batch that is being judged.
        self.pictures: Pictures | None = None
        self._defined: set[str] = set()
        self._tables: set[str] = set()
        self._prepared: dict[str, str] = {}

    def define(self, queries: Iterable[Query]) -> None:
        """Creates the functions and macros that the queries call. Call it outside a transaction."""
        for query in queries:
            registry.register(self.connection, query.functions - self._defined, self._ask)
            self._defined |= query.functions
            for macro in query.macros:
                if macro not in self._defined:
                    self.connection.execute(macro)
                    self._defined.add(macro)

    def _ask(self, method: str, first: str, second: str) -> object:
        return self.pictures.ask(method, first, second) if self.pictures else None

    def create_table(self, name: str, schema: pa.Schema) -> None:
        """Makes an empty table, unless it is there. Call it outside a transaction."""
        if name not in self._tables:
            self.connection.from_arrow(schema.empty_table()).create(name)
            self._tables.add(name)

    def execute_prepared(self, sql: str) -> duckdb.DuckDBPyConnection:
        """Runs a query, and plans it only the first time."""
        if sql not in self._prepared:
            name = f"query_{len(self._prepared)}"
            self.connection.execute(f"PREPARE {name} AS {sql}")
            self._prepared[sql] = name
        return self.connection.execute(f"EXECUTE {self._prepared[sql]}")


class Sessions:
    """The idle sessions for one set of rules. Each thread takes one of its own, and a forked process starts afresh."""

    def __init__(self) -> None:
        self._idle: dict[int, list[Session]] = {}
        self.manifest_answers = ManifestAnswers()

    @contextmanager
    def borrowed(self) -> Iterator[Session]:
        """A session with no optimiser and no threads. One that fails is not used again."""
        # A parent's sessions stay here untouched after a fork: closing them would wait on its locks.
        idle = self._idle.setdefault(os.getpid(), [])
        try:
            session = idle.pop()
        except IndexError:
            session = Session(threads=1, optimise=False)
        if session.memory_limit != limits.QUERY_BYTES.value:
            session = Session(threads=1, optimise=False)
        yield session
        session.pictures = None
        idle.append(session)
