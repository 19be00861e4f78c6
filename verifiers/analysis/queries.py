"""Runs a user's SQL over a whole store, with the views and functions that rules have."""

import re
from collections import ChainMap
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing, contextmanager, nullcontext
from typing import Any, cast

import duckdb
import pyarrow as pa

from afteraction.schemas.columns import Table
from afteraction.schemas.document_rows import DOCUMENT_TABLES
from afteraction.schemas.errors import QueryError
from afteraction.schemas.tables import TABLES
from afteraction.schemas.validation import suggestion
from afteraction.verifiers.compiling.compiler import KNOWN_EVENTS, LATER_TABLES, Expansion, declared_views, literal
from afteraction.verifiers.functions import registry as functions
from afteraction.verifiers.functions.registry import Pictures
from afteraction.verifiers.loading.rulebook import Rulebook, decode_files, overlay_of, rulebook
from afteraction.warehouse.parts import LOG_LINES, dataset
from afteraction.warehouse.results import AMENDMENTS, MEASUREMENTS, MILESTONES, RULE_FILES, RUNS, VERDICT_HISTORY
from afteraction.warehouse.sql import sandbox
from afteraction.warehouse.store import Store

_ITEMS = "FROM verdicts, unnest(verdict -> '$.{}[*]') AS items(item)"
_ITEM_ORIGIN = "episode_id, task, agent"

# Views of the results, which rules cannot read.
RESULT_VIEWS = {
    "verdicts": (
        "The current verdict of each episode that is not withdrawn, in the columns of `verdict_history`.",
        "SELECT * EXCLUDE (outcomes, inputs_digest) FROM (FROM verdict_history"
        " WHERE (episode_id, run) IN (SELECT episode_id, max(run) FROM verdict_history GROUP BY ALL))"
        " WHERE NOT withdrawn",
    ),
    "milestones": (
        MILESTONES.about,
        f"SELECT {_ITEM_ORIGIN}, item ->> 'id' AS milestone, (item ->> 'weight')::DOUBLE AS weight,"
        f" (item ->> 'credit')::DOUBLE AS credit, item ->> 'reason' AS reason,"
        " (item ->> 'completed_at')::TIMESTAMPTZ AS completed_at, (item ->> 'step')::BIGINT AS step,"
        f" score_min, score_max {_ITEMS.format('milestones')}",
    ),
    "violations": (
        "Each violation in the current verdicts, with the `ref` of its first evidence.",
        f"SELECT {_ITEM_ORIGIN}, item ->> 'rule' AS rule, item ->> 'action' AS action, item ->> 'reason' AS reason,"
        f" item ->> '$.evidence[0].ref' AS ref, (item ->> 'step')::BIGINT AS step {_ITEMS.format('violations')}",
    ),
    "unaudited": (
        "Each policy that the current verdicts could not decide: `rule`, `required` and `reason`.",
        f"SELECT {_ITEM_ORIGIN}, item ->> 'rule' AS rule, (item ->> 'required')::BOOLEAN AS required,"
        f" item ->> 'reason' AS reason {_ITEMS.format('unaudited')}",
    ),
}
_FROM_THE_LOG = {table.name: table for table in (RUNS, RULE_FILES, AMENDMENTS)}
QUERYABLE_TABLES: Mapping[str, Table] = ChainMap(
    {VERDICT_HISTORY.name: VERDICT_HISTORY, MEASUREMENTS.name: MEASUREMENTS}, _FROM_THE_LOG, cast(Any, TABLES)
)
_BATCH_ROWS = 8192
_EXPLAIN = re.compile(r"(?i)\s*explain\s+(?:analy[sz]e\s+)?")


