"""OpenDocument spreadsheets (ODF 1.3, part 3), read a row at a time."""

import re
from copy import deepcopy
from datetime import datetime
from functools import cache
from itertools import product

from afteraction.collectors.documents import grid
from afteraction.collectors.documents.content import Content
from afteraction.collectors.documents.grid import LAST_COLUMN, UNKNOWN, Grid, Value
from afteraction.collectors.documents.odf_formats import excel_formula
from afteraction.collectors.documents.odf_spans import is_drawing, lines_in, plain_text
from afteraction.collectors.documents.odf_styles import Styles
from afteraction.collectors.documents.odf_text import list_drawing
from afteraction.collectors.documents.package import Element, Package, attributes, is_on, tag_of

_UNREAD = {
    "conditional-format": "conditional format",
    "content-validation": "validation",
    "database-range": "filter",
    "data-pilot-table": "pivot table",
    "named-range": "named range",
    "named-expression": "named range",
    "sparkline-group": "sparkline",
    "table-source": "external link",
}
_STYLE_GROUPS = ("font-face-decls", "automatic-styles")
_DURATION = re.compile(r"(-?)P(?:(\d+)D)?T?(?:(\d+)H)?(?:(\d+)M)?(?:([\d.]+)S)?")
_LINKED_CELL = re.compile(r"^(#.*)\.([$A-Z]+[0-9]+)$")
_SECONDS_IN = (86_400, 3600, 60, 1)
# More empty cells than this in one style are whole rows or columns, and are listed as one range.
_MOST_BLANKS = 256
_FROZEN_MODE = "2"


def read(package: Package, content: Content) -> None:
    _Reader(package, content).read()


def _repeats(written: dict[str, str], name: str) -> int:
    count = int(written.get(name, 1))
    if count < 1:
        raise ValueError(f"{name} is {count}")
    return count


