"""Reads bugle_db, the Messages app's own store. It copies mmssms.db, and alone shows spam reports and all RCS messages.

Schema: DatabaseHelper.java in https://android.googlesource.com/platform/packages/apps/Messaging/
Google's further statuses: MessageStatusType in https://github.com/mautrix/gmessages
"""

import re
from collections import defaultdict
from dataclasses import dataclass

from afteraction.collectors.android.providers import (
    MILLISECOND_US,
    captured_file,
    content_key,
    distinct,
    is_rcs_conversation,
    present,
)
from afteraction.collectors.source import Notes, Source
from afteraction.collectors.sqlite import Database, Fields, is_database, open_database
from afteraction.collectors.sqlite_unread import report_unread_messages
from afteraction.schemas.rows import Attachment, Chat, Direction, Message, Row, Status

_REQUIRED = {
    "messages": ("conversation_id", "sender_id", "message_status"),
    "parts": ("message_id", "text", "content_type"),
    "conversations": (),
    "participants": ("normalized_destination",),
    "conversation_participants": ("conversation_id", "participant_id"),
}
_MESSAGE_COLUMNS = ("sent_timestamp", "received_timestamp", "message_protocol", "sms_message_uri", "mms_subject")
_PARTICIPANT_COLUMNS = ("normalized_destination", "send_destination", "sub_id", "is_spam", "blocked")
# 14 (not delivered yet) and 15 (being revoked) are left out: they do not tell whether the message will stand as sent.
_STATUSES: dict[int | None, Status] = {
    **dict.fromkeys((1, 2, 11), "sent"),
    3: "draft",
    **dict.fromkeys((4, 5, 6, 7, 10, 20), "queued"),
    **dict.fromkeys((8, 9, 12, 13, 17, 18, 19, 21, 22), "failed"),
    16: "scheduled",
    **dict.fromkeys(range(100, 115), "received"),
}
# It arrived, but its content was not downloaded or could not be decrypted.
_WITHOUT_CONTENT = frozenset({*range(101, 108), *range(110, 115)})
_DELETED = 300
# Lines that the app writes into a thread, such as that someone joined.
_NOTICES = range(200, 300)
_SERVICES: dict[int | None, str] = {0: "sms", 1: "mms", 2: "mms", 3: "rcs"}
_MMS_NOTIFICATION = 2
_PROVIDER_ROW = re.compile(r"content://(sms|mms)/(?:[a-z]+/)?([0-9]+)")
_SOMEONE_ELSE = -2
_IS_ARCHIVED_BY_FOLDER: dict[int | None, bool] = {0: False, 1: True, 2: True, 3: False, 4: False}
_SPAM_FOLDER = 3
_BLOCKED_FOLDER = 4


@dataclass(frozen=True)
class _Participant:
    address: str | None
    is_self: bool | None
    is_spam: bool = False
    is_blocked: bool = False


_UNKNOWN_PARTICIPANT = _Participant(address=None, is_self=None)


def looks_like(source: Source) -> bool:
    return is_database(source.path, lambda database: database.has_all(_REQUIRED))


def read(source: Source, notes: Notes) -> list[Row]:
    """Gives the messages with their attachments, then the conversations."""
    rows: list[Row] = []
    with open_database(source.path, source.name, notes) as database:
        for table, columns in _REQUIRED.items():
            database.require("the Messages app's bugle_db", table, *columns)
        store = _Store(source, notes, database)
        for found in database.read("messages", (*_REQUIRED["messages"], *_MESSAGE_COLUMNS), store.message_rows):
            rows += found
        report_unread_messages(database, notes)
    return [*rows, *store.chats.values()]


