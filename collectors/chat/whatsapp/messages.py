"""WhatsApp's messages, attachments and reactions, from the `message` table and those that add to it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeVar

from afteraction.collectors.chat.whatsapp.chats import Chats, instant, resolution_ms
from afteraction.collectors.chat.whatsapp.jids import STATUS_FEED, Directory, is_group, is_person
from afteraction.collectors.source import Notes, Source
from afteraction.collectors.sqlite import Database, Fields
from afteraction.schemas.rows import Attachment, Message, Row
from afteraction.schemas.times import Micros

T = TypeVar("T")
Kind = Literal["text", "media", "file", "system", "other"]

REQUIRED = ("chat_row_id", "from_me", "key_id", "timestamp", "message_type", "text_data")
_OPTIONAL = ("sender_jid_row_id", "status", "origination_flags", "receipt_server_timestamp", "starred", "sort_id")
_ADD_ON_COLUMNS = ("chat_row_id", "from_me", "key_id", "sender_jid_row_id", "timestamp", "status")
TEXT = 0
DELETED = 15
_STICKER = 20
_KINDS: dict[int | None, Kind] = {
    TEXT: "text",
    **dict.fromkeys((1, 2, 3, 13, _STICKER), "media"),
    9: "file",
    # Notices: 7 in general, 10 and 90 of a call, 36 of a changed timer.
    **dict.fromkeys((7, 10, 36, 90), "system"),
}
_SYSTEM_STATUS = 6
# Waiting, uploading and uploaded; then at the server, delivered, played and read.
_UNSENT_STATUSES = (0, 1, 2)
_SENT_STATUSES = (4, 5, 8, 13)
_DUMMY_CHAT = -1
_FORWARDED_FLAG = 1


@dataclass(frozen=True)
class _Place:
    """What all the messages of a chat share."""

    name: str | None = None
    is_group: bool | None = None
    partner: str | None = None
    recipients: list[str] | None = None


class Composer:
    """Builds rows by the conventions that the current and the legacy schema have in common."""

    def __init__(self, source: Source, notes: Notes, directory: Directory, chats: Chats) -> None:
        self._source, self._notes, self._directory, self._chats = source, notes, directory, chats
        self._places: dict[str | None, _Place] = {None: _Place()}
        self.status_updates = 0

    def message(
        self, fields: Fields, chat: str | None, from_me: int | None, sender: str | None, first_id: str | None = None
    ) -> Message | None:
        """A text message with no body yet. `first_id` is its key id from before an edit or deletion replaced that."""
        key_id = fields.text("key_id")
        if from_me is None or key_id is None:
            raise ValueError("the message has no key id, or does not say which way it went")
        if chat == STATUS_FEED and not from_me:
            self.status_updates += 1
            return None
        place = self._places.get(chat) or self._place(chat or "")
        moment = instant(fields, "timestamp")
        if chat is None:
            self._notes.problem(fields.ref, "the message's chat or its jid is missing, so it is not known whose it is")
        recipients = place.recipients if from_me else None
        return Message(
            ref=fields.ref,
            key=f"{chat}/{'out' if from_me else 'in'}/{first_id or key_id}",
            device_time=moment,
            ts_resolution_ms=resolution_ms(moment),
            id=key_id,
            direction="out" if from_me else "in",
            status=_sending_status(fields) if from_me else "received",
            service="whatsapp",
            body="",
            chat_id=chat,
            chat_name=place.name,
            is_group=place.is_group,
            sender=None if from_me else place.partner or self._directory.address(sender),
            recipients=recipients,
            recipient_addresses=recipients,
        )

    def _place(self, jid: str) -> _Place:
        chat, members = self._chats.by_jid.get(jid), self._chats.members_of(jid)
        if members and not is_person(jid):
            members = [member for member in members if member != self._directory.own_address]
        partner = self._directory.address(jid) if is_person(jid) else None
        self._places[jid] = _Place(chat.name if chat else None, is_group(jid), partner, members)
        return self._places[jid]

    def attachment(
        self, message: Message, message_type: int | None, ref: str, stored_path: str | None = None
    ) -> Attachment:
        file = self._source.files.find(stored_path) if self._source.files and stored_path else None
        return Attachment(
            ref=ref,
            key=message.key,
            device_time=message.device_time,
            ts_resolution_ms=message.ts_resolution_ms,
            message_ref=message.ref,
            usage="sticker" if message_type == _STICKER else "preview" if message_type == TEXT else "attachment",
            stored_path=stored_path,
            size=file.size if file else None,
            sha256=file.sha256 if file else None,
        )


def kind_of(message_type: int | None, fields: Fields) -> Kind:
    return "system" if fields.integer("status") == _SYSTEM_STATUS else _KINDS.get(message_type, "other")


def mark_deleted(message: Message) -> None:
    """Only a message that went out can be deleted for everyone, and its row then no longer shows what it was."""
    message.deleted, message.kind = True, "other"
    _mark_sent(message)


def _mark_sent(message: Message) -> None:
    if message.direction == "out":
        message.status = "sent"


def _sending_status(fields: Fields) -> Literal["sent", "queued"] | None:
    code = fields.integer("status")
    if code in _SENT_STATUSES or code == _SYSTEM_STATUS or (fields.integer("receipt_server_timestamp") or 0) > 0:
        return "sent"
    return "queued" if code in _UNSENT_STATUSES else None


class MessageReader:
    def __init__(self, database: Database, directory: Directory, chats: Chats, composer: Composer) -> None:
        self._database, self._directory, self._chats, self._composer = database, directory, chats, composer
        self._has_stars = database.has("message", "starred")
        self._marks_forwards = database.has("message_forwarded") or database.has("message", "origination_flags")
        self._scores = self._by_message("message_forwarded", ("forward_score",), lambda r: r.integer("forward_score"))
        self._notices = self._by_message("message_system", ("action_type",), lambda row: row.integer("action_type"))
        self._revoked = self._by_message("message_revoked", ("revoked_key_id",), lambda r: r.text("revoked_key_id"))
        self._edits = self._by_message("message_edit_info", ("original_key_id", "edited_timestamp"), _edit)
        self._messages: dict[int | None, Message] = {}
        self._types: dict[int | None, int | None] = {}

    def _by_message(self, table: str, columns: tuple[str, ...], convert: Callable[[Fields], T]) -> dict[int | None, T]:
        columns = ("message_row_id", *columns)
        return dict(self._database.read(table, columns, lambda row: (row.integer("message_row_id"), convert(row))))

    def rows(self) -> list[Row]:
        read = self._database.read
        messages = read("message", (*REQUIRED, *_OPTIONAL), self._message)
        read("message_quoted", ("message_row_id", "chat_row_id", "key_id", "text_data"), self._add_quote)
        self._add_texts("message_text", ("page_title", "description", "url"))
        self._add_texts("message_location", ("place_name", "place_address", "url"))
        self._add_texts("message_vcard", ("vcard",))
        media_columns = ("message_row_id", "file_path", "mime_type", "media_name", "media_caption")
        return [*messages, *self._reactions(), *read("message_media", media_columns, self._attachment)]

    def _message(self, fields: Fields) -> Message | None:
        row_id, chat_row_id = fields.rowid, fields.integer("chat_row_id")
        if chat_row_id == _DUMMY_CHAT:
            return None
        unedited_id, edited_at = self._edits.get(row_id, (None, None))
        message = self._composer.message(
            fields,
            self._chats.jids.get(chat_row_id),
            fields.integer("from_me"),
            self._directory.jid(fields.integer("sender_jid_row_id") or None),
            first_id=unedited_id or self._revoked.get(row_id),
        )
        if message is None:
            return None
        message_type = fields.integer("message_type")
        message.kind = kind_of(message_type, fields)
        message.body = fields.text("text_data") or ""
        message.seq = fields.integer("sort_id") or row_id
        if self._has_stars:
            message.starred = bool(fields.integer("starred"))
        if self._marks_forwards:
            flags = fields.integer("origination_flags") or 0
            message.forwarded = (self._scores.get(row_id) or 0) > 0 or bool(flags & _FORWARDED_FLAG)
        if row_id in self._edits:
            message.edited_at = edited_at
            _mark_sent(message)
        if message_type == DELETED or row_id in self._revoked:
            mark_deleted(message)
        elif row_id in self._notices:
            message.kind, message.attrs["action_type"] = "system", self._notices[row_id]
        elif message.kind == "other":
            message.attrs["message_type"] = message_type
        self._messages[row_id], self._types[row_id] = message, message_type
        return message

    def _add_quote(self, fields: Fields) -> None:
        if message := self._messages.get(fields.integer("message_row_id")):
            message.reply_to = fields.text("key_id")
            message.reply_to_chat = self._chats.jids.get(fields.integer("chat_row_id"))
            if quoted := fields.text("text_data"):
                message.other_texts.append(quoted)

    def _add_texts(self, table: str, columns: tuple[str, ...]) -> None:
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
        attachment.name, attachment.mime_type = fields.text("media_name"), fields.text("mime_type")
        message.body = fields.text("media_caption") or message.body
        if attachment.name:
            message.other_texts.append(attachment.name)
        return attachment

    def _reactions(self) -> list[Message]:
        """Add-ons that are not reactions, such as votes and pins, are not messages."""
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
            message.kind, message.reaction = "reaction", emojis[fields.rowid] or None
            message.reaction_stands = message.reaction is not None
            if target := self._messages.get(fields.integer("parent_message_row_id")):
                message.reply_to, message.reply_to_chat, message.seq = target.id, target.chat_id, target.seq
            return message

        return self._database.read("message_add_on", (*_ADD_ON_COLUMNS, "parent_message_row_id"), reaction)


def _edit(fields: Fields) -> tuple[str | None, Micros | None]:
    return fields.text("original_key_id"), instant(fields, "edited_timestamp")


def _emoji(fields: Fields) -> tuple[int | None, str | None]:
    return fields.integer("message_add_on_row_id"), fields.text("reaction")
