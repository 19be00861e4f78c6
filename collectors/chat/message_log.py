"""Walks the JSON records of a chat client's log, for its events and for what they tell of the chats."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Generic, TypeVar

from afteraction.collectors.batches import Loss, Record
from afteraction.collectors.chat.entries import Entry, Item
from afteraction.collectors.chat.node import Node
from afteraction.collectors.chat.timing import dated_by_neighbours, noting_gaps
from afteraction.collectors.json_records import Damage, JsonRecord, json_records
from afteraction.collectors.source import Notes, Source
from afteraction.collectors.streams import head_text
from afteraction.schemas.errors import Unreadable

T = TypeVar("T")

_JSON_LINE = re.compile(r"^[ \t\ufeff\[]*\{", re.MULTILINE)


@dataclass(frozen=True)
class LogFormat(Generic[T]):
    """How to tell the records of one client, and to parse each into entries whose facts are of type T."""

    name: str
    looks_like: Callable[[Source], bool]
    owns: Callable[[Node], bool]
    parse: Callable[[Node, Source], Iterable[Item[T]]]
    records: Callable[[Source, Notes], Iterable[JsonRecord]] = json_records

    def events(self, source: Source, notes: Notes) -> Iterator[Record]:
        """Yields a file's events, and notes what is lost."""
        return noting_gaps(dated_by_neighbours(self._items(source, notes)), notes)

    def facts(self, sources: Sequence[Source]) -> Iterator[T]:
        """Yields what the readable records of all the files tell, in order. Faults are left to `events` to report."""
        for source in sources:
            with suppress(Unreadable):
                for item in self._items(source, Notes()):
                    if isinstance(item, Entry):
                        yield from item.facts

    def _items(self, source: Source, notes: Notes) -> Iterator[Item[T]]:
        if source.path.is_dir():
            raise Unreadable(f"{source.name} is a folder; give the file of {self.name} itself")
        recognised = False
        for ref, value in self.records(source, notes):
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
    """Yields what `parse` makes of a record, or a loss in its place."""
    try:
        yield from parse(node)
    except ValueError as error:
        yield Loss(node.ref, f"the record cannot be read: {error}")


def json_head(source: Source) -> str:
    """Gives the start of a file from its first JSON object on. It is empty for a folder, or a file that is not JSON."""
    text = head_text(source) if source.path.is_file() else ""
    opening = _JSON_LINE.search(text)
    return text[opening.start() :] if opening and "\0" not in text[: opening.start()] else ""
