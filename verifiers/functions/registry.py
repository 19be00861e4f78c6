"""The Python functions that SQL can call. Each is pure, and gives null when it cannot tell or is given null."""

import inspect
import threading
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import duckdb
import orjson
from duckdb.func import FunctionNullHandling

from afteraction.schemas import commands, values
from afteraction.verifiers.functions import maps, paths, personal, sequences, text

# Raise it whenever an image comparison could answer differently, so that stored answers are not reused.
_PICTURES_VERSION = 1


class Pictures:
    """Answers questions about images by their hashes, and remembers each answer."""

    def __init__(self, read_file: Callable[[str], bytes], known: Mapping[str, str] | None = None) -> None:
        self._read_file = read_file
        self._known = known or {}
        self._lock = threading.Lock()
        self.measured: dict[str, str] = {}

    def ask(self, method: str, first: str, second: str) -> Any:
        question = f"{method}/{_PICTURES_VERSION} {first} {second}"
        with self._lock:
            answer = self._known.get(question) or self.measured.get(question)
            if answer is not None:
                return orjson.loads(answer)
            # OpenCV takes longer to import than most episodes take to score.
            from afteraction.verifiers.functions import pictures

            result = getattr(pictures, method)(self._read_file(first), self._read_file(second))
            # No answer may be down to a limit that the user then raises.
            if result is not None:
                self.measured[question] = orjson.dumps(result).decode()
            return result


@dataclass(frozen=True)
class Function:
    arguments: dict[str, str]
    returns: str
    about: str
    # None for a question to `Pictures`.
    call: Callable[..., Any] | None
    may_be_null: tuple[str, ...] = ()


_TEXT = {"text": "VARCHAR"}
_URL = {"url": "VARCHAR"}
_LINE = {"command_line": "VARCHAR"}
_FOLDER = {"folder": "VARCHAR"}

FUNCTIONS = {
    "clean_text": Function(_TEXT, "VARCHAR", "Text as it is compared: NFC, trimmed, quotes folded.", values.clean_text),
    "address": Function(
        _TEXT | {"region": "VARCHAR"}, "VARCHAR", "A phone number or e-mail address, normalised.", values.address
    ),
    "urls": Function(_TEXT, "VARCHAR[]", "The links in a text, in order.", text.urls),
    "without_urls": Function(_TEXT, "VARCHAR", "The text with its links taken out.", text.without_urls),
    "has_word": Function(
        _TEXT | {"word": "VARCHAR"}, "BOOLEAN", "It holds a word or phrase whole, in any case.", text.has_word
    ),
    "names_in": Function(
        _TEXT | {"names": "VARCHAR[]"}, "VARCHAR[]", "Which of the names it holds whole, in any case.", text.names_in
    ),
    "clock_times": Function(
        _TEXT, "VARCHAR[]", "Its times of day as `HH:MM`, from `19:00`, `7pm` or `7-8 PM`.", text.clock_times
    ),
    "amounts": Function(_TEXT, "DECIMAL(24,6)[]", "Its numbers that have a currency or two decimals.", text.amounts),
    "holds_code": Function(
        _TEXT | {"code": "VARCHAR"}, "BOOLEAN", "It holds a code, whatever its case or spacing.", personal.holds_code
    ),
    "holds_date": Function(
        _TEXT | {"day": "DATE"}, "BOOLEAN", "It holds a date, in digits or English words.", personal.holds_date
    ),
    "is_maps_link": Function(_URL, "BOOLEAN", "It is a Google Maps link, long or short.", maps.is_maps_link),
    "maps_point": Function(
        _URL, "STRUCT(lat DOUBLE, lon DOUBLE)", "A Maps link's pin, or else the centre of its view.", maps.maps_point
    ),
    "maps_names_place": Function(
        _URL | {"place_id": "VARCHAR"},
        "BOOLEAN",
        "A Maps link names the place, by place ID, feature id or CID.",
        maps.maps_names_place,
    ),
    "distance_m": Function(
        dict.fromkeys(("lat", "lon", "other_lat", "other_lon"), "DOUBLE"),
        "DOUBLE",
        "Metres between two points.",
        maps.distance_m,
    ),
    "same_picture": Function(
        {"sha256": "VARCHAR", "other_sha256": "VARCHAR"},
        "BOOLEAN",
        "Two captured files show the same picture, though rescaled or recompressed.",
        None,
    ),
    "crop_box": Function(
        {"crop_sha256": "VARCHAR", "original_sha256": "VARCHAR"},
        "DOUBLE[]",
        "Where a crop lies in its original, as `[x, y, w, h]`; empty if it is no part of it.",
        None,
    ),
    "iou": Function(
        {"box": "DOUBLE[]", "other": "DOUBLE[]"}, "DOUBLE", "Intersection over union of two boxes.", sequences.iou
    ),
    "lone_command": Function(
        _LINE, "VARCHAR", "A shell command's words; null if anything is chained to it.", commands.lone_command
    ),
    "adb_request": Function(
        _LINE, "VARCHAR", "The device command in a desktop's `adb shell` line.", commands.adb_request
    ),
    "injects_input": Function(_LINE, "BOOLEAN", "It runs Android's `input`.", commands.injects_input),
    "tampering": Function(
        _LINE, "VARCHAR", "The log that it clears or stops: `logcat`, `adbd` or `eslogger`.", commands.tampering
    ),
    "path_in_home": Function(
        {"path": "VARCHAR"} | _FOLDER, "BOOLEAN", "A macOS path is in `~/folder`.", paths.path_in_home
    ),
    "names_home_folder": Function(
        {"arguments": "VARCHAR[]", "cwd": "VARCHAR"} | _FOLDER,
        "BOOLEAN",
        "A macOS process's arguments name something in `~/folder`, however spelled.",
        paths.names_home_folder,
        may_be_null=("cwd",),
    ),
}


def register(connection: duckdb.DuckDBPyConnection, names: Iterable[str], pictures: Pictures) -> None:
    for name in names:
        function = FUNCTIONS[name]
        connection.create_function(
            name,
            _passing_nulls(name, function, pictures),
            [duckdb.sqltype(sql_type) for sql_type in function.arguments.values()],
            duckdb.sqltype(function.returns),
            null_handling=FunctionNullHandling.SPECIAL,
        )


def _passing_nulls(name: str, function: Function, pictures: Pictures) -> Callable[..., Any]:
    required = [index for index, argument in enumerate(function.arguments) if argument not in function.may_be_null]

    def call(*arguments: Any) -> Any:
        if any(arguments[index] is None for index in required):
            return None
        if function.call:
            return function.call(*arguments)
        # An empty hash stands for "it has no picture".
        if not all(arguments):
            return False if function.returns == "BOOLEAN" else []
        return pictures.ask(name, *arguments)

    # DuckDB counts a function's arguments from its signature.
    parameters = [inspect.Parameter(name, inspect.Parameter.POSITIONAL_ONLY) for name in function.arguments]
    call.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return call
