"""Reads WeChat's decrypted databases, in the Android layout or that of 4.x on the desktop.

WeChat publishes no format. Each layout's module names the community parser that describes it.
"""

import re
from pathlib import Path

from afteraction.collectors.chat.wechat import android, desktop
from afteraction.collectors.chat.wechat.contact import AddressBook
from afteraction.collectors.chat.wechat.files import FileFinder
from afteraction.collectors.chat.wechat.message import Stored, rows_of
from afteraction.collectors.source import Notes, Source
from afteraction.collectors.sqlite import open_database
from afteraction.schemas.errors import Unreadable
from afteraction.schemas.rows import Chat, Row

_ANDROID = r"enmicromsg\.db"
_SHARD = r"(?:biz_)?message_[0-9]+\.db"
_CONTACTS = r"contact\.db"
_SESSIONS = r"session\.db"
_VERSION_3 = r"micromsg\.db|msg_?[0-9]+\.db|wccontact_new2\.db"


def looks_like(source: Source) -> bool:
    if not source.path.is_dir():
        return _has_table(source.path, "message", *android.MESSAGE_COLUMNS)
    files = _database_files(source)
    signs = {
        _ANDROID: ("message", *android.MESSAGE_COLUMNS),
        _SHARD: ("Name2Id", "user_name"),
        _CONTACTS: ("contact", "username", "nick_name"),
    }
    return any(_has_table(path, *sign) for name, sign in signs.items() for path in _named(files, name).values())


def read(source: Source, notes: Notes) -> list[Row]:
    """Gives the messages, their files, the contacts, and a chat for every contact, group and other talker."""
    stored, book = _read_layout(source, notes)
    for one in stored:
        one.is_official = one.is_official or book.is_official(one.chat_id)
    messages, attachments = rows_of(stored, FileFinder(source.files), notes)
    chats = {chat.chat_id: chat for chat in book.chats}
    for message in messages:
        if (chat_id := message.chat_id) is None:
            continue
        if chat_id not in chats:
            chats[chat_id] = Chat(ref=message.ref, key=chat_id, chat_id=chat_id, is_group=message.is_group)
        message.chat_name = chats[chat_id].name if message.is_group else None
    return [*messages, *attachments, *book.contacts, *chats.values()]


def _read_layout(source: Source, notes: Notes) -> tuple[list[Stored], AddressBook]:
    """Tells the layout by the names of the files, and reads it."""
    if not source.path.is_dir():
        return android.read(source.path, source.name, notes)
    files = _database_files(source)
    phones, shards, contacts = (_named(files, name) for name in (_ANDROID, _SHARD, _CONTACTS))
    accounts = len(phones) + max(len(contacts), len({path.parent for path in shards.values()}))
    if accounts > 1:
        raise Unreadable(f"{source.name} holds the databases of several WeChat accounts or copies; give one's folder")
    for name, path in phones.items():
        return android.read(path, name, notes)
    if accounts:
        return desktop.read(desktop.Databases(shards, contacts, _named(files, _SESSIONS)), source, notes)
    if _named(files, _VERSION_3):
        raise Unreadable(f"{source.name} has the layout of WeChat 3.x, which is not read; capture 4.x or Android")
    raise Unreadable(
        f"{source.name} holds no WeChat database: neither EnMicroMsg.db nor contact.db and message_<n>.db; "
        "check its kind and path"
    )


def _database_files(source: Source) -> dict[str, Path]:
    """Lists the databases by their names in refs. Shorter paths come first, which puts shard 2 before shard 10."""
    paths = {path.relative_to(source.path).as_posix(): path for path in source.path.rglob("*.[dD][bB]")}
    return {
        f"{source.name}/{relative}": paths[relative]
        for relative in sorted(paths, key=lambda relative: (len(relative), relative))
        if "__MACOSX" not in relative.split("/")
    }


def _named(files: dict[str, Path], pattern: str) -> dict[str, Path]:
    return {name: path for name, path in files.items() if re.fullmatch(pattern, path.name, re.IGNORECASE)}


def _has_table(path: Path, table: str, *columns: str) -> bool:
    try:
        with open_database(path, path.name, Notes()) as database:
            return database.has(table, *columns)
    except Unreadable:
        return False
