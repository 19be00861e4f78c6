"""Reads MMS, which are spread over the tables `pdu`, `addr` and `part`. Google Messages keeps RCS there too."""

from collections import defaultdict
from dataclasses import dataclass

from afteraction.collectors.android.mmssms.boxes import MAIN_FOLDER, WHAT, Folder, box_of
from afteraction.collectors.android.mmssms.charsets import codec_of, header_text
from afteraction.collectors.android.mmssms.threads import Threads
from afteraction.collectors.android.providers import (
    MILLISECOND_US,
    captured_file,
    content_key,
    distinct,
    is_rcs_conversation,
    present,
)
from afteraction.collectors.source import Notes, Source
from afteraction.collectors.sqlite import Database, Fields
from afteraction.collectors.streams import whole_text
from afteraction.schemas import limits
from afteraction.schemas.rows import Attachment, Message, Row

_REQUIRED = {
    "pdu": ("date", "msg_box", "m_type"),
    "addr": ("msg_id", "address", "type"),
    "part": ("mid", "ct", "text", "_data"),
}
_PDU_COLUMNS = (*_REQUIRED["pdu"], "thread_id", "sub", "sub_cs", "tr_id", "resp_st", "creator")
_PART_COLUMNS = (*_REQUIRED["part"], "seq", "name", "fn", "cl", "chset")
# Values of `m_type`: a message as sent and as retrieved; the notice of one; acknowledgements and reports.
_WHOLE_MESSAGES = (128, 132)
_NOT_DOWNLOADED = 130
_REPORTS = frozenset({129, 131, 133, 134, 135, 136})
# The carrier's answers that are errors: all above 128, but for 196, a partial success.
_REFUSALS = frozenset(range(129, 256)) - {196}
# An MMS is dated in seconds, but some backup apps restore it in milliseconds, as an SMS is dated.
_LEAST_MILLISECONDS = 10**11
_FROM = 137
_TO_CC_BCC = (151, 130, 129)
_OWN_NUMBER = "insert-address-token"
# Google Messages keeps data of its own, with this prefix, in the subject or the transaction id.
_GOOGLE_DATA = "proto:"


@dataclass(frozen=True)
class _Part:
    ref: str
    order: int
    mime_type: str
    name: str | None
    text: str | None
    charset: int | None
    stored_path: str | None


def read_folder(source: Source, notes: Notes, database: Database, threads: Threads, folder: Folder) -> list[Row]:
    """Reads a folder's MMS with their attachments. A vendor's folder of another layout is left unread."""
    if not database.has_rows(f"{folder.prefix}pdu"):
        return []
    for table, columns in _REQUIRED.items():
        if folder is MAIN_FOLDER:
            database.require(WHAT, table, *columns)
        elif not database.has(folder.prefix + table, *columns):
            return []
    reader = _MmsReader(source, notes, threads, folder)
    database.read(f"{folder.prefix}addr", _REQUIRED["addr"], reader.add_address)
    database.read(f"{folder.prefix}part", _PART_COLUMNS, reader.add_part)
    rows: list[Row] = []
    for found in database.read(f"{folder.prefix}pdu", _PDU_COLUMNS, reader.rows):
        rows += found
    return rows


