"""Reads chat.db, the store of the Messages app, into messages, attachments and chats.

Apple publishes no schema, and each macOS release adds columns, so any but the oldest may be absent.
The fullest public account is https://github.com/ReagentX/imessage-exporter
"""

from afteraction.collectors.macos.imessage.attachments import Attachments
from afteraction.collectors.macos.imessage.deletions import deleted_messages
from afteraction.collectors.macos.imessage.kinds import add_kind, mark_standing_reactions
from afteraction.collectors.macos.imessage.people import People, linked_ids, read_chats
from afteraction.collectors.macos.imessage.text import APPLE_EPOCH_S, History, archived_text, without_attachments
from afteraction.collectors.source import Notes, Source
from afteraction.collectors.sqlite import Database, Fields, is_database, open_database
from afteraction.collectors.sqlite_unread import report_unread_messages
from afteraction.schemas.rows import Attachment, Chat, Message, Row, Status
from afteraction.schemas.times import SECOND_US, Micros, from_datetime, from_unix

_REQUIRED = {
    "message": ("guid", "text", "attributedBody", "date", "is_from_me", "handle_id"),
    "handle": ("id",),
    "chat": ("guid",),
    "chat_handle_join": ("chat_id", "handle_id"),
    "chat_message_join": ("chat_id", "message_id"),
    "attachment": ("guid", "filename"),
    "message_attachment_join": ("message_id", "attachment_id"),
}
_MESSAGE_COLUMNS = (
    *_REQUIRED["message"],
    *("service", "subject", "item_type", "balloon_bundle_id", "cache_has_attachments", "part_count"),
    *("error", "is_sent", "is_delivered", "date_delivered", "schedule_type", "schedule_state"),
    *("date_edited", "date_retracted", "message_summary_info", "thread_originator_guid"),
    *("associated_message_type", "associated_message_guid", "associated_message_emoji"),
)
# Dates count seconds before macOS 10.13, and nanoseconds since.
_LEAST_NANOSECONDS = 10**12


def looks_like(source: Source) -> bool:
    signs = {"message": ("guid", "is_from_me"), "chat_message_join": ()}
    return is_database(source.path, lambda database: database.has_all(signs))


def read(source: Source, notes: Notes) -> list[Row]:
    """Gives the messages, the traces of deleted ones, the attachments and the chats."""
    with open_database(source.path, source.name, notes) as database:
        for table, columns in _REQUIRED.items():
            database.require("a Messages chat.db", table, *columns)
        store = _Store(database, source, notes)
        blobs = ("attributedBody", "message_summary_info")
        found = database.read("message", _MESSAGE_COLUMNS, store.message_with_files, as_bytes=blobs)
        messages = [message for message, _ in found]
        deleted = deleted_messages(database, messages)
        notes.last_id = database.last_id("message")
        report_unread_messages(database, notes)
    store.attachments.remark_on_the_rest()
    mark_standing_reactions(messages, store.people)
    attachments = [file for _, files in found for file in files]
    return [*messages, *deleted, *attachments, *store.chats.values()]


