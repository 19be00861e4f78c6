"""Calendar events, from calendar.db. It does not record when an event was created.

Columns: https://developer.android.com/reference/android/provider/CalendarContract.Events
"""

import re
from functools import partial

from afteraction.collectors.android.providers import MILLISECOND_US, content_key, present
from afteraction.collectors.source import Notes, Source
from afteraction.collectors.sqlite import Fields, is_database, open_database
from afteraction.schemas import times
from afteraction.schemas.rows import CalendarEvent, Row

_REQUIRED = ("title", "eventLocation", "dtstart", "dtend")
_OPTIONAL = ("description", "eventStatus", "duration", "allDay", "rrule", "deleted", "lastSynced")
_ATTRS = ("calendar_id", "eventTimezone", "original_id")
# No status, tentative, confirmed and cancelled.
_IS_CANCELLED = {None: False, 0: False, 1: False, 2: True}
# RFC 5545, except that Android leaves out the T, as in P3600S.
_DURATION = re.compile(r"\+?P(?=.*\d)(?:(\d+)W)?(?:(\d+)D)?T?(?:(\d+)H)?(?:(\d+)M)?(?:(\d+)S)?")
_DURATION_UNITS_S = (7 * 86400, 86400, 3600, 60, 1)


def looks_like(source: Source) -> bool:
    return is_database(source.path, lambda database: database.has("Events", *_REQUIRED))


def read(source: Source, notes: Notes) -> list[Row]:
    """Gives a row for each event that is not deleted."""
    with open_database(source.path, source.name, notes) as database:
        database.require("an Android calendar", "Events", *_REQUIRED)
        return database.read("Events", (*_REQUIRED, *_OPTIONAL, *_ATTRS), partial(_event, notes))


def _event(notes: Notes, fields: Fields) -> Row | None:
    # A `lastSynced` row is the hidden copy that is kept of an edited event until the edit is uploaded.
    if fields.integer("deleted") or fields.integer("lastSynced"):
        return None
    title = fields.text("title")
    starts_at = fields.time("dtstart", MILLISECOND_US)
    status = fields.integer("eventStatus")
    if status not in _IS_CANCELLED:
        notes.remark(fields.ref, f"eventStatus {status} has no known meaning, so the event may be cancelled")
    return CalendarEvent(
        ref=fields.ref,
        key=content_key(fields.rowid, title, starts_at),
        title=title,
        location=fields.text("eventLocation") or "",
        description=fields.text("description"),
        starts_at=starts_at,
        ends_at=_end(fields, starts_at, notes),
        all_day=bool(fields.integer("allDay")),
        cancelled=_IS_CANCELLED.get(status),
        recurrence=fields.text("rrule") or None,
        attrs=present(
            calendar_id=fields.integer("calendar_id"),
            timezone=fields.text("eventTimezone"),
            exception_to=fields.integer("original_id"),
        ),
    )


def _end(fields: Fields, starts_at: times.Micros | None, notes: Notes) -> times.Micros | None:
    """Gives an event's end. A recurring one has a duration in its place."""
    duration = fields.text("duration")
    try:
        ends_at = fields.time("dtend", MILLISECOND_US)
        if ends_at is not None or starts_at is None or not duration:
            return ends_at
        return times.from_unix(starts_at + _seconds(duration) * times.SECOND_US, 1)
    except ValueError as error:
        notes.remark(fields.ref, f"the event's end is unknown: {error}")
        return None


def _seconds(duration: str) -> int:
    """Converts a duration such as `P3600S` or `PT1H`. Raises ValueError."""
    match = _DURATION.fullmatch(duration.strip())
    if not match:
        raise ValueError(f"{duration[:40]!r} is not a duration")
    return sum(int(count) * unit for count, unit in zip(match.groups("0"), _DURATION_UNITS_S, strict=True))
