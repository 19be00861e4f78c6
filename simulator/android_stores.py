"""Android's system databases, with the columns that matter under their real names."""

from collections.abc import Sequence

from afteraction.simulator.run import Database, Folder, unix_ms

MESSAGES_APP = "com.google.android.apps.messaging"
INCOMING, OUTGOING, MISSED, REJECTED = 1, 2, 3, 5
_PARTS_FOLDER = "/data/user_de/0/com.android.providers.telephony/app_parts"


class TextMessages(Database):
    def __init__(self) -> None:
        super().__init__("""
            CREATE TABLE sms (_id INTEGER PRIMARY KEY, thread_id INTEGER, address TEXT, date INTEGER,
                date_sent INTEGER DEFAULT 0, read INTEGER DEFAULT 1, status INTEGER DEFAULT -1, type INTEGER,
                subject TEXT, body TEXT, creator TEXT);
            CREATE TABLE pdu (_id INTEGER PRIMARY KEY AUTOINCREMENT, thread_id INTEGER, date INTEGER, msg_box INTEGER,
                m_id TEXT, sub TEXT, m_type INTEGER, resp_st INTEGER, creator TEXT);
            CREATE TABLE addr (_id INTEGER PRIMARY KEY, msg_id INTEGER, address TEXT, type INTEGER, charset INTEGER);
            CREATE TABLE part (_id INTEGER PRIMARY KEY AUTOINCREMENT, mid INTEGER, seq INTEGER DEFAULT 0, ct TEXT,
                name TEXT, cl TEXT, _data TEXT, text TEXT);
            CREATE TABLE threads (_id INTEGER PRIMARY KEY AUTOINCREMENT, date INTEGER DEFAULT 0, recipient_ids TEXT,
                archived INTEGER DEFAULT 0);
            CREATE TABLE canonical_addresses (_id INTEGER PRIMARY KEY AUTOINCREMENT, address TEXT);
        """)
        self.parts = Folder()
        self._threads: dict[tuple[str, ...], int] = {}

    def _thread(self, *addresses: str) -> int:
        if addresses not in self._threads:
            ids = (str(self.insert("canonical_addresses", address=address)) for address in addresses)
            self._threads[addresses] = self.insert("threads", recipient_ids=" ".join(ids))
        return self._threads[addresses]

    def sms(self, at_s: float, kind: int, address: str, body: str, creator: str = MESSAGES_APP) -> None:
        thread = self._thread(address)
        self.insert("sms", thread_id=thread, address=address, date=unix_ms(at_s), type=kind, body=body, creator=creator)

    def mms(self, at_s: float, recipients: Sequence[str], text: str, image: bytes) -> None:
        thread, date = self._thread(*recipients), unix_ms(at_s) // 1000
        pdu = self.insert("pdu", thread_id=thread, date=date, msg_box=2, m_type=128, resp_st=128, creator=MESSAGES_APP)
        self.insert("addr", msg_id=pdu, address="insert-address-token", type=137)
        for recipient in recipients:
            self.insert("addr", msg_id=pdu, address=recipient, type=151)
        name = f"PART_{unix_ms(at_s)}_image.jpg"
        self.parts.files[name] = image
        self.insert("part", mid=pdu, seq=-1, ct="application/smil", text="<smil/>")
        self.insert("part", mid=pdu, ct="image/jpeg", cl="image.jpg", _data=f"{_PARTS_FOLDER}/{name}")
        self.insert("part", mid=pdu, ct="text/plain", text=text)

    def delete_thread(self, address: str) -> None:
        thread = self._threads.pop((address,))
        self.connection.execute("DELETE FROM sms WHERE thread_id = ?", [thread])
        self.connection.execute("DELETE FROM threads WHERE _id = ?", [thread])


class CallLog(Database):
    def __init__(self) -> None:
        super().__init__("""
            CREATE TABLE calls (_id INTEGER PRIMARY KEY AUTOINCREMENT, number TEXT, presentation INTEGER DEFAULT 1,
                date INTEGER, duration INTEGER, type INTEGER, countryiso TEXT DEFAULT 'US');
        """)

    def call(self, at_s: float, kind: int, number: str, duration_s: int = 0) -> None:
        self.insert("calls", number=number, date=unix_ms(at_s), duration=duration_s, type=kind)


class Contacts(Database):
    _ITEMS = ("name", "phone_v2", "email_v2", "organization", "contact_event", "group_membership")

    def __init__(self) -> None:
        super().__init__("""
            CREATE TABLE contacts (_id INTEGER PRIMARY KEY AUTOINCREMENT, name_raw_contact_id INTEGER);
            CREATE TABLE raw_contacts (_id INTEGER PRIMARY KEY AUTOINCREMENT, contact_id INTEGER,
                deleted INTEGER DEFAULT 0, display_name TEXT);
            CREATE TABLE data (_id INTEGER PRIMARY KEY AUTOINCREMENT, mimetype_id INTEGER, raw_contact_id INTEGER,
                data1 TEXT, data2 TEXT, data3 TEXT, data4 TEXT);
            CREATE TABLE mimetypes (_id INTEGER PRIMARY KEY AUTOINCREMENT, mimetype TEXT);
            CREATE TABLE groups (_id INTEGER PRIMARY KEY AUTOINCREMENT, title TEXT, deleted INTEGER DEFAULT 0);
        """)
        self._types = {
            item: self.insert("mimetypes", mimetype=f"vnd.android.cursor.item/{item}") for item in self._ITEMS
        }
        self._groups: dict[str, int] = {}

    def add(self, given: str, family: str, mobile: str, **details: str) -> None:
        """`details` may hold `work`, `email`, `company`, `birthday` and `label`."""
        name = f"{given} {family}".strip()
        raw = self.insert("raw_contacts", display_name=name)
        self.update("raw_contacts", raw, contact_id=self.insert("contacts", name_raw_contact_id=raw))
        if (label := details.get("label")) and label not in self._groups:
            self._groups[label] = self.insert("groups", title=label)
        for item, value, second, third in (
            ("name", name, given, family),
            ("phone_v2", mobile, "2", None),
            ("phone_v2", details.get("work"), "3", None),
            ("email_v2", details.get("email"), "1", None),
            ("organization", details.get("company"), None, None),
            ("contact_event", details.get("birthday"), "3", None),
            ("group_membership", self._groups.get(label or ""), None, None),
        ):
            if value:
                values = {"data1": value, "data2": second, "data3": third}
                self.insert("data", mimetype_id=self._types[item], raw_contact_id=raw, **values)


def block_list() -> Database:
    return Database(
        "CREATE TABLE blocked (_id INTEGER PRIMARY KEY AUTOINCREMENT, original_number TEXT NOT NULL UNIQUE,"
        " e164_number TEXT);"
    )


def calendar() -> Database:
    return Database("""
        CREATE TABLE Events (_id INTEGER PRIMARY KEY AUTOINCREMENT, calendar_id INTEGER DEFAULT 1, title TEXT,
            eventLocation TEXT, description TEXT, eventStatus INTEGER DEFAULT 1, dtstart INTEGER, dtend INTEGER,
            eventTimezone TEXT, duration TEXT, allDay INTEGER DEFAULT 0, rrule TEXT, deleted INTEGER DEFAULT 0);
    """)
