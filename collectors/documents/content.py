"""Gathers one document's rows as its reader finds them, and gives each its `ref` and `key`."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Any, NamedTuple, TypeVar

from lxml import etree

from afteraction.collectors.documents.package import Element
from afteraction.schemas import limits
from afteraction.schemas.document_rows import (
    Aside,
    AsideKind,
    DocumentRow,
    Paragraph,
    Shape,
    ShapeKind,
    TextRun,
    UnreadPart,
)
from afteraction.schemas.errors import Unreadable

# Some columns of a row. A style sets a few, and `inherited | own` lays one style over another.
Traits = dict[str, Any]

_Row = TypeVar("_Row", bound=DocumentRow)
# A million empty dicts would take 64 MB.
_NO_ATTRS: dict[str, Any] = {}
_PLAIN = TextRun(ref="", key="")


class Span(NamedTuple):
    text: str
    font: Traits


class Showing(NamedTuple):
    """Where a part that no reader opens is shown."""

    # Its sheet's name, or its slide's number.
    place: str
    # Where it stands there, in any spelling.
    position: str = ""


def text_of(spans: Iterable[Span]) -> str:
    return "".join(span.text for span in spans)


def plain_link(target: str) -> str:
    """LibreOffice adds a `/` to an address that is only a host."""
    return target.removesuffix("/") if target.count("/") == 3 and "://" in target else target


def _unlike_plain(span: Span) -> Traits:
    font = {name: value for name, value in span.font.items() if value != getattr(_PLAIN, name)}
    if "link" in font:
        font["link"] = plain_link(font["link"])
    return font


class Content:
    def __init__(self, name: str, document: str, path: str, most_rows: int) -> None:
        self.name = name
        self.rows: list[DocumentRow] = []
        # By the name of a part, in lower case.
        self.showings: dict[str, list[Showing]] = {}
        self._document = document
        self._path = path
        self._key_prefix = f"{path}#" if path else ""
        self._rows_left = most_rows
        self._characters_left = limits.OFFICE_CHARACTERS.value
        self._counts: Counter[str] = Counter()
        self._blank_before = 0
        self._has_page_break = False

    def spend(self, rows: int = 0, characters: int = 0) -> None:
        """Counts work against the limits. A few bytes can ask for a cell or a text to be repeated without end."""
        self._rows_left -= rows
        self._characters_left -= characters
        if self._rows_left < 0:
            raise Unreadable(limits.OFFICE_ROWS.exceeded(self.name))
        if self._characters_left < 0:
            raise Unreadable(limits.OFFICE_CHARACTERS.exceeded(self.name))

    def expect(self, rows: int) -> None:
        """Refuses at once a repeat that would pass the limit, and not after millions of rows were made."""
        if rows > self._rows_left:
            self.spend(rows)

    def next_number(self, counted: str) -> int:
        self._counts[counted] += 1
        return self._counts[counted]

    def add(self, row_type: type[_Row], where: str, key: str, /, **columns: Any) -> _Row:
        characters = len(where)
        for value in columns.values():
            if type(value) is str:
                characters += len(value)
        self.spend(1, characters)
        row = row_type(
            ref=f"{self.name}#{where}" if where else self.name,
            key=self._key_prefix + key,
            attrs=_NO_ATTRS,
            document=self._document,
            path=self._path,
            **columns,
        )
        self.rows.append(row)
        return row

    def show(self, part: str, place: str, position: str = "") -> None:
        self.spend(characters=100 + len(position))
        self.showings.setdefault(part.lower(), []).append(Showing(place, position))

    def break_page(self) -> None:
        self._has_page_break = True

    def paragraph(self, spans: Sequence[Span], layout: Traits, *, in_body: bool = False) -> None:
        """Adds a paragraph and its runs. It is keyed by its text, so that a new one leaves the rest `kept`."""
        text = text_of(spans)
        self._has_page_break |= layout.get("page_break", False)
        if not text.strip():
            self._blank_before += in_body
            return
        seq = self.next_number("paragraph")
        layout = layout | {"blank_before": self._blank_before, "page_break": self._has_page_break}
        self._blank_before, self._has_page_break = 0, False
        key = hashlib.sha256(text.encode()).hexdigest()[:32]
        self.add(Paragraph, f"paragraph {seq}", key, seq=seq, text=text, **layout)
        start = 0
        for font, alike in groupby((span for span in spans if span.text), _unlike_plain):
            run = text_of(alike)
            self.add(TextRun, f"paragraph {seq}+{start}", f"{key}+{start}", seq=seq, start=start, text=run, **font)
            start += len(run)

    def aside(self, kind: AsideKind, place: str, lines: Iterable[str], align: str | None = None) -> None:
        text = "\n".join(line for line in "\n".join(lines).split("\n") if line.strip())
        # Each section or page style has a header of its own, and the formats differ in how many they make.
        if not text or (kind in ("header", "footer") and self.next_number(f"{kind} {place} {align} {text}") > 1):
            return
        where = f"{kind} {self.next_number(kind)}"
        self.add(Aside, where, f"{kind} {place}", kind=kind, place=place, text=text, align=align)

    def shape(self, kind: ShapeKind, **columns: Any) -> None:
        seq = self.next_number("shape")
        key = f"{columns.get('slide')} {kind} {columns.get('image') or columns.get('text')}"
        follows = None if columns.get("slide") else self._counts["paragraph"]
        self.add(Shape, f"shape {seq}", key, seq=seq, kind=kind, follows=follows, **columns)

    def unread(self, kind: str, place: str, stored: bytes | Element, summary: str | None = None) -> None:
        if not isinstance(stored, bytes):
            stored = etree.tostring(stored, with_tail=False)
        sha256 = hashlib.sha256(stored).hexdigest()
        where = f"part {self.next_number('part')}"
        self.add(UnreadPart, where, f"{kind} {place}", kind=kind, place=place, sha256=sha256, summary=summary)
