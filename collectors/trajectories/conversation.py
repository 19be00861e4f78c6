"""Reads a saved conversation with Anthropic's or OpenAI's API. The two open alike, so each item is told by itself."""

from collections.abc import Iterable, Iterator

from afteraction.collectors.trajectories import messages, responses
from afteraction.collectors.trajectories.fields import Fields, Record
from afteraction.collectors.trajectories.replies import Replies
from afteraction.collectors.trajectories.turns import Part


def is_item(record: Record) -> bool:
    return responses.recognises(record) or messages.recognises(record)


def recognises(record: Record) -> bool:
    """Whether it is a request, which holds the conversation so far."""
    items = record.get(_list_key(record))
    return isinstance(items, list) and any(isinstance(item, dict) and is_item(item) for item in items)


def read(ref: str, request: Record, fields: Fields) -> Part:
    return read_items(items_in(ref, request, _list_key(request), fields), fields)


def read_items(items: Iterable[tuple[str, Record]], fields: Fields) -> Part:
    replies = Replies(fields)
    for ref, item in items:
        add(ref, item, replies)
    return replies.part()


def items_in(ref: str, document: Record, key: str, fields: Fields) -> Iterator[tuple[str, Record]]:
    """The objects in one of a document's lists, each with its own `ref`."""
    for index, item in fields.records(ref, document, key):
        yield f"{ref}#/{key}/{index}", item


def add(ref: str, item: Record, replies: Replies) -> None:
    if responses.recognises(item):
        responses.add(ref, item, replies)
    elif messages.recognises(item):
        messages.add(ref, item, replies)
    else:
        replies.fields.damaged(ref, "the record is neither a message nor an item of a response")


def _list_key(request: Record) -> str:
    return "messages" if "messages" in request else "input"
