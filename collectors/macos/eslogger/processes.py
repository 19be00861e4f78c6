"""Identifies the processes in eslogger events. Anything of an unknown form raises LookupError or TypeError."""

from operator import itemgetter
from typing import Any

import pyarrow as pa

from afteraction.schemas.tables import LOG_RECORD

# An audit token is an object, or on some builds of macOS 26 an array. The message's version does not tell which.
_EXECUTION: dict[type, Any] = {dict: itemgetter("pid", "pidversion"), list: itemgetter(5, 7)}
_EUID: dict[type, str | int] = {dict: "euid", list: 1}
_COLUMNS = ("process_pid", "process_name", "process_executable", "process_id", "parent_id", "user_name", "app")

# A process's pid and version, those of its parent, its user, its executable and its signing id, not yet checked.
ProcessKey = tuple[Any, Any, Any, Any, Any]


def pid_of(token: Any) -> int:
    return int(process_id(token).partition(":")[0])


def process_id(token: Any) -> str:
    """A pid is reused, but with its version it names one execution of one program until the next boot."""
    return id_of(*_EXECUTION[type(token)](token))


def optional_id(token: Any) -> str | None:
    return None if token is None else process_id(token)


def id_of(pid: Any, version: Any) -> str:
    if type(pid) is not int or type(version) is not int or abs(pid) >> 32:
        raise TypeError("an audit token holds 32-bit numbers")
    return f"{pid}:{version}"


def process_key(process: dict[str, Any], parent_token: Any, user_token: Any) -> ProcessKey:
    token = process["audit_token"]
    return (
        _EXECUTION[type(token)](token),
        None if parent_token is None else _EXECUTION[type(parent_token)](parent_token),
        user_token[_EUID[type(user_token)]],
        process["executable"]["path"],
        process.get("signing_id"),
    )


class Processes(dict[ProcessKey, int]):
    """The place of each distinct process of one batch, given on first sight. A few of them cause most events."""

    def __init__(self) -> None:
        self._cells: list[str | int | None] = []

    def __missing__(self, key: ProcessKey) -> int:
        execution, parent, euid, executable, signing_id = key
        if type(euid) is not int or type(executable) is not str or not (signing_id is None or type(signing_id) is str):
            raise TypeError("a field of the process has the wrong type")
        ids = id_of(*execution), parent and id_of(*parent)
        self._cells += (execution[0], executable.rpartition("/")[2], executable, *ids, str(euid), signing_id)
        place = self[key] = len(self)
        return place

    def columns(self, places: pa.Array) -> dict[str, pa.Array]:
        """The log record's columns that describe a process, with a row for each of `places`."""
        return {
            name: pa.array(self._cells[at :: len(_COLUMNS)], LOG_RECORD.schema.field(name).type).take(places)
            for at, name in enumerate(_COLUMNS)
        }
