"""Flattens TDLib's `richMessage`, a tree of page blocks and styled text, to plain text.

Schema: RichText and PageBlock in https://github.com/tdlib/td/blob/master/td/generate/scheme/td_api.tl
"""

from collections.abc import Iterator
from typing import Any

from afteraction.collectors.chat.node import Node

# The fields that a reader sees: plain text, the emoji behind a custom one, and a formula.
_SHOWN_FIELDS = frozenset({"text", "alternative_text", "expression"})
_MEDIA_BLOCKS = frozenset(
    {"pageBlockAnimation", "pageBlockAudio", "pageBlockDocument", "pageBlockPhoto", "pageBlockVideo"}
    | {"pageBlockVoiceNote"}
)


def plain_text(message: Node) -> str:
    """Gives the text of a rich message, with a line for each paragraph, heading, list item or cell."""
    lines = []
    for part in _parts(message):
        if _is_rich_text(part):
            lines.append("".join(Node(part, message.ref).strings(_SHOWN_FIELDS)))
        elif isinstance(part.get("expression"), str):
            lines.append(part["expression"])
    return "\n".join(filter(None, lines))


def has_media(message: Node) -> bool:
    """Tells whether a rich message shows a picture, or holds any other file."""
    return any(str(part.get("@type")) in _MEDIA_BLOCKS for part in _parts(message))


def _parts(message: Node) -> Iterator[dict[str, Any]]:
    """Yields each object of the blocks in reading order, without going into rich texts."""
    pending: list[Any] = [message.values("blocks")]
    while pending:
        value = pending.pop()
        if isinstance(value, list):
            pending += reversed(value)
        elif isinstance(value, dict):
            yield value
            if not _is_rich_text(value):
                pending += reversed(value.values())


def _is_rich_text(part: dict[str, Any]) -> bool:
    return str(part.get("@type")).startswith("richText")
