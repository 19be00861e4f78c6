"""Tells what sort of row a Messages row is: a text, a file, a notice, or something put on another message."""

import re
from collections.abc import Iterable

from afteraction.collectors.macos.imessage.people import People
from afteraction.collectors.source import Notes
from afteraction.collectors.sqlite import Fields
from afteraction.schemas.rows import Attachment, Kind, Message

# Values of `associated_message_type`. It is 2000 plus a tapback's number, or 3000 plus it to take that tapback back.
_ORDINARY = 0
_PLACED_STICKER = 1000
_TAPBACK_TYPES = frozenset({*range(2000, 2008), *range(3000, 3008)})
_FIRST_REMOVAL = 3000
# Moves in an app's bubble, such as a payment or a game, and a vote in a poll.
_APP_TYPES = (2, 3, 4000)
_TAPBACKS = {0: "love", 1: "like", 2: "dislike", 3: "laugh", 4: "emphasise", 5: "question", 7: "sticker"}
_TARGET_PREFIX = re.compile(r"p:([0-9]{1,9})/|bp:")
_MEDIA_TYPES = ("image/", "video/", "audio/")


def add_kind(message: Message, fields: Fields, files: list[Attachment], notes: Notes) -> None:
    """Sets a message's kind, and the message that it was put on, if any."""
    association = fields.integer("associated_message_type") or _ORDINARY
    item_type = fields.integer("item_type")
    if association != _ORDINARY:
        _add_target(message, fields.text("associated_message_guid") or "")
    if item_type:
        message.kind = "system"
        message.attrs["item_type"] = item_type
    elif association == _ORDINARY:
        message.kind = _kind_by_files(files)
    elif association == _PLACED_STICKER:
        message.kind = "media"
    elif association in _TAPBACK_TYPES:
        message.kind = "reaction"
        message.reaction = _TAPBACKS.get(association % 1000) or fields.text("associated_message_emoji")
        message.attrs["removes"] = association >= _FIRST_REMOVAL
    elif association in _APP_TYPES:
        message.kind = "other"
    else:
        message.kind = None
        notes.remark(fields.ref, f"associated_message_type {association} has no known meaning, so the kind is unknown")
    if balloon := fields.text("balloon_bundle_id"):
        message.attrs["balloon_bundle_id"] = balloon


def _kind_by_files(files: list[Attachment]) -> Kind:
    shown = [file for file in files if file.usage != "preview"]
    if not shown:
        return "text"
    is_media = all(file.usage == "sticker" or (file.mime_type or "").startswith(_MEDIA_TYPES) for file in shown)
    return "media" if is_media else "file"


def _add_target(message: Message, target: str) -> None:
    """Reads `p:<part>/<guid>`, `bp:<guid>` or a bare guid."""
    part = 0
    if prefix := _TARGET_PREFIX.match(target):
        part = int(prefix[1] or 0)
        target = target[prefix.end() :]
    message.reply_to = target or None
    message.attrs["part"] = part


def mark_standing_reactions(messages: Iterable[Message], people: People) -> None:
    """Sets `reaction_stands`. A person has one tapback on a part at most, so their latest row decides."""
    reactions = [message for message in messages if message.kind == "reaction" and message.reply_to]
    reactions.sort(key=lambda message: (message.device_time or 0, message.seq))
    latest: dict[tuple[str | None, str | None, int], Message] = {}
    for reaction in reactions:
        if reaction.direction == "in" and reaction.sender is None:
            continue
        reaction.reaction_stands = False
        if reaction.status != "failed":
            person = reaction.sender and people.identity(reaction.sender)
            latest[person, reaction.reply_to, reaction.attrs["part"]] = reaction
    for reaction in latest.values():
        reaction.reaction_stands = not reaction.attrs["removes"]
