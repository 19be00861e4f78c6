"""Messages' chat.db, with bodies as typedstream archives and edits as property lists."""

import plistlib
import struct
import uuid
from collections.abc import Sequence

from afteraction.simulator.run import Database, Folder, Run, unix_ms

_APPLE_EPOCH_MS = 978_307_200_000
_LOVE = 2000


def apple_ns(at_s: float) -> int:
    return (unix_ms(at_s) - _APPLE_EPOCH_MS) * 1_000_000


def _number(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else b"\x81" + struct.pack("<H", value)


def _name(text: bytes) -> bytes:
    return _number(len(text)) + text


def attributed_string(text: str) -> bytes:
    """An NSAttributedString with one run, which marks it as part 0 of a message."""
    return b"".join(
        (
            b"\x04" + _name(b"streamtyped") + b"\x81\xe8\x03\x84\x01@\x84\x84\x84" + _name(b"NSAttributedString"),
            b"\x00\x84\x84" + _name(b"NSObject") + b"\x00\x85\x92\x84\x84\x84" + _name(b"NSString"),
            b"\x01\x94\x84\x01+" + _name(text.encode()) + b"\x86\x84\x02iI\x01",
            _number(len(text.encode("utf-16-le")) // 2) + b"\x92\x84\x84\x84" + _name(b"NSDictionary"),
            b"\x00\x94\x84\x01i\x01\x92\x84\x96\x96" + _name(b"__kIMMessagePartAttributeName"),
            b"\x86\x92\x84\x84\x84" + _name(b"NSNumber") + b"\x00\x84\x84" + _name(b"NSValue"),
            b"\x00\x94\x84\x01*\x84\x99\x99\x00\x86\x86\x86",
        )
    )


class ChatDb(Database):
    def __init__(self, run: Run, device: str) -> None:
        super().__init__("""
            CREATE TABLE message (ROWID INTEGER PRIMARY KEY AUTOINCREMENT, guid TEXT UNIQUE NOT NULL, text TEXT,
                attributedBody BLOB, handle_id INTEGER DEFAULT 0, service TEXT DEFAULT 'iMessage', date INTEGER,
                date_delivered INTEGER DEFAULT 0, date_edited INTEGER DEFAULT 0, is_from_me INTEGER, is_sent INTEGER,
                is_delivered INTEGER DEFAULT 0, error INTEGER DEFAULT 0, item_type INTEGER DEFAULT 0,
                cache_has_attachments INTEGER DEFAULT 0, associated_message_guid TEXT,
                associated_message_type INTEGER DEFAULT 0, thread_originator_guid TEXT, message_summary_info BLOB,
                schedule_type INTEGER DEFAULT 0, schedule_state INTEGER DEFAULT 0);
            CREATE TABLE handle (ROWID INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT, service TEXT DEFAULT 'iMessage',
                person_centric_id TEXT);
            CREATE TABLE chat (ROWID INTEGER PRIMARY KEY AUTOINCREMENT, guid TEXT, style INTEGER, chat_identifier TEXT,
                display_name TEXT);
            CREATE TABLE attachment (ROWID INTEGER PRIMARY KEY AUTOINCREMENT, guid TEXT, filename TEXT, mime_type TEXT,
                transfer_state INTEGER DEFAULT 5, transfer_name TEXT, total_bytes INTEGER);
            CREATE TABLE chat_handle_join (chat_id INTEGER, handle_id INTEGER);
            CREATE TABLE chat_message_join (chat_id INTEGER, message_id INTEGER, message_date INTEGER);
            CREATE TABLE message_attachment_join (message_id INTEGER, attachment_id INTEGER);
        """)
        self._run = run
        self._files = Folder()
        self._handles: dict[str, int] = {}
        self._rows: dict[str, tuple[int, float, str]] = {}
        run.snapshot("imessage", device, "chat.db", self, self._files)

    def _guid(self) -> str:
        return str(uuid.UUID(int=self._run.rng.getrandbits(128))).upper()

    def chat(self, members: Sequence[str], name: str = "") -> int:
        identifier = f"chat{self._run.rng.getrandbits(50)}" if name else members[0]
        guid = f"iMessage;{'+' if name else '-'};{identifier}"
        chat = self.insert("chat", guid=guid, style=43 if name else 45, chat_identifier=identifier, display_name=name)
        for member in members:
            if member not in self._handles:
                self._handles[member] = self.insert("handle", id=member)
            self.insert("chat_handle_join", chat_id=chat, handle_id=self._handles[member])
        return chat

    def say(self, at_s: float, chat: int, text: str, sender: str | None = None, **columns: object) -> str:
        """Adds a message, from the agent unless there is a sender, and gives its GUID."""
        guid, date = self._guid(), apple_ns(at_s)
        origin = {"is_from_me": not sender, "is_sent": not sender, "handle_id": self._handles.get(sender or "", 0)}
        row = self.insert("message", guid=guid, attributedBody=attributed_string(text), date=date, **origin | columns)
        self.insert("chat_message_join", chat_id=chat, message_id=row, message_date=date)
        self._rows[guid] = row, at_s, text
        return guid

    def attach(
        self, at_s: float, chat: int, name: str, data: bytes, caption: str = "", sender: str | None = None
    ) -> str:
        """Adds a message with a file, and gives the file's path below the home folder."""
        message = self.say(at_s, chat, f"\ufffc{caption}", sender, cache_has_attachments=1)
        path = f"{message[:2].lower()}/00/at_0_{message}/{name}"
        self._files.files[path] = data
        stored = {"filename": f"~/Library/Messages/Attachments/{path}", "transfer_name": name, "total_bytes": len(data)}
        mime_type = "application/pdf" if name.endswith(".pdf") else "image/jpeg"
        row = self.insert("attachment", guid=f"at_0_{message}", mime_type=mime_type, **stored)
        self.insert("message_attachment_join", message_id=self._rows[message][0], attachment_id=row)
        return f"Library/Messages/Attachments/{path}"

    def react(self, at_s: float, chat: int, target: str) -> None:
        text = f"Loved “{self._rows[target][2]}”"
        self.say(at_s, chat, text, associated_message_guid=f"p:0/{target}", associated_message_type=_LOVE)

    def edit(self, at_s: float, guid: str, text: str) -> None:
        row, written_s, original = self._rows[guid]
        versions = [
            {"d": apple_ns(t) / 1e9, "t": attributed_string(v)} for t, v in ((written_s, original), (at_s, text))
        ]
        history = plistlib.dumps({"ec": {"0": versions}, "ep": [0]}, fmt=plistlib.FMT_BINARY)
        edited = {"attributedBody": attributed_string(text), "date_edited": apple_ns(at_s)}
        self.update("message", row, message_summary_info=history, **edited)
