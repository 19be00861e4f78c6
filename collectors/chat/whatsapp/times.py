"""Reads WhatsApp's times."""

from afteraction.collectors.sqlite import Fields
from afteraction.schemas.times import SECOND_US, Micros, from_unix

# In seconds this is the year 5138, and in milliseconds 1973.
_LEAST_MILLISECONDS = 10**11


def instant(fields: Fields, column: str) -> Micros | None:
    """Reads a time in milliseconds, for which 0 and -1 mean that there is none."""
    count = fields.integer(column)
    return from_unix(count, 1000) if count and count > 0 else None


def setting_time(fields: Fields, column: str) -> Micros | None:
    """Reads when a setting was made. Some columns count seconds and others milliseconds; a bad value gives None."""
    count = fields.value(column)
    if not isinstance(count, int) or count <= 0:
        return None
    try:
        return from_unix(count, 1000 if count >= _LEAST_MILLISECONDS else SECOND_US)
    except ValueError:
        return None


def resolution_ms(moment: Micros | None) -> int:
    """Gives the step of a time. Those from the server are whole seconds, though they are stored as milliseconds."""
    return 1000 if moment and not moment % SECOND_US else 1


def latest(*moments: Micros | None) -> Micros | None:
    return max(filter(None, moments), default=None)
