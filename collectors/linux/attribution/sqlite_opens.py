"""Tells reading a database from writing it. SQLite opens it for writing either way, and a trace shows the open."""

import re

from afteraction.collectors.linux.attribution.actors import Family
from afteraction.collectors.linux.attribution.trace import Traced
from afteraction.schemas.attribution import LoggedProcess

_FLAGS = "O_RDWR|O_CREAT|O_NOFOLLOW"
_SIDE_FILES = ("-journal", "-wal", "-shm")
_READS = r"\s*(select\b|with\b|pragma\s+table_|\.(tables|schema|dump|backup|mode|headers?)\b)"
_WRITES = re.compile(r"\b(insert\s|update\s|delete\s+from|replace\s+into|create\s|drop\s|alter\s|vacuum\b)", re.I)
_SQL_LITERAL = re.compile(r"'[^']*'")
_SHELL_RUNS_MORE = re.compile(r"(^|\s)(\.(read|import|restore|clone)|--?(init|cmd))\b")
_PYTHON_RUNS_MORE = re.compile(r"\b(getattr|eval|exec|vars|operator|inspect|ctypes|backup|deserialize|blobopen)\b|__")


def is_by_sqlite(change: Traced) -> bool:
    flags = change.attrs.get("flags") or ""
    return is_side_file(change) or (flags.startswith(_FLAGS) and "O_TRUNC" not in flags)


def is_side_file(change: Traced) -> bool:
    return change.path.endswith(_SIDE_FILES)


def writes(change: Traced, family: Family, *, has_side_file: bool) -> bool | None:
    """None if that cannot be told."""
    process = family.processes.get(change.process_id)
    if process is None or change.path.endswith("-journal") or change.kind not in ("file.open", "file.unlink"):
        return True
    line = process.command_line or ""
    if _WRITES.search(_SQL_LITERAL.sub("''", line) if process.name == "sqlite3" else line):
        return True
    # In WAL mode, a reader makes and removes the side files too.
    if not process.attrs.get("truncated") and (_is_reading_shell(process, family) or _is_reading_python(process)):
        return False
    # A write with no side file is rare, but one pragma is all that it takes.
    return True if has_side_file or is_side_file(change) else None


def _is_reading_shell(process: LoggedProcess, family: Family) -> bool:
    """Given a statement after the database's name, the sqlite3 program reads none from its input."""
    arguments = process.attrs.get("args") or ()
    if process.executable != "/usr/bin/sqlite3" or len(arguments) < 3 or arguments[-2].startswith("-"):
        return False
    has_start_up_file = any(path.endswith("/.sqliterc") for path in family.written_us)
    runs_more = has_start_up_file or _SHELL_RUNS_MORE.search(process.command_line or "")
    return bool(re.match(_READS, arguments[-1], re.I)) and not runs_more


def _is_reading_python(process: LoggedProcess) -> bool:
    """Inline code that is all in sight, and whose every statement is a literal that reads."""
    command = process.commands[0] if process.commands else None
    if command is None or command.language != "python" or not command.code or command.unseen:
        return False
    line = process.command_line or ""
    reading_calls = re.findall(rf"""\.execute\(\s*["']+{_READS}""", line, re.I)
    return len(reading_calls) == line.count("execute") > 0 and not _PYTHON_RUNS_MORE.search(command.code)
