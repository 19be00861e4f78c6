"""bugle_db, the Messages app's own store. It copies mmssms.db, and alone shows spam reports and all RCS messages.

Schema: DatabaseHelper.java in https://android.googlesource.com/platform/packages/apps/Messaging/
"""

from collections import defaultdict
from dataclasses import dataclass
from typing import Literal

from afteraction.collectors.android.providers import MILLISECOND_US, content_key, distinct, present
from afteraction.collectors.source import Notes, Source
from afteraction.collectors.sqlite import Database, Fields, is_database, open_database
from afteraction.schemas.rows import Attachment, Chat, Message, Row

_Status = Literal["sent", "received", "draft", "queued", "failed"]

_REQUIRED = {
    "messages": ("conversation_id", "sender_id", "message_status"),
    "parts": ("message_id", "text", "content_type"),
    "conversations": (),
    "participants": ("normalized_destination",),
    "conversation_participants": ("conversation_id", "participant_id"),
}
_MESSAGE_COLUMNS = ("sent_timestamp", "received_timestamp", "message_protocol", "sms_message_uri")
_STATUSES: tuple[tuple[range, _Status], ...] = (
    (range(1, 3), "sent"),
    (range(3, 4), "draft"),
    (range(4, 8), "queued"),
    (range(8, 10), "failed"),
    (range(100, 108), "received"),
)
_SERVICES: dict[int | None, str] = {0: "sms", 1: "mms", 2: "mms", 3: "rcs"}
_NOT_DOWNLOADED = 2
_SOMEONE_ELSE = -2
_ARCHIVED = (1, 2)
_SPAM_FOLDER = 3
_BLOCKED_FOLDER = 4


@dataclass(frozen=True)
class _Participant:
    address: str | None
    is_self: bool | None
    is_spam: bool
    is_blocked: bool


def looks_like(source: Source) -> bool:
    return is_database(source.path, lambda database: all(database.has(t, *_REQUIRED[t]) for t in _REQUIRED))


def read(source: Source, notes: Notes) -> list[Row]:
    with open_database(source.path, source.name, notes) as database:
        for table, columns in _REQUIRED.items():
            database.require("the Messages app's bugle_db", table, *columns)
        store = _Store(source, notes, database)
        messages = database.read("messages", (*_REQUIRED["messages"], *_MESSAGE_COLUMNS), store.message_rows)
    return [*(row for rows in messages for row in rows), *store.chats.values()]


