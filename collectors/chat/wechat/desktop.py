"""Reads the decrypted databases of WeChat 4.x for Windows and macOS.

Tables follow https://github.com/sjzar/chatlog (internal/model).
"""

import hashlib
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import zstandard

from afteraction.collectors.chat.wechat.contact import AddressBook, ContactLayout, is_group, read_address_book
from afteraction.collectors.chat.wechat.labels import label_ids
from afteraction.collectors.chat.wechat.message import (
    APP_MESSAGE,
    SYSTEM_TYPES,
    UNSENT_STATUSES,
    Stored,
    split_sender,
)
from afteraction.collectors.source import Notes, Source
from afteraction.collectors.sqlite import Fields, open_database, stored_text
from afteraction.collectors.sqlite_unread import report_unread_messages
from afteraction.schemas import limits
from afteraction.schemas.errors import Unreadable
from afteraction.schemas.rows import Direction, Status
from afteraction.schemas.times import SECOND_US, from_unix

_MESSAGE_TABLE = re.compile(r"msg_([0-9a-f]{32})", re.IGNORECASE)
_REQUIRED_COLUMNS = ("server_id", "local_type", "real_sender_id", "create_time", "message_content")
_COLUMNS = (*_REQUIRED_COLUMNS, "sort_seq", "status", "WCDB_CT_message_content")
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
# zstd's decompressor takes no output limit, so it is fed in pieces that cannot grow past a few megabytes.
_ZSTD_PIECE_BYTES = 256
_SENT = 2


@dataclass(frozen=True)
class Databases:
    """An account's files, each by the name that refs give it."""

    shards: Mapping[str, Path]
    contacts: Mapping[str, Path]
    sessions: Mapping[str, Path]


def read(databases: Databases, source: Source, notes: Notes) -> tuple[list[Stored], AddressBook]:
    """Reads whatever can be read. If some part cannot, the snapshot is marked unreliable."""
    faults: dict[str, str] = {}
    book = AddressBook()
    shards: list[_Shard] = []
    for name, path in databases.contacts.items():
        try:
            with open_database(path, name, notes) as database:
                book = read_address_book(database, _CONTACTS, notes)
        except Unreadable as error:
            faults[name] = str(error)
    for name, path in databases.shards.items():
        try:
            shards.append(_Shard(path, name, notes))
        except Unreadable as error:
            faults[name] = str(error)
    if len(faults) == len(databases.contacts) + len(databases.shards):
        raise Unreadable(next(iter(faults.values())))
    if not databases.contacts or not databases.shards:
        absent = "message/message_<n>.db" if databases.contacts else "contact/contact.db"
        faults[source.name] = f"{source.name} has no {absent}; copy the account's whole db_storage folder"
    for ref, fault in faults.items():
        notes.problem(ref, fault)
        notes.unreliable = notes.unreliable or fault
    return _attributed(shards, book, databases.sessions, source.account, notes), book


class _Shard:
    """One message_<n>.db. It has a table for each chat, and its own numbering of user names."""

    def __init__(self, path: Path, name: str, notes: Notes) -> None:
        self._notes = notes
        self._decompressor = zstandard.ZstdDecompressor()
        self._name = name
        # The chats with official accounts have shards of their own.
        self._is_official = path.name.lower().startswith("biz_")
        self._packed_bytes = 0
        self._unpacked_bytes = 0
        self.messages: list[Stored] = []
        with open_database(path, name, notes) as database:
            database.require("a WeChat 4.x message database", "Name2Id", "user_name")
            self.user_names = {row.rowid: row.text("user_name") for row in database.rows("Name2Id", ["user_name"])}
            for table in filter(_MESSAGE_TABLE.fullmatch, database.tables):
                database.require("a WeChat 4.x message database", table, *_REQUIRED_COLUMNS)
                self._chat_key = table[len("Msg_") :].lower()
                self.messages += database.read(table, _COLUMNS, self._stored, as_bytes=["message_content"])
            report_unread_messages(database, notes)

    def _stored(self, fields: Fields) -> Stored:
        full_type = fields.integer("local_type")
        created_s = fields.integer("create_time")
        if full_type is None:
            raise ValueError("the message has no type")
        time = from_unix(created_s, SECOND_US) if created_s else None
        sender_id = fields.integer("real_sender_id")
        return Stored(
            ref=fields.ref,
            local_id=fields.rowid,
            server_id=fields.integer("server_id"),
            chat_key=self._chat_key,
            time=time,
            resolution_ms=1000,
            order=fields.integer("sort_seq") or (created_s or 0) * 1000,
            type=full_type & 0xFFFFFFFF,
            subtype=full_type >> 32 or None,
            content=self._content(fields),
            status=_outgoing_status(fields),
            sender=None if sender_id is None else self.user_names.get(sender_id) or None,
            is_official=self._is_official,
        )

    def _content(self, fields: Fields) -> str | None:
        content = fields.blob("message_content")
        is_packed = content and (content.startswith(_ZSTD_MAGIC) or fields.integer("WCDB_CT_message_content"))
        try:
            return None if content is None else stored_text(self._unpacked(content) if is_packed else content)
        except (ValueError, zstandard.ZstdError) as error:
            self._notes.remark(fields.ref, f"the message's compressed content cannot be read: {error}")
            return None

    def _unpacked(self, packed: bytes) -> bytes:
        """Decompresses zstd content within the limits. Raises ValueError."""
        stream = self._decompressor.decompressobj()
        unpacked = bytearray()
        longest = limits.LINE_BYTES.value
        self._packed_bytes += len(packed)
        for start in range(0, len(packed), _ZSTD_PIECE_BYTES):
            piece = stream.decompress(packed[start : start + _ZSTD_PIECE_BYTES])
            unpacked += piece
            self._count(len(piece))
            if len(unpacked) > longest:
                raise ValueError(limits.LINE_BYTES.exceeded("it"))
            if stream.eof:
                return bytes(unpacked)
        raise ValueError("it is cut short")

    def _count(self, unpacked_bytes: int) -> None:
        """Adds to what the shard has unpacked in all, and raises Unreadable past the limits."""
        self._unpacked_bytes += unpacked_bytes
        if self._unpacked_bytes > limits.SQLITE_BYTES.value:
            raise Unreadable(limits.SQLITE_BYTES.exceeded(self._name))
        if fault := limits.expansion_fault(self._name, self._packed_bytes, self._unpacked_bytes):
            raise Unreadable(fault)