class _MmsReader:
    """Collects addresses and parts, and then joins them to each row of `pdu`."""

    def __init__(self, source: Source, notes: Notes, threads: Threads, folder: Folder) -> None:
        self._source = source
        self._notes = notes
        self._threads = threads
        self._folder = folder
        self._senders: dict[int | None, str] = {}
        self._addressees: dict[int | None, list[str]] = defaultdict(list)
        self._parts: dict[int | None, list[_Part]] = defaultdict(list)
        # Messages with an address in an unknown role, which may be one more recipient.
        self._with_unknown_role: set[int | None] = set()

    def add_address(self, fields: Fields) -> None:
        address = self._source.address(fields.text("address") or "")
        if not address or address == _OWN_NUMBER:
            return
        message_id = fields.integer("msg_id")
        role = fields.integer("type")
        if role == _FROM:
            self._senders[message_id] = address
        elif role in _TO_CC_BCC:
            self._addressees[message_id].append(address)
        else:
            self._with_unknown_role.add(message_id)
            self._notes.remark(fields.ref, f"type {role} is no known role, so the message's recipients are unknown")

    def add_part(self, fields: Fields) -> None:
        mime_type = (fields.text("ct") or "").partition(";")[0].strip().lower()
        if mime_type == "application/smil":
            return
        name = fields.text("fn") or fields.text("name") or fields.text("cl")
        part = _Part(
            ref=fields.ref,
            order=fields.integer("seq") or 0,
            mime_type=mime_type,
            name=header_text(name, None) if name else None,
            text=fields.text("text"),
            charset=fields.integer("chset"),
            stored_path=fields.text("_data"),
        )
        self._parts[fields.integer("mid")].append(part)

    def rows(self, fields: Fields) -> list[Row]:
        """Gives the message in a row of `pdu`, and its attachments."""
        parts = sorted(self._parts[fields.rowid], key=lambda part: part.order)
        texts = [part for part in parts if part.mime_type == "text/plain"]
        files = [part for part in parts if part.mime_type != "text/plain"]
        message = self._message(fields, texts)
        self._add_kind(message, fields.integer("m_type"), has_files=bool(files))
        self._add_parties(message, fields.rowid)
        self._add_subject(message, fields)
        if self._is_rcs(message, fields):
            message.service = "rcs"
        self._folder.mark(message)
        attachments = [self._attachment(message, position, part) for position, part in enumerate(files)]
        return [message, *attachments]

    def _message(self, fields: Fields, texts: list[_Part]) -> Message:
        box = box_of(fields, "msg_box", self._notes)
        is_refused = box.status == "sent" and fields.integer("resp_st") in _REFUSALS
        step_ms = 1 if (fields.integer("date") or 0) >= _LEAST_MILLISECONDS else 1000
        dated = fields.time("date", step_ms * MILLISECOND_US)
        # Only what the database holds goes into the key, as the files are often captured in one phase alone.
        stored_texts = [part.text for part in texts]
        return Message(
            ref=fields.ref,
            key=content_key("mms", fields.rowid, dated, stored_texts, box.status == "draft"),
            device_time=dated,
            ts_resolution_ms=step_ms,
            id=str(fields.rowid),
            provider_id=f"{self._folder.prefix}mms/{fields.rowid}",
            direction=box.direction,
            status="failed" if is_refused else box.status,
            service="mms",
            body=self._body(texts),
            chat_id=fields.text("thread_id"),
            seq=fields.rowid,
            creator=fields.text("creator"),
            attrs=present(pdu_type=fields.integer("m_type")),
        )

    def _add_kind(self, message: Message, pdu_type: int | None, *, has_files: bool) -> None:
        if pdu_type in _WHOLE_MESSAGES:
            message.kind = "media" if has_files else "text"
        elif pdu_type in _REPORTS:
            message.kind = "system"
        elif pdu_type == _NOT_DOWNLOADED:
            message.kind = "other"
            message.body = None
        else:
            message.kind = None
            self._notes.remark(message.ref, f"m_type {pdu_type} has no known meaning, so the kind is unknown")

    def _add_parties(self, message: Message, message_id: int) -> None:
        """Sets the sender or the recipients. Where `addr` names nobody, a one-to-one thread stands in."""
        addressees = distinct(self._addressees[message_id])
        only_member = self._threads.only_member(message.chat_id)
        members = self._threads.members(message.chat_id)
        are_known = message_id not in self._with_unknown_role and not any(map(is_rcs_conversation, addressees))
        if message.direction == "in":
            sender = self._senders.get(message_id, only_member)
            message.sender = None if sender and is_rcs_conversation(sender) else sender
        elif message.direction == "out" and are_known:
            message.recipients = message.recipient_addresses = addressees or distinct([only_member]) or None
        # A thread of several people can also hold MMS that went to each of them singly.
        if len(addressees) > 1:
            message.is_group = True
        elif message.recipients:
            message.is_group = False
        elif members:
            message.is_group = len(members) > 1

    def _add_subject(self, message: Message, fields: Fields) -> None:
        subject = fields.text("sub")
        if not subject or subject.startswith(_GOOGLE_DATA):
            return
        try:
            subject = header_text(subject, fields.integer("sub_cs"))
        except ValueError as error:
            self._notes.remark(fields.ref, f"the subject is given as stored, as {error}")
        message.other_texts = [subject]

    def _is_rcs(self, message: Message, fields: Fields) -> bool:
        """Tells RCS by its conversation's address, or as plain text between two numbers that Google Messages marked.

        Unless it is RCS, that app sends such a text as an SMS.
        """
        addresses = [*self._addressees[fields.rowid], self._senders.get(fields.rowid, "")]
        if any(map(is_rcs_conversation, addresses)):
            return True
        is_marked = any((fields.text(column) or "").startswith(_GOOGLE_DATA) for column in ("sub", "tr_id"))
        is_mail = any("@" in address for address in addresses)
        return is_marked and message.kind == "text" and not message.is_group and not is_mail

    def _body(self, parts: list[_Part]) -> str | None:
        texts = []
        for part in parts:
            try:
                texts.append(self._text(part))
            except ValueError as error:
                self._notes.remark(part.ref, f"the message's text is unknown, as {error}")
                return None
        return "\n".join(filter(None, texts))

    def _text(self, part: _Part) -> str:
        """Gives a part's text, from its row or else its file. Raises ValueError."""
        if part.text or not part.stored_path:
            return part.text or ""
        file = captured_file(self._source, part.stored_path)
        if file is None or file.size > limits.LINE_BYTES.value:
            raise ValueError("it is in a file that was not captured or is too large")
        if not part.charset:
            return whole_text(Source(path=file.path, name=part.ref), Notes())
        data = file.path.read_bytes()
        return data.decode(codec_of(part.charset, data), "replace")

    def _attachment(self, message: Message, position: int, part: _Part) -> Attachment:
        file = captured_file(self._source, part.stored_path)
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
