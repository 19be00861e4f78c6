"""What the two workbook formats share: a sheet as it is being read, and one spelling for values and formulas."""

import math
import re
from collections.abc import Callable
from datetime import datetime, timedelta
from itertools import pairwise, product
from operator import attrgetter
from typing import Any, NamedTuple

from openpyxl.cell.cell import ERROR_CODES
from openpyxl.utils import get_column_letter

from afteraction.collectors.documents.content import Content, Traits, plain_link
from afteraction.schemas.cell_ranges import cell_range
from afteraction.schemas.document_rows import FILLED_BLANK, Cell, Sheet

LAST_COLUMN = 16_384
LAST_ROW = 1 << 24
SIDES = ("top", "bottom", "left", "right")
# About what it takes to remember something of a cell, which counts against the limit on characters.
_ENTRY_BYTES = 100
_LARGEST_RANGE = 10_000

# A lone #REF! is a true formula, whose cell was deleted.
_CONSTANTS = {"TRUE()", "FALSE()", *ERROR_CODES} - {"#REF!"}
# Quoted text comes first in each pattern, so that nothing inside it is rewritten.
_FORMULA_NOISE = re.compile(
    r"""("[^"]*"|'[^']*')|\b(?:_xl(?:fn|ws|pm)|COM\.MICROSOFT|ORG\.OPENOFFICE|ORG\.LIBREOFFICE|LEGACY)\."""
    r"|\b(TRUE|FALSE)\(\)"
)
_FORMAT_PIECE = re.compile(
    r'"(?P<quoted>[^"]*)"|\\(?P<escaped>.)|\[\$(?P<currency>[^\]-]*)[^\]]*\]|(?P<kept>AM/PM)'
    r"|\[(?P<color>[A-Za-z]{3,})\]|(?P<date>[YMDHS])|(?P<gap>_.)"
)


class Value(NamedTuple):
    type: str | None
    text: str | None
    number: float | None = None


UNKNOWN = Value(None, None)


def number_value(written: str) -> Value:
    # Excel stores 17 digits and LibreOffice 15. Adding 0 turns -0 into 0.
    text = f"{float(written) + 0:.15g}"
    if not math.isfinite(float(text)):
        return Value("error", "#NUM!")
    return Value("number", text, float(text))


def boolean_value(is_true: bool) -> Value:
    return Value("boolean", "TRUE" if is_true else "FALSE")


def date_value(moment: datetime) -> Value:
    rounded = moment + timedelta(microseconds=500)
    text = rounded.isoformat(timespec="milliseconds").removesuffix(".000")
    return Value("date", text.removesuffix("T00:00:00"))


def time_value(seconds: float) -> Value:
    """A time of day or a duration, whose hours may pass 24."""
    minutes, milliseconds = divmod(round(abs(seconds) * 1000), 60_000)
    text = f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}".removesuffix(".000")
    return Value("time", f"-{text}" if seconds < 0 else text)


def as_typed(formula: str) -> str | None:
    """A formula without the prefixes that only files have. LibreOffice stores a typed TRUE or #N/A as a formula."""
    if formula[1:] in _CONSTANTS:
        return None
    return _FORMULA_NOISE.sub(lambda found: found[1] or found[2] or "", formula)


def _plain_piece(piece: re.Match[str]) -> str:
    if piece["color"]:
        return f"[{piece['color'].capitalize()}]"
    if piece["date"]:
        return piece["date"].lower()
    return " " if piece["gap"] else piece[piece.lastgroup or 0]


def plain_format(code: str) -> str:
    """A number format without the quotes, escapes, locales and letter case in which programs differ."""
    plain = _FORMAT_PIECE.sub(_plain_piece, code)
    return "General" if plain.lower() in ("general", "", "true;true;false") else plain


def address(row: int, column: int) -> str:
    if not (1 <= row <= LAST_ROW and 1 <= column <= LAST_COLUMN):
        raise ValueError(f"no sheet has a cell in row {row} and column {column}")
    return f"{get_column_letter(column)}{row}"


def area(row: int, column: int, rows: int, columns: int) -> str:
    return f"{address(row, column)}:{address(row + rows - 1, column + columns - 1)}"


def _worked_out(getter: Callable[["_LeanCell"], str]) -> Any:
    """A field that follows from others, and so drops the value that it is given."""
    return property(getter, lambda _row, _value: None)


class _LeanCell(Cell):
    """Does not keep the three texts that spell its address, which are a quarter of a large workbook's memory."""

    __slots__ = ("file_name",)
    file_name: str

    cell = _worked_out(lambda row: address(row.row_index, row.column_index))
    ref = _worked_out(lambda row: f"{row.file_name}#{row.sheet}!{row.cell}")
    key = _worked_out(lambda row: f"{row.path}#{row.sheet}!{row.cell}")


