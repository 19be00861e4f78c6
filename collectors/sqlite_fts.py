"""Finds the plain table in which a full-text table keeps its rows.

The full-text table itself is never opened: it may name a tokenizer that only its app has, or a view, which would run.
Formats: https://www.sqlite.org/fts3.html#shadow_tables and https://www.sqlite.org/fts5.html#fts5_data_structures
"""

import re
from dataclasses import dataclass

_TOKEN = re.compile(
    r"""--[^\n]*|/\*.*?(?:\*/|\Z)|((?:'[^']*')+|(?:"[^"]*")+|(?:`[^`]*`)+|\[[^\[\]]*\]|[\w$]+|\S)""", re.DOTALL
)
_MODULES = ("fts3", "fts4", "fts5")


@dataclass(frozen=True)
class Content:
    table: str
    # The name that each column has in `table`, by its name in the full-text table.
    columns: dict[str, str]


def content_of(name: str, statement: str) -> Content | None:
    """Where a virtual table's rows are. None if it is not a full-text table, or does not keep its text as written."""
    tokens = [token for token in _TOKEN.findall(statement) if token]
    words = [token.lower() for token in tokens]
    if "using" not in words[:-1]:
        return None
    start = words.index("using") + 1
    module = _unquoted(words[start])
    if module not in _MODULES:
        return None

    names = []
    options = {}
    for first, *rest in _arguments(tokens[start + 1 :]):
        if rest[:1] == ["="] or (rest and module != "fts5" and first.lower() == "tokenize"):
            options[first.lower()] = _unquoted(rest[-1])
        else:
            names.append(_unquoted(first))
    if "compress" in options or options.get("content") == "":
        return None
    if "content" in options:
        return Content(options["content"], {column: column for column in names})
    if module == "fts5":
        return Content(f"{name}_content", {column: f"c{number}" for number, column in enumerate(names)})
    # With no column named, there is one called `content`.
    columns = {column: f"c{number}{column}" for number, column in enumerate(names or ["content"])}
    return Content(f"{name}_content", {"docid": "docid"} | columns)


def _arguments(tokens: list[str]) -> list[list[str]]:
    """The tokens of each argument in `(a, b DECIMAL(8, 2))`, less what is in inner brackets."""
    arguments: list[list[str]] = [[]]
    depth = 0
    for token in tokens:
        if token in ("(", ")"):
            depth += 1 if token == "(" else -1
        elif depth == 1 and token == ",":
            arguments.append([])
        elif depth == 1:
            arguments[-1].append(token)
    return [argument for argument in arguments if argument]


def _unquoted(token: str) -> str:
    quote = token[0]
    if quote == "[":
        return token[1:-1]
    return token[1:-1].replace(quote * 2, quote) if quote in "'\"`" else token
