"""Reads an untrusted SQLite file with its WAL, from a scratch copy, so that the evidence is never touched.

File format: https://www.sqlite.org/fileformat2.html
"""

import re
import shutil
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from operator import length_hint
from pathlib import Path
from typing import Any, TypeVar

from afteraction.collectors import sqlite_fts, sqlite_wal
from afteraction.collectors.source import Notes
from afteraction.schemas import limits, times
from afteraction.schemas.errors import Unreadable
from afteraction.system.scratch import scratch_folder

T = TypeVar("T")

_STEPS_A_SECOND = 5_000_000
_STEPS_A_CALL = 100_000
MAGIC = b"SQLite format 3\0"
SIDE_FILES = ("-wal", "-journal")
_JOURNAL_MAGIC = bytes.fromhex("d9d505f920a163d7")
_SURROGATES = re.compile(rb"(?>\xed[\xa0-\xbf][\x80-\xbf])++")
_ROWID_NAMES = ("_rowid_", "rowid", "oid")
_OWN_COLLATIONS = ("BINARY", "NOCASE", "RTRIM")
# How `table_xinfo` marks a generated column that is not stored. Its expression would run when it is read.
_COMPUTED_WHEN_READ = 2
# SQLite's clock is in UTC, unless a modifier moves it. A date function with no time is given the present one.
_THE_PRESENT = re.compile(r"(?<!')\bcurrent_(timestamp|date)\b|[(,]\s*['\"]now['\"]|datetime\(\)|strftime\('[^']*'\)")
_MOVED_FROM_UTC = re.compile(r"localtime|\d (hour|minute)")


def stored_text(data: bytes) -> str:
    """Decodes a database's UTF-8. What is not UTF-8 becomes U+FFFD.

    Android may write an emoji as two three-byte surrogates, which are joined. One that stands alone is half an emoji.
    """
    try:
        return data.decode()
    except UnicodeDecodeError:
        return _SURROGATES.sub(_as_utf8, data).decode(errors="replace")


def _as_utf8(surrogates: re.Match[bytes]) -> bytes:
    units = surrogates[0].decode("utf-8", "surrogatepass").encode("utf-16-le", "surrogatepass")
    return units.decode("utf-16-le", "replace").encode()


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
        position = self._positions.get(column)
        value = None if position is None else self._values[position]
        if value is None or type(value) is str:
            return value
        return stored_text(value) if type(value) is bytes else str(value)

    def integer(self, column: str) -> int | None:
        position = self._positions.get(column)
        value = None if position is None else self._values[position]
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

    def time(self, column: str, unit_us: int) -> times.Micros | None:
        """The instant in a column that counts units since 1970."""
        count = self.integer(column)
        return None if count is None else times.from_unix(count, unit_us)

    def blob(self, column: str) -> bytes | None:
        """The column's bytes. For a TEXT value that is not UTF-8, name the column in `as_bytes` too."""
        value = self.value(column)
        return value if value is None or type(value) is bytes else str(value).encode()


@dataclass(frozen=True)
class _Column:
    name: str
    # The plain table that holds it, and its name there. They differ from its own for a full-text table.
    stored_in: str
    stored_as: str
    # The SQL of its default value.
    default: str


