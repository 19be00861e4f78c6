"""Reduces a document's rows to the things that a comparison counts, each with only the traits that it compares."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from afteraction.schemas.cell_ranges import cell_indexes, cell_range
from afteraction.schemas.document_rows import FILLED_BLANK
from afteraction.schemas.matching import CELL_TRAITS, FONT_TRAITS, PARAGRAPH_TRAITS, Match

# A stored row, with the name of its table under `table`.
Record = Mapping[str, Any]

_STRUCTURE = {
    "sheets": ("position", "hidden", "hidden_rows", "hidden_columns", "merged", "frozen"),
    "slides": ("hidden", "background", "width", "height"),
    "shapes": ("slide", "kind", "x", "y", "width", "height", "fill", "image", "row_count", "column_count"),
    "unread_parts": ("kind", "summary", "sha256"),
}
_CELLS = re.compile(r"[A-Z]{1,3}[1-9][0-9]{0,7}(:.*)?")
_PARAGRAPH_PLACE = ("slide", "table_index", "row_index", "column_index")


@dataclass(frozen=True, slots=True)
class Item:
    """A cell, paragraph, shape or the like."""

    table: str
    # What a person calls it.
    label: str
    ref: str
    # Its address, if it has a fixed one. Otherwise its content, by which it is found again in another document.
    identity: tuple[Any, ...]
    traits: dict[str, Any]
    formula: str | None = None
    # Traits that saving a file may change. One is not compared if both items name it.
    unsteady: tuple[str, ...] = ()
    # Its place among a text document's paragraphs, tables and pictures, which are lined up together.
    reading_order: tuple[int, int] | None = None


def tables_for(match: Match) -> list[str]:
    """The tables whose rows a comparison needs."""
    aspects = match.aspects
    tables = {"documents", *(aspects & _STRUCTURE.keys())}
    if aspects - _STRUCTURE.keys():
        tables |= {"cells", "paragraphs"}
    if aspects & {"values", "formulas", "align"}:
        tables.add("asides")
    if aspects.intersection(FONT_TRAITS):
        tables.add("text_runs")
    if "fill" in aspects:
        tables.add("unread_parts")
    if match.is_of_cells or match.slide:
        # A sheet or a slide that is empty has no row in any other table.
        tables.add("slides" if match.slide else "sheets")
    return sorted(tables)


def absent_part(records: Sequence[Record], match: Match) -> str | None:
    """Names a sheet or slide that is to be compared, and that none of these rows is of."""
    if match.slide and all(record.get("slide") != match.slide for record in records):
        return f"slide {match.slide}"
    present = {record.get("sheet") for record in records}
    for sheet in (match.sheet, *(cell_range(cells).sheet for cells in match.ranges)):
        if sheet and sheet not in present:
            return f"sheet called {sheet}"
    return None


def items_of(records: Iterable[Record], match: Match) -> list[Item]:
    by_table: defaultdict[str, list[Record]] = defaultdict(list)
    for record in records:
        by_table[record["table"]].append(record)
    chooser = _Chooser(match)
    items = [*chooser.cells(by_table["cells"]), *chooser.structure(by_table)]
    if not match.is_of_cells:
        items += chooser.paragraphs(by_table["paragraphs"], by_table["text_runs"])
    return items + list(chooser.asides(by_table["asides"]))


def _in_order(records: Iterable[Record]) -> list[Record]:
    def position(record: Record) -> tuple[int, int, str, str]:
        # A save stores charts and a sheet's rules in an order of its own, so they go by their summaries.
        return record.get("seq", 0), record.get("start", 0), _gist(record), record["ref"]

    return sorted(records, key=position)


def _gist(record: Record) -> str:
    """What tells an unread part from others of its kind."""
    return str(record.get("summary") or record.get("sha256", ""))


class _Chooser:
    def __init__(self, match: Match) -> None:
        self._match = match
        self._aspects = match.aspects
        self._compares_text = not self._aspects.isdisjoint({"values", "formulas"})
        self._ranges = [cell_range(cells) for cells in match.ranges]
        self._excepted = [cell_range(cells) for cells in match.excepted]

    def _chosen(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if name in self._aspects]

    def _has_cell(self, sheet: str, row: int, column: int) -> bool:
        if self._match.slide or self._match.sheet not in (None, sheet):
            return False
        if self._ranges and not any(cells.holds(sheet, row, column) for cells in self._ranges):
            return False
        return not any(cells.holds(sheet, row, column) for cells in self._excepted)

    def _has_place(self, place: str) -> bool:
        """Whether a comment or an unread part is compared. Its place may be a cell, a sheet or a slide."""
        sheet, _, cells = place.rpartition("!")
        if sheet and _CELLS.fullmatch(cells):
            return self._has_cell(sheet, *cell_indexes(cells.partition(":")[0]))
        if self._match.slide:
            return place == str(self._match.slide)
        return not self._ranges and self._match.sheet in (None, place)

    def cells(self, records: Iterable[Record]) -> Iterator[Item]:
        styles = self._chosen((*FONT_TRAITS, *CELL_TRAITS))
        for record in records:
            address = (record["sheet"], record["row_index"], record["column_index"])
            if not self._has_cell(*address):
                continue
            traits = {}
            if "values" in self._aspects or (self._compares_text and not record["formula"]):
                traits["value"] = _value(record)
            if "formulas" in self._aspects and record["formula"]:
                traits["formula"] = record["formula"]
            traits |= {name: record[name] for name in styles if name in record}
            label = f"{record['sheet']}!{record['cell']}"
            # LibreOffice wraps each cell that has a line break.
            unsteady = ("wrap",) if "\n" in (record.get("text") or "") else ()
            yield Item("cells", label, record["ref"], address, traits, record["formula"], unsteady)

    def paragraphs(self, records: Iterable[Record], runs: Iterable[Record]) -> Iterator[Item]:
        runs_by_seq = {seq: list(own) for seq, own in groupby(_in_order(runs), lambda run: run["seq"])}
        layout = self._chosen(PARAGRAPH_TRAITS)
        if self._compares_text:
            layout = ["text", *_PARAGRAPH_PLACE, *layout]
        for record in _in_order(records):
            if self._match.slide not in (None, record["slide"]):
                continue
            traits = {name: record[name] for name in layout}
            for name in self._chosen(FONT_TRAITS):
                traits[name] = _stretches(runs_by_seq.get(record["seq"], []), name)
            label = f"paragraph {record['seq']}" + (f", slide {record['slide']}" if record["slide"] else "")
            yield Item("paragraphs", label, record["ref"], (record["text"],), traits, reading_order=(record["seq"], 0))

    def asides(self, records: Iterable[Record]) -> Iterator[Item]:
        for record in _in_order(records):
            traits = {"text": record["text"]} if self._compares_text else {}
            if "align" in self._aspects and record["align"]:
                traits["align"] = record["align"]
            if traits and self._has_place(record["place"]):
                label = f"{record['kind']} {record['place']}".strip()
                yield Item("asides", label, record["ref"], (label,), traits)

    def structure(self, by_table: Mapping[str, list[Record]]) -> Iterator[Item]:
        for table, names in _STRUCTURE.items():
            for record in _in_order(by_table[table]):
                traits = {name: record[name] for name in names}
                if table == "unread_parts" and record["kind"].startswith(FILLED_BLANK):
                    yield from self._filled_blank(record)
                elif table in self._aspects and (item := self._part(table, record, traits)):
                    yield item

    def _part(self, table: str, record: Record, traits: dict[str, Any]) -> Item | None:
        identity: tuple[Any, ...]
        unsteady: tuple[str, ...] = ()
        reading_order = None
        if table == "sheets":
            place, label, identity = record["sheet"], f"sheet {record['sheet']}", (record["sheet"],)
        elif table == "slides":
            place, label, identity = str(record["slide"]), f"slide {record['slide']}", (record["slide"],)
        elif table == "shapes":
            place = str(record["slide"] or "")
            label = f"{record['kind']} {record['seq']}" + (f", slide {place}" if place else "")
            identity = (record["kind"], record["text"], record["image"])
            unsteady = tuple(record["fitted"].split())
            reading_order = None if record["follows"] is None else (record["follows"], record["seq"])
        else:
            place = record["place"]
            label, identity = f"{record['kind']} {place}".strip(), (record["kind"], place, _gist(record))
            unsteady = ("sha256",) if record["summary"] else ()
        if not self._has_place(place):
            return None
        return Item(table, label, record["ref"], identity, traits, None, unsteady, reading_order)

    def _filled_blank(self, record: Record) -> Iterator[Item]:
        """An empty cell with a colour is compared as a cell, since a task may be to colour it."""
        place = record["place"]
        if self._aspects.isdisjoint({"fill", "unread_parts"}) or not self._has_place(place):
            return
        sheet, _, cells = place.rpartition("!")
        traits = {"fill": record["kind"].removeprefix(FILLED_BLANK)}
        if ":" in cells:
            yield Item("unread_parts", place, record["ref"], (place,), traits)
        else:
            yield Item("cells", place, record["ref"], (sheet, *cell_indexes(cells)), traits)


def _value(cell: Record) -> Any:
    """A number, a text, or for any other type its name and text. None if it was never computed."""
    if cell["number"] is not None:
        return float(cell["number"])
    if cell["text"] is None or cell["type"] == "text":
        return cell["text"]
    return cell["type"], cell["text"]


def _stretches(runs: list[Record], name: str) -> Any:
    """A paragraph's one value of a font's trait, or else each stretch of its text with the value there."""
    stretches = []
    # Whether the space after a word was selected with it is nobody's concern.
    inked = [run for run in runs if run["text"].strip()]
    if name == "size":
        # Raised or lowered text is drawn smaller, and only some files store that size.
        inked = _sized_as_their_line(inked)
    for value, alike in groupby(inked, lambda run: run[name]):
        stretches.append(("".join("".join(run["text"].split()) for run in alike), value))
    return stretches[0][1] if len(stretches) == 1 else tuple(stretches)


def _sized_as_their_line(runs: list[Record]) -> list[Record]:
    size = next((run["size"] for run in runs if not run["script"]), None)
    sized: list[Record] = []
    for run in runs:
        if not run["script"] or size is None:
            size = run["size"]
        sized.append({**run, "size": size})
    return sized
