"""Reads the many spellings of a sign-in's time. One with no offset is UTC, unless its column says local time."""

import re
from collections.abc import Iterable
from datetime import datetime, tzinfo

from afteraction.collectors.cloud.entra.signin import WrittenTime
from afteraction.schemas import times

_DOTNET_DATE = re.compile(r"/Date\((-?\d{1,15})(?:[+-]\d{4})?\)/")
_SPELLING = re.compile(
    r"(?P<first>\d{1,4})(?P<mark>[-/.])(?P<second>\d\d?)(?P=mark)(?P<third>\d{1,4})(?:T|,?\s+)"
    r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<seconds>\d\d)(?P<fraction>[.,]\d+)?)?"
    r"\s?(?P<half>[AaPp][Mm])?\s?(?P<utc>Z|UTC|GMT)?(?P<offset>[+-]\d\d(?::?\d\d)?)?"
)


class Calendar:
    """Reads the times of one file, whose dates together show whether the day or the month comes first."""

    def __init__(self, written: Iterable[str], *, is_localised: bool, zone: tzinfo | None) -> None:
        dates = [found for text in written if (found := _SPELLING.fullmatch(text)) and len(found["first"]) <= 2]
        self._shows_day_first = any(int(date["first"]) > 12 for date in dates)
        self._shows_month_first = any(int(date["second"]) > 12 for date in dates)
        # A CSV may be in its user's locale, or have been through a spreadsheet. Azure's own JSON is month first.
        self._is_localised = is_localised
        self._zone = zone
        self.coarsest_step_ms = 1

    def micros(self, written: WrittenTime) -> int:
        """Converts a time. Raises ValueError, with the reason."""
        text = written.text
        if dotnet := _DOTNET_DATE.fullmatch(text):
            return times.from_unix(int(dotnet[1]), 1000)
        found = _SPELLING.fullmatch(text)
        if not found:
            raise ValueError("it is not a date with a time of day")
        year, month, day = self._date(found)
        hour = int(found["hour"])
        if found["half"] and hour <= 12:
            hour = hour % 12 + (12 if found["half"].upper() == "PM" else 0)
        clock = f"{hour:02}:{found['minute']}:{found['seconds'] or '00'}{found['fraction'] or ''}"
        iso = f"{year:04}-{month:02}-{day:02}T{clock}{found['offset'] or ''}"
        is_zoneless = not found["utc"] and not found["offset"]
        micros = self._from_local(iso) if written.is_local and is_zoneless else times.from_iso(iso)
        self.coarsest_step_ms = max(self.coarsest_step_ms, _step_ms(found))
        return micros

    def _from_local(self, iso: str) -> int:
        if self._zone is None:
            raise ValueError("it is local time; give the timezone in which it was exported, or export UTC")
        moment = datetime.fromisoformat(iso).replace(tzinfo=self._zone)
        if moment.utcoffset() != moment.replace(fold=1).utcoffset():
            raise ValueError("it is local time in the hour when the clocks changed; export UTC")
        return times.from_datetime(moment)

    def _date(self, found: re.Match[str]) -> tuple[int, int, int]:
        """Gives the year, month and day."""
        first, second, third = int(found["first"]), int(found["second"]), int(found["third"])
        if len(found["first"]) == 4:
            return first, second, third
        if len(found["third"]) != 4:
            raise ValueError("its year is not written in full")
        return (third, second, first) if self._is_day_first(found, first, second) else (third, first, second)

    def _is_day_first(self, found: re.Match[str], first: int, second: int) -> bool:
        if first > 12 or second > 12 or first == second:
            return first > 12
        if self._shows_day_first != self._shows_month_first:
            return self._shows_day_first
        if not self._shows_day_first:
            if found["mark"] == ".":
                return True
            if found["mark"] == "/" and (not self._is_localised or found["half"] in ("AM", "PM")):
                return False
        raise ValueError("nothing tells whether the day or the month comes first; export ISO 8601 times")


def _step_ms(found: re.Match[str]) -> int:
    if found["fraction"]:
        return 1
    return 1000 if found["seconds"] else 60_000
