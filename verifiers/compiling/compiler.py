"""Compiles a rule's SQL: checks it, and gathers the views, macros, constants and params that it uses.

Only the tables known here are narrowed to one episode, so any other relation, such as `main.messages` or a catalog
view, is refused.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from afteraction.schemas.declarations import Declaration, DeclaredTable
from afteraction.schemas.document_rows import DOCUMENT_TABLES
from afteraction.schemas.errors import BadRules, QueryError
from afteraction.schemas.tables import TABLES
from afteraction.schemas.validation import Location, suggestion
from afteraction.schemas.values import clean_text
from afteraction.verifiers.compiling import safety
from afteraction.verifiers.compiling.query import KNOWN_EVENTS as KNOWN_EVENTS
from afteraction.verifiers.compiling.query import EpisodeSql, Part, Query, stored_as, with_clause
from afteraction.verifiers.functions.registry import all_functions, built_in_functions
from afteraction.verifiers.loading.rule_files import RuleFile
from afteraction.verifiers.loading.rulebook import Placed, Rulebook, is_shipped
from afteraction.warehouse.results import MILESTONES
from afteraction.warehouse.sql import sandbox
from afteraction.warehouse.sql.sandbox import quote_name, quote_text

# Tables that came after the first release, when a user's shared view may have had the name already.
LATER_TABLES = frozenset(
    {"commands", "sends", "notices", "steps", "answers", "folders", MILESTONES.name, "actors", "ledger"}
    | {*DOCUMENT_TABLES, "reference_rows"}
)

_FIELD_TYPES = {"integer": "BIGINT", "number": "DOUBLE", "boolean": "BOOLEAN"}


def is_table(name: str) -> bool:
    return name in (KNOWN_EVENTS, MILESTONES.name) or name in TABLES


@dataclass
class Scope:
    """The names that one rule's SQL can use besides the shared ones, which these hide."""

    views: dict[str, Placed[str]] = field(default_factory=dict)
    constants: Mapping[str, Any] = field(default_factory=dict)
    params: Mapping[str, pa.DataType] = field(default_factory=dict)
    # Constants that a task works out with a query in its own scope.
    computed: Mapping[str, tuple[Placed[str], "Scope"]] = field(default_factory=dict)
    agent_only: bool = False


class Expansion:
    """Gathers everything that one query depends on. Raises BadRules at the first part that is not allowed."""

    def __init__(self, book: Rulebook) -> None:
        self._book = book
        self.relations: set[str] = set()
        self.functions: set[str] = set()
        self.params: dict[str, pa.DataType] = {}
        # Each in an order in which it follows what it refers to.
        self.shared: dict[str, str] = {}
        self.macros: dict[str, str] = {}
        self.parts: list[Part] = []
        self._open: list[str] = []

    def with_own_views(self, sql: Placed[str], scope: Scope) -> str:
        """Gives the SQL with its values filled in, after the views of its own rule that it reads."""
        own: dict[str, str] = {}
        body = self._expand(sql, scope, own)
        return f"{with_clause(own)}SELECT * FROM ({body}\n)" if own else body

    def shared_view(self, name: str) -> None:
        """Adds a shared view, with all that it depends on."""
        view = self._book.views[name]
        sql = Placed(view.rule.sql, view.file, (*view.location, "sql"))
        self._define(self.shared, name, sql, lambda: self.with_own_views(sql, Scope()))

    def call(self, names: Iterable[str]) -> None:
        """Adds the macros and Python functions among these names."""
        for name in sorted(names):
            if macro := self._book.macros.get(name):
                self._macro(name, Placed(f"SELECT {macro.rule.sql}", macro.file, (*macro.location, "sql")))
            elif name in built_in_functions() or (
                name not in safety.ALLOWED_FUNCTIONS and name.isidentifier() and name in all_functions()
            ):
                self.functions.add(name)

    def _macro(self, name: str, sql: Placed[str]) -> None:
        def statement() -> str:
            parsed = self._parse(sql)
            if parsed.relations or name in safety.ALLOWED_FUNCTIONS:
                raise _fault(sql, "a macro may not read a table, nor take the name of one of DuckDB's functions")
            body = self._expand(sql, Scope(), {}).removeprefix("SELECT ")
            arguments = ", ".join(map(quote_name, self._book.macros[name].rule.args))
            return f"CREATE MACRO {quote_name(name)}({arguments}) AS ({body}\n)"

        self._define(self.macros, name, sql, statement)

    def _define(self, definitions: dict[str, str], name: str, sql: Placed[str], build: Callable[[], str]) -> None:
        if name in definitions:
            return
        where = f"{sql.file.name} {sql.location}"
        if where in self._open:
            raise _fault(sql, f'"{name}" is defined through itself; break the cycle')
        self._open.append(where)
        definitions[name] = build()
        self._open.pop()

    def _parse(self, sql: Placed[str]) -> sandbox.Statement:
        try:
            statement = sandbox.parse(sql.rule)
        except QueryError as error:
            raise _fault(sql, str(error)) from None
        found = safety.faults(statement, frozenset({*built_in_functions(), *self._book.macros}))
        if found:
            # Installed readers may define more functions, but take time to look for.
            found = safety.faults(statement, frozenset({*all_functions(), *self._book.macros}))
        if found:
            raise BadRules([sql.file.fault(sql.location, message) for message in found])
        return statement

    def _expand(self, sql: Placed[str], scope: Scope, own: dict[str, str]) -> str:
        statement = self._parse(sql)
        self.parts.append(Part(statement, sql))
        for name in sorted(statement.relations):
            self._read(name, sql, scope, own)
        self.call(statement.functions)
        text = statement.text.encode()
        for name, start, length in sorted(set(statement.placeholders), key=lambda found: -found[1]):
            text = text[:start] + self._value(name, sql, scope).encode() + text[start + length :]
        return text.decode()

    def _read(self, name: str, sql: Placed[str], scope: Scope, own: dict[str, str]) -> None:
        if view := scope.views.get(name):
            self._define(own, name, view, lambda: self._expand(view, scope, own))
        elif name in self._book.views and name not in LATER_TABLES:
            self.shared_view(name)
        elif name in self._book.views and not is_shipped(sql.file):
            # The user's view is older than the table of that name, and hides it from the user's own rules.
            hiding = self._book.views[name]
            text = Placed(hiding.rule.sql, hiding.file, (*hiding.location, "sql"))
            self._define(own, name, text, lambda: self.with_own_views(text, Scope()))
        elif is_table(name):
            self.relations.add(name)
        else:
            known = [*scope.views, *TABLES, KNOWN_EVENTS, *self._book.views]
            raise _fault(sql, f'a rule has no table or view "{name}"; {suggestion(name, known)}')

    def _value(self, name: str, sql: Placed[str], scope: Scope) -> str:
        if name in scope.computed:
            query, its_scope = scope.computed[name]
            self._define(self.shared, f"__{name}", query, lambda: self.with_own_views(query, its_scope))
            return f"(SELECT * FROM __{name})"
        if name in scope.constants:
            # Inlined, because DuckDB compiles a constant pattern once and a column's for every row.
            return f"({literal(scope.constants[name])})"
        if name in scope.params:
            self.params[name] = scope.params[name]
            return f"(__episode.__{name})"
        if name in self._book.lists:
            return f"({literal(list(self._book.lists[name].rule.items))})"
        known = [*scope.constants, *scope.params, *self._book.lists]
        raise _fault(sql, f"${name} is not a constant, param or list; {suggestion(name, known)}")


