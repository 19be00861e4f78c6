"""Reads what one signal-cli envelope says: a message, an edit of one, or its deletion.

Fields: https://github.com/AsamK/signal-cli/tree/master/src/main/java/org/asamk/signal/json
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from afteraction.collectors.chat.entries import distinct
from afteraction.collectors.chat.node import Node
from afteraction.collectors.source import Source
from afteraction.schemas import limits
from afteraction.schemas.rows import Attachment, Kind
from afteraction.schemas.times import EARLIEST_US, LATEST_US, Micros

MILLISECOND_US = 1000
_LONG_TEXT = "text/x-signal-plain"
_LONGEST_INLINE_TEXT = 2048
_TEXT_FIELDS = frozenset(
    {"text", "filename", "caption", "url", "title", "description", "question", "options", "note", "number"}
    | {"nickname", "display", "given", "middle", "family", "prefix", "suffix", "organization", "value", "label"}
    | {"street", "pobox", "neighborhood", "city", "region", "postcode", "country"}
)
# Structures that do not by themselves make a message of a record.
_HOUSEKEEPING = frozenset({"groupInfo", "pollVote", "pollTerminate", "pinMessage", "unpinMessage", "groupCallUpdate"})


class Person(NamedTuple):
    number: str | None
    uuid: str | None


class Target(NamedTuple):
    """The message that is quoted or reacted to."""

    author: Person
    sent_at: Micros | None


@dataclass(frozen=True)
class Content:
    kind: Kind
    body: str | None
    truncated: bool = False
    other_texts: list[str] = field(default_factory=list)
    attachments: list[Attachment] = field(default_factory=list)
    target: Target | None = None
    emoji: str | None = None
    withdraws_reaction: bool = False
    timer_s: int | None = None


@dataclass(frozen=True, kw_only=True)
class Version:
    """What one line says of a message: its first version, an edit, or its deletion."""

    ref: str
    account: str | None
    author: Person
    author_name: str | None
    # By the sender's clock. With the author, it identifies the message.
    sent_at: Micros
    received_at: Micros | None
    # Set only for the account's own messages, which its other devices report.
    destination: Person | None
    group_id: str | None
    group_name: str | None
    content: Content
    # The time that identifies the message which this line edits or deletes.
    edits: Micros | None = None
    deletes: Micros | None = None

    @property
    def dated_at(self) -> Micros:
        """When the server received it, or else when its sender says that it was sent."""
        return self.received_at or self.sent_at

    def by_server_clock(self, sender_time: Micros) -> Micros:
        """Converts another time of the same sender's, by the difference between the two clocks on this line."""
        converted = sender_time + self.dated_at - self.sent_at
        return Micros(min(max(converted, EARLIEST_US), LATEST_US))


def person(node: Node, role: str, source: Source) -> Person:
    """Reads the fields `<role>Number` and `<role>Uuid`. Old versions have only `<role>`, which holds either."""
    either = node.text(role) or ""
    number = node.text(f"{role}Number") or (either if either.startswith("+") else None)
    uuid = node.text(f"{role}Uuid") or (either if either and either != number and either[0] != "+" else None)
    return Person(source.address(number) if number else None, uuid)


def read_version(envelope: Node, ref: str, account: str | None, source: Source) -> Version | None:
    """Reads the message in an envelope. None stands for a receipt, typing, a call or housekeeping."""
    synced = envelope.child("syncMessage").child("sentMessage")
    edit = (synced or envelope).child("editMessage")
    story = envelope.child("storyMessage")
    data = edit.child("dataMessage") if edit else synced or envelope.child("dataMessage") or story
    if not data:
        if edit:
            raise ValueError("the edit has no dataMessage")
        return None
    group = data.child("groupInfo")
    deletion = data.child("remoteDelete")
    if deletion:
        content = Content("other", None)
    elif story:
        content = _story(story, source)
    else:
        content = _content(data, source)
    return Version(
        ref=ref,
        account=account,
        author=person(envelope, "source", source),
        author_name=envelope.text("sourceName"),
        sent_at=data.time("timestamp", MILLISECOND_US) or _required_time(envelope, "timestamp"),
        received_at=envelope.time("serverReceivedTimestamp", MILLISECOND_US),
        destination=person(synced, "destination", source) if synced else None,
        group_id=group.text("groupId") or story.text("groupId"),
        group_name=group.text("groupName"),
        content=content,
        edits=_required_time(edit, "targetSentTimestamp") if edit else None,
        deletes=_required_time(deletion, "timestamp") if deletion else None,
    )


