"""Turns a stored WeChat message, of either layout, into rows."""

import hashlib
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from xml.etree.ElementTree import Element

from afteraction.collectors.chat.wechat import app_xml
from afteraction.collectors.chat.wechat.contact import is_group
from afteraction.collectors.chat.wechat.files import FileFinder
from afteraction.collectors.source import Notes
from afteraction.schemas.rows import Attachment, Direction, Kind, Message, Status
from afteraction.schemas.times import SECOND_US, Micros, from_unix

TEXT = 1
APP_MESSAGE = 49
NOTICE = 10002
SYSTEM_TYPES = (9999, 10000, NOTICE)
# Subtypes of an app message.
FILE = 6
RECORD = 19
QUOTED_REPLY = 57
UNSENT_STATUSES: dict[int | None, Status] = {1: "queued", 5: "failed"}
_KINDS: dict[int, Kind] = {
    TEXT: "text",
    # Picture, voice, video, sticker and short video.
    **dict.fromkeys((3, 34, 43, 47, 62), "media"),
    # Mail, a friend request, contact cards, a location and a call.
    **dict.fromkeys((35, 37, 42, 66, 48, 50), "other"),
}
_APP_KINDS: dict[int | None, Kind] = {
    TEXT: "text",
    QUOTED_REPLY: "text",
    FILE: "file",
    RECORD: "record",
    **dict.fromkeys((2, 8), "media"),
    # Somebody was patted.
    62: "system",
    # Links to music, video and pages; a live location, a note, mini programs, channels, a group notice, and money.
    **dict.fromkeys((3, 4, 5, 17, 24, 33, 36, 51, 63, 87, 2000, 2001), "other"),
}
# Android's pictures and voice messages go on with other fields after the colon, in place of a new line.
_GROUP_PREFIX = re.compile(r"([A-Za-z0-9_@.-]{1,128}):(\r?\n)?")
_SUBTYPE = re.compile(r"<type>\s{0,8}([0-9]{1,9})\s{0,8}</type>")
_NOTICE_XML = re.compile(r"\s*(?:<\?xml[^>]*>\s*)?<sysmsg\b")
_RECALL = re.compile(r"<revokemsg>|recalled a message|撤回了一条消息|收回了一則訊息")
_RECALLED_ID = re.compile(r"<newmsgid>([0-9]{1,20})</newmsgid>")
_MD5 = re.compile(r"[0-9a-f]{32}")
_CARD_FIELDS = ("title", "des", "url")
_LARGEST_SEQ = 2**63 - 1


@dataclass(kw_only=True)
class Stored:
    """A message as a layout keeps it."""

    ref: str
    local_id: int
    server_id: int | None
    # What names its chat in the store, whether or not the user name behind it is known.
    chat_key: str
    chat_id: str | None = None
    time: Micros | None
    resolution_ms: int
    order: int
    type: int
    subtype: int | None
    # None if it cannot be read.
    content: str | None
    direction: Direction | None = None
    status: Status | None = None
    sender: str | None = None
    file_path: str | None = None
    # Its chat is with an official account: a business or a publisher, not a person.
    is_official: bool = False


def split_sender(stored: Stored) -> tuple[str | None, str | None]:
    """Splits an incoming group message into the name that it starts with, if any, and the rest."""
    prefix = _GROUP_PREFIX.match(stored.content or "")
    if not stored.content or not prefix or (not prefix[2] and stored.type in (TEXT, *SYSTEM_TYPES)):
        return None, stored.content
    return prefix[1], stored.content[prefix.end() :]


