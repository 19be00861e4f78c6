"""What the logs of chat clients share: typed access to their JSON, and the gaps that unreadable records leave."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Generic, Self, TypeVar

from afteraction.collectors.batches import Loss, Record
from afteraction.collectors.json_records import Damage, json_records
from afteraction.collectors.source import Gap, Notes, Source
from afteraction.collectors.streams import head_text
from afteraction.schemas.errors import Unreadable
from afteraction.schemas.times import Micros, from_unix

T = TypeVar("T")

_WHOLE_NUMBER = re.compile(r"-?[0-9]{1,19}")
_JSON_LINE = re.compile(r"^[ \t\ufeff\[]*\{", re.MULTILINE)
_SUMMARY_CHARACTERS = 200


@dataclass(frozen=True, slots=True)
class Node:
    """A JSON object and its place. An absent or null field reads as None; one of another type raises ValueError."""

    fields: dict[str, Any]
    record_ref: str
    pointer: str = ""

    def __bool__(self) -> bool:
        return bool(self.fields)

    @property
    def ref(self) -> str:
        return f"{self.record_ref}#{self.pointer}" if self.pointer else self.record_ref

    def has(self, name: str) -> bool:
        return self.fields.get(name) is not None

    def text(self, name: str) -> str | None:
        return self._typed(name, str, "text")

    def flag(self, name: str) -> bool | None:
        return self._typed(name, bool, "true or false")

    def values(self, name: str) -> list[Any]:
        return self._typed(name, list, "a list") or []

    def integer(self, name: str) -> int | None:
        value = self.fields.get(name)
        return None if value is None else whole_number(value, name)

    def required_integer(self, name: str) -> int:
        return whole_number(self.fields.get(name), name)

    def time(self, name: str, unit_us: int) -> Micros | None:
        """Both apps write 0 where there is no time."""
        count = self.integer(name)
        return from_unix(count, unit_us) if count else None

    def child(self, name: str) -> Self:
        """The object in a field; an empty one if the field is absent."""
        return type(self)(self._typed(name, dict, "an object") or {}, self.record_ref, f"{self.pointer}/{name}")

    def children(self, name: str) -> list[Self]:
        """The objects in a list. An item that is no object comes out empty, so that its neighbours can be read."""
        return [
            type(self)(item if type(item) is dict else {}, self.record_ref, f"{self.pointer}/{name}/{index}")
            for index, item in enumerate(self.values(name))
        ]

    def strings(self, wanted: Collection[str]) -> list[str]:
        """The text of every field with one of these names, at any depth, in order."""
        found = []
        pending: list[tuple[str, Any]] = [("", self.fields)]
        while pending:
            name, value = pending.pop()
            if type(value) is dict:
                pending += reversed(value.items())
            elif type(value) is list:
                pending += [(name, item) for item in reversed(value)]
            elif type(value) is str and name in wanted:
                found.append(value)
        return found

    def _typed(self, name: str, expected: type[T], described: str) -> T | None:
        value = self.fields.get(name)
        if value is None or isinstance(value, expected):
            return value
        raise ValueError(f"{name} is not {described}")


def whole_number(value: object, name: str) -> int:
    """A 64-bit integer, which TDLib and Telegram's export may write as text."""
    number = int(value) if type(value) is str and _WHOLE_NUMBER.fullmatch(value) else value
    if type(number) is not int or abs(number) >= 2**63:
        raise ValueError(f"{name} is {'missing' if value is None else 'not a whole number'}")
    return number


@dataclass(frozen=True)
class Entry(Generic[T]):
    """A record as an event, and as what it tells of the chats."""

    event: Record
    facts: Sequence[T] = ()
    # It was logged as it happened, so its time tells when the lines around it were written.
    live: bool = False


@dataclass(frozen=True)
class DatedLoss:
    """A lost record whose own time is known."""

    loss: Loss
    start_us: int
    end_us: int


Item = Entry[T] | Loss | DatedLoss


