"""Reads Telegram as TDLib's JSON objects show it, or as Telegram Desktop exports it.

Schema: https://github.com/tdlib/td/blob/master/td/generate/scheme/td_api.tl
"""

import re
from collections.abc import Callable, Iterator, Sequence

import pyarrow as pa

from afteraction.collectors.batches import Record, batches
from afteraction.collectors.chat.entries import Entry, Item, present, summary
from afteraction.collectors.chat.message_log import LogFormat, json_head, or_loss
from afteraction.collectors.chat.node import Node, whole_number
from afteraction.collectors.chat.telegram import export
from afteraction.collectors.chat.telegram.escapes import mended_records
from afteraction.collectors.chat.telegram.facts import (
    APP,
    RESOLUTION_MS,
    Deleted,
    Edited,
    Fact,
    Shown,
    Titled,
    message_event,
    remarks_on,
)
from afteraction.collectors.chat.telegram.state import fold
from afteraction.collectors.chat.telegram.tdlib_message import read_content, read_message
from afteraction.collectors.json_records import JsonRecord, json_records
from afteraction.collectors.source import Notes, Source
from afteraction.schemas.rows import Row
from afteraction.schemas.times import SECOND_US

# Unlike the types of JSON-LD and of protobuf's `Any`, TDLib's are single words that start in lower case.
_TYPE_NAME = re.compile(r"[a-z][A-Za-z0-9]*")
_TYPE_FIELD = re.compile(rf'"@type"\s*:\s*"{_TYPE_NAME.pattern}"')
_MESSAGE_LISTS = frozenset({"messages", "foundMessages", "foundChatMessages", "foundPublicPosts", "messageThreadInfo"})


def looks_like(source: Source) -> bool:
    head = json_head(source)
    return bool(_TYPE_FIELD.search(head)) or export.starts_like(head)


def read(source: Source, notes: Notes) -> Iterator[pa.RecordBatch]:
    """Yields one event for each object, or for each message in a list of them."""
    notes.resolution_ms = RESOLUTION_MS
    return batches(_FORMAT.events(source, notes), notes)


def final_state(sources: Sequence[Source], notes: Notes) -> list[Row]:
    """Gives the messages, attachments and chats that one device's files leave standing."""
    return fold(_FORMAT.facts(sources), notes)


def _records(source: Source, notes: Notes) -> Iterator[JsonRecord]:
    if export.starts_like(json_head(source)):
        return mended_records(source, notes)
    return json_records(source, notes)


def _type_of(node: Node) -> str:
    name = node.fields.get("@type")
    return name if isinstance(name, str) and _TYPE_NAME.fullmatch(name) else ""


def _owns(node: Node) -> bool:
    return bool(_type_of(node)) or export.is_export(node)


def _parse(node: Node, source: Source) -> Iterator[Item[Fact]]:
    record_type = _type_of(node)
    if not record_type:
        yield from export.parse(node, source)
    elif record_type in _MESSAGE_LISTS:
        yield from _message_list(node, source)
    else:
        yield _READERS.get(record_type, _other)(node, source)


def _message_list(node: Node, source: Source) -> Iterator[Item[Fact]]:
    # getMessages answers null for each message that does not exist.
    items = zip(node.children("messages"), node.values("messages"), strict=True)
    listed = [child for child, value in items if value is not None]
    if not node.has("messages"):
        raise ValueError("messages is missing")
    if not listed:
        yield _other(node, source)
    for child in listed:
        yield from or_loss(child, lambda message: [_bare_message(message, source)])


def _event(node: Node, kind: str = "log", detail: str | None = None, **attrs: object) -> Record:
    record_type = _type_of(node)
    return Record(node.ref, kind, summary(record_type, detail), app=APP, attrs=present(type=record_type, **attrs))


def _other(node: Node, source: Source) -> Entry[Fact]:
    """Parses an object that says nothing of messages."""
    # States are named by their type. Other values stay out: they include login codes and tokens.
    states = (node.fields.get(name) for name in ("authorization_state", "state"))
    state = next((_type_of(Node(value, node.ref)) for value in states if isinstance(value, dict)), None)
    return Entry(_event(node, detail=state, state=state))


