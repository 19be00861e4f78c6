"""Converts what an app stored to the type, or the time, that a task declares."""

import math
import re
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

import orjson
from pydantic import TypeAdapter

from afteraction.collectors.source import Source
from afteraction.schemas import times
from afteraction.schemas.declarations import DeclaredTable, DeclaredTime
from afteraction.schemas.text import to_text
from afteraction.schemas.values import clean_text

# Gives the value of a column, or of a path, in one row.
Getter = Callable[[str], Any]

_DAY_US = 86_400 * times.SECOND_US
_UNITS_US = {"days": _DAY_US, "s": 1_000_000, "ms": 1000, "us": 1}
_EPOCHS_US = {
    "unix": 0,
    "apple": 978_307_200 * times.SECOND_US,
    "chrome": -11_644_473_600 * times.SECOND_US,
    "julian": -210_866_760_000 * times.SECOND_US,
}
_CENTURY_US = 36_525 * _DAY_US
# As Sequelize, Ruby and Go write a time: `…10.250 +00:00`, `…10 UTC` and `…10.25 -0500 EST m=+0.01`.
_ZONE_AFTER_A_SPACE = re.compile(
    r"(?<=\d) +(?:Z|UTC|GMT|(?:UTC|GMT)?(?P<offset>[+-][\d:]+)(?: [\w+-]+)?)(?: m=[+-][\d.]+)?$"
)
# It takes true, yes, on, t, y and 1, and their opposites, in any letter case.
_BOOLEAN = TypeAdapter(bool)


def resolution_ms(time: DeclaredTime | None) -> int:
    return 1000 if time and time.unit == "s" else 1


def time_of(source: Source, time: DeclaredTime | None, get: Getter) -> times.Micros | None:
    """A row's time, or None if it need not have one and has none. Raises ValueError."""
    if time is None:
        return None
    value = get(time.column)
    # Apps write 0 for "never".
    if time.optional and value in (None, "", 0, "0"):
        return None
    try:
        if time.unit != "iso":
            return times.from_unix(_counted_us(value, time.unit) + _EPOCHS_US[time.epoch], 1)
        moment = datetime.fromisoformat(_ZONE_AFTER_A_SPACE.sub(lambda zone: zone["offset"] or "Z", value))
        if moment.tzinfo is None:
            moment = moment.replace(tzinfo=UTC if time.zone == "utc" else source.zone)
        return times.from_datetime(moment)
    except (TypeError, ValueError, OverflowError):
        remedy = "; if a row may have none, give `time` `optional: true`" if value in (None, "") else ""
        raise ValueError(
            f"{time.column} is {value!r:.40}, which is no time in the unit `{time.unit}`{remedy}"
        ) from None


def _counted_us(value: Any, unit: str) -> float:
    # Chrome's JSON has its times as text, with more digits than a float keeps.
    is_whole = type(value) is int or (isinstance(value, str) and value.isdecimal())
    count: float = int(value) if is_whole else float(value)
    if unit == "days":
        # A Julian day in a float is good to the millisecond.
        return round(count * _DAY_US / 1000) * 1000
    return count // 1000 if unit == "ns" else count * _UNITS_US[unit]


def likelier_time(time: DeclaredTime, read_us: int) -> str | None:
    """What to declare instead, if a count that was read as from 1970 is plainly Chrome's or a Julian day."""
    if time.epoch != "unix" or time.unit not in ("s", "ms", "us"):
        return None
    count = read_us / _UNITS_US[time.unit]
    for unit, epoch in (("us", "chrome"), ("days", "julian")):
        if 0 < count * _UNITS_US[unit] + _EPOCHS_US[epoch] < _CENTURY_US:
            return f"unit: {unit}, epoch: {epoch}"
    return None


def data_of(source: Source, table: DeclaredTable, get: Getter) -> dict[str, Any]:
    """A row's fields. Raises ValueError for a value that is not of its field's type."""
    data = {}
    for name, declared in table.fields.items():
        value = get(declared.origin or name)
        try:
            data[name] = None if value is None else _converted(source, declared.type, value)
        except (TypeError, ValueError, OverflowError):
            raise ValueError(f"{declared.origin or name} is {value!r:.40}, which is not {declared.type}") from None
    return data


def _converted(source: Source, wanted: str, value: Any) -> Any:
    value = to_text(value) if isinstance(value, bytes) else value
    if wanted == "json":
        return orjson.loads(value if isinstance(value, str) and value[:1] in ("{", "[") else orjson.dumps(value))
    if isinstance(value, dict | list):
        raise TypeError
    if wanted in ("text", "address"):
        text = str(value).lower() if isinstance(value, bool) else str(value)
        return clean_text(text) if wanted == "text" else source.address(text)
    # A form's blank field is stored as empty text, whatever the column's type.
    if isinstance(value, str) and not value.strip():
        return None
    if wanted == "boolean":
        return _BOOLEAN.validate_python(value)
    number = float(value)
    if not (math.isfinite(number) and abs(number) < 2**63) or (wanted == "integer" and not number.is_integer()):
        raise ValueError
    return int(value) if wanted == "integer" else number
