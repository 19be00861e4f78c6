"""WhatsApp's three databases on one Android device."""

from collections.abc import Sequence
from pathlib import Path

from afteraction.simulator.run import Database, Folder, Run, unix_ms


def jid_of(number: str) -> str:
    return f"{number.lstrip('+')}@s.whatsapp.net"


class WhatsApp:
    def __init__(self, run: Run, device: str) -> None:
        self._store = Database("""
            CREATE TABLE jid (_id INTEGER PRIMARY KEY AUTOINCREMENT, user TEXT, server TEXT, raw_string TEXT);
            CREATE TABLE chat (_id INTEGER PRIMARY KEY AUTOINCREMENT, jid_row_id INTEGER, subject TEXT,
                created_timestamp INTEGER, archived INTEGER DEFAULT 0, ephemeral_expiration INTEGER DEFAULT 0);
            CREATE TABLE message (_id INTEGER PRIMARY KEY AUTOINCREMENT, chat_row_id INTEGER, from_me INTEGER,
                key_id TEXT, sender_jid_row_id INTEGER, status INTEGER, origination_flags INTEGER DEFAULT 0,
                timestamp INTEGER, message_type INTEGER DEFAULT 0, text_data TEXT, starred INTEGER DEFAULT 0,
                sort_id INTEGER);
            CREATE TABLE message_forwarded (message_row_id INTEGER PRIMARY KEY, forward_score INTEGER);
            CREATE TABLE group_participant_user (_id INTEGER PRIMARY KEY AUTOINCREMENT, group_jid_row_id INTEGER,
                user_jid_row_id INTEGER, rank INTEGER, pending INTEGER DEFAULT 0);
            INSERT INTO message (_id, chat_row_id, from_me, key_id) VALUES (1, -1, 0, '-1');
        """)
        self._details = Database("""
            CREATE TABLE wa_contacts (_id INTEGER PRIMARY KEY AUTOINCREMENT, jid TEXT, number TEXT, display_name TEXT);
            CREATE TABLE wa_group_descriptions (jid TEXT, description TEXT);
            CREATE TABLE wa_group_admin_settings (jid TEXT, restrict_mode INTEGER, creator_jid TEXT);
        """)
        self._settings = Database("CREATE TABLE settings (jid TEXT, pinned INTEGER, mute_end INTEGER);")
        self._files = Folder()
        self._jids: dict[str, int] = {}
        self._chats: dict[str, int] = {}
        self._count = 1
        run.snapshot("whatsapp", device, "whatsapp", self, self._files)

    def write(self, path: Path) -> None:
        for name, database in (("msgstore", self._store), ("wa", self._details), ("chatsettings", self._settings)):
            database.write(path / f"{name}.db")

    def _jid(self, jid: str) -> int:
        if jid not in self._jids:
            user, _, server = jid.partition("@")
            self._jids[jid] = self._store.insert("jid", user=user, server=server, raw_string=jid)
        return self._jids[jid]

    def group(self, at_s: float, jid: str, subject: str, members: Sequence[str]) -> None:
        """The first member is the owner."""
        row = self._jid(jid)
        self._chats[jid] = self._store.insert("chat", jid_row_id=row, subject=subject, created_timestamp=unix_ms(at_s))
        for place, member in enumerate(members):
            user = self._jid(jid_of(member))
            self._store.insert(
                "group_participant_user", group_jid_row_id=row, user_jid_row_id=user, rank=2 * (not place)
            )
            self._details.insert("wa_contacts", jid=jid_of(member), number=member)

    def configure(self, jid: str, owner: str, description: str, icon: bytes, timer_s: int) -> None:
        self._store.update("chat", self._chats[jid], ephemeral_expiration=timer_s)
        self._details.insert("wa_group_descriptions", jid=jid, description=description)
        self._details.insert("wa_group_admin_settings", jid=jid, restrict_mode=1, creator_jid=jid_of(owner))
        self._files.files[f"Avatars/{jid}.j"] = icon

    def pin(self, jid: str) -> None:
        self._settings.insert("settings", jid=jid, pinned=1)

    def say(self, at_s: float, chat: str, text: str, sender: str | None = None, *, forwarded: bool = False) -> int:
        if chat not in self._chats:
            self._chats[chat] = self._store.insert("chat", jid_row_id=self._jid(chat))
        self._count += 1
        row = self._store.insert(
            "message",
            chat_row_id=self._chats[chat],
            from_me=not sender,
            key_id=f"3EB0{self._count * 2654435761:016X}",
            sender_jid_row_id=self._jid(jid_of(sender)) if sender and chat.endswith("@g.us") else 0,
            status=0 if sender else 5,
            timestamp=unix_ms(at_s) if not sender else unix_ms(at_s) // 1000 * 1000,
            text_data=text,
            sort_id=self._count,
        )
        if forwarded:
            self._store.insert("message_forwarded", message_row_id=row, forward_score=1)
        return row

    def star(self, row: int) -> None:
        self._store.update("message", row, starred=1)
