"""The rows of workbooks, text documents and presentations. They are the same whichever format holds the content."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated as A
from typing import Any, ClassVar, Literal

from afteraction.schemas.rows import SETTLED, Row

BLACK = "#000000"
# With a colour after it, the kind of the unread part that stands for an empty cell of that colour.
FILLED_BLANK = "empty cell filled "


@dataclass(kw_only=True, slots=True)
class DocumentRow(Row):
    # An edit can change a million rows. The effect is the saving of the file, which a log of processes shows.
    noun: ClassVar[str | None] = None

    document: A[str, "The name of the source in the task file."] = "document"
    path: A[str, "The file's path in a `folder` source; else empty."] = ""


@dataclass(kw_only=True, slots=True)
class Document(DocumentRow):
    """One row for each document that could be read."""

    table: ClassVar[str] = "documents"

    format: A[Literal["xlsx", "ods", "docx", "odt", "pptx", "odp"], "What its content is, whatever its name."] = "xlsx"
    sha256: A[str, "The hash of its bytes, which any save changes."] = ""

    @classmethod
    def describe(cls, columns: Mapping[str, Any]) -> str:
        return f"the {columns['format']} file {columns['path'] or columns['document']}"


@dataclass(kw_only=True, slots=True)
class Sheet(DocumentRow):
    """The sheets of workbooks."""

    table: ClassVar[str] = "sheets"

    sheet: A[str, "Its name."] = "Sheet1"
    position: A[int, "Its place in the workbook, from 1."] = 1
    hidden: A[bool, "The sheet is hidden."] = False
    hidden_rows: A[list[str], "Runs of hidden or filtered rows, as in `3:5`."] = field(default_factory=list)
    hidden_columns: A[list[str], "Runs of hidden columns, as in `C:C`."] = field(default_factory=list)
    merged: A[list[str], "Its merged ranges, as in `A1:C1`."] = field(default_factory=list)
    frozen: A[str | None, "The first cell that scrolls, if rows or columns are frozen.", SETTLED] = None

    @classmethod
    def describe(cls, columns: Mapping[str, Any]) -> str:
        return f"sheet {columns['position']}, {columns['sheet']}"


@dataclass(kw_only=True, slots=True)
class _Styled(DocumentRow):
    """Text with a font. What a style gives it counts as its own."""

    bold: A[bool, "It is bold, by itself or through a style."] = False
    italic: A[bool, "It is italic."] = False
    underline: A[bool, "It is underlined."] = False
    strike: A[bool, "It is struck through."] = False
    font: A[str | None, "The font's name; null if the file leaves it to the app."] = None
    size: A[float | None, "The font's size in points; null if the file leaves it to the app."] = None
    color: A[str | None, "The text's colour, as `#FF0000`. Automatic is black; null if it cannot be told."] = BLACK
    fill: A[str | None, "The colour behind it, if any.", SETTLED] = None
    link: A[str | None, "Where it links to, if anywhere.", SETTLED] = None
    hidden: A[bool, "It is hidden text, or its row or column is hidden."] = False


@dataclass(kw_only=True, slots=True)
class Cell(_Styled):
    """Each cell that holds something, in sheet and row order."""

    table: ClassVar[str] = "cells"

    sheet: A[str, "Its sheet's name."] = "Sheet1"
    cell: A[str, "Its address, as in `B3`."] = "A1"
    row_index: A[int, "Its row, from 1."] = 1
    column_index: A[int, "Its column, from 1."] = 1
    text: A[str | None, "Its value: `0.25` for 25%, a date or time as ISO. Null if a formula was never computed."] = (
        None
    )
    number: A[float | None, "Its value if that is a number, to 15 digits."] = None
    type: A[Literal["text", "number", "date", "time", "boolean", "error"] | None, "What kind of value it is."] = None
    formula: A[str | None, "Its formula as typed in Excel, with `=`.", SETTLED] = None
    number_format: A[str, "Its format's code without quotes and escapes, as in `0.00%`."] = "General"
    align: A[str | None, "`left`, `center`, `right` or `justify`; null if it goes by the value.", SETTLED] = None
    valign: A[str, "`top`, `center` or `bottom`."] = "bottom"
    wrap: A[bool, "Its text wraps."] = False
    borders: A[str, "The sides that have a border, as in `top bottom`."] = ""
    merged: A[str | None, "The merged range that it starts, if any.", SETTLED] = None

    @classmethod
    def describe(cls, columns: Mapping[str, Any]) -> str:
        verb = "held" if columns.get("phase") == "before" else "holds"
        shown = repr(columns["text"]) if columns["type"] == "text" else columns["text"]
        value = "was never computed" if columns["text"] is None else f"{verb} {shown}"
        formula = f" ({columns['formula']})" if columns["formula"] else ""
        return f"{columns['sheet']}!{columns['cell']} {value}{formula}"


@dataclass(kw_only=True, slots=True)
class Paragraph(DocumentRow):
    """Each paragraph with text in a document's body or on a slide, in reading order, with tables and text boxes."""

    table: ClassVar[str] = "paragraphs"

    seq: A[int, "Its number in the document, from 1."] = 1
    text: A[str, "Its text, with tracked changes accepted."] = ""
    style: A[str | None, "As Word names it: `Heading 1`. On a slide `Title`, `Subtitle` or `Outline`.", SETTLED] = None
    slide: A[int | None, "Its slide, from 1.", SETTLED] = None
    align: A[str, "`left`, `center`, `right` or `justify`."] = "left"
    line_spacing: A[float | None, "In lines; null if it is a fixed height.", SETTLED] = 1.0
    list_level: A[int, "Its depth in a list, from 1; else 0."] = 0
    page_break: A[bool, "A page break comes before it."] = False
    blank_before: A[int, "How many empty paragraphs of the body come just before it."] = 0
    table_index: A[int | None, "The innermost table that holds it, numbered from 1.", SETTLED] = None
    row_index: A[int | None, "Its row in that table, from 1.", SETTLED] = None
    column_index: A[int | None, "Its column in that table, from 1.", SETTLED] = None

    @classmethod
    def describe(cls, columns: Mapping[str, Any]) -> str:
        slide = f" on slide {columns['slide']}" if columns["slide"] else ""
        return f"paragraph {columns['seq']}{slide}: {columns['text']!r}"