class _Store:
    def __init__(self, source: Source, notes: Notes, database: Database) -> None:
        self._source, self._notes = source, notes
        # Only Google's build of the app has spam reports.
        self._records_spam = database.has("participants", "is_spam")
        columns = ("normalized_destination", "send_destination", "sub_id", "is_spam", "blocked")
        self._participants = dict(database.read("participants", columns, self._participant))
        self._members: dict[int | None, list[_Participant | None]] = defaultdict(list)
        database.read("conversation_participants", _REQUIRED["conversation_participants"], self._add_member)
        self._parts: dict[int | None, list[Fields]] = defaultdict(list)
        database.read("parts", (*_REQUIRED["parts"], "uri"), self._add_part)
        chats = database.read("conversations", ("name", "archive_status", "sms_thread_id"), self._chat)
        self.chats = {chat.chat_id: chat for chat in chats}

    def _participant(self, fields: Fields) -> tuple[int | None, _Participant]:
        written = fields.text("normalized_destination") or fields.text("send_destination") or ""
        sub_id = fields.integer("sub_id")
        return fields.rowid, _Participant(
            address=self._source.address(written) or None,
            is_self=None if sub_id is None else sub_id != _SOMEONE_ELSE,
            is_spam=bool(fields.integer("is_spam")),
            is_blocked=bool(fields.integer("blocked")),
        )

    def _add_member(self, fields: Fields) -> None:
        member = self._participants.get(fields.integer("participant_id"))
        if member is None or not member.is_self:
            self._members[fields.integer("conversation_id")].append(member)

    def _add_part(self, fields: Fields) -> None:
        self._parts[fields.integer("message_id")].append(fields)

    def _chat(self, fields: Fields) -> Chat:
        listed = self._members[fields.rowid]
        addresses = [member.address if member else None for member in listed]
        folder = fields.integer("archive_status")
        is_spam = folder == _SPAM_FOLDER or any(member.is_spam for member in listed if member)
        is_blocked = folder == _BLOCKED_FOLDER or any(member.is_blocked for member in listed if member)
        members = distinct(addresses) if addresses and all(addresses) else None
        return Chat(
            ref=fields.ref,
            key=str(fields.rowid),
            chat_id=str(fields.rowid),
            name=fields.text("name"),
            is_group=len(members) > 1 if members else None,
            members=members,
            archived=None if folder is None else folder in _ARCHIVED,
            spam=is_spam if is_spam or (self._records_spam and members) else None,
            attrs=present(sms_thread_id=fields.integer("sms_thread_id"), blocked=is_blocked or None),
        )

    def message_rows(self, fields: Fields) -> list[Row]:
        parts = self._parts[fields.rowid]
        files = [part for part in parts if not _is_text(part)]
        message = self._message(fields, "\n".join(filter(None, (part.text("text") for part in parts))))
        if files:
            message.kind = "media"
        elif fields.integer("message_protocol") == _NOT_DOWNLOADED:
            message.kind, message.body = "other", None
        return [message, *(self._attachment(message, position, part) for position, part in enumerate(files))]

    def _message(self, fields: Fields, body: str) -> Message:
        protocol = fields.integer("message_protocol")
        chat_id = fields.text("conversation_id")
        chat = self.chats.get(chat_id or "")
        author = self._participants.get(fields.integer("sender_id"))
        status = self._status(fields)
        direction = _direction(status, author)
        recipients = chat.members if chat and direction == "out" else None
        # `sent_timestamp` of an incoming message comes from the carrier's clock.
        dated = fields.time("received_timestamp", MILLISECOND_US) or fields.time("sent_timestamp", MILLISECOND_US)
        return Message(
            ref=fields.ref,
            key=content_key(fields.rowid, chat_id, direction, dated),
            device_time=dated or None,
            id=str(fields.rowid),
            direction=direction,
            status=status,
            service=_SERVICES.get(protocol, "unknown"),
            body=body,
            chat_id=chat_id,
            chat_name=chat.name if chat else None,
            is_group=chat.is_group if chat else None,
            sender=author.address if author and direction == "in" else None,
            recipients=recipients,
            recipient_addresses=recipients,
            seq=fields.rowid,
            copy_of=fields.text("sms_message_uri") or None,
        )

    def _status(self, fields: Fields) -> _Status | None:
        code = fields.integer("message_status")
        status = next((status for codes, status in _STATUSES if code in codes), None)
        if status is None:
            self._notes.remark(fields.ref, f"message_status {code} has no known meaning, so the status is unknown")
        return status

    def _attachment(self, message: Message, position: int, part: Fields) -> Attachment:
        uri = part.text("uri")
        # A content URI ends in a row id, not in the name of a file.
        file = self._source.files.find(uri) if self._source.files and uri and not uri.startswith("content:") else None
        return Attachment(
            ref=part.ref,
            key=content_key(message.key, position),
            device_time=message.device_time,
            message_ref=message.ref,
            stored_path=uri,
            mime_type=part.text("content_type"),
            size=file.size if file else None,
            sha256=file.sha256 if file else None,
        )


def _is_text(part: Fields) -> bool:
    mime_type = part.text("content_type")
    return mime_type.lower().startswith("text/plain") if mime_type else not part.text("uri")


def _direction(status: _Status | None, author: _Participant | None) -> Literal["in", "out"] | None:
    if status:
        return "in" if status == "received" else "out"
    if author is None or author.is_self is None:
        return None
    return "out" if author.is_self else "in"
