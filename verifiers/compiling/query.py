"""A compiled query, and the SQL that runs it for a batch of episodes.

The author's query becomes the right side of a lateral join over the batch's episodes. Every table that it
can name is a CTE narrowed to the outer episode, and DuckDB rewrites that into plain joins.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import pyarrow as pa

from afteraction.verifiers.compiling.column_use import columns_used
from afteraction.verifiers.loading.rulebook import Placed
from afteraction.warehouse.parts import LOG_LINES, stored_table
from afteraction.warehouse.sql.sandbox import Statement, quote_name

# `known_events` is `events` without those of kind `log`, which spares reading most of a store.
KNOWN_EVENTS = "known_events"
BATCH_TABLE = "__batch"
# Tables whose rows are logged acts, which the harness can excuse and which can lie on the window's edge.
LOGGED_TABLES = frozenset({"events", LOG_LINES, "commands", "ledger"})
# The columns of a check's query that mean something to the engine.
MEANINGFUL_COLUMNS = ("ref", "holds", "note", "key", "position", "since", "until", "credit")

_STORED_AS = {"events": ("events", LOG_LINES), KNOWN_EVENTS: ("events",)}
# An event that may be inside the window is shown as inside it, and the engine then counts it as unsure.
_WIDENED_WINDOW = "in_window OR near_edge AS in_window"


def stored_as(relation: str) -> tuple[str, ...]:
    """Gives the stored tables that make up a table that rules can name."""
    return _STORED_AS.get(relation, (relation,))


def with_clause(queries: Mapping[str, str]) -> str:
    """Gives the WITH clause that names these queries, or nothing if there are none."""
    if not queries:
        return ""
    # A materialised CTE would copy a whole table of the batch before any filter applies.
    named = ",\n".join(f"{quote_name(name)} AS NOT MATERIALIZED ({sql}\n)" for name, sql in queries.items())
    return f"WITH {named}\n"


@dataclass(frozen=True)
class Part:
    """One piece of SQL that a query is made of, and where it was written."""

    statement: Statement
    written: Placed[str]


@dataclass(frozen=True)
class EpisodeSql:
    """SQL that is written for one episode, with its constants filled in."""

    body: str
    shared_views: Mapping[str, str]
    relations: tuple[str, ...]
    agent_only: bool

    def for_batch(self, columns: Collection[str] | None = None, *, is_lone_episode: bool = False) -> str:
        """Gives the lateral join. Tables show only `columns`, if given. A lone episode's need no narrowing."""
        tables = {name: self._narrowed(name, columns, is_lone_episode) for name in self.relations}
        return (
            f"SELECT __episode.__id, __found.* FROM {BATCH_TABLE} AS __episode, LATERAL (\n"
            f"{with_clause({**tables, **self.shared_views})}SELECT * FROM ({self.body}\n)) AS __found"
        )

    def _narrowed(self, relation: str, columns: Collection[str] | None, is_lone_episode: bool) -> str:
        tables = stored_as(relation)
        condition = "true" if is_lone_episode else "episode_id = __episode.__id"
        if self.agent_only and "role" in stored_table(tables[0]).schema.names:
            condition += " AND role = 'agent'"
            if tables[0] in LOGGED_TABLES:
                condition += " AND NOT excused"
        shown = _select_list(tables[0], columns)
        return " UNION ALL ".join(f"SELECT {shown} FROM __{table} WHERE {condition}" for table in tables)


def _select_list(table: str, columns: Collection[str] | None) -> str:
    is_logged = table in LOGGED_TABLES
    if columns is None:
        return f"* REPLACE ({_WIDENED_WINDOW})" if is_logged else "*"
    selected = []
    for name in stored_table(table).schema.names:
        if name not in columns:
            continue
        if is_logged and name == "in_window":
            selected.append(_WIDENED_WINDOW)
        else:
            selected.append(quote_name(name))
    return ", ".join(selected) or "episode_id"


@dataclass(frozen=True)
class Query:
    """Gives `__id`, the episode, and then the author's columns, for every row of the table `__batch`."""

    # Its plain form, from which digests are made.
    sql: str
    tables: frozenset[str]
    functions: frozenset[str]
    # CREATE MACRO statements, each after those that it calls.
    macros: tuple[str, ...]
    params: tuple[tuple[str, pa.DataType], ...]
    # The parsed text of the query and of each view and macro that it uses.
    parts: tuple[Part, ...] = field(compare=False)
    episode_sql: EpisodeSql = field(compare=False)

    @cached_property
    def columns(self) -> frozenset[str] | None:
        """The column names on which its answer can depend, or None if that may be any."""
        used = columns_used(part.statement for part in self.parts)
        if used is None:
            return None
        return used.union(MEANINGFUL_COLUMNS)

    @cached_property
    def lean_sql(self) -> str:
        """The same query over only those columns. Every column costs time to plan and to run, even with no rows."""
        return self.episode_sql.for_batch(self.columns)

    @cached_property
    def lone_episode_sql(self) -> str:
        """The lean query for tables that hold one episode, which spares a join on the episode in every subquery."""
        return self.episode_sql.for_batch(self.columns, is_lone_episode=True)
