"""SMS and MMS, from the telephony provider's mmssms.db. RCS messages, where they are kept here at all, pass for MMS.

Columns: https://developer.android.com/reference/android/provider/Telephony
"""

from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from typing import Literal

from afteraction.collectors.android.providers import MILLISECOND_US, content_key, distinct, present
from afteraction.collectors.source import CapturedFile, Notes, Source
from afteraction.collectors.sqlite import Database, Fields, is_database, open_database
from afteraction.collectors.streams import whole_text
from afteraction.schemas import limits
from afteraction.schemas.rows import Attachment, Chat, Message, Row
from afteraction.schemas.times import SECOND_US

_State = tuple[Literal["in", "out"] | None, Literal["sent", "received", "draft", "queued", "failed"] | None]

_WHAT = "an Android message store"
_SMS_COLUMNS = ("address", "date", "type", "body")
_PDU_COLUMNS = ("date", "msg_box", "m_type")
_ADDR_COLUMNS = ("msg_id", "address", "type")
_PART_COLUMNS = ("mid", "ct", "text", "_data")
# `sms.type` and `pdu.msg_box` number their boxes alike.
_BOXES: dict[int | None, _State] = {
    1: ("in", "received"),
    2: ("out", "sent"),
    3: ("out", "draft"),
    4: ("out", "queued"),
    5: ("out", "failed"),
    6: ("out", "queued"),
}
_DELIVERY_FAILED = 64
_NOT_DOWNLOADED = 130
# Acknowledgements, and delivery and read reports.
_REPORTS = frozenset({129, 131, 133, 134, 135, 136})
# The carrier's answers that are errors: all above 128, but for 196, a partial success.
_REFUSALS = frozenset(range(129, 256)) - {196}
_FROM = 137
_TO_CC_BCC = (151, 130, 129)
_OWN_NUMBER = "insert-address-token"


@dataclass(frozen=True)
class _Part:
    ref: str
    order: int
    mime_type: str
    name: str | None
    text: str | None
    stored_path: str | None


def looks_like(source: Source) -> bool:
    return is_database(source.path, lambda database: database.has("sms", *_SMS_COLUMNS))


def read(source: Source, notes: Notes) -> list[Row]:
    with open_database(source.path, source.name, notes) as database:
        database.require(_WHAT, "sms", *_SMS_COLUMNS)
        threads = _threads(source, database)
        columns = (*_SMS_COLUMNS, "thread_id", "status", "creator")
        texts = database.read("sms", columns, partial(_sms, source, notes))
        return [*texts, *_multimedia(source, notes, database, threads), *threads.values()]


def _threads(source: Source, database: Database) -> dict[str | None, Chat]:
    addresses = {
        str(row.rowid): source.address(row.text("address") or "")
        for row in database.rows("canonical_addresses", ("address",))
    }

    def thread(fields: Fields) -> Chat:
        listed = [addresses.get(address_id) for address_id in (fields.text("recipient_ids") or "").split()]
        members = distinct(listed) if listed and all(listed) else None
        archived = fields.integer("archived")
        return Chat(
            ref=fields.ref,
            key=content_key(fields.rowid, members),
            chat_id=str(fields.rowid),
            is_group=len(members) > 1 if members else None,
            members=members,
            archived=None if archived is None else bool(archived),
        )

    return {chat.chat_id: chat for chat in database.read("threads", ("recipient_ids", "archived"), thread)}


def _state(fields: Fields, column: str, notes: Notes) -> _State:
    box = fields.integer(column)
    if box not in _BOXES:
        notes.remark(fields.ref, f"{column} {box} is no known box, so the message's direction and status are unknown")
    return _BOXES.get(box, (None, None))


def _sms(source: Source, notes: Notes, fields: Fields) -> Message:
    direction, status = _state(fields, "type", notes)
    stored = fields.text("address")
    address = source.address(stored or "") or None
    recipients = [address] if address and direction == "out" else None
    dated = fields.time("date", MILLISECOND_US)
    body = fields.text("body") or ""
    undelivered = (fields.integer("status") or 0) >= _DELIVERY_FAILED
    return Message(
        ref=fields.ref,
        # The id of the newest row is used again once that row is deleted.
        key=content_key("sms", direction, dated, address, body, status == "draft"),
        device_time=dated,
        id=str(fields.rowid),
        direction=direction,
        status=status,
        service="sms",
        body=body,
        chat_id=fields.text("thread_id"),
        is_group=False,
        sender=address if direction == "in" else None,
        recipients=recipients,
        recipient_addresses=recipients,
        seq=fields.rowid,
        creator=fields.text("creator"),
        attrs=present(address_as_stored=stored, delivery_failed=undelivered or None),
    )


