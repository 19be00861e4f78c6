"""Where mmssms.db files a message: the folder that its table belongs to, and its box there."""

from dataclasses import dataclass

from afteraction.collectors.source import Notes
from afteraction.collectors.sqlite import Fields
from afteraction.schemas.rows import Direction, Message, Status

WHAT = "an Android message store"


@dataclass(frozen=True)
class Folder:
    """A set of message tables whose names share a prefix."""

    prefix: str
    is_spam: bool = False
    is_deleted: bool = False

    def mark(self, message: Message) -> None:
        """Records on a message that it lies in this folder."""
        message.deleted = self.is_deleted
        if self.is_spam:
            message.attrs["spam"] = True


MAIN_FOLDER = Folder("")
# Samsung repeats the message tables for blocked senders, and again for its recycle bin.
FOLDERS = (MAIN_FOLDER, Folder("spam_", is_spam=True), Folder("bin_", is_deleted=True))


@dataclass(frozen=True)
class Box:
    direction: Direction | None
    status: Status | None


# `sms.type` and `pdu.msg_box` number their boxes alike.
_BOXES: dict[int | None, Box] = {
    1: Box("in", "received"),
    2: Box("out", "sent"),
    3: Box("out", "draft"),
    4: Box("out", "queued"),
    5: Box("out", "failed"),
    6: Box("out", "queued"),
}


def box_of(fields: Fields, column: str, notes: Notes) -> Box:
    """Reads a message's direction and status from the number of its box."""
    code = fields.integer(column)
    if code not in _BOXES:
        notes.remark(fields.ref, f"{column} {code} is no known box, so the message's direction and status are unknown")
        return Box(None, None)
    return _BOXES[code]