class _Reader:
    def __init__(self, package: Package, content: Content) -> None:
        self._package = package
        self._content = content
        self._styles = Styles()
        self._styles.learn(package.xml("styles.xml"))
        self._style = cache(self._styles.cell)
        self._frozen = _frozen_cells(package.xml("settings.xml"))
        self._grid: Grid | None = None
        self._row = 1
        self._column_styles: list[str | None] = []

    def read(self) -> None:
        tags = (*_STYLE_GROUPS, "table", "table-column", "table-row", "shapes", *_UNREAD)
        for element in self._package.stream("content.xml", *tags):
            tag = tag_of(element)
            # A table inside a drawing or a cell is no sheet.
            if next(element.iterancestors("{*}frame", "{*}table-cell", "{*}dde-link"), None) is not None:
                continue
            if tag in _STYLE_GROUPS:
                self._styles.learn([deepcopy(element)])
            elif tag == "table-row":
                self._read_row(element, self._sheet_of(element))
            elif tag == "table-column":
                self._read_column(attributes(element), self._sheet_of(element))
            elif tag == "table":
                self._sheet_of(element).close()
                self._grid = None
            elif tag == "shapes":
                for drawing in element:
                    list_drawing(drawing, self._sheet_of(element).name, self._package, self._content)
            else:
                name = attributes(element).get("name", "") if _UNREAD[tag] == "named range" else ""
                self._content.unread(_UNREAD[tag], self._grid.name if self._grid else name, element)

    def _sheet_of(self, element: Element) -> Grid:
        """The sheet that an element is in, which begins with the first of them."""
        if self._grid is None:
            written = attributes(next(element.iterancestors("{*}table"), element))
            self._grid = Grid(self._content, written["name"])
            sheet = self._grid.sheet
            sheet.hidden = self._styles.of("table", written.get("style-name")).get("table.display") == "false"
            sheet.frozen = self._frozen.get(sheet.sheet)
            if is_on(written.get("protected")):
                self._content.unread("protection", sheet.sheet, written.get("protection-key", "").encode())
            self._row, self._column_styles = 1, []
        return self._grid

    def _read_column(self, written: dict[str, str], sheet: Grid) -> None:
        count = min(_repeats(written, "number-columns-repeated"), LAST_COLUMN - len(self._column_styles))
        self._content.spend(characters=count)
        if written.get("visibility", "visible") != "visible":
            sheet.hide_columns(len(self._column_styles) + 1, count)
        self._column_styles += [written.get("default-cell-style-name")] * count

    def _read_row(self, row: Element, sheet: Grid) -> None:
        of_row = attributes(row)
        rows = _repeats(of_row, "number-rows-repeated")
        if of_row.get("visibility", "visible") != "visible":
            sheet.hide_rows(self._row, rows)
        filled = []
        column = 1
        for cell in row:
            written = attributes(cell)
            columns = _repeats(written, "number-columns-repeated")
            style = written.get("style-name") or of_row.get("default-cell-style-name")
            formula = excel_formula(written["formula"]) if "formula" in written else None
            value = self._value(cell, written)
            if formula or value.text:
                self._content.spend(characters=columns)
                for place in range(column, min(column + columns, LAST_COLUMN + 2)):
                    filled.append((place, value, formula, self._style(style or self._column_style(place))))
            elif tag_of(cell) == "table-cell" and column <= LAST_COLUMN:
                self._read_blanks(sheet, column, rows, columns, style or self._column_style(column))
            self._read_extras(cell, written, column, sheet)
            column += columns
        self._content.expect(rows * len(filled))
        for number in range(self._row, self._row + rows) if filled else ():
            for place, value, formula, traits in filled:
                sheet.cell(number, place, value, formula, traits)
        self._row += rows

    def _column_style(self, column: int) -> str | None:
        return self._column_styles[column - 1] if column <= len(self._column_styles) else None

    def _read_blanks(self, sheet: Grid, column: int, rows: int, columns: int, style: str | None) -> None:
        traits = self._style(style)
        if not traits["fill"]:
            return
        if rows * columns > _MOST_BLANKS:
            sheet.blank(grid.area(self._row, column, rows, columns), traits)
            return
        for row, place in product(range(self._row, self._row + rows), range(column, column + columns)):
            sheet.blank(grid.address(row, place), traits)

    def _read_extras(self, cell: Element, written: dict[str, str], column: int, sheet: Grid) -> None:
        """Reads what a cell has besides its value: a merge, a link, a comment or a drawing."""
        rows, columns = _repeats(written, "number-rows-spanned"), _repeats(written, "number-columns-spanned")
        if rows * columns > 1:
            self._content.spend(rows=1)
            sheet.sheet.merged.append(grid.area(self._row, column, rows, columns))
        for child in cell:
            if is_drawing(child):
                list_drawing(child, sheet.name, self._package, self._content, grid.address(self._row, column))
            elif tag_of(child) == "annotation":
                place = f"{sheet.name}!{grid.address(self._row, column)}"
                self._content.aside("comment", place, lines_in(child, self._content))
            elif len(child) and (link := attributes(child.find(".//{*}a")).get("href")):
                sheet.link(grid.address(self._row, column), _LINKED_CELL.sub(r"\1!\2", link))

    def _value(self, cell: Element, written: dict[str, str]) -> Value:
        # LibreOffice's own `value-type` follows the standard one, and differs from it only for an error.
        kind = written.get("value-type")
        if kind == "float" and written.get("value") in ("0", "1") and _shows_boolean(cell, written):
            return grid.boolean_value(written["value"] == "1")
        if kind in ("float", "percentage", "currency") and "value" in written:
            return grid.number_value(written["value"])
        if kind == "boolean":
            return grid.boolean_value(is_on(written["boolean-value"].lower()))
        if kind == "date":
            return grid.date_value(datetime.fromisoformat(written["date-value"]).replace(tzinfo=None))
        if kind == "time":
            return grid.time_value(_seconds(written["time-value"]))
        lines = [plain_text(line, self._content, keeps_spaces=True) for line in cell.iterchildren("{*}p", "{*}h")]
        if kind == "error":
            return Value("error", "\n".join(lines))
        if lines or "string-value" in written:
            return Value("text", written.get("string-value") or "\n".join(lines))
        return UNKNOWN


def _shows_boolean(cell: Element, written: dict[str, str]) -> bool:
    """To LibreOffice a boolean is a number, and it stores one as such unless its cell has a format of its own."""
    return cell.findtext("{*}p") in ("TRUE", "FALSE") or written.get("formula") in ("of:=TRUE()", "of:=FALSE()")


def _seconds(duration: str) -> float:
    found = _DURATION.fullmatch(duration)
    if found is None:
        raise ValueError(f"{duration!r} is no time")
    sign, *counts = found.groups()
    seconds = sum(float(count or 0) * unit for count, unit in zip(counts, _SECONDS_IN, strict=True))
    return -seconds if sign else seconds


def _frozen_cells(settings: Element) -> dict[str, str]:
    """The first cell that scrolls, by the name of each sheet that has frozen rows or columns."""
    frozen = {}
    for sheet in settings.iterfind(".//{*}config-item-map-named/{*}config-item-map-entry"):
        items = {attributes(item).get("name"): item.text or "0" for item in sheet}
        rows, columns = (
            int(items.get(f"{way}SplitPosition", 0)) if items.get(f"{way}SplitMode") == _FROZEN_MODE else 0
            for way in ("Vertical", "Horizontal")
        )
        if rows or columns:
            frozen[attributes(sheet)["name"]] = grid.address(rows + 1, columns + 1)
    return frozen
