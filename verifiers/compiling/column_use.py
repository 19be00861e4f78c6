"""Works out which column names a query's result can depend on, so that the other columns need not be read.

A column matters if the SQL names it. A `*` only hands columns on, unless its rows are compared whole or its columns
are picked by position or pattern. Where any part of a query might do that, every column is taken to matter.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache

from afteraction.warehouse.sql.sandbox import Node, Statement

# DuckDB tells two columns of one name apart as `ts` and `ts_1`.
_DUPLICATE_SUFFIX = re.compile(r"([_:]\d+)+$")
_UNNAMED_SUBQUERY = "unnamed_subquery"


@dataclass
class _Mentions:
    """The names in one statement, in lower case."""

    columns: set[str] = field(default_factory=set)
    # Names with nothing before them. One that names a relation stands for its whole row.
    bare_names: set[str] = field(default_factory=set)
    relations: set[str] = field(default_factory=set)
    uses_unnamed_columns: bool = False


def columns_used(statements: Iterable[Statement]) -> frozenset[str] | None:
    """Gives the column names on which a query made of these statements can depend, or None if that may be any."""
    columns: set[str] = set()
    bare_names: set[str] = set()
    relations: set[str] = set()
    for statement in statements:
        mentions = _mentions_in(statement)
        if mentions.uses_unnamed_columns:
            return None
        columns |= mentions.columns
        bare_names |= mentions.bare_names
        relations |= mentions.relations
    for name in bare_names:
        if name in relations or name.startswith(_UNNAMED_SUBQUERY):
            return None
    return frozenset(columns)


@lru_cache(maxsize=2048)
def _mentions_in(statement: Statement) -> _Mentions:
    mentions = _Mentions()
    stars = 0
    harmless_stars = 0
    for node in statement.nodes():
        if "class" in node:
            _note_expression(node, mentions)
            stars += node["class"] == "STAR"
        elif node.get("type") == "SELECT_NODE":
            harmless_stars += _count_harmless_stars(node)
        else:
            _note_relation(node, mentions)
    if stars > harmless_stars:
        mentions.uses_unnamed_columns = True
    for name in list(mentions.columns):
        mentions.columns.add(_DUPLICATE_SUFFIX.sub("", name))
    return mentions


def _note_expression(node: Node, mentions: _Mentions) -> None:
    kind = node["class"]
    if kind == "COLUMN_REF":
        path = _lowered(node["column_names"])
        mentions.columns.update(path)
        if len(path) == 1:
            mentions.bare_names.add(path[0])
    elif kind in ("FUNCTION", "WINDOW"):
        # `text.lower()` is parsed as a function in the schema `text`.
        receivers = _lowered(filter(None, (node.get("catalog"), node.get("schema"))))
        mentions.columns.update(receivers)
        mentions.bare_names.update(receivers)
    elif kind == "STAR":
        # In `point.*`, the name may be that of a column of structs.
        mentions.columns.update(_lowered([node["relation_name"], *node["exclude_list"]]))
        for replacement in node["replace_list"]:
            mentions.columns.add(replacement["key"].lower())
    elif kind == "POSITIONAL_REFERENCE":
        mentions.uses_unnamed_columns = True
    elif kind == "SUBQUERY" and node["subquery_type"] != "EXISTS":
        # `x IN (SELECT * …)` takes its columns by position, and is an error if there are too many.
        mentions.uses_unnamed_columns |= _hands_on_columns(node["subquery"]["node"])


def _note_relation(node: Node, mentions: _Mentions) -> None:
    mentions.columns.update(_lowered(node.get("using_columns", ())))
    for name in (node.get("alias"), node.get("table_name")):
        if name:
            mentions.relations.add(name.lower())
    if _takes_columns_unnamed(node):
        mentions.uses_unnamed_columns = True


def _takes_columns_unnamed(relation: Node) -> bool:
    """Tells whether a relation matches, groups or renames its input's columns without naming them."""
    kind = relation.get("type")
    if kind == "PIVOT" or relation.get("ref_type") == "NATURAL":
        return True
    if kind == "SET_OPERATION_NODE":
        return any(_hands_on_columns(child) for child in relation["children"])
    if kind == "RECURSIVE_CTE_NODE":
        return _hands_on_columns(relation["left"]) or _hands_on_columns(relation["right"])
    if not (relation.get("column_name_alias") or relation.get("aliases")):
        return False
    if kind == "SUBQUERY":
        return _hands_on_columns(relation["subquery"]["node"])
    if "query_node" in relation:
        return _hands_on_columns(relation["query_node"])
    return kind != "TABLE_FUNCTION"


def _hands_on_columns(query: Node) -> bool:
    """Tells whether a query selects `*` from something that could be a stored table."""
    if query["type"] != "SELECT_NODE" or query["from_table"]["type"] == "EXPRESSION_LIST":
        return False
    return any(item["class"] == "STAR" for item in query["select_list"])


def _count_harmless_stars(select: Node) -> int:
    """Counts the stars of a SELECT that do nothing but hand columns on."""
    if select["group_expressions"] or select["aggregate_handling"] != "STANDARD_HANDLING":
        return 0
    if any(_compares_unnamed_columns(modifier) for modifier in select["modifiers"]):
        return 0
    count = 0
    for item in select["select_list"]:
        if item["class"] == "STAR" and not (item["columns"] or item["rename_list"] or item["qualified_exclude_list"]):
            count += 1
    return count


def _compares_unnamed_columns(modifier: Node) -> bool:
    """Tells whether this is a plain DISTINCT, or picks a column by number, as `ORDER BY 2` does."""
    if modifier["type"] == "DISTINCT_MODIFIER":
        targets = modifier["distinct_on_targets"]
        return not targets or any(map(_may_be_position, targets))
    return any(_may_be_position(order["expression"]) for order in modifier.get("orders", ()))


def _may_be_position(expression: Node) -> bool:
    # A rule's constants are written into the SQL in place of its parameters.
    return expression["class"] in ("CONSTANT", "PARAMETER", "COLLATE")


def _lowered(names: Iterable[str]) -> list[str]:
    return [name.lower() for name in names]
