"""Finds the keys written into a rule that no answer could match."""

from collections.abc import Iterator

from afteraction.verifiers.compiling.query import Query
from afteraction.verifiers.functions.answers import answer_matches
from afteraction.verifiers.functions.answers.candidates import BadKey
from afteraction.warehouse.sql import sandbox

_PREFIX = "answer_is_"


def bad_keys(query: Query) -> Iterator[str]:
    """Constants are filled in by now. A param is checked when a bundle gives it."""
    if "answer_matches" not in query.functions:
        return
    for node in sandbox.parse(query.sql).nodes():
        name = str(node.get("function_name", "")).lower()
        if not name.startswith(_PREFIX) or len(node["arguments"]) < 2:
            continue
        keys = _texts_of(node["arguments"][1]["expression"])
        kind = name.removeprefix(_PREFIX).replace("near", "number")
        try:
            answer_matches("", keys, kind, 0)
        except BadKey as error:
            yield f"{name}(): {error}"


def _texts_of(node: sandbox.Node) -> list[str | None]:
    """Gives a text, or the items of a list. None stands for one that is not written out."""
    if node.get("class") == "CAST":
        return _texts_of(node["child"])
    if node.get("function_name") == "list_value":
        return [text for item in node["arguments"] for text in _texts_of(item["expression"])]
    literal = node.get("literal", {})
    return [literal.get("text", "") if literal.get("kind") == "STRING" else None]
