"""Excel workbooks (ECMA-376, SpreadsheetML).

openpyxl gives a cell's formula or its value but never both, and fills in a sheet's stated dimensions. So the cells are
streamed here, and openpyxl moves shared formulas and turns numbers into dates.
"""

from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, time

from openpyxl.formula.tokenizer import TokenizerError
from openpyxl.formula.translate import Translator, TranslatorError
from openpyxl.utils.cell import coordinate_to_tuple
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH, from_excel
from openpyxl.utils.escape import unescape

from afteraction.collectors.documents import grid, summaries
from afteraction.collectors.documents.content import Content
from afteraction.collectors.documents.grid import UNKNOWN, Grid, Value
from afteraction.collectors.documents.package import Element, Package, attributes, is_on, tag_of
from afteraction.collectors.documents.theme import Theme
from afteraction.collectors.documents.xlsx_styles import CellStyle, RuleLooks, cell_styles
from afteraction.schemas.document_rows import Cell

_DAY_S = 86_400
_UNREAD = {
    "conditionalFormatting": "conditional format",
    "dataValidation": "validation",
    "autoFilter": "filter",
    "sheetProtection": "protection",
    "sparklineGroup": "sparkline",
}


@dataclass(frozen=True)
class _Workbook:
    strings: list[str]
    styles: list[CellStyle]
    epoch: datetime
    looks: RuleLooks


def read(package: Package, content: Content) -> None:
    part = package.related("", "officeDocument")
    root = package.required_xml(part)
    strings = package.related(part, "sharedStrings")
    theme = Theme(package.xml(package.related(part, "theme")))
    styles = package.xml(package.related(part, "styles"))
    workbook = _Workbook(
        strings=_shared_strings(package, strings, content) if package.has(strings) else [],
        styles=cell_styles(styles, theme),
        epoch=MAC_EPOCH if is_on(attributes(root.find("{*}workbookPr")).get("date1904")) else WINDOWS_EPOCH,
        looks=RuleLooks(styles, theme),
    )
    relations = package.relations(part)
    for listed in map(attributes, root.iterfind("{*}sheets/{*}sheet")):
        if not listed.get("id"):
            # Excel lists the module of an old macro as a sheet with no part.
            content.unread("macro", "", listed["name"].encode())
            continue
        sheet = Grid(content, listed["name"])
        sheet.sheet.hidden = listed.get("state", "visible") != "visible"
        _SheetReader(package, relations[listed["id"]].target, workbook, sheet).read()
    if is_on(attributes(root.find("{*}calcPr")).get("fullCalcOnLoad")):
        _forget_placeholders(content)
    for name in root.iterfind("{*}definedNames/{*}definedName"):
        if not name.get("name", "").startswith("_xlnm."):
            cells = name.text or ""
            # LibreOffice respells a name whose cells were deleted.
            summary = "#REF!" if "#REF!" in cells.upper() else name.text
            content.unread("named range", name.get("name", ""), cells.encode(), summary)


def _forget_placeholders(content: Content) -> None:
    """A library that computes nothing, such as XlsxWriter, stores 0 for every formula and asks the app to compute."""
    formulas = [row for row in content.rows if isinstance(row, Cell) and row.formula]
    if all(cell.text in ("0", "00:00:00", None) for cell in formulas):
        for cell in formulas:
            cell.type = cell.text = cell.number = None


def _shared_strings(package: Package, part: str, content: Content) -> list[str]:
    strings = []
    for item in package.stream(part, "si"):
        strings.append(_string(item))
        # An empty one takes memory too.
        content.spend(characters=8)
    return strings


def _string(item: Element) -> str:
    """The text of a plain or rich string, without its phonetic guide."""
    pieces = []
    for child in item:
        if tag_of(child) == "t":
            pieces.append(child.text or "")
        elif tag_of(child) == "r":
            pieces.append(child.findtext("{*}t") or "")
    return _unescaped("".join(pieces))


def _unescaped(text: str) -> str:
    if "_x" not in text:
        return text
    # Characters are escaped as UTF-16, so an emoji comes in two halves.
    return unescape(text).encode("utf-16", "surrogatepass").decode("utf-16", "replace").replace("\r\n", "\n")


def _position(anchor: Element) -> str:
    """The cells at a drawing's corners. Each save rounds the offsets within them anew."""
    corners = [f"{end.findtext('{*}col')},{end.findtext('{*}row')}" for end in anchor.iterchildren("{*}from", "{*}to")]
    lengths = [str(attributes(length)) for length in anchor.iterchildren("{*}pos", "{*}ext")]
    return " ".join(corners + lengths)


def _restates_bars(rule: Element) -> bool:
    """A data bar is stored a second time, with finer settings, by programs that know Excel 2010's extensions."""
    return rule.get("sqref") is None and {own.get("type") for own in rule.iterfind("{*}cfRule")} == {"dataBar"}


