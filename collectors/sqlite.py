"""Reads an untrusted SQLite file with its WAL, from a scratch copy, so that the evidence is never touched.

File format: https://www.sqlite.org/fileformat2.html
"""

import shutil
import sqlite3
import struct
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, TypeVar

from afteraction.collectors.source import Notes
from afteraction.schemas import limits
from afteraction.schemas.encoding import decode_utf8
from afteraction.schemas.errors import Unreadable

T = TypeVar("T")

MAGIC = b"SQLite format 3\0"
SIDE_FILES = ("-wal", "-journal")
_WAL_MAGICS = (b"\x37\x7f\x06\x82", b"\x37\x7f\x06\x83")
_WAL_HEADER_BYTES = 32
_FRAME_HEADER_BYTES = 24
# Android defines these itself. Rows are read in row id order, so a stand-in's order never matters.
_ANDROID_COLLATIONS = ("PHONEBOOK", "LOCALIZED", "UNICODE")


class Fields:
    """One row. SQLite lets any column hold any type, so each getter converts, or raises ValueError.

    A column that the table lacks reads as None, like a NULL.
    """

    __slots__ = ("_positions", "_prefix", "_values")

    def __init__(self, prefix: str, positions: dict[str, int], values: tuple[Any, ...]) -> None:
        self._prefix, self._positions, self._values = prefix, positions, values

    @property
    def rowid(self) -> int:
        return int(self._values[0])

    @property
    def ref(self) -> str:
        return f"{self._prefix}{self._values[0]}"

    def value(self, column: str) -> Any:
        position = self._positions.get(column)
        return None if position is None else self._values[position]

    def text(self, column: str) -> str | None:
        value = self.value(column)
        if value is None or type(value) is str:
            return value
        return decode_utf8(value) if type(value) is bytes else str(value)

    def integer(self, column: str) -> int | None:
        value = self.value(column)
        if value is None or type(value) is int:
            return value
        if value == "":
            return None
        try:
            number = int(value)
        except (ValueError, OverflowError):
            number = None
        if number is None or abs(number) >= 2**63:
            raise ValueError(f"{column} holds {str(value)[:40]!r}, which is not a whole number")
        return number

    def blob(self, column: str) -> bytes | None:
        """The column's bytes. For a TEXT value that is not UTF-8, name the column in `as_bytes` too."""
        value = self.value(column)
        return value if value is None or type(value) is bytes else str(value).encode()


class Database:
    """Only real tables are read, and only by plain scans: nothing that the file's author wrote is run."""

    def __init__(self, connection: sqlite3.Connection, name: str, notes: Notes) -> None:
        self.name = name
        self._connection = connection
        self._notes = notes
        self._bytes_left = limits.SQLITE_BYTES.value
        listed = connection.execute("SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage > 0")
        self._tables = {str(table).lower(): str(table) for (table,) in listed}
        self._columns: dict[str, dict[str, str]] = {}

    @property
    def tables(self) -> list[str]:
        return sorted(self._tables.values())

    def has(self, table: str, *columns: str) -> bool:
        """Whether the table exists, with all these columns. Names match in any letter case."""
        return table.lower() in self._tables and all(column.lower() in self._columns_of(table) for column in columns)

    def require(self, what: str, table: str, *columns: str) -> None:
        """Raises Unreadable unless the table has these columns. `what` names the kind of database expected."""
        if self.has(table, *columns):
            return
        absent = [column for column in columns if not self.has(table, column)]
        lack = f"table {table} has no column {', '.join(absent)}" if self.has(table) else f"it has no table {table}"
        raise Unreadable(f"{self.name} is not {what} of a known schema: {lack}; check its kind and its app's version")

    def rows(self, table: str, columns: Iterable[str], *, as_bytes: Iterable[str] = ()) -> Iterator[Fields]:
        """The table's rows in row id order, with those of `columns` that it has. A table that is absent has none."""
        if not self.has(table):
            return
        known = self._columns_of(table)
        present = [column for column in columns if column.lower() in known]
        raw = set(as_bytes)
        selected = [f"CAST({_quoted(c)} AS BLOB)" if c in raw else _quoted(c) for c in present]
        positions = {column: position for position, column in enumerate(present, 1)}
        prefix = f"{self.name}#{self._tables[table.lower()]}/"
        for values in self._scan(table, selected):
            self._bytes_left -= sum([len(value) if type(value) in (str, bytes) else 8 for value in values])
            if self._bytes_left < 0:
                raise Unreadable(limits.SQLITE_BYTES.exceeded(self.name))
            yield Fields(prefix, positions, values)

    def read(
        self, table: str, columns: Iterable[str], convert: Callable[[Fields], T | None], *, as_bytes: Iterable[str] = ()
    ) -> list[T]:
        """What `convert` makes of each row. A row for which it raises ValueError becomes a problem."""
        converted = []
        for fields in self.rows(table, columns, as_bytes=as_bytes):
            try:
                if (item := convert(fields)) is not None:
                    converted.append(item)
            except ValueError as error:
                self._notes.problem(fields.ref, str(error))
        return converted

    def column_names(self, table: str) -> list[str]:
        return list(self._columns_of(table).values())

    def _scan(self, table: str, selected: list[str]) -> Iterator[tuple[Any, ...]]:
        tail = "".join(f", {column}" for column in selected) + f" FROM {_quoted(table)} NOT INDEXED"
        try:
            return self._connection.execute(f"SELECT _rowid_{tail}")
        except sqlite3.OperationalError as error:
            if "_rowid_" not in str(error):
                raise
        # A table WITHOUT ROWID is numbered by position.
        return self._connection.execute(f"SELECT row_number() OVER (){tail}")

    def _columns_of(self, table: str) -> dict[str, str]:
        if table not in self._columns:
            # table_info leaves out generated columns, whose expressions would run when read.
            described = self._connection.execute(f"PRAGMA table_info({_quoted(table)})")
            self._columns[table] = {str(row[1]).lower(): str(row[1]) for row in described}
        return self._columns[table]