class Database:
    """Only real tables are read, and only by plain scans: nothing that the file's author wrote is run."""

    def __init__(self, connection: sqlite3.Connection, name: str, notes: Notes) -> None:
        self.name = name
        self._connection = connection
        self._notes = notes
        self._bytes_left = limits.SQLITE_BYTES.value
        # The statement decides what an entry is. A virtual table could read from a view, and so run it.
        listed = connection.execute("SELECT name FROM sqlite_master WHERE type = 'table' AND sql LIKE 'CREATE TABLE%'")
        self._tables = {str(table).lower(): str(table) for (table,) in listed}
        virtual = connection.execute("SELECT name, sql FROM sqlite_master WHERE sql LIKE 'CREATE VIRTUAL TABLE%'")
        self._virtual = {str(table).lower(): (str(table), str(statement)) for table, statement in virtual}
        self._columns: dict[str, dict[str, _Column]] = {}
        self._read_tables: set[str] = set()
        self._stand_ins: set[str] = set()

    @property
    def tables(self) -> list[str]:
        return sorted(self._tables.values())

    @property
    def unread_tables(self) -> list[str]:
        """The tables whose rows nobody has asked for."""
        return [table for table in self.tables if table.lower() not in self._read_tables]

    def has_all(self, columns_by_table: Mapping[str, Iterable[str]]) -> bool:
        """Whether each of these tables exists, with its columns."""
        return all(self.has(table, *columns) for table, columns in columns_by_table.items())

    def has_rows(self, table: str) -> bool:
        """Whether the table exists and is not empty. This does not count as reading it."""
        return self.has(table) and any(self._scan(table, []))

    def has(self, table: str, *columns: str) -> bool:
        """Whether the table exists, with all these columns. Names match in any letter case."""
        exists = table.lower() in self._tables or bool(self._columns_of(table))
        return exists and all(column.lower() in self._columns_of(table) for column in columns)

    def require(self, what: str, table: str, *columns: str) -> None:
        """Raises Unreadable unless the table has these columns. `what` names the kind of database expected."""
        if self.has(table, *columns):
            return
        if table.lower() in self._virtual and not self.has(table):
            raise Unreadable(f"{self.name} has no rows of its own for the virtual table {table}; read a plain table")
        absent = [column for column in columns if not self.has(table, column)]
        lack = f"table {table} has no column {', '.join(absent)}" if self.has(table) else f"it has no table {table}"
        raise Unreadable(f"{self.name} is not {what} of a known schema: {lack}; check its kind and its app's version")

    def rows(self, table: str, columns: Iterable[str], *, as_bytes: Iterable[str] = ()) -> Iterator[Fields]:
        """The table's rows in row id order, with those of `columns` that it has. A table that is absent has none."""
        if not self.has(table):
            return
        self._read_tables.add(table.lower())
        known = self._columns_of(table)
        present = [column for column in columns if column.lower() in known]
        raw = set(as_bytes)
        selected = []
        for column in present:
            stored = _quoted(known[column.lower()].stored_as)
            selected.append(f"CAST({stored} AS BLOB)" if column in raw else stored)
        positions = {column: position for position, column in enumerate(present, 1)}
        spelling = self._tables.get(table.lower()) or self._virtual[table.lower()][0]
        prefix = f"{self.name}#{spelling}/"
        row_bytes = 8 * (len(selected) + 1)
        last_rowid = -(2**63) - 1
        for values in self._scan(table, selected):
            if values[0] <= last_rowid:
                raise sqlite3.DatabaseError(f"the rows of {table} are out of order")
            last_rowid = values[0]
            self._bytes_left -= sum(map(length_hint, values), row_bytes)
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

    def last_id(self, table: str) -> int | None:
        """The highest row id that a table with AUTOINCREMENT has given out, or None if that is not recorded."""
        for fields in self.rows("sqlite_sequence", ("name", "seq")):
            if fields.value("name") == table and isinstance(last := fields.value("seq"), int):
                return last
        return None

    def column_names(self, table: str) -> list[str]:
        return [column.name for column in self._columns_of(table).values()]

    def defaults_to_utc(self, table: str, column: str) -> bool:
        """Whether SQLite fills the column with the present time in UTC, as DEFAULT CURRENT_TIMESTAMP does."""
        described = self._columns_of(table).get(column.lower())
        default = described.default.lower() if described else ""
        return bool(_THE_PRESENT.search(default)) and not _MOVED_FROM_UTC.search(default)

    def _scan(self, table: str, selected: list[str]) -> Iterator[tuple[Any, ...]]:
        table = next((column.stored_in for column in self._columns_of(table).values()), table)
        tail = "".join(f", {column}" for column in selected) + f" FROM {_quoted(table)} NOT INDEXED"
        # A column, even a generated one, can take any of the row id's names for itself.
        taken = {str(row[1]).lower() for row in self._connection.execute(f"PRAGMA table_xinfo({_quoted(table)})")}
        if rowid := next((name for name in _ROWID_NAMES if name not in taken), None):
            try:
                return self._connection.execute(f"SELECT {rowid}{tail}")
            except sqlite3.OperationalError as error:
                if rowid not in str(error):
                    raise
        # A table WITHOUT ROWID is numbered by position.
        self._stand_in_for_collations(table)
        rows = self._connection.execute(f"SELECT NULL{tail}")
        return ((position, *values[1:]) for position, values in enumerate(rows, 1))

    def _stand_in_for_collations(self, table: str) -> None:
        """SQLite opens a table WITHOUT ROWID only if its key's collations exist, though a scan compares nothing."""
        key = self._connection.execute(f"PRAGMA index_xinfo({_quoted(table)})").fetchall()
        for collation in {str(row[4]) for row in key}:
            if collation.upper() not in (*_OWN_COLLATIONS, *self._stand_ins):
                self._stand_ins.add(collation.upper())
                self._connection.create_collation(collation, lambda left, right: (left > right) - (left < right))

    def _columns_of(self, table: str) -> dict[str, _Column]:
        """The columns that can be read, by their names in lower case."""
        if table not in self._columns:
            is_plain = table.lower() in self._tables
            columns = self._plain_columns(table) if is_plain else self._full_text_columns(table)
            self._columns[table] = {column.name.lower(): column for column in columns}
        return self._columns[table]

    def _plain_columns(self, table: str) -> Iterator[_Column]:
        for _, name, _, _, default, _, hidden in self._connection.execute(f"PRAGMA table_xinfo({_quoted(table)})"):
            if hidden != _COMPUTED_WHEN_READ:
                yield _Column(str(name), table, str(name), default or "")

    def _full_text_columns(self, table: str) -> Iterator[_Column]:
        if table.lower() not in self._virtual:
            return
        content = sqlite_fts.content_of(*self._virtual[table.lower()])
        if content is None or content.table.lower() not in self._tables:
            return
        stored = self._columns_of(content.table)
        for name, stored_as in content.columns.items():
            if stored_as.lower() in stored:
                yield replace(stored[stored_as.lower()], name=name)