def _multimedia(source: Source, notes: Notes, database: Database, threads: dict[str | None, Chat]) -> list[Row]:
    if not any(database.rows("pdu", ())):
        return []
    for table, required in (("pdu", _PDU_COLUMNS), ("addr", _ADDR_COLUMNS), ("part", _PART_COLUMNS)):
        database.require(_WHAT, table, *required)
    reader = _MmsReader(source, notes, threads)
    database.read("addr", _ADDR_COLUMNS, reader.add_address)
    database.read("part", (*_PART_COLUMNS, "seq", "name", "fn", "cl"), reader.add_part)
    columns = (*_PDU_COLUMNS, "thread_id", "sub", "resp_st", "creator")
    return [row for rows in database.read("pdu", columns, reader.rows) for row in rows]


class _MmsReader:
    def __init__(self, source: Source, notes: Notes, threads: dict[str | None, Chat]) -> None:
        self._source, self._notes, self._threads = source, notes, threads
        self._senders: dict[int | None, str] = {}
        self._addressees: dict[int | None, list[str]] = defaultdict(list)
        self._parts: dict[int | None, list[_Part]] = defaultdict(list)

    def add_address(self, fields: Fields) -> None:
        address = self._source.address(fields.text("address") or "")
        if not address or address == _OWN_NUMBER:
            return
        if fields.integer("type") == _FROM:
            self._senders[fields.integer("msg_id")] = address
        elif fields.integer("type") in _TO_CC_BCC:
            self._addressees[fields.integer("msg_id")].append(address)

    def add_part(self, fields: Fields) -> None:
        mime_type = (fields.text("ct") or "").partition(";")[0].strip().lower()
        if mime_type == "application/smil":
            return
        name = fields.text("fn") or fields.text("name") or fields.text("cl")
        part = _Part(fields.ref, fields.integer("seq") or 0, mime_type, name, fields.text("text"), fields.text("_data"))
        self._parts[fields.integer("mid")].append(part)

    def rows(self, fields: Fields) -> list[Row]:
        parts = sorted(self._parts[fields.rowid], key=lambda part: part.order)
        files = [part for part in parts if part.mime_type != "text/plain"]
        message = self._message(fields, [part for part in parts if part.mime_type == "text/plain"])
        pdu_type = fields.integer("m_type")
        if pdu_type in _REPORTS:
            message.kind = "system"
        elif pdu_type == _NOT_DOWNLOADED:
            message.kind, message.body = "other", None
        elif files:
            message.kind = "media"
        return [message, *(self._attachment(message, position, part) for position, part in enumerate(files))]

    def _message(self, fields: Fields, texts: list[_Part]) -> Message:
        direction, status = _state(fields, "msg_box", self._notes)
        if status == "sent" and fields.integer("resp_st") in _REFUSALS:
            status = "failed"
        dated = fields.time("date", SECOND_US)
        sender = self._senders.get(fields.rowid) if direction == "in" else None
        addressees = distinct(self._addressees[fields.rowid])
        recipients = addressees if addressees and direction == "out" else None
        thread = self._threads.get(fields.text("thread_id"))
        # Only what the database holds goes into the key, as the files are often captured in one phase alone.
        stored_texts = [part.text for part in texts]
        subject = fields.text("sub")
        return Message(
            ref=fields.ref,
            key=content_key("mms", direction, dated, sender, sorted(addressees), stored_texts, status == "draft"),
            device_time=dated,
            ts_resolution_ms=1000,
            id=str(fields.rowid),
            direction=direction,
            status=status,
            service="mms",
            body=self._body(texts),
            chat_id=fields.text("thread_id"),
            is_group=_is_group(addressees, direction == "out", thread),
            sender=sender,
            recipients=recipients,
            recipient_addresses=recipients,
            seq=fields.rowid,
            # Google Messages keeps data of its own in the subject.
            other_texts=[subject] if subject and not subject.startswith("proto:") else [],
            creator=fields.text("creator"),
            attrs=present(pdu_type=fields.integer("m_type")),
        )

    def _body(self, parts: list[_Part]) -> str | None:
        texts = []
        for part in parts:
            if part.text or not part.stored_path:
                texts.append(part.text or "")
            elif (file := self._captured(part)) and file.size <= limits.LINE_BYTES.value:
                texts.append(whole_text(Source(path=file.path, name=part.ref), Notes()))
            else:
                self._notes.remark(part.ref, "the message's text is in a file that was not captured or is too large")
                return None
        return "\n".join(filter(None, texts))

    def _attachment(self, message: Message, position: int, part: _Part) -> Attachment:
        file = self._captured(part)
        return Attachment(
            ref=part.ref,
            key=content_key(message.key, position, part.mime_type, part.name),
            device_time=message.device_time,
            ts_resolution_ms=message.ts_resolution_ms,
            message_ref=message.ref,
            name=part.name,
            stored_path=part.stored_path,
            mime_type=part.mime_type or None,
            size=file.size if file else None,
            sha256=file.sha256 if file else None,
        )

    def _captured(self, part: _Part) -> CapturedFile | None:
        files = self._source.files
        return files.find(part.stored_path) if files and part.stored_path else None


def _is_group(addressees: list[str], is_outgoing: bool, thread: Chat | None) -> bool | None:
    """A thread of several people can also hold MMS that went to each of them singly."""
    if len(addressees) > 1:
        return True
    if addressees and is_outgoing:
        return False
    return thread.is_group if thread else None
