"""Identifies the processes in eslogger events. Anything of an unknown form raises LookupError or TypeError."""

from operator import itemgetter
from typing import Any

import pyarrow as pa

from afteraction.schemas.tables import LOG_RECORD

# An audit token is an object, or on some builds of macOS 26 an array. The message's version does not tell which.
_EXECUTION: dict[type, Any] = {dict: itemgetter("pid", "pidversion"), list: itemgetter(5, 7)}
_EUID: dict[type, str | int] = {dict: "euid", list: 1}
_COLUMNS = ("process_pid", "process_name", "process_executable", "process_id", "parent_id", "user_name", "app")


def pid_of(token: Any) -> int:
    return _checked(*_EXECUTION[type(token)](token))[0]


def process_id(token: Any) -> str:
    """A pid is reused, but with its version it names one execution of one program until the next boot."""
    return _id_of(*_EXECUTION[type(token)](token))


def optional_id(token: Any) -> str | None:
    return None if token is None else process_id(token)


def _id_of(pid: Any, version: Any) -> str:
    _checked(pid, version)
    return f"{pid}:{version}"


def _checked(pid: Any, version: Any) -> tuple[int, int]:
    if type(pid) is not int or type(version) is not int or abs(pid) >> 32:
        raise TypeError("an audit token holds 32-bit numbers")
    return pid, version


class Processes:
    """The distinct processes of one batch. A few of them cause most events."""

    def __init__(self) -> None:
        self._places: dict[tuple[Any, ...], int] = {}
        self._cells: list[str | int | None] = []

    def place(self, process: dict[str, Any], parent_token: Any, user_token: Any) -> int:
        token = process["audit_token"]
        key = (
            _EXECUTION[type(token)](token),
            None if parent_token is None else _EXECUTION[type(parent_token)](parent_token),
            user_token[_EUID[type(user_token)]],
            process["executable"]["path"],
            process.get("signing_id"),
        )
        place = self._places.get(key)
        if place is None:
            self._add(*key)
            place = self._places[key] = len(self._places)
        return place

    def _add(self, execution: Any, parent: Any, euid: Any, executable: Any, signing_id: Any) -> None:
        if type(euid) is not int or type(executable) is not str or not isinstance(signing_id, str | None):
            raise TypeError("a field of the process has the wrong type")
        ids = _id_of(*execution), parent and _id_of(*parent)
        self._cells += (execution[0], executable.rpartition("/")[2], executable, *ids, str(euid), signing_id)

    def columns(self, places: pa.Array) -> dict[str, pa.Array]:
        """The log record's columns that describe a process, with a row for each of `places`."""
        return {
            name: pa.array(self._cells[at :: len(_COLUMNS)], LOG_RECORD.schema.field(name).type).take(places)
            for at, name in enumerate(_COLUMNS)
        }
