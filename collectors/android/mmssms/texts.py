"""Reads the tables that hold a whole message in one row: `sms`, and Samsung's `im` and `ft` for RCS."""

from collections import defaultdict, deque
from dataclasses import dataclass

from afteraction.collectors.android.mmssms.addresses import split_addresses
from afteraction.collectors.android.mmssms.boxes import Folder, box_of
from afteraction.collectors.android.mmssms.threads import Threads
from afteraction.collectors.android.providers import (
    MILLISECOND_US,
    captured_file,
    content_key,
    is_rcs_conversation,
    present,
)
from afteraction.collectors.source import Notes, Source
from afteraction.collectors.sqlite import Database, Fields
from afteraction.schemas.rows import Attachment, Message, Row
from afteraction.schemas.times import SECOND_US

REQUIRED = ("address", "date", "type", "body")
_OPTIONAL = ("thread_id", "status", "creator", "content_type", "file_path", "file_size")
_DELIVERY_FAILED = 64
_MEDIA_TYPES = ("image/", "video/", "audio/")
# The rows of one text to several people are written together, and dated anew as each goes out.
_COPY_SPAN_US = 60 * SECOND_US


@dataclass(frozen=True)
class _Table:
    name: str
    service: str
    required: tuple[str, ...]


_TABLES = (
    _Table("sms", "sms", REQUIRED),
    _Table("im", "rcs", REQUIRED),
    _Table("ft", "rcs", ("address", "date", "type", "file_name")),
)


def read_folder(source: Source, notes: Notes, database: Database, threads: Threads, folder: Folder) -> list[Row]:
    """Reads those of a folder's tables that have the expected columns."""
    rows: list[Row] = []
    for table in _TABLES:
        name = folder.prefix + table.name
        if not database.has(name, *table.required):
            continue
        reader = _TextReader(source, notes, threads, folder, table)
        for found in database.read(name, (*table.required, *_OPTIONAL), reader.rows):
            rows += found
    return rows


@dataclass(frozen=True)
class _TextReader:
    source: Source
    notes: Notes
    threads: Threads
    folder: Folder
    table: _Table

    def rows(self, fields: Fields) -> list[Row]:
        """Gives a row's message, and its attachment if it is a file transfer."""
        message = self._message(fields)
        self._add_parties(message, fields.text("address"))
        self.folder.mark(message)
        content_type = (fields.text("content_type") or "").lower()
        if self.table.name == "ft":
            message.kind = "media" if content_type.startswith(_MEDIA_TYPES) else "file"
            return [message, self._attachment(message, fields)]
        if self.table.name == "im" and content_type and not content_type.startswith("text/plain"):
            # A location or a bot's card, whose body is markup.
            message.kind = "other"
        return [message]

    def _message(self, fields: Fields) -> Message:
        box = box_of(fields, "type", self.notes)
        dated = fields.time("date", MILLISECOND_US)
        body = fields.text("body") or ""
        is_undelivered = self.table.name == "sms" and (fields.integer("status") or 0) >= _DELIVERY_FAILED
        return Message(
            ref=fields.ref,
            # The id of the newest row is used again once that row is deleted, and an address can be blanked.
            key=content_key(self.table.name, dated, body, box.status == "draft"),
            device_time=dated,
            id=str(fields.rowid),
            provider_id=f"{self.folder.prefix}{self.table.name}/{fields.rowid}",
            direction=box.direction,
            status=box.status,
            service=self.table.service,
            body=body,
            chat_id=fields.text("thread_id"),
            seq=fields.rowid,
            creator=fields.text("creator"),
            attrs=present(address_as_stored=fields.text("address"), delivery_failed=is_undelivered or None),
        )

    def _add_parties(self, message: Message, written: str | None) -> None:
        members = self.threads.members(message.chat_id)
        parties = self._parties(message, written or "", members)
        if self.table.service == "rcs" and members and len(members) > 1:
            message.is_group = True
            # A row of a group chat may name one member, but went to all.
            parties = members if message.direction == "out" else parties
        elif parties:
            message.is_group = len(parties) > 1
        if message.direction == "out":
            message.recipients = message.recipient_addresses = parties
        elif message.direction == "in" and parties and len(parties) == 1:
            message.sender = parties[0]

    def _parties(self, message: Message, written: str, members: list[str] | None) -> list[str] | None:
        """Gives those whom the address names, or the thread's one member if it is blank."""
        parties = split_addresses(written, members, self.source)
        if parties is None:
            self.notes.remark(message.ref, "the address holds several numbers that cannot be told apart")
            return None
        if not parties:
            member = self.threads.only_member(message.chat_id)
            return [member] if member else None
        return None if any(map(is_rcs_conversation, parties)) else parties

    def _attachment(self, message: Message, fields: Fields) -> Attachment:
        stored_path = fields.text("file_path")
        captured = captured_file(self.source, stored_path)
        return Attachment(
            ref=fields.ref,
            key=content_key(message.key, fields.text("file_name")),
            device_time=message.device_time,
            message_ref=message.ref,
            name=fields.text("file_name"),
            stored_path=stored_path,
            mime_type=fields.text("content_type"),
            size=captured.size if captured else fields.integer("file_size"),
            sha256=captured.sha256 if captured else None,
        )


def mark_copies(messages: list[Message]) -> None:
    """Sets `copy_of` on a text to several people where the store also has a row of it for each of them.

    AOSP's Messaging app and its forks keep both, and the text must count once for each person.
    """
    outgoing = [message for message in messages if message.service == "sms" and message.recipients]
    outgoing.sort(key=lambda message: message.device_time or 0)
    singles: dict[tuple[str, str | None], deque[Message]] = defaultdict(deque)
    for message in outgoing:
        if message.recipients and not message.is_group and message.status != "draft":
            singles[message.recipients[0], message.body].append(message)
    for joined in outgoing:
        if not joined.is_group or joined.device_time is None or joined.status == "draft":
            continue
        queues = [singles[recipient, joined.body] for recipient in joined.recipients or ()]
        if all(_starts_near(queue, joined.device_time) for queue in queues):
            originals = [queue.popleft() for queue in queues]
            joined.copy_of = originals[0].provider_id


def _starts_near(queue: deque[Message], time_us: int) -> bool:
    """Drops the messages that are too old to belong with this time, and tells whether the next one does."""
    while queue and (queue[0].device_time or 0) < time_us - _COPY_SPAN_US:
        queue.popleft()
    return bool(queue) and (queue[0].device_time or 0) <= time_us + _COPY_SPAN_US