def _quoted(identifier: str) -> str:
    return "`" + identifier.replace("`", "``") + "`"


@contextmanager
def open_database(path: Path, name: str, notes: Notes) -> Iterator[Database]:
    """Opens a copy of the file at `path`, which refs call `name`. Any damage met inside raises Unreadable."""
    _check_header(path, name)
    deadline = time.monotonic() + limits.SQLITE_SECONDS.value
    try:
        with _connect(path, name, notes) as connection:
            connection.set_progress_handler(lambda: time.monotonic() > deadline, 100_000)
            yield Database(connection, name, notes)
    except (sqlite3.Error, UnicodeDecodeError) as error:
        if time.monotonic() > deadline:
            raise Unreadable(limits.SQLITE_SECONDS.exceeded(name)) from None
        raise Unreadable(f"{name} is damaged ({error}); copy it again, with its -wal, while its app is idle") from None


def _check_header(path: Path, name: str) -> None:
    if not path.is_file():
        raise Unreadable(f"{name} is {'a folder' if path.is_dir() else 'not there'}; give the SQLite file itself")
    with path.open("rb") as stream:
        header = stream.read(100)
    if not header.startswith(MAGIC):
        start = header[:60].decode("ascii", "replace").strip()
        hint = f"it starts with {start!r}" if start.isascii() and start.isprintable() else "it may be encrypted"
        raise Unreadable(f"{name} is not a SQLite database ({hint if header else 'it is empty'}); copy it again")
    page_bytes = int.from_bytes(header[16:18])
    # SQLite reads the missing end of a last page as zeros, without complaint.
    if len(header) < 100 or path.stat().st_size % max(512, 65536 if page_bytes == 1 else page_bytes):
        raise Unreadable(f"{name} is cut short in the middle of a page; copy it again")


@contextmanager
def _connect(path: Path, name: str, notes: Notes) -> Iterator[sqlite3.Connection]:
    sides = [side for suffix in SIDE_FILES if (side := Path(f"{path}{suffix}")).is_file() and side.stat().st_size]
    if not sides:
        # With nothing to fold in, `immutable` reads the file in place and creates nothing beside it.
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?immutable=1", uri=True)) as connection:
            yield _configured(connection)
        return
    with tempfile.TemporaryDirectory(prefix="afteraction-") as scratch:
        for file in (path, *sides):
            shutil.copyfile(file, Path(scratch, file.name))
        with closing(sqlite3.connect(Path(scratch, path.name))) as connection:
            _configured(connection).execute("PRAGMA synchronous = OFF")
            wal = Path(f"{path}-wal")
            if wal in sides and (fault := _wal_fault(wal, connection)):
                notes.unreliable = f"{name}-wal {fault}, so the newest changes may be missing; copy both again"
                notes.problem(f"{name}-wal", notes.unreliable)
            yield connection


def _configured(connection: sqlite3.Connection) -> sqlite3.Connection:
    connection.text_factory = decode_utf8
    connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, min(limits.SQLITE_BYTES.value + 4096, 1 << 30))
    for collation in _ANDROID_COLLATIONS:
        connection.create_collation(collation, lambda left, right: (left > right) - (left < right))
    connection.execute("PRAGMA trusted_schema = OFF")
    connection.execute("PRAGMA cell_size_check = ON")
    return connection


def _wal_fault(wal: Path, connection: sqlite3.Connection) -> str | None:
    """What is wrong with a WAL. SQLite itself stops at the damage and shows an older state without a word."""
    size = wal.stat().st_size
    with wal.open("rb") as stream:
        header = stream.read(_WAL_HEADER_BYTES)
        if len(header) < _WAL_HEADER_BYTES or not header.startswith(_WAL_MAGICS):
            return "is not a write-ahead log"
        frame_bytes = _FRAME_HEADER_BYTES + max(512, struct.unpack_from(">I", header, 8)[0])
        committed = 0
        for frame, offset in enumerate(range(_WAL_HEADER_BYTES, size, frame_bytes), 1):
            stream.seek(offset)
            frame_header = stream.read(_FRAME_HEADER_BYTES)
            # Frames with another salt are left over from before the last checkpoint.
            if len(frame_header) == _FRAME_HEADER_BYTES and frame_header[8:16] != header[16:24]:
                continue
            if offset + frame_bytes > size:
                return "is cut short"
            if any(frame_header[4:8]):
                committed = frame
    _, recovered, _ = connection.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchone()
    return "is damaged" if max(recovered, 0) < committed else None