def rows_of(messages: Iterable[Stored], files: FileFinder, notes: Notes) -> tuple[list[Message], list[Attachment]]:
    """Gives the messages in the app's order, and their files. Those that tie keep the order given."""
    rows: list[Message] = []
    attachments: list[Attachment] = []
    last_seq: dict[str, int] = {}
    recalled: set[tuple[str | None, str]] = set()
    for stored in sorted(messages, key=lambda one: one.order):
        # The app's own numbers, unlike ranks, stay the same when other messages are deleted.
        seq = max(stored.order, last_seq.get(stored.chat_key, stored.order - 1) + 1)
        seq = min(seq, _LARGEST_SEQ)
        last_seq[stored.chat_key] = seq
        message = _message(stored, seq)
        rows.append(message)
        if _is_notice(stored):
            recalled_ids = _fill_notice(message, stored.content or "")
            recalled.update((stored.chat_id, message_id) for message_id in recalled_ids)
        elif _is_post(stored):
            _fill_post(message, stored)
        elif stored.type == APP_MESSAGE:
            app = _fill_app_message(message, stored, notes)
            if message.kind == "file":
                attachments.append(_attachment(message, app, stored.file_path, files))
        _note_unknown_codes(message, stored, notes)
    for message in rows:
        message.deleted |= (message.chat_id, message.id) in recalled
    return rows, attachments


def _message(stored: Stored, seq: int) -> Message:
    # SQLite holds the server's unsigned ids as signed ones, while XML quotes them unsigned.
    server_id = str(stored.server_id % 2**64) if stored.server_id else None
    # Local ids are used again after a deletion, so they are no part of the key.
    identity = server_id or hashlib.sha256(f"{stored.type}:{stored.content}".encode()).hexdigest()[:16]
    recipients = [stored.chat_id] if stored.direction == "out" and stored.chat_id else None
    return Message(
        ref=stored.ref,
        key=f"{stored.chat_key}:{stored.time}:{identity}",
        device_time=stored.time,
        ts_resolution_ms=stored.resolution_ms,
        id=server_id or f"local-{stored.local_id}",
        direction=stored.direction,
        status=_status(stored),
        kind=_KINDS.get(stored.type),
        service="wechat",
        body=stored.content if stored.type == TEXT else "",
        chat_id=stored.chat_id,
        is_group=is_group(stored.chat_id) if stored.chat_id else None,
        sender=stored.sender if stored.direction != "out" else None,
        recipients=recipients,
        recipient_addresses=recipients,
        seq=seq,
        attrs={"type": stored.type},
    )


def _status(stored: Stored) -> Status | None:
    if stored.direction == "in":
        return "received"
    return stored.status if stored.direction == "out" else None


def _is_notice(stored: Stored) -> bool:
    """Tells a line that the app wrote. Android files several sorts of them under variants of the app message."""
    is_sysmsg = stored.type == APP_MESSAGE and _NOTICE_XML.match(stored.content or "")
    return stored.type in SYSTEM_TYPES or bool(is_sysmsg)


def _is_post(stored: Stored) -> bool:
    """Tells what an official account published from what the owner wrote to it."""
    if not stored.is_official or stored.direction == "out":
        return False
    return stored.direction == "in" or stored.type == APP_MESSAGE


def _fill_post(message: Message, stored: Stored) -> None:
    """Fills in an official account's post, which is no person's message and so is a system row."""
    message.kind = "system"
    message.attrs["official_account"] = True
    if stored.type == APP_MESSAGE:
        # Android keeps articles in a packed form that is not XML.
        with suppress(ValueError):
            message.other_texts = _card_texts(app_xml.app_message(stored.content or ""), _CARD_FIELDS)


def _card_texts(app: Element, fields: tuple[str, ...]) -> list[str]:
    return [text for name in fields if (text := app.findtext(name))]


def _note_unknown_codes(message: Message, stored: Stored, notes: Notes) -> None:
    # An app message with no subtype at all has been reported as a problem.
    if message.kind is None and (stored.type != APP_MESSAGE or "subtype" in message.attrs):
        message.body = None
        notes.remark(stored.ref, "the message's type has no known meaning, so its kind and text are unknown")
    if message.status is None and message.direction == "out" and message.kind != "system":
        notes.remark(stored.ref, "the message's status has no known meaning, so whether it went out is unknown")


