"""Reads a decrypted EnMicroMsg.db, in which WeChat for Android keeps messages and contacts.

Columns follow https://github.com/ppwwyyxx/wechat-dump (wechat/parser.py).
"""

from pathlib import Path

from afteraction.collectors.chat.wechat.contact import AddressBook, ContactLayout, is_group, read_address_book
from afteraction.collectors.chat.wechat.message import (
    FILE,
    NOTICE,
    QUOTED_REPLY,
    UNSENT_STATUSES,
    Stored,
    split_sender,
)
from afteraction.collectors.source import Notes
from afteraction.collectors.sqlite import Database, Fields, open_database, stored_text
from afteraction.collectors.sqlite_unread import report_unread_messages
from afteraction.schemas.rows import Direction, Status
from afteraction.schemas.times import from_unix

MESSAGE_COLUMNS = ("msgSvrId", "type", "isSend", "createTime", "talker", "content")
_CONTACTS = ContactLayout(
    table="rcontact",
    name="nickname",
    remark="conRemark",
    bits="type",
    deleted="deleteFlag",
    verified="verifyFlag",
    group_notify=None,
    labels="contactLabelIds",
    label_ids=bytes,
    label_table=("ContactLabel", "labelID", "labelName"),
)
_DIRECTIONS: dict[int | None, Direction] = {0: "in", 1: "out"}
# The high bits of `type` tell variants apart, by numbers of their own.
_TYPE_MASK = 0xFFFF
# A group's notice, and two forms of the line that somebody was patted.
_NOTICES = (570425393, 889192497, 922746929)
# Some variants hold no XML that names their subtype: a sticker, an article, a transfer and red packets.
_SUBTYPES = {
    1090519089: FILE,
    822083633: QUOTED_REPLY,
    1048625: 8,
    285212721: 5,
    419430449: 2000,
    436207665: 2001,
    469762097: 2001,
}
# An official account's articles, and its notices from a template.
_POSTS = (285212721, 318767153)
_SENT = 2
# Greetings that came with friend requests.
_NOT_MESSAGES = ("lbsverifymessage", "shakeverifymessage")


def read(path: Path, name: str, notes: Notes) -> tuple[list[Stored], AddressBook]:
    """Gives the stored messages, and the contacts with their chats' settings."""
    with open_database(path, name, notes) as database:
        database.require("a WeChat for Android database", "message", *MESSAGE_COLUMNS)
        paths = _file_paths(database)
        columns = (*MESSAGE_COLUMNS, "status")
        messages = database.read("message", columns, lambda row: _stored(row, paths), as_bytes=["content"])
        report_unread_messages(database, notes, ignoring=_NOT_MESSAGES)
        if not database.has(_CONTACTS.table, "username"):
            notes.problem(name, "it has no table rcontact, so contacts and chat settings are unknown")
            return messages, AddressBook()
        return messages, read_address_book(database, _CONTACTS, notes)


def _file_paths(database: Database) -> dict[object, str | None]:
    """Gives the path of each file message's file, by the message's row id."""
    rows = database.rows("appattach", ("msgInfoId", "fileFullPath"))
    return {row.value("msgInfoId"): row.text("fileFullPath") or None for row in rows}


def _stored(fields: Fields, paths: dict[object, str | None]) -> Stored:
    talker = fields.text("talker")
    full_type = fields.integer("type")
    created_ms = fields.integer("createTime")
    if not talker or full_type is None:
        raise ValueError("the message has no talker or no type")
    content = fields.blob("content")
    stored = Stored(
        ref=fields.ref,
        local_id=fields.rowid,
        server_id=fields.integer("msgSvrId"),
        chat_key=talker,
        chat_id=talker,
        time=from_unix(created_ms, 1000) if created_ms else None,
        resolution_ms=1,
        order=created_ms or 0,
        type=_main_type(full_type),
        subtype=_SUBTYPES.get(full_type),
        content=None if content is None else stored_text(content),
        direction=_DIRECTIONS.get(fields.integer("isSend")),
        status=_outgoing_status(fields),
        file_path=paths.get(fields.rowid),
        is_official=full_type in _POSTS,
    )
    if stored.direction == "in" and is_group(talker):
        stored.sender, stored.content = split_sender(stored)
    elif stored.direction == "in":
        stored.sender = talker
    return stored


def _main_type(full_type: int) -> int:
    """Drops a type's variant. Negative types are numbered by themselves, and are no variant of any."""
    if full_type in _NOTICES:
        return NOTICE
    return full_type & _TYPE_MASK if full_type > 0 else full_type


def _outgoing_status(fields: Fields) -> Status | None:
    status = fields.integer("status")
    return UNSENT_STATUSES.get(status) or ("sent" if status == _SENT or fields.integer("msgSvrId") else None)
