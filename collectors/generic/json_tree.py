"""Parses a JSON document, and follows a task's paths through it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from afteraction.collectors.json_comments import as_plain_json
from afteraction.collectors.json_records import decode_at, pointer_step
from afteraction.schemas.declarations import DeclaredTable
from afteraction.schemas.errors import Unreadable

ABSENT = object()
_PARENT = "../"
_OPENING_LINE = re.compile(r"^[ \t]*[{\[]", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Node:
    """A row of a document."""

    ref: str
    value: Any
    # Its key in an object, or its index in a list.
    key: str | int | None = None
    # The row among whose children it is.
    parent: "Node | None" = None

    def get(self, path: str, absent: Any = None) -> Any:
        found = _value_at(self.value, path)
        if found is not ABSENT:
            return found
        if path == "key()":
            return self.key
        if path == "value()":
            return self.value
        if path.startswith(_PARENT) and self.parent:
            return self.parent.get(path.removeprefix(_PARENT), absent)
        return absent


class Document:
    def __init__(self, text: str, name: str) -> None:
        """Raises Unreadable unless the text is one whole document."""
        self._name = name
        self._top = _parsed(text, name)
        opening = _OPENING_LINE.search(text)
        self._line = text.count("\n", 0, opening.start()) + 1 if opening else 1

    def rows(self, name: str, table: DeclaredTable) -> list[Node]:
        """A table's rows, each before its children. Raises Unreadable if the document has no such part."""
        path = name if table.origin is None else table.origin
        # A table that says neither where its rows are nor what identifies them may be the whole document.
        if table.origin is None and not table.id and _value_at(self._top, name) is ABSENT:
            path = ""
        pending = self._rows_at(Node(f"{self._name}:{self._line}", self._top), path, table.keyed, None)[::-1]
        rows = []
        while pending:
            row = pending.pop()
            rows.append(row)
            if table.children and row.get(table.children) is not None:
                pending += reversed(self._rows_at(row, table.children, table.keyed, row))
        return rows

    def _rows_at(self, start: Node, path: str, is_keyed: bool, parent: Node | None) -> list[Node]:
        """The items of a list, the members of a keyed object, or one object by itself, such as a page of settings."""
        found, ref = start.value, start.ref
        if path:
            found = ABSENT
            for key, found in _steps(start.value, path):  # noqa: B007 - the last value is the one wanted
                ref = self._ref_below(ref, key)
        if isinstance(found, dict) and not is_keyed:
            return [Node(ref, found, parent=parent)]
        if not isinstance(found, dict | list):
            remedy = f"check the task's `{'children' if parent else 'from'}` against the file"
            raise Unreadable(f"{self._name} has no list or object at {path!r}; {remedy}")
        members = found.items() if isinstance(found, dict) else enumerate(found)
        return [Node(self._ref_below(ref, str(key)), value, key, parent) for key, value in members]

    def _ref_below(self, ref: str, key: str) -> str:
        has_pointer = "#" in ref.removeprefix(self._name)
        return f"{ref}{'' if has_pointer else '#'}/{pointer_step(key)}"


def _parsed(text: str, name: str) -> Any:
    # Standard JSON is read by its own parser, which also takes the halves of emoji that JSON5's refuses.
    try:
        document, end = decode_at(text, len(text) - len(text.lstrip()))
    except ValueError as error:
        fault = f"is not valid JSON, or is cut short ({error}); copy it again"
    else:
        if not text[end:].strip():
            return document
        fault = "holds more than one JSON document; declare it as `jsonl`"
    try:
        return decode_at(as_plain_json(text), 0)[0]
    except ValueError:
        raise Unreadable(f"{name} {fault}") from None


def _steps(value: Any, path: str) -> Iterator[tuple[str, Any]]:
    """Each key along a dotted path, with its value. The last key may have dots itself, as `editor.fontSize` does."""
    while isinstance(value, dict) and path not in value and "." in path:
        key, _, path = path.partition(".")
        value = value.get(key, ABSENT)
        yield key, value
    yield path, value.get(path, ABSENT) if isinstance(value, dict) else ABSENT


def _value_at(value: Any, path: str) -> Any:
    if isinstance(value, dict) and path in value:
        return value[path]
    *_, (_, found) = _steps(value, path)
    return found
