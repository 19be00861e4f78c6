"""Reads from a query's parse tree what its WHERE clauses ask of each row."""

from collections.abc import Iterator
from typing import NamedTuple

from afteraction.verifiers.compiling.query import Part, Query
from afteraction.warehouse.sql.sandbox import Node

# Under these, a null gives true or false, so the author has said what it means.
_NULL_SAFE = frozenset(
    {"COMPARE_DISTINCT_FROM", "COMPARE_NOT_DISTINCT_FROM", "OPERATOR_COALESCE", "OPERATOR_IS_NULL"}
    | {"OPERATOR_IS_NOT_NULL"}
)


class Comparison(NamedTuple):
    """A column that is compared with literal text."""

    column: str
    values: tuple[str, ...]


def column_name(node: Node) -> str | None:
    return str(node["column_names"][-1]).lower() if node.get("class") == "COLUMN_REF" else None


def comparison_in(node: Node, *, negated_too: bool = False) -> Comparison | None:
    """Reads `column = 'a'` and `column IN ('a', 'b')`."""
    kind = node.get("type")
    if kind == "COMPARE_EQUAL" or (negated_too and kind == "COMPARE_NOTEQUAL"):
        operands = sorted((node["left"], node["right"]), key=lambda side: column_name(side) is None)
    elif kind == "COMPARE_IN" or (negated_too and kind == "COMPARE_NOT_IN"):
        operands = node["children"]
    else:
        return None
    column = column_name(operands[0])
    literals = [operand.get("literal", {}) for operand in operands[1:]]
    values = tuple(literal.get("text", "") for literal in literals if literal.get("kind") == "STRING")
    return Comparison(column, values) if column and values else None


def _children(node: Node) -> Iterator[Node]:
    for value in node.values():
        for child in value if isinstance(value, list) else [value]:
            if isinstance(child, dict):
                yield child


def columns_tested(condition: Node) -> tuple[set[str], set[str]]:
    """The columns whose null would drop a row, and those whose null the condition deals with."""
    plain: set[str] = set()
    handled: set[str] = set()
    pending = [(condition, False)]
    while pending:
        node, is_safe = pending.pop()
        if name := column_name(node):
            (handled if is_safe else plain).add(name)
        elif node.get("type") != "SELECT_NODE":
            pending += [(child, is_safe or node.get("type") in _NULL_SAFE) for child in _children(node)]
    return plain - handled, handled


def required_conditions(query: Query) -> list[Node]:
    """The conditions that the query's rows, and those of the views that it selects from, must all meet."""
    views: dict[str, Part] = {}
    for part in query.parts:
        if part.written.location[:1] == ("views",):
            views.setdefault(str(part.written.location[1]), part)
    found = []
    pending = [query.parts[0].statement.tree]
    while pending:
        node = pending.pop()
        kind = node.get("type")
        if kind == "SELECT_NODE":
            found += _conjuncts(node.get("where_clause"))
            pending.append(node.get("from_table", {}))
        elif kind == "SET_OPERATION_NODE":
            pending += node["children"]
        elif kind == "JOIN":
            pending += [node["left"], node["right"]] if node["join_type"] in ("INNER", "SEMI") else [node["left"]]
        elif kind == "SUBQUERY":
            pending.append(node["subquery"]["node"])
        elif kind == "BASE_TABLE" and (view := views.pop(node["table_name"].lower(), None)):
            pending.append(view.statement.tree)
    return found


def _conjuncts(condition: Node | None) -> list[Node]:
    if condition is None:
        return []
    if condition["type"] != "CONJUNCTION_AND":
        return [condition]
    return [part for child in condition["children"] for part in _conjuncts(child)]
