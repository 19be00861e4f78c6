"""The time and memory that it takes to read a large workbook."""

import zipfile
from collections.abc import Iterator
from pathlib import Path

import openpyxl

from benchmarks.measuring import Figure, afteraction

_COLUMNS = "ABCDEFGHIJ"
_SHEET = "xl/worksheets/sheet1.xml"


def _row(number: int) -> str:
    """A text, eight numbers and their sum."""
    label = f'<c r="A{number}" t="inlineStr"><is><t>Item {number}</t></is></c>'
    counts = "".join(f'<c r="{column}{number}"><v>{number}.5</v></c>' for column in _COLUMNS[1:-1])
    total = f'<c r="J{number}"><f>SUM(B{number}:I{number})</f><v>{number * 8 + 4}</v></c>'
    return f'<row r="{number}">{label}{counts}{total}</row>'


def _write_workbook(path: Path, cells: int) -> Path:
    empty = path.with_suffix(".empty")
    openpyxl.Workbook().save(empty)
    rows = "".join(map(_row, range(1, cells // len(_COLUMNS) + 1)))
    with zipfile.ZipFile(empty) as parts, zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as book:
        for name in parts.namelist():
            sheet = f"<worksheet><sheetData>{rows}</sheetData></worksheet>"
            book.writestr(name, sheet if name == _SHEET else parts.read(name))
    return path


def documents(scratch: Path, scale: float) -> Iterator[Figure]:
    sizes = (int(100_000 * scale), int(1_000_000 * scale))
    small, large = (afteraction("read", _write_workbook(scratch / f"{cells}.xlsx", cells)) for cells in sizes)
    yield Figure(f"Read a workbook of {sizes[1]:,} cells", large.peak_mb, "MB")
    detail = f"{large.seconds:.1f} s for {sizes[1]:,} cells, {small.seconds:.1f} s for {sizes[0]:,}"
    yield Figure("Ten times the cells", large.seconds / small.seconds, "x the time", detail)