@contextmanager
def run_query(
    store: Store, book: Rulebook, sql: str, episodes: Collection[str] | None = None, *, is_timed: bool = True
) -> Iterator[tuple[pa.RecordBatchReader, set[str]]]:
    """Gives the result as a stream, and which of its columns hold JSON. Raises QueryError.

    A query that is about some `episodes` only can name them, and is then spared the files of all the others.
    """
    explaining = _EXPLAIN.match(sql)
    prefix = explaining[0] if explaining else ""
    statement = sandbox.parse(sql.removeprefix(prefix))
    if any(node.get("type") == "SHOW_REF" and "query" not in node for node in statement.nodes()):
        statement = sandbox.parse(f"SELECT unnest({literal(sorted(relation_names(book)))}) AS name")
    with closing(sandbox.connect()) as connection:
        catalog = _StoreCatalog(connection, book, store, episodes)
        for name in sorted(statement.relations):
            catalog.offer(name.removeprefix("main."))
        catalog.finish(statement.functions, Pictures(store.vault.read, store.measurements))
        try:
            with sandbox.time_limit(connection) if is_timed else nullcontext():
                result = connection.sql(prefix + statement.text)
                json_columns = {column[0] for column in result.description or () if str(column[1]) == "JSON"}
                yield _with_intervals_as_text(result).to_arrow_reader(_BATCH_ROWS), json_columns
        except (duckdb.Error, pa.ArrowException) as error:
            raise QueryError(sandbox.plain_message(error)) from None
        except OSError as error:
            # DuckDB's errors in mid-stream reach Arrow's reader as plain OSErrors, without an error number.
            if error.errno is not None:
                raise
            raise QueryError(sandbox.plain_message(error)) from None


def _with_intervals_as_text(result: duckdb.DuckDBPyRelation) -> duckdb.DuckDBPyRelation:
    """Casts intervals, such as the difference of two times, to text. Parquet, JSON and CSV have no form for them."""
    types = [str(kind) for kind in result.types]
    if "INTERVAL" not in types:
        return result
    columns = []
    for place, (name, kind) in enumerate(zip(result.columns, types, strict=True), 1):
        cast_to_text = "::VARCHAR" if kind == "INTERVAL" else ""
        columns.append(f"#{place}{cast_to_text} AS {sandbox.quote_name(name)}")
    return result.project(", ".join(columns))


def columns_of_views(book: Rulebook, names: Collection[str]) -> dict[str, list[tuple[str, str]]]:
    """Gives the name and SQL type of each column of these views."""
    with closing(sandbox.connect(threads=1)) as connection:
        catalog = _Catalog(connection, book)
        for name in names:
            catalog.offer(name)
        catalog.finish(set(), Pictures(str.encode))
        columns = {}
        for name in names:
            view = connection.sql(f"FROM {sandbox.quote_name(name)}")
            columns[name] = list(zip(view.columns, map(str, view.types), strict=True))
        return columns


def relation_names(book: Rulebook) -> set[str]:
    return {*QUERYABLE_TABLES, KNOWN_EVENTS, *RESULT_VIEWS, *book.views}


