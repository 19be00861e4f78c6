"""Reads WhatsApp's messages, attachments and reactions, from the `message` table and those that add to it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from afteraction.collectors.chat.whatsapp import codes
from afteraction.collectors.chat.whatsapp.chats import Chats
from afteraction.collectors.chat.whatsapp.composer import Composer, mark_deleted, mark_sent
from afteraction.collectors.chat.whatsapp.jids import Directory
from afteraction.collectors.chat.whatsapp.timers import set_expiries
from afteraction.collectors.chat.whatsapp.times import instant
from afteraction.collectors.sqlite import Database, Fields
from afteraction.schemas.rows import Attachment, Message, Row
from afteraction.schemas.times import Micros

T = TypeVar("T")

REQUIRED = ("chat_row_id", "from_me", "key_id", "timestamp", "message_type", "text_data")
_OPTIONAL = ("sender_jid_row_id", "status", "origination_flags", "receipt_server_timestamp", "starred", "sort_id")
_ADD_ON_COLUMNS = ("chat_row_id", "from_me", "key_id", "sender_jid_row_id", "timestamp", "status")
_DUMMY_CHAT = -1
_FORWARDED_FLAG = 1


@dataclass(frozen=True)
class _Edit:
    """What remains of an edit. The earlier text is lost."""

    original_key_id: str | None
    edited_at: Micros | None


class MessageReader:
    """Joins each row of `message` to the side tables, which name it by `message_row_id`."""

    def __init__(self, database: Database, directory: Directory, chats: Chats, composer: Composer) -> None:
        self._database = database
        self._directory = directory
        self._chats = chats
        self._composer = composer
        self._has_stars = database.has("message", "starred")
        self._marks_forwards = database.has("message_forwarded") or database.has("message", "origination_flags")
        self._scores = self._by_message("message_forwarded", ("forward_score",), lambda r: r.integer("forward_score"))
        self._notices = self._by_message("message_system", ("action_type",), lambda row: row.integer("action_type"))
        self._revoked = self._by_message("message_revoked", ("revoked_key_id",), lambda r: r.text("revoked_key_id"))
        self._edits = self._by_message("message_edit_info", ("original_key_id", "edited_timestamp"), _edit)
        self._messages: dict[int | None, Message] = {}
        self._types: dict[int | None, int | None] = {}

    def _by_message(self, table: str, columns: tuple[str, ...], convert: Callable[[Fields], T]) -> dict[int | None, T]:
        """Reads a side table into one value for each message."""
        columns = ("message_row_id", *columns)
        return dict(self._database.read(table, columns, lambda row: (row.integer("message_row_id"), convert(row))))

    def rows(self) -> list[Row]:
        """Gives the messages, then the reactions, then the attachments."""
        read = self._database.read
        messages = read("message", (*REQUIRED, *_OPTIONAL), self._message)
        set_expiries(self._database, self._chats, self._messages)
        read("message_quoted", ("message_row_id", "chat_row_id", "key_id", "text_data"), self._add_quote)
        self._add_texts("message_text", ("page_title", "description", "url"))
        self._add_texts("message_location", ("place_name", "place_address", "url"))
        self._add_texts("message_vcard", ("vcard",))
        media_columns = ("message_row_id", "file_path", "mime_type", "media_name", "media_caption")
        return [*messages, *self._reactions(), *read("message_media", media_columns, self._attachment)]

    def _message(self, fields: Fields) -> Message | None:
        row_id = fields.rowid
        chat_row_id = fields.integer("chat_row_id")
        if chat_row_id == _DUMMY_CHAT:
            return None
        edit = self._edits.get(row_id)
        unedited_id = edit.original_key_id if edit else None
        message = self._composer.message(
            fields,
            chat=self._chats.jids.get(chat_row_id),
            from_me=fields.integer("from_me"),
            sender=self._directory.jid(fields.integer("sender_jid_row_id") or None),
            first_id=unedited_id or self._revoked.get(row_id),
        )
        if message is None:
            return None
        message.body = fields.text("text_data") or ""
        message.seq = fields.integer("sort_id") or row_id
        if edit:
            message.edited_at = edit.edited_at
            mark_sent(message)
        self._add_marks(message, fields)
        self._add_kind(message, fields)
        self._messages[row_id] = message
        self._types[row_id] = fields.integer("message_type")
        return message

    def _add_marks(self, message: Message, fields: Fields) -> None:
        """Sets `starred` and `forwarded`, where this version of the store records them."""
        if self._has_stars:
            message.starred = bool(fields.integer("starred"))
        if self._marks_forwards:
            flags = fields.integer("origination_flags") or 0
            score = self._scores.get(fields.rowid) or 0
            message.forwarded = score > 0 or bool(flags & _FORWARDED_FLAG)

    def _add_kind(self, message: Message, fields: Fields) -> None:
        message_type = fields.integer("message_type")
        message.kind = codes.kind_of(message_type, fields)
        if message_type in codes.DELETED or fields.rowid in self._revoked:
            mark_deleted(message)
        elif fields.rowid in self._notices:
            message.kind = "system"
            message.attrs["action_type"] = self._notices[fields.rowid]
        elif message.kind in ("other", None):
            message.attrs["message_type"] = message_type

    def _add_quote(self, fields: Fields) -> None:
        if message := self._messages.get(fields.integer("message_row_id")):
            message.reply_to = fields.text("key_id")
            message.reply_to_chat = self._chats.jids.get(fields.integer("chat_row_id"))
            if quoted := fields.text("text_data"):
                message.other_texts.append(quoted)

    def _add_texts(self, table: str, columns: tuple[str, ...]) -> None:
        """Adds some columns of a side table to their messages' `other_texts`."""

        def add(fields: Fields) -> None:
            if message := self._messages.get(fields.integer("message_row_id")):
                message.other_texts.extend(filter(None, map(fields.text, columns)))

        self._database.read(table, ("message_row_id", *columns), add)

    def _attachment(self, fields: Fields) -> Attachment | None:
        row_id = fields.integer("message_row_id")
        message = self._messages.get(row_id)
        if message is None:
            return None
        attachment = self._composer.attachment(message, self._types[row_id], fields.ref, fields.text("file_path"))
        attachment.name = fields.text("media_name")
        attachment.mime_type = fields.text("mime_type")
        message.body = fields.text("media_caption") or message.body
        if attachment.name:
            message.other_texts.append(attachment.name)
        return attachment

    def _reactions(self) -> list[Message]:
        """Reads the reactions among the add-ons. The others, such as votes and pins, are not messages."""
        emojis = dict(self._database.read("message_add_on_reaction", ("message_add_on_row_id", "reaction"), _emoji))

        def reaction(fields: Fields) -> Message | None:
            if fields.rowid not in emojis:
                return None
            chat = self._chats.jids.get(fields.integer("chat_row_id"))
            sender = self._directory.jid(fields.integer("sender_jid_row_id") or None)
            message = self._composer.message(fields, chat, fields.integer("from_me"), sender)
            if message is None:
                return None
            # Taking a reaction back empties its row.
            message.kind = "reaction"
            message.reaction = emojis[fields.rowid] or None
            message.reaction_stands = message.reaction is not None
            if target := self._messages.get(fields.integer("parent_message_row_id")):
                message.reply_to = target.id
                message.reply_to_chat = target.chat_id
                message.seq = target.seq
            return message

        return self._database.read("message_add_on", (*_ADD_ON_COLUMNS, "parent_message_row_id"), reaction)


def _edit(fields: Fields) -> _Edit:
    return _Edit(fields.text("original_key_id"), instant(fields, "edited_timestamp"))


def _emoji(fields: Fields) -> tuple[int | None, str | None]:
    return fields.integer("message_add_on_row_id"), fields.text("reaction")