def _bare_message(node: Node, source: Source) -> Entry[Fact]:
    message, content = read_message(node, node.ref, source)
    return Entry(message_event(message, "message"), [Shown(message, content)], remarks=remarks_on(message))


def _new_message(node: Node, source: Source) -> Entry[Fact]:
    message, content = read_message(node.child("message"), node.ref, source)
    shown = Shown(message, content, is_announcement=True)
    return Entry(message_event(message, _type_of(node)), [shown], live=True, remarks=remarks_on(message))


def _send_result(node: Node, source: Source) -> Entry[Fact]:
    """Parses the server's answer to a send, which gives the message its lasting id."""
    message, content = read_message(node.child("message"), node.ref, source)
    succeeded = _type_of(node) == "updateMessageSendSucceeded"
    if not succeeded:
        message.status = "failed"
    shown = Shown(message, content, replaces=str(node.required_integer("old_message_id")))
    # A failed message keeps the date at which it was queued, however much later it failed.
    return Entry(message_event(message, _type_of(node)), [shown], live=succeeded, remarks=remarks_on(message))


def _new_content(node: Node, source: Source) -> Entry[Fact]:
    chat_id, message_id = _target(node)
    content = read_content(node.child("new_content"), source)
    event = _event(node, "message.edited", content.body, chat_id=chat_id, message_id=message_id)
    return Entry(event, [Edited(node.ref, chat_id, message_id, content=content)], is_never_dated=True)


def _edit_date(node: Node, source: Source) -> Entry[Fact]:
    chat_id, message_id = _target(node)
    at = node.time("edit_date", SECOND_US)
    detail = f"message {message_id} in chat {chat_id}"
    event = _event(node, "message.edited" if at else "log", detail, chat_id=chat_id, message_id=message_id)
    return Entry(event._replace(device_time=at), [Edited(node.ref, chat_id, message_id, at=at)], live=True)


def _target(node: Node) -> tuple[str, str]:
    """Gives the ids of the chat and the message that an update is about."""
    return str(node.required_integer("chat_id")), str(node.required_integer("message_id"))


def _deletion(node: Node, source: Source) -> Entry[Fact]:
    chat_id = str(node.required_integer("chat_id"))
    ids = [str(whole_number(value, "a message id")) for value in node.values("message_ids")]
    # The same update tells of messages that merely left the cache, or the account's reach.
    if node.flag("from_cache") or node.flag("is_permanent") is False:
        return Entry(_event(node, detail=f"{len(ids)} unloaded from chat {chat_id}", chat_id=chat_id))
    event = _event(node, "message.deleted", f"{len(ids)} deleted in chat {chat_id}", chat_id=chat_id, message_ids=ids)
    return Entry(event, [Deleted(node.ref, chat_id, message_id) for message_id in ids], is_never_dated=True)


def _chat(node: Node, source: Source) -> Entry[Fact]:
    """Parses a chat, or an update of one. Its last message may be of any age, so the event takes no time from it."""
    chat = node.child("chat") or node
    chat_id = str(chat.required_integer("chat_id" if chat.has("chat_id") else "id"))
    facts: list[Fact] = [Titled(node.ref, chat_id, chat.text("title"))]
    if last := chat.child("last_message"):
        message, content = read_message(last, node.ref, source)
        if message.chat_id != chat_id:
            raise ValueError("its last message belongs to another chat")
        facts.append(Shown(message, content))
    return Entry(_event(node, detail=chat.text("title") or f"chat {chat_id}", chat_id=chat_id), facts)


_READERS: dict[str, Callable[[Node, Source], Entry[Fact]]] = {
    "message": _bare_message,
    "updateNewMessage": _new_message,
    "updateMessageSendSucceeded": _send_result,
    "updateMessageSendFailed": _send_result,
    "updateMessageContent": _new_content,
    "updateMessageEdited": _edit_date,
    "updateDeleteMessages": _deletion,
    "chat": _chat,
    "updateNewChat": _chat,
    "updateChatTitle": _chat,
    "updateChatLastMessage": _chat,
}
_FORMAT = LogFormat("TDLib output or Telegram export", looks_like, _owns, _parse, _records)
