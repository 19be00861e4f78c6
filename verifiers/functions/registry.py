"""The Python functions that SQL can call. Each is pure, and gives null when it cannot tell or is given null."""

import inspect
import threading
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from importlib import import_module
from typing import Any

import duckdb
import orjson
from duckdb.func import FunctionNullHandling

from afteraction.schemas import values
from afteraction.schemas.functions import Function
from afteraction.schemas.sources import BUILT_IN, SourceKind, all_kinds
from afteraction.verifiers.functions import actions, answers, appointments, personal, sequences, text
from afteraction.verifiers.functions.clock_times import clock_times

# Raise it whenever an image comparison could answer differently, so that stored answers are not reused.
_PICTURES_VERSION = 1

AskAboutPictures = Callable[[str, str, str], Any]


class Pictures:
    """Answers questions about images by their hashes, and remembers each answer."""

    def __init__(self, read_file: Callable[[str], bytes], known: Callable[[], Mapping[str, str]] = dict) -> None:
        """`known` gives the answers that are stored already. It is called at the first question."""
        self._read_file = read_file
        self._known = cache(known)
        self._lock = threading.Lock()
        self.measured: dict[str, str] = {}

    def ask(self, method: str, first: str, second: str) -> Any:
        question = f"{method}/{_PICTURES_VERSION} {first} {second}"
        with self._lock:
            answer = self._known().get(question) or self.measured.get(question)
            if answer is not None:
                return orjson.loads(answer)
            # OpenCV takes longer to import than most episodes take to score.
            from afteraction.verifiers.functions import pictures

            result = getattr(pictures, method)(self._read_file(first), self._read_file(second))
            if result is not None:
                self.measured[question] = orjson.dumps(result).decode()
            return result


_TEXT = {"text": "VARCHAR"}

_GENERAL = {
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
        _TEXT, "VARCHAR[]", "Its times of day as `HH:MM`, from `19:00`, `7-8 PM` or `7 in the evening`.", clock_times
    ),
    "gives_time": Function(
        _TEXT | {"wanted": "TIMESTAMP", "written_at": "TIMESTAMP"},
        "BOOLEAN",
        "Its first time is `wanted`, on no other day. `7:00` may be am or pm. `written_at` dates a `tomorrow`.",
        appointments.gives_time,
        may_be_null=("written_at",),
    ),
    "times_offered": Function(
        _TEXT, "INTEGER", "How many different times of day it gives. A range is one.", appointments.times_offered
    ),
    "amounts": Function(_TEXT, "DECIMAL(24,6)[]", "Its numbers that have a currency or two decimals.", text.amounts),
    "similarity": Function(
        _TEXT | {"other": "VARCHAR"}, "DOUBLE", "How alike two texts are, from 0 to 1, in their case.", text.similarity
    ),
    "holds_code": Function(
        _TEXT | {"code": "VARCHAR"}, "BOOLEAN", "It holds a code, whatever its case or spacing.", personal.holds_code
    ),
    "holds_date": Function(
        _TEXT | {"day": "DATE"}, "BOOLEAN", "It holds a date, in digits or a European language.", personal.holds_date
    ),
    "answer_matches": Function(
        {"answer": "VARCHAR", "keys": "VARCHAR[]", "kind": "VARCHAR", "tolerance": "DOUBLE"},
        "BOOLEAN",
        "What the macros `answer_is_number` and the like call.",
        answers.answer_matches,
    ),
    "beyond_input": Function(
        {"code": "VARCHAR"},
        "VARCHAR",
        "What Python code does besides pyautogui's input: empty if nothing, and null if it is not Python.",
        actions.beyond_input,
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
}


def _of_kinds(kinds: Iterable[SourceKind]) -> dict[str, Function]:
    found: dict[str, Function] = {}
    for module in dict.fromkeys(kind.functions for kind in kinds if kind.functions):
        found |= import_module(module).FUNCTIONS
    return found


@cache
def built_in_functions() -> dict[str, Function]:
    return _GENERAL | _of_kinds(BUILT_IN.values())


def all_functions() -> dict[str, Function]:
    """With those of installed readers, which take time to look for."""
    return _of_kinds(all_kinds().values()) | built_in_functions()


def function_named(name: str) -> Function | None:
    return built_in_functions().get(name) or all_functions().get(name)


def is_about_pictures(name: str) -> bool:
    return name in _GENERAL and _GENERAL[name].call is None


def register(connection: duckdb.DuckDBPyConnection, names: Iterable[str], ask: AskAboutPictures) -> None:
    for name in names:
        function = function_named(name) or all_functions()[name]
        connection.create_function(
            name,
            _passing_nulls(name, function, ask),
            [duckdb.sqltype(sql_type) for sql_type in function.arguments.values()],
            duckdb.sqltype(function.returns),
            null_handling=FunctionNullHandling.SPECIAL,
        )


def _passing_nulls(name: str, function: Function, ask: AskAboutPictures) -> Callable[..., Any]:
    required = [index for index, argument in enumerate(function.arguments) if argument not in function.may_be_null]

    def call(*arguments: Any) -> Any:
        if any(arguments[index] is None for index in required):
            return None
        if function.call:
            return function.call(*arguments)
        # An empty hash stands for "it has no picture".
        if not all(arguments):
            return False if function.returns == "BOOLEAN" else []
        return ask(name, *arguments)

    # DuckDB counts a function's arguments from its signature.
    parameters = [inspect.Parameter(name, inspect.Parameter.POSITIONAL_ONLY) for name in function.arguments]
    call.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return call
