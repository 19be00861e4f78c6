"""Finds sign-ins in the CSV that the Entra portal or Log Analytics downloads, even after a spreadsheet saved it."""

import csv
import io
from collections.abc import Iterator

from afteraction.collectors.cloud.entra.fields import APP, APP_NAME, SERVICE, TIME, USED, USER, Fields, fields_of, plain
from afteraction.collectors.source import Notes, Source
from afteraction.collectors.streams import whole_text
from afteraction.schemas.errors import Unreadable

_DELIMITERS = ",;\t|"
_MOST_LINES_ABOVE_HEADER = 50


def has_header(text: str) -> bool:
    return _header(text.replace("\r", "\n")) is not None


def _header(text: str) -> tuple[int, str, list[str]] | None:
    """The number of lines above the header, its delimiter and its names."""
    for above, line in enumerate(text.split("\n", _MOST_LINES_ABOVE_HEADER)[:_MOST_LINES_ABOVE_HEADER]):
        if line.lstrip().startswith(("{", "[")) or '":' in line:
            return None
        for delimiter in _DELIMITERS:
            names = [plain(name) for name in line.split(delimiter)] if delimiter in line else []
            if not set(names).isdisjoint(TIME) and not set(names).isdisjoint(APP + APP_NAME) and _is_of_signins(names):
                return above, delimiter, names
    return None


def _is_of_signins(names: list[str]) -> bool:
    return not set(names).isdisjoint(USER + SERVICE + APP)


def signins(source: Source, notes: Notes) -> Iterator[tuple[str, Fields]]:
    # Spreadsheets on old Macs end lines with CR alone.
    text = whole_text(source, notes).replace("\r", "\n")
    header = _header(text)
    if header is None:
        raise Unreadable(f"{source.name} has no header of a sign-in log; download the sign-ins again")
    above, delimiter, names = header
    lines = io.StringIO(text, newline="\n")
    for number in range(1, above + 1):
        if (title := lines.readline().strip(f'{_DELIMITERS}" \n')) and title.lower() != "sep=":
            notes.remark(f"{source.name}:{number}", "text above the header was passed over")
    is_whole = lines.readline().endswith("\n") or text.count('"') % 2 == 0
    if not is_whole or set(names).isdisjoint(APP) or set(names).isdisjoint(USER + SERVICE):
        reason = "the header is cut short, or has no column for the user or the application's id; download all columns"
        notes.lost(f"{source.name}:{above + 1}", reason)
    # Some spreadsheets leave out the empty cells that end a row.
    fewest_cells = 1 + max(index for index, name in enumerate(names) if name in USED)
    for number, cells in _rows(lines, delimiter, above + 2):
        ref = f"{source.name}:{number}"
        if cells is None:
            notes.lost(ref, "the row is cut short, or its quotes do not match")
        elif not "".join(cells).strip() or plain(cells[0]) == names[0] != "":
            continue
        elif len(cells) < fewest_cells or any(cells[len(names) :]) or _is_cut(cells, names, lines, text):
            notes.lost(ref, f"the row has {len(cells)} cells where the header has {len(names)}")
        elif (fields := _fields(names, cells)).keys().isdisjoint(USER + SERVICE + APP + APP_NAME):
            notes.lost(ref, "the row names no user and no application")
        else:
            yield ref, fields


def _fields(names: list[str], cells: list[str]) -> Fields:
    # Of two columns with one name, the first that is filled counts.
    return fields_of({name: cell for name, cell in reversed([*zip(names, cells, strict=False)]) if cell})


def _is_cut(cells: list[str], names: list[str], lines: io.StringIO, text: str) -> bool:
    return len(cells) < len(names) and lines.tell() == len(text) and not text.endswith("\n")


def _rows(lines: io.StringIO, delimiter: str, first_line: int) -> Iterator[tuple[int, list[str] | None]]:
    """Each row with the line that it starts on; None for one that cannot be split."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    while True:
        number = first_line + reader.line_num
        try:
            yield number, next(reader)
        except csv.Error:
            yield number, None
        except StopIteration:
            return
