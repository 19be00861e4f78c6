"""Who is who in WhatsApp. A jid is `user@server`, and one person can have two: a phone number and an opaque LID."""

import re

from afteraction.collectors.source import Source
from afteraction.collectors.sqlite import Database, Fields

STATUS_FEED = "status@broadcast"
_PHONE_SERVER = "s.whatsapp.net"
# How a store lists its own account in place of a number.
_PLACEHOLDERS = frozenset({"", "me", "status_me", "lid_me"})
# A linked device's jid is its user's with `.agent:device` added.
_DEVICE_SUFFIX = re.compile(r"(?:\.\d{1,3})?:\d{1,5}(?=@)")


def is_group(jid: str) -> bool:
    return jid.endswith("@g.us")


def is_person(jid: str) -> bool:
    return jid.endswith((f"@{_PHONE_SERVER}", "@lid"))


class Directory:
    """Gives each person one jid, the phone's wherever `jid_map` knows it, and one address."""

    def __init__(self, source: Source, database: Database) -> None:
        self._source = source
        self.own_address = source.address(source.account) if source.account else None
        self._stored: dict[int | None, str] = dict(database.read("jid", ("user", "server", "raw_string"), _jid))
        self._phones = dict(database.read("jid_map", ("lid_row_id", "jid_row_id"), self._mapping))
        self._addresses: dict[str, str | None] = {}

    def _mapping(self, fields: Fields) -> tuple[str, str] | None:
        lid, phone = self._stored.get(fields.integer("lid_row_id")), self._stored.get(fields.integer("jid_row_id"))
        return (lid, phone) if lid and phone else None

    def jid(self, row_id: int | None) -> str | None:
        """Gives the jid in a row of the `jid` table, or None if there is no such row."""
        stored = self._stored.get(row_id)
        return None if stored is None else self._phones.get(stored, stored)

    def canonical(self, written: str) -> str:
        """Gives a person's one jid for a jid that is written out, as in wa.db and in legacy tables."""
        jid = _DEVICE_SUFFIX.sub("", written)
        return self._phones.get(jid, jid)

    def address(self, jid: str | None) -> str | None:
        """Gives a jid's number in E.164, or else the jid itself. None for the placeholder of an unstated account."""
        if jid is None:
            return None
        if jid not in self._addresses:
            self._addresses[jid] = self._address(jid)
        return self._addresses[jid]

    def _address(self, jid: str) -> str | None:
        user, _, server = jid.partition("@")
        if user in _PLACEHOLDERS:
            return self.own_address
        return self._source.address(f"+{user}") if server == _PHONE_SERVER and user.isdecimal() else jid


def _jid(fields: Fields) -> tuple[int, str]:
    user, server = fields.text("user"), fields.text("server")
    written = f"{user}@{server}" if user is not None and server else fields.text("raw_string")
    if written is None:
        raise ValueError("the row holds no jid")
    return fields.rowid, _DEVICE_SUFFIX.sub("", written)