class _Store:
    """The tables that a row of `messages` is read against."""

    def __init__(self, source: Source, notes: Notes, database: Database) -> None:
        self._source = source
        self._notes = notes
        # Only Google's build of the app has spam reports.
        self._records_spam = database.has("participants", "is_spam")
        self._participants = dict(database.read("participants", _PARTICIPANT_COLUMNS, self._participant))
        self._members: dict[int | None, list[_Participant]] = defaultdict(list)
        database.read("conversation_participants", _REQUIRED["conversation_participants"], self._add_member)
        self._parts: dict[int | None, list[Fields]] = defaultdict(list)
        database.read("parts", (*_REQUIRED["parts"], "uri"), self._add_part)
        chats = database.read("conversations", ("name", "archive_status", "sms_thread_id"), self._chat)
        self.chats: dict[str | None, Chat] = {chat.chat_id: chat for chat in chats}

    def _participant(self, fields: Fields) -> tuple[int | None, _Participant]:
        written = fields.text("normalized_destination") or fields.text("send_destination") or ""
        address = self._source.address(written)
        sub_id = fields.integer("sub_id")
        return fields.rowid, _Participant(
            address=address if address and not is_rcs_conversation(address) else None,
            is_self=None if sub_id is None else sub_id != _SOMEONE_ELSE,
            is_spam=bool(fields.integer("is_spam")),
            is_blocked=bool(fields.integer("blocked")),
        )

    def _add_member(self, fields: Fields) -> None:
        member = self._participants.get(fields.integer("participant_id"), _UNKNOWN_PARTICIPANT)
        if not member.is_self:
            self._members[fields.integer("conversation_id")].append(member)

    def _add_part(self, fields: Fields) -> None:
        self._parts[fields.integer("message_id")].append(fields)

    def _chat(self, fields: Fields) -> Chat:
        listed = self._members[fields.rowid]
        addresses = [member.address for member in listed]
        members = distinct(addresses) if addresses and all(addresses) else None
        folder = fields.integer("archive_status")
        is_folder_unknown = folder is not None and folder not in _IS_ARCHIVED_BY_FOLDER
        if is_folder_unknown:
            self._notes.remark(fields.ref, f"archive_status {folder} has no known meaning, so the folder is unknown")
        is_spam = folder == _SPAM_FOLDER or any(member.is_spam for member in listed)
        would_show_spam = self._records_spam and members and not is_folder_unknown
        is_blocked = folder == _BLOCKED_FOLDER or any(member.is_blocked for member in listed)
        return Chat(
            ref=fields.ref,
            key=str(fields.rowid),
            chat_id=str(fields.rowid),
            name=fields.text("name"),
            is_group=len(members) > 1 if members else None,
            members=members,
            archived=_IS_ARCHIVED_BY_FOLDER.get(folder),
            spam=is_spam if is_spam or would_show_spam else None,
            attrs=present(sms_thread_id=fields.integer("sms_thread_id"), blocked=is_blocked or None),
        )

    def message_rows(self, fields: Fields) -> list[Row]:
        """Gives the message in a row of `messages`, and its attachments."""
        parts = self._parts[fields.rowid]
        files = [part for part in parts if not _is_text(part)]
        body = "\n".join(filter(None, (part.text("text") for part in parts)))
        message = self._message(fields, body)
        self._add_kind(message, fields, has_files=bool(files))
        self._add_parties(message, fields)
        attachments = [self._attachment(message, position, part) for position, part in enumerate(files)]
        return [message, *attachments]

    def _message(self, fields: Fields, body: str) -> Message:
        code = fields.integer("message_status")
        status = _STATUSES.get(code)
        protocol = fields.integer("message_protocol")
        if protocol not in _SERVICES and code not in _NOTICES:
            self._notes.remark(fields.ref, f"message_protocol {protocol} has no known meaning")
        # `sent_timestamp` of an incoming message comes from the carrier's clock.
        dated = fields.time("received_timestamp", MILLISECOND_US) or fields.time("sent_timestamp", MILLISECOND_US)
        copy = _PROVIDER_ROW.fullmatch(fields.text("sms_message_uri") or "")
        return Message(
            ref=fields.ref,
            key=content_key(fields.rowid, dated),
            # The date of a scheduled message may be when it is due, and not when it was written.
            device_time=dated if dated and status != "scheduled" else None,
            id=str(fields.rowid),
            direction=None,
            status=status,
            service=_SERVICES.get(protocol),
            body=body,
            chat_id=fields.text("conversation_id"),
            seq=fields.rowid,
            deleted=code == _DELETED,
            other_texts=distinct([fields.text("mms_subject")]),
            copy_of=f"{copy[1]}/{copy[2]}" if copy else None,
        )

    def _add_kind(self, message: Message, fields: Fields, *, has_files: bool) -> None:
        code = fields.integer("message_status")
        is_pending = code in _WITHOUT_CONTENT and not message.body
        if code in _NOTICES:
            message.kind = "system"
        elif has_files:
            message.kind = "media"
        elif is_pending or fields.integer("message_protocol") == _MMS_NOTIFICATION:
            message.kind = "other"
            message.body = None
        if code not in _STATUSES and code not in _NOTICES:
            self._notes.remark(fields.ref, f"message_status {code} has no known meaning, so the status is unknown")

    def _add_parties(self, message: Message, fields: Fields) -> None:
        chat = self.chats.get(message.chat_id)
        author = self._participants.get(fields.integer("sender_id"), _UNKNOWN_PARTICIPANT)
        if chat:
            message.chat_name = chat.name
            message.is_group = chat.is_group
        # A notice is filed under the phone's own participant, though nobody sent it.
        if message.kind != "system":
            message.direction = _direction(message.status, author)
        if message.direction == "in":
            message.sender = author.address
        elif message.direction == "out" and chat:
            message.recipients = message.recipient_addresses = chat.members

    def _attachment(self, message: Message, position: int, part: Fields) -> Attachment:
        uri = part.text("uri")
        # A content URI ends in a row id, not in the name of a file.
        file = None if not uri or uri.startswith("content:") else captured_file(self._source, uri)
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


def _direction(status: Status | None, author: _Participant) -> Direction | None:
    if status:
        return "in" if status == "received" else "out"
    if author.is_self is None:
        return None
    return "out" if author.is_self else "in"
