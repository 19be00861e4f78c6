"""Warns of queries that would turn missing evidence into a confident score."""

from collections.abc import Collection, Iterator

from afteraction.schemas.columns import Column
from afteraction.schemas.sources import all_kinds
from afteraction.schemas.validation import suggestion
from afteraction.schemas.values import address, clean_text
from afteraction.verifiers.authoring.conditions import (
    columns_tested,
    comparison_in,
)
from afteraction.verifiers.compiling.query import Part, Query
from afteraction.warehouse.parts import stored_table

_LOWER_CASE = frozenset({"program", "url_domain", "kind", "service", "type", "source"})
_ADDRESSES = frozenset({"number", "sender", "address"})
_EVENT_KINDS = frozenset(
    f"{noun}.{verb}"
    for noun, verbs in {
        "adb": "command",
        "auth": "signin",
        "dns": "query",
        "http": "request",
        "net": "bind connect",
        "sms": "send",
        "app": "pause record resume start stop",
        "audit": "clear config error marker start stop",
        "input": "button interaction key recent scroll touch",
        "process": "access exit fork signal start",
    }.items()
    for verb in verbs.split()
)


def _columns_named(query: Query, name: str) -> list[Column]:
    columns = []
    for table in query.tables:
        for column in stored_table(table).columns:
            if column.name == name:
                columns.append(column)
    return columns


def dropped_nulls(query: Query, part: Part) -> Iterator[str]:
    """Yields a warning for each column that may be unknown, and whose nulls a WHERE drops."""
    remedy = "select the condition AS holds, or write (...) IS TRUE if such rows do not matter"
    for node in part.statement.nodes():
        if "where_clause" not in node:
            continue
        unguarded, _ = columns_tested(node["where_clause"])
        for name in sorted(unguarded):
            if any(column.may_be_unknown for column in _columns_named(query, name)):
                yield f"{name} is null where the evidence does not tell, and WHERE drops those rows; {remedy}"


def impossible_literals(query: Query, part: Part, declared: Collection[str]) -> Iterator[str]:
    """Yields a warning for each comparison of a column with text that it never holds."""
    for node in part.statement.nodes():
        comparison = comparison_in(node, negated_too=True)
        if comparison is None:
            continue
        for value in comparison.values:
            why = _why_impossible(query, comparison.column, value, declared)
            if why:
                yield f"{comparison.column} is never {value!r}; {why}"


def _possible_values(query: Query, name: str, value: str, declared: Collection[str]) -> set[str]:
    """Gives all the values that a column can hold, or none if there is no such list to check `value` against."""
    if name == "source":
        return {*all_kinds(), *declared}
    if name == "kind" and "events" in query.tables:
        noun = value.partition(".")[0]
        if any(kind.startswith(f"{noun}.") for kind in _EVENT_KINDS):
            return set(_EVENT_KINDS)
        return set()
    values: set[str] = set()
    for column in _columns_named(query, name):
        if not column.values:
            return set()
        values.update(column.values)
    return values


def _why_impossible(query: Query, name: str, value: str, declared: Collection[str]) -> str | None:
    columns = _columns_named(query, name)
    if not columns:
        return None
    allowed = _possible_values(query, name, value, declared)
    if allowed and value not in allowed:
        return suggestion(value, allowed)
    if name in _LOWER_CASE and value != value.lower():
        return "it is stored in lower case"
    if name in _ADDRESSES and address(value) != value:
        return f"it is stored normalised, as in {address(value)!r}"
    if all(column.is_cleaned for column in columns) and clean_text(value) != value:
        return f"it is stored as text is compared, so write {clean_text(value)!r}"
    return None
