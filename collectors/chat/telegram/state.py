"""Folds what Telegram logs and exports tell into one row for each message, attachment and chat."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from afteraction.collectors.chat.entries import distinct, earlier_texts
from afteraction.collectors.chat.telegram.facts import (
    RESOLUTION_MS,
    Content,
    Deleted,
    Edited,
    Fact,
    Shown,
    Titled,
    is_group,
)
from afteraction.collectors.chat.telegram.missing import Landmarks
from afteraction.collectors.source import Gap, Notes
from afteraction.schemas.rows import Attachment, Chat, Message, Row
from afteraction.schemas.times import SECOND_US, Micros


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
    # The first record that edited or deleted it.
    changed_by: str | None = None

    def is_now_under_another_id(self, message_id: str) -> bool:
        """Tells whether an id is the temporary one of a send that has since been answered."""
        return self.latest is not None and self.latest.message.id != message_id

    def see(self, shown: Shown, position: int) -> None:
        """Takes in a sight of the message. TDLib's own fields outrank an export's."""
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
    """The histories of all messages by chat and id, and the chats."""

    def __init__(self) -> None:
        self.histories: dict[tuple[str, str], _History] = {}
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
            chat = Chat(ref=fact.ref, key=fact.chat_id, chat_id=fact.chat_id, is_group=is_group(int(fact.chat_id)))
            self.chats[fact.chat_id] = chat
        if fact.title is not None:
            self.chats[fact.chat_id].name = fact.title

    def _change(self, fact: Edited | Deleted) -> None:
        history = self.histories.setdefault((fact.chat_id, fact.message_id), _History())
        if history.is_now_under_another_id(fact.message_id):
            return
        # An update with neither content nor date tells only of changed buttons.
        if isinstance(fact, Deleted) or fact.content or fact.at:
            history.changed_by = history.changed_by or fact.ref
        if isinstance(fact, Deleted):
            history.deleted = True
            return
        history.date_edit(fact.at)
        if fact.content:
            history.add(fact.content)

    def _show(self, shown: Shown, position: int) -> None:
        message = shown.message
        chat_id = str(message.chat_id)
        key = (chat_id, message.id)
        history = self.histories.setdefault(key, _History())
        if history.is_now_under_another_id(message.id):
            # Either an old copy of a send that has since gone through, or its temporary id is in use again.
            if not shown.is_announcement or message.device_time in history.dates:
                return
            history = self.histories[key] = _History()
        history.see(shown, position)
        if shown.replaces is not None:
            pending = self.histories.get((chat_id, shown.replaces))
            if pending and pending.latest and pending.latest.message.id == shown.replaces:
                history.dates |= pending.dates
                if pending.position < history.position:
                    history.ref, history.position = pending.ref, pending.position
            self.histories[chat_id, shown.replaces] = history


def fold(facts: Iterable[Fact], notes: Notes) -> list[Row]:
    """Gives the rows. A message that is edited or deleted but never shown gives none, and a gap where it may lie."""
    state = _State()
    for position, fact in enumerate(facts):
        state.apply(fact, position)
    shown: list[tuple[Message, _History]] = []
    for (_, message_id), history in state.histories.items():
        if history.latest and history.latest.message.id == message_id:
            shown.append((history.latest.message, history))
    shown.sort(key=lambda pair: _order(pair[0]))
    _note_missing(state, Landmarks(message for message, _ in shown), notes)
    rows: list[Row] = []
    for seq, (latest, history) in enumerate(shown, 1):
        message = _final_message(latest, history, seq, state.chats[str(latest.chat_id)])
        rows += [message, *_attachments(message, history.contents)]
    return [*rows, *state.chats.values()]


def _order(message: Message) -> tuple[bool, int, int]:
    """Sorts by date and id, with undated messages last."""
    return message.device_time is None, message.device_time or 0, int(message.id)


def _note_missing(state: _State, landmarks: Landmarks, notes: Notes) -> None:
    reason = "it edits or deletes a message that the log lacks"
    gaps: dict[Gap, str] = {}
    for (chat_id, message_id), history in state.histories.items():
        if history.latest or history.changed_by is None:
            continue
        start_us, end_us = landmarks.bounds_us(chat_id, int(message_id))
        if history.edited_at is not None and (end_us is None or history.edited_at < end_us):
            end_us = history.edited_at + SECOND_US
        gaps[Gap(start_us, end_us, f"{history.changed_by}: {reason}", aspect="")] = history.changed_by
    notes.gaps += gaps
    for ref in dict.fromkeys(gaps.values()):
        notes.remark(ref, reason)


def _final_message(latest: Message, history: _History, seq: int, chat: Chat) -> Message:
    """Gives a message's row as its last version stands."""
    contents = history.contents
    return replace(
        latest,
        ref=history.ref,
        seq=seq,
        kind=contents[-1].kind,
        body=contents[-1].body,
        truncated=contents[-1].truncated,
        chat_name=chat.name,
        deleted=history.deleted,
        edited_at=history.edited_at,
        earlier_texts=earlier_texts(content.body for content in contents),
        other_texts=distinct([*latest.other_texts, *(text for content in contents for text in content.other_texts)]),
    )


def _attachments(message: Message, contents: list[Content]) -> list[Attachment]:
    """Gives the files of all a message's versions, each once."""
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
            is_host_time=True,
        )
        for number, file in enumerate(files.values())
    ]
