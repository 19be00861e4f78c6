"""The call log: calllog.db, or the same table in the contacts2.db of older Android.

Columns: https://developer.android.com/reference/android/provider/CallLog.Calls
"""

from functools import partial

from afteraction.collectors.android.providers import MILLISECOND_US, content_key, present
from afteraction.collectors.source import Notes, Source
from afteraction.collectors.sqlite import Fields, is_database, open_database
from afteraction.schemas.rows import Call, Row

_REQUIRED = ("number", "date", "duration", "type")
_TYPES = {1: "incoming", 2: "outgoing", 3: "missed", 4: "voicemail", 5: "rejected", 6: "blocked", 7: "elsewhere"}
_WITHHELD = {2: "restricted", 3: "unknown", 4: "payphone", 5: "unavailable"}
# Before there was a `presentation` column, these stood in for the number.
_WITHHELD_NUMBERS = {"-1": "unknown", "-2": "restricted", "-3": "payphone"}


def looks_like(source: Source) -> bool:
    return is_database(source.path, lambda database: database.has("calls", *_REQUIRED))


def read(source: Source, notes: Notes) -> list[Row]:
    with open_database(source.path, source.name, notes) as database:
        database.require("an Android call log", "calls", *_REQUIRED)
        return database.read("calls", (*_REQUIRED, "presentation"), partial(_call, source))


def _call(source: Source, fields: Fields) -> Row:
    type_code = fields.integer("type")
    if type_code is None:
        raise ValueError("the call has no type")
    stored = fields.text("number") or ""
    withheld = _WITHHELD.get(fields.integer("presentation") or 0) or _WITHHELD_NUMBERS.get(stored)
    number = None if withheld else source.address(stored) or None
    began = fields.time("date", MILLISECOND_US)
    duration_s = fields.integer("duration")
    return Call(
        ref=fields.ref,
        key=content_key(began, number, type_code),
        device_time=began,
        number=number,
        type=_TYPES.get(type_code, "other"),
        duration_s=duration_s if duration_s is not None and duration_s >= 0 else None,
        attrs=present(number_as_stored=stored, type_code=type_code, withheld=withheld),
    )
