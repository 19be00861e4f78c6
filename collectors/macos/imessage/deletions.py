"""Reads the traces of messages that were deleted for good. Triggers keep the guid of each, and nothing else."""

from collections.abc import Iterable

from afteraction.collectors.sqlite import Database
from afteraction.schemas.rows import Message

_GUID_COLUMNS = {
    "deleted_messages": "guid",
    "sync_deleted_messages": "guid",
    "unsynced_removed_recoverable_messages": "message_guid",
}


def deleted_messages(database: Database, present: Iterable[Message]) -> list[Message]:
    """Gives a row for each deleted guid that is not among `present`. All that is known of it is that it was there."""
    seen = {message.id for message in present}
    deleted = []
    for table, column in _GUID_COLUMNS.items():
        for fields in database.rows(table, (column,)):
            guid = fields.text(column)
            if guid and guid not in seen:
                seen.add(guid)
                deleted.append(_trace(fields.ref, guid))
    return deleted


def _trace(ref: str, guid: str) -> Message:
    return Message(
        ref=ref,
        key=guid,
        id=guid,
        deleted=True,
        direction=None,
        status=None,
        kind=None,
        service=None,
        body=None,
        attrs={"only_guid": True},
    )
