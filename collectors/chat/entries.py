"""What the parser of a chat log makes of a record, and helpers for filling it in."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Generic, TypeVar

from afteraction.collectors.batches import Loss, Record

T = TypeVar("T")

_SUMMARY_CHARACTERS = 200


@dataclass(frozen=True)
class Entry(Generic[T]):
    """A record as an event, and as what it tells of the chats."""

    event: Record
    facts: Sequence[T] = ()
    # It was logged as it happened, so its time tells when the lines around it were written.
    live: bool = False
    # Its format has no field for its time, so it takes one from the records around it.
    is_never_dated: bool = False
    # Why some of its fields are null.
    remarks: Sequence[str] = ()


@dataclass(frozen=True)
class DatedLoss:
    """A lost record whose own time is known."""

    loss: Loss
    start_us: int
    end_us: int


Item = Entry[T] | Loss | DatedLoss


def summary(heading: str, text: str | None) -> str:
    """Makes one line for a timeline."""
    line = " ".join((text or "").split())
    if len(line) > _SUMMARY_CHARACTERS:
        line = f"{line[:_SUMMARY_CHARACTERS]}…"
    return f"{heading}: {line}" if line else heading


def present(**attrs: Any) -> dict[str, Any]:
    """Builds `attrs`, leaving out what is null."""
    return {name: value for name, value in attrs.items() if value is not None}


def distinct(texts: Iterable[str | None]) -> list[str]:
    """Lists each text once, in order, without empty ones."""
    return list(dict.fromkeys(text for text in texts if text))


def earlier_texts(bodies: Iterable[str | None]) -> list[str]:
    """Gives the texts before the last, from those of every version. A version that left the text alone adds none."""
    known = [body for body in bodies if body is not None]
    return [body for body, following in pairwise(known) if body and body != following]
