"""Folds the lines of signal-cli logs into one row for each message, attachment and chat."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from afteraction.collectors.chat.entries import distinct, earlier_texts, present
from afteraction.collectors.chat.signal.message import MILLISECOND_US, Person, Version
from afteraction.collectors.source import Gap, Notes
from afteraction.schemas.rows import Attachment, Chat, Message, Row
from afteraction.schemas.times import TOLERANCE_US, Micros

APP = "signal"

Fact = Version | Person


class _Directory:
    """Joins numbers and UUIDs, since any one line may give only one of them."""

    def __init__(self, people: Iterable[Person]) -> None:
        known = [(number, uuid) for number, uuid in people if number and uuid]
        self._uuids = dict(known)
        self._numbers = {uuid: number for number, uuid in known}

    def complete(self, person: Person) -> Person:
        """Adds the number or UUID that other lines give for a person."""
        number, uuid = person
        return Person(number or self._numbers.get(uuid or ""), uuid or self._uuids.get(number or ""))

    def address(self, person: Person) -> str | None:
        return self.complete(person).number or person.uuid

    def identity(self, person: Person) -> str | None:
        """Gives a person's UUID, which never changes, or else their number."""
        return self.complete(person).uuid or person.number

    def chat_id(self, version: Version) -> str | None:
        return version.group_id or self.address(version.destination or version.author)


@dataclass
class _History:
    """The lines about one message. Its original may have come before the log began."""

    sent_at: Micros
    position: int
    first: Version
    versions: list[Version] = field(default_factory=list)
    deleted: bool = False

    @property
    def original(self) -> Version | None:
        return next((version for version in self.versions if not version.edits), None)

    @property
    def witness(self) -> Version:
        """The line that dates the message: its original, or else the first that names it."""
        return self.original or self.first

    @property
    def dated_at(self) -> Micros:
        return self.witness.by_server_clock(self.sent_at)


def fold(facts: Iterable[Fact], notes: Notes) -> list[Row]:
    """Gives the rows, and notes a gap at the time of each message that is changed but never shown."""
    listed = list(facts)
    versions = [fact for fact in listed if isinstance(fact, Version)]
    directory = _Directory(fact for fact in listed if isinstance(fact, Person))
    histories = sorted(_histories(versions, directory), key=lambda history: (history.dated_at, history.position))
    for history in histories:
        if history.original is None:
            _note_missing(history, notes)
    chats = _chats(versions, directory)
    messages = [_message(history, seq, directory) for seq, history in enumerate(histories, 1)]
    _settle_reactions(messages, histories, directory)
    rows: list[Row] = []
    for message, history in zip(messages, histories, strict=True):
        message.chat_name = chats[message.chat_id].name if message.chat_id and message.is_group else None
        rows += [message, *_attachments(message, history)]
    return [*rows, *chats.values()]


def _note_missing(history: _History, notes: Notes) -> None:
    reason = "it edits or deletes a message that the log lacks"
    notes.remark(history.first.ref, reason)
    # A message that is dated just outside the window is still new.
    start_us = history.dated_at - TOLERANCE_US
    end_us = history.dated_at + TOLERANCE_US
    notes.gaps.append(Gap(start_us, end_us, f"{history.first.ref}: {reason}", aspect=""))


def _histories(versions: list[Version], directory: _Directory) -> list[_History]:
    """Groups the lines by the message that they are about."""
    histories: list[_History] = []
    by_time: dict[tuple[str | None, str | None, Micros], _History] = {}
    # Originals come first, then changes by their time, so that neither the order of files nor their overlap matters.
    for position, version in sorted(_once_each(versions, directory), key=_folding_order):
        author = (version.account, directory.identity(version.author))
        original_at = version.edits or version.deletes
        history = by_time.get((*author, original_at)) if original_at else None
        if history is None:
            history = _History(original_at or version.sent_at, position, version)
            histories.append(history)
            by_time.setdefault((*author, history.sent_at), history)
        elif position < history.position:
            history.position, history.first = position, version
        if version.deletes:
            history.deleted = True
        else:
            history.versions.append(version)
            # A further edit, or a deletion, may name this version instead of the original.
            by_time.setdefault((*author, version.sent_at), history)
    return histories


def _folding_order(numbered: tuple[int, Version]) -> tuple[bool, bool, Micros]:
    _, version = numbered
    return version.deletes is not None, version.edits is not None, version.sent_at


