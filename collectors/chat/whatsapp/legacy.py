"""Reads the `messages` table, in which WhatsApp kept everything about a message until 2022."""

from afteraction.collectors.chat.whatsapp.codes import DELETED, TEXT, kind_of
from afteraction.collectors.chat.whatsapp.composer import Composer, mark_deleted
from afteraction.collectors.chat.whatsapp.jids import Directory
from afteraction.collectors.sqlite import Database, Fields
from afteraction.schemas.rows import Message, Row

REQUIRED = ("key_remote_jid", "key_from_me", "key_id", "data", "timestamp")
_OPTIONAL = ("status", "receipt_server_timestamp", "remote_resource", "starred", "forwarded", "quoted_row_id")
_MEDIA = ("media_wa_type", "media_caption", "media_name", "media_mime_type")
_DUMMY_CHAT = "-1"


class LegacyReader:
    def __init__(self, database: Database, directory: Directory, composer: Composer) -> None:
        self._database = database
        self._directory = directory
        self._composer = composer
        self._has_stars = database.has("messages", "starred")
        self._marks_forwards = database.has("messages", "forwarded")
        quotes = database.rows("messages_quotes", ("key_id", "data", "media_caption"))
        self._quotes: dict[int | None, Fields] = {quote.rowid: quote for quote in quotes}

    def rows(self) -> list[Row]:
        """Gives each message, followed by its attachment if it has one."""
        found = self._database.read("messages", (*REQUIRED, *_OPTIONAL, *_MEDIA), self._rows_of)
        return [row for rows in found for row in rows]

    def _rows_of(self, fields: Fields) -> list[Row]:
        chat, sender = fields.text("key_remote_jid"), fields.text("remote_resource")
        if chat == _DUMMY_CHAT:
            return []
        message = self._composer.message(
            fields,
            self._directory.canonical(chat) if chat else None,
            fields.integer("key_from_me"),
            self._directory.canonical(sender) if sender else None,
        )
        if message is None:
            return []
        message_type = fields.integer("media_wa_type") or TEXT
        self._fill(message, fields, message_type)
        if message.kind not in ("media", "file"):
            return [message]
        # The file's path is inside a serialised Java object, which is not read.
        attachment = self._composer.attachment(message, message_type, fields.ref)
        attachment.name = fields.text("media_name")
        attachment.mime_type = fields.text("media_mime_type")
        return [message, attachment]

    def _fill(self, message: Message, fields: Fields, message_type: int) -> None:
        message.kind = kind_of(message_type, fields)
        message.seq = fields.rowid
        # A text's `media_caption` is the title of its link preview, and a contact card's `data` is the card.
        body, other = ("data", "media_caption") if message_type == TEXT else ("media_caption", "data")
        message.body = fields.text(body) or ""
        texts = [fields.text(other), fields.text("media_name")]
        if quote := self._quotes.get(fields.integer("quoted_row_id")):
            message.reply_to = quote.text("key_id")
            texts.append(quote.text("data") or quote.text("media_caption"))
        message.other_texts = [text for text in texts if text]
        message.starred = bool(fields.integer("starred")) if self._has_stars else None
        message.forwarded = bool((fields.integer("forwarded") or 0) & 1) if self._marks_forwards else None
        if message_type in DELETED:
            mark_deleted(message)