@dataclass(kw_only=True, slots=True)
class TextRun(_Styled):
    """The stretches of a paragraph that look alike, however the file splits them."""

    table: ClassVar[str] = "text_runs"

    seq: A[int, "The `seq` of its paragraph."] = 1
    start: A[int, "How many characters of the paragraph come before it."] = 0
    text: A[str, "Its text."] = ""
    script: A[str | None, "`super` or `sub`, if it is raised or lowered.", SETTLED] = None

    @classmethod
    def describe(cls, columns: Mapping[str, Any]) -> str:
        return f"{columns['text']!r} in paragraph {columns['seq']}"


AsideKind = Literal["header", "footer", "footnote", "endnote", "comment", "notes"]


@dataclass(kw_only=True, slots=True)
class Aside(DocumentRow):
    """Text beside the body: headers, footers, footnotes, endnotes, comments, and slides' notes."""

    table: ClassVar[str] = "asides"

    kind: A[AsideKind, "Which of those it is."] = "header"
    place: A[str, "Its slide's number or its cell, as in `Stock!B3`; else empty."] = ""
    text: A[str, "Its paragraphs, one a line. A page number is `{page}`, and the count of pages `{pages}`."] = ""
    align: A[str | None, "How the first paragraph with text in a header or footer is aligned.", SETTLED] = None

    @classmethod
    def describe(cls, columns: Mapping[str, Any]) -> str:
        return " ".join(filter(None, (columns["kind"], columns["place"]))) + f": {columns['text']!r}"


@dataclass(kw_only=True, slots=True)
class Slide(DocumentRow):
    """The slides of presentations."""

    table: ClassVar[str] = "slides"

    slide: A[int, "Its place in the presentation, from 1."] = 1
    hidden: A[bool, "The show skips it."] = False
    background: A[str | None, "The plain colour that it has in place of its master's, if any.", SETTLED] = None
    width: A[float, "In millimetres."] = 0.0
    height: A[float, "In millimetres."] = 0.0

    @classmethod
    def describe(cls, columns: Mapping[str, Any]) -> str:
        return f"slide {columns['slide']}"


ShapeKind = Literal["shape", "picture", "table", "object"]


@dataclass(kw_only=True, slots=True)
class Shape(DocumentRow):
    """What stands on slides, with groups opened, and the pictures and tables of text documents."""

    table: ClassVar[str] = "shapes"

    seq: A[int, "Its number in the document, from 1."] = 1
    slide: A[int | None, "Its slide, from 1.", SETTLED] = None
    kind: A[ShapeKind, "A text box is a `shape`, and a chart an `object`."] = "shape"
    text: A[str, "A `shape`'s paragraphs, one a line."] = ""
    x: A[float | None, "Millimetres from the slide's left edge."] = None
    y: A[float | None, "Millimetres from its top."] = None
    width: A[float | None, "In millimetres."] = None
    height: A[float | None, "In millimetres."] = None
    fill: A[str | None, "The plain colour that it was given, if any.", SETTLED] = None
    image: A[str | None, "The SHA-256 of a picture; null if it is only linked."] = None
    row_count: A[int | None, "A table's rows.", SETTLED] = None
    column_count: A[int | None, "A table's columns.", SETTLED] = None
    fitted: A[str, "What the app sets from its text: `height`, `width height` or nothing."] = ""
    follows: A[int | None, "In a text document, the `seq` of the paragraph before it, or 0.", SETTLED] = None

    @classmethod
    def describe(cls, columns: Mapping[str, Any]) -> str:
        slide = f" on slide {columns['slide']}" if columns["slide"] else ""
        return f"{columns['kind']} {columns['seq']}{slide}" + (f": {columns['text']!r}" if columns["text"] else "")


@dataclass(kw_only=True, slots=True)
class UnreadPart(DocumentRow):
    """What a document holds that no other table describes, such as charts, macros and conditional formats."""

    table: ClassVar[str] = "unread_parts"

    kind: A[str, "What it is: `chart`, `macro`, `pivot table`, `conditional format` and so on."] = "object"
    place: A[str, "Its sheet, cells or slide, where that is known."] = ""
    sha256: A[str, "The hash of how it is stored. A save by another program may change that and nothing else."] = ""
    summary: A[str | None, "What is understood of it, as in `line of Stock!B2:B9 by Stock!A2:A9`."] = None

    @classmethod
    def describe(cls, columns: Mapping[str, Any]) -> str:
        summary = f": {columns['summary']}" if columns["summary"] else ""
        return " at ".join(filter(None, (columns["kind"], columns["place"]))) + summary


DOCUMENT_ROW_TYPES: tuple[type[DocumentRow], ...] = (
    Cell,
    Paragraph,
    Document,
    Sheet,
    TextRun,
    Aside,
    Slide,
    Shape,
    UnreadPart,
)
DOCUMENT_TABLES = tuple(row_type.table for row_type in DOCUMENT_ROW_TYPES)