@dataclass(frozen=True)
class LogFormat(Generic[T]):
    name: str
    looks_like: Callable[[Source], bool]
    owns: Callable[[Node], bool]
    parse: Callable[[Node, Source], Iterable[Item[T]]]

    def events(self, source: Source, notes: Notes) -> Iterator[Record]:
        return _noting_gaps(self._items(source, notes), notes)

    def facts(self, sources: Sequence[Source]) -> Iterator[T]:
        """What the readable records of all the files tell, in order. Faults are left to `events` to report."""
        for source in sources:
            with suppress(Unreadable):
                for item in self._items(source, Notes()):
                    yield from item.facts if isinstance(item, Entry) else ()

    def _items(self, source: Source, notes: Notes) -> Iterator[Item[T]]:
        if source.path.is_dir():
            raise Unreadable(f"{source.name} is a folder; give the file of {self.name} itself")
        recognised = False
        for ref, value in json_records(source, notes):
            if isinstance(value, Damage):
                yield Loss(ref, value.reason)
            elif self.owns(node := Node(value, ref)):
                recognised = True
                yield from or_loss(node, lambda record: self.parse(record, source))
            else:
                yield Loss(ref, f"a JSON object that is not {self.name}")
        # A lone document that is cut short has no readable record, yet is of the kind.
        if not recognised and not self.looks_like(source):
            raise Unreadable(f"{source.name} holds no {self.name}; check its kind, and how it was captured")


def or_loss(node: Node, parse: Callable[[Node], Iterable[Item[T]]]) -> Iterator[Item[T]]:
    """What `parse` makes of a record, or a loss in its place."""
    try:
        yield from parse(node)
    except ValueError as error:
        yield Loss(node.ref, f"the record cannot be read: {error}")


def _noting_gaps(items: Iterable[Item[T]], notes: Notes) -> Iterator[Record]:
    last_live_us: int | None = None
    start_us: int | None = None
    open_reason: str | None = None
    for item in items:
        if isinstance(item, DatedLoss):
            notes.problem(*item.loss)
            notes.gaps.append(Gap(item.start_us, item.end_us, ": ".join(item.loss)))
        elif isinstance(item, Loss):
            notes.problem(*item)
            if open_reason is None:
                open_reason, start_us = ": ".join(item), last_live_us
        else:
            yield item.event
            if not item.live or (time_us := item.event.device_time) is None:
                continue
            if open_reason and start_us is not None and last_live_us is not None and time_us < last_live_us:
                # A late arrival shows that the lost record may be as old, but not that it is no newer.
                start_us = min(start_us, time_us)
                continue
            if open_reason:
                notes.gaps.append(Gap(start_us, time_us, open_reason))
            open_reason, last_live_us = None, time_us
    # A cut is placed here too, since the last event may be history, which cannot tell where the cut lies in time.
    if reason := open_reason or notes.cut:
        # A file with no live record may be one chat's history, whose loss the files of other chats cannot make up.
        aspect = "" if last_live_us is None else None
        notes.gaps.append(Gap(start_us if open_reason else last_live_us, None, reason, aspect=aspect))


def json_head(source: Source) -> str:
    """The start of a file from its first JSON object on; empty for a folder, or a file that is not JSON."""
    text = head_text(source) if source.path.is_file() else ""
    opening = _JSON_LINE.search(text)
    return text[opening.start() :] if opening and "\0" not in text[: opening.start()] else ""


def summary(heading: str, text: str | None) -> str:
    """One line for a timeline."""
    line = " ".join((text or "").split())
    if len(line) > _SUMMARY_CHARACTERS:
        line = f"{line[:_SUMMARY_CHARACTERS]}…"
    return f"{heading}: {line}" if line else heading


def present(**attrs: Any) -> dict[str, Any]:
    return {name: value for name, value in attrs.items() if value is not None}


def distinct(texts: Iterable[str | None]) -> list[str]:
    """Each text once, in order, without empty ones."""
    return list(dict.fromkeys(text for text in texts if text))


def earlier_texts(bodies: Iterable[str | None]) -> list[str]:
    """The texts before the last, given those of every version. A version that left the text alone adds none."""
    known = [body for body in bodies if body is not None]
    return [body for body, following in pairwise(known) if body and body != following]
