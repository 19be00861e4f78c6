"""Turns logcat's stamps into instants. By default they have neither a year nor a zone."""

import calendar
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import date, datetime, timedelta, timezone, tzinfo
from functools import cached_property

from afteraction.collectors.source import Notes, Source
from afteraction.collectors.streams import text_blocks
from afteraction.schemas import times
from afteraction.schemas.times import SECOND_US

# A leap year, so that every date exists in it.
FALLBACK_YEAR = 2000
_EPOCH_COLUMNS = 19
# Three years. A larger count is not time since boot, even if its padding was trimmed.
_LONGEST_UPTIME_S = 10**8
_OUT_OF_ORDER_US = 300 * SECOND_US
_HOUR_US = 3600 * SECOND_US
_SEARCHED_BYTES = 4 << 20
_STATED_TIME = re.compile(
    rb"^(?:\[ )?(?:(\d{4}-\d\d-\d\d) \d\d:\d\d:\d\d| {0,12}(\d{10}))\.\d{3}"
    rb"|AlarmManagerService: Setting time of day to sec=(\d{10})$",
    re.MULTILINE,
)

# Microseconds, or None if they cannot be told, and whether they count from boot.
Moment = tuple[int | None, bool]


class Clock:
    """Reads the stamps of one file in order, because New Year and a repeated hour show only in the sequence."""

    def __init__(self, source: Source, notes: Notes) -> None:
        self._source = source
        self._notes = notes
        self._key: tuple[str, str | None, int] | None = None
        self._base: Moment = (None, False)
        self._previous_us: int | None = None
        self._day: date | None = None
        self._day_text = ""
        self._remarked: set[str] = set()

    def read(self, stamp: re.Match[str], ref: str) -> Moment:
        """The instant of a stamp. Raises ValueError for a time that cannot exist.

        Stamps in a row that differ only in their seconds share a base.
        """
        minute, seconds, fraction, zone = stamp.groups()
        key = (minute, zone, len(seconds))
        if key != self._key:
            self._base = self._local(minute, zone, ref) if ":" in minute else _counted(minute, seconds)
            self._key = key
        base_us, monotonic = self._base
        if base_us is None:
            return self._base
        return base_us + int(seconds + (fraction + "000")[:6]), monotonic

    def _local(self, minute: str, written_zone: str | None, ref: str) -> Moment:
        written_day = minute[:-7]
        hour = int(minute[-6:-4])
        minutes = int(minute[-3:-1])
        day = self._day if written_day == self._day_text else self._day_of(written_day, ref)
        if day is None:
            self._remark(ref, "02-29 is not in the year that this log was given, so it has no time; check --year")
            return None, False
        local = datetime(day.year, day.month, day.day, hour, minutes, tzinfo=self._zone(written_zone))
        self._previous_us = self._instant(local, ref)
        self._day, self._day_text = day, written_day
        return self._previous_us, False

    def _zone(self, written: str | None) -> tzinfo:
        if written is None:
            return self._source.zone
        offset = timedelta(hours=int(written[2:4]), minutes=int(written[4:]))
        return timezone(-offset if written[1] == "-" else offset)

    def _day_of(self, written: str, ref: str) -> date | None:
        """The day of `MM-DD` or `YYYY-MM-DD`. None for a leap day in a year that has none."""
        if len(written) > len("MM-DD"):
            return date.fromisoformat(written)
        day = date.fromisoformat(f"{FALLBACK_YEAR}-{written}")
        year = self._source.year
        if year is None:
            if near := self._source.near or self._stated:
                return min(_in_years(day, near.year - 4, near.year + 4), key=lambda other: abs(other - near.date()))
            self._remark(ref, f"the log does not say its year, so {FALLBACK_YEAR} stands in; give it with --year")
            year = FALLBACK_YEAR
        if previous := self._day:
            # Lines are not sorted, so December can follow January too.
            year = previous.year
            if previous.month - day.month > 6:
                year += 1
            elif (previous.month, day.month) == (1, 12):
                year -= 1
        return next(_in_years(day, year, year), None)

    @cached_property
    def _stated(self) -> datetime | None:
        """The first full date near the start of the file: a stamp with a year, or a setting of the clock."""
        block = next(text_blocks(replace(self._source, block_bytes=_SEARCHED_BYTES), Notes()), None)
        for match in _STATED_TIME.finditer(block.data if block else b""):
            day, count = match[1], match[2] or match[3]
            with suppress(ValueError):
                micros = times.from_iso(day.decode()) if day else times.from_unix(int(count), SECOND_US)
                return times.to_datetime(micros)
        return None

    def _instant(self, local: datetime, ref: str) -> int:
        """The instant of a local time. In the hour that repeats, the records before it tell which is meant."""
        first = times.from_datetime(local)
        if isinstance(local.tzinfo, timezone):
            return first
        second = times.from_datetime(local.replace(fold=1))
        if first > second:
            self._remark(ref, f"{self._source.zone} skips this local time; check the device's time zone")
        if first >= second:
            return first
        previous = self._previous_us
        if previous is not None and abs(first - previous) <= 2 * _HOUR_US:
            return first if first >= previous - _OUT_OF_ORDER_US else second
        self._remark(ref, f"{self._source.zone} has this local time twice; capture with `-v epoch` or `-v zone`")
        near = self._source.near
        if near is None:
            return first
        near_us = times.from_datetime(near if near.tzinfo else near.replace(tzinfo=self._source.zone))
        return second if second <= near_us + _OUT_OF_ORDER_US else first

    def _remark(self, ref: str, reason: str) -> None:
        if reason not in self._remarked:
            self._remarked.add(reason)
            self._notes.remark(ref, reason)


def _counted(hundreds: str, seconds: str) -> Moment:
    """The base of an `epoch` or `monotonic` stamp, which differ only in their padding."""
    base_s = int(hundreds.strip() or 0) * 100
    monotonic = len(hundreds + seconds) < _EPOCH_COLUMNS and base_s < _LONGEST_UPTIME_S
    return times.from_unix(base_s, SECOND_US), monotonic


def _in_years(day: date, first: int, last: int) -> Iterator[date]:
    """The same month and day in each of the years that has it."""
    is_leap_day = (day.month, day.day) == (2, 29)
    for year in range(first, last + 1):
        if calendar.isleap(year) or not is_leap_day:
            yield day.replace(year=year)