class _Catalog:
    """Sets up only what a query names, since each table costs a look at its files. Its own tables are empty."""

    def __init__(self, connection: duckdb.DuckDBPyConnection, book: Rulebook) -> None:
        self._connection = connection
        self._book = book
        self._expansion = Expansion(book)
        self._views: dict[str, str] = {}

    def offer(self, name: str) -> None:
        """Readies a table or view, and all that it reads. Raises QueryError if there is none of that name."""
        if name in self._views:
            return
        if name in RESULT_VIEWS:
            self.offer("verdict_history" if name == "verdicts" else "verdicts")
            self._views[name] = RESULT_VIEWS[name][1]
        elif name in LATER_TABLES and name in self._book.views:
            self._expansion.shared_view(name)
        elif name in DOCUMENT_TABLES and name in self._declared():
            self._offer_declared(name)
        elif name == KNOWN_EVENTS or (name not in self._book.views and name in QUERYABLE_TABLES):
            table = QUERYABLE_TABLES["events" if name == KNOWN_EVENTS else name]
            stored = ("events", LOG_LINES) if name == "events" else (table.name,)
            self._views[name] = " UNION ALL ".join(self._scan(part, table) for part in stored)
        elif name in self._book.views:
            self._expansion.shared_view(name)
        else:
            self._offer_declared(name)

    def _offer_declared(self, name: str) -> None:
        """Readies a table that tasks declare, as the union of each task's."""
        declared = self._declared()
        if name not in declared:
            known = {*relation_names(self._book), *declared}
            raise QueryError(f"there is no table {name}; {suggestion(name, known)}")
        self.offer("episodes")
        for sql in declared[name]:
            for relation in sandbox.parse(sql).relations:
                self.offer(relation)
        self._views[name] = " UNION ALL BY NAME ".join(f"({sql})" for sql in declared[name])

    def finish(self, called: set[str], pictures: Pictures) -> None:
        """Creates the views that were offered and the functions that are called, and locks the connection."""
        self._expansion.call(called)
        for name in sorted(self._expansion.relations):
            self.offer(name)
        functions.register(self._connection, self._expansion.functions, pictures.ask)
        for macro in self._expansion.macros.values():
            self._connection.execute(macro)
        for name, sql in (self._views | self._expansion.shared).items():
            self._connection.execute(f"CREATE VIEW {sandbox.quote_name(name)} AS {sql}")
        sandbox.lock(self._connection)

    def _scan(self, stored: str, table: Table) -> str:
        self._connection.register(f"__{stored}", self._rows(stored, table))
        typed = ", ".join(f"{name}::JSON AS {name}" for name in table.json_columns)
        if typed:
            return f"SELECT * REPLACE ({typed}) FROM __{stored}"
        return f"FROM __{stored}"

    def _rows(self, stored: str, table: Table) -> Any:
        return table.empty

    def _declared(self) -> dict[str, list[str]]:
        return {}


class _StoreCatalog(_Catalog):
    def __init__(
        self, connection: duckdb.DuckDBPyConnection, book: Rulebook, store: Store, episodes: Collection[str] | None
    ) -> None:
        super().__init__(connection, book)
        self._store = store
        self._episodes = episodes

    def _rows(self, stored: str, table: Table) -> Any:
        if stored in _FROM_THE_LOG:
            return table.from_rows(list(self._from_the_log(stored)))
        return dataset(stored, self._store.parts_of(stored, self._episodes), self._store.locate)

    def _declared(self) -> dict[str, list[str]]:
        """Gives the queries for each table that tasks declare, as each task's latest rules in the store have it."""
        tasks = dict(self._book.tasks)
        history = self._store.read(VERDICT_HISTORY.name, columns=["run", "rules"]).sort_by("run")
        for sha256 in history["rules"].unique().to_pylist():
            book = rulebook(overlay_of(decode_files(self._store.vault.read(sha256))))
            tasks |= {task_id: placed for task_id, placed in book.tasks.items() if not placed.file.built_in}
        found: dict[str, list[str]] = {}
        for task_id, placed in tasks.items():
            of_task = f"SELECT episode_id FROM episodes WHERE task = {sandbox.quote_text(task_id)}"
            for name, view in declared_views(placed.rule.sources, placed.file).items():
                found.setdefault(name, []).append(f"FROM ({view.rule}) WHERE episode_id IN ({of_task})")
        return found

    def _from_the_log(self, table: str) -> Iterator[dict[str, Any]]:
        if table == RULE_FILES.name:
            for sha256 in self._store.read(VERDICT_HISTORY.name, columns=["rules"])["rules"].unique().to_pylist():
                for file in decode_files(self._store.vault.read(sha256)):
                    yield {"rules": sha256, "file": file.name, "built_in": file.built_in, "text": file.text}
            return
        for commit, digest in self._store.history():
            if table == RUNS.name:
                facts = commit.model_dump(include={"operation", "scorer_version", "options"})
                yield facts | {"run": commit.number, "committed_at": commit.at, "digest": digest}
            else:
                for amendment in commit.amendments:
                    yield amendment.model_dump() | {"run": commit.number}