def _fault(sql: Placed[str], message: str) -> BadRules:
    return BadRules([sql.file.fault(sql.location, message)])


def literal(value: Any) -> str:
    """Writes a rule's constant as SQL."""
    if value is None:
        return "NULL"
    if isinstance(value, bool | int):
        return str(value)
    if isinstance(value, float):
        return f"'{value}'::DOUBLE"
    if value == []:
        return "[]::VARCHAR[]"
    if isinstance(value, list):
        return f"[{', '.join(map(literal, value))}]"
    if isinstance(value, dict):
        fields = [f"{quote_text(str(key))}: {literal(item)}" for key, item in value.items()]
        return "{" + ", ".join(fields) + "}"
    return quote_text(clean_text(str(value)))


def compile_query(book: Rulebook, sql: Placed[str], scope: Scope) -> Query:
    """Compiles SQL that is written for one episode into a query for a batch. Raises BadRules."""
    expansion = Expansion(book)
    body = expansion.with_own_views(sql, scope)
    episode_sql = EpisodeSql(body, expansion.shared, tuple(sorted(expansion.relations)), scope.agent_only)
    tables: set[str] = set()
    for relation in expansion.relations:
        tables.update(stored_as(relation))
    return Query(
        sql=episode_sql.for_batch(),
        tables=frozenset(tables),
        functions=frozenset(expansion.functions),
        macros=tuple(expansion.macros.values()),
        params=tuple(sorted(expansion.params.items())),
        parts=tuple(expansion.parts),
        episode_sql=episode_sql,
    )


def declared_views(sources: Mapping[str, Declaration], file: RuleFile) -> dict[str, Placed[str]]:
    """Gives a typed view for each table that a task declares."""
    views = {}
    for source, declaration in sources.items():
        for name, table in declaration.tables.items():
            location: Location = ("sources", source, "tables", name)
            views[name] = Placed(_declared_view(source, declaration, name, table), file, location)
    return views


def _declared_view(source: str, declaration: Declaration, name: str, table: DeclaredTable) -> str:
    kind = declaration.kind
    document = "attrs" if kind == "jsonl" else "data"
    columns = declaration.view_columns(table)
    for column, declared in table.fields.items():
        operator = "->" if declared.type == "json" else "->>"
        value = f"{document} {operator} '{column}'"
        if declared.type in _FIELD_TYPES:
            value = f"TRY_CAST({value} AS {_FIELD_TYPES[declared.type]})"
        columns.append(f"{value} AS {quote_name(column)}")
    if kind == "jsonl":
        return f"SELECT {', '.join(columns)} FROM {KNOWN_EVENTS} WHERE source = 'jsonl' AND app = '{source}'"
    return f"SELECT {', '.join(columns)} FROM app_rows WHERE app = '{source}' AND collection = '{name}'"