def _outgoing_status(fields: Fields) -> Status | None:
    # `status` is loosely kept in this layout, while only the server gives out a server id.
    status = fields.integer("status")
    return "sent" if fields.integer("server_id") or status == _SENT else UNSENT_STATUSES.get(status)


def _attributed(
    shards: list[_Shard], book: AddressBook, sessions: Mapping[str, Path], account: str | None, notes: Notes
) -> list[Stored]:
    """Gives the shards' messages with their chats, senders and directions, which no single shard can settle."""
    messages = _once_each(shards)
    user_names = {name for shard in shards for name in shard.user_names.values() if name}
    user_names.update(chat.chat_id for chat in book.chats)
    chat_ids = _by_md5([*user_names, "filehelper"])
    if any(stored.chat_key not in chat_ids for stored in messages):
        chat_ids |= _by_md5(_session_names(sessions))
    unnamed: dict[str, str] = {}
    for stored in messages:
        stored.chat_id = chat_ids.get(stored.chat_key)
        if stored.chat_id is None:
            unnamed.setdefault(stored.chat_key, stored.ref)
    for ref in unnamed.values():
        notes.remark(ref, "no known user name has the md5 that names this table, so its chat is unknown")
    own_id = _own_id(account, user_names, book, messages)
    for stored in messages:
        _take_group_prefix(stored)
        stored.direction = _direction(stored, own_id)
    return messages


def _once_each(shards: list[_Shard]) -> list[Stored]:
    """Joins the shards. A message that two of them hold is one message."""
    messages: list[Stored] = []
    earlier: set[tuple[object, ...]] = set()
    for shard in shards:
        messages += [stored for stored in shard.messages if not stored.server_id or _identity(stored) not in earlier]
        earlier.update(map(_identity, shard.messages))
    return messages


def _identity(stored: Stored) -> tuple[object, ...]:
    return stored.chat_key, stored.server_id, stored.time, stored.type, stored.content


def _by_md5(user_names: Iterable[str]) -> dict[str, str]:
    """Indexes user names by the hash that names their table of messages."""
    return {hashlib.md5(name.encode(), usedforsecurity=False).hexdigest(): name for name in user_names}


def _session_names(sessions: Mapping[str, Path]) -> list[str]:
    names: list[str] = []
    for name, path in sessions.items():
        # The chat list only helps to name tables, and those that stay unnamed are reported.
        with suppress(Unreadable), open_database(path, name, Notes()) as database:
            names += filter(None, (row.text("username") for row in database.rows("SessionTable", ["username"])))
    return names


def _own_id(account: str | None, user_names: set[str], book: AddressBook, messages: list[Stored]) -> str | None:
    """Finds the account's user name, which no table states: by the manifest, or by who writes in one-to-one chats."""
    if account in user_names:
        return account
    by_alias = {contact.id for contact in book.contacts if account and contact.alias == account}
    candidates = by_alias or _third_parties(messages, book)
    return candidates.pop() if len(candidates) == 1 else None


def _third_parties(messages: list[Stored], book: AddressBook) -> set[str]:
    """Finds whoever writes in a one-to-one chat that is named for somebody else."""
    writers = set()
    for stored in messages:
        if not stored.chat_id or is_group(stored.chat_id) or stored.type in SYSTEM_TYPES:
            continue
        # A post may name another author than the account in whose chat it is.
        is_in_official_chat = stored.is_official or book.is_official(stored.chat_id)
        if book.is_official(stored.sender) or (is_in_official_chat and stored.type == APP_MESSAGE):
            continue
        if stored.sender and stored.sender != stored.chat_id:
            writers.add(stored.sender)
    return writers


def _take_group_prefix(stored: Stored) -> None:
    """Moves the name that an incoming group message starts with from its content to its sender."""
    if stored.chat_id and not is_group(stored.chat_id):
        return
    named, content = split_sender(stored)
    if stored.sender == stored.chat_id:
        stored.sender = None
    # The account's own messages have no prefix, so their text may begin with anything.
    if named and (named == stored.sender or (stored.chat_id and stored.sender is None)):
        stored.sender, stored.content, stored.direction = named, content, "in"


def _direction(stored: Stored, own_id: str | None) -> Direction | None:
    if stored.sender is None:
        return None
    if own_id is not None:
        return "out" if stored.sender == own_id else "in"
    return "in" if stored.sender == stored.chat_id else stored.direction


_CONTACTS = ContactLayout(
    table="contact",
    name="nick_name",
    remark="remark",
    bits="flag",
    deleted="delete_flag",
    verified="verify_flag",
    group_notify="chat_room_notify",
    labels="extra_buffer",
    label_ids=label_ids,
    label_table=("contact_label", "label_id_", "label_name_"),
)
