"""Folds what Telegram logs and exports tell into one row for each message, attachment and chat."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Literal

from afteraction.collectors.batches import Record
from afteraction.collectors.chat.message_log import distinct, earlier_texts, present, summary
from afteraction.schemas.rows import Attachment, Chat, Message, Row
from afteraction.schemas.times import Micros

APP = "telegram"
RESOLUTION_MS = 1000
# Secret chats are numbered around -2e12, below every group and channel.
_HIGHEST_SECRET_CHAT_ID = -2_000_000_000_000 + 2**31

Kind = Literal["text", "media", "file", "system", "other"]
Direction = Literal["in", "out"]
Status = Literal["sent", "received", "queued", "failed", "scheduled"]


@dataclass(frozen=True)
class Content:
    """The part of a message that an edit replaces."""

    kind: Kind
    body: str | None
    other_texts: list[str] = field(default_factory=list)
    attachment: Attachment | None = None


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
    """TDLib tells of an edit's content and of its date in separate updates."""

    chat_id: str
    message_id: str
    content: Content | None = None
    at: Micros | None = None


@dataclass(frozen=True)
class Deleted:
    chat_id: str
    message_id: str


@dataclass(frozen=True)
class Titled:
    ref: str
    chat_id: str
    title: str | None


Fact = Shown | Edited | Deleted | Titled


def new_message(
    ref: str, chat_id: int, message_id: int, direction: Direction | None, sender: int | None, content: Content
) -> Message:
    """A row with the fields that TDLib's messages and exported ones fill alike."""
    return Message(
        ref=ref,
        key=f"{chat_id}:{message_id}",
        ts_resolution_ms=RESOLUTION_MS,
        id=str(message_id),
        direction=direction,
        status=None if direction is None else "sent" if direction == "out" else "received",
        kind=content.kind,
        service=APP,
        body=content.body,
        chat_id=str(chat_id),
        is_group=_is_group(chat_id),
        sender=str(sender) if sender and direction != "out" else None,
        recipients=[str(chat_id)] if direction == "out" else None,
        recipient_addresses=[str(chat_id)] if direction == "out" else None,
    )


def _is_group(chat_id: int) -> bool:
    return _HIGHEST_SECRET_CHAT_ID < chat_id < 0