class _SheetReader:
    def __init__(self, package: Package, part: str, workbook: _Workbook, sheet: Grid) -> None:
        self._package = package
        self._part = part
        self._workbook = workbook
        self._grid = sheet
        self._relations = package.relations(part)
        self._shared_formulas: dict[str, Translator] = {}
        self._row = 0

    def read(self) -> None:
        for element in self._package.stream(self._part, "row", "col", "pane", "mergeCell", "hyperlink", *_UNREAD):
            if tag_of(element) == "row":
                self._read_row(element)
            else:
                self._read_setting(element)
        self._grid.close()
        content, name = self._grid.content, self._grid.name
        for kind, target in self._relations.values():
            if kind == "comments":
                for comment in self._package.xml(target).iterfind("{*}commentList/{*}comment"):
                    content.aside("comment", f"{name}!{comment.get('ref')}", map(_string, comment))
            elif kind == "drawing":
                self._read_drawing(target)
            else:
                content.show(target, name)

    def _read_drawing(self, part: str) -> None:
        content, name = self._grid.content, self._grid.name
        relations = self._package.relations(part)
        for anchor in self._package.xml(part).iter("{*}twoCellAnchor", "{*}oneCellAnchor", "{*}absoluteAnchor"):
            for shape in anchor.iter("{*}sp", "{*}cxnSp"):
                content.unread("drawing", name, shape)
            for shown in anchor.iter("{*}chart", "{*}blip"):
                written = attributes(shown)
                if relation := relations.get(written.get("id") or written.get("embed", "")):
                    content.show(relation.target, name, _position(anchor))

    def _read_setting(self, element: Element) -> None:
        tag, written = tag_of(element), attributes(element)
        sheet = self._grid
        if tag == "col" and is_on(written.get("hidden")):
            sheet.hide_columns(int(written["min"]), int(written["max"]) - int(written["min"]) + 1)
        elif tag == "pane" and written.get("state", "").startswith("frozen"):
            rows, columns = (int(float(written.get(name, 0))) for name in ("ySplit", "xSplit"))
            sheet.sheet.frozen = grid.address(rows + 1, columns + 1)
        elif tag == "mergeCell":
            sheet.content.spend(rows=1)
            sheet.sheet.merged.append(written["ref"])
        elif tag == "hyperlink" and "ref" in written:
            target = self._relations[written["id"]].target if "id" in written else ""
            if "location" in written:
                target += f"#{written['location']}"
            sheet.link(written["ref"], target)
        elif tag in _UNREAD and not _restates_bars(element):
            summary = summaries.of_sheet_rule(element, self._workbook.looks)
            sheet.content.unread(_UNREAD[tag], sheet.name, element, summary)

    def _read_row(self, row: Element) -> None:
        # A row or a cell with no address follows the one before.
        self._row = int(row.get("r") or self._row + 1)
        if is_on(row.get("hidden")):
            self._grid.content.spend(characters=100)
            self._grid.hide_rows(self._row, 1)
        column = 0
        for cell in row.iterchildren("{*}c"):
            written = cell.get("r")
            column = coordinate_to_tuple(written)[1] if written and written[-1].isdigit() else column + 1
            self._read_cell(cell, column)

    def _read_cell(self, cell: Element, column: int) -> None:
        style = self._workbook.styles[int(cell.get("s") or 0)]
        kind = cell.get("t", "n")
        stored = formula = None
        for child in cell:
            tag = tag_of(child)
            if tag == "v":
                stored = _unescaped(child.text or "")
            elif tag == "is":
                stored = _string(child)
            elif tag == "f":
                formula = self._formula(child, grid.address(self._row, column))
        value = self._value(kind, stored, style)
        if formula or value.text:
            self._grid.cell(self._row, column, value, formula, style.traits)
        else:
            self._grid.blank(grid.address(self._row, column), style.traits)

    def _formula(self, element: Element, cell: str) -> str | None:
        formula = f"={element.text or ''}"
        if element.get("t") == "shared":
            group = element.get("si", "")
            try:
                if element.text:
                    self._shared_formulas[group] = Translator(formula, cell)
                else:
                    formula = self._shared_formulas[group].translate_formula(cell)
            except (TokenizerError, TranslatorError) as error:
                raise ValueError(f"the formula in {cell} cannot be filled in: {error}") from None
        return None if formula == "=" else grid.as_typed(formula)

    def _value(self, kind: str, stored: str | None, style: CellStyle) -> Value:
        if stored is None or (not stored and kind != "str"):
            return UNKNOWN
        if kind == "n":
            return self._number(stored, style)
        if kind == "s":
            return Value("text", self._workbook.strings[int(stored)])
        if kind == "b":
            return grid.boolean_value(is_on(stored))
        if kind == "d" and "-" in stored:
            return grid.date_value(datetime.fromisoformat(stored).replace(tzinfo=None))
        if kind == "d":
            return Value("time", time.fromisoformat(stored).isoformat())
        return Value("error" if kind == "e" else "text", stored)

    def _number(self, stored: str, style: CellStyle) -> Value:
        value = grid.number_value(stored)
        if value.number is None or not (style.is_date or style.is_duration):
            return value
        # A number that is too large for a date stays a number.
        with suppress(OverflowError):
            if style.is_duration or 0 <= value.number < 1:
                return grid.time_value(value.number * _DAY_S)
            moment = from_excel(value.number, self._workbook.epoch)
            if isinstance(moment, datetime):
                return grid.date_value(moment)
        return value