@dataclass
class _Budget:
    """Counts SQLite's steps, not seconds, so that a paused or busy machine gives the same result."""

    steps: int

    def spend(self) -> bool:
        self.steps -= _STEPS_A_CALL
        return self.steps < 0


def _quoted(identifier: str) -> str:
    return "`" + identifier.replace("`", "``") + "`"


@contextmanager
def open_database(path: Path, name: str, notes: Notes) -> Iterator[Database]:
    """Opens a copy of the file at `path`, which refs call `name`. Any damage met inside raises Unreadable."""
    _check_header(path, name)
    budget = _Budget(limits.SQLITE_SECONDS.value * _STEPS_A_SECOND)
    try:
        with _connect(path, name, notes) as connection:
            connection.set_progress_handler(budget.spend, _STEPS_A_CALL)
            yield Database(connection, name, notes)
    except sqlite3.DataError:
        raise Unreadable(limits.SQLITE_BYTES.exceeded(name)) from None
    except (sqlite3.Error, UnicodeDecodeError) as error:
        if budget.steps < 0:
            raise Unreadable(limits.SQLITE_SECONDS.exceeded(name)) from None
        raise Unreadable(f"{name} is damaged ({error}); copy it again, with its -wal, while its app is idle") from None


def is_database(path: Path, test: Callable[[Database], bool]) -> bool:
    """Whether `path` is a SQLite file that can be opened and passes `test`."""
    try:
        with open_database(path, path.name, Notes()) as database:
            return test(database)
    except Unreadable:
        return False


def _check_header(path: Path, name: str) -> None:
    if not path.is_file():
        raise Unreadable(f"{name} is {'a folder' if path.is_dir() else 'not there'}; give the SQLite file itself")
    with path.open("rb") as stream:
        header = stream.read(100)
    if not header.startswith(MAGIC):
        start = header[:60].decode("ascii", "replace").strip()
        hint = f"it starts with {start!r}" if start.isascii() and start.isprintable() else "it may be encrypted"
        raise Unreadable(f"{name} is not a SQLite database ({hint if header else 'it is empty'}); copy it again")
    stated_bytes = int.from_bytes(header[16:18])
    pages, rest = divmod(path.stat().st_size, max(512, 65536 if stated_bytes == 1 else stated_bytes))
    # SQLite reads the missing end of a last page as zeros, without complaint.
    if rest:
        raise Unreadable(f"{name} is cut short in the middle of a page; copy it again")
    # The count of pages is valid only while the two change counters agree.
    stated_pages = int.from_bytes(header[28:32]) if header[24:28] == header[92:96] else 0
    if stated_pages > pages and not _side_files_restore(path, range(pages + 1, stated_pages + 1)):
        raise Unreadable(f"{name} is cut short: it has {pages} of its {stated_pages} pages; copy it again")


def _side_files_restore(path: Path, missing_pages: range) -> bool:
    """A commit or checkpoint writes the header first, so a file copied meanwhile can be shorter than it says."""
    wal, journal = Path(f"{path}-wal"), Path(f"{path}-journal")
    if wal.is_file() and wal.stat().st_size:
        logged = sqlite_wal.survey(wal).pages
        return all(page in logged for page in missing_pages)
    return journal.is_file() and journal.stat().st_size > 0


def _check_journal(journal: Path, name: str) -> None:
    """A journal that ends with the magic names a super-journal: any path at all, which SQLite would delete."""
    with journal.open("rb") as stream:
        stream.seek(max(0, journal.stat().st_size - len(_JOURNAL_MAGIC)))
        if stream.read() == _JOURNAL_MAGIC:
            raise Unreadable(f"{name} was copied during a commit to several files; copy it again while its app is idle")


@contextmanager
def _connect(path: Path, name: str, notes: Notes) -> Iterator[sqlite3.Connection]:
    sides = [side for suffix in SIDE_FILES if (side := Path(f"{path}{suffix}")).is_file() and side.stat().st_size]
    if not sides:
        # With nothing to fold in, `immutable` reads the file in place and creates nothing beside it.
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?immutable=1", uri=True)) as connection:
            yield _configured(connection)
        return
    if (journal := Path(f"{path}-journal")) in sides:
        _check_journal(journal, name)
    with scratch_folder() as scratch:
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
    connection.text_factory = stored_text
    connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, min(limits.SQLITE_BYTES.value + 4096, 1 << 30))
    connection.execute("PRAGMA trusted_schema = OFF")
    connection.execute("PRAGMA cell_size_check = ON")
    return connection


def _wal_fault(wal: Path, connection: sqlite3.Connection) -> str | None:
    """What is wrong with a WAL. SQLite itself stops at the damage and shows an older state without a word."""
    found = sqlite_wal.survey(wal)
    if found.fault:
        return found.fault
    _, recovered, _ = connection.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchone()
    return "is damaged" if max(recovered, 0) < found.committed_frames else None