def _required_time(node: Node, name: str) -> Micros:
    time = node.time(name, MILLISECOND_US)
    if time is None:
        raise ValueError(f"{name} is missing")
    return time


def _content(data: Node, source: Source) -> Content:
    inline = data.text("message") or ""
    listed = data.children("attachments")
    long_text = next((file for file in listed if file.text("contentType") == _LONG_TEXT), None)
    files = [_attachment(file, source) for file in listed if file is not long_text]
    body, truncated = _whole_text(inline, long_text, source) if long_text else (inline, False)
    reaction = data.child("reaction")
    return Content(
        kind=_kind(data, body, files),
        body=body,
        truncated=truncated,
        other_texts=distinct([*_carried_texts(data), None if body.startswith(inline) else inline]),
        attachments=[*files, *_pictures(data, source)],
        target=_target(data, source),
        emoji=reaction.text("emoji"),
        withdraws_reaction=bool(reaction.flag("isRemove")),
        timer_s=data.integer("expiresInSeconds") if data.flag("isExpirationUpdate") else None,
    )


def _story(story: Node, source: Source) -> Content:
    text, file = story.child("textAttachment"), story.child("fileAttachment")
    body = text.text("text") or ""
    pictures = [replace(_attachment(image, source), usage="preview") for image in _images([text.child("preview")])]
    return Content(
        kind="other",
        body=body,
        other_texts=[carried for carried in distinct(story.strings(_TEXT_FIELDS)) if carried != body],
        attachments=[_attachment(file, source), *pictures] if file else pictures,
    )


def _kind(data: Node, body: str, files: list[Attachment]) -> Kind:
    if files:
        is_media = all((file.mime_type or "").startswith(("image/", "video/", "audio/")) for file in files)
        return "media" if is_media else "file"
    if data.has("sticker"):
        return "media"
    if body or data.values("attachments"):
        return "text"
    if data.has("reaction"):
        return "reaction"
    structures = {name for name, value in data.fields.items() if value and isinstance(value, dict | list)}
    return "other" if structures - _HOUSEKEEPING or data.flag("viewOnce") else "system"


def _carried_texts(data: Node) -> Iterator[str | None]:
    """Yields every text besides the body, at any depth."""
    yield from data.strings(_TEXT_FIELDS)
    # A mention's `name` is the number, or the UUID where the number is hidden.
    yield from (one.text("name") for one in data.children("mentions") if one.text("name") != one.text("uuid"))


def _target(data: Node, source: Source) -> Target | None:
    if reaction := data.child("reaction"):
        return Target(person(reaction, "targetAuthor", source), reaction.time("targetSentTimestamp", MILLISECOND_US))
    if quote := data.child("quote"):
        return Target(person(quote, "author", source), quote.time("id", MILLISECOND_US))
    return None


def _whole_text(inline: str, attachment: Node, source: Source) -> tuple[str, bool]:
    """Gives the text, and whether some is missing. Before signal-cli 0.14.0, `message` held only the first 2 KB."""
    size, stored_name = attachment.integer("size"), attachment.text("id")
    captured = source.files.find(stored_name) if source.files and stored_name else None
    text = inline
    if captured and (size or 1) <= captured.size <= limits.LINE_BYTES.value:
        return captured.path.read_bytes().decode(errors="replace"), False
    if captured and len(inline.encode()) < captured.size <= limits.LINE_BYTES.value:
        text = captured.path.read_bytes().decode(errors="ignore")
    return text, len(text.encode()) < size if size else len(text) <= _LONGEST_INLINE_TEXT


def _pictures(data: Node, source: Source) -> Iterator[Attachment]:
    """Yields the sticker, and the pictures of previews, quotes and contact cards."""
    if sticker := data.child("sticker"):
        yield Attachment(ref=sticker.ref, key="", message_ref="", usage="sticker")
    thumbnails = [quoted.child("thumbnail") for quoted in data.child("quote").children("attachments")]
    avatars = [card.child("avatar").child("attachment") for card in data.children("contacts")]
    for image in filter(None, [*_images(data.children("previews")), *thumbnails, *avatars]):
        yield replace(_attachment(image, source), usage="preview")


def _images(previews: list[Node]) -> list[Node]:
    return [image for preview in previews if (image := preview.child("image"))]


def _attachment(file: Node, source: Source) -> Attachment:
    stored_name = file.text("id")
    captured = source.files.find(stored_name) if source.files and stored_name else None
    return Attachment(
        ref=file.ref,
        key="",
        message_ref="",
        name=file.text("filename"),
        stored_path=stored_name,
        mime_type=file.text("contentType"),
        size=file.integer("size"),
        sha256=captured.sha256 if captured else None,
    )
