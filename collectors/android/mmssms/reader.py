"""Reads mmssms.db into messages, attachments and chats.

Columns: https://developer.android.com/reference/android/provider/Telephony
"""

from afteraction.collectors.android.mmssms import multimedia, texts
from afteraction.collectors.android.mmssms.boxes import FOLDERS, WHAT
from afteraction.collectors.android.mmssms.threads import Threads
from afteraction.collectors.source import Notes, Source
from afteraction.collectors.sqlite import is_database, open_database
from afteraction.collectors.sqlite_unread import report_unread_messages
from afteraction.schemas.rows import Message, Row

# The pieces of incoming texts wait here until they are whole, and are then stored in `sms`.
_NOT_MESSAGES = ("raw",)


def looks_like(source: Source) -> bool:
    return is_database(source.path, lambda database: database.has("sms", *texts.REQUIRED))


def read(source: Source, notes: Notes) -> list[Row]:
    """Gives the messages with their attachments, then a chat for each thread and for each address in no thread."""
    with open_database(source.path, source.name, notes) as database:
        database.require(WHAT, "sms", *texts.REQUIRED)
        threads = Threads(source, database)
        rows: list[Row] = []
        for folder in FOLDERS:
            rows += texts.read_folder(source, notes, database, threads, folder)
            rows += multimedia.read_folder(source, notes, database, threads, folder)
        report_unread_messages(database, notes, ignoring=_NOT_MESSAGES)
    messages = [row for row in rows if isinstance(row, Message)]
    texts.mark_copies(messages)
    is_whole = not any(problem.lost for problem in notes.problems)
    return [*rows, *threads.chats(messages, is_whole=is_whole)]
