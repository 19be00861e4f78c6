"""DuckDB, locked down: a query can read the tables that it is handed, and nothing else.

Two layers, because neither is enough. The connection has no access to files, the network or Python objects,
and its settings are locked. And only one SELECT passes, since `WITH x AS (COPY ...) SELECT 1` is typed as a
SELECT and a catalog change needs no file.
"""

import os
import re
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from functools import cache, cached_property, lru_cache
from typing import Any

import duckdb
import orjson

from afteraction.schemas import limits
from afteraction.schemas.errors import QueryError

Node = dict[str, Any]

_READING_NODES = frozenset({"SELECT_NODE", "SET_OPERATION_NODE", "RECURSIVE_CTE_NODE", "CTE_NODE"})
_TABLE_FUNCTIONS = frozenset({"unnest", "range", "generate_series", "json_each", "json_tree"})
# Functions that act, rather than compute.
_ACTING_FUNCTIONS = frozenset({"write_log", "nextval", "setval", "setseed", "sleep_ms", "json_serialize_plan"})


def connect(*, threads: int | None = None) -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "allow_community_extensions": False,
            "allow_persistent_secrets": False,
            "temp_directory": "",
            "memory_limit": f"{limits.QUERY_BYTES.value}B",
            # In 2.0.1 this pass gives internal errors on lateral joins, and at least one silently wrong EXISTS.
            "disabled_optimizers": "projection_pullup",
            **({"threads": threads} if threads else {}),
        }
    )
    connection.execute(
        "SET TimeZone = 'UTC'; SET enable_progress_bar = false; SET python_enable_replacements = false;"
        "SET enable_external_access = false;"
    )
    return connection


def lock(connection: duckdb.DuckDBPyConnection) -> None:
    connection.execute("SET lock_configuration = true")


@contextmanager
def time_limit(connection: duckdb.DuckDBPyConnection) -> Iterator[None]:
    timer = threading.Timer(limits.QUERY_SECONDS.value, connection.interrupt)
    timer.daemon = True
    timer.start()
    try:
        yield
    except duckdb.InterruptException:
        if timer.finished.wait(0.1):
            raise QueryError(limits.QUERY_SECONDS.exceeded("the query")) from None
        raise KeyboardInterrupt from None
    except duckdb.OutOfMemoryException:
        raise QueryError(limits.QUERY_BYTES.exceeded("the query")) from None
    finally:
        timer.cancel()


@dataclass(eq=False)
class Statement:
    """One read-only query, and what its parse tree refers to."""

    text: str
    tree: Node
    # Tables and views that the query does not define itself, in lower case.
    relations: set[str] = field(default_factory=set)
    functions: set[str] = field(default_factory=set)
    # Each `$name`, with where it stands in the UTF-8 of `text`.
    placeholders: list[tuple[str, int, int]] = field(default_factory=list)

    def nodes(self) -> Iterator[Node]:
        """Yields every node of the parse tree."""
        return iter(self._nodes)

    @cached_property
    def _nodes(self) -> list[Node]:
        found = []
        pending: list[Any] = [self.tree]
        while pending:
            item = pending.pop()
            if isinstance(item, dict):
                found.append(item)
                item = item.values()
            for child in item:
                if child and isinstance(child, (dict, list)):
                    pending.append(child)
        return found


@cache
def _parser(pid: int) -> tuple[AbstractContextManager[bool], duckdb.DuckDBPyConnection]:
    """One for each process, since a fork may catch the parent's in use."""
    return threading.Lock(), connect(threads=1)


