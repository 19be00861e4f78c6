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
# Samsung lists messages among the calls, and tells them apart by `logtype`.
_MESSAGE_LOG_TYPES: dict[int | None, str] = {200: "an MMS", 300: "an SMS", 400: "an e-mail"}


def looks_like(source: Source) -> bool:
    return is_database(source.path, lambda database: database.has("calls", *_REQUIRED))


def read(source: Source, notes: Notes) -> list[Row]:
    """Gives a row for each call."""
    with open_database(source.path, source.name, notes) as database:
        database.require("an Android call log", "calls", *_REQUIRED)
        notes.last_id = database.last_id("calls")
        return database.read("calls", (*_REQUIRED, "presentation", "logtype"), partial(_call, source, notes))


def _call(source: Source, notes: Notes, fields: Fields) -> Row | None:
    if message_type := _MESSAGE_LOG_TYPES.get(fields.integer("logtype")):
        notes.remark(fields.ref, f"the row logs {message_type}, not a call, and was passed over")
        return None
    type_code = fields.integer("type")
    if type_code is None:
        raise ValueError("the call has no type")
    if type_code not in _TYPES:
        notes.remark(fields.ref, f"type {type_code} has no known meaning, so the call's type is unknown")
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
        type=_TYPES.get(type_code),
        duration_s=duration_s if duration_s is not None and duration_s >= 0 else None,
        seq=fields.rowid,
        attrs=present(number_as_stored=stored, type_code=type_code, withheld=withheld),
    )