def message_event(message: Message, record_type: str) -> Record:
    happened = message.status in ("sent", "received") and message.kind != "system"
    heading = f"{message.status or 'message'} in chat {message.chat_id}"
    return Record(
        message.ref,
        f"message.{message.status}" if happened else "log",
        summary(heading, message.body or f"[{message.kind}]"),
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


@dataclass
class _History:
    """All that is known of one message."""

    ref: str = ""
    position: int = 0
    latest: Shown | None = None
    contents: list[Content] = field(default_factory=list)
    bodies: set[str | None] = field(default_factory=set)
    dates: set[Micros | None] = field(default_factory=set)
    edited_at: Micros | None = None
    deleted: bool = False

    def is_now_under_another_id(self, message_id: str) -> bool:
        return self.latest is not None and self.latest.message.id != message_id

    def see(self, shown: Shown, position: int) -> None:
        if self.latest is None:
            self.ref, self.position = shown.message.ref, position
        if self.latest is None or self.latest.is_exported or not shown.is_exported:
            self.latest = shown
        self.dates.add(shown.message.device_time)
        self._take_content(shown)
        self.date_edit(shown.message.edited_at)

    def _take_content(self, shown: Shown) -> None:
        # Files may overlap or be listed out of order, so a later sight can be of an older version.
        lead_us = (shown.message.edited_at or 0) - (self.edited_at or 0)
        body = shown.content.body
        is_superseded = body in self.bodies and body != self.contents[-1].body
        if not self.contents or lead_us > 0 or (lead_us == 0 and not is_superseded):
            self.add(shown.content)
        elif body not in self.bodies:
            self.bodies.add(body)
            self.contents.insert(-1, shown.content)

    def add(self, content: Content) -> None:
        self.contents.append(content)
        self.bodies.add(content.body)

    def date_edit(self, at: Micros | None) -> None:
        if at is not None and (self.edited_at is None or at > self.edited_at):
            self.edited_at = at


class _State:
    def __init__(self) -> None:
        self.histories: dict[tuple[str | None, str], _History] = {}
        self.chats: dict[str, Chat] = {}

    def apply(self, fact: Fact, position: int) -> None:
        if isinstance(fact, Titled):
            self._title(fact)
        elif isinstance(fact, Shown):
            self._title(Titled(fact.message.ref, str(fact.message.chat_id), fact.message.chat_name))
            self._show(fact, position)
        else:
            self._change(fact)

    def _title(self, fact: Titled) -> None:
        if fact.chat_id not in self.chats:
            is_group = _is_group(int(fact.chat_id))
            self.chats[fact.chat_id] = Chat(ref=fact.ref, key=fact.chat_id, chat_id=fact.chat_id, is_group=is_group)
        if fact.title is not None:
            self.chats[fact.chat_id].name = fact.title

    def _change(self, fact: Edited | Deleted) -> None:
        history = self.histories.setdefault((fact.chat_id, fact.message_id), _History())
        if history.is_now_under_another_id(fact.message_id):
            return
        if isinstance(fact, Deleted):
            history.deleted = True
            return
        history.date_edit(fact.at)
        if fact.content:
            history.add(fact.content)

    def _show(self, shown: Shown, position: int) -> None:
        message = shown.message
        key = (message.chat_id, message.id)
        history = self.histories.setdefault(key, _History())
        if history.is_now_under_another_id(message.id):
            # Either an old copy of a send that has since gone through, or its temporary id is in use again.
            if not shown.is_announcement or message.device_time in history.dates:
                return
            history = self.histories[key] = _History()
        history.see(shown, position)
        if shown.replaces is not None:
            pending = self.histories.get((message.chat_id, shown.replaces))
            if pending and pending.latest and pending.latest.message.id == shown.replaces:
                history.dates |= pending.dates
                if pending.position < history.position:
                    history.ref, history.position = pending.ref, pending.position
            self.histories[message.chat_id, shown.replaces] = history


def fold(facts: Iterable[Fact]) -> list[Row]:
    """An edit or deletion of a message that is never shown gives no row: nothing tells whose it is, or of when."""
    state = _State()
    for position, fact in enumerate(facts):
        state.apply(fact, position)
    shown = [
        (history.latest.message, history)
        for (_, message_id), history in state.histories.items()
        if history.latest and history.latest.message.id == message_id
    ]
    shown.sort(key=lambda pair: (pair[0].device_time is None, pair[0].device_time or 0, int(pair[0].id)))
    rows: list[Row] = []
    for seq, (latest, history) in enumerate(shown, 1):
        message = _final_message(latest, history, seq, state.chats[str(latest.chat_id)])
        rows += [message, *_attachments(message, history.contents)]
    return [*rows, *state.chats.values()]


def _final_message(latest: Message, history: _History, seq: int, chat: Chat) -> Message:
    contents = history.contents
    return replace(
        latest,
        ref=history.ref,
        seq=seq,
        kind=contents[-1].kind,
        body=contents[-1].body,
        chat_name=chat.name,
        deleted=history.deleted,
        edited_at=history.edited_at,
        earlier_texts=earlier_texts(content.body for content in contents),
        other_texts=distinct([*latest.other_texts, *(text for content in contents for text in content.other_texts)]),
    )


def _attachments(message: Message, contents: list[Content]) -> list[Attachment]:
    files: dict[tuple[object, ...], Attachment] = {}
    for file in (content.attachment for content in contents if content.attachment):
        identity = (file.usage, file.name, file.mime_type, file.size)
        if identity not in files or (file.sha256 and not files[identity].sha256):
            files[identity] = file
    return [
        replace(
            file,
            key=f"{message.key}:{number}",
            message_ref=message.ref,
            device_time=message.device_time,
            ts_resolution_ms=RESOLUTION_MS,
        )
        for number, file in enumerate(files.values())
    ]
