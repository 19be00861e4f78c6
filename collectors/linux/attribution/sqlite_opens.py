"""Tells reading a database from writing it. SQLite opens it for writing either way, and a trace shows the open."""

import re

from afteraction.collectors.linux.attribution.actors import Family
from afteraction.collectors.linux.attribution.trace import Trace, Traced
from afteraction.schemas.attribution import LoggedProcess

_FLAGS = "O_RDWR|O_CREAT|O_NOFOLLOW"
# In WAL mode, a reader makes and removes these too.
_WAL_FILES = ("-wal", "-shm")
_READS = re.compile(r"\s*(select\b|pragma\s+table_|\.(tables|schema|dump|backup|mode|headers?)\b|$)", re.IGNORECASE)
_WRITES = re.compile(r"""(^|[;"'])\s*(insert|update|delete|replace|create|drop|alter|vacuum)\b""", re.IGNORECASE)
_SQL_LITERAL = re.compile(r"'[^']*'")
# The options of the sqlite3 program that only choose how rows are printed.
_OUTPUT_OPTION = re.compile(r"--?(ascii|batch|box|column|csv|(no)?header|json|line|list|markdown|table|tabs)")
_PYTHON_SELECT = re.compile(r"""\.execute\(\s*["']+\s*select\b""", re.IGNORECASE)
_PYTHON_RUNS_MORE = re.compile(r"\b(getattr|eval|exec|vars|operator|inspect|ctypes|backup|deserialize|blobopen)\b|__")


class OpenJudge:
    def __init__(self, family: Family, trace: Trace) -> None:
        self._processes = family.processes
        self._has_start_up_file = any(path.endswith("/.sqliterc") for path in family.written_us)
        self._journals = {(event.process_id, event.path) for event in trace.changes if event.path.endswith("-journal")}
        # A child may have kept the file open, to write it later.
        parents = {process.parent_id for process in family.processes.values()}
        self._unchanged = {(note.process_id, note.path) for note in trace.unchanged if note.process_id not in parents}

    def writes(self, change: Traced) -> bool | None:
        """Whether a change to a file is one, where it may only be SQLite reading. None if that cannot be told."""
        process = self._processes.get(change.process_id)
        if process is None or not _may_be_a_reader(change):
            return True
        if (change.process_id, f"{change.path}-journal") in self._journals:
            return True
        if not process.attrs.get("truncated") and (self._is_reading_shell(process) or _is_reading_python(process)):
            return False
        if any(map(_WRITES.search, _words_of(process))):
            return True
        # In WAL mode, or after one pragma, a write makes no journal.
        database = change.path.removesuffix("-wal").removesuffix("-shm")
        return False if (change.process_id, database) in self._unchanged else None

    def _is_reading_shell(self, process: LoggedProcess) -> bool:
        """Given statements after the database's name, the sqlite3 program reads none from its input."""
        if process.executable != "/usr/bin/sqlite3" or self._has_start_up_file:
            return False
        words = [word for word in _words_of(process) if not _OUTPUT_OPTION.fullmatch(word)]
        if len(words) < 2 or words[0].startswith("-"):
            return False
        return all(_READS.match(statement) for word in words[1:] for statement in re.split(r";|\n(?=\.)", word))


def _may_be_a_reader(change: Traced) -> bool:
    if change.kind == "file.unlink":
        return change.path.endswith(_WAL_FILES)
    flags = change.attrs.get("flags") or ""
    return flags.startswith(_FLAGS) and "O_TRUNC" not in flags and not change.path.endswith("-journal")


def _words_of(process: LoggedProcess) -> list[str]:
    """Its arguments. Those of the sqlite3 program are SQL, whose literals are blanked."""
    arguments: list[str] = (process.attrs.get("args") or [])[1:]
    return [_SQL_LITERAL.sub("0", word) for word in arguments] if process.name == "sqlite3" else arguments


def _is_reading_python(process: LoggedProcess) -> bool:
    """Inline code that is all in sight, and whose every statement is a literal SELECT."""
    command = process.commands[0] if process.commands else None
    if command is None or command.language != "python" or not command.code or command.unseen:
        return False
    line = process.command_line or ""
    are_all_selects = len(_PYTHON_SELECT.findall(line)) == line.count("execute") > 0
    return are_all_selects and not _PYTHON_RUNS_MORE.search(command.code)
