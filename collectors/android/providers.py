"""What the readers of Android's databases share."""

from collections.abc import Iterable
from typing import Any, TypeVar

import orjson

from afteraction.collectors.source import Source

T = TypeVar("T")

MILLISECOND_US = 1000


def content_key(*parts: object) -> str:
    """A key in which no part can run into the next."""
    return orjson.dumps(parts).decode()


def distinct(values: Iterable[T | None]) -> list[T]:
    """Each value once, in order, without the empty ones."""
    return [value for value in dict.fromkeys(values) if value]


def present(**attrs: Any) -> dict[str, Any]:
    return {name: value for name, value in attrs.items() if value is not None and value != ""}


def stored_number(source: Source, written: str | None, cached_e164: str | None) -> str | None:
    """A number as it was written. Android's E.164 copy can be stale, so it serves only where that is not enough."""
    number = source.address(written or "")
    if not number.startswith("+") and cached_e164:
        return source.address(cached_e164) or None
    return number or None
