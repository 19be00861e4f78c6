"""What the numbers in WhatsApp's message rows mean. They are those on which public parsers and schema dumps agree."""

from afteraction.collectors.sqlite import Fields
from afteraction.schemas.rows import Kind, Status

TEXT = 0
STICKER = 20
# Deleted for everyone: by its author, and by an admin.
DELETED = (15, 64)
SYSTEM_STATUS = 6
_KINDS: dict[int | None, Kind] = {
    TEXT: "text",
    # Image, audio, video and GIF; 42, 43 and 82 can be viewed once, and 81 is a video note.
    **dict.fromkeys((1, 2, 3, 13, STICKER, 42, 43, 81, 82), "media"),
    9: "file",
    # Notices: 7 in general, 10 and 90 of a call, 36 of a changed timer.
    **dict.fromkeys((7, 10, 36, 90), "system"),
    # Contact cards, locations, a product, a group invitation, an order, polls, an event and an album.
    **dict.fromkeys((4, 14, 5, 16, 23, 24, 44, 46, 66, 92, 99, *DELETED), "other"),
}
# Waiting, uploading and uploaded; then at the server, delivered, played and read.
_UNSENT_STATUSES = (0, 1, 2)
_SENT_STATUSES = (4, 5, 8, 13, SYSTEM_STATUS)


def kind_of(message_type: int | None, fields: Fields) -> Kind | None:
    """Gives the kind of a message row, or None if its type is unknown."""
    if fields.integer("status") == SYSTEM_STATUS:
        return "system"
    return _KINDS.get(message_type)


def outgoing_status(fields: Fields) -> Status | None:
    """Tells whether an outgoing row has reached the server, or gives None if its status is unknown."""
    code = fields.integer("status")
    has_receipt = (fields.integer("receipt_server_timestamp") or 0) > 0
    if code in _SENT_STATUSES or has_receipt:
        return "sent"
    return "queued" if code in _UNSENT_STATUSES else None
