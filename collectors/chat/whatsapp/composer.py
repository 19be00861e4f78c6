"""Builds WhatsApp's message and attachment rows, in the ways that its current and legacy schemas have in common."""

from dataclasses import dataclass

from afteraction.collectors.chat.whatsapp import codes
from afteraction.collectors.chat.whatsapp.chats import Chats
from afteraction.collectors.chat.whatsapp.jids import STATUS_FEED, Directory, is_group, is_person
from afteraction.collectors.chat.whatsapp.times import instant, resolution_ms
from afteraction.collectors.source import Notes, Source
from afteraction.collectors.sqlite import Fields
from afteraction.schemas.rows import Attachment, Message


@dataclass(frozen=True)
class _Conversation:
    """What all the messages of a chat share."""

    name: str | None = None
    is_group: bool | None = None
    partner: str | None = None
    recipients: list[str] | None = None


class Composer:
    """Makes the rows, and counts the status updates that it passes over."""

    def __init__(self, source: Source, notes: Notes, directory: Directory, chats: Chats) -> None:
        self._source = source
        self._notes = notes
        self._directory = directory
        self._chats = chats
        self._conversations: dict[str, _Conversation] = {}
        self.status_updates = 0

    def message(
        self, fields: Fields, chat: str | None, from_me: int | None, sender: str | None, first_id: str | None = None
    ) -> Message | None:
        """Makes a text message with no body yet. `first_id` is its key id before an edit or deletion replaced that."""
        key_id = fields.text("key_id")
        if from_me is None or key_id is None:
            raise ValueError("the message has no key id, or does not say which way it went")
        if chat == STATUS_FEED and not from_me:
            self.status_updates += 1
            return None
        moment = instant(fields, "timestamp")
        if chat is None:
            self._notes.problem(fields.ref, "the message's chat or its jid is missing, so it is not known whose it is")
        conversation = _Conversation() if chat is None else self._conversation(chat)
        message = Message(
            ref=fields.ref,
            key=f"{chat}/{'out' if from_me else 'in'}/{first_id or key_id}",
            device_time=moment,
            ts_resolution_ms=resolution_ms(moment),
            # The phone dates what it sends, and the server what it delivers.
            is_host_time=not from_me,
            id=key_id,
            direction="out" if from_me else "in",
            status=codes.outgoing_status(fields) if from_me else "received",
            service="whatsapp",
            body="",
            chat_id=chat,
            chat_name=conversation.name,
            is_group=conversation.is_group,
        )
        if from_me:
            message.recipients = message.recipient_addresses = conversation.recipients
        else:
            message.sender = conversation.partner or self._directory.address(sender)
        return message

    def _conversation(self, jid: str) -> _Conversation:
        if jid not in self._conversations:
            chat = self._chats.by_jid.get(jid)
            members = self._chats.members_of(jid)
            if members and not is_person(jid):
                members = [member for member in members if member != self._directory.own_address]
            self._conversations[jid] = _Conversation(
                name=chat.name if chat else None,
                is_group=is_group(jid),
                partner=self._directory.address(jid) if is_person(jid) else None,
                recipients=members,
            )
        return self._conversations[jid]

    def attachment(
        self, message: Message, message_type: int | None, ref: str, stored_path: str | None = None
    ) -> Attachment:
        """Makes the row for a message's file. The file of a text is the picture of its link preview."""
        file = self._source.files.find(stored_path) if self._source.files and stored_path else None
        attachment = Attachment(
            ref=ref,
            key=message.key,
            device_time=message.device_time,
            ts_resolution_ms=message.ts_resolution_ms,
            is_host_time=message.is_host_time,
            message_ref=message.ref,
            stored_path=stored_path,
            size=file.size if file else None,
            sha256=file.sha256 if file else None,
        )
        if message_type == codes.STICKER:
            attachment.usage = "sticker"
        elif message_type == codes.TEXT:
            attachment.usage = "preview"
        return attachment


def mark_deleted(message: Message) -> None:
    """Marks a message as deleted for everyone. It must have gone out, and its row no longer shows what it was."""
    message.deleted = True
    message.kind = "other"
    message.attrs["revoked"] = True
    mark_sent(message)


def mark_sent(message: Message) -> None:
    if message.direction == "out":
        message.status = "sent"
