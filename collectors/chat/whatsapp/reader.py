"""WhatsApp for Android: msgstore.db, with wa.db and chatsettings.db where they were captured.

The format is not published. Codes and columns are those on which public parsers and schema dumps agree.
"""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from afteraction.collectors.chat.whatsapp import legacy, messages
from afteraction.collectors.chat.whatsapp.chats import Chats
from afteraction.collectors.chat.whatsapp.composer import Composer
from afteraction.collectors.chat.whatsapp.jids import Directory
from afteraction.collectors.chat.whatsapp.settings import Preferences, Profiles, read_preferences, read_profiles
from afteraction.collectors.source import Notes, Source
from afteraction.collectors.sqlite import Database, is_database, open_database
from afteraction.collectors.sqlite_unread import report_unread_messages
from afteraction.schemas.errors import Unreadable
from afteraction.schemas.rows import Message, Row

T = TypeVar("T")

_STORE = "msgstore.db"
# What is being typed into each chat.
_NOT_MESSAGES = ("composition",)
_WHAT = "a WhatsApp message store"


def looks_like(source: Source) -> bool:
    return is_database(
        source.path / _STORE if source.path.is_dir() else source.path,
        lambda database: (
            database.has("message", *messages.REQUIRED)
            or database.has("messages", *legacy.REQUIRED)
            or database.has("wa_contacts", "jid")
        ),
    )


def read(source: Source, notes: Notes) -> list[Row]:
    """Gives the messages with their attachments, then the chats, then the contacts."""
    with open_database(*_store_of(source), notes) as database:
        if database.has("wa_contacts") and not source.path.is_dir():
            return _contacts_alone(source, notes, database)
        _require_messages(database)
        directory = Directory(source, database)
        profiles, preferences = _settings(source, notes, directory)
        chats = Chats(notes, database, directory)
        chats.apply_settings(source, profiles, preferences)
        rows = _messages(source, notes, database, directory, chats)
        report_unread_messages(database, notes, ignoring=_NOT_MESSAGES)
    chats.date_changes(row for row in rows if isinstance(row, Message))
    return [*rows, *chats.by_jid.values(), *profiles.contacts]


def _store_of(source: Source) -> tuple[Path, str]:
    """Gives the path of msgstore.db, and its name in refs."""
    if not source.path.is_dir():
        return source.path, source.name
    if not (source.path / _STORE).is_file():
        raise Unreadable(f"{source.name} has no {_STORE}; capture the app's databases folder, or decrypt a backup")
    return source.path / _STORE, f"{source.name}/{_STORE}"


def _contacts_alone(source: Source, notes: Notes, database: Database) -> list[Row]:
    """Reads a wa.db that was given by itself."""
    notes.unreliable = f"{source.name} has only WhatsApp's contacts; for messages, give the folder with {_STORE}"
    notes.remark(source.name, notes.unreliable)
    return list(read_profiles(database, Directory(source, database), source).contacts)


def _require_messages(database: Database) -> None:
    if database.has("messages"):
        database.require(_WHAT, "messages", *legacy.REQUIRED)
    if database.has("message") or not database.has("messages"):
        database.require(_WHAT, "message", *messages.REQUIRED)
        database.require(_WHAT, "chat", "jid_row_id")
        database.require(_WHAT, "jid", "user", "server")


def _settings(source: Source, notes: Notes, directory: Directory) -> tuple[Profiles, Preferences]:
    profiles = _beside(source, notes, "wa.db", lambda database: read_profiles(database, directory, source))
    preferences = _beside(
        source, notes, "chatsettings.db", lambda database: read_preferences(database, directory, source)
    )
    if profiles and profiles.is_blanked:
        notes.remark(f"{source.name}/wa.db", "contacts and group settings are blank, as in a backup, and so unknown")
    return profiles or Profiles(), preferences or Preferences()


def _beside(source: Source, notes: Notes, file: str, convert: Callable[[Database], T]) -> T | None:
    """Reads a database that lies beside msgstore.db. With any fault it gives None, and the messages still stand."""
    if not source.path.is_dir():
        return None
    name, own_notes = f"{source.name}/{file}", Notes()
    if not (source.path / file).exists():
        notes.remark(name, "it was not captured, so what it holds is unknown")
        return None
    try:
        with open_database(source.path / file, name, own_notes) as database:
            contents = convert(database)
    except Unreadable as error:
        notes.remark(name, str(error))
        return None
    for problem in own_notes.problems:
        notes.remark(problem.ref, f"{problem.reason}; nothing is taken from {file}")
    return None if own_notes.problems else contents


def _messages(source: Source, notes: Notes, database: Database, directory: Directory, chats: Chats) -> list[Row]:
    """Reads the messages of both schemas, each once."""
    composer = Composer(source, notes, directory, chats)
    rows = messages.MessageReader(database, directory, chats, composer).rows()
    if legacy_rows := legacy.LegacyReader(database, directory, composer).rows():
        # While the app moves to the current schema, a message can be in both tables.
        moved = {row.key for row in rows}
        rows += [row for row in legacy_rows if row.key not in moved]
    for row in rows:
        if isinstance(row, Message):
            _note_unknown_codes(row, notes)
    if composer.status_updates:
        notes.remark(database.name, f"status updates by others are not messages; {composer.status_updates} passed over")
    return rows


def _note_unknown_codes(message: Message, notes: Notes) -> None:
    if message.status is None:
        notes.remark(message.ref, "the message's status code has no known meaning, so whether it went out is unknown")
    if message.kind is None:
        # Whatever such a message says may be in a side table of its own.
        message.body = message.body or None
        notes.remark(message.ref, "the message's type has no known meaning, so its kind is unknown")
