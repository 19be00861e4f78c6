"""Reads Telegram Desktop's result.json, with chats and messages renumbered as TDLib numbers them.

Format: https://core.telegram.org/import-export
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from afteraction.collectors.batches import Record
from afteraction.collectors.chat.entries import Entry, Item, distinct, present, summary
from afteraction.collectors.chat.message_log import or_loss
from afteraction.collectors.chat.node import Node
from afteraction.collectors.chat.telegram.facts import (
    APP,
    Content,
    Fact,
    Shown,
    Titled,
    message_event,
    new_message,
    remarks_on,
)
from afteraction.collectors.source import Source
from afteraction.schemas.rows import Attachment, Direction, Kind, Message
from afteraction.schemas.times import SECOND_US, Micros, from_datetime

_SERVER_ID_SHIFT = 20
_CHANNEL_BASE = -1_000_000_000_000
_PEER_OF_CHAT_TYPE = (
    dict.fromkeys(("personal_chat", "saved_messages", "bot_chat", "replies", "verification_codes"), "user")
    | {"private_group": "chat"}
    | dict.fromkeys(("private_supergroup", "public_supergroup", "private_channel", "public_channel"), "channel")
)
_PEER = re.compile(r"(user|chat|channel|)([0-9]{1,18})")
_HEAD = re.compile(rf'"personal_information"\s*:|"type"\s*:\s*"(?:{"|".join(_PEER_OF_CHAT_TYPE)})"')
_CARDS = ("poll", "todo_list", "contact_information", "location_information", "invoice_information", "game_title")
_TEXT_FIELDS = frozenset(
    {"href", "file_name", "title", "question", "first_name", "last_name", "phone_number", "place_name", "address"}
)


@dataclass(frozen=True)
class _Chat:
    id: int
    name: str | None
    own_id: int | None


def starts_like(head: str) -> bool:
    """Tells an export by the start of its file."""
    return bool(_HEAD.search(head))


def is_export(node: Node) -> bool:
    """Tells the export of one chat, or of a whole account."""
    chats, chat_type = node.fields.get("chats"), node.fields.get("type")
    is_one_chat = isinstance(chat_type, str) and chat_type in _PEER_OF_CHAT_TYPE and node.has("messages")
    return is_one_chat or (isinstance(chats, dict) and "list" in chats)


def parse(node: Node, source: Source) -> Iterator[Item[Fact]]:
    """Yields one entry for each message, and one for a chat or an export that has none."""
    own_id = node.child("personal_information").integer("user_id") or _account_id(source)
    listed = [chat for part in ("chats", "left_chats") for chat in node.child(part).children("list")]
    chats = [node] if node.has("messages") else listed
    if not chats:
        yield Entry(Record(node.ref, "log", "an export with no chats", app=APP, attrs={"type": "export"}))
    for chat in chats:
        yield from or_loss(chat, lambda one: _chat_entries(one, own_id, source))


def _account_id(source: Source) -> int | None:
    account = _PEER.fullmatch(source.account or "")
    return int(account[2]) if account else None


def _chat_entries(node: Node, own_id: int | None, source: Source) -> Iterator[Item[Fact]]:
    peer_type = _PEER_OF_CHAT_TYPE.get(node.text("type") or "")
    if peer_type is None or not node.has("messages"):
        raise ValueError("the chat is of an unknown type, or has no list of messages")
    chat = _Chat(_tdlib_chat_id(peer_type, node.required_integer("id")), node.text("name"), own_id)
    messages = node.children("messages")
    if not messages:
        attrs = {"type": "export", "chat_id": str(chat.id)}
        event = Record(node.ref, "log", summary("a chat with no messages", chat.name), app=APP, attrs=attrs)
        yield Entry(event, [Titled(node.ref, str(chat.id), chat.name)])
    for message in messages:
        yield from or_loss(message, lambda one: [_message_entry(one, chat, source)])


def _tdlib_chat_id(peer_type: str, number: int) -> int:
    return {"chat": -number, "channel": _CHANNEL_BASE - number}.get(peer_type, number)


def _peer(node: Node, name: str) -> int | None:
    """Reads a field such as `user123` as the id that TDLib would give."""
    if not node.has(name):
        return None
    peer = _PEER.fullmatch(str(node.fields[name]))
    if not peer:
        raise ValueError(f"{name} is not the id of a user, chat or channel")
    return _tdlib_chat_id(peer[1], int(peer[2]))


def _message_entry(node: Node, chat: _Chat, source: Source) -> Entry[Fact]:
    sender = _peer(node, "from_id") or _peer(node, "actor_id")
    content = _content(node, source)
    message_id = node.required_integer("id") << _SERVER_ID_SHIFT
    message = new_message(node.ref, chat.id, message_id, _direction(sender, chat), sender, content)
    message.chat_name = chat.name
    message.device_time = _time(node, "date", source)
    message.edited_at = _edit_time(node, source)
    message.forwarded = "forwarded_from" in node.fields
    message.attrs = present(action=node.text("action"), media_type=node.text("media_type"))
    _fill_reply(message, node, chat)
    return Entry(
        message_event(message, "export"), [Shown(message, content, is_exported=True)], remarks=remarks_on(message)
    )


def _direction(sender: int | None, chat: _Chat) -> Direction | None:
    # Whoever writes in the name of a group or channel may be the account itself.
    if chat.own_id is None or sender is None or sender < 0:
        return None
    if sender == chat.own_id:
        return "out"
    # A third person in a private chat shows that the account's id is not the one that was stated.
    return "in" if chat.id < 0 or sender == chat.id else None


def _time(node: Node, name: str, source: Source) -> Micros | None:
    if node.has(f"{name}_unixtime"):
        return node.time(f"{name}_unixtime", SECOND_US)
    return _local_time(node, name, source)


def _local_time(node: Node, name: str, source: Source) -> Micros | None:
    # Before version 3.7.6 there was only local time, with no offset. A message never edited had 1970 in `edited`.
    written = node.text(name)
    if not written or written.startswith(("1969-", "1970-")):
        return None
    moment = datetime.fromisoformat(written)
    return from_datetime(moment if moment.tzinfo else moment.replace(tzinfo=source.zone))


def _edit_time(node: Node, source: Source) -> Micros | None:
    """Gives when a message was edited. The server also sets `edited` at its first reaction, which is no edit."""
    edited_at = _time(node, "edited", source)
    if edited_at is None:
        return None
    # Reactions are dated only in local time, so that is what they are compared in.
    edited_locally = _local_time(node, "edited", source) or edited_at
    for reaction in node.children("reactions"):
        for recent in reaction.children("recent"):
            reacted_at = _local_time(recent, "date", source)
            if reacted_at is not None and abs(reacted_at - edited_locally) <= SECOND_US:
                return None
    return edited_at


def _fill_reply(message: Message, node: Node, chat: _Chat) -> None:
    if replied_id := node.integer("reply_to_message_id"):
        message.reply_to = str(replied_id << _SERVER_ID_SHIFT)
        message.reply_to_chat = str(_peer(node, "reply_to_peer_id") or chat.id)
    else:
        # A quote from another chat can leave no trace in an export.
        message.attrs["reply_unknown"] = True


def _content(node: Node, source: Source) -> Content:
    if node.text("type") == "unsupported":
        return Content("other", None)
    cards = [text for name in ("poll", "todo_list") for text in node.child(name).strings({"text"})]
    other_texts = distinct([*node.strings(_TEXT_FIELDS), *cards])
    return Content(_kind(node), _joined_text(node), other_texts, _attachment(node, source))


def _kind(node: Node) -> Kind | None:
    if node.text("type") == "service":
        return "system"
    if node.text("type") not in ("message", None):
        return None
    if node.has("photo") or node.has("media_type"):
        return "media"
    if node.has("file"):
        return "file"
    return "other" if any(map(node.has, _CARDS)) else "text"


def _joined_text(node: Node) -> str | None:
    """Gives the text. Plain text is a string, and formatted text a list of strings and objects."""
    text = node.fields.get("text")
    if text is None or isinstance(text, str):
        return text
    pieces = [piece.get("text") if isinstance(piece, dict) else piece for piece in node.values("text")]
    if not all(isinstance(piece, str) for piece in pieces):
        raise ValueError("a piece of its text is not text")
    return "".join(map(str, pieces))


def _attachment(node: Node, source: Source) -> Attachment | None:
    field = "photo" if node.has("photo") else "file"
    path = node.text(field)
    if path is None:
        return None
    # A sentence in parentheses stands for a file that was not exported.
    stored_path = None if path.startswith("(") else path
    captured = source.files.find(stored_path) if source.files and stored_path else None
    return Attachment(
        ref=f"{node.ref}/{field}",
        key="",
        message_ref="",
        usage="sticker" if node.text("media_type") == "sticker" else "attachment",
        name=node.text("file_name"),
        stored_path=stored_path,
        mime_type=node.text("mime_type"),
        size=node.integer("file_size") or node.integer("photo_file_size"),
        sha256=captured.sha256 if captured else None,
    )
