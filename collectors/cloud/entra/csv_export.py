"""Finds sign-ins in the CSV that the Entra portal or Log Analytics downloads, even after a spreadsheet saved it."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass

from afteraction.collectors.cloud.entra.signin import (
    APP,
    APP_NAME,
    LOCAL_TIME_SUFFIX,
    SERVICE,
    TIME,
    USED,
    USER,
    SignIn,
    plain,
    signin_of,
)
from afteraction.collectors.source import Notes, Source
from afteraction.collectors.streams import whole_text
from afteraction.schemas.errors import Unreadable

_DELIMITERS = ",;\t|"
_MOST_LINES_ABOVE_HEADER = 50
# Log Analytics labels a time column with the zone that its portal shows: `[UTC]`, `[Local Time]` or a zone's name.
_ZONE_LABEL = re.compile(r"\[(?!UTC\])[^\[\]]{1,100}\]", re.IGNORECASE)


@dataclass(frozen=True)
class _Header:
    lines_above: int
    delimiter: str
    # As `plain` spells them.
    names: list[str]

    def has_any(self, wanted: tuple[str, ...]) -> bool:
        return not set(self.names).isdisjoint(wanted)


def has_header(text: str) -> bool:
    return _header(text.replace("\r", "\n")) is not None


def _header(text: str) -> _Header | None:
    """Finds the line that names the columns of a sign-in log."""
    lines = text.split("\n", _MOST_LINES_ABOVE_HEADER)[:_MOST_LINES_ABOVE_HEADER]
    for lines_above, line in enumerate(lines):
        if line.lstrip().startswith(("{", "[")) or '":' in line:
            return None
        # A zone's name can hold commas. Whichever it names, the times are local to it.
        line = _ZONE_LABEL.sub(LOCAL_TIME_SUFFIX, line)
        for delimiter in _DELIMITERS:
            header = _Header(lines_above, delimiter, [plain(name) for name in line.split(delimiter)])
            if header.has_any(TIME) and header.has_any(APP + APP_NAME) and header.has_any(USER + SERVICE + APP):
                return header
    return None


def signins(source: Source, notes: Notes) -> Iterator[tuple[str, SignIn]]:
    """Yields each row as a sign-in, with its ref. Raises Unreadable if there is no header."""
    # Spreadsheets on old Macs end lines with CR alone.
    text = whole_text(source, notes).replace("\r", "\n")
    header = _header(text)
    if header is None:
        raise Unreadable(f"{source.name} has no header of a sign-in log; download the sign-ins again")
    above = header.lines_above
    names = header.names
    lines = io.StringIO(text, newline="\n")
    for number in range(1, above + 1):
        if (title := lines.readline().strip(f'{_DELIMITERS}" \n')) and title.lower() != "sep=":
            notes.remark(f"{source.name}:{number}", "text above the header was passed over")
    is_whole = lines.readline().endswith("\n") or text.count('"') % 2 == 0
    if not is_whole or not header.has_any(APP) or not header.has_any(USER + SERVICE):
        reason = "the header is cut short, or has no column for the user or the application's id; download all columns"
        notes.lost(f"{source.name}:{above + 1}", reason)
    # Some spreadsheets leave out the empty cells that end a row.
    fewest_cells = 1 + max(index for index, name in enumerate(names) if name in USED)
    for number, cells in _rows(lines, header.delimiter, above + 2):
        ref = f"{source.name}:{number}"
        if cells is None:
            notes.lost(ref, "the row is cut short, or its quotes do not match")
        elif not "".join(cells).strip() or plain(cells[0]) == names[0] != "":
            continue
        elif len(cells) < fewest_cells or any(cells[len(names) :]) or _is_cut(cells, names, lines, text):
            notes.lost(ref, f"the row has {len(cells)} cells where the header has {len(names)}")
        elif not (signin := _signin(names, cells)).names_a_party:
            notes.lost(ref, "the row names no user and no application")
        else:
            yield ref, signin


def _signin(names: list[str], cells: list[str]) -> SignIn:
    """Reads a row. Of two columns with one name, the first that is filled counts."""
    record: dict[str, str] = {}
    for name, cell in zip(names, cells, strict=False):
        if cell:
            record.setdefault(name, cell)
    return signin_of(record)


def _is_cut(cells: list[str], names: list[str], lines: io.StringIO, text: str) -> bool:
    """Tells a last row that ends early, with no line end."""
    return len(cells) < len(names) and lines.tell() == len(text) and not text.endswith("\n")


def _rows(lines: io.StringIO, delimiter: str, first_line: int) -> Iterator[tuple[int, list[str] | None]]:
    """Yields each row with the line that it starts on. None stands for a row that cannot be split."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    while True:
        number = first_line + reader.line_num
        try:
            yield number, next(reader)
        except csv.Error:
            yield number, None
        except StopIteration:
            return