def _once_each(versions: list[Version], directory: _Directory) -> list[tuple[int, Version]]:
    """Drops repeated lines. The sender picks the time that identifies a message, so lines that differ are all kept."""
    seen: dict[tuple[object, ...], tuple[int, Version]] = {}
    for position, version in enumerate(versions):
        content = version.content
        who = (version.account, directory.identity(version.author), version.group_id, version.destination is None)
        when = (version.sent_at, version.edits, version.deletes)
        what = (content.kind, content.body, *content.other_texts, len(content.attachments))
        seen.setdefault((who, when, what), (position, version))
    return list(seen.values())


def _message(history: _History, seq: int, directory: _Directory) -> Message:
    first = history.first
    latest = history.versions[-1] if history.versions else first
    contents = [version.content for version in history.versions]
    author = directory.complete(first.author)
    is_incoming = first.destination is None
    message = Message(
        ref=first.ref,
        key=f"{directory.identity(author)}:{_id(history.sent_at)}",
        device_time=history.dated_at,
        is_host_time=history.witness.received_at is not None,
        id=_id(history.sent_at),
        direction="in" if is_incoming else "out",
        status="received" if is_incoming else "sent",
        # An edit need not repeat the attachments.
        kind=next((one.kind for one in contents if one.kind in ("media", "file")), latest.content.kind),
        service=APP,
        body=latest.content.body,
        truncated=any(content.truncated for content in contents),
        chat_id=directory.chat_id(first),
        is_group=first.group_id is not None,
        sender=directory.address(author) if is_incoming else None,
        seq=seq,
        deleted=history.deleted,
        edited_at=latest.dated_at if latest.edits else None,
        earlier_texts=earlier_texts(content.body for content in contents),
        other_texts=distinct(text for content in contents for text in content.other_texts),
        reaction=latest.content.emoji,
        attrs=_attrs(history, author),
    )
    if first.destination and (addresses := distinct(directory.complete(first.destination))):
        message.recipients, message.recipient_addresses = addresses[:1], addresses
    if target := next((content.target for content in contents if content.target), None):
        message.reply_to = _id(target.sent_at) if target.sent_at else None
        message.reply_to_chat = message.chat_id
        message.reply_to_sender = directory.address(target.author)
        message.reply_to_time = target.sent_at
    return message


def _id(sent_at: Micros) -> str:
    return str(sent_at // MILLISECOND_US)


def _attrs(history: _History, author: Person) -> dict[str, object]:
    original = history.original
    received_at = original.received_at if original else None
    return present(
        sender_uuid=author.uuid,
        account=history.first.account,
        server_received_ms=received_at and received_at // MILLISECOND_US,
        original_missing=None if original else True,
    )


def _settle_reactions(messages: list[Message], histories: list[_History], directory: _Directory) -> None:
    """Sets `reaction_stands`. A person's latest reaction to a message stands, unless it takes one back."""
    settled = set()
    for message, history in zip(reversed(messages), reversed(histories), strict=True):
        if message.kind == "reaction":
            subject = (directory.identity(history.first.author), message.reply_to_sender, message.reply_to)
            is_withdrawn = message.deleted or history.first.content.withdraws_reaction
            message.reaction_stands = subject not in settled and not is_withdrawn
            settled.add(subject)


def _attachments(message: Message, history: _History) -> list[Attachment]:
    files: list[Attachment] = []
    earlier: set[tuple[object, ...]] = set()
    for version in history.versions:
        # An edit may list the same files again.
        files += [file for file in version.content.attachments if _file_identity(file) not in earlier]
        earlier.update(map(_file_identity, version.content.attachments))
    return [
        replace(
            file,
            key=f"{message.key}:{number}",
            message_ref=message.ref,
            device_time=message.device_time,
            is_host_time=message.is_host_time,
        )
        for number, file in enumerate(files)
    ]


def _file_identity(file: Attachment) -> tuple[object, ...]:
    return file.usage, file.stored_path, file.name, file.mime_type, file.size


def _chats(versions: list[Version], directory: _Directory) -> dict[str, Chat]:
    chats: dict[str, Chat] = {}
    for version in versions:
        if (chat_id := directory.chat_id(version)) is None:
            continue
        is_group = version.group_id is not None
        chat = chats.setdefault(chat_id, Chat(ref=version.ref, key=chat_id, chat_id=chat_id, is_group=is_group))
        if is_group or version.destination is None:
            chat.name = (version.group_name if is_group else version.author_name) or chat.name
        if version.content.timer_s is not None:
            chat.timer_s = version.content.timer_s
    return chats
