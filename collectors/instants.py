"""Reads the ISO 8601 times of logs that have millions of them."""

from datetime import UTC, datetime

from afteraction.schemas.times import EARLIEST_US, LATEST_US, SECOND_US

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_ZONELESS_EPOCH = datetime(1970, 1, 1)
_DAY_S = 86_400


def quick_instant(text: str) -> int:
    """As `schemas.times.from_iso`, in half the time: it neither attaches a zone nor divides one span by another."""
    moment = datetime.fromisoformat(text)
    span = moment - (_ZONELESS_EPOCH if moment.tzinfo is None else _EPOCH)
    micros = (span.days * _DAY_S + span.seconds) * SECOND_US + span.microseconds
    if not EARLIEST_US <= micros <= LATEST_US:
        raise ValueError(f"{text} is not a plausible time")
    return micros
