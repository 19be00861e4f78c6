"""Instants as whole microseconds since 1970 UTC, the unit of every time column."""

from datetime import UTC, datetime, timedelta, tzinfo
from typing import NewType

Micros = NewType("Micros", int)

SECOND_US = 1_000_000
# A row dated this far outside the window is still new.
TOLERANCE_US = 2 * SECOND_US
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
# Far enough inside Python's range of years that no clock offset or zone can push a time out of it.
EARLIEST_US = (datetime(1600, 1, 1, tzinfo=UTC) - _EPOCH) // _MICROSECOND
LATEST_US = (datetime(3000, 1, 1, tzinfo=UTC) - _EPOCH) // _MICROSECOND


def from_unix(count: float, unit_us: int) -> Micros:
    """The instant `count` units after 1970. Raises ValueError outside the years 1600 to 3000."""
    micros = count * unit_us
    if not EARLIEST_US <= micros <= LATEST_US:
        raise ValueError(f"{count} is not a plausible time")
    return Micros(round(micros))


def from_datetime(moment: datetime) -> Micros:
    """The instant of an aware datetime. Raises ValueError outside the years 1600 to 3000."""
    micros = (moment - _EPOCH) // _MICROSECOND
    if not EARLIEST_US <= micros <= LATEST_US:
        raise ValueError(f"{moment.isoformat()} is not a plausible time")
    return Micros(micros)


def from_iso(text: str) -> Micros:
    """An ISO 8601 time, taken as UTC if it has no offset. Digits past the microsecond are cut."""
    moment = datetime.fromisoformat(text)
    return from_datetime(moment if moment.tzinfo else moment.replace(tzinfo=UTC))


def to_datetime(micros: int) -> datetime:
    return _EPOCH + timedelta(microseconds=micros)


def local_us(micros: int, zone: tzinfo) -> int:
    """What a clock in that zone showed at an instant, counted as if it were UTC."""
    return micros + (to_datetime(micros).astimezone(zone).utcoffset() or timedelta()) // _MICROSECOND


def rfc3339(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat().replace("+00:00", "Z")