class _Store:
    """The tables that a `message` row is read against."""

    def __init__(self, database: Database, source: Source, notes: Notes) -> None:
        self.people = People(database, source)
        self.chats = read_chats(database, source, self.people)
        self.attachments = Attachments(database, source, notes)
        self._notes = notes
        self._chat_ids = linked_ids(database, "chat_message_join", "message_id", "chat_id")
        self._deleted_from = linked_ids(database, "chat_recoverable_message_join", "message_id", "chat_id")
        self._deleted_parts = linked_ids(database, "recoverable_message_part", "message_id", "part_index")
        self._now: Micros | None = None
        if source.near:
            self._now = from_datetime(source.near.replace(tzinfo=source.near.tzinfo or source.zone))

    def message_with_files(self, fields: Fields) -> tuple[Message, list[Attachment]]:
        """Reads a row of `message`. Raises ValueError if it is no usable message."""
        guid = fields.text("guid")
        from_me = fields.integer("is_from_me")
        if not guid or from_me is None:
            raise ValueError("the message has no guid, or does not say who sent it")
        text = self._text(fields)
        message = Message(
            ref=fields.ref,
            key=guid,
            id=guid,
            seq=fields.rowid,
            device_time=_time(fields.integer("date")),
            ts_resolution_ms=1000 if 0 < abs(fields.integer("date") or 0) < _LEAST_NANOSECONDS else 1,
            direction="out" if from_me else "in",
            status=_status(fields),
            service=(fields.text("service") or "imessage").lower(),
            body=None if text is None else without_attachments(text),
            # `reply_to_guid` is no sign of a reply: ordinary rows name the message before them there.
            thread_root=fields.text("thread_originator_guid") or None,
        )
        self._add_schedule(message, fields)
        self._add_chat(message, fields)
        self._add_history(message, fields, text)
        self._add_deletion(message, fields.rowid)
        expected = bool(fields.integer("cache_has_attachments")) and not message.deleted
        files = self.attachments.of(fields.rowid, message, expected=expected)
        add_kind(message, fields, files, self._notes)
        names = [file.name for file in files if file.usage == "attachment"]
        message.other_texts = [other for other in (fields.text("subject"), *names) if other]
        return message, files

    def _text(self, fields: Fields) -> str | None:
        """Gives the text with its attachment marks. `text` is often null or stale, so the archive comes first."""
        plain, archive = fields.text("text"), fields.blob("attributedBody")
        try:
            return (archive and archived_text(archive)) or plain or ""
        except ValueError as error:
            outcome = "the text column was used" if plain else "the message's text is unknown"
            self._notes.remark(fields.ref, f"attributedBody cannot be decoded, as {error}; {outcome}")
            return plain or None

    def _add_schedule(self, message: Message, fields: Fields) -> None:
        """Marks a Send Later message that has not gone yet. Its `date` is when it is due."""
        if message.direction == "in" or not (fields.integer("schedule_type") or fields.integer("schedule_state")):
            return
        # `is_sent` can be set while the message still waits, so it has gone only if its time has come as well.
        due = message.device_time
        is_past = due <= self._now if due is not None and self._now is not None else fields.integer("date_delivered")
        if message.status == "sent" and is_past:
            return
        message.scheduled_for, message.device_time = due, None
        if message.status != "failed":
            message.status = "scheduled"

    def _add_chat(self, message: Message, fields: Fields) -> None:
        """Sets the chat, and the sender or the recipients."""
        chat_ids = [*self._chat_ids.get(fields.rowid, ()), *self._deleted_from.get(fields.rowid, ())]
        chats = [self.chats[chat_id] for chat_id in dict.fromkeys(chat_ids) if chat_id in self.chats]
        if chats:
            message.chat_id = chats[0].chat_id
            message.chat_name = chats[0].name
            message.is_group = chats[0].is_group
        handle = self.people.address(fields.integer("handle_id"))
        if message.direction == "in":
            message.sender = handle
            return
        if audience := _audience(chats, handle):
            message.recipients = self.people.one_address_each(audience)
            message.recipient_addresses = self.people.every_address(message.recipients)

    def _add_history(self, message: Message, fields: Fields, text: str | None) -> None:
        """Sets what edits and unsends have done to the message."""
        changed_at = _time(fields.integer("date_edited"))
        retracted = bool(fields.integer("date_retracted"))
        history = self._history(fields, is_changed=changed_at is not None or retracted)
        message.earlier_texts = history.earlier_texts(text or "")
        if history.unsent:
            parts = history.original_lengths.keys()
            all_listed = parts <= history.unsent if parts else len(history.unsent) == fields.integer("part_count")
            message.deleted = all_listed or text == ""
            message.attrs["unsent_parts"] = sorted(history.unsent)
        elif retracted or (changed_at is not None and text == "" and not history.versions):
            message.deleted = True
        # An unsend sets `date_edited` too.
        was_unsent = message.deleted or history.unsent
        message.edited_at = history.last_edit if was_unsent else changed_at or history.last_edit

    def _history(self, fields: Fields, *, is_changed: bool) -> History:
        summary = fields.blob("message_summary_info")
        # Nearly every row has a summary, and most are not worth parsing.
        if summary and (is_changed or b"ec" in summary or b"rp" in summary):
            try:
                return History.of(summary)
            except ValueError as error:
                self._notes.remark(fields.ref, f"message_summary_info cannot be read, as {error}; edits are unknown")
        return History()

    def _add_deletion(self, message: Message, message_id: int) -> None:
        """Marks a message, or parts of it, that lie in Recently Deleted."""
        if message_id in self._deleted_parts and message_id in self._chat_ids:
            message.attrs["deleted_parts"] = sorted(p for p in self._deleted_parts[message_id] if p is not None)
        elif message_id in self._deleted_from:
            message.deleted = True


def _audience(chats: list[Chat], handle: str | None) -> list[str] | None:
    """Lists everyone in the chats of an outgoing message, or gives None unless all of them are known."""
    if not chats:
        return [handle] if handle else None
    addresses = []
    for chat in chats:
        if chat.members:
            addresses += chat.members
        elif handle and not chat.is_group:
            addresses.append(handle)
        else:
            # In a group, `handle_id` names one member at most.
            return None
    return addresses


def _time(count: int | None) -> Micros | None:
    """Converts a date that counts from 2001, in which 0 means that there is none."""
    if not count:
        return None
    micros = count // 1000 if abs(count) >= _LEAST_NANOSECONDS else count * SECOND_US
    return from_unix(micros + APPLE_EPOCH_S * SECOND_US, 1)


def _status(fields: Fields) -> Status:
    if fields.integer("error"):
        return "failed"
    if not fields.integer("is_from_me"):
        return "received"
    delivered = fields.integer("is_delivered") or fields.integer("date_delivered")
    is_waiting = fields.integer("is_sent") == 0 and not delivered and not fields.integer("item_type")
    return "queued" if is_waiting else "sent"
