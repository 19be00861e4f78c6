"""The types of a task's params: how a value is checked and normalised, and the column that it becomes."""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Any

import pyarrow as pa

from afteraction.schemas import values
from afteraction.schemas.apps import Server, data_path
from afteraction.schemas.columns import BOOLEAN, INSTANT, INTEGER, LOCAL_TIME, REAL, TEXT
from afteraction.schemas.rule import Param
from afteraction.schemas.validation import aware_time, suggestion

AMOUNT = pa.decimal128(18, 2)


@dataclass(frozen=True)
class Surroundings:
    """What an episode's params are read against."""

    region: str
    # The SHA-256 of each file in the bundle, by path.
    files: Mapping[str, str]


@dataclass(frozen=True)
class Scalar:
    column_type: pa.DataType
    about: str
    accepts: tuple[type, ...]
    convert: Callable[[Any, Surroundings], Any]


def _matching(pattern: str, text: str, wanted: str) -> str:
    if not re.fullmatch(pattern, text.strip()):
        raise ValueError(f"{text!r} is not {wanted}")
    return text.strip()


def _bounded(number: float) -> float:
    if not (math.isfinite(number) and abs(number) < 2**63):
        raise ValueError(f"{number} is out of range")
    return number


def _fraction(number: float) -> float:
    if not 0 <= number <= 1:
        raise ValueError(f"{number} is not from 0 to 1; divide a percentage by 100")
    return float(number)


def _server(text: str) -> str:
    Server.parse(text)
    return text.strip()


def _zoned_time(text: str) -> dict[str, Any]:
    moment = aware_time(text)
    return {"instant": moment, "local": moment.replace(tzinfo=None)}


def _domain(text: str) -> str:
    return _matching(r"[a-z0-9_.:-]+", values.domain(text), "a host name such as example.com")


SCALARS = {
    "text": Scalar(TEXT, "Text, cleaned as message text is.", (str,), lambda text, _: values.clean_text(text)),
    "id": Scalar(TEXT, "An app's own id, as text or a whole number.", (str, int), lambda value, _: str(value)),
    "address": Scalar(
        TEXT,
        "A phone number, short code or e-mail address, normalised in the region of the agent's first device.",
        (str,),
        lambda text, around: values.address(text, around.region),
    ),
    "domain": Scalar(TEXT, "A host name.", (str,), lambda text, _: _domain(text)),
    "integer": Scalar(INTEGER, "A whole number.", (int,), lambda number, _: _bounded(number)),
    "number": Scalar(REAL, "Any number.", (int, float), lambda number, _: float(_bounded(number))),
    "boolean": Scalar(BOOLEAN, "True or false.", (bool,), lambda value, _: value),
    "amount": Scalar(
        AMOUNT,
        'Money, as decimal text such as "1187.35".',
        (str,),
        lambda text, _: Decimal(_matching(r"-?[0-9]{1,15}(\.[0-9]{1,2})?", text, 'an amount such as "1187.35"')),
    ),
    "date": Scalar(pa.date32(), "An ISO date.", (str,), lambda text, _: date.fromisoformat(text)),
    "clock_time": Scalar(
        TEXT,
        'A 24-hour time such as "14:35".',
        (str,),
        lambda text, _: _matching(r"([01]?[0-9]|2[0-3]):[0-5][0-9]", text, 'a time such as "14:35"').zfill(5),
    ),
    "time": Scalar(
        pa.struct([("instant", INSTANT), ("local", LOCAL_TIME)]),
        "An RFC 3339 time with an offset. `.instant` is the moment, and `.local` the time as written.",
        (str,),
        lambda text, _: _zoned_time(text),
    ),
    "sha256": Scalar(
        TEXT,
        "A SHA-256 in hexadecimal.",
        (str,),
        lambda text, _: _matching("[0-9a-f]{64}", text.lower().removeprefix("sha256:"), "a SHA-256 of 64 hex digits"),
    ),
    "file": Scalar(
        TEXT,
        "A path in the bundle. Rules see the file's SHA-256, or null if it is not there.",
        (str,),
        lambda path, around: around.files.get(values.bundle_path(path)),
    ),
    "fraction": Scalar(REAL, "A number from 0 to 1. True is 1.", (int, float, bool), lambda value, _: _fraction(value)),
    "device_path": Scalar(TEXT, "A path on the device, from / or ~.", (str,), lambda path, _: data_path(path)),
    "server": Scalar(TEXT, "HOST:PORT.", (str,), lambda text, _: _server(text)),
}


def column_type(declared: Any) -> pa.DataType:
    """The Arrow type for a declared one. Raises ValueError if it is not a type."""
    if isinstance(declared, list) and len(declared) == 1:
        return pa.list_(column_type(declared[0]))
    if isinstance(declared, dict) and declared:
        return pa.struct([(str(name), column_type(inner)) for name, inner in declared.items()])
    if isinstance(declared, str) and declared in SCALARS:
        return SCALARS[declared].column_type
    raise ValueError(f"{declared!r} is not a type; {suggestion(str(declared), SCALARS)}")


def type_text(declared: Any) -> str:
    if isinstance(declared, list):
        return f"list of {type_text(declared[0])}"
    if isinstance(declared, dict):
        return "{" + ", ".join(f"{name}: {type_text(inner)}" for name, inner in declared.items()) + "}"
    return str(declared)


def bind(declared: Mapping[str, Param], given: Mapping[str, Any], around: Surroundings) -> dict[str, Any]:
    """The normalised value of every declared param. Raises ValueError if `given` does not fit."""
    if unknown := sorted(given.keys() - declared.keys()):
        remedy = suggestion(unknown[0], declared) if declared else "it takes none"
        raise ValueError(f"the task has no param {unknown[0]!r}; {remedy}")
    bound: dict[str, Any] = {}
    for name, param in declared.items():
        value = given.get(name)
        if value is None and not param.optional:
            raise ValueError(f"params.{name} is missing; give it as {type_text(param.type)}")
        if value == [] and not (param.may_be_empty or param.optional):
            raise ValueError(f"params.{name} is empty; list at least one")
        if isinstance(value, list) and param.length not in (None, len(value)):
            raise ValueError(f"params.{name} has {len(value)} items; give {param.length}")
        bound[name] = None if value is None else _convert(param.type, value, f"params.{name}", around)
    return bound


def _convert(declared: Any, value: Any, where: str, around: Surroundings) -> Any:
    if isinstance(declared, list) and isinstance(value, list):
        return [_convert(declared[0], item, f"{where}[{index}]", around) for index, item in enumerate(value)]
    if isinstance(declared, dict) and isinstance(value, dict) and value.keys() >= declared.keys():
        return {name: _convert(inner, value[name], f"{where}.{name}", around) for name, inner in declared.items()}
    if not isinstance(declared, str) or type(value) not in SCALARS[declared].accepts:
        raise ValueError(f"{where} is {value!r:.80}; give it as {type_text(declared)}")
    if isinstance(value, str) and not value.strip():
        raise ValueError(f"{where} is empty; give it a value")
    try:
        return SCALARS[declared].convert(value, around)
    except ValueError as error:
        raise ValueError(f"{where}: {error}") from None
