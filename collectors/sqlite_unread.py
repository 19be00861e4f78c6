"""Finds the tables of a message store that may hold messages, but that its reader did not read.

Vendors and new versions of an app add such tables. Passing over one would make a sent message look never sent.
"""

from collections.abc import Collection

from afteraction.collectors.source import Notes
from afteraction.collectors.sqlite import Database

# A table is taken to hold messages if it has a column for what was said, one for the other party and one for the time.
_CONTENT_COLUMNS = frozenset(
    {"body", "text", "text_data", "attributedbody", "content", "data", "message", "message_body", "message_content"}
    | {"msg_box", "message_status", "file_name"}
)
_PARTY_COLUMNS = frozenset(
    {"address", "number", "recipient", "recipients", "sender", "sender_id", "real_sender_id", "handle_id", "talker"}
    | {"thread_id", "conversation_id", "chat_id", "chat_row_id", "key_remote_jid", "remote_uri"}
)
_TIME_COLUMNS = frozenset(
    {"date", "date_sent", "time", "timestamp", "sent_timestamp", "received_timestamp", "createtime", "create_time"}
)


def report_unread_messages(database: Database, notes: Notes, *, ignoring: Collection[str] = ()) -> None:
    """Notes a problem for each such table that has rows. `ignoring` names those that are known to hide nothing."""
    for table in database.unread_tables:
        if table.lower() not in ignoring and _may_hold_messages(database, table) and database.has_rows(table):
            reason = f"the table {table} may hold messages, but its layout is not known, so they were not read"
            notes.problem(f"{database.name}#{table}", reason)


def _may_hold_messages(database: Database, table: str) -> bool:
    columns = {column.lower() for column in database.column_names(table)}
    return all(columns & names for names in (_CONTENT_COLUMNS, _PARTY_COLUMNS, _TIME_COLUMNS))
