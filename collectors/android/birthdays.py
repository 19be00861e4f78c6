"""Reads a contact's birthday. The field is free text, which each phone and sync app spells in its own way."""

import re
import unicodedata
from datetime import date

from afteraction.schemas import times

_TIME_OF_DAY = re.compile(r"(?:T|,?\s)\d\d?:\d\d[0-9:.]*\s?(?:[AP]M)?\s?(?:Z|UTC|GMT)?(?:[+-][0-9:]+)?|T\d{6}Z?$")
# In a vCard, dashes stand for a year that is not known.
_MONTH_THEN_DAY = (
    re.compile(r"(?:\d{4}|-)[-/.]\s?(\d\d?)[-/.]\s?(\d\d?)\.?"),
    re.compile(r"(?:\d{4}|--)(\d\d)(\d\d)"),
    re.compile(r"(?:\d{4}\s?[年년]\s?)?(\d\d?)\s?[月월]\s?(\d\d?)\s?[日일]?"),
)
_EITHER_ORDER = re.compile(r"(\d\d?)[-/.]\s?(\d\d?)(?:[-/.]\s?(?:\d{4}|\d\d)?)?")
_MILLISECONDS = re.compile(r"-?\d{11,13}")
_DAY_MS = 86_400_000
# English, German, French, Spanish, Italian, Portuguese and Dutch, without accents.
_MONTH_NAMES = (
    "january januar janner janvier enero gennaio janeiro januari",
    "february februar fevrier febrero febbraio fevereiro februari",
    "march marz mrz mars marzo marco maart mrt",
    "april avril abril aprile",
    "may mai mayo maggio maio mei",
    "june juni juin junio giugno junho",
    "july juli juillet julio luglio julho",
    "august aout agosto augustus",
    "september septembre septiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember decembre diciembre dicembre dezembro",
)
_LONGEST_SPELLING = 64
_LEAP_YEAR = 2000


def month_and_day(written: str) -> str | None:
    """Gives a birthday as `MM-DD`, or None if it is blank. Raises ValueError unless it can mean only one day."""
    if not written.strip():
        return None
    readings = _readings(written.strip()) if len(written) <= _LONGEST_SPELLING else []
    days = {f"{month:02}-{day:02}" for month, day in readings if _exists(month, day)}
    if len(days) > 1:
        raise ValueError(f"nothing tells whether the day or the month comes first in the birthday {written!r}")
    if not days:
        raise ValueError(f"the birthday {written[:40]!r} is not a date such as 1990-10-14 or --10-14")
    return days.pop()


def _readings(written: str) -> list[tuple[int, int]]:
    """Gives each month and day that a text could mean."""
    text = _TIME_OF_DAY.sub("", written).strip()
    for spelling in _MONTH_THEN_DAY:
        if found := spelling.fullmatch(text):
            return [(int(found[1]), int(found[2]))]
    if found := _EITHER_ORDER.fullmatch(text):
        first, second = int(found[1]), int(found[2])
        return [(first, second), (second, first)]
    # At any hour but midnight UTC, the day would depend on a zone that is not stated.
    if _MILLISECONDS.fullmatch(text) and int(text) % _DAY_MS == 0:
        midnight = times.to_datetime(times.from_unix(int(text), 1000))
        return [(midnight.month, midnight.day)]
    return _readings_with_a_name(text)


def _readings_with_a_name(text: str) -> list[tuple[int, int]]:
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode().lower()
    words = re.findall(r"[a-z]{3,}", plain)
    days = [int(number) for number in re.findall(r"[0-9]+", plain) if len(number) <= 2]
    readings: list[tuple[int, int]] = []
    for month, names in enumerate(_MONTH_NAMES, 1):
        if any(name.startswith(word) for name in names.split() for word in words):
            readings += [(month, day) for day in days]
    return readings


def _exists(month: int, day: int) -> bool:
    try:
        date(_LEAP_YEAR, month, day)
    except ValueError:
        return False
    return True
