"""What the readers of Android's databases share."""

from collections.abc import Iterable
from typing import Any, TypeVar

import orjson

from afteraction.collectors.source import CapturedFile, Source

T = TypeVar("T")

MILLISECOND_US = 1000


def content_key(*parts: object) -> str:
    """Joins values into a key in which no part can run into the next."""
    return orjson.dumps(parts).decode()


def distinct(values: Iterable[T | None]) -> list[T]:
    """Lists each value once, in order, without the empty ones."""
    return [value for value in dict.fromkeys(values) if value]


def present(**attrs: Any) -> dict[str, Any]:
    """Builds a row's `attrs`, leaving out what is null or empty."""
    return {name: value for name, value in attrs.items() if value is not None and value != ""}


def stored_number(source: Source, written: str | None, cached_e164: str | None) -> str | None:
    """Normalises a number as written. Android's E.164 copy can be stale, so it serves only where that fails."""
    number = source.address(written or "")
    if not number.startswith("+") and cached_e164:
        return source.address(cached_e164) or None
    return number or None


def is_rcs_conversation(address: str) -> bool:
    """Tells the opaque address by which Google Messages names a whole RCS conversation. It is no person's."""
    return address.endswith("@rcs.google.com")


def captured_file(source: Source, stored_path: str | None) -> CapturedFile | None:
    """Finds the captured copy of a file that a row names by its path on the device."""
    return source.files.find(stored_path) if source.files and stored_path else None
