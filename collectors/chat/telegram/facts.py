"""What a record of a Telegram log or export can tell of a chat, and the rows and events made of it."""

from dataclasses import dataclass, field

from afteraction.collectors.batches import Record
from afteraction.collectors.chat.entries import present, summary
from afteraction.schemas.rows import Attachment, Direction, Kind, Message, Status
from afteraction.schemas.times import Micros

APP = "telegram"
RESOLUTION_MS = 1000
# Secret chats are numbered around -2e12, below every group and channel.
_HIGHEST_SECRET_CHAT_ID = -2_000_000_000_000 + 2**31
_STATUS_BY_DIRECTION: dict[Direction | None, Status] = {"out": "sent", "in": "received"}


@dataclass(frozen=True)
class Content:
    """The part of a message that an edit replaces."""

    kind: Kind | None
    body: str | None
    other_texts: list[str] = field(default_factory=list)
    attachment: Attachment | None = None
    truncated: bool = False


@dataclass(frozen=True)
class Shown:
    """One sight of a message."""

    message: Message
    content: Content
    # The temporary id that it had until the server answered.
    replaces: str | None = None
    is_announcement: bool = False
    is_exported: bool = False


@dataclass(frozen=True)
class Edited:
    """An edit's content or its date, which TDLib tells in separate updates."""

    ref: str
    chat_id: str
    message_id: str
    content: Content | None = None
    at: Micros | None = None


@dataclass(frozen=True)
class Deleted:
    ref: str
    chat_id: str
    message_id: str


@dataclass(frozen=True)
class Titled:
    """A chat, with its title if the record gives one."""

    ref: str
    chat_id: str
    title: str | None


Fact = Shown | Edited | Deleted | Titled


def new_message(
    ref: str, chat_id: int, message_id: int, direction: Direction | None, sender: int | None, content: Content
) -> Message:
    """Makes a row with the fields that TDLib's messages and exported ones fill alike. The server dates them all."""
    return Message(
        ref=ref,
        key=f"{chat_id}:{message_id}",
        ts_resolution_ms=RESOLUTION_MS,
        is_host_time=True,
        id=str(message_id),
        direction=direction,
        status=_STATUS_BY_DIRECTION.get(direction),
        kind=content.kind,
        service=APP,
        body=content.body,
        chat_id=str(chat_id),
        is_group=is_group(chat_id),
        sender=str(sender) if sender and direction != "out" else None,
        recipients=[str(chat_id)] if direction == "out" else None,
        recipient_addresses=[str(chat_id)] if direction == "out" else None,
    )


def is_group(chat_id: int) -> bool:
    return _HIGHEST_SECRET_CHAT_ID < chat_id < 0


def remarks_on(message: Message) -> list[str]:
    """Says which of a message's fields are null for a code that is not known."""
    remarks = []
    if message.kind is None:
        remarks.append("the message's type has no known meaning, so its kind is unknown")
    if message.direction and message.status is None:
        remarks.append("the message's sending state has no known meaning, so whether it went out is unknown")
    return remarks


def message_event(message: Message, record_type: str) -> Record:
    """Makes the event for a record that shows a message."""
    happened = message.status in ("sent", "received") and message.kind != "system"
    heading = f"{message.status or 'message'} in chat {message.chat_id}"
    return Record(
        message.ref,
        f"message.{message.status}" if happened else "log",
        summary(heading, message.body or f"[{message.kind or 'unknown'}]"),
        app=APP,
        attrs=present(
            type=record_type,
            chat_id=message.chat_id,
            message_id=message.id,
            sender=message.sender,
            status=message.status,
            reply_to=message.reply_to,
        ),
        device_time=message.device_time,
    )