class Grid:
    """One sheet. Give it its cells, and `close` it."""

    def __init__(self, content: Content, name: str) -> None:
        self.content = content
        self.name = name
        if content.next_number(f"sheet {name}") > 1:
            raise ValueError(f"two sheets are called {name}")
        position = content.next_number("sheet")
        self.sheet = content.add(Sheet, f"sheet {position}", name, sheet=name, position=position)
        # These two are by a cell's address. A file may give links and merges after its cells.
        self._links: dict[str, str] = {}
        self._blanks: dict[str, Traits] = {}
        self._first_place = len(content.rows)
        self._last_cell = (0, 0)
        self._is_in_order = True
        self._hidden_rows: list[range] = []
        self._hidden_columns: set[int] = set()

    def hide_rows(self, first: int, count: int) -> None:
        _extend(self._hidden_rows, range(first, first + count))

    def hide_columns(self, first: int, count: int) -> None:
        columns = range(max(first, 1), min(first + count, LAST_COLUMN + 1))
        self.content.spend(characters=len(columns))
        self._hidden_columns.update(columns)

    def cell(self, row: int, column: int, value: Value, formula: str | None, style: Traits) -> None:
        cell = address(row, column)
        where = f"{self.name}!{cell}"
        self._is_in_order &= (row, column) > self._last_cell
        self._last_cell = (row, column)
        is_row_hidden = bool(self._hidden_rows) and row in self._hidden_rows[-1]
        added = self.content.add(
            _LeanCell,
            where,
            where,
            sheet=self.name,
            cell=cell,
            row_index=row,
            column_index=column,
            type=value.type,
            text=value.text,
            number=value.number,
            formula=formula,
            hidden=is_row_hidden or column in self._hidden_columns,
            **style,
        )
        added.file_name = self.content.name

    def blank(self, cells: str, style: Traits) -> None:
        """An empty cell is no row of `cells`, but its colour can be seen, and its border may be a merged cell's."""
        if style.get("fill") or style.get("borders"):
            self.content.spend(characters=_ENTRY_BYTES)
            self._blanks[cells] = style

    def link(self, cells: str, target: str) -> None:
        for cell in self._addresses_in(cells) if target else ():
            self.content.spend(characters=_ENTRY_BYTES + len(target))
            self._links[cell] = plain_link(target)

    def _addresses_in(self, cells: str) -> list[str]:
        """A range's cells. One that spans whole rows or columns is known by its first."""
        _, rows, columns = cell_range(cells)
        if len(rows) * len(columns) > _LARGEST_RANGE:
            return [cells.partition(":")[0]]
        self.content.spend(characters=len(rows) * len(columns) * _ENTRY_BYTES)
        return [address(row, column) for row, column in product(rows, columns)]

    def _merged_borders(self, first: Cell, cells: str) -> str:
        """Excel stores a merged cell's right and bottom borders in the cells that lie along them."""
        _, rows, columns = cell_range(cells)
        sides = set(first.borders.split())
        for side, (row, column) in {"right": (rows[0], columns[-1]), "bottom": (rows[-1], columns[0])}.items():
            if row <= LAST_ROW and column <= LAST_COLUMN:
                sides |= {side} & set(self._blanks.get(address(row, column), {}).get("borders", "").split())
        return " ".join(side for side in SIDES if side in sides)

    def _list_blanks(self) -> None:
        """A cell that a merge covers shows no colour of its own."""
        for cells in self.sheet.merged if self._blanks else ():
            for covered in self._addresses_in(cells)[1:]:
                self._blanks.pop(covered, None)
        for cells, style in self._blanks.items():
            if style.get("fill"):
                self.content.unread(FILLED_BLANK + style["fill"], f"{self.name}!{cells}", b"")

    def _put_in_order(self) -> None:
        """Some libraries write cells in any order. One that is written twice would be two answers."""
        own = self.content.rows[self._first_place :]
        cells = sorted((row for row in own if isinstance(row, Cell)), key=attrgetter("row_index", "column_index"))
        for cell, following in pairwise(cells):
            if cell.cell == following.cell:
                raise ValueError(f"it has the cell {self.name}!{cell.cell} twice")
        self.content.rows[self._first_place :] = [*cells, *(row for row in own if not isinstance(row, Cell))]

    def close(self) -> None:
        if not self._is_in_order:
            self._put_in_order()
        columns: list[range] = []
        for column in sorted(self._hidden_columns):
            _extend(columns, range(column, column + 1))
        self.sheet.hidden_columns = [f"{get_column_letter(run[0])}:{get_column_letter(run[-1])}" for run in columns]
        self.sheet.hidden_rows = [f"{run.start}:{run.stop - 1}" for run in self._hidden_rows]
        self.sheet.merged.sort()
        merged = {cells.partition(":")[0]: cells for cells in self.sheet.merged}
        for row in self.content.rows[self._first_place :] if merged or self._links else ():
            if isinstance(row, Cell):
                row.merged = merged.get(row.cell)
                row.link = self._links.get(row.cell)
                if row.merged:
                    row.borders = self._merged_borders(row, row.merged)
        self._list_blanks()


def _extend(runs: list[range], run: range) -> None:
    if runs and runs[-1].stop == run.start:
        runs[-1] = range(runs[-1].start, run.stop)
    else:
        runs.append(run)