def _fill_notice(message: Message, content: str) -> list[str]:
    """Fills in a notice, and gives the ids of the messages that it recalls. A recall usually overwrites its own row."""
    message.kind = "system"
    if message.sender and is_group(message.sender):
        message.sender = None
    message.deleted = bool(_RECALL.search(content))
    message.other_texts = [content] if content and not content.lstrip().startswith("<") else []
    return _RECALLED_ID.findall(content) if message.deleted else []


def _fill_app_message(message: Message, stored: Stored, notes: Notes) -> Element | None:
    """Fills in a message whose content is XML. Gives its `appmsg` element, or None if that cannot be parsed."""
    app = None
    subtype = stored.subtype
    try:
        app = app_xml.app_message(stored.content or "")
        subtype = app_xml.number(app, "type") or subtype
        _fill_from_xml(message, app, subtype)
    except ValueError as error:
        if subtype is None and (declared := _SUBTYPE.search(stored.content or "")):
            subtype = int(declared[1])
        if subtype is None:
            notes.problem(stored.ref, f"an app message that may be a file, a record or a reply: {error}")
        elif stored.content is not None:
            notes.remark(stored.ref, f"what the message holds is unknown: {error}")
        message.body = None if subtype in (None, TEXT, QUOTED_REPLY) else ""
    message.kind = _APP_KINDS.get(subtype)
    if subtype is not None:
        message.attrs["subtype"] = subtype
    return app


def _fill_from_xml(message: Message, app: Element, subtype: int | None) -> None:
    if subtype is None:
        raise ValueError("its XML names no type")
    if subtype in (TEXT, QUOTED_REPLY):
        message.body = app.findtext("title")
        if (quote := app.find("refermsg")) is not None:
            _fill_quote(message, quote)
        return
    fields = ("title",) if subtype in (FILE, RECORD) else _CARD_FIELDS
    message.other_texts = _card_texts(app, fields)
    if subtype == RECORD:
        message.items = app_xml.record_items(app)


def _fill_quote(message: Message, quote: Element) -> None:
    """Fills in what a reply says of the message that it quotes."""
    text = quote.findtext("content")
    if text and app_xml.number(quote, "type") not in (None, TEXT):
        # Anything but text is quoted as its own XML.
        quoted_xml, text = text[max(text.find("<"), 0) :], None
        with suppress(ValueError):
            text = app_xml.app_message(quoted_xml).findtext("title")
    message.other_texts = [text] if text else []
    message.reply_to = quote.findtext("svrid") or None
    message.reply_to_chat = message.chat_id
    # In a group, `fromusr` is the group and `chatusr` the author.
    authors = filter(None, (quote.findtext("chatusr"), quote.findtext("fromusr")))
    message.reply_to_sender = next((author for author in authors if not is_group(author)), None)
    with suppress(ValueError):
        created_s = app_xml.number(quote, "createtime")
        message.reply_to_time = from_unix(created_s, SECOND_US) if created_s else None


def _attachment(message: Message, app: Element | None, stored_path: str | None, files: FileFinder) -> Attachment:
    """Makes the row for a file message's file, with the hash of the captured file that fits it."""
    app = Element("appmsg") if app is None else app
    title = app.findtext("title") or None
    size = app_xml.number(app, "appattach/totallen") or None
    declared = _MD5.fullmatch((app.findtext("md5") or "").strip().lower())
    md5 = declared[0] if declared else None
    captured = files.find(title=title, stored_path=stored_path, size=size, md5=md5)
    return Attachment(
        ref=message.ref,
        key=message.key,
        device_time=message.device_time,
        ts_resolution_ms=message.ts_resolution_ms,
        message_ref=message.ref,
        name=title,
        stored_path=stored_path,
        size=size,
        sha256=captured.sha256 if captured else None,
        attrs={"md5": md5} if md5 else {},
    )