@lru_cache(maxsize=2048)
def parse(sql: str) -> Statement:
    """Raises QueryError unless `sql` is exactly one query that only reads."""
    text = _without_final_semicolons(sql)
    try:
        lock, parser = _parser(os.getpid())
        with lock:
            row = parser.execute("SELECT json_serialize_sql(?, skip_null := true)", [text]).fetchone()
        parsed = orjson.loads(row[0] if row else "")
    except (duckdb.Error, orjson.JSONDecodeError) as error:
        raise QueryError(f"the query cannot be parsed ({error})") from None
    if parsed["error"]:
        if parsed["error_type"] != "parser" and _is_open_pivot(text):
            raise QueryError("a PIVOT that finds its own columns creates a type, so list them: ON status IN ('a', 'b')")
        if parsed["error_type"] != "parser":
            raise QueryError("only a SELECT can be run here: the store is read-only")
        raise QueryError(f"the query is not valid SQL: {parsed['error_message']}")
    if len(parsed["statements"]) != 1:
        raise QueryError(f"give exactly one query, not {len(parsed['statements'])}")
    statement = Statement(text, parsed["statements"][0]["node"])
    try:
        _survey(statement.tree, frozenset(), statement)
    except RecursionError:
        raise QueryError("the query is nested too deeply; simplify it") from None
    return statement


def _is_open_pivot(sql: str) -> bool:
    words = re.findall(r"\w+", sql.lower())
    return words[:1] in (["pivot"], ["select"], ["from"], ["with"]) and "pivot" in words


def ends_statement(sql: str) -> bool:
    """Whether the last thing in `sql`, comments aside, is a semicolon that is not inside a string."""
    return _without_final_semicolons(sql) != sql


def _without_final_semicolons(sql: str) -> str:
    if ";" not in sql:
        return sql
    data = sql.encode()
    for offset, kind in reversed(duckdb.tokenize(sql)):
        if data[offset : offset + 1] == b";":
            data = data[:offset]
        elif kind != duckdb.token_type.comment:
            break
    return data.decode()


def _survey(item: Any, defined: frozenset[str], found: Statement) -> None:
    if isinstance(item, list):
        for element in item:
            _survey(element, defined, found)
    if not isinstance(item, dict):
        return
    for entry in item.get("cte_map", {}).get("map", ()):
        _survey(entry["value"], defined, found)
        defined |= {entry["key"].lower()}
        if entry["key"].startswith("__"):
            raise QueryError(f"the name {entry['key']} is reserved; do not start a name with two underscores")
    _inspect(item, defined, found)
    for key, value in item.items():
        if key != "cte_map" and isinstance(value, dict | list):
            recursive = item.get("type") == "RECURSIVE_CTE_NODE" and key == "right"
            _survey(value, defined | {item["cte_name"].lower()} if recursive else defined, found)


def _inspect(node: Node, defined: frozenset[str], found: Statement) -> None:
    kind = node.get("type")
    if not isinstance(kind, str):
        return
    if kind.endswith("_NODE") and kind not in _READING_NODES:
        raise QueryError("only a SELECT can be run here: the store is read-only")
    if kind == "BASE_TABLE":
        name = ".".join(node["qualified_name"]["path"]).lower()
        if name not in defined or len(node["qualified_name"]["path"]) > 1:
            found.relations.add(name)
    elif kind == "TABLE_FUNCTION":
        name = str(node["function"].get("function_name")).lower()
        if name not in _TABLE_FUNCTIONS:
            raise QueryError(f"{name}() is not allowed: a query can read only the store's tables")
    elif node.get("class") in ("FUNCTION", "WINDOW"):
        name = node["function_name"].lower()
        if name in _ACTING_FUNCTIONS:
            raise QueryError(f"{name}() is not allowed: a query may only read")
        found.functions.add(name)
    elif node.get("class") == "PARAMETER":
        found.placeholders.append((node["identifier"], node["query_location"], node["query_location_length"]))


def plain_message(error: Exception) -> str:
    """DuckDB's message, without its excerpt of SQL that the user did not write."""
    text = re.split(r"\n+LINE \d+:|\n+Stack Trace", str(error))[0]
    return " ".join(re.sub(r'"__\w+(\.__\w+)?",? ?', "", text).split())


def quote_name(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def quote_text(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
