"""Cells and ranges as a task file writes them: `B3`, `B2:D9`, `B:D`, `2:9` or `Stock!B3`."""

import re
import sys
from typing import NamedTuple

_CORNER = re.compile(r"\$?([A-Z]{1,3})?\$?([1-9][0-9]{0,7})?")


class CellRange(NamedTuple):
    # Empty for any sheet.
    sheet: str
    rows: range
    columns: range

    def holds(self, sheet: str, row: int, column: int) -> bool:
        return self.sheet in ("", sheet) and row in self.rows and column in self.columns


def cell_indexes(cell: str) -> tuple[int, int]:
    """A cell's row and column, from 1. One that it leaves out is 0. Raises ValueError."""
    found = _CORNER.fullmatch(cell.strip().upper())
    if found is None or not any(found.groups()):
        raise ValueError(f"{cell!r} is no cell; write B3, B2:D9, B:D, 2:9 or Stock!B3")
    column = 0
    for letter in found[1] or "":
        column = column * 26 + ord(letter) - ord("A") + 1
    return int(found[2] or 0), column


def cell_range(written: str) -> CellRange:
    """Raises ValueError."""
    sheet, _, cells = written.rpartition("!")
    first, _, last = cells.partition(":")
    rows, columns = zip(cell_indexes(first), cell_indexes(last or first), strict=True)
    return CellRange(sheet.strip("'"), _between(*rows), _between(*columns))


def _between(first: int, last: int) -> range:
    if not last:
        return range(first, sys.maxsize)
    return range(min(first, last), max(first, last) + 1)
