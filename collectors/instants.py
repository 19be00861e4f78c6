"""Reads the ISO 8601 times of logs that have millions of them."""

from datetime import UTC, datetime

from afteraction.schemas.times import EARLIEST_US, LATEST_US, SECOND_US

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_ZONELESS_EPOCH = datetime(1970, 1, 1)
_DAY_S = 86_400


def instant(text: str | None) -> int | None:
    """An ISO 8601 time, in UTC unless it has an offset. None if it is absent, malformed or not plausible.

    It takes half as long as `schemas.times.from_iso`: it neither attaches a zone nor divides one span by another.
    """
    if not text:
        return None
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        return None
    span = moment - (_ZONELESS_EPOCH if moment.tzinfo is None else _EPOCH)
    micros = (span.days * _DAY_S + span.seconds) * SECOND_US + span.microseconds
    return micros if EARLIEST_US <= micros <= LATEST_US else None
