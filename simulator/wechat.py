"""WeChat's databases as a harness hands them over, decrypted: the Android layout and the 4.x desktop one."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from xml.sax.saxutils import escape

from afteraction.simulator.run import Database, Folder, Run, unix_ms

OWN_ID = "wxid_robin0199"
_TEXT, _APP_MESSAGE, _FILE = 1, 49, 1090519089
_FILE_TRANSFER_TABLE = f"Msg_{hashlib.md5(b'filehelper').hexdigest()}"
_IS_CONTACT, _PINNED = 0x3, 0x800


class AndroidWeChat:
    def __init__(self, run: Run, device: str, own_id: str) -> None:
        self._store = Database("""
            CREATE TABLE message (msgId INTEGER PRIMARY KEY, msgSvrId INTEGER, type INTEGER, status INTEGER,
                isSend INTEGER, createTime INTEGER, talker TEXT, content TEXT, imgPath TEXT);
            CREATE TABLE rcontact (username TEXT PRIMARY KEY, alias TEXT, conRemark TEXT, nickname TEXT, type INTEGER,
                contactLabelIds TEXT);
            CREATE TABLE ContactLabel (labelID INTEGER PRIMARY KEY, labelName TEXT);
            CREATE TABLE userinfo (id INTEGER PRIMARY KEY, type INTEGER, value TEXT);
        """)
        self._store.insert("userinfo", id=2, type=3, value=own_id)
        self._run, self._files = run, Folder()
        run.snapshot("wechat", device, "wechat", self, self._files)

    def write(self, path: Path) -> None:
        self._store.write(path / "EnMicroMsg.db")

    def _add(self, at_s: float, talker: str, kind: int, content: str) -> None:
        is_own = talker == "filehelper"
        state = {"msgSvrId": self._run.rng.getrandbits(62), "status": 2 if is_own else 3, "isSend": is_own}
        self._store.insert("message", type=kind, createTime=unix_ms(at_s), talker=talker, content=content, **state)

    def text(self, at_s: float, talker: str, text: str) -> None:
        self._add(at_s, talker, _TEXT, text)

    def file(self, at_s: float, name: str, data: bytes) -> None:
        self._files.files[name] = data
        details = f"<appattach><totallen>{len(data)}</totallen></appattach><md5>{hashlib.md5(data).hexdigest()}</md5>"
        self._add(
            at_s, "filehelper", _FILE, f"<msg><appmsg><title>{name}</title><type>6</type>{details}</appmsg></msg>"
        )

    def record(self, at_s: float, talker: str, texts: Sequence[str]) -> None:
        items = "".join(f'<dataitem datatype="1"><datadesc>{escape(text)}</datadesc></dataitem>' for text in texts)
        inner = escape(f'<recordinfo><datalist count="{len(texts)}">{items}</datalist></recordinfo>')
        content = (
            f"<msg><appmsg><title>Chat history</title><type>19</type><recorditem>{inner}</recorditem></appmsg></msg>"
        )
        self._add(at_s, talker, _APP_MESSAGE, content)


class DesktopWeChat:
    def __init__(self, run: Run, device: str) -> None:
        self._contacts = Database("""
            CREATE TABLE contact (id INTEGER PRIMARY KEY, username TEXT, local_type INTEGER DEFAULT 1, alias TEXT,
                flag INTEGER, remark TEXT DEFAULT '', nick_name TEXT, chat_room_notify INTEGER, extra_buffer BLOB);
            CREATE TABLE contact_label (label_id_ INTEGER PRIMARY KEY, label_name_ TEXT);
        """)
        self._messages = Database(f"""
            CREATE TABLE Name2Id (user_name TEXT PRIMARY KEY);
            INSERT INTO Name2Id VALUES ('{OWN_ID}'), ('filehelper');
            CREATE TABLE {_FILE_TRANSFER_TABLE} (local_id INTEGER PRIMARY KEY AUTOINCREMENT, server_id INTEGER,
                local_type INTEGER, sort_seq INTEGER, real_sender_id INTEGER, create_time INTEGER, status INTEGER,
                message_content TEXT, WCDB_CT_message_content INTEGER DEFAULT 0);
        """)
        run.snapshot("wechat", device, "db_storage", self)

    def write(self, path: Path) -> None:
        self._contacts.write(path / "contact" / "contact.db")
        self._messages.write(path / "message" / "message_0.db")

    def add(self, username: str, name: str, alias: str = "") -> int:
        notify = username.endswith("@chatroom")
        return self._contacts.insert(
            "contact", username=username, nick_name=name, alias=alias, flag=_IS_CONTACT, chat_room_notify=notify
        )

    def file_under(self, row: int, remark: str, tag: str) -> None:
        label = str(self._contacts.insert("contact_label", label_name_=tag)).encode()
        # Labels are field 30 of a protobuf message.
        self._contacts.update("contact", row, remark=remark, extra_buffer=b"\xf2\x01" + bytes([len(label)]) + label)

    def send_file(self, at_s: float, name: str) -> None:
        order = {"server_id": unix_ms(at_s), "sort_seq": unix_ms(at_s), "create_time": unix_ms(at_s) // 1000}
        content = f"<msg><appmsg><title>{name}</title><type>6</type></appmsg></msg>"
        state = {"local_type": _APP_MESSAGE + (6 << 32), "real_sender_id": 1, "status": 2}
        self._messages.insert(_FILE_TRANSFER_TABLE, message_content=content, **order, **state)

    def pin(self, row: int) -> None:
        self._contacts.update("contact", row, flag=_IS_CONTACT | _PINNED)

    def mute(self, row: int) -> None:
        self._contacts.update("contact", row, chat_room_notify=0)
